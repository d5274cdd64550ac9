"""The forms of a field's value: one number, keyed entries, a table, or a table in a file."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from devlang.check.context import Context
from devlang.check.expressions import resolve
from devlang.check.report import Report
from devlang.check.scope import Scope
from devlang.check.table import Table
from devlang.check.table_headers import Wanted
from devlang.check.tables import read_table
from devlang.diagnostics import Source, listing
from devlang.ir.expressions import Address, Expression, Number, Parameter
from devlang.ir.model import Domain
from devlang.runtime.addresses import closest
from devlang.syntax.parser import parse_expression
from devlang.syntax.tree import Node, quoted

Settings = dict[str, list[Node]]
_LONGEST_HEADER = 200


def settings(report: Report, statements: Iterable[Node], allowed: Collection[str], what: str) -> Settings:
    """The `name = value` statements of a block, by name."""
    found: Settings = {}
    for node in statements:
        if node.kind != "setting":
            continue
        path = node.children[0]
        if path.name in allowed and len(path.find_all("NAME")) == 1:
            found.setdefault(path.name, []).append(node)
        else:
            name = path.span.text.partition("[")[0]
            cure = f"it may have {listing(allowed, most=20)}" if allowed else "remove it"
            report.unknown(path, name, f"{what} has no `{name}`", allowed, cure)
    return found


def single(report: Report, found: Settings, name: str) -> Node | None:
    """The value of a setting that takes no keys."""
    nodes = found.get(name, [])
    for node in nodes[1:]:
        report.twice(node.children[0], f"`{name}`", nodes[0])
    if nodes and (keys := nodes[0].children[0].find("subscript")):
        report.error(keys, f"`{name}` has no entries", f"write `{name} = …`")
    return nodes[0].children[1] if nodes else None


@dataclass
class PerState:
    """A per-state field as written: one value for `everyone`, and values `by_state` that override it."""

    everyone: Node | None = None
    by_state: dict[str, Node] = field(default_factory=dict)

    def get(self, state: str) -> Node | None:
        return self.by_state.get(state, self.everyone)


def per_state(report: Report, found: Settings, name: str, states: Collection[str], whose: str) -> PerState:
    """Read a field whose entries may name `states`; `whose` says what has those."""
    result = PerState()
    for node in found.get(name, []):
        path, value = node.children
        keys = path.find("subscript")
        entries: list[tuple[Node, Node]] = []
        if keys and len(keys.children) == 1 and keys.children[0].bare_name:
            entries = [(keys.children[0].children[0], value)]
        elif keys or value.kind in ("table", "file", "vector"):
            cure = f"write `{name} = 1`, `{name} = {{a: 1}}` or `{name}[a] = 1`"
            report.error(keys or value, f"`{name}` has one entry for each state", cure)
        elif value.kind == "keyed":
            entries = [(entry.children[0], entry.children[1]) for entry in value.children]
        elif result.everyone:
            report.twice(path, f"`{name}`", result.everyone)
        else:
            result.everyone = value
        for key, entry in entries:
            if is_state(report, key, states, whose) and result.by_state.setdefault(key.text, entry) is not entry:
                report.twice(key, f"`{name}[{key.text}]`", result.by_state[key.text])
    return result


def is_state(report: Report, name: Node, states: Collection[str], whose: str) -> bool:
    if name.text not in states:
        cure = f"the states here are {listing(states)}" if states else "declare it with `state` in the type"
        report.unknown(name, name.text, f"`{name.text}` is not a state of {whose}", states, cure)
    return name.text in states


def entries(
    context: Context,
    address: Address,
    given: PerState,
    states: Iterable[str],
    fallback: float | Mapping[str, Address],
    at: Node,
    domain: Domain = "real",
    default: float = 0.0,
) -> dict[str, Address]:
    """Define a field's entry for each state. One not written is `fallback`, or follows the entry there."""
    what = f"`{address.rpartition('.')[2]}`"
    scope = Scope(what, "constant")
    shared = resolve(context, given.everyone, scope) if given.everyone else None
    result = {}
    for state in states:
        node, written = given.get(state), True
        expression: Expression
        if state in given.by_state:
            expression = resolve(context, given.by_state[state], scope)
        elif shared is not None:
            expression = shared
        elif isinstance(fallback, Mapping) and state in fallback:
            expression, written = Parameter(fallback[state]), False
        else:
            expression, written = Number(default if isinstance(fallback, Mapping) else fallback), False
        result[state] = context.define(f"{address}[{quoted(state)}]", expression, node or at, domain, written=written)
    return result


