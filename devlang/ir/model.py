"""A checked model.

Every constant that a model gives, from a connection to the end time, is a `Definition`, and other records
name it by its address. So a record's `repr` is its structure alone: numbers, tables and places are left out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from devlang.diagnostics import Diagnostic, Source, Span
from devlang.ir.expressions import Address, Expression

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from devlang.ir.fit import Fit
    from devlang.ir.network import Network

Domain = Literal["real", "positive", "nonnegative", "count", "size"]
Interval = tuple[Address, Address]


@dataclass(frozen=True)
class Located:
    """A record that knows where it was written; the place is no part of its meaning."""

    span: Span = field(kw_only=True, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Data:
    """Numbers read from a table, with the file's name as the model gives it."""

    values: NDArray[Any] = field(repr=False)
    file: str = field(repr=False)

    def __eq__(self, other: object) -> bool:
        numeric = self.values.dtype.kind == "f"
        return isinstance(other, Data) and np.array_equal(self.values, other.values, equal_nan=numeric)

    def __hash__(self) -> int:
        return hash(self.values.shape)


@dataclass(frozen=True)
class Definition(Located):
    """A param or entry. Its span is the value as written, or what it belongs to where it is not `written`.

    One number for several states gives each an entry with the same span. A constant that is not `listed`
    (a time, a count, a start value) is reached only by its whole address.
    """

    address: Address
    expression: Expression
    domain: Domain = "real"
    written: bool = True
    listed: bool = True


@dataclass(frozen=True)
class Function(Located):
    name: str
    arguments: tuple[str, ...]
    body: Expression


@dataclass(frozen=True)
class Formula(Located):
    """A name with an expression: a let, a formula input, a term, an assignment or a measure."""

    name: str
    expression: Expression


@dataclass(frozen=True)
class InputTable(Located):
    """Inputs on a common grid: `values[input, time, x]`. An axis that the file lacks has one knot."""

    names: tuple[str, ...]
    by_time: bool
    by_x: bool
    times: Data
    places: Data
    values: Data


@dataclass(frozen=True)
class Type(Located):
    """An object type. `states`, `decay` and `tau` include what it inherits; inputs and lets are its own."""

    name: str
    ancestors: tuple[str, ...]  # nearest first
    states: Mapping[str, Address]  # the start value of each
    inputs: tuple[Formula, ...]
    tables: tuple[InputTable, ...]
    lets: tuple[Formula, ...]
    decay: Mapping[str, Address]
    tau: Mapping[str, Address]
    mobility: Address | None


@dataclass(frozen=True)
class Connection:
    """One entry of `T`, `T_off` or `Q`. A neighbour's column is an `Aggregate`, except in `Q`."""

    target: str
    label: str
    column: Expression
    address: Address


@dataclass(frozen=True)
class Synthesis:
    """R g(h + T · columns) for the regulated `states` (eqs. 1 to 3); `g` may be "binding" (eq. 20).

    In a continuous two-object rule only the tables are given.
    """

    states: tuple[str, ...] = ()
    T: tuple[Connection, ...] = ()
    T_off: tuple[Connection, ...] = ()
    h: Mapping[str, Address] = field(default_factory=dict)
    R: Mapping[str, Address] = field(default_factory=dict)
    K: Mapping[str, Address] = field(default_factory=dict)
    m: Mapping[str, Address] = field(default_factory=dict)
    g: Mapping[str, str] = field(default_factory=dict)  # as written; the default is `sqrt_sigmoid`


@dataclass(frozen=True)
class Output:
    """One product of a discrete rule, with the rule's entries and its own merged."""

    type: str
    label: str | None
    keeps_type: bool
    branch: tuple[int, ...]  # in a tree: which bracket holds it, at each depth
    U: Mapping[str, Address]
    synthesis: Synthesis
    assignments: tuple[Formula, ...]


@dataclass(frozen=True)
class Guards:
    when: tuple[Expression, ...] = ()
    during: tuple[Interval, ...] = ()
    at: tuple[Address, ...] = ()
    every: Address | None = None
    hazard: Expression | None = None

    @property
    def scheduled(self) -> bool:
        return bool(self.at or self.every)


RuleKind = Literal["continuous", "interaction", "birth", "death", "change", "induction"]
RULE_CLASSES: Mapping[RuleKind, str] = {
    "continuous": "continuous, one object",
    "interaction": "continuous, two objects",
    "birth": "birth",
    "death": "death",
    "change": "type change",
    "induction": "induction",
}


