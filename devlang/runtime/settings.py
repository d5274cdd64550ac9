"""What a run is asked for, and the times that a period gives."""

import math
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.functions import slack
from devlang.runtime.methods import Method
from devlang.runtime.tissue import Tissue


class Settings(NamedTuple):
    """`until` is the model's own end, and a stop for the solver; the run goes as far as `horizon`.

    The steps do not depend on the horizon, so a run can be resumed from it as if it had never paused.
    """

    method: Method
    until: float
    horizon: float
    rtol: float
    atol: float
    step: float
    longest: float
    tick: float | None
    most: int
    atol_is_default: bool

    @property
    def least_scan(self) -> float:
        """No step is shortened below this to look for a pulse."""
        return 1e-9 * self.until


def fitting_atol(tissue: Tissue, settings: Settings) -> float:
    """The default suits values of about 1e-3 and more. Where a state is far smaller, as in molar units, so is it."""
    rows = slice(0, tissue.moving_rows.stop)
    if not settings.atol_is_default or not tissue.v[rows].size:
        return settings.atol
    if min(map(abs, tissue.v[rows, 0].tolist())) >= 1e-3:  # as a rule, the first object settles it
        return settings.atol
    sizes = np.abs(tissue.v[rows]).max(axis=1).tolist()
    largest = max(sizes)
    if 0.0 in sizes[: tissue.moving_rows.start]:
        value = tissue.p.__getitem__
        for number, above, below in tissue.spec.levels:
            sizes.append(abs(number * math.prod(map(value, above)) / math.prod(map(value, below))))
        sizes += [size for table in tissue.tables for size in table.sizes]
    if largest < 1e-3:
        sizes.append(settings.until * np.abs(tissue.spec.rates(0.0, tissue.v, tissue)[rows]).max())
    least = min((size for size in sizes if size > 0), default=1.0)
    # Far below the rounding of the largest values, no step would be short enough.
    return float(min(max(1e-6 * least, 1e-20 * largest, 1e-24), settings.atol))


def following(period: float, time: Any) -> Any:
    """The first multiple of a period that is clearly after a time."""
    return multiples(np.floor((time + slack(time)) / period) + 1, period)


def multiples(counts: Any, period: float) -> Any:
    """counts · period, as a person would write it: 3 · 0.1 is 0.3."""
    per_unit = 1 / period
    return counts / per_unit if per_unit == round(per_unit) else counts * (period * 1e6) / 1e6
