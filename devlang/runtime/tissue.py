"""The population at one moment: an array of values, and a column for each trait."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from devlang.runtime.arrays import Array, Bools, Floats, Ints, Keys, varies
from devlang.runtime.chance import variates
from devlang.runtime.functions import slack
from devlang.runtime.inputs import InputTable, Profile
from devlang.runtime.links import Links
from devlang.runtime.parameters import Bound
from devlang.runtime.specification import Specification

if TYPE_CHECKING:
    from devlang.runtime.history import History
    from devlang.runtime.neighbours import PairFinder
    from devlang.runtime.spaces import Space

_OF_ONE_POPULATION = {"index", "_profiles", "anchor", "meshed_at", "new_kind", "rank", "given"}


class Tissue:
    """`carried` names the arrays that have an entry for each object, on their last axis.

    Only `v` is ever changed in place, so a record may keep the others.
    """

    spec: Specification
    p: Bound
    space: Space
    finder: PairFinder
    threads: int = 1
    variants: tuple[str, ...]
    periods: Floats
    tables: Sequence[InputTable]
    history: History | None = None

    n: int
    carried: tuple[str, ...]
    v: Floats  # [row, object]; then the same again for each direction of a sensitivity
    id: Ints
    kind: Ints
    generation: Ints
    born: Floats
    key: Keys
    draws: Ints
    on: Bools
    held: Floats
    signs: Floats
    place: Floats
    length: Floats
    site: Ints
    up: Ints
    column: Ints  # in the history
    flurry: Ints  # how many events in a row have come with no time between them
    last_event: Floats
    lineage: Array
    sensed: Floats
    sensed_rate: Floats
    sensed_at: float
    _profiled_until: float

    # The time of the last stop, and whether it is still that instant (-1) or just after it (1).
    now: Any = 0.0
    phase: float = -1.0
    # On its own clock, an object's time is origin + t · pace.
    origin: Any = 0.0
    pace: Any = 1.0
    past_pace: Any = 1.0  # a little less, so that a step sees a jump in the past at its end from before the jump
    skin: float = 0.0
    fixed_step: float = 0.0  # 0 where the solver chooses its steps

    directions: int = 0
    dp: Any
    d_born: Floats
    d_time: Floats

    # Given to one function for one call.
    new_kind: Ints
    rank: Floats
    given: Floats
    census: Floats

    def __init__(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)
        self.found: dict[str, Links] = {}

    def view(self, **changes: Any) -> Tissue:
        """The same objects, with some attributes changed."""
        twin = Tissue.__new__(Tissue)
        twin.__dict__ = self.__dict__ | changes
        return twin

    def carry(self, **columns: Array) -> None:
        self.carried += tuple(name for name in columns if name not in self.carried)
        self.__dict__.update(columns)

    def _holding(self, columns: dict[str, Array]) -> Tissue:
        twin = self.view(found={}, n=len(columns["id"]))
        own = twin.__dict__
        own.update(columns)
        for name in _OF_ONE_POPULATION & own.keys():
            del own[name]
        return twin

    def take(self, objects: Ints) -> Tissue:
        own = self.__dict__
        return self._holding({name: own[name].take(objects, -1) for name in self.carried})

    def between(self, objects: slice) -> Tissue:
        """Some of very many objects, which see themselves as they do among all."""
        whole = vars(self) | {"index": self.index}
        part = self.view(
            n=objects.stop - objects.start,
            **{name: x[..., objects] for name, x in whole.items() if varies(x) and x.shape[-1] == self.n},
        )
        if self.spec.profiled:
            part._profiles = [profile._replace(values=profile.values[..., objects]) for profile in self.profiles]
            part._profiled_until = np.inf
        return part

    def joined(self, *others: Tissue) -> Tissue:
        parts = [vars(part) for part in (self, *others)]
        return self._holding({name: np.concatenate([part[name] for part in parts], -1) for name in self.carried})

    @property
    def layers(self) -> Floats:
        """The values as [1 + direction, row, object]."""
        return self.v.reshape(1 + self.directions, len(self.v) // (1 + self.directions), self.n)

    @property
    def moving_rows(self) -> slice:
        first = len(self.spec.states)
        return slice(first, first + len(self.spec.space.coordinates) * (self.spec.space.kind == "free"))

    @cached_property
    def index(self) -> Ints:
        return np.arange(self.n)

    @property
    def profiles(self) -> list[Profile]:
        """Each input table at the objects' places, from now on."""
        kept: list[Profile] = self.__dict__.get("_profiles", [])
        if not kept or self.now + slack(self.now) >= self._profiled_until:
            x = self.place[0] if self.spec.space.coordinates and self.spec.space.kind != "free" else np.zeros(self.n)
            self._profiles = kept = [table.profile(x, self.now, self.fixed_step) for table in self.tables]
            self._profiled_until = min((profile.until for profile in kept), default=np.inf)
        return kept

    @cached_property
    def anchor(self) -> Floats:
        """Where moving objects were when their neighbours were listed."""
        return self.v[self.moving_rows].copy()

    @cached_property
    def meshed_at(self) -> Floats:
        """Where they were when their Voronoi neighbours were found."""
        return self.v[self.moving_rows].copy()

    def links(self, name: str) -> Links:
        if name not in self.found:
            self.found[name] = self.space.links(self, name)
        return self.found[name]

    @property
    def longest_lag(self) -> float:
        """How far back the history must reach, as a step may be a little longer than was asked."""
        return 1.01 * max(float(self.p[lag]) for lag in self.spec.lags)

    def with_own_history(self, t: Any, apart: bool = False) -> Tissue:
        """The same objects, with a copy of as much history as they need from a time on."""
        if not self.history:
            return self
        return self.view(history=self.history.of(self.column, t - self.longest_lag, apart), column=np.arange(self.n))

    def draw(self, distribution: str, site: str, counter: int | None) -> Floats:
        return variates(distribution, self.key, site, None if counter is None else self.draws[counter])

    def with_slopes(self, values: Floats, slopes: Floats) -> Floats:
        both = np.empty((1 + self.directions, *values.shape))
        both[0], both[1:] = values, slopes[..., : values.shape[1]]
        return both.reshape(len(both) * len(values), values.shape[1])

    def of_kinds(self, kinds: Sequence[int]) -> Any:
        """Which objects are of some types; a plain True where that is all types."""
        if len(kinds) == len(self.spec.types):
            return True
        if len(kinds) == 1:
            return self.kind == kinds[0]
        table = np.zeros(len(self.spec.types), bool)
        table[list(kinds)] = True
        return table[self.kind]

    def describe(self, number: int) -> str:
        return f"`{self.spec.types[self.kind[number]]}` {self.id[number]}"

    def row_name(self, row: int) -> str:
        names = (
            *self.spec.states,
            *self.spec.space.coordinates[: self.moving_rows.stop - self.moving_rows.start],
            *self.spec.hidden,
        )
        return names[row % len(names)]
