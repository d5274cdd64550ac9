"""The variables that stand for an object's own attributes, and for the geometry of a pair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sympy

from devlang.equations import primitives as fn
from devlang.equations.builder import Builder
from devlang.equations.layout import Layout
from devlang.equations.primitives import ONE, Expr, where
from devlang.equations.program import Knot, Lookup, OwnPast, Past, Rows, Symbol, Time, Trait
from devlang.ir.expressions import Aggregate, Name
from devlang.ir.model import Rule
from devlang.runtime.limits import WITHIN_TOLERANCE


@dataclass
class Objects:
    """With `own_clocks`, each object has its own time, `origin` + t · `pace`."""

    layout: Layout
    own_clocks: bool
    build: Builder = field(default_factory=Builder)

    def __post_init__(self) -> None:
        self.model = self.layout.model
        # What symbols mean to a reader, where that is simpler than their definitions.
        self.clock_tests: dict[Symbol, tuple[str, Expr]] = {}
        self.plainly: dict[Symbol, Expr] = {}
        self.aggregates: dict[Symbol, tuple[Aggregate, Expr]] = {}
        self.memberships: dict[Symbol, tuple[str, tuple[int, ...]]] = {}
        for name in self.layout.rows:
            self.state(name)

    def clock(self, name: str) -> Symbol:
        return self.build.load(name, Trait(name), uniform=not self.own_clocks)

    @cached_property
    def time(self) -> Symbol:
        argument = self.build.load("clock" if self.own_clocks else "time", Time(), uniform=True, flows=True)
        return (
            self.build.let("time", self.clock("origin") + argument * self.clock("pace"), named=True)
            if self.own_clocks
            else argument
        )

    def state(self, name: str) -> Symbol:
        return self.build.load(name, Rows((self.layout.rows[name],)), flows=True, named=True)

    def states(self, names: Sequence[str]) -> Symbol:
        rows = tuple(self.layout.rows[name] for name in names)
        return self.build.load("states", Rows(rows), width=len(rows), flows=True)

    def trait(self, name: str, dtype: str = "float64") -> Symbol:
        return self.build.load(name, Trait(name, dtype=dtype))

    def flag(self, label: str, row: int) -> Symbol:
        return self.build.load(label, Trait("on", row, "bool"), truth=True)

    def member(self, type_name: str | None) -> Expr:
        return ONE if type_name is None else self.among(self.layout.family(type_name), f"is_{type_name}")

    def among(self, kinds: Iterable[int], label: str, trait: str = "kind") -> Expr:
        """Whether an object is of one of some types."""
        kinds = tuple(kinds)
        if len(kinds) == len(self.layout.kinds):
            return ONE
        symbol = self.build.let(label, fn.either(*(fn.equal(self.trait(trait, "int64"), kind) for kind in kinds)))
        self.memberships[symbol] = (trait, kinds)
        return symbol

    def on(self, rule: Rule) -> Expr:
        """C of eq. 22: whether a continuous rule acts, or a hazard's clock runs."""
        row = self.layout.flags.get(rule.name)
        return self.member(rule.subject) if row is None else self.flag(f"{rule.name}_on", row)

    def by_type(self, label: str, table: list[list[str | float | None]], trait: str = "kind") -> Symbol:
        """A constant for each row, from the column of the object's type."""
        if len(self.layout.kinds) == 1:
            return self.build.block(label, [row[0] for row in table])
        return self.build.block(label, table, by=trait)

    def held(self, name: str) -> Symbol:
        return self.build.load(f"{name}_held", Trait("held", self.layout.held[name]))

    def is_held(self, name: str) -> Expr:
        """A value that no clamp holds is NaN, which alone is unequal to itself."""
        return self.build.let(f"{name}_is_held", fn.equal(self.held(name), self.held(name)))

    def attribute(self, name: Name) -> Expr:
        match name.role, name.name:
            case "state", state:
                return self.state(state)
            case "coordinate", axis:
                return self.coordinate(axis)
            case "builtin", "time":
                return self.time
            case "builtin", "age":
                return self.time - self.trait("born")
            case "builtin", counted:
                return self.trait(counted, "int64")
            case "delayed", state:
                return self._past(state, name.owner)
        return self._sensed(name)

    def _past(self, state: str, lag: str) -> Symbol:
        self.layout.lags[lag] = None
        row = self.layout.delayed.setdefault(state, len(self.layout.delayed))
        moment = self.build.let("then", (0 if self.own_clocks else self.time) - self.build.parameter(lag))
        source = OwnPast(row, moment) if self.own_clocks else Past(row, moment, in_order=not self.layout.turnover)
        return self.build.let(f"{state}_delayed", self.build.load(f"past_{state}", source, flows=True), named=False)

    def _sensed(self, name: Name) -> Symbol:
        """A field or its gradient where the object is: linear in time over each step of the fields."""
        axes = self.model.space.coordinates
        self.layout.sloped.update([name.name] if name.owner else [])
        row = list(self.model.fields).index(name.name) * (1 + len(axes)) + (
            1 + axes.index(name.owner) if name.owner else 0
        )
        label = f"{name.name}_by_{name.owner}" if name.owner else name.name
        value, rate = (self.build.load(f"{label}_{part}", Trait(part, row)) for part in ("sensed", "sensed_rate"))
        since = self.build.load("sensed_at", Trait("sensed_at"), uniform=True)
        return self.build.let(label, value + rate * (self.time - since), named=True)

    def tabled(self, name: Name) -> Expr:
        table, build = self.layout.dependencies.tables[name], self.build
        number, column = (
            next(k for k, known in enumerate(self.layout.tables) if known is table),
            table.names.index(name.name),
        )
        # Objects that share their time and keep their places read a profile that is made for them.
        profiled = not self.own_clocks and not (table.by_x and self.layout.moving)
        self.layout.profiled |= profiled

        def part(name: str, is_array: bool = False) -> Symbol:
            return build.load(
                f"table_{name}", Lookup("profiles" if profiled else "tables", number, name, is_array), uniform=True
            )

        when = build.let("table_time", fn.position(part("times", True), part("height"), self.time))
        if profiled:
            before = build.let("knot", fn.floor(when), jumps=False)
            early, late = (
                build.load(f"{name.name}_knot", Knot(column, knot, number, len(table.names)), flows=table.by_time)
                for knot in (before, build.let("next_knot", before + 1))
            )
            return (
                early + build.let("share", when - before) * build.let(f"{name.name}_rise", late - early)
                if table.by_time
                else early
            )
        place = (
            build.let("table_place", fn.position(part("places", True), part("width"), self.coordinate("x")))
            if table.by_x
            else 0
        )
        width = part("width") + 2
        return fn.sample(part("grid", True), column * (part("height") + 2) * width, width, when, place)

    def wraps(self, axis: str) -> bool:
        space = self.model.space
        return space.kind == "ring" or (bool(space.periodic) and space.periodic[space.coordinates.index(axis)])

    def _unwrapped(self, axis: str) -> Symbol:
        if self.layout.moving:
            return self.state(axis)
        return self.build.load(axis, Trait("place", self.model.space.coordinates.index(axis)), named=True)

    def bounds(self, axis: str) -> tuple[Symbol, Symbol] | None:
        ends = self.model.space.bounds[self.model.space.coordinates.index(axis)]
        return (self.build.parameter(ends[0]), self.build.parameter(ends[1])) if ends else None

    def period(self, axis: str) -> Symbol:
        return self.build.load(
            f"{axis}_period", Trait("periods", self.model.space.coordinates.index(axis)), uniform=True
        )

    def coordinate(self, axis: str) -> Expr:
        """Moving objects are not wrapped as they move, so their paths are smooth; only readers wrap them."""
        if self.layout.moving and self.wraps(axis) and (ends := self.bounds(axis)):
            return self.build.let(axis, fn.wrap(self.state(axis), ends[0], self.period(axis)), named=True)
        return self._unwrapped(axis)

    def offset(self, axis: str) -> Expr:
        """From the object to its neighbour, along an axis."""
        difference = self.build.other(self._unwrapped(axis)) - self._unwrapped(axis)
        return self.build.let(
            f"{axis}_offset", fn.nearest_image(difference, self.period(axis)) if self.wraps(axis) else difference
        )

    @cached_property
    def distance(self) -> Symbol:
        offsets = [self.offset(axis) for axis in self.model.space.coordinates]
        length = (
            fn.absolute(offsets[0]) if len(offsets) == 1 else fn.sqrt(sympy.Add(*(offset**2 for offset in offsets)))
        )
        return self.build.let("distance", length, named=True)

    def reach(self, address: str) -> Expr:
        return self.build.let("reach", self.build.parameter(address) * (1 + WITHIN_TOLERANCE))

    def within(self, address: str) -> Expr:
        """Only moving objects are listed with some to spare."""
        return fn.at_most(self.distance, self.reach(address)) if self.layout.moving else ONE

    def masked(self, type_name: str | None, value: Expr, otherwise: Expr = 0) -> Expr:
        return where(self.member(type_name), value, otherwise)
