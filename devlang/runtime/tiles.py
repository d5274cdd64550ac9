"""A whole step of a large population, a tile at a time, so that its stages never leave the cache.

A tile takes in enough objects on each side for its own to come out right after all the stages. It is for
populations whose rates read only a few places along. `jit` compiles this; it never runs as Python.
"""

from typing import Any

import numpy as np

from devlang.runtime.arrays import Ints
from devlang.runtime.crew import divide
from devlang.runtime.kernels import RATES, Limits, Share, Work, norm, shared, stage_time, whole_step
from devlang.runtime.loops import HEADER, TILING, add_stages, call, copy_chunk, piece_sums
from devlang.runtime.methods import STAGES, Method

# The entries of a `system` that describe its tiles; the width is 0 where there are none.
WIDTH, MARGIN, SPAN = range(TILING, HEADER)
# A seat's memory has a row for each stage, then the tile's start and its result, each as [state, place];
# and a spare, as the rim reads a little past its ends.
TILE_ROWS = STAGES + 3


def keeps_last_stage(system: Any, w: Work, method: Method) -> bool:
    """It is quicker to work a tile's first stage out again than to fetch it from memory."""
    return bool(not method.adaptive or system[WIDTH] == 0)


def try_step(
    system: Any, w: Work, method: Method, limits: Limits, t: float, reach: float, fresh: bool, dense: bool
) -> float:
    if keeps_last_stage(system, w, method):
        return whole_step(system, w, method, limits, t, reach, fresh)
    tiles = (w.n - 1) // (system[WIDTH] - 2 * system[MARGIN]) + 1
    squares, eighths = divide(w.crew, stepping_tiles(system, w, method, limits, t, reach, fresh, dense), tiles)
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
    dense: bool,
) -> tuple[float, float]:
    n, width, margin, span, h = w.n, system[WIDTH], system[MARGIN], system[SPAN], reach - t
    rows, context = len(w.y) // n, np.int64(system.ctypes.data) + 8 * HEADER
    own, squares, eighths = w.tiles[share[0]], 0.0, 0.0
    start, result = own[STAGES], own[STAGES + 1]
    # A seat with one tile still has its last stage, if the step before was taken: that ended where this begins.
    known = not fresh and share[2] - share[1] == 1 and own[-1, -1] == t
    own[-1, -1] = reach
    for tile in range(share[1], share[2]):
        low = tile * (width - 2 * margin)
        high, first = min(low + width - 2 * margin, n), max(low - margin, 0)
        last = min(high + margin, n)
        for row in range(rows):
            copy_chunk(start[row * width : row * width + last - first], w.y[row * n + first :])
        for stage in range(STAGES):
            if stage:
                add_stages(result, start, 1.0, h, method.weights[stage], own, stage, 0)
            # At each stage one more span of the rim goes wrong, and whole vectors of that are left out.
            rim = (stage + 1) * span // 8 * 8
            moment = stage_time(w, method, stage, t, reach) if stage else t
            values = np.int64((result if stage else start).ctypes.data) - 8 * first
            slopes = np.int64(own[stage].ctypes.data) - 8 * first
            begin, end = first + rim * (first > 0), last - rim * (last < n)
            if known and not stage:
                copy_chunk(own[0], own[STAGES - 1])
                call(system[2 * RATES], context, 0, moment, values, slopes, width, begin, low)
                begin = high
            call(system[2 * RATES], context, 0, moment, values, slopes, width, begin, end)
        for row in range(rows):
            there, here = row * n + low, row * width + low - first
            copy_chunk(w.trial[there : there + high - low], result[here:])
            for stage in range(STAGES * dense):
                copy_chunk(w.k[stage, there : there + high - low], own[stage, here:])
            part = piece_sums(start, result, own, method.error, h, here, here + high - low, limits.rtol, limits.atol)
            squares, eighths = squares + part[0], eighths + part[1]
    return squares, eighths
