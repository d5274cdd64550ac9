"""The arrays of a step, and the codes that the stepper and its callers share."""

from typing import NamedTuple

from devlang.runtime.arrays import Floats, Ints, Keys

RATES, ATOMS, NOISE, GAUGES = range(4)
# Why `advance` came back. After PENDING the step is made, and it is for the caller to take it.
BUSY, ARRIVED, PENDING, MOVED, FAILED = range(5)
# How much of a step must be left in `Work`.
ONLY_ERROR, ALL_VALUES, ALL_STAGES = range(3)
# The entries of `Work.clock`.
TIME, STEP, ORIGIN, LAST_ERROR, LEAST_SCAN, STEPS, REACH, ERROR, RECORDED = range(9)
NEVER = 2.0
# BLAS rounds a ragged end differently, so equal objects would drift apart unless it is given multiples of this.
VECTOR = 16
# Five samples give a quartic, and the sixth tests it.
SAMPLED_AT = (0.0, 0.25, 0.5, 0.75, 1.0, 0.35)
Share = tuple[int, int, int]  # a thread's seat, its first part of the work, and the part after its last


class Work(NamedTuple):
    """The arrays of a step. `y` is the tissue's values, flat; its first `plain` are not sensitivities."""

    y: Floats
    trial: Floats
    n: int
    plain: int
    clock: Floats
    spare: Floats
    k: Floats  # each stage is padded to whole vectors
    scratch: Floats
    signs: Floats  # [atom, object], as they were at the last choice
    smooth: int
    samples: Floats
    first: Floats  # for each object, the first sample at which a sign has changed
    doubt: Floats
    gauges: tuple[int, int]  # as `gauge_rows` of the specification
    divisors: tuple[int, int]  # the range of rows that the rates divide by
    moving: int  # the row of the first coordinate
    anchor: Floats
    leeway: float  # how far from its anchor an object may be before the lists of neighbours are stale
    walls: Floats
    noisy: Ints
    streams: Keys
    kicks: Floats
    delayed: Ints
    history_columns: Ints  # empty if they are in order
    history_used: Ints
    history_times: Floats
    history_values: Floats
    crew: Ints  # the threads that share the work, as `crew.py` lays them out
    tiles: Floats  # each one's memory, for `tiles.py`


class Limits(NamedTuple):
    rtol: float
    atol: float
    longest: float
    least_scan: float
    end: float
    horizon: float
    leaps: bool  # whether a jump in a term may be crossed by the shortest step, whatever its error


def stages_of(w: Work) -> Floats:
    return w.k[:, : len(w.y)]
