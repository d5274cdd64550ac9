"""Which rule each object takes at an instant: the maximum of eq. 27 under eq. 26."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.arrays import Floats, Ints, anyone, varies
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.sites import Lattice
from devlang.runtime.specification import Period, RuleSpec
from devlang.runtime.tissue import Tissue

_CLASS_ORDER = {"death": 0, "birth": 1, "change": 2}


class Firing(NamedTuple):
    """A discrete rule and who takes it. Among rules that fire together, the strongest has the highest `rank`."""

    number: int
    subjects: Ints
    rank: Any = 1.0


class Choice(NamedTuple):
    firings: list[Firing]
    # For each rule, those whose draws it has used up: a hazard that came due, or a draw in its guard.
    spent: list[Firing]


def choose(tissue: Tissue, t: Any, instant: Any, first: Any) -> Choice:
    """Set the continuous rules' flags, and say which discrete rules fire. `at` and `every` hold where `first`."""
    spec = tissue.spec
    if not varies(instant):  # Python's own numbers and truths are several times quicker than NumPy's
        instant, first = float(instant), first if varies(first) else bool(first)
    tissue.space.keep_up(tissue)
    if spec.clamps and spec.guards:
        _hold(tissue, spec.guards(t, tissue.v, tissue), instant)
    values = tissue.v  # until a rule needs the guards, which in most rounds of a scheduled model none does
    on = np.zeros((spec.flags, tissue.n), bool)
    competing, candidates, spent = [], [], []
    for number, rule in enumerate(spec.rules):
        if rule.flag is None and rule.strength is None and rule.role in ("adds", "competes"):
            continue
        eligible = is_during(tissue, rule.during, instant)
        if rule.at or rule.every:
            eligible = eligible & first & _scheduled(tissue, rule, instant)
        if not varies(eligible) and not eligible and rule.clock is None:
            continue
        eligible = _both(eligible, tissue.of_kinds(rule.kinds))
        if values is tissue.v and spec.guards and (rule.when, rule.strength, rule.rate) != (None, None, None):
            values = spec.guards(t, tissue.v, tissue)
        if rule.draws_to_choose:
            spent.append(Firing(number, _members(eligible, tissue.n)))
        eligible = _guarded(tissue, rule, values, eligible, instant)
        if rule.candidacy is not None:
            on[rule.candidacy] = eligible
        if rule.role == "competes":
            competing.append((rule, eligible))
        elif rule.role == "adds":
            on[rule.flag] = eligible if rule.strength is None else eligible & (values[rule.strength] >= 0)
        else:
            if rule.clock is not None:
                on[rule.flag], due = eligible, tissue.v[rule.clock] <= 0
                spent.append(Firing(number, due.nonzero()[0]))
                # With a `tick`, it may have come due before its guards ceased to hold.
                if anyone(due & np.logical_not(eligible)):
                    eligible = _with_room(tissue, rule, tissue.of_kinds(rule.kinds))
                    eligible = eligible if rule.partner is None else eligible & (values[rule.partner] != 0)
                eligible = eligible & due
            candidates.append(Firing(number, _members(eligible, tissue.n)))
    resting = _compete(competing, values, on)
    if spec.flags:
        tissue.on = on
    candidates = [candidate for candidate in candidates if len(candidate.subjects)]
    return Choice(
        _strongest(tissue, candidates, values, resting) if candidates else [], [s for s in spent if len(s.subjects)]
    )


def _both(one: Any, other: Any) -> Any:
    return other if one is True else one if other is True else one & other


def _members(mask: Any, n: int) -> Ints:
    return mask.nonzero()[0] if varies(mask) else np.arange(n * bool(mask))


def is_during(tissue: Tissue, periods: Sequence[Period], instant: Any) -> Any:
    if not periods:
        return True
    inside, late = False, instant + slack(instant)
    for low, high in periods:
        inside = inside | ((float(tissue.p[low]) <= late) & (late < float(tissue.p[high])))
    return inside


def _scheduled(tissue: Tissue, rule: RuleSpec, instant: Any) -> Any:
    if rule.every:
        period = tissue.p[rule.every]
        return np.abs(np.maximum(np.rint(instant / period), 1) * period - instant) <= slack(instant)
    due, near = False, slack(instant)
    for time in rule.at:
        due = due | (abs(float(tissue.p[time]) - instant) <= near)
    return due


def _guarded(tissue: Tissue, rule: RuleSpec, values: Floats, eligible: Any, instant: Any) -> Any:
    if rule.when is not None:
        eligible = _both(eligible, values[rule.when] != 0)
    eligible = _with_room(tissue, rule, eligible)
    if rule.strength is not None and anyone(broken := eligible & np.isnan(values[rule.strength])):
        who = int(broken.argmax())
        where = f"{tissue.describe(who)} at time {time_of(instant, who):g}"
        message = f"the strength of `{rule.name}` is not a number for {where}"
        raise RunError(message, "guard it against 0/0, and the root or log of a negative value", ("rule", rule.name))
    return eligible


def _with_room(tissue: Tissue, rule: RuleSpec, eligible: Any) -> Any:
    if rule.role == "birth" and isinstance(tissue.space, Lattice):
        return eligible & tissue.space.has_room(tissue, len(rule.outputs))
    return eligible


