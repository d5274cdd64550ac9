"""Goes downhill from one point, a leg at a time, so that a search can report, stop or move between workers."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from devlang.diagnostics import Diagnostic, ModelError
from devlang.fitting.experiment import Tolerance
from devlang.fitting.problem import OutOfTime, Problem, Quadratic
from devlang.runtime.arrays import Bools, Floats

_STEPS_IN_A_LEG, _MOST_LEGS = 15, 40
# A descent has settled when a leg gains less than this share of the cost: in a search, and in a polish.
_ROUGH, _FINE = 1e-3, 1e-8
# It goes on only while this many more legs like its last would reach the cost to beat.
_LEGS_OF_GRACE = 4
# The share of the cost that a leg may hope to gain from a tighter tolerance.
_HOPE = 0.02


@dataclass(frozen=True)
class Descent:
    """`to_beat` is the best cost known when it began. A `fine` one works at the model's own tolerance.

    With `resample`, a seed, it fits a bootstrap sample of the data. `cost` is infinite until it is known.
    """

    point: Floats
    to_beat: float = np.inf
    fine: bool = False
    resample: tuple[int, ...] | None = None
    redrawn: str | None = None  # the gene that is new to the rest of the point
    rivals: Sequence[Floats] = ()  # it begins at one of these if that is better than `point`
    cost: float = np.inf
    legs: int = 0
    rung: int = 0  # on the ladder of tolerances
    evaluations: int = 0
    done: bool = False
    ran_out: bool = False  # of legs, while it was still gaining
    fault: Diagnostic | None = None


class _LegEnds(Exception):
    pass


class _Leg:
    """The optimisers see a point in scales from where the leg begins. The best that they try is kept."""

    def __init__(self, problem: Problem, origin: Floats, tolerance: Tolerance, weights: Floats, moving: Bools) -> None:
        self.problem, self.origin, self.tolerance, self.weights = problem, origin, tolerance, weights
        box, self.moving, self.scale = problem.box, moving, problem.box.scale_at(origin)
        self.low, self.high = (((end - origin) / self.scale)[moving] for end in (box.low, box.high))
        self.best, self.steps = origin, 0
        self.first = self.least = problem.value(origin, tolerance, weights)

    def point(self, offset: Floats) -> Floats:
        box, point = self.problem.box, self.origin.copy()
        point[self.moving] += offset * self.scale[self.moving]
        return point.clip(box.low, box.high)

    def value(self, offset: Floats) -> float:
        point = self.point(offset)
        value = _tried(self.problem, point, self.tolerance, self.weights) if offset.any() else self.first
        if value < self.least:
            self.best, self.least = point, value
        return value

    def by_least_squares(self, precision: float) -> bool:
        """Whether SciPy's trust-region method converged.

        It is given the same problem turned so that the residual vector lies along the first axis. That has a
        row for each parameter in the place of one for each data point, and can take the penalty's curvature.
        """
        count, value = len(self.low), 0.0
        # A penalty may be negative, and a sum of squares may not.
        lift = 10 * max(0.0, -self.problem.cost.penalty(self.problem.box.trial(self.origin)))
        # SciPy takes its first radius from the first point, so that is put one scale from 0.
        home = np.ones(count)

        def residuals(place: Floats) -> Floats:
            nonlocal value
            value = max(self.value(place - home) + lift, 1e-300)
            return np.concatenate([[np.sqrt(value)], np.zeros(count)])

        def jacobian(place: Floats) -> Floats:
            if self.steps == _STEPS_IN_A_LEG or not np.isfinite(value):
                raise _LegEnds
            self.steps += 1
            point = self.point(place - home)
            in_its_scales = _turned(self.problem.quadratic(point, self.tolerance, self.weights, self.moving), value)
            return in_its_scales * (self.scale / self.problem.box.scale_at(point))[self.moving]

        bounds = self.low + home, self.high + home
        with suppress(_LegEnds):
            found = optimize.least_squares(
                residuals, home, jacobian, bounds, ftol=precision / 100, xtol=1e-10, gtol=None, x_scale=self._strides(),
                max_nfev=4 * _STEPS_IN_A_LEG,
            )  # fmt: skip
            return bool(found.success)
        return False

    def _strides(self) -> Floats:
        """SciPy's `x_scale` for steps of one scale or, for a larger weight, of its own size.

        SciPy steps by the geometric mean of `x_scale` and the distance to a bound, so far bounds are divided out.
        """
        box, room = self.problem.box, np.minimum(-self.low, self.high)
        strides: Floats = 1 + (box.in_drive * np.abs(self.origin) / self.scale)[self.moving]
        return np.divide(strides**2, np.maximum(room, 1.0), out=strides, where=room < np.inf)

    def by_simplex(self, size: float) -> None:
        sides = np.where(self.high >= -self.low, np.minimum(size, self.high), np.maximum(-size, self.low))
        simplex = np.vstack([np.zeros(len(sides)), np.diag(sides)])
        optimize.minimize(
            self.value, simplex[0], method="Nelder-Mead", bounds=optimize.Bounds(self.low, self.high),
            options={"initial_simplex": simplex, "maxfev": 30 * len(simplex), "xatol": size / 100, "fatol": np.inf,
                     "adaptive": len(sides) > 2},
        )  # fmt: skip


def _tried(problem: Problem, point: Floats, tolerance: Tolerance, weights: Floats) -> float:
    """The cost, which is infinite where the run fails."""
    try:
        return problem.value(point, tolerance, weights)
    except ModelError:
        return np.inf


def _turned(quadratic: Quadratic, value: float) -> Floats:
    """The Jacobian J for which |(√value, 0, …) + J step|² is the quadratic."""
    along = quadratic.slope / np.sqrt(value)
    # Scaled to a unit diagonal, so that a weak parameter is not lost in the rounding of a strong one.
    sizes = np.sqrt(np.maximum(quadratic.curvature.diagonal(), along**2)) + 1e-150
    rest = (quadratic.curvature - np.outer(along, along)) / np.outer(sizes, sizes)
    strengths, axes = np.linalg.eigh(rest)
    return np.vstack([along, np.sqrt(strengths.clip(0))[:, None] * axes.T * sizes])


def go_on(problem: Problem, descent: Descent, seconds: float) -> Descent:
    """One more leg, of at most `seconds`."""
    problem.deadline, problem.evaluations = time.monotonic() + seconds, descent.evaluations
    try:
        with np.errstate(all="ignore"):
            descent = _after_leg(problem, descent)
    except ModelError as error:
        descent = replace(descent, done=True, fault=None if descent.cost < np.inf else error.diagnostics[0])
    except OutOfTime:
        pass
    finally:
        problem.deadline = np.inf
    return replace(descent, evaluations=problem.evaluations)


def _settled_in(problem: Problem, point: Floats, gene: str) -> Floats:
    """Fit a redrawn gene alone to its own data, before it can spoil the rest of a good circuit."""
    own = np.concatenate([np.array(c.names)[c.column] == gene for c in problem.cost.comparisons])
    if not own.any() or problem.method == "derivative-free":
        return point
    leg = _Leg(problem, point, problem.ladder[0], problem.cost.weights * own, problem.box.groups[gene])
    leg.by_least_squares(1.0)
    return leg.best


def _after_leg(problem: Problem, descent: Descent) -> Descent:
    weights, precision = problem.cost.weights, _FINE if descent.fine else _ROUGH
    if descent.resample:
        picks = np.random.default_rng(descent.resample).integers(len(weights), size=len(weights))
        weights = weights * np.bincount(picks, minlength=len(weights))
    if descent.rivals:
        points = [descent.point, *descent.rivals]
        descent = replace(
            descent, point=min(points, key=lambda p: _tried(problem, p, problem.tight, weights)), rivals=()
        )
    if descent.redrawn and descent.cost == np.inf:
        descent = replace(descent, point=_settled_in(problem, descent.point, descent.redrawn))
    # Costs are compared at the tight tolerance, lest a start win by fitting the solver's error.
    before = descent.cost if descent.cost < np.inf else problem.value(descent.point, problem.tight, weights)
    top = len(problem.ladder) - 1
    rung, converged = top if descent.fine else descent.rung, False
    leg = _Leg(problem, descent.point, problem.ladder[rung], weights, np.ones(len(descent.point), bool))
    try:
        if problem.method == "derivative-free":
            leg.by_simplex((0.1 if descent.fine else 0.5) / (1 + descent.legs))
        else:
            converged = leg.by_least_squares(precision)
    except OutOfTime:
        problem.deadline = np.inf
    except ModelError:
        if leg.least == leg.first and descent.cost == np.inf:
            raise
    after = leg.least if rung == top else problem.value(leg.best, problem.tight, weights)
    cost, gain = min(before, after), before - after
    # Where the solver's error is not well below the gain, it may be what holds the descent back.
    misled = rung < top and abs(after - leg.least) > max(gain, precision * abs(cost)) / 10
    settled = converged or not gain > precision * abs(cost) + 1e-3 * problem.negligible
    pace = min(cost / before, 1 - _HOPE * misled) if before > 0 else 0.0
    hopeless = cost * pace**_LEGS_OF_GRACE > descent.to_beat > 0
    ended = (settled and not misled) or hopeless
    ran_out = not ended and descent.legs + 1 >= _MOST_LEGS
    return replace(
        descent, point=leg.best if after < before else descent.point, cost=cost, legs=descent.legs + 1,
        rung=rung + misled, done=ended or ran_out, ran_out=ran_out,
    )  # fmt: skip
