"""The synchronous attractors of a whole network, from those of its core."""

import itertools
from collections.abc import Iterator

import numpy as np

from devlang.networks.cycles import Cycle
from devlang.networks.dynamics import Dynamics, keys, rows_of
from devlang.networks.paths import Paths
from devlang.networks.reduction import Reduction, reduce
from devlang.networks.search import all_cycles
lazy from devlang.networks.symbolic import Symbolic, TooLargeError

_LIFTED_BITS = 2**24  # at a time
_FIXED_BY_SAT = 1000  # past this many, a BDD lists fixed points faster than a solver finds them


def find_attractors(dynamics: Dynamics) -> Iterator[list[bytes]]:
    """Batches of cycles. Each is its states from the least on, with their bits packed into bytes."""
    reduction = reduce(dynamics)
    for cycles in all_cycles(reduction.core):
        yield from _lifted(reduction, cycles)


def find_fixed_points(dynamics: Dynamics) -> Iterator[list[bytes]]:
    reduction = reduce(dynamics)
    for states in _fixed_points(reduction.core):
        yield from _lifted(reduction, [[state] for state in states])


def count_fixed_points(dynamics: Dynamics) -> Iterator[int]:
    """The one number, yielded so that it can have a deadline."""
    core, count = reduce(dynamics).core, 0
    for states in _fixed_points(core):
        count += len(states)
        if count >= _FIXED_BY_SAT:
            symbolic = Symbolic(core, sifting=True)
            count = symbolic.flattened(symbolic.fixed_points()).count
            break
    yield count


def packed(states: list[bytes]) -> bytes:
    """A cycle of states, whose bits are packed already, in the form that `find_attractors` gives."""
    least = states.index(min(states))
    return b"".join(states[least:] + states[:least])


def _lifted(reduction: Reduction, cycles: list[Cycle]) -> Iterator[list[bytes]]:
    rows, size = (
        rows_of(list(itertools.chain(*cycles)), reduction.core.width),
        _LIFTED_BITS // reduction.whole.width + 1,
    )
    parts = (np.packbits(reduction.lift(rows[start : start + size]), axis=1) for start in range(0, len(rows), size))
    states = itertools.chain.from_iterable(map(keys, parts))
    yield [packed(list(itertools.islice(states, len(cycle)))) for cycle in cycles]


def _fixed_points(core: Dynamics) -> Iterator[list[bytes]]:
    if not core.width:
        yield [b""]
        return
    paths, found = Paths(core), list[bytes]()
    paths.stand_still()
    while True:
        batch: list[bytes] = []
        while len(batch) < 50 and (state := next(filter(None, paths.search()), None)):
            paths.exclude([state])
            batch.append(state)
        yield batch
        found += batch
        if len(batch) < 50:
            return
        if len(found) == _FIXED_BY_SAT and (rest := _other_fixed_points(core, set(found))):
            yield from rest
            return


def _other_fixed_points(core: Dynamics, known: set[bytes]) -> Iterator[list[bytes]] | None:
    """None where their BDD is too large."""

    try:
        symbolic = Symbolic(core, sifting=True)
        batches = symbolic.flattened(symbolic.fixed_points()).values()
    except TooLargeError:
        return None
    return ([state for state in keys(rows) if state not in known] for rows in batches)
