"""Finds the pairs that lie within a distance, or are Delaunay neighbours, across periodic sides too."""

from collections.abc import Callable

import numpy as np

from devlang.runtime.arrays import Floats, Ints
from devlang.runtime.delaunay import delaunay_edges, sorted_set
from devlang.runtime.errors import RunError
from devlang.runtime.limits import MOST_PAIRS, WITHIN_TOLERANCE
from devlang.runtime.links import Links

# (points[axis, point], the object that each point stands for, the number of objects, radius, threads) -> Links.
# The objects themselves come first, and then their images.
PairFinder = Callable[[Floats, Ints, int, float, int], Links]


def refuse_crowding(pairs: float) -> None:
    if pairs > MOST_PAIRS:
        message = f"the objects have about {pairs:.3g} neighbours in all, and the limit is {MOST_PAIRS:,}"
        raise RunError(message, "shorten `within`, or spread the objects out", ("space", ""))


def tree_pairs(points: Floats, stands_for: Ints, n: int, radius: float, threads: int) -> Links:
    from scipy.spatial import cKDTree

    tree = cKDTree(points.T)
    if float(n) ** 2 > MOST_PAIRS:
        refuse_crowding(n * np.mean(tree.query_ball_point(points.T[: n : n // 100], radius, return_length=True)))
    first, second = tree.query_pairs(radius, output_type="ndarray").T
    return _both_ways(first, second, stands_for, n)


def _both_ways(first: Ints, second: Ints, stands_for: Ints, n: int) -> Links:
    owners, others = np.concatenate([first, second]), np.concatenate([second, first])
    real = owners < n
    return Links.of_pairs(n, owners[real], stands_for[others[real]])


def _with_images(points: Floats, periods: Floats, margin: float) -> tuple[Floats, Ints]:
    """The points wrapped into the box, and then the images of those within a margin of a periodic side."""
    stands_for = np.arange(points.shape[1])
    for axis in np.flatnonzero(periods):
        points = points.copy()
        points[axis] %= periods[axis]
        low, high = np.flatnonzero(points[axis] <= margin), np.flatnonzero(points[axis] >= periods[axis] - margin)
        images = points[:, np.concatenate([low, high])]
        images[axis] += np.repeat([periods[axis], -periods[axis]], [len(low), len(high)])
        points, stands_for = (
            np.hstack([points, images]),
            np.concatenate([stands_for, stands_for[low], stands_for[high]]),
        )
    return points, stands_for


def _distinct(links: Links) -> Links:
    """In a small box, an object can meet several images of another, and its own."""
    pairs = sorted_set((links.owners * links.n + links.others)[links.owners != links.others])
    return Links.of_pairs(links.n, pairs // max(links.n, 1), pairs % max(links.n, 1))


def pairs_within(points: Floats, periods: Floats, radius: float, finder: PairFinder, threads: int) -> Links:
    radius *= 1 + WITHIN_TOLERANCE
    if points.shape[1] < 2:
        return everyone(points.shape[1], with_self=False)
    links = finder(*_with_images(points, periods, radius), points.shape[1], radius, threads)
    return _distinct(links) if ((periods > 0) & (periods <= 2 * radius)).any() else links


def delaunay_pairs(points: Floats, periods: Floats, radius: float, threads: int) -> Links:
    n = points.shape[1]
    # Whether an edge is Delaunay depends on points further off than its own length.
    points, stands_for = _with_images(points, periods, 3 * radius)
    count = points.shape[1]
    first, second = np.divmod(delaunay_edges(points, threads) if count > 1 else np.arange(0), count)
    near = sum((x.take(first) - x.take(second)) ** 2 for x in points) <= (radius * (1 + WITHIN_TOLERANCE)) ** 2
    links = _both_ways(first[near], second[near], stands_for, n)
    if periods.any():
        # Ties between images may be broken differently on the two sides, and a pair must be mutual.
        return _distinct(_both_ways(links.owners, links.others.astype(np.int64), np.arange(n), n))
    return links


def everyone(n: int, with_self: bool = True) -> Links:
    """For an aggregate over the population that also reads the subject."""
    if float(n) ** 2 > MOST_PAIRS / 4:
        message = f"an `all` aggregate compares each of {n:,} objects with every other, which is over the limit"
        raise RunError(message, "compare with a summary instead, as in `size > mean(all cell.size)`")
    width = n * with_self
    return Links(np.arange(n + 1) * width, np.tile(np.arange(width, dtype=np.int32), n))
