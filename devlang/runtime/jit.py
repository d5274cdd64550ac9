"""The numba target: compiles `stepper.py` as it stands, with loops in the place of NumPy's slices.

Only this, `intrinsics` and `machine_code` import numba, and they are never inlined.
"""

import functools
import importlib
import inspect
import types
from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.compiler import Compiler

from devlang.cache import COMPILED_MODULES, kernel_folder
from devlang.runtime.intrinsics import INTRINSICS, KERNEL_SIGNATURE, job_of
from devlang.runtime.machine_code import cache_for

_CALLED_BY_MODELS = (
    "sqrt_sigmoid", "logistic", "hill", "wrap", "nearest_image", "slack", "position", "position_slope", "sample",
    "recalled", "history_place", "last_slot", "exp", "log", "whole_hill",
)  # fmt: skip
# So that loops vectorise; and from `try_step` on, so that `Work` is not copied from call to call.
_INLINED = (
    "mix", "standard_uniform", "fraction_of", "standard_normal", "polynomial", "positive_power", "turn_cosine",
    "scaled", "side", "dips", "try_step", "whole_step", "step_error", "error_sums", "evaluate", "combine", "make_stage",
    "share_out", "keeps_last_stage", "stage_time", "copy", "pieces", "combining", "evaluating", "summing",
    "stepping_tiles", "load", "store", "step_tile", "within_reach", "gather_cells",
)  # fmt: skip
ENTRY_POINTS = (
    "advance",
    "attempt",
    "screen",
    "gauge",
    "record",
    "remember",
    "narrow",
    "sweep_cells",
    "file_neighbours",
    "serve",
)
# Sums may be reordered only where the result steers the solver; no flag assumes that values are finite.
_SUMS = ("scaled_sums", "zero_if_finite", "walled_sums", "strays", "verdict")
_EXACT = {"contract", "nsz"}


def _rebound(function: Callable[..., Any], namespace: dict[str, Any]) -> Any:
    """The same code, finding its helpers in another namespace."""
    twin = types.FunctionType(function.__code__, namespace, function.__name__)
    twin.__qualname__, twin.__module__ = function.__qualname__, function.__module__
    return twin


@functools.cache
def compiled() -> Mapping[str, Any]:
    """Every kernel and helper, each compiled or fetched from the cache when it is first called."""
    namespace: dict[str, Any] = {}
    for module in (importlib.import_module(f"devlang.runtime.{name}") for name in COMPILED_MODULES):
        own = {
            name: value for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
        }
        namespace = vars(module) | namespace | own
    namespace["__name__"] = "devlang.runtime.stepper"
    jobs = []
    for name, value in namespace.items():
        if inspect.isfunction(value) and value.__module__.startswith("devlang.runtime") and name != "assembled":
            jobs += [name] * hasattr(value, "__wrapped__")  # by `shared`
            twin = _rebound(inspect.unwrap(value), namespace)
            namespace[name] = numba.njit(
                twin,
                forceinline=name in _CALLED_BY_MODELS or name in _INLINED,
                fastmath=_EXACT | ({"reassoc"} if name in _SUMS else set()),
                error_model="numpy",
                nogil=True,
                no_cpython_wrapper=name not in ENTRY_POINTS,
                no_cfunc_wrapper=True,
                _nrt=False,
            )
            if name in ENTRY_POINTS or name in _CALLED_BY_MODELS:
                namespace[name]._cache = cache_for(twin, kernel_folder())
    namespace |= {name: job_of(namespace[name]) for name in jobs}
    namespace |= INTRINSICS | {"each": range, "whole": int}
    return namespace


class _Unaliased(Compiler):  # type: ignore[misc]
    """A kernel's `out` overlaps nothing that it reads. Told so, LLVM need not test for that before each loop."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


def kernel(function: Callable[..., None], sums_lists: bool = False) -> Any:
    """Compile one of a model's kernels, or fetch it from the cache.

    A sum over a list of neighbours vectorises only if it may be reordered; the order is still the same each time.
    """
    own = {
        name: value
        for name, value in function.__globals__.items()
        if name.startswith(("_ROWS_", "CONSTANTS_", "__name__"))
    }
    twin = _rebound(function, dict(compiled()) | own | {"np": np})
    options = {"error_model": "numpy", "fastmath": _EXACT | ({"reassoc"} if sums_lists else set()), "_nrt": False}
    built: Any = CFunc(twin, (KERNEL_SIGNATURE.args, numba.void), locals={}, options=options, pipeline_class=_Unaliased)
    built._cache = cache_for(twin, kernel_folder())
    built.compile()
    return built


def threads_for(most: int | None) -> int:
    cores: int = numba.config.NUMBA_NUM_THREADS
    return min(most or cores, cores)
