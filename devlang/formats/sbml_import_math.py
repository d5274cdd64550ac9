"""SBML's MathML as IR expressions."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import libsbml

from devlang.ir.expressions import ONE, TIME, ZERO, Apply, Call, Expression, Number, Parameter, walk

# States and params are finite. This outranks any real quantity, and leaves room for sums.
INFINITY = 1e300
MOST_WRITTEN_OUT = 20_000


class Uncarried(Exception):
    """Something, named by the message, that the other language cannot say."""

    def __init__(self, what: str, cure: str = "write this part in another way") -> None:
        super().__init__(what)
        self.cure = cure


def _types(prefix: str, **meanings: str) -> dict[int, str]:
    return {getattr(libsbml, f"AST_{prefix}{name.upper()}"): meaning for name, meaning in meanings.items()}


_SAME = (
    _types("FUNCTION_", abs="abs", exp="exp", ln="log", floor="floor", sin="sin", cos="cos", tan="tan", tanh="tanh")
    | _types("FUNCTION_", min="min", max="max", power="^", delay="delay")
    | _types("", power="^", logical_not="not")
)
_CHAINS = _types("", plus="+", times="*", logical_and="and", logical_or="or")
_COMPARISONS = _types("RELATIONAL_", eq="==", neq="!=", lt="<", leq="<=", gt=">", geq=">=")
# What devlang lacks, in terms of what it has. The arguments are `a` and `b`.
# Both branches of a choice must have a value, since those of constants are computed when the model is checked.
_REWRITTEN = _types(
    "FUNCTION_",
    ceiling="-floor(-a)",
    root="piecewise(-1, b < 0 && mod(a, 2) == 1, 1) * piecewise(-b, b < 0 && mod(a, 2) == 1, b)^(1/a)",
    log="ln(b) / ln(a)",
    quotient="piecewise(-floor(-a / b), a / b < 0, floor(a / b))",
    rem="a - b * quotient(a, b)",
    sec="1 / cos(a)",
    csc="1 / sin(a)",
    cot="1 / tan(a)",
    sinh="(exp(a) - exp(-a)) / 2",
    cosh="(exp(a) + exp(-a)) / 2",
    sech="1 / cosh(a)",
    csch="1 / sinh(a)",
    coth="1 / tanh(a)",
    arctan="atan2(a, 1)",
    arcsin="atan2(a, sqrt(1 - a^2))",
    arccos="atan2(sqrt(1 - a^2), a)",
    arcsec="arccos(1 / a)",
    arccsc="arcsin(1 / a)",
    arccot="arctan(1 / a)",
    arcsinh="piecewise(-1, a < 0, 1) * ln(piecewise(-a, a < 0, a) + sqrt(a^2 + 1))",
    arccosh="ln(a + sqrt(a^2 - 1))",
    arctanh="ln((1 + a) / (1 - a)) / 2",
    arcsech="arccosh(1 / a)",
    arccsch="arcsinh(1 / a)",
    arccoth="arctanh(1 / a)",
) | _types("LOGICAL_", implies="!a || b")
_OF_CONSTANT_FIRST: Mapping[tuple[int, Expression], str] = {
    (libsbml.AST_FUNCTION_ROOT, Number(2.0)): "sqrt",
    (libsbml.AST_FUNCTION_LOG, Number(10.0)): "log10",
}
_CONSTANTS: Mapping[int, Expression] = {
    libsbml.AST_CONSTANT_PI: Parameter("pi"),
    libsbml.AST_CONSTANT_E: Call("exp", (ONE,)),
    libsbml.AST_CONSTANT_TRUE: ONE,
    libsbml.AST_CONSTANT_FALSE: ZERO,
    libsbml.AST_NAME_AVOGADRO: Number(6.02214179e23),  # the value that SBML Level 3 fixes
}


def number(value: float) -> Number:
    if math.isnan(value):
        raise Uncarried(f"the number {value}")
    return Number(math.copysign(INFINITY, value) if math.isinf(value) else value)


def chain(operator: str, *operands: Expression) -> Expression:
    """A sum, product, `and` or `or`, without the operands that change nothing."""
    neutral = ZERO if operator in ("+", "or") else ONE
    kept = tuple(operand for operand in operands if operand != neutral)
    return Call(operator, kept) if len(kept) > 1 else kept[0] if kept else neutral


def over(dividend: Expression, divisor: Expression) -> Expression:
    return dividend if divisor == ONE else Call("*", (dividend, Call("reciprocal", (divisor,))))


def expression_of(
    node: Any, value: Callable[[str], Expression], function: Callable[[str], str], time: Expression = TIME
) -> Expression:
    """`value` and `function` say what an identifier has become."""
    kind = node.getType()
    if kind == libsbml.AST_REAL_E:
        # The product of the two parts would not be the nearest float.
        return number(float(f"{Decimal(repr(node.getMantissa())):f}e{node.getExponent()}"))
    if node.isNumber():
        return number(node.getValue())
    if kind == libsbml.AST_NAME:
        return value(node.getName())
    if kind == libsbml.AST_NAME_TIME or kind in _CONSTANTS:
        return _CONSTANTS.get(kind, time)
    parts = tuple(expression_of(child, value, function, time) for child in _operands(node))
    if kind == libsbml.AST_FUNCTION:
        return Apply(function(node.getName()), parts)
    if kind in _CHAINS:
        return chain(_CHAINS[kind], *parts)
    if kind in _COMPARISONS:
        pairs = chain("and", *(Call(_COMPARISONS[kind], pair) for pair in itertools.pairwise(parts)))
        return _limited(pairs, node) if len(parts) > 2 else pairs
    if not node.hasCorrectNumberArguments() or not parts:
        raise Uncarried(f"`{libsbml.formulaToL3String(node)}`, which has the wrong number of arguments")
    if name := _OF_CONSTANT_FIRST.get((kind, parts[0])):
        return Call(name, parts[1:])
    if kind in _SAME:
        return parts[0] if _SAME[kind] in ("min", "max") and len(parts) == 1 else Call(_SAME[kind], parts)
    if kind in _REWRITTEN:
        arguments = dict(zip("ab", parts, strict=False))
        return _limited(expression_of(_parsed(_REWRITTEN[kind]), arguments.__getitem__, str), node)
    return _operation(node, parts)


def _limited(written_out: Expression, node: Any) -> Expression:
    """What repeats its operands grows exponentially when it is nested."""
    if any(itertools.islice(walk(written_out), MOST_WRITTEN_OUT, None)):
        what = f"`{node.getName()}`, which written out is over the limit of {MOST_WRITTEN_OUT:,} operations"
        raise Uncarried(what, "name its arguments with assignment rules")
    return written_out


def _operands(node: Any) -> list[Any]:
    """libSBML reads a long sum as a deep tree of pairs, which is made flat again here."""
    children = [node.getChild(k) for k in range(node.getNumChildren())]
    while node.getType() in _CHAINS and children and children[0].getType() == node.getType():
        children[:1] = [children[0].getChild(k) for k in range(children[0].getNumChildren())]
    return children


def _operation(node: Any, parts: tuple[Expression, ...]) -> Expression:
    match node.getType():
        case libsbml.AST_MINUS:
            return chain("+", *parts[:-1], Call("negative", parts[-1:]))
        case libsbml.AST_DIVIDE:
            return over(*parts)
        case libsbml.AST_LOGICAL_XOR:
            return Call("==", (Call("mod", (chain("+", *parts), Number(2.0))), ONE))
        case libsbml.AST_FUNCTION_PIECEWISE:
            # Where no piece holds and there is no `otherwise`, SBML leaves the value open.
            result = parts[-1] if len(parts) % 2 else ZERO
            for piece, condition in reversed([*zip(parts[::2], parts[1::2], strict=False)]):
                result = Call("if", (condition, piece, result))
            return result
    raise Uncarried(f"the function `{node.getName()}`")


@functools.cache
def _parsed(formula: str) -> Any:
    return libsbml.parseL3Formula(formula)
