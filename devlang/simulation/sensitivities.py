"""Runs that also carry the derivatives of all values with respect to some free constants."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from devlang.check.definitions import parameters_read
from devlang.codegen import store
from devlang.ir.expressions import Expression, Parameter
from devlang.ir.model import Change, Model
from devlang.runtime.arrays import Floats
from devlang.runtime.parameters import Bound
from devlang.runtime.sensitivity import Directions
from devlang.runtime.tissue import Tissue
lazy from devlang.codegen.modules import MODEL_IMPORTS
lazy from devlang.codegen.vectorised import numpy_function
lazy from devlang.equations.constants import constant_slopes
lazy from devlang.equations.system import deep_recursion


class Chain:
    """The slopes of the constants that follow from the `free` ones, and of any `extra` constant expressions.

    `fixed` addresses are overridden, and follow nothing. Compile the model with `free=chain.following`.
    """

    def __init__(
        self,
        model: Model,
        free: Sequence[str],
        variants: Sequence[str] = (),
        fixed: Collection[str] = (),
        extra: Sequence[Expression] = (),
    ) -> None:
        self.free = tuple(free)
        changes = [change for name in variants for change in model.variants[name].changes]
        self.following = _following(model, set(free) - set(fixed), changes, fixed)
        edited = {address for change in changes for address in change.addresses}
        self.direct = [address for address in free if address in self.following and address not in edited]
        self.derived = sorted(self.following - set(self.direct))
        wanted = [*map(Parameter, self.derived), *extra]
        formulas = [model.definitions[address].expression for address in self.derived]

        def source() -> str:

            with deep_recursion():
                program = constant_slopes(model, free, self.following, changes, wanted)
                return f"{MODEL_IMPORTS}\n\n\n{numpy_function(program, 0)}\n"

        key = store.structure_key(model, frozenset([repr((self.free, self.direct, wanted, formulas, changes))]))
        self.function = store.module_of(store.cached_source(key, source)).constants if wanted else None

    def __call__(self, p: Bound, trial: Mapping[str, float], seeds: Floats) -> tuple[dict[str, Floats], Floats, Floats]:
        """`seeds[k]` is the slope of `free[k]` along each direction, and `p` was bound with `trial`.

        Returns the `slopes` for a run, and the extra expressions' values and their [expression, direction] slopes.
        """
        count, by_address = seeds.shape[1], dict(zip(self.free, seeds, strict=True))
        slopes = {address: by_address[address] for address in self.direct}
        if self.function is None:
            return slopes, np.empty(0), np.empty((0, count))
        values = Bound(p | {f"free {address}": np.float64(trial[address]) for address in self.free})
        directions = Directions({f"free {address}": seed for address, seed in by_address.items()}, count, {})
        with np.errstate(all="ignore"):
            rows = self.function(0.0, np.empty((0, 1)), Tissue(n=1, p=values, dp=directions, directions=count)).reshape(
                1 + count, -1
            )
        derived = len(self.derived)
        return (
            slopes | dict(zip(self.derived, rows[1:, :derived].T, strict=True)),
            rows[0, derived:],
            rows[1:, derived:].T,
        )


def _following(model: Model, free: set[str], changes: Sequence[Change], fixed: Collection[str]) -> frozenset[str]:
    reads = {
        a: set(parameters_read(entry.expression, model.functions))
        for a, entry in model.definitions.items()
        if a not in fixed
    }
    for change in changes:
        for address in reads.keys() & set(change.addresses):
            reads[address].add(change.value)
    found = set(free)
    while more := {address for address, read in reads.items() if address not in found and not read.isdisjoint(found)}:
        found |= more
    return frozenset(found)
