"""Comparisons and other jumps: their values, and what the solver must watch or stop at to find them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy

from devlang.equations import primitives as fn
from devlang.equations.objects import Objects
from devlang.equations.primitives import ONE, ZERO, Expr, symbols_in, where
from devlang.equations.program import Other, Symbol, Trait
from devlang.ir import expressions as ir

TESTS = {
    "<": fn.less, "<=": fn.at_most, "==": fn.equal, "!=": fn.unequal,
    ">": lambda a, b: fn.less(b, a), ">=": lambda a, b: fn.at_most(b, a),
}  # fmt: skip
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ROUNDING = 1e-14
# sin(π · turns) is smooth and changes sign at each wrap; with a hair more than π, it has done so on the wrap itself.
_PI = math.pi * (1 + 2e-15)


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
    in_wave: bool = False  # inside `sin` or `cos`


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


class Jumps(Objects):
    stops_at_laps = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.watches: list[Watch] = []
        self.turns: dict[Symbol, Expr] = {}  # for each `mod` of the clock, the laps so far
        self._lines: dict[Symbol, Expr] = {}  # the lets that are straight lines in time from one stop to the next

    def compare(self, test: str, left: Expr, right: Expr, frame: Frame) -> Expr:
        gap, time = left - right, self.time
        line = gap.xreplace(self._lines)
        lapped = line != gap and self._slope_in_time(line) is not None and self.moves_with_stops(line)
        line = line if lapped else gap
        rate = line.coeff(time) if line.has(time) else ZERO
        if rate.is_Number and rate != 0 and not (alarm := (rate * time - line) / rate).has(time):
            holds = self._compare_clock(test if rate > 0 else _MIRRORED[test], alarm, frame)
            if lapped:
                self.plainly[holds] = TESTS[test](left, right)
            return holds
        if not self.build.traits(gap).flows:
            return TESTS[test](left, right)
        # The guard and its atom must round alike, so both are made from the same two numbers.
        left, right = self.build.let("left", left), self.build.let("right", right)
        if self.build.traits(left).flows and self.build.traits(right).flows:
            holds = self._compare_loosely(test, left, right, frame)
        else:
            holds = self.build.let("holds", TESTS[test](left, right))
            self._watch(holds, left - right, frame)
        for extreme, bound in ((left, right), (right, left)):
            node, body = self.aggregates.get(extreme, (None, None))
            if node and node.how in ("min", "max"):
                # The extreme has a corner wherever it passes from one object to another.
                self._watch(holds, body - bound, replace(frame, subject=node.type), corner=True)
        return holds

    def _compare_loosely(self, test: str, left: Symbol, right: Symbol, frame: Frame) -> Symbol:
        """Two values that both move and are in truth equal, as in a uniform tissue, differ by their rounding."""
        doubt = _ROUNDING * (fn.absolute(left) + fn.absolute(right))
        above, below = self.build.let("above", left - right - doubt), self.build.let("below", right - left - doubt)
        gaps = {">": [above], "<=": [above], "<": [below], ">=": [below]}.get(test, [above, below])
        strict = test in ("<", ">", "!=")
        tests = [fn.less(0, gap) if strict else fn.at_most(gap, 0) for gap in gaps]
        holds = self.build.let("holds", tests[0] if len(tests) == 1 else (fn.either if strict else fn.both)(*tests))
        self.plainly[holds] = TESTS[test](left, right)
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

    def _watch_seam(self, axis: str, frame: Frame) -> None:
        """A periodic coordinate jumps as `mod` does. A wave of it is taken to fit the period, which saves the stops."""
        if self.layout.moving and not frame.in_wave and self.wraps(axis) and (ends := self.bounds(axis)):
            turns = (self.state(axis) - ends[0]) / self.period(axis)
            self._watch(self.coordinate(axis), fn.sin(_PI * turns), frame)

    def _lapped(self, name: str, arguments: list[Expr], frame: Frame) -> Symbol | None:
        """`floor` or `mod` of the clock. The solver stops at the end of each lap, so the last stop counts the laps."""
        first, period = arguments[0].xreplace(self._lines), arguments[1] if name == "mod" else ONE
        if not self.stops_at_laps or self.model.run.method != "auto" or period == 0 or period.has(self.time):
            return None
        if (slope := self._slope_in_time(turns := first / period)) is None:
            return None
        build, now, rises = self.build, self.clock("now"), fn.at_most(0, slope)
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
        self._lines[symbol], self.turns[symbol] = rest, turns
        return symbol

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

    @property
    def phase(self) -> Symbol:
        return self.build.load("phase", Trait("phase"), uniform=True)

    def moves_with_stops(self, value: Expr) -> bool:
        return self.clock("now") in self.build.needed(value)

    def builtin(self, name: str, arguments: list[Expr], frame: Frame) -> Expr:
        """One of the language's functions, watched where it jumps or has a corner."""
        first = arguments[0]
        value = plain = fn.BY_NAME[name](*arguments)
        if name in ("floor", "mod") and (lapped := self._lapped(name, arguments, frame)) is not None:
            self.plainly[lapped] = plain
            return lapped
        ahead = first
        if name in ("floor", "mod") and first.has(self.time):
            # A time within the slack of a jump is at the jump.
            ahead = first + fn.slack(first)
            late = fn.BY_NAME[name](ahead, *arguments[1:])
            value = late if name == "floor" else where(fn.at_most(fn.absolute(late), 2 * fn.slack(first)), 0, plain)
        if name in ("floor", "mod") and self.build.traits(value).flows:
            value = self.build.let(name, value)
            self.plainly[value] = plain
            self._watch(value, fn.sin(_PI * (ahead if name == "floor" else ahead / arguments[1])), frame)
        elif name in ("abs", "min", "max") and self.build.traits(value).flows:
            # A narrow window can lie at a corner, where no polynomial sees it coming.
            value = self.build.let(name, value)
            self._watch(value, first if name == "abs" else first - arguments[1], frame, corner=True)
        return value
