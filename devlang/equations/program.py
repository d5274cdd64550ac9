"""The one lowered form that every target prints.

A program is a list of statements over the whole population. A variable has a value for each object; a wide
one has `width` of them, one for each gene, so that eq. 10 stays a few lines however many genes there are.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from devlang.equations.primitives import Expr, symbols_in

Symbol = Any


@dataclass(frozen=True)
class Rows:
    """Rows of the values."""

    rows: tuple[int, ...]


@dataclass(frozen=True)
class Constant:
    """A param, or a named vector or matrix of them. With `by`, a matrix whose column that trait picks."""

    name: str
    by: str | None = None


@dataclass(frozen=True)
class Trait:
    """An attribute of the tissue: an array over the objects, a row of one, or a number if uniform."""

    name: str
    row: int | None = None
    dtype: str = "float64"


@dataclass(frozen=True)
class Lookup:
    """`tissue.NAME[number].PART`: a whole number, or a flat array that a function looks things up in."""

    name: str
    number: int
    part: str
    is_array: bool = False


@dataclass(frozen=True)
class Time:
    """The function's argument `t`."""


@dataclass(frozen=True)
class Chance:
    """A standard variate."""

    distribution: str
    site: str
    counter: int | None


@dataclass(frozen=True)
class Past:
    """One of the delayed states, a lag ago."""

    row: int
    moment: Symbol
    in_order: bool = field(default=False, kw_only=True)  # whether each object's column in the history is its place


@dataclass(frozen=True)
class OwnPast(Past):
    """On own clocks, the `moment` is counted from the object's time."""


@dataclass(frozen=True)
class Knot(Past):
    """One of the `inputs` of a table's profile, at the whole-numbered time `moment`."""

    table: int
    inputs: int


@dataclass(frozen=True)
class Other:
    """The neighbour's value of a variable."""

    symbol: Symbol


@dataclass(frozen=True)
class LinkWeight:
    """The weight that the space gives to a pair."""


Source = Rows | Constant | Trait | Lookup | Time | Chance | Past | Other | LinkWeight


@dataclass(frozen=True)
class Variable:
    """What is known of a symbol. One without a `source` is defined by a statement."""

    label: str  # for people; the symbol's own name is safe as code
    source: Source | None = None
    width: int | None = None
    uniform: bool = False  # the same for every object
    truth: bool = False
    pair: bool = False
    flows: bool = False  # may change between instants
    jumps: bool = False  # and not continuously
    tangent: bool = False  # has a value for each direction of a sensitivity
    named: bool = False  # by the model, so that it is shown by its name
    labels: tuple[str, ...] = ()  # of a wide variable's rows, where they are genes


@dataclass(frozen=True)
class Let:
    target: Symbol
    value: Expr


@dataclass(frozen=True)
class Zeros:
    target: Symbol


@dataclass(frozen=True)
class Put:
    """Adds a value to some rows of a wide variable that `Zeros` began or, without `adds`, replaces them."""

    target: Symbol
    rows: tuple[int, ...]
    value: Expr
    adds: bool = True
    note: str = field(default="", compare=False)


@dataclass(frozen=True)
class Product:
    target: Symbol
    matrix: Symbol
    vector: Symbol


@dataclass(frozen=True)
class Gather:
    """Reduces values of pairs over each object's neighbours, by "sum", "min" or "max".

    The targets are all wide or all narrow. `exchanges` is set where the one target is Σⱼ wᵢⱼ (vⱼ − vᵢ) of it.
    """

    links: str
    stencil: int  # the number of neighbours that each object can have, or 0 where they are listed
    lets: tuple[Let, ...]
    reductions: tuple[tuple[Symbol, str, Expr], ...]
    exchanges: Symbol | None = None


@dataclass(frozen=True)
class Total:
    """Reduces a variable over the population."""

    target: Symbol
    how: str
    value: Symbol


Statement = Let | Zeros | Put | Product | Gather | Total


def targets(statement: Statement) -> list[Symbol]:
    return [target for target, _, _ in statement.reductions] if isinstance(statement, Gather) else [statement.target]


def reads(statement: Statement) -> list[Symbol]:
    match statement:
        case Zeros():
            return []
        case Product():
            return [statement.matrix, statement.vector]
        case Gather():
            return symbols_in(*(let.value for let in statement.lets), *(value for _, _, value in statement.reductions))
    return symbols_in(statement.value)


def live(
    statements: Iterable[Statement], variables: Mapping[Symbol, Variable], roots: Iterable[Symbol]
) -> tuple[list[Statement], set[Symbol]]:
    """The statements that some symbols need, and every symbol that those mention."""
    needed: set[Symbol] = set()

    def need(symbols: Iterable[Symbol]) -> None:
        for symbol in set(symbols) - needed:
            needed.add(symbol)
            source = variables[symbol].source
            if isinstance(source, Other | Past):
                need([source.symbol if isinstance(source, Other) else source.moment])

    need(roots)
    kept: list[Statement] = []
    for statement in reversed(list(statements)):
        if needed.isdisjoint(targets(statement)):
            continue
        if isinstance(statement, Gather):
            reductions = tuple(reduction for reduction in statement.reductions if reduction[0] in needed)
            used, lets = set(symbols_in(*(value for _, _, value in reductions))), []
            for let in reversed(statement.lets):
                if let.target in used:
                    used.update(symbols_in(let.value))
                    lets.append(let)
            statement = Gather(statement.links, statement.stencil, tuple(lets[::-1]), reductions, statement.exchanges)
        need(reads(statement))
        kept.append(statement)
    return kept[::-1], needed


@dataclass(frozen=True, repr=False)
class Program:
    """A function of the time, the values and the tissue. `result` is wide; `slopes` is its tangent, if taken."""

    name: str
    purpose: str
    variables: Mapping[Symbol, Variable]
    statements: tuple[Statement, ...]
    result: Symbol
    slopes: Symbol | None = None

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("a program stands for a function only until it is printed")

    def sources(self) -> Iterator[Source]:
        return (variable.source for variable in self.variables.values() if variable.source)
