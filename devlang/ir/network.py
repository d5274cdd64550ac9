"""A checked `network`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from devlang.diagnostics import Span, fault
from devlang.ir.expressions import Address, Expression
from devlang.ir.model import Located

MOST_LEVELS = 10  # a state has one digit a node
MOST_TABLE_ENTRIES = 2**16
MOST_NODES, MOST_ENTRIES = 100_000, 2**23

Step = tuple[str, float]
Generator = Literal["random", "automaton", "threshold", "logic"]


@dataclass(frozen=True)
class Table:
    """A node's next value for each neighbourhood, ascending; the first wire is the high digit."""

    entries: bytes


@dataclass(frozen=True)
class Postfix:
    """A formula as a flat list, which no depth of brackets can make recursive.

    A step is ("wire", position), ("number", value), or a function and its number of arguments. The functions
    are those of `Call`, and "xor".
    """

    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Node(Located):
    """A declared node, whose span is its rule. An input has no rule; an expression reads nodes as arguments."""

    name: str
    levels: int
    wiring: tuple[str, ...]
    rule: Table | Postfix | Expression | None


@dataclass(frozen=True)
class Network(Located):
    """Either `nodes` or a `generator`, whose span is `body`.

    `digits` has the arguments that were written as whole numbers, which may be too long for a float.
    """

    name: str
    nodes: tuple[Node, ...] = ()
    generator: Generator | None = None
    rule: str | None = None
    arguments: Mapping[str, Address] = field(default_factory=dict)
    digits: Mapping[str, int] = field(default_factory=dict)
    body: Span | None = field(default=None, compare=False, repr=False)


def table_of(number: int, levels: int, entries: int) -> Table | None:
    """The table with a Wolfram rule number; None if the number is too large for it."""
    digits = bytearray(entries)
    for position in range(entries):
        number, digits[position] = divmod(number, levels)
    return None if number else Table(bytes(digits))


def number_of(table: Table, levels: int) -> int:
    number = 0
    for digit in reversed(table.entries):
        number = number * levels + digit
    return number


def check_size(nodes: int, levels: int, span: Span | None) -> None:
    if nodes > MOST_NODES:
        raise fault(span, f"this network is over the limit of {MOST_NODES:,} nodes", "make it smaller")
    if not 2 <= levels <= MOST_LEVELS:
        raise fault(span, f"`levels` is {levels:g}", f"a node has 2 to {MOST_LEVELS} levels")


def table_size(n: int, k: int, levels: int, span: Span | None) -> int:
    check_size(n, levels, span)
    entries = int(levels ** min(k, 64))
    if entries > MOST_TABLE_ENTRIES or n * entries > MOST_ENTRIES:
        message = f"the tables are over the limit of {MOST_TABLE_ENTRIES:,} entries each, or {MOST_ENTRIES:,} in all"
        raise fault(span, message, "give each node fewer inputs")
    return entries
