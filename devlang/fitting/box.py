"""The free parameters: their bounds, their natural sizes, and where to start a search."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from devlang.diagnostics import ModelError, fault
from devlang.fitting.cost import Cost
from devlang.fitting.domains import WHOLE, domain_of
from devlang.fitting.ranges import range_of, value_ranges
from devlang.ir.fit import Free
from devlang.ir.model import Connection, Model, Synthesis
from devlang.runtime.arrays import Floats, Ints

_LEAST = {"positive": 1e-300, "nonnegative": 0.0, "count": 0.0, "size": 1.0}
# In scales: the standard deviation of a new weight, and of a shake.
_SPREAD, _SHAKE = 2.0, 1.5


class _Drive(NamedTuple):
    """One gene's u = h + T · columns: `fixed` + `means` · the free entries at `places`, at typical values."""

    places: Ints
    means: Floats
    fixed: float


class Box:
    """A *point* has each free value, or its logarithm where the range is `log`.

    `scale` is a change of each that matters at the start. With `fresh`, nothing here depends on the file's free values.
    """

    def __init__(self, cost: Cost, free: list[Free], fresh: bool) -> None:
        model, values = cost.model, cost.constants()
        self.addresses = [entry.address for entry in free]
        self.logarithmic = np.array([entry.logarithmic for entry in free])
        domains = [domain_of(model, address) for address in self.addresses]
        self.whole = np.array([domain in WHOLE for domain in domains])
        self.limits = np.array([_limits(e, d, values) for e, d in zip(free, domains, strict=True)]).T
        self.low, self.high = map(self.point, self.limits)
        own = cost.compiler.parameters.bind()
        self.written = np.array([own[address] for address in self.addresses])
        self.own = self.point(np.clip(self.written, *self.limits))
        self.connections = {c.address: c for c in _connections(model) if c.address in self.addresses}

        self.bounded = np.isfinite(self.high - self.low)
        guess = np.ones(len(free)) if fresh else self.own
        self.centre = np.clip(guess, self.low, self.high)
        self.centre[self.bounded] = (self.low[self.bounded] + self.high[self.bounded]) / 2
        self.scale = np.where(self.bounded, (self.high - self.low) / 2, np.abs(self.centre) + (self.centre == 0))
        self.scale = np.where(self.logarithmic, np.minimum(self.scale, 1.0), self.scale)
        self.in_drive = np.zeros(len(free), bool)
        self.drives: list[_Drive] = []
        self._size_drives(cost, fresh)
        genes = _genes(model)
        owners = [genes.get(address, f" {address}") for address in self.addresses]
        self.groups = {one: np.array([owner == one for owner in owners]) for one in owners}

    def _size_drives(self, cost: Cost, fresh: bool) -> None:
        """A sigmoid answers only where u is of order 1, so a weight's size is 1 over its regulator's."""
        place = {address: k for k, address in enumerate(self.addresses) if not self.logarithmic[k]}
        sums = list(_sums(cost.model))
        free = [place[a] for bias, row in sums for a in (bias, *(c.address for c in row)) if a in place]
        self.in_drive[free] = True
        self.centre[free] = np.clip(0.0, self.low[free], self.high[free])
        usual = self.trial(self.centre if fresh else self.own)
        self.ranges, self.usual_work = value_ranges(cost, usual)
        values = cost.constants()
        with suppress(ModelError):
            values = cost.constants(usual)
        for bias, row in sums:
            sizes = {c.address: range_of(c.column, self.ranges) for c in row}
            means = {address: size.mean for address, size in sizes.items()} | ({bias: 1.0} if bias else {})
            for address in means.keys() & place.keys():
                k, most = place[address], sizes[address].most if address in sizes else 1.0
                self.scale[k] = min(1 / most, (self.high[k] - self.low[k]) / 2)
            own = [address for address in means if address in place]
            if bias and own:
                fixed = sum(values[address] * mean for address, mean in means.items() if address not in place)
                self.drives.append(_Drive(np.array([place[a] for a in own]), np.array([means[a] for a in own]), fixed))

    def point(self, values: Floats) -> Floats:
        return np.log(values, out=values.copy(), where=self.logarithmic)

    def values(self, point: Floats) -> Floats:
        values: Floats = np.exp(point, out=point.copy(), where=self.logarithmic).clip(*self.limits)
        return np.rint(values, out=values, where=self.whole)

    def trial(self, point: Floats) -> dict[str, float]:
        return dict(zip(self.addresses, self.values(point).tolist(), strict=True))

    def scale_at(self, point: Floats) -> Floats:
        """Where only a start value gave the scale, it grows with the value."""
        return np.where(self.bounded | self.in_drive, self.scale, np.maximum(self.scale, np.abs(point)))

    def slopes(self, point: Floats) -> Floats:
        """How much each value changes along one scale of the point."""
        return np.where(self.logarithmic, self.values(point), 1.0) * self.scale_at(point)

    def room(self, point: Floats) -> Floats:
        """How many scales away the nearer bound is."""
        room: Floats = np.minimum(point - self.low, self.high - point) / self.scale_at(point)
        return room

    def drawn(self, random: np.random.Generator) -> Floats:
        """A point anywhere within the bounds, except that no gene starts saturated."""
        count = len(self.addresses)
        normal, share = random.normal(size=count), random.random(count)
        point = np.where(self.centre == 0, normal, self.centre * np.exp(normal))
        point[self.bounded] = self.low[self.bounded] + (share * (self.high - self.low))[self.bounded]
        point = np.where(self.in_drive, self.centre + _SPREAD * self.scale * normal, point)
        # Move each row the least that puts its u near 0 for typical regulators.
        for places, means, fixed in self.drives:
            pull = means * self.scale[places] ** 2
            if pull.any():
                point[places] -= pull * (fixed + means @ point[places] - random.normal(-0.5, 0.5)) / (means @ pull)
        return self._mirrored(point)

    def shaken(self, point: Floats, random: np.random.Generator) -> Floats:
        return self._mirrored(point + _SHAKE * self.scale_at(point) * random.normal(size=len(point)))

    def _mirrored(self, point: Floats) -> Floats:
        """Mirrored at the bounds, since a search is slow to leave one."""
        point = np.where(point < self.low, 2 * self.low - point, np.minimum(point, 2 * self.high - point))
        return point.clip(self.low, self.high)


