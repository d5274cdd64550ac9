"""The stepper, written once for both targets.

`for i in each(n)` is a few slices under NumPy and a loop under numba, and `total` sums what a slice gave.
The first few functions are NumPy's way of doing what `jit` does in its own; the rest is compiled as it stands.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec

import numpy as np

from devlang.runtime.arrays import Floats, Ints, Keys
from devlang.runtime.chance import standard_normal
from devlang.runtime.functions import slack, where
from devlang.runtime.methods import DEGREE, STAGES, Method

RATES, ATOMS, NOISE = range(3)
# Why `advance` came back. After PENDING the step is made, and it is for the caller to take it.
BUSY, ARRIVED, PENDING, MOVED, FAILED = range(5)
# How much of a step must be left in `Work`.
ONLY_ERROR, ALL_VALUES, ALL_STAGES = range(3)
# The entries of `Work.clock`.
TIME, STEP, ORIGIN, LAST_ERROR, LEAST_SCAN, STEPS, REACH, ERROR, RECORDED = range(9)
NEVER = 2.0
# a/(K + a) is nearly 1 on both sides of its pole, so a step can take `a` from far above 0 to far below it and show
# hardly any error. Such a step is held to a tolerance this much tighter.
DIP_CAUTION = 1000.0
_SLICE = 2**14
# Five samples give a quartic, and the sixth tests it.
SAMPLED_AT = (0.0, 0.25, 0.5, 0.75, 1.0, 0.35)
Share = tuple[int, int, int]  # a thread's seat, its first part of the work, and the part after its last
_Rest = ParamSpec("_Rest")


class Work(NamedTuple):
    """The arrays of a step. `y` is the tissue's values, flat; its first `plain` are not sensitivities."""

    y: Floats
    trial: Floats
    n: int
    plain: int
    clock: Floats
    spare: Floats
    k: Floats  # padded to whole vectors: BLAS rounds a ragged end differently, and equal objects would drift apart
    scratch: Floats
    signs: Floats  # [atom, object], as they were at the last choice
    smooth: int
    samples: Floats
    first: Floats  # for each object, the first sample at which a sign has changed
    doubt: Floats
    divisors: tuple[int, int]  # the range of rows that the rates divide by
    moving: int  # the row of the first coordinate
    anchor: Floats
    leeway: float  # how far from its anchor an object may be before the lists of neighbours are stale
    walls: Floats
    noisy: Ints
    streams: Keys
    kicks: Floats
    delayed: Ints
    history_index: Floats
    history_values: Floats
    crew: Ints  # the threads that share the work, as `crew.py` lays them out
    tiles: Floats  # each one's memory, for `tiles.py`


class Limits(NamedTuple):
    rtol: float
    atol: float
    longest: float
    least_scan: float
    end: float
    horizon: float
    leaps: bool  # whether a jump in a term may be crossed by the shortest step, whatever its error


def each(n: int) -> Any:
    """In slices that stay in the cache from one operation to the next."""
    return (slice(0, n),) if n <= _SLICE else [slice(low, min(low + _SLICE, n)) for low in range(0, n, _SLICE)]


def shared(function: Callable[Concatenate[Share, _Rest], Any]) -> Callable[_Rest, Any]:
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


def evaluate(system: Any, w: Work, function: int, t: float, y: Floats, out: Floats) -> None:
    system(function, t, y, out)


def combine(out: Floats, w: Work, h: float, weights: Floats, count: int) -> None:
    """out = y + h Σ weights[j] k[j]. In slices, BLAS leaves the cores to `strips`."""
    factors, k = h * weights[:count], w.k[:count]
    for i in each(k.shape[1]):
        part = out[i]
        np.add(w.y[i], (factors @ k[:, i] if count > 1 else factors[0] * k[0, i])[: len(part)], part)


def copy(w: Work, out: Floats, source: Floats) -> None:
    out[:] = source


def error_sums(
    w: Work, weights: Floats, h: float, low: int, high: int, rtol: float, atol: float
) -> tuple[float, float]:
    k, y, trial, squares, eighths = w.k[:, low:high], w.y[low:high], w.trial[low:high], 0.0, 0.0
    for i in each(high - low):
        part = scaled_sums(h * weights @ k[:, i], y[i], trial[i], rtol, atol)
        squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths


def stages_of(w: Work) -> Floats:
    return w.k[:, : len(w.y)]


# Shared from here on.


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


