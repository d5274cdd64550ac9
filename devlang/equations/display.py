"""The derived equations, a gene at a time, for people to read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sympy

from devlang.equations import choices, flows, outcomes
from devlang.equations import primitives as fn
from devlang.equations.expansion import Expansion, Term
from devlang.equations.jumps import Frame
from devlang.equations.layout import Layout
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import Expr
from devlang.equations.system import deep_recursion
from devlang.equations.typesetting import LATEX, TEXT, Style, latex_text
from devlang.ir.model import RULE_CLASSES, Force, Model, Rule

_LEGEND = "C[r] is 1 while rule r acts on the object, and 0 otherwise; j runs over its neighbours."


@dataclass(frozen=True)
class Line:
    """`latex` is mathematics, without its dollar signs."""

    text: str
    latex: str


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[Line]


def sections(model: Model, values: Mapping[str, float]) -> list[Section]:
    """Each rule's class, Γ and effects, then each type's rates. `values` are the constants, by address."""
    with deep_recursion():
        return list(_Display(model, values).sections())


def state_equations(model: Model, values: Mapping[str, float], state: str) -> list[str]:
    """A state's rate in each type that has it, with the definitions that it uses."""
    with deep_recursion():
        display = _Display(model, values)
        kinds = [name for name, kind in model.types.items() if state in kind.states]
        return [f"{kind}: " * (len(kinds) > 1) + line.text for kind in kinds for line in display.rates(kind, [state])]


def as_text(parts: Sequence[Section]) -> str:
    body = "\n\n".join("\n".join([part.title, *(f"  {line.text}" for line in part.lines)]) for part in parts)
    return body + f"\n\n{_LEGEND}" * ("C[" in body or "Σ" in body) + "\n"


