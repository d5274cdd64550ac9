"""Reads a published logical model, as a model that has one network."""

from collections.abc import Sequence
from pathlib import Path

from devlang.diagnostics import Diagnostic, Source, Span, fault, listing, read_source
from devlang.ir.model import Model, Run, Space
from devlang.ir.network import Network, Node
lazy from devlang.formats.bnet import read_bnet
lazy from devlang.formats.sbml_qual import read_qual

MOST_BYTES = 200 * 10**6


def read_logical(path: Path) -> Model:
    """A `.bnet` or SBML-qual file."""
    source = read_source(path, MOST_BYTES)
    if path.suffix.lower() == ".bnet":
        return _model(source, read_bnet(source))

    return _model(source, read_qual(source))


def _model(source: Source, nodes: Sequence[Node]) -> Model:
    if not nodes:
        raise fault(source.path, "this file has no nodes", "write a rule a line, as in `a, b & !c`")
    network = Network(Path(source.path).stem, tuple(nodes), span=Span(source, 0, 0))
    warnings = []
    if inputs := [node.name for node in nodes if node.rule is None]:
        says = "have no rule, so each is an input" if inputs[1:] else "has no rule, so it is an input"
        cure = f"to hold one, add `--set {inputs[0]}=1`; `--inputs 0` or `1` holds them all"
        warnings.append(Diagnostic(source.path, f"{listing(inputs)} {says} that keeps its value", cure, "warning"))
    return Model(
        space=Space(), definitions={}, functions={}, types={}, states=(), rules={}, couplings={}, forces={},
        fields={}, start=(), run=Run(), measures={}, variants={}, expectations=(), networks={network.name: network},
        fit=None, sources=(source,), warnings=tuple(warnings),
    )  # fmt: skip
