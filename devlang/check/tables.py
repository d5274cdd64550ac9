"""The one reader of users' tables: finds the header, and gives columns by name."""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from devlang.check.table_files import SEPARATORS, Row, delimited_rows, plain_numbers, read_text, workbook_sheets
from devlang.diagnostics import ModelError, Span, fault, listing, suggestion
from devlang.runtime.arrays import Floats

MISSING = frozenset({"", "na", "nan", "n/a", "#n/a"})
_HEADER_WITHIN = 100
_ROWS_AT_ONCE = 500
# A comment, or Markdown's ruler or fence. A spreadsheet's `#DIV/0!` is a cell.
_NO_DATA = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]\s*$|#+\s*$)|```|:?---+:?\s*$)")
_NUMBERED = re.compile(r"#\d+\s*")
# `hb (sd)` is not `hb` in some unit.
_UNIT = re.compile(
    r"(?i)\s*(?![(\[]\s*(s\.?d|s\.?e\.?m?|std|stdev|n|err|error|ci)\.?[)\]])(\([^()]*\)|\[[^\[\]]*\]|\s/\s.+)$"
)
# What people call the columns that a table may do without.
_OTHER_NAMES = {
    "time": ("t", "times", "minutes", "hours", "days"),
    "x": ("position", "pos"),
    "index": ("node", "site"),
    "weight": ("weights", "w", "strength"),
    "kind": ("kinds", "type"),
}
_WORD = re.compile(r"[^\W\d]")
_SIGN = "[-+−–]?"
_NUMBER_LIKE = re.compile(rf"{_SIGN}[\d.,]+([eE][-+]?\d+)?")
_EITHER_MARK = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u2009\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True)
class Table:
    """`columns` gives the position of each wanted name that the header has; `lines` are the rows' numbers.

    `margin` empty columns stand left of position 0. The cells are split only if a column is not among the
    `plain` ones, which are numbers already.
    """

    path: Path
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
    def others(self) -> list[str]:
        """The headers that nobody asked for."""
        used = set(self.columns.values())
        return [name for position, name in enumerate(self.header) if name and position not in used]

    def fault(self, row: int, position: int, message: str, cure: str) -> ModelError:
        return fault(f"{self.path}:{self.lines[row]}:{self.margin + position + 1}", message, cure)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.columns:
                cure = suggestion(name, self.others, f"its columns are {listing(filter(None, self.header))}")
                raise fault(self.named_at or str(self.path), f"`{self.path}` has no column `{name}`", cure)

    def resembling(self, name: str) -> str | None:
        """A header that may stand for a column that is absent, as `x_um` may for `x`."""
        if name in self.columns:
            return None
        near = {name.casefold(), *_OTHER_NAMES.get(name, ())}
        words = {other: re.findall(r"[^\W_]+", other.casefold()) for other in self.others}
        found = (other for other, parts in words.items() if near.intersection(parts[:1]) or parts[-1:] == [name])
        return next(found, None)

    def refuse_doubt(self, *names: str) -> None:
        """Without one of these columns the table means something else, so a likeness must not be passed over."""
        for name in names:
            if other := self.resembling(name):
                message = f"`{self.path}` has no column `{name}`, and `{other}` may be meant as that"
                cure = f"name it `{name}`; if it is something else, remove it"
                raise fault(self.named_at or str(self.path), message, cure)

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

    def matrix(self, known: Collection[str]) -> tuple[list[str], dict[int, Floats]]:
        """The name of each row, and the columns of numbers by position. Columns of remarks are passed over."""
        folded = {name.casefold() for name in known}
        unnamed = [k for k in range(len(self.header)) if k == 0 or k not in self.columns.values()]
        naming = max(unnamed, key=lambda k: sum(text.casefold() in folded for text in self.texts(k)))
        if naming in self.columns.values():
            message = f"the header has `{self.header[naming]}` above the rows' names"
            raise fault(self.named_at or str(self.path), f"in `{self.path}` {message}", "begin it with an empty cell")
        names = self.texts(naming)
        for row, name in enumerate(names):
            if name.casefold() not in folded:
                cure = suggestion(name, known, f"name each row after one of {listing(dict.fromkeys(known))}")
                raise self.fault(row, naming, f"{name[:40]!r} is not a target of this table", cure)

        def holds_entries(position: int) -> bool:
            if position in self.columns.values():
                return True
            # A column with no name, left of the rows' names, numbers the rows.
            is_index = position < naming and not self.header[position]
            return not is_index and any(map(_NUMBER_LIKE.fullmatch, self.texts(position)))

        return names, {k: self.numbers(k) for k in range(len(self.header)) if k != naming and holds_entries(k)}

    def _parsed(self, position: int) -> Floats:
        self._refuse_doubtful_marks(position)
        texts = self.cells[position].split("\0")[1:]
        remaining = map(float, texts)
        values: list[float] = []
        while len(values) < len(texts):
            try:
                values.extend(remaining)
            except ValueError:
                values.append(self._typed_number(texts[len(values)].strip(), len(values), position))
        return np.array(values)

    def _typed_number(self, text: str, row: int, position: int) -> float:
        """A missing value, or a number with a decimal comma, a typographic minus or its thousands marked."""
        if text.lower() in MISSING:
            return math.nan
        plain = text.replace("−", "-").replace("–", "-")
        if (grouped := _GROUPED.fullmatch(plain)) and not _EITHER_MARK.fullmatch(plain):
            plain = plain.replace(grouped[1], "")
        try:
            return float(plain.replace(",", "."))
        except ValueError:
            message = f"`{text[:40]}` in column `{self.header[position] or position + 1}` is not a number"
            cure = "write a plain number, or `NA` where there is none"
            if text.startswith("="):
                cure = "open the workbook and save it, so that its formulas are calculated"
            elif not row and not re.search(r"\d", text):
                cure += "; units belong in the header, as in `time (min)`"
            raise self.fault(row, position, message, cure) from None

    @functools.cached_property
    def _doubtful_marks(self) -> str:
        """The marks that could mean thousands in `1,234` or `1.234`, going by the table's other numbers."""
        if not any("," in column for column in self.cells):
            return ""
        comma, point = (
            re.compile(rf"\0 *(?!{_EITHER_MARK.pattern} *(\0|$)){number} *(\0|$)").search
            for number in (rf"{_SIGN}[\d.]*,\d+([eE][-+]?\d+)?", rf"{_SIGN}[\d,]*\.\d+([eE][-+]?\d+)?")
        )
        points = any(map(point, self.cells))
        # Between commas or in a workbook, a remark such as "1,2" says nothing of how numbers are written.
        telling = [self.cells[k] for k in self.columns.values()] if self.separator in (",", "") else self.cells
        commas = any(map(comma, telling)) or (self.separator == ";" and not points)
        return "," * (points or not commas) + "." * commas

    def _refuse_doubtful_marks(self, position: int) -> None:
        column, marks = self.cells[position], self._doubtful_marks
        if marks and (found := re.search(rf"\0\s*({_SIGN}[1-9]\d{{0,2}}([{marks}])\d{{3}})\s*(?=\0|$)", column)):
            message = f"the `{found[2]}` in `{found[1]}` could mark thousands or decimals"
            cure = "write all numbers with a decimal point and no thousands mark"
            raise self.fault(column.count("\0", 0, found.start()), position, message, cure)


