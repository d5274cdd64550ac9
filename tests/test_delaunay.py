"""Triangulating in patches gives the edges that Qhull gives for all the points at once."""

import itertools

import numpy as np
import pytest
from scipy.spatial import Delaunay

from devlang.runtime import delaunay

SHAPES = {
    "even": lambda random, axes: random.random((axes, 3000)),
    "clumps": lambda random, axes: random.normal(size=(axes, 3000)) + 30 * random.integers(3, size=(axes, 3000)),
    "long": lambda random, axes: random.random((axes, 3000)) * np.array([500, 1, 1])[:axes, None] + 1e4,
    "hollow": lambda random, axes: (x := random.normal(size=(axes, 9000)))[:, (x**2).sum(axis=0) > 2],
}


@pytest.fixture(autouse=True)
def small_patches(monkeypatch):
    monkeypatch.setattr(delaunay, "_PATCH_POINTS", {2: 100, 3: 100})


def edges(points, threads=2):
    return {divmod(key, points.shape[1]) for key in delaunay.delaunay_edges(points, threads).tolist()}


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_patches_give_the_whole_triangulation(shape, axes):
    points = SHAPES[shape](np.random.default_rng(axes), axes)
    simplices = np.sort(Delaunay(points.T - points.mean(axis=1)).simplices).tolist()
    assert edges(points) == {pair for simplex in simplices for pair in itertools.combinations(simplex, 2)}


@pytest.mark.parametrize("shape", [(50, 60), (14, 15, 16)])
def test_a_lattice_keeps_every_side_of_its_cells(shape):
    points = np.indices(shape).reshape(len(shape), -1).astype(float)
    squares = [((points[:, a] - points[:, b]) ** 2).sum() for a, b in edges(points)]
    assert squares.count(1) == sum(points.shape[1] // size * (size - 1) for size in shape)
    assert max(squares) <= len(shape)
    assert edges(points, 1) == edges(points, 3)


def test_points_that_coincide_are_neighbours():
    points = np.random.default_rng(0).random((2, 3000))
    points[:, 2900:] = points[:, :100]
    assert {(k, 2900 + k) for k in range(100)} <= edges(points)


def test_a_sheet_with_a_straight_tail():
    points = np.random.default_rng(0).random((2, 3000))
    points[:, 1000:] = [2 + np.arange(2000), np.full(2000, 0.5)]
    assert {(k, k + 1) for k in range(1000, 2999)} <= edges(points)
