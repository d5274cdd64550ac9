"""Compiles one expression or coupling of a model on its own, for tools that look at a single configuration."""

from collections.abc import Mapping
from typing import Any

from devlang.codegen.modules import MODEL_IMPORTS
from devlang.codegen.store import module_of
from devlang.codegen.vectorised import numpy_function
from devlang.equations.jumps import Frame
from devlang.equations.layout import Layout
from devlang.equations.lowering import Lowering
from devlang.equations.program import Symbol
from devlang.equations.system import deep_recursion
from devlang.ir.expressions import Expression
from devlang.ir.model import Model
from devlang.runtime.specification import Derived

Probe = tuple[Derived, Mapping[str, Any]]


def object_function(model: Model, expression: Expression, subject: str | None, rule: str) -> Probe:
    """A function with one row, and the blocks of constants that it reads."""
    lowering = Lowering(Layout(model), own_clocks=False)
    with deep_recursion():
        return _compiled(lowering, lowering.build.stack("value", [lowering.lower(expression, Frame(subject, rule))]))


def pair_function(model: Model, coupling: str) -> Probe:
    """A function that gives, for each listed pair, whether they are neighbours, and their Λ."""
    lowering = Lowering(Layout(model), own_clocks=False)
    with deep_recursion():
        present, weight = lowering.linked(coupling, Frame())
        results = lowering.build.gather(coupling, 0, [("present", "each", present), ("weight", "each", weight)])
        return _compiled(lowering, *results)


def _compiled(lowering: Lowering, *results: Symbol) -> Probe:
    programs = [lowering.build.program(f"part_{k}", "One value.", result) for k, result in enumerate(results)]
    functions = [numpy_function(program, lowering.layout.height) for program in programs]
    module = module_of("\n\n\n".join([MODEL_IMPORTS, *functions]))
    parts = [getattr(module, program.name) for program in programs]
    return (parts[0] if len(parts) == 1 else lambda *given: [part(*given) for part in parts]), lowering.build.blocks  # type: ignore[return-value]