def read_table(path: Path, wanted: Collection[str], named_at: Span | None = None) -> Table:
    """Read a table whose header is the first row that names the most of `wanted`, in any letter case."""
    folded = {name.casefold() for name in wanted}
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        text, separator, rows = "", "", _sheet(path, folded, named_at)
    else:
        text = read_text(path, named_at)
        separator = _separator(path, text, folded)
        rows = delimited_rows(path, text, separator)
    top = [*itertools.islice((row for row in rows if "".join(row[1]).strip()), _HEADER_WITHIN)]
    if not top:
        raise fault(named_at or str(path), f"`{path}` is empty", "give it a header and at least one row")
    first = max(range(len(top)), key=lambda k: _fitness(top[k][1], folded))
    _refuse_earlier_table(path, top[:first], folded, top[first][0])
    line, header = top[first][0], [*map(_label, top[first][1])]
    # Between spaces an empty cell cannot be seen, so which one a short row lacks is unknown.
    fewest = len([*filter(None, header)]) if separator == " " else 0
    columns = _columns(header, wanted, f"{path}:{line}")
    # Among plain numbers, `#2` is a row that was commented out; in a column of labels it is one of them.
    labelled = 0 not in columns.values() and not any(cells[0].strip().isdigit() for _, cells in top[first + 1 :])
    body = functools.partial(_body, path, itertools.chain(top[first + 1 :], rows), len(header), fewest, labelled)
    if (plain := plain_numbers(text, separator, line, len(header))) and (header[0] or 0 in plain[1]):
        numbered = range(line + 1, line + 1 + plain[0])
        return Table(path, header, columns, plain[1], lambda: body()[1], numbered, separator, 0, named_at)
    lines, cells = body()
    if not lines:
        raise fault(named_at or str(path), f"`{path}` has a header and no rows", "add the rows")
    named = max((k for k, name in enumerate(header) if name), default=len(header))
    if separator == "," and named + 1 < len(header) and (found := re.search(r"\0\d+(?=\0|$)", cells[named + 1])):
        place = f"{path}:{lines[cells[named + 1].count(chr(0), 0, found.start())]}:{named + 2}"
        raise fault(
            place, "this number has no header", "name every column; a decimal comma needs `;` between the columns"
        )
    margin = next((k for k, column in enumerate(cells) if header[k] or column.replace("\0", "").strip()), 0)
    columns = {name: k - margin for name, k in columns.items()}
    return Table(path, header[margin:], columns, {}, lambda: cells[margin:], lines, separator, margin, named_at)


