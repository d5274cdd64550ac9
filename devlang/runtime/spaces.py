"""The spaces (eqs. 9 and 30): where objects are, in what order, and who touches whom."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.errors import RunError
from devlang.runtime.functions import wrap
from devlang.runtime.links import Chain, Links, Stencil
from devlang.runtime.neighbours import delaunay_pairs, everyone, pairs_within
from devlang.runtime.parameters import Bound
from devlang.runtime.specification import RuleSpec, SpaceSpec
from devlang.runtime.stepper import strays
from devlang.runtime.tissue import Tissue


class Brood(NamedTuple):
    """The births by one rule in a round: the parents' places in the old tissue, and their first outputs' in the new."""

    rule: RuleSpec
    parents: Ints
    slots: Ints
    sites: Ints | None = None  # on a lattice: [output, parent]


class Space:
    """No space: objects are independent, and ordered by id."""

    in_place = False  # whether outputs take their parent's place in the order

    def __init__(self, spec: SpaceSpec, p: Bound, data: Mapping[str, Array]) -> None:
        self.spec, self.p = spec, p
        self.ends = [(p[ends[0]], p[ends[1]]) if ends else (-np.inf, np.inf) for ends in spec.bounds]
        if any(low >= high for low, high in self.ends):
            raise RunError("a range of the space runs downward", "put the smaller end first", ("space", ""))
        self.periods = np.zeros(len(spec.coordinates))
        self.walls = np.empty((0, 2))

    def begin(self, tissue: Tissue) -> None:
        """Give the start objects their places."""
        self.refresh(tissue)

    def refresh(self, tissue: Tissue) -> None:
        """Renew what follows from the objects' order."""
        tissue.periods = self.periods

    def replace(self, old: Tissue, new: Tissue, broods: Sequence[Brood], counts: Ints) -> Tissue:
        """Place a round's outputs. `counts` says how many objects each old one became."""
        return new

    def coordinates(self, tissue: Tissue, values: Floats) -> Floats:
        """As they are recorded: [axis, object], after any leading axes of the values if objects move."""
        return tissue.place if self.spec.coordinates else np.empty((0, tissue.n))

    def keep_up(self, tissue: Tissue) -> None:
        """See that the lists of neighbours hold where the objects now are."""

    def links(self, tissue: Tissue, name: str) -> Links:
        if name == "everyone":
            return everyone(tissue.n)
        if name in self.spec.reaches:
            return pairs_within(
                tissue.place, tissue.periods, self.p[self.spec.reaches[name]], tissue.finder, tissue.threads
            )
        return self.contacts(tissue, name)

    def contacts(self, tissue: Tissue, name: str) -> Links:
        raise NotImplementedError


@functools.lru_cache(maxsize=4)
def _filament(n: int, coupling: str, ring: bool) -> Stencil:
    table = np.arange(n) + np.array({"left": [[-1]], "right": [[1]]}.get(coupling, [[-1], [1]]))
    if ring:
        return Stencil(table % max(n, 1))
    return (Chain if len(table) == 2 else Stencil)(np.minimum(np.maximum(table, 0), n - 1))


class Filament(Space):
    """`line` and `ring`."""

    in_place = True

    def refresh(self, tissue: Tissue) -> None:
        tissue.periods = np.array([float(tissue.n) * (self.spec.kind == "ring")])
        tissue.place = np.arange(tissue.n, dtype=float)[None]

    def contacts(self, tissue: Tissue, name: str) -> Links:
        return _filament(tissue.n, name, self.spec.kind == "ring")


class Stretch(Filament):
    """`line(a .. b)`."""

    def begin(self, tissue: Tissue) -> None:
        [(low, high)], n = self.ends, max(tissue.n, 1)
        tissue.carry(
            place=low + (np.arange(tissue.n)[None] + 0.5) * (high - low) / n, length=np.full(tissue.n, (high - low) / n)
        )
        self.refresh(tissue)

    def refresh(self, tissue: Tissue) -> None:
        tissue.periods = self.periods

    def replace(self, old: Tissue, new: Tissue, broods: Sequence[Brood], counts: Ints) -> Tissue:
        for rule, parents, slots, _ in broods:
            length, centre = old.length[parents] / len(rule.outputs), old.place[0][parents]
            for number in range(len(rule.outputs)):
                own = slots + number
                new.length[own], new.place[0][own] = length, centre + (number - (len(rule.outputs) - 1) / 2) * length
        return new

    def contacts(self, tissue: Tissue, name: str) -> Links:
        coupling, _, scaled = name.partition(" by ")
        if not scaled:
            return super().contacts(tissue, coupling)
        plain, x = _filament(tissue.n, coupling, False), tissue.place[0]
        spans = np.abs(x[plain.table] - x) * tissue.length  # eq. 9
        return plain.weighted(np.divide(1.0, spans, out=np.zeros(spans.shape), where=spans > 0))


