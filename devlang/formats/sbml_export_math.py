"""Formulas over an SBML model's identifiers: made with constants folded, and written in libSBML's syntax."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from devlang.check.constants import evaluate
from devlang.diagnostics import fault
from devlang.ir.expressions import COMPARISONS, ONE, ZERO, Call, Expression, Number, Parameter, walk

MOST_PARTS = 1_000_000  # libSBML needs over a kilobyte for each
SLACK = 1e-11  # times this close, relatively, are one instant
TIME, INFINITY = Parameter("time"), Number(math.inf)
# What SBML lacks. Each becomes a function definition where it is used.
FUNCTIONS = {
    "sqrt_sigmoid": "lambda(u, (1 + u / sqrt(1 + u^2)) / 2)",
    "logistic": "lambda(u, 1 / (1 + exp(-u)))",
    "hill": "lambda(x, k, n, piecewise(1 / (1 + (k / x)^n), x > 0, 0))",
    "mod": "lambda(a, b, a - b * floor(a / b))",
    "atan2": "lambda(y, x, piecewise(arctan(y / x), x > 0, arctan(y / x) + pi, x < 0 && y >= 0,"
    " arctan(y / x) - pi, x < 0, pi / 2, y > 0, -pi / 2, y < 0, 0))",
}
_CONSTANTS = ("time", "pi", "true", "false", "avogadro", "exponentiale", "inf", "infinity", "nan", "notanumber")
_CONDITIONS = (*COMPARISONS, "and", "or", "not")
_INFIX = {"and": "&&", "or": "||", "^": "^"} | {comparison: comparison for comparison in COMPARISONS}


def call(function: str, *arguments: Expression) -> Expression:
    """A call, or its value where that is known."""
    made = Call(function, arguments)
    return Number(evaluate(made, {}, {})) if all(isinstance(part, Number) for part in arguments) else made


def _gathered(function: str, parts: Iterable[Expression], neutral: Number, settling: Number | None) -> Expression:
    numbers: list[Expression] = [neutral, neutral]
    others: list[Expression] = []
    for part in parts:
        (numbers if isinstance(part, Number) else others).append(part)
    number = call(function, *numbers)
    if number == settling or not others:
        return number
    kept = [number] * (number != neutral) + others
    return Call(function, tuple(kept)) if len(kept) > 1 else kept[0]


def total(*terms: Expression) -> Expression:
    return _gathered("+", terms, ZERO, None)


def product(*factors: Expression) -> Expression:
    return _gathered("*", factors, ONE, ZERO)


def both(*conditions: Expression) -> Expression:
    return _gathered("and", map(_truth, conditions), ONE, ZERO)


def either(*conditions: Expression) -> Expression:
    return _gathered("or", map(_truth, conditions), ZERO, ONE)


def _truth(value: Expression) -> Expression:
    return value if isinstance(value, Call) and value.function in _CONDITIONS else call("!=", value, ZERO)


def difference(first: Expression, second: Expression) -> Expression:
    return total(first, call("negative", second))


def quotient(dividend: Expression, divisor: Expression) -> Expression:
    """Not a product with the reciprocal's value, which would miss whole numbers."""
    divided = (dividend, Call("reciprocal", (divisor,)))
    if isinstance(dividend, Number) and isinstance(divisor, Number):
        return Number(evaluate(Call("*", divided), {}, {})) if dividend != ZERO else ZERO
    return dividend if divisor == ONE else product(*divided)


def extreme(which: str, values: Sequence[Expression]) -> Expression:
    """The "min" or "max"; of no values, an infinity."""
    empty = Number(math.inf if which == "min" else -math.inf)
    numbers = [value.value for value in (empty, *values) if isinstance(value, Number)]
    number = Number((min if which == "min" else max)(numbers))
    kept = [value for value in values if not isinstance(value, Number)] + [number] * (number != empty)
    return Call(which, tuple(kept)) if len(kept) > 1 else kept[0] if kept else empty


def first_of(cases: Iterable[tuple[Expression, Expression]], otherwise: Expression) -> Expression:
    """The value of the first (condition, value) that holds."""
    pieces: list[Expression] = []
    for condition, value in cases:
        if not isinstance(condition, Number):
            pieces += [value, condition]
        elif condition != ZERO:
            otherwise = value
            break
    return otherwise if all(value == otherwise for value in pieces[::2]) else Call("piecewise", (*pieces, otherwise))


