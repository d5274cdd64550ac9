"""Who is whose neighbour. Values of pairs have the pairs on their last axis, grouped by object."""

from functools import cached_property
from typing import Any

import numpy as np

from devlang.runtime.arrays import Array, Floats, Ints

# From this many objects, slices are quicker than picking.
_SLICED_FROM = 500


class Links:
    """Object i's neighbours are `others[starts[i] : starts[i + 1]]`."""

    def __init__(self, starts: Ints, others: Array, weights: Floats | None = None) -> None:
        self.starts, self.others, self.n = starts, others, len(starts) - 1
        self.pair_weights = weights

    @classmethod
    def of_pairs(cls, n: int, owners: Array, others: Array, weights: Floats | None = None) -> Links:
        keys = owners.astype(np.int64) << 32 | others
        starts = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=n))])
        return Links(starts, np.sort(keys).astype(np.int32), None if weights is None else weights[keys.argsort()])

    @property
    def weights(self) -> Floats | None:
        """The weights as a kernel reads them."""
        return self.pair_weights

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(self.n), np.diff(self.starts))

    def own(self, values: Any) -> Any:
        return self._at(values, self.owners)

    def other(self, values: Any) -> Any:
        return self._at(values, self.others)

    def _at(self, values: Any, objects: Array) -> Any:
        return np.take(values, objects, axis=-1) if np.shape(values)[-1:] == (self.n,) else values

    def each(self, values: Any) -> Any:
        """The pairs' values, not reduced."""
        return values

    def sum(self, values: Any) -> Floats:
        return self._reduce(np.add, values, 0.0)

    def min(self, values: Any) -> Floats:
        return self._reduce(np.minimum, values, np.inf)

    def max(self, values: Any) -> Floats:
        return self._reduce(np.maximum, values, -np.inf)

    @cached_property
    def _with_neighbours(self) -> Ints:
        return np.flatnonzero(np.diff(self.starts))

    def _reduce(self, operation: np.ufunc, values: Any, empty: float) -> Floats:
        rows, some = np.shape(values)[:-1], self._with_neighbours
        result = np.full((*rows, self.n), empty)
        if len(some):
            reduced = operation.reduceat(np.broadcast_to(values, (*rows, len(self.others))), self.starts[some], axis=-1)
            result[..., some if len(some) < self.n else slice(None)] = reduced
        return result

    def exchange(self, values: Floats) -> Floats:
        """Σⱼ wᵢⱼ (vⱼ − vᵢ)"""
        flux = self.other(values) - self.own(values)
        return self.sum(flux if self.pair_weights is None else self.pair_weights * flux)


class Stencil(Links):
    """Each object has a few slots for neighbours: `table[slot, object]` is the neighbour, or the object itself."""

    def __init__(self, table: Ints, weights: Floats | None = None) -> None:
        self.table, self.slot_weights, self.n = table, weights, table.shape[1]

    @property
    def weights(self) -> Floats | None:
        return self.slot_weights

    def weighted(self, weights: Floats) -> Stencil:
        twin = type(self)(self.table, weights)
        vars(twin).update(runs=self.runs, first_runs=self.first_runs)
        return twin

    def between(self, objects: slice) -> Stencil:
        """Of some objects; those at the ends lose their neighbours outside."""
        table, own = self.table[:, objects] - objects.start, np.arange(objects.stop - objects.start)
        weights = None if self.slot_weights is None else self.slot_weights[:, objects]
        return type(self)(np.where((table >= 0) & (table < len(own)), table, own), weights)

    @cached_property
    def _filled(self) -> Array:
        return (self.table != np.arange(self.n)).T  # type: ignore[no-any-return]

    @cached_property
    def starts(self) -> Ints:  # type: ignore[override]
        return np.concatenate([[0], np.cumsum(self._filled.sum(axis=1))])

    @cached_property
    def others(self) -> Array:  # type: ignore[override]
        return self.table.T[self._filled]

    @cached_property
    def pair_weights(self) -> Floats | None:  # type: ignore[override]
        return None if self.slot_weights is None else self.slot_weights.T[self._filled]

    @cached_property
    def runs(self) -> Ints:
        """Stretches over which each slot's shift stays the same: rows of (first object, shifts), then (n, …)."""
        shifts = self.table - np.arange(self.n)
        changes = np.ones(self.n + 1, bool)
        changes[1 : self.n] = (shifts[:, 1:] != shifts[:, :-1]).any(axis=0)
        firsts = changes.nonzero()[0]
        runs = np.zeros((len(firsts), len(shifts) + 1), np.int64)
        runs[:, 0], runs[:-1, 1:] = firsts, shifts[:, firsts[:-1]].T
        return runs

    @cached_property
    def span(self) -> int:
        return int(np.abs(self.runs[:, 1:]).max())

    @cached_property
    def first_runs(self) -> Ints:
        """The run that every eighth object is in."""
        return self.runs[:, 0].searchsorted(np.arange(0, self.n, 8), "right") - 1

    @cached_property
    def _conductances(self) -> list[tuple[int, Floats]] | None:
        """If neighbours are mutual, and at only a few distances along: each, with who has a neighbour there."""
        shifts = self.table - np.arange(self.n)
        distances = np.unique(self.runs[:, 1:])
        forward = [(shift, (shifts == shift).sum(axis=0)[:-shift]) for shift in distances[distances > 0].tolist()]
        mutual = all(np.array_equal(ahead, (shifts == -shift).sum(axis=0)[shift:]) for shift, ahead in forward)
        suits = mutual and np.array_equal(distances, -distances[::-1]) and len(forward) <= len(shifts)
        return [(shift, 1.0 * ahead) for shift, ahead in forward] if suits else None

    def exchange(self, values: Floats) -> Floats:
        net = np.zeros(values.shape)
        if self.n > _SLICED_FROM and self.slot_weights is None and self._conductances is not None:
            for shift, conductance in self._conductances:
                flux = values[..., shift:] - values[..., :-shift]
                flux *= conductance
                net[..., :-shift] += flux
                net[..., shift:] -= flux
            return net
        for slot, others in enumerate(self.table):
            flux = values.take(others, -1) - values
            net += flux if self.slot_weights is None else self.slot_weights[slot] * flux
        return net


class Chain(Stencil):
    """Both sides of each object of a line, where slices are much quicker than picking."""

    @cached_property
    def runs(self) -> Ints:
        n = self.n
        return np.array([[0, 0, 1], [1, -1, 1], [n - 1, -1, 0], [n, 0, 0]]) if n > 2 else super().runs

    def exchange(self, values: Floats) -> Floats:
        flat, rises = values.reshape(-1), np.empty(values.size + 1)
        np.subtract(flat[1:], flat[:-1], out=rises[1:-1])
        rises[:: max(self.n, 1)] = 0.0
        if self.slot_weights is None:
            return (rises[1:] - rises[:-1]).reshape(values.shape)
        left, right = self.slot_weights
        return right * rises[1:].reshape(values.shape) - left * rises[:-1].reshape(values.shape)  # type: ignore[no-any-return]
