"""Runs a model's compiled kernels: packs what they read, and lays out the threads' work."""

import functools
import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime import jit
from devlang.runtime.arrays import Array, Floats, Ints, address_of, aligned, varies
from devlang.runtime.cell_lists import cell_list_pairs
from devlang.runtime.crew import assembled
from devlang.runtime.links import Stencil
from devlang.runtime.methods import STAGES
from devlang.runtime.numpy_backend import Backend
from devlang.runtime.tiles import TILE_ROWS, WIDTH
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import Work

# A thread pays from about this much work in one evaluation; far sooner in tiles, which share little data.
_WORK_FOR_A_THREAD, _TILED_WORK_FOR_A_THREAD = 8000, 1500
# The values from which tiles pay on one thread; and those with wide margins, whose work is done twice.
_TILED_FROM, _WIDELY_TILED_FROM = 20_000, 500_000
_TILE_VALUES, _WIDEST_TILE, _MARGINS_TO_A_TILE, _LARGEST_TILE = 6144, 1024, 6, 160_000
_UNTILED = [0] * 3


class Kernels(NamedTuple):
    """A model's `stepped` functions, each with its number of stages, and what they read."""

    functions: Sequence[tuple[Any, int] | None]
    work_rows: int
    constants: Sequence[str]
    numbers: Sequence[tuple[str | int, ...]]
    arrays: Sequence[tuple[tuple[str | int, ...], str]]


class NumbaBackend(Backend):
    def __init__(self, kernels: Kernels, threads: int | None = None) -> None:
        entries, threads = jit.compiled(), jit.threads_for(threads)
        steppers = (entries[name] for name in ("attempt", "screen", "gauge", "record", "remember", "narrow"))
        super().__init__("numba", (2e-6, 4e-9), cell_list_pairs, *steppers)
        self.kernels, self.threads, self.crew_size = kernels, threads, 1
        self.header = [part for f in kernels.functions for part in ((f[0].address, f[1]) if f else (0, 0))]
        self.alive: list[Array] = []
        self.work, self.tiles = np.empty(0), np.empty((0, 0, 0))

    def advance(self, system: Ints, w: Work, *rest: Any) -> int:
        entries = jit.compiled()
        advance: Callable[..., int] = entries["advance"]
        w = w._replace(tiles=self.tiles) if system[WIDTH] else w
        if self.crew_size == 1:
            return advance(system, w, *rest)
        with assembled(self.crew_size, entries["serve"]) as crew:
            return advance(system, w._replace(crew=crew), *rest)

    def system(self, tissue: Tissue) -> Ints:
        kernels, n = self.kernels, tissue.n
        self.crew_size = self._threads((tissue.v.size + 10 * n * bool(tissue.spec.space.reaches)) // _WORK_FOR_A_THREAD)
        if len(self.work) < (needed := kernels.work_rows * (1 + tissue.directions) * n):
            self.work = np.empty(needed + needed // 2)
        constants = _packed(tissue.p, kernels.constants, 1)
        slopes = _packed(tissue.dp, kernels.constants, tissue.directions) if tissue.directions else constants
        numbers = np.array([_getter(path)(tissue) for path in kernels.numbers], float)
        arrays = [_array(_getter(path)(tissue), dtype, n) for path, dtype in kernels.arrays]
        self.alive = [constants, slopes, numbers, self.work, *arrays]
        return np.array([*self.header, *self._tiling(tissue), n, tissue.directions, *map(address_of, self.alive)])

    def _threads(self, useful: int) -> int:
        return max(min(self.threads, useful), 1)

    def _tiling(self, tissue: Tissue) -> list[int]:
        """The entries of a system that `tiles` reads. A tile should fit a core's own cache, or else the shared one."""
        spec, size = tissue.spec, tissue.v.size
        # Atoms and delays read every stage of every step, on one thread.
        threads = self.crew_size if spec.atoms or spec.lags else self._threads(size // _TILED_WORK_FOR_A_THREAD)
        if size < (_TILED_FROM if threads == 1 else 1) or self.header[1] > 1 or tissue.directions or tissue.fixed_step:
            return _UNTILED
        stencils = [tissue.links(name) for name in spec.neighbourhoods]
        if varies(tissue.pace) or len(tissue.space.walls) or not all(isinstance(links, Stencil) for links in stencils):
            return _UNTILED
        rows, span = len(tissue.v), max((links.span for links in stencils if isinstance(links, Stencil)), default=0)
        margin = (span * STAGES + 7) // 8 * 8
        if _MARGINS_TO_A_TILE * margin > _WIDEST_TILE // 2 and size < _WIDELY_TILED_FROM:
            return _UNTILED
        widest = max(min(_TILE_VALUES // rows, _WIDEST_TILE), _MARGINS_TO_A_TILE * margin, 64) - 2 * margin
        count = -(-tissue.n // (widest * threads)) * threads
        # An odd number of cache lines, so that the rows fall in different sets of the cache.
        width = (-(-tissue.n // (8 * count)) + margin // 4 | 1) * 8
        if rows * width > _LARGEST_TILE or width < (_MARGINS_TO_A_TILE - 1) * margin:
            return _UNTILED
        self.tiles = _tile_memory((threads, TILE_ROWS, rows * width), threading.get_ident())
        self.crew_size = threads
        return [width, margin, span]


@functools.lru_cache(maxsize=2)
def _tile_memory(shape: tuple[int, int, int], thread: int) -> Floats:
    """Kept for a thread's next run, as clearing it would take each helper's part out of its cache."""
    memory = aligned(math.prod(shape)).reshape(shape)
    memory[...] = 0.0
    return memory


def _packed(values: dict[str, Any], names: Sequence[str], layers: int) -> Floats:
    """The named constants end to end, for each direction. No address starts with a space."""
    if " packed" not in values:
        values[" packed"] = np.concatenate(
            [np.empty((layers, 0)), *(values[name].reshape(layers, -1) for name in names)], axis=1
        )
    return values[" packed"]  # type: ignore[no-any-return]


@functools.cache
def _getter(path: tuple[str | int, ...]) -> Callable[[Tissue], Any]:
    match path:
        case ("links", str(name), str(part)):
            return lambda tissue: getattr(tissue.links(name), part)
        case (str(name), int(number)):
            return lambda tissue: getattr(tissue, name)[number]
        case (str(name), int(number), str(part)):
            return lambda tissue: getattr(getattr(tissue, name)[number], part)
    return operator.attrgetter(".".join(map(str, path)))


def _array(value: Any, dtype: str, n: int) -> Array:
    return np.ascontiguousarray(value, dtype) if varies(value) else np.full(n, value, dtype)
