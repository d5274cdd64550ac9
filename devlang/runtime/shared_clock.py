"""Runs a population whose objects all keep one time."""

import bisect
import time as wall
from functools import partial
from typing import Any

import numpy as np

from devlang.runtime.accuracy import adapt
from devlang.runtime.arrays import Bools, Floats
from devlang.runtime.breakdown import breakdown
from devlang.runtime.errors import RunError
from devlang.runtime.events import Course, atoms_jump, locate, refuse_chatter, with_full_noise
from devlang.runtime.functions import slack
from devlang.runtime.limits import MOST_HISTORY, MOST_STOPS
from devlang.runtime.methods import Method
from devlang.runtime.progress import Run
from devlang.runtime.replay import settle_after
from devlang.runtime.rounds import settle
from devlang.runtime.schedule import Schedule
from devlang.runtime.screening import side, verdict
from devlang.runtime.sensitivity import enter_instant, leave_instant
from devlang.runtime.settings import fitting_atol
from devlang.runtime.spaces import Free
from devlang.runtime.stepper import confine, strays
from devlang.runtime.stiffness import (
    IMPLICIT,
    implicit_seconds,
    implicit_steps,
    is_jump,
    jumping_force,
    refuse_sliding,
    restrict,
    stiffness,
)
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import (
    ARRIVED,
    FAILED,
    LAST_ERROR,
    MOVED,
    NEVER,
    ORIGIN,
    PENDING,
    REACH,
    RECORDED,
    STEP,
    STEPS,
    TIME,
    Limits,
    Work,
)
from devlang.runtime.workshop import Workshop

# Below this, stopping everyone at each event is cheaper than keeping a clock for each.
FEWEST_FOR_OWN_CLOCKS = 8
# Noise and delays make for many steps, which cost far more on own clocks; so with them, events must be frequent.
_LONGEST_BACKLOG, _INSTANTS_TO_A_FIXED_STEP, _INSTANTS_TO_A_STEP = 50, 6, 1 / 30
_VALUES_RECORDED_AT_ONCE = 2**20
_IMPLICIT_STEPS_BETWEEN_PAUSES = 1000
_LONGEST_TEST_INTERVAL = 5000
_HALVINGS = 8


