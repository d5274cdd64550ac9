"""Writes out one row of a program for one type, with numbers for its entries and names for its lets."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import sympy

from devlang.equations import primitives as fn
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import ZERO, Expr
from devlang.equations.program import (
    Chance,
    Constant,
    Gather,
    Let,
    LinkWeight,
    Other,
    Past,
    Product,
    Put,
    Statement,
    Symbol,
    Trait,
    targets,
)

_CLOCK_TESTS = {
    "<": fn.less, "<=": fn.at_most, "==": fn.equal, "!=": fn.unequal,
    ">": lambda time, alarm: fn.less(alarm, time), ">=": lambda time, alarm: fn.at_most(alarm, time),
}  # fmt: skip
_SELF_EXPLAINING = ("time", "distance", "x", "y", "z")
# (what it is called, its range, its body)
reduction = fn.primitive("reduction")
delay = fn.primitive("delay")


def Term(name: str, of: str = "", *, other: bool = False, rate: bool = False) -> Symbol:
    """A name to be shown, with an index, as the neighbour's, or as its rate."""
    return sympy.Symbol("\n".join([name, of, "j" * other, "d" * rate]))


def term_parts(symbol: Symbol) -> tuple[str, str, bool, bool]:
    name, of, other, rate = symbol.name.split("\n")
    return name, of, bool(other), bool(rate)


