"""Runs a kernel in Python or through numba, which takes about half a second to start."""

import functools
import os
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from devlang.cache import cache_folder
from devlang.networks import kernels

_WORTH_STARTING = 400_000  # passes through a kernel's loop
_WORTH_LOADING = 20_000


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def call(kernel: Callable[..., Any], work: int, *arguments: Any) -> Any:
    """Call a kernel whose arrays have one axis, and whose loop runs about `work` times."""
    if work > (_WORTH_LOADING if "numba" in sys.modules else _WORTH_STARTING):
        return compiled(kernel)(*arguments)
    return kernel(*(argument.data if isinstance(argument, np.ndarray) else argument for argument in arguments))


@functools.cache
def compiled(kernel: Any) -> Callable[..., Any]:
    import numba

    from devlang.runtime.machine_code import cache_for

    twin = types.FunctionType(kernel.__code__, _namespace())
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(twin)
    dispatcher._cache = cache_for(twin, cache_folder() / "numba")
    return dispatcher  # type: ignore[no-any-return]


@functools.cache
def _namespace() -> dict[str, Any]:
    """What the kernels see when compiled: their helpers compiled too, or as the processor's own instructions."""
    from numba import njit
    from numba.core import types as kinds
    from numba.extending import intrinsic

    def set_bits(_: Any, words: Any, position: Any, mask: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(words)(context, builder, values[0]).data
            builder.atomic_rmw("or", builder.gep(data, [values[1]]), values[2], "monotonic")
            return context.get_dummy_value()

        return kinds.void(words, kinds.uint64, words.dtype), build

    def count_ones(_: Any, word: Any) -> Any:
        return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])

    helpers = {helper.__name__: njit(error_model="numpy")(helper) for helper in (kernels.execute, kernels.transpose)}
    return vars(kernels) | helpers | {"set_bits": intrinsic(set_bits), "count_ones": intrinsic(count_ones)}
