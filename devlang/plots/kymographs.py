"""Space-time plots: the axis across, time downward, and a line where objects divide."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from devlang.diagnostics import fault
from devlang.plots.canvas import Canvas
from devlang.plots.colouring import colourings
from devlang.plots.layouts import widths_along
from devlang.plots.recordings import Recording, Snapshot, by_object, value_range
from devlang.plots.style import INK, label
from devlang.runtime.arrays import Floats, Ints

_COLUMNS, _MOST_ROWS = 1500, 600
_MOST_OUTLINED = 130


def spacetime(canvas: Canvas, run: Recording, *, show: str | Sequence[str] | None = None) -> None:
    if len(run.axes) > 1:
        raise fault(None, "a space-time plot needs a space of one dimension", "write a `tissue` to a `.gif` instead")
    shots = run.spread(_MOST_ROWS)
    spans = [shot.along + np.outer([-0.5, 0.5], widths_along(run, shot)) for shot in shots]
    ends = run.bounds[0] if run.space == "free" and run.model and run.model.space.periodic[0] else None
    left, right = ends or value_range(spans)
    columns, rows = np.linspace(left, right, _COLUMNS + 1), _row_edges(run, shots)
    places = (columns[1:] + columns[:-1]) / 2
    owners = [_owners_around(span, places, right - left) if ends else _owners(span, places) for span in spans]
    tracked = run.space == "free" and max(len(shot.id) for shot in shots) <= _MOST_OUTLINED
    chosen = colourings(canvas, run, show, shots, 4, both=True)
    size = (5.5, 4.2) if len(chosen) == 1 else (3.7, 3.0)
    panels = canvas.panels(len(chosen), *size, across=2 if len(chosen) == 4 else 3, x=True, y=True)
    for ax, colouring in zip(panels, chosen, strict=True):
        pixels = [np.vstack([colouring.of(shot), np.ones(4)])[row] for shot, row in zip(shots, owners, strict=True)]
        ax.pcolorfast(columns, rows, (255 * np.array(pixels)).round().astype(np.uint8))
        ax.set(xlim=(left, right), ylim=(rows[-1], rows[0]))
        if tracked:
            _tracks(canvas, ax, shots, right - left)
        elif run.space != "free":
            _outline(canvas, ax, shots, spans, rows)
        ax.set_title(label(colouring.name) * (len(chosen) > 1))
        colouring.explain(canvas, ax, titled=len(chosen) > 1)
    if run.space != "stretch" and run.space != "free":
        panels[0].locator_params("x", integer=True, min_n_ticks=1)
    canvas.name_axes("x" if run.axes else "index", "time")


def _owners(span: Floats, places: Floats) -> Ints:
    """The object at each place, or -1."""
    order = np.append(span[0].argsort(), -1)
    found = order[span[0, order[:-1]].searchsorted(places, "right") - 1]
    return np.where(places <= np.append(span[1], -np.inf)[found], found, -1)


def _owners_around(span: Floats, places: Floats, period: float) -> Ints:
    """What reaches past one end of a periodic axis comes in at the other."""
    found = _owners(np.hstack([span - period, span, span + period]), places)
    return np.where(found < 0, found, found % max(span.shape[1], 1))


def _row_edges(run: Recording, shots: Sequence[Snapshot]) -> Floats:
    """Rows meet halfway between their times or, where the births between them came at one moment, there."""
    times = np.array([shot.time for shot in shots])
    edges = (times[1:] + times[:-1]) / 2
    if run.history:
        events = run.history().events
        births = np.unique(events.time[(events.new_id != events.id) & (events.new_id >= 0)])
        firsts = births.searchsorted(times, "right")
        alone = np.flatnonzero(np.diff(firsts) == 1)
        edges[alone] = births[firsts[alone]]
    last = times[-1] + (times[-1] - times[-2]) / 2 if len(times) > 1 else times[0] + 1
    return np.concatenate([times[:1], edges, [last]])


def _outline(canvas: Canvas, ax: Axes, shots: Sequence[Snapshot], spans: Sequence[Floats], rows: Floats) -> None:
    # More walls than this would pale the colours.
    widest = _MOST_OUTLINED // (1 if len(canvas.all_axes) == 1 else 3)
    walls, births, newest = list[Floats](), list[Floats](), shots[0].id.max(initial=-1)
    for shot, span, top, bottom in zip(shots, spans, rows, rows[1:], strict=False):
        born, newest = span[:, shot.id > newest], shot.id.max(initial=newest)
        births.append(np.vstack([born, np.full((2, born.shape[1]), top)]))
        sides = span[0] if len(shot.id) <= widest else np.empty(0)
        walls.append(np.vstack([sides, sides, np.full(len(sides), top), np.full(len(sides), bottom)]))
    crowd, dividing = max(len(shot.id) for shot in shots), any(part.size for part in births)
    if dividing:
        _lines(ax, walls, "white", 0.3)
    if dividing and crowd <= 10 * _MOST_OUTLINED:
        _lines(ax, births, INK, 0.7)
        canvas.note("A black line lies over the daughters of each division.")


def _tracks(canvas: Canvas, ax: Axes, shots: Sequence[Snapshot], width: float) -> None:
    x = by_object(shots, [shot.along for shot in shots])
    times = by_object(shots, [np.full(len(shot.id), shot.time) for shot in shots])
    wraps = np.flatnonzero(np.abs(np.diff(x)) > width / 2) + 1
    ax.plot(np.insert(x, wraps, np.nan), np.insert(times, wraps, np.nan), color=INK, linewidth=0.6)
    canvas.note("A black line follows each object's centre.")


def _lines(ax: Axes, parts: Sequence[Floats], colour: str, width: float) -> None:
    """Each part has the rows x0, x1, y0 and y1."""
    x, y = (np.insert(ends, 2, np.nan, axis=0).T.ravel() for ends in np.split(np.hstack(parts), 2))
    ax.plot(x, y, color=colour, linewidth=width, solid_capstyle="butt")
