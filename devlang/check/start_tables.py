"""Tables of start values."""

import numpy as np

from devlang.check.context import Context
from devlang.check.table import Table
from devlang.check.table_doubts import refuse_variation
from devlang.check.table_headers import OTHER_NAMES, Wanted, stem, words_of
from devlang.check.values import open_table, warn_of_misspellings
from devlang.diagnostics import fault, listing
from devlang.ir.model import Data
from devlang.runtime.arrays import Floats
from devlang.syntax.tree import Node


def start_columns(context: Context, file: Node, made: str, targets: list[str]) -> dict[str, Data]:
    """The table's columns. Where `index`, or `x` on a filament, gives the order, the rows are put in it."""
    kind = context.space.kind
    keys = ["index", *(["x"] if kind in ("line", "ring", "stretch") else [])]
    table = open_table(file, [*targets, *keys, "time", "type"])
    used = [name for name in table.columns if name in targets or name in keys]
    if not used:
        raise fault(
            file.span,
            f"`{table.path}` has no column that this type uses",
            f"name its columns after {listing(targets)}",
        )
    coordinates = context.space.coordinates
    if kind == "graph":
        table.refuse_doubt("index")
    elif kind == "free" or not any(key in table.columns for key in keys):
        table.refuse_doubt(*coordinates)
    warn_of_misspellings(context, file, table, [name for name in targets if name not in ("age", *coordinates)])
    columns = {name: table.numbers(name, complete=name in (*keys, *coordinates)) for name in used}
    _refuse_times(context, table)
    _refuse_other_types(context, table, made)
    if context.space.edges and "index" in columns:
        _refuse_counting_from_one(table, columns["index"], context.space.edges)
    key = next((name for name in keys if name in columns), None)
    order = np.argsort(columns[key], kind="stable") if key else np.arange(len(table.rows))
    if key and (repeated := np.flatnonzero(np.diff(columns[key][order]) == 0)).size:
        message = f"line {table.lines[order[repeated[0]]]} has the same `{key}`"
        raise table.fault(order[repeated[0] + 1], table.columns[key], message, "give each object one row")
    return {name: Data(columns[name][order], file.name) for name in (*targets, *keys) if name in columns}


def _refuse_times(context: Context, table: Table) -> None:
    """A trajectory has each object many times over."""
    for position, header in enumerate(table.header):
        is_member = any(header in members for members in context.members.values())
        is_time = position in table.unused and not is_member and stem(header) in OTHER_NAMES["time"]
        if is_time or position == table.columns.get("time"):
            cure = "keep the rows of one time; if each row is an object of its own, remove the column"
            refuse_variation(table, position, "each would become an object at the start", cure)


def _refuse_other_types(context: Context, table: Table, made: str) -> None:
    types = Wanted(context.members)
    cure = f"give each type a file and a line of its own in `start`; to make every row a `{made}`, remove the column"
    alike = [k for k, header in table.unused.items() if words_of(header)[-1:] in (["type"], ["celltype"])]
    for position in [table.columns["type"]] if "type" in table.columns else alike:
        texts = table.texts(position)
        for text in dict.fromkeys(texts):
            if (name := types.spelt(text)) in context.members and name not in (made, *context.ancestors[made]):
                message = f"this row has the type `{name}`, and would start as a `{made}`"
                raise table.fault(texts.index(text), position, message, cure)
        # Other labels may be the model's types, misspelt.
        labels = {types.spelt(text) for text in set(texts) if text}
        if "type" in table.columns and len(context.members) > 1 and len(labels) > 1:
            refuse_variation(table, position, f"each would start as a `{made}`", cure)


def _refuse_counting_from_one(table: Table, index: Floats, edges: Data) -> None:
    nodes = int(edges.values[:2].max()) + 1
    if index.min() == 1 and index.max() == len(index) == nodes:
        message = f"`index` runs from 1 to {nodes}, and the graph's nodes from 0 to {nodes - 1}"
        raise table.fault(int(index.argmax()), table.columns["index"], message, "subtract 1 from each `index`")
