"""The one reader of users' tables: finds the header, and gives columns by name."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from devlang.check.table import Table
from devlang.check.table_doubts import refuse_lost_values
from devlang.check.table_files import SEPARATORS, Row, delimited_rows, plain_numbers, read_text, workbook_sheets
from devlang.check.table_headers import KEYS, Wanted, label
from devlang.check.table_numbers import NUMBER_LIKE
from devlang.diagnostics import Span, fault, listing

_HEADER_WITHIN = 100
_ROWS_AT_ONCE = 500
# A comment, or Markdown's ruler or fence. A spreadsheet's `#DIV/0!` is a cell.
_NO_DATA = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]\s*$|#+\s*$)|```|:?---+:?\s*$)")
_NUMBERED = re.compile(r"#\d+\s*")


def read_table(
    path: Path, wanted: Collection[str] | Wanted, named_at: Span | None = None, required: Collection[str] = ()
) -> Table:
    """Read a table whose header is the first row that names the most of `wanted`, of which some are `required`."""
    table = _table(path, wanted if isinstance(wanted, Wanted) else Wanted(wanted), named_at, required)
    table.require(*required)
    refuse_lost_values(table)
    return table


def _table(path: Path, wanted: Wanted, named_at: Span | None, required: Collection[str]) -> Table:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        text, separator, rows = "", "", _sheet(path, wanted, named_at, required)
    else:
        text = read_text(path, named_at)
        separator = _separator(path, text, wanted)
        rows = delimited_rows(path, text, separator)
    top = _top(rows)
    if not top:
        raise fault(named_at or str(path), f"`{path}` is empty", "give it a header and at least one row")
    first = max(range(len(top)), key=lambda k: _fitness(top[k][1], wanted))
    _refuse_earlier_table(path, top[:first], wanted, top[first][0])
    line, header = top[first][0], [*map(label, top[first][1])]
    # Between spaces an empty cell cannot be seen, so which one a short row lacks is unknown.
    fewest = len([*filter(None, header)]) if separator == " " else 0
    columns = wanted.columns(header, f"{path}:{line}")
    # Among plain numbers, `#2` is a row that was commented out; in a column of labels it is one of them.
    labelled = 0 not in columns.values() and not any(cells[0].strip().isdigit() for _, cells in top[first + 1 :])
    body = functools.partial(_body, path, itertools.chain(top[first + 1 :], rows), len(header), fewest, labelled)
    if (plain := plain_numbers(text, separator, line, len(header))) and (header[0] or 0 in plain[1]):
        numbered = range(line + 1, line + 1 + plain[0])
        return Table(path, line, header, columns, plain[1], lambda: body()[1], numbered, separator, 0, named_at)
    lines, cells = body()
    if not lines:
        raise fault(named_at or str(path), f"`{path}` has a header and no rows", "add the rows")
    named = max((k for k, name in enumerate(header) if name), default=len(header))
    if separator == "," and named + 1 < len(header) and (found := re.search(r"\0\d+(?=\0|$)", cells[named + 1])):
        place = f"{path}:{lines[cells[named + 1].count(chr(0), 0, found.start())]}:{named + 2}"
        raise fault(
            place,
            "this number has no header",
            "name every column, and put replicates in rows of their own; a decimal comma needs `;` between the columns",
        )
    margin = next((k for k, column in enumerate(cells) if header[k] or column.replace("\0", "").strip()), 0)
    columns = {name: k - margin for name, k in columns.items()}
    return Table(path, line, header[margin:], columns, {}, lambda: cells[margin:], lines, separator, margin, named_at)


def _refuse_earlier_table(path: Path, above: list[Row], wanted: Wanted, header_line: int) -> None:
    for (line, cells), (_, below) in itertools.pairwise(above):
        named = [k for k, cell in enumerate(cells) if _fitness([cell], wanted)[0]]
        if named and all(k < len(below) and NUMBER_LIKE.fullmatch(below[k].strip()) for k in named):
            message = f"one table starts here, and another on line {header_line}"
            raise fault(f"{path}:{line}:1", message, "give each a file of its own, or join them under one header")


def _fitness(cells: list[str], wanted: Wanted) -> tuple[int, bool]:
    """How well a row would do as the header. Of two that name as much, the one that is no comment is better."""
    return len(wanted.named_in(cells)), bool(cells) and not _NO_DATA.match(cells[0])


def _best_fitness(rows: Iterable[Row], wanted: Wanted) -> int:
    return max((_fitness(cells, wanted)[0] for _, cells in rows), default=0)


def _separator(path: Path, text: str, wanted: Wanted) -> str:
    top = [line[:100_000] for line in text[:1_000_000].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]]
    unquoted = [line.replace('"', "") for line in top]
    named = {s: _best_fitness(((0, line.split(s)) for line in unquoted), wanted) for s in SEPARATORS}
    # Spaces come last, since a title may name as much as the header. In a single column, a comma is a decimal one.
    if not any(named[separator] for separator in SEPARATORS.strip(" ")):
        return " " if named[" "] else ","
    if any(named[","] == _fitness([line], wanted)[0] == max(named.values()) for line in unquoted):
        return "\t"
    return max(SEPARATORS.strip(" "), key=named.__getitem__)


def _sheet(path: Path, wanted: Wanted, named_at: Span | None, required: Collection[str]) -> Iterator[Row]:
    sheets = workbook_sheets(path, named_at)
    tops = {name: _top(iter(rows)) for name, rows in sheets.items()}
    named = {name: _best_fitness(rows, wanted) for name, rows in tops.items()}
    best = [name for name in sheets if named[name] == max(named.values()) or _has_values(tops[name], wanted, required)]
    if len(best) > 1 and named[best[0]]:
        message = f"in `{path}`, the sheets {listing(best)} could each be the table"
        raise fault(named_at or str(path), message, "hide the others, or save the one that is meant as CSV")
    return iter(sheets[best[0]] if best else ())


def _has_values(top: list[Row], wanted: Wanted, required: Collection[str]) -> bool:
    """Whether a sheet would do as the table. A legend has no numbers below the names, and a log has only keys."""
    for first, (_, header) in enumerate(top):
        if wanted.named_in(header).issuperset(map(str.casefold, required)):
            named = [k for k, cell in enumerate(header) if wanted.named_in([cell]) - KEYS]
            below = (cells[k] for _, cells in top[first + 1 :] for k in named if k < len(cells))
            if any(NUMBER_LIKE.fullmatch(cell.strip()) for cell in below):
                return True
    return False


def _top(rows: Iterator[Row]) -> list[Row]:
    """The rows among which the header is sought."""
    return [*itertools.islice((row for row in rows if "".join(row[1]).strip()), _HEADER_WITHIN)]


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
