"""The public face of a discrete network. Each method imports what it needs, so that start-up is short."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from devlang.diagnostics import fault, listing, suggestion
from devlang.ir import network as ir
from devlang.ir.model import Model
from devlang.networks.dynamics import Dynamics, run_sliced
from devlang.networks.limits import LIMIT, MEMORY
from devlang.networks.lowering import lower
from devlang.networks.nodes import Node
from devlang.networks.states import StateSpace
from devlang.networks.summaries import Pictured, counted, html_table
from devlang.runtime.arrays import Array
lazy from devlang.networks.attractors import (
    Attractors,
    TrapSpaces,
    Update,
    cycle_after,
    exact_attractors,
    fixed_point_count,
    minimal_trap_spaces,
    sampled_attractors,
)
lazy from devlang.networks.backward import Preimages, Subtree, find_preimages, grow_basin, grow_subtree
lazy from devlang.networks.demands import Demands
lazy from devlang.networks.derrida import Derrida, derrida_curve
lazy from devlang.networks.export import module_text, table_csv
lazy from devlang.networks.field import Basin, Field
lazy from devlang.networks.image import FieldTooLargeError, Progress
lazy from devlang.networks.learning import Learning, Method, learn
lazy from devlang.networks.statistics import statistics
lazy from devlang.networks.symbolic import Symbolic

MOST_TRACED = 10**9  # digits

Pairs = Mapping[str, str] | Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Origin:
    """Where a network was declared, its nodes before any clamp or learning, and what it was bound with."""

    model: Model
    declared: ir.Network
    nodes: tuple[Node, ...]
    overrides: Mapping[str, float]
    variants: tuple[str, ...]


class Network(Pictured):
    """Nodes that update together. A state is a text of digits, the first node leftmost.

    `notes` say what of its model a derived network leaves out.
    """

    def __init__(
        self, nodes: Sequence[Node], name: str = "net", origin: Origin | None = None, notes: Sequence[str] = ()
    ) -> None:
        self.nodes, self.name, self.origin, self.notes = tuple(nodes), name, origin, tuple(notes)
        self.names = tuple(node.name for node in nodes)
        self.space = StateSpace(self.names, [node.levels for node in nodes])

    def __repr__(self) -> str:
        return f"<Network {self.name}: {counted(len(self.nodes), 'node')}>"

    def _repr_html_(self) -> str:
        rows = ((node.name, node.levels, ", ".join(self.names[wire] for wire in node.wiring)) for node in self.nodes)
        return html_table(f"{self.name}: {counted(len(self.nodes), 'node')}", ("node", "levels", "wiring"), rows)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The nodes that keep their value."""
        return tuple(node.name for node in self.nodes if node.is_input)

    @property
    def wiring(self) -> dict[str, list[str]]:
        """The nodes that each node reads."""
        return {node.name: [self.names[wire] for wire in node.wiring] for node in self.nodes}

    @cached_property
    def dynamics(self) -> Dynamics:
        return lower(self.nodes)

    @cached_property
    def symbolic(self) -> Symbolic:

        return Symbolic(self.dynamics, self.space.bits)

    def header(self) -> dict[str, Any]:
        """What a result needs to say of its network."""
        return {"nodes": list(self.names), "inputs": list(self.inputs)}

    def with_nodes(self, nodes: Sequence[Node]) -> Network:
        return Network(nodes, self.name, self.origin, self.notes)

    def clamped(self, values: Mapping[str, float]) -> Network:
        """The network in which these nodes take these values at every step, whatever their rules say."""
        nodes = {node.name: node for node in self.nodes}
        for name, value in values.items():
            if name not in nodes:
                raise fault(
                    None,
                    f"`{self.name}` has no node or address `{name}`",
                    suggestion(name, nodes, f"its nodes are {listing(nodes)}"),
                )
            if value not in range(nodes[name].levels):
                raise fault(
                    None, f"`{name}` cannot be held at {value:g}", f"its values are 0 to {nodes[name].levels - 1}"
                )
            nodes[name] = nodes[name].clamped(int(value))
        return self.with_nodes(list(nodes.values())) if values else self

    def step(self, states: ArrayLike, steps: int = 1) -> Array:
        """Many states at once, some steps later. The last axis of `states` has each node's value."""
        values = self.space.checked(np.asarray(states))
        rows = self.space.encode(values.reshape(-1, len(self.nodes)))
        return self.space.decode(self.dynamics.advance(rows, steps)).reshape(values.shape)

    def step_sliced(self, words: ArrayLike, steps: int = 1) -> Array:
        """The fastest way to step: row i has bit i of many states, in unsigned words. Such rows are returned.

        A node with L levels has L − 1 rows, of which the k-th says that its value is at least k.
        """
        words = np.asarray(words)
        if words.ndim != 2 or len(words) != self.dynamics.width or words.dtype.kind != "u":
            cure = f"give {self.dynamics.width} rows of unsigned words, as `numpy.packbits(states.T, axis=1)` does"
            raise fault(None, "this is not an array of bit-sliced states", cure)
        return run_sliced(self.dynamics.program, words, steps)

    def trace(self, state: str, steps: int = 20) -> list[str]:
        """A state and its successors."""
        if not 0 <= steps * len(self.nodes) <= MOST_TRACED:
            raise fault(
                None, f"a trace of this network has 0 to {MOST_TRACED // len(self.nodes):,} steps", "ask for fewer"
            )
        bits, program = self.space.encode(self.space.parse(state))[0].tobytes(), self.dynamics.program
        history = bytearray(bits)
        for _ in range(steps):
            history += (bits := bytes(program.run(bits, 1)))
        return self.space.texts(self.space.decode(np.frombuffer(history, np.uint8).reshape(steps + 1, -1)))

    def basins(self, *, memory: float = MEMORY, threads: int | None = None, progress: Progress = None) -> Field:
        """The whole basin of attraction field. One that needs more than `memory` GB is refused."""

        return Field(self, memory, threads, progress)

    def basin(self, state: str) -> Basin:
        """The basin that a state is in. Where the field is too large, it is grown backwards from its cycle."""

        self.space.parse(state)
        try:
            return self.basins().basin_of(state)
        except FieldTooLargeError:
            return grow_basin(self, cycle_after(self, state))

    def attractors(
        self,
        update: Update = "sync",
        *,
        sample: int | None = None,
        seed: int = 0,
        fixed_points: bool = False,
        basins: bool = False,
        time: float | None = None,
        limit: int = LIMIT,
    ) -> Attractors:
        """All attractors, or only the `fixed_points`; with `basins`, each has its exact basin size.

        `sample` runs that many random states instead. A search ends after `time` seconds or `limit` attractors.
        """

        if update not in ("sync", "async"):
            raise fault(None, f"there is no update `{update}`", "choose `sync` or `async`")
        if update == "async" and (basins or sample is not None):
            raise fault(
                None, "under asynchronous update, basins overlap", "ask for sizes or samples of the synchronous network"
            )
        if sample is None:
            return exact_attractors(self, update, fixed_points, basins, time, limit)
        if fixed_points or basins or sample < 1:
            raise fault(
                None,
                "a sample is 1 or more random states, run to any attractor",
                "ask for a sample or for an exact answer",
            )
        return sampled_attractors(self, sample, seed, time)

    def count_fixed_points(self, *, time: float | None = None) -> int:
        """Exactly, even where they are too many to list."""

        return fixed_point_count(self, time)

    def trap_spaces(self, *, time: float | None = None, limit: int = LIMIT) -> TrapSpaces:
        """The minimal trap spaces."""

        return minimal_trap_spaces(self, time, limit)

    def preimages(self, state: str) -> Preimages:
        """The states whose successor is this one."""

        return find_preimages(self, state)

    def subtree(self, state: str, depth: int | None = None) -> Subtree:
        """All that flows into a state, within `depth` steps."""

        if depth is not None and depth < 0:
            raise fault(None, f"the depth is {depth}", "it must be 0 or more")
        return grow_subtree(self, [state], depth)

    def derrida(self, *, seed: int = 0) -> Derrida:
        """The Derrida curve and the average sensitivity. The seed matters only for a node too wide for a table."""

        return derrida_curve(self, seed)

    def learn(
        self, maps: Pairs = (), *, forget: Pairs = (), basins: Pairs = (), by: Method = "rules", seed: int = 0
    ) -> Learning:
        """Change the network so that each state of `maps` steps to its partner, none of `forget` does, and each
        of `basins` flows to the attractor that holds its partner."""

        pairs = (list(given.items() if isinstance(given, Mapping) else given) for given in (maps, forget, basins))
        return learn(self, Demands.checked(self.space, *pairs), by, seed)

    def statistics(self, *, sample: int = 1000, seed: int = 0) -> dict[str, float]:
        """Figures for comparing the networks of an ensemble. Past 2^26 states they come from `sample` runs."""

        return statistics(self, sample, seed)

    def table_csv(self) -> str:
        """Wuensche's Table 1. A node whose table would have over 65,536 entries has only its wiring."""

        return table_csv(self)

    def module_text(self) -> str:
        """A module that has the tables and steps many states at once, and needs only NumPy."""

        return module_text(self)
