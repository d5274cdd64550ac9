"""Turns what a run passes through into frames, measures and events, and hands them to whoever keeps them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from devlang.runtime.addresses import closest
from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.lineage import Labels, joined_events, ordered_events
from devlang.runtime.rounds import Events
from devlang.runtime.schedule import distinct_times
from devlang.runtime.specification import Derived, Specification
from devlang.runtime.stepper import confine
from devlang.runtime.tissue import Tissue

BUILT_IN_COLUMNS = ("age", "generation", "lineage", "index")
# What a picture needs besides the coordinates. It is always in the frames, and in the table only on request.
_GEOMETRY = {"stretch": ["length"], "tree": ["parent"], "graph": ["site"]}


class Frames(NamedTuple):
    """One population at some times."""

    times: Floats
    id: Ints
    kind: Ints
    coordinates: Floats  # [axis, object], or [time, axis, object] where objects move
    states: Floats  # [time, state, object]
    extras: dict[str, Array]  # each [time, object], or [object]
    measures: Floats  # [time, measure]
    fields: dict[str, Floats]  # each [time, mesh point along x, …]

    def only(self, chosen: Array | slice) -> Frames:
        """Some of the times."""
        return Frames(
            self.times[chosen],
            self.id,
            self.kind,
            self.coordinates[chosen] if self.coordinates.ndim == 3 else self.coordinates,
            self.states[chosen],
            {name: column[chosen] if column.ndim == 2 else column for name, column in self.extras.items()},
            self.measures[chosen],
            {name: meshes[chosen] for name, meshes in self.fields.items()},
        )


class Keeper(Protocol):
    wants_events: bool

    def add_frames(self, frames: Frames) -> None: ...

    def add_events(self, events: Events) -> None: ...


# Looks at the tissue at a time; the first argument counts the probed times from 0, and is -1 for the end.
Probe = Callable[[int, float, Tissue], None]


def at_time(tissue: Tissue, time: float, values: Floats) -> Tissue:
    """The tissue as an observer sees it. Whatever that looks up leaves the run's own lists alone."""
    if len(tissue.space.walls):  # a step ends on a wall, but may go a little beyond it on the way
        values = values.copy()
        confine(values.reshape(-1), tissue.moving_rows.start, tissue.space.walls, tissue.n)
    seen = tissue.view(v=values, now=time, phase=-1.0, found=dict(tissue.found))
    seen.space.keep_up(seen)
    return seen


def summary(function: Derived, time: float, tissue: Tissue) -> Floats:
    """The rows of a function that has no subject."""
    return function(time, tissue.v, tissue)[:, 0]


