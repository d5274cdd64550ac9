"""The Runge-Kutta stepper, written once for both targets: NumPy runs it on `slices`, and numba on `loops`."""

from typing import Any

import numpy as np

from devlang.runtime.accuracy import DIP_CAUTION, adapt, counting_dips, growth, step_error, zero_if_finite
from devlang.runtime.arrays import Floats, Ints, Keys
from devlang.runtime.chance import standard_normal
from devlang.runtime.functions import slack
from devlang.runtime.gauging import as_error, gauge
from devlang.runtime.interpolation import record, remember
from devlang.runtime.methods import STAGES, Method
from devlang.runtime.screening import screen, verdict
from devlang.runtime.slices import (
    combine,
    copy,
    each,
    evaluate,
    make_stage,
    objects_of,
    pieces,
    share_out,
    shared,
    total,
)
from devlang.runtime.work import (
    ALL_STAGES,
    ALL_VALUES,
    ARRIVED,
    BUSY,
    ERROR,
    FAILED,
    LEAST_SCAN,
    MOVED,
    NOISE,
    ONLY_ERROR,
    ORIGIN,
    PENDING,
    REACH,
    RECORDED,
    STEP,
    STEPS,
    TIME,
    Limits,
    Share,
    Work,
)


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
    """Fill `k` and `trial`. Unless `fresh`, k[0] is the last stage of the step before.

    Noise is a force that stays the same through a step, which makes it Itô's.
    """
    h, last = reach - t, method.stages - 1
    if len(w.noisy):
        draw_kicks(system, w, t, h)
    for stage in range(0 if fresh else 1, last + method.adaptive):
        make_stage(system, w, method.weights[stage], stage, h, stage_time(w, method, stage, t, reach))
        if len(w.noisy):
            share_out(w, kicking(w.k[stage], w.noisy, w.kicks, w.n))
    if not method.adaptive:
        combine(w.trial, w, h, method.weights[last], last)


def stage_time(w: Work, method: Method, stage: int, t: float, reach: float) -> float:
    """Where a delayed state jumps at the step's end, the step must see it from before the jump."""
    end = reach - 3.0 * slack(reach) if len(w.delayed) else reach
    return t if not stage else end if stage == method.stages - 1 else min(t + method.nodes[stage] * (reach - t), end)


def whole_step(system: Any, w: Work, method: Method, limits: Limits, t: float, reach: float, fresh: bool) -> float:
    """Make a step; its error, in units of the tolerance."""
    attempt(system, w, method, t, reach, fresh)
    return step_error(system, w, method, reach - t, limits) if method.adaptive else 0.0


def keeps_last_stage(system: Any, w: Work, method: Method) -> bool:
    return True


def try_step(
    system: Any, w: Work, method: Method, limits: Limits, t: float, reach: float, fresh: bool, wanted: int
) -> float:
    """A target need leave in `w` only what is `wanted`, and what its own next step reads; `tiles` does."""
    return whole_step(system, w, method, limits, t, reach, fresh)


def strays(values: Floats, moving: int, anchor: Floats, leeway: float) -> bool:
    """Whether an object has left the reach of its list of neighbours."""
    axes, n = anchor.shape
    x, y, z = values[moving * n :], values[(moving + min(1, axes - 1)) * n :], values[(moving + axes - 1) * n :]
    x0, y0, z0 = anchor[0], anchor[min(1, axes - 1)], anchor[axes - 1]
    count = 0.0
    for i in each(n):
        square = (x[i] - x0[i]) ** 2
        if axes > 1:
            square += (y[i] - y0[i]) ** 2
        if axes > 2:
            square += (z[i] - z0[i]) ** 2
        count += total(1.0 * (square > leeway * leeway))
    return count > 0.0


def confine(values: Floats, moving: int, walls: Floats, n: int) -> None:
    for axis in range(len(walls)):
        x = values[(moving + axis) * n :]
        for i in each(n):
            x[i] = np.minimum(np.maximum(x[i], walls[axis, 0]), walls[axis, 1])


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
        wanted = ALL_STAGES if dense else ALL_VALUES if may_return or w.divisors[1] + w.gauges[1] else ONLY_ERROR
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
            if error <= 1.0 and w.gauges[1] and step > limits.least_scan:
                error = max(error, as_error(gauge(system, w, t, stage_time(w, method, method.stages - 1, t, reach))))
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
