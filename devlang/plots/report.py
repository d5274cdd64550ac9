"""A model as one web page that needs nothing else, and as its equations in a notebook."""

import base64
import hashlib
import io
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import matplotlib
from markupsafe import Markup
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter

from devlang.diagnostics import fault, listing
from devlang.plots import development
from devlang.plots.canvas import Canvas
from devlang.plots.files import Drawable, film_frames, snapshot
from devlang.plots.mathml import mathml
from devlang.plots.models import run_for_pictures
from devlang.plots.networks import QUICK_FIELD
from devlang.plots.recordings import recording_of
from devlang.plots.structure import Bound, circuit_diagram, tables
from devlang.plots.style import SETTINGS
from devlang.simulation.binding import variant_names
from devlang.simulation.emitting import sections
from devlang.simulation.provenance import provenance
from devlang.syntax.highlight import DevlangLexer

if TYPE_CHECKING:
    from devlang.model import Model
    from devlang.simulation.result import Result

_MOST_FRAMES, _DPI = 61, 144
_MOST_CONSTANTS_TYPESET = 2000
_OPTIONS = ("set", "variant", "backend", "seed", "until", "rtol", "atol", "threads", "progress")
_ABSOLUTE_FOLDER = re.compile(r'["“](?:/|\\\\|[A-Za-z]:)[^"”\n]*(?<=[/\\])')
_CAPTIONS = {
    "time": "Time courses",
    "counts": "Objects of each type",
    "measures": "Measures",
    "profile": "Profiles along the axis",
    "spacetime": "Space and time",
    "tissue": "The tissue",
    "field": "Diffusing fields",
    "lineage": "Lineage",
    "circuit": "The circuit",
    "matrix": "Connection matrices",
    "grammar": "The grammar",
}
_NETWORK_CAPTIONS = {
    "field": "basin of attraction field",
    "spacetime": "space-time pattern",
    "wiring": "wiring",
    "derrida": "Derrida curve",
}


class Picture(NamedTuple):
    """`frames` are `data:` addresses, one for each of the `times`, or one alone for a still."""

    caption: str
    width: int
    frames: list[str]
    times: list[str]


def _template_text(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _render(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template_text),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["mathml"] = mathml
    return environment.get_template(name).render(values)


def _address(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "webp", lossless=True, method=1, quality=20)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def _picture(subject: Drawable, kind: str, caption: str, moves: bool = False, **options: Any) -> Picture:
    canvas = Canvas(frames=_MOST_FRAMES if moves else 1)
    with matplotlib.rc_context(SETTINGS):
        subject.plot(kind, ax=canvas, **options)
        width = canvas.figure.get_figwidth()
        dpi = min(_DPI, 2400 / canvas.figure.get_size_inches().max())
        if moves and canvas.film:
            times = [f"{time:g}" for time in canvas.film.times]
            return Picture(caption, round(100 * width), [*map(_address, film_frames(canvas, dpi))], times)
        canvas.settle()
        return Picture(caption, round(100 * width), [_address(snapshot(canvas, dpi))], [])


def _run_pictures(result: Result) -> Iterator[Picture]:
    run, rules = recording_of(result), result.model.rules.values()
    moving = development.usual_kind(run, at_a_moment=True)
    for kind in dict.fromkeys([moving, *["tissue"] * (moving == "field")]):
        yield _picture(result, kind, _CAPTIONS[kind], moves=True)
    counts_change = any(r.discrete and [output.keeps_type for output in r.outputs] != [True] for r in rules)
    suits = {
        "profile": run.states and len(run.axes) == 1 and run.data,
        "spacetime": len(run.axes) == 1 and len(run.times) > 1,
        "time": run.states,
        "measures": run.measures,
        "counts": counts_change,
        "lineage": counts_change,
    }
    yield from (_picture(result, kind, _CAPTIONS[kind]) for kind, suitable in suits.items() if suitable)


def _model_pictures(model: Model, binding: dict[str, Any]) -> Iterator[Picture]:
    links = circuit_diagram(Bound(model.ir, model.parameters(**binding))).links
    suits = {"grammar": model.ir.rules, "circuit": links, "matrix": tables(model.ir)}
    yield from (_picture(model, kind, _CAPTIONS[kind], **binding) for kind, suitable in suits.items() if suitable)
    for name in model.ir.networks:
        network = model.network(name, **binding)
        for kind, caption in _NETWORK_CAPTIONS.items():
            if kind != "field" or network.space.size <= QUICK_FIELD:
                yield _picture(network, kind, f"Network {name}: {caption}")


def _equations(model: Model, **binding: Any) -> dict[str, Any]:
    too_many = len(model.ir.definitions) > _MOST_CONSTANTS_TYPESET
    shown = [] if too_many else sections(model.ir, binding.get("set"), binding.get("variant"))
    return {"sections": shown, "too_many": too_many}


def model_html(model: Model) -> str:
    """The equations, for a notebook."""
    return _render("notebook.html.jinja", networks=model.ir.networks, **_equations(model))


def report_html(model: Model, **options: Any) -> str:
    """The options are those of `simulate`. `until` shortens the pictured run, and not those of the expectations."""
    for name in options.keys() - set(_OPTIONS):
        raise fault(None, f"a report has no option `{name}`", f"it takes {listing(_OPTIONS)}")
    ir, binding = model.ir, {name: options.get(name) for name in ("set", "variant")}
    result = run_for_pictures(model, [], True, options) if ir.start else None
    testing = {name: value for name, value in options.items() if name not in ("until", "threads")}
    about = provenance(ir, ir.run.seed, binding["set"] or {}, variant_names(binding["variant"]))
    if result:
        settings = result.setup.settings
        about = result.provenance | {"until": result.end, "rtol": settings.rtol, "atol": settings.atol}
    formatter, script = HtmlFormatter(linenos="inline", cssclass="source"), _template_text("slider.js")
    return _render(
        "report.html.jinja",
        title=Path(model.path).stem.strip("<>"),
        pictures=[*(_run_pictures(result) if result else ()), *_model_pictures(model, binding)],
        verdicts=model.test(**testing) if ir.expectations else [],
        parameters=model.parameters(**binding),
        written=model.parameters(),
        sources=[
            (
                Path(s.path).name,
                Markup(highlight(_ABSOLUTE_FOLDER.sub(r'"…/', s.text), DevlangLexer(stripnl=False), formatter)),
            )
            for s in ir.sources
        ],
        source_style=Markup(formatter.get_style_defs(".source")),
        about=about,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **_equations(model, **binding),
    )
