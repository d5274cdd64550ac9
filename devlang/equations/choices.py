"""What decides which rule acts (eqs. 26 to 29), and the signed values that say when that may change."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy

from devlang.equations import primitives as fn
from devlang.equations.flows import hazard_clock, hazard_rate, rule_frame
from devlang.equations.jumps import Frame, Watch
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import INFINITY, ONE, ZERO, Expr, where
from devlang.equations.program import Constant, Gather, Rows, Total, Trait, reads
from devlang.ir import expressions as ir
from devlang.ir.model import Rule


@dataclass
class Guards:
    """The rows of the `guards` function, by (what, whose)."""

    rows: dict[tuple[str, str | int], Expr] = field(default_factory=dict)

    def row(self, what: str, whose: str | int) -> int | None:
        return list(self.rows).index((what, whose)) if (what, whose) in self.rows else None


def guards(lowering: Lowering) -> Guards:
    found = Guards()
    for name, rule in lowering.model.rules.items():
        conditions = [lowering.condition(condition, rule_frame(rule, "when")) for condition in rule.guards.when]
        if rule.kind == "induction":
            conditions.append(_has_partner(lowering, rule))
            if rule.guards.hazard:
                found.rows["partner", name] = conditions[-1]
        if conditions:
            found.rows["when", name] = fn.both(*conditions)
        if rule.strength:
            strength = lowering.lower(rule.strength, rule_frame(rule, "strength"))
            found.rows["strength", name] = lowering.build.let(f"{name}_strength", strength)
        if rule.guards.hazard:
            found.rows["hazard", name] = hazard_rate(lowering, rule)
    for number, (variant, clamp) in enumerate(lowering.layout.clamps):
        found.rows["clamp", number] = lowering.lower(clamp.value, Frame(owner=variant))
        if clamp.where:
            found.rows["where", number] = lowering.condition(clamp.where, Frame(owner=variant))
    return found


def _has_partner(lowering: Lowering, rule: Rule) -> Expr:
    frame, coupling = rule_frame(rule), lowering.model.couplings.get(rule.coupling)
    if coupling is None or coupling.voronoi or not lowering.layout.moving:
        return fn.less(0, lowering.lower(ir.Aggregate("count", rule.partner or "", ir.ONE, rule.coupling), frame))
    # Unlike a count, the distance to the nearest partner is continuous, so an approach cannot hide in a step.
    build, reach = lowering.build, lowering.reach(coupling.within)
    partner = fn.both(
        lowering.signature(coupling.subject, coupling.partner, frame), build.other(lowering.member(rule.partner))
    )
    [nearest] = build.gather(rule.coupling, 0, [("nearest", "min", where(partner, lowering.distance, INFINITY))])
    return lowering.compare("<=", fn.minimum(nearest, 2 * reach), reach, frame)


def watches_of(lowering: Lowering, *values: Expr) -> list[Watch]:
    needed = lowering.build.needed(*values)
    return [watch for watch in lowering.watches if watch.symbol in needed]


def _deciding(lowering: Lowering, found: Guards) -> dict[tuple[str, str | int], Expr]:
    """The rows that can change a choice between the times that are named."""
    return {
        (what, whose): value
        for (what, whose), value in found.rows.items()
        if what == "where" or (what in ("when", "strength") and not lowering.model.rules[str(whose)].guards.scheduled)
    }


def choosing_watches(lowering: Lowering, found: Guards) -> list[Watch]:
    rules, watches = lowering.model.rules, watches_of(lowering, *_deciding(lowering, found).values())
    for name, rule in rules.items():
        if rule.guards.hazard:
            left = hazard_clock(lowering, rule)
            watches.append(Watch(left, left, rule.subject, name))
        elif (margin := _margin(lowering, found, rule)) is not None:
            watches.append(Watch(margin, margin, rule.subject, name))
    return watches


def _margin(lowering: Lowering, found: Guards, rule: Rule) -> Expr | None:
    """By how much a rule's option beats the continuous one that acts now (eq. 27), where that can change."""

    def strength(of: Rule) -> Expr:
        return found.rows.get(("strength", of.name), ZERO)

    def eligible(of: Rule) -> Expr:
        return lowering.flag(f"{of.name}_eligible", lowering.layout.candidacy(of))

    def unscheduled(of: Rule) -> bool:
        return of.discrete and of.strength is not None and not of.guards.scheduled and not of.guards.hazard

    if rule.kind == "interaction":
        return strength(rule) if lowering.build.traits(strength(rule)).flows else None
    rivals = lowering.layout.rivals(rule)
    if not (unscheduled(rule) or (rule.competes and rivals)):
        return None
    allies = [
        other
        for other in lowering.model.rules.values()
        if len(rule.outputs) == 1 == len(other.outputs)
        and other is not rule
        and unscheduled(other)
        and lowering.layout.overlap(rule, other)
    ]
    if not any(lowering.build.traits(strength(other)).flows for other in (rule, *rivals, *allies)):
        return None
    acting = ZERO
    for rival in rivals:
        acting = where(lowering.on(rival), strength(rival), acting)
    summed = strength(rule) + sympy.Add(
        *(
            where(
                fn.both(eligible(a), fn.equal(produced(lowering, a), produced(lowering, rule))),
                fn.maximum(strength(a), 0),
                0,
            )
            for a in allies
        )
    )
    waiting = fn.both(eligible(rule), fn.negation(lowering.on(rule)) if rule.competes else ONE)
    return where(waiting, lowering.build.let("option", summed) - acting, 1)