def as_latex(parts: Sequence[Section]) -> str:
    """A whole document. Each equation is a paragraph, so that a long one breaks at its operators."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage{amsmath}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\setlength{\parskip}{1ex}",
    ]
    lines += [r"\begin{document}", r"\raggedright"]
    for part in parts:
        lines += ["", rf"\subsection*{{{latex_text(part.title)}}}"]
        lines += [rf"\hangindent=3em $\displaystyle {line.latex}$\par" for line in part.lines]
    return "\n".join([*lines, "", rf"\bigskip {latex_text(_LEGEND)}", r"\end{document}", ""])


def _line(*pieces: str | Expr) -> Line:
    """Words and formulas, set in both styles."""

    def styled(style: Style) -> str:
        return " ".join(style.words(piece) if isinstance(piece, str) else style.formula(piece) for piece in pieces)

    return Line(styled(TEXT), styled(LATEX))


class _Display:
    def __init__(self, model: Model, values: Mapping[str, float]) -> None:
        self.model, self.values = replace(model, variants={}), values
        self.lowering = Lowering(Layout(self.model), own_clocks=False)
        self.all_rates = flows.rates(self.lowering)

    def expansion(self, kind: str, new_kind: str | None = None) -> Expansion:
        return Expansion(self.lowering, self.values, kind, new_kind or kind)

    def sections(self) -> Iterator[Section]:
        model = self.model
        params = [a for a, entry in model.definitions.items() if entry.listed and Expansion.is_param(a)]
        if params:
            yield Section(
                "params",
                [_line(Term(address.strip("`")), "=", sympy.Float(self.values[address])) for address in params],
            )
        guards = choices.guards(self.lowering)
        for rule in model.rules.values():
            jump = rule.kind == "change" and rule.outputs[0].keeps_type
            yield Section(
                f"rule {rule.name}: {'jump in state' if jump else RULE_CLASSES[rule.kind]}",
                list(self.rule(rule, guards)),
            )
        for force in model.forces.values():
            yield Section(f"force {force.name}: {force.subject} with {force.partner}", self.force(force))
        for name, kind in model.types.items():
            if lines := self.rates(name, [*kind.states, *self.lowering.layout.moving]):
                yield Section(f"type {name}", lines)
        for name in model.fields:
            yield Section(f"field {name}", self.field(name))

    def defined(self, expansion: Expansion, lines: list[Line]) -> list[Line]:
        return lines + [_line(name, "=", value) for name, value in expansion.definitions()]

    def rates(self, kind: str, names: Sequence[str]) -> list[Line]:
        expansion, rows, lines = self.expansion(kind), self.lowering.layout.rows, []
        amplitudes = flows.noise(self.lowering)
        for name in names:
            rate = expansion.of(self.all_rates, rows[name])
            sigma = expansion.of(amplitudes.get(rows[name], fn.ZERO), 0)
            lines.append(_line(Term(name, rate=True), "=", rate + sigma * Term("ξ", name)))
        return self.defined(expansion, lines)

    def rule(self, rule: Rule, guards: choices.Guards) -> Iterator[Line]:
        yield _signature(rule)
        expansion, lines, timing = self.expansion(rule.subject), [], rule.guards

        def number(address: str) -> str:
            return f"{self.values[address]:.10g}"

        if timing.during:
            lines.append(
                _line("during " + ", ".join(f"{number(low)} .. {number(high)}" for low, high in timing.during))
            )
        if timing.scheduled:
            lines.append(
                _line(f"every {number(timing.every)}" if timing.every else "at " + ", ".join(map(number, timing.at)))
            )
        for what, label in (("when", "when"), ("hazard", "hazard ="), ("strength", "strength =")):
            if (what, rule.name) in guards.rows:
                lines.append(_line(label, expansion.of(guards.rows[what, rule.name], 0)))
        yield from self.defined(expansion, lines)
        if rule.outputs:
            result = (
                outcomes.birth(self.lowering, rule) if rule.kind == "birth" else outcomes.change(self.lowering, [rule])
            )
            for place in range(len(rule.outputs)):
                yield from self.output(rule, place, result)

    def output(self, rule: Rule, place: int, result: Expr) -> list[Line]:
        output, rows = rule.outputs[place], self.lowering.layout.rows
        expansion, label = self.expansion(rule.subject, output.type), output.label or f"output {place}"
        lines = [
            _line(
                f"{label} ({output.type}):",
                Term(name),
                ":=",
                expansion.of(result, place * (len(rows) + 1) + rows[name]),
            )
            for name in (*self.model.types[output.type].states, *self.lowering.layout.moving)
        ]
        return self.defined(expansion, lines)

    def force(self, force: Force) -> list[Line]:
        expansion = self.expansion(force.subject)
        _, push = flows.pair_push(self.lowering, force, Frame(force.subject, force.name))
        return self.defined(expansion, [_line("push =", expansion.of(push, 0))])

    def field(self, name: str) -> list[Line]:
        field, level = self.model.fields[name], Term(name)
        change = self.values[field.D] * Term("∇²") * level - self.values[field.decay] * level
        lines = [_line(Term(name, rate=True), "=", change, "+ sources")]
        for kind in self.model.types:
            expansion = self.expansion(kind)
            if (source := expansion.of(flows.secretion(self.lowering, name), 0)) != 0:
                lines += self.defined(expansion, [_line(f"source at each {kind} =", source)])
        return lines


def _signature(rule: Rule) -> Line:
    """Γ, with the types that go in before the semicolon and those that come out after it (Figure 3)."""
    inputs = [rule.subject, *filter(None, [rule.partner])]
    outputs = [output.type for output in rule.outputs] if rule.discrete else [rule.subject]
    types = f"{', '.join(inputs)}; {', '.join(outputs)}".strip()
    arrow = f"{' with '.join(inputs)} {'->' if rule.discrete else '~>'} {', '.join(outputs) or 'nothing'}"
    gamma = r"\Gamma" if rule.discrete else r"\hat{\Gamma}"
    return Line(f"Γ[{types}] = 1    ({arrow})", rf"{gamma}^{{{LATEX.words(rule.name)}}}_{{{LATEX.words(types)}}} = 1")