def _refuse_earlier_table(path: Path, above: list[Row], folded: set[str], header_line: int) -> None:
    for (line, cells), (_, below) in itertools.pairwise(above):
        named = [k for k, cell in enumerate(cells) if _fitness([cell], folded)[0]]
        if named and all(k < len(below) and _NUMBER_LIKE.fullmatch(below[k].strip()) for k in named):
            message = f"one table starts here, and another on line {header_line}"
            raise fault(f"{path}:{line}:1", message, "give each a file of its own, or join them under one header")


def _label(cell: str) -> str:
    """NumPy writes a header behind `#`."""
    return unicodedata.normalize("NFC", cell).lstrip("# ").strip().strip("`\u200b\ufeff")


def _fitness(cells: list[str], folded: set[str]) -> tuple[int, bool]:
    """How well a row would do as the header. Of two that name as much, the one that is no comment is better."""
    words = filter(_WORD.search, cells)
    labels = {_label(part).casefold() for cell in words for part in (cell, _UNIT.sub("", cell), *cell.split("*"))}
    return len(labels & folded), bool(cells) and not _NO_DATA.match(cells[0])


def _best_fitness(rows: Iterable[Row], folded: set[str]) -> int:
    return max((_fitness(cells, folded)[0] for _, cells in rows), default=0)


def _separator(path: Path, text: str, folded: set[str]) -> str:
    top = [line[:100_000] for line in text[:1_000_000].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]]
    unquoted = [line.replace('"', "") for line in top]
    named = {s: _best_fitness(((0, line.split(s)) for line in unquoted), folded) for s in SEPARATORS}
    # Spaces come last, since a title may name as much as the header. In a single column, a comma is a decimal one.
    if not any(named[separator] for separator in SEPARATORS.strip(" ")):
        return " " if named[" "] else ","
    if any(named[","] == _fitness([line], folded)[0] == max(named.values()) for line in unquoted):
        return "\t"
    return max(SEPARATORS.strip(" "), key=named.__getitem__)


def _sheet(path: Path, folded: set[str], named_at: Span | None) -> Iterator[Row]:
    sheets = workbook_sheets(path, named_at)
    named = {name: _best_fitness(rows[:_HEADER_WITHIN], folded) for name, rows in sheets.items()}
    best = [name for name in sheets if named[name] == max(named.values())]
    if len(best) > 1 and named[best[0]]:
        message = f"in `{path}`, the sheets {listing(best)} could each be the table"
        raise fault(named_at or str(path), message, "hide the others, or save the one that is meant as CSV")
    return iter(sheets[best[0]] if best else ())


def _body(path: Path, rows: Iterator[Row], width: int, fewest: int, labelled: bool) -> tuple[list[int], list[str]]:
    """The rows' lines and the columns. A batch is turned into columns before its rows can pile up."""
    lines: list[int] = []
    parts: list[list[str]] = [[""] for _ in range(width)]
    for batch in iter(lambda: [*itertools.islice(rows, _ROWS_AT_ONCE)], []):
        kept = [
            row
            for row in batch
            if (len(row[1]) == width and not fewest and row[1][0][:1].isalnum())
            or (len(row[1]) == width and labelled and _NUMBERED.fullmatch(row[1][0]))
            or _fill(path, row, width, fewest)
        ]
        if kept:
            numbers, cells = zip(*kept, strict=True)
            lines += numbers
            for part, column in zip(parts, zip(*cells, strict=True), strict=True):
                part.append("\0".join(column))
    return lines, ["\0".join(part) for part in parts]


def _fill(path: Path, row: Row, width: int, fewest: int) -> bool:
    """Bring a row to the header's width, and say whether it holds data."""
    line, cells = row
    first = next(filter(str.strip, cells), None)
    if first is None or (_NO_DATA.match(first) and (first is cells[0] or first.strip()[0] != "#")):
        return False
    if "".join(cells[width:]).strip():
        cure = "name every column; a decimal comma needs `;` between the columns"
        raise fault(f"{path}:{line}:{width + 1}", "this row has more cells than the header", cure)
    if fewest and len([*filter(None, cells)]) < fewest:
        raise fault(f"{path}:{line}:1", "this row has fewer cells than the header", "write `NA` for a missing value")
    cells[:] = [*cells, *[""] * (width - len(cells))][:width]
    return True


def _columns(header: list[str], wanted: Collection[str], place: str) -> dict[str, int]:
    """An exact name beats one in another letter case, which beats one with a unit after it."""
    columns: dict[str, int] = {}
    for simplified in (str, str.casefold, lambda text: _UNIT.sub("", text).casefold()):
        unmatched: dict[str, list[str]] = {}
        for name in dict.fromkeys(wanted):
            if name not in columns:
                unmatched.setdefault(name if simplified is str else name.casefold(), []).append(name)
        taken = set(columns.values())
        for position, cell in enumerate(header):
            names, here = [] if position in taken else unmatched.get(simplified(cell), []), f"{place}:{position + 1}"
            if len(names) > 1:
                raise fault(here, f"`{cell}` could be {listing(names, 'or')}", "spell it as the model does")
            if names and columns.setdefault(names[0], position) != position:
                raise fault(here, f"the column `{names[0]}` is given twice", "keep one of them")
    return dict(sorted(columns.items(), key=lambda item: item[1]))