def walled_sums(w: Work, method: Method, h: float, limits: Limits) -> tuple[float, float]:
    """A coordinate is held relative to the population's mean one, or each arrival at a wall at 0 would be timed to
    `atol`, and stop everyone for dozens of steps."""
    first, last, size = w.moving * w.n, (w.moving + len(w.walls)) * w.n, 0.0
    places, squares, eighths = w.y[first:last], 0.0, 0.0
    for i in each(len(places)):
        size += total(np.abs(places[i]))
    loose = max(limits.atol, limits.rtol * size / len(places))
    for low, high, atol in ((0, first, limits.atol), (first, last, loose), (last, w.plain, limits.atol)):
        part = error_sums(w, method.error, h, low, high, limits.rtol, atol)
        squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths


def step_error(w: Work, method: Method, h: float, limits: Limits) -> float:
    squares, eighths = (
        walled_sums(w, method, h, limits)
        if len(w.walls)
        else error_sums(w, method.error, h, 0, w.plain, limits.rtol, limits.atol)
    )
    error = norm(squares, eighths, w.plain)
    if len(w.y) > w.plain:
        # Sensitivities only steer a search, so they are held more loosely.
        loose = 100.0 * limits.rtol
        squares, eighths = error_sums(w, method.error, h, w.plain, len(w.y), loose, max(loose, limits.atol))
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


def slopes_at(system: Any, w: Work, stage: int, t: float, y: Floats) -> None:
    """Noise is a force that stays the same through a step, which makes it Itô's."""
    evaluate(system, w, RATES, t, y, w.k[stage])
    if len(w.noisy):
        share_out(w, kicking(w.k[stage], w.noisy, w.kicks, w.n))


@shared
def kicking(share: Share, slopes: Floats, noisy: Ints, kicks: Floats, n: int) -> None:
    for number in range(len(noisy)):
        row, kick = slopes[noisy[number] * n :], kicks[number * n :]
        for i in objects_of(share, n):
            row[i] += kick[i]


def draw_kicks(system: Any, w: Work, t: float, h: float) -> None:
    evaluate(system, w, NOISE, t, w.y, w.kicks)
    share_out(w, drawing(w.kicks, w.streams, np.uint64(w.clock[STEPS]), 1.0 / np.sqrt(h), w.n))


@shared
def drawing(share: Share, kicks: Floats, streams: Keys, count: Any, scale: float, n: int) -> None:
    starts, length = pieces(share, n, 0, len(kicks))
    for start in starts:
        kick, stream = kicks[start:], streams[start:]
        for i in each(length):
            kick[i] *= scale * standard_normal(stream[i], count)


def attempt(system: Any, w: Work, method: Method, t: float, reach: float, fresh: bool) -> None:
    """Fill `k` and `trial`. Unless `fresh`, k[0] is the last stage of the step before."""
    h = reach - t
    if len(w.noisy):
        draw_kicks(system, w, t, h)
    if fresh:
        slopes_at(system, w, 0, t, w.y)
    for stage in range(1, method.stages):
        combine(w.trial, w, h, method.weights[stage], stage)
        if stage < method.stages - 1 or method.adaptive:
            slopes_at(system, w, stage, stage_time(w, method, stage, t, reach), w.trial)


def stage_time(w: Work, method: Method, stage: int, t: float, reach: float) -> float:
    """Where a delayed state jumps at the step's end, the step must see it from before the jump."""
    end = reach - 3.0 * slack(reach) if len(w.delayed) else reach
    return end if stage == method.stages - 1 else min(t + method.nodes[stage] * (reach - t), end)


def whole_step(system: Any, w: Work, method: Method, limits: Limits, t: float, reach: float, fresh: bool) -> float:
    """Make a step; its error, in units of the tolerance."""
    attempt(system, w, method, t, reach, fresh)
    return step_error(w, method, reach - t, limits) if method.adaptive else 0.0


def keeps_last_stage(system: Any, w: Work, method: Method) -> bool:
    return True


def try_step(
    system: Any, w: Work, method: Method, limits: Limits, t: float, reach: float, fresh: bool, wanted: int
) -> float:
    """A target need leave in `w` only what is `wanted`, and what its own next step reads; `tiles` does."""
    return whole_step(system, w, method, limits, t, reach, fresh)


def interpolate(out: Floats, w: Work, method: Method, h: float, theta: float) -> None:
    d, weights = method.dense, w.scratch
    for j in each(STAGES):
        weights[j] = theta * (d[0, j] + theta * (d[1, j] + theta * (d[2, j] + theta * (d[3, j] + theta * d[4, j]))))
    combine(out, w, h, weights, method.stages - (not method.adaptive))


def side(value: Any) -> Any:
    return 1.0 * (value > 0.0) - (value < 0.0)


