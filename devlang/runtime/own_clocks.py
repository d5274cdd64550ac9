"""Runs objects that read nothing of each other, each on its own clock, so that an event stops only its object.

All are taken through a window of time together, in batches. A step that would cross the window's end is made
again in the next, so no step depends on the windows or on what is recorded. Ids are given afterwards.
"""

import numpy as np

from devlang.runtime.arrays import Floats, Ints
from devlang.runtime.census import growth_to_aim_for, stopping_time
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.history import STOPPED
from devlang.runtime.lineage import final_ids, joined_events, ordered_events, places_in_line
from devlang.runtime.own_steps import OwnSteps, Stiff, TooLong, Window, worth_a_turn
from devlang.runtime.progress import Run
from devlang.runtime.rounds import Registry, overgrown
from devlang.runtime.schedule import Schedule
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import ORIGIN, STEP, TIME

_BATCH_VALUES = 2**17
_DOUBTS_BEFORE_A_STOP = 25
_REVIEWS = 15.7  # to a run; not whole, so that they miss the times that a model names
_CLOCK_TRAITS = ("origin", "now", "instant", "stride", "least_scan", "next_record", "steps")


class OwnClocks:
    def __init__(self, run: Run, schedule: Schedule) -> None:
        self.run, self.settings, self.steps = run, run.settings, OwnSteps(run, schedule)
        # Objects that live at different times are counted together until a window ends, so there is a margin.
        self.crowd = 3 * run.settings.most // 2 + 10_000
        tissue, t = run.tissue, run.clock[TIME]
        if "stride" not in tissue.carried:
            starts = (t, tissue.now, run.progress.last_instant, run.clock[STEP], run.settings.least_scan, 0, 0)
            tissue.carry(**{name: np.full(tissue.n, start) for name, start in zip(_CLOCK_TRAITS, starts, strict=True)})
            run.progress.reached, run.progress.window = t, max(t / 2, run.settings.until / 64)
            self.plan_review()

    def plan_review(self) -> None:
        """At a time that does not depend on the windows."""
        progress = self.run.progress
        progress.backlog, progress.review = 0.0, progress.reached + self.settings.until / _REVIEWS

    def is_quiet(self) -> bool:
        step = self.run.tissue.fixed_step
        return self.run.progress.backlog < 5 + (self.settings.until / _REVIEWS / step / 4 if step else 0)

    def go(self) -> bool:
        """Run to the horizon; or until the objects prove stiff or have few events, and return False."""
        run, progress, horizon = self.run, self.run.progress, self.settings.horizon
        doubts = 0
        while not progress.stopped and progress.reached < horizon:
            if run.pause:
                run.pause(run)
            run.reconsider(0)
            if run.tissue.spec.steps_often and progress.reached >= progress.review:
                if self.is_quiet():
                    self.rejoin()
                    return False
                self.plan_review()
            last = min(horizon, progress.review) if run.tissue.spec.steps_often else horizon
            before, span = max(run.tissue.n, 1), min(progress.window, last - progress.reached)
            try:
                window = self.cross_or_stop(min(progress.reached + progress.window, last))
            except Stiff:
                progress.shares_clock = True
                self.rejoin()
                return False
            except (TooLong, RunError) as setback:
                # A fault may lie beyond `stop when`, which a shorter window would find first.
                doubts += isinstance(setback, RunError)
                if doubts > (_DOUBTS_BEFORE_A_STOP if run.tissue.spec.stop else 0):
                    raise
                progress.window = span / 3
                continue
            self.conclude(window)
            progress.backlog += window.stops
            rate = max(np.log(max(run.tissue.n, 1) / before) / span, 1e-9 / span)
            longest = progress.window * (4.0 if window.fullness < 1 / 3 else 1.0)
            progress.window = min(growth_to_aim_for(run.tissue, self.settings.most) / rate, longest)
        end = progress.last_instant if progress.stopped else horizon
        run.recorder.finish(
            end, self.together(end) if progress.stopped or run.recorder.wants_end else run.tissue, progress.stopped
        )
        return True

    def cross_or_stop(self, end: float) -> Window:
        run = self.run
        window = self.cross(end, run.recorder.due(end + 2 * slack(end)))
        stop = stopping_time(run.tissue, joined_events(window.events), self.settings.most) if window.events else None
        if stop is not None:
            window = self.cross(stop, run.recorder.due(stop + 2 * slack(stop)))
            run.progress.stopped, run.progress.last_instant = True, stop
        return window

    def together(self, time: float) -> Tissue:
        """Everyone at one time, which all have reached."""
        window = self.cross(time, np.array([time]), is_last=True)
        tissue = self.in_order(window.records, window.ids, np.arange(len(window.ids))).view(history=window.history)
        tissue.carried = tuple(name for name in tissue.carried if name not in _CLOCK_TRAITS)
        tissue.now, tissue.origin = time, 0.0
        return tissue

    def rejoin(self) -> None:
        run, progress, t = self.run, self.run.progress, self.run.progress.reached
        tissue = run.tissue = self.together(t).with_own_history(t)
        run.clock[TIME] = run.clock[ORIGIN] = progress.last_instant = t
        progress.backlog = 0.0
        if tissue.history:
            stops = np.unique(tissue.history.times[..., STOPPED])[:-1]
            echoes = [echo for lag in tissue.spec.lags for echo in (stops + tissue.p[lag]).tolist()]
            progress.echoes = sorted(echo for echo in progress.echoes + echoes if echo > t)

    def cross(self, end: float, times: Floats, is_last: bool = False) -> Window:
        tissue = self.run.tissue.with_own_history(self.run.tissue.origin, apart=True)
        most = 12.0 * tissue.n + 2**17, 4.0 * (tissue.history.values.size if tissue.history else 0) + 2**23
        if end - self.run.progress.reached <= 1e-9 * end:
            most = np.inf, np.inf
        window = Window(end, times, tissue.id, tissue.history, *most, is_last)
        registry = Registry(tissue.n, self.crowd, window.events.append)
        waiting = [tissue.view(id=np.arange(tissue.n), next_record=np.zeros(tissue.n, np.int64))]
        batch, parked = max(_BATCH_VALUES // (len(tissue.v) + 3), 256), 0
        due: list[Tissue] = []
        while waiting or due:
            noted, kept = len(window.events), len(window.parked)
            if due and _count(due) >= worth_a_turn(_count(waiting)):
                waiting.append(self.steps.act(due[0].joined(*due[1:]) if due[1:] else due[0], registry))
                due = []
            elif (lanes := _next_batch(waiting, batch)).n:
                going, actors = self.steps.step(lanes, window)
                waiting.append(going)
                due += filter(None, [actors])
            window.rows += sum(len(events.id) for events in window.events[noted:])
            parked += _count(window.parked[kept:])
            self.keep_within_limits(window, parked + _count(waiting) + _count(due))
        return window

    def keep_within_limits(self, window: Window, alive: int) -> None:
        run = self.run
        if alive > self.crowd:
            births = next(events for events in reversed(window.events) if events.output > 0)
            raise overgrown(run.tissue.spec.rules[births.rule], births.time, self.settings.most)
        if window.fullness > 1:
            raise TooLong
        if run.pause:
            run.pause(run)

    def conclude(self, window: Window) -> None:
        run = self.run
        ids, places = window.ids, np.arange(len(window.ids))
        if window.events:
            events = joined_events(window.events)
            ids = final_ids(events, window.ids, run.registry.next_id)
            run.registry.next_id += len(ids) - len(window.ids)
            places = places_in_line(window.events, len(window.ids), len(ids)) if run.tissue.space.in_place else ids
            if run.registry.note:
                run.registry.note(
                    ordered_events(events._replace(id=ids[events.id], new_id=np.append(ids, -1)[events.new_id]))
                )
        run.tissue = run.tissue.view(history=window.history)
        nobody = run.tissue.take(np.arange(0))
        if len(window.times):
            rows = nobody.joined(*window.records)
            order = np.lexsort((places[rows.id], vars(rows)["next_record"]))
            ends = np.bincount(vars(rows)["next_record"], minlength=len(window.times)).cumsum()
            for part in np.split(order, ends[:-1]):
                frame = self.numbered(rows.take(part), ids)
                run.recorder.take(frame.v[None], frame.view(origin=0.0))
        run.tissue, run.progress.reached = self.in_order([nobody, *window.parked], ids, places), window.end

    def in_order(self, parts: list[Tissue], ids: Ints, places: Ints) -> Tissue:
        whole = self.run.tissue.take(np.arange(0)).joined(*parts)
        return self.numbered(whole.take(places[whole.id].argsort()), ids)

    def numbered(self, tissue: Tissue, ids: Ints) -> Tissue:
        tissue.id = ids[tissue.id]
        tissue.space.refresh(tissue)
        return tissue


def _count(parts: list[Tissue]) -> int:
    return sum(part.n for part in parts)


def _next_batch(waiting: list[Tissue], most: int) -> Tissue:
    lanes = waiting.pop()
    while waiting and lanes.n + waiting[-1].n <= most:
        lanes = lanes.joined(waiting.pop())
    if lanes.n <= most:
        return lanes
    waiting += [lanes.take(part) for part in np.array_split(np.arange(lanes.n), lanes.n // most + 1)]
    return waiting.pop()
