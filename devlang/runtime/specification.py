"""What the runtime needs to know of a model's structure. A `str` that stands for a number is its address."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from devlang.runtime.arrays import Floats

# A derived function: (time, values[row, object], tissue) -> [its own rows, object].
Derived = Callable[[Any, Floats, Any], Floats]
Period = tuple[str, str]
# Expectations come in batches, so that a look at one time does not evaluate those of every other.
EXPECTED_AT_ONCE = 16


class OutputSpec(NamedTuple):
    kind: int | None  # None keeps the subject's type
    attaches: int = -1  # in a tree: the output that this one grows from; -1 is the subject's parent


class RuleSpec(NamedTuple):
    """`when`, `strength` and `rate` are rows of `guards`; `clock` is the hazard's row among the values."""

    name: str
    role: str  # "competes", "adds", "birth", "death" or "change"
    kinds: tuple[int, ...]
    depth: int = 0  # the number of the subject's ancestors
    when: int | None = None
    strength: int | None = None
    during: tuple[Period, ...] = ()
    at: tuple[str, ...] = ()
    every: str | None = None
    rate: int | None = None
    clock: int | None = None
    flag: int | None = None  # the row of `tissue.on` that says that the rule, or its hazard's clock, runs
    candidacy: int | None = None  # the row that says that it is eligible, where its strength is watched
    counter: int | None = None  # the row of `tissue.draws`
    draws_to_choose: bool = False
    partner: int | None = None  # for an induction with a hazard, the row of `guards` that says that it has one
    outputs: tuple[OutputSpec, ...] = ()
    heir: int = 0  # in a tree: the output that takes the children
    outcome: Derived | None = None
    local: bool = True  # whether `outcome` reads only the subject


class ClampSpec(NamedTuple):
    variant: str
    kinds: tuple[int, ...]
    held: int  # the row of `tissue.held`
    value: int  # rows of `guards`
    where: int | None = None
    during: tuple[Period, ...] = ()
    state: int | None = None  # None for an input


class GroupSpec(NamedTuple):
    """A line of `start`. `columns` are in the data as `start.N.NAME`."""

    kind: int
    values: Derived
    number: str | None = None
    within: str | None = None
    columns: tuple[str, ...] = ()
    sites: Derived | None = None  # on a lattice: the coordinates of a count, or where `all` applies


class SpaceSpec(NamedTuple):
    kind: str = "none"
    coordinates: tuple[str, ...] = ()
    sizes: tuple[str, ...] = ()
    bounds: tuple[Period | None, ...] = ()
    periodic: tuple[bool, ...] = ()
    reaches: Mapping[str, str] = {}  # for each declared list of neighbours, its `within`
    voronoi: tuple[str, ...] = ()


class FieldSpec(NamedTuple):
    name: str
    D: str
    decay: str
    initial: str
    spacing: str
    edge: str | None = None
    amount: int | None = None  # the row that sums what each object secretes
    sloped: bool = False  # whether the model reads its gradient


class RunSpec(NamedTuple):
    method: str = "auto"
    until: str | None = None
    record_every: str | None = None
    record_at: tuple[str, ...] = ()
    tick: str | None = None
    step: str | None = None
    max_step: str | None = None
    rtol: str | None = None
    atol: str | None = None
    max_population: str | None = None


class Level(NamedTuple):
    """A number, times some constants and over others."""

    number: float
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()


class Specification(NamedTuple):
    """The rows of the values are the `states`, the coordinates if objects move, then the `hidden` rows."""

    types: tuple[str, ...]
    states: tuple[str, ...]
    has_state: tuple[tuple[int, ...], ...]  # for each type, its states' rows
    space: SpaceSpec
    run: RunSpec
    start: tuple[GroupSpec, ...]
    start_reads: tuple[str, ...]
    rules: tuple[RuleSpec, ...]
    blocks: Mapping[str, Any]
    rates: Derived
    hidden: tuple[str, ...] = ()
    clamps: tuple[ClampSpec, ...] = ()
    fields: tuple[FieldSpec, ...] = ()
    flags: int = 0
    counters: int = 0
    held: int = 0
    chance: bool = False
    guards: Derived | None = None
    change: Derived | None = None  # the outcome of the one-output rules that fire together
    # Signed values whose sign decides a choice. Those that may jump come after the first `smooth`.
    atoms: Derived | None = None
    atom_owners: tuple[str, ...] = ()
    smooth: int = 0
    switches: Derived | None = None  # the same for the comparisons inside terms
    switch_owners: tuple[str, ...] = ()
    terms_jump: bool = False  # by those, or by atoms
    jumps_read: tuple[str, ...] | None = ()  # the constants that time the atoms inside terms; None where more does
    # Times at which a comparison with the clock flips: fixed for everyone, and for each object until the next stop.
    # Those that are moments of choice come first.
    stops: Derived | None = None
    choosing_stops: int = 0
    alarms: Derived | None = None
    choosing_alarms: int = 0
    laps: Derived | None = None  # how often those that recur do so
    gauges: Derived | None = None  # the turns of cycles, and then the arguments of curves, that could make a pulse
    gauge_rows: tuple[int, int] = (0, 0)  # where each of the two kinds ends
    second_look: bool = False  # whether a guard can differ between an instant and just after it
    self_contained: bool = True  # whether guards read only the object's own type, states and time
    timetable: tuple[str, ...] | None = None  # where no state bears on any choice, the constants that do
    own_clocks: bool = False
    still_unless: tuple[str, ...] | None = None  # if these decay rates are 0, no value moves
    divisors: tuple[int, int] = (0, 0)  # a range of rows that holds the states which a rate divides by
    levels: tuple[Level, ...] = ()  # what hints at how large the states will be
    local_rates: bool = False  # whether `rates` read only the object, and its neighbours' values as they stand
    may_pulse: bool = False  # whether a rate or guard could come and go within a long step, unseen
    neighbourhoods: tuple[str, ...] = ()  # the lists of neighbours that `rates` and `atoms` use
    tables: int = 0
    profiled: bool = False  # whether they are read through `tissue.profiles`
    noise: Derived | None = None
    noisy: tuple[int, ...] = ()
    lags: tuple[str, ...] = ()
    delayed: tuple[int, ...] = ()
    turnover: bool = False  # whether there are births or deaths; if not, an object's column in the history is its place
    exchanges: Derived | None = None  # for each field, what an object secretes and its slope in the field
    stop: Derived | None = None
    stop_by_census: Derived | None = None  # the same from `tissue.census`, where it only counts types
    observe: Derived | None = None
    observed: tuple[str, ...] = ()
    measure: Derived | None = None
    measures: tuple[str, ...] = ()
    expect: tuple[Derived, ...] = ()  # for each expectation of a batch, whether it holds and what it compares

    @property
    def steps_often(self) -> bool:
        return bool(self.noisy or self.lags)

    @property
    def stepped(self) -> tuple[Derived | None, ...]:
        """What the stepper calls, in the order of the codes in `work`."""
        return self.rates, self.atoms, self.noise, self.gauges
