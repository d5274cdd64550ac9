"""Turns a model's expression into a node's formula: params become numbers, and funcs are written out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from devlang.diagnostics import Span, fault
from devlang.ir.expressions import Apply, Call, Expression, Name, Number, Parameter
from devlang.ir.model import Function
from devlang.ir.network import Postfix, Step

MOST_STEPS = 2_000_000


@dataclass(frozen=True)
class Expansion[Place]:
    """What a name or an aggregate stands for: nodes, steps, and expressions at places, in postfix order."""

    parts: Sequence[int | Step | At[Place]]


@dataclass(frozen=True)
class At[Place]:
    expression: Expression
    place: Place
    arguments: Mapping[str, At[Place]] | None = None


def flatten[Place](
    expression: Expression,
    place: Place,
    meaning: Callable[[Expression, Place], Expansion[Place]],
    values: Mapping[str, float],
    functions: Mapping[str, Function],
    span: Span,
) -> tuple[tuple[int, ...], Postfix]:
    """The wiring and the formula. `meaning` gives what to write for a name or an aggregate."""
    wiring: dict[int, int] = {}
    steps: list[Step] = []
    pending: list[int | Step | At[Place]] = [At(expression, place)]
    for _ in range(MOST_STEPS):
        if not pending:
            return tuple(wiring), Postfix(tuple(steps))
        item = pending.pop()
        if not isinstance(item, At):
            steps.append(("wire", wiring.setdefault(item, len(wiring))) if isinstance(item, int) else item)
            continue
        match item.expression:
            case Number(value):
                steps.append(("number", value))
            case Parameter(address):
                steps.append(("number", float(values[address])))
            case Name("argument", name) if item.arguments is not None:
                pending.append(item.arguments[name])
            case Call(function, given):
                pending.append((function, len(given)))
                pending += [At(argument, item.place, item.arguments) for argument in reversed(given)]
            case Apply(name, given):
                inner = (At(argument, item.place, item.arguments) for argument in given)
                pending.append(
                    At(functions[name].body, item.place, dict(zip(functions[name].arguments, inner, strict=True)))
                )
            case other:
                pending += reversed(meaning(other, item.place).parts)
    raise fault(
        span, f"written out, this rule is over the limit of {MOST_STEPS:,} operations", "give a repeated part a node"
    )
