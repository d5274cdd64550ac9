"""Names for the kinds of array that the runtime passes about, and their memory."""

import ctypes
from typing import Any

import numpy as np

Floats = np.ndarray[Any, np.dtype[np.float64]]
Ints = np.ndarray[Any, np.dtype[np.int64]]
Bools = np.ndarray[Any, np.dtype[np.bool_]]
Keys = np.ndarray[Any, np.dtype[np.uint64]]
Array = np.ndarray[Any, np.dtype[Any]]


def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector of it straddles two."""
    memory = np.empty(size + 7)
    start = -address_of(memory) % 64 // 8
    return memory[start : start + size]


def address_of(array: Any) -> int:
    """Several times quicker than `array.ctypes.data`, which small runs would notice."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0


def anyone(mask: Any) -> bool:
    """Several times quicker than `any` for a small population."""
    return bool(np.count_nonzero(mask))


def varies(value: Any) -> bool:
    """Whether a value is an array over the objects, rather than one for all."""
    return isinstance(value, np.ndarray) and value.ndim > 0
