"""The past of the delayed states, kept for as long as the longest delay."""

from dataclasses import dataclass

import numpy as np

from devlang.runtime.arrays import Floats, Ints
from devlang.runtime.functions import slack
from devlang.runtime.methods import DEGREE

TERMS = DEGREE + 1


def history_place(index: Floats, moment: float) -> tuple[int, int, float]:
    """Where the polynomial that covers a moment starts, the stride of its coefficients, and θ within it."""
    low, high, late = 0, int(index[0]), moment + slack(moment)
    while high - low > 1:
        middle = (low + high) // 2
        if index[2 + 2 * middle] <= late:
            low = middle
        else:
            high = middle
    stride = int(index[1])
    return low * TERMS * stride, stride, min(max((moment - index[2 + 2 * low]) / index[3 + 2 * low], 0.0), 1.0)


def recalled(values: Floats, at: Ints | int, stride: int, theta: float) -> Floats:
    value = values[at + (TERMS - 1) * stride]
    for power in range(TERMS - 2, -1, -1):
        value = value * theta + values[at + power * stride]
    return value


@dataclass
class History:
    """`values[slot, power, state, object]` is a polynomial for each step, the first being the start values.

    `index` holds the number of slots in use, the size of one coefficient, then each step's start and length.
    """

    index: Floats
    values: Floats

    @classmethod
    def starting(cls, values: Floats) -> "History":
        polynomial = np.zeros((1, TERMS, *values.shape))
        polynomial[0, 0] = values
        return cls(np.array([1.0, values.size, -1.0, 1.0]), polynomial)

    @property
    def room(self) -> int:
        return len(self.values) - int(self.index[0])

    def recall(self, row: int, moment: float) -> Floats:
        n = self.values.shape[-1]
        first, stride, theta = history_place(self.index, moment)
        return recalled(self.values.reshape(-1), first + row * n + np.arange(n), stride, theta)

    def with_room(self, oldest: float, steps: int) -> "History":
        """Forget what is over, and leave half as many slots free as are in use, and `steps` more.

        The memory is used again if it is about the right size, as new pages cost more than the steps that fill them.
        """
        used = int(self.index[0])
        first = max(int(self.index[2 : 2 + 2 * used : 2].searchsorted(oldest, "right")) - 1, 0)
        kept, values = used - first, self.values
        if not 1.5 * kept + steps + 4 <= len(values) <= 4 * kept + steps + 32:
            values = np.empty((2 * kept + steps + 16, *values.shape[1:]))
        stride = first or kept
        for slot in range(0, kept, stride):  # in pieces that do not overlap
            values[slot : min(slot + stride, kept)] = self.values[first + slot : min(first + slot + stride, used)]
        index = np.zeros(2 + 2 * len(values))
        index[:2], index[2 : 2 + 2 * kept] = (kept, self.index[1]), self.index[2 + 2 * first : 2 + 2 * used]
        return History(index, values)

    def inherited(self, ancestors: Ints) -> "History":
        used = int(self.index[0])
        values, index = np.empty((*self.values.shape[:-1], len(ancestors))), self.index.copy()
        self.values[:used].take(ancestors, axis=-1, out=values[:used], mode="clip")  # "raise" would copy twice
        index[1] = values[0, 0].size
        return History(index, values)