class Expansion:
    def __init__(self, lowering: Lowering, values: Mapping[str, float], kind: str, new_kind: str) -> None:
        self.lowering, self.build, self.values = lowering, lowering.build, values
        self.kinds = {"kind": lowering.layout.kinds[kind], "new_kind": lowering.layout.kinds[new_kind]}
        self.pending: dict[Symbol, tuple[Symbol, int]] = {}
        self.known: dict[tuple[Symbol, int], Expr] = {}
        self.makers: dict[Symbol, list[Statement]] = {}
        self.draws: dict[Symbol, int] = {}
        self.indexed = 0

    @staticmethod
    def is_param(address: str) -> bool:
        return bool(re.fullmatch(r"\w+|`[^`]*`", address))

    def definitions(self) -> Iterator[tuple[Symbol, Expr]]:
        """The names that the expansions so far have used, and those that these use in turn."""
        shown = 0
        while shown < len(self.pending):
            name, (symbol, row) = list(self.pending.items())[shown]
            shown += 1
            yield name, self.of(self.build.definitions[symbol], row)

    def of(self, value: Expr, row: int) -> Expr:
        value = sympy.S(value)
        if value.is_Symbol:
            if (value, row) not in self.known:
                self.known[value, row] = self._symbol(value, row) if value in self.build.variables else Term("∞")
            return self.known[value, row]
        if value.is_Atom:
            return value
        if isinstance(value, fn.row_of):
            return self.of(value.args[0], int(value.args[1]))
        if isinstance(value, fn.where):
            condition = self.of(value.args[0], row)
            if condition.is_Number:
                return self.of(value.args[2 if condition.is_zero else 1], row)
            then, otherwise = (self.of(part, row) for part in value.args[1:])
            return condition * then if otherwise == 0 and condition.is_Symbol else fn.where(condition, then, otherwise)
        parts = [self.of(part, row) for part in value.args]
        if value.is_Mul and len(parts) == 2 and value.args[0].is_Number and abs(parts[0]) != 1 and parts[1].is_Add:
            return sympy.Mul(*parts, evaluate=False)  # as it is computed, and not multiplied out
        if isinstance(value, fn.nearest_image | fn.wrap):
            return parts[0]
        return parts[0] / parts[1] if isinstance(value, fn.over) else value.func(*parts)

    def _entry(self, entry: Any) -> Expr:
        if isinstance(entry, str) and self.is_param(entry):
            return Term(entry.strip("`"))
        return fn.number(float(self.values[entry] if isinstance(entry, str) else entry or 0))

    def _symbol(self, symbol: Symbol, row: int) -> Expr:
        lowering, variable = self.lowering, self.build.variables[symbol]
        row = row if variable.width is not None else 0
        match variable.source:
            case Constant(name, by):
                entry = self.build.blocks.get(name, [name])[row]
                return self._entry(entry[self.kinds[by]] if by else entry)
            case Trait("kind" | "new_kind" as name):
                return sympy.Integer(self.kinds[name])
            case Trait("on", number):
                rule = lowering.model.rules[list(lowering.layout.flags)[number or 0]]
                return Term("C", rule.name) if self.kinds["kind"] in lowering.layout.family(rule.subject) else ZERO
            case Trait("born"):
                return Term("time") - Term("age")
            case Other(own):
                return self._neighbours(own, row)
            case LinkWeight():
                return Term("Λ", other=True)
            case Chance(distribution):
                return Term(f"standard {distribution}", str(self.draws.setdefault(symbol, len(self.draws) + 1)))
            case Past(number, moment):
                return delay(Term(list(lowering.layout.delayed)[number]), Term("time") - self.of(moment, 0))
            case None:
                return self._defined(symbol, row)
        rows = getattr(variable.source, "rows", None)
        return Term(list(lowering.layout.rows)[rows[row]] if rows else variable.label)

    def _neighbours(self, own: Symbol, row: int) -> Expr:
        if own in self.lowering.memberships:
            return Term(self.build.variables[own].label.replace("is_", "is ", 1), other=True)
        value = self.of(own, row)
        return value.xreplace(
            {s: Term(*term_parts(s)[:2], other=True) for s in value.free_symbols if s != Term("time")}
        )

    def _defined(self, symbol: Symbol, row: int) -> Expr:
        lowering, variable = self.lowering, self.build.variables[symbol]
        if symbol in lowering.plainly:
            return self.of(lowering.plainly[symbol], row)
        if symbol in lowering.clock_tests:
            test, alarm = lowering.clock_tests[symbol]
            moment = self.of(alarm, row)
            aged = moment.has(Term("age"))
            return _CLOCK_TESTS[test](
                *((Term("age"), moment - Term("time") + Term("age")) if aged else (Term("time"), moment))
            )
        tabled = any(name.name == variable.label for name in lowering.layout.dependencies.tables)
        if variable.named and (tabled or variable.label in _SELF_EXPLAINING or variable.label in lowering.model.fields):
            return Term(variable.label)
        if variable.named or (variable.labels and variable.label in ("u", "w")):
            name = Term(variable.label, variable.labels[row] if variable.labels else "")
            while self.pending.setdefault(name, (symbol, row)) != (symbol, row):
                name = Term(f"{term_parts(name)[0]}'", term_parts(name)[1])
            return name
        if symbol in lowering.aggregates:
            node, body = lowering.aggregates[symbol]
            over = f"all {node.type}" if node.coupling is None else f"{node.type} via {node.coupling}"
            return reduction(Term(node.how), Term(over), self.of(body, row))
        return (
            self.of(self.build.definitions[symbol], row)
            if symbol in self.build.definitions
            else self._made(symbol, row)
        )

    def _made(self, symbol: Symbol, row: int) -> Expr:
        for statement in self.build.statements[self.indexed :]:
            for target in () if isinstance(statement, Let) else targets(statement):
                self.makers.setdefault(target, []).append(statement)
        self.indexed = len(self.build.statements)
        value = ZERO
        for statement in self.makers[symbol]:
            match statement:
                case Put(_, rows, part, adds, _) if row in rows:
                    value = self.of(part, rows.index(row)) + (value if adds else 0)
                case Product(_, matrix, vector):
                    source = self.build.variables[matrix].source
                    assert isinstance(source, Constant)
                    entries = enumerate(self.build.blocks[source.name][row])
                    return sympy.Add(
                        *(self._entry(entry) * self.of(vector, column) for column, entry in entries if entry)
                    )
                case Gather(links, _, _, reductions, _):
                    [(how, part)] = [(how, part) for target, how, part in reductions if target == symbol]
                    if self.build.variables[symbol].label.rpartition("_")[0] in self.lowering.model.forces:
                        force, _, axis = self.build.variables[symbol].label.rpartition("_")
                        return Term("F", f"{force}, {axis}")
                    return reduction(
                        Term("Σ" if how == "sum" else how),
                        Term(f"j in {links.partition(' by ')[0]}"),
                        self.of(part, row),
                    )
        return value
