"""Turns IR expressions into sympy over a builder's variables, and notes where they can jump."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy

from devlang.equations import primitives as fn
from devlang.equations.builder import IDENTITIES
from devlang.equations.objects import Objects
from devlang.equations.primitives import INFINITY, ONE, ZERO, Expr, symbols_in, where
from devlang.equations.program import Chance, LinkWeight, Other, Symbol, Trait
from devlang.ir import expressions as ir

_TESTS = {
    "<": fn.less, "<=": fn.at_most, "==": fn.equal, "!=": fn.unequal,
    ">": lambda a, b: fn.less(b, a), ">=": lambda a, b: fn.at_most(b, a),
}  # fmt: skip
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_DEEPEST_INLINE = 12
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Frame:
    """Where an expression stands. `side` is "own", "swapped" (the pair the other way round), or "each" inside
    an aggregate over everyone, where the neighbour is just the object."""

    subject: str | None = None
    owner: str = ""
    site: str = ""
    side: str = "own"
    arguments: Mapping[str, Expr] = field(default_factory=dict)
    given: Mapping[ir.Name, Expr] = field(default_factory=dict)
    census: bool = False


@dataclass(frozen=True)
class Watch:
    """The value `symbol` can jump when `gap` changes sign or, for an `alarm`, when the time reaches `gap`."""

    symbol: Symbol
    gap: Expr
    subject: str | None
    owner: str
    alarm: bool = False
    corner: bool = False  # its slope jumps, and not its value
    frequency: Expr = ZERO  # of an alarm that recurs


class Lowering(Objects):
    stops_at_laps = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.watches: list[Watch] = []
        self._formulas: dict[tuple[ir.Name, bool], Expr] = {}
        self._lines: dict[Symbol, Expr] = {}  # the lets that are straight lines in time from one stop to the next

    def lower(self, node: ir.Expression, frame: Frame, depth: int = 0) -> Expr:
        match node:
            case ir.Number(value):
                return fn.number(value)
            case ir.Parameter(address):
                return self.build.parameter(address)
            case ir.Name():
                return self._name(node, frame)
            case ir.Aggregate():
                value = self._aggregate(node, replace(frame, side="own"))
                return self.build.other(value) if frame.side == "swapped" else value
        arguments = [self.lower(argument, frame, depth + 1) for argument in node.arguments]
        if isinstance(node, ir.Draw):
            return self._draw(node, arguments, frame)
        value = self.call(node.function, arguments, frame)
        # Shallow expressions keep sympy quick, and the printed lines short.
        return self.build.let("part", value) if depth and depth % _DEEPEST_INLINE == 0 else value

    def condition(self, node: ir.Expression, frame: Frame) -> Expr:
        return self._truth(self.lower(node, frame), frame)

    def call(self, name: str, arguments: list[Expr], frame: Frame) -> Expr:
        """An operator, a built-in function or one of the model's."""
        if function := self.model.functions.get(name):
            values = {key: self._let(key, value) for key, value in zip(function.arguments, arguments, strict=True)}
            return self._let(name, self.lower(function.body, replace(frame, arguments=values)))
        first = arguments[0]
        match name:
            case "+":
                return sympy.Add(*arguments)
            case "*":
                return self._product(arguments)
            case "negative" | "linear":
                return -first if name == "negative" else first
            case "reciprocal" | "^":
                return _power(first, -ONE if name == "reciprocal" else arguments[1])
            case "and" | "or" | "not":
                return {"and": fn.both, "or": fn.either, "not": fn.negation}[name](
                    *(self._truth(a, frame) for a in arguments)
                )
            case "if":
                return where(self._truth(first, frame), *arguments[1:])
            case "step":
                return self.compare(">", first, ZERO, frame)
            case _ if name in _TESTS:
                return self.compare(name, first, arguments[1], frame)
        value = plain = fn.BY_NAME[name](*arguments)
        if name in ("floor", "mod") and (lapped := self._lapped(name, arguments, frame)) is not None:
            self.plainly[lapped] = plain
            return lapped
        if name in ("floor", "mod") and first.has(self.time):
            # A time within the slack of a jump is at the jump.
            late = fn.BY_NAME[name](first + fn.slack(first), *arguments[1:])
            value = late if name == "floor" else where(fn.at_most(fn.absolute(late), 2 * fn.slack(first)), 0, plain)
        if name in ("floor", "mod") and self.build.traits(value).flows:
            # This is smooth, and changes sign at each jump.
            value = self.build.let(name, value)
            self.plainly[value] = plain
            self._watch(value, fn.sin(math.pi * (first if name == "floor" else first / arguments[1])), frame)
        elif name in ("abs", "min", "max") and self.build.traits(value).flows:
            # A narrow window can lie at a corner, where no polynomial sees it coming.
            value = self.build.let(name, value)
            self._watch(value, first if name == "abs" else first - arguments[1], frame, corner=True)
        return value

    def _let(self, label: str, value: Expr, **traits: bool) -> Expr:
        symbol, line = self.build.let(label, value, **traits), value.xreplace(self._lines)
        if symbol != value and self._slope_in_time(line) is not None:
            self._lines[symbol] = line
        return symbol

    def _slope_in_time(self, value: Expr) -> Expr | None:
        """Of a value that only the time moves, and at a steady rate."""
        if not value.has(self.time) or any(call.has(self.time) for call in value.atoms(sympy.Function, sympy.Pow)):
            return None
        slope = value.diff(self.time)
        moved = [s for s in symbols_in(value) if self.build.variables[s].flows or self.build.variables[s].pair]
        return slope if moved == [self.time] and not slope.has(self.time) else None

    def _lapped(self, name: str, arguments: list[Expr], frame: Frame) -> Symbol | None:
        """`floor` or `mod` of the clock. The solver stops at the end of each lap, so the last stop counts the laps."""
        first, period = arguments[0].xreplace(self._lines), arguments[1] if name == "mod" else ONE
        if not self.stops_at_laps or self.model.run.method != "auto" or period == 0 or period.has(self.time):
            return None
        if (slope := self._slope_in_time(turns := first / period)) is None:
            return None
        build, now, rises = self.build, self.clock("now"), fn.less(0, slope)
        so_far = build.let("turns", turns.xreplace({self.time: now}))
        # A time within the slack of a jump is at the jump; a falling value jumps just after that instant.
        doubt = where(rises, 1, -self.phase) * (fn.slack(so_far) + fn.absolute(slope) * fn.slack(now))
        laps = build.let("laps", fn.floor(so_far + doubt))
        end = build.let("lap_end", (laps + where(rises, 1, 0) - turns.xreplace({self.time: ZERO})) / slope)
        self.watches.append(Watch(laps, end, frame.subject, frame.owner, alarm=True, frequency=fn.absolute(slope)))
        if name == "floor":
            return laps
        rest = first - laps * period
        symbol = build.let("mod", where(fn.at_most(0, rest * period), rest, 0), jumps=False)
        self._lines[symbol] = rest
        return symbol

    @property
    def phase(self) -> Symbol:
        return self.build.load("phase", Trait("phase"), uniform=True)

    def _product(self, factors: list[Expr]) -> Expr:
        """sympy would make (i − 1)/3 into i/3 − 1/3, which is not whole at i = 4. The clock has its slack for that."""
        value = sympy.Mul(*factors)
        if not value.is_Add or value.has(self.time):
            return value
        return sympy.Mul(*(self.build.let("part", f) if f.is_Add else f for f in factors))

    def _truth(self, value: Expr, frame: Frame) -> Expr:
        return value if self.build.is_truth(value) else self.compare("!=", value, ZERO, frame)

    def compare(self, test: str, left: Expr, right: Expr, frame: Frame) -> Expr:
        gap, time = left - right, self.time
        line = gap.xreplace(self._lines)
        lapped = line != gap and self._slope_in_time(line) is not None and self.moves_with_stops(line)
        line = line if lapped else gap
        rate = line.coeff(time) if line.has(time) else ZERO
        if rate.is_Number and rate != 0 and not (alarm := (rate * time - line) / rate).has(time):
            holds = self._compare_clock(test if rate > 0 else _MIRRORED[test], alarm, frame)
            if lapped:
                self.plainly[holds] = _TESTS[test](left, right)
            return holds
        if not self.build.traits(gap).flows:
            return _TESTS[test](left, right)
        # The guard and its atom must round alike, so both are made from the same two numbers.
        left, right = self.build.let("left", left), self.build.let("right", right)
        if self.build.traits(left).flows and self.build.traits(right).flows:
            holds = self._compare_loosely(test, left, right, frame)
        else:
            holds = self.build.let("holds", _TESTS[test](left, right))
            self._watch(holds, left - right, frame)
        for extreme, bound in ((left, right), (right, left)):
            node, body = self.aggregates.get(extreme, (None, None))
            if node and node.how in ("min", "max"):
                # The extreme has a corner wherever it passes from one object to another.
                self._watch(holds, body - bound, replace(frame, subject=node.type), corner=True)
        return holds

    def moves_with_stops(self, value: Expr) -> bool:
        return self.clock("now") in self.build.needed(value)

    def _compare_loosely(self, test: str, left: Symbol, right: Symbol, frame: Frame) -> Symbol:
        """Two values that both move and are in truth equal, as in a uniform tissue, differ by their rounding."""
        doubt = _ROUNDING * (fn.absolute(left) + fn.absolute(right))
        above, below = self.build.let("above", left - right - doubt), self.build.let("below", right - left - doubt)
        gaps = {">": [above], "<=": [above], "<": [below], ">=": [below]}.get(test, [above, below])
        strict = test in ("<", ">", "!=")
        tests = [fn.less(0, gap) if strict else fn.at_most(gap, 0) for gap in gaps]
        holds = self.build.let("holds", tests[0] if len(tests) == 1 else (fn.either if strict else fn.both)(*tests))
        self.plainly[holds] = _TESTS[test](left, right)
        for gap in (above, below):  # both, so that an event lands beyond the doubt
            self._watch(holds, gap, frame)
        return holds

    def _compare_clock(self, test: str, alarm: Expr, frame: Frame) -> Expr:
        """`time TEST alarm`, where times within the slack are one instant.

        The solver stops at a steady alarm, so the time of the last stop decides, for both ends of a step.
        """
        traits = self.build.traits(alarm)
        steady = not traits.flows and not traits.pair
        alarm = self.build.let("alarm", alarm)
        moment = self.clock("now") if steady and self.model.run.method == "auto" else self.time
        reached = fn.at_most(alarm, self.build.let("late", moment + fn.slack(moment)))
        passed = fn.less(alarm, self.build.let("early", moment + self.phase * fn.slack(moment)))
        meets = fn.both(reached, fn.negation(passed))
        value = {">=": reached, ">": passed, "<": fn.negation(reached), "<=": fn.negation(passed), "==": meets}.get(
            test, fn.negation(meets)
        )
        holds = self.build.let("holds", value, flows=not steady, jumps=not steady)
        self.clock_tests[holds] = (test, alarm)
        if steady:
            self.watches.append(Watch(holds, alarm, frame.subject, frame.owner, alarm=True))
        else:
            self._watch(holds, self.time - alarm, frame)
        return holds

    def _watch(self, symbol: Symbol, gap: Expr, frame: Frame, corner: bool = False) -> None:
        subject = frame.subject
        if self.build.traits(gap).pair:
            # What only the neighbour decides is watched at the neighbour. The rest shows in the aggregate.
            gap = self.build.expanded(gap)
            variables = {s: self.build.variables[s] for s in symbols_in(gap)}
            if not all(isinstance(v.source, Other) or v.uniform for v in variables.values()):
                return
            gap = gap.xreplace({s: v.source.symbol for s, v in variables.items() if isinstance(v.source, Other)})
            subject = None
        if self.build.traits(gap).flows:
            self.watches.append(Watch(symbol, gap, subject, frame.owner, corner=corner))

    def _draw(self, node: ir.Draw, arguments: list[Expr], frame: Frame) -> Expr:
        counter = self.layout.counters.get(frame.owner)
        variate = self.build.load(node.distribution, Chance(node.distribution, f"{frame.site}#{node.ordinal}", counter))
        if node.distribution == "exponential":
            return arguments[0] * variate
        return (
            arguments[0] + (arguments[1] - arguments[0] if node.distribution == "uniform" else arguments[1]) * variate
        )

    def _name(self, name: ir.Name, frame: Frame) -> Expr:
        if name.role == "argument":
            return frame.arguments[name.name]
        if name in frame.given:
            return frame.given[name]
        if name == ir.DISTANCE:
            return self.distance
        if name.role == "local" and name.owner.startswith("force"):
            formula = self.layout.dependencies.formulas[name]
            key = (name, frame.side == "swapped")
            if key not in self._formulas:
                self._formulas[key] = self.build.let(name.name, self.lower(formula.expression, frame))
            return self._formulas[key]
        value = self.own(replace(name, other=False), frame)
        swapped = frame.side == "swapped"
        if name.role == "coordinate" and name.other and frame.side != "each" and self.wraps(name.name):
            # The neighbour's image that is nearest to the subject.
            return self.build.other(value) - self.offset(name.name) if swapped else value + self.offset(name.name)
        return self.build.other(value) if name.other != swapped and frame.side != "each" else value

    def own(self, name: ir.Name, frame: Frame) -> Expr:
        """One of the object's own values."""
        table = self.layout.dependencies.tables.get(name)
        if name.role == "coordinate" or (table and table.by_x):
            self._watch_seam("x" if table else name.name, frame)
        if name.role not in ("input", "let", "local", "measure"):
            return self.attribute(name)
        if (name, frame.census) not in self._formulas:
            if formula := self.layout.dependencies.formulas.get(name):
                inside = Frame(name.owner or None, frame.owner, census=frame.census)
                if name.role == "local":
                    inside = Frame(self.model.rules[frame.owner].subject, frame.owner, f"{frame.owner}.let.{name.name}")
                value = self.lower(formula.expression, inside)
            else:
                value = self.tabled(name)
            if name.role == "input" and name.name in self.layout.held:
                value = where(self.is_held(name.name), self.held(name.name), value)
            self._formulas[name, frame.census] = self._let(name.name, value, named=True)
        return self._formulas[name, frame.census]

    def _watch_seam(self, axis: str, frame: Frame) -> None:
        """A periodic coordinate jumps as `mod` does."""
        if self.layout.moving and self.wraps(axis) and (ends := self.bounds(axis)):
            turns = (self.state(axis) - ends[0]) / self.period(axis)
            self._watch(self.coordinate(axis), fn.sin(math.pi * turns), frame)

    def linked(self, coupling: str, frame: Frame) -> tuple[Expr, Expr]:
        """Whether a listed pair are neighbours through a coupling, and their Λ."""
        declared = self.model.couplings.get(coupling)
        if declared is None:
            return ONE, self.build.load("weight", LinkWeight(), pair=True) if self.model.space.kind == "graph" else ONE
        if declared.voronoi:
            return ONE, ONE
        matches = self.signature(declared.subject, declared.partner, frame)
        inside = Frame(declared.subject, frame.owner, side=frame.side)
        return fn.both(matches, self.within(declared.within)), self.build.let(
            coupling, self.lower(declared.weight, inside)
        )

    def signature(self, subject: str | None, partner: str | None, frame: Frame) -> Expr:
        own, other = (partner, subject) if frame.side == "swapped" else (subject, partner)
        return fn.both(self.member(own), self.build.other(self.member(other)))

    def _aggregate(self, node: ir.Aggregate, frame: Frame) -> Expr:
        if frame.census and node.how == "count" and node.body == ir.ONE:
            return sympy.Add(*(self.build.load("census", Trait("census", k)) for k in self.layout.family(node.type)))
        alone = node.coupling is None and not _reads_subject(node.body)
        inside = replace(frame, side="each", subject=node.type) if alone else frame
        body = self.condition(node.body, inside) if node.how == "count" else self.lower(node.body, inside)
        present, weight = self.linked(node.coupling, frame) if node.coupling else (ONE, ONE)
        present = fn.both(present, self.member(node.type) if alone else self.build.other(self.member(node.type)))
        how = node.how if node.how in ("min", "max") else "sum"
        weighted = node.how in ("sum", "mean")
        parts = [(node.how, how, where(present, weight * body if weighted else body, IDENTITIES[how]))]
        if node.how == "mean":
            parts.append(("weights", "sum", where(present, weight, 0)))
        if alone:
            results = [self.build.total(*part) for part in parts]
        else:
            links = node.coupling or "everyone"
            results = self.build.gather(links, self.layout.stencil(links), parts)
        if node.how == "mean":
            value = where(fn.unequal(results[1], 0), results[0] / results[1], 0)
        else:
            value = results[0] if how == "sum" else where(fn.equal(fn.absolute(results[0]), INFINITY), 0, results[0])
        known = self.build.variables[results[0]]
        symbol = self.build.let(node.how, value, jumps=known.jumps)
        self.aggregates[symbol] = (node, body)
        return symbol


def _reads_subject(body: ir.Expression) -> bool:
    """Whether the body of an aggregate over everyone differs from one subject to the next."""
    if isinstance(body, ir.Aggregate):
        return body.coupling is not None or _reads_subject(body.body)
    if isinstance(body, ir.Name):
        return not body.other and body != ir.TIME and body.role != "measure"
    return any(map(_reads_subject, ir.operands(body)))


def _power(base: Expr, exponent: Expr) -> Expr:
    """sympy may rearrange only small whole powers of what has no coefficient to raise."""
    if exponent == -1 and base != 0:
        factor, rest = base.as_coeff_Mul()
        # x/1.5 can be exact, and x · 0.666… cannot.
        is_short = factor.is_Float and abs(factor) < 1e6 and (float(factor) * 64).is_integer()
        return 1 / (sympy.Rational(factor) * rest if is_short else base)
    if exponent.is_Integer and abs(exponent) <= 16 and not base.is_Pow and not base.is_Number and not base.is_Mul:
        return base**exponent
    return fn.power(base, exponent)
