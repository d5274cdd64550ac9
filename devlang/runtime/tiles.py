"""A whole step of a large population, a tile at a time, so that its stages never leave the cache.

A tile takes in enough objects on each side for its own to come out right after all the stages. It is for
populations whose rates read only a few places along. `jit` compiles this; it never runs as Python.
"""

from typing import Any

import numpy as np

from devlang.runtime.accuracy import norm
from devlang.runtime.arrays import Floats, Ints
from devlang.runtime.crew import divide
from devlang.runtime.loops import HEADER, TILING, add_stages, call, copy_chunk, piece_sums
from devlang.runtime.methods import STAGES, Method
from devlang.runtime.slices import shared
from devlang.runtime.stepper import stage_time, whole_step
from devlang.runtime.work import ALL_STAGES, ONLY_ERROR, RATES, Limits, Share, Work

# The entries of a `system` that describe its tiles; the width is 0 where there are none.
WIDTH, MARGIN, SPAN = range(TILING, HEADER)
# A seat's memory has a row for each stage, then the tile's start and its result, each as [state, place];
# and a spare, as the rim reads a little past its ends.
TILE_ROWS = STAGES + 3


def keeps_last_stage(system: Any, w: Work, method: Method) -> bool:
    """Tiles take no first stage from `w.k`: each has its own, or works it out again."""
    return bool(not method.adaptive or system[WIDTH] == 0)


def try_step(
    system: Any, w: Work, method: Method, limits: Limits, t: float, reach: float, fresh: bool, wanted: int
) -> float:
    if keeps_last_stage(system, w, method):
        return whole_step(system, w, method, limits, t, reach, fresh)
    tiles = (w.n - 1) // (system[WIDTH] - 2 * system[MARGIN]) + 1
    squares, eighths = divide(w.crew, stepping_tiles(system, w, method, limits, t, reach, fresh, wanted), tiles)
    return norm(squares, eighths, len(w.y))  # type: ignore[no-any-return]


@shared
def stepping_tiles(
    share: Share,
    system: Ints,
    w: Work,
    method: Method,
    limits: Limits,
    t: float,
    reach: float,
    fresh: bool,
    wanted: int,
) -> tuple[float, float]:
    """A seat with only one tile keeps it from step to step, and passes on only the rims that its neighbours read."""
    own, rows, core = w.tiles[share[0]], len(w.y) // w.n, system[WIDTH] - 2 * system[MARGIN]
    start, result, squares, eighths = own[STAGES], own[STAGES + 1], 0.0, 0.0
    stays = core * w.crew[0] >= w.n
    # The step before was taken if it ended where this one begins.
    taken, own[-1, -1] = stays and not fresh and own[-1, -1] == t, reach
    for tile in range(share[1], share[2]):
        low, high = tile * core, min(tile * core + core, w.n)
        first, last = max(low - system[MARGIN], 0), min(high + system[MARGIN], w.n)
        if taken:
            copy_chunk(start, result)
            load(start, w, first, first, low)
            load(start, w, first, high, last)
        elif fresh or not stays:
            load(start, w, first, first, last)
        step_tile(system, w, own, method, t, reach, (first, low, high, last), taken)
        if wanted != ONLY_ERROR or not stays:
            store(w.trial, w, result, first, low, high)
            if stays:
                store(w.y, w, start, first, low, high)
        else:
            store(w.trial, w, result, first, low, min(low + system[MARGIN], high))
            store(w.trial, w, result, first, max(high - system[MARGIN], low), high)
        for stage in range(STAGES * (wanted == ALL_STAGES)):
            store(w.k[stage], w, own[stage], first, low, high)
        for row in range(rows):
            here = row * system[WIDTH] - first
            part = piece_sums(
                start, result, own, method.error, reach - t, here + low, here + high, limits.rtol, limits.atol
            )
            squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths


def load(tile: Floats, w: Work, first: int, low: int, high: int) -> None:
    """Some objects' values, into a tile that begins at the object `first`."""
    rows = len(w.y) // w.n
    for row in range(rows):
        here = row * (len(tile) // rows) - first
        copy_chunk(tile[here + low : here + high], w.y[row * w.n + low :])


def store(values: Floats, w: Work, tile: Floats, first: int, low: int, high: int) -> None:
    rows = len(w.y) // w.n
    for row in range(rows):
        copy_chunk(values[row * w.n + low : row * w.n + high], tile[row * (len(tile) // rows) + low - first :])


def step_tile(
    system: Ints,
    w: Work,
    own: Floats,
    method: Method,
    t: float,
    reach: float,
    ends: tuple[int, int, int, int],
    goes_on: bool,
) -> None:
    """The stages and the result. If the tile `goes_on`, its own objects' first stage is the last one that it has."""
    (first, low, high, last), start, result = ends, own[STAGES], own[STAGES + 1]
    rates, context = system[2 * RATES], np.int64(system.ctypes.data) + 8 * HEADER
    for stage in range(STAGES):
        if stage:
            add_stages(result, start, 1.0, reach - t, method.weights[stage], own, stage, 0)
        # At each stage one more span of the rim goes wrong, and whole vectors of that are left out.
        rim = (stage + 1) * system[SPAN] // 8 * 8
        moment = stage_time(w, method, stage, t, reach)
        values = np.int64((result if stage else start).ctypes.data) - 8 * first
        slopes = np.int64(own[stage].ctypes.data) - 8 * first
        begin, end = first + rim * (first > 0), last - rim * (last < w.n)
        if goes_on and not stage:
            copy_chunk(own[0], own[STAGES - 1])
            call(rates, context, 0, moment, values, slopes, system[WIDTH], begin, low)
            begin = high
        call(rates, context, 0, moment, values, slopes, system[WIDTH], begin, end)
