"""Anderson and Björck's method on all atoms of many lanes at once. Like `stepper`, it is written for both targets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from devlang.runtime.arrays import Floats
from devlang.runtime.functions import where
from devlang.runtime.screening import side
from devlang.runtime.slices import each, total

# The rows of `lanes`. An event lies between LOW and HIGH; a guess keeps LEAST from both.
LOW, HIGH, GUESS, LEAST, TOLERANCE, SCRATCH = range(6)
# The layers of `atoms`, each [atom, lane]: the signs before the step, the values at the ends and at the guess,
# and whether the sign has changed by the high end.
SIGNS, BELOW, ABOVE, AT_GUESS, CROSSED = range(5)
Narrow = Callable[[Floats, Floats, int], bool]


def least_of_atoms(values: Any) -> Any:
    return values.min(axis=0)


def narrow(lanes: Floats, atoms: Floats, turn: int) -> bool:
    """Take in the atoms at the last guess, and make the next; False once no lane needs one."""
    if turn:
        move_ends(lanes, atoms)
    shares, unsettled = lanes[SCRATCH], 0.0
    for i in each(len(shares)):
        shares[i] = 1.0
    for a in each(atoms.shape[1]):
        for i in each(len(shares)):
            below = atoms[BELOW, a, i]
            share = where(atoms[CROSSED, a, i] != 0.0, below / (below - atoms[ABOVE, a, i]), 1.0)
            shares[i] = np.minimum(shares[i], least_of_atoms(share))
    for i in each(len(shares)):
        low, high, least = lanes[LOW, i], lanes[HIGH, i], lanes[LEAST, i]
        # It bisects where an atom is flat or jumps.
        trusted = (shares[i] >= 0.0) & (shares[i] <= 1.0) & (turn < 10 or turn % 2 == 0)
        guess, margin = low + where(trusted, shares[i], 0.5) * (high - low), np.minimum(least, (high - low) / 2)
        lanes[GUESS, i] = np.minimum(np.maximum(guess, low + margin), high - margin)
        lanes[LEAST, i] = where(lanes[GUESS, i] != guess, 4.0 * least, least)
        unsettled += total(high - low > lanes[TOLERANCE, i])
    return unsettled > 0.0


def move_ends(lanes: Floats, atoms: Floats) -> None:
    short = lanes[SCRATCH]  # whether the guess fell short of every event
    for i in each(len(short)):
        short[i] = 1.0
    for a in each(atoms.shape[1]):
        for i in each(len(short)):
            short[i] *= least_of_atoms(side(atoms[AT_GUESS, a, i]) == atoms[SIGNS, a, i])
    for a in each(atoms.shape[1]):
        for i in each(len(short)):
            past, found, below, above = short[i] == 0.0, atoms[AT_GUESS, a, i], atoms[BELOW, a, i], atoms[ABOVE, a, i]
            gain = 1.0 - found / where(past, above, below)
            gain = where((gain > 0.0) & (gain <= 1.0), gain, 0.5)
            atoms[CROSSED, a, i] = where(past, side(found) - atoms[SIGNS, a, i], atoms[CROSSED, a, i])
            atoms[ABOVE, a, i], atoms[BELOW, a, i] = where(past, found, gain * above), where(past, gain * below, found)
    for i in each(len(short)):
        low, high, guess, past = lanes[LOW, i], lanes[HIGH, i], lanes[GUESS, i], short[i] == 0.0
        guess = where(high - low > lanes[TOLERANCE, i], guess, where(past, high, low))
        lanes[LOW, i], lanes[HIGH, i] = where(past, low, guess), where(past, guess, high)
