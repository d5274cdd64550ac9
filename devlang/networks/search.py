"""Finds all synchronous attractors of a reduced network, by methods that take turns.

Running states forward finds most attractors quickly, but cannot tell when it has all. Paths on a SAT solver find
the rest and prove that there are no more; that is slow where transients are long or attractors are many. There,
stepping the set of all states on BDDs, until only the cycles are left, often does better. Where those
BDDs grow too large, but the states that are left are some billions, `funnel` runs them all forward.
"""

import itertools
import math
import time
from collections.abc import Generator, Iterator

import numpy as np

from devlang.networks import funnel
from devlang.networks.cycles import Cycle, Explorer, random_bits, settle
from devlang.networks.dynamics import Dynamics, keys, rows_of
from devlang.networks.ordering import upstream_first
from devlang.networks.paths import Paths
from devlang.runtime.arrays import Array
lazy from devlang.networks.symbolic import SLOWNESS, Bdd, Stepper, Symbolic, TooLargeError

MOST_STATES = 5_000_000
_BATCH = 1024
_HEAD_START = 0.25  # seconds of SAT, within which most published models are done
_CHEAP_VERTICES = 20_000
_STATES_A_VERTEX = 100_000  # that can be run forward for about the cost of all the steps that a vertex goes through
_MOST_PATH_LITERALS = 30_000_000

Method = Generator[None, None, bool]  # yields between slices of work, and returns whether the list is complete


class CyclesTooLongError(Exception):
    pass


def all_cycles(dynamics: Dynamics) -> Iterator[list[Cycle]]:
    """The cycles in batches, as they are found."""
    if not dynamics.width:
        yield [[b""]]
        return
    search, reported = _Search(dynamics), 0
    images = search.by_images()
    spent = {search.by_paths(): 0.0, images: _HEAD_START}
    while spent:
        method, began = min(spent, key=spent.__getitem__), time.perf_counter()
        try:
            next(method)
            # A method gets more of the time while it finds cycles, or once it is sure to end.
            favoured = len(search.explorer.cycles) > reported or (method is images and search.nearing)
            spent[method] += (time.perf_counter() - began) / (8 if favoured else 1)
        except StopIteration as end:
            del spent[method]
            if end.value:
                spent.clear()
            elif not spent:
                raise CyclesTooLongError from None
        if found := search.explorer.cycles[reported:]:
            reported += len(found)
            yield found


class _Search:
    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics, self.explorer = dynamics, Explorer(dynamics)
        self.random = np.random.default_rng(0)
        self.nearing = False  # whether `by_images` has only a known amount of work left

    def follow(self, states: list[bytes]) -> list[Cycle]:
        found = self.explorer.follow(states, MOST_STATES)
        if found is None:
            raise CyclesTooLongError
        return found

    def by_paths(self) -> Method:
        rows, steps = settle(self.dynamics, random_bits(_BATCH, self.dynamics.width, 0), 2**12)
        self.follow(keys(rows))
        yield
        paths, cycles = Paths(self.dynamics), self.explorer.cycles
        length, excluded, streak, patience = max(2, min(steps // 2, 64)), 0, 0, 4
        while length * paths.literals_a_step <= _MOST_PATH_LITERALS:
            paths.lengthen(length)
            while excluded < len(cycles):
                batch = cycles[excluded : excluded + 256]
                paths.exclude(list(itertools.chain(*batch)))
                excluded += len(batch)
                yield
            end = None
            for end in paths.search():
                if end is None:
                    yield
            if end is None:
                return True
            if self.follow([end]):
                streak += 1
            elif len(cycles) == excluded:
                length += length // 2
            if streak >= patience:
                known = len(cycles)
                while len(self.follow(keys(settle(self.dynamics, self.variations(), 2 * steps)[0]))) > 3:
                    yield
                streak, patience = 0, 4 if len(cycles) > known + 3 else 2 * patience
            yield
        return False

    def variations(self) -> Array:
        """States near the attractors found last: crossed with any other's, and with a bit or two flipped."""
        cycles, width, random = self.explorer.cycles, self.dynamics.width, self.random

        def drawn(newest: int) -> Array:
            chosen = map(
                cycles.__getitem__, random.integers(max(0, len(cycles) - newest), len(cycles), _BATCH).tolist()
            )
            phases = random.integers(2**30, size=_BATCH).tolist()
            return rows_of([cycle[phase % len(cycle)] for cycle, phase in zip(chosen, phases, strict=True)], width)

        crossed = random.random((_BATCH, width), np.float32) < random.random((_BATCH, 1), np.float32) ** 2
        rows = np.where(crossed, drawn(len(cycles)), drawn(max(16, len(cycles) // 4)))
        for share in (1, 2):
            rows[np.arange(_BATCH // share), random.integers(width, size=_BATCH // share)] ^= 1
        return rows

    def by_images(self) -> Method:

        try:
            symbolic = Symbolic(self.dynamics, sifting=True)
        except TooLargeError:
            return False
        states, only_cycles = yield from _shrunk(symbolic)
        if not only_cycles and _funnelled(symbolic, states) is None:
            return False
        listed = symbolic.flattened(states)
        self.nearing = True
        for rows in listed.values() if only_cycles else funnel.funnel(self.dynamics, listed):
            self.follow(keys(rows))
            yield
        return True


def _shrunk(symbolic: Symbolic) -> Generator[None, None, tuple[Bdd, bool]]:
    """A set that has every cycle, and whether it has nothing else. It stops short where the BDDs grow too dear."""

    states = symbolic.manager.true
    # What drives a part of the network is on its cycles before that part is taken in.
    for bits in upstream_first(symbolic.dynamics.supports):
        stepper, before = Stepper(symbolic, bits), None
        while states != before:
            before, count = states, _funnelled(symbolic, states)
            try:
                for states in stepper.stages(before):
                    if count and SLOWNESS * states.dag_size > max(_CHEAP_VERTICES, count / _STATES_A_VERTEX):
                        return before, False
                    yield
            except TooLargeError:
                return before, False
    return states, True


def _funnelled(symbolic: Symbolic, states: Bdd) -> float | None:
    """About how many states a set has, if they are few enough to run forward."""
    width = symbolic.dynamics.width
    count = symbolic.manager.count(states, width) if width <= funnel.MOST_BITS else math.inf
    return float(count) if count <= funnel.MOST_STATES else None