class SharedClock:
    def __init__(self, run: Run, schedule: Schedule) -> None:
        self.run, self.schedule, self.settings, self.clock = run, schedule, run.settings, run.clock
        self.workshop, self.finished = Workshop(), False
        self.budget = 0
        rates = run.tissue.spec.still_unless
        self.still = rates is not None and not run.tissue.spec.atoms and not any(run.tissue.p[decay] for decay in rates)

    def go(self) -> bool:
        """Run to the horizon; or until the objects had better take their own clocks, and return False."""
        run, progress, horizon = self.run, self.run.progress, self.settings.horizon
        if not progress.begun:
            self.instant(0.0, 0.0)
            progress.atol = self.settings.atol if self.still else fitting_atol(run.tissue, self.settings)
            progress.begun = True
        while not self.finished:
            t = self.clock.item(TIME)
            if progress.stopped or t >= horizon - slack(horizon):
                run.recorder.finish(
                    progress.last_instant if progress.stopped else horizon, run.tissue, progress.stopped
                )
                break
            if self.had_better_part():
                return False
            if run.pause:
                run.pause(run)
            self.choice, self.end = self.schedule.after(run.tissue, t)
            if run.fields:
                self.end = run.fields.plan(run.tissue, t, self.end)
            if self.still or not run.tissue.n:
                self.wait()
            elif progress.stiff:
                self.go_implicitly()
            else:
                self.go_explicitly()
        return True

    def had_better_part(self) -> bool:
        tissue, progress = self.run.tissue, self.run.progress
        is_busy = not tissue.spec.steps_often or progress.backlog > _LONGEST_BACKLOG
        return tissue.spec.own_clocks and tissue.n >= FEWEST_FOR_OWN_CLOCKS and is_busy and not progress.shares_clock

    def instant(self, t: float, instant: float, triggered: Bools | None = None, chooses: bool = True) -> None:
        run, progress, tissue = self.run, self.run.progress, self.run.tissue
        self.clock[TIME] = t
        if run.fields:
            run.fields.conclude(tissue, t, keeps_senses=triggered is not None)
        if tissue.directions and progress.begun:
            enter_instant(tissue, t, triggered)
        tissue.now = t
        if chooses:
            fresh = instant > progress.last_instant + 2 * slack(instant)
            run.tissue = tissue = self.settled(t, instant, fresh)
            whole_steps, progress.counted = self.clock.item(STEPS) - progress.counted - 1, self.clock.item(STEPS)
            outweighed = max(whole_steps, 0) * (_INSTANTS_TO_A_FIXED_STEP if tissue.fixed_step else _INSTANTS_TO_A_STEP)
            progress.backlog = max(progress.backlog + 1 - outweighed, 0.0)
            self.clock[ORIGIN], progress.last_instant = instant, instant
            if tissue.spec.stop:
                progress.stopped = bool(tissue.spec.stop(t, tissue.v, tissue)[0, 0])
        if tissue.directions:
            leave_instant(tissue, t)
        if tissue.history and self.settings.method.adaptive and (chooses or not run.fields):
            del progress.echoes[: bisect.bisect(progress.echoes, t)]
            for lag in tissue.spec.lags:
                bisect.insort(progress.echoes, float(t + tissue.p[lag]))
        progress.stiff, progress.test_interval = False, 100.0
        progress.next_test = self.clock[STEPS] + progress.test_interval

    def settled(self, t: float, instant: float, fresh: bool) -> Tissue:
        run, fields = self.run, self.run.fields
        if run.scene:
            tissue, run.scene = settle_after(run.scene, run.tissue, t, instant, fresh, run.registry)
            return tissue
        return settle(
            run.tissue, t, instant, fresh, run.registry, (lambda _, new: fields.follow(new)) if fields else None
        )

    def arrive(self, t: float, triggered: Bools | None = None) -> None:
        at_end = abs(t - self.end) <= 2 * slack(t)
        self.instant(
            max(t, self.end) if at_end else t,
            self.end if at_end else t,
            triggered,
            triggered is not None or self.end == self.choice,
        )

    def wait(self) -> None:
        """Where nothing moves, go straight to the next stop."""
        run, horizon = self.run, self.settings.horizon
        if self.end > horizon + slack(horizon):
            run.recorder.finish(horizon, run.tissue, stopped=False)
            self.finished = True
        else:
            run.recorder.hold(self.end - slack(self.end), run.tissue)
            self.arrive(self.end)

    def go_explicitly(self) -> None:
        run, clock, settings, progress = self.run, self.clock, self.settings, self.run.progress
        known_step = clock[STEPS] > 0 or not settings.method.adaptive
        run.reconsider((settings.horizon - clock[TIME]) / clock[STEP] if known_step else 30)
        self.make_room(2)
        tissue, backend, steps = run.tissue, run.backend, clock[STEPS]
        seconds = backend.step_seconds(tissue)
        budget = min(self.budget or 10**9, int(0.1 / seconds) + 1)
        if settings.method.adaptive:
            budget = min(budget, int(progress.next_test - steps))
        if tissue.history:
            budget = min(budget, tissue.history.room - 1)
        w, system = self.workshop.work(tissue, clock), backend.system(tissue)
        limits = Limits(
            settings.rtol,
            progress.atol,
            settings.longest,
            settings.least_scan,
            float(self.end),
            settings.horizon,
            tissue.spec.terms_jump,
        )
        times, records = self.room_for_records(self.end)
        began = wall.perf_counter()
        status = backend.advance(system, w, settings.method, limits, self.kinks(), times, records, max(budget, 1))
        if (taken := wall.perf_counter() - began) > 0.25:  # so that Ctrl-C is answered soon
            self.budget = int(0.1 * budget / taken) + 1
        progress.spent += seconds * (clock[STEPS] - steps + 1)
        self.hand_over(records)
        if status == ARRIVED:
            self.arrive(self.end)
        elif status == PENDING:
            self.take(w, settings.method, clock[TIME], clock[REACH])
        elif status == MOVED:
            self.relist(w)
        elif status == FAILED and settings.method.adaptive and progress.atol < settings.atol:
            # The small value that `fitting_atol` went by may have been a guard against log(0), and no level.
            progress.atol, clock[STEP] = min(100 * progress.atol, settings.atol), settings.step
        elif status == FAILED:
            backend.attempt(system, w, settings.method, clock[TIME], clock[REACH], True)
            raise breakdown(tissue, w, settings, clock[TIME])
        elif settings.method.adaptive and clock[STEPS] >= progress.next_test:
            self.diagnose(w, system)

    def kinks(self) -> Floats:
        echoes = self.run.progress.echoes
        echoes = echoes[: bisect.bisect(echoes, self.end)]
        return np.sort(np.append(self.schedule.kinks, echoes)) if echoes else self.schedule.kinks

    def room_for_records(self, before: float) -> tuple[Floats, Floats]:
        times, size = self.run.recorder.due(before), self.run.tissue.v.size
        self.clock[RECORDED] = 0
        return times, np.empty((min(len(times), _VALUES_RECORDED_AT_ONCE // max(size, 1) + 1), size))

    def hand_over(self, records: Floats) -> None:
        if count := int(self.clock[RECORDED]):
            tissue = self.run.tissue
            kept = records if count == len(records) else records[:count].copy()
            self.run.recorder.take(kept.reshape(count, *tissue.v.shape), tissue)

    def take(self, w: Work, method: Method, t: float, reach: float) -> bool:
        """Take a step that is made, as far as its first event or the horizon; False if it ended at either."""
        run, tissue, h, horizon = self.run, self.run.tissue, reach - t, self.settings.horizon
        atoms, moment, values, triggered = tissue.spec.atoms, reach, w.trial.reshape(tissue.v.shape), None
        if atoms and ((first := w.first.min()) < NEVER or reach == self.end):
            course = Course.of(w, method, h)

            def atoms_at(theta: Floats) -> Floats:
                return atoms(t + theta[0] * h, course.at(theta[0]), tissue)[: len(tissue.signs)].reshape(-1, 1)

            signs = tissue.signs.reshape(-1, 1)
            theta, found = locate(
                atoms_at, signs, np.array([first]), t, h, reach == self.end, run.backend.narrow, atoms_jump(w)
            )
            if found[0]:
                moment, values = t + theta[0] * h, course.at(theta[0])
                triggered = side(atoms_at(theta)).reshape(tissue.signs.shape) != tissue.signs
        self.finished = moment > horizon + 2 * slack(horizon)
        before = min(moment, horizon + 3 * slack(horizon))
        complete = False
        while not complete:
            times, records = self.room_for_records(before)
            complete = run.backend.record(w, method, t, h, before, times, records)
            self.hand_over(records)
        if self.finished:
            course = Course.of(w, method, h)
            run.recorder.finish(horizon, tissue.view(v=course.at((horizon - t) / h)), stopped=False)
            return False
        if tissue.history:
            run.backend.remember(w, method, t, h)
        if method is IMPLICIT and triggered is None and reach != self.end:
            return True
        if method.adaptive and method is not IMPLICIT:
            adapt(self.clock, h, self.settings.longest)
        if atoms and triggered is not None and len(w.noisy):
            kicks, atoms_of = h * w.kicks.reshape(-1, w.n), lambda v: atoms(moment, v, tissue)
            values = with_full_noise(values, w.noisy, kicks, (moment - t) / h, atoms_of, triggered)
        tissue.v[...] = values
        confine(tissue.v.ravel(), w.moving, w.walls, w.n)
        self.clock[TIME], self.clock[STEPS] = moment, self.clock[STEPS] + 1
        if triggered is not None:
            refuse_chatter(tissue, triggered, moment, self.settings.until)
            run.progress.interrupted += tissue.n - triggered.any(axis=0).sum()
        if triggered is not None or reach == self.end:
            self.arrive(moment, triggered)
        return False

    def relist(self, w: Work) -> None:
        """Someone has outrun the lists of neighbours: renew them, with more to spare if they did not last."""
        tissue, space = self.run.tissue, self.run.tissue.space
        assert isinstance(space, Free)
        stride = np.sqrt(((w.trial - w.y).reshape(tissue.v.shape)[tissue.moving_rows] ** 2).sum(axis=0).max())
        if self.settings.method.adaptive and 8 * stride > space.shortest:
            self.clock[STEP] = (self.clock[REACH] - self.clock[TIME]) * space.shortest / (8 * stride)
            stride = space.shortest / 8
        # Listing costs as much as several steps, so a list should last a dozen, unless that makes it far longer.
        # The skin grows by degrees, as births may renew the lists sooner in any case.
        tissue.skin = max(
            0.25 * space.shortest, 2.5 * stride, min(24 * stride, 0.42 * space.shortest, 1.15 * tissue.skin)
        )
        space.relist(tissue)

    def diagnose(self, w: Work, system: Any) -> None:
        """After many steps without an event, ask whether they need be so short."""
        run, progress, tissue, t, h = self.run, self.run.progress, self.run.tissue, self.clock[TIME], self.clock[STEP]
        progress.test_interval = min(2 * progress.test_interval, _LONGEST_TEST_INTERVAL)
        progress.next_test = self.clock[STEPS] + progress.test_interval
        steps_left = (self.implicit_end(np.empty(0)) - t) / h
        if steps_left > 1000:
            refuse_sliding(tissue, t, h)
        if len(w.anchor) and steps_left > 1e5:
            run.backend.attempt(system, w, self.settings.method, t, t + 100 * h, True)
            progress.jumping = progress.jumping + 1 if is_jump(tissue, w, self.settings, 100 * h) else 0
            if progress.jumping > 2:
                raise jumping_force(tissue, w, t)
            if progress.jumping:
                return
        if steps_left > MOST_STOPS and progress.test_interval == _LONGEST_TEST_INTERVAL:
            progress.crawling += 1
            if progress.crawling > 10:
                message = f"at time {t:g} the steps are so short that the run would take over {MOST_STOPS:,}"
                raise RunError(message, "look for a very fast rate, or end the run sooner")
        kinks = self.kinks()
        restarts = np.count_nonzero((kinks > t) & (kinks < self.end))
        if steps_left * run.backend.step_seconds(tissue) < implicit_seconds(tissue) * (1 + restarts / 20):
            return
        run.backend.attempt(system, w, self.settings.method, t, t + h, True)
        if stiffness(w, self.settings.method) > 1.5:
            progress.stiff = progress.shares_clock = True
            progress.crawling = 0

    def implicit_end(self, kinks: Floats) -> float:
        t = self.clock[TIME]
        later = kinks[kinks.searchsorted(t + slack(t), "right") :]
        end = min(self.end, later[0] if len(later) and later[0] < self.end - slack(self.end) else np.inf)
        return float(end if np.isfinite(end) else t + 1e3 * self.settings.until)

    def go_implicitly(self) -> None:
        """BDF's own state cannot be saved, so the run's stays where BDF began until BDF is done."""
        most = _IMPLICIT_STEPS_BETWEEN_PAUSES // (10 if self.run.tissue.history else 1)
        self.make_room(most + 2**_HALVINGS + 2)
        run, clock, tissue = self.run, self.clock, self.run.tissue
        system = run.backend.system(tissue)
        w = self.workshop.work(tissue, clock)._replace(y=tissue.v.flatten())
        end = self.implicit_end(self.kinks())
        settings = self.settings._replace(atol=run.progress.atol)
        steps = implicit_steps(tissue, w, settings, clock[TIME], end, partial(run.backend.gauge, system))
        reached, values, strayed = clock[TIME], tissue.v.copy(), False
        for count, (t, reach) in enumerate(steps):
            if strayed := bool(len(w.anchor)) and strays(w.trial, w.moving, w.anchor, w.leeway):
                break
            if not self.take_implicit(w, system, t, reach):
                return
            reached, values = reach, w.trial.reshape(values.shape).copy()
            if count == most or (tissue.history and tissue.history.room < 2**_HALVINGS + 2):
                break
            if run.pause and not tissue.history:  # a history has already grown past where BDF began
                run.pause(run)
        run.progress.stiff = bool((strayed or reached == end) and reached > clock[TIME])
        tissue.v[...], clock[TIME], clock[LAST_ERROR] = values, reached, 1.0
        confine(tissue.v.ravel(), w.moving, w.walls, w.n)
        if strayed and isinstance(tissue.space, Free):
            tissue.space.relist(tissue)
        if tissue.history:
            run.progress.next_test = clock[STEPS] + 20

    def make_room(self, steps: int) -> None:
        """For some more steps in the history."""
        run, tissue, t = self.run, self.run.tissue, self.clock[TIME]
        if not (history := tissue.history):
            return
        oldest = t - tissue.longest_lag
        crowded = history.taken > 1.25 * tissue.n + 16
        if (crowded or history.room < steps) and run.progress.interrupted:
            needed = history.values[history.first_slot(oldest) : history.used[0], ..., : tissue.n]
            if needed.size > MOST_HISTORY:
                message = f"at time {t:g} the delays need over {MOST_HISTORY:,} past values, which is the limit"
                raise RunError(message, "each event adds a step to everyone's past: gather the events with `tick`")
        if crowded:
            run.tissue = tissue = tissue.with_own_history(t)
        if tissue.history and tissue.history.room < steps:
            tissue.history.make_room(oldest, steps)

    def take_implicit(self, w: Work, system: Any, t: float, reach: float, depth: int = 0) -> bool:
        """BDF's step cannot be made again shorter, so where it is in doubt, its polynomial is looked at in halves."""
        if len(w.signs):
            self.run.backend.screen(system, w, IMPLICIT, t, reach - t)
            if verdict(w)[1] and depth < _HALVINGS:
                course = Course.of(w._replace(y=w.y.copy()), IMPLICIT, reach - t)
                for low, high in ((t, (t + reach) / 2), ((t + reach) / 2, reach)):
                    restrict(w, course, (low - t) / (reach - t), high - low)
                    if not self.take_implicit(w, system, low, high, depth + 1):
                        return False
                return True
        return self.take(w, IMPLICIT, t, reach)
