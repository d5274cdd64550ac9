"""The tissue at a moment, and the fields that diffuse through it."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.transforms import AffineDeltaTransform
lazy from scipy.interpolate import make_interp_spline

from devlang.diagnostics import fault
from devlang.plots.canvas import Canvas, Film, dot, known, names_of
from devlang.plots.colouring import colourings, types_in
from devlang.plots.layouts import VIEW, Layout, layout_of
from devlang.plots.recordings import Recording, Snapshot, value_range
from devlang.plots.style import GREY, INK, MOST_VECTOR_MARKS, label
from devlang.runtime.arrays import Floats

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_HEXAGON = np.array([[np.sin(k * np.pi / 3), np.cos(k * np.pi / 3)] for k in range(6)]) / 3**0.5


def _extent(run: Recording, layouts: Sequence[Layout], in_perspective: bool, with_objects: bool = True) -> Floats:
    """[axis, end]: the space's own ends, and all that is drawn at any time."""
    extent = np.array(
        [
            value_range([part.centres[:, k] + side * part.halves[:, k] for part in layouts for side in (-1, 1)])
            for k in range(2)
        ]
    )
    extent += np.outer([1, len(run.axes) != 1 or run.space == "ring"], [-0.02, 0.02]) * np.ptp(extent, axis=1).max()
    for axis, ends in enumerate(() if in_perspective else run.bounds[:2]):
        if ends:
            rim = {"grid": 0.5, "hex": 0.6}.get(run.space, 0)
            own = np.array([ends[0] - rim, ends[1] + rim])
            extent[axis] = value_range([own, extent[axis]]) if run.space == "free" and with_objects else own
    return extent


def _draw_objects(ax: Axes, layout: Layout, colours: Floats, extent: Floats, is_grid: bool) -> list[Artist]:
    centres, halves, count = layout.centres, layout.halves, len(layout.centres)
    drawn: list[Artist] = []
    if layout.links is not None:
        drawn.append(ax.add_collection(LineCollection(list(layout.links), colors=GREY, linewidths=0.7, zorder=0.5)))
    if not count:
        return drawn
    points = 2 * float(np.median(halves[:, 0])) / np.ptp(extent[0]) * ax.bbox.width * 72 / ax.figure.dpi
    rim = min(0.6, points / 18) if points > 2.5 else 0
    look: dict[str, Any] = {"facecolors": colours, "edgecolors": colours * (0.55, 0.55, 0.55, 1), "linewidths": rim}
    look |= {"rasterized": count > MOST_VECTOR_MARKS, "antialiased": bool(rim) or layout.shape == "disc"}
    if layout.shape == "disc":
        sizes = 2 * halves[:, 0]
        marks = EllipseCollection(sizes, sizes, 0, units="xy", offsets=centres, offset_transform=ax.transData, **look)
        return [*drawn, ax.add_collection(marks, autolim=False)]
    if layout.shape == "hexagon":
        cells = PolyCollection([_HEXAGON], offsets=centres, offset_transform=ax.transData, **look)
        cells.set_transform(AffineDeltaTransform(ax.transData))  # type: ignore[arg-type]
    elif is_grid and count > MOST_VECTOR_MARKS:
        sites = centres.round().astype(np.int64)
        pixels = np.ones((*(sites.max(axis=0)[::-1] + 1), 4), np.float32)
        pixels[sites[:, 1], sites[:, 0]] = colours
        return [ax.imshow(pixels, origin="lower", interpolation="nearest")]
    else:
        cells = PolyCollection(centres[:, None] + halves[:, None] * _SQUARE, **look)
    return [ax.add_collection(cells, autolim=False)]


