"""Reads from a run the values that a data file observes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from devlang.diagnostics import fault
from devlang.fitting import matching
from devlang.fitting.tables import repeated
from devlang.ir.fit import Observations
from devlang.ir.model import Model
from devlang.runtime.arrays import Array, Bools, Floats, Ints
from devlang.runtime.functions import slack
from devlang.runtime.recording import at_time, summary
from devlang.runtime.specification import Specification
from devlang.runtime.tables import Columns, Names
from devlang.runtime.tissue import Tissue


class _Match(NamedTuple):
    population: tuple[bytes, bytes]
    picks: Ints


def _has(model: Model, kind: str, name: str) -> bool:
    """Whether the objects of a type have a value."""
    line = [model.types[owner] for owner in (kind, *model.types[kind].ancestors)]
    formulas = [formula.name for owner in line for formula in (*owner.inputs, *owner.lets)]
    tabled = [column for owner in line for table in owner.tables for column in table.names]
    return name in (*model.types[kind].states, *formulas, *tabled, *model.space.coordinates)


def _counted_as(model: Model, kind: str, named: Collection[str]) -> str:
    """The nearest of an object's types that the data name, or "" if they name none."""
    line = [owner for owner in (kind, *model.types[kind].ancestors) if owner in named]
    return max(line, key=lambda owner: len(model.types[owner].ancestors), default="")


