"""The syntax tree: one kind of node, named after the rules and terminals of `grammars/devlang.lark`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from devlang.diagnostics import Diagnostic, Source, Span

RESERVED = frozenset({"all", "and", "else", "if", "not", "nothing", "or", "then"})
_PLAIN_NAME = re.compile(r"(?!\d)[^\W¹²³⁰⁴-⁹¼-¾]+")


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A rule (lower-case `kind`) with its children, or a terminal (upper-case) with its `text`.

    Keywords and punctuation are left out. The text of a NAME or STRING is without its quotes. A `row` has
    a child per cell, of kind `empty` where nothing is written.
    """

    kind: str
    children: tuple[Node, ...]
    text: str
    source: Source
    start: int
    end: int

    @property
    def span(self) -> Span:
        return Span(self.source, self.start, self.end)

    @property
    def code(self) -> str:
        """The text as written, on one line and without comments."""
        return " ".join(re.sub(r'(`[^`]*`|"[^"]*")|#.*', r"\1", self.span.text).split())

    @property
    def name(self) -> str:
        """The text of the first child: the name that a declaration, binding or path starts with."""
        return self.children[0].text

    @property
    def statements(self) -> tuple[Node, ...]:
        """What stands in this node's block, if it has one."""
        block = self.find("block")
        return block.children if block else ()

    @property
    def bare_name(self) -> str | None:
        """The name, where this expression is a name and nothing else."""
        return self.name if self.kind == "path" and len(self.children) == 1 else None

    def find(self, kind: str) -> Node | None:
        return next((child for child in self.children if child.kind == kind), None)

    def find_all(self, *kinds: str) -> list[Node]:
        return [child for child in self.children if child.kind in kinds]

    def walk(self) -> Iterator[Node]:
        """This node and all below it, in the order of the text."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    def __repr__(self) -> str:
        return f"{self.kind}({self.text or ', '.join(map(repr, self.children))})"


@dataclass(frozen=True)
class Document:
    """A parsed file. A statement with a syntax fault is left out, and the names in it are in `lost`."""

    source: Source
    declarations: tuple[Node, ...]
    comments: tuple[Span, ...]
    faults: tuple[Diagnostic, ...]
    lost: frozenset[str]

    def walk(self) -> Iterator[Node]:
        return (node for declaration in self.declarations for node in declaration.walk())

    @property
    def named_files(self) -> list[Node]:
        """The names of the files that this one imports or reads."""
        return [node for node in self.walk() if node.kind == "STRING"]


def quoted(name: str) -> str:
    """A name as a model must spell it."""
    return name if _PLAIN_NAME.fullmatch(name) and name not in RESERVED else f"`{name}`"
