"""The derived equations, which speak of all objects at once, as a formula for each object."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from devlang.check.constants import evaluate
from devlang.equations import primitives as fn
from devlang.equations import program
from devlang.equations.jumps import Frame
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import Expr
from devlang.formats import sbml_export_math as sb
from devlang.ir.expressions import ZERO, Call, Expression, Name, Number, Parameter
from devlang.runtime.functions import slack
from devlang.simulation.snapshot import Snapshot

_PARTS_OF_A_PAIR = 25
_lookup = fn.primitive("lookup")
_FUNCTIONS = {
    **{primitive: name for name, primitive in fn.BY_NAME.items()},
    **{fn.less: "<", fn.at_most: "<=", fn.equal: "==", fn.unequal: "!=", fn.negation: "not", fn.power: "^"},
}
_BUILT: dict[Any, Callable[..., Expression]] = {
    fn.both: sb.both,
    fn.either: sb.either,
    fn.where: sb.where,
    fn.over: sb.quotient,
    fn.sign: lambda u: sb.difference(sb.call(">", u, ZERO), sb.call("<", u, ZERO)),
    fn.slack: lambda t: sb.total(sb.product(Number(sb.SLACK), t), Number(float(slack(0.0)))),
    fn.wrap: lambda x, low, period: sb.total(low, sb.call("mod", sb.difference(x, low), period)),
    fn.nearest_image: lambda gap, period: sb.difference(
        gap, sb.product(period, sb.call("floor", sb.total(sb.quotient(gap, period), Number(0.5))))
    ),
}


class TableLowering(Lowering):
    """Leaves each tabled input as one call, of its number, the time and `x`: SBML has no arrays to look it up in."""

    stops_at_laps = False  # another solver's stops are its own

    def tabled(self, name: Name) -> Expr:
        tables = self.layout.dependencies.tables
        time, x = self.time if tables[name].by_time else 0, self.coordinate("x") if tables[name].by_x else 0
        return _lookup(list(tables).index(name), time, x)


class Place(NamedTuple):
    """Which of a variable's values is meant: the object's, in one row, for its link to another."""

    object: int
    row: int = 0
    other: int = -1
    weight: float = 1.0


class Values:
    """`traits` gives what the rules decide, such as an object's type, by the trait's name, row and object."""

    def __init__(self, lowering: Lowering, start: Snapshot, sheet: sb.Sheet) -> None:
        self.lowering, self.build, self.model = lowering, lowering.build, lowering.model
        self.tissue, self.sheet = start.tissue, sheet
        self.traits: dict[str, Callable[[int, int], Expression]] = {}
        self.rows: dict[tuple[int, int], Parameter] = {}  # by row and object
        self.constants: dict[str, tuple[float, Expression | None]] = {}  # by identifier: the value, and its formula
        self.now: Expression = sb.TIME
        self._known: dict[tuple[Expr, Place], Expression] = {}
        self._statements: dict[Expr, list[program.Statement]] = {}
        self._indexed = 0
        self.constant = functools.cache(self._constant)

    def named(self, name: str, *objects: int) -> str:
        """`hb_3`, or plain `hb` where there is one object."""
        return "_".join([name, *map(str, objects if self.tissue.n > 1 else ())])

    def of(self, value: Expr, place: Place) -> Expression:
        if value.is_Number or value in (fn.INFINITY, fn.NOTHING):
            return Number(float(value) if value.is_Number else math.inf if value == fn.INFINITY else math.nan)
        if value.is_Symbol:
            return self._symbol(value, place)
        if value.func is fn.row_of:
            return self.of(value.args[0], place._replace(row=int(value.args[1])))
        if value.func is _lookup:
            return self._tabled(value, place)
        if value.func is fn.equal and value.args[0] == value.args[1] and value.args[0].is_Symbol:
            # The equations tell a held value by its not being NaN.
            source = self.build.variables[value.args[0]].source
            if isinstance(source, program.Trait) and source.name == "held":
                return self.traits["is_held"](source.row or 0, place.object)
        if value.func is fn.where and isinstance(condition := self.of(value.args[0], place), Number):
            return self.of(value.args[1 if condition.value else 2], place)
        if value.is_Mul and value.args[0].is_Number and value.args[0] < 0:
            return sb.call("negative", self.of(-value, place))
        if value.is_Mul and value.args[0].is_Rational and (divisor := value.args[0].q) != 1:
            return sb.quotient(self.of(value * divisor, place), Number(float(divisor)))
        if value.is_Pow and value.exp.is_Number and value.exp < 0:
            return sb.call("reciprocal", self.of(1 / value, place))
        parts = [self.of(argument, place) for argument in value.args]
        if value.is_Add or value.is_Mul:
            return (sb.total if value.is_Add else sb.product)(*parts)
        if value.func in _BUILT:
            return _BUILT[value.func](*parts)
        return sb.call("^" if value.is_Pow else _FUNCTIONS[value.func], *parts)

    def _symbol(self, symbol: Expr, place: Place) -> Expression:
        variable = self.build.variables[symbol]
        wide = (variable.width or 1) > 1
        row = place.row if wide else 0
        place = place._replace(row=row) if variable.pair else Place(0 if variable.uniform else place.object, row)
        if (symbol, place) not in self._known:
            if variable.source:
                self._known[symbol, place] = self._loaded(variable.source, place)
            else:
                label = variable.label + f"_{variable.labels[row] if variable.labels else row}" * wide
                objects = () if variable.uniform else (place.object, *[place.other] * variable.pair)
                keep = variable.named and not variable.pair
                self._known[symbol, place] = self.sheet.let(
                    self.named(label, *objects), self._computed(symbol, place), keep=keep
                )
        return self._known[symbol, place]

    def _computed(self, symbol: Expr, place: Place) -> Expression:
        if self.now == sb.TIME and symbol in self.lowering.clock_tests:
            test, alarm = self.lowering.clock_tests[symbol]
            return sb.call(test, sb.TIME, self.of(alarm, place))
        if symbol in self.build.definitions:
            return self.of(self.build.definitions[symbol], place)
        for statement in self.build.statements[self._indexed :]:
            for target in program.targets(statement):
                self._statements.setdefault(target, []).append(statement)
        self._indexed = len(self.build.statements)
        first, *puts = self._statements[symbol]
        match first:
            case program.Product(_, matrix, vector):
                source = self.build.variables[matrix].source
                assert isinstance(source, program.Constant)
                entries = [(k, entry) for k, entry in enumerate(self.build.blocks[source.name][place.row]) if entry]
                return sb.total(
                    *(sb.product(self._entry(e), self.of(vector, place._replace(row=k))) for k, e in entries)
                )
            case program.Gather(links, _, _, reductions):
                how, value = next((how, value) for target, how, value in reductions if target == symbol)
                places = [place._replace(other=other, weight=weight) for other, weight in self._links(links, place)]
            case program.Total(_, how, value):
                places = [Place(number, place.row) for number in range(self.tissue.n)]
            case _:
                terms: list[Expression] = []
                for put in puts:
                    if isinstance(put, program.Put) and place.row in put.rows:
                        terms = [*terms * put.adds, self.of(put.value, place._replace(row=put.rows.index(place.row)))]
                return sb.total(*terms)
        parts = [self.of(value, each) for each in places]
        return sb.total(*parts) if how == "sum" else sb.extreme(how, parts)

    def _links(self, name: str, place: Place) -> list[tuple[int, float]]:
        if self.lowering.layout.moving or name == "everyone":
            self.sheet.must_fit(_PARTS_OF_A_PAIR * self.tissue.n**2)
        if self.lowering.layout.moving and name != "everyone":
            # Any two may meet, and the formulas say whether they have.
            return [(other, 1.0) for other in range(self.tissue.n) if other != place.object]
        links = self.tissue.links(name)
        weights, listed = links.pair_weights, range(links.starts[place.object], links.starts[place.object + 1])
        return [(int(links.others[k]), 1.0 if weights is None else float(weights[k])) for k in listed]

    def _loaded(self, source: program.Source, place: Place) -> Expression:
        match source:
            case program.Rows(rows):
                return self.rows.get((rows[place.row], place.object), ZERO)
            case program.Constant(name, by) if name in self.build.blocks:
                entry = self.build.blocks[name][place.row]
                if by is None:
                    return self._entry(entry)
                kind = self.traits[by](0, place.object)
                if isinstance(kind, Number):
                    return self._entry(entry[int(kind.value)])
                cases = [(sb.call("==", kind, Number(k)), self._entry(e)) for k, e in enumerate(entry)]
                return self.sheet.let(self.named(name, place.row, place.object), sb.first_of(cases[1:], cases[0][1]))
            case program.Constant(address):
                return self.constant(address)
            case program.Trait(name, row) if name in self.traits:
                return self.traits[name](row or 0, place.object)
            case program.Trait(name, row):
                values = getattr(self.tissue, name) if row is None else getattr(self.tissue, name)[row]
                return Number(float(values[place.object] if getattr(values, "ndim", 0) else values))
            case program.Other(symbol):
                return self._symbol(symbol, Place(place.other, place.row))
            case program.LinkWeight():
                return Number(place.weight)
            case program.Time():
                return self.now
            case program.Past(row, moment):
                state = self.lowering.state(list(self.lowering.layout.delayed)[row])
                lag = self.lowering.time - self.build.definitions[moment]
                return Call("delay", (self.of(state, place), self.of(lag, place)))
        raise AssertionError(source)

    def _entry(self, entry: str | float | None) -> Expression:
        return self.constant(entry) if isinstance(entry, str) else Number(entry or 0.0)

    def _constant(self, address: str) -> Expression:
        """A default is just its number. A formula stays one, unless a variant or override has replaced it."""
        entry, value = self.model.definitions[address], float(self.tissue.p[address])
        follows = evaluate(entry.expression, self.tissue.p, self.model.functions) == value
        formula = self.of(self.lowering.lower(entry.expression, Frame()), Place(0)) if follows else None
        if formula and not entry.written:
            return formula
        id = self.sheet.identifier(address)
        self.constants[id.address] = value, None if isinstance(formula, Number) else formula
        return id

    def _tabled(self, lookup: Expr, place: Place) -> Expression:
        name, table = list(self.lowering.layout.dependencies.tables.items())[int(lookup.args[0])]
        time, x = (self.of(argument, place) for argument in lookup.args[1:])
        grid, places = table.values.values[table.names.index(name.name)], table.places.values.tolist()
        profiles = [sb.interpolated(x, places, [*map(Number, profile)]) for profile in grid.tolist()]
        return sb.interpolated(time, table.times.values.tolist(), [self.sheet.let("profile", p) for p in profiles])
