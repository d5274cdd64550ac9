"""The lineage tree: a line for each object's life, coloured by its type."""

from typing import Any

import numpy as np
lazy import networkx as nx

from devlang.diagnostics import fault
from devlang.plots.canvas import Canvas, dot, stroke
from devlang.plots.recordings import History, Recording
from devlang.plots.style import GREY, INK, MOST_VECTOR_MARKS

_MOST_OBJECTS = 5000
_READABLE_ROWS = 300
_MOST_LABELLED = 40


class _Family:
    """The events up to `end`, replayed. A stage is the part of a life that is spent as one type."""

    def __init__(self, history: History, roots: int, end: float) -> None:
        self.roots, self.labels = list(range(roots)), {root: f"L{root}" for root in range(roots)}
        self.children: dict[int, list[int]] = {}
        self.stages = {root: [(0.0, kind)] for root, kind in enumerate(history.kinds[:roots].tolist())}
        self.ends = dict.fromkeys(self.roots, end)
        self.dead: list[int] = []
        events, rows = history.events, slice(int(history.events.time.searchsorted(end, "right")))
        columns = (events.time, events.id, events.output, events.new_id, events.new_kind)
        for time, subject, output, new, kind in zip(*(column[rows].tolist() for column in columns), strict=True):
            if subject not in self.stages:
                continue
            if new == subject:
                self.stages[subject] += [(time, kind)] * (kind != self.stages[subject][-1][1])
                continue
            self.ends[subject] = time
            if new < 0:
                self.dead.append(subject)
            else:
                self.children.setdefault(subject, []).append(new)
                self.stages[new], self.ends[new] = [(time, kind)], end
                self.labels[new] = f"{self.labels[subject]}.{output}"

    def leaves(self) -> list[int]:
        found, pending = [], self.roots[::-1]
        while pending:
            member = pending.pop()
            found += [member] * (member not in self.children)
            pending += self.children.get(member, [])[::-1]
        return found

    def graph(self, types: list[str]) -> nx.DiGraph[Any]:

        graph: nx.DiGraph[Any] = nx.DiGraph()
        for member, stages in self.stages.items():
            graph.add_node(self.labels[member], type=types[stages[-1][1]], born=stages[0][0], ended=self.ends[member])
        graph.add_edges_from((self.labels[p], self.labels[c]) for p, brood in self.children.items() for c in brood)
        return graph


def lineage(canvas: Canvas, run: Recording, *, time: float | None = None) -> None:
    if run.history is None:
        raise fault(None, "a lineage needs the run's events, which were not kept", "draw it from the model")
    history = run.history()
    events = history.events
    whole = end = history.end if time is None else min(time, history.end)
    births = events.time[(events.new_id != events.id) & (events.new_id >= 0)]
    founders = max(len(history.kinds), 1)
    roots = min(len(history.kinds), max(1, int(_READABLE_ROWS / (1 + len(births) / 2 / founders))))
    if roots < len(history.kinds):
        canvas.note(f"The first {roots:,} of {founders:,} start objects are drawn.")
    if len(births) > (most := _MOST_OBJECTS * founders // max(roots, 1)) and births[most] < end:
        end = float(births[most])
        canvas.note(f"Drawn up to time {end:.4g}, after which there are too many objects.")
    canvas.graph = lambda: _Family(history, len(history.kinds), whole).graph(list(run.types))
    family = _Family(history, roots, end)
    leaves = family.leaves()
    rows = {leaf: float(row) for row, leaf in enumerate(leaves)}
    forks: list[tuple[float, float]] = []
    for parent in sorted(family.children, reverse=True):
        first, last = (rows[family.children[parent][k]] for k in (0, -1))
        rows[parent] = (first + last) / 2
        forks += [(family.ends[parent], first), (family.ends[parent], last), (np.nan, np.nan)]
    lives: dict[int, list[tuple[float, float]]] = {}
    for member, stages in family.stages.items():
        for (start, kind), stop in zip(stages, [*(t for t, _ in stages[1:]), family.ends[member]], strict=True):
            lives.setdefault(kind, []).extend([(start, rows[member]), (stop, rows[member]), (np.nan, np.nan)])
    ax = canvas.axes(6, float(np.clip(0.9 + 0.15 * len(leaves), 2, 6.5)))
    width, raster = float(np.clip(200 / max(len(leaves), 1), 0.3, 2.5)), len(leaves) > MOST_VECTOR_MARKS
    ax.plot(*np.reshape(forks, (-1, 2)).T, color=GREY, linewidth=min(width, 0.7), rasterized=raster)
    entries = {}
    for kind, points in sorted(lives.items()):
        colour = run.type_colours[run.types[kind]]
        ax.plot(*np.array(points).T, color=colour, linewidth=width, solid_capstyle="butt", rasterized=raster)
        entries[run.types[kind]] = stroke(color=colour, linewidth=2.5)
    if family.dead:
        places = np.array([(family.ends[member], rows[member]) for member in family.dead])
        ax.plot(*places.T, "x", color=INK, markersize=1 + 1.6 * width, mew=min(width, 0.8), rasterized=raster)
        entries["death"] = dot(INK, marker="x")
    labelled = leaves if len(leaves) <= _MOST_LABELLED and all(len(family.labels[k]) < 30 for k in leaves) else []
    ax.set_yticks(range(len(labelled)), [family.labels[leaf] for leaf in labelled], fontsize=7)
    ax.tick_params("y", length=0, labelleft=False, labelright=True)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(1.01 * len(leaves), -1 - 0.01 * len(leaves))
    ax.margins(x=0.01)
    canvas.name_axes("time", "lineage")
    if entries:
        canvas.legend(entries)
