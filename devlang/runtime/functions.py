"""The language's built-in functions. Each works on arrays, and on numbers under numba."""

from typing import Any

import numpy as np


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    return np.where(condition, then, otherwise)


def exp(x: Any) -> Any:
    return np.exp(x)


def log(x: Any) -> Any:
    return np.log(x)


def positive_power(base: Any, exponent: Any) -> Any:
    return base**exponent


def fraction_of(bits: Any) -> Any:
    """Strictly between 0 and 1, from 52 bits."""
    return (bits + 0.5) * 2.0**-52


def turn_cosine(turns: Any) -> Any:
    return np.cos(2.0 * np.pi * turns)


def sqrt_sigmoid(u: Any) -> Any:
    """The gap gene circuits' g."""
    g = u * u
    g += 1.0  # in place, NumPy has fewer arrays to keep in the cache
    g = u / np.sqrt(g)
    g *= 0.5
    g += 0.5
    return g


def logistic(u: Any) -> Any:
    return 1.0 / (1.0 + exp(-u))


def step(u: Any) -> Any:
    return 1.0 * (u > 0.0)


def linear(u: Any) -> Any:
    return u


def hill(x: Any, k: Any, n: Any) -> Any:
    """xⁿ/(kⁿ + xⁿ), in a form that cannot overflow."""
    return where(x <= 0.0, 0.0, 1.0 / (1.0 + positive_power(np.abs(k) / x, n)))


def whole_hill(x: Any, k: Any, n: int) -> Any:
    """The same for a small whole n, whose power is a few products."""
    return where(x <= 0.0, 0.0, 1.0 / (1.0 + (np.abs(k) / x) ** n))


def wrap(x: Any, low: Any, period: Any) -> Any:
    """The image of x in [low, low + period)."""
    inside = x - period * np.floor((x - low) / period)
    return where(inside < low + period, inside, low)


def nearest_image(difference: Any, period: Any) -> Any:
    return difference - period * np.floor(difference / period + 0.5)


def slack(time: Any) -> Any:
    """Times that differ by no more than this are one instant."""
    return 1e-11 * abs(time) + 1e-14


def whole(x: Any) -> Any:
    return np.asarray(x).astype(np.int64)


def knot_before(knots: Any, count: int, value: Any) -> Any:
    """The last of `count` rising knots that is not above the value; the first if all are."""
    return np.maximum(np.searchsorted(knots[:count], value, "right") - 1, 0)


def position_slope(knots: Any, count: int, value: Any) -> Any:
    k = knot_before(knots, count, value)
    return where((value >= knots[0]) & (k < count - 1), 1.0 / (knots[k + 1] - knots[k]), 0.0)


def position(knots: Any, count: int, value: Any) -> Any:
    """A value's place among the knots, from 0 to count − 1. `knots` has a spare at its end."""
    k = knot_before(knots, count, value)
    return k + where((value > knots[0]) & (k < count - 1), (value - knots[k]) / (knots[k + 1] - knots[k]), 0.0)


def sample(grid: Any, first: int, width: int, row: Any, column: Any) -> Any:
    """Bilinear interpolation in a flat grid that starts at `first`."""
    above, left = whole(row), whole(column)
    corner = first + above * width + left
    upper = grid[corner] + (column - left) * (grid[corner + 1] - grid[corner])
    lower = grid[corner + width] + (column - left) * (grid[corner + width + 1] - grid[corner + width])
    return upper + (row - above) * (lower - upper)


# name: (the function, its number of arguments); `min` and `max` take two or more.
BUILTINS: dict[str, tuple[Any, int]] = {
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "log10": (np.log10, 1),
    "sqrt": (np.sqrt, 1),
    "abs": (np.abs, 1),
    "floor": (np.floor, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "mod": (np.mod, 2),
    "sin": (np.sin, 1),
    "cos": (np.cos, 1),
    "tan": (np.tan, 1),
    "tanh": (np.tanh, 1),
    "atan2": (np.arctan2, 2),
    "sqrt_sigmoid": (sqrt_sigmoid, 1),
    "logistic": (logistic, 1),
    "step": (step, 1),
    "linear": (linear, 1),
    "hill": (hill, 3),
}
