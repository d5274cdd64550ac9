"""T · columns, the regulatory input of eqs. 1, 22 and 24."""

from collections.abc import Sequence

import sympy

from devlang.equations.jumps import Frame
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import Expr, both, where
from devlang.ir.expressions import Aggregate, Expression, Name
from devlang.ir.model import Connection


def drive(
    lowering: Lowering, label: str, connections: Sequence[Connection], targets: Sequence[str], frame: Frame
) -> Expr:
    """A row for each target. It stays a product of matrices: one for the states, and one for the rest."""
    build = lowering.build
    entries = {(c.target, c.column): c.address for c in connections if c.target in targets}
    groups: dict[object, dict[Expression, str]] = {}
    for connection in connections:
        if connection.target in targets:
            groups.setdefault(_group(connection.column), {})[connection.column] = connection.label
    products = []
    for group, labels in groups.items():
        columns = list(labels)
        if group == "rest":
            vector = build.stack("regulators", [lowering.lower(column, frame) for column in columns])
        else:
            columns.sort(key=lambda column: lowering.layout.rows[_state(column)])
            vector = lowering.states([_state(column) for column in columns])
        if isinstance(group, tuple):
            kind, coupling = group
            present, weight = lowering.linked(coupling, frame)
            term = where(both(present, build.other(lowering.member(kind))), weight * build.other(vector), 0)
            [vector] = build.gather(coupling, lowering.layout.stencil(coupling), [("neighbours", "sum", term)])
        matrix = build.block(label, [[entries.get((target, column)) for column in columns] for target in targets])
        products.append(build.product("drive", matrix, vector))
    return sympy.Add(*products)


def _group(column: Expression) -> object:
    body = column.body if isinstance(column, Aggregate) else column
    if not (isinstance(body, Name) and body.role == "state"):
        return "rest"
    return (column.type, column.coupling) if isinstance(column, Aggregate) else "states"


def _state(column: Expression) -> str:
    body = column.body if isinstance(column, Aggregate) else column
    assert isinstance(body, Name)
    return body.name
