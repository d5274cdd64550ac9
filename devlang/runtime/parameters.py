"""Binds a model's constants for one run: its own values, then its variants, then overrides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.addresses import AddressBook, closest, unmet_demand
from devlang.runtime.errors import RunError


class Edit(NamedTuple):
    """A variant's change: `addresses` take the value at `source` or, with `scales`, are multiplied by it."""

    addresses: tuple[str, ...]
    source: str
    scales: bool = False


class Bound(dict[str, Any]):
    """Values by address. A vector or matrix of them is put together when it is first asked for."""

    blocks: Mapping[str, Any]

    def __missing__(self, name: str) -> Any:
        def filled(entry: Any) -> Any:
            if isinstance(entry, list):
                return [self[e] if type(e) is str else filled(e) for e in entry]
            return entry or 0.0

        block = np.array(filled(self.blocks[name]))
        # A vector is a column, so that it has a row for each gene and applies to every object.
        self[name] = block = block[:, None] if block.ndim == 1 else block
        return block

    def is_one(self, name: str) -> bool:
        if (key := f" {name} is 1") not in self:  # no address starts with a space
            self[key] = bool((self[name] == 1).all())
        return self[key]  # type: ignore[no-any-return]


@dataclass
class Parameters:
    """`numbers` and `formulas` define every address; a formula comes after those that it reads."""

    numbers: Mapping[str, float]
    formulas: Mapping[str, Callable[[Any], Any]]
    domains: Mapping[str, str] = field(default_factory=dict)  # where not every real number will do
    unlisted: Sequence[str] = ()
    variants: Mapping[str, Sequence[Edit]] = field(default_factory=dict)

    @cached_property
    def book(self) -> AddressBook:
        return AddressBook(dict.fromkeys([*self.numbers, *self.formulas], True) | dict.fromkeys(self.unlisted, False))

    @cached_property
    def _floats(self) -> dict[str, Any]:
        # NumPy's floats divide by zero without raising.
        return {address: np.float64(value) for address, value in self.numbers.items()}

    def bind(
        self,
        variants: Sequence[str] = (),
        overrides: Mapping[str, float] | None = None,
        trial: Mapping[str, float] | None = None,
    ) -> Bound:
        """`trial` values, by whole address, stand in the place of the model's own, so variants still act on them."""
        edits: dict[str, list[Edit]] = {}
        for name in variants:
            if name not in self.variants:
                close = closest(name, self.variants)
                cure = f"did you mean `{close}`?" if close else f"declare it with `variant {name} {{ … }}`"
                raise RunError(f"the model has no variant `{name}`", cure, ("call", ""))
            for edit in self.variants[name]:
                for address in edit.addresses:
                    edits.setdefault(address, []).append(edit)
        given = {a: np.float64(value) for pattern, value in (overrides or {}).items() for a in self.book.match(pattern)}
        own = self._floats | {address: np.float64(value) for address, value in trial.items()} if trial else self._floats
        values = Bound(own)
        if edits:
            values.update({address: np.float64(1) for address in self.formulas if address not in own})
        values.update(given)
        pending = [a for a in (*(a for a in edits if a not in self.formulas), *self.formulas) if a not in given]
        self._settle(values, own, pending, edits)
        for address in (*given, *(trial or ()), *pending):
            if demand := unmet_demand(self.domains.get(address, "real"), values[address]):
                raise RunError(f"`{address}` is {values[address]:g}", f"it must be {demand}", ("address", address))
        return values

    def _settle(
        self, values: Bound, own: Mapping[str, float], pending: list[str], edits: Mapping[str, list[Edit]]
    ) -> None:
        """A variant's value may read what comes later in the order, so go round until nothing moves."""
        if not pending:
            return
        with np.errstate(all="ignore"):
            for sweep in range(len(edits) + 3):
                moved = None
                for address in pending:
                    value = own[address] if address in own else self.formulas[address](values)
                    for edit in edits.get(address, ()):
                        value = value * values[edit.source] if edit.scales else values[edit.source]
                    if address in edits and value != values[address] and value == value:
                        moved = address
                    values[address] = np.float64(value)
                if not edits or (moved is None and sweep > 0):
                    return
        raise RunError(
            f"a variant defines `{moved}` from itself",
            "to scale a value, write `*=`",
            ("address", str(moved)),
        )
