"""Pictures of a model that need no run: its circuit, its connection matrices and its grammar."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from devlang.diagnostics import fault
from devlang.ir.expressions import Aggregate, Name, walk
from devlang.ir.model import RULE_CLASSES, Connection, Model, Rule
from devlang.plots.canvas import Canvas, known
from devlang.plots.diagrams import Diagram, Link, heat_map, matrix_inches, signed_graph
from devlang.plots.style import GREY, INK, TYPES, Palette, gene_palette, label
from devlang.plots.trends import Trends

_MOST_RULES = 48


class Bound(NamedTuple):
    """A model, and the value at each address."""

    model: Model
    values: Mapping[str, float]


def tables(model: Model, rule: str | None = None) -> dict[str, tuple[Connection, ...]]:
    """The connection matrices of a rule, or of all, by address. The outputs of a birth may share theirs."""
    found: dict[str, dict[str, Connection]] = {}
    for each in [model.rules[known(rule, model.rules, "rule")]] if rule else model.rules.values():
        for part in (each.synthesis, *(output.synthesis for output in each.outputs)):
            for entry in (*part.T, *part.T_off):
                found.setdefault(entry.address.partition("[")[0], {})[entry.address] = entry
    return {name: tuple(entries.values()) for name, entries in found.items()}


def matrices(canvas: Canvas, bound: Bound, *, rule: str | None = None) -> None:
    found = tables(bound.model, rule)
    if not found:
        raise fault(None, "there is no table `T` here to draw", "the kind `circuit` also shows what terms read")
    genes = gene_palette(bound.model)
    axes = {
        name: (genes.ordered(e.target for e in entries), genes.ordered(e.label for e in entries))
        for name, entries in found.items()
    }
    width, height = np.max([matrix_inches(*names) for names in axes.values()], axis=0)
    for ax, (name, entries) in zip(canvas.panels(len(found), width, height, 2), found.items(), strict=True):
        rows, columns = ({key: place for place, key in enumerate(names)} for names in axes[name])
        values = np.full((len(rows), len(columns)), np.nan)
        for entry in entries:
            values[rows[entry.target], columns[entry.label]] = bound.values[entry.address]
        heat_map(canvas, ax, values, list(rows), list(columns), "weight")
        ax.set_title(label(name))


def _rate_signs(bound: Bound) -> dict[str, set[float]]:
    """For each connection, the signs of the `R`s that scale its effect."""
    model, signs = bound.model, dict[str, set[float]]()
    lines = {name: {name, *kind.ancestors} for name, kind in model.types.items()}
    for rule in model.rules.values():
        # A two-object table adds to the u of the subject's own rules.
        own = [
            other.synthesis
            for other in model.rules.values()
            if not other.discrete and (other.subject in lines[rule.subject] or rule.subject in lines[other.subject])
        ]
        for part in [output.synthesis for output in rule.outputs] or [rule.synthesis]:
            for entry in (*part.T, *part.T_off):
                regulating = [part] if entry.target in part.R else own
                rates = [bound.values[each.R[entry.target]] for each in regulating if entry.target in each.R]
                signs.setdefault(entry.address, set()).update(np.sign(rate) for rate in rates if rate)
    return signs


def _influences(bound: Bound, rule: str | None) -> Iterator[tuple[str, str, str, float | None, bool]]:
    """Each regulator and target, with the rest of a `Link`."""
    model, trends, rate_signs = bound.model, Trends(*bound), _rate_signs(bound)
    for name, entries in tables(model, rule).items():
        for entry in entries:
            signs = rate_signs.get(entry.address) or {1}
            if value := bound.values[entry.address] * (-1 if name.endswith(".T_off") else 1) * int(max(signs)):
                sign = "?" if len(signs) > 1 else "+" if value > 0 else "-"
                for source in dict.fromkeys(part.name for part in walk(entry.column) if isinstance(part, Name)):
                    yield source, entry.target, sign, value, isinstance(entry.column, Aggregate)
    for each in [model.rules[rule]] if rule else model.rules.values():
        assignments = [formula for output in each.outputs for formula in output.assignments]
        for formula in (*each.terms, *each.sources, *assignments):
            for (source, other), slope in trends.of(formula.expression).slopes.items():
                # An assignment that reads its own target only carries it on.
                if other or source != formula.name or formula not in assignments:
                    yield source, formula.name, {1.0: "+", -1.0: "-"}.get(slope, "?"), None, other


def circuit_diagram(bound: Bound, rule: str | None = None) -> Diagram:
    found, genes = list(dict.fromkeys(_influences(bound, rule))), gene_palette(bound.model)
    names = genes.ordered(name for link in found for name in link[:2])
    places, kinds = {name: place for place, name in enumerate(names)}, bound.model.types.values()
    inputs = {f.name for kind in kinds for f in kind.inputs} | {n for k in kinds for t in k.tables for n in t.names}
    links = [Link(places[source], places[target], *rest) for source, target, *rest in found]  # type: ignore[arg-type]
    return Diagram(names, [genes[name] for name in names], [name in inputs for name in names], links)


def circuit(canvas: Canvas, bound: Bound, *, rule: str | None = None) -> None:
    """The entries of `T` by sign and size, and by sign, what the terms and assignments read."""
    diagram = circuit_diagram(bound, rule)
    if not diagram.links:
        raise fault(None, "no state regulates another here", "the kind `grammar` shows the rules")
    signed_graph(canvas, diagram)


def grammar(canvas: Canvas, bound: Bound) -> None:
    """Figure 3 of Mjolsness, Sharp and Reinitz (1991), for each rule: time runs to the right, and space upward."""
    rules = list(bound.model.rules.values())
    if not rules:
        raise fault(None, "this model has no rules to draw", "choose another kind")
    if len(rules) > _MOST_RULES:
        canvas.note(f"The first {_MOST_RULES} of {len(rules)} rules are drawn.")
    rules, colours = rules[:_MOST_RULES], Palette(bound.model.types, TYPES)
    names = [name for r in rules for name in (r.subject, r.partner or "", *(output.type for output in r.outputs))]
    margin = 0.15 + 0.078 * max(len(label(name)) for name in names)  # inches, as are the axes' units
    margin = max(margin, 0.04 * max(len(label(rule.name)) for rule in rules) - 0.6)
    reach = max(0.42, 0.1 * max(len(rule.outputs) for rule in rules))
    for ax, rule in zip(canvas.panels(len(rules), 1.4 + 2 * margin, 2 * reach + 0.6), rules, strict=True):
        ax.set(xlim=(-margin, 1.3 + margin), ylim=(-reach, reach))
        ax.set_axis_off()
        jump = rule.kind == "change" and rule.outputs[0].keeps_type
        ax.set_title(label(rule.name), fontweight="bold", pad=13)
        kind = "jump in state" if jump else RULE_CLASSES[rule.kind]
        ax.text(0.5, 1.02, kind, transform=ax.transAxes, ha="center", va="bottom", fontsize=8, color=GREY)
        _draw_rule(ax, rule, colours, reach - 0.12)


def _draw_rule(ax: Axes, rule: Rule, colours: Palette, reach: float) -> None:
    def arrow(start: tuple[float, float], end: tuple[float, float], colour: str, **look: Any) -> None:
        style = {"arrowstyle": "-|>", "color": colour, "linewidth": 2, "shrinkA": 0, "shrinkB": 0} | look
        ax.annotate("", end, start, arrowprops=style)

    def life(kind: str, height: float, stop: float) -> None:
        ax.text(-0.06, height, label(kind), ha="right", va="center")
        arrow((0, height), (0.42, height), colours[kind])
        ax.plot([0.35, stop], [height, height], color=colours[kind], linewidth=2, solid_capstyle="butt")

    def leaves(kind: str, start: tuple[float, float], height: float) -> None:
        arrow(start, (1.3, height), colours[kind])
        ax.text(1.36, height, label(kind), ha="left", va="center")

    level = 0.2 if rule.partner else 0.0
    life(rule.subject, level, 0.65)
    if rule.discrete:
        ax.plot(0.65, level, "o", color=INK, markersize=8, zorder=5)
        heights = (
            np.linspace(reach, -reach, len(rule.outputs)) if len(rule.outputs) > 1 else [level] * len(rule.outputs)
        )
        for output, height in zip(rule.outputs, heights, strict=True):
            leaves(output.type, (0.65, level), height)
    else:
        leaves(rule.subject, (0.65, level), level)
    if rule.partner:
        life(rule.partner, -0.25, 0.65)
        leaves(rule.partner, (0.65, -0.25), -0.25)
        for x in [0.65] if rule.discrete else [0.5, 0.7, 0.9]:
            ax.plot([x, x], [-0.21, 0.05], ":", color=INK, linewidth=1)
            ax.plot(x, 0.09, "^", color=INK, markersize=4)
