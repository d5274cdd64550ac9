"""Values that a call gives in the place of a model's own."""

from collections.abc import Mapping
from typing import Any

from devlang.check.context import Context
from devlang.check.declarations import Declarations
from devlang.check.expressions import resolve
from devlang.check.report import Report
from devlang.check.scope import Scope
from devlang.diagnostics import fault
from devlang.ir.expressions import Number
from devlang.syntax.parser import parse_expression

GivenOverrides = Mapping[str, float | str]


def number_of(text: str, origin: str) -> float:
    """A number, or a formula of numbers such as `log(2)/5`; `origin` says where it was given."""
    value = resolve(Context(Declarations(), Report()), parse_expression(text, origin), Scope(origin, "constant"))
    if not isinstance(value, Number) or value.value != value.value:
        raise fault(origin, f"`{text}` is not a number", "write a number, or a formula of numbers such as `log(2)/5`")
    return value.value


def overrides_of(given: GivenOverrides | None) -> dict[str, float]:
    """The `set` of a call, which may be anything with `items`, as a pandas Series is."""
    if given is None:
        return {}
    if not hasattr(given, "items") or not all(isinstance(address, str) for address, _ in given.items()):
        raise fault(None, "`set` gives a value for each address", 'write it as in `set={"k": 2}`')
    return {address: _number(address, value) for address, value in given.items()}


def _number(address: str, value: Any) -> float:
    origin = f"set[{address!r}]"
    if isinstance(value, str):
        return number_of(value, origin)
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        raise fault(origin, f"this `{type(value).__name__}` is not a number", "give one number") from None
