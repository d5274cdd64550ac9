"""How a model's constants, and a fit's penalty, change with its free constants."""

from collections.abc import Collection, Sequence

from devlang.equations.jumps import Frame
from devlang.equations.layout import Layout
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import Expr
from devlang.equations.program import Program
from devlang.equations.tangent import Tangents
from devlang.ir import expressions as ir
from devlang.ir.model import Change, Model


class _Chained(Lowering):
    """Reads a constant that follows from a free one as its definition, with the variants' changes."""

    def follow(self, free: Collection[str], following: Collection[str], changes: Sequence[Change]) -> None:
        self.free, self.following, self.changes = free, following, changes
        self.values: dict[str, Expr] = {}

    def lower(self, node: ir.Expression, frame: Frame, depth: int = 0) -> Expr:
        if not isinstance(node, ir.Parameter) or node.address not in self.following:
            return super().lower(node, frame, depth)
        address = node.address
        if address not in self.values:
            changes = [change for change in self.changes if address in change.addresses]
            kept = max((k for k, change in enumerate(changes) if not change.scales), default=None)
            if kept is not None:
                value, changes = self.lower(ir.Parameter(changes[kept].value), frame), changes[kept + 1 :]
            elif address in self.free:
                value = self.build.parameter(f"free {address}")
            else:
                value = self.lower(self.model.definitions[address].expression, frame)
            for change in changes:
                value *= self.lower(ir.Parameter(change.value), frame)
            self.values[address] = self.build.let("constant", value)
        return self.values[address]


def constant_slopes(
    model: Model,
    free: Collection[str],
    following: Collection[str],
    changes: Sequence[Change],
    wanted: Sequence[ir.Expression],
) -> Program:
    """A program for the `wanted` constant expressions. It reads each free constant's own value as `free ADDRESS`."""
    lowering = _Chained(Layout(model), own_clocks=False)
    lowering.follow(free, following, changes)
    build = lowering.build
    result = build.stack("constants", [lowering.lower(expression, Frame()) for expression in wanted], uniform=True)
    tangents = Tangents(build, frozenset(f"free {address}" for address in free))
    return tangents.extend(build.program("constants", "Constants, and their slopes.", result))
