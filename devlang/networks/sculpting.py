"""Learning that looks more than one step ahead: the network's tables and wires are a SAT solver's unknowns."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from devlang.diagnostics import fault, listing
from devlang.ir.network import Table
from devlang.networks.circuit import FALSE, TRUE, Circuit
from devlang.networks.demands import Demands, Pair, conflict, named
from devlang.networks.lowering import Bits, look_up, next_bits
from devlang.networks.nodes import Node
from devlang.networks.sat import CircuitSolver
from devlang.networks.tables import Rule
from devlang.networks.teaching import MOST_TABULATED, Method

if TYPE_CHECKING:
    from devlang.networks.network import Network

HORIZONS = (2, 4, 8, 16)  # steps in which a state is to reach its attractor
MOST_GATES = 3_000_000
_SLICES = 40
_REWIRING = {"rules": [False], "wiring": [True], "both": [False, True]}
_MOST_SOURCES = 24  # that one wire may move to


def sculpt(
    network: Network, demands: Demands, by: Method, random: np.random.Generator, steered: Sequence[Pair]
) -> list[Node]:
    """Nodes that meet the maps, forget what they should, and take the `steered` states to their attractors.

    No single change that it makes could be left out, as far as a short search can tell.
    """
    # By both methods, wires move only if tables alone will not do.
    attempts = [
        (horizon, rewiring) for rewiring in _REWIRING[by] for horizon in (HORIZONS if steered else HORIZONS[:1])
    ]
    at_fault: list[str] = []
    goals: dict[str, int] = {}
    for horizon, rewiring in attempts:
        unknown = _UnknownNetwork(network, by != "wiring", rewiring, random)
        with CircuitSolver(unknown.circuit) as solver:
            goals = unknown.goals(demands, steered, horizon)
            if len(unknown.circuit.gates) > MOST_GATES:
                at_fault = []
                continue
            for clause in unknown.clauses:
                solver.require(*clause)
            solver.include(goals.values())
            solver.prefer(unknown.as_before)
            outcome = solver.solve(list(goals.values()), _SLICES)
            if outcome:
                return unknown.nearest_solution(solver, list(goals.values()))
            core = set[int]() if outcome is None else solver.core()
            at_fault = [name for name, goal in goals.items() if goal in core]
    cure = "drop one of them" if by == "both" else "allow more with `--by both`, or drop one of them"
    how = f" within {HORIZONS[-1]} steps" * bool(steered)
    if at_fault:
        raise conflict(at_fault, f"no change that may be made gives this{how}", cure)
    raise fault(None, f"the search gave up on a network that meets {listing(goals)}{how}", cure)


class _UnknownNetwork:
    def __init__(self, network: Network, retabling: bool, rewiring: bool, random: np.random.Generator) -> None:
        self.network, self.random, self.circuit = network, random, Circuit()
        self.clauses: list[Sequence[int]] = []
        self.kept_wires: list[int] = []
        self.kept_entries: list[int] = []
        self.tables = [self._table(node) if retabling and not node.held else None for node in network.nodes]
        self.wires = [[self._wire(wire, rewiring and not node.held) for wire in node.wiring] for node in network.nodes]

    @property
    def as_before(self) -> list[int]:
        return self.kept_wires + self.kept_entries

    def _table(self, node: Node) -> list[Bits] | None:
        """Each entry's bits."""
        table = Rule(node, self.network.space.levels).table(MOST_TABULATED * 4)
        if table is None:
            return None
        entries: list[Bits] = [[self.circuit.variable() for _ in range(node.levels - 1)] for _ in table.entries]
        for bits, value in zip(entries, table.entries, strict=True):
            self.clauses += [(lower, higher ^ 1) for lower, higher in itertools.pairwise(bits)]
            self.kept_entries += [bit ^ (k > value) for k, bit in enumerate(bits, 1)]
        return entries

    def _wire(self, source: int, movable: bool) -> dict[int, int]:
        """The nodes that a wire may come from, each with the literal that says that it does."""
        if not movable:
            return {source: TRUE}
        levels = self.network.space.levels
        alike = [node for node in self.random.permutation(len(levels)).tolist() if levels[node] == levels[source]]
        options = {node: self.circuit.variable() for node in dict.fromkeys([source, *alike[:_MOST_SOURCES]])}
        self.clauses += [
            list(options.values()),
            *((a ^ 1, b ^ 1) for a, b in itertools.combinations(options.values(), 2)),
        ]
        self.kept_wires.append(options[source])
        return options

    def step(self, state: Sequence[Bits]) -> list[Bits]:
        circuit, following = self.circuit, list[Bits]()
        for node, table, wires in zip(self.network.nodes, self.tables, self.wires, strict=True):
            inputs = [
                [
                    circuit.any(map(circuit.both, options.values(), column, strict=False))
                    for column in zip(*(state[source] for source in options), strict=True)
                ]
                for options in wires
            ]
            own = [look_up(circuit, column, inputs) for column in zip(*table, strict=True)] if table else None
            following.append(own or next_bits(circuit, node, inputs)[0])
        return following

    def goals(self, demands: Demands, steered: Sequence[Pair], horizon: int) -> dict[str, int]:
        """A literal for each demand, by its name."""
        goals = {named("basin", *pair): self._reaches(*pair, horizon) for pair in steered}
        goals |= {named("forget", *pair): self._reaches(*pair, 1) ^ 1 for pair in demands.forget}
        for state, successor in demands.maps.items():
            name = demands.map_name(state)
            goals[name] = self.circuit.both(goals.get(name, TRUE), self._reaches(state, successor, 1))
        return goals

    def _reaches(self, start: str, end: str, steps: int) -> int:
        state, target, reached = self._constant(start), self._constant(end), FALSE
        for _ in range(steps):
            if len(self.circuit.gates) > MOST_GATES:
                break
            state = self.step(state)
            same = self.circuit.all(
                bit ^ want ^ 1
                for own, wanted in zip(state, target, strict=True)
                for bit, want in zip(own, wanted, strict=True)
            )
            reached = self.circuit.either(reached, same)
        return reached

    def _constant(self, state: str) -> list[Bits]:
        levels = self.network.space.levels
        return [[int(int(digit) >= k) for k in range(1, count)] for digit, count in zip(state, levels, strict=True)]

    def nearest_solution(self, solver: CircuitSolver, goals: list[int]) -> list[Node]:
        """Take back each change that the others make needless, wires first."""
        wishes = [
            *self.random.permutation(self.kept_wires).tolist(),
            *self.random.permutation(self.kept_entries).tolist(),
        ]
        solver.include(wishes)
        for goal in goals:
            solver.require(goal)
        for wish in wishes:
            if not solver.values([wish])[0]:
                solver.prefer(wishes)
                if not solver.solve([wish], 1):
                    continue
            solver.require(wish)
        return [self._solved(solver, *parts) for parts in zip(self.network.nodes, self.tables, self.wires, strict=True)]

    def _solved(self, solver: CircuitSolver, node: Node, table: list[Bits] | None, wires: list[dict[int, int]]) -> Node:
        wiring = tuple(next(itertools.compress(options, solver.values(options.values()))) for options in wires)
        entries = Table(bytes(sum(solver.values(bits)) for bits in table)) if table else None
        unchanged = entries is None or entries == Rule(node, self.network.space.levels).table()
        return replace(node, wiring=wiring, rule=node.rule if unchanged or entries is None else entries)
