"""The space, and what is declared over it: couplings, forces and fields."""

from dataclasses import replace

from devlang.check.blocks import local_lets, pair_scope
from devlang.check.context import Context
from devlang.check.edge_tables import read_edges
from devlang.check.expressions import constant, interval, resolve
from devlang.check.names import INVALID
from devlang.check.scope import Scope
from devlang.check.synthesis import connections
from devlang.check.values import settings, single
from devlang.diagnostics import listing
from devlang.ir.expressions import ONE, ZERO, Address, Expression, Name
from devlang.ir.model import Coupling, Domain, Field, Force, Interval, Space
from devlang.syntax.tree import Node, quoted

_AXES = ("x", "y", "z")
_FORMS = {
    "line": "`line` or `line(0 .. 100)`",
    "ring": "`ring`; `start` says how many objects it has",
    "tree": "`tree`",
    "grid": "`grid(w, h)` or `grid(w, h, d)`, with `periodic` last if it wraps",
    "hex": "`hex(w, h)` or `hex(w, h, periodic)`",
    "graph": '`graph("edges.csv")`',
    "free": "`free(2)` (or 1, 3), or a range for each axis: `free(0 .. 16 periodic, 0 .. 30)`",
}
_NOT_A_SIZE = ("STRING", "range", "wrapped")


def check_space(context: Context) -> Space:
    node = context.declared.single.get("space")
    if node is None:
        return Space()
    name, *given = node.children
    space = _space(context, name.text, given)
    if space is None:
        if name.text in _FORMS:
            context.report.error(node, f"this is not a form of `{name.text}`", f"write {_FORMS[name.text]}")
        else:
            cure = f"choose {listing(_FORMS, 'or')}"
            context.report.unknown(name, name.text, f"there is no space `{name.text}`", _FORMS, cure)
        # What follows from the missing space is not worth reporting.
        context.report.lost |= {*_AXES, "contact", "left", "right"}
        return Space()
    return replace(space, span=node.span)


def _space(context: Context, name: str, given: list[Node]) -> Space | None:
    kinds = [node.kind for node in given]
    match name:
        case "line" | "ring" if not given:
            return Space("line" if name == "line" else "ring", ("x",))
        case "tree" if not given:
            return Space("tree")
        case "line" if kinds == ["range"]:
            return Space("stretch", ("x",), bounds=(interval(context, "space.x", given[0], "the space"),))
        case "graph" if kinds == ["STRING"]:
            with context.report.catching():
                return Space("graph", edges=read_edges(given[0]))
            return Space("graph")
        case "grid" | "hex":
            periodic = bool(given) and given[-1].bare_name == "periodic"
            extents = given[: len(given) - periodic]
            if len(extents) not in ((2, 3) if name == "grid" else (2,)) or set(kinds) & set(_NOT_A_SIZE):
                return None
            axes = _AXES[: len(extents)]
            sizes = [
                constant(context, f"space.{a}", n, "a lattice's size", "size")
                for a, n in zip(axes, extents, strict=True)
            ]
            return Space("grid" if name == "grid" else "hex", axes, tuple(sizes), periodic=(periodic,) * len(axes))
        case "free" if kinds == ["NUMBER"] and given[0].text in ("1", "2", "3"):
            count = int(given[0].text)
            return Space("free", _AXES[:count], bounds=(None,) * count, periodic=(False,) * count)
        case "free" if 1 <= len(given) <= 3 and all(_is_extent(node) for node in given):
            ranges = [node if node.kind == "range" else node.children[0] for node in given]
            bounds: list[Interval | None] = [
                interval(context, f"space.{a}", n, "the space") for a, n in zip(_AXES, ranges, strict=False)
            ]
            return Space(
                "free",
                _AXES[: len(given)],
                bounds=tuple(bounds),
                periodic=tuple(k == "wrapped" for k in kinds),
            )
    return None


def _is_extent(node: Node) -> bool:
    return node.kind == "range" or (node.kind == "wrapped" and node.children[1].text == "periodic")


