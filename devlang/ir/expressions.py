"""Expressions with every name resolved."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Address = str
Role = Literal[
    "state", "input", "let", "local", "builtin", "coordinate", "argument", "measure", "field", "gradient", "delayed"
]  # fmt: skip

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True, slots=True)
class Number:
    value: float


@dataclass(frozen=True, slots=True)
class Parameter:
    address: Address


@dataclass(frozen=True, slots=True)
class Name:
    """A value of the subject or, with `other`, of the neighbour.

    `owner` is the type that declares an input or let, the rule or force of a local let, the axis of a
    field's gradient, or the address of a delayed state's lag.
    """

    role: Role
    name: str
    owner: str = ""
    other: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    """A built-in function or an operator.

    "+", "*", "and" and "or" take any number of arguments. A subtracted term is a "negative" and a divisor a
    "reciprocal". The others are "^", "not", "if" and the comparisons.
    """

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Apply:
    """A call of one of the model's own `func`s."""

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Draw:
    """A random value. `ordinal` tells apart the draws of one statement."""

    distribution: str
    arguments: tuple[Expression, ...]
    ordinal: int


@dataclass(frozen=True, slots=True)
class Aggregate:
    """`how` over the neighbours of a type through a coupling, or over the population where that is None."""

    how: str
    type: str
    body: Expression
    coupling: str | None


Expression = Number | Parameter | Name | Call | Apply | Draw | Aggregate

ZERO, ONE = Number(0.0), Number(1.0)
TIME, AGE, DISTANCE = Name("builtin", "time"), Name("builtin", "age"), Name("builtin", "distance")


def operands(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Aggregate):
        return (expression.body,)
    return expression.arguments if isinstance(expression, Call | Apply | Draw) else ()


def walk(*expressions: Expression) -> Iterator[Expression]:
    """These expressions and all their parts; lets and funcs are not entered."""
    pending = list(reversed(expressions))
    while pending:
        expression = pending.pop()
        yield expression
        pending.extend(reversed(operands(expression)))


def comparisons(condition: Expression) -> list[Call]:
    """The comparisons that a condition joins with `and`, `or` and `not`."""
    if not isinstance(condition, Call):
        return []
    if condition.function in COMPARISONS:
        return [condition]
    joins = condition.function in ("and", "or", "not")
    return [test for part in condition.arguments if joins for test in comparisons(part)]
