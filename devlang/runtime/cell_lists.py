"""Finds the pairs within a distance on numba, by sorting the points into cells of that size."""

import itertools

import numpy as np

from devlang.runtime import jit
from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.cell_sweeps import WHOLE_VECTORS
from devlang.runtime.links import Links
from devlang.runtime.neighbours import refuse_crowding
from devlang.runtime.threads import spread

_MOST_CELLS_ALONG = 2**20
_POINTS_FOR_A_THREAD = 2500


def cell_list_pairs(points: Floats, stands_for: Ints, n: int, radius: float, threads: int) -> Links:
    """Only occupied cells take any room, so the cost is the same however far the objects spread."""
    keys, strides, stride = np.zeros(points.shape[1], np.int64), [], 1
    for along in points:
        cells = np.floor((along - along.min()) / radius)
        if not cells.max() < _MOST_CELLS_ALONG:
            cells = np.minimum(np.unique(cells, return_inverse=True)[1], _MOST_CELLS_ALONG).astype(float)
        keys += stride * cells.astype(np.int64)
        strides.append(stride)
        stride *= int(cells.max()) + 3
    order = _stable_order(keys, stride)
    ordered = np.zeros((3, len(order)))
    points.take(order, axis=1, out=ordered[: len(points)], mode="clip")
    steps = itertools.product((-1, 0, 1), repeat=len(points) - 1)
    rows = np.array([sum(a * b for a, b in zip(step, strides[1:], strict=True)) for step in steps], np.int64)
    names, keys, starts = stands_for[order].astype(np.int32), keys[order], np.zeros(n + 1, np.int64)
    threads, entries = max(min(threads, len(keys) // _POINTS_FOR_A_THREAD), 1), jit.compiled()

    def sweep(part: int) -> tuple[int, int, Array]:
        first, last = part * len(keys) // threads, (part + 1) * len(keys) // threads
        room = 8 * len(rows) * (last - first) + 64
        near, near_names = np.empty((3, len(keys) + WHOLE_VECTORS)), np.empty(len(keys), np.int32)
        while True:
            found, marks = np.empty(room, np.int32), np.tile(keys.searchsorted(keys[first] + rows - 1), 2)
            count = entries["sweep_cells"](
                keys, ordered, names, order, rows, marks, float(radius), first, last, near, near_names, starts, found
            )
            if count < room:
                return first, last, found
            refuse_crowding(threads * room)
            room = 2 * room

    parts = spread(sweep, range(threads), threads)
    starts.cumsum(out=starts)
    others = np.empty(starts[-1], np.int32)
    spread(lambda part: entries["file_neighbours"](order, *part, starts, others), parts, threads)
    return Links(starts, others)


def _stable_order(keys: Ints, bound: int) -> Ints:
    """Sorting values is several times quicker than `argsort`, so the positions go in the keys' low bits if they fit."""
    bits = len(keys).bit_length()
    if bound.bit_length() + bits > 62:
        return keys.argsort(kind="stable")
    packed = (keys << bits | np.arange(len(keys))).astype(np.min_scalar_type(bound << bits | 1 << 31))
    packed.sort()
    return packed.astype(np.int64) & ((1 << bits) - 1)
