"""What is true of a model as a whole, and lets the runtime take a shorter way or a more careful one."""

from collections.abc import Sequence

import sympy

from devlang.equations import primitives as fn
from devlang.equations.jumps import Watch
from devlang.equations.layout import Layout
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import Expr, symbols_in
from devlang.equations.program import (
    Chance,
    Constant,
    Gather,
    Let,
    Lookup,
    Other,
    Past,
    Program,
    Put,
    Rows,
    Source,
    Symbol,
    Total,
    Trait,
    reads,
    targets,
)
from devlang.ir.dependencies import acting, choosing
from devlang.ir.model import Model
from devlang.runtime.specification import Specification


def gains_by_own_clocks(layout: Layout, specification: Specification) -> bool:
    """Whether objects have events at times of their own, and nothing ties them together."""
    model = layout.model
    rules = model.rules.values()
    read = [expression for rule in rules for expression in (*choosing(rule), *acting(rule))]
    read += [part for _, clamp in layout.clamps for part in (clamp.value, clamp.where) if part]
    return (
        bool(specification.atoms or specification.alarms)
        and (model.run.method == "auto" or bool(specification.noisy))
        and not (model.run.tick or model.forces or model.fields)
        and model.space.kind not in ("tree", "grid", "hex")
        and not any(rule.D or rule.kind == "induction" for rule in rules)
        and layout.local(*read)
        and (model.run.stop is None or specification.stop_by_census is not None)
    )


def timetable(model: Model, spec: Specification) -> tuple[str, ...] | None:
    """The constants that choices read, if there are only births and deaths and the values decide none of them."""
    deciding = list(spec.guards.sources()) if isinstance(spec.guards, Program) else []
    assigned = [formula.name for rule in model.rules.values() for o in rule.outputs for formula in o.assignments]
    if (
        any(isinstance(source, Rows) for source in deciding)
        or any((spec.atoms, spec.chance, spec.clamps, spec.change, spec.fields, spec.lags, spec.own_clocks))
        or spec.space.kind not in ("none", "line", "ring", "stretch", "tree")
        or "age" in assigned
    ):
        return None
    names = [source.name for source in deciding if isinstance(source, Constant)]
    for rule in spec.rules:
        names += [*rule.at, *filter(None, [rule.every]), *(end for period in rule.during for end in period)]
    return tuple(dict.fromkeys(names))


def has_chance(model: Model, programs: Sequence[Program]) -> bool:
    rules = model.rules.values()
    sited = model.space.kind in ("grid", "hex") and any(rule.kind == "birth" for rule in rules)
    drawn = any(isinstance(source, Chance) for program in programs for source in program.sources())
    return drawn or sited or any(rule.guards.hazard or rule.noise for rule in rules)


def still_unless(layout: Layout) -> tuple[str, ...] | None:
    """The decay rates, if nothing else could move a value between instants."""
    model = layout.model
    if (
        model.forces
        or model.fields
        or layout.lags
        or any(not r.discrete or r.guards.hazard for r in model.rules.values())
    ):
        return None
    return tuple(address for kind in model.types.values() for address in kind.decay.values())


def is_self_contained(layout: Layout, deciding: Sequence[Source]) -> bool:
    """Whether a choice rests on nothing but the time and the object's own type, states and age."""
    model, places = layout.model, [Rows((layout.rows[axis],)) for axis in layout.moving]

    def is_outer(source: Source) -> bool:
        return (
            source in places
            or isinstance(source, Lookup)
            or (isinstance(source, Trait) and source.name in ("generation", "place"))
        )

    return (
        model.space.kind not in ("grid", "hex")
        and all(rule.kind != "induction" and layout.local(*choosing(rule)) for rule in model.rules.values())
        and not any(map(is_outer, deciding))
    )


def jumps_read(lowering: Lowering, watches: Sequence[Watch]) -> tuple[str, ...] | None:
    """The constants that say when some terms jump; None if a state or an age has a say too."""
    build = lowering.build
    needed = build.needed(*(watch.gap for watch in watches if not watch.alarm and not watch.corner))
    sources = [build.variables[symbol].source for symbol in symbols_in(*needed)]
    if any(isinstance(source, Rows | Past) or source == Trait("born") for source in sources):
        return None
    return tuple(source.name for source in sources if isinstance(source, Constant))


def divisors(lowering: Lowering, rates: Program) -> tuple[int, int]:
    """A range of rows with each state that could take a divisor of the rates through 0."""
    build, states = lowering.build, len(lowering.model.states)

    def is_positive(value: Expr) -> bool:
        """Or 0, whatever the states are. Constants are taken to be."""
        if not build.traits(value).flows or isinstance(value, fn.exp | fn.absolute | fn.hill):
            return True
        if value.is_Add or value.is_Mul:
            return all(map(is_positive, value.args)) and not value.could_extract_minus_sign()
        if value.is_Pow or isinstance(value, fn.power):
            return bool(value.args[1].is_even) or is_positive(value.args[0])
        return value in build.definitions and is_positive(build.definitions[value])

    statements = build.program(rates.name, "", rates.result).statements
    values = [s.value for s in statements if isinstance(s, Let | Put)]
    for gather in (s for s in statements if isinstance(s, Gather)):
        values += [*(let.value for let in gather.lets), *(value for _, _, value in gather.reductions)]
    bases = {power.base for value in values for power in value.atoms(sympy.Pow) if power.exp.is_negative}
    sources = [build.variables[s].source for s in build.needed(*(base for base in bases if not is_positive(base)))]
    rows = [row for source in sources if isinstance(source, Rows) for row in source.rows if row < states]
    return (min(rows), max(rows) + 1) if rows else (0, 0)


def reads_only_nearby(program: Program) -> bool:
    """Whether an object's result needs no total, no past, and nothing that a neighbour has from its own neighbours."""
    gathered: set[Symbol] = set()
    for statement in program.statements:
        sources = [program.variables[symbol].source for symbol in reads(statement)]
        if isinstance(statement, Total) or any(isinstance(s, Other) and s.symbol in gathered for s in sources):
            return False
        if isinstance(statement, Gather) or not gathered.isdisjoint(reads(statement)):
            gathered.update(targets(statement))
    return not any(isinstance(source, Past) for source in program.sources())
