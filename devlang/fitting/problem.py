"""A cost as a function of a point in the box, with its derivatives. This is all that a worker is sent."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from devlang.diagnostics import fault
from devlang.fitting.box import Box
from devlang.fitting.cost import Cost, fit_block
from devlang.fitting.experiment import Tolerance
from devlang.fitting.method import choose_method
from devlang.fitting.penalty import PenaltySlopes
from devlang.runtime.arrays import Bools, Floats
from devlang.runtime.progress import Run
from devlang.simulation.binding import locating
from devlang.simulation.compiled import Compiler
from devlang.simulation.running import Options

_SEARCH_RTOLS = (1e-3, 1e-4, 1e-5)
# The step of a finite difference, in scales, and the tolerance that keeps the solver's error out of it.
_STEP, _DIFFERENCE_RTOL = 1e-5, 1e-8
_WIDE_STEP = 0.1
# A trial is given up when its run is this many times the usual work, and this many estimated seconds.
_PATIENCE, _LEAST_PATIENCE = 100, 2.0


class OutOfTime(Exception):
    """The fit's time is over."""


@dataclass(frozen=True)
class Quadratic:
    """Near a point, cost(step) ≈ cost + 2 `slope` · step + step · `curvature` · step, with steps in scales."""

    slope: Floats
    curvature: Floats


class Problem:
    def __init__(self, compiler: Compiler, options: Options, fresh: bool) -> None:
        self.compiler, self.options, model = compiler, options, compiler.model
        fit = fit_block(model)
        with locating(model):
            self.fixed = [a for pattern in options.overrides for a in compiler.parameters.book.match(pattern)]
        free = [entry for entry in fit.free if entry.address not in self.fixed]
        if not free:
            cure = "`--set` holds all that is free" if fit.free else "add a line such as `free k in 0 .. 10`"
            raise fault(fit.span, "this `fit` has nothing free", cure)
        self.addresses = [entry.address for entry in free]
        self.box = Box(self.cost, free, fresh)
        self.method, self.notes = choose_method(self.cost)
        with locating(model):
            settings = min((experiment.settings() for experiment in self.cost.experiments), key=lambda s: s.atol)
        self.tight: Tolerance = settings.rtol, settings.atol
        if self.method == "differences":
            self.tight = min(settings.rtol, _DIFFERENCE_RTOL), settings.atol
        self.size = min((r.most for name, r in self.box.ranges.items() if name in model.states), default=1.0)
        # The tolerances of a search, loosest first. A descent takes the first that is good enough where it is.
        rtols = _SEARCH_RTOLS if self.method == "sensitivities" else ()
        self.ladder = [(rtol, max(settings.atol, 1e-3 * rtol * self.size)) for rtol in rtols if rtol > settings.rtol]
        self.ladder.append(self.tight)
        self.deadline, self.evaluations = np.inf, 0
        self.most_work = max(_PATIENCE * self.box.usual_work, _LEAST_PATIENCE)

    def __getstate__(self) -> dict[str, Any]:
        """Generated code is not sent: a worker makes it again, or finds it in its own cache."""
        return {name: value for name, value in vars(self).items() if name not in ("cost", "penalty_slopes")}

    @cached_property
    def cost(self) -> Cost:
        return Cost(self.compiler, self.options, self.addresses)

    @cached_property
    def penalty_slopes(self) -> PenaltySlopes | None:
        penalty = self.cost.fit.penalty
        return PenaltySlopes(self.cost, penalty, self.addresses, self.fixed) if penalty else None

    @cached_property
    def negligible(self) -> float:
        """A cost that the solver's error could explain."""
        return float(self.cost.weights @ self.cost.data**2) * self.tight[0] ** 2

    @property
    def exact(self) -> float:
        """A cost under which the data count as met exactly."""
        return 1e4 * self.negligible

    def prepare(self) -> None:
        """Compile all that a search needs."""
        for experiment in self.cost.experiments:
            experiment.compiled.backend(self.options.backend)
            if self.method == "sensitivities":
                self.compiler(experiment.options.variants, experiment.chain.following).backend(self.options.backend)
        if self.method != "derivative-free":
            _ = self.penalty_slopes

    def _watch(self, run: Run) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        if run.progress.spent > self.most_work * (1 + run.tissue.directions):
            raise fault(self.cost.fit.span, "these values make the run far slower than others", "narrow the bounds")

    def predict(self, point: Floats, tolerance: Tolerance, directions: Floats | None = None) -> Floats:
        self.evaluations += 1
        return self.cost.predict(self.box.trial(point), tolerance, directions, self._watch)

    def value(self, point: Floats, tolerance: Tolerance, weights: Floats) -> float:
        penalty = self.cost.penalty(self.box.trial(point))
        if not penalty < np.inf:
            raise fault(self.cost.fit.span, "the penalty is not finite", "narrow the bounds")
        with np.errstate(over="ignore"):
            return float(weights @ (self.predict(point, tolerance)[0] - self.cost.data) ** 2) + penalty

    def linearised(self, point: Floats, tolerance: Tolerance, moving: Bools | None = None) -> Floats:
        """The model's values, and their slopes along each scale that is `moving`, as [1 + parameter, point]."""
        box, chosen = self.box, slice(None) if moving is None else moving
        if self.method == "sensitivities":
            # The solver holds sensitivities to an absolute error, so they are carried in units of the states' size.
            rows = self.predict(point, tolerance, np.diag(box.slopes(point) / self.size)[:, chosen])
            rows[1:] *= self.size
            return rows
        # Only a wide step sees past the jumps of a cost that has no gradient.
        scale = box.scale_at(point)
        step = scale * (_STEP if self.method == "differences" else _WIDE_STEP)
        step = np.where(box.whole & ~box.logarithmic, np.maximum(step, 1.0), step)
        step = np.where(point + step <= box.high, step, -step)
        here = self.predict(point, tolerance)
        beside = np.concatenate([self.predict(point + change, tolerance) for change in np.diag(step)[chosen]])
        return np.concatenate([here, (beside - here) * (scale / step)[chosen, None]])

    def quadratic(self, point: Floats, tolerance: Tolerance, weights: Floats, moving: Bools) -> Quadratic:
        rows = self.linearised(point, tolerance, moving)
        rows[0] -= self.cost.data
        rows *= np.sqrt(weights)
        products = rows @ rows.T
        slope, curvature = products[0, 1:], products[1:, 1:]
        if self.penalty_slopes:
            gradient, bending = self.penalty_slopes(self.box.trial(point), np.diag(self.box.slopes(point)))
            slope, curvature = slope + gradient[moving] / 2, curvature + bending[moving][:, moving] / 2
        if not np.isfinite(curvature).all():
            cure = "look for a root, log or power of a value that reaches 0"
            raise fault(self.cost.fit.span, "the cost's gradient is not finite", cure)
        return Quadratic(slope, curvature)
