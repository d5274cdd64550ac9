"""One step for each object of a batch, on its own clock, as far as its own first event."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from devlang.runtime.accuracy import DIP_CAUTION, dips, growth, norm, scaled
from devlang.runtime.arrays import Bools, Floats, Ints, anyone
from devlang.runtime.breakdown import breakdown
from devlang.runtime.errors import RunError
from devlang.runtime.events import Course, atoms_jump, locate, refuse_chatter, with_full_noise
from devlang.runtime.functions import slack
from devlang.runtime.gauging import as_error
from devlang.runtime.history import History
from devlang.runtime.progress import Run
from devlang.runtime.rounds import Events, Registry, settle
from devlang.runtime.schedule import Schedule
from devlang.runtime.screening import side
from devlang.runtime.stepper import confine
from devlang.runtime.stiffness import stiffness
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import NEVER, Work, stages_of
from devlang.runtime.workshop import Workshop


class TooLong(Exception):
    """The window holds more than should be kept in memory."""


class Stiff(Exception):
    """Some object needs what only the shared clock has."""


@dataclass
class Window:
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
    stops: int = 0  # of one object each, which would have stopped all on a shared clock

    @property
    def fullness(self) -> float:
        return max(self.rows / self.most_rows, self.history.values.size / self.most_history if self.history else 0)


def worth_a_turn(others: int) -> int:
    """Locating events and acting cost as much as a step however few take part, so objects wait until this many do."""
    return min(2 * others, 1000)


class OwnSteps:
    def __init__(self, run: Run, schedule: Schedule) -> None:
        self.run, self.schedule, self.settings, self.workshop = run, schedule, run.settings, Workshop()
        self.kinks = np.sort(np.concatenate([schedule.kinks, run.progress.echoes, [np.inf]]))

    def step(self, lanes: Tissue, window: Window) -> tuple[Tissue, Tissue | None]:
        """One step for each lane; those that are to go on, and those that must first `act` at the instant `due`."""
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
        events = (good & ((w.first < NEVER) | landed)).nonzero()[0] if lanes.spec.atoms else np.arange(0)
        if method.adaptive and 0 < len(events) < worth_a_turn(lanes.n - len(events)):
            # Nothing of this step is kept for them, so they make it again when more have an event to locate.
            good[events] = False
            for name in ("stride", "least_scan", "steps"):
                own[name][events] = vars(as_found)[name][events]
        elif len(events):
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
        leaves, chosen = parked | acts, acts.nonzero()[0]
        going = lanes.take((~leaves).nonzero()[0]) if anyone(leaves) else lanes
        if not len(chosen):
            return going, None
        window.stops += len(chosen)
        (actors := lanes.take(chosen)).carry(due=np.where(at_limit, limit, moment)[chosen])
        return going, actors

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
                raise Stiff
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
            raise Stiff
        return good  # type: ignore[no-any-return]

    def accept(self, lanes: Tissue, w: Work, system: Any, h: Floats, ended: Bools) -> Bools:
        """A fixed step is good if it is finite."""
        good: Bools = np.isfinite(w.trial.reshape(lanes.v.shape)).all(axis=0)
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

    def record(self, lanes: Tissue, w: Work, window: Window, h: Floats, before: Floats, ended: Bools) -> None:
        first = vars(lanes)["next_record"]
        counts = np.maximum(window.times.searchsorted(before) - first, 0)
        if not anyone(counts):
            return
        window.rows += int(counts.sum())
        if window.fullness > 1:
            raise TooLong
        objects = np.arange(lanes.n).repeat(counts)
        numbers = np.arange(len(objects)) - (counts.cumsum() - counts - first).repeat(counts)
        rows = lanes.take(objects).view(next_record=numbers)
        theta = np.maximum(window.times[numbers] - rows.origin, 0) / h[objects]
        rows.v = np.where(ended[objects], rows.v, Course.of(w, self.settings.method, 1.0, objects).at(theta))
        window.records.append(rows)
        vars(lanes)["next_record"] = first + counts

    def act(self, actors: Tissue, registry: Registry) -> Tissue:
        own, spec = vars(actors), actors.spec
        instant, actors.carried = own["due"], actors.carried[:-1]
        if spec.atoms:
            refuse_chatter(
                actors, side(spec.atoms(0.0, actors.v, actors)) != actors.signs, actors.origin, self.settings.until
            )
        fresh = instant > own["instant"] + 2 * slack(instant)
        # With noise the count goes on, as it numbers the draws.
        own["instant"], own["steps"] = instant, own["steps"] * bool(spec.noisy)
        return settle(actors, actors.now, instant, fresh, registry)
