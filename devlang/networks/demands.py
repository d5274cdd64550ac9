"""What a network is asked to learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from devlang.diagnostics import ModelError, fault, listing
from devlang.networks.states import StateSpace

Pair = tuple[str, str]


@dataclass(frozen=True)
class Demands:
    """A state of `maps` steps to its partner, one of `forget` does not, and one of `basins` ends on its partner."""

    maps: dict[str, str]
    forget: list[Pair]
    basins: list[Pair]
    implied: dict[str, Pair] = field(default_factory=dict)  # for a map that keeps an attractor, the basin that needs it

    @staticmethod
    def checked(space: StateSpace, maps: Sequence[Pair], forget: Sequence[Pair], basins: Sequence[Pair]) -> Demands:
        space.parse(*(state for pair in (*maps, *forget, *basins) for state in pair))
        if not (maps or forget or basins):
            raise fault(None, "there is nothing to learn", "give `--map`, `--forget`, `--basin` or `--from`")
        successors: dict[str, str] = {}
        for state, successor in maps:
            if successors.setdefault(state, successor) != successor:
                raise conflict(
                    [named("map", state, successors[state]), named("map", state, successor)],
                    "a state has one successor",
                )
        for state, successor in forget:
            if successors.get(state) == successor:
                raise conflict(
                    [named("map", state, successor), named("forget", state, successor)], "each undoes the other"
                )
        return Demands(successors, list(dict.fromkeys(forget)), list(dict.fromkeys(basins)))

    def map_name(self, state: str) -> str:
        return named("basin", *self.implied[state]) if state in self.implied else named("map", state, self.maps[state])


def named(kind: str, state: str, partner: str) -> str:
    return f"{kind} {state}:{partner}"


def conflict(names: Sequence[str], why: str, cure: str = "drop one of them") -> ModelError:
    verb = "conflict" if names[1:] else "cannot be met"
    return fault(None, f"{listing(names)} {verb}: {why}", cure)
