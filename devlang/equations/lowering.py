"""Turns IR expressions into sympy over a builder's variables."""

from dataclasses import replace

import sympy

from devlang.equations import primitives as fn
from devlang.equations.builder import IDENTITIES
from devlang.equations.jumps import TESTS, Frame, Jumps
from devlang.equations.primitives import INFINITY, ONE, ZERO, Expr, where
from devlang.equations.program import Chance, LinkWeight, Trait
from devlang.ir import expressions as ir

_DEEPEST_INLINE = 12


class Lowering(Jumps):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._formulas: dict[tuple[ir.Name, bool], Expr] = {}

    def lower(self, node: ir.Expression, frame: Frame, depth: int = 0) -> Expr:
        match node:
            case ir.Number(value):
                return fn.number(value)
            case ir.Parameter(address):
                return self.build.parameter(address)
            case ir.Name():
                return self._name(node, frame)
            case ir.Aggregate():
                value = self._aggregate(node, replace(frame, side="own"))
                return self.build.other(value) if frame.side == "swapped" else value
        if isinstance(node, ir.Call) and node.function in ("sin", "cos"):
            frame = replace(frame, in_wave=True)
        arguments = [self.lower(argument, frame, depth + 1) for argument in node.arguments]
        if isinstance(node, ir.Draw):
            return self._draw(node, arguments, frame)
        value = self.call(node.function, arguments, frame)
        # Shallow expressions keep sympy quick, and the printed lines short.
        return self.build.let("part", value) if depth and depth % _DEEPEST_INLINE == 0 else value

    def condition(self, node: ir.Expression, frame: Frame) -> Expr:
        return self._truth(self.lower(node, frame), frame)

    def call(self, name: str, arguments: list[Expr], frame: Frame) -> Expr:
        """An operator, a built-in function or one of the model's."""
        if function := self.model.functions.get(name):
            values = {key: self._let(key, value) for key, value in zip(function.arguments, arguments, strict=True)}
            return self._let(name, self.lower(function.body, replace(frame, arguments=values)))
        first = arguments[0]
        match name:
            case "+":
                return sympy.Add(*arguments)
            case "*":
                return self._product(arguments)
            case "negative" | "linear":
                return -first if name == "negative" else first
            case "reciprocal" | "^":
                return _power(first, -ONE if name == "reciprocal" else arguments[1])
            case "and" | "or" | "not":
                return {"and": fn.both, "or": fn.either, "not": fn.negation}[name](
                    *(self._truth(a, frame) for a in arguments)
                )
            case "if":
                return where(self._truth(first, frame), *arguments[1:])
            case "step":
                return self.compare(">", first, ZERO, frame)
            case _ if name in TESTS:
                return self.compare(name, first, arguments[1], frame)
        return self.builtin(name, arguments, frame)

    def _product(self, factors: list[Expr]) -> Expr:
        """sympy would make (i − 1)/3 into i/3 − 1/3, which is not whole at i = 4. The clock has its slack for that."""
        value = sympy.Mul(*factors)
        if not value.is_Add or value.has(self.time):
            return value
        return sympy.Mul(*(self.build.let("part", f) if f.is_Add else f for f in factors))

    def _truth(self, value: Expr, frame: Frame) -> Expr:
        return value if self.build.is_truth(value) else self.compare("!=", value, ZERO, frame)

    def _draw(self, node: ir.Draw, arguments: list[Expr], frame: Frame) -> Expr:
        counter = self.layout.counters.get(frame.owner)
        variate = self.build.load(node.distribution, Chance(node.distribution, f"{frame.site}#{node.ordinal}", counter))
        if node.distribution == "exponential":
            return arguments[0] * variate
        return (
            arguments[0] + (arguments[1] - arguments[0] if node.distribution == "uniform" else arguments[1]) * variate
        )

    def _name(self, name: ir.Name, frame: Frame) -> Expr:
        if name.role == "argument":
            return frame.arguments[name.name]
        if name in frame.given:
            return frame.given[name]
        if name == ir.DISTANCE:
            return self.distance
        if name.role == "local" and name.owner.startswith("force"):
            formula = self.layout.dependencies.formulas[name]
            key = (name, frame.side == "swapped")
            if key not in self._formulas:
                self._formulas[key] = self.build.let(name.name, self.lower(formula.expression, frame))
            return self._formulas[key]
        value = self.own(replace(name, other=False), frame)
        swapped = frame.side == "swapped"
        if name.role == "coordinate" and name.other and frame.side != "each" and self.wraps(name.name):
            # The neighbour's image that is nearest to the subject.
            return self.build.other(value) - self.offset(name.name) if swapped else value + self.offset(name.name)
        return self.build.other(value) if name.other != swapped and frame.side != "each" else value

    def own(self, name: ir.Name, frame: Frame) -> Expr:
        """One of the object's own values."""
        table = self.layout.dependencies.tables.get(name)
        if name.role == "coordinate" or (table and table.by_x):
            self._watch_seam("x" if table else name.name, frame)
        if name.role not in ("input", "let", "local", "measure"):
            return self.attribute(name)
        if (name, frame.census) not in self._formulas:
            if formula := self.layout.dependencies.formulas.get(name):
                inside = Frame(name.owner or None, frame.owner, census=frame.census)
                if name.role == "local":
                    inside = Frame(self.model.rules[frame.owner].subject, frame.owner, f"{frame.owner}.let.{name.name}")
                value = self.lower(formula.expression, inside)
            else:
                value = self.tabled(name)
            if name.role == "input" and name.name in self.layout.held:
                value = where(self.is_held(name.name), self.held(name.name), value)
            self._formulas[name, frame.census] = self._let(name.name, value, named=True)
        return self._formulas[name, frame.census]

    def linked(self, coupling: str, frame: Frame) -> tuple[Expr, Expr]:
        """Whether a listed pair are neighbours through a coupling, and their Λ."""
        declared = self.model.couplings.get(coupling)
        if declared is None:
            return ONE, self.build.load("weight", LinkWeight(), pair=True) if self.model.space.kind == "graph" else ONE
        if declared.voronoi:
            return ONE, ONE
        matches = self.signature(declared.subject, declared.partner, frame)
        inside = Frame(declared.subject, frame.owner, side=frame.side)
        return fn.both(matches, self.within(declared.within)), self.build.let(
            coupling, self.lower(declared.weight, inside)
        )

    def signature(self, subject: str | None, partner: str | None, frame: Frame) -> Expr:
        own, other = (partner, subject) if frame.side == "swapped" else (subject, partner)
        return fn.both(self.member(own), self.build.other(self.member(other)))

    def _aggregate(self, node: ir.Aggregate, frame: Frame) -> Expr:
        if frame.census and node.how == "count" and node.body == ir.ONE:
            return sympy.Add(*(self.build.load("census", Trait("census", k)) for k in self.layout.family(node.type)))
        alone = node.coupling is None and not _reads_subject(node.body)
        inside = replace(frame, side="each", subject=node.type) if alone else frame
        body = self.condition(node.body, inside) if node.how == "count" else self.lower(node.body, inside)
        present, weight = self.linked(node.coupling, frame) if node.coupling else (ONE, ONE)
        present = fn.both(present, self.member(node.type) if alone else self.build.other(self.member(node.type)))
        how = node.how if node.how in ("min", "max") else "sum"
        weighted = node.how in ("sum", "mean")
        parts = [(node.how, how, where(present, weight * body if weighted else body, IDENTITIES[how]))]
        if node.how == "mean":
            parts.append(("weights", "sum", where(present, weight, 0)))
        if alone:
            results = [self.build.total(*part) for part in parts]
        else:
            links = node.coupling or "everyone"
            results = self.build.gather(links, self.layout.stencil(links), parts)
        if node.how == "mean":
            value = where(fn.unequal(results[1], 0), results[0] / results[1], 0)
        else:
            value = results[0] if how == "sum" else where(fn.equal(fn.absolute(results[0]), INFINITY), 0, results[0])
        known = self.build.variables[results[0]]
        symbol = self.build.let(node.how, value, jumps=known.jumps)
        self.aggregates[symbol] = (node, body)
        return symbol


def _reads_subject(body: ir.Expression) -> bool:
    """Whether the body of an aggregate over everyone differs from one subject to the next."""
    if isinstance(body, ir.Aggregate):
        return body.coupling is not None or _reads_subject(body.body)
    if isinstance(body, ir.Name):
        return not body.other and body != ir.TIME and body.role != "measure"
    return any(map(_reads_subject, ir.operands(body)))


def _power(base: Expr, exponent: Expr) -> Expr:
    """sympy may rearrange only small whole powers of what has no coefficient to raise."""
    if exponent == -1 and base != 0:
        factor, rest = base.as_coeff_Mul()
        # x/1.5 can be exact, and x · 0.666… cannot.
        is_short = factor.is_Float and abs(factor) < 1e6 and (float(factor) * 64).is_integer()
        return 1 / (sympy.Rational(factor) * rest if is_short else base)
    if exponent.is_Integer and abs(exponent) <= 16 and not base.is_Pow and not base.is_Number and not base.is_Mul:
        return base**exponent
    return fn.power(base, exponent)
