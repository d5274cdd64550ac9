"""The values that one step may change only so much, lest it pass over a pulse while the states go straight on."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import sympy

from devlang.equations import primitives as fn
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import ONE, ZERO, Expr, symbols_in, where
from devlang.equations.program import Gather, Let, Other, Program, Put, Statement, Symbol, live, reads
from devlang.equations.pulses import POWERS

_CURVES = (fn.exp, fn.logistic, fn.tanh, fn.sqrt_sigmoid, fn.hill, *POWERS)
_CLIPS = (fn.minimum, fn.maximum, fn.less, fn.at_most)
_CYCLES = (fn.sin, fn.cos, fn.mod, fn.wrap)
# Of a plain state, a power or a Hill function of this order or less has tails that error control sees from afar.
_GENTLE = 4


def gauged(lowering: Lowering, programs: Sequence[Program]) -> tuple[list[Expr], list[Expr]]:
    """The turns of each cycle that goes through a curve, and the argument of each curve that may rise and fall.

    Each is 0 where it has no effect. One that can jump is left out, as no step would be short enough for it.
    """
    build, results = lowering.build, [program.result for program in programs]
    statements, needed = live(build.statements, build.variables, results)

    def is_usable(gauge: Expr) -> bool:
        traits = build.traits(gauge)
        return traits.flows and not traits.jumps and not traits.pair and traits.width is None

    turns, arguments = (
        {part: gauge for part, gauge in found.items() if is_usable(gauge)}
        for found in (_cycles(lowering, statements), _bells(lowering, statements))
    )
    if not turns and not arguments:
        return [], []
    for_others = [source.symbol for s in needed if isinstance(source := build.variables[s].source, Other)]
    effect = _effects(lowering, statements, [*results, *for_others], {*turns, *arguments})
    phases, levels = (
        list(dict.fromkeys(where(effect[part], found[part], 0) for part in sorted(found, key=str)))
        for found in (turns, arguments)
    )
    return phases, levels


def _values(statements: Sequence[Statement]) -> list[Expr]:
    return [statement.value for statement in statements if isinstance(statement, Let | Put)]


def _cycles(lowering: Lowering, statements: Sequence[Statement]) -> dict[Expr, Expr]:
    calls = {call for value in _values(statements) for call in value.atoms(*_CURVES, *_CLIPS)}
    inner = [argument for call in calls for argument in call.args]
    inner += _values(live(statements, lowering.build.variables, symbols_in(*inner))[0])
    for gather in (s for s in statements if isinstance(s, Gather)):
        values = [*_values(gather.lets), *(value for _, _, value in gather.reductions)]
        inner += values * any(value.has(*_CURVES) for value in values)
    turns = {symbol: lowering.turns[symbol] for symbol in symbols_in(*inner) if symbol in lowering.turns}
    for call in {call for value in inner for call in value.atoms(*_CYCLES)}:
        turns[call] = _between_jumps(lowering, call.args[0]) / (call.args[-1] if len(call.args) > 1 else math.tau)
    return turns


def _between_jumps(lowering: Lowering, phase: Expr) -> Expr:
    """A phase without the shifts that can jump, as in `time + 6 * (x > 1)`."""
    build = lowering.build

    @functools.cache
    def smooth(value: Expr) -> Expr:
        if not build.traits(value).jumps:
            return value
        if value.is_Add or value.is_Mul:
            return value.func(*map(smooth, value.args))
        return smooth(build.definitions[value]) if value in build.definitions else ZERO

    return smooth(phase)


def _bells(lowering: Lowering, statements: Sequence[Statement]) -> dict[Expr, Expr]:
    """The steep curves that meet another bend of the same moving value: in their argument, or beside them."""
    variables, bells = lowering.build.variables, set()
    drivers: dict[Expr, frozenset[Symbol]] = {}
    bends: dict[object, set[Expr]] = {}  # of each let, and of each sum of terms so far

    def drivers_of(value: Expr) -> frozenset[Symbol]:
        if value not in drivers:
            moving = [symbol for symbol in symbols_in(value) if variables[symbol].flows]
            drivers[value] = frozenset().union(*(drivers.get(symbol, {symbol}) for symbol in moving))
        return drivers[value]

    def is_bend(part: Expr) -> bool:
        if part.is_Mul:
            return sum(len(drivers_of(factor)) for factor in part.args) > len(drivers_of(part))
        return bool(drivers_of(part)) and not (part.is_Pow and part.exp == -1)

    def bends_in(value: Expr) -> set[Expr]:
        own = filter(is_bend, value.atoms(sympy.Mul, fn.absolute, fn.sin, fn.cos, *_CURVES))
        return set(own).union(*(bends.get(symbol, ()) for symbol in symbols_in(value)))

    def is_shifted(value: Expr) -> bool:
        """Whether it is more than a multiple of a state, and so may pass through 0."""
        return value.has(sympy.Add) or any(symbol in bends for symbol in symbols_in(value))

    def is_steep(call: Expr) -> bool:
        if not isinstance(call, (fn.hill, *POWERS)):
            return isinstance(call, _CURVES)
        order, gentle = call.args[-1], _GENTLE
        if is_shifted(call.args[0]):
            gentle = 0 if isinstance(call, fn.hill) else 2
        return not (order.is_Number and abs(order) <= gentle)

    def argument(call: Expr) -> Expr:
        """What a curve turns within a few units of 0 of."""
        first = call.args[0]
        if isinstance(call, fn.hill):
            return call.args[2] * (first / call.args[1] - 1)
        if isinstance(call, POWERS):
            return 3 * first if drivers_of(first) else call.args[1] * fn.log(first)
        return first

    def is_bell(call: Expr) -> bool:
        is_power = isinstance(call, POWERS) and drivers_of(call.args[0])
        return bool(bends_in(argument(call)) or (is_power and is_shifted(call.args[0])))

    for statement in (s for s in statements if isinstance(s, Let | Put)):
        place = statement.target if isinstance(statement, Let) else (statement.target, statement.rows)
        bends[place] = found = bends_in(statement.value) | bends.get(place, set())
        steep = set(filter(is_steep, found))
        shares = Counter(driver for call in steep for driver in drivers_of(call))
        bells |= {call for call in steep if any(shares[driver] > 1 for driver in drivers_of(call))}
        bells |= set(filter(is_bell, steep & statement.value.atoms(*_CURVES)))
        if isinstance(statement, Let):
            drivers[statement.target] = drivers_of(statement.value)
    return {call: argument(call) for call in bells}


def _effects(
    lowering: Lowering, statements: Sequence[Statement], roots: Sequence[Symbol], parts: Collection[Expr]
) -> dict[Expr, Expr]:
    """For each part, a condition that is steady through a step, and outside which the roots do not depend on it."""
    build = lowering.build
    uses: dict[Expr, dict[Expr, None]] = defaultdict(dict, {root: {ONE: None} for root in roots})

    def anywhere(part: Expr) -> Expr:
        return build.let("matters", fn.either(*uses[part])) if uses[part] else ONE

    def visit(value: Expr, condition: Expr) -> None:
        if value.is_Symbol or value in parts:
            uses[value][condition] = None
        test = build.traits(value.args[0]) if isinstance(value, where) else None
        for place, argument in enumerate(value.args):
            narrows = place == 1 and test and not test.flows and test.width is None
            visit(argument, fn.both(condition, value.args[0]) if narrows else condition)

    for statement in reversed(statements):
        if isinstance(statement, Let | Put):
            visit(statement.value, anywhere(statement.target))
        else:
            for symbol in reads(statement):
                visit(symbol, ONE)
    return {part: anywhere(part) for part in parts}
