"""Writes a model of fixed population as SBML Level 3, unrolled over its objects."""

from collections.abc import Iterator

from devlang.diagnostics import Diagnostic, ModelError, Span
from devlang.extras import require
from devlang.ir.dependencies import Dependencies, acting, choosing
from devlang.ir.expressions import Draw
from devlang.ir.model import Model
from devlang.simulation.binding import Overrides, Variants
lazy from devlang.equations.system import deep_recursion
lazy from devlang.formats.sbml_export_document import document_text
lazy from devlang.simulation.snapshot import snapshot

MOST_OBJECTS = 20_000


def sbml_text(model: Model, set: Overrides | None = None, variant: Variants = None) -> str:
    """The SBML document. Raises `ModelError`, naming all that SBML cannot carry."""
    require("libsbml", "sbml", "writing SBML")
    refusals = [Diagnostic(span, f"SBML cannot carry {what}", cure) for span, what, cure in _uncarried(model)]
    if not model.start:
        refusals.append(Diagnostic(model.sources[0].path, "there are no objects to write", "add a `start`"))
    if refusals:
        raise ModelError(*refusals)

    start = snapshot(model, None, set, variant)
    if not 0 < start.tissue.n <= MOST_OBJECTS:
        message = f"this model has {start.tissue.n:,} objects, and SBML is written for 1 to {MOST_OBJECTS:,}"
        raise ModelError(Diagnostic(model.start[0].span, message, "change the population"))
    with deep_recursion():
        return document_text(model, start, set or {})


def _uncarried(model: Model) -> Iterator[tuple[Span, str, str]]:
    dependencies = Dependencies(model)
    for name, rule in model.rules.items():
        if rule.kind in ("birth", "death"):
            yield rule.span, f"the {rule.kind} `{name}`", "its population is fixed: export the model without this rule"
        elif rule.guards.hazard:
            yield rule.span, f"the hazard of `{name}`", "it has no chance: use `when`, `at` or `every`"
        elif any(isinstance(part, Draw) for part in dependencies.reached(*choosing(rule), *acting(rule))):
            yield rule.span, f"the random draw in `{name}`", "it has no chance: draw in `start` only"
        if rule.noise:
            yield rule.noise[0].span, f"the noise in `{name}`", "it has no chance: remove `noise`"
    for name, field in model.fields.items():
        yield field.span, f"the field `{name}`", "it has no mesh: make this a state, exchanged with `D`"
    for name, coupling in model.couplings.items():
        if coupling.voronoi:
            yield coupling.span, f"the Voronoi coupling `{name}`", "give the coupling a formula of `distance`"
