"""Decides how a cost can be minimised: by exact gradients, by differences, or without any."""

from collections.abc import Collection, Iterator
from typing import Literal

from devlang.check.definitions import parameters_read
from devlang.diagnostics import listing
from devlang.fitting.cost import Cost
from devlang.fitting.domains import WHOLE
from devlang.fitting.experiment import Experiment
from devlang.ir.dependencies import Dependencies, choosing
from devlang.ir.expressions import COMPARISONS, ONE, Aggregate, Call, Draw, Expression, Name, walk
from devlang.ir.model import Model

Method = Literal["sensitivities", "differences", "derivative-free"]


def choose_method(cost: Cost) -> tuple[Method, list[str]]:
    """The method, and a note that gives the reason where it is not the exact one."""

    def phrase(reasons: list[str]) -> str:
        return ", ".join(dict.fromkeys(reasons))

    if jumps := [reason for experiment in cost.experiments for reason in _jumps(cost.model, experiment)]:
        note = f"the cost has no useful gradient ({phrase(jumps)}), so the search is derivative-free (Nelder-Mead)"
        return "derivative-free", [note]
    if gaps := [reason for experiment in cost.experiments for reason in _uncarried(cost.model, experiment)]:
        return "differences", [f"sensitivities cannot carry {phrase(gaps)}, so gradients come from finite differences"]
    return "sensitivities", []


def _jumps(model: Model, experiment: Experiment) -> Iterator[str]:
    """What makes the cost move in steps."""
    spec, following, dependencies = experiment.spec, experiment.chain.following, Dependencies(model)

    def varies(*expressions: Expression) -> bool:
        parts = list(dependencies.reached(*expressions))
        return any(isinstance(part, Name) and part.role in ("state", "field", "delayed") for part in parts) or (
            (model.space.kind == "free" and dependencies.flows(*expressions))
            or any(_reads(model, part, following) for part in parts)
        )

    rules = model.rules.values()
    shifting = [r for r in rules if varies(*choosing(r)) or following & {*r.guards.at, r.guards.every}]
    if any(r.guards.hazard or any(isinstance(p, Draw) for p in dependencies.reached(*choosing(r))) for r in rules):
        yield "rules fire by chance"
    elif spec.chance and any(rule.discrete for rule in shifting) and (spec.noisy or spec.space.kind in ("grid", "hex")):
        yield "chance decides when or where rules act"
    if any(group.where and _reads(model, group.where, following) for group in model.start):
        yield "a free value says which sites are filled"
    drawn = [a.expression for rule in rules for output in rule.outputs for a in output.assignments]
    drawn = [part for part in walk(*drawn) if any(isinstance(inner, Draw) for inner in walk(part))]
    given = dependencies.reached(*(formula.expression for group in model.start for formula in group.values))
    if any(_is_step(part) and _reads(model, part, following) for part in (*drawn, *given)):
        yield "a start value or a draw meets a free threshold"
    if spec.space.voronoi:
        yield "Voronoi neighbours change in jumps"
    if model.run.tick and shifting:
        yield "choices wait for a `tick`"
    if whole := sorted(a for a in following if model.definitions[a].domain in WHOLE):
        yield f"{listing(whole)} must be whole"
    observed = {name for comparison in experiment.comparisons for name in (*comparison.derived, *comparison.measured)}
    for name, formula in dependencies.formulas.items():
        if name.name in observed and name.role != "local":
            parts = list(dependencies.reached(formula.expression))
            # The branches of an `if` usually meet, and each has a gradient.
            tests = {t for p in parts if isinstance(p, Call) and p.function == "if" for t in walk(p.arguments[0])}
            steps = [*filter(_is_step, parts)]
            counts = [p for p in parts if isinstance(p, Aggregate) and p.how == "count"]
            if varies(*(step for step in steps if step not in tests), *(c for c in counts if c.body != ONE)) or (
                counts and any(rule.discrete for rule in shifting)
            ):
                yield f"`{name.name}` counts"


def _uncarried(model: Model, experiment: Experiment) -> Iterator[str]:
    """What leaves the cost smooth, for fixed seeds, but has no derived sensitivities."""
    spec, following = experiment.spec, experiment.chain.following
    clamps = [clamp for name in experiment.options.variants for clamp in model.variants[name].clamps]
    ends = [end for ends in model.space.bounds for end in ends or ()]
    extents = {*ends, *spec.space.reaches.values(), *(group.within for group in model.start), model.run.step}
    reasons = {
        "noise": spec.noisy,
        "delays": spec.lags,
        "fields": spec.fields,
        "terms that jump with a state": spec.switches or spec.jumps_read is None,
        "terms that jump at a free time": following & {*(spec.jumps_read or ())},
        "a free value of a clamp": any(_reads(model, clamp.value, following) for clamp in clamps),
        "a free size of the space, reach or step": following & extents,
        "walls": spec.space.kind == "free"
        and any(ends and not wraps for ends, wraps in zip(model.space.bounds, model.space.periodic, strict=True)),
    }
    return (reason for reason, holds in reasons.items() if holds)


def _is_step(part: Expression) -> bool:
    return isinstance(part, Call) and part.function in (*COMPARISONS, "floor", "step")


def _reads(model: Model, expression: Expression, addresses: Collection[str]) -> bool:
    return any(address in addresses for address in parameters_read(expression, model.functions))
