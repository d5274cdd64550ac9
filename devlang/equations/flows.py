"""The rates of change of a model's values (eqs. 10, 20 to 22 and 30 to 32)."""

from dataclasses import replace

import sympy

from devlang.equations import primitives as fn
from devlang.equations.jumps import Frame
from devlang.equations.lowering import Lowering
from devlang.equations.primitives import ZERO, Expr, where
from devlang.equations.program import LinkWeight, Rows, Symbol
from devlang.equations.regulation import drive
from devlang.ir.model import Force, Formula, Rule

DEFAULT_RESPONSE = "sqrt_sigmoid"
_MOST_IN_A_TICK = 100


def rule_frame(rule: Rule, site: str = "") -> Frame:
    return Frame(rule.subject, rule.name, f"{rule.name}.{site}")


def rates(lowering: Lowering) -> Symbol:
    """d/dt of every row of the values."""
    build, layout, model = lowering.build, lowering.layout, lowering.model
    changes = _state_rates(lowering) if model.states else ZERO
    clamped = [name for name in layout.held if name in model.states]
    if layout.height == len(model.states) > 0 and not clamped:
        result = build.let("rates", changes, labels=model.states)
    else:
        others = {layout.rows[axis]: _velocity(lowering, axis) for axis in layout.moving}
        others |= {row: -hazard_rate(lowering, model.rules[name], running=True) for name, row in layout.clocks.items()}
        others |= {row: secretion(lowering, name) for name, row in layout.amounts.items()}
        for name in clamped:
            others[layout.rows[name]] = where(lowering.is_held(name), 0, _row(lowering, changes, layout.rows[name]))
        result = build.zeros("rates", layout.height)
        if model.states:
            build.put(result, range(len(model.states)), changes, adds=False)
        for row, value in others.items():
            build.put(result, [row], value, adds=False)
    return build.let("paced_rates", result * lowering.clock("pace")) if lowering.own_clocks else result


def _row(lowering: Lowering, wide: Expr, row: int) -> Expr:
    return lowering.build.row(lowering.build.let("free_rates", wide), row)


def _state_rates(lowering: Lowering) -> Expr:
    """τ dv/dt = R g(u) − λ v + exchange + terms."""
    build, model, states = lowering.build, lowering.model, lowering.model.states
    parts: list[tuple[list[str], Expr, str]] = []
    for rule in model.rules.values():
        if rule.kind == "continuous":
            responses = {state: rule.synthesis.g.get(state, DEFAULT_RESPONSE) for state in rule.synthesis.states}
            for response in dict.fromkeys(responses.values()):
                genes = [state for state in states if responses.get(state) == response]
                parts.append(
                    (genes, where(lowering.on(rule), _synthesis(lowering, rule, genes, response), 0), rule.name)
                )
        if rule.D:
            shared = [state for state in states if state in rule.D]
            parts.append((shared, where(lowering.on(rule), _exchange(lowering, rule, shared), 0), rule.name))
        parts += [([term.name], _term(lowering, rule, term), rule.name) for term in rule.terms if term.name in states]
    whole = [value for genes, value, _ in parts if len(genes) == len(states) > 1]
    if len(whole) < len(parts):
        whole.append(partial := build.zeros("changes", len(states)))
        for genes, value, note in parts:
            if not len(genes) == len(states) > 1:
                build.put(partial, [lowering.layout.rows[gene] for gene in genes], value, note)
    kinds = model.types.values()
    decay = lowering.by_type("decay", [[kind.decay.get(state) for kind in kinds] for state in states])
    tau = lowering.by_type("tau", [[kind.tau.get(state, 1.0) for kind in kinds] for state in states])
    return fn.over(sympy.Add(*whole) - decay * lowering.states(states), tau)


def _term(lowering: Lowering, rule: Rule, term: Formula) -> Expr:
    return where(lowering.on(rule), lowering.lower(term.expression, rule_frame(rule)), 0)


def _synthesis(lowering: Lowering, rule: Rule, genes: list[str], response: str) -> Expr:
    build = lowering.build
    partners = [
        q for q in lowering.model.rules.values() if q.kind == "interaction" and lowering.layout.overlap(q, rule)
    ]

    def summed(table: str) -> Expr:
        """Eq. 22: the rule's own table, and those of the two-object rules that are on."""
        drives = {
            q.name: drive(lowering, f"{q.name}.{table}", getattr(q.synthesis, table), genes, rule_frame(q))
            for q in (rule, *partners)
        }
        return drives[rule.name] + sympy.Add(*(where(lowering.on(q), drives[q.name], 0) for q in partners))

    def entries(name: str) -> Symbol:
        return build.block(f"{rule.name}.{name}", [getattr(rule.synthesis, name)[gene] for gene in genes])

    if response == "binding":  # eqs. 13 to 15
        w = build.let("w", (1 + summed("T")) / (1 + summed("T_off")), labels=tuple(genes), width=len(genes))
        bound = build.let("bound", entries("K") * fn.power(w, entries("m")))
        return entries("R") * bound / (1 + bound)
    u = build.let("u", entries("h") + summed("T"), labels=tuple(genes))
    return entries("R") * lowering.call(response, [u], rule_frame(rule))


def _exchange(lowering: Lowering, rule: Rule, shared: list[str]) -> Expr:
    """D Σⱼ Λᵢⱼ (vⱼ − vᵢ); on a fixed stretch the space's weights make it eq. 9."""
    build, links = lowering.build, rule.coupling
    present, weight = lowering.linked(links, rule_frame(rule))
    stencil, own = lowering.layout.stencil(links), lowering.states(shared)
    if lowering.model.space.kind == "stretch" and stencil:
        links, weight = f"{links} by length", build.load("weight", LinkWeight(), pair=True)
    present = fn.both(present, build.other(lowering.member(rule.partner)))
    plain = present == 1 and rule.coupling not in lowering.model.couplings
    flux = where(present, weight * (build.other(own) - own), 0)
    [net] = build.gather(links, stencil, [("exchange", "sum", flux)], own if plain else None)
    return build.block(f"{rule.name}.D", [rule.D[state] for state in shared]) * net


