"""Runs a network backwards: pre-images, subtrees and single basins, without testing the state space."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from devlang.diagnostics import fault
from devlang.networks.dynamics import Dynamics, keys
from devlang.networks.field import Basin
from devlang.networks.state_sets import StateSet
from devlang.networks.summaries import Pictured, counted, html_table
from devlang.networks.symbolic import Bdd, Stepper, Symbolic

if TYPE_CHECKING:
    from devlang.networks.network import Network

MOST_LISTED = 5_000_000
_ONE_BY_ONE = 64  # a set of fewer states is stepped back a state at a time, which keeps the BDDs small


@dataclass(frozen=True)
class Preimages:
    """The states whose successor is `state`."""

    state: str
    _set: StateSet = field(repr=False)

    @property
    def count(self) -> int:
        return self._set.count

    def patterns(self) -> Iterator[str]:
        """Disjoint patterns, in which `*` is any value. They are made as they are asked for."""
        return self._set.patterns()

    def __iter__(self) -> Iterator[str]:
        return self._set.states()

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.count, "patterns": list(self.patterns())}

    def _repr_html_(self) -> str:
        return html_table(f"{self.state} has {counted(self.count, 'pre-image')}", ["pattern"], zip(self.patterns()))


@dataclass(frozen=True)
class Subtree(Pictured):
    """All that flows into a state. Level k has the states that first reach it after k steps."""

    network: Network = field(repr=False)
    state: str
    sets: list[StateSet] = field(repr=False)

    @property
    def counts(self) -> list[int]:
        return [level.count for level in self.sets]

    @property
    def size(self) -> int:
        return sum(self.counts)

    @cached_property
    def levels(self) -> list[list[str]]:
        if self.size > MOST_LISTED:
            message = f"these {self.size:,} states are over the limit of {MOST_LISTED:,} that can be listed"
            raise fault(None, message, "ask a subtree for its `--count`, or give it a `--depth`")
        return [sorted(level.states()) for level in self.sets]

    def edges(self) -> list[tuple[str, str]]:
        """Each state with its successor, level by level; the root's is left out unless it is among them."""
        states, space = list(itertools.chain(*self.levels)), self.network.space
        successors, inside = space.texts(self.network.step(space.parse(*states))), set(states)
        return [edge for edge in zip(states, successors, strict=True) if edge[1] in inside]

    def to_dict(self) -> dict[str, Any]:
        return {"size": self.size, "counts": self.counts, "levels": self.levels}

    def _repr_html_(self) -> str:
        caption = f"The subtree of {self.state} has {counted(self.size, 'state')}"
        return html_table(caption, ("level", "states"), enumerate(self.counts))


def find_preimages(network: Network, state: str) -> Preimages:
    symbolic = network.symbolic
    return Preimages(state, symbolic.flattened(symbolic.before_state(_rows(network, [state])[0])))


def grow_subtree(network: Network, roots: Sequence[str], depth: int | None) -> Subtree:
    symbolic = Symbolic(network.dynamics, network.space.bits, sifting=True)
    levels = itertools.islice(_levels(network, symbolic, roots), None if depth is None else depth + 1)
    return Subtree(network, roots[0], [states for _, states in levels])


def grow_basin(network: Network, cycle: Sequence[str]) -> Basin:
    symbolic = Symbolic(network.dynamics, network.space.bits, sifting=True)
    stepper = Stepper(symbolic, range(network.dynamics.width))
    size, depth, reached = 0, -1, symbolic.manager.false
    for level, states in _levels(network, symbolic, cycle):
        size, depth, reached = size + states.count, depth + 1, symbolic.any([reached, stepper.after(level)])
    leaves = size - symbolic.flattened(reached).count
    return Basin(size, len(cycle), leaves, depth, network, lambda: network.space.parse(*cycle))


def basin_sizes(dynamics: Dynamics, groups: Sequence[range], cycles: Iterable[Sequence[bytes]]) -> Iterator[int]:
    symbolic = Symbolic(dynamics, groups, sifting=True)
    for cycle in cycles:
        basin, narrowed = symbolic.states(cycle), symbolic.beside(cycle[0])
        while (grown := narrowed.before(basin)) != basin:
            basin = grown
        yield symbolic.flattened(basin).count


def _rows(network: Network, states: Sequence[str]) -> list[bytes]:
    return keys(network.space.encode(network.space.parse(*states)))


def _levels(network: Network, symbolic: Symbolic, roots: Sequence[str]) -> Iterator[tuple[Bdd, StateSet]]:
    # A state has one successor, so only a root can be met twice.
    level = first = symbolic.states(_rows(network, roots))
    symbolic = symbolic.beside(_rows(network, roots[:1])[0])
    while level != symbolic.manager.false:
        states = symbolic.flattened(level)
        yield level, states
        if states.count < _ONE_BY_ONE:
            rows = keys(network.space.encode(np.concatenate(list(states.values()))))
            level = symbolic.any(map(symbolic.before_state, rows)) & ~first
        else:
            level = symbolic.before(level) & ~first
