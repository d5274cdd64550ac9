"""Counter-based random draws: each depends only on an object's key, a site's name and a count."""

import functools
import hashlib
from typing import Any

import numpy as np

from devlang.runtime.arrays import Floats, Ints, Keys
from devlang.runtime.functions import fraction_of, log, turn_cosine

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(key: Any) -> Any:
    """SplitMix64's output function."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


def standard_uniform(stream: Any, count: Any) -> Any:
    return fraction_of(mix(stream + (count + np.uint64(1)) * _GOLDEN) >> np.uint64(12))


def standard_normal(stream: Any, count: Any) -> Any:
    """Box and Muller's transform."""
    radius = np.sqrt(-2.0 * log(standard_uniform(stream, count)))
    return radius * turn_cosine(standard_uniform(~stream, count))


@functools.cache
def _hashed(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little"))


def child_keys(parents: Any, numbers: Ints | int) -> Keys:
    return mix(parents + (np.asarray(numbers).astype(np.uint64).reshape(-1) + np.uint64(1)) * _GOLDEN)  # type: ignore[no-any-return]


def start_keys(seed: int, ids: Ints) -> Keys:
    return child_keys(_hashed(f"seed {seed}"), ids)


def streams(keys: Keys, site: str) -> Keys:
    return mix(keys ^ _hashed(site))  # type: ignore[no-any-return]


def variates(distribution: str, keys: Keys, site: str, counts: Ints | None = None) -> Floats:
    """A standard "uniform", "normal" or "exponential" variate for each key."""
    stream, count = streams(keys, site), np.zeros(1, np.uint64) if counts is None else counts.astype(np.uint64)
    values: Floats = (standard_normal if distribution == "normal" else standard_uniform)(stream, count)
    return -np.log(values) if distribution == "exponential" else values
