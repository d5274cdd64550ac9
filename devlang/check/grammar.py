"""Faults between rules, and between rules and the way that the model is run."""

import re
from collections.abc import Mapping
from dataclasses import replace

from devlang.check.context import Context
from devlang.check.report import Report
from devlang.check.synthesis import BINDING
from devlang.diagnostics import Span
from devlang.ir.dependencies import Dependencies
from devlang.ir.expressions import AGE, DISTANCE, TIME, Address, Aggregate, Call, Expression, Name, walk
from devlang.ir.model import Guards, Model, Rule
from devlang.runtime.limits import MOST_RECORDS, MOST_SITES, MOST_STOPS

_ARITHMETIC = ("+", "*", "negative", "reciprocal", "^")


def check_regulation(context: Context, rules: Mapping[str, Rule]) -> None:
    """Every table row must reach a g, and the binding model's constants cannot be negative."""
    report = context.report
    regulators = [rule for rule in rules.values() if rule.kind == "continuous"]
    for rule in rules.values():
        owners = [r for r in regulators if context.overlap(r.subject, rule.subject)] if rule.partner else [rule]
        responses = {
            state: {r.synthesis.g.get(state) for r in owners if state in r.synthesis.states}
            for state in rule.synthesis.states
        }
        for entry in (*rule.synthesis.T, *rule.synthesis.T_off):
            definition = context.definitions[entry.address]
            if BINDING in responses[entry.target]:
                context.definitions[entry.address] = replace(definition, domain="nonnegative")
            elif not responses[entry.target]:
                cure = f"give it an `h` or `R` in a rule `{rule.subject} ~> {rule.subject}`, which supplies g"
                report.absent(definition.span, f"no one-object rule regulates `{entry.target}`", cure)
        for entry in rule.synthesis.T_off:
            if responses[entry.target] and BINDING not in responses[entry.target]:
                report.absent(
                    context.definitions[entry.address].span,
                    "`T_off` belongs to the binding model",
                    "add `g = binding`",
                )


def check_grammar(model: Model, values: Mapping[Address, float], report: Report) -> None:
    unguarded: dict[str, Rule] = {}
    dependencies = Dependencies(model)
    for rule in model.rules.values():
        if rule.competes and rule.guards == Guards() and rule.strength is None:
            first = unguarded.setdefault(rule.subject, rule)
            if first is not rule:
                cure = "an object takes one such rule: merge them, or give each a guard or a `strength`"
                report.absent(rule.span, f"`{rule.name}` could never win against `{first.name}`", cure)
        if rule.D:
            _check_exchange(model, rule, report)
        if rule.noise and model.run.step is None and model.run.span:
            report.absent(rule.noise[0].span, "`noise` needs a fixed step", "add `method = euler; step = …` to `run`")
        if not rule.guards.scheduled and model.run.tick is None:
            _check_equalities(dependencies, values, rule, report)
    for expectation in model.expectations:
        if _is_amount(dependencies, expectation.condition):
            report.error(
                expectation.span, "this is a number, not a condition", "compare it with the value that you expect"
            )
    for coupling in model.couplings.values():
        if coupling.voronoi and model.run.tick is None and model.run.span:
            report.absent(coupling.span, "Voronoi neighbours are renewed at each tick", "add `tick = …` to `run`")
    for force in model.forces.values():
        through = model.couplings.get(force.coupling or "")
        if force.Q and through and DISTANCE not in dependencies.reached(through.weight):
            cure = f"eq. 32 takes the gradient of Λ: let `{through.name}` fall with `distance`"
            report.absent(force.span, f"`{force.name}` would always be 0", cure)
        if force.energy and DISTANCE not in dependencies.reached(force.energy) and not report.failed:
            report.absent(
                force.span,
                f"`{force.name}` would always be 0",
                "an energy is differentiated by `distance`: use it",
            )
    for variant in model.variants.values():
        for clamp in variant.clamps:
            if {TIME, AGE} & set(dependencies.reached(clamp.value)):
                report.error(
                    clamp.span,
                    "a clamp holds one value",
                    "use several clamps with `during`, or make it an `input`",
                )


def _is_amount(dependencies: Dependencies, expression: Expression) -> bool:
    if isinstance(expression, Name) and (measure := dependencies.formulas.get(expression)):
        expression = measure.expression
    if isinstance(expression, Aggregate):
        return expression.how in ("count", "sum", "mean")
    return isinstance(expression, Call) and expression.function in (*_ARITHMETIC, "abs")


