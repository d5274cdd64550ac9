"""The constants that hint at how large the states will be, for those that start at 0."""

import math

from devlang.equations.layout import Layout
from devlang.ir.expressions import Call, Expression, Number, Parameter
from devlang.runtime.specification import Level

_BOUNDED = ("sqrt_sigmoid", "logistic", "tanh", "step", "binding")


def levels(layout: Layout) -> tuple[Level, ...]:
    """What types start with, and what rules and clamps do to the states. Of plain numbers, only the least."""
    model, addresses = layout.model, []
    rules = model.rules.values()
    formulas = [f.expression for r in rules for f in (*r.terms, *(a for o in r.outputs for a in o.assignments))]
    parts = layout.dependencies.reached(*formulas, *(clamp.value for _, clamp in layout.clamps))
    for synthesis in (s for rule in rules for s in (rule.synthesis, *(output.synthesis for output in rule.outputs))):
        unbounded = [state for state, response in synthesis.g.items() if response not in _BOUNDED]
        addresses += [*synthesis.R.values(), *(synthesis.h[state] for state in unbounded if state in synthesis.h)]
        addresses += [entry.address for entry in synthesis.T if entry.target in unbounded]
    addresses += [address for kind in model.types.values() for address in kind.states.values()]
    addresses += [address for field in model.fields.values() for address in (field.initial, field.edge) if address]
    found = dict.fromkeys([*map(_level, parts), *(Level(1.0, (address,)) for address in addresses)])
    numbers = sorted(level for level in found if 0 < level.number < 1 and not level.above + level.below)
    return (*numbers[:1], *(level for level in found if level.above + level.below))


def _level(part: Expression) -> Level:
    """The constant factors of an expression."""
    match part:
        case Number(value):
            return Level(abs(value))
        case Parameter(address):
            return Level(1.0, (address,))
        case Call("reciprocal", (divisor,)):
            number, above, below = _level(divisor)
            return Level(1 / number if number else 0.0, below, above)
        case Call("^", (Number(base), Call("negative", (Number(exponent),)))) if base > 1 and exponent > 0:
            return Level(base**-exponent)
        case Call("*", factors):
            numbers, aboves, belows = zip(*map(_level, factors), strict=True)
            return Level(min(math.prod(numbers), 1e300), sum(aboves, ()), sum(belows, ()))
    return Level(1.0)
