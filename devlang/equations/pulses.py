"""Where something could come and go within one long step, so that the steps need a bound."""

import itertools
from collections.abc import Sequence

import sympy

from devlang.equations import primitives as fn
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import Expr, symbols_in
from devlang.equations.program import (
    Let,
    Program,
    Put,
    Statement,
    Symbol,
    Time,
    reads,
)

POWERS = (fn.power, sympy.Pow)
_CURVES = (fn.exp, fn.sin, fn.cos, fn.tanh, fn.logistic, fn.hill, *POWERS)
# One of these can make a bump with thin tails; and two of these can.
_BUMPS, _BENDS = (fn.exp, fn.sin, fn.cos, fn.sample), (fn.logistic, fn.tanh, fn.minimum, fn.maximum, fn.absolute)
_RESPONSES = (fn.hill, fn.sqrt_sigmoid)


def may_pulse(lowering: Lowering, rates: Program, atoms: Program | None) -> bool:
    """Whether a formula of the time, or a guard or term that curves as a bell does, could come and go within one
    step while the values go straight on. A table's times are stops, so they cannot."""
    build = lowering.build
    rate_statements, atom_statements = (
        build.program(p.name, "", p.result).statements if p else () for p in (rates, atoms)
    )
    formulas = [
        s for s in (*rate_statements, *atom_statements) if not isinstance(getattr(s, "value", None), fn.position)
    ]
    calls = [call for s in atom_statements if isinstance(s, Let | Put) for call in s.value.atoms(*_CURVES)]
    return (
        any(lowering.time in reads(statement) for statement in formulas)
        or any(build.traits(call).flows and not (call.is_Pow and call.exp == 2) for call in calls)
        or _has_bump(lowering, rate_statements)
    )


def _has_bump(lowering: Lowering, statements: Sequence[Statement]) -> bool:
    """Whether a term can rise and fall again while the values go on rising. Error control sees a single step."""
    build = lowering.build
    # For each let, the moving values that it reads, and the curves of those that it goes through.
    drivers: dict[Symbol, set[Symbol]] = {}
    curves: dict[Symbol, set[Expr]] = {}

    def drivers_of(value: Expr) -> set[Symbol]:
        moving = [s for s in symbols_in(value) if build.variables[s].flows and build.variables[s].source != Time()]
        return set().union(*(drivers.get(symbol, {symbol}) for symbol in moving))

    def shifted(product: Expr) -> list[set[Symbol]]:
        """The drivers of each factor that is a sum, and so may pass through 0."""
        return [drivers_of(f) for f in sympy.Mul.make_args(product) if build.definitions.get(f, f).is_Add]

    def turns(part: Expr) -> bool:
        if part.is_Mul:
            return any(one & other for one, other in itertools.combinations(shifted(part), 2))
        return part.args[1] != -1 and any(shifted(part.args[0]))

    for statement in (s for s in statements if isinstance(s, Let | Put)):
        value = statement.value
        found = set(filter(drivers_of, value.atoms(*_BUMPS, *_BENDS, *_RESPONSES)))
        found.update(filter(turns, value.atoms(sympy.Mul, *POWERS)), *(curves.get(s, ()) for s in symbols_in(value)))
        if any(isinstance(c, _BUMPS) or (isinstance(c, POWERS) and c.args[1] not in (2, -2)) for c in found):
            return True
        # Responses to two genes are an ordinary gate, whose genes have time scales of their own.
        for one, other in itertools.combinations(found, 2):
            are_responses = isinstance(one, _RESPONSES) and isinstance(other, _RESPONSES)
            if not are_responses or drivers_of(one) & drivers_of(other):
                return True
        if isinstance(statement, Let):
            drivers[statement.target], curves[statement.target] = drivers_of(value), found
    return False
