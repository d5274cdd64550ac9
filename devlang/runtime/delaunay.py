"""The edges of a Delaunay triangulation, on SciPy's Qhull, whose cost for each point grows with their number.

So many points are triangulated in patches. A simplex whose circumsphere stays within its patch's box is *final*:
no other patch has a point in it. The corners of all other simplices are the *seams*, and are triangulated together.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.arrays import Floats, Ints
from devlang.runtime.threads import spread

# By the number of axes: the points of a patch. In smaller ones, too many are on the seams.
_PATCH_POINTS = {2: 1500, 3: 8000}


class _Patch(NamedTuple):
    members: Ints
    box: Floats  # [axis, end]; no other point is strictly inside


def sorted_set(numbers: Ints) -> Ints:
    """By sorting, which is far quicker for these than `np.unique`'s hashing."""
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) > 0]


def delaunay_edges(points: Floats, threads: int) -> Ints:
    """Each edge once, as `first · count + second` with the smaller first. `points` is [axis, point]."""
    count, flat = points.shape[1], _flattened(points)
    patches = _patches(points) if flat.shape[1] == len(points) > 1 else []
    if len(patches) < 2 or any(_flattened(points[:, patch.members]).shape[1] < len(points) for patch in patches):
        return _all_at_once(flat, np.arange(count), count)
    final, doubtful, seams = map(
        np.concatenate, zip(*spread(lambda patch: _triangulate(points, patch), patches, threads), strict=True)
    )
    seams, owner = sorted_set(seams), np.empty(count, np.int32)
    for number, patch in enumerate(patches):
        owner[patch.members] = number
    sewn = _all_at_once(flat[seams], seams, count)
    # The seams' own triangulation also spans the final simplices, with edges that their patch does not have.
    true = (owner[sewn // count] != owner[sewn % count]) | np.isin(sewn, sorted_set(doubtful), assume_unique=True)
    return sorted_set(np.concatenate([final, sewn[true]]))


def _flattened(points: Floats) -> Floats:
    """[point, axis], about their centre. Points on a line or in a plane are put in its axes."""
    centred = (points - points.mean(axis=1, keepdims=True)).T
    extents, axes = np.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, extents >= 1e-14 * extents[-1] if extents[-1] else [0]]


def _patches(points: Floats) -> list[_Patch]:
    """Halved until they are small, each time across the longest side."""
    waiting, patches = [_Patch(np.arange(points.shape[1]), np.tile([-np.inf, np.inf], (len(points), 1)))], []
    most = max(2 * _PATCH_POINTS[len(points)], 12 * points.shape[1] ** 0.5)
    while waiting:
        members, box = patch = waiting.pop()
        if len(members) > most:
            own = points.take(members, 1)
            axis = np.ptp(own, axis=1).argmax()
            below = own[axis] < (cut := np.partition(own[axis], len(members) // 2)[len(members) // 2])
            if below.any():
                lower, upper = box.copy(), box.copy()
                lower[axis, 1], upper[axis, 0] = cut, own[axis, below].max()
                waiting += [_Patch(members[below], lower), _Patch(members[~below], upper)]
                continue
        patches.append(patch)
    return patches


def _mesh(points: Floats) -> Any:
    from scipy.spatial import Delaunay

    # SciPy's own options; then no survey of outer planes, and depth first, which suits the cache.
    return Delaunay(points, qhull_options="Qbb Qc Qz Q12 Q5 Q7")


def _sides(simplices: Ints, count: int) -> Ints:
    pairs = itertools.combinations(simplices.T, 2)
    return np.concatenate([np.minimum(one, other) * count + np.maximum(one, other) for one, other in pairs])


def _twins(mesh: Any, names: Ints, count: int) -> Ints:
    """A point that coincides with another is left out of the mesh, and is that one's neighbour."""
    return _sides(names[mesh.coplanar[mesh.coplanar[:, 0] < len(names), ::2]], count)


def _all_at_once(flat: Floats, names: Ints, count: int) -> Ints:
    if flat.shape[1] == 1:
        line = names[flat[:, 0].argsort()]
        return _sides(np.array([line[:-1], line[1:]]).T, count)
    mesh = _mesh(flat)
    return sorted_set(np.concatenate([_sides(names[mesh.simplices], count), _twins(mesh, names, count)]))


def _triangulate(points: Floats, patch: _Patch) -> tuple[Ints, Ints, Ints]:
    """A patch's final edges, its other edges, and its points on the seams."""
    own, count = points.take(patch.members, 1), points.shape[1]
    middle = own.mean(axis=1, keepdims=True)
    own, (low, high) = own - middle, (patch.box - middle).T[:, :, None]
    mesh = _mesh(own.T)
    # Qhull lifts the points to a paraboloid, where a simplex's plane gives the centre of its sphere.
    planes, simplices = mesh.equations.T, patch.members[mesh.simplices]
    centres = planes[:-2] / (-2 * mesh.paraboloid_scale * planes[-2])
    radii = (1 + 1e-6) * np.sqrt(((centres - own.take(mesh.simplices[:, 0], 1)) ** 2).sum(axis=0))
    final = ((centres - radii > low) & (centres + radii < high)).all(axis=0)
    seams = simplices[~final | (mesh.neighbors.T < 0).any(axis=0)].ravel()
    edges = np.concatenate([_sides(simplices[final], count), _twins(mesh, patch.members, count)])
    return sorted_set(edges), _sides(simplices[~final], count), seams
