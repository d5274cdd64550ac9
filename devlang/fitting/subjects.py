"""What one run of a sweep gives: for a development model, and for a network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from devlang.check.experiments import synthesis_rates
from devlang.diagnostics import fault, listing
from devlang.runtime.tables import Columns, measure_columns, trajectory_columns
from devlang.simulation.binding import locating
from devlang.simulation.compiled import Compiler
from devlang.simulation.running import Options, simulate
lazy from devlang.simulation.networks import network_of


class Development:
    """`knockouts` gives the overrides that knock out each gene."""

    def __init__(self, compiler: Compiler, options: Options) -> None:
        self.compiler, self.options, model = compiler, options, compiler.model
        self.kind: Literal["measures", "trajectories"] = "measures" if model.measures else "trajectories"
        self.quantities = list(model.measures or (*model.states, *model.space.coordinates * (not model.states)))
        self.seed = model.run.seed if options.seed is None else options.seed
        with locating(model):
            compiled = compiler(options.variants)
            options.setup(compiled)
        self.is_random = compiled.simulator.spec.chance
        with_terms = {term.name for rule in model.rules.values() for term in rule.terms}
        rates = {gene: found for gene in model.states if (found := synthesis_rates(model.rules, gene))}
        self.knockouts = {gene: dict.fromkeys(found, 0.0) for gene, found in rates.items() if gene not in with_terms}
        spared = [state for state in model.states if state in with_terms]
        note = f"not knocked out, since `+=` terms change them: {listing(spared)}; a variant can `clamp` them"
        self.knockout_notes = [note] * bool(spared)

    def prepare(self) -> None:
        self.compiler(self.options.variants).backend(self.options.backend)

    def addresses(self, pattern: str) -> list[str]:
        with locating(self.compiler.model):
            return self.compiler.parameters.book.match(pattern)

    def run(self, overrides: Mapping[str, float], seed: int | None) -> Columns:
        options = replace(self.options, overrides=overrides, seed=self.seed if seed is None else seed)
        result = simulate(self.compiler, options, events=False)
        tabulate = measure_columns if self.kind == "measures" else trajectory_columns
        return tabulate(result.spec, result.blocks)


class Networks:
    """The seeds are those of the `random` generator, and a knockout holds a node at 0."""

    kind: Literal["statistics"] = "statistics"
    knockout_notes: Sequence[str] = ()
    quantities: Sequence[str] = ()  # all that a run gives

    def __init__(self, compiler: Compiler, options: Options, name: str | None) -> None:

        self.compiler, self.options, model = compiler, options, compiler.model
        network = network_of(model, name, options.overrides, options.variants)
        self.name, self.nodes = network.name, network.names
        self.seed_address = model.networks[self.name].arguments.get("seed")
        self.is_random, self.seed = self.seed_address is not None, options.seed or 0
        if self.seed_address and options.seed is None:
            own = {address: value for address, value in options.overrides.items() if address == self.seed_address}
            self.seed = round(compiler.parameters.bind(options.variants, own)[self.seed_address])
        self.knockouts = {node: {node: 0.0} for node in network.names}

    def prepare(self) -> None:
        """A network's kernels are the same for all, and are compiled by their first use."""

    def addresses(self, pattern: str) -> list[str]:
        with locating(self.compiler.model):
            return [] if pattern.strip("`") in self.nodes else self.compiler.parameters.book.match(pattern)

    def run(self, overrides: Mapping[str, float], seed: int | None) -> Columns:

        if seed is not None and self.seed_address:
            overrides = {**overrides, self.seed_address: seed}
        network = network_of(self.compiler.model, self.name, overrides, self.options.variants)
        return {name: np.array([value]) for name, value in network.statistics().items()}


def subject_of(
    compiler: Compiler, options: Options, network: str | None, swept: Sequence[str]
) -> Development | Networks:
    """A model with both objects and networks is run, unless a network or one of its addresses is named."""
    model = compiler.model
    named = [n.name for n in model.networks.values() if not set(swept).isdisjoint(n.arguments.values())]
    if network or named or (model.networks and not model.start):
        return Networks(compiler, options, network or next(iter(named), None))
    if not model.start:
        raise fault(model.sources[0].path, "this model has nothing to run", "add a `start` block, or a network")
    return Development(compiler, options)
