"""Turns nodes into one circuit over bits.

A node with L levels has L − 1 bits, of which the k-th says that its value is at least k. Any other pattern of
bits reads as the number of leading ones, and is never a successor.
"""

import itertools
from collections.abc import Sequence

from devlang.diagnostics import fault
from devlang.ir.network import Table
from devlang.networks.arithmetic import MOST_CASES, Arithmetic, TooManyCasesError, Value
from devlang.networks.circuit import FALSE, TRUE, Circuit
from devlang.networks.dynamics import Dynamics
from devlang.networks.nodes import Node
lazy from devlang.networks.sat import CircuitSolver

Bits = Sequence[int]


def lower(nodes: Sequence[Node]) -> Dynamics:
    circuit = Circuit()
    variables = [[circuit.variable() for _ in range(node.levels - 1)] for node in nodes]
    bits = [list(itertools.accumulate(own, circuit.both)) for own in variables]
    following = []
    for node in nodes:
        own, stray = next_bits(circuit, node, [bits[wire] for wire in node.wiring])
        following += own
        if stray:
            _refuse_stray_values(circuit, node, stray, {nodes[wire].name: bits[wire] for wire in node.wiring})
    return Dynamics(circuit, following)


def next_bits(circuit: Circuit, node: Node, wires: Sequence[Bits]) -> tuple[list[int], dict[float, int]]:
    """The bits of a node's next value, and when its formula gives each value that is not one of its levels."""
    thresholds = range(1, node.levels)
    if isinstance(node.rule, Table):
        return [look_up(circuit, [int(entry >= k) for entry in node.rule.entries], wires) for k in thresholds], {}
    arithmetic = Arithmetic(circuit)
    try:
        value = arithmetic.evaluate(node.rule, [_value(circuit, bits) for bits in wires])
        if isinstance(value, int):
            return [value] + [FALSE] * (node.levels - 2), {}
        cases = arithmetic.cases(value)
    except TooManyCasesError:
        message = f"a part of the rule of `{node.name}` has over {MOST_CASES:,} different values"
        raise fault(node.span, message, "compare a weighted sum directly, as in `0.3 * a - 1.2 * b > 0`") from None
    stray = {float(number): when for number, when in cases.items() if number not in range(node.levels)}
    return [circuit.any(when for number, when in cases.items() if number >= k) for k in thresholds], stray


def look_up(circuit: Circuit, entries: Sequence[int], wires: Sequence[Bits]) -> int:
    """The entry, itself a literal, that the wires' values select."""
    for bits in reversed(wires):
        stride = len(bits) + 1
        chosen = entries[::stride]
        for value, bit in enumerate(bits, 1):
            chosen = [circuit.choose(bit, *pair) for pair in zip(entries[value::stride], chosen, strict=True)]
        entries = chosen
    return entries[0]


def _value(circuit: Circuit, bits: Bits) -> Value:
    if len(bits) == 1:
        return bits[0]
    exactly = (circuit.both(reached, beyond ^ 1) for reached, beyond in itertools.pairwise([TRUE, *bits, FALSE]))
    return [{value: when for value, when in enumerate(exactly) if when}]


def _refuse_stray_values(circuit: Circuit, node: Node, stray: dict[float, int], wires: dict[str, Bits]) -> None:

    with CircuitSolver(circuit) as solver:
        for number, when in stray.items():
            solver.include(bit for bits in wires.values() for bit in bits)
            if solver.solve([when]):
                values = [f"{name} = {sum(solver.values(bits))}" for name, bits in wires.items()]
                where = f" where {', '.join(values[:12])}{', …' * (len(values) > 12)}" * bool(values)
                message = f"`{node.name}` has the values 0 to {node.levels - 1}, but its rule gives {number:g}{where}"
                cure = (
                    "write a condition such as `… > 0`, bound it with `min` and `max`, or give the node more `levels`"
                )
                raise fault(node.span, message, cure)
