"""What can be believed of a fit's values."""

from collections.abc import Sequence

import numpy as np

from devlang.diagnostics import ModelError
from devlang.fitting.problem import Problem
from devlang.fitting.results import Estimate
from devlang.runtime.arrays import Floats

# Past this factor on its variance, a parameter's effect can be undone by the others, to the gradient's accuracy.
_MOST_INFLATION = 1e8
# A value is at a bound within this many scales of it, unless this many standard errors lie between them.
_NEAR_BOUND, _ERRORS_APART = 1e-4, 2.0


def estimates(problem: Problem, values: Floats, good: Sequence[Floats], resampled: Sequence[Floats]) -> list[Estimate]:
    """`good` are the values of the fits near the best, and `resampled` those of the bootstrap."""
    box = problem.box
    point = box.point(values)
    in_scales = _linear_errors(problem, point)
    errors = in_scales * box.slopes(point)
    identifiable = np.isnan(errors) | (in_scales < 1) | (errors < np.abs(values))
    positive, negative = (np.array(good) > 0).sum(axis=0), (np.array(good) < 0).sum(axis=0)
    intervals = np.percentile(resampled, [2.5, 97.5], axis=0).T.tolist() if len(resampled) else None
    at_bound, found = box.room(point) <= np.fmin(_NEAR_BOUND, _ERRORS_APART * in_scales), []
    for k, address in enumerate(box.addresses):
        link = box.connections.get(address)
        signs = (link.target, link.label, int(positive[k]), int(negative[k])) if link else (None, None, 0, 0)
        low, high = box.limits[:, k].tolist()
        found.append(
            Estimate(
                address, float(values[k]), low, high, bool(at_bound[k]), bool(identifiable[k]), float(errors[k]),
                tuple(intervals[k]) if intervals else None, *signs,
            )
        )  # fmt: skip
    return found


def _linear_errors(problem: Problem, point: Floats) -> Floats:
    """Standard errors in scales, from the data alone: infinite where not identifiable, and NaN where unknown."""
    weights = problem.cost.weights
    try:
        rows = problem.linearised(point, problem.tight)
    except ModelError:
        rows = np.full((1 + len(point), len(weights)), np.nan)
    rows[0] -= problem.cost.data
    rows = np.nan_to_num(rows * np.sqrt(weights), posinf=0.0, neginf=0.0)
    sizes = np.linalg.norm(rows[1:], axis=1)
    unit = rows[1:] / np.where(sizes > 0, sizes, 1.0)[:, None]
    strengths, axes = np.linalg.eigh(unit @ unit.T)
    inflation = (axes**2 / strengths.clip(1e-14)).sum(axis=1)
    if (spare := np.count_nonzero(weights) - len(point)) > 0:
        variance = rows[0] @ rows[0] / spare
    else:
        # The fit can pass through every point, so its residuals say nothing of the scatter.
        variance = 1.0 if all(file.has_sd for file in problem.cost.fit.data) else np.nan
    apart = (inflation < _MOST_INFLATION) & (sizes > problem.negligible**0.5)
    return np.where(apart, np.sqrt(variance * inflation) / np.where(apart, sizes, 1.0), np.inf)
