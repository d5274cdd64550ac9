"""Refuses a table in which a column that is passed over may hold values, or change what the others mean."""

import re
from collections.abc import Collection

from devlang.check.table import Table
from devlang.check.table_headers import KEYS, stem

_IN_ROWS = "put each replicate in rows of its own, under one header; if this is something else, "
# As pandas and R rename a header that is repeated.
_RENAMED = re.compile(r"(.+?)\.+\d+")
_REPLICATE = r"(?:rep(?:l|licate)?|r|embryo|sample|exp|run|trial|well)[-_. #]*\d+"
_NUMBERED = re.compile(rf"(?i)(.+?)[-_. #(\[]+(?:\d+|{_REPLICATE})[)\]]?|{_REPLICATE}[-_. ]+(.+)")


def refuse_lost_values(table: Table) -> None:
    """The doubts that hold for every kind of table."""
    _refuse_unnamed(table)
    _refuse_second_table(table)
    used = {table.header[position]: name for name, position in table.columns.items()}
    for position, header in table.unused.items():
        name = used.get(found[1]) if (found := _RENAMED.fullmatch(header)) else None
        if name and table.first_number(position) is not None and not _repeats(table, position, name):
            raise table.fault(None, position, f"`{header}` may be a second column `{name}`", _IN_ROWS + "rename it")


def refuse_replicates(table: Table, observable: Collection[str]) -> None:
    """`hb_2` beside `hb` or `hb_1`. Alone it may be another gene, as `Nkx2-1` is."""
    names = {name.casefold(): name for name in observable}
    seen = {name.casefold() for name in table.columns}
    for position, header in table.unused.items():
        found = _NUMBERED.fullmatch(header) or _NUMBERED.fullmatch(stem(header))
        name = stem(found[1] or found[2]) if found else ""
        if name in names and table.first_number(position) is not None:
            if name in seen:
                message = f"`{header}` may be a replicate of `{names[name]}`, and would not be read"
                raise table.fault(None, position, message, _IN_ROWS + "rename it")
            seen.add(name)


def refuse_variation(table: Table, position: int, consequence: str, cure: str) -> None:
    if (row := table.first_change(position)) is not None:
        raise table.fault(row, position, f"the rows differ in `{table.header[position]}`, and {consequence}", cure)


def _refuse_unnamed(table: Table) -> None:
    """A merged header cell leaves blanks to its right. Past an empty column at the table's end are side notes."""
    used, owner = set(table.columns.values()), None
    last = max((position for position, header in enumerate(table.header) if header), default=0)
    for position, header in enumerate(table.header):
        if header:
            owner = header if position in used else None
        elif owner and (row := table.first_number(position)) is not None:
            message = f"this number has no header, and may belong to `{owner}`"
            raise table.fault(row, position, message, _IN_ROWS + "name its column")
        elif owner and position > last and not any(table.texts(position)):
            return


def _refuse_second_table(table: Table) -> None:
    """Two columns of times or places, each with values to its right, are tables side by side."""
    names = {name.casefold() for name in table.columns} - KEYS
    used = {position for name, position in table.columns.items() if name not in KEYS}
    values = [k for k, header in enumerate(table.header) if k in used or stem(header) in names]
    for key in ("time", "x"):
        for position, header in table.unused.items() if key in table.columns else ():
            if re.fullmatch(rf"{key}[-_. ]*\d*", stem(header)):
                first, second = sorted((position, table.columns[key]))
                apart = any(first < k < second for k in values) and values[-1] > second
                if apart and not _repeats(table, position, key):
                    message = f"a second table may start at `{table.header[second]}`, with its own `{key}`"
                    cure = f"put its rows below the first, under one `{key}`, or in a file of their own"
                    raise table.fault(None, second, message, cure)


def _repeats(table: Table, position: int, name: str) -> bool:
    return name in KEYS and table.texts(position) == table.texts(name)
