"""numba's forms of the primitives in `slices`, and of a few library calls. They never run as Python."""

from typing import Any

import numpy as np

from devlang.runtime.accuracy import scaled_sums
from devlang.runtime.arrays import Floats, Ints
from devlang.runtime.crew import divide
from devlang.runtime.methods import STAGES
from devlang.runtime.slices import shared
from devlang.runtime.work import RATES, Share, Work

# `jit` supplies these.
stack: Any = None
call: Any = None

# A `system` holds each function's address and number of stages, then what `tiles` needs, then the kernels' context.
TILING, HEADER = 8, 11
_OBJECTS, CHUNK = 64, 2048


def total(x: Any) -> Any:
    return x


def greatest(x: Any) -> Any:
    return x


def least_of_atoms(values: Any) -> Any:
    return values


def knot_before(knots: Any, count: int, value: float) -> int:
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle] <= value:
            low = middle
        else:
            high = middle
    return low


def share_out(w: Work, job: tuple[int, int]) -> tuple[float, float]:
    return divide(w.crew, job, (w.n + _OBJECTS - 1) // _OBJECTS)


def objects_of(share: Share, n: int) -> range:
    """Without a sign, so that no index is tested for counting from the end, and the loops vectorise."""
    return range(np.uint64(share[1] * _OBJECTS), np.uint64(min(share[2] * _OBJECTS, n)))


def pieces(share: Share, n: int, low: int, high: int) -> tuple[range, int]:
    """A thread has the same objects in every row, and so in its cache."""
    first, last = share[1] * _OBJECTS, min(share[2] * _OBJECTS, n)
    length = high - low if last - first == n else last - first
    return range(low + first, high, max(n, length, 1)), length


def evaluate(system: Ints, w: Work, function: int, t: float, y: Floats, out: Floats) -> None:
    for stage in range(system[2 * function + 1]):
        share_out(w, evaluating(system, function, stage, t, y, out))


@shared
def evaluating(share: Share, system: Ints, function: int, stage: int, t: float, y: Floats, out: Floats) -> None:
    n, context, (_, first, last) = system[HEADER], np.int64(system.ctypes.data) + 8 * HEADER, share
    values, results = np.int64(y.ctypes.data), np.int64(out.ctypes.data)
    call(system[2 * function], context, stage, t, values, results, n, first * _OBJECTS, min(last * _OBJECTS, n))


def add_stages(
    out: Floats, base: Floats, keep: float, h: float, weights: Floats, k: Floats, count: int, low: int
) -> None:
    """out = keep · base + h Σ weights[j] k[j, low:], in one pass. Stages past the last repeat it, at weight 0."""
    a, b, c = k[0, low:], k[min(1, count - 1), low:], k[min(2, count - 1), low:]
    wa, wb, wc = h * weights[0], h * weights[1] * (count > 1), h * weights[2] * (count > 2)
    if count == 1:
        for i in range(len(base)):
            out[i] = keep * base[i] + wa * a[i]
    elif count <= 3:
        for i in range(len(base)):
            out[i] = keep * base[i] + (wa * a[i] + wb * b[i] + wc * c[i])
    else:
        d, e, wd, we = k[3, low:], k[min(4, count - 1), low:], h * weights[3], h * weights[4] * (count > 4)
        if count <= 5:
            for i in range(len(base)):
                out[i] = keep * base[i] + (wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] + we * e[i])
        else:
            f, g, wf, wg = k[5, low:], k[count - 1, low:], h * weights[5], h * weights[6] * (count > 6)
            for i in range(len(base)):
                out[i] = keep * base[i] + (
                    wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] + we * e[i] + wf * f[i] + wg * g[i]
                )


def make_stage(system: Ints, w: Work, weights: Floats, stage: int, h: float, t: float) -> None:
    if stage:
        combine(w.trial, w, h, weights, stage)
    evaluate(system, w, RATES, t, w.trial if stage else w.y, w.k[stage])


def combine(out: Floats, w: Work, h: float, weights: Floats, count: int) -> None:
    share_out(w, combining(out, w.y, w.n, h, weights, w.k, count))


@shared
def combining(share: Share, out: Floats, y: Floats, n: int, h: float, weights: Floats, k: Floats, count: int) -> None:
    starts, length = pieces(share, n, 0, len(out))
    for low in starts:
        add_stages(out[low : low + length], y[low : low + length], 1.0, h, weights, k, count, low)


def copy_chunk(out: Floats, source: Floats) -> None:
    for i in range(len(out)):
        out[i] = source[i]


def copy(w: Work, out: Floats, source: Floats) -> None:
    share_out(w, copying(out, source, w.n, len(w.y)))


@shared
def copying(share: Share, out: Floats, source: Floats, n: int, size: int) -> None:
    starts, length = pieces(share, n, 0, size)
    for low in starts:
        copy_chunk(out[low : low + length], source[low:])


def piece_sums(
    y: Floats, trial: Floats, k: Floats, weights: Floats, h: float, low: int, high: int, rtol: float, atol: float
) -> tuple[float, float]:
    error, squares, eighths = stack(CHUNK), 0.0, 0.0
    for first in range(low, high, CHUNK):
        last = min(first + CHUNK, high)
        add_stages(error, y[first:last], 0.0, h, weights, k, STAGES, first)
        part = scaled_sums(error, y[first:last], trial[first:last], rtol, atol)
        squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths


@shared
def summing(
    share: Share, w: Work, weights: Floats, h: float, low: int, high: int, rtol: float, atol: float
) -> tuple[float, float]:
    (starts, length), squares, eighths = pieces(share, w.n, low, high), 0.0, 0.0
    for first in starts:
        part = piece_sums(w.y, w.trial, w.k, weights, h, first, first + length, rtol, atol)
        squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths


def error_sums(
    system: Ints, w: Work, weights: Floats, h: float, low: int, high: int, rtol: float, atol: float
) -> tuple[float, float]:
    return share_out(w, summing(w, weights, h, low, high, rtol, atol))
