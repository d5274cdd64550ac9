"""Who regulates whom: as a signed graph on a circle, and as a matrix."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
lazy import networkx as nx

from devlang.plots.canvas import Canvas, dot, stroke
from devlang.plots.style import GREY, INK, MOST_VECTOR_MARKS, NEGATIVE, POSITIVE, SIGNED, label
from devlang.runtime.arrays import Array, Floats

MOST_ON_A_CIRCLE = 120
_MOST_NAMED_TICKS = 60
_COLOURS = {"+": POSITIVE, "-": NEGATIVE, "?": GREY}
_MEANINGS = {"+": "activates", "-": "represses", "?": "either or unknown"}
_MARKERS = {"+": ">", "-": "|", "?": "o"}
# Each head's outline, with its tip at 0, pointing along the real axis.
_HEADS: dict[str, Array] = {
    "+": np.array([0, -1.3 + 0.5j, -1.3 - 0.5j]),
    "-": np.array([0.7j, -0.28 + 0.7j, -0.28 - 0.7j, -0.7j]),
    "?": 0.4 * np.exp(2j * np.pi * np.arange(12) / 12) - 0.4,
}


class Link(NamedTuple):
    """`sign` is "+", "-" or "?". `value` is the entry of a connection matrix, if there is one."""

    source: int
    target: int
    sign: str
    value: float | None = None
    between_cells: bool = False


class Diagram(NamedTuple):
    names: Sequence[str]
    colours: Sequence[str]
    is_input: Sequence[bool]
    links: Sequence[Link]

    def graph(self) -> nx.DiGraph[Any]:

        graph: nx.DiGraph[Any] = nx.MultiDiGraph()
        graph.add_nodes_from((name, {"input": held}) for name, held in zip(self.names, self.is_input, strict=True))
        for source, target, sign, value, between_cells in self.links:
            extras = {} if value is None else {"value": value, "between_cells": between_cells}
            graph.add_edge(self.names[source], self.names[target], sign=sign, **extras)
        return graph


def signed_graph(canvas: Canvas, diagram: Diagram) -> None:
    canvas.graph = diagram.graph
    (_circle if len(diagram.names) <= MOST_ON_A_CIRCLE else _scattered)(canvas, diagram)
    signs = {link.sign for link in diagram.links}
    entries = {_MEANINGS[s]: stroke(color=_COLOURS[s], marker=_MARKERS[s], mew=1.5) for s in _COLOURS if s in signs}
    if any(link.between_cells for link in diagram.links):
        entries["from a neighbour"] = stroke(color=INK, linestyle="--", linewidth=1)
    if any(diagram.is_input) and len(diagram.names) <= MOST_ON_A_CIRCLE:
        entries["input"] = dot(GREY, marker="s")
    if entries:
        canvas.legend(entries)


def _pairs(points: Array) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def _circle(canvas: Canvas, diagram: Diagram) -> None:
    count, radial = len(diagram.names), len(diagram.names) > 12
    inches = max(1.1 + 0.05 * min(count, 12), 0.032 * count)  # of the circle's radius
    radius = min(0.12 / inches, 1.6 / count)
    margin = 1 + 3.8 * radius + 0.07 * max(len(label(name)) for name in diagram.names) / inches
    height = margin if radial else (1 if count > 2 else 0.2 * (count - 1)) + 3.8 * radius + 0.2 / inches
    ax = canvas.axes(2 * inches * margin, 2 * inches * height)
    ax.set(xlim=(-margin, margin), ylim=(-height, height), aspect="equal")
    ax.set_axis_off()
    places = np.exp(1j * (np.pi * (1 if count <= 2 else 0.5) - 2 * np.pi * np.arange(count) / count))
    greatest = max((abs(link.value) for link in diagram.links if link.value), default=1.0)
    lines, heads, widths, head = [], [], [], min(0.075 / inches, 0.7 * radius)
    for link in diagram.links:
        path = _path(places[link.source], places[link.target], radius, link.between_cells)
        direction = path[-1] - path[np.flatnonzero(abs(path - path[-1]) > 0.8 * head)[-1]]
        heads.append(_pairs(path[-1] + head * _HEADS[link.sign] * direction / abs(direction)))
        last = np.flatnonzero(abs(path - path[-1]) > head * (0.15 if link.sign == "-" else 0.7))[-1]
        lines.append(_pairs(path[: last + 1]))
        plain_width = 1.1 if len(diagram.links) < 60 else 0.6
        widths.append(plain_width * (1 if link.value is None else 0.4 + 2 * math.sqrt(abs(link.value) / greatest)))
    colours = [_COLOURS[link.sign] for link in diagram.links]
    dashes = ["--" if link.between_cells else "-" for link in diagram.links] or ["-"]
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=widths or 1, linestyles=dashes))
    ax.add_collection(PolyCollection(heads, facecolors=colours, linewidths=0, zorder=3))
    disc, square = np.exp(2j * np.pi * np.arange(40) / 40), 0.78 * np.array([1 + 1j, 1 - 1j, -1 - 1j, 1j - 1])
    shapes = [_pairs(p + radius * (square if held else disc)) for p, held in zip(places, diagram.is_input, strict=True)]
    ax.add_collection(PolyCollection(shapes, facecolors=diagram.colours, edgecolors=INK, linewidths=0.6, zorder=4))
    looped = {link.source for link in diagram.links if link.source == link.target}
    for number, (name, place) in enumerate(zip(diagram.names, places, strict=True)):
        x, y = _pairs(place * (1 + radius * (3.7 if number in looped else 1.6)))
        side = "left" if place.real > -1e-9 else "right"
        look: dict[str, Any] = {"ha": side, "va": "center"}
        if radial:
            turn = math.degrees(np.angle(place)) + 180 * (side == "right")
            look |= {"rotation": turn, "rotation_mode": "anchor", "fontsize": 8}
        elif abs(place.real) < 0.1:
            look = {"ha": "center", "va": "bottom" if place.imag > 0 else "top"}
        ax.text(x, y, label(name), **look)


def _path(start: complex, end: complex, radius: float, second: bool) -> Array:
    """A curve from one node's rim to another's, which bends so that the link back takes another way."""
    along = np.linspace(0, 1, 200)
    if start == end:
        size = radius * (1.3 if second else 0.95)
        path = start * (1 + 1.1 * radius + size * (0.85 - np.exp(2j * np.pi * along)))
    else:
        middle = 0.45 * (start + end) + (0.24j if second else 0.11j) * (end - start)
        path = (1 - along) ** 2 * start + 2 * along * (1 - along) * middle + along**2 * end
    return np.asarray(path[(abs(path - start) > radius) & (abs(path - end) > 1.25 * radius)])


def _scattered(canvas: Canvas, diagram: Diagram) -> None:
    """Too many nodes for a circle: a mark in the matrix for each link."""
    ax, count = canvas.axes(5.5, 5.5), len(diagram.names)
    for sign, colour in _COLOURS.items():
        pairs = np.array([link[:2] for link in diagram.links if link.sign == sign]).reshape(-1, 2) + 1
        size, raster = max(0.8, 330 / count), len(diagram.links) > MOST_VECTOR_MARKS
        ax.plot(*pairs.T, "s", color=colour, markersize=size, markeredgewidth=0, rasterized=raster)
    ax.set(xlim=(0, count + 1), ylim=(count + 1, 0), aspect="equal")
    canvas.name_axes("regulator, by number", "target, by number")


def matrix_inches(rows: Sequence[str], columns: Sequence[str]) -> tuple[float, float]:
    cell = min(0.55, 9 / max(len(rows), len(columns)))
    left, below = (0.07 * max(len(label(name)) for name in names) for names in (rows, columns))
    return cell * len(columns) + 1.4 + left, max(cell * len(rows), 1) + 0.8 + below


def heat_map(
    canvas: Canvas, ax: Axes, values: Floats, rows: Sequence[str], columns: Sequence[str], name: str, limit: float = 0
) -> None:
    """Targets by regulators, with white at 0. NaN is no connection."""
    limit = limit or float(np.nanmax(np.abs(values))) or 1.0
    image = ax.imshow(values, cmap=SIGNED, norm=Normalize(-limit, limit), interpolation="nearest", aspect="auto")
    for axis, names in ((ax.xaxis, columns), (ax.yaxis, rows)):
        name_ticks(axis, names)
    if len(columns) > 12 or max(map(len, columns)) > 6:
        ax.tick_params("x", labelrotation=90)
    if max(values.shape) <= 16:
        for row, column in np.argwhere(~np.isnan(values)).tolist():
            value = values[row, column]
            text, dark = f"{value:.{3 if abs(value) >= 1 else 2}g}".replace("-", "−"), abs(value) > 0.6 * limit
            ax.text(column, row, text, ha="center", va="center", fontsize=7, color="white" if dark else INK)
    ax.spines[:].set(visible=True, linewidth=0.5)
    ax.set(xlabel="regulator", ylabel="target")
    canvas.colour_bar(ax, image, name)


def name_ticks(axis: Any, names: Sequence[str]) -> None:
    """A tick for each name, or for as many as can be read."""
    step = math.ceil(len(names) / _MOST_NAMED_TICKS)
    axis.set_ticks(range(0, len(names), step), [label(name) for name in names[::step]])
