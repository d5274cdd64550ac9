"""The loops of `cell_lists`. `jit` compiles them; they never run as Python."""

from typing import Any

import numpy as np

from devlang.runtime.arrays import Array, Floats, Ints

trailing_zeros: Any = None  # `jit` supplies it
WORD, WHOLE_VECTORS = 64, 16


def sweep_cells(
    keys: Ints, points: Floats, names: Array, order: Ints, offsets: Ints, marks: Ints, radius: float,
    first: int, last: int, near: Floats, near_names: Array, counts: Ints, found: Array,
) -> int:  # fmt: skip
    """List some points' neighbours within a radius; how many there are, or `len(found)` if that is too few."""
    count, candidates, shift = 0, 0, 0
    for i in range(first, last):
        if i == first or keys[i] != keys[i - 1]:
            candidates, shift = gather_cells(keys, points, names, offsets, marks, keys[i], near, near_names)
        if order[i] >= len(counts) - 1:
            continue
        if count + candidates >= len(found):
            return len(found)
        begun = count
        for low in range(0, candidates, WORD):
            hits = within_reach(
                near, low, min(WORD, candidates - low), points[0, i], points[1, i], points[2, i], radius
            )
            itself = np.uint64(i + shift - low)
            hits &= ~(np.uint64(itself < WORD) << itself % np.uint64(WORD))
            while hits:
                found[np.uint64(count)] = near_names[np.uint64(low) + trailing_zeros(hits)]
                hits &= hits - np.uint64(1)
                count += 1
        counts[order[i] + 1] = count - begun
    return count


def gather_cells(
    keys: Ints, points: Floats, names: Array, offsets: Ints, marks: Ints, key: int, near: Floats, near_names: Array
) -> tuple[int, int]:
    """Put the points of a cell and those around it side by side; how many, and by how much its own have moved.

    The points are sorted by the key of their cell, so a row of three cells is a stretch of them, and each of
    the `offsets` to a neighbouring row has a pair of marks that only ever move forward.
    """
    count, shift, rows = 0, 0, len(offsets)
    for row in range(rows):
        low, high = marks[row], marks[rows + row]
        while low < len(keys) and keys[low] < key + offsets[row] - 1:
            low += 1
        while high < len(keys) and keys[high] <= key + offsets[row] + 1:
            high += 1
        marks[row], marks[rows + row] = low, high
        shift = count - low if row == rows // 2 else shift
        for j in range(np.uint64(low), np.uint64(high)):
            place = np.uint64(count)
            near[0, place], near[1, place], near[2, place] = points[0, j], points[1, j], points[2, j]
            near_names[place] = names[j]
            count += 1
    for spare in range(WHOLE_VECTORS):
        near[0, np.uint64(count + spare)] = np.nan
    return count + -count % WHOLE_VECTORS, shift


def within_reach(near: Floats, low: int, count: int, x: float, y: float, z: float, radius: float) -> Any:
    """A bit for each of some points. Unlike a list of them, that can be made in vectors."""
    hits = np.uint64(0)
    for bit in range(np.uint64(count)):
        j = np.uint64(low) + bit
        square = (near[0, j] - x) ** 2 + (near[1, j] - y) ** 2 + (near[2, j] - z) ** 2
        hits |= np.uint64(square <= radius * radius) << bit
    return hits


def file_neighbours(order: Ints, first: int, last: int, found: Array, starts: Ints, others: Array) -> None:
    """Move what `sweep_cells` found into the order of the objects."""
    taken = 0
    for i in range(first, last):
        if order[i] < len(starts) - 1:
            for place in range(np.uint64(starts[order[i]]), np.uint64(starts[order[i] + 1])):
                others[place] = found[np.uint64(taken)]
                taken += 1
