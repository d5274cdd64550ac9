"""Fills the templates: a model's NumPy functions, and its numba kernels."""

import functools

import jinja2

from devlang.codegen.fused import Interface, KernelPrinter
from devlang.codegen.literals import literal
from devlang.codegen.vectorised import numpy_function
from devlang.equations.program import Program
from devlang.equations.system import System, deep_recursion

MODEL_IMPORTS = """\
import numpy as np

from devlang.runtime.functions import (
    exp, hill, log, logistic, nearest_image, position, position_slope, sample, slack, sqrt_sigmoid, where,
    whole_hill, wrap,
)
from devlang.runtime.specification import (
    ClampSpec, FieldSpec, GroupSpec, Level, OutputSpec, RuleSpec, RunSpec, SpaceSpec, Specification,
)"""
KERNEL_IMPORTS = """\
from devlang.runtime.jit import kernel
from devlang.runtime.numba_backend import Kernels, NumbaBackend"""


@functools.cache
def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("devlang.codegen")
    options = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, **options).get_template(name)  # type: ignore[arg-type]


def model_source(system: System) -> str:
    with deep_recursion():
        functions = [numpy_function(program, system.lowering.layout.height) for program in system.programs]
    return template("model.py.jinja").render(functions=functions, specification=literal(system.specification, 4))


def kernel_source(system: System) -> str:
    spec, build = system.specification, system.lowering.build
    interface, kernels = Interface(build.blocks), []
    with deep_recursion():
        for program in spec.stepped:
            if isinstance(program, Program) and program is not spec.rates:
                program = build.program(program.name, program.purpose, program.result)  # only signs are needed
            kernels.append(
                KernelPrinter(program, system.lowering.layout.height, interface).kernel()
                if isinstance(program, Program)
                else None
            )
    tables = {name: literal(list(getattr(interface, name)), 4) for name in ("constants", "numbers", "arrays")}
    work_rows = max(kernel.work_rows for kernel in kernels if kernel)
    return template("kernels.py.jinja").render(kernels=kernels, interface=interface, work_rows=work_rows, **tables)
