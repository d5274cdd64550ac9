"""The values of a discrete rule's outputs (eqs. 3, 4, 23 and 24), and of the objects at the start.

Each object gets its states, its coordinates if it moves, and last its time of birth.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sympy

from devlang.equations import primitives as fn
from devlang.equations.flows import DEFAULT_RESPONSE, rule_frame
from devlang.equations.jumps import Frame
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import ONE, ZERO, Expr, where
from devlang.equations.program import Chance, Symbol, Trait
from devlang.equations.regulation import drive
from devlang.ir import expressions as ir
from devlang.ir.model import Group, Output, Rule


@dataclass(frozen=True)
class _Giver:
    """An output of a rule. `rank` is 0 where the rule does not fire, and highest for the strongest."""

    rule: Rule
    output: Output
    number: int
    rank: Expr

    @property
    def label(self) -> str:
        return ".".join(filter(None, [self.rule.name, self.output.label]))

    @property
    def fires(self) -> Expr:
        return fn.less(0, self.rank)


def birth(lowering: Lowering, rule: Rule) -> Symbol:
    """The outputs' rows, one output after another."""
    height = len(lowering.layout.rows) + 1
    offsets = _offsets(lowering, rule)
    result = lowering.build.zeros("outputs", height * len(rule.outputs))
    for number, output in enumerate(rule.outputs):
        shift = number - sympy.Rational(len(rule.outputs) - 1, 2)
        places = {axis: lowering.state(axis) + shift * offset for axis, offset in offsets.items()}
        _fill(lowering, result, number * height, [_Giver(rule, output, number, ONE)], places, lowering.time)
    return result


def change(lowering: Lowering, rules: Sequence[Rule]) -> Symbol:
    """The one output of whichever of these rules fire together."""
    numbers = {name: number for number, name in enumerate(lowering.model.rules)}
    givers = [
        _Giver(
            rule,
            rule.outputs[0],
            0,
            lowering.build.load(f"{rule.name}_rank", Trait("rank", row)) if len(rules) > 1 else ONE,
        )
        for row, rule in enumerate(sorted(rules, key=lambda rule: numbers[rule.name]))
    ]
    same_type = fn.equal(lowering.trait("new_kind", "int64"), lowering.trait("kind", "int64"))
    born = where(
        same_type if not all(g.output.keeps_type for g in givers) else ONE, lowering.trait("born"), lowering.time
    )
    result = lowering.build.zeros("output", len(lowering.layout.rows) + 1)
    _fill(lowering, result, 0, givers, {axis: lowering.state(axis) for axis in lowering.layout.moving}, born)
    return result


def _offsets(lowering: Lowering, rule: Rule) -> dict[str, Expr]:
    """From each output to the next."""
    axes, build = lowering.layout.moving, lowering.build
    if not axes or rule.gap is None:
        return {}
    direction = [build.let("axis", lowering.lower(part, rule_frame(rule, "axis"))) for part in rule.axis]
    direction = direction or [build.load("normal", Chance("normal", f"{rule.name}.axis.{axis}", None)) for axis in axes]
    length = fn.sqrt(sympy.Add(*(part**2 for part in direction)))
    scale = build.let("spacing", lowering.lower(rule.gap, rule_frame(rule, "gap")) / length)
    return {axis: scale * part for axis, part in zip(axes, direction, strict=True)}


def _fill(
    lowering: Lowering, result: Symbol, first: int, givers: list[_Giver], places: dict[str, Expr], born: Expr
) -> None:
    build, states, rows = lowering.build, lowering.model.states, lowering.layout.rows
    values = build.let("inherited", _inherited(lowering, givers) + _gained(lowering, givers)) if states else ZERO
    if states:
        build.put(
            result, range(first, first + len(states)), values, givers[0].label if len(givers) == 1 else "", adds=False
        )
    plain = places | {"age": born}
    for name in dict.fromkeys([*(a.name for giver in givers for a in giver.output.assignments), *plain]):
        offers = []
        for giver in givers:
            for assignment in giver.output.assignments:
                if assignment.name == name:
                    value = lowering.lower(assignment.expression, rule_frame(giver.rule, f"{giver.number}.{name}"))
                    offers.append((giver.rank, lowering.time - value if name == "age" else value))
        otherwise = plain[name] if name in plain else build.row(values, rows[name])
        build.put(
            result, [first + rows.get(name, len(rows))], _strongest(lowering, offers, otherwise), name, adds=False
        )


def _strongest(lowering: Lowering, offers: list[tuple[Expr, Expr]], otherwise: Expr) -> Expr:
    """The value that comes with the highest priority above 0."""
    value, best = otherwise, ZERO
    for priority, offered in offers:
        value = lowering.build.let("entry", where(fn.less(best, priority), offered, value))
        best = lowering.build.let("priority", priority if best == 0 else fn.maximum(best, priority))
    return value


