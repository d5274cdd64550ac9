"""Rounds: at one instant all objects decide from the same values and act together (eq. 25), until none does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.arrays import Floats, Ints, varies
from devlang.runtime.chance import child_keys, variates
from devlang.runtime.choice import Firing, choose, time_of
from devlang.runtime.errors import RunError
from devlang.runtime.parameters import Bound
from devlang.runtime.screening import side
from devlang.runtime.sites import Lattice
from devlang.runtime.spaces import Brood, Free
from devlang.runtime.specification import Derived, RuleSpec
from devlang.runtime.stepper import confine
from devlang.runtime.tissue import Tissue

MOST_FIRINGS_IN_AN_INSTANT = 1000
NO_OUTPUT = -1


class Events(NamedTuple):
    """Rows of the events table; any column but `id` may be one number for all. A death's last three are NO_OUTPUT."""

    time: Any
    round: Any
    rule: Any
    id: Ints
    kind: Any
    output: Any
    new_id: Any
    new_kind: Any


@dataclass
class Registry:
    """Gives out ids, takes note of events if anyone wants them, and holds the population to its limit."""

    next_id: int
    most: int
    note: Callable[[Events], None] | None = None


def settle(
    tissue: Tissue,
    t: Any,
    instant: Any,
    fresh: Any,
    registry: Registry,
    after_round: Callable[[Round, Tissue], None] | None = None,
) -> Tissue:
    """Play an instant's rounds. `t` is the time at which the events have just happened, within the slack of
    the `instant` that they are said to; `fresh` is False for those that have had a round in it already."""
    spec, space = tissue.spec, tissue.space
    tissue.now, tissue.phase = t, -1.0 if (fresh.any() if varies(fresh) else fresh) else 1.0
    # On their own clocks, objects carry their times as `now`, `instant` and `origin`.
    separate = "instant" in tissue.carried
    number = 0
    while True:
        if isinstance(space, Free) and spec.space.voronoi:
            space.remesh(tissue)
        if separate:
            instant = vars(tissue)["instant"]
        firings, spent = choose(tissue, t if not separate else 0.0, instant, fresh)
        fresh = False
        if firings:
            played = Round(tissue, instant, number, registry)
            tissue = played.play(firings, spent)
            number += 1
            if after_round:
                after_round(played, tissue)
            continue
        _spend(tissue, spent)
        if not (spec.second_look and tissue.phase < 0):
            break
        tissue.phase = 1.0
    tissue.phase = 1.0
    if number > 1:
        tissue.carried = tuple(name for name in tissue.carried if name != "fired")
    if spec.atoms:
        tissue.signs = side(spec.atoms(0.0 if separate else t, tissue.v, tissue)[: len(spec.atom_owners)])
    return tissue


def wind_clocks(tissue: Tissue, objects: Ints, rules: tuple[RuleSpec, ...] | None = None) -> None:
    """A hazard's row counts down from a standard exponential, at the hazard's rate."""
    for rule in rules or tissue.spec.rules:
        if rule.clock is not None:
            counts = tissue.draws[rule.counter, objects]
            tissue.v[rule.clock, objects] = variates("exponential", tissue.key[objects], f"{rule.name}.hazard", counts)


def _spend(tissue: Tissue, spent: list[Firing]) -> None:
    if spent:
        tissue.draws = tissue.draws.copy()
    for number, subjects, _ in spent:
        rule = tissue.spec.rules[number]
        tissue.draws[rule.counter, subjects] += 1
        wind_clocks(tissue, subjects, (rule,))


def _begin_histories(tissue: Tissue, kinds_before: Ints) -> None:
    """A state that an object has only now has always had its first value."""
    for number, row in enumerate(tissue.spec.delayed if tissue.history else ()):
        has = np.array([row in rows for rows in tissue.spec.has_state])
        if tissue.history and (new := has[tissue.kind] & ~has[kinds_before]).any():
            tissue.history.hold(number, tissue.column[new], tissue.v[row, new])


