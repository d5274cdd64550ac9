"""Values as curves: against time, and along the axis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from devlang.diagnostics import fault
from devlang.plots.canvas import Canvas, Film, dot, known, names_of, stroke
from devlang.plots.recordings import Recording, Snapshot, by_object, value_range
from devlang.plots.style import GREY, INK, MOST_VECTOR_MARKS, PALE, label
from devlang.runtime.arrays import Array, Floats

_MOST_TIMES = 5000
_MOST_SINGLE_COURSES = 40
_MOST_CURVES = 20
_MOST_PANELS = 12
_DATA: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 3, "markerfacecolor": "white", "mew": 0.7}


def _panels_by_scale(canvas: Canvas, curves: dict[str, Array], apart: bool = False) -> dict[str, Axes]:
    """One panel for all, unless some would then lie flat on the axis."""
    heights = [height for values in curves.values() if (height := np.nanmax(np.abs(values), initial=0))]
    if 1 < len(curves) <= _MOST_PANELS and (apart or max(heights, default=0) > 10 * min(heights, default=0)):
        panels = canvas.panels(len(curves), 5.5 if len(curves) < 5 else 3.6, 1.6, 1 + len(curves) // 5, x=True)
        for ax, name in zip(panels, curves, strict=True):
            ax.set_ylabel(label(name))
        canvas.name_axes("time", None)
        return dict(zip(curves, panels, strict=True))
    ax = canvas.axes()
    canvas.name_axes("time", next(iter(curves)) if len(curves) == 1 else "value")
    return dict.fromkeys(curves, ax)


def _finish_courses(canvas: Canvas, run: Recording, panels: dict[str, Axes], entries: dict[str, Artist]) -> None:
    """Add the data that are about the whole population or a type, and the legend."""
    for data in run.data:
        if data.keys.keys() <= {"time", "type"} or len(run.snapshot(len(run.times) - 1).id) == 1:
            for name in data.values.keys() & panels.keys():
                panels[name].plot(data.keys["time"].values, data.values[name].values, color=run.genes[name], **_DATA)
                entries["data"] = dot(INK, **_DATA)
    later = run.times[run.times > 0]
    if len(later) > 2 and np.median(later) < later[-1] / 50:
        canvas.all_axes[0].set_xscale("log")
    if len(canvas.all_axes) < len(panels):
        entries = {name: stroke(**run.genes.line(name)) for name in panels} | entries
    if entries:
        canvas.legend(entries)


def time_courses(canvas: Canvas, run: Recording, *, show: str | Sequence[str] | None = None) -> None:
    """A curve for each object or, where they are many, their mean and spread."""
    names = run.chosen(canvas, show, _MOST_CURVES)
    crowd = max(len(shot.id) for shot in run.spread(5))
    shots = run.spread(int(np.clip(2e7 // max(crowd * len(names), 1), 101, _MOST_TIMES)))
    entries: dict[str, Artist] = {}
    if max(len(shot.id) for shot in shots) <= _MOST_SINGLE_COURSES:
        times = by_object(shots, [np.full(len(shot.id), shot.time) for shot in shots])
        curves = {name: by_object(shots, [shot.columns[name] for shot in shots]) for name in names}
        panels, lives = _panels_by_scale(canvas, curves), 1 + np.isnan(times).sum()
        marker = "." if len(shots) <= 20 or len(times) < 6 * lives else ""
        for name, ax in panels.items():
            ax.plot(times, curves[name], marker=marker, linewidth=1 if lives > 4 else 1.5, **run.genes.line(name))
    else:
        times = np.array([shot.time for shot in shots])
        curves = {name: np.array([_summary(shot.columns[name]) for shot in shots]).T for name in names}
        panels = _panels_by_scale(canvas, curves, apart=len(curves) > 2)
        for name, ax in panels.items():
            ax.fill_between(times, *curves[name][1:], color=run.genes[name], alpha=0.2, linewidth=0)
            ax.plot(times, curves[name][0], **run.genes.line(name))
        entries = {"mean": stroke(color=GREY), "5th to 95th percentile": Patch(color=PALE)}
    _finish_courses(canvas, run, panels, entries)


def _summary(values: Array) -> list[float]:
    present = values[~np.isnan(values)]
    return [present.mean(), *np.percentile(present, [5, 95])] if len(present) else [np.nan] * 3


def measures(canvas: Canvas, run: Recording, *, show: str | Sequence[str] | None = None) -> None:
    if not run.measures:
        raise fault(None, "this run has no measures", "declare one, as in `measure total = count(cell)`, and run it")
    names = [known(name, run.measures, "measure") for name in names_of(show)] or run.measures
    panels = _panels_by_scale(canvas, {name: run.measures[name] for name in names})
    for name, ax in panels.items():
        ax.plot(run.times, run.measures[name], **run.genes.line(name))
    _finish_courses(canvas, run, panels, {})


def counts(canvas: Canvas, run: Recording) -> None:
    """How many objects there are of each type."""
    times, totals = [], []
    for index in range(len(run.times)):
        shot = run.snapshot(index)
        times.append(shot.time)
        totals.append(np.bincount(shot.kind, minlength=len(run.types)))
    ax, entries = canvas.axes(), dict[str, Artist]()
    for name, numbers in zip(run.types, np.array(totals).T, strict=True):
        if numbers.any():
            [entries[name]] = ax.plot(times, numbers, ".-" if len(times) <= 30 else "-", color=run.type_colours[name])
    ax.set_ylim(bottom=0)
    ax.locator_params("y", integer=True)
    canvas.name_axes("time", "objects")
    if entries:
        canvas.legend(entries)


def _observed(run: Recording, names: Sequence[str]) -> Iterator[tuple[float, str, Floats, Floats]]:
    """Each time and name with data along the axis, and the places and values."""
    for data in run.data:
        if (places := data.keys.get("x") or data.keys.get("index")) is not None:
            times = data.keys["time"].values
            for time in np.unique(times).tolist():
                for name in (name for name in names if name in data.values):
                    yield time, name, places.values[times == time], data.values[name].values[times == time]


def profiles(
    canvas: Canvas, run: Recording, *, show: str | Sequence[str] | None = None, time: float | None = None
) -> None:
    """The values along x, with the data over them: at the data's times, or else at a few."""
    names = run.chosen(canvas, show, _MOST_CURVES)
    observed: dict[float, list[tuple[float, str, Floats, Floats]]] = {}
    for points in _observed(run, names):
        if points[0] <= run.times[-1] + 1e-9:
            observed.setdefault(float(run.times[np.abs(run.times - points[0]).argmin()]), []).append(points)
    moves = canvas.frames > 1
    if moves or time is not None:
        shots = run.moments(canvas, time)
    elif observed:
        times = sorted(observed)
        shown = np.unique(np.linspace(0, len(times) - 1, _MOST_PANELS).round().astype(int))
        shots = [run.snapshot(run.nearest(times[k])) for k in shown]
        if len(shots) < len(times):
            canvas.note(f"{len(shots)} of the data's {len(times)} times are drawn; --time chooses another.")
    else:
        shots = run.spread(7)[-6:]
    several = len(shots) > 1 and not moves
    panels = canvas.panels(len(shots), 2.7, 1.9, x=True, y=True) if several else [canvas.axes()]
    data = [points for shot in shots for points in observed.get(shot.time, ())]
    along = [shot.along for shot in shots] + [points[2] for points in data]
    values = [shot.columns[name] for shot in shots for name in names] + [points[3] for points in data]
    (left, right), (low, high) = value_range(along), value_range(values)
    panels[0].set(xlim=(left - 0.02 * (right - left), right + 0.02 * (right - left)))
    panels[0].set(ylim=(low - 0.04 * (high - low), high + 0.04 * (high - low)))

    def fill(ax: Axes, shot: Snapshot) -> None:
        for line in list(ax.lines):
            line.remove()
        order = shot.along.argsort(kind="stable")
        look: dict[str, Any] = {"marker": "." if len(order) <= 12 else "", "rasterized": len(order) > MOST_VECTOR_MARKS}
        if len(run.axes) > 1:
            look |= {"linestyle": "", "marker": ".", "markersize": 4 if len(order) < 2000 else 1}
        for name in names:
            ax.plot(shot.along[order], shot.columns[name][order], **(run.genes.line(name) | look))
        for _, name, places, seen in observed.get(shot.time, ()):
            ax.plot(places, seen, color=run.genes[name], zorder=1.5, **_DATA)
        others = sorted({t for t, *_ in observed.get(shot.time, ()) if not np.isclose(t, shot.time)})
        span = " to ".join(dict.fromkeys(f"{t:g}" for t in others[:1] + others[-1:]))
        ax.set_title(f"time {shot.time:g}" + f" (data at {span})" * bool(others))

    for ax, shot in zip(panels, shots[-len(panels) :], strict=True):
        fill(ax, shot)
    canvas.name_axes("x" if run.axes else "index", names[0] if len(names) == 1 else "value")
    entries: dict[str, Artist] = {name: stroke(**run.genes.line(name)) for name in names}
    canvas.legend(entries | ({"data": dot(INK, **_DATA)} if data else {}))
    canvas.film = Film(np.array([shot.time for shot in shots]), lambda number: fill(panels[0], shots[number]))
