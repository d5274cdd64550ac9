"""The states of a basin or subtree as a forest: all of them, or whole paths from a sample where they are too many."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import networkx as nx

from devlang.diagnostics import fault
from devlang.networks.backward import Subtree, grow_subtree
from devlang.networks.field import Basin, Field
from devlang.networks.network import Network
from devlang.runtime.arrays import Ints

MOST_DRAWN = 20_000
_MOST_EXPORTED = 2**20
_LISTED_FIELD = 2**20
_SAMPLED_FIELD = 2**28


class Forest(NamedTuple):
    """The first `roots` states are the cycle, in order, or a subtree's root. `after` is the others' successors."""

    states: list[str]
    after: Ints
    roots: int
    cyclic: bool
    size: int  # before any thinning

    @property
    def levels(self) -> Ints:
        """How many steps each state is from a root."""
        levels, ahead = (np.arange(len(self.states)) >= self.roots).astype(np.int64), self.after.copy()
        ahead[: self.roots] = np.arange(self.roots)
        while (ahead >= self.roots).any():
            levels, ahead = levels + levels[ahead], ahead[ahead]
        return levels


def _grown(network: Network, roots: Sequence[str], cyclic: bool, size: int, seeds: Iterable[str], most: int) -> Forest:
    """The paths from ever more of the seeds to the roots, until they have about `most` states."""
    space, pending = network.space, iter(seeds)
    successors = dict(zip(roots, [*roots[1:], roots[0]], strict=True))
    batch = size if size <= most else 4
    while (size <= most or len(successors) < most) and (frontier := list(itertools.islice(pending, batch))):
        while frontier := [state for state in dict.fromkeys(frontier) if state not in successors]:
            following = space.texts(network.step(space.parse(*frontier)))
            successors |= zip(frontier, following, strict=True)
            frontier = following
        batch += batch // 2
    places = {state: place for place, state in enumerate(successors)}
    return Forest(list(successors), np.array([places[s] for s in successors.values()]), len(roots), cyclic, size)


def field_forests(field: Field, indices: Sequence[int], most: int) -> list[Forest]:
    """Some basins of a field. Small ones stay whole, and the others share what is left of `most` states."""
    network, space = field.network, field.network.space
    if space.size <= _LISTED_FIELD:
        values = space.at(np.random.default_rng(0).permutation(space.size))
    else:
        values = space.random(_LISTED_FIELD // 4, 0)
    owners, forests = field.basins_after(space.ranks(network.step(values))), {}
    for done, index in enumerate(sorted(indices, key=lambda index: field.sizes[index])):
        basin, share = field[index], max(most // (len(indices) - done), 1)
        seeds = space.texts(values[owners == index][:share])
        forests[index] = _grown(network, basin.attractor, True, basin.size, seeds, share)
        most -= len(forests[index].states)
    return [forests[index] for index in indices]


def basin_forest(basin: Basin, most: int) -> Forest:
    network, states = basin.network, basin.network.space.size
    if states <= _LISTED_FIELD or (states <= _SAMPLED_FIELD and basin.size > most):
        field = network.basins()
        index = field.basins_after(network.space.ranks(network.space.parse(basin.attractor[0])))
        return field_forests(field, index.tolist(), most)[0]
    seeds = _across_levels(grow_subtree(network, basin.attractor, None))
    return _grown(network, basin.attractor, True, basin.size, seeds, most)


def subtree_forest(subtree: Subtree, most: int) -> Forest:
    return _grown(subtree.network, [subtree.state], False, subtree.size, _across_levels(subtree), most)


def _across_levels(subtree: Subtree) -> Iterable[str]:
    """A state from each level in turn, so that a sample keeps the tree's depth."""
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*(s.states() for s in subtree.sets[::-1]))))


def state_graph(subject: Field | Basin | Subtree) -> nx.DiGraph[Any]:
    """Every state and transition."""

    size = subject.network.space.size if isinstance(subject, Field) else subject.size
    if size > _MOST_EXPORTED:
        message = f"these {size:,} states are over the limit of {_MOST_EXPORTED:,} for a graph file"
        raise fault(None, message, "take one basin, or a subtree with a `--depth`")
    graph: nx.DiGraph[Any] = nx.DiGraph()
    if isinstance(subject, Field):
        space, successors = subject.network.space, subject.successors()
        states = space.texts(space.at(np.arange(size)))
        basins = subject.basins_after(successors).tolist()
        graph.add_nodes_from((state, {"basin": basin}) for state, basin in zip(states, basins, strict=True))
        graph.add_edges_from((state, states[rank]) for state, rank in zip(states, successors.tolist(), strict=True))
    else:
        graph.add_nodes_from([subject.state] if isinstance(subject, Subtree) else subject.attractor)
        graph.add_edges_from(subject.edges())
    return graph