def must_apply(report: Report, given: PerState, states: Collection[str], name: str, cure: str) -> None:
    if given.everyone and not states:
        report.absent(given.everyone, f"`{name}` applies to no state here", cure)


@dataclass(frozen=True)
class Cell:
    """One entry of a table. From a file, its nodes stand where the model names the file."""

    target: Node
    column: Node
    value: Node


def table_cells(report: Report, found: Settings, name: str, known: Collection[str]) -> tuple[list[Node], list[Cell]]:
    """The rows and the entries of a table; `known` is what a file's headers may name."""
    rows: list[Node] = []
    cells: list[Cell] = []
    for node in found.get(name, []):
        path, value = node.children
        keys = path.find("subscript")
        if keys and len(keys.children) == 2 and keys.children[0].bare_name and keys.children[1].kind != "STAR":
            rows.append(keys.children[0].children[0])
            cells.append(Cell(rows[-1], keys.children[1], value))
        elif value.kind == "table" and not keys:
            _written_table(report, value, rows, cells)
        elif value.kind == "file" and not keys:
            with report.catching():
                _file_table(value, known, rows, cells)
        else:
            cure = f'write a table of `|` rows, `{name}[target, regulator] = 1` or `{name} = from "{name}.csv"`'
            report.error(keys or value, f"`{name}` has an entry for each target and regulator", cure)
    return rows, cells


def _written_table(report: Report, table: Node, rows: list[Node], cells: list[Cell]) -> None:
    header, *body = table.children
    corner, *columns = header.children
    if corner.kind != "empty" or any(column.kind == "empty" for column in columns) or not body:
        cure = "leave its first cell empty, name a regulator in each of the others, and put a row below"
        report.error(header, "a table starts with a row of regulators", cure)
        return
    for row in body:
        target, *values = row.children
        if len(values) != len(columns):
            message = f"this row has {len(row.children)} cells, and the header {len(header.children)}"
            report.error(row, message, "give each row a cell for every column; one may be empty")
        elif not target.bare_name:
            report.error(target, "a row starts with the name of its target", "write the regulated state here")
        else:
            rows.append(target.children[0])
            pairs = zip(columns, values, strict=True)
            cells += [Cell(rows[-1], column, value) for column, value in pairs if value.kind != "empty"]


def _file_table(file: Node, known: Collection[str], rows: list[Node], cells: list[Cell]) -> None:
    wanted = Wanted(known, all_regulators=True)
    table, spelt = open_table(file, wanted), wanted.spelt

    def standing(kind: str, text: str, *children: Node) -> Node:
        return Node(kind, children, text, file.source, file.start, file.end)

    def moved(node: Node) -> Node:
        return standing(node.kind, spelt(node.text) if node.kind == "NAME" else node.text, *map(moved, node.children))

    names, columns = table.matrix(wanted)
    targets = [standing("NAME", text) for text in names]
    rows += targets
    for position, values in columns.items():
        label = next((name for name, k in table.columns.items() if k == position), table.header[position])
        text = ".".join(map(quoted, spelt(label).split(".", 1))) if spelt(label) in known else label
        column = moved(parse_expression(text[:_LONGEST_HEADER], f"{table.path}, column {position + 1}"))
        written = zip(targets, values.tolist(), strict=True)
        cells += [Cell(row, column, standing("NUMBER", repr(value))) for row, value in written if value == value]


def open_table(file: Node, wanted: Collection[str] | Wanted, required: Collection[str] = ()) -> Table:
    """Read the table that a STRING, or a node that starts with one, names."""
    name = file if file.kind == "STRING" else file.children[0]
    source: Source = name.source
    return read_table(source.folder / name.text, wanted, name.span, required)


def warn_of_misspellings(context: Context, file: Node, table: Table, wanted: Collection[str]) -> None:
    absent = [name for name in wanted if name not in table.columns]
    likenesses = {table.resembling(name): name for name in absent}
    for other in table.others:
        if meant := likenesses.get(other) or closest(other, absent):
            context.report.warning(file, f"the column `{other}` is not used", f"did you mean `{meant}`?")
