"""Wuensche's portraits: transient trees that fan out from the attractor cycle. Time runs inward, then clockwise."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from devlang.networks.states import StateSpace
from devlang.plots.canvas import Canvas, known
from devlang.plots.style import GENES, INK, MOST_VECTOR_MARKS
from devlang.plots.transitions import Forest
from devlang.runtime.arrays import Bools, Floats

MARKED = GENES[1]
_TREE, _LEAF = "#4d7ea8", "#1d4468"
_LABEL_POINTS = 6.5
_WIDEST = 14.0  # inches that labels may make a picture
_MOST_LABELS = 1000


def fanned(forest: Forest) -> Floats:
    """Each state's place in the unit disc, on a ring for its level.

    A state's pre-images share its wedge by their leaves, as far as the tangent to its ring allows (Eades 1992),
    so no two edges cross.
    """
    levels, after, roots = forest.levels, forest.after, forest.roots
    depth, count = int(levels.max()), len(levels)
    inner = (
        0.0 if roots == 1 else 1.0 if not depth else min(0.45, 0.1 + 0.035 * math.sqrt(roots), 1 / (depth + 1) + 0.1)
    )
    rings = inner + (1 - inner) * (np.arange(depth + 1) / max(depth, 1)) ** 0.8
    order = np.lexsort((after, levels))
    by_level = np.split(order, levels[order].searchsorted(np.arange(1, depth + 1)))[1:]
    leaves = np.zeros(count)
    for members in reversed(by_level):
        leaves[members] = np.maximum(leaves[members], 1)
        np.add.at(leaves, after[members], leaves[members])
    angles, wedges = np.zeros(count), np.zeros(count)
    shares = leaves[:roots] + max(leaves[:roots].mean(), 1) / 3
    wedges[:roots] = 2 * np.pi * shares / shares.sum()
    angles[:roots] = np.pi / 2 - (wedges[:roots].cumsum() - wedges[:roots] / 2 - wedges[0] / 2)
    for level, members in enumerate(by_level):
        parents, weights = after[members], leaves[members]
        span = wedges[parents]
        if rings[level]:
            span = np.minimum(0.96 * span, 1.9 * math.acos(rings[level] / rings[level + 1]))
        before = weights.cumsum() - weights
        middles = (before - before[parents.searchsorted(parents)] + weights / 2) / leaves[parents]
        angles[members], wedges[members] = angles[parents] + span * (middles - 0.5), span * weights / leaves[parents]
    return np.asarray(rings[levels, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _shelves(sizes: Floats) -> Floats:
    """The middle of each box's lower edge, in centred rows that waste the least of a page."""

    def packed(room: float) -> tuple[float, Floats]:
        feet, floor, first = np.zeros(sizes.shape), 0.0, 0
        while first < len(sizes):
            row = slice(first, first + max(1, int(sizes[first:, 0].cumsum().searchsorted(room, "right"))))
            widths, floor, first = sizes[row, 0], floor - sizes[row, 1].max(), row.stop
            feet[row, 0], feet[row, 1] = widths.cumsum() - widths / 2 - widths.sum() / 2, floor
        return max(room, -1.25 * floor), feet

    rooms = np.linspace(sizes[:, 0].max(), sizes[:, 0].sum() * 1.001, 120)
    return min(map(packed, rooms), key=lambda packing: packing[0])[1]


