"""Teaches a network new transitions, and reports what else that changed (Wuensche's Figures 4 to 6)."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from devlang.diagnostics import ModelError, fault
from devlang.networks.attractors import cycle_after
from devlang.networks.demands import Demands, Pair, conflict, named
from devlang.networks.side_effects import SideEffects, side_effects
from devlang.networks.summaries import Pictured, counted, html_table
from devlang.networks.tables import Rule
from devlang.networks.teaching import Method, Teacher
from devlang.runtime.files import write_text
lazy from devlang.formats.logical_edits import edited_file
lazy from devlang.networks.sculpting import sculpt

if TYPE_CHECKING:
    from devlang.networks.network import Network

__all__ = ["Change", "Learning", "Method", "learn"]
_LONGEST_KEPT_CYCLE = 1000


@dataclass(frozen=True)
class Change:
    """What learning did to one node. `entries` is how many changed, or None where the table is too long to have."""

    node: str
    entries: int | None
    wires: list[tuple[str, str]]  # each wire's old and new source


@dataclass(frozen=True)
class Learning(Pictured):
    before: Network
    network: Network
    demands: Demands = field(repr=False)

    @cached_property
    def changes(self) -> list[Change]:
        names, levels, changes = self.network.names, self.network.space.levels, []
        for old, new in zip(self.before.nodes, self.network.nodes, strict=True):
            if old != new:
                a, b = (Rule(node, levels).table() for node in (old, new))
                entries = (
                    sum(map(int.__ne__, a.entries, b.entries, strict=False))
                    if a and b
                    else 0
                    if old.rule == new.rule
                    else None
                )
                moves = [(names[i], names[j]) for i, j in zip(old.wiring, new.wiring, strict=True) if i != j]
                changes.append(Change(old.name, entries, moves))
        return changes

    @cached_property
    def side_effects(self) -> SideEffects:
        return side_effects(self.before, self.network)

    def save(self, path: str | Path) -> list[str]:
        """Write the model with only the learnt nodes changed, and return notes on what the file lacks.

        SBML, or a path of another format than the model's, gets the network alone.
        """

        text, notes = edited_file(self.network, Path(path))
        write_text(path, text)
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {"changes": [asdict(change) for change in self.changes], "side_effects": asdict(self.side_effects)}

    def _repr_html_(self) -> str:
        rows = (
            (c.node, "some" if c.entries is None else c.entries, ", ".join(map(" → ".join, c.wires)))
            for c in self.changes
        )
        return html_table(f"Learning changed {counted(len(self.changes), 'node')}", ("node", "entries", "wires"), rows)


def learn(network: Network, demands: Demands, by: Method, seed: int) -> Learning:
    if by not in ("rules", "wiring", "both"):
        raise fault(None, f"there is no way of learning `{by}`", "choose `rules`, `wiring` or `both`")
    teacher = Teacher(network.space, by, np.random.default_rng(seed))
    taught = network.with_nodes(teacher.teach(network.nodes, demands.maps))
    whole = _with_cycles(taught, demands)
    taught = _forgetting(taught, demands, teacher)
    steered: list[Pair] = []
    # A state that already flows where it should is left to take its time, until a change leads it astray.
    while (astray := _astray(taught, demands.basins)) or not _one_step_met(taught, whole):
        steered += [pair for pair in astray if pair not in steered]
        taught = network.with_nodes(sculpt(network, whole, by, teacher.random, steered))
    _ = taught.dynamics  # a moved wire could let a formula leave its node's levels
    return Learning(network, taught, demands)


def _successors(network: Network, states: Sequence[str]) -> list[str]:
    return network.space.texts(network.step(network.space.parse(*states)))


def _one_step_met(network: Network, demands: Demands) -> bool:
    forgotten = _successors(network, [state for state, _ in demands.forget])
    remembers = any(successor == pair[1] for successor, pair in zip(forgotten, demands.forget, strict=True))
    return not remembers and _successors(network, list(demands.maps)) == list(demands.maps.values())


def _astray(network: Network, basins: Sequence[Pair]) -> list[Pair]:
    def arrives(state: str, attractor: str) -> bool:
        try:
            return attractor in cycle_after(network, state, 8 * _LONGEST_KEPT_CYCLE)
        except ModelError:
            return False

    return [pair for pair in basins if not arrives(*pair)]


def _with_cycles(network: Network, demands: Demands) -> Demands:
    """With maps that keep each named attractor's cycle, or make a point attractor of a state that is on none."""
    maps, implied = dict(demands.maps), dict[str, Pair]()
    for attractor, demand in {pair[1]: pair for pair in demands.basins}.items():
        path = network.trace(attractor, _LONGEST_KEPT_CYCLE)
        cycle = path[: path.index(attractor, 1) + 1] if attractor in path[1:] else [attractor, attractor]
        if maps.get(attractor, cycle[1]) != cycle[1]:
            names = [named("basin", *demand), named("map", attractor, maps[attractor])]
            raise conflict(names, f"`{attractor}` is then on no cycle", "close the cycle with more maps")
        implied |= {state: demand for state in cycle if state not in maps}
        maps |= itertools.pairwise(cycle)
    return replace(demands, maps=maps, implied=implied)


def _forgetting(network: Network, demands: Demands, teacher: Teacher) -> Network:
    """Give each state that is to be forgotten a successor that differs in one node. What fails here is left over."""
    settled = dict(demands.maps)
    for state in dict.fromkeys(state for state, _ in demands.forget if state not in settled):
        banned, [successor] = {end for start, end in demands.forget if start == state}, _successors(network, [state])
        for position in teacher.random.permutation(len(state)).tolist() if successor in banned else ():
            node = network.nodes[position]
            other = f"{successor[:position]}{(int(successor[position]) + 1) % node.levels}{successor[position + 1 :]}"
            if other in banned:
                continue
            maps = settled | {state: other}
            states, wanted = network.space.parse(*maps), network.space.parse(*maps.values())[:, position]
            try:
                node = teacher.teach_node(node, states, wanted, list(maps))
            except ModelError:
                continue
            network, successor = (
                network.with_nodes([*network.nodes[:position], node, *network.nodes[position + 1 :]]),
                other,
            )
            break
        settled[state] = successor
    return network