def hazard_rate(lowering: Lowering, rule: Rule, running: bool = False) -> Expr:
    assert rule.guards.hazard
    rate = fn.maximum(lowering.lower(rule.guards.hazard, rule_frame(rule)), 0)
    if (tick := lowering.model.run.tick) and _may_have_a_pole(lowering, rate):
        # Once due, the clock only tells how long ago that was, and must get past a pole to the next tick.
        left = hazard_clock(lowering, rule)
        rate = where(fn.less(0, left), rate, fn.minimum(rate, _MOST_IN_A_TICK / lowering.build.parameter(tick)))
    return where(lowering.on(rule), rate, 0) if running else rate


def hazard_clock(lowering: Lowering, rule: Rule) -> Symbol:
    return lowering.build.load(f"{rule.name}_left", Rows((lowering.layout.clocks[rule.name],)), flows=True)


def _may_have_a_pole(lowering: Lowering, rate: Expr) -> bool:
    build = lowering.build
    values = [rate, *(build.definitions[symbol] for symbol in build.needed(rate) & build.definitions.keys())]
    powers = [power for value in values for power in value.atoms(sympy.Pow, fn.power)]
    return any(power.args[1].could_extract_minus_sign() and build.traits(power.args[0]).flows for power in powers)


def secretion(lowering: Lowering, field: str) -> Expr:
    rules = lowering.model.rules.values()
    return sympy.Add(*(_term(lowering, rule, term) for rule in rules for term in rule.sources if term.name == field))


def _velocity(lowering: Lowering, axis: str) -> Expr:
    """Eq. 30, with the `x' +=` terms. A wall stops what moves into it."""
    model, number = lowering.model, lowering.layout.moving.index(axis)
    velocity = sympy.Add(
        *(_term(lowering, rule, t) for rule in model.rules.values() for t in rule.terms if t.name == axis)
    )
    if model.forces:
        mobility = lowering.build.row(
            lowering.by_type("mobility", [[kind.mobility for kind in model.types.values()]]), 0
        )
        velocity += mobility * sympy.Add(*(_force(lowering, force)[number] for force in model.forces.values()))
    ends = lowering.bounds(axis)
    if ends is None or lowering.wraps(axis) or velocity == 0:
        return velocity
    x, velocity = lowering.state(axis), lowering.build.let(f"{axis}_velocity", velocity)
    blocked = fn.either(
        fn.both(fn.at_most(x, ends[0]), fn.less(velocity, 0)), fn.both(fn.at_most(ends[1], x), fn.less(0, velocity))
    )
    return where(blocked, 0, velocity)


def _force(lowering: Lowering, force: Force) -> list[Symbol]:
    """The force on each object. Both objects of a pair work out the same push, so the forces sum to zero."""
    build, frame = lowering.build, Frame(force.subject, force.name)
    (matches, push), (matches_back, push_back) = (
        pair_push(lowering, force, replace(frame, side=side)) for side in ("own", "swapped")
    )
    if (matches, push) != (matches_back, push_back):
        push = where(matches, where(matches_back, (push + push_back) / 2, push), push_back)
        matches = fn.either(matches, matches_back)
    acts = fn.both(matches, fn.less(0, lowering.distance), lowering.within(force.within) if force.within else 1)
    pull = build.let("pull", where(acts, -push / lowering.distance, 0))
    parts = [(f"{force.name}_{axis}", "sum", pull * lowering.offset(axis)) for axis in lowering.layout.moving]
    return build.gather(force.coupling or f"force {force.name}", 0, parts)


def pair_push(lowering: Lowering, force: Force, frame: Frame) -> tuple[Expr, Expr]:
    """Whether a pair, in one order, matches a force; and how hard it is pushed apart."""
    build = lowering.build
    linked, weight = lowering.linked(force.coupling, frame) if force.coupling else (fn.ONE, fn.ONE)
    matches = build.let("matches", fn.both(lowering.signature(force.subject, force.partner, frame), linked))
    if force.push:
        return matches, build.let("push", lowering.lower(force.push, frame))
    if force.energy:
        energy = lowering.lower(force.energy, frame)
    else:  # eq. 32
        entries = [
            build.parameter(q.address) * lowering.lower(own, frame) * lowering.lower(q.column, frame)
            for own, q in force.Q
        ]
        energy = -sympy.Add(*entries) * weight
    return matches, build.let("push", -build.slope(energy, lowering.distance))


def noise(lowering: Lowering) -> dict[int, Expr]:
    """σ of each noisy row. Independent sources on one row add in quadrature, and a state's is divided by τ."""
    model, amplitudes = lowering.model, {}
    for name, row in lowering.layout.rows.items():
        sources = [
            _term(lowering, rule, term) for rule in model.rules.values() for term in rule.noise if term.name == name
        ]
        if sources:
            sigma = sources[0] if len(sources) == 1 else fn.sqrt(sympy.Add(*(source**2 for source in sources)))
            if name in model.states:
                tau = lowering.by_type("tau", [[kind.tau.get(name, 1.0) for kind in model.types.values()]])
                sigma /= lowering.build.row(tau, 0)
            if lowering.own_clocks:
                sigma *= fn.sqrt(lowering.clock("pace"))
            amplitudes[row] = where(lowering.is_held(name), 0, sigma) if name in lowering.layout.held else sigma
    return amplitudes
