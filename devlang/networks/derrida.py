"""The Derrida curve: how far apart two states are after one step, on average, by how far apart they began."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from devlang.networks.states import StateSpace
from devlang.networks.summaries import Pictured, html_table
from devlang.networks.tables import Rule
from devlang.runtime.arrays import Floats

if TYPE_CHECKING:
    from devlang.networks.network import Network

_MOST_POINTS = 1000
_SAMPLES = 2**13


@dataclass(frozen=True)
class Derrida(Pictured):
    """Distances are numbers of nodes that differ. The curve is `exact` unless a node was too wide for a table."""

    network: Network = field(repr=False)
    distances: list[int]
    after: list[float]
    exact: bool

    @property
    def sensitivity(self) -> float:
        """The mean number of nodes that one changed node changes: below 1 is ordered, and above is chaotic."""
        return self.after[1]

    def to_dict(self) -> dict[str, Any]:
        return {"sensitivity": self.sensitivity, "exact": self.exact, "distances": self.distances, "after": self.after}

    def _repr_html_(self) -> str:
        rows = zip(self.distances, (f"{value:.4g}" for value in self.after), strict=True)
        return html_table(f"Average sensitivity {self.sensitivity:.4g}", ("distance", "after one step"), rows)


def derrida_curve(network: Network, seed: int) -> Derrida:
    count, random = len(network.nodes), np.random.default_rng(seed)
    distances = np.unique([1, *np.linspace(0, count, min(count, _MOST_POINTS) + 1).round().astype(int)])
    totals: dict[int, Floats] = {}  # by the number of nodes that a node reads
    known: dict[object, Floats] = {}
    exact = True
    for node in network.nodes:
        rule, read = Rule(node, network.space.levels), list(dict.fromkeys(node.wiring))
        space, spread = (
            StateSpace((), [network.space.levels[wire] for wire in read]),
            tuple(map(read.index, node.wiring)),
        )
        key, small = (node.rule, node.levels, space.levels, spread), space.size <= 2**16
        if key not in known:
            known[key] = _exact_chances(rule, space, spread) if small else _sampled_chances(rule, space, spread, random)
        totals[len(read)] = totals.get(len(read), 0) + known[key]
        exact &= small
    after = np.sum([_hit_chances(count, wires, distances) @ chances for wires, chances in totals.items()], axis=0)
    return Derrida(network, distances.tolist(), after.round(12).tolist(), exact)


def _hit_chances(count: int, wires: int, distances: Any) -> Floats:
    """The chance that j of a node's inputs are among the d changed nodes, by d and j: the hypergeometric law."""
    chances = np.zeros((len(distances), wires + 1))
    chances[:, 0] = 1
    for drawn in range(wires):
        hit = chances * (distances[:, None] - np.arange(wires + 1)) / (count - drawn)
        chances -= hit
        chances[:, 1:] += hit[:, :-1]
    return chances


def _exact_chances(rule: Rule, space: StateSpace, spread: tuple[int, ...]) -> Floats:
    """The chance that a node's output changes, by how many of its inputs do."""
    wires = len(space.levels)
    outputs = rule.outputs(space.at(np.arange(space.size))[:, list(spread)])
    gives = (outputs == np.arange(rule.node.levels)[:, None]).reshape(-1, *space.levels)
    # `near[j]` sums, over the sets of j inputs, the chance of each output once those have changed.
    near = np.zeros((wires + 1, *gives.shape))
    near[0] = gives
    for axis, levels in enumerate(space.levels, 2):
        near[1:] += (near[:-1].sum(axis, keepdims=True) - near[:-1]) / (levels - 1)
    same = near.reshape(wires + 1, -1) @ gives.ravel() / space.size
    return np.asarray(1 - same / [math.comb(wires, j) for j in range(wires + 1)])


def _sampled_chances(rule: Rule, space: StateSpace, spread: tuple[int, ...], random: np.random.Generator) -> Floats:
    wires, levels = len(space.levels), np.array(space.levels, np.uint8)
    samples = max(64, min(_SAMPLES, 2**26 // wires**2))
    before = space.random(samples, random)
    others = (before + random.integers(1, levels, before.shape, np.uint8)) % levels
    turns = np.argsort(random.random(before.shape), axis=1)
    changed = np.concatenate([np.where(turns < j, others, before) for j in range(wires + 1)])
    outputs = rule.outputs(changed[:, list(spread)]).reshape(wires + 1, samples)
    return np.asarray((outputs != outputs[0]).mean(axis=1))
