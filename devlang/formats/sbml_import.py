"""Reads an SBML model of reactions, rules and events as a type with its rules."""

import re
from pathlib import Path
from typing import Any

lazy import libsbml

from devlang.check.model import check
from devlang.diagnostics import Diagnostic, ModelError, Source, fault, read_source
from devlang.extras import require
from devlang.syntax.formatter import format_source
lazy from devlang.formats.sbml_import_model import Translation

MOST_BYTES = 200 * 10**6


def dvl_text(path: str | Path) -> str:
    """The model as formatted devlang. Raises `ModelError`, naming all that cannot be carried over."""
    require("libsbml", "sbml", "reading SBML")

    document = libsbml.readSBMLFromString(read_source(path, MOST_BYTES).text)
    errors = [document.getError(k) for k in range(document.getNumErrors())]
    # libSBML reads on past what it does not know, and leaves that out.
    broken = [e for e in errors if (e.isError() or e.isFatal()) and not _harmless(e)]
    if broken or document.getModel() is None:
        place = f"{path}:{broken[0].getLine()}:{broken[0].getColumn() + 1}" if broken else str(path)
        reason = " ".join(broken[0].getMessage().strip().split("\n")[-1].split()) if broken else "It has no <model>."
        raise fault(place, f"this is not a valid SBML model: {reason}", "correct it, or export it again")
    try:
        text = Translation(document, str(path)).text()
    except RecursionError:
        raise fault(str(path), "a formula here is nested too deep", "name its parts with assignment rules") from None
    source = Source(f"{path} (as devlang)", format_source(Source(str(path), text)))
    try:
        check(source)
    except ModelError as error:
        summary = Diagnostic(str(path), "devlang cannot run this model", "the reasons follow")
        raise ModelError(summary, *error.diagnostics) from None
    return source.text


def _harmless(error: Any) -> bool:
    """Whether a fault loses no mathematics: it is in annotations or notes, the order of lists, or a spare label."""
    by_rule = error.getErrorId() in (*range(10401, 10405), *range(10801, 10806), 20202)
    return by_rule or bool(re.search("Attribute '(id|name)' is not part of", error.getMessage()))
