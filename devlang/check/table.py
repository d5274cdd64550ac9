"""A user's table once it is read: its columns by name, as texts or numbers."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from devlang.check.table_headers import OTHER_NAMES, Wanted, words_of
from devlang.check.table_numbers import NUMBER_LIKE, SIGN, doubtful_marks, same_value, typed_number
from devlang.diagnostics import ModelError, Span, fault, listing, suggestion
from devlang.runtime.arrays import Floats


@dataclass(frozen=True)
class Table:
    """`columns` gives the position of each wanted name that the header has; `lines` are the rows' numbers.

    `margin` empty columns stand left of position 0. The cells are split only if a column is not among the
    `plain` ones, which are numbers already.
    """

    path: Path
    header_line: int
    header: list[str]
    columns: dict[str, int]
    plain: Mapping[int, Floats]
    split: Callable[[], list[str]]
    lines: Sequence[int]
    separator: str
    margin: int
    named_at: Span | None

    @functools.cached_property
    def cells(self) -> list[str]:
        """Each column as one text, with a NUL before each cell, which is compact and quick to search."""
        return self.split()

    @property
    def rows(self) -> range:
        return range(len(self.lines))

    @property
    def unused(self) -> dict[int, str]:
        """The headers that nobody asked for, by position."""
        used = set(self.columns.values())
        return {position: name for position, name in enumerate(self.header) if name and position not in used}

    @property
    def others(self) -> list[str]:
        return list(self.unused.values())

    def fault(self, row: int | None, position: int, message: str, cure: str) -> ModelError:
        """With no row, the fault is in the header."""
        line = self.header_line if row is None else self.lines[row]
        return fault(f"{self.path}:{line}:{self.margin + position + 1}", message, cure)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.columns:
                cure = suggestion(name, self.others, f"its columns are {listing(filter(None, self.header))}")
                raise fault(self.named_at or str(self.path), f"`{self.path}` has no column `{name}`", cure)

    def resembling(self, name: str) -> str | None:
        """A header that may stand for a column that is absent, as `x_um` may for `x`."""
        if name in self.columns:
            return None
        near = {name.casefold(), *OTHER_NAMES.get(name, ())}
        words = {other: words_of(other) for other in self.others}
        found = (other for other, parts in words.items() if near.intersection(parts[:1]) or parts[-1:] == [name])
        return next(found, None)

    def refuse_doubt(self, *names: str) -> None:
        """Without one of these columns the table means something else, so a likeness must not be passed over."""
        for name in names:
            if other := self.resembling(name):
                message = f"there is no column `{name}`, and `{other}` may be meant as that"
                cure = f"name it `{name}`; if it is something else, remove it"
                raise self.fault(None, self.header.index(other), message, cure)

    def first_number(self, position: int) -> int | None:
        """The first row that has a number in a column."""
        if position in self.plain:
            return int(np.isnan(self.plain[position]).argmin())
        return next((row for row, text in enumerate(self.texts(position)) if NUMBER_LIKE.fullmatch(text)), None)

    def first_change(self, position: int) -> int | None:
        """The first row that differs from the top one in a column."""
        if position in self.plain and not np.isnan(values := self.plain[position]).any():
            return int((values != values[0]).argmax()) or None
        texts = self.texts(position)
        return next((row for row, text in enumerate(texts) if not same_value(text, texts[0])), None)

    def texts(self, column: str | int) -> list[str]:
        position = self.columns[column] if isinstance(column, str) else column
        return [cell.strip() for cell in unicodedata.normalize("NFC", self.cells[position]).split("\0")[1:]]

    def numbers(self, column: str | int, *, complete: bool = False) -> Floats:
        """A column, with NaN for an empty cell or `NA`; where `complete`, those are a fault."""
        position = self.columns[column] if isinstance(column, str) else column
        numbers = self.plain[position] if position in self.plain else self._parsed(position)
        if np.isinf(numbers).any():
            row = int(np.isinf(numbers).argmax())
            message = f"`{self.texts(position)[row]}` is not a finite number"
            raise self.fault(row, position, message, "write a number, or `NA`")
        if complete and np.isnan(numbers).any():
            message = f"`{self.header[position]}` has no value in this row"
            raise self.fault(int(np.isnan(numbers).argmax()), position, message, "fill it in, or remove the row")
        return numbers

    def matrix(self, known: Wanted) -> tuple[list[str], dict[int, Floats]]:
        """The name of each row, and the columns of numbers by position. Columns of remarks are passed over."""
        unnamed = [k for k in range(len(self.header)) if k == 0 or k not in self.columns.values()]
        naming = max(unnamed, key=lambda k: sum(known.spelt(text) in known.names for text in self.texts(k)))
        if naming in self.columns.values():
            if self.first_number(naming) == 0:
                raise self.fault(0, naming, "the rows have no names", "put each row's target in a column before this")
            message = f"the header has `{self.header[naming]}` above the rows' names"
            raise fault(self.named_at or str(self.path), f"in `{self.path}` {message}", "begin it with an empty cell")
        names = [*map(known.spelt, self.texts(naming))]
        for row, name in enumerate(names):
            if name not in known.names:
                cure = suggestion(name, known.names, f"name each row after one of {listing(known.names)}")
                raise self.fault(row, naming, f"{name[:40]!r} is not a target of this table", cure)

        def holds_entries(position: int) -> bool:
            if position in self.columns.values():
                return True
            # A column with no name, left of the rows' names, numbers the rows.
            is_index = position < naming and not self.header[position]
            return not is_index and self.first_number(position) is not None

        return names, {k: self.numbers(k) for k in range(len(self.header)) if k != naming and holds_entries(k)}

    def _parsed(self, position: int) -> Floats:
        self._refuse_doubtful_marks(position)
        texts = self.cells[position].split("\0")[1:]
        # `float` would read `1_2` as 12.
        remaining = map(typed_number, map(str.strip, texts)) if "_" in self.cells[position] else map(float, texts)
        values: list[float] = []
        while len(values) < len(texts):
            try:
                values.extend(remaining)
            except ValueError:
                values.append(self._typed_number(texts[len(values)].strip(), len(values), position))
        return np.array(values)

    def _typed_number(self, text: str, row: int, position: int) -> float:
        try:
            return typed_number(text)
        except ValueError:
            message = f"`{text[:40]}` in column `{self.header[position] or position + 1}` is not a number"
            cure = "write a plain number, or `NA` where there is none"
            if text.startswith("="):
                cure = "open the workbook and save it, so that its formulas are calculated"
            elif re.search(r"[×·⋅]|^10[-−–]\d", text):
                cure = "write a decimal point as `.`, and a power of ten as in `1.5e-3`"
            elif not row and not re.search(r"\d", text):
                cure += "; units belong in the header, as in `time (min)`"
            raise self.fault(row, position, message, cure) from None

    @functools.cached_property
    def _doubtful_marks(self) -> str:
        return doubtful_marks(self.cells, [self.cells[k] for k in self.columns.values()], self.separator)

    def _refuse_doubtful_marks(self, position: int) -> None:
        column, marks = self.cells[position], self._doubtful_marks
        if marks and (found := re.search(rf"\0\s*({SIGN}[1-9]\d{{0,2}}([{marks}])\d{{3}})\s*(?=\0|$)", column)):
            message = f"the `{found[2]}` in `{found[1]}` could mark thousands or decimals"
            cure = "write all numbers with a decimal point and no thousands mark"
            raise self.fault(column.count("\0", 0, found.start()), position, message, cure)
