"""Pictures of a discrete network, and of what was computed from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator

from devlang.diagnostics import fault
from devlang.networks.backward import Subtree
from devlang.networks.derrida import Derrida
from devlang.networks.field import Basin, Field
from devlang.networks.learning import Learning
from devlang.networks.network import Network
from devlang.networks.summaries import counted
from devlang.networks.tables import Rule
from devlang.plots.canvas import Canvas, Painter, dot, paint, stroke
from devlang.plots.diagrams import Diagram, Link, name_ticks, signed_graph
from devlang.plots.portraits import MARKED, Portrait
from devlang.plots.style import GENES, GREY, INK, PALE, gene_palette, label
from devlang.plots.transitions import MOST_DRAWN, Forest, basin_forest, field_forests, state_graph, subtree_forest

QUICK_FIELD = 2**24  # states: a larger network is not drawn as its field unless that is asked for
_MOST_STEPS, _MOST_MARKS = 100_000, 30_000_000
_MOST_BASINS = 40
_MOST_LABELLED_UNASKED = 64


def draw(subject: Any, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
    """Draw a network, field, basin, subtree, Derrida curve or learning; by default, as what it is."""
    if isinstance(subject, Network):
        default = "field" if subject.space.size <= QUICK_FIELD else "spacetime"
        default = "basin" if default == "field" and "state" in options else default
    else:
        default = {Field: "field", Basin: "basin", Subtree: "subtree", Derrida: "derrida"}.get(
            type(subject), "learning"
        )
    painters = PAINTERS | ({"learning": learning} if isinstance(subject, Learning) else {})
    return paint(painters, kind or default, subject, ax, options)


def _network(subject: Any) -> Network:
    return subject if isinstance(subject, Network) else subject.network


def _largest(canvas: Canvas, found: Field, most: int) -> list[Forest]:
    if len(found) > _MOST_BASINS:
        canvas.note(f"The {_MOST_BASINS} largest of {len(found):,} basins are drawn.")
    return field_forests(found, range(min(len(found), _MOST_BASINS)), most)


def _portray(canvas: Canvas, subject: Field | Basin | Subtree, forests: list[Forest], labels: str | None) -> None:
    portrait = Portrait(forests, subject.network.space, labels)
    portrait.draw(canvas, canvas.axes(*portrait.inches()))
    canvas.graph = lambda: state_graph(subject)


def field(canvas: Canvas, subject: Any, *, labels: str | None = None, most: int = MOST_DRAWN) -> None:
    found = subject if isinstance(subject, Field) else _network(subject).basins()
    _portray(canvas, found, _largest(canvas, found, most), labels)


def basin(
    canvas: Canvas, subject: Any, *, state: str | None = None, labels: str | None = None, most: int = MOST_DRAWN
) -> None:
    """The basin of `state`, or else the largest."""
    if isinstance(subject, Basin) and state is None:
        found = subject
    elif isinstance(subject, Field):
        found = subject[0] if state is None else subject.basin_of(state)
    else:
        found = _network(subject).basins()[0] if state is None else _network(subject).basin(state)
    _portray(canvas, found, [basin_forest(found, most)], labels)


def subtree(
    canvas: Canvas,
    subject: Any,
    *,
    state: str | None = None,
    depth: int | None = None,
    labels: str | None = None,
    most: int = MOST_DRAWN,
) -> None:
    if state is None and not isinstance(subject, Subtree):
        raise fault(None, "a subtree is all that flows into one state", "name it with `--state`")
    as_it_is = state is None and depth is None
    found = subject if as_it_is else _network(subject).subtree(subject.state if state is None else state, depth)
    _portray(canvas, found, [subtree_forest(found, most)], labels)
    canvas.all_axes[0].set_title(f"subtree of {label(found.state)}")


def learning(canvas: Canvas, learnt: Learning, *, labels: str | None = None, most: int = MOST_DRAWN) -> None:
    """The field before and after, with the steps that changed standing out."""
    space = learnt.network.space
    labels = labels or ("decimal" if space.size <= _MOST_LABELLED_UNASKED else None)
    portraits = [Portrait(_largest(canvas, n.basins(), most), space, labels) for n in (learnt.before, learnt.network)]
    width, height = np.max([portrait.inches() for portrait in portraits], axis=0)
    panels = canvas.panels(2, width, height + 0.3, across=2 if width < 1.3 * height else 1)
    canvas.legend({"a step that changed": stroke(color=MARKED)})
    for ax, portrait, title in zip(panels, portraits, ("before", "after"), strict=True):
        values = space.parse(*portrait.states)
        changed = (learnt.before.step(values) != learnt.network.step(values)).any(axis=1)
        ax.set_title(f"{title} learning")
        portrait.draw(canvas, ax, set(space.texts(values[changed])))


def spacetime(
    canvas: Canvas, subject: Any, *, state: str | None = None, steps: int | None = None, seed: int = 0
) -> None:
    """The nodes across and the steps downward, from `state` or a random one."""
    network = _network(subject)
    space, count = network.space, len(network.nodes)
    if steps is not None and steps > (most := min(_MOST_STEPS, _MOST_MARKS // count)):
        cure = "ask for fewer; to see a later stretch, start from a state that `devlang trace` gives"
        raise fault(None, f"a picture of this network has at most {most:,} steps", cure)
    if state is None:
        state = space.texts(space.random(1, seed))[0]
        canvas.note(f"From a random state, seed {seed}.")
    values = space.parse(*network.trace(state, int(np.clip(count, 30, 300)) if steps is None else steps))
    named, levels = count <= 60, max(space.levels)
    names_height = 0.07 * max(len(label(name)) for name in network.names) * named
    ax = canvas.axes(float(np.clip(0.15 * count + 0.8, 2.5, 9.5 if named else 6)), 4.8 + names_height)
    greys = colormaps["Greys"].resampled(levels)
    ax.imshow(values, cmap=greys, vmin=-0.5, vmax=levels - 0.5, aspect="auto", interpolation="antialiased")
    if named:
        name_ticks(ax.xaxis, network.names)
        ax.tick_params("x", labelrotation=90)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[:].set(visible=True, linewidth=0.5)
    canvas.name_axes("node", "step")
    canvas.legend({str(k): dot(INK, marker="s", markerfacecolor=greys(k), mew=0.5) for k in range(levels)})


def wiring(canvas: Canvas, subject: Any) -> None:
    """A wire's sign says whether raising its source can only raise, or only lower, its target."""
    network = _network(subject)
    links = [
        Link(source, target, sign)
        for target, node in enumerate(network.nodes)
        if not node.is_input
        for source, sign in _signs(network, target).items()
    ]
    genes = gene_palette(network.origin.model) if network.origin else None
    colours = [genes[name] if genes and name in genes.places else PALE for name in network.names]
    signed_graph(canvas, Diagram(network.names, colours, [node.is_input for node in network.nodes], links))


