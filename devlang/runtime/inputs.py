"""Input tables, laid out for the derived functions to read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from devlang.runtime.arrays import Array, Floats
from devlang.runtime.functions import slack

_PROFILE_VALUES = 2**21
_FEW, _REMEMBERED = 500, 7


class Profile(NamedTuple):
    """`values[time, input, object]` at the `height` times from `times[0]`, with a spare time at the end."""

    times: Floats
    height: int
    values: Floats
    until: float


class InputTable:
    """`times`, `places` and `grid` have spares at their ends, so that looking one knot ahead is always safe."""

    def __init__(self, data: Mapping[str, Array], number: int) -> None:
        times, places, values = (data[f"table.{number}.{part}"] for part in ("times", "places", "values"))
        self.height, self.width = len(times), len(places)
        self.times, self.places = np.append(times, np.inf), np.append(places, np.inf)
        self.grid = np.pad(values, ((0, 0), (0, 2), (0, 2)), "edge")
        self._by_time = np.ascontiguousarray(self.grid[:, :-1].transpose(1, 0, 2))
        self.sizes: list[float] = np.abs(values).max(axis=(1, 2)).tolist()
        self._known: dict[bytes, Profile] = {}

    def profile(self, x: Floats, now: float, fixed_step: float) -> Profile:
        """For objects that stay where they are: the table at their places, from now for as many times as fit.

        It lasts a fixed step beyond its `until`, so that none need be cut short.
        """
        count = max(3, _PROFILE_VALUES // max(len(x) * len(self.grid), 1))
        first = 0 if count >= self.height else max(int(self.times.searchsorted(now + slack(now), "right")) - 1, 0)
        if fixed_step:
            count = max(count, int(self.times.searchsorted(now + 2 * fixed_step)) + 1 - first)
        if len(x) > _FEW or count < self.height:
            return self._profile(x, first, count, fixed_step)
        # A fit meets the same few arrangements in every run.
        key = x.tobytes()
        if key not in self._known:
            self._known = {**dict(list(self._known.items())[-_REMEMBERED:]), key: self._profile(x, first, count, 0.0)}
        return self._known[key]

    def _profile(self, x: Floats, first: int, count: int, spare: float) -> Profile:
        last = min(first + count, self.height)
        place = np.interp(x, self.places[:-1], np.arange(self.width))
        left, rows = place.astype(np.int64), self._by_time[first : last + 1]
        values = rows.take(left, axis=2)
        values += (place - left) * (rows.take(left + 1, axis=2) - values)
        return Profile(
            self.times[first : last + 1],
            last - first,
            values,
            self.times[last - 1] - spare if last < self.height else np.inf,
        )
