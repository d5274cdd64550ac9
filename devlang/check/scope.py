"""What an expression may read, by where it stands."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Scope:
    """`reach` widens from constants, through an object's time and place, to all its values.

    At "population" there is no subject and aggregates range over everyone. Where `pair` is set, a
    neighbour's values may stand outside an aggregate.
    """

    what: str  # for messages: "a term", "`until`"
    reach: Literal["constant", "place", "start", "object", "population"]
    subject: str | None = None
    arguments: tuple[str, ...] = ()
    owner: str = ""  # the rule or force whose `lets` these are
    lets: Mapping[str, LetUse] = field(default_factory=dict)
    partner: str | None = None
    alias: str | None = None
    coupling: str = "contact"
    any_neighbour: bool = False
    pair: bool = False
    chance: bool = False
    addresses: bool = False


@dataclass
class LetUse:
    """What a statement needs, itself or through the lets that it reads."""

    neighbours: set[str] = field(default_factory=set)
    chance: bool = False
    ordinals: Iterator[int] = field(default_factory=itertools.count)


@dataclass
class Over:
    """The aggregate that is being read, and the types that it has named so far."""

    everyone: bool
    types: list[str] = field(default_factory=list)
