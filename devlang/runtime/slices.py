"""NumPy's forms of the stepper's few primitives. `loops` has numba's.

`for i in each(n)` is a few slices here and a loop there, and `total` sums what a slice gave.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate

import numpy as np

from devlang.runtime.arrays import Floats
from devlang.runtime.work import Share, Work

_SLICE = 2**14


def each(n: int) -> Any:
    """In slices that stay in the cache from one operation to the next."""
    return (slice(0, n),) if n <= _SLICE else [slice(low, min(low + _SLICE, n)) for low in range(0, n, _SLICE)]


def shared[**Rest](function: Callable[Concatenate[Share, Rest], Any]) -> Callable[Rest, Any]:
    """Marks work that threads can divide, as in `share_out(w, function(…))`. Under NumPy the share is everything."""
    return functools.wraps(function)(lambda *rest: function((0, 0, 0), *rest))  # type: ignore[call-arg,return-value]


def share_out(w: Work, job: Any) -> Any:
    """The sums of the pair of numbers that a job gives for each share, if it gives any."""
    return job


def objects_of(share: Share, n: int) -> Any:
    return each(n)


def pieces(share: Share, n: int, low: int, high: int) -> tuple[Any, int]:
    """A share of some whole rows of flat values: where its pieces start, and their length."""
    return (low,), high - low


def total(x: Any) -> Any:
    return np.add.reduce(x, None)


def greatest(x: Any) -> Any:
    return x.max()


def evaluate(system: Any, w: Work, function: int, t: float, y: Floats, out: Floats) -> None:
    system.evaluate(function, t, y, out)


def make_stage(system: Any, w: Work, weights: Floats, stage: int, h: float, t: float) -> None:
    """Fill k[stage]. The last stage leaves its values in `trial`."""
    system.make_stage(w, weights, stage, h, t)


def error_sums(
    system: Any, w: Work, weights: Floats, h: float, low: int, high: int, rtol: float, atol: float
) -> tuple[float, float]:
    """`scaled_sums` of some whole rows of flat values."""
    return system.error_sums(w, h * weights, low, high, rtol, atol)  # type: ignore[no-any-return]


def combine(out: Floats, w: Work, h: float, weights: Floats, count: int) -> None:
    """out = y + h Σ weights[j] k[j]. In slices, BLAS leaves the cores to `strips`."""
    factors, k = h * weights[:count], w.k[:count]
    if k.shape[1] <= _SLICE // 2:
        np.add(w.y, factors.dot(k)[: len(out)], out)
        return
    for i in each(k.shape[1]):
        part = out[i]
        np.add(w.y[i], weighted_sum(factors, k[:, i])[: len(part)], part)


def weighted_sum(factors: Floats, stages: Floats) -> Floats:
    """Over the last axis but one. `@` has a slow loop of its own for a single stage."""
    return factors @ stages if len(factors) > 1 else factors[0] * stages[..., 0, :]


def copy(w: Work, out: Floats, source: Floats) -> None:
    out[:] = source
