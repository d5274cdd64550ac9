"""numba's forms of a few functions, in plain arithmetic that loops can vectorise and the C library's cannot.

Each is within a few units in the last place. `jit` compiles them; they never run as Python.
"""

import math
from typing import Any

import numpy as np

from devlang.runtime.functions import where

# `jit` supplies these: a float's bits as an integer, and the reverse.
bits_of: Any = None
from_bits: Any = None

# log 2 in two parts, the first so short that its whole multiples are exact.
_LOG2_HIGH = math.ldexp(math.floor(math.ldexp(math.log(2), 32)), -32)
_LOG2_LOW = 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10, 0, -1))
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


def polynomial(coefficients: Any, x: float) -> float:
    value = 0.0
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


def exp(x: float) -> float:
    bounded = where(x > 710.0, 710.0, where(x > -746.0, x, -746.0))
    doublings = np.floor(bounded * (1 / math.log(2)) + 0.5)
    value = polynomial(_EXP_SERIES, bounded - doublings * _LOG2_HIGH - doublings * _LOG2_LOW)
    # In two halves, so that neither power of two is out of range.
    whole = np.int64(np.int32(doublings))
    value = value * from_bits(((whole >> 1) + 1023) << 52) * from_bits((whole - (whole >> 1) + 1023) << 52)
    return where(x == x, value, x)  # type: ignore[no-any-return]


def log(x: float) -> float:
    tiny = x < 1e-300
    bits = bits_of(where(tiny, x * 2.0**100, x))
    # The exponent that leaves a factor between √½ and √2.
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52
    offset, doublings = from_bits(bits - (exponent << 52)) - 1.0, np.int32(exponent) - 100.0 * tiny
    s = offset / (2.0 + offset)
    value = doublings * _LOG2_HIGH + (
        offset - s * (offset - s * s * polynomial(_ATANH_SERIES, s * s)) + doublings * _LOG2_LOW
    )
    return where(x > 0.0, where(x < np.inf, value, x), where(x == 0.0, -np.inf, np.nan))  # type: ignore[no-any-return]


def positive_power(base: float, exponent: Any) -> float:
    return where(exponent == 0.0, 1.0, exp(exponent * log(base)))  # type: ignore[no-any-return]


def fraction_of(bits: Any) -> float:
    return from_bits(np.int64(bits) | 1023 << 52) - (1.0 - 2.0**-53)  # type: ignore[no-any-return]


def turn_cosine(turns: float) -> float:
    """cos 2π·turns, for turns from 0 to 1."""
    angle = 2.0 * np.pi * (abs(turns - 0.5) - 0.25)
    return angle * polynomial(_SINE_SERIES, angle * angle)
