"""Where a picture goes, and how a call is matched to the function that paints it."""

import inspect
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
lazy from matplotlib import pyplot
lazy from matplotlib.animation import FuncAnimation

from devlang.diagnostics import fault, listing, suggestion
from devlang.plots.style import GREY, SETTINGS, label, plain
from devlang.runtime.arrays import Floats

if TYPE_CHECKING:
    import networkx as nx

FRAMES_A_SECOND = 10
Painter = Callable[..., None]


class Film(NamedTuple):
    """`show(k)` changes the picture to that of `times[k]`."""

    times: Floats
    show: Callable[[int], None]


class Canvas:
    """The caller's axes, or else a new figure, which pyplot knows of if it is `managed`.

    A picture that can move leaves a `film` of up to `frames` moments, and one of a graph leaves its `graph`.
    """

    def __init__(self, ax: Axes | None = None, *, managed: bool = False, frames: int = 1) -> None:
        self.given, self.managed, self.frames = ax, managed, frames
        self.all_axes: list[Axes] = []
        self._columns = 1
        self.notes: list[str] = []
        self.film: Film | None = None
        self.graph: Callable[[], nx.DiGraph[Any]] | None = None

    @property
    def figure(self) -> Figure:
        figure = self.all_axes[0].figure.figure
        assert isinstance(figure, Figure)
        return figure

    def axes(self, width: float = 5.5, height: float = 3.5) -> Axes:
        return self.panels(1, width, height)[0]

    def panels(self, count: int, width: float, height: float, across: int = 3, **sharing: bool) -> list[Axes]:
        """Axes in rows, each of this many inches where the figure is new."""
        columns = math.ceil(count / math.ceil(count / across))
        rows = math.ceil(count / columns)
        if self.given is not None and count == 1:
            self.all_axes = [self.given]
            return self.all_axes
        if self.given is None:
            figure = self._new_figure(columns * width, rows * height)
            figure.set_layout_engine("constrained", wspace=0.06, hspace=0.04)
            self.all_axes = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
        else:
            self.given.set_axis_off()
            places = ((k % columns / columns, 1 - (k // columns + 0.88) / rows) for k in range(count))
            self.all_axes = [self.given.inset_axes((x, y, 0.72 / columns, 0.72 / rows)) for x, y in places]
        for number, ax in enumerate(self.all_axes[1:], 1):
            if sharing.get("x"):
                ax.sharex(self.all_axes[0])
            if sharing.get("y"):
                ax.sharey(self.all_axes[0])
                ax.tick_params(labelleft=number % columns == 0)
        self._columns = columns
        return self.all_axes

    def _new_figure(self, width: float, height: float) -> Figure:
        if self.managed:
            return pyplot.figure(figsize=(width, height))
        figure = Figure(figsize=(width, height))
        FigureCanvasAgg(figure)
        return figure

    def name_axes(self, x: str, y: str | None) -> None:
        """Along the bottom and the left of the panels."""
        count, columns = len(self.all_axes), self._columns
        for number, ax in enumerate(self.all_axes):
            if number >= count - columns:
                ax.set_xlabel(label(x))
            if y and number % columns == 0:
                ax.set_ylabel(label(y))

    def legend(self, entries: Mapping[str, Artist]) -> None:
        """Beside the panels, where it hides nothing. A new figure is widened for it."""
        options: dict[str, Any] = {"ncols": math.ceil(len(entries) / max(6, int(4.5 * self.figure.get_figheight())))}
        handles, blanks = list(entries.values()), ["name"] * len(entries)
        if self.given is None:
            legend = self.figure.legend(handles, blanks, loc="outside right center", **options)
        else:
            legend = self.given.legend(handles, blanks, loc="center left", bbox_to_anchor=(1, 0.5), **options)
        # matplotlib would drop a name that starts with an underscore.
        for text, name in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label(name))
        if self.given is None:
            self.figure.set_figwidth(self.figure.get_figwidth() + legend.get_window_extent().width / self.figure.dpi)

    def colour_bar(self, ax: Axes, colours: ScalarMappable, name: str) -> None:
        bar = self.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label(name))
        bar.ax.spines["outline"].set_linewidth(0.5)

    def note(self, text: str) -> None:
        """Say under the picture what it leaves out."""
        if text not in self.notes:
            self.notes.append(text)

    def finish(self) -> None:
        if not self.notes:
            return
        share = self.given.get_position().width if self.given else 1
        lines = textwrap.wrap(" ".join(self.notes), max(20, int(17 * share * self.figure.get_figwidth())))
        text = "\n".join(map(plain, lines))
        look: dict[str, Any] = {"fontsize": 7.5, "color": GREY}
        if self.given:
            below = self.given.xaxis.label if self.given.axison else self.given
            drop = -4 if len(self.all_axes) == 1 else -20
            self.given.annotate(text, (0.5, 0), (0, drop), below, "offset points", ha="center", va="top", **look)
        else:
            self.figure.set_figheight(self.figure.get_figheight() + 0.14 * len(lines))
            self.figure.supxlabel(text, **look)

    def settle(self) -> None:
        """Lay the figure out. Axes of a fixed shape take several passes to bring their labels onto the page."""
        for _ in range(8):
            self.figure.draw_without_rendering()
            used = self.figure.get_tightbbox()
            if self.figure.bbox_inches.count_contains(used.padded(-1e-3).corners()) == 4:
                break

    def filmed(self) -> Film:
        """The film, with the layout held still."""
        if self.film is None:
            raise fault(None, "this kind of picture does not move", "choose the kind `tissue`, `profile` or `field`")
        self.settle()
        self.figure.set_layout_engine("none")
        return self.film

    def animation(self) -> FuncAnimation:

        film = self.filmed()

        def advance(frame: int) -> list[Artist]:
            film.show(frame)
            return []

        return FuncAnimation(self.figure, advance, len(film.times), interval=1000 / FRAMES_A_SECOND)


def paint(painters: Mapping[str, Painter], kind: str, subject: object, ax: Any, options: Mapping[str, Any]) -> Any:
    """Call a kind's painter with a canvas, its subject and the options. Gives the axes, or the animation."""
    known(kind, painters, "kind of picture")
    options = dict(options)
    moves = options.pop("animate", False)
    if not isinstance(ax, Canvas | Axes | None):
        raise fault(None, "`ax` is not one of matplotlib's axes", "pass one, as `pyplot.subplots()` makes them")
    canvas = ax if isinstance(ax, Canvas) else Canvas(ax, managed=True, frames=100 if moves else 1)
    accepted = list(inspect.signature(painters[kind]).parameters)[2:]
    for name in options.keys() - set(accepted):
        cure = f"it takes {listing(accepted)}" if accepted else "it takes none"
        raise fault(None, f"the `{kind}` picture has no option `{name}`", suggestion(name, accepted, cure))
    with matplotlib.rc_context(SETTINGS):
        painters[kind](canvas, subject, **options)
        canvas.finish()
        return canvas.animation() if moves else canvas.given or canvas.all_axes[0]


def known(name: str, choices: Iterable[str], what: str) -> str:
    """`name`, if it is one of the choices."""
    listed = list(choices)
    if name not in listed:
        cure = suggestion(str(name), listed, f"choose {listing(listed, 'or', 20)}" if listed else "there are none")
        raise fault(None, f"there is no {what} `{name}` here", cure)
    return name


def names_of(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def dot(colour: str, **look: Any) -> Line2D:
    """A legend's sample of a mark."""
    return stroke(**({"color": colour, "marker": "o", "linestyle": "", "markersize": 6} | look))


def stroke(**look: Any) -> Line2D:
    """A legend's sample of a line."""
    return Line2D([], [], **look)
