"""What the two kinds of clock share: a run's settings, its target, and the arrays of a step."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.arrays import Floats, aligned
from devlang.runtime.brackets import Narrow, narrow
from devlang.runtime.chance import streams
from devlang.runtime.choice import time_of
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.kernels import (
    RATES,
    SAMPLED_AT,
    Work,
    advance,
    attempt,
    record,
    remember,
    scaled,
    screen,
    stages_of,
)
from devlang.runtime.methods import STAGES, Method
from devlang.runtime.neighbours import PairFinder, tree_pairs
from devlang.runtime.parameters import Bound
from devlang.runtime.strips import evaluate_strips, strips_of
from devlang.runtime.tissue import Tissue

_WIDENED_BELOW = 20_000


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
    record: Callable[..., bool] = record
    remember: Callable[..., None] = remember
    narrow: Narrow = narrow
    threads: int = os.cpu_count() or 1

    def advance(self, system: Any, w: Work, *rest: Any) -> int:
        return advance(system, w, *rest)

    def system(self, tissue: Tissue) -> Any:
        """What `kernels.evaluate` calls."""
        functions, shape = (tissue.spec.rates, tissue.spec.atoms, tissue.spec.noise), tissue.v.shape
        strips = strips_of(tissue)
        if tissue.v.size < _WIDENED_BELOW and not tissue.directions:
            tissue = tissue.view(p=_Widened(tissue.p, tissue.n))

        def call(function: int, t: float, y: Floats, out: Floats) -> None:
            derived = functions[function]
            assert derived is not None
            if strips and function == RATES:
                evaluate_strips(strips, t, y.reshape(shape), out[: len(y)].reshape(shape), self.threads)
            else:
                values = derived(t, y.reshape(shape), tissue).ravel()
                out[: len(values)] = values[: len(out)]

        return call

    def step_seconds(self, tissue: Tissue) -> float:
        listed = 10 * tissue.n * bool(tissue.spec.space.reaches)
        return self.seconds[0] + self.seconds[1] * (tissue.v.size + listed)

    def suited(self, tissue: Tissue, steps: float, spent: float) -> "Backend":
        """The target to go on with, given the steps that seem to be left and the seconds of work so far."""
        return self


_NO_FLOATS, _NO_TABLE, _NO_ROWS = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
_NO_KEYS, _NO_TILES, _ALONE = np.empty(0, np.uint64), np.empty((0, 0, 0)), np.ones(1, np.int64)


class Workshop:
    """Lays out the arrays of a step for each new population, in memory that is kept between them."""

    def __init__(self) -> None:
        self.memory = _NO_FLOATS
        self.last: tuple[tuple[int, ...], list[Floats]] = (), []

    def _carved(self, *sizes: int) -> list[Floats]:
        if sizes == self.last[0]:
            return self.last[1]
        needed = sum(sizes) + 8 * len(sizes)
        if len(self.memory) < needed:
            self.memory = aligned(needed + needed // 2 * bool(len(self.memory)))
        parts, start = [], 0
        for size in sizes:
            parts.append(self.memory[start : start + size])
            start += size + -size % 8
        self.last = sizes, parts
        return parts

    def work(self, tissue: Tissue, clock: Floats) -> Work:
        spec, n, size = tissue.spec, tissue.n, tissue.v.size
        atoms, padded = len(spec.atom_owners) * n, size + -size % 16
        k, trial, spare, samples, first, doubt, scratch = self._carved(
            STAGES * padded, size, size, len(SAMPLED_AT) * atoms, n, n, STAGES
        )
        listed = spec.space.kind == "free" and any(
            name not in ("everyone", *spec.space.voronoi) for name in spec.neighbourhoods
        )
        noise = [streams(tissue.key, f"noise.{tissue.row_name(row)}") for row in spec.noisy]
        history = tissue.history
        return Work(
            n=n,
            plain=size // (1 + tissue.directions),
            clock=clock,
            y=tissue.v.reshape(-1),
            trial=trial,
            spare=spare,
            k=k.reshape(STAGES, padded),
            scratch=scratch,
            signs=tissue.signs if spec.atoms else _NO_TABLE,
            smooth=spec.smooth,
            samples=samples.reshape(len(SAMPLED_AT), atoms),
            first=first,
            doubt=doubt,
            divisors=spec.divisors,
            moving=len(spec.states),
            anchor=tissue.anchor if listed else _NO_TABLE,
            leeway=tissue.skin / 2,
            walls=tissue.space.walls,
            noisy=np.array(spec.noisy) if noise else _NO_ROWS,
            streams=np.concatenate(noise) if noise else _NO_KEYS,
            kicks=np.empty(len(noise) * n) if noise else _NO_FLOATS,
            delayed=np.array(spec.delayed) if history else _NO_ROWS,
            history_index=history.index if history else _NO_FLOATS,
            history_values=history.values.reshape(-1) if history else _NO_FLOATS,
            crew=_ALONE,
            tiles=_NO_TILES,
        )


def following(period: float, time: Any) -> Any:
    """The first multiple of a period that is clearly after a time."""
    return multiples(np.floor((time + slack(time)) / period) + 1, period)


def multiples(counts: Any, period: float) -> Any:
    """counts · period, as a person would write it: 3 · 0.1 is 0.3."""
    per_unit = 1 / period
    return counts / per_unit if per_unit == round(per_unit) else counts * (period * 1e6) / 1e6


def breakdown(tissue: Tissue, w: Work, settings: Settings, t: Any, who: int | None = None) -> RunError:
    """Why no step could be made: the value that is not finite, or else the one with the worst error."""
    shape, k = tissue.v.shape, stages_of(w)
    rates = k[0].reshape(shape)
    worst = np.abs(scaled(settings.method.error @ k, w.y, w.trial, settings.rtol, settings.atol)).reshape(shape)
    for stage in range(settings.method.stages - 1 - (not settings.method.adaptive), -1, -1):
        if not np.isfinite(k[stage]).all():
            worst = ~np.isfinite(k[stage]).reshape(shape)
    if not settings.method.adaptive and np.isfinite(rates).all():
        worst = ~np.isfinite(w.trial).reshape(shape)
    row, who = np.unravel_index(worst.argmax(), shape) if who is None else (worst[:, who].argmax(), who)
    subject = f"`{tissue.row_name(int(row))}` of {tissue.describe(int(who))}"
    time, about = time_of(t, int(who)), ("type", tissue.spec.types[tissue.kind[who]])
    if rule := next((rule for rule in tissue.spec.rules if rule.clock == row), None):
        message = f"the hazard of `{rule.name}` is not finite for {tissue.describe(int(who))} at time {time:g}"
        return RunError(message, "keep its divisor from 0, as in `age + 1e-9`", ("rule", rule.name))
    if not settings.method.adaptive:
        return RunError(
            f"{subject} stops being finite at time {time:g}",
            "shorten `step`, or look for a term that grows without bound",
            about,
        )
    if abs(rates[row, who]) * max(time, 1e-9) > 1e6 * (abs(tissue.v[row, who]) + 1) or abs(tissue.v[row, who]) > 1e100:
        return RunError(
            f"{subject} grows without bound at time {time:g}",
            "make the terms that raise it saturate, or give it a decay",
            about,
        )
    cure = "look for a division by 0, or the root or log of a negative value; `max(v, 0)` guards one"
    return RunError(f"the rate of {subject} stops being finite at time {time:g}", cure, about)
