"""Shares a step's work among threads. `jit` compiles `divide` and `serve`; they never run as Python.

numba's `prange` is not used: its barriers cost about 5 µs in a step of a thousand cells, which is a quarter of it; it
needs a second build of the solver; and on GNU OpenMP a process that has used it cannot fork. Here the solver's thread
offers a stretch of work to each helper's seat, and does any that is not taken up itself.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from devlang.runtime.arrays import Ints, aligned
from devlang.runtime.threads import helpers
from devlang.runtime.vector_math import bits_of, from_bits

# `jit` supplies these: an atomic read, an atomic exchange if a value is as expected, and a call by address.
peek: Any = None
swap_if: Any = None
run_job: Any = None

# A crew has a seat for each thread, on cache lines of its own. The first entry of the solver's is their number.
SEAT = 16
STATE, FUNCTION, ARGUMENTS, FIRST, LAST, SUMS = range(6)
IDLE, OFFERED, TAKEN, DISMISSED = range(4)
_PATIENCE = 200_000  # looks at an idle seat, in about 0.1 ms


def divide(crew: Ints, job: tuple[int, int], parts: int) -> tuple[float, float]:
    """Have a job done for all parts, and add up the pairs of numbers that it gives, if it gives any."""
    seats = max(min(crew[0], parts), 1)
    for seat in range(1, seats):
        own = crew[SEAT * seat :]
        own[FUNCTION], own[ARGUMENTS] = job
        own[FIRST], own[LAST] = seat * parts // seats, (seat + 1) * parts // seats
        swap_if(own, IDLE, OFFERED)
    one, other = run_job(job[0], job[1], 0, 0, parts // seats)
    for seat in range(1, seats):
        own = crew[SEAT * seat :]
        while peek(own) != IDLE:
            take_offer(own, seat)
        one, other = one + from_bits(own[SUMS]), other + from_bits(own[SUMS + 1])
    return one, other


def take_offer(own: Ints, seat: int) -> bool:
    if peek(own) != OFFERED or not swap_if(own, OFFERED, TAKEN):
        return False
    one, other = run_job(own[FUNCTION], own[ARGUMENTS], seat, own[FIRST], own[LAST])
    own[SUMS], own[SUMS + 1] = bits_of(one), bits_of(other)
    swap_if(own, TAKEN, IDLE)
    return True


def serve(crew: Ints, seat: int) -> bool:
    """Work at a seat until dismissed, which gives False, or until there has been no offer for a while."""
    own, looks = crew[SEAT * seat :], 0
    while looks < _PATIENCE and peek(own) != DISMISSED:
        looks = 0 if take_offer(own, seat) else looks + 1
    return looks == _PATIENCE


@contextmanager
def assembled(threads: int, compiled_serve: Callable[[Ints, int], bool]) -> Iterator[Ints]:
    def attend(seat: int) -> None:
        while compiled_serve(crew, seat):
            time.sleep(5e-5)

    crew: Any = aligned(SEAT * threads).view("int64")
    crew[:], crew[0] = IDLE, threads
    try:
        for seat in range(1, threads):
            helpers().submit(attend, seat)
        yield crew
    finally:
        crew[SEAT::SEAT] = DISMISSED
