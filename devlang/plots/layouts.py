"""Where on the page each object of a tissue goes, in every space."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy import networkx as nx
lazy from scipy.spatial import KDTree

from devlang.diagnostics import fault
from devlang.plots.recordings import Recording, Snapshot
from devlang.runtime.arrays import Floats, Ints

# Rows: rightward on the page, upward, and toward the reader, for a view from above and to one side.
_TURN, _TILT = math.radians(30), math.radians(25)
VIEW = np.array(
    [
        [math.cos(_TURN), math.sin(_TURN), 0],
        [-math.sin(_TURN) * math.sin(_TILT), math.cos(_TURN) * math.sin(_TILT), math.cos(_TILT)],
        [math.sin(_TURN) * math.cos(_TILT), -math.cos(_TURN) * math.cos(_TILT), math.sin(_TILT)],
    ]
)


class Layout(NamedTuple):
    """The objects in `order`, from the back, with their centres and half sizes as [object, 2]."""

    centres: Floats
    halves: Floats
    shape: str = "disc"
    order: Ints | slice = slice(None)
    links: Floats | None = None  # [link, end, 2]


def _round(centres: Floats, radius: Floats | float) -> Floats:
    return np.broadcast_to(np.reshape(radius, (-1, 1)), centres.shape)


def _radii(run: Recording, shot: Snapshot) -> Floats:
    """In free space a value called `radius` gives the sizes, unless it is too large to be a cell's own."""
    usual, given = run.usual_radius, shot.columns.get("radius", np.zeros(len(shot.id)))
    is_size = run.space == "free" and np.nansum(given) <= 4 * usual * len(given)
    return np.where((given > 0) & is_size, given, usual)


def widths_along(run: Recording, shot: Snapshot) -> Floats:
    if run.space == "free":
        return 2 * _radii(run, shot)
    if run.space != "stretch" or "length" in shot.columns:
        return shot.columns["length"] if run.space == "stretch" else np.ones(len(shot.id))
    gaps = np.diff(shot.along, prepend=-np.inf, append=np.inf)
    return np.nan_to_num(np.minimum(gaps[1:], gaps[:-1]), posinf=1.0)


def _strip(run: Recording, shot: Snapshot) -> Layout:
    halves = np.column_stack([widths_along(run, shot) / 2, np.full(len(shot.id), 0.5)])
    return Layout(np.column_stack([shot.along, np.zeros(len(shot.id))]), halves, "box")


def _polar(radii: Floats | float, angles: Floats) -> Floats:
    return np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])


def _ring(run: Recording, shot: Snapshot) -> Layout:
    count = max(len(shot.id), 2)
    ring = 0.5 / math.sin(math.pi / count)
    centres = _polar(ring, 2 * np.pi * np.arange(len(shot.id)) / count)
    return Layout(centres, _round(centres, max(0.5, ring / 30)))


def _heap(run: Recording, shot: Snapshot) -> Layout:
    """Objects that have no place are packed like a sunflower's seeds."""
    ranks = np.arange(len(shot.id)) + 0.5
    centres = _polar(0.65 * np.sqrt(ranks), ranks * np.pi * (3 - math.sqrt(5)))
    return Layout(centres, _round(centres, 0.5))


def _placed(run: Recording, shot: Snapshot, section: float | None = None) -> Layout:
    points = np.column_stack([shot.columns[axis] for axis in run.axes])
    radii, shape = _radii(run, shot), {"grid": "box", "hex": "hexagon"}.get(run.space, "disc")
    if len(run.axes) < 3:
        return Layout(points, _round(points, radii), shape)
    if section is None:
        seen = points @ VIEW.T
        order = seen[:, 2].argsort()
        return Layout(seen[order, :2], _round(seen[:, :2], radii)[order], "disc", order)
    heights = points[:, 2] - section
    cut = np.flatnonzero((-radii < heights) & (heights <= radii))
    across = radii[cut] if shape == "box" else np.sqrt(radii[cut] ** 2 - heights[cut] ** 2)
    return Layout(points[cut, :2], _round(points[cut, :2], across), shape, cut)


def _tree(run: Recording, shot: Snapshot) -> Layout:
    """Each branch grows into its own wedge, in proportion to its tips, so none cross."""
    if "parent" not in shot.columns:
        raise fault(None, "this trajectory does not say how the tree branches", "write it with `--with parent`")
    rows = {identity: row for row, identity in enumerate(shot.id.tolist())}
    count, parents = len(rows), [rows.get(parent, -1) for parent in shot.columns["parent"].tolist()]
    tips = [0.0] * (count + 1)  # the last is the ground's, from which the roots grow
    for row in reversed(range(count)):
        tips[row] = max(tips[row], 1)
        tips[parents[row]] += tips[row]
    each = min(0.95 * np.pi / max(tips[-1], 1), 0.6)
    begun, places = [0.0] * count + [-each * tips[-1] / 2], [0j] * (count + 1)
    for row, parent in enumerate(parents):
        begun[row] = begun[parent]
        begun[parent] += each * tips[row]
        angle = begun[row] + each * tips[row] / 2
        places[row] = places[parent] + complex(math.sin(angle), math.cos(angle))
    points, up = np.array(places[:-1], complex).view(float).reshape(-1, 2), np.array(parents, np.int64)
    radius = max(min(0.42, 0.18 + each), float(np.abs(points).max(initial=0)) / 150)
    return Layout(points, _round(points, radius), links=np.stack([points, points[up]], axis=1)[up >= 0])


def _graph(run: Recording) -> Callable[[Snapshot], Layout]:

    assert run.model and run.model.space.edges
    edges = run.model.space.edges.values[:2].T.astype(np.int64)
    graph = nx.empty_graph(int(edges.max()) + 1)
    graph.add_edges_from(edges.tolist())
    if not nx.is_connected(graph):
        found = nx.spring_layout(graph, seed=0) if len(graph) <= 2000 else nx.circular_layout(graph)
    else:
        found = nx.kamada_kawai_layout(graph) if len(graph) <= 400 else nx.spectral_layout(graph)
    sites = np.array([found[node] for node in graph])
    radius = float(np.clip(0.42 * np.median(KDTree(sites).query(sites, [2])[0]), 0.008, 0.12))

    # A graph has no births, and its objects are in the order of their nodes.
    first = run.snapshot(0)
    if "site" not in first.columns and len(first.id) != len(sites):
        message = "this graph has empty nodes at the first recorded time, so the objects' places are unknown"
        raise fault(None, message, "draw it from the model, without `--from`")
    nodes = np.zeros(first.id.max(initial=0) + 1, np.int64)
    nodes[first.id] = first.columns.get("site", np.arange(len(first.id)))

    def layout(shot: Snapshot) -> Layout:
        centres = sites[nodes[shot.id]]
        return Layout(centres, _round(centres, radius), links=sites[edges])

    return layout


def layout_of(run: Recording, section: float | None) -> Callable[[Snapshot], Layout]:
    if section is not None and len(run.axes) < 3:
        raise fault(None, "only a space of three dimensions has sections", "leave `--section` out")
    if run.space == "graph":
        return _graph(run)
    if len(run.axes) > 1:
        return lambda shot: _placed(run, shot, section)
    arrange = {"none": _heap, "ring": _ring, "tree": _tree}.get(run.space, _strip)
    return lambda shot: arrange(run, shot)
