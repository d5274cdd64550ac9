"""The `fit` block and its data files."""

from collections.abc import Collection, Mapping

import numpy as np

from devlang.check.context import Context
from devlang.check.experiments import variant_names
from devlang.check.expressions import constant, interval, resolve
from devlang.check.pooling import population_keys, refuse_conditions
from devlang.check.scope import Scope
from devlang.check.table import Table
from devlang.check.table_doubts import refuse_replicates
from devlang.check.values import open_table, settings, single, warn_of_misspellings
from devlang.diagnostics import fault, listing, suggestion
from devlang.ir.fit import Fit, Free, Observations
from devlang.ir.model import Data
from devlang.runtime.arrays import Array, Floats
from devlang.syntax.tree import Node


def check_fit(context: Context) -> Fit | None:
    report, node = context.report, context.declared.single.get("fit")
    if node is None:
        return None
    data: list[Observations] = []
    free: dict[str, Free] = {}
    exact: set[str] = set()
    for number, statement in enumerate(node.statements, 1):
        if statement.kind == "data":
            with report.catching():
                data.append(_observations(context, statement, f"fit.line{number}"))
        elif statement.kind == "free":
            limits = statement.find("range")
            bounds = interval(context, f"fit.line{number}", limits, "a bound") if limits else None
            for path in statement.find_all("path"):
                addresses = context.addresses(path)
                whole = len(addresses) == 1
                for address in addresses:
                    # One entry may have other bounds than the rest of its field.
                    if address in free and whole == (address in exact):
                        report.twice(path, f"`free {address}`", free[address].span)
                    elif address not in exact:
                        free[address] = Free(address, bounds, bool(statement.find("logarithmic")), span=path.span)
                exact.update(addresses if whole else ())
    if not any(statement.kind == "data" for statement in node.statements):
        report.absent(node, "this `fit` has no data", 'add `data "observations.csv"`')
    written = single(report, settings(report, node.statements, ("penalty",), "`fit`"), "penalty")
    penalty = resolve(context, written, Scope("a penalty", "constant", addresses=True)) if written else None
    return Fit(tuple(data), tuple(free.values()), penalty, span=node.span)


def _observations(context: Context, node: Node, address: str) -> Observations:
    measures = context.declared.of("measure")
    observable = [*dict.fromkeys(name for members in context.members.values() for name in members), *measures]
    coordinates = context.space.coordinates
    table = open_table(node, ["time", "index", "lineage", "type", *coordinates, *observable], ["time"])
    refuse_replicates(table, observable)
    labels = [name for name in ("lineage", "index") if name in table.columns and name not in observable]
    places = [name for name in coordinates if name in table.columns]
    keys = ["time", *(labels[:1] or places)]
    # Moving objects that are known by a label can have their positions observed.
    names = [name for name in table.columns if name in observable or (labels and name in context.moving_coordinates)]
    if not names:
        raise fault(
            node.children[0].span,
            f"`{table.path}` observes nothing of this model",
            f"name its columns after {listing(observable)}",
        )
    if not labels:
        table.refuse_doubt(*coordinates, *["index"] * (not places))
    if not (labels or places):
        keys += population_keys(context, table, names)
    warn_of_misspellings(context, node.children[0], table, observable)
    unused = next((name for name in table.others if name.casefold() in ("id", "cell", "nucleus")), None)
    if not (labels or places) and unused:
        whose = "its type's" if "type" in keys else "the population's"
        message = f"`{unused}` names no object, so each row is compared with {whose} mean"
        context.report.warning(node.children[0], message, "to compare objects, give `index`, `lineage` or coordinates")
    key_columns = _keys(context, table, keys)
    refuse_conditions(context, table, key_columns)
    values = {name: table.numbers(name) for name in names}
    if all(np.isnan(column).all() for column in values.values()):
        raise fault(node.children[0].span, f"`{table.path}` has no value to compare with", "fill in its columns")
    if "type" in keys:
        _refuse_lacking(context, table, key_columns["type"], values)
    weights = {name: np.ones(len(table.rows)) for name in names}
    files = node.find_all("weights", "sd")
    if len(files) > 1:
        raise fault(files[1].span, "a data file has `weights` or `sd`, once", "keep one of them")
    if files:
        weights = _weights(context, files[0], table, key_columns, values)
    seeds = node.find("seeds")

    def stored(columns: Mapping[str, Array]) -> dict[str, Data]:
        return {name: Data(column, node.name) for name, column in columns.items()}

    return Observations(
        stored(key_columns),
        stored(values),
        stored(weights),
        variant_names(context, node.find("variants")),
        constant(context, f"{address}.seeds", seeds.children[0], "the number of seeds", "size") if seeds else None,
        has_sd=bool(node.find("sd")),
        span=node.span,
    )


