"""Places in a user's files, and what devlang says about them."""

import bisect
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from devlang.runtime.addresses import closest

EXCERPT_WIDTH = 120


@dataclass(frozen=True, eq=False)
class Source:
    """A file's text, with its lines ended by "\\n"."""

    path: str
    text: str

    @property
    def folder(self) -> Path:
        """Where the paths that this file names start from."""
        return Path(self.path).parent

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of a character, both from 1."""
        line = bisect.bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    def __str__(self) -> str:
        line, column = self.source.position(self.start)
        return f"{self.source.path}:{line}:{column}"

    def excerpt(self) -> str:
        """The first line of the span with carets under it; a long line is cut around the span."""
        line, column = self.source.position(self.start)
        begin = self.start - min(column - 1, EXCERPT_WIDTH - 30)
        shown = self.source.text[begin : begin + EXCERPT_WIDTH].partition("\n")[0]
        shown = "".join(character if character.isprintable() else " " for character in shown)
        indent = self.start - begin
        carets = "^" * max(1, min(self.end - self.start, len(shown) - indent))
        return f"{line:>5} | {shown}".rstrip() + f"\n{'':>5} | {' ' * indent}{carets}"


@dataclass(frozen=True)
class Diagnostic:
    """One fault or warning. `place` is a span, a file's name, or nothing for a fault in a call."""

    place: Span | str | None
    message: str
    cure: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        lines = [f"{self.place}: " * bool(self.place) + f"{self.severity}: {self.message}"]
        if isinstance(self.place, Span):
            lines.append(self.place.excerpt())
        if self.cure:
            lines.append(f"{'':>5} = {self.cure}")
        return "\n".join(lines)


class ModelError(Exception):
    """Faults in a model, its data or its run."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def fault(place: Span | str | None, message: str, cure: str = "") -> ModelError:
    """The error for a single fault, ready to raise."""
    return ModelError(Diagnostic(place, message, cure))


def listing(words: Iterable[str], conjunction: str = "and", most: int = 12) -> str:
    """`a`, `b` and `c`."""
    quoted = [f"`{word}`" for word in words]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A "did you mean" for a misspelt name, or `otherwise` where nothing is close."""
    close = closest(name, known)
    return f"did you mean `{close}`?" if close else otherwise


def read_source(path: str | Path, most_bytes: int, named_at: Span | None = None) -> Source:
    """Read a user's UTF-8 file; `named_at` is the place that asked for it."""
    place = named_at or str(path)
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(most_bytes + 1)
    except UnicodeError:
        raise fault(place, f"`{path}` is not UTF-8 text", "save it again with the encoding UTF-8") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        cure = "check the path" + ", which is relative to the file that names it" * bool(named_at)
        raise fault(place, f"cannot read `{path}`: {reason}", cure) from None
    if len(text) > most_bytes:
        raise fault(place, f"`{path}` is over the limit of {most_bytes // 10**6} MB", "split the file")
    return Source(str(path), text)
