"""Pictures as files: stills, GIF films, and graphs."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import matplotlib
import numpy as np
from PIL import Image

from devlang.diagnostics import fault, listing
from devlang.plots.canvas import FRAMES_A_SECOND, Canvas
from devlang.plots.style import SETTINGS
from devlang.plots.suffixes import GRAPHS, picture_suffix
from devlang.runtime.files import replacing
lazy from devlang.formats.graphs import write_dot, write_graphml

_MOST_FRAMES = 101
_MOST_PIXELS = 100_000_000
_NO_DATE: dict[str, dict[str, None]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


class Drawable(Protocol):
    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any: ...


def save_picture(
    subject: Drawable, path: str | Path, kind: str | None = None, *, dpi: float | None = None, **options: Any
) -> None:
    """Write what `subject.plot(kind, **options)` draws, in the format that the suffix names."""
    suffix = picture_suffix(path)
    canvas = Canvas(frames=_MOST_FRAMES if suffix == ".gif" else 1)
    with replacing(path) as temporary, matplotlib.rc_context(SETTINGS):
        subject.plot(kind, ax=canvas, **options)
        dpi = (100 if suffix == ".gif" else 200) if dpi is None else dpi
        most = (_MOST_PIXELS / canvas.figure.get_size_inches().prod()) ** 0.5
        if not 20 <= dpi <= most:
            raise fault(None, f"this picture cannot have {dpi:g} dots per inch", f"choose from 20 to {int(most)}")
        if suffix in GRAPHS:
            _write_graph(canvas, temporary, suffix)
        elif suffix == ".gif":
            first, *others = (frame.quantize(dither=Image.Dither.NONE) for frame in film_frames(canvas, dpi))
            waits = [1000 // FRAMES_A_SECOND] * len(others) + [1000]
            first.save(temporary, "gif", save_all=True, append_images=others, duration=waits if others else 0, loop=0)
        else:
            picture = io.BytesIO()  # matplotlib's PDF writer hides a failed write behind a fault of its own
            canvas.figure.savefig(
                picture, format=suffix[1:], dpi=dpi, bbox_inches="tight", metadata=_NO_DATE.get(suffix)
            )
            temporary.write_bytes(picture.getvalue())


def _write_graph(canvas: Canvas, path: Path, suffix: str) -> None:

    if canvas.graph is None:
        kinds = ("field", "basin", "subtree", "wiring", "circuit", "lineage")
        raise fault(None, "this picture is not of a graph", f"`{suffix}` is for the kinds {listing(kinds)}")
    (write_graphml if suffix == ".graphml" else write_dot)(canvas.graph(), path)


def snapshot(canvas: Canvas, dpi: float) -> Image.Image:
    """The picture as it now stands."""
    canvas.figure.set_dpi(dpi)
    surface: Any = canvas.figure.canvas
    surface.draw()
    return Image.fromarray(np.asarray(surface.buffer_rgba())).convert("RGB")


def film_frames(canvas: Canvas, dpi: float) -> Iterator[Image.Image]:
    film = canvas.filmed()
    for number in range(len(film.times)):
        film.show(number)
        yield snapshot(canvas, dpi)
