"""NumPy's stages of a step: for all objects at once, or a strip of them at a time on several threads."""

from typing import NamedTuple

from devlang.runtime.accuracy import scaled_sums
from devlang.runtime.arrays import Floats, varies
from devlang.runtime.links import Stencil
from devlang.runtime.methods import STAGES
from devlang.runtime.slices import combine, each, weighted_sum
from devlang.runtime.threads import spread
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import RATES, VECTOR, Work, stages_of

# With shorter operations, threads lose more in passing Python's lock than they gain.
_STRIP_VALUES, _FEWEST_STRIPS = 60_000, 1.6
_FEWEST_IN_A_STRIP, _SPANS_TO_A_STRIP = 1000, 10
# More only wait for Python's lock.
_MOST_THREADS = 4


class Strip(NamedTuple):
    """`tissue` is the objects that are `read`: the strip's `own`, and their neighbours. Its own are the `kept`."""

    tissue: Tissue
    read: slice
    own: slice
    kept: slice


def strips_of(tissue: Tissue) -> list[Strip]:
    """There are none where the rates read far, or where the whole population fits the cache."""
    spec, n = tissue.spec, tissue.n
    if (
        tissue.v.size < _FEWEST_STRIPS * _STRIP_VALUES
        or not spec.local_rates
        or tissue.directions
        or varies(tissue.pace)
    ):
        return []
    stencils = {name: links for name in spec.neighbourhoods if isinstance(links := tissue.links(name), Stencil)}
    span = max((links.span for links in stencils.values()), default=0)
    width = max(_STRIP_VALUES // len(tissue.v), _FEWEST_IN_A_STRIP, _SPANS_TO_A_STRIP * span)
    if len(stencils) < len(spec.neighbourhoods) or _FEWEST_STRIPS * width > n:
        return []
    strips, width = [], -(-n // (round(n / width / 2) * 2))
    for low in range(0, n, width):
        high = min(low + width, n)
        read = _whole_vectors(max(low - span, 0), min(high + span, n), n)
        part = tissue.between(read)
        part.found = {name: links.between(read) for name, links in stencils.items()}
        strips.append(Strip(part, read, slice(low, high), slice(low - read.start, high - read.start)))
    return strips


def _whole_vectors(low: int, high: int, n: int) -> slice:
    length = high - low + (low - high) % VECTOR
    return slice(low, low + length) if low + length <= n else slice(n - length, n)


class Whole:
    def __init__(self, tissue: Tissue) -> None:
        self.tissue, self.shape, self.functions = tissue, tissue.v.shape, tissue.spec.stepped

    def evaluate(self, function: int, t: float, y: Floats, out: Floats) -> None:
        values = self.functions[function](t, y.reshape(self.shape), self.tissue).ravel()  # type: ignore[misc]
        out[: len(values)] = values[: len(out)]

    def make_stage(self, w: Work, weights: Floats, stage: int, h: float, t: float) -> None:
        if stage:
            combine(w.trial, w, h, weights, stage)
        self.evaluate(RATES, t, w.trial if stage else w.y, w.k[stage])

    def error_sums(
        self, w: Work, factors: Floats, low: int, high: int, rtol: float, atol: float
    ) -> tuple[float, float]:
        k, y, trial, squares, eighths = w.k[:, low:high], w.y[low:high], w.trial[low:high], 0.0, 0.0
        for i in each(high - low):
            part = scaled_sums(factors @ k[:, i], y[i], trial[i], rtol, atol)
            squares, eighths = squares + part[0], eighths + part[1]
        return squares, eighths


class Striped(Whole):
    """A thread has the same strips in every stage, and so in its cache."""

    def __init__(self, tissue: Tissue, strips: list[Strip], threads: int) -> None:
        super().__init__(tissue)
        self.strips, self.threads = strips, min(threads, _MOST_THREADS)

    def tables(self, w: Work) -> tuple[Floats, Floats, Floats]:
        """`y` and `trial` as [row, object], and `k` as [row, stage, object]."""
        return (
            w.y.reshape(self.shape),
            w.trial.reshape(self.shape),
            stages_of(w).reshape(-1, *self.shape).swapaxes(0, 1),
        )

    def make_stage(self, w: Work, weights: Floats, stage: int, h: float, t: float) -> None:
        (y, trial, k), factors = self.tables(w), h * weights[:stage]

        def fill(strip: Strip) -> None:
            if stage:
                values = weighted_sum(factors, k[:, :stage, strip.read])
                values += y[:, strip.read]
            else:
                values = y[:, strip.read].copy()
            k[:, stage, strip.own] = strip.tissue.spec.rates(t, values, strip.tissue)[:, strip.kept]
            if stage == STAGES - 1:
                trial[:, strip.own] = values[:, strip.kept]

        spread(fill, self.strips, self.threads)

    def error_sums(
        self, w: Work, factors: Floats, low: int, high: int, rtol: float, atol: float
    ) -> tuple[float, float]:
        y, trial, k = (table[low // w.n : high // w.n] for table in self.tables(w))

        def sums(strip: Strip) -> tuple[float, float]:
            return scaled_sums(factors @ k[..., strip.own], y[:, strip.own], trial[:, strip.own], rtol, atol)

        squares, eighths = zip(*spread(sums, self.strips, self.threads), strict=True)
        return sum(squares), sum(eighths)
