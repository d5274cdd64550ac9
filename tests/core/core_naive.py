"""A naive simulator, written from the language's description: a dict per cell, and every choice by brute force.

It shares nothing with devlang. Its models are the records below, which `core_grammars` also writes out as text.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.integrate import solve_ivp

INSTANT = 1e-10
LOOK_EVERY = 0.01
SIGMOIDS = {
    "sqrt_sigmoid": lambda u: (1 + u / math.sqrt(1 + u * u)) / 2,
    "logistic": lambda u: 1 / (1 + math.exp(-u)),
    "tanh": math.tanh,
}


@dataclass
class Formula:
    text: str
    value: Callable  # of a cell and its world


@dataclass
class Type:
    name: str
    parent: str | None
    states: dict
    decay: dict
    tau: dict


@dataclass
class Entries:
    """`T` maps a target and a `Formula`'s text to the weight and that formula."""

    T: dict = field(default_factory=dict)
    h: dict = field(default_factory=dict)
    R: dict = field(default_factory=dict)
    g: dict = field(default_factory=dict)
    U: dict = field(default_factory=dict)
    D: dict = field(default_factory=dict)
    terms: dict = field(default_factory=dict)
    assignments: dict = field(default_factory=dict)

    @property
    def regulated(self):
        return {target for target, _ in self.T} | set(self.h) | set(self.R)


@dataclass
class Rule:
    name: str
    subject: str
    outputs: list | None  # None for a continuous rule
    partner: str | None = None
    via: str = "contact"
    when: list = field(default_factory=list)
    during: tuple | None = None
    times: list | None = None
    strength: Formula | None = None
    entries: Entries = field(default_factory=Entries)
    own: dict = field(default_factory=dict)  # an output's number, and its entries
    branches: tuple = ()
    extra: str = ""  # text that this simulator does not know


@dataclass
class Grammar:
    space: str
    types: dict
    rules: list
    start: list
    until: float
    tick: float | None = None

    def ancestry(self, name):
        return [name, *self.ancestry(self.types[name].parent)] if name else []

    def inherited(self, name, what):
        return {k: v for kind in reversed(self.ancestry(name)) for k, v in getattr(self.types[kind], what).items()}


@dataclass(eq=False)
class Cell:
    id: int
    type: str
    v: dict
    label: str
    born: float = 0.0
    generation: int = 0
    low: float = 0.0
    high: float = 0.0
    parent: Cell | None = None


