"""The `start` block."""

from devlang.check.context import Context
from devlang.check.expressions import constant, resolve
from devlang.check.scope import Scope
from devlang.check.start_tables import start_columns
from devlang.check.values import settings, single
from devlang.diagnostics import listing
from devlang.ir.expressions import Number, Parameter
from devlang.ir.model import Data, Formula, Group
from devlang.syntax.tree import Node, quoted

_SITED = ("grid", "hex", "graph")


def check_start(context: Context) -> tuple[Group, ...]:
    node = context.declared.single.get("population")
    groups = [_group(context, line, f"start.line{k + 1}") for k, line in enumerate(node.statements if node else ())]
    return tuple(filter(None, groups))


def _group(context: Context, node: Node, address: str) -> Group | None:
    report, space = context.report, context.space
    name = node.find_all("NAME")[0]
    if not context.known(name, "type"):
        return None
    kind, where, within = name.text, node.find("where"), node.find("within")
    if node.kind == "everywhere" and space.kind not in _SITED:
        report.absent(node, "`all` fills the sites of a lattice or graph", f"give a count, as in `10 {name.span.text}`")
    if within and space.kind != "free":
        report.absent(within, "`within` packs objects in free space", "remove it; on a lattice use `all … where …`")
    places = space.coordinates if space.kind in ("free", "grid", "hex") and node.kind != "everywhere" else ()
    targets = [*context.states(kind), *places, "age"]
    columns: dict[str, Data] = {}
    if file := node.find("file"):
        with report.catching():
            columns = start_columns(context, file, kind, targets)
    values = []
    found = settings(report, node.statements, targets, f"a `{kind}` at the start")
    for target in found:
        value = single(report, found, target)
        assert value is not None
        # On a lattice the coordinates choose the site, so they come before all else.
        siting = target in places and space.kind != "free"
        expression = resolve(context, value, Scope("a start value", "place" if siting else "start", kind, chance=True))
        later = list(found)[list(found).index(target) + 1 :]
        for early in (
            part
            for part in value.walk()
            if part.bare_name in later and not (space.kind != "free" and part.bare_name in places)
        ):
            report.error(early, f"`{early.name}` is read here, and set only later in the block", "set it first")
        if isinstance(expression, Number):
            expression = Parameter(context.define(f"{address}.{quoted(target)}", expression, value, listed=False))
        if target in columns:
            report.error(value, f"the table already gives `{target}`", "remove this, or the column")
        values.append(Formula(target, expression, span=value.span))
    given = [axis for axis in places if axis in found or axis in columns]
    several = node.kind == "listed" or node.children[0].text not in ("0", "1")
    if space.kind == "free" and several and not given and not within and context.declared.of("force"):
        cure = "spread them out with `within`, or give their coordinates"
        report.warning(node, "these objects all start at one point, where they feel no force from each other", cure)
    if space.kind != "free" and given and len(given) < len(places):
        report.absent(node, "a site needs all its coordinates", f"give {listing(places)}")
    return Group(
        kind,
        constant(context, f"{address}.count", node.children[0], "a count", "count") if node.kind == "counted" else None,
        constant(context, f"{address}.within", within.children[0], "`within`", "positive") if within else None,
        resolve(context, where.children[0], Scope("`where`", "place", kind, chance=True)) if where else None,
        columns,
        tuple(values),
        span=node.span,
    )
