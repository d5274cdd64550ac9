"""Converts between `.dvl`, `.bnet` and SBML."""

from pathlib import Path

from devlang.check.model import check
from devlang.check.overrides import GivenOverrides, overrides_of
from devlang.diagnostics import fault, listing, read_source
from devlang.formats.logical import MOST_BYTES, read_logical
from devlang.formats.sbml_qual import is_qual, plain_id
from devlang.ir.model import Model
from devlang.runtime.files import write_text
from devlang.simulation.binding import Overrides, Variants
from devlang.simulation.destinations import check_destinations
from devlang.syntax import parser
lazy from devlang.formats.logical_writers import network_file
lazy from devlang.formats.sbml_export import sbml_text
lazy from devlang.formats.sbml_import import dvl_text
lazy from devlang.simulation.networks import network_of

SUFFIXES = (".dvl", ".bnet", ".sbml", ".xml")


def convert(
    source: str | Path,
    target: str | Path,
    *,
    network: str | None = None,
    set: GivenOverrides | None = None,
    variant: Variants = None,
) -> list[str]:
    """Write a model in the format that the target's suffix names, and return notes on what that changed.

    A model that has both types and networks goes to SBML as reactions, unless a `network` is named.
    """
    source, target, changes = Path(source), Path(target), overrides_of(set)
    for path in (source, target):
        if path.suffix.lower() not in SUFFIXES:
            raise fault(str(path), "the suffix names no format", f"use {listing(SUFFIXES, 'or')}")
    kinds = [format_of(source), format_of(target)]
    if target.exists() and source.exists() and target.samefile(source):
        raise fault(str(target), "this would overwrite the file that is being converted", "write to another path")
    if kinds[0] == ".sbml" and not is_qual(read_source(source, MOST_BYTES)):
        if kinds[1] != ".dvl" or network or changes or variant:
            raise fault(
                str(source), "this is not a logical model", "convert it to `.dvl` as it is, and go on from that"
            )
        write_text(target, dvl_text(source))
        return []
    model = check(read_source(source, parser.MOST_BYTES)) if kinds[0] == ".dvl" else read_logical(source)
    check_destinations(model, {"converted model": target})
    return write_converted(model, target, network, changes, variant)


def format_of(path: str | Path) -> str:
    """`.bnet`, `.sbml` or, for any other suffix, `.dvl`."""
    return {".bnet": ".bnet", ".sbml": ".sbml", ".xml": ".sbml"}.get(Path(path).suffix.lower(), ".dvl")


def write_converted(
    model: Model, target: Path, network: str | None = None, set: Overrides | None = None, variant: Variants = None
) -> list[str]:
    """As `convert`, for a model that has been read."""
    if format_of(target) == ".sbml" and model.types and network is None:
        write_text(target, sbml_text(model, set=set, variant=variant))
        return []

    bound = network_of(model, network, set, variant)
    write_text(target, network_file(bound, target))
    notes = list(bound.notes)
    if bound.inputs and format_of(model.sources[0].path) != ".dvl":
        notes.append(f"{listing(bound.inputs)}: no rule was given, and an input keeps its value")
    if format_of(target) == ".bnet" and (graded := [node.name for node in bound.nodes if node.levels > 2]):
        notes.append(
            f"{listing(graded)}: `.bnet` is Boolean, so `{graded[0]}_b2` says that `{graded[0]}` is at least 2"
        )
    if format_of(target) == ".bnet" and (odd := [name for name in bound.names if plain_id(name) != name]):
        notes.append(f"{listing(odd)}: other tools may not read such names in `.bnet`; SBML-qual gives them plain ids")
    return notes
