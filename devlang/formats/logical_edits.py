"""Writes a changed network into the text that it came from."""

from collections.abc import Sequence
from pathlib import Path

from devlang.check.model import check
from devlang.diagnostics import ModelError, Source, fault, listing
from devlang.formats.bnet import read_bnet
from devlang.formats.logical_writers import boolean_rules, declaration, network_file, rule_text
from devlang.networks.formulas import BNET, formula_text
from devlang.networks.network import Network, Origin
from devlang.networks.nodes import Node
from devlang.syntax.edits import relocated, replaced, spliced


def edited_file(network: Network, path: Path) -> tuple[str, list[str]]:
    """The text for a path, and notes on what it lacks. Where the old text cannot be kept, it is the network alone."""
    origin, suffix = network.origin, path.suffix.lower()
    if not origin or suffix in (".sbml", ".xml"):
        return network_file(network, path), []
    if suffix == ".bnet" and Path(origin.model.sources[0].path).suffix.lower() != suffix:
        return network_file(network, path), []
    # A clamp belongs to the call, and not to the model.
    nodes = [old if new.held else new for old, new in zip(origin.nodes, network.nodes, strict=True)]
    text = _edited_bnet(network, origin, nodes) if suffix == ".bnet" else _edited_dvl(network, origin, nodes, path)
    if text is None:
        _refuse_losing(origin, path)
    notes = []
    if text and not origin.declared.generator and (origin.overrides or origin.variants):
        notes.append("`--set` and `--variant` are not written into the result, so give them again to meet the demands")
    elif held := [node.name for node, used in zip(nodes, network.nodes, strict=True) if node != used]:
        notes.append(f"the result does not hold {listing(held)}, so do that with `--set` to meet the demands")
    return text or declaration(network, nodes), notes


def _refuse_losing(origin: Origin, path: Path) -> None:
    source = Path(origin.model.sources[0].path)
    if source.suffix.lower() == ".dvl" and path.exists() and source.exists() and path.samefile(source):
        message = "the result is the network alone, so the rest of this model would be lost"
        raise fault(str(path), message, "choose another name")


def _changed(origin: Origin, nodes: Sequence[Node]) -> list[int]:
    return [position for position, old in enumerate(origin.nodes) if old != nodes[position]]


def _edited_dvl(network: Network, origin: Origin, nodes: Sequence[Node], path: Path) -> str | None:
    """None where the network is not in the model's own `.dvl` text, or the model cannot do without its generator."""
    declared, source = origin.declared, origin.model.sources[0]
    if declared.span.source is not source or not declared.span.text:
        return None
    if declared.generator:
        edits = [(declared.span, declaration(network, nodes).rstrip())]
    else:
        edits = [(span, rule_text(network, nodes[k])) for k in _changed(origin, nodes) if (span := nodes[k].span)]
    edited = Source(source.path, replaced(source, edits))
    try:
        check(edited)
    except ModelError:
        return None
    return relocated(edited, path)


def _edited_bnet(network: Network, origin: Origin, nodes: Sequence[Node]) -> str:
    source, changed = origin.model.sources[0], _changed(origin, nodes)
    rules = (formula_text(rule, network.names, BNET) for rule in boolean_rules(network, changed))
    text = spliced(
        source, [(origin.declared.nodes[k].span, f" {rule}") for k, rule in zip(changed, rules, strict=True)]
    )
    if tuple(node.name for node in read_bnet(Source(source.path, text))) == network.names:
        return text
    # An input has its place in a state from where it is first read, and the new rules have changed that.
    return text.rstrip() + "\n" + "".join(f"{node.name}, {node.name}\n" for node in nodes if node.is_input)
