"""Which runs a sweep makes."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from devlang.diagnostics import fault
from devlang.runtime.arrays import Floats

MOST_RUNS = 10_000_000


@dataclass(frozen=True)
class Range:
    """`count` even values from `low` to `high`, or even ratios with `log`. A sample needs no count."""

    low: float
    high: float
    count: int | None = None
    log: bool = False

    def __post_init__(self) -> None:
        if not np.isfinite([self.low, self.high]).all():
            raise fault(None, "a range to sweep must have finite ends")
        if self.log and min(self.low, self.high) <= 0:
            raise fault(None, "a `log` range must be above 0", "raise its end, or remove `log`")
        if self.count is not None and not 1 <= self.count <= MOST_RUNS:
            raise fault(None, f"a range has from 1 to {MOST_RUNS:,} values")

    def at(self, shares: Floats) -> Floats:
        low, high = self.low, self.high
        values = low * (high / low) ** shares if self.log else low + (high - low) * shares
        # As a person would write them: 0.3, and not 0.30000000000000004.
        digits = [float(f"{value:.14g}") for value in values]
        return np.where(~np.array(self.log) & (np.abs(values) < 1e-15 * abs(high - low)), 0.0, digits)


Values = Range | Iterable[float]


class Case(NamedTuple):
    """One run. `seed` counts from the model's own."""

    number: int
    values: tuple[float, ...]
    knockout: tuple[str, ...]
    seed: int


@dataclass(frozen=True)
class Design:
    over: Mapping[str, Values]
    sample: int | None = None
    seeds: int | None = None
    knockouts: int = 0

    def __post_init__(self) -> None:
        if not (self.over or self.seeds or self.knockouts):
            raise fault(None, "this sweep varies nothing", "give `--over ADDRESS=LO:HI:N`, `--seeds` or `--knockouts`")
        if self.sample is not None and not self.over:
            raise fault(None, "a sample needs ranges to draw from", "add `--over ADDRESS=LO:HI`")
        if any(count is not None and not 1 <= count <= MOST_RUNS for count in (self.sample, self.seeds)):
            raise fault(None, f"`sample` and `seeds` are from 1 to {MOST_RUNS:,}")
        if self.knockouts not in (0, 1, 2):
            raise fault(None, "`knockouts` is 1 for single knockouts, or 2 for pairs too")

    def cases(self, genes: Sequence[str], whole: Collection[str], seed: int) -> tuple[int, Iterable[Case]]:
        """The number of runs, and the runs; the last address varies fastest. `whole` addresses are counts."""
        axes = {address: _checked(address, values) for address, values in self.over.items()}
        points: Iterable[tuple[float, ...]]
        if self.sample:
            random = np.random.default_rng(seed)
            columns = [_sampled(values, self.sample, address in whole, random) for address, values in axes.items()]
            count, points = self.sample, zip(*columns, strict=True)
        else:
            columns = [_gridded(address, values, address in whole) for address, values in axes.items()]
            count, points = math.prod(map(len, columns)), itertools.product(*columns)
        mutants = [group for size in range(self.knockouts + 1) for group in itertools.combinations(genes, size)]
        seeds = range(self.seeds or 1)
        if (count := count * len(mutants) * len(seeds)) > MOST_RUNS:
            message = f"this sweep has {count:,} runs, and the limit is {MOST_RUNS:,}"
            raise fault(None, message, "take fewer values, or draw from the ranges with `--sample`")
        runs = ((point, mutant, seed) for point in points for mutant in mutants for seed in seeds)
        return count, (Case(number, *run) for number, run in enumerate(runs))


def _checked(address: str, values: Values) -> Range | Floats:
    if isinstance(values, Range):
        return values
    try:
        listed = np.array(list(values), float)
    except TypeError, ValueError:
        listed = np.empty(0)
    if listed.ndim != 1 or not len(listed):
        raise fault(None, f"`{address}` has no values to sweep over", "give a list of numbers, or a `Range`")
    return listed


def _gridded(address: str, values: Range | Floats, whole: bool) -> list[float]:
    if not isinstance(values, Range):
        return list(values.tolist())
    if values.count is None:
        raise fault(None, f"the range of `{address}` has no number of values", "write LO:HI:N, or add `--sample N`")
    grid = values.at(np.linspace(0, 1, values.count))
    return list(dict.fromkeys(grid.round().tolist()) if whole else grid.tolist())


def _sampled(values: Range | Floats, count: int, whole: bool, random: np.random.Generator) -> list[float]:
    """One side of a Latin hypercube: a value from each of `count` equal parts, in random order."""
    shares = (random.permutation(count) + random.random(count)) / count
    if not isinstance(values, Range):
        return list(values[(shares * len(values)).astype(int)].tolist())
    if whole:
        low, high = sorted([values.low, values.high])
        return list(np.floor(Range(low, high + 1, log=values.log).at(shares)).tolist())
    return list(values.at(shares).tolist())
