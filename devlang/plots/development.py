"""The pictures of a run, and which of them suits it."""

from typing import TYPE_CHECKING, Any

from devlang.diagnostics import fault
from devlang.plots import courses, kymographs, lineages, structure, tissues
from devlang.plots.canvas import Canvas, Painter, known, names_of, paint
from devlang.plots.recordings import Recording, recording_of

if TYPE_CHECKING:
    from devlang.simulation.result import Result

OF_A_RUN: dict[str, Painter] = {
    "time": courses.time_courses,
    "counts": courses.counts,
    "measures": courses.measures,
    "profile": courses.profiles,
    "spacetime": kymographs.spacetime,
    "tissue": tissues.tissue,
    "field": tissues.fields,
    "lineage": lineages.lineage,
}
OF_A_MODEL: dict[str, Painter] = {
    "circuit": structure.circuit,
    "matrix": structure.matrices,
    "grammar": structure.grammar,
}


def usual_kind(run: Recording, at_a_moment: bool) -> str:
    """The picture that suits a run's space. A film is of moments too."""
    if run.meshes:
        return "field"
    if run.space == "stretch" and run.states:
        return "profile"
    if len(run.axes) == 1 and not at_a_moment and len(run.times) > 1:
        return "spacetime"
    if run.space == "none" and not at_a_moment:
        return "time" if run.states else "counts"
    return "tissue"


def draw(result: Result | Recording, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
    if kind is not None and known(kind, OF_A_RUN | OF_A_MODEL, "kind of picture") in OF_A_MODEL:
        if isinstance(result, Recording):
            raise fault(None, f"the `{kind}` is a picture of a model, not of a saved run", "draw it from the model")
        return paint(OF_A_MODEL, kind, structure.Bound(result.model, result.setup.p), ax, options)
    run = result if isinstance(result, Recording) else recording_of(result)
    moves = options.get("animate") or (isinstance(ax, Canvas) and ax.frames > 1)
    usual = usual_kind(run, bool(moves) or "time" in options)
    if usual == "field" and options.get("show") and not set(names_of(options["show"])) <= run.meshes.keys():
        usual = "tissue"
    return paint(OF_A_RUN, kind or usual, run, ax, options)