class Comparison:
    """A data file's observed values, the *points*, in order of time. `times` are those of the run's looks."""

    def __init__(self, model: Model, observations: Observations, spec: Specification, times: Floats) -> None:
        self.observations, self.spec, self.times = observations, spec, times
        self.names = list(observations.values)
        self.keys = {name: column.values for name, column in observations.keys.items() if name != "time"}
        table = np.array([column.values for column in observations.values.values()]).T
        row_times = observations.keys["time"].values
        order = np.argsort(row_times, kind="stable")
        ranks, self.column = np.nonzero(~np.isnan(table[order]))
        self.row = order[ranks]
        self.data = table[self.row, self.column]
        self.weights = np.array([observations.weights[name].values for name in self.names])[self.column, self.row]
        self.moment = times.searchsorted((row_times - slack(row_times))[self.row])
        self.firsts = self.moment.searchsorted(np.arange(len(times) + 1)).tolist()

        self.moves = spec.space.kind == "free"
        stored = [*spec.states, *spec.space.coordinates * self.moves]
        self.stored = {name: stored.index(name) for name in self.names if name in stored}
        self.derived = {n: spec.observed.index(n) for n in self.names if n in spec.observed and n not in stored}
        self.measured = [name for name in self.names if name not in (*self.stored, *self.derived)]
        self.has = np.array([[_has(model, kind, name) for kind in spec.types] for name in self.names])
        self.of_means = self.keys.keys() <= {"type"}
        # The group that each point is the mean over, and the one that each of the model's types belongs to.
        self.group = self.keys["type"][self.row] if "type" in self.keys else np.full(len(self.row), "")
        named = np.unique(self.group).tolist()
        self.group_of = np.array([_counted_as(model, kind, named) for kind in spec.types])
        self.plain = not (self.of_means or self.derived or self.measured or self.moves or "lineage" in self.keys)
        self._matches: dict[tuple[int, int], _Match] = {}

    def read(self, first: int, values: Floats, tissue: Tissue, lineage: Array | None, out: Floats) -> None:
        """Fill `out[1 + direction, point]` for the times from the `first`, given as [time, row, object]."""
        low, high = self.firsts[first], self.firsts[first + len(values)]
        if low == high:
            return
        if self.plain:
            # States of objects that stay where they are: one gather, which holds while the population does.
            population = tissue.kind.tobytes(), tissue.place.tobytes() if self.spec.space.coordinates else b""
            size = values[0].size // len(out)
            match = self._matches.get((first, high))
            if match is None or match.population != population:
                match = self._matches[first, high] = _Match(population, self._picks(first, values, size, tissue))
            layers = values.reshape(len(values), len(out), size).swapaxes(0, 1)
            out[:, low:high] = layers.reshape(len(out), -1).take(match.picks, 1)
            return
        for moment, now in enumerate(values, first):
            points = slice(self.firsts[moment], self.firsts[moment + 1])
            if points.start < points.stop:
                out[:, points] = self._read_one(points, at_time(tissue, self.times[moment], now), lineage)

    def _picks(self, first: int, values: Floats, size: int, tissue: Tissue) -> Ints:
        rows, picks = np.array(list(self.stored.values())), []
        for moment, now in enumerate(values, first):
            points = np.arange(self.firsts[moment], self.firsts[moment + 1])
            if len(points):
                objects = self._objects(points, tissue, now, None)
                self._refuse_lacking(points, objects, self.has[self.column[points], tissue.kind[objects]], tissue)
                picks.append((moment - first) * size + rows[self.column[points]] * tissue.n + objects)
        return np.concatenate(picks)

    def _read_one(self, span: slice, seen: Tissue, lineage: Array | None) -> Floats:
        spec, layers, column = seen.spec, 1 + seen.directions, self.column[span]
        points, found = np.arange(span.start, span.stop), np.empty((layers, len(column)))
        of_objects = ~np.isin(column, [self.names.index(name) for name in self.measured])
        objects = np.zeros(len(points), np.int64)
        if not self.of_means and of_objects.any():
            objects[of_objects] = self._objects(points[of_objects], seen, seen.v, lineage)
        if self.derived and spec.observe:
            observed = spec.observe(seen.now, seen.v, seen)
            observed = np.broadcast_to(observed, (len(observed), seen.n)).reshape(layers, len(spec.observed), seen.n)
        if self.measured and spec.measure:
            measures = summary(spec.measure, seen.now, seen).reshape(layers, -1)
        for number, name in enumerate(self.names):
            here = column == number
            if name in self.measured:
                found[:, here] = measures[:, spec.measures.index(name), None]
                continue
            values = seen.layers[:, self.stored[name]] if name in self.stored else observed[:, self.derived[name]]
            has = self.has[number, seen.kind]
            if self.of_means:
                for group in np.unique(self.group[span][here]):
                    members, wanting = has & (self.group_of == group)[seen.kind], here & (self.group[span] == group)
                    found[:, wanting] = values[:, members].sum(axis=1, keepdims=True) / max(members.sum(), 1)
                continue
            self._refuse_lacking(points[here], objects[here], has[objects[here]], seen)
            found[:, here] = values[:, objects[here]]
            if name in spec.space.coordinates:
                axis, data = spec.space.coordinates.index(name), self.data[points[here]]
                places = seen.space.coordinates(seen, seen.v)[axis, objects[here]]
                found[0, here] = data + matching.folded(places - data, seen.periods[[axis]])
        return found

    def _objects(self, points: Ints, tissue: Tissue, values: Floats, lineage: Array | None) -> Ints:
        rows, spread = np.unique(self.row[points], return_inverse=True)
        wanted = {name: column[rows] for name, column in self.keys.items()}
        time, place = self.times[self.moment[points[0]]], self.observations.span
        if "index" in wanted:
            return matching.by_label("index", wanted["index"], tissue.index, time, place)[spread]
        if "lineage" in wanted and lineage is not None:
            return matching.by_label("lineage", wanted["lineage"], lineage, time, place)[spread]
        return matching.by_place(wanted, tissue, values, time, place)[spread]

    def _refuse_lacking(self, points: Ints, objects: Ints, has: Bools, tissue: Tissue) -> None:
        if not has.all():
            name, time = self.describe(points[has.argmin()])
            message = f"at time {time:g} the data observe `{name}` in {tissue.describe(objects[has.argmin()])}"
            raise fault(self.observations.span, f"{message}, which has no such value", "empty that cell of the data")

    def describe(self, point: int) -> tuple[str, float]:
        """A point's name and time."""
        return self.names[self.column[point]], self.times[self.moment[point]]

    def columns(self, keys: Sequence[str], variants: Sequence[str], predicted: Floats) -> Columns:
        """The rows of the table of residuals; `keys` are those of all the files."""
        count, time = len(self.data), self.observations.keys["time"]

        def key(name: str) -> Array | Names:
            if name in ("lineage", "type"):
                labels, numbers = np.unique(self.keys.get(name, np.full(len(time.values), "")), return_inverse=True)
                return Names(numbers[self.row], labels.tolist())
            return self.keys[name][self.row] if name in self.keys else np.full(count, np.nan)

        return {
            "file": repeated(time.file, count),
            "variant": repeated(", ".join(variants), count),
            "time": time.values[self.row],
            **{name: key(name) for name in keys},
            "name": Names(self.column, self.names),
            "data": self.data,
            "model": predicted,
            "weight": self.weights,
            "residual": predicted - self.data,
        }