def _limits(entry: Free, domain: str, values: dict[str, float]) -> tuple[float, float]:
    low, high = (values[end] for end in entry.bounds) if entry.bounds else (-np.inf, np.inf)
    if entry.logarithmic and low <= 0:
        raise fault(entry.span, f"a `log` range cannot start at {low:g}", "start it above 0, or remove `log`")
    low = max(low, _LEAST.get(domain, -np.inf))
    if domain in WHOLE:
        low, high = np.ceil(low), np.floor(high)
    if not low < high:
        message = f"the range of `{entry.address}` leaves it no values to choose from"
        raise fault(entry.span, message, "widen the range, with its smaller end first")
    return low, high


def _syntheses(model: Model) -> Iterator[Synthesis]:
    for rule in model.rules.values():
        yield from (rule.synthesis, *(output.synthesis for output in rule.outputs))


def _connections(model: Model) -> Iterator[Connection]:
    yield from (connection for part in _syntheses(model) for connection in (*part.T, *part.T_off))
    yield from (connection for force in model.forces.values() for _, connection in force.Q)


def _sums(model: Model) -> Iterator[tuple[str | None, list[Connection]]]:
    """The `h` and the connections of each row that feeds a sigmoid. A two-object rule's row has no `h`."""
    binding = {state for part in _syntheses(model) for state in part.K}
    for part in _syntheses(model):
        for target in dict.fromkeys([*part.h, *(connection.target for connection in part.T)]):
            if target not in binding:
                yield part.h.get(target), [connection for connection in part.T if connection.target == target]


def _genes(model: Model) -> dict[str, str]:
    """The state that each entry belongs to."""
    fields = [field for part in _syntheses(model) for field in (part.h, part.R, part.K, part.m)]
    fields += [field for kind in model.types.values() for field in (kind.decay, kind.tau)]
    fields += [field for rule in model.rules.values() for field in (rule.D, *(output.U for output in rule.outputs))]
    entries = {address: state for field in fields for state, address in field.items()}
    return entries | {connection.address: connection.target for connection in _connections(model)}