def screen(system: Any, w: Work, method: Method, t: float, h: float) -> None:
    """Find who has an atom that changes sign in the step, and for whom the step is too long to tell.

    An atom's quartic lies within the hull of its Bernstein coefficients, so if those keep clear of 0 by
    more than the quartic misses the sixth sample, no crossing can hide between the samples.
    """
    for number in range(len(SAMPLED_AT)):
        interpolate(w.spare, w, method, h, SAMPLED_AT[number])
        evaluate(system, w, ATOMS, t + SAMPLED_AT[number] * h, w.spare, w.samples[number])
    share_out(w, screening(w))


@shared
def screening(share: Share, w: Work) -> None:
    for i in objects_of(share, w.n):
        w.first[i], w.doubt[i] = NEVER, 0.0
    for atom in range(len(w.signs)):
        s, signs, fitted = w.samples[:, atom * w.n :], w.signs[atom], 1.0 * (atom < w.smooth)
        for i in objects_of(share, w.n):
            a0, a1, a2, a3, a4, test, sign = s[0, i], s[1, i], s[2, i], s[3, i], s[4, i], s[5, i], signs[i]
            first = where(side(a3) != sign, 0.75, where(side(a4) != sign, 1.0, NEVER))
            first = where(side(a1) != sign, 0.25, where(side(test) != sign, 0.35, where(side(a2) != sign, 0.5, first)))
            miss = np.abs(test + 0.0416 * a0 - 0.5824 * a1 - 0.5824 * a2 + 0.1456 * a3 - 0.0224 * a4)
            b1 = sign * (48.0 * a1 - 13.0 * a0 - 36.0 * a2 + 16.0 * a3 - 3.0 * a4) / 12.0
            b2 = sign * (13.0 * (a0 + a4) - 64.0 * (a1 + a3) + 120.0 * a2) / 18.0
            b3 = sign * (48.0 * a3 - 13.0 * a4 - 36.0 * a2 + 16.0 * a1 - 3.0 * a0) / 12.0
            near = (np.minimum(b1, np.minimum(b2, b3)) < 20.0 * miss) & (sign != 0.0)
            returns = ((b1 < 0.0) & ((b2 > 0.0) | (b3 > 0.0))) | ((b2 < 0.0) & (b3 > 0.0))
            tangled = returns | (miss > 0.01 * (np.abs(a1 - a0) + np.abs(a2 - a0) + np.abs(a4 - a0)) + 1e-14)
            w.first[i] = np.minimum(w.first[i], first)
            w.doubt[i] += fitted * where(first < NEVER, 1.0 * tangled, 1.0 * near)


def verdict(w: Work) -> tuple[bool, bool]:
    """After `screen`: whether anyone has crossed, and whether anyone is in doubt."""
    crossed, doubts = 0.0, 0.0
    for i in each(w.n):
        crossed += total(NEVER - w.first[i])
        doubts += total(w.doubt[i])
    return crossed > 0.0, doubts > 0.0


def strays(values: Floats, moving: int, anchor: Floats, leeway: float) -> bool:
    """Whether an object has left the reach of its list of neighbours."""
    axes, n = anchor.shape
    x, y, z = values[moving * n :], values[(moving + min(1, axes - 1)) * n :], values[(moving + axes - 1) * n :]
    x0, y0, z0 = anchor[0], anchor[min(1, axes - 1)], anchor[axes - 1]
    count = 0.0
    for i in each(n):
        square = (x[i] - x0[i]) ** 2 + (axes > 1) * (y[i] - y0[i]) ** 2 + (axes > 2) * (z[i] - z0[i]) ** 2
        count += total(1.0 * (square > leeway * leeway))
    return count > 0.0


def confine(values: Floats, moving: int, walls: Floats, n: int) -> None:
    for axis in range(len(walls)):
        x = values[(moving + axis) * n :]
        for i in each(n):
            x[i] = np.minimum(np.maximum(x[i], walls[axis, 0]), walls[axis, 1])


def record(w: Work, method: Method, t: float, h: float, before: float, times: Floats, records: Floats) -> bool:
    """Interpolate the times that lie clearly before a moment; False if `records` has no room for them all."""
    done = int(w.clock[RECORDED])
    while done < min(len(times), len(records)) and times[done] < before - slack(before):
        interpolate(records[done], w, method, h, max(times[done] - t, 0.0) / h)
        done += 1
    w.clock[RECORDED] = done
    return done == len(times) or times[done] >= before - slack(before)


def remember(w: Work, method: Method, t: float, h: float) -> None:
    """Append the step's polynomial for each delayed state. `history.py` describes the arrays."""
    slot = int(w.history_index[0])
    w.history_index[0], w.history_index[2 + 2 * slot], w.history_index[3 + 2 * slot] = slot + 1, t, h
    share_out(w, remembering(w, method, h, slot))