class Portrait:
    """Some forests side by side, the larger drawn larger. `labels` is "binary", "decimal" or None."""

    def __init__(self, forests: Sequence[Forest], space: StateSpace, labels: str | None) -> None:
        self.forests, self.states = forests, [state for forest in forests for state in forest.states]
        sizes = np.array([math.log(forest.size) for forest in forests])
        radii = np.maximum(np.exp(0.33 * (sizes - sizes.max())), 0.25)
        self.least_inches = min(3 + math.sqrt(len(self.states)) / 3, 5 if len(forests) == 1 else 8)
        self.caption = 0.33 * math.sqrt((radii**2).sum()) / self.least_inches  # a line's height
        fans = [radius * fanned(forest) for forest, radius in zip(forests, radii, strict=True)]
        # A cycle reaches as far on every side as its first state is from the centre.
        rings = np.array([[np.hypot(*fan[0])] for fan in fans])
        lows = np.minimum([fan.min(axis=0) for fan in fans], -rings) - np.array([1.2, 3.6]) * self.caption
        highs = np.maximum([fan.max(axis=0) for fan in fans], rings) + 1.2 * self.caption
        boxes = np.maximum(highs - lows, (6.5 * self.caption, 0))
        self.feet = _shelves(boxes)
        self.centres = self.feet - np.column_stack([(lows + highs)[:, 0] / 2, lows[:, 1]])
        self.low, self.high = (self.feet - boxes * (0.5, 0)).min(axis=0), (self.feet + boxes * (0.5, 1)).max(axis=0)
        self.places = np.concatenate([centre + fan for centre, fan in zip(self.centres, fans, strict=True)])
        self.firsts = np.cumsum([0, *(len(forest.states) for forest in forests)])
        self.is_root = np.concatenate([np.arange(len(f.states)) < f.roots for f in forests])
        self.after = np.concatenate([f.after + first for f, first in zip(forests, self.firsts, strict=False)])
        self.texts: list[str] = []
        if labels and known(labels, ("binary", "decimal"), "kind of labels") == "binary":
            self.texts = self.states
        elif labels:
            self.texts = [str(sum(map(int.__mul__, map(int, s), space.weights, strict=True))) for s in self.states]
        self.label_size = np.array([0.64 * max(map(len, self.texts), default=0) + 0.7, 1.6]) * _LABEL_POINTS / 72

    def inches(self) -> tuple[float, float]:
        """A size for the picture, at which its labels fit if any can."""
        extent = self.high - self.low
        scale = self.least_inches / extent.max()
        for larger in np.geomspace(scale, _WIDEST / extent.max(), 10) if 0 < len(self.texts) <= _MOST_LABELS else ():
            scale = larger
            if len(self._labelled(0.9 * scale)) == len(self.texts):
                break
        return float(scale * extent[0]), float(scale * extent[1])

    def draw(self, canvas: Canvas, ax: Axes, marked: Collection[str] = ()) -> None:
        """The steps from `marked` states stand out."""
        ax.set(xlim=(self.low[0], self.high[0]), ylim=(self.low[1], self.high[1]), aspect="equal")
        ax.set_axis_off()
        if self.texts:
            canvas.settle()
        scale = ax.get_position().width * canvas.figure.get_figwidth() / (self.high - self.low)[0]
        labelled = self._labelled(scale) if self.texts else {}
        for state, place in labelled.items():
            self.places[state] = place
        count, others = len(self.states), ~self.is_root
        stands_out = np.array([state in marked for state in self.states])
        fine, raster = float(np.clip(14 / math.sqrt(count), 0.22, 0.9)), count > 4 * MOST_VECTOR_MARKS
        for chosen, colour, width in ((others & ~stands_out, _TREE, fine), (others & stands_out, MARKED, 2 * fine)):
            # One line with gaps draws far faster than a line for each edge.
            ends = [self.places[chosen], self.places[self.after[chosen]], np.full((chosen.sum(), 2), np.nan)]
            ax.plot(*np.stack(ends, axis=1).reshape(-1, 2).T, color=colour, linewidth=width, rasterized=raster)
        ax.plot(*self.places[others].T, "o", color=_LEAF, markersize=3.6 * fine, markeredgewidth=0, rasterized=raster)
        for number, forest in enumerate(self.forests):
            self._draw_roots(ax, number, stands_out, scale)
            size = f"{forest.size:,}" if forest.size < 10**9 else f"10$^{{{math.log10(forest.size):.1f}}}$"
            lines = [f"{size} state{'s' * (forest.size > 1)}", *[f"period {forest.roots:,}"] * forest.cyclic]
            x, y = self.feet[number] + (0, 2.3 * self.caption)
            points = min(9.0, 0.8 * 72 * scale * self.caption)
            ax.text(x, y, "\n".join(lines), ha="center", va="top", fontsize=points, color=INK)
        if count < (total := sum(forest.size for forest in self.forests)):
            whole = f"{total:,}" if total < 10**15 else "the"
            canvas.note(f"Thinned: {count:,} of {whole} states are drawn, each with its whole path inward.")
        if self.texts:
            self._draw_labels(canvas, ax, stands_out, labelled)

    def _draw_roots(self, ax: Axes, number: int, stands_out: Bools, scale: float) -> None:
        forest, centre, first = self.forests[number], self.centres[number], self.firsts[number]
        offsets = (self.places[first : first + forest.roots] - centre) @ (1, 1j)
        colours = [MARKED if marked else INK for marked in stands_out[first : first + forest.roots]]
        ring = 72 * scale * abs(offsets[0])
        if forest.roots > 1:
            turns = np.angle(offsets / np.roll(offsets, -1)) % (2 * np.pi)
            arcs = offsets[:, None] * np.exp(-1j * turns[:, None] * np.linspace(0, 1, 25 if forest.roots < 50 else 3))
            points = centre + np.stack([arcs.real, arcs.imag], axis=-1)
            ax.add_collection(LineCollection(list(points), colors=colours, linewidths=1, zorder=3))
            longest, middle = int(turns.argmax()), arcs.shape[1] // 2
            if ring * turns[longest] > 14:
                head = (3, 0, math.degrees(np.angle(arcs[longest, middle])) + 180)
                ax.plot(*points[longest, middle], marker=head, markersize=6, color=colours[longest], mew=0, zorder=3)
        size = 5.0 if forest.roots == 1 else float(np.clip(2.5 * ring / forest.roots, 1, 4.5))
        x, y = self.places[first : first + forest.roots].T
        ax.scatter(x, y, s=size**2, c=colours, linewidths=0, zorder=4)

    def _labelled(self, scale: float) -> dict[int, Floats]:
        """The states whose labels fit, innermost first, and their places. A leaf may slide along its edge."""
        inward = np.concatenate([forest.levels for forest in self.forests]).argsort(kind="stable")
        is_leaf = np.bincount(self.after, minlength=len(self.states)) == 0
        kept, taken, room = dict[int, Floats](), np.empty((_MOST_LABELS, 2)), self.label_size / scale
        for state in inward[is_leaf[inward].argsort(kind="stable")][:_MOST_LABELS].tolist():
            shares = np.array([[1], [0.85], [0.7], [0.55], [0.4]] if is_leaf[state] else [[1]])
            tries = shares * self.places[state] + (1 - shares) * self.places[self.after[state]]
            if len(free := tries[(np.abs(taken[: len(kept), None] - tries) >= room).any(axis=2).all(axis=0)]):
                taken[len(kept)] = free[0]
                kept[state] = free[0]
        return kept

    def _draw_labels(self, canvas: Canvas, ax: Axes, stands_out: Bools, kept: Collection[int]) -> None:
        for state in kept:
            root, edge = self.is_root[state], MARKED if stands_out[state] else INK if self.is_root[state] else _TREE
            box = {"boxstyle": "round,pad=0.2", "fc": edge if root else "white", "ec": edge, "lw": 0.6}
            look: dict[str, Any] = {"ha": "center", "va": "center", "color": "white" if root else INK, "zorder": 5}
            x, y = self.places[state]
            ax.text(x, y, self.texts[state], fontsize=_LABEL_POINTS, bbox=box, clip_on=False, **look).set_in_layout(
                False
            )
        if len(kept) < len(self.states):
            canvas.note("Labels that would overlap are left out.")
