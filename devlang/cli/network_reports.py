"""Prints the results of network commands, as text or as JSON. Long lists are written as they are made."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from json import dumps
from typing import Any

from devlang.networks.summaries import counted
lazy from devlang.networks.attractors import Attractor, Attractors, TrapSpaces
lazy from devlang.networks.backward import Preimages, Subtree
lazy from devlang.networks.derrida import Derrida
lazy from devlang.networks.field import Basin, Field
lazy from devlang.networks.learning import Learning
lazy from devlang.networks.network import Network

_MOST_ROWS = 40
_CYCLE_WIDTH = 80
_AT_ONCE = 4096


def notes(texts: Iterable[str]) -> None:
    for text in filter(None, texts):
        print(f"note: {text}", file=sys.stderr)


def lines(texts: Iterable[str]) -> None:
    for batch in _batches(texts):
        print("\n".join(batch))


def json(head: Mapping[str, Any], key: str | None = None, items: Iterable[Any] = ()) -> None:
    """An object, with one last list that may be too long to hold."""
    if key is None:
        print(dumps(head))
        return
    print(dumps({**head, key: []}).removesuffix("]}"), end="")
    for number, batch in enumerate(_batches(items)):
        print(", " * bool(number) + dumps(batch)[1:-1], end="")
    print("]}")


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, _AT_ONCE)), [])


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], total: int, everything: bool) -> None:
    """Numbers are aligned on the right, and the last column is left as it is."""
    shown = itertools.islice(rows, None if everything else _MOST_ROWS)
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in shown)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    widths[-1] = 0
    if total:
        lines("  ".join(map(str.rjust, row, widths, strict=False)).rstrip() for row in cells)
    if total >= len(cells):
        print(f"… and {total - len(cells) + 1:,} more, which --all or --json gives")


def _states(states: Sequence[str], everything: bool) -> str:
    most = len(states) if everything else max(1, _CYCLE_WIDTH // (len(states[0]) + 1))
    return " ".join(states[:most]) + " …" * (len(states) > most)


def _heading(network: Network, summary: str) -> None:
    print(f"{network.name}: {summary}")
    print(f"nodes: {' '.join(network.names[:300])}{' …' * (len(network.names) > 300)}")
    if network.inputs:
        print(f"inputs, which keep their value: {' '.join(network.inputs)}")


def basins(found: Field | Basin, as_json: bool, everything: bool) -> None:
    network, is_field = found.network, isinstance(found, Sequence)
    most = None if as_json or everything else _CYCLE_WIDTH
    records = found.records(most) if isinstance(found, Sequence) else iter([found.to_dict()])
    degrees = found.in_degrees if isinstance(found, Sequence) else {}
    if as_json:
        json(network.header() | ({"in_degrees": degrees} if is_field else {}), "basins", records)
        return
    total = len(found) if isinstance(found, Sequence) else 1
    _heading(network, f"{counted(total, 'basin')} {'in' if is_field else 'among'} {network.space.size:,} states")
    rows = ([*figures, _states(cycle, everything)] for *figures, cycle in (record.values() for record in records))
    _table(("size", "period", "garden of Eden", "depth", "attractor"), rows, total, everything)
    if degrees:
        print()
        _table(("in-degree", "states", ""), _bins(degrees, everything), 1, True)


def _bins(degrees: Mapping[int, int], everything: bool) -> Iterator[tuple[str, int, str]]:
    """A long histogram is gathered between powers of two."""
    exact = everything or len(degrees) <= 12
    for _, group in itertools.groupby(degrees, int if exact else int.bit_length):
        inside = list(group)
        yield (
            " to ".join(f"{degree:,}" for degree in dict.fromkeys([inside[0], inside[-1]])),
            sum(map(degrees.__getitem__, inside)),
            "",
        )


def attractors(found: Attractors, as_json: bool, everything: bool) -> None:
    notes([f"{'' if found.complete else 'the list may be incomplete: '}{found.note}"])
    if as_json:
        json(found.network.header() | {"complete": found.complete}, "attractors", (a.to_dict() for a in found))
        return
    _heading(found.network, "at least " * (not found.complete) + counted(len(found), "attractor"))

    def figures(attractor: Attractor) -> dict[str, object]:
        own: dict[str, object] = {"states" if attractor.pattern else "period": attractor.states}
        if any_sized:
            own["basin"] = "?" if attractor.size is None else attractor.size
        if attractor.share is not None:
            own["share"] = f"{attractor.share:.2%}"
        return own | {"attractor": attractor.pattern or _states(attractor.attractor, everything)}

    any_sized = any(attractor.size for attractor in found)
    if found:
        _table(list(figures(found[0])), (list(figures(a).values()) for a in found), len(found), everything)


def count(network: Network, number: int, note: str, as_json: bool) -> None:
    notes([note and f"there may be more: {note}"])
    json(network.header() | {"complete": not note, "count": number}) if as_json else print(number)


def trap_spaces(network: Network, found: TrapSpaces, as_json: bool, everything: bool) -> None:
    notes([found.note and f"the list may be incomplete: {found.note}"])
    if as_json:
        json(network.header() | {"complete": found.complete, "trap_spaces": found.patterns})
        return
    _heading(network, "at least " * (not found.complete) + counted(len(found.patterns), "minimal trap space"))
    _table(("pattern",), zip(found.patterns), len(found.patterns), everything)


def preimages(found: Preimages, only_count: bool, as_json: bool) -> None:
    if as_json:
        json({"count": found.count}, None if only_count else "patterns", found.patterns())
    elif only_count:
        print(found.count)
    else:
        print(f"{counted(found.count, 'pre-image')}{': a garden-of-Eden state' * (not found.count)}", file=sys.stderr)
        lines(found.patterns())


def subtree(found: Subtree, only_count: bool, as_json: bool, everything: bool) -> None:
    if as_json:
        json({"size": found.size, "counts": found.counts} if only_count else found.to_dict())
        return
    print(f"{counted(found.size, 'state')} in the subtree of {found.state}")
    shown = (
        found.levels if everything else (list(itertools.islice(level.states(), _CYCLE_WIDTH)) for level in found.sets)
    )
    listed = ("" if only_count else _states(sorted(states), everything) for states in shown)
    _table(("level", "states", ""), zip(itertools.count(), found.counts, listed), len(found.sets), everything)


def derrida(found: Derrida, as_json: bool, everything: bool) -> None:
    if as_json:
        json(found.to_dict())
        return
    print(f"average sensitivity {found.sensitivity:.4g}{'' if found.exact else ', estimated for the widest nodes'}")
    rows = [(distance, f"{after:.4f}", "") for distance, after in zip(found.distances, found.after, strict=True)]
    stride = 1 if everything else -(-len(rows) // _MOST_ROWS)
    _table(("distance", "after one step", ""), rows[::stride], 1, True)


def learning(learnt: Learning, as_json: bool) -> None:
    if as_json:
        json(learnt.to_dict())
        return
    print(f"changed {counted(len(learnt.changes), 'node')}")
    for change in learnt.changes:
        entries = {None: "its formula", 0: "", 1: "1 table entry"}.get(
            change.entries, f"{change.entries} table entries"
        )
        parts = [entries, *(f"a wire from {old} to {new}" for old, new in change.wires)]
        print(f"  {change.node}: {', '.join(filter(None, parts))}")
    effects = learnt.side_effects
    print(f"side effects, on {'all' if effects.exact else 'a sample of'} {effects.states:,} states")
    print(f"  with a new successor: {effects.redirected:,}")
    if effects.exact:
        print(f"  with a new attractor: {effects.moved:,}")
        turnover = f"{effects.attractors_lost:,} lost, {effects.attractors_gained:,} gained"
        print(f"  attractors: {effects.basins_before:,} before, {effects.basins_after:,} after ({turnover})")
