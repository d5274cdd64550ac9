"""Graphs for other programs: GraphML, and Graphviz's DOT. A node's name is its `label`, and stays text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import networkx as nx

from devlang.formats.xml_text import xml_characters


def _numbered(graph: nx.DiGraph[Any]) -> nx.DiGraph[Any]:
    numbered = type(graph)()
    ids = {node: f"n{number}" for number, node in enumerate(graph)}
    for node, data in graph.nodes(data=True):
        fields = {"label": str(node)} | data
        numbered.add_node(ids[node], **{k: xml_characters(v) if isinstance(v, str) else v for k, v in fields.items()})
    numbered.add_edges_from((ids[start], ids[end], data) for start, end, data in graph.edges(data=True))
    return numbered


def write_graphml(graph: nx.DiGraph[Any], path: Path) -> None:
    nx.write_graphml_xml(_numbered(graph), path, named_key_ids=True)


def write_dot(graph: nx.DiGraph[Any], path: Path) -> None:
    numbered = _numbered(graph)
    lines = [f"  {node}{_attributes(data)};" for node, data in numbered.nodes(data=True)]
    for start, end, data in numbered.edges(data=True):
        head = {"-": {"arrowhead": "tee"}, "?": {"arrowhead": "dot"}}.get(data.get("sign", "+"), {})
        lines.append(f"  {start} -> {end}{_attributes(data | head)};")
    path.write_text("\n".join(["digraph {", *lines, "}", ""]), encoding="utf-8", newline="\n")


def _attributes(data: Mapping[str, object]) -> str:
    # Graphviz expands backslash codes and HTML entities inside quotes.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
    pairs = ", ".join(f'{key}="{str(value).translate(escapes)}"' for key, value in data.items())
    return f" [{pairs}]" if pairs else ""
