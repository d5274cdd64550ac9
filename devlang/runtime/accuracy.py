"""Whether a step is good, and how long the next should be. Like `stepper`, it is written for both targets."""

from typing import Any

import numpy as np

from devlang.runtime.arrays import Floats
from devlang.runtime.functions import where
from devlang.runtime.methods import Method
from devlang.runtime.slices import each, error_sums, pieces, shared, total
from devlang.runtime.work import ERROR, LAST_ERROR, STEP, Limits, Share, Work

# a/(K + a) is nearly 1 on both sides of its pole, so a step can take `a` from far above 0 to far below it and show
# hardly any error. Such a step is held to a tolerance this much tighter.
DIP_CAUTION = 1000.0


def scaled(error: Any, before: Any, after: Any, rtol: float, atol: float) -> Any:
    return error / (atol + 1e-300 + rtol * np.maximum(np.abs(before), np.abs(after)))


def scaled_sums(error: Floats, y: Floats, trial: Floats, rtol: float, atol: float) -> tuple[float, float]:
    squares, eighths = 0.0, 0.0
    for i in each(len(y)):
        square = scaled(error[i], y[i], trial[i], rtol, atol) ** 2
        # An infinite value would make its own error look like 0.
        squares += total(square) + 0.0 * total(trial[i])
        square *= square
        square *= square
        eighths += total(square)
    return squares, eighths


def norm(squares: Any, eighths: Any, count: int) -> Any:
    """The root mean square, except that a crowd of quiet objects may hide one's error only twentyfold."""
    return np.maximum(np.sqrt(squares / max(count, 1)), 0.05 * eighths**0.125)


def walled_sums(system: Any, w: Work, method: Method, h: float, limits: Limits) -> tuple[float, float]:
    """A coordinate is held relative to the population's mean one, or each arrival at a wall at 0 would be timed to
    `atol`, and stop everyone for dozens of steps."""
    first, last, size = w.moving * w.n, (w.moving + len(w.walls)) * w.n, 0.0
    places, squares, eighths = w.y[first:last], 0.0, 0.0
    for i in each(len(places)):
        size += total(np.abs(places[i]))
    loose = max(limits.atol, limits.rtol * size / len(places))
    for low, high, atol in ((0, first, limits.atol), (first, last, loose), (last, w.plain, limits.atol)):
        part = error_sums(system, w, method.error, h, low, high, limits.rtol, atol)
        squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths


def step_error(system: Any, w: Work, method: Method, h: float, limits: Limits) -> float:
    squares, eighths = (
        walled_sums(system, w, method, h, limits)
        if len(w.walls)
        else error_sums(system, w, method.error, h, 0, w.plain, limits.rtol, limits.atol)
    )
    error = norm(squares, eighths, w.plain)
    if len(w.y) > w.plain:
        # Sensitivities only steer a search, so they are held more loosely.
        loose = 100.0 * limits.rtol
        squares, eighths = error_sums(system, w, method.error, h, w.plain, len(w.y), loose, max(loose, limits.atol))
        error = np.maximum(error, norm(squares, eighths, len(w.y) - w.plain))
    return error  # type: ignore[no-any-return]


@shared
def zero_if_finite(share: Share, values: Floats, n: int) -> tuple[float, float]:
    (starts, length), zero = pieces(share, n, 0, len(values)), 0.0
    for start in starts:
        x = values[start:]
        for i in each(length):
            zero += total(0.0 * x[i])
    return zero, 0.0


def dips(before: Any, after: Any, atol: float) -> Any:
    return (before > 0.0) & (after < -10.0 * atol)


@shared
def counting_dips(
    share: Share, y: Floats, trial: Floats, n: int, rows: tuple[int, int], atol: float
) -> tuple[float, float]:
    (starts, length), count = pieces(share, n, rows[0] * n, rows[1] * n), 0
    for start in starts:
        before, after = y[start:], trial[start:]
        for i in each(length):
            count += total(dips(before[i], after[i], atol))
    return float(count), 0.0


def good_growth(error: Any, last_error: Any) -> Any:
    """The next step over a good one: a proportional-integral controller."""
    return np.minimum(0.9 * (error + 1e-12) ** -0.17 * max(last_error, 1e-4) ** 0.04, 10.0)


def growth(error: Any) -> Any:
    return where(error <= 1.0, good_growth(error, 1.0), where(error < 1e3, 0.9 * (error + 1e-12) ** -0.2, 0.2))


def adapt(clock: Floats, step: float, longest: float) -> None:
    """Choose the next step after a good one. One that a stop cut short says little about the next."""
    grown = step * good_growth(clock[ERROR], clock[LAST_ERROR])
    clock[STEP] = min(max(grown, clock[STEP]) if step < 0.5 * clock[STEP] else grown, longest)
    clock[LAST_ERROR] = clock[ERROR]
