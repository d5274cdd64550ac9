"""What a change of a network does to the rest of its field."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from devlang.networks.field import Field
    from devlang.networks.network import Network

MOST_EXACT = 2**22
_SAMPLE = 2**12


@dataclass(frozen=True)
class SideEffects:
    """Of `states` states, `redirected` have a new successor and `moved` end on another cycle.

    Where the field is too large to compare, the states are a random sample, and the other figures are None.
    """

    exact: bool
    states: int
    redirected: int
    moved: int | None = None
    basins_before: int | None = None
    basins_after: int | None = None
    attractors_lost: int | None = None
    attractors_gained: int | None = None


def side_effects(before: Network, after: Network) -> SideEffects:
    if before.space.size > MOST_EXACT:
        states = before.space.random(_SAMPLE, 0)
        return SideEffects(False, _SAMPLE, int((before.step(states) != after.step(states)).any(axis=1).sum()))
    old, new = before.basins(), after.basins()
    old_successors, new_successors = old.successors(), new.successors()
    positions = {cycle: index for index, cycle in enumerate(_cycles(new))}
    heirs = np.array([positions.get(cycle, -1) for cycle in _cycles(old)])
    moved = heirs[old.basins_after(old_successors)] != new.basins_after(new_successors)
    kept, redirected = int((heirs >= 0).sum()), int((old_successors != new_successors).sum())
    return SideEffects(
        True, len(moved), redirected, int(moved.sum()), len(old), len(new), len(old) - kept, len(new) - kept
    )


def _cycles(field: Field) -> list[str]:
    return ["".join(record["attractor"]) for record in field.records()]