def _check_exchange(model: Model, rule: Rule, report: Report) -> None:
    families = model.families
    returning = [r for r in model.rules.values() if r.D and r.partner]
    for giver in families[rule.partner or ""]:
        for taker in families[rule.subject]:
            if not any(giver in families[r.subject] and taker in families[r.partner or ""] for r in returning):
                message = f"`{taker}` exchanges with `{giver}`, which neither gains nor loses by it"
                report.warning(
                    model.definitions[next(iter(rule.D.values()))].span,
                    message,
                    f"to conserve the amount, add a rule `{giver} with {taker} ~> {giver}`",
                )
                return


def _check_equalities(dependencies: Dependencies, values: Mapping[Address, float], rule: Rule, report: Report) -> None:
    """A moving value passes through equality in no time, so such a guard would silently never hold."""
    rules = [r for r in dependencies.model.rules.values() if not r.discrete]
    moving = {name for r in rules for name in (*r.synthesis.states, *(term.name for term in r.terms))}
    moving |= {name for r in rules for name, address in r.D.items() if values.get(address) != 0}

    def moves(expression: Expression) -> bool:
        if isinstance(expression, Call) and expression.function in _ARITHMETIC:
            return any(map(moves, expression.arguments))
        return isinstance(expression, Name) and expression.role == "state" and expression.name in moving

    for part in dependencies.reached(*rule.guards.when):
        if isinstance(part, Call) and part.function == "==" and any(map(moves, part.arguments)):
            cure = "write `>=` or `<=`, or test it at fixed times with `every`"
            name = re.escape(next(n.name for n in walk(part) if isinstance(n, Name) and n.name in moving))
            found = re.search(rf"\b{name}\b[^=;\n]*?(==)", rule.span.text) or re.search("(==)", rule.span.text)
            place = Span(rule.span.source, *(rule.span.start + end for end in found.span(1))) if found else rule.span
            report.error(place, f"`{rule.name}` waits for `==` on a value that changes continuously", cure)


def check_times(model: Model, values: Mapping[Address, float], report: Report) -> None:
    """Ranges must run upward, and what is asked for must lie within the run and the limits."""
    run, fit = model.run, model.fit
    until = values.get(run.until or "", float("nan"))

    def fault(address: Address, message: str, cure: str) -> None:
        report.error(model.definitions[address].span, message, cure)

    periods = [period for rule in model.rules.values() for period in rule.guards.during]
    periods += [period for variant in model.variants.values() for clamp in variant.clamps for period in clamp.during]
    bounds = [free.bounds for free in (fit.free if fit else ()) if free.bounds]
    for low, high in (*periods, *filter(None, model.space.bounds), *bounds):
        if values.get(low, 0) >= values.get(high, float("nan")):
            fault(low, f"this range runs from {values[low]:g} to {values[high]:g}", "put the smaller end first")
    for free in fit.free if fit else ():
        if free.logarithmic and free.bounds and values.get(free.bounds[0], 1) <= 0:
            fault(free.bounds[0], "a `log` range must lie above 0", "raise this end, or remove `log`")
    for address in (*run.record_at, *(e.time for e in model.expectations if e.time and not e.variants)):
        if values.get(address, 0) > until * (1 + 1e-11):
            fault(
                address,
                f"the run ends at {until:g}, before this time",
                "raise `until`, or choose an earlier time",
            )
    for data in fit.data if fit else ():
        times = data.keys["time"].values
        if times.min() < 0 or times.max() > until * (1 + 1e-11):
            message = f"these data run from time {times.min():g} to {times.max():g}, and the model from 0 to {until:g}"
            report.error(data.span, message, "raise `until`, or shift the times")
    limits = [(run.record_every, MOST_RECORDS, "recorded times"), (run.tick, MOST_STOPS, "ticks")]
    limits += [(address, MOST_STOPS, "steps") for address in (run.step, run.max_step)]
    limits += [(rule.guards.every, MOST_STOPS, "firings") for rule in model.rules.values()]
    for period, most, what in limits:
        if period and until / values.get(period, 1) > most:
            fault(
                period,
                f"this makes {until / values[period]:.3g} {what}, and the limit is {most:,}",
                "choose a longer interval",
            )
    sites = 1.0
    for address in model.space.sizes:
        sites *= values.get(address, 1)
    if sites > MOST_SITES:
        fault(
            model.space.sizes[0],
            f"this lattice has {sites:.3g} sites, and the limit is {MOST_SITES:,}",
            "make it smaller",
        )
    if model.space.kind == "hex" and model.space.periodic[0] and values.get(model.space.sizes[1], 0) % 2 == 1:
        fault(model.space.sizes[1], "a periodic `hex` needs an even number of rows", "add or remove a row")
