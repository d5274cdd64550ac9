"""The canonical layout.

Spacing, indentation, blank lines and table columns are fixed. The author keeps the choice of where a long
formula breaks, and of whether a block stands on one line. The work is a single pass over the tokens, so the
depth of a formula costs nothing.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from lark import Token

from devlang.diagnostics import ModelError, Source, fault
from devlang.syntax import tokens as layout
from devlang.syntax.parser import lex, parse, spelling_of
from devlang.syntax.tree import Document

INDENT = 2
_CLOSERS = frozenset(layout.CLOSERS.values())
_TIGHT_BEFORE = frozenset({",", ")", "]", ".", ":", "'", "^"})
_TIGHT_AFTER = frozenset({"(", "[", ".", "^"})


def format_source(source: Source) -> str:
    """The text in the canonical layout. Raises `ModelError` where the text does not parse."""
    document = parse(source)
    if document.faults:
        raise ModelError(*document.faults)
    text = _laid_out(document)
    if text != source.text and _content(parse(Source(source.path, text))) != _content(document):
        message = "formatting would change what this file says, so it is left alone"
        raise fault(source.path, message, "this is a fault in devlang: please report it, with the file")
    return text


def is_formatted(source: Source) -> bool:
    document = parse(source)
    return not document.faults and _laid_out(document) == source.text


def _content(document: Document) -> list[object]:
    nodes = [(node.kind, node.text, len(node.children)) for node in document.walk()]
    return [*document.faults, *nodes, *(comment.text.rstrip() for comment in document.comments)]


@dataclass(slots=True)
class _Line:
    """`cells` is the code split at its bars. `table` is shared by the lines of one table; a ruler has no cells."""

    indent: int
    cells: list[list[str]] = field(default_factory=lambda: [[]])
    comment: str = ""
    table: list[_Line] | None = None
    code: str = ""


def _laid_out(document: Document) -> str:
    lines = _Writer(document).lines()
    for line in lines:
        if line.table is None:
            line.code = " " * line.indent + "".join(line.cells[0])
        elif line.table[0] is line:
            _align_table(line.table)
    for commented, run in itertools.groupby(lines, lambda line: bool(line.comment and line.code.strip())):
        if commented:
            together = list(run)
            column = max(len(line.code) for line in together) + 2
            for line in together:
                line.code = line.code.ljust(column)
    return "".join((line.code + line.comment).rstrip() + "\n" for line in lines)


def _align_table(lines: list[_Line]) -> None:
    rows = [["".join(cell) for cell in line.cells] for line in lines]
    widths = [max(map(len, column)) for column in itertools.zip_longest(*(row[1:-1] for row in rows), fillvalue="")]
    lead = " " * lines[0].indent + rows[0][0] + " " * bool(rows[0][0])
    for line, row in zip(lines, rows, strict=True):
        if not row:
            drawn = "|" + "".join("-" * (width + 2) + "|" for width in widths)
        elif len(row) == 1:
            drawn = ""
        else:
            drawn = "|" + "".join(f" {cell:{width}} |" for cell, width in zip(row[1:-1], widths, strict=False))
            drawn += row[-1]
        line.code, lead = lead + drawn, " " * len(lead)


@dataclass(slots=True)
class _Word:
    """A token that is printed, with the comments, rulers and newlines before it."""

    token: Token
    before: list[Token]
    starts: str  # "statement", "row" or ""


def _words(lexed: list[Token]) -> Iterator[_Word]:
    """The last word is an empty one, which carries what ends the file."""
    between = [token for token in reversed(lexed) if token.type in ("COMMENT", "RULER", "NEWLINE")]
    for declaration in layout.declarations(lexed):
        starts = "statement"
        for token in declaration:
            if token.type in ("_END", "_ROW"):
                starts = "row" if token.type == "_ROW" else "statement"
                continue
            before = []
            while between and (between[-1].start_pos or 0) < (token.start_pos or 0):
                before.append(between.pop())
            yield _Word(token, before, starts)
            starts = "statement" if layout.opens_block(token) else ""
    yield _Word(Token("$END", ""), between[::-1], "statement")


@dataclass(slots=True)
class _Open:
    """An open bracket, and the indentation of its line. A `broken` block has a line for each statement."""

    indent: int
    block: bool = False
    broken: bool = False


class _Writer:
    """Puts each word on a line."""

    def __init__(self, document: Document) -> None:
        self.text = text = document.source.text
        self.names: set[int] = set()
        self.signs: set[int] = set()
        self.column_stars: set[int] = set()  # the `*` of a product that names a column, as in `a*b`
        self.broken: set[int] = set()
        for node in document.walk():
            if node.kind == "NAME":
                self.names.add(node.start)
            elif node.kind == "signed":
                self.signs.add(node.start)
            elif node.kind in ("table", "subscript"):
                columns = node.children[0].children if node.kind == "table" else node.children
                self.column_stars.update(star.start for column in columns for star in column.find_all("STAR"))
            elif node.kind == "block":
                inside = text[node.start : node.end]
                if "#" in inside if not node.children else "\n" in inside or "|" in inside:
                    self.broken.add(node.start)
        self.done: list[_Line] = []
        self.opened = [_Open(-INDENT, block=True, broken=True)]
        self.last = Token("LBRACE", "{", start_pos=-1, end_pos=-1)
        self.waiting: list[str] = []  # comments from inside lines that were joined

    def lines(self) -> list[_Line]:
        for word in _words(lex(self.text)):
            self._place(word)
            self.last = word.token
        while self.done and not self.done[-1].comment and self.done[-1].cells == [[]]:
            self.done.pop()
        return self.done

    def _place(self, word: _Word) -> None:
        token, inner = word.token, self.opened[-1]
        if token in _CLOSERS:
            self.opened.pop()
        table = self.done[-1].table if self.done else None
        if word.starts == "row":
            self._break(word, 0, 0, table)
        elif inner.broken and (word.starts or token == "}"):
            self._break(word, inner.indent + INDENT, inner.indent + INDENT * (token != "}"))
        elif self._keeps_break(word, inner, table):
            indent = inner.indent + INDENT * (2 if inner.block else 1)
            self._break(word, indent, inner.indent if token in _CLOSERS else indent)
        else:
            self.waiting += [self._written(part) for part in word.before if part.type == "COMMENT"]
            self._join(word, inner)
        line = self.done[-1]
        if token == "|":
            line.table = line.table or [line]
            line.cells.append([])
        elif token:
            line.cells[-1].append(self._written(token))
        if token in layout.CLOSERS:
            self.opened.append(_Open(line.indent, layout.opens_block(token), token.start_pos in self.broken))
            if self.opened[-1].broken:
                self.opened[-1].indent = inner.indent + INDENT

    def _keeps_break(self, word: _Word, inner: _Open, table: list[_Line] | None) -> bool:
        kinds = {part.type for part in word.before}
        if table or word.token == "{" or (inner.block and not inner.broken):
            return False
        return ("COMMENT" if word.token == "|" else "NEWLINE") in kinds

    def _join(self, word: _Word, inner: _Open) -> None:
        token, last, cell = word.token, self.last, self.done[-1].cells[-1]
        if token in _CLOSERS and last == "," and cell:
            cell.pop()
        elif word.starts and token != "}" and not layout.opens_block(last):
            cell.append("; ")
        elif token == "}":
            cell.append(" " * (inner.block and not layout.opens_block(last)))
        elif cell and token != "|" and self._spaced(last, token):
            cell.append(" ")

    def _spaced(self, last: Token, token: Token) -> bool:
        if token in _TIGHT_BEFORE or last in _TIGHT_AFTER or last.type == "_KEYED":
            return False
        if last.start_pos in self.signs or self.column_stars & {last.start_pos, token.start_pos}:
            return False
        return not (token in ("(", "[") and last.start_pos in self.names)

    def _break(self, word: _Word, comment_indent: int, indent: int, table: list[_Line] | None = None) -> None:
        """End the line, write the comments that follow it, and begin the word's line."""

        def add(line: _Line) -> None:
            self.done.append(line)
            if table is not None:
                line.table = table
                table.append(line)

        def comment(text: str, trailing: bool) -> None:
            if not trailing or self.done[-1].comment:
                add(_Line(comment_indent))
            self.done[-1].comment = text

        for text in self.waiting:
            comment(text, trailing=True)
        self.waiting = []
        newlines, at_top = 0, self.last in layout.CLOSERS
        for part in [*word.before, word.token]:
            if part.type == "NEWLINE":
                newlines += 1
                continue
            if part.type == "RULER" and table is None:
                newlines = min(newlines, 1)
                continue
            if newlines > 1 and table is None and not at_top and part not in _CLOSERS:
                add(_Line(0))
            if part.type == "COMMENT":
                trailing = not newlines and bool(self.done)
                comment(self._written(part), trailing)
                at_top = at_top and trailing
            else:
                add(_Line(indent, []) if part.type == "RULER" else _Line(indent))
            newlines = 0

    def _written(self, token: Token) -> str:
        """Names, file names and comments stay as they are; marks pasted from a paper become ASCII."""
        if token.type in ("NAME", "STRING", "COMMENT"):
            written = self.text[token.start_pos : token.end_pos]
            return f'"{written[1:-1]}"' if token.type == "STRING" else written
        return spelling_of(token)
