"""Emits a simulator that stands alone: the model's functions, its constants and tables, and the runtime."""

import ast
from collections.abc import Collection, Mapping, Sequence
from importlib import resources
from typing import Any

from devlang.codegen.literals import Code, literal
from devlang.codegen.modules import KERNEL_IMPORTS, MODEL_IMPORTS, kernel_source, model_source, template
from devlang.codegen.printer import Printer, comment
from devlang.equations.jumps import Frame
from devlang.equations.primitives import symbols_in
from devlang.equations.program import Constant
from devlang.equations.system import System, deep_recursion
from devlang.ir.model import Definition
from devlang.runtime.arrays import Array
from devlang.runtime.parameters import Parameters
from devlang.runtime.specification import Specification

_RUNTIME = "devlang.runtime."
_NUMBA_IMPORTS = """\
from devlang.runtime.parameters import Edit, Parameters
from devlang.runtime.simulator import Simulator
from devlang.runtime.standalone import command_line, trajectory"""


def simulator_source(
    system: System,
    parameters: Parameters,
    data: Mapping[str, Array],
    provenance: Mapping[str, Any],
    equations: Sequence[str],
    target: str,
) -> str:
    if target == "numba":
        imports, engine = "\n".join([MODEL_IMPORTS, KERNEL_IMPORTS, _NUMBA_IMPORTS]), kernel_source(system)
        needs, backend = "It needs that release of devlang, for numba's stepper.", "NumbaBackend(KERNELS)"
    else:
        (imports, engine), needs, backend = (
            inlined_runtime(_unused_modules(system.specification)),
            "It needs only NumPy and SciPy.",
            "Backend()",
        )
    definitions = system.lowering.model.definitions
    with deep_recursion():
        formulas = {address: _formula(system, definitions[address]) for address in parameters.formulas}
    parts = (parameters.numbers, formulas, parameters.domains, parameters.unlisted, parameters.variants)
    arguments = "".join(
        f"        {name}={literal(part, 8)},\n"
        for name, part in zip(Parameters.__dataclass_fields__, parts, strict=True)
    )
    return template("simulator.py.jinja").render(
        provenance=provenance, provenance_literal=literal(dict(provenance)), needs=needs, imports=imports,
        equations=[comment(line) for line in equations], model=model_source(system),
        parameters=f"Parameters(\n{arguments}    )", data=literal(data, 4), backend=backend, engine=engine,
    )  # fmt: skip


def _formula(system: System, definition: Definition) -> Code:
    """A constant that follows from others, as a function of them."""
    build = system.lowering.build
    value = system.lowering.lower(definition.expression, Frame())
    printer, steps = Printer(build.variables), []
    needed = build.needed(value)
    for symbol in symbols_in(*needed):
        if isinstance(source := build.variables[symbol].source, Constant):
            printer.names[symbol] = f"p[{source.name!r}]"
    for symbol, part in build.definitions.items():
        if symbol in needed:
            steps.append(f"{symbol} := {printer.value(part, build.variables[symbol].truth)}")
    result = printer.number(value)
    return Code(f"lambda p: ({', '.join([*steps, result])})[-1]" if steps else f"lambda p: {result}")


def _unused_modules(spec: Specification) -> set[str]:
    uses = {
        "fields": spec.fields,
        "history": spec.lags,
        "inputs": spec.tables,
        "own_clocks": spec.own_clocks,
        "sensitivity": False,
        "sites": spec.space.kind in ("grid", "hex", "graph"),
        "stiffness": spec.run.method == "auto",
    }
    return {module for module, used in uses.items() if not used}


def inlined_runtime(unused: Collection[str] = ()) -> tuple[str, str]:
    """The imports and the body of the runtime, from its one source: each module after those that it uses."""
    plain: set[str] = set()
    named: dict[str, set[str]] = {}
    bodies: dict[str, str] = {}
    absent: set[str] = set()

    def take(module: str) -> None:
        text = resources.files("devlang.runtime").joinpath(f"{module}.py").read_text(encoding="utf-8")
        tree, lines = ast.parse(text), text.splitlines()
        head = [node for node in tree.body[1:] if isinstance(node, ast.Import | ast.ImportFrom | ast.If)]
        for node in head:
            if isinstance(node, ast.Import):
                plain.add(ast.unparse(node))
            elif isinstance(node, ast.ImportFrom) and node.module:
                if not node.module.startswith(_RUNTIME):
                    named.setdefault(node.module, set()).update(alias.name for alias in node.names)
                elif node.module.removeprefix(_RUNTIME) in unused:
                    absent.update(alias.name for alias in node.names)
                elif node.module.removeprefix(_RUNTIME) not in bodies:
                    take(node.module.removeprefix(_RUNTIME))
        heading = "".join(f"# {line}".rstrip() + "\n" for line in (ast.get_docstring(tree) or "").splitlines())
        body = "\n".join(lines[max(node.end_lineno or 0 for node in [tree.body[0], *head]) :]).strip()
        bodies[module] = f"# ---- {module} ----\n{heading}\n\n{body}\n"

    take("standalone")
    imports = [
        *sorted(plain),
        *(f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(named.items())),
    ]
    preface = "# All that follows is devlang's runtime, which no model changes.\n"
    if absent:
        preface += "# These parts of it are left out, as this model does not use them.\n"
        preface += f'{" = ".join(sorted(absent))} = type("Unused", (), {{}})\n'
    return "\n".join(imports), "\n\n".join([preface, *bodies.values()])
