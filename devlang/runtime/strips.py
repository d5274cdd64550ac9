"""NumPy's rates of a large population, a strip of objects at a time, on several threads."""

from typing import NamedTuple

from devlang.runtime.arrays import Floats, varies
from devlang.runtime.links import Stencil
from devlang.runtime.threads import spread
from devlang.runtime.tissue import Tissue

_STRIP_VALUES, _FEWEST_IN_A_STRIP, _SPANS_TO_A_STRIP = 30_000, 1000, 10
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
    if tissue.v.size < 4 * _STRIP_VALUES or not spec.local_rates or tissue.directions or varies(tissue.pace):
        return []
    stencils = {name: links for name in spec.neighbourhoods if isinstance(links := tissue.links(name), Stencil)}
    span = max((links.span for links in stencils.values()), default=0)
    width = max(_STRIP_VALUES // len(tissue.v), _FEWEST_IN_A_STRIP, _SPANS_TO_A_STRIP * span)
    if len(stencils) < len(spec.neighbourhoods) or 2 * width > n:
        return []
    strips, width = [], -(-n // (round(n / width / 2) * 2))
    for low in range(0, n, width):
        read, high = slice(max(low - span, 0), min(low + width + span, n)), min(low + width, n)
        part = tissue.between(read)
        part.found = {name: links.between(read) for name, links in stencils.items()}
        strips.append(Strip(part, read, slice(low, high), slice(low - read.start, high - read.start)))
    return strips


def evaluate_strips(strips: list[Strip], t: float, v: Floats, slopes: Floats, threads: int) -> None:
    def fill(strip: Strip) -> None:
        slopes[:, strip.own] = strip.tissue.spec.rates(t, v[:, strip.read].copy(), strip.tissue)[:, strip.kept]

    spread(fill, strips, min(threads, _MOST_THREADS))
