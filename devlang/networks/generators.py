"""Random networks and cellular automata."""

import numpy as np

from devlang.diagnostics import Span, fault
from devlang.ir.network import Table, table_of, table_size
from devlang.networks.nodes import Node
from devlang.runtime.arrays import Floats, Keys


def random_nodes(
    n: int, k: int, seed: int, bias: float, levels: int, zone: int, quiescent: bool, span: Span | None = None
) -> list[Node]:
    """Each wire and table entry is drawn on its own, so a node may read another twice, as in Wuensche's Table 1."""
    entries = table_size(n, k, levels, span)
    if bias > 1:
        raise fault(span, f"`bias` is {bias:g}", "it is the chance of an entry other than 0, so from 0 to 1")
    draws = _uniform(seed, n * (k + entries)).reshape(n, k + entries)
    reach = min(n, 2 * zone + 1)
    wiring = (draws[:, :k] * reach).astype(int)
    if reach < n:
        wiring = (wiring + np.arange(n)[:, None] - zone) % n
    tables = sum(
        (draws[:, k:] < bias * step / (levels - 1) for step in range(1, levels)), np.zeros((n, entries), np.uint8)
    )
    if quiescent:
        tables[:, 0] = 0
    return [
        Node(f"n{i + 1}", levels, tuple(wires), Table(tables[i].tobytes())) for i, wires in enumerate(wiring.tolist())
    ]


def automaton_nodes(rule: int, n: int, radius: int, levels: int, span: Span | None = None) -> list[Node]:
    entries = table_size(n, 2 * radius + 1, levels, span)
    table = table_of(rule, levels, entries)
    if table is None:
        message = f"with this radius and these levels, a rule is a number below {levels}^{entries}"
        raise fault(span, message, "check the rule, or raise `radius`")
    offsets = range(-radius, radius + 1)
    return [Node(f"n{i + 1}", levels, tuple((i + offset) % n for offset in offsets), table) for i in range(n)]


def _uniform(seed: int, count: int) -> Floats:
    """SplitMix64 from a mixed seed. NumPy does not promise that its own streams stay the same."""

    def mixed(z: Keys) -> Keys:
        z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return z ^ z >> np.uint64(31)

    counters = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed(mixed(np.array([seed % 2**64], np.uint64)) + counters) >> np.uint64(11)) / 2**53)
