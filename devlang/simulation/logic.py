"""`logic(RULE)`: a jump rule, unrolled over the start configuration into one network."""

from collections.abc import Mapping, Sequence

import numpy as np

from devlang.diagnostics import fault, listing
from devlang.ir.expressions import AGE, ONE, TIME, ZERO, Aggregate, Call, Expression, Name
from devlang.ir.model import Model, Rule
from devlang.ir.network import Network, check_size
from devlang.networks.nodes import Node, input_node
from devlang.simulation.binding import Overrides
from devlang.simulation.networks import clamps_of
from devlang.simulation.snapshot import snapshot
from devlang.simulation.unrolling import Unroller


def logic_nodes(
    model: Model, network: Network, values: Mapping[str, float], overrides: Overrides, variants: Sequence[str]
) -> tuple[list[Node], list[str]]:
    """The nodes, and notes on what the rule alone does not say. One step of the network is one firing of all."""
    rule, levels = model.rules[network.rule or ""], round(values[network.arguments["levels"]])
    check_size(1, levels, network.body)
    assignments = {assignment.name: assignment for assignment in rule.outputs[0].assignments}
    for name in assignments.keys() - set(model.states):
        raise fault(assignments[name].span, f"`{name}` is a coordinate", "a network's objects stay where they start")
    seen = snapshot(model, None, overrides, variants)
    objects = np.flatnonzero(np.isin(seen.types, model.families[rule.subject])).tolist()
    if not objects:
        raise fault(network.body, f"there is no `{rule.subject}` at the start", "add some to `start`")
    unroller = Unroller(seen, rule, objects, list(assignments), values)
    clamps = clamps_of(model, variants)
    for clamp in clamps:
        if clamp.during and clamp.name in assignments:
            raise fault(clamp.span, "a network has no time to clamp by", "remove `during`")
    unroller.hold(clamps)
    nodes = []
    for position, (name, (index, state)) in enumerate(zip(unroller.names, unroller.positions, strict=True)):
        span, held = assignments[state].span, unroller.held.get((index, state))
        if held is None:
            expression = _guarded(rule, assignments[state].expression, Name("state", state))
            nodes.append(Node(name, levels, *unroller.formula(expression, index, span), span=span))
        elif held in range(levels):
            nodes.append(input_node(name, levels, position).clamped(int(held)))
        else:
            raise fault(network.body, f"`{name}` cannot be held at {held:g}", f"its values are 0 to {levels - 1}")
    if unroller.delays_dropped:
        raise fault(rule.span, f"`{rule.name}` has a delay", "give each step of the delay a state of its own")
    return nodes, _left_out(unroller, rule)


def _guarded(rule: Rule, value: Expression, unchanged: Expression) -> Expression:
    """Where the rule does not fire, a state stays as it is."""
    conditions = [*rule.guards.when]
    if rule.partner:
        conditions.append(Aggregate("count", rule.partner, ONE, rule.coupling))
    if rule.strength is not None:
        conditions.append(Call(">", (rule.strength, ZERO)))
    return Call("if", (Call("and", tuple(conditions)), value, unchanged)) if conditions else value


def _left_out(unroller: Unroller, rule: Rule) -> list[str]:
    model, values = unroller.model, unroller.values
    decays = (model.types[kind].decay.items() for kind in model.families[rule.subject])
    reads = unroller.dependencies.reached(*rule.guards.when, *(a.expression for a in rule.outputs[0].assignments))
    parts = {
        "the rules": [name for name in model.rules if name != rule.name],
        "the decay of": [state for decay in decays for state, address in decay if values[address]],
        "`U` of": [s for s, address in rule.outputs[0].U.items() if values[address] != 1 and s not in unroller.states],
        "the passing of": [part.name for part in reads if isinstance(part, Name) and part in (TIME, AGE)],
    }
    return [f"the network leaves out {what} {listing(dict.fromkeys(names))}" for what, names in parts.items() if names]