def _signs(network: Network, target: int) -> Mapping[int, str]:
    node, levels = network.nodes[target], network.space.levels
    sources, table = list(dict.fromkeys(node.wiring)), Rule(node, levels).table()
    if table is None or not sources:
        return dict.fromkeys(sources, "?")
    outputs = np.frombuffer(table.entries, np.int8).reshape([levels[wire] for wire in node.wiring])
    # A source that is wired twice has the same value on both wires.
    outputs = np.einsum(outputs, [sources.index(wire) for wire in node.wiring], list(range(len(sources))))
    changes = (np.diff(outputs, axis=axis) for axis in range(len(sources)))
    signs = {(True, False): "+", (False, True): "-"}
    return {s: signs.get((c.max() > 0, c.min() < 0), "?") for s, c in zip(sources, changes, strict=True)}


def derrida(canvas: Canvas, subject: Any, *, seed: int = 0) -> None:
    curve = subject if isinstance(subject, Derrida) else _network(subject).derrida(seed=seed)
    count, ax = len(curve.network.nodes), canvas.axes(3.8, 3.8)
    entries = {
        "this network": ax.plot(curve.distances, curve.after, ".-" if count <= 40 else "-", color=GENES[0])[0],
        "no change": ax.plot([0, count], [0, count], "--", color=GREY, linewidth=0.8)[0],
    }
    ax.set(xlim=(0, count), ylim=(0, count), aspect="equal")
    ax.set_title(f"{counted(count, 'node')}, average sensitivity {curve.sensitivity:.3g}")
    ax.locator_params(integer=True)
    canvas.name_axes("nodes that differ", "nodes that differ after one step")
    canvas.legend(entries)
    if not curve.exact:
        canvas.note("Estimated from random states.")


PAINTERS: dict[str, Painter] = {
    "field": field, "basin": basin, "subtree": subtree, "spacetime": spacetime, "wiring": wiring, "derrida": derrida,
}  # fmt: skip