def time_of(times: Any, who: int) -> float:
    """One object's time, whether or not all share it."""
    return float(times[who] if varies(times) else times)


def _hold(tissue: Tissue, values: Floats, instant: Any) -> None:
    """Apply the clamps of the variants in force, in their order."""
    clamps = [clamp for variant in tissue.variants for clamp in tissue.spec.clamps if clamp.variant == variant]
    tissue.held = np.full((tissue.spec.held, tissue.n), np.nan)
    for clamp in clamps:
        holds = is_during(tissue, clamp.during, instant) & tissue.of_kinds(clamp.kinds)
        held = _members(holds if clamp.where is None else holds & (values[clamp.where] != 0), tissue.n)
        tissue.held[clamp.held, held] = values[clamp.value, held]
        if clamp.state is not None:
            tissue.layers[1:, clamp.state, held] = 0.0
            tissue.v[clamp.state, held] = values[clamp.value, held]


def _compete(competing: list[tuple[RuleSpec, Any]], values: Floats, on: Any) -> Any:
    """Flag the strongest eligible continuous rule; its strength, or 0 for rest."""
    best: Any = 0.0
    taken: Any = np.False_
    winners: list[tuple[RuleSpec, Any]] = []
    for rule, eligible in sorted(competing, key=lambda pair: -pair[0].depth):
        strength = 0.0 if rule.strength is None else values[rule.strength]
        wins = eligible & (~taken | (strength > best)) if winners else eligible
        winners.append((rule, wins))
        best, taken = (
            np.where(wins, strength, best) if rule.strength is not None or len(winners) > 1 else best,
            taken | wins,
        )
    overruled: Any = np.False_
    for rule, wins in reversed(winners):
        if rule.flag is not None:
            on[rule.flag] = wins & ~overruled
        overruled = overruled | wins
    return best


def _strongest(tissue: Tissue, candidates: list[Firing], values: Floats, resting: Any) -> list[Firing]:
    """Most objects have one discrete option at most, and need only compare it with the continuous one."""
    rules = tissue.spec.rules
    contested = np.arange(0)
    if len(candidates) > 1:
        options = np.zeros(tissue.n, np.int32)
        for candidate in candidates:
            options[candidate.subjects] += 1
        contested = (options > 1).nonzero()[0]
    ranks = _contest(tissue, candidates, values, resting, contested) if len(contested) else None
    firings = []
    for row, (number, subjects, _) in enumerate(candidates):
        if ranks is not None:
            subjects = subjects[options[subjects] == 1]
        if (strength := rules[number].strength) is not None:
            subjects = subjects[values[strength, subjects] > (resting[subjects] if varies(resting) else resting)]
        if ranks is None:
            firings.append(Firing(number, subjects))
        else:
            wins = ranks[row] > 0
            subjects, rank = (
                np.concatenate([subjects, contested[wins]]),
                np.concatenate([np.ones(len(subjects)), ranks[row, wins]]),
            )
            order = np.argsort(subjects)
            firings.append(Firing(number, subjects[order], rank[order]))
    return [firing for firing in firings if len(firing.subjects)]


def _contest(tissue: Tissue, candidates: list[Firing], values: Floats, resting: Any, contested: Ints) -> Floats:
    """[candidate, object]: 0 where the rule does not fire, and else its rank among those that do."""
    shape, kinds = (len(candidates), len(contested)), tissue.kind[contested]
    strength, lateness, option, order = np.full(shape, np.inf), np.zeros(shape), np.empty(shape), np.empty(shape)
    eligible = np.array([np.isin(contested, candidate.subjects, assume_unique=True) for candidate in candidates])
    deepest = 1 + max(rule.depth for rule in tissue.spec.rules)
    for row, candidate in enumerate(candidates):
        rule = tissue.spec.rules[candidate.number]
        if rule.strength is not None:
            strength[row] = values[rule.strength, contested]
        if rule.clock is not None and rule.rate is not None:
            # How long ago the hazard came due; any that is due precedes a rule without one.
            lateness[row] = 1e-300 - tissue.v[rule.clock, contested] / np.maximum(values[rule.rate, contested], 1e-300)
        option[row], jumps = -1 - row, False
        if rule.role == "change":
            option[row] = kinds if rule.outputs[0].kind is None else rule.outputs[0].kind
            jumps = option[row] == kinds
        order[row] = ((_CLASS_ORDER[rule.role] + jumps) * deepest - rule.depth) * len(candidates) + row
    strength[~eligible] = -np.inf
    rank = len(candidates) - np.lexsort((order, -lateness, -strength, ~eligible), axis=0).argsort(axis=0)
    summed, joins = np.empty(shape), np.empty(shape, bool)
    for row in range(len(candidates)):
        allies = eligible & (option == option[row])
        positive = allies & (strength > 0)
        summed[row] = np.where(strength[row] > 0, np.where(positive, strength, 0).sum(axis=0), strength[row])
        joins[row] = eligible[row] & ((strength[row] > 0) | (rank[row] == np.where(allies, rank, 0).max(axis=0)))
    best = np.lexsort((order, -lateness, -summed, ~joins), axis=0)[:1]
    beats = np.take_along_axis(summed, best, axis=0) > (resting[contested] if varies(resting) else resting)
    return np.where(joins & beats & (option == np.take_along_axis(option, best, axis=0)), rank, 0.0)