def produced(lowering: Lowering, rule: Rule) -> Expr:
    [output] = rule.outputs
    return lowering.trait("kind", "int64") if output.keeps_type else sympy.Integer(lowering.layout.kinds[output.type])


def relevance(lowering: Lowering, found: Guards, needed_anyway: list[Watch]) -> dict[Expr, Expr]:
    """For some gaps, a steady condition outside which no choice depends on them.

    A crossing stops all coupled objects, so in `when x < 10 and a > 2` the others' `a` had better not count.
    """
    build, conditions = lowering.build, {watch.gap: [ONE] for watch in needed_anyway}
    for (what, whose), value in _deciding(lowering, found).items():
        condition = ONE if what == "where" else _steady_guard(lowering, found, lowering.model.rules[str(whose)])
        sums = [s for s in build.program("", "", build.let("row", value)).statements if isinstance(s, Gather | Total)]
        for_others = build.needed(*(symbol for statement in sums for symbol in reads(statement)))
        for watch in watches_of(lowering, value):
            own = (
                watch.symbol not in for_others
                and not build.variables[watch.symbol].pair
                and not (sums and watch.corner)
            )
            conditions.setdefault(watch.gap, []).append(condition if own else ONE)
    return {gap: fn.either(*some) for gap, some in conditions.items() if ONE not in some}


def _steady_guard(lowering: Lowering, found: Guards, rule: Rule) -> Expr:
    """What of a rule's guards the object's place, its traits and the last stop decide."""
    build, when = lowering.build, found.rows.get(("when", rule.name), ONE)

    def is_steady(part: Expr) -> bool:
        sources = [build.variables[s].source or build.definitions.get(s) for s in build.needed(part)]
        return not build.traits(part).flows and all(isinstance(s, Constant | Trait | sympy.Basic) for s in sources)

    parts = [part for part in _conjuncts(when) if is_steady(part)]
    if rule.guards.during:
        late = build.let("late", lowering.clock("now") + fn.slack(lowering.clock("now")))
        ends = [map(build.parameter, period) for period in rule.guards.during]
        parts.append(fn.either(*(fn.both(fn.at_most(low, late), fn.less(late, high)) for low, high in ends)))
    return fn.both(*parts) if parts else ONE


def _conjuncts(condition: Expr) -> list[Expr]:
    nested = type(condition).__name__ == "both"
    return [part for argument in condition.args for part in _conjuncts(argument)] if nested else [condition]


def signed(lowering: Lowering, watches: list[Watch], relevant: Mapping[Expr, Expr]) -> dict[Expr, str]:
    """Each distinct atom with its owner, the smooth ones first. Where a rule cannot apply, its atom is 1."""
    atoms: dict[Expr, str] = {}
    for watch in watches:
        if not watch.alarm:
            gap = watch.gap
            for row in range(lowering.build.traits(gap).width or 1):
                atom = where(relevant.get(gap, ONE), lowering.build.row(gap, row), 1)
                atoms.setdefault(lowering.masked(watch.subject, atom, 1), watch.owner)
    return dict(sorted(atoms.items(), key=lambda item: lowering.build.traits(item[0]).jumps))


def steppable(lowering: Lowering, watches: list[Watch]) -> list[Watch]:
    """Error control finds a term's jump, but can step over a pulse: one that time alone brings, or a band
    between two thresholds of one value. So those are watched too."""
    build = lowering.build
    moved_by = [
        frozenset(s for s in build.needed(w.gap) if isinstance(build.variables[s].source, Rows)) for w in watches
    ]
    pairs = list(zip(moved_by, watches, strict=True))
    jumps = {(states, watch.owner, watch.gap) for states, watch in pairs if not watch.corner}
    thresholds = Counter((states, owner) for states, owner, _ in jumps)
    return [w for states, w in pairs if not states or (thresholds[states, w.owner] > 1 and not w.corner)]