class Round:
    def __init__(self, tissue: Tissue, instant: Any, number: int, registry: Registry) -> None:
        self.old, self.instant, self.number, self.registry = tissue, instant, number, registry
        self.rules, self.rows = tissue.spec.rules, tissue.moving_rows.stop

    def play(self, firings: list[Firing], spent: list[Firing]) -> Tissue:
        old = self.old
        by_role: dict[str, list[Firing]] = {"birth": [], "death": [], "change": []}
        for firing in firings:
            by_role[self.rules[firing.number].role].append(firing)
        births, deaths, changes = by_role.values()
        births, sites = self._with_sites(births)
        outputs = [self._outcome(self.rules[f.number].outcome, [f], f.subjects) for f in births]
        changed = self._changed(changes) if changes else None
        self._refuse_endless(firings, births, outputs, changed)
        new = old.view(v=old.v.copy() if changes or spent else old.v)
        drawn = [
            f for f in changes if self.rules[f.number].counter is not None and f.number not in {s.number for s in spent}
        ]
        _spend(new, spent + drawn)
        if changed:
            subjects, kinds, values = changed
            new.kind, new.born = old.kind.copy(), old.born.copy()
            new.kind[subjects] = kinds
            if old.directions:
                new.d_born = old.d_born.copy()
            self._assign(new, subjects, values)
            _begin_histories(new, old.kind)
        for firing in (*deaths, *changes) if self.registry.note else ():
            ids = old.id[firing.subjects]
            self._note(
                firing,
                ids,
                *((0, ids, new.kind[firing.subjects]) if self.rules[firing.number].outputs else (NO_OUTPUT,) * 3),
            )
        if births or deaths:
            new = self._replaced(new, births, deaths, outputs, sites)
        if len(new.space.walls):
            confine(new.v.ravel(), new.moving_rows.start, new.space.walls, new.n)
        return new

    def again(self, v: Floats, p: Bound) -> Floats:
        """What a round of births and deaths alone makes of other values, under other constants."""
        new, height = v.take(self.origins, 1), self.rows + 1
        twin = Round(self.old.view(v=v, p=p), self.instant, self.number, self.registry)
        for firing, brood in zip(self.births, self.broods, strict=True):
            values = twin._outcome(brood.rule.outcome, [firing], firing.subjects)[0]
            for number in range(len(brood.rule.outputs)):
                new[: self.rows, brood.slots + number] = values[number * height : number * height + self.rows]
        return new

    def _with_sites(self, births: list[Firing]) -> tuple[list[Firing], list[Ints | None]]:
        if not births or not isinstance(self.old.space, Lattice):
            return births, [None] * len(births)
        allotted = self.old.space.allot(self.old, [(self.rules[f.number], f.subjects) for f in births])
        served = [Firing(f.number, f.subjects[sites[0] >= 0]) for f, sites in zip(births, allotted, strict=True)]
        return served, [sites[:, sites[0] >= 0] for sites in allotted]

    def _outcome(self, function: Derived | None, firings: list[Firing], subjects: Ints, **given: Any) -> Floats:
        """[1 + direction, output's row, subject], from the values before the round."""
        assert function is not None
        old, t = self.old, 0.0 if varies(self.instant) else self.instant
        local = all(self.rules[f.number].local for f in firings) and not (given and not self._all_changes_local())
        if len(subjects) == old.n:
            values = function(t, old.v, old.view(**given))
        elif local:
            part = old.take(subjects).view(**{name: column[..., subjects] for name, column in given.items()})
            values = function(t, part.v, part)
        else:
            values = function(t, old.v, old.view(**given))[:, subjects]
        values = values.reshape(1 + old.directions, len(values) // (1 + old.directions), len(subjects))
        if not np.isfinite(values[0]).all():
            row, column = np.argwhere(~np.isfinite(values[0]))[0]
            who = subjects[column]
            rule = next(self.rules[f.number] for f in firings if who in f.subjects)
            name = old.row_name(row % (self.rows + 1)) if row % (self.rows + 1) < self.rows else "age"
            if name in old.spec.space.coordinates and rule.role == "birth":
                message = f"`{rule.name}` cannot place the outputs of {self._where(who)}"
                raise RunError(message, "its `axis` must have a length, and its `gap` be finite", ("rule", rule.name))
            message = f"`{rule.name}` makes `{name}` {values[0, row, column]} for {self._where(who)}"
            raise RunError(
                message, "guard it against division by 0, and the root or log of a negative value", ("rule", rule.name)
            )
        return values

    def _all_changes_local(self) -> bool:
        return all(rule.local for rule in self.rules if rule.role == "change")

    def _where(self, who: int) -> str:
        return f"{self.old.describe(who)} at time {time_of(self.instant, who):g}"

    def _changed(self, changes: list[Firing]) -> tuple[Ints, Ints, Floats]:
        old, rows = self.old, [number for number, rule in enumerate(self.rules) if rule.role == "change"]
        rank, kinds = np.zeros((len(rows), old.n), np.float32), old.kind.copy()
        for number, subjects, ranks in changes:
            rank[rows.index(number), subjects] = ranks
            if (kind := self.rules[number].outputs[0].kind) is not None:
                kinds[subjects] = kind
        subjects = changes[0].subjects if len(changes) == 1 else np.flatnonzero(rank.any(axis=0))
        return subjects, kinds[subjects], self._outcome(old.spec.change, changes, subjects, rank=rank, new_kind=kinds)

    def _assign(self, new: Tissue, slots: Ints, values: Floats) -> None:
        new.layers[:, : self.rows, slots], new.born[slots] = values[:, :-1], values[0, -1]
        if new.directions:
            new.d_born[:, slots] = values[1:, -1]

    def _note(self, firing: Firing, ids: Ints, output: int, new_ids: Any, new_kinds: Any) -> None:
        if self.registry.note:
            time = self.instant[firing.subjects] if varies(self.instant) else self.instant
            self.registry.note(
                Events(
                    time, self.number, firing.number, ids, self.old.kind[firing.subjects], output, new_ids, new_kinds
                )
            )

    def _replaced(
        self,
        tissue: Tissue,
        births: list[Firing],
        deaths: list[Firing],
        outputs: list[Floats],
        sites: list[Ints | None],
    ) -> Tissue:
        old, space = self.old, self.old.space
        counts = np.ones(old.n, np.int64)
        for firing in (*births, *deaths):
            counts[firing.subjects] = len(self.rules[firing.number].outputs)
        if births and counts.sum() > self.registry.most:
            raise overgrown(
                self.rules[max(births, key=lambda f: len(f.subjects)).number],
                self.instant,
                self.registry.most,
                self.number,
            )
        if births:
            new, broods, origins = self._with_outputs(tissue, counts, births, outputs, sites)
        else:
            origins = counts.nonzero()[0]
            new, broods = tissue.take(origins), []
        self.births, self.broods, self.origins = births, broods, origins
        if new.history and births:
            born = (counts[origins] > 1).nonzero()[0]
            new.column[born] = new.history.inherited(new.column[born])
            _begin_histories(new, tissue.kind[origins])
        new = space.replace(old, new, broods, counts)
        space.refresh(new)
        return new

    def _with_outputs(
        self, tissue: Tissue, counts: Ints, births: list[Firing], outputs: list[Floats], sites: list[Ints | None]
    ) -> tuple[Tissue, list[Brood], Ints]:
        """The new population, its broods, and where each of its objects came from."""
        old, space, parents = self.old, self.old.space, (counts > 1).nonzero()[0]
        by_id = parents[old.id[parents].argsort()] if space.in_place else parents
        first_ids, sizes = np.empty(old.n, np.int64), counts[by_id]
        first_ids[by_id] = sizes.cumsum() - sizes
        if space.in_place:
            origins, first_slots = np.arange(old.n).repeat(counts), counts.cumsum() - counts
        else:
            survivors = (counts == 1).nonzero()[0]
            origins, first_slots = np.concatenate([survivors, parents.repeat(sizes)]), len(survivors) + first_ids
        new, broods = tissue.take(origins), []
        for firing, values, own_sites in zip(births, outputs, sites, strict=True):
            broods.append(Brood(self.rules[firing.number], firing.subjects, first_slots[firing.subjects], own_sites))
            self._bear(new, firing, broods[-1].slots, self.registry.next_id + first_ids[firing.subjects], values)
        self.registry.next_id += int(sizes.sum())
        return new, broods, origins

    def _bear(self, new: Tissue, firing: Firing, first_slots: Ints, first_ids: Ints, values: Floats) -> None:
        old, height, parents = self.old, self.rows + 1, firing.subjects
        generation = old.generation[parents] + 1
        for number, output in enumerate(self.rules[firing.number].outputs):
            slots, new_ids = first_slots + number, first_ids + number
            new.id[slots], new.generation[slots] = new_ids, generation
            if output.kind is not None:
                new.kind[slots] = output.kind
            self._assign(new, slots, values[:, number * height : (number + 1) * height])
            if old.spec.chance:
                new.key[slots] = child_keys(old.key[parents], number)
            if old.spec.counters:
                new.draws[:, slots] = 0
                wind_clocks(new, slots)
            if self.registry.note:
                self._note(
                    firing, old.id[parents], number, new_ids, old.kind[parents] if output.kind is None else output.kind
                )

    def _refuse_endless(
        self,
        firings: list[Firing],
        births: list[Firing],
        outputs: list[Floats],
        changed: tuple[Ints, Ints, Floats] | None,
    ) -> None:
        """After the first round nothing is scheduled, so an output that equals its parent must fire again."""
        old, rows = self.old, self.rows
        if self.number == 0:
            return
        if "fired" not in old.carried:
            old.carry(fired=np.zeros(old.n, np.int32))
        fired = vars(old)["fired"]
        for number, subjects, _ in firings:
            fired[subjects] += 1
            if self.number >= MOST_FIRINGS_IN_AN_INSTANT and fired[subjects].max() >= MOST_FIRINGS_IN_AN_INSTANT:
                raise self._endless(self.rules[number], subjects[fired[subjects].argmax()])
        if self.number < 3 or not old.spec.self_contained:
            return
        states = len(old.spec.states)
        results = [
            (
                f.subjects,
                [f],
                old.kind[f.subjects] if output.kind is None else output.kind,
                values[0, k * (rows + 1) : (k + 1) * (rows + 1)],
            )
            for f, values in zip(births, outputs, strict=True)
            for k, output in enumerate(self.rules[f.number].outputs)
        ]
        if changed:
            results.append((changed[0], firings, changed[1], changed[2][0]))
        for subjects, causes, kinds, values in results:
            same = (
                (values[:states] == old.v[:states, subjects]).all(axis=0)
                & (kinds == old.kind[subjects])
                & (values[-1] == old.born[subjects])
            )
            if same.any():
                who = subjects[same.argmax()]
                rules = [self.rules[f.number] for f in causes if who in f.subjects]
                if all(rule.counter is None for rule in rules):
                    raise self._endless(rules[0], who)

    def _endless(self, rule: RuleSpec, who: int) -> RunError:
        example = "share the state out with `U`, or reset it" if rule.role == "birth" else "reset the state"
        example += " with `:=`; to act once at a time, write `at`; to act at intervals, `every`"
        message = f"`{rule.name}` fires without end for {self._where(who)}"
        return RunError(message, f"its outputs still meet its condition: {example}", ("rule", rule.name))


def overgrown(rule: RuleSpec, instant: Any, most: int, rounds: int = 0) -> RunError:
    message = f"`{rule.name}` takes the population past the limit of {most:,} at time {np.max(instant):g}"
    cure = "end the run sooner with `until` or `stop when`, or raise `max_population` in `run`"
    if rounds > 10:
        cure = f"it fired in {rounds} rounds at this instant: make its outputs fail its condition, with `U` or `:=`"
    return RunError(message, cure, ("rule", rule.name))