class Recorder:
    """`times` are the `recorded` and the `probed` together; the run delivers them in order."""

    def __init__(
        self,
        spec: Specification,
        recorded: Floats,
        keepers: Sequence[Keeper] = (),
        extras: Sequence[str] = (),
        probed: Floats | None = None,
        probe: Probe | None = None,
        wants_end: bool = False,
    ) -> None:
        self.spec, self.keepers, self.probe, self.wants_end = spec, keepers, probe, wants_end
        self.times, self.done, self.last = recorded, 0, -np.inf
        self.probes: dict[int, list[int]] = {}
        if probed is not None:
            self.times = distinct_times(np.concatenate([recorded, probed]))
            self.recorded = np.zeros(len(self.times), bool)
            self.recorded[self.times.searchsorted(recorded - slack(recorded))] = True
            for number, place in enumerate(self.times.searchsorted(probed - slack(probed)).tolist()):
                self.probes.setdefault(place, []).append(number)
        for name in extras:
            _check_extra(spec, name)
        self.extras = list(dict.fromkeys([*extras, *_GEOMETRY.get(spec.space.kind, ())]))
        self.labels = Labels() if "lineage" in extras else None
        self.unlabelled: list[Events] = []
        self.observe_fields: Callable[[Tissue, float], dict[str, Floats]] | None = None
        self.wants_events = self.labels is not None or any(keeper.wants_events for keeper in keepers)

    def due(self, before: float) -> Floats:
        return self.times[self.done : self.times.searchsorted(before)]

    def note(self, events: Events) -> None:
        if self.labels:
            self.unlabelled.append(events)
        for keeper in self.keepers:
            if keeper.wants_events:
                keeper.add_events(events)

    def take(self, values: Floats, tissue: Tissue) -> None:
        """The next few times, as [time, row, object]."""
        first, self.done = self.done, self.done + len(values)
        for place in range(first, self.done) if self.probe else ():
            for number in self.probes.get(place, ()):
                self._probe(number, self.times[place], tissue, values[place - first])
        times = self.times[first : self.done]
        if self.probes and not (wanted := self.recorded[first : self.done]).all():
            times, values = times[wanted], values[wanted]
        if len(times):
            self._keep(times, values, tissue)

    def hold(self, before: float, tissue: Tissue) -> None:
        """All times before a moment, through which the tissue stays as it is."""
        if count := len(self.due(before)):
            values = tissue.v[None].copy()
            self.take(values if count == 1 else np.broadcast_to(values, (count, *tissue.v.shape)), tissue)

    def finish(self, end: float, tissue: Tissue, stopped: bool) -> None:
        """A run that `stop when` ends is recorded at that moment too."""
        self.hold(end + 2 * slack(end), tissue)
        if stopped and self.last < end - 2 * slack(end):
            self._keep(np.array([end]), tissue.v[None].copy(), tissue)
        if self.wants_end:
            self._probe(-1, end, tissue, tissue.v)

    def _probe(self, number: int, time: float, tissue: Tissue, values: Floats) -> None:
        assert self.probe is not None
        seen = at_time(tissue, time, values)
        if self.observe_fields:
            self.observe_fields(seen, time)
        if self.labels:
            seen.lineage = self.lineage(tissue)
        self.probe(number, time, seen)

    def _keep(self, times: Floats, values: Floats, tissue: Tissue) -> None:
        self.last, spec = times[-1], self.spec
        if not self.keepers:
            return
        observed = [name for name in self.extras if name in spec.observed]
        seen = (
            [at_time(tissue, t, v) for t, v in zip(times, values, strict=True)]
            if observed or spec.measure or spec.fields
            else []
        )
        meshes = [self.observe_fields(view, view.now) for view in seen] if self.observe_fields else []
        extras = {name: self._built_in(name, times, tissue) for name in self.extras if name not in observed}
        if observed and spec.observe:
            rows = np.array(
                [
                    spec.observe(view.now, view.v, view)[[spec.observed.index(name) for name in observed]]
                    for view in seen
                ]
            )
            extras |= {name: rows[:, number] for number, name in enumerate(observed)}
        measures = (
            np.array([summary(spec.measure, view.now, view) for view in seen])
            if spec.measure
            else np.empty((len(times), 0))
        )
        frames = Frames(
            times,
            tissue.id,
            tissue.kind,
            tissue.space.coordinates(tissue, values),
            values[:, : len(spec.states)],
            {name: extras[name] for name in self.extras},
            measures,
            {field.name: np.array([mesh[field.name] for mesh in meshes]) for field in spec.fields},
        )
        for keeper in self.keepers:
            keeper.add_frames(frames)

    def _built_in(self, name: str, times: Floats, tissue: Tissue) -> Array:
        if name == "age":
            return np.maximum(  # type: ignore[no-any-return]
                times[:, None] - tissue.born, np.minimum(times[:, None] - tissue.born + slack(times[:, None]), 0)
            )
        if name == "lineage":
            return self.lineage(tissue)
        if name == "parent":
            return np.where(tissue.up >= 0, tissue.id[tissue.up], -1)
        return getattr(tissue, name)  # type: ignore[no-any-return]

    def lineage(self, tissue: Tissue) -> Array:
        assert self.labels is not None
        if self.unlabelled:
            self.labels.follow(ordered_events(joined_events(self.unlabelled)))
            self.unlabelled = []
        return self.labels.of(tissue.id)


def _check_extra(spec: Specification, name: str) -> None:
    known = [*spec.observed, *BUILT_IN_COLUMNS, *_GEOMETRY.get(spec.space.kind, ())]
    if name not in known:
        close = closest(name, known)
        cure = f"did you mean `{close}`?" if close else "choose from " + ", ".join(known)
        in_already = name in (*spec.states, *spec.space.coordinates)
        raise RunError(
            f"`{name}` is already a column" if in_already else f"there is no column `{name}` to add", cure, ("call", "")
        )
