"""Finds the moment within a step at which an atom first changes sign."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from devlang.runtime.arrays import Bools, Floats, Ints, anyone, varies
from devlang.runtime.brackets import AT_GUESS, GUESS, HIGH, LEAST, LOW, SCRATCH, TOLERANCE, Narrow
from devlang.runtime.choice import time_of
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.methods import Method
from devlang.runtime.screening import side
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import Work, stages_of

MOST_FLURRY = 40
_REACH = 1.01
_AtomsAt = Callable[[Floats], Floats]


class Course(NamedTuple):
    """The values through a step, as a polynomial in the fraction θ of it."""

    start: Floats
    coefficients: Floats

    @classmethod
    def of(cls, w: Work, method: Method, h: float, objects: Ints | None = None) -> Course:
        used = method.stages - (not method.adaptive)
        start, k = w.y.reshape(-1, w.n), stages_of(w)[:used].reshape(used, -1, w.n)
        if objects is not None:
            start, k = start.take(objects, axis=-1), k.take(objects, axis=-1)
        dense = method.dense[method.dense.any(axis=1), :used]
        # Not a matrix product, whose rounding would depend on who else is in the batch.
        return cls(start, np.einsum("qj,jrn->qrn", h * dense, k))

    def at(self, theta: Any) -> Floats:
        if anyone(theta > _REACH):
            # An event may lie a slack beyond a far shorter step, where the polynomial would magnify its rounding.
            within = np.minimum(theta, _REACH)
            values = self.at(within)
            return values + (theta - within) / _REACH * (values - self.start)  # type: ignore[no-any-return]
        if varies(theta):  # on small arrays, broadcasting is the main cost
            theta = theta[None].repeat(len(self.start), 0)
        values = self.coefficients[-1] * theta
        for coefficient in self.coefficients[-2::-1]:
            values += coefficient
            values *= theta
        values += self.start
        return values  # type: ignore[no-any-return]


def atoms_jump(w: Work) -> bool:
    return w.smooth < len(w.signs) or len(w.delayed) > 0


def locate(
    atoms_at: _AtomsAt, signs: Floats, first: Floats, t: Any, h: Any, at_stop: Any, narrow: Narrow, jumps: bool
) -> tuple[Floats, Bools]:
    """For each lane, the θ just past its first event, or 1; and whether it has an event.

    A lane is a column of `signs`: one object on its own clock, or everyone on a shared one. `first` is the
    first sample that seemed to show a change. Changes within the slack of the first are taken along with it,
    and so are those just after the end of a step that ends `at_stop`.
    """

    def changed(atoms: Floats, before: Floats) -> Bools:
        return (side(atoms) != before).any(axis=0)  # type: ignore[no-any-return]

    high = np.minimum(first, 1.0)
    above = atoms_at(high)
    found = changed(above, signs)
    if anyone(mistaken := ~found & (high < 1.0)):  # the targets can round differently
        high = np.where(mistaken, 1.0, high)
        found = changed(above := atoms_at(high), signs)
    tolerance = (2e-15 * (t + h) + 1e-16) / h
    start = np.maximum(np.minimum(first, 1.0) - 0.25, 0.0)  # the sample before showed none
    if anyone(found):
        low = np.where(found, start, high)
        high = _narrowed(atoms_at, signs, low, high, above, tolerance, narrow) + tolerance * found
    if jumps:
        # An atom may have changed sign and been put back by a jump just here, as `mod(a, 1) > 0.9` is.
        earlier = np.maximum(high - 1e-6 - 4 * slack(t + h) / h, start)
        if (undone := changed(before := atoms_at(earlier), signs) & (earlier > start)).any():
            again = _narrowed(atoms_at, signs, np.where(undone, start, earlier), earlier, before, tolerance, narrow)
            high, found = np.where(undone, again + tolerance, high), found | undone
    above = atoms_at(high) if anyone(found) else above
    beyond = high + slack(t + high * h) / h
    later = changed(atoms_at(beyond), side(above)) & (found | at_stop)
    return np.where(later, beyond, high), found | later


def _narrowed(
    atoms_at: _AtomsAt, signs: Floats, low: Floats, high: Floats, above: Floats, tolerance: Any, narrow: Narrow
) -> Floats:
    lanes, atoms = (
        np.empty((SCRATCH + 1, len(low))),
        np.array([signs, atoms_at(low), above, above, side(above) - signs]),
    )
    lanes[LOW], lanes[HIGH], lanes[LEAST], lanes[TOLERANCE] = low, high, tolerance / 2, tolerance
    turn = 0
    while narrow(lanes, atoms, turn) and turn < 200:
        atoms[AT_GUESS], turn = atoms_at(lanes[GUESS]), turn + 1
    return lanes[HIGH]  # type: ignore[no-any-return]


def with_full_noise(
    values: Floats, rows: Ints, kicks: Floats, theta: Any, atoms_of: Callable[[Floats], Floats], triggered: Bools
) -> Floats:
    """Noise grows with the root of time, so a step that an event cuts short at θ has more than its share of `kicks`.

    An object whose own noise caused the event stays on its threshold.
    """
    shaken = values.copy()
    shaken[rows] += (np.sqrt(theta) - theta) * kicks
    before, after = (atoms_of(v)[: len(triggered)] for v in (values, shaken))
    return np.where((triggered & (before != after)).any(axis=0), values, shaken)


def refuse_chatter(tissue: Tissue, triggered: Bools, t: Any, span: float) -> None:
    """End the run if an object has event after event with no time between. `triggered` is [atom, object]."""
    affected = triggered.any(axis=0)
    close = t - tissue.last_event <= 1e-9 * (t + 1e-3 * span)
    tissue.flurry = np.where(affected, (tissue.flurry + 1) * close, tissue.flurry)
    tissue.last_event = np.where(affected, t, tissue.last_event)
    if tissue.flurry.max(initial=0) > MOST_FLURRY:
        who = int(tissue.flurry.argmax())
        name = tissue.spec.atom_owners[triggered[:, who].argmax()]
        when = f"for {tissue.describe(who)} at time {time_of(t, who):g}"
        if any(rule.name == name and rule.outputs for rule in tissue.spec.rules):
            cure = "give it a least interval, with a guard on `age`, with `every`, or with `tick`"
            raise RunError(f"`{name}` fires ever faster, and without end, {when}", cure, ("rule", name))
        message = f"the choice of `{name}` chatters {when}: each side of its threshold drives it back"
        cure = "give the ways on and off different thresholds, smooth the switch with `hill`, or choose with `tick`"
        raise RunError(message, cure, ("rule", name))
