"""Circuits for weighted sums, whose size does not double with each term."""

import bisect
import collections
import itertools
import math
from collections.abc import Mapping, Sequence

from devlang.networks.circuit import FALSE, TRUE, Circuit

# A term's possible values, each with the literal that is true when it takes that value.
Term = Mapping[int, int]
_MOST_DECISIONS = 5000
_MOST_DECIDED_TERMS = 300


def at_least(circuit: Circuit, terms: Sequence[Term], bound: int) -> int:
    """Whether the terms add up to `bound` or more."""
    bound -= sum(map(min, terms))
    terms = [{value - min(term): literal for value, literal in term.items()} for term in terms if len(term) > 1]
    if bound <= 0 or bound > sum(map(max, terms)):
        return TRUE if bound <= 0 else FALSE
    decided = _decisions(circuit, sorted(terms, key=max, reverse=True), bound)
    if decided is not None:
        return decided
    reached = TRUE
    for place, bit in enumerate(binary_sum(circuit, terms)):
        reached = circuit.both(bit, reached) if bound >> place & 1 else circuit.either(bit, reached)
    return reached


def binary_sum(circuit: Circuit, terms: Sequence[Term]) -> list[int]:
    """The bits of a sum of terms that are not negative, lowest first."""
    bits: list[int] = []
    carries: list[int] = []
    for place in range(sum(map(max, terms)).bit_length()):
        own = [circuit.any(literal for value, literal in term.items() if value >> place & 1) for term in terms]
        column = collections.deque(literal for literal in (*own, *carries) if literal != FALSE)
        carries = []
        while len(column) > 1:
            a, b = column.popleft(), column.popleft()
            c = column.popleft() if column else FALSE
            odd = circuit.differ(a, b)
            column.append(circuit.differ(odd, c))
            carries.append(circuit.choose(odd, c, a))
        bits.append(column[0] if column else FALSE)
    return bits


def _decisions(circuit: Circuit, terms: Sequence[Term], bound: int) -> int | None:
    """A decision diagram, which suits solvers better than adders do; None if it would be large.

    Each decision is kept with the interval of bounds for which it is the answer (Abío and others, 2012).
    """
    if len(terms) > _MOST_DECIDED_TERMS:
        return None
    most = [*itertools.accumulate(map(max, reversed(terms)), initial=0)][::-1]
    endless = 4 * most[0] + 4  # whole, as the values may be beyond any float
    known = [[(-endless, 0, TRUE), (top + 1, endless, FALSE)] for top in most]
    left = _MOST_DECISIONS

    def decide(position: int, needed: int) -> tuple[int, int, int]:
        nonlocal left
        intervals = known[position]
        nearest = intervals[bisect.bisect_right(intervals, (needed, math.inf, math.inf)) - 1]
        if needed <= nearest[1] or left <= 0:
            return nearest
        left -= 1
        low, high, result = -endless, endless, None
        for value, literal in sorted(terms[position].items()):
            start, end, rest = decide(position + 1, needed - value)
            low, high = max(low, start + value), min(high, end + value)
            result = rest if result is None else circuit.choose(literal, rest, result)
        found = (low, high, result or FALSE)
        bisect.insort(intervals, found)
        return found

    result = decide(0, bound)[2]
    return result if left > 0 else None
