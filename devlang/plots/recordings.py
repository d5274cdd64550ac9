"""A run as pictures need it, whether it was just computed or read from a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from devlang.diagnostics import fault
from devlang.ir.fit import Observations
from devlang.ir.model import Model
from devlang.plots.canvas import Canvas, known, names_of
from devlang.plots.style import TYPES, Palette, gene_palette
from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.lineage import joined_events, ordered_events
from devlang.runtime.meshes import mesh_axes
from devlang.runtime.rounds import Events
from devlang.runtime.tables import Names, trajectory_columns

if TYPE_CHECKING:
    from devlang.simulation.result import Result

SHAPE_COLUMNS = ("length", "parent", "site")


class Snapshot(NamedTuple):
    """The population at one time. `columns` has its coordinates and values, with NaN where a type lacks one."""

    time: float
    id: Ints
    kind: Ints
    columns: Mapping[str, Array]
    fields: Mapping[str, Floats]

    @property
    def along(self) -> Floats:
        """Where each object is on the axis: its `x`, or else its index."""
        return self.columns.get("x", np.arange(len(self.id), dtype=float))


class History(NamedTuple):
    """All the events, in order, of a run that began with objects of these `kinds`."""

    events: Events
    kinds: Ints
    end: float


@dataclass
class Recording:
    """`states` are drawn by default, and `extras` on request. `bounds` has None for an axis without ends."""

    times: Floats
    snapshot: Callable[[int], Snapshot]
    types: Sequence[str]
    states: Sequence[str]
    extras: Sequence[str]
    space: str
    axes: Sequence[str]
    model: Model | None = None
    bounds: Sequence[tuple[float, float] | None] = ()
    measures: Mapping[str, Floats] = field(default_factory=dict)
    meshes: Mapping[str, Sequence[Floats]] = field(default_factory=dict)
    data: Sequence[Observations] = ()
    history: Callable[[], History] | None = None

    def __post_init__(self) -> None:
        if not len(self.times):
            raise fault(None, "this run recorded nothing to draw", "record a time before it ends")
        self.genes = gene_palette(self.model) if self.model else Palette([*self.states, *self.extras])
        self.type_colours = Palette(self.types, TYPES)

    @cached_property
    def usual_radius(self) -> float:
        """About half the usual distance to the nearest neighbour at the end, so that cells just touch."""
        if self.space != "free" or len((last := self.snapshot(len(self.times) - 1)).id) < 2:
            return 0.5

        points = np.column_stack([last.columns[axis] for axis in self.axes])
        gaps = np.ravel(KDTree(points, balanced_tree=False).query(points[:: 1 + len(points) // 1000], [2])[0])
        return 0.55 * float(np.median(gaps[gaps > 0])) if gaps.any() else 0.5

    def chosen(self, canvas: Canvas, show: str | Sequence[str] | None, most: int, *others: str) -> list[str]:
        """The values that a caller asked for, or else the first states."""
        if asked := names_of(show):
            return [known(name, [*self.states, *self.extras, *others], "value") for name in asked]
        if len(self.states) > most:
            canvas.note(f"The first {most} of {len(self.states)} states are drawn; --show chooses others.")
        if not self.states and not others:
            raise fault(None, "this model has no states to draw", "choose the kind `counts`, `tissue` or `lineage`")
        return list(self.states[:most] or others[:1])

    def nearest(self, time: float) -> int:
        if not self.times[0] - 1e-9 <= time <= self.times[-1] + 1e-9:
            cure = f"choose a time from {self.times[0]:g} to {self.times[-1]:g}"
            raise fault(None, f"time {time:g} is outside what was recorded", cure)
        return int(np.abs(self.times - time).argmin())

    def spread(self, most: int) -> list[Snapshot]:
        """Up to `most` of the recorded times, evenly from the first to the last."""
        return [self.snapshot(k) for k in np.unique(np.linspace(len(self.times) - 1, 0, most).round().astype(int))]

    def moments(self, canvas: Canvas, time: float | None) -> list[Snapshot]:
        """The frames of a film or, for a still, the time asked for or else the last."""
        return self.spread(canvas.frames) if time is None else [self.snapshot(self.nearest(time))]


def observations(model: Model, variants: Sequence[str]) -> list[Observations]:
    return [data for data in (model.fit.data if model.fit else ()) if set(data.variants) == set(variants)]


def space_bounds(model: Model, values: Mapping[str, float]) -> list[tuple[float, float] | None]:
    """The ends of each axis. A lattice's are its first and last sites."""
    space = model.space
    if space.kind == "grid":
        return [(0, values[size] - 1) for size in space.sizes]
    if space.kind == "hex":
        return [(0, values[space.sizes[0]] - 0.5), (0, (values[space.sizes[1]] - 1) * 3**0.5 / 2)]
    return [ends and (values[ends[0]], values[ends[1]]) for ends in space.bounds]


def recording_of(result: Result) -> Recording:
    spec, blocks = result.spec, result.blocks
    places = [(block, number) for block in blocks for number in range(len(block.times))]
    extras = [name for name, column in (blocks[0].extras.items() if blocks else ()) if column.dtype.kind in "fiu"]

    def snapshot(index: int) -> Snapshot:
        block, number = places[index]
        frames = block.only(slice(number, number + 1))
        columns = {n: c for n, c in trajectory_columns(spec, [frames], extras).items() if not isinstance(c, Names)}
        fields = {name: meshes[0] for name, meshes in frames.fields.items()}
        return Snapshot(float(frames.times[0]), block.id, block.kind, columns, fields)

    def history() -> History:
        none = np.arange(0)
        events = ordered_events(joined_events(result.event_blocks or [Events(0.0, 0, 0, none, none, 0, none, none)]))
        kinds = np.zeros(result.start_count, np.int64)
        # A start object has the type that it had at its first event or, if it had none, at the end.
        for ids, found in ((blocks[-1].id, blocks[-1].kind), (events.id[::-1], events.kind[::-1])):
            kinds[ids[ids < len(kinds)]] = found[ids < len(kinds)]
        return History(events, kinds, result.end)

    meshes = {entry.name: mesh_axes(spec, result.setup.p, entry.name) for entry in spec.fields}
    measures = np.concatenate([np.empty((0, len(spec.measures))), *(block.measures for block in blocks)])
    return Recording(
        result.times,
        snapshot,
        spec.types,
        spec.states,
        [name for name in extras if name in result.extras],
        spec.space.kind,
        spec.space.coordinates,
        result.model,
        space_bounds(result.model, result.setup.p),
        dict(zip(spec.measures, measures.T, strict=True)),
        meshes,
        observations(result.model, result.setup.variants),
        history if result.wants_events else None,
    )


def by_object(shots: Sequence[Snapshot], values: Sequence[Array]) -> Floats:
    """The values at each time as one curve: an object's after another's, with a gap between them."""
    ids = np.concatenate([shot.id for shot in shots])
    order = ids.argsort(kind="stable")
    return np.insert(np.concatenate(values, dtype=float)[order], np.flatnonzero(np.diff(ids[order])) + 1, np.nan)


def value_range(arrays: Sequence[Array]) -> tuple[float, float]:
    """The least and greatest of all the values that there are, widened if they are the same."""
    low = min(float(np.fmin.reduce(array, axis=None, dtype=float, initial=np.inf)) for array in arrays)
    high = max(float(np.fmax.reduce(array, axis=None, dtype=float, initial=-np.inf)) for array in arrays)
    if low > high:
        return 0.0, 1.0
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        return min(low, 0.0), max(high, 0.0) + (low == 0)
    return low, high