def where(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    return first_of([(condition, then)], otherwise)


def interpolated(at: Expression, knots: Sequence[float], values: Sequence[Expression]) -> Expression:
    """Linear between the knots, and constant beyond the ends."""

    def piece(k: int) -> tuple[Expression, Expression]:
        low, high = Number(knots[k - 1]), Number(knots[k])
        slope = quotient(difference(values[k], values[k - 1]), difference(high, low))
        return call("<", at, high), total(values[k - 1], product(slope, difference(at, low)))

    first = max(1, int(np.searchsorted(knots, at.value))) if isinstance(at, Number) else 1
    pieces = map(piece, range(first, len(knots)))
    return where(call("<=", at, Number(knots[0])), values[0], first_of(pieces, values[-1]))


class Sheet:
    """Gives out identifiers, and keeps the formulas that they stand for."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.formulas: dict[str, Expression] = {}
        self.kept: set[str] = set()
        self.functions: set[str] = set()
        self._taken = Counter(FUNCTIONS.keys())
        self._parts = 0

    def identifier(self, name: str) -> Parameter:
        """A new identifier, as near to a name as SBML's ASCII allows."""
        letters = (c if c.isascii() else unicodedata.name(c, "_").split()[-1].lower() for c in name)
        stem = re.sub(r"\W+", "_", "".join(letters)).strip("_")
        id = stem = stem if stem[:1].isalpha() and stem.lower() not in _CONSTANTS else f"_{stem}"
        while self._taken[id]:
            self._taken[stem] += 1
            id = f"{stem}_{self._taken[stem]}"
        self._taken[id], self.names[id] = 1, name
        return Parameter(id)

    def let(self, name: str, value: Expression, *, keep: bool = False) -> Expression:
        """Something short that stands for a value. Unless it is to be kept, it is written out where used once."""
        if not isinstance(value, Call) and not keep:
            return value
        self._parts += sum(1 for _ in walk(value))
        self.must_fit(self._parts)
        id = self.identifier(name)
        self.formulas[id.address] = value
        self.kept.update([id.address] * keep)
        return value if isinstance(value, Number) else id

    def must_fit(self, parts: int) -> None:
        if parts > MOST_PARTS:
            message = f"unrolled over its objects, this model is over the limit of {MOST_PARTS:,} operations"
            raise fault(None, message, "export a smaller population")

    def settle(self, roots: Iterable[Expression]) -> None:
        """Keep, besides what was asked for, the formulas that these read more than once."""
        uses: Counter[str] = Counter(self.kept)
        pending = [*roots, *(self.formulas[id] for id in self.kept)]
        while pending:
            for part in walk(pending.pop()):
                if isinstance(part, Parameter) and part.address in self.formulas:
                    uses[part.address] += 1
                    pending += [self.formulas[part.address]] * (uses[part.address] == 1)
        self.kept |= {id for id, count in uses.items() if count > 1}

    def text(self, value: Expression, *, condition: bool = False) -> str:
        """SBML keeps numbers and conditions apart, so each is turned into the other where need be."""
        value = self._written_out(value)
        if isinstance(value, Number):
            return str(value != ZERO).lower() if condition else f"({float(value.value)!r})".replace(".0)", ")")
        if isinstance(value, Call) and value.function == "!=" and value.arguments[1] == ZERO:
            return self.text(value.arguments[0], condition=True) if condition else self._numeric(value)
        if isinstance(value, Call) and value.function in _CONDITIONS:
            return self._call(value) if condition else self._numeric(value)
        text = value.address if isinstance(value, Parameter) else self._call(value)
        return f"({text} != 0)" if condition else text

    def _numeric(self, condition: Expression) -> str:
        return f"piecewise(1, {self.text(condition, condition=True)}, 0)"

    def _written_out(self, value: Expression) -> Expression:
        while isinstance(value, Parameter) and value.address in self.formulas and value.address not in self.kept:
            value = self.formulas[value.address]
        return value

    def _call(self, value: Expression) -> str:
        assert isinstance(value, Call)
        name, arguments = value.function, value.arguments
        if name in ("+", "*"):
            inverse, mark, neutral = ("negative", "-", "0") if name == "+" else ("reciprocal", "/", "1")
            plain, inverted = [], []
            for part in map(self._written_out, arguments):
                if isinstance(part, Call) and part.function == inverse:
                    inverted.append(self.text(part.arguments[0]))
                else:
                    plain.append(self.text(part))
            text = f"({f' {name} '.join(plain or [neutral])})"
            return f"({text} {mark} ({f' {name} '.join(inverted)}))" if inverted else text
        texts = [
            self.text(part, condition=name in ("and", "or", "not") or (name == "piecewise" and k % 2 == 1))
            for k, part in enumerate(arguments)
        ]
        if name in _INFIX:
            return f"({f' {_INFIX[name]} '.join(texts)})"
        self.functions |= FUNCTIONS.keys() & {name}
        prefix = {"negative": "-", "reciprocal": "1 / ", "not": "!", "log": "ln"}.get(name, name)
        return f"({prefix}({', '.join(texts)}))"
