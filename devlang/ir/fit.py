"""A checked `fit` block."""

from collections.abc import Mapping
from dataclasses import dataclass

from devlang.ir.expressions import Address, Expression
from devlang.ir.model import Data, Located


@dataclass(frozen=True)
class Observations(Located):
    """A data file. `keys` has `time`, and the columns that say which object or `type` a row is about.

    `values` is NaN where nothing was observed, and `weights` has the same columns and rows. With `has_sd`
    they are 1/sd², and otherwise only their ratios mean anything.
    """

    keys: Mapping[str, Data]
    values: Mapping[str, Data]
    weights: Mapping[str, Data]
    variants: tuple[str, ...]
    seeds: Address | None
    has_sd: bool


@dataclass(frozen=True)
class Free(Located):
    address: Address
    bounds: tuple[Address, Address] | None
    logarithmic: bool


@dataclass(frozen=True)
class Fit(Located):
    data: tuple[Observations, ...]
    free: tuple[Free, ...]
    penalty: Expression | None