def _refuse_lacking(context: Context, table: Table, types: Array, values: Mapping[str, Floats]) -> None:
    for name, column in values.items():
        holders = [t for t, family in context.families.items() if any(name in context.members[f] for f in family)]
        if holders and (lacking := ~np.isnan(column) & ~np.isin(types, holders)).any():
            row = int(lacking.argmax())
            raise table.fault(row, table.columns[name], f"the type `{types[row]}` has no `{name}`", "empty this cell")


def _keys(context: Context, table: Table, names: list[str]) -> dict[str, Array]:
    def column(name: str) -> Array:
        if name == "type":
            return _types(table, context.members)
        return np.array(table.texts(name)) if name == "lineage" else table.numbers(name, complete=True)

    return {name: column(name) for name in names}


def _types(table: Table, known: Collection[str]) -> Array:
    """As in a header, an exact name beats one in another letter case."""
    texts, meanings = table.texts("type"), {}
    for text in dict.fromkeys(texts):
        alike = [text] if text in known else [name for name in known if name.casefold() == text.casefold()]
        if len(alike) != 1:
            message = f"the model has no type `{text[:40]}`" if text else "this row has no type"
            cure = suggestion(
                text, known, f"write {listing(known, 'or')}; if the column means something else, remove it"
            )
            raise table.fault(texts.index(text), table.columns["type"], message, cure)
        meanings[text] = alike[0]
    return np.array([meanings[text] for text in texts])


def _weights(
    context: Context, file: Node, data: Table, keys: dict[str, Array], values: dict[str, Floats]
) -> dict[str, Floats]:
    """The weight of each observed value, matched by the data's keys; repeated keys are matched in order."""
    table = open_table(file, [*keys, *values], keys)
    rows_of: dict[tuple[object, ...], list[int]] = {}
    for row, key in enumerate(
        zip(*(column.tolist() for column in _keys(context, table, list(keys)).values()), strict=True)
    ):
        rows_of.setdefault(key, []).append(row)
    matched, last = list[int](), dict[tuple[object, ...], int]()
    for key in zip(*(column.tolist() for column in keys.values()), strict=True):
        rows = rows_of.get(key, [-1])
        matched.append(rows.pop(0) if rows else last[key])
        last[key] = matched[-1]
    spare = [(last[key], row) for key, rows in rows_of.items() if key in last for row in rows]
    weights = {}
    for name, observed in values.items():
        seen = ~np.isnan(observed)
        if seen.any():
            table.require(name)
        column = table.numbers(name) if name in table.columns else np.zeros(len(table.rows))
        if clash := next(((a, b) for a, b in spare if column[a] > column[b] or column[a] < column[b]), None):
            message = f"line {table.lines[clash[0]]} has the same {listing(keys)}, and another value"
            raise table.fault(clash[1], table.columns[name], message, "give one row for each row of the data")
        given = np.append(column, np.nan)[matched]
        if (lacking := seen & np.isnan(given)).any():
            message = f"`{table.path}` gives this value of `{name}` no {file.kind.removesuffix('s')}"
            raise data.fault(
                int(lacking.argmax()),
                data.columns[name],
                message,
                f"add it there, in a row with the same {listing(keys)}",
            )
        if (bad := seen & ((given <= 0) if file.kind == "sd" else (given < 0))).any():
            message = "an `sd` must be above 0" if file.kind == "sd" else "a weight cannot be negative"
            raise table.fault(
                matched[bad.argmax()], table.columns[name], message, "correct it, or empty the data's cell"
            )
        given = np.where(seen, given, 1.0)
        weights[name] = given**-2 if file.kind == "sd" else given
    return weights
