"""A network's rules as BDDs, on which sets of states are stepped forwards and backwards."""

import contextlib
import copy
import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from devlang.diagnostics import Diagnostic, ModelError
from devlang.networks.dynamics import Dynamics, bit_of
from devlang.networks.ordering import narrow_order
from devlang.networks.plain_bdds import plain_manager
from devlang.networks.state_sets import StateSet

try:
    from dd import cudd
except ImportError:
    cudd = None

Bdd = Any
_CUDD = cudd is not None

MOST_BITS = 20_000
MOST_VERTICES = 3_000_000 if _CUDD else 500_000
SLOWNESS = 1 if _CUDD else 30  # about how much longer a vertex takes than in CUDD
_MOST_BYTES = 2 * 10**9
_MOST_SIFTED = 30_000  # vertices; past this, sifting takes longer than it saves
_CLUSTER = 100  # vertices in one part of the transition relation


class TooLargeError(ModelError):
    """A set of states has no small BDD."""


@contextlib.contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, AssertionError) as error:  # how dd says that it has reached its limit
        raise _too_large() from error


def _bounded_manager(variables: int) -> Any:
    if not _CUDD:
        return plain_manager(variables, 4 * MOST_VERTICES)
    manager = cudd.BDD()
    manager.configure(reordering=False, max_memory=_MOST_BYTES)
    return manager


class Symbolic:
    """`groups` are the bits of each node, which stay side by side. `sifting` improves the order as sets grow."""

    def __init__(self, dynamics: Dynamics, groups: Sequence[range] | None = None, *, sifting: bool = False) -> None:
        self.dynamics = dynamics
        self.groups = groups or [range(bit, bit + 1) for bit in range(dynamics.width)]
        if dynamics.width > MOST_BITS:
            message = f"this network is over the limit of {MOST_BITS:,} bits for work on BDDs"
            raise TooLargeError(Diagnostic(None, message, "make it smaller"))
        self.manager = manager = _bounded_manager(2 * dynamics.width)
        owners = [number for number, group in enumerate(self.groups) for _ in group]
        reads = [{owners[read] for bit in group for read in dynamics.supports[bit]} for group in self.groups]
        links = [own | {number} for number, own in enumerate(reads)] if sifting else reads
        for number in narrow_order(links, len(reads)):
            names = [f"{letter}{bit}" for bit in self.groups[number] for letter in "xy"]
            manager.declare(*names)
            if sifting and _CUDD:
                manager.group({names[0]: len(names)})
        self.bits = [manager.var(f"x{bit}") for bit in range(dynamics.width)]
        if sifting and _CUDD:
            manager.configure(reordering=True, max_growth=1.1)
        self.rules = self._rules()
        self.valid = self.all(self.bits[bit].implies(self.bits[bit - 1]) for group in self.groups for bit in group[1:])

    @_within_memory()
    def _rules(self) -> list[Bdd]:
        circuit, built = self.dynamics.circuit, {0: self.manager.false}

        def signed(literal: int) -> Bdd:
            return ~built[literal >> 1] if literal & 1 else built[literal >> 1]

        for position, gate in enumerate(circuit.cone(self.dynamics.following)):
            operands = circuit.gates[gate]
            built[gate] = self.manager.ite(*map(signed, operands)) if operands else self.bits[bit_of(2 * gate)]
            if position % 16 == 0:
                bounded(built[gate])
        return [signed(literal) for literal in self.dynamics.following]

    @_within_memory()
    def all(self, parts: Iterable[Bdd]) -> Bdd:
        """A conjunction, from the bottom of the order up."""
        result = self.manager.true
        for count, part in enumerate(sorted(parts, key=operator.attrgetter("level"), reverse=True)):
            result &= part
            if count % 4 == 3:
                bounded(result)
        return result

    @_within_memory()
    def any(self, parts: Iterable[Bdd]) -> Bdd:
        return bounded(functools.reduce(operator.or_, parts, self.manager.false))

    def states(self, rows: Iterable[bytes]) -> Bdd:
        names = [f"x{bit}" for bit in range(self.dynamics.width)]
        return self.any(self.manager.cube(dict(zip(names, map(bool, row), strict=True))) for row in rows)

    def flattened(self, states: Bdd) -> StateSet:
        levels = [self.manager.level_of_var(f"x{bit}") for bit in range(self.dynamics.width)]
        return StateSet(states, levels, self.groups)

    def beside(self, row: bytes) -> Symbolic:
        """For the states that have this one's inputs, as all that flows to it does. Their rules are simpler."""
        inputs = {f"x{bit}": bool(row[bit]) for bit, rule in enumerate(self.rules) if rule == self.bits[bit]}
        narrowed = copy.copy(self)
        if inputs:
            narrowed.rules = [self.manager.let(inputs, rule) for rule in self.rules]
            narrowed.valid = self.valid & self.manager.cube(inputs)
        return narrowed

    def before_state(self, row: bytes) -> Bdd:
        """The pre-images of one state: where every rule gives that state's bit."""
        return self.valid & self.all(rule if bit else ~rule for rule, bit in zip(self.rules, row, strict=True))

    @_within_memory()
    def before(self, states: Bdd) -> Bdd:
        rules = {f"x{bit}": rule for bit, rule in enumerate(self.rules)}
        return bounded(self.valid & self.manager.let(rules, states))

    def fixed_points(self) -> Bdd:
        return self.all(rule.equiv(bit) for rule, bit in zip(self.rules, self.bits, strict=True))


