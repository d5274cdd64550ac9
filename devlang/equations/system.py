"""Derives all of a model's programs, and the specification that tells the runtime how to use them."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from devlang.equations import choices, flows, outcomes, pulses, traits
from devlang.equations import primitives as fn
from devlang.equations.gauges import gauged
from devlang.equations.jumps import Frame, Watch
from devlang.equations.layout import Layout
from devlang.equations.levels import levels
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import INFINITY, Expr
from devlang.equations.program import (
    Constant,
    Gather,
    Program,
    Symbol,
    Trait,
)
from devlang.equations.tangent import Tangents
from devlang.ir import expressions as ir
from devlang.ir.dependencies import acting, choosing
from devlang.ir.model import Group, Model, Rule
from devlang.runtime.specification import (
    EXPECTED_AT_ONCE,
    ClampSpec,
    FieldSpec,
    GroupSpec,
    OutputSpec,
    RuleSpec,
    RunSpec,
    SpaceSpec,
    Specification,
)


@dataclass(frozen=True)
class System:
    """In the specification, each function is still its `Program`."""

    specification: Specification
    programs: Sequence[Program]
    lowering: Lowering


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room for the longest chain of lets that the checker allows."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 20_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def derive(model: Model, free: frozenset[str] | None = None) -> System:
    """With `free`, each program also gives its sensitivities to the constants at those addresses."""
    with deep_recursion():
        layout = Layout(model)
        derivation = _Derivation(Lowering(layout, own_clocks=False), free)
        specification = derivation.specification()
        if free is None and traits.gains_by_own_clocks(layout, specification):
            derivation = _Derivation(Lowering(Layout(model), own_clocks=True), free)
            specification = derivation.specification()
    specification = specification._replace(timetable=traits.timetable(model, specification))
    return System(specification, derivation.programs, derivation.lowering)


class _Derivation:
    def __init__(self, lowering: Lowering, free: frozenset[str] | None) -> None:
        self.lowering, self.layout, self.model, self.build = lowering, lowering.layout, lowering.model, lowering.build
        self.tangents = Tangents(self.build, free) if free is not None else None
        self.programs: list[Program] = []

    def program(self, name: str, purpose: str, result: Symbol, *, differentiate: bool = True) -> Program:
        program = self.build.program(name, purpose, result)
        self.programs.append(self.tangents.extend(program) if self.tangents and differentiate else program)
        return self.programs[-1]

    def listing(
        self, name: str, purpose: str, values: Sequence[Expr], notes: Sequence[str] = (), **options: bool
    ) -> Program | None:
        """A program with a row for each value, if there are any."""
        stacked = self.build.stack(name, values, notes, uniform=options.pop("uniform", False)) if values else None
        return self.program(name, purpose, stacked, **options) if stacked is not None else None

    def specification(self) -> Specification:
        model, layout, lowering = self.model, self.layout, self.lowering
        rates = self.program("rates", "The rate of change of every value (eqs. 10, 21 and 30).", flows.rates(lowering))
        found = choices.guards(lowering)
        notes = [f"{what} of {whose}" for what, whose in found.rows]
        guards = self.listing(
            "guards", "Guards and strengths (eq. 29).", list(found.rows.values()), notes, differentiate=False
        )
        stop = [lowering.condition(model.run.stop, Frame())] if model.run.stop else []
        parts = self._events(rates, found, stop) | self._observables()
        start = tuple(self._group(number, group) for number, group in enumerate(model.start))
        one_output = [rule for rule in model.rules.values() if len(rule.outputs) == 1]
        if one_output:
            parts["change"] = self.program(
                "change", "What one-output rules make (eq. 24).", outcomes.change(lowering, one_output)
            )
        rules = tuple(self._rule(number, rule, found) for number, rule in enumerate(model.rules.values()))
        parts["stop"] = self.listing("stopping", "Whether the run ends here.", stop, differentiate=False, uniform=True)
        parts |= self._beyond_the_paper()
        stepped = [rates, *filter(None, [parts["atoms"]])]
        statements = [statement for program in stepped for statement in program.statements]
        phases, arguments = gauged(lowering, stepped) if model.run.method == "auto" else ([], [])
        purpose = "What a step may change only so much, lest it pass over a pulse."
        parts["gauges"] = self.listing("gauges", purpose, phases + arguments, differentiate=False)
        parts["gauge_rows"] = len(phases), len(phases + arguments)
        deciding = list(guards.sources()) if guards else []
        return Specification(
            types=tuple(model.types),
            states=model.states,
            has_state=tuple(tuple(layout.rows[state] for state in kind.states) for kind in model.types.values()),
            space=self._space(),
            run=RunSpec(**{name: getattr(model.run, name) for name in RunSpec._fields}),
            start=start,
            start_reads=self._start_reads(start),
            rules=rules,
            blocks=self._blocks(),
            rates=rates,
            hidden=(*layout.clocks, *layout.amounts),
            clamps=tuple(self._clamp(number, found) for number in range(len(layout.clamps))),
            flags=len(layout.flags) + len(layout.candidacies),
            counters=len(layout.counters),
            held=len(layout.held),
            chance=traits.has_chance(model, self.programs),
            guards=guards,
            second_look=Trait("phase") in deciding and model.run.tick is None,
            self_contained=traits.is_self_contained(layout, deciding),
            own_clocks=lowering.own_clocks,
            turnover=self.layout.turnover,
            still_unless=traits.still_unless(layout),
            divisors=traits.divisors(lowering, rates),
            levels=levels(layout),
            local_rates=traits.reads_only_nearby(rates),
            may_pulse=bool(parts["switches"]) or pulses.may_pulse(lowering, rates, parts["atoms"]),
            neighbourhoods=tuple(dict.fromkeys(s.links for s in statements if isinstance(s, Gather))),
            tables=len(layout.tables),
            profiled=layout.profiled,
            lags=tuple(layout.lags),
            delayed=tuple(layout.rows[state] for state in layout.delayed),
            **parts,
        )

    def _events(self, rates: Program, found: choices.Guards, stop: list[Expr]) -> dict[str, Any]:
        """What the solver watches, and where it stops."""
        lowering, model, build = self.lowering, self.model, self.build
        deciding: list[Watch] = []
        if model.run.tick is None:
            deciding = choices.choosing_watches(lowering, found) + choices.watches_of(lowering, *stop)
        inside = choices.watches_of(lowering, rates.result) if model.run.method == "auto" else []
        outside = choices.steppable(lowering, inside) if model.run.tick is None else []
        margins = [watch for watch in deciding if watch not in lowering.watches]
        # With fixed steps each stop starts the grid anew, so which are made is part of what a seed gives.
        relevant = (
            choices.relevance(lowering, found, [*outside, *margins, *choices.watches_of(lowering, *stop)])
            if deciding and model.run.method == "auto"
            else {}
        )
        atoms = choices.signed(lowering, deciding + outside, relevant)
        switches = choices.signed(
            lowering, [watch for watch in inside if watch not in outside and not watch.corner], {}
        )
        periods = [
            *(p for _, c in self.layout.clamps for p in c.during),  # first, where `Schedule` looks for them
            *(p for r in model.rules.values() for p in r.guards.during),
        ]
        named = [
            *(end for period in periods for end in period),
            *(time for r in model.rules.values() for time in r.guards.at),
        ]

        def is_fixed(time: Expr) -> bool:
            return build.traits(time).uniform and not lowering.moves_with_stops(time)

        def times(watches: list[Watch], uniform: bool) -> list[Expr]:
            alarms = [w for w in watches if w.alarm and is_fixed(w.gap) == uniform]
            return list(
                dict.fromkeys(w.gap if uniform else lowering.masked(w.subject, w.gap, INFINITY) for w in alarms)
            )

        stops, alarms = [*map(build.parameter, named), *times(deciding, True)], times(deciding, False)
        frequencies = dict.fromkeys(
            w.frequency for w in deciding + inside if w.frequency != 0 and is_fixed(w.frequency)
        )
        return {
            "atoms": self.listing(
                "atoms", "A choice may change when one of these changes sign.", list(atoms), list(atoms.values())
            ),
            "atom_owners": tuple(atoms.values()),
            "smooth": sum(not build.traits(atom).jumps for atom in atoms),
            "switches": self.listing(
                "switches", "A term jumps when one of these changes sign.", list(switches), differentiate=False
            ),
            "terms_jump": any(not watch.alarm and not watch.corner for watch in inside),
            "jumps_read": traits.jumps_read(lowering, outside),
            "switch_owners": tuple(switches.values()),
            "stops": self.listing(
                "stop_times", "The times that guards and terms name.", stops + times(inside, True), uniform=True
            ),
            "choosing_stops": len(stops),
            "alarms": self.listing(
                "alarm_times", "The times that they name for each object.", alarms + times(inside, False)
            ),
            "choosing_alarms": len(alarms),
            "laps": self.listing(
                "lap_rates",
                "How often `floor` and `mod` of the clock jump.",
                [*frequencies],
                uniform=True,
                differentiate=False,
            ),
            "stop_by_census": self._stop_by_census(),
        }

    def _stop_by_census(self) -> Program | None:
        stop = self.model.run.stop
        if stop is None:
            return None
        parts = list(self.layout.dependencies.reached(stop))
        counts_only = all(
            part.how == "count" and part.body == ir.ONE for part in parts if isinstance(part, ir.Aggregate)
        )
        if not counts_only or ir.TIME in parts:
            return None
        value = self.lowering.condition(stop, Frame(census=True))
        return self.listing(
            "stopping_by_census", "The same, from the number of each type.", [value], differentiate=False
        )

    def _observables(self) -> dict[str, Any]:
        lowering, dependencies = self.lowering, self.layout.dependencies
        observed: dict[str, Expr] = {}
        for name in (*dependencies.tables, *dependencies.formulas):
            if name.role in ("input", "let"):
                observed[name.name] = lowering.masked(
                    name.owner, lowering.own(name, Frame()), observed.get(name.name, fn.NOTHING)
                )
        observed |= {name: lowering.attribute(ir.Name("field", name)) for name in self.model.fields}
        measures = [lowering.own(ir.Name("measure", name), Frame()) for name in self.model.measures]
        return {
            "observe": self.listing(
                "observables", "Inputs and lets; NaN where a type lacks one.", list(observed.values()), list(observed)
            ),
            "observed": tuple(observed),
            "measure": self.listing("measured", "The measures.", measures, list(self.model.measures), uniform=True),
            "measures": tuple(self.model.measures),
            "expect": tuple(
                self._verdicts(first) for first in range(0, len(self.model.expectations), EXPECTED_AT_ONCE)
            ),
        }

    def _verdicts(self, first: int) -> Program | None:
        rows = []
        for expectation in self.model.expectations[first : first + EXPECTED_AT_ONCE]:
            rows.append(self.lowering.condition(expectation.condition, Frame()))
            tests = ir.comparisons(expectation.condition)
            rows += [self.lowering.lower(side, Frame()) for test in tests for side in test.arguments]
        purpose = "Whether each holds, and what it compares."
        return self.listing(f"expectations_from_{first}", purpose, rows, differentiate=False, uniform=True)

    def _beyond_the_paper(self) -> dict[str, Any]:
        amplitudes, exchanges = flows.noise(self.lowering), []
        for name in self.model.fields if self.layout.amounts else ():
            secreted = self.build.let(f"{name}_secreted", flows.secretion(self.lowering, name))
            exchanges += [secreted, self.build.slope(secreted, self.lowering.attribute(ir.Name("field", name)))]
        return {
            "noise": self.listing(
                "noise_amplitudes", "σ of each noisy value.", list(amplitudes.values()), differentiate=False
            ),
            "noisy": tuple(amplitudes),
            "exchanges": self.listing(
                "secretions", "What each object adds to each field, and its slope.", exchanges, differentiate=False
            ),
            "fields": tuple(
                FieldSpec(
                    f.name,
                    f.D,
                    f.decay,
                    f.initial,
                    f.spacing,
                    f.edge,
                    self.layout.amounts.get(f.name),
                    f.name in self.layout.sloped,
                )
                for f in self.model.fields.values()
            ),
        }

    def _group(self, number: int, group: Group) -> GroupSpec:
        purpose = f"The objects of line {number + 1} of `start`."
        values = self.program(f"start_{number + 1}", purpose, outcomes.start_values(self.lowering, group))
        chosen = outcomes.start_sites(self.lowering, group)
        sites = (
            self.program(f"sites_{number + 1}", "Their sites.", chosen, differentiate=False)
            if chosen is not None
            else None
        )
        return GroupSpec(self.layout.kinds[group.type], values, group.count, group.within, tuple(group.columns), sites)

    def _start_reads(self, start: Sequence[GroupSpec]) -> tuple[str, ...]:
        programs = [p for group in start for p in (group.values, group.sites) if isinstance(p, Program)]
        space = self.model.space
        addresses = [
            source.name for program in programs for source in program.sources() if isinstance(source, Constant)
        ]
        addresses += [address for group in start for address in (group.number, group.within) if address]
        return tuple(dict.fromkeys([*addresses, *space.sizes, *(end for ends in space.bounds for end in ends or ())]))

    def _rule(self, number: int, rule: Rule, found: choices.Guards) -> RuleSpec:
        layout, name, guards = self.layout, rule.name, rule.guards
        role = {"induction": "change", "continuous": "adds", "interaction": "adds"}.get(rule.kind, rule.kind)
        outcome = None
        if rule.kind == "birth":
            outcome = self.program(
                f"birth_{number + 1}", f"The outputs of {name} (eqs. 3 and 4).", outcomes.birth(self.lowering, rule)
            )
        attachments, heir = _attachments(rule)
        kinds = [None if output.keeps_type else layout.kinds[output.type] for output in rule.outputs]
        return RuleSpec(
            name=name,
            role="competes" if rule.competes else role,
            kinds=layout.family(rule.subject),
            depth=len(self.model.types[rule.subject].ancestors),
            when=found.row("when", name),
            strength=found.row("strength", name),
            during=guards.during,
            at=guards.at,
            every=guards.every,
            rate=found.row("hazard", name),
            clock=layout.clocks.get(name),
            flag=layout.flags.get(name),
            candidacy=layout.candidacies.get(name),
            counter=layout.counters.get(name),
            draws_to_choose=layout.draws(*choosing(rule)),
            partner=found.row("partner", name),
            outputs=tuple(map(OutputSpec, kinds, attachments, strict=True)),
            heir=heir,
            outcome=outcome,
            local=layout.local(*acting(rule)),
        )

    def _clamp(self, number: int, found: choices.Guards) -> ClampSpec:
        (variant, clamp), layout = self.layout.clamps[number], self.layout
        state = layout.rows[clamp.name] if clamp.name in self.model.states else None
        value = found.row("clamp", number) or 0
        return ClampSpec(
            variant,
            layout.holders(clamp.name),
            layout.held[clamp.name],
            value,
            found.row("where", number),
            clamp.during,
            state,
        )

    def _space(self) -> SpaceSpec:
        space = self.model.space
        voronoi = tuple(name for name, coupling in self.model.couplings.items() if coupling.voronoi)
        return SpaceSpec(
            space.kind, space.coordinates, space.sizes, space.bounds, space.periodic, self.layout.reaches, voronoi
        )

    def _blocks(self) -> dict[str, Any]:
        used = {
            source.name for program in self.programs for source in program.sources() if isinstance(source, Constant)
        }
        return {name: entries for name, entries in self.build.blocks.items() if name in used}


def _attachments(rule: Rule) -> tuple[list[int], int]:
    """In a tree: the output that each output grows from, and the last one outside brackets."""
    last: dict[tuple[int, ...], int] = {}
    attachments = []
    for number, output in enumerate(rule.outputs):
        stems = [output.branch[:depth] for depth in range(len(output.branch), -1, -1)]
        attachments.append(next((last[stem] for stem in stems if stem in last), -1))
        last[output.branch] = number
    return attachments, last.get((), 0)