def _panels(canvas: Canvas, count: int, extent: Floats, is_strip: bool) -> list[Axes]:
    if is_strip:
        panels = canvas.panels(count, 7, 1.4, across=1)
    else:
        shape = np.maximum(np.ptp(extent, axis=1) / np.ptp(extent, axis=1).max(), 0.25)
        width, height = shape * (4.6 if count == 1 else 3.0) * (1.5 if shape.min() < 0.5 else 1)
        across = 1 if shape[1] < 0.4 else 2 if count == 4 else 3
        panels = canvas.panels(count, width + 1.4, height + 0.8, across=across)
    for ax in panels:
        ax.set(xlim=extent[0], ylim=extent[1], aspect="auto" if is_strip else "equal", autoscale_on=False)
    return panels


def _frame_in_perspective(ax: Axes, run: Recording, shots: Sequence[Snapshot]) -> Floats:
    """Draw the far edges of the box around the objects, each axis named with its range; gives the corners."""
    ranges = np.array([value_range([shot.columns[axis] for shot in shots]) for axis in run.axes])
    ranges += 1.2 * run.usual_radius * np.array([-1, 1])
    corners = np.array(list(itertools.product(*ranges))) @ VIEW[:2].T
    # A corner's number has a bit for each axis, x the highest; corner 5 is nearest to the reader.
    edges = [corners[[k, k | bit]] for k in range(8) for bit in (4, 2, 1) if not k & bit and 5 not in (k, k | bit)]
    ax.add_collection(LineCollection(edges, colors=GREY, linewidths=0.5, zorder=0), autolim=False)
    sides = (((0, 4), (-6, -14)), ((4, 6), (12, -12)), ((0, 1), (-16, 0)))
    for axis, (low, high), (ends, shift) in zip(run.axes, ranges, sides, strict=True):
        start, end = corners[list(ends)]
        turn = float(np.degrees(np.arctan2(*(end - start)[::-1])))
        text, middle = f"{axis}, {low:.3g} to {high:.3g}".replace("-", "−"), tuple((start + end) / 2)
        ax.annotate(text, middle, shift, textcoords="offset points", rotation=turn, ha="center", va="center")
    return np.asarray(corners)


def _heading(time: float, section: float | None) -> str:
    return f"time {time:g}" + ("" if section is None else f", z = {section:.4g}")


def tissue(
    canvas: Canvas,
    run: Recording,
    *,
    show: str | Sequence[str] | None = None,
    time: float | None = None,
    section: float | None = None,
) -> None:
    """Every object in its place, coloured by type or by value. `section` cuts a solid at that z."""
    shots, arrange = run.moments(canvas, time), layout_of(run, section)
    layouts, chosen = [arrange(shot) for shot in shots], colourings(canvas, run, show, shots, 4)
    solid, is_strip = len(run.axes) == 3 and section is None, len(run.axes) == 1 and run.space != "ring"
    extent = _extent(run, layouts, solid)
    panels = _panels(canvas, len(chosen), extent, is_strip)
    canvas.name_axes("x", None if is_strip else "y")
    for ax, colouring in zip(panels, chosen, strict=True):
        if solid:
            corners = _frame_in_perspective(ax, run, shots)
            extent = np.array([value_range([corners[:, k] - 0.1, corners[:, k] + 0.1, extent[k]]) for k in range(2)])
            ax.set(xlim=extent[0], ylim=extent[1])
        if is_strip:
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        elif solid or len(run.axes) < 2:
            ax.set_axis_off()
        if run.space in ("line", "grid"):
            ax.locator_params("x" if is_strip else "both", integer=True, min_n_ticks=1)
        colouring.explain(canvas, ax)
    if run.space == "none":
        canvas.note("The model has no space, so the places mean nothing.")
    drawn: list[Artist] = []

    def show_frame(number: int) -> None:
        while drawn:
            drawn.pop().remove()
        shot, layout = shots[number], layouts[number]
        for ax, colouring in zip(panels, chosen, strict=True):
            drawn.extend(_draw_objects(ax, layout, colouring.of(shot)[layout.order], extent, run.space == "grid"))
            ax.set_title(_heading(shot.time, section) * (ax is panels[0] or not is_strip))

    show_frame(-1)
    canvas.film = Film(np.array([shot.time for shot in shots]), show_frame)