class Tree(Space):
    """A branching filament, in depth-first order. `up` is each object's parent, or -1."""

    in_place = True

    def begin(self, tissue: Tissue) -> None:
        tissue.carry(up=np.arange(tissue.n) - 1)
        self.refresh(tissue)

    def replace(self, old: Tissue, new: Tissue, broods: Sequence[Brood], counts: Ints) -> Tissue:
        heirs = np.append(np.cumsum(counts) - counts, -1)
        for rule, parents, _, _ in broods:
            heirs[parents] += rule.heir
        # Look past the dead, twice as far at each turn.
        living = np.append(np.where(counts > 0, np.arange(old.n), old.up), -1)
        while not np.array_equal(living, further := living[living]):
            living = further
        new.up = heirs[living[new.up]]
        for rule, _, slots, _ in broods:
            for number, output in enumerate(rule.outputs):
                if output.attaches >= 0:
                    new.up[slots + number] = slots + output.attaches
        return new

    def contacts(self, tissue: Tissue, name: str) -> Links:
        children = np.flatnonzero(tissue.up >= 0)
        upward, downward = np.array([children, tissue.up[children]]), np.array([tissue.up[children], children])
        owners, others = {"left": upward, "right": downward}.get(name, np.hstack([upward, downward]))
        return Links.of_pairs(tissue.n, owners, others)


class Free(Space):
    """Points that move. Their neighbours are listed with a `skin` to spare, so the lists last for a while."""

    def __init__(self, spec: SpaceSpec, p: Bound, data: Mapping[str, Array]) -> None:
        super().__init__(spec, p, data)
        self.periods = np.array(
            [(high - low) if wraps else 0.0 for (low, high), wraps in zip(self.ends, spec.periodic, strict=True)]
        )
        walls = np.array(
            [(-np.inf, np.inf) if wraps else ends for ends, wraps in zip(self.ends, spec.periodic, strict=True)]
        )
        self.walls = walls if np.isfinite(walls).any() else walls[:0]
        self.shortest = min(
            (p[within] for name, within in spec.reaches.items() if name not in spec.voronoi), default=0.0
        )

    def begin(self, tissue: Tissue) -> None:
        tissue.skin = 0.25 * self.shortest
        self.refresh(tissue)

    def coordinates(self, tissue: Tissue, values: Floats) -> Floats:
        places = values[..., tissue.moving_rows, :].copy()
        for axis, ((low, high), period) in enumerate(zip(self.ends, self.periods, strict=True)):
            row = places[..., axis, :]
            row[...] = wrap(row, low, period) if period else np.clip(row, low, high)
        return places

    def keep_up(self, tissue: Tissue) -> None:
        if self.shortest and (
            "anchor" not in vars(tissue)
            or strays(tissue.v.ravel(), tissue.moving_rows.start, tissue.anchor, tissue.skin / 2)
        ):
            self.relist(tissue)

    def relist(self, tissue: Tissue) -> None:
        # At once, as a view of the tissue may make its next lists, and would keep the anchor to itself.
        tissue.anchor = tissue.v[tissue.moving_rows].copy()
        tissue.found = {name: links for name, links in tissue.found.items() if name in self.spec.voronoi}

    def remesh(self, tissue: Tissue) -> None:
        tissue.meshed_at = tissue.v[tissue.moving_rows].copy()
        tissue.found = {name: links for name, links in tissue.found.items() if name not in self.spec.voronoi}

    def links(self, tissue: Tissue, name: str) -> Links:
        if name == "everyone":
            return everyone(tissue.n)
        within = self.p[self.spec.reaches[name]]
        if name in self.spec.voronoi:
            return delaunay_pairs(tissue.meshed_at, self.periods, within, tissue.threads)
        shared = f"within {within!r}"
        if shared not in tissue.found:
            tissue.found[shared] = pairs_within(
                tissue.anchor, self.periods, within + tissue.skin, tissue.finder, tissue.threads
            )
        return tissue.found[shared]