@dataclass(frozen=True)
class Rule(Located):
    """A rule: `kind`, `subject`, `partner` and the outputs' types are its Γ (Figure 3)."""

    name: str
    kind: RuleKind
    subject: str
    partner: str | None
    coupling: str
    guards: Guards
    strength: Expression | None
    lets: tuple[Formula, ...]
    synthesis: Synthesis = Synthesis()
    D: Mapping[str, Address] = field(default_factory=dict)
    terms: tuple[Formula, ...] = ()  # on states and coordinates
    sources: tuple[Formula, ...] = ()  # on fields
    noise: tuple[Formula, ...] = ()
    outputs: tuple[Output, ...] = ()
    gap: Expression | None = None
    axis: tuple[Expression, ...] = ()

    @property
    def discrete(self) -> bool:
        return self.kind not in ("continuous", "interaction")

    @property
    def competes(self) -> bool:
        """Whether this is a continuous rule of which an object takes only one (eq. 26)."""
        return self.kind == "continuous" and (bool(self.synthesis.states) or self.strength is not None)


SpaceKind = Literal["none", "line", "ring", "stretch", "tree", "grid", "hex", "graph", "free"]


@dataclass(frozen=True)
class Space:
    """`stretch` is `line(a .. b)`. `edges` has the rows from, to and weight."""

    kind: SpaceKind = "none"
    coordinates: tuple[str, ...] = ()
    sizes: tuple[Address, ...] = ()
    bounds: tuple[Interval | None, ...] = ()
    periodic: tuple[bool, ...] = ()
    edges: Data | None = None
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def couplings(self) -> tuple[str, ...]:
        """The couplings that the space itself gives."""
        if self.kind in ("line", "ring", "stretch", "tree"):
            return ("contact", "left", "right")
        return () if self.kind in ("none", "free") else ("contact",)


@dataclass(frozen=True)
class Coupling(Located):
    """A declared Λ; it is 1 between Delaunay neighbours where `voronoi`."""

    name: str
    weight: Expression
    within: Address
    subject: str | None = None
    partner: str | None = None
    voronoi: bool = False


@dataclass(frozen=True)
class Force(Located):
    """A pair force (eqs. 30 to 32), by `Q` and a coupling, or by an `energy` or `push` within a distance."""

    name: str
    subject: str
    partner: str
    coupling: str | None
    within: Address | None
    lets: tuple[Formula, ...]
    Q: tuple[tuple[Expression, Connection], ...]  # the subject's value, and its entry
    energy: Expression | None
    push: Expression | None


@dataclass(frozen=True)
class Field(Located):
    name: str
    D: Address
    decay: Address
    initial: Address
    spacing: Address
    edge: Address | None


@dataclass(frozen=True)
class Group(Located):
    """A line of `start`: a `count`, the rows of a table, or else all the empty sites `where` holds."""

    type: str
    count: Address | None
    within: Address | None
    where: Expression | None
    columns: Mapping[str, Data]
    values: tuple[Formula, ...]


@dataclass(frozen=True)
class Run:
    until: Address | None = None
    record_every: Address | None = None
    record_at: tuple[Address, ...] = ()
    tick: Address | None = None
    step: Address | None = None
    max_step: Address | None = None
    rtol: Address | None = None
    atol: Address | None = None
    max_population: Address | None = None
    method: str = "auto"
    stop: Expression | None = None
    seed: int = field(default=0, repr=False)
    span: Span | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Change(Located):
    """Sets some addresses to the value at another or, with `scales`, multiplies them by it."""

    addresses: tuple[Address, ...]
    value: Address
    scales: bool = False


@dataclass(frozen=True)
class Clamp(Located):
    """Holds a state, input or network node."""

    name: str
    value: Expression
    during: tuple[Interval, ...] = ()
    where: Expression | None = None


@dataclass(frozen=True)
class Variant(Located):
    """A knockout is here as what it means: changes of `R`, or a clamp."""

    name: str
    changes: tuple[Change, ...]
    clamps: tuple[Clamp, ...]


@dataclass(frozen=True)
class Expectation(Located):
    condition: Expression
    time: Address | None  # None is the end of the run
    variants: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    """`definitions` are in an order in which each follows those that it reads, and `types` as declared."""

    space: Space
    definitions: Mapping[Address, Definition] = field(repr=False)
    functions: Mapping[str, Function]
    types: Mapping[str, Type]
    states: tuple[str, ...]
    rules: Mapping[str, Rule]
    couplings: Mapping[str, Coupling]
    forces: Mapping[str, Force]
    fields: Mapping[str, Field]
    start: tuple[Group, ...]
    run: Run
    measures: Mapping[str, Formula]
    variants: Mapping[str, Variant]
    expectations: tuple[Expectation, ...]
    networks: Mapping[str, Network] = field(repr=False)
    fit: Fit | None = field(repr=False)
    sources: tuple[Source, ...] = field(compare=False, repr=False)  # the file, then those that it imports
    warnings: tuple[Diagnostic, ...] = field(compare=False, repr=False)

    @cached_property
    def families(self) -> Mapping[str, tuple[str, ...]]:
        return families({name: kind.ancestors for name, kind in self.types.items()})


def families(ancestors: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, ...]]:
    """For each type, the types that match it: itself and all below it."""
    found = {name: [name] for name in ancestors}
    for name, above in ancestors.items():
        for ancestor in above:
            found[ancestor].append(name)
    return {name: tuple(members) for name, members in found.items()}
