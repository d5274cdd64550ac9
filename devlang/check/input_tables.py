"""Tables of inputs, spread on their grid of times and places."""

import itertools

import numpy as np

from devlang.check.context import Context
from devlang.check.table import Table
from devlang.check.table_headers import OTHER_NAMES, stem, words_of
from devlang.check.values import open_table
from devlang.diagnostics import fault, suggestion
from devlang.ir.model import Data, InputTable
from devlang.runtime.arrays import Floats
from devlang.syntax.tree import Node

MOST_GRID_POINTS = 10**8
_CLOCKS = ("time", *OTHER_NAMES["time"], "age", "stage", "cycle", "frame")


def input_table(context: Context, file: Node, names: tuple[str, ...]) -> InputTable:
    table = open_table(file, [*names, "time", "x"], names)
    if "time" not in table.columns:
        _refuse_other_clock(context, table)
    table.refuse_doubt(*{"x"}.intersection(context.space.coordinates))
    by_time, by_x = ("time" in table.columns, "x" in table.columns and "x" not in names)
    if not by_time and not by_x:
        cure = suggestion("time", table.others, "add the column that the inputs vary with")
        raise fault(file.span, f"`{table.path}` has neither a `time` nor an `x` column", cure)
    if by_x and "x" not in context.space.coordinates:
        raise fault(
            file.span,
            "this table has an `x` column, and the space has no `x`",
            "declare a `space`, or remove the column",
        )
    time, x = (
        table.numbers(axis, complete=True) if present else np.zeros(len(table.rows))
        for axis, present in (("time", by_time), ("x", by_x))
    )
    times, places = np.unique(time), np.unique(x)
    if len(names) * len(times) * len(places) > MOST_GRID_POINTS:
        raise fault(
            file.span,
            "this table has too many different times and places",
            "use the same `x` values at each time",
        )
    values = np.array([_on_grid(table, name, time, x, times, places) for name in names])
    data = (Data(array, file.name) for array in (times, places, values))
    return InputTable(names, by_time, by_x, *data, span=file.span)


def _refuse_other_clock(context: Context, table: Table) -> None:
    """Without `time` the inputs are constant, so no other column may be the time, by its name or by its shape."""
    members = {name for members in context.members.values() for name in members}
    stems = {stem(header) for header in table.header}
    clocks = {*_CLOCKS, *["min"] * ("max" not in stems)}
    for position, header in table.unused.items():
        if header not in members and table.first_change(position) is not None:
            words = words_of(header)
            if clocks.intersection(words[:1] + words[-1:]) or _parts_profiles(table, position):
                message = f"there is no column `time`, and `{header}` may be meant as that"
                raise table.fault(None, position, message, "name it `time`; if it is something else, remove it")


def _parts_profiles(table: Table, position: int) -> bool:
    """Whether a column holds still over each of several profiles, whose stretches of `x` overlap."""
    if "x" not in table.columns:
        return False
    texts, x = table.texts(position), table.numbers("x", complete=True)
    starts = [0, *(row for row in table.rows[1:] if texts[row] != texts[row - 1])]
    if len(starts) > len(set(texts)) or 2 * len(starts) > len(texts):
        return False
    stretches = sorted((part.min(), part.max()) for part in np.split(x, starts[1:]))
    return any(start < end for (_, end), (start, _) in itertools.pairwise(stretches))


def _on_grid(table: Table, name: str, time: Floats, x: Floats, times: Floats, places: Floats) -> Floats:
    """One input at every time and place of the table: linear in x, then in time, so nothing is lost."""
    values = table.numbers(name)
    rows = np.flatnonzero(~np.isnan(values))
    if not len(rows):
        raise table.fault(0, table.columns[name], f"the column `{name}` is empty", "give it at least one value")
    rows = rows[np.lexsort((x[rows], time[rows]))]
    clash = (np.diff(time[rows]) == 0) & (np.diff(x[rows]) == 0) & (np.diff(values[rows]) != 0)
    if clash.any():
        first, second = rows[clash.argmax() :][:2]
        message = f"line {table.lines[first]} gives `{name}` another value at the same time and place"
        cure = "keep one; for a jump, put the two times a little apart"
        if table.others and (absent := [axis for axis in ("time", "x") if axis not in table.columns]):
            cure += f"; if another column tells them apart, name it `{absent[0]}`"
        raise table.fault(second, table.columns[name], message, cure)
    own_times, firsts = np.unique(time[rows], return_index=True)
    if len(places) == 1:
        return np.interp(times, own_times, values[rows[firsts]])[:, None]
    profiles = np.array([np.interp(places, x[part], values[part]) for part in np.split(rows, firsts[1:])])
    if len(own_times) == len(times):
        return profiles
    return np.array([np.interp(times, own_times, course) for course in profiles.T]).T
