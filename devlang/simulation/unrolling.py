"""Writes a rule's expressions out for each object of a configuration, as formulas on a network's nodes."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from devlang.diagnostics import Span, fault
from devlang.ir.dependencies import Dependencies
from devlang.ir.expressions import DISTANCE, TIME, Aggregate, Draw, Expression, Name
from devlang.ir.model import Clamp, Coupling, Rule
from devlang.ir.network import Postfix, Step, check_size
from devlang.networks.flattening import At, Expansion, flatten
from devlang.runtime.arrays import Array, Bools
from devlang.simulation.snapshot import Snapshot

Site = tuple[int, str]  # an object's index, and a state


class Place(NamedTuple):
    own: int
    other: int = -1
    coupling: str | None = None


class Unroller:
    """A node for each of `states` in each of `objects`. Whatever is not computed from nodes keeps its value."""

    def __init__(
        self, seen: Snapshot, rule: Rule, objects: Sequence[int], states: Sequence[str], values: Mapping[str, float]
    ) -> None:
        check_size(len(objects) * len(states), 2, rule.span)
        self.seen, self.rule, self.values, self.model = seen, rule, values, seen.model
        self.types, self.dependencies = seen.types, Dependencies(seen.model)
        ordered = [state for state in self.model.states if state in states]
        sites = [(index, state) for index in objects for state in ordered]
        self.positions = {site: position for position, site in enumerate(sites)}
        self.names = [f"{state}_{index}" if len(objects) > 1 else state for index, state in sites]
        self.states = set(states)
        self.scales: dict[Site, float] = {}  # what a node's 1 stands for
        self.held: dict[Site, float] = {}
        self.delays_dropped = False
        self._neighbours: dict[tuple[str, str], Mapping[int, list[tuple[int, float]]]] = {}
        self._distances: dict[str, dict[tuple[int, int], float]] = {}
        self._constants: dict[Expression, Array | None] = {}

    def of_type(self, name: str) -> Bools:
        return np.isin(self.types, self.model.families[name])

    def hold(self, clamps: Sequence[Clamp]) -> None:
        """Note the sites that are clamped at this time."""
        for clamp in clamps:
            periods = [self.values[start] <= self.seen.time < self.values[end] for start, end in clamp.during]
            if clamp.name in self.states and (any(periods) or not periods):
                where = self.seen.evaluate(clamp.where, self.rule.subject) if clamp.where else np.ones(len(self.types))
                for index in np.flatnonzero(where).tolist():
                    self.held[index, clamp.name] = float(self.seen.values[clamp.name][index])

    def formula(self, expression: Expression, index: int, span: Span) -> tuple[tuple[int, ...], Postfix]:
        return flatten(expression, Place(index), self._meaning, self.values, self.model.functions, span)

    def _meaning(self, part: Expression, place: Place) -> Expansion[Place]:
        if isinstance(part, Aggregate):
            return Expansion(self._aggregate(part, place))
        if isinstance(part, Draw):
            raise fault(
                self.rule.span, f"`{self.rule.name}` has a random draw", "a network is deterministic: remove it"
            )
        if part == DISTANCE:
            return Expansion([("number", self._distance(place))])
        assert isinstance(part, Name)
        index, name = (place.other, replace(part, other=False)) if part.other else (place.own, part)
        self.delays_dropped |= name.role == "delayed"
        site = (index, name.name)
        if name.role in ("state", "delayed") and site in self.held:
            return Expansion([("number", self.held[site])])
        if name.role in ("state", "delayed") and site in self.positions:
            scale = self.scales.get(site, 1)
            return Expansion(
                [self.positions[site], ("number", scale), ("*", 2)] if scale != 1 else [self.positions[site]]
            )
        if (constant := self._constant(name)) is not None:
            return Expansion([("number", float(constant[index]))])
        return Expansion([At(self.dependencies.formulas[name].expression, Place(index))])

    def _distance(self, place: Place) -> float:
        """It is the Λ of a coupling that has the same pairs and `distance` for its formula."""
        name, couplings = place.coupling, self.model.couplings
        if name is None:
            cure = "declare `coupling far = 1 within 3`, and aggregate `via far`"
            raise fault(self.rule.span, "an aggregate over `all` has no `distance`", cure)
        if name not in self._distances:
            ruler = Coupling(name, DISTANCE, couplings[name].within if name in couplings else "", span=self.rule.span)
            pairs = replace(self.seen, model=replace(self.model, couplings={**couplings, name: ruler})).neighbours(name)
            self._distances[name] = {(i, j): length for i, j, length in zip(*(c.tolist() for c in pairs), strict=True)}
        return self._distances[name][place.own, place.other]

    def _constant(self, name: Name) -> Array | None:
        """A name's value in each object; None for a let that is to be written out."""
        if name not in self._constants:
            reads = self.dependencies.reached(name)
            varies = any(
                isinstance(p, Name) and p.role in ("state", "delayed") and p.name in self.states for p in reads
            )
            if name.role == "local" or (name.role == "let" and varies):
                self._constants[name] = None
            elif name.role in ("field", "gradient"):
                self._constants[name] = self.seen.evaluate(name, self.rule.subject)
            else:
                value = self.seen.time if name == TIME else self.seen.values[name.name]
                self._constants[name] = np.broadcast_to(value, len(self.types))
        return self._constants[name]

    def _aggregate(self, aggregate: Aggregate, place: Place) -> list[Step | At[Place]]:
        pairs, how = self._others(aggregate, place.own), aggregate.how
        total = sum(weight for _, weight in pairs)
        if not pairs or (how == "mean" and not total):
            return [("number", 0)]
        parts: list[Step | At[Place]] = []
        for number, (other, weight) in enumerate(pairs):
            parts.append(At(aggregate.body, Place(place.own, other, aggregate.coupling)))
            if how in ("min", "max"):
                parts += [(how, 2)] * bool(number)
            elif how == "count":
                parts += [("number", 0), ("!=", 2)]
            elif weight != 1:
                parts += [("number", weight), ("*", 2)]
        parts += [("+", len(pairs))] * (how not in ("min", "max") and len(pairs) > 1)
        return [*parts, ("number", total), ("reciprocal", 1), ("*", 2)] if how == "mean" else parts

    def _others(self, aggregate: Aggregate, index: int) -> list[tuple[int, float]]:
        """The objects that an aggregate ranges over, with their weights."""
        if aggregate.coupling is None:
            return [(other, 1.0) for other in np.flatnonzero(self.of_type(aggregate.type)).tolist()]
        key = (aggregate.coupling, aggregate.type)
        if key not in self._neighbours:
            pairs, found = self.seen.neighbours(aggregate.coupling), collections.defaultdict(list)
            kept = self.of_type(aggregate.type)[pairs.others]
            for owner, other, weight in zip(*(column[kept].tolist() for column in pairs), strict=True):
                found[owner].append((other, weight))
            self._neighbours[key] = found
        return self._neighbours[key][index]
