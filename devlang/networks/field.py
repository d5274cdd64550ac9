"""The basin of attraction field: every attractor, and all the states that flow to each (Wuensche's Figure 2)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from devlang.diagnostics import fault
from devlang.networks import jit, kernels
from devlang.networks.image import MOST_STATES, Progress, all_successors, check_memory, find_image
from devlang.networks.summaries import Pictured, counted, html_table
from devlang.runtime.arrays import Array
lazy from devlang.networks.backward import grow_subtree

if TYPE_CHECKING:
    from devlang.networks.network import Network

MOST_LISTED = 2**26
MOST_WRITTEN = 2**24
_BYTES_EACH_BASIN = 48


@dataclass(frozen=True)
class Basin(Pictured):
    """`depth` is the longest transient, and `garden_of_eden` counts the states that have no pre-image."""

    size: int
    period: int
    garden_of_eden: int
    depth: int
    network: Network = field(repr=False, compare=False)
    _cycle: Callable[[], Array] = field(repr=False, compare=False)

    @cached_property
    def attractor(self) -> list[str]:
        """The cycle, from its least state."""
        return self.network.space.texts(self._cycle())

    def edges(self) -> list[tuple[str, str]]:
        """Every state of the basin with its successor, nearest to the cycle first."""

        return grow_subtree(self.network, self.attractor, None).edges()

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("size", "period", "garden_of_eden", "depth")}
        return figures | {"attractor": self.attractor}

    def _repr_html_(self) -> str:
        return _table(f"A basin of {self.network.name}", [self])


class Field(Sequence[Basin], Pictured):
    """The basins, largest first and then by their least cycle state. The arrays give their figures in that order."""

    def __init__(self, network: Network, memory: float, threads: int | None, progress: Progress) -> None:
        self.network, self.nodes = network, network.names
        self._image = image = find_image(network.dynamics, network.space, memory, threads, progress)
        count = len(image.ranks)
        labels, depths = np.full(count, kernels.UNSEEN, np.uint32), np.zeros(count, np.uint32)
        basins = jit.call(kernels.label_basins, count, image.successors, labels, depths, np.empty(count, np.uint32))
        check_memory(network.space, 20 * count + _BYTES_EACH_BASIN * basins, memory)
        totals = [np.zeros(basins, np.int64), *(np.zeros(basins, np.uint32) for _ in range(4))]
        jit.call(kernels.total_basins, count, labels, depths, image.degrees, *totals)
        order = np.lexsort((totals[-1], -totals[0]))
        self.sizes, reached, self.periods, self.depths, self._least = (totals.pop(0)[order] for _ in range(5))
        self.gardens_of_eden: Array = self.sizes - reached
        self._labels, self._order = labels, order

    def __len__(self) -> int:
        return len(self.sizes)

    @overload
    def __getitem__(self, index: int) -> Basin: ...
    @overload
    def __getitem__(self, index: slice) -> list[Basin]: ...
    def __getitem__(self, index: int | slice) -> Basin | list[Basin]:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        size, period, leaves, depth = (
            int(a[index]) for a in (self.sizes, self.periods, self.gardens_of_eden, self.depths)
        )
        return Basin(size, period, leaves, depth, self.network, lambda: self._cycle_values(index))

    def __repr__(self) -> str:
        return f"<Field of {self.network.name}: {counted(len(self), 'basin')}>"

    def cycle(self, index: int, most: int | None = None) -> Array:
        """The ranks of a basin's cycle, or of its first states. A state's rank is its digits read as a number."""
        cycle = np.empty(min(int(self.periods[index]), most or MOST_STATES), np.uint32)
        jit.call(kernels.follow_cycle, len(cycle), self._image.successors, int(self._least[index]), cycle)
        return np.asarray(self._image.ranks[cycle])

    def _cycle_values(self, index: int, most: int | None = None) -> Array:
        if most is None and self.periods[index] > MOST_WRITTEN:
            message = f"a cycle of {self.periods[index]:,} states is over the limit of {MOST_WRITTEN:,} to write out"
            raise fault(None, message, "leave out `--json` and `--all`; in Python, `Field.cycle` gives its ranks")
        return self.network.space.at(self.cycle(index, most))

    @cached_property
    def in_degrees(self) -> dict[int, int]:
        """How many states have each number of pre-images."""
        degrees, counts = np.unique(self._image.degrees, return_counts=True)
        leaves = int(self.gardens_of_eden.sum())
        return ({0: leaves} if leaves else {}) | dict(zip(degrees.tolist(), counts.tolist(), strict=True))

    def successors(self) -> Array:
        """The rank of each state's successor, by rank."""
        if self.network.space.size > MOST_LISTED:
            raise fault(None, f"this field is over the limit of {MOST_LISTED:,} listed states", "take a subtree of it")
        return all_successors(self.network.dynamics, self.network.space)

    def basins_after(self, successors: Array) -> Array:
        """The index of the basin that each of these ranks is in. They must be successors of some states."""
        indices = np.empty(len(self), np.int64)
        indices[self._order] = np.arange(len(self))
        return np.asarray(indices[self._labels[np.searchsorted(self._image.ranks, successors.astype(np.uint32))]])

    def basin_of(self, state: str) -> Basin:
        space = self.network.space
        return self[int(self.basins_after(space.ranks(self.network.step(space.parse(state))))[0])]

    def records(self, most: int | None = None) -> Iterator[dict[str, Any]]:
        """Each basin's `to_dict()`, made in batches, since a field may have millions. `most` shortens the cycles."""
        space = self.network.space
        for start in range(0, len(self), 2**14):
            part = slice(start, start + 2**14)
            firsts = space.texts(space.at(self._image.ranks[self._least[part]]))
            figures = (array[part].tolist() for array in (self.sizes, self.periods, self.gardens_of_eden, self.depths))
            for index, (first, size, period, leaves, depth) in enumerate(zip(firsts, *figures, strict=True), start):
                cycle = [first] if period == 1 else space.texts(self._cycle_values(index, most))
                yield {"size": size, "period": period, "garden_of_eden": leaves, "depth": depth, "attractor": cycle}

    def to_dict(self) -> dict[str, Any]:
        return self.network.header() | {"in_degrees": self.in_degrees, "basins": list(self.records())}

    def _repr_html_(self) -> str:
        return _table(f"{self.network.name}: {counted(len(self), 'basin')}", self)


def _table(caption: str, basins: Sequence[Basin]) -> str:
    rows = ((basin.size, basin.period, basin.garden_of_eden, basin.depth) for basin in basins)
    return html_table(caption, ("size", "period", "garden of Eden", "depth"), rows)