def check_coupling(context: Context, node: Node) -> Coupling | None:
    report, space, within = context.report, context.space, node.find("within")
    partner = node.find("partner")
    value = node.children[3 if partner else 1]
    if not space.coordinates:
        report.absent(node.children[0], "a declared coupling needs coordinates", "use a line, a lattice or free space")
    elif node.name in space.couplings:
        report.error(
            node.children[0],
            f"this space has its own `{node.name}`",
            "choose another name, and use it with `via`",
        )
    if within is None:
        report.error(value, "a coupling needs a range", "add the largest distance that it reaches, as in `within 3`")
        return None
    reach = constant(context, f"{quoted(node.name)}.within", within.children[0], "`within`", "positive")
    if value.bare_name == "voronoi" and "voronoi" not in context.declared.of("param"):
        if space.kind != "free" or partner:
            report.absent(
                value,
                "`voronoi` joins all objects of a free space",
                "write `coupling contact = voronoi within 1.5` in `space free(2)`",
            )
        return Coupling(node.name, ONE, reach, voronoi=True, span=node.span)
    scope = pair_scope(context, node, node.children[1], partner) if partner else Scope("this", "object")
    if scope is None:
        return None
    if partner and (via := partner.find("via")):
        report.error(via, "a coupling is not made through another", "remove `via`")
    weight = resolve(context, value, replace(scope, what="this coupling", pair=True, any_neighbour=True))
    return Coupling(node.name, weight, reach, scope.subject, scope.partner, span=node.span)


def check_force(context: Context, node: Node) -> Force | None:
    report, address, partner = context.report, quoted(node.name), node.find_all("partner")[0]
    if context.space.kind != "free":
        report.absent(node.children[0], "forces act only in free space", "declare `space free(2)`")
        return None
    scope = pair_scope(context, node, node.children[1], partner)
    if scope is None or scope.subject is None or scope.partner is None:
        return None
    subject, other = scope.subject, scope.partner
    lets, scope = local_lets(context, node, replace(scope, what="a force", pair=True, any_neighbour=True))
    found = settings(report, node.statements, ("Q", "energy", "push"), "a force")
    if len(found) != 1:
        report.absent(
            node.children[0],
            "a force has one of `Q`, `energy` and `push`",
            "write one; several forces add up",
        )
    values = [*context.members[subject]]
    _, Q = connections(context, found, "Q", address, scope, values, f"`{subject}`", _partners_value)
    energy, push = (
        resolve(context, v, scope) if (v := single(report, found, name)) else None for name in ("energy", "push")
    )
    limits = [statement for statement in node.statements if statement.kind == "within"]
    for extra in limits[1:]:
        report.twice(extra, "`within`", limits[0])
    within = constant(context, f"{address}.within", limits[0].children[0], "`within`", "positive") if limits else None
    via = partner.find("via")
    coupling = scope.coupling if via or "Q" in found else None
    if coupling:
        context.coupling(coupling, via.children[0] if via else node.children[0])
    elif within is None and found:
        report.absent(
            node.children[0],
            "this force needs a range",
            "add the largest distance that it reaches, as in `within 1.5`",
        )
    entries = tuple((context.members[subject][entry.target], entry) for entry in Q)
    return Force(node.name, subject, other, coupling, within, lets, entries, energy, push, span=node.span)


def _partners_value(context: Context, node: Node, scope: Scope) -> Expression:
    value = resolve(context, node, scope)
    if value is not INVALID and not (isinstance(value, Name) and value.other):
        context.report.error(
            node,
            "a column of `Q` is a value of the partner",
            f"write `{scope.partner}.{node.bare_name or 'a'}`",
        )
        return INVALID
    return value


def check_field(context: Context, node: Node) -> Field:
    report, space, address = context.report, context.space, quoted(node.name)
    lattice = space.kind in ("grid", "hex")
    if not lattice and not (space.kind == "free" and all(space.bounds)):
        cure = "use a lattice, or give free space a range on each axis: `space free(0 .. 100, 0 .. 100)`"
        report.absent(node.children[0], "a field needs a bounded space", cure)
    found = settings(report, node.statements, ("D", "decay", "initial", "edge", "spacing"), "a field")
    for needed in ("D", *(() if lattice else ("spacing",))):
        if needed not in found:
            report.absent(node.children[0], f"the field `{node.name}` has no `{needed}`", f"add `{needed} = …`")
    if "edge" in found and space.periodic and all(space.periodic):
        report.error(found["edge"][0], "a space that wraps on every side has no edge", "remove `edge`")

    def entry(name: str, domain: Domain, default: Expression = ZERO) -> Address:
        if value := single(report, found, name):
            return constant(context, f"{address}.{name}", value, f"`{name}`", domain, listed=True)
        return context.define(f"{address}.{name}", default, node.children[0], domain, written=False)

    return Field(
        node.name, entry("D", "nonnegative"), entry("decay", "nonnegative"), entry("initial", "real"),
        entry("spacing", "positive", ONE), entry("edge", "real") if "edge" in found else None, span=node.span,
    )  # fmt: skip