class World:
    LENGTH = 6

    def __init__(self, grammar):
        self.grammar, self.time, self.rows, self.events, self.cells = grammar, 0.0, [], [], []
        self.ancestry = {name: grammar.ancestry(name) for name in grammar.types}
        self.decay, self.tau = ({name: grammar.inherited(name, w) for name in grammar.types} for w in ("decay", "tau"))
        width = self.LENGTH / len(grammar.start)
        for n, (kind, values) in enumerate(grammar.start):
            v, before = grammar.inherited(kind, "states") | values, self.cells[-1] if n else None
            self.cells.append(Cell(n, kind, v, f"L{n}", 0.0, 0, n * width, (n + 1) * width, before))
        self.next_id = len(self.cells)

    def x(self, cell):
        return (cell.low + cell.high) / 2 if self.grammar.space == "stretch" else self.cells.index(cell)

    def everyone(self, kind):
        return [cell for cell in self.cells if kind in self.ancestry[cell.type]]

    def neighbours(self, cell, kind, via="contact"):
        place = self.cells.index(cell)
        left, right = self.cells[max(place - 1, 0) : place], self.cells[place + 1 : place + 2]
        if self.grammar.space == "ring" and len(self.cells) > 1:
            left, right = left or self.cells[-1:], right or self.cells[:1]
        if self.grammar.space == "tree":
            left, right = [cell.parent] * bool(cell.parent), [other for other in self.cells if other.parent is cell]
        found = {"left": left, "right": right, "contact": left + right}[via]
        return [other for other in found if kind in self.ancestry[other.type]]

    # Which rules act.

    def eligible(self, rule, cell, first):
        return (
            rule.subject in self.ancestry[cell.type]
            and (rule.times is None or (first and any(abs(self.time - time) < 10 * INSTANT for time in rule.times)))
            and (rule.during is None or rule.during[0] <= self.time < rule.during[1])
            and (rule.outputs is None or not rule.partner or self.neighbours(cell, rule.partner, rule.via))
            and all(guard.value(cell, self) for guard in rule.when)
        )

    def strength(self, rule, cell):
        if rule.strength:
            return rule.strength.value(cell, self)
        return 0 if rule.outputs is None else math.inf

    def seniority(self, rule):
        return len(self.ancestry[rule.subject]), -int(rule.name[1:])

    def produced(self, rule, cell):
        return [cell.type if output == rule.subject else output for output in rule.outputs]

    def choose(self, cell, first):
        """The discrete rules that fire, strongest first, and the continuous rules that are on."""
        eligible = [rule for rule in self.grammar.rules if self.eligible(rule, cell, first)]
        S = {rule.name: self.strength(rule, cell) for rule in eligible}
        on, rivals = [], []
        for rule in eligible:
            if rule.outputs is None:
                if not rule.partner and (rule.entries.regulated or rule.strength):
                    rivals.append(rule)
                elif S[rule.name] >= 0:
                    on.append(rule)

        def merit(rule):
            return S[rule.name], self.seniority(rule)

        circuit = [max(rivals, key=merit)] if rivals else []
        discrete = [rule for rule in eligible if rule.outputs is not None]
        # Every subset that eq. 26 allows: one birth, one death, or any one-output rules of one output type.
        allowed = {}
        for size in range(1, len(discrete) + 1):
            for subset in itertools.combinations(discrete, size):
                made = {tuple(self.produced(rule, cell)) for rule in subset}
                if len(made) == 1 and (size == 1 or len(subset[0].outputs) == 1):
                    allowed.setdefault(made.pop() if len(subset[0].outputs) == 1 else subset[0].name, []).append(subset)

        def eq27(subset):
            finite = [S[rule.name] for rule in subset if S[rule.name] < math.inf]
            return len(subset) - len(finite), sum(finite), -len(subset), max(map(self.seniority, subset))

        def rank(subset):
            made = self.produced(subset[0], cell)
            urgency = 3 if not made else 2 if len(made) > 1 else 1 if made != [cell.type] else 0
            return sum(S[rule.name] for rule in subset), urgency, max(map(self.seniority, subset))

        best = max((max(subsets, key=eq27) for subsets in allowed.values()), key=rank, default=())
        wins = best and rank(best)[0] > (S[circuit[0].name] if circuit else 0)
        return sorted(best, key=merit, reverse=True) if wins else [], circuit + on

    # Discrete rules.

    def outcome(self, cell, rules, number):
        kind = self.produced(rules[0], cell)[number]
        given = [entries for rule in rules for entries in (rule.own.get(number), rule.entries) if entries]

        def entry(name, state, default):
            return next((getattr(e, name)[state] for e in given if state in getattr(e, name)), default)

        v = {}
        for state, default in self.grammar.inherited(kind, "states").items():
            v[state] = entry("U", state, 1) * cell.v[state] if state in cell.v else default
            if any(state in entries.regulated for entries in given):
                u = entry("h", state, 0)
                for rule in rules:
                    u += self.product(rule.entries.T | rule.own.get(number, Entries()).T, state, cell)
                v[state] += entry("R", state, 1) * SIGMOIDS[entry("g", state, "sqrt_sigmoid")](u)
            if assignment := entry("assignments", state, None):
                v[state] = assignment.value(cell, self)
        return kind, v

    def product(self, T, state, cell):
        return sum(weight * column.value(cell, self) for (target, _), (weight, column) in T.items() if target == state)

    def round(self, first):
        decided = [(cell, self.choose(cell, first)[0]) for cell in sorted(self.cells, key=lambda cell: cell.id)]
        firing = [
            (cell, rules, [self.outcome(cell, rules, n) for n in range(len(rules[0].outputs))])
            for cell, rules in decided
            if rules
        ]
        for cell, rules, outputs in firing:
            before = (cell.id, cell.type)
            if len(outputs) == 1:
                cell.born = cell.born if outputs[0][0] == cell.type else self.time
                cell.type, cell.v = outputs[0]
                made = [cell]
            else:
                made = self.replace(cell, rules[0], outputs)
            after = [(new.id, new.type, new.label) for new in made] or [(None, None, None)]
            self.events += [(self.time, rule.name, *before, *new) for rule in rules for new in after]
        return bool(firing)

    def replace(self, cell, rule, outputs):
        made, stem, edges = [], cell.parent, np.linspace(cell.low, cell.high, len(outputs) + 1)
        for n, (kind, v) in enumerate(outputs):
            label = f"{cell.label}.{n}"
            made.append(Cell(self.next_id, kind, v, label, self.time, cell.generation + 1, *edges[n : n + 2], stem))
            self.next_id += 1
            stem = stem if n in rule.branches else made[-1]
        for other in self.cells:
            other.parent = stem if other.parent is cell else other.parent
        place = self.cells.index(cell)
        self.cells[place : place + 1] = made
        if self.grammar.space == "none":
            self.cells.sort(key=lambda cell: cell.id)
        return made

    # Continuous rules.

    def rate(self, cell, state, on):
        total = -self.decay[cell.type].get(state, 0) * cell.v[state]
        for rule in on:
            entries = rule.entries
            if not rule.partner and state in entries.regulated:
                u = entries.h.get(state, 0) + sum(self.product(other.entries.T, state, cell) for other in on)
                total += entries.R.get(state, 1) * SIGMOIDS[entries.g.get(state, "sqrt_sigmoid")](u)
            if state in entries.terms:
                total += entries.terms[state].value(cell, self)
            for other in self.neighbours(cell, rule.partner, rule.via) if state in entries.D else ():
                stretch = self.grammar.space == "stretch"
                scale = abs(self.x(cell) - self.x(other)) * (cell.high - cell.low) if stretch else 1
                total += entries.D[state] * (other.v[state] - cell.v[state]) / scale
        return total / self.tau[cell.type].get(state, 1)

    def flow(self, end, on):
        """Integrate with the choices held; returns a function that puts the world at any time of the span."""
        slots = [(cell, state, rules) for cell, rules in zip(self.cells, on, strict=True) for state in cell.v]

        def put(time, y):
            self.time = time
            for (cell, state, _), value in zip(slots, y[:-1].tolist(), strict=True):
                cell.v[state] = value

        def rates(time, y):
            put(time, y)
            return [*(self.rate(*slot) for slot in slots), 0]

        y = [*(cell.v[state] for cell, state, _ in slots), 0]
        solution = solve_ivp(rates, (self.time, end), y, "DOP853", dense_output=True, rtol=1e-11, atol=1e-12).sol
        return lambda time: put(time, solution(time))

    def choices(self):
        return [[[rule.name for rule in rules] for rules in self.choose(cell, False)] for cell in self.cells]

    def advance(self, end, on):
        """Go on to `end`, or to just after the first moment at which some choice is different."""
        begin, held = self.time, self.choices()
        go = self.flow(end, on)

        def differs(time):
            go(time)
            return self.choices() != held

        looks = np.linspace(begin, end - 2 * INSTANT, 2 + int((end - begin) / LOOK_EVERY))
        for low, high in itertools.pairwise(() if self.grammar.tick else looks):
            if differs(high):
                while high - low > 1e-12:
                    middle = (low + high) / 2
                    low, high = (low, middle) if differs(middle) else (middle, high)
                return go(high + INSTANT)
        return go(end)

    def run(self, records):
        grammar = self.grammar
        named = {0, *(time for rule in grammar.rules for time in (*(rule.times or ()), *(rule.during or ())))}
        if grammar.tick:
            named |= {round(n * grammar.tick, 9) for n in range(int(grammar.until / grammar.tick) + 2)}
        for stop in sorted(time for time in {*named, *records} if time <= grammar.until):
            while self.time < stop:
                self.advance(stop + INSTANT, self.on)
                if self.time < stop:
                    self.settle(False)
            if stop in named or not grammar.tick:
                self.settle(True)
            if stop in records:
                self.rows += [self.row(stop, cell) for cell in self.cells]
        return self

    def settle(self, first):
        while self.round(first):
            first = False
        self.on = [self.choose(cell, False)[1] for cell in self.cells]

    def row(self, time, cell):
        where = {} if self.grammar.space in ("none", "tree") else {"x": self.x(cell)}
        history = {"age": self.time - cell.born, "generation": cell.generation, "lineage": cell.label}
        return {"time": time, "id": cell.id, "type": cell.type, **where, **cell.v, **history}
