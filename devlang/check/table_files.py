"""A table's file as rows of text: CSV with any usual separator, and Excel workbooks."""

import csv
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
lazy import openpyxl
lazy import pyarrow.csv

from devlang.diagnostics import Span, fault, read_source
from devlang.runtime.arrays import Floats

MOST_BYTES = 500 * 10**6
SEPARATORS = ",;\t| "
Row = tuple[int, list[str]]  # the line, and its cells
_BLOCK = 2**20
_LARGE = 2**21  # characters; below this, pyarrow takes longer to import than it saves


def read_text(path: Path, named_at: Span | None) -> str:
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".parquet"):
        raise fault(named_at or str(path), f"a `{path.suffix}` file cannot be read", "save it as CSV or `.xlsx`")
    text = read_source(path, MOST_BYTES, named_at).text
    if "\0" in text:
        raise fault(named_at or str(path), f"`{path}` is not UTF-8 text", "save it again as CSV, in UTF-8")
    return text


def delimited_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    # The empty line at the end is a row of its own, unless an open quote swallows it.
    reader = csv.reader(itertools.chain(_lines(text), ["\n"]), delimiter=separator, skipinitialspace=True)
    line, cells = 1, list[str]()
    try:
        for cells in reader:
            begun, line = line, reader.line_num + 1
            yield begun, cells
    except csv.Error:
        raise fault(f"{path}:{line}:1", "a cell in this row goes on and on", "close its quote") from None
    if cells:
        raise fault(f"{path}:{begun}:{len(cells)}", "the quote in this cell is never closed", 'add the second `"`')


def _lines(text: str) -> Iterator[str]:
    """A block at a time, so that a large file is not held twice."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        yield from io.StringIO(text[start:end])
        start = end


def plain_numbers(text: str, separator: str, header_line: int, width: int) -> tuple[int, dict[int, Floats]] | None:
    """The number of rows and the numeric columns of a large table that a program wrote, at pyarrow's speed.

    Such a table has one full row on each line, and nothing to interpret. For any other this gives None.
    """
    if len(text) < _LARGE or separator not in ",;\t":
        return None
    body = text.split("\n", header_line)[-1].rstrip("\n").encode()
    commas = separator != "," and b"," in body
    if b'"' in body or b"#" in body or (commas and (separator != ";" or b"." in body)):
        return None

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(null_values=["", "NA"], decimal_point="," if commas else "."),
        )
    except pyarrow.ArrowException:
        return None
    numeric = {k: column for k, column in enumerate(table.columns) if column.type in ("double", "int64")}
    if all(column.null_count for column in numeric.values()):
        return None  # some row may be blank
    return len(table), {k: _floats(column) for k, column in numeric.items()}


def _floats(column: Any) -> Floats:
    # pyarrow's own conversion imports pandas, which takes as long as the reading.
    return np.asarray(column if column.null_count else np.concatenate([*map(np.from_dlpack, column.chunks)]), float)


def workbook_sheets(path: Path, named_at: Span | None) -> dict[str, list[Row]]:
    """The visible sheets. A formula that was never calculated stands as its text, not as an empty cell."""
    place = named_at or str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            too_large = sum(member.file_size for member in archive.infolist()) > MOST_BYTES
        sheets = {} if too_large else _sheets(path, calculated=False)
        if any(cell.startswith("=") for rows in sheets.values() for _, cells in rows for cell in cells):
            for name, rows in _sheets(path, calculated=True).items():
                for (_, cells), (_, values) in zip(sheets[name], rows, strict=True):
                    cells[:] = [value or cell for cell, value in zip(cells, values, strict=True)]
    except Exception as error:  # a damaged workbook raises whatever its first bad part leads to
        reason = getattr(error, "strerror", None) or "it is not a whole Excel workbook"
        raise fault(place, f"cannot read `{path}`: {reason}", "check the path, or save it as CSV") from None
    if too_large:
        raise fault(place, f"unpacked, `{path}` is over the limit of {MOST_BYTES // 10**6} MB", "save it as CSV")
    return sheets


def _sheets(path: Path, *, calculated: bool) -> dict[str, list[Row]]:

    sheets = {}
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=calculated).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state a wrong size
                sheets[sheet.title] = [(line, [*map(_cell_text, row)]) for line, row in enumerate(sheet.rows, 1)]
    return sheets


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        # A formula whose result is the empty text was calculated all the same.
        return " " * (cell.data_type in ("s", "str"))
    return str(cell.value)
