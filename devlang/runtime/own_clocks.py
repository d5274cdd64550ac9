"""Runs objects that read nothing of each other, each on its own clock, so that an event stops only its object.

All are taken through a window of time together, in batches. A step that would cross the window's end is made
again in the next, so no step depends on the windows or on what is recorded. Ids are given afterwards.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from devlang.runtime.accuracy import DIP_CAUTION, dips, growth, norm, scaled
from devlang.runtime.arrays import Bools, Floats, Ints, anyone
from devlang.runtime.breakdown import breakdown
from devlang.runtime.census import growth_to_aim_for, stopping_time
from devlang.runtime.errors import RunError
from devlang.runtime.events import Course, atoms_jump, locate, refuse_chatter, with_full_noise
from devlang.runtime.functions import slack
from devlang.runtime.gauging import as_error
from devlang.runtime.history import STOPPED, History
from devlang.runtime.lineage import final_ids, joined_events, ordered_events, places_in_line
from devlang.runtime.progress import Run
from devlang.runtime.rounds import Events, Registry, overgrown, settle
from devlang.runtime.schedule import Schedule
from devlang.runtime.screening import side
from devlang.runtime.stepper import confine
from devlang.runtime.stiffness import stiffness
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import NEVER, STEP, TIME, Work, stages_of
from devlang.runtime.workshop import Workshop

_BATCH_VALUES = 2**17
_DOUBTS_BEFORE_A_STOP = 25
_CLOCK_TRAITS = ("origin", "now", "instant", "stride", "least_scan", "next_record", "steps")


class _TooLong(Exception):
    """The window holds more than should be kept in memory."""


class _Stiff(Exception):
    pass


@dataclass
class _Window:
    """Within a window, objects are numbered from 0 in place of their ids."""

    end: float
    times: Floats
    ids: Ints
    history: History | None  # its own, as the window may have to be crossed again
    most_rows: float
    most_history: float
    is_last: bool  # so no step is made again
    events: list[Events] = field(default_factory=list)
    parked: list[Tissue] = field(default_factory=list)
    records: list[Tissue] = field(default_factory=list)
    rows: int = 0

    @property
    def fullness(self) -> float:
        return max(self.rows / self.most_rows, self.history.values.size / self.most_history if self.history else 0)


class OwnClocks:
    def __init__(self, run: Run, schedule: Schedule) -> None:
        self.run, self.schedule, self.settings = run, schedule, run.settings
        # Objects that live at different times are counted together until a window ends, so there is a margin.
        self.workshop, self.crowd = Workshop(), 3 * run.settings.most // 2 + 10_000
        tissue, t = run.tissue, run.clock[TIME]
        self.kinks = np.sort(np.concatenate([schedule.kinks, run.progress.echoes, [np.inf]]))
        if "stride" not in tissue.carried:
            starts = (t, tissue.now, run.progress.last_instant, run.clock[STEP], run.settings.least_scan, 0, 0)
            tissue.carry(**{name: np.full(tissue.n, start) for name, start in zip(_CLOCK_TRAITS, starts, strict=True)})
            run.progress.reached, run.progress.window = t, max(t / 2, run.settings.until / 64)

    def go(self) -> bool:
        """Run to the horizon; or until the objects prove stiff, and return False."""
        run, progress, horizon = self.run, self.run.progress, self.settings.horizon
        doubts = 0
        while not progress.stopped and progress.reached < horizon:
            if run.pause:
                run.pause(run)
            run.reconsider(0)
            before, span = max(run.tissue.n, 1), min(progress.window, horizon - progress.reached)
            try:
                window = self.cross_or_stop(min(progress.reached + progress.window, horizon))
            except _Stiff:
                self.rejoin()
                return False
            except (_TooLong, RunError) as setback:
                # A fault may lie beyond `stop when`, which a shorter window would find first.
                doubts += isinstance(setback, RunError)
                if doubts > (_DOUBTS_BEFORE_A_STOP if run.tissue.spec.stop else 0):
                    raise
                progress.window = span / 3
                continue
            self.conclude(window)
            rate = max(np.log(max(run.tissue.n, 1) / before) / span, 1e-9 / span)
            longest = progress.window * (4.0 if window.fullness < 1 / 3 else 1.0)
            progress.window = min(growth_to_aim_for(run.tissue, self.settings.most) / rate, longest)
        end = progress.last_instant if progress.stopped else horizon
        run.recorder.finish(
            end, self.together(end) if progress.stopped or run.recorder.wants_end else run.tissue, progress.stopped
        )
        return True

    def cross_or_stop(self, end: float) -> _Window:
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
        run.clock[TIME], progress.shares_clock, progress.last_instant = t, True, t
        if tissue.history:
            stops = np.unique(tissue.history.times[..., STOPPED])[:-1]
            echoes = [echo for lag in tissue.spec.lags for echo in (stops + tissue.p[lag]).tolist()]
            progress.echoes = sorted(echo for echo in progress.echoes + echoes if echo > t)

    def cross(self, end: float, times: Floats, is_last: bool = False) -> _Window:
        tissue = self.run.tissue.with_own_history(self.run.tissue.origin, apart=True)
        most = 12.0 * tissue.n + 2**17, 4.0 * (tissue.history.values.size if tissue.history else 0) + 2**23
        if end - self.run.progress.reached <= 1e-9 * end:
            most = np.inf, np.inf
        window = _Window(end, times, tissue.id, tissue.history, *most, is_last)
        registry = Registry(tissue.n, self.crowd, window.events.append)
        waiting = [tissue.view(id=np.arange(tissue.n), next_record=np.zeros(tissue.n, np.int64))]
        batch, parked = max(_BATCH_VALUES // (len(tissue.v) + 3), 256), 0
        while waiting:
            lanes = waiting.pop()
            while waiting and lanes.n + waiting[-1].n <= batch:
                lanes = lanes.joined(waiting.pop())
            if lanes.n > batch:
                waiting += [lanes.take(part) for part in np.array_split(np.arange(lanes.n), lanes.n // batch + 1)]
            elif lanes.n:
                noted, kept = len(window.events), len(window.parked)
                waiting += self.step(lanes, window, registry)
                window.rows += sum(len(events.id) for events in window.events[noted:])
                parked += sum(part.n for part in window.parked[kept:])
                self.keep_within_limits(window, parked + sum(part.n for part in waiting))
        return window

    def keep_within_limits(self, window: _Window, alive: int) -> None:
        run = self.run
        if alive > self.crowd:
            births = next(events for events in reversed(window.events) if events.output > 0)
            raise overgrown(run.tissue.spec.rules[births.rule], births.time, self.settings.most)
        if window.fullness > 1:
            raise _TooLong
        if run.pause:
            run.pause(run)

    def step(self, lanes: Tissue, window: _Window, registry: Registry) -> list[Tissue]:
        """One step for each lane; those that are to go on."""
        own, backend, method = vars(lanes), self.run.backend, self.settings.method
        t, as_found = lanes.origin, lanes.view()
        stride = own["stride"]
        choice, limit = self.schedule.after(lanes, t)
        nearest = limit
        if len(self.kinks) > 1:
            kink = self.next_kinks(lanes)
            nearest = np.where(kink < limit - slack(kink), kink, limit)
        reach = np.where(t + (1.01 if method.adaptive else 1.0) * stride >= nearest - slack(t), nearest, t + stride)
        h, ended = reach - t, t >= self.settings.horizon - slack(t)
        paced = lanes.view(pace=h, past_pace=np.maximum(h - 3 * slack(reach), 0.0) if lanes.history else h)
        w, system = self.workshop.work(paced, self.run.clock), backend.system(paced)
        backend.attempt(system, w, method, 0.0, 1.0, True)
        self.run.progress.spent += backend.step_seconds(lanes)
        good = (self.judge if method.adaptive else self.accept)(lanes, w, system, h, ended) & ~ended
        theta, triggered = np.ones(lanes.n), np.zeros(lanes.n, bool)
        values = w.trial.reshape(lanes.v.shape).copy()
        landed = reach == (nearest if lanes.history else limit)  # a guard may read a past value that jumps here
        if lanes.spec.atoms and len(events := (good & ((w.first < NEVER) | landed)).nonzero()[0]):
            theta[events], triggered[events], values[:, events] = self.locate(lanes, w, events, h, reach == limit)
        moment = np.where(triggered, t + theta * h, reach)
        parked = ended | (good & (moment > window.end + 2 * slack(window.end)))
        if len(window.times):
            before = np.where(parked, np.inf, np.where(good, moment - slack(moment), -np.inf))
            self.record(lanes, w, window, h, before, ended)
        if anyone(parked):
            window.parked.append(as_found.take(parked.nonzero()[0]))
        moved = good & ~parked
        if lanes.history and len(stepped := (good if window.is_last else moved).nonzero()[0]):
            course = Course.of(w, method, 1.0, stepped)
            polynomials = np.concatenate([course.start[None], course.coefficients])[:, w.delayed]
            lanes.history.append(lanes.column[stepped], np.array([t, h, lanes.now])[:, stepped], polynomials)
        at_limit = moved & (np.abs(moment - limit) <= 2 * slack(moment))
        lanes = lanes.view(
            v=np.where(moved, values, lanes.v),
            origin=np.where(moved, np.where(at_limit, np.maximum(moment, limit), moment), t),
        )
        confine(lanes.v.ravel(), w.moving, w.walls, w.n)
        lanes.now = np.where(at_limit | (moved & triggered), lanes.origin, lanes.now)
        acts = moved & (triggered | (at_limit & (limit == choice)))
        going = [lanes.take((~parked & ~acts).nonzero()[0])]
        if len(actors := acts.nonzero()[0]):
            going.append(self.act(lanes.take(actors), np.where(at_limit, limit, moment)[actors], registry, window))
        return going

    def next_kinks(self, lanes: Tissue) -> Floats:
        """The next that all have, or the next time that one of an object's own stops comes back through a delay."""
        late = lanes.origin + slack(lanes.origin)
        kinks = self.kinks[self.kinks.searchsorted(late, "right")]
        if history := lanes.history:
            for lag in (lanes.p[address] for address in lanes.spec.lags):
                kinks = np.minimum(kinks, history.next_stop(lanes.column, late - lag, lanes.now) + lag)
        return kinks  # type: ignore[no-any-return]

    def judge(self, lanes: Tissue, w: Work, system: Any, h: Floats, ended: Bools) -> Bools:
        """Whose step is good. Sets the next strides."""
        settings, own = self.settings, vars(lanes)
        errors = (
            scaled(
                np.einsum("j,jm->m", settings.method.error, stages_of(w)),
                w.y,
                w.trial,
                settings.rtol,
                self.run.progress.atol,
            )
            + 0.0 * w.trial
        )
        squares = errors.reshape(lanes.v.shape) ** 2
        error = norm(squares.sum(axis=0), np.square(squares * squares).sum(axis=0), len(squares))
        if w.divisors[1]:
            rows = slice(*w.divisors)
            dipped = dips(lanes.v[rows], w.trial.reshape(lanes.v.shape)[rows], self.run.progress.atol).any(axis=0)
            error = np.where(dipped & (error <= 1), DIP_CAUTION * error, error)
        if w.gauges[1]:
            self.run.backend.gauge(system, w, 0.0, 1.0)
            error = np.maximum(error, as_error(w.doubt) * (h > settings.least_scan))
        good, stride = error <= 1, h * growth(error)
        if anyone(failed := ~good & ~ended & (stride < 2e-15 * lanes.origin + 1e-100)):
            if lanes.spec.terms_jump or self.run.progress.atol < settings.atol:
                raise _Stiff
            raise self.breakdown(lanes, w, h, failed)
        stride = np.where(good & (h < 0.5 * own["stride"]), np.maximum(stride, own["stride"]), stride)
        if lanes.spec.atoms:
            self.run.backend.screen(system, w, settings.method, 0.0, 1.0)
            doubtful = good & (w.doubt > 0)
            shorten = doubtful & (h > own["least_scan"])
            own["least_scan"] = np.where(
                shorten | ~good, own["least_scan"], np.where(doubtful, 4 * own["least_scan"], settings.least_scan)
            )
            good, stride = good & ~shorten, np.where(shorten, h / 2, stride)
        own["stride"], own["steps"] = np.minimum(stride, settings.longest), own["steps"] + 1
        slow = (own["steps"] % 128 == 0) & (settings.until - lanes.origin > 3000 * h)
        if anyone(slow) and (lanes.spec.switches or (stiffness(w, settings.method, axis=0)[slow] > 1.5).any()):
            raise _Stiff
        return good  # type: ignore[no-any-return]

    def accept(self, lanes: Tissue, w: Work, system: Any, h: Floats, ended: Bools) -> Bools:
        """A fixed step is good if it is finite."""
        good: Bools = np.isfinite(w.trial.reshape(lanes.v.shape)).all(axis=0)  # type: ignore[assignment]
        if anyone(failed := ~good & ~ended):
            raise self.breakdown(lanes, w, h, failed)
        if lanes.spec.atoms:
            self.run.backend.screen(system, w, self.settings.method, 0.0, 1.0)
        vars(lanes)["steps"] = vars(lanes)["steps"] + 1
        return good

    def breakdown(self, lanes: Tissue, w: Work, h: Floats, failed: Bools) -> RunError:
        stages_of(w)[...] /= np.tile(h, len(lanes.v))
        return breakdown(lanes, w, self.settings, lanes.origin, int(failed.argmax()))

    def locate(self, lanes: Tissue, w: Work, events: Ints, h: Floats, at_stop: Bools) -> tuple[Floats, Bools, Floats]:
        atoms, part, course = lanes.spec.atoms, lanes.take(events), Course.of(w, self.settings.method, 1.0, events)
        assert atoms is not None
        t, h = part.origin, h[events]

        def atoms_at(theta: Floats) -> Floats:
            part.origin = t + theta * h
            return atoms(0.0, course.at(theta), part)

        theta, found = locate(
            atoms_at,
            part.signs,
            w.first[events],
            t,
            h,
            at_stop[events],
            self.run.backend.narrow,
            atoms_jump(w),
        )
        values = course.at(theta)
        if len(w.noisy):
            kicks, triggered = w.kicks.reshape(-1, w.n)[:, events], side(atoms_at(theta)) != part.signs
            values = with_full_noise(values, w.noisy, kicks, theta, lambda v: atoms(0.0, v, part), triggered)
        return theta, found, np.where(found, values, w.trial.reshape(lanes.v.shape)[:, events])

    def record(self, lanes: Tissue, w: Work, window: _Window, h: Floats, before: Floats, ended: Bools) -> None:
        first = vars(lanes)["next_record"]
        counts = np.maximum(window.times.searchsorted(before) - first, 0)
        if not anyone(counts):
            return
        window.rows += int(counts.sum())
        if window.fullness > 1:
            raise _TooLong
        objects = np.arange(lanes.n).repeat(counts)
        numbers = np.arange(len(objects)) - (counts.cumsum() - counts - first).repeat(counts)
        rows = lanes.take(objects).view(next_record=numbers)
        theta = np.maximum(window.times[numbers] - rows.origin, 0) / h[objects]
        rows.v = np.where(ended[objects], rows.v, Course.of(w, self.settings.method, 1.0, objects).at(theta))
        window.records.append(rows)
        vars(lanes)["next_record"] = first + counts

    def act(self, actors: Tissue, instant: Floats, registry: Registry, window: _Window) -> Tissue:
        own, spec = vars(actors), actors.spec
        if spec.atoms:
            refuse_chatter(
                actors, side(spec.atoms(0.0, actors.v, actors)) != actors.signs, actors.origin, self.settings.until
            )
        fresh = instant > own["instant"] + 2 * slack(instant)
        # With noise the count goes on, as it numbers the draws.
        own["instant"], own["steps"] = instant, own["steps"] * bool(spec.noisy)
        return settle(actors, actors.now, instant, fresh, registry)

    def conclude(self, window: _Window) -> None:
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