class Stepper:
    """Steps sets forwards on some bits, which read no others. A bit is quantified as soon as its last reader is in."""

    def __init__(self, symbolic: Symbolic, bits: Sequence[int]) -> None:
        self.manager = manager = symbolic.manager
        supports = symbolic.dynamics.supports
        readers: dict[int, list[int]] = {bit: [] for bit in bits}
        for position, bit in enumerate(bits):
            for read in supports[bit]:
                readers[read].append(position)
        self.parts = [manager.true]
        last_reader = dict.fromkeys(bits, 0)
        for position in narrow_order(list(readers.values()), len(bits)):
            relation = manager.var(f"y{bits[position]}").equiv(symbolic.rules[bits[position]])
            joined = self.parts[-1] & relation
            self.parts[-1:] = [joined] if joined.dag_size <= _CLUSTER else [self.parts[-1], relation]
            last_reader |= dict.fromkeys(supports[bits[position]], len(self.parts) - 1)
        self.finished: list[list[str]] = [[] for _ in self.parts]
        for bit, part in last_reader.items():
            self.finished[part].append(f"x{bit}")
        self.renaming = {f"y{bit}": f"x{bit}" for bit in bits}

    def stages(self, states: Bdd) -> Iterator[Bdd]:
        """The work in slices, of which the last is the set of successors."""
        for part, finished in zip(self.parts, self.finished, strict=True):
            with _within_memory():
                states = cudd.and_exists(states, part, finished) if _CUDD else (states & part).exist(*finished)
            yield bounded(states)
        yield self.manager.let(self.renaming, states)

    def after(self, states: Bdd) -> Bdd:
        return functools.reduce(lambda _, stage: stage, self.stages(states))


def bounded(states: Bdd) -> Bdd:
    size = states.dag_size
    if size > MOST_VERTICES:
        raise _too_large()
    if not _CUDD and len(states.bdd) > 2 * MOST_VERTICES:
        states.bdd.collect_garbage()
    if size > _MOST_SIFTED:
        states.bdd.configure(reordering=False)
    return states


def _too_large() -> TooLargeError:
    message = f"this set of states is over the limit of {MOST_VERTICES:,} BDD vertices"
    cure = "hold some nodes with `--set`, give a subtree a `--depth`, or estimate with `attractors --sample N`"
    return TooLargeError(Diagnostic(None, message, cure))
