"""Runs a model's NumPy functions under the stepper."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from devlang.runtime.brackets import Narrow, narrow
from devlang.runtime.gauging import gauge
from devlang.runtime.interpolation import record, remember
from devlang.runtime.neighbours import PairFinder, tree_pairs
from devlang.runtime.parameters import Bound
from devlang.runtime.screening import screen
from devlang.runtime.stepper import advance, attempt
from devlang.runtime.strips import Striped, Whole, strips_of
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import Work

_WIDENED_BELOW = 20_000


class _Widened(dict[str, Any]):
    """The constants, with each vector repeated for every object: on small arrays, broadcasting is the main cost."""

    def __init__(self, p: Bound, n: int) -> None:
        self.p, self.n, self.is_one = p, n, p.is_one

    def __missing__(self, name: str) -> Any:
        is_vector = name in self.p.blocks and not isinstance(self.p.blocks[name][0], list)
        self[name] = value = self.p[name].repeat(self.n, axis=1) if is_vector else self.p[name]
        return value


@dataclass
class Backend:
    """The NumPy target. `seconds` estimates a step: a fixed part, and a part for each value."""

    name: str = "numpy"
    seconds: tuple[float, float] = (1.5e-4, 6e-8)
    finder: PairFinder = tree_pairs
    attempt: Callable[..., None] = attempt
    screen: Callable[..., None] = screen
    gauge: Callable[..., float] = gauge
    record: Callable[..., bool] = record
    remember: Callable[..., None] = remember
    narrow: Narrow = narrow
    threads: int = os.cpu_count() or 1

    def advance(self, system: Any, w: Work, *rest: Any) -> int:
        return advance(system, w, *rest)

    def system(self, tissue: Tissue) -> Any:
        """What the stepper calls the model through."""
        if strips := strips_of(tissue):
            return Striped(tissue, strips, self.threads)
        small = tissue.v.size < _WIDENED_BELOW and not tissue.directions
        return Whole(tissue.view(p=_Widened(tissue.p, tissue.n)) if small else tissue)

    def step_seconds(self, tissue: Tissue) -> float:
        listed = 10 * tissue.n * bool(tissue.spec.space.reaches)
        return self.seconds[0] + self.seconds[1] * (tissue.v.size + listed)

    def suited(self, tissue: Tissue, steps: float, spent: float) -> Backend:
        """The target to go on with, given the steps that seem to be left and the seconds of work so far."""
        return self
