"""The past of the delayed states, kept for as long as the longest delay."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.functions import slack
from devlang.runtime.methods import DEGREE

TERMS = DEGREE + 1
# The entries of a step in `History.times`. On its own clock, an object notes the last stop that it had made.
BEGAN, LASTED, STOPPED = range(3)
# The entries of `History.sizes`: the slots, and the strides of a lane, a power and a state.
SLOTS, LANE, POWER, STATE = range(4)


def last_slot(times: Floats, first: Any, slots: int, latest: Any) -> Any:
    """The last of a lane's slots whose entry is no later than a time. Every lane takes the same turns."""
    slot = 0 * first
    while slots > 1:
        half = slots // 2
        slot = slot + (times[first + 3 * (slot + half)] <= latest) * half
        slots -= half
    return slot


def history_place(times: Floats, sizes: Any, lane: Any, now: Any, moment: Any) -> tuple[Any, Any]:
    """Where the polynomials that cover a moment start, and θ within them.

    A stop within the slack of `now` counts as made, so a jump that comes back at it must count as past.
    """
    first = lane * sizes[LANE]
    slot = last_slot(times, first, sizes[SLOTS], moment + 1.5 * slack(now))
    theta = (moment - times[first + 3 * slot]) / times[first + 3 * slot + LASTED]
    return slot * TERMS * sizes[POWER], np.minimum(np.maximum(theta, 0.0), 1.0)


def recalled(values: Floats, sizes: Any, row: int, column: Any, place: tuple[Any, Any]) -> Any:
    at, theta, stride = place[0] + row * sizes[STATE] + column, place[1], sizes[POWER]
    value = values[at + (TERMS - 1) * stride]
    for power in range(TERMS - 2, -1, -1):
        value = value * theta + values[at + power * stride]
    return value


