"""Writes a network as `.dvl`, `.bnet` or SBML-qual."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from devlang.diagnostics import Source, fault
from devlang.ir.network import Postfix, Table
from devlang.networks.export import rule_number
from devlang.networks.formulas import BNET, DVL, circuit_formula, formula_text, tree_of
from devlang.networks.network import Network
from devlang.networks.nodes import Node
from devlang.networks.tables import Rule
from devlang.syntax.formatter import format_source
from devlang.syntax.tree import quoted
lazy from devlang.formats.sbml_qual_writer import qual_text

_MOST_DEPTH = 45  # of a formula in a `.dvl` file, whose limit counts brackets too
_BNET_NAME = re.compile(r"\w([\w.'/:]|-(?=\w)|\+(?![\w(!]))*")
_BNET_WORDS = ("0", "1", "true", "false", "and", "or", "not", "xor")


def network_file(network: Network, path: Path) -> str:
    """The text for a path, by its suffix."""
    match path.suffix.lower():
        case ".bnet":
            return bnet_text(network)
        case ".sbml" | ".xml":
            return qual_text(network)
    return declaration(network, network.nodes)


def declaration(network: Network, nodes: Sequence[Node]) -> str:
    lines = []
    for node in nodes:
        head = _spelt(node.name) + f" levels {node.levels}" * (node.levels > 2)
        lines.append(f"  input {head}\n" if node.is_input else f"  node {head} = {rule_text(network, node)}\n")
    name = _spelt(re.sub("[`\n]", "_", network.name))
    return format_source(Source("", f"network {name} {{\n{''.join(lines)}}}\n"))


def _spelt(name: str) -> str:
    if re.search("[`\n]", name):
        raise fault(None, f"a model cannot spell the name {name!r}", "rename it, without backticks")
    return f"`{name}`" if name in ("rule", "true", "false") else quoted(name)


def rule_text(network: Network, node: Node) -> str:
    names, rule = [_spelt(network.names[wire]) for wire in node.wiring], node.rule
    if isinstance(rule, Postfix) and tree_of(rule).depth > _MOST_DEPTH:
        rule = Rule(node, network.space.levels).table() or rule
        if isinstance(rule, Postfix):
            message = (
                f"the rule of `{node.name}` alternates operators over {_MOST_DEPTH} deep, which a `.dvl` file cannot"
            )
            raise fault(node.span, message, "keep this network as `.bnet`, which every command reads")
    if isinstance(rule, Table):
        return f"rule {rule_number(rule, node.levels)}" + f" of {', '.join(names)}" if names else str(rule.entries[0])
    return formula_text(rule, names, DVL)


def boolean_rules(network: Network, positions: Sequence[int] | None = None) -> Iterator[Postfix]:
    """Each bit's rule in `and`, `or` and `not` on the state's bits; as it was written, where it was written so."""
    dynamics = network.dynamics
    for position in range(len(network.nodes)) if positions is None else positions:
        node, bits = network.nodes[position], network.space.bits[position]
        sources = [network.space.bits[wire] for wire in node.wiring]
        steps = node.rule.steps if isinstance(node.rule, Postfix) else ()
        plain = all(
            name in ("wire", *BNET) or (name, operand) in (("number", 0), ("number", 1)) for name, operand in steps
        )
        if steps and plain and all(len(own) == 1 for own in (bits, *sources)):
            yield Postfix(tuple((name, sources[int(k)].start if name == "wire" else k) for name, k in steps))
        else:
            yield from (circuit_formula(dynamics.circuit, dynamics.following[bit]) for bit in bits)


def bnet_text(network: Network) -> str:
    """A node with more than two levels becomes `name_b1`, `name_b2`, …, which say that it is at least 1, 2, …"""
    names = [
        node.name if node.levels == 2 else f"{node.name}_b{k}" for node in network.nodes for k in range(1, node.levels)
    ]
    seen: set[str] = set()
    for name in names:
        if name in seen or not _BNET_NAME.fullmatch(name) or name.lower() in _BNET_WORDS:
            why = "would name two nodes" if name in seen else "cannot be a name"
            raise fault(
                None, f"`{name}` {why} in a `.bnet` file", "rename it, or write SBML-qual, which keeps any name"
            )
        seen.add(name)
    rules = (formula_text(rule, names, BNET) for rule in boolean_rules(network))
    return "targets, factors\n" + "".join(f"{name}, {rule}\n" for name, rule in zip(names, rules, strict=True))