@shared
def remembering(share: Share, w: Work, method: Method, h: float, slot: int) -> None:
    size = len(w.delayed) * w.n
    for number in range(len(w.delayed)):
        row = w.delayed[number] * w.n
        for power in range(DEGREE + 1):
            out, y = w.history_values[(slot * (DEGREE + 1) + power) * size + number * w.n :], w.y[row:]
            for i in objects_of(share, w.n):
                out[i] = 0.0 if power else y[i]
            for stage in range(method.stages - (not method.adaptive) if power else 0):
                weight, k = h * method.dense[power - 1, stage], w.k[stage, row:]
                for i in objects_of(share, w.n):
                    out[i] += weight * k[i]


def advance(
    system: Any, w: Work, method: Method, limits: Limits, stops: Floats, times: Floats, records: Floats, budget: int
) -> int:
    """Take steps toward `limits.end`, ending one at each of `stops`, until something needs the caller."""
    clock, fresh, stop, status, swapped = w.clock, True, 0, BUSY, False
    for turn in range(budget):
        t, h = clock[TIME], clock[STEP]
        while stop < len(stops) and stops[stop] <= t + slack(t):
            stop += 1
        limit = min(stops[stop], limits.end) if stop < len(stops) else limits.end
        if method.adaptive:
            reach = limit if t + 1.01 * h >= limit else t + h
        else:
            # Counted from the last choice, so that rounding does not pile up.
            reach = clock[ORIGIN] + (np.floor((t - clock[ORIGIN]) / h + 0.5) + 1.0) * h
        reach = limits.end if reach >= limits.end - slack(reach) else reach
        clock[REACH], step, done = reach, reach - t, int(clock[RECORDED])
        pending = reach > limits.horizon + slack(limits.horizon)
        shortest, records_within = 2e-15 * t + 1e-100, done < len(times) and times[done] < reach - slack(reach)
        may_return = reach == limits.end or turn == budget - 1 or step < 20.0 * shortest
        dense = pending or records_within or len(w.signs) + len(w.delayed) > 0
        wanted = ALL_STAGES if dense else ALL_VALUES if may_return or w.divisors[1] else ONLY_ERROR
        # Rounded, so that the steps are the same however a target splits the sum.
        error = np.ceil(try_step(system, w, method, limits, t, reach, fresh, wanted) * 2.0**20) / 2.0**20
        fresh = not method.adaptive
        if method.adaptive:
            error = 0.1 if limits.leaps and step < 20.0 * shortest and 1.0 < error < np.inf else error
            if (
                error <= 1.0
                and w.divisors[1]
                and share_out(w, counting_dips(w.y, w.trial, w.n, w.divisors, limits.atol))[0]
            ):
                error *= DIP_CAUTION
            if not error <= 1.0:
                clock[STEP] = step * growth(error)
                if clock[STEP] < shortest:
                    status = FAILED
                    break
                continue
        elif share_out(w, zero_if_finite(w.trial, w.n))[0] != 0.0:
            status = FAILED
            break
        if len(w.anchor) and strays(w.trial, w.moving, w.anchor, w.leeway):
            status = MOVED
            break
        if len(w.signs):
            screen(system, w, method, t, step)
            crossed, doubtful = verdict(w)
            if doubtful and method.adaptive and step > clock[LEAST_SCAN]:
                clock[STEP] = 0.5 * step
                continue
            pending = pending or crossed or reach == limits.end
            if not pending:
                # An atom that is only rounding error is always in doubt, and must not hold the steps down.
                clock[LEAST_SCAN] = 4.0 * clock[LEAST_SCAN] if doubtful else limits.least_scan
        clock[ERROR] = error
        if pending or not record(w, method, t, step, reach, times, records):
            status = PENDING
            break
        if len(w.delayed):
            remember(w, method, t, step)
        w, swapped = Work(*((w.trial, w.y) + w[2:])), not swapped  # noqa: RUF005 (numba cannot unpack twice)
        confine(w.y, w.moving, w.walls, w.n)
        clock[TIME], clock[STEPS] = reach, clock[STEPS] + 1.0
        if method.adaptive:
            fresh = len(w.walls) + len(w.delayed) > 0
            if not fresh and keeps_last_stage(system, w, method):
                copy(w, w.k[0], w.k[STAGES - 1])
            adapt(clock, step, limits.longest)
        if reach == limits.end or int(clock[RECORDED]) == len(records) < len(times):
            status = ARRIVED if reach == limits.end else BUSY
            break
    if swapped:
        for out, source in ((w.spare, w.trial), (w.trial, w.y), (w.y, w.spare)):
            copy(w, out, source)
    return status
