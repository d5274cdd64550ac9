"""The table of a graph's edges."""

import numpy as np

from devlang.check.values import open_table
from devlang.diagnostics import fault
from devlang.ir.model import Data
from devlang.syntax.tree import Node


def read_edges(file: Node) -> Data:
    """Each undirected edge once, in order."""
    table = open_table(file, ("from", "to", "weight"), ("from", "to"))
    table.refuse_doubt("weight")
    ends = np.array([table.numbers(name, complete=True) for name in ("from", "to")])
    weights = table.numbers("weight", complete=True) if "weight" in table.columns else np.ones(ends.shape[1])
    for name, bad in zip(("from", "to"), (ends < 0) | (ends != np.floor(ends)), strict=True):
        if bad.any():
            raise table.fault(
                int(bad.argmax()),
                table.columns[name],
                "nodes are numbered 0, 1, 2, …",
                "write a whole number",
            )
    if (least := ends.min()) > 0:
        row, side = np.argwhere(least == ends.T)[0].tolist()
        message = f"the nodes here start at {least:.0f}, and a graph's at 0, so node 0 would have no edge"
        cure = f"subtract {least:.0f} from each node's number; if node 0 does stand alone, add a row from 0 to 0"
        raise table.fault(row, table.columns[("from", "to")[side]], message, cure)
    loops = ends[0] == ends[1]
    lone_zero = loops & (ends[0] == 0) & (ends[:, ~loops].min(initial=np.inf) > 0) & ~loops.all()
    if (bad := loops & ~lone_zero).any():
        raise table.fault(int(bad.argmax()), table.columns["to"], "this edge joins a node to itself", "remove the row")
    ends.sort(axis=0)
    unique, first, inverse = np.unique(ends, axis=1, return_index=True, return_inverse=True)
    differs = weights != weights[first][inverse.ravel()]
    if differs.any():
        row = int(differs.argmax())
        message = f"line {table.lines[first[inverse.ravel()[row]]]} gives this edge another weight"
        raise table.fault(row, table.columns["weight"], message, "edges are undirected: give each one once")
    if unique.max() >= 10**8:
        raise fault(file.span, "a graph has at most 100 million nodes", "number the nodes from 0, without gaps")
    return Data(np.vstack([unique, weights[first]])[:, ~lone_zero[first]], file.text)
