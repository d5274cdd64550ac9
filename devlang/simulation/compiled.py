"""A model's generated code, from the cache or derived now, and the choice of target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from devlang.cache import kernel_folder
from devlang.codegen import store
from devlang.diagnostics import fault, listing
from devlang.ir.model import Model
from devlang.runtime.numpy_backend import Backend
from devlang.runtime.parameters import Parameters
from devlang.runtime.simulator import Simulator
from devlang.runtime.tissue import Tissue
from devlang.simulation.binding import data_of, parameters_of
lazy from devlang.codegen.modules import KERNEL_IMPORTS, MODEL_IMPORTS, kernel_source, model_source
lazy from devlang.equations.system import System, derive
lazy from devlang.runtime.numba_backend import Kernels, NumbaBackend

BACKENDS = ("auto", "numpy", "numba")
# Rough seconds before numba takes its first step: loading it, compiling a model, and compiling the stepper.
_LOADING, _COMPILING_MODEL, _COMPILING_STEPPER = 0.6, 1.0, 12.0


class Compiler:
    """Compiles a model when it is first asked to, once for each set of clamps and of free constants."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._compiled: dict[object, Compiled] = {}

    @cached_property
    def parameters(self) -> Parameters:
        return parameters_of(self.model)

    def __call__(self, variants: Sequence[str] = (), free: frozenset[str] | None = None) -> Compiled:
        """A clamp costs time even when it is off, so only those of these variants are compiled in."""
        known = self.model.variants
        clamping = tuple(sorted({name for name in variants if name in known and known[name].clamps}))
        if (clamping, free) not in self._compiled:
            pruned = replace(self.model, variants={name: known[name] for name in clamping})
            self._compiled[clamping, free] = Compiled(pruned, self.parameters, free)
        return self._compiled[clamping, free]

    def __getstate__(self) -> dict[str, object]:
        return {"model": self.model, "_compiled": {}}


class Compiled:
    def __init__(self, model: Model, parameters: Parameters, free: frozenset[str] | None) -> None:
        self.model, self.free = model, free
        self.key = store.structure_key(model, free)
        module = store.module_of(store.cached_source(self.key, self._model_source))
        self.simulator = Simulator(module.specification(), parameters, data_of(model), model.run.seed)

    @cached_property
    def system(self) -> System:

        return derive(self.model, self.free)

    def _model_source(self) -> str:

        return f"{MODEL_IMPORTS}\n\n\n{model_source(self.system)}"

    def _kernel_source(self) -> str:

        return f"import numpy as np\n\n{KERNEL_IMPORTS}\n\n{kernel_source(self.system)}"

    @cached_property
    def kernels(self) -> Kernels:
        """Models that differ only outside their rates have the same source, and so share the machine code."""
        source = store.cached_source(f"{self.key}-numba", self._kernel_source)
        kernels: Kernels = store.module_of(source, on_disk=True).KERNELS
        return kernels

    def seconds_to_numba(self) -> float:
        if "kernels" in vars(self):
            return 0.0
        stepper = any(kernel_folder().glob("*/stepper.advance*.nbc"))
        model = store.is_stored(f"{self.key}-numba")
        return _LOADING + _COMPILING_MODEL * (not model) + _COMPILING_STEPPER * (not stepper)

    def backend(self, name: str = "auto", threads: int | None = None) -> Backend:
        if name not in BACKENDS:
            raise fault(None, f"there is no backend `{name}`", f"choose {listing(BACKENDS, 'or')}")
        if name == "numba" or (name == "auto" and "kernels" in vars(self)):
            return NumbaBackend(self.kernels, threads)
        threads = threads or Backend.threads
        return Backend(threads=threads) if name == "numpy" else _Undecided(name="auto", compiled=self, threads=threads)


@dataclass(kw_only=True)
class _Undecided(Backend):
    """Starts on NumPy, and moves to numba once the work done, and what seems to be left, would pay for it."""

    compiled: Compiled

    def suited(self, tissue: Tissue, steps: float, spent: float) -> Backend:
        each = self.step_seconds(tissue)
        # Error control may yet lengthen its steps, so its outlook is trusted only so far.
        left = steps * each if tissue.spec.run.step else min(steps * each, 30 * each + 3 * spent)
        if spent + left < _LOADING or spent + left < self.cost:
            return self
        return self.compiled.backend("numba", self.threads)

    @cached_property
    def cost(self) -> float:
        return self.compiled.seconds_to_numba()
