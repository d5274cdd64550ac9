"""The configuration at one time, for tools that unroll a model over its objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from devlang.diagnostics import fault
from devlang.ir import expressions as ir
from devlang.ir.model import Model
from devlang.runtime.arrays import Array, Bools, Floats, Ints
from devlang.runtime.choice import choose
from devlang.runtime.parameters import Bound
from devlang.runtime.specification import Derived
from devlang.runtime.tissue import Tissue
from devlang.simulation.binding import Overrides, Variants, locating, variant_names
from devlang.simulation.compiled import Compiler
from devlang.simulation.running import Options, look_at
lazy from devlang.codegen.probes import object_function, pair_function


class Pairs(NamedTuple):
    """Each object (by `index`) with each of its neighbours, and their Λ; a pair may stand twice in a small ring."""

    owners: Ints
    others: Ints
    weights: Floats


@dataclass(frozen=True)
class Snapshot:
    """Every array has an entry for each object, in the order of `index`. `tissue.p` has the constants by address."""

    model: Model
    time: float
    tissue: Tissue

    @property
    def types(self) -> list[str]:
        return [self.tissue.spec.types[kind] for kind in self.tissue.kind]

    @cached_property
    def values(self) -> Mapping[str, Array]:
        """States, inputs, lets, coordinates, `age`, `generation` and `index`. A state that a type lacks is 0."""
        tissue, spec = self.tissue, self.tissue.spec
        with np.errstate(all="ignore"):
            observed = spec.observe(self.time, tissue.v, tissue) if spec.observe else ()
        found = dict(zip(spec.observed, observed, strict=True)) | dict(zip(spec.states, tissue.v, strict=False))
        found |= dict(zip(spec.space.coordinates, tissue.space.coordinates(tissue, tissue.v), strict=True))
        return found | {"age": self.time - tissue.born, "generation": tissue.generation, "index": tissue.index}

    def acts(self, rule: str) -> Bools:
        """Whom a continuous rule is acting on."""
        [spec] = [spec for spec in self.tissue.spec.rules if spec.name == rule]
        return np.broadcast_to(
            self.tissue.of_kinds(spec.kinds) if spec.flag is None else self.tissue.on[spec.flag], self.tissue.n
        )

    def evaluate(self, expression: ir.Expression, subject: str | None = None, rule: str = "") -> Floats:
        """Any expression of the model, for every object; `rule` is the one whose lets it may read."""

        return self._call(*object_function(self.model, expression, subject, rule))[0]  # type: ignore[no-any-return]

    def neighbours(self, coupling: str, *, exchange: bool = False) -> Pairs:
        """With `exchange`, the weights are those of `D`, which differ on `line(a .. b)` (eq. 9)."""
        declared = coupling in self.model.couplings
        scaled = exchange and self.model.space.kind == "stretch" and not declared
        links = self.tissue.links(f"{coupling} by length" if scaled else coupling)
        present, weights = np.ones(len(links.others)), links.pair_weights
        if declared:
            present, weights = (part + 0 * present for part in self._call(*pair_function(self.model, coupling)))
        kept = present != 0
        return Pairs(
            links.owners[kept], links.others[kept].astype(np.int64), (present if weights is None else weights)[kept]
        )

    def _call(self, function: Derived, blocks: Mapping[str, Any]) -> Floats:
        p = Bound({address: self.tissue.p[address] for address in self.model.definitions})
        p.blocks = blocks
        with np.errstate(all="ignore"):
            return function(self.time, self.tissue.v, self.tissue.view(p=p))


def snapshot(
    model: Model, time: float | None = None, overrides: Overrides | None = None, variant: Variants = None
) -> Snapshot:
    """After the rounds at a time; with none, the objects as `start` makes them, with clamps but no round."""
    options = Options(overrides or {}, variant_names(variant), until=time or 0.0)
    seen: list[Tissue] = []
    with locating(model):
        compiled = Compiler(model)(options.variants)
        if time is None:
            tissue = compiled.simulator.start(options.setup(compiled), compiled.backend("numpy"))
            with np.errstate(all="ignore"):
                choose(tissue, 0.0, 0.0, False)
            seen.append(tissue)
        else:
            look_at(compiled, options, np.array([float(time)]), lambda _, __, tissue: seen.append(tissue))
    if not seen:
        raise fault(model.run.span, f"`stop when` ends the run before time {time:g}", "choose an earlier time")
    return Snapshot(compiled.model, time or 0.0, seen[0])