@dataclass
class History:
    """`values[slot, power, state, column]` is a polynomial for each step, the first being the start values.

    An object keeps its `column` for life, so a birth copies only its parent's past. `times[lane, slot]` has the
    steps, and is infinite beyond the `used` ones. There is one lane for all, or on own clocks one for each column.
    """

    used: Ints
    times: Floats
    values: Floats
    taken: int  # the columns given out, to the dead too

    @classmethod
    def starting(cls, values: Floats) -> History:
        polynomial = np.zeros((1, TERMS, *values.shape))
        polynomial[0, 0] = values
        return cls(np.ones(1, np.int64), np.array([[[-1.0, 1.0, 0.0]]]), polynomial, values.shape[1])

    @classmethod
    def restored(cls, used: Ints, times: Floats, values: Floats) -> History:
        history = cls(used, times, values, values.shape[-1])
        history._enlarge(times.shape[1], max(len(times), values.shape[-1]))
        return history

    def state(self) -> dict[str, Array]:
        """What `restored` takes. Memory that was never written is left out."""
        filled = np.arange(self.used.max())[:, None, None, None] < self.used[: self.taken]
        values = np.where(filled, self.values[: len(filled), ..., : self.taken], 0.0)
        return {"used": self.used, "times": self.times, "values": values}

    @property
    def apart(self) -> bool:
        return len(self.times) > 1

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        slots, _, states, columns = self.values.shape
        return slots, 3 * slots * self.apart, states * columns, columns

    @property
    def size_table(self) -> Ints:
        return np.array(self.sizes)

    @property
    def room(self) -> int:
        """On a shared clock, where all lanes are equally full."""
        return len(self.values) - self.used.item(0)

    def recall(self, row: int, columns: Ints, now: Any, moment: Any) -> Floats:
        sizes = self.sizes
        place = history_place(self.times.reshape(-1), sizes, columns if self.apart else 0, now, moment)
        return recalled(self.values.reshape(-1), sizes, row, columns, place)  # type: ignore[no-any-return]

    def _slots(self, lanes: Ints, entry: int, latest: Any) -> Ints:
        first = lanes * self.sizes[LANE] + entry
        return last_slot(self.times.reshape(-1), first, len(self.values), latest)  # type: ignore[no-any-return]

    def first_slot(self, oldest: float) -> int:
        """The first that anyone needs, on a shared clock."""
        return int(self._slots(np.arange(self.taken if self.apart else 1), BEGAN, oldest).min(initial=self.used[0] - 1))

    def make_room(self, oldest: float, steps: int) -> None:
        """On a shared clock: forget what is over, and leave half as many slots free as are in use, and `steps` more.

        The memory is used again if it is about the right size, as new pages cost more than the steps that fill them.
        """
        used, first = self.used.item(0), self.first_slot(oldest)
        kept, values = used - first, self.values
        if not 1.5 * kept + steps + 4 <= len(values) <= 4 * kept + steps + 32:
            values = np.empty((2 * kept + steps + 16, *values.shape[1:]))
        stride = first or kept
        for slot in range(0, kept, stride):  # in pieces that do not overlap
            values[slot : min(slot + stride, kept)] = self.values[first + slot : min(first + slot + stride, used)]
        times = np.full((len(self.times), len(values), 3), np.inf)
        times[:, :kept], self.used[:] = self.times[:, first:used], kept
        self.times, self.values = times, values

    def of(self, columns: Ints, oldest: Any, apart: bool = False) -> History:
        """A copy of what some objects still need, in their order. A short lane repeats its first step."""
        lanes = columns if self.apart and len(columns) else np.zeros(1, np.int64)
        used, first = self.used[lanes], self._slots(lanes, BEGAN, oldest if len(columns) else 0.0)
        kept, n = int((used - first).max()), len(columns)
        slots = np.maximum(used + np.arange(-kept, 0)[:, None], first)
        copy = self._blank(kept + kept // 4 + 8, n + n // 2 + 2, apart or self.apart)
        copy.used[:], copy.taken = kept, n
        copy.times[: max(n, 1), :kept] = self.times[lanes, slots].transpose(1, 0, 2)
        copy.values[:kept, ..., :n] = self.values[slots, :, :, columns].transpose(0, 2, 3, 1)
        return copy

    def _blank(self, slots: int, columns: int, apart: bool) -> History:
        lanes, values = columns if apart else 1, np.empty((slots, *self.values.shape[1:3], columns))
        return History(np.zeros(lanes, np.int64), np.full((lanes, slots, 3), np.inf), values, 0)

    def _enlarge(self, slots: int, columns: int) -> None:
        larger, used, taken = self._blank(slots, columns, self.apart), self.used.max(), self.taken
        larger.used[:], larger.used[: len(self.used)] = used, self.used
        larger.times[: len(self.times), :used] = self.times[:, :used]
        larger.values[:used, ..., :taken] = self.values[:used, ..., :taken]
        self.used, self.times, self.values = larger.used, larger.times, larger.values

    def inherited(self, parents: Ints) -> Ints:
        """New columns that hold the past of some others."""
        new = slice(self.taken, self.taken + len(parents))
        if new.stop > self.values.shape[-1]:
            self._enlarge(len(self.values), new.stop + new.stop // 2)
        if self.apart:
            self.used[new], self.times[new] = self.used[parents], self.times[parents]
        used, self.taken = self.used[new if self.apart else 0].max(initial=0), new.stop
        self.values[:used, ..., new] = self.values[:used].take(parents, -1)
        return np.arange(new.start, new.stop)

    def hold(self, row: int, columns: Ints, values: Floats) -> None:
        """Let some objects always have had the values that they have now."""
        used = self.used[columns if self.apart else 0].max(initial=0)
        self.values[:used, :, row, columns] = 0.0
        self.values[:used, 0, row, columns] = values

    def append(self, columns: Ints, times: Floats, polynomials: Floats) -> None:
        """On their own clocks, a step for each of some objects: `times[entry]` and `polynomials[power, state]`."""
        slots = self.used[columns]
        if (needed := slots.max(initial=0) + 2) > len(self.values):
            self._enlarge(int(needed + needed // 2), self.values.shape[-1])
        self.used[columns], self.times[columns, slots] = slots + 1, times.T
        self.values[slots, : len(polynomials), :, columns] = polynomials.transpose(2, 0, 1)
        self.values[slots, len(polynomials) :, :, columns] = 0.0

    def next_stop(self, columns: Ints, after: Floats, last: Floats) -> Floats:
        """The first stop that each object made after a time, given its `last`; infinity if it has made none."""
        noted = self.times[columns, self._slots(columns, STOPPED, after) + 1, STOPPED]
        return np.where(last > after, np.minimum(noted, last), np.inf)