def fields(
    canvas: Canvas,
    run: Recording,
    *,
    show: str | Sequence[str] | None = None,
    time: float | None = None,
    section: float | None = None,
) -> None:
    """Each diffusing field, with the objects that move through it. A solid is cut at `section`, or in the middle."""
    if not run.meshes:
        raise fault(None, "this run has no diffusing field", "declare one with `field`; a saved table holds none")
    names = [known(name, run.meshes, "field") for name in names_of(show)] or list(run.meshes)
    shots, meshes, flat = run.moments(canvas, time), [run.meshes[name] for name in names], len(run.axes) == 1
    if len(run.axes) == 3:
        heights = meshes[0][2]
        section = float(heights[len(heights) // 2]) if section is None else section
    arrange = layout_of(run, section)
    extent = np.array([value_range([mesh[k] for mesh in meshes]) for k in range(min(len(run.axes), 2))])
    if not flat:
        extent = _extent(run, [arrange(shots[-1])], False, with_objects=False)
    panels = canvas.panels(len(names), 5, 3, across=2) if flat else _panels(canvas, len(names), extent, False)
    canvas.name_axes("x", None if flat else "y")

    def values(shot: Snapshot, name: str) -> Floats:
        if section is None:
            return shot.fields[name]

        heights = run.meshes[name][2]
        line = make_interp_spline(heights, shot.fields[name], k=min(1, len(heights) - 1), axis=2)
        return np.asarray(line(np.clip(section, heights[0], heights[-1])))

    if section is not None and (ends := run.bounds[2]) and not ends[0] <= section <= ends[1]:
        raise fault(None, f"z = {section:g} is outside the space", f"choose from {ends[0]:g} to {ends[1]:g}")
    limits = [value_range([values(shot, name) for shot in shots]) for name in names]
    scales = [ScalarMappable(Normalize(*ends), run.genes.shades(n)) for n, ends in zip(names, limits, strict=True)]
    for ax, name, scale, (low, high) in zip(panels, names, scales, limits, strict=True):
        if flat:
            ax.set(xlim=extent[0], ylim=(low - 0.1 * (high - low), high + 0.04 * (high - low)), ylabel=label(name))
        else:
            canvas.colour_bar(ax, scale, name)
    marked = types_in(run, shots) if run.space == "free" else []
    if marked:
        canvas.legend({kind: dot(run.type_colours[kind], markeredgecolor=INK, mew=0.3) for kind in marked})
    colours, drawn = np.array([run.type_colours[kind] for kind in run.types]), list[Artist]()

    def show_frame(number: int) -> None:
        while drawn:
            drawn.pop().remove()
        shot = shots[number]
        for ax, name, mesh, scale, (low, high) in zip(panels, names, meshes, scales, limits, strict=True):
            if flat:
                drawn.extend(ax.plot(mesh[0], shot.fields[name], color=run.genes[name]))
            else:
                edges = [np.r_[a, (m[1:] + m[:-1]) / 2, b] for m, (a, b) in zip(mesh, extent, strict=False)]
                look: dict[str, Any] = {"cmap": scale.cmap, "norm": scale.norm, "rasterized": True}
                drawn.append(ax.pcolormesh(*edges, values(shot, name).T, **look))
            if marked:
                layout = arrange(shot)
                x, y = (layout.centres + np.array([0, flat * (low - 0.05 * (high - low))])).T
                area, raster = float(np.clip(4000 / max(len(x), 1), 0.3, 16)), len(x) > MOST_VECTOR_MARKS
                kinds = colours[shot.kind[layout.order]]
                drawn.append(ax.scatter(x, y, area, kinds, edgecolors=INK, lw=0.3 * (area > 2), rasterized=raster))
            ax.set_title(_heading(shot.time, section))

    show_frame(-1)
    canvas.film = Film(np.array([shot.time for shot in shots]), show_frame)
