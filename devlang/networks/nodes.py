"""A network's nodes, with every constant bound."""

from dataclasses import dataclass, field, replace

from devlang.diagnostics import Span
from devlang.ir.network import Postfix, Table


@dataclass(frozen=True)
class Node:
    """`wiring` gives the nodes that the rule reads, by position. A `held` node is an input, or is clamped."""

    name: str
    levels: int
    wiring: tuple[int, ...]
    rule: Table | Postfix
    held: bool = False
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def is_input(self) -> bool:
        return self.held and bool(self.wiring)

    def clamped(self, value: int) -> Node:
        return replace(self, wiring=(), rule=Table(bytes([value])), held=True)


def input_node(name: str, levels: int, position: int, span: Span | None = None) -> Node:
    return Node(name, levels, (position,), Table(bytes(range(levels))), True, span)
