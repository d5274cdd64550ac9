"""A network's attractors, found without its field."""

import collections
import contextlib
import time as clock
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from devlang.diagnostics import fault
from devlang.networks import asynchronous, search, synchronous
from devlang.networks.cycles import Explorer, settle
from devlang.networks.deadline import OutOfTimeError, until
from devlang.networks.dynamics import Dynamics, keys, rows_of
from devlang.networks.states import StateSpace
from devlang.networks.summaries import counted, html_table
from devlang.runtime.arrays import Array
lazy from devlang.networks.backward import basin_sizes
lazy from devlang.networks.symbolic import TooLargeError

if TYPE_CHECKING:
    from devlang.networks.network import Network

Update = Literal["sync", "async"]

MOST_SAMPLED, MOST_SAMPLED_STEPS = 10_000_000, 2**18
_SAMPLED_AT_ONCE = 2**12
_SIZED_BY_FIELD = 2**26
_TOO_LONG = f"the cycles, or the paths to them, are over the limit of {search.MOST_STATES:,} states"


@dataclass(frozen=True, slots=True)
class Attractor:
    """A cycle or, where `period` is None, a set of `states` that asynchronous updates wander in.

    `size` is its basin's, if that was asked for, and `share` is the part of the sampled states that reached it.
    """

    period: int | None
    states: int
    _packed: bytes = field(repr=False)
    _space: StateSpace = field(repr=False, compare=False)
    size: int | None = None
    share: float | None = None
    pattern: str | None = None  # with `*` for each node that varies

    @property
    def attractor(self) -> list[str]:
        """A cycle from its least state. Of an asynchronous attractor with over 1,000 states, only one."""
        return self._space.texts(self._space.decode(self._bits()))

    def _bits(self) -> Array:
        width = self._space.bits[-1].stop
        return np.unpackbits(np.frombuffer(self._packed, np.uint8).reshape(-1, (width + 7) // 8), axis=1, count=width)

    def to_dict(self) -> dict[str, Any]:
        extras = {
            "size": self.size,
            "share": self.share,
            "pattern": self.pattern,
            "states": self.pattern and self.states,
        }
        return {"period": self.period, "attractor": self.attractor} | {k: v for k, v in extras.items() if v is not None}


@dataclass(frozen=True)
class Attractors(Sequence[Attractor]):
    """In order of period and least state. Where the list is not `complete`, or lacks sizes, `note` says why."""

    network: Network = field(repr=False)
    found: list[Attractor]
    complete: bool
    note: str = ""

    def __len__(self) -> int:
        return len(self.found)

    @overload
    def __getitem__(self, index: int) -> Attractor: ...
    @overload
    def __getitem__(self, index: slice) -> list[Attractor]: ...
    def __getitem__(self, index: int | slice) -> Attractor | list[Attractor]:
        return self.found[index]

    @property
    def periods(self) -> dict[int, int]:
        """How many cycles have each period."""
        return dict(collections.Counter(attractor.period for attractor in self.found if attractor.period))

    def to_dict(self) -> dict[str, Any]:
        return self.network.header() | {"complete": self.complete, "attractors": [a.to_dict() for a in self.found]}

    def _repr_html_(self) -> str:
        caption = f"{self.network.name}: {'' if self.complete else 'at least '}{counted(len(self), 'attractor')}"
        rows = ((a.period or "", a.states, a.pattern or a.attractor[0]) for a in self.found)
        return html_table(caption, ("period", "states", "first state"), rows)


@dataclass(frozen=True)
class TrapSpaces:
    """The minimal subspaces that no update leaves, as patterns."""

    patterns: list[str]
    complete: bool
    note: str = ""


def exact_attractors(
    network: Network, update: Update, fixed_points: bool, basins: bool, time: float | None, limit: int
) -> Attractors:
    deadline, space = deadline_after(time), network.space
    if update == "async" and not fixed_points:
        dynamics = asynchronous.stepwise(network.dynamics, space.bits)
        sets, note = _gather(deadline, limit, asynchronous.find_attractors, dynamics)
        return Attractors(network, _sorted([_wandering(space, found) for found in sets]), not note, note)
    method = synchronous.find_fixed_points if fixed_points else synchronous.find_attractors
    cycles, note = _gather(deadline, limit, method, network.dynamics)
    result = Attractors(network, _sorted([_cycle(space, cycle) for cycle in cycles]), not note, note)
    return _with_sizes(result, result.complete and not fixed_points, deadline) if basins else result


def sampled_attractors(network: Network, count: int, seed: int, time: float | None) -> Attractors:
    """Kauffman's way: run random states, and count where they end."""
    if count > MOST_SAMPLED:
        message = f"a sample of {count:,} states is over the limit of {MOST_SAMPLED:,}"
        raise fault(None, message, "take fewer, or ask for exact sizes with `--basins`")
    batches, note = _gather(deadline_after(time), count, _sample, network.dynamics, network.space, count, seed)
    hits = collections.Counter[bytes]()
    for batch in batches:
        hits.update(batch)
    runs, lost = hits.total(), hits.pop(b"", 0)
    found = _sorted([replace(_cycle(network.space, cycle), share=hit / runs) for cycle, hit in hits.items()])
    notes = [note, f"{lost:,} of them met no cycle in {MOST_SAMPLED_STEPS:,} steps" * bool(lost)]
    return Attractors(
        network, found, False, "; ".join(filter(None, [f"{counted(runs, 'random state')} were run", *notes]))
    )


def minimal_trap_spaces(network: Network, time: float | None, limit: int) -> TrapSpaces:
    if not network.space.boolean:
        raise fault(
            None, "trap spaces are found for Boolean networks only", "`convert` it to `.bnet`, which has a node a level"
        )
    patterns, note = _gather(deadline_after(time), limit, asynchronous.find_trap_spaces, network.dynamics)
    return TrapSpaces(sorted(patterns), not note, note)


def fixed_point_count(network: Network, time: float | None) -> int:
    try:
        [count] = until(deadline_after(time), synchronous.count_fixed_points, network.dynamics)
    except OutOfTimeError:
        raise fault(None, "the time ran out before the fixed points were counted", "raise `--time`") from None
    return count


def cycle_after(network: Network, state: str, most_steps: int = MOST_SAMPLED_STEPS) -> list[str]:
    """The attractor that a state flows to."""
    space = network.space
    ends = next(_ends(network.dynamics, Explorer(network.dynamics), space.encode(space.parse(state)), most_steps), None)
    if ends is None:
        message = f"`{state}` meets no cycle in {most_steps:,} steps"
        raise fault(None, message, "`subtree` finds all that flows into a state, on a cycle or not")
    return _cycle(space, ends[0]).attractor


def deadline_after(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise fault(None, f"the time limit is {seconds:g}", "give a number of seconds above 0")
    return None if seconds is None else clock.monotonic() + seconds


def _gather[Item](
    deadline: float | None, limit: int, method: Callable[..., Iterator[list[Item]]], *arguments: Any
) -> tuple[list[Item], str]:
    """What a search finds, and why it stopped if it did not finish."""
    found: list[Item] = []
    try:
        with contextlib.closing(until(deadline, method, *arguments)) as batches:
            for batch in batches:
                found += batch
                if len(found) > limit:
                    return found[
                        :limit
                    ], f"there are over {limit:,}: raise `--limit`, or hold the inputs with `--inputs 0`"
    except OutOfTimeError:
        return found, "the time ran out"
    except search.CyclesTooLongError:
        return found, _TOO_LONG
    except BaseException as error:
        if "CancelPython" in str(error):  # how AEON answers Ctrl-C
            raise KeyboardInterrupt from None
        raise
    return found, ""


def _sorted(attractors: list[Attractor]) -> list[Attractor]:
    return sorted(attractors, key=lambda attractor: (attractor.states, attractor._packed))


def _cycle(space: StateSpace, packed: bytes) -> Attractor:
    period = len(packed) // ((space.bits[-1].stop + 7) // 8)
    return Attractor(period, period, packed, space)


def _wandering(space: StateSpace, found: asynchronous.Found) -> Attractor:
    packed = np.packbits(rows_of(found.states, len(found.values)), axis=1).tobytes()
    values = ([found.values[bit] for bit in group] for group in space.bits)
    pattern = "".join("*" if None in own else str(own.count(1)) for own in values)
    return Attractor(1 if found.size == 1 else None, found.size, packed, space, pattern=pattern)


def _sample(dynamics: Dynamics, space: StateSpace, count: int, seed: int) -> Iterator[list[dict[bytes, int]]]:
    """For each batch, how many states reached each cycle; those that reached none count for the empty one."""
    explorer, random = Explorer(dynamics), np.random.default_rng(seed)
    for start in range(0, count, _SAMPLED_AT_ONCE):
        rows = space.encode(space.random(min(_SAMPLED_AT_ONCE, count - start), random))
        hits = dict(_ends(dynamics, explorer, rows, MOST_SAMPLED_STEPS))
        yield [hits | {b"": len(rows) - sum(hits.values())}]


def _ends(dynamics: Dynamics, explorer: Explorer, rows: Array, most_steps: int) -> Iterator[tuple[bytes, int]]:
    ends = keys(settle(dynamics, rows, most_steps)[0])
    if explorer.follow(ends, search.MOST_STATES) is None:
        raise search.CyclesTooLongError
    for fate, hit in collections.Counter(explorer.fates[end] for end in ends).items():
        yield synchronous.packed(keys(np.packbits(rows_of(explorer.cycles[fate], dynamics.width), axis=1))), hit


def _with_sizes(result: Attractors, has_all: bool, deadline: float | None) -> Attractors:

    network, space, note = result.network, result.network.space, result.note
    sizes: list[int] = []
    if space.size <= _SIZED_BY_FIELD and result.found:
        whole = network.basins()
        firsts = space.decode(np.array([attractor._bits()[0] for attractor in result]))
        sizes = whole.sizes[whole.basins_after(space.ranks(firsts))].tolist()
    else:
        # The last basin of all is what the others leave.
        cycles = [keys(attractor._bits()) for attractor in result[: len(result) - has_all]]
        try:
            sizes += until(deadline, basin_sizes, network.dynamics, space.bits, cycles)
            sizes += [space.size - sum(sizes)] * has_all
        except (OutOfTimeError, TooLargeError) as error:
            why = "the time ran out" if isinstance(error, OutOfTimeError) else "their BDDs grew too large"
            note = f"{note}; " * bool(note) + f"some basins have no size, since {why}: `--sample N` estimates them"
    sized = [replace(attractor, size=size) for attractor, size in zip(result, sizes, strict=False)]
    return replace(result, found=sized + result[len(sized) :], note=note)
