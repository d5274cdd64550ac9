"""Lays out the arrays of a step."""

import numpy as np

from devlang.runtime.arrays import Floats, aligned
from devlang.runtime.chance import child_keys, streams
from devlang.runtime.methods import STAGES
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import SAMPLED_AT, VECTOR, Work

_NO_FLOATS, _NO_TABLE, _NO_ROWS = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
_NO_KEYS, _NO_CUBE, _ALONE = np.empty(0, np.uint64), np.empty((0, 0, 0)), np.ones(1, np.int64)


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
        sampled, padded = max(len(spec.atom_owners), spec.gauge_rows[1]) * n, size + -size % VECTOR
        k, trial, spare, samples, first, doubt, scratch = self._carved(
            STAGES * padded, size, size, len(SAMPLED_AT) * sampled, n, n, STAGES
        )
        listed = spec.space.kind == "free" and any(
            name not in ("everyone", *spec.space.voronoi) for name in spec.neighbourhoods
        )
        noise = [streams(tissue.key, f"noise.{tissue.row_name(row)}") for row in spec.noisy]
        if "steps" in tissue.carried:  # on its own clock, an object counts its own
            noise = [child_keys(stream, vars(tissue)["steps"]) for stream in noise]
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
            samples=samples.reshape(len(SAMPLED_AT), sampled),
            first=first,
            doubt=doubt,
            gauges=spec.gauge_rows,
            divisors=spec.divisors,
            moving=len(spec.states),
            anchor=tissue.anchor if listed else _NO_TABLE,
            leeway=tissue.skin / 2,
            walls=tissue.space.walls,
            noisy=np.array(spec.noisy) if noise else _NO_ROWS,
            streams=np.concatenate(noise) if noise else _NO_KEYS,
            kicks=np.empty(len(noise) * n) if noise else _NO_FLOATS,
            delayed=np.array(spec.delayed) if history else _NO_ROWS,
            history_columns=tissue.column if history and spec.turnover else _NO_ROWS,
            history_used=history.used if history else _NO_ROWS,
            history_times=history.times if history else _NO_CUBE,
            history_values=history.values if history else _NO_CUBE[None],
            crew=_ALONE,
            tiles=_NO_CUBE,
        )