def _field(
    lowering: Lowering,
    givers: list[_Giver],
    name: str,
    read: Callable[[Output], dict[str, str | float]],
    default: float,
) -> Expr:
    """An entry for each state: that of the strongest rule that writes it, or else that has it at all."""
    build, states, definitions = lowering.build, lowering.model.states, lowering.model.definitions
    offers = []
    for giver in givers:
        entries = read(giver.output)
        if entries:
            value = build.block(f"{giver.label}.{name}", [entries.get(state, default) for state in states])
            if len(givers) == 1:
                return value
            written = {s: not isinstance(entry, str) or definitions[entry].written for s, entry in entries.items()}
            weights = [
                0.0 if state not in entries else len(givers) + 1.0 if written[state] else 1.0 for state in states
            ]
            offers.append((giver.rank * build.block(f"{giver.label}.{name} given", weights), value))
    return _strongest(lowering, offers, fn.number(default))


def _inherited(lowering: Lowering, givers: list[_Giver]) -> Expr:
    """U v where the parent has the state (eq. 4), and else the new type's default."""
    model = lowering.model
    kept = _field(lowering, givers, "U", lambda output: dict(output.U), 1.0) * lowering.states(model.states)
    if all(giver.output.keeps_type for giver in givers):
        return kept
    kinds = model.types.values()
    has: list[list[str | float | None]] = [[float(state in kind.states) for kind in kinds] for state in model.states]
    if len(givers) == 1:
        defaults = model.types[givers[0].output.type].states
        wanted = lowering.build.block(
            f"{givers[0].output.type} has", [float(state in defaults) for state in model.states]
        )
        default = lowering.build.block(
            f"{givers[0].output.type} defaults", [defaults.get(state) for state in model.states]
        )
    else:
        wanted = lowering.by_type("has", has, "new_kind")
        default = lowering.by_type(
            "defaults", [[kind.states.get(s) for kind in kinds] for s in model.states], "new_kind"
        )
    return where(fn.less(0, wanted * lowering.by_type("has", has)), kept, default)


def _gained(lowering: Lowering, givers: list[_Giver]) -> Expr:
    """R g(h + T · columns) for the regulated states; the tables of rules that fire together add (eq. 24)."""
    build, states = lowering.build, lowering.model.states
    regulating = [giver for giver in givers if giver.output.synthesis.states]
    if not regulating:
        return ZERO
    drives = [
        where(g.fires, drive(lowering, f"{g.label}.T", g.output.synthesis.T, states, rule_frame(g.rule)), 0)
        for g in regulating
    ]
    h = _field(lowering, givers, "h", lambda output: dict(output.synthesis.h), 0.0)
    u = build.let("u", h + sympy.Add(*drives), labels=states)
    responses = [DEFAULT_RESPONSE, *dict.fromkeys(g for giver in regulating for g in giver.output.synthesis.g.values())]
    chosen = _field(
        lowering, givers, "g", lambda o: {s: float(responses.index(g)) for s, g in o.synthesis.g.items()}, 0.0
    )
    response = lowering.call(DEFAULT_RESPONSE, [u], Frame())
    for number, name in enumerate(responses[1:], 1):
        response = where(fn.equal(chosen, number), lowering.call(name, [u], Frame()), response)
    R = _field(lowering, givers, "R", lambda output: dict(output.synthesis.R), 0.0)
    regulated = _field(lowering, givers, "regulates", lambda output: dict.fromkeys(output.synthesis.states, 1.0), 0.0)
    return where(fn.less(0, regulated), R * response, 0)


def start_values(lowering: Lowering, group: Group) -> Symbol:
    """Defaults, then the table's columns (`tissue.given`), then the block's values, in their order."""
    build, layout = lowering.build, lowering.layout
    defaults = lowering.model.types[group.type].states
    values: dict[str, Expr] = {state: build.parameter(address) for state, address in defaults.items()}
    values |= {axis: lowering.state(axis) for axis in layout.moving} | {"age": ZERO}
    for row, name in enumerate(group.columns):
        if name in values:
            cell = build.load(f"{name}_given", Trait("given", row))
            values[name] = where(fn.equal(cell, cell), cell, values[name])
    for formula in group.values:
        if formula.name in values:
            given = {
                ir.Name("state" if name in defaults else "coordinate", name): value for name, value in values.items()
            }
            frame = Frame(group.type, site=f"start.{formula.name}", given=given | {ir.AGE: values["age"]})
            value = lowering.lower(formula.expression, frame)
            if (
                group.within
                and formula.name in layout.moving
                and ir.Name("coordinate", formula.name) not in ir.walk(formula.expression)
            ):
                # A plain coordinate is the centre of the packing.
                ends = lowering.bounds(formula.name)
                value += values[formula.name] - (sum(ends) / 2 if ends else 0)
            values[formula.name] = build.let(f"{formula.name}_at_start", value)
    result = build.zeros("start", len(layout.rows) + 1)
    for name, value in values.items():
        build.put(
            result, [layout.rows.get(name, len(layout.rows))], -value if name == "age" else value, name, adds=False
        )
    return result


def start_sites(lowering: Lowering, group: Group) -> Symbol | None:
    """On a lattice or graph: where a group's `where` holds, or the coordinates that its block gives."""
    frame = Frame(group.type, site="start.where")
    if group.where:
        return lowering.build.stack("chosen", [lowering.condition(group.where, frame)])
    axes = () if lowering.layout.moving else lowering.model.space.coordinates
    formulas = {formula.name: formula.expression for formula in group.values if formula.name in axes}
    values = [
        lowering.lower(formulas[axis], replace(frame, site=f"start.{axis}")) if axis in formulas else ZERO
        for axis in axes
    ]
    return lowering.build.stack("site", values) if formulas else None
