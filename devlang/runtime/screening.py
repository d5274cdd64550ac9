"""Looks through a step for atoms that change sign. Like `stepper`, it is written for both targets."""

from typing import Any

import numpy as np

from devlang.runtime.functions import where
from devlang.runtime.interpolation import interpolate
from devlang.runtime.methods import Method
from devlang.runtime.slices import each, evaluate, objects_of, share_out, shared, total
from devlang.runtime.work import ATOMS, NEVER, SAMPLED_AT, Share, Work


def side(value: Any) -> Any:
    return 1.0 * (value > 0.0) - (value < 0.0)


def screen(system: Any, w: Work, method: Method, t: float, h: float) -> None:
    """Find who has an atom that changes sign in the step, and for whom the step is too long to tell.

    An atom's quartic lies within the hull of its Bernstein coefficients, so if those keep clear of 0 by
    more than the quartic misses the sixth sample, no crossing can hide between the samples.
    """
    for number in range(len(SAMPLED_AT)):
        interpolate(w.spare, w, method, h, SAMPLED_AT[number])
        evaluate(system, w, ATOMS, t + SAMPLED_AT[number] * h, w.spare, w.samples[number])
    share_out(w, screening(w))


@shared
def screening(share: Share, w: Work) -> None:
    for i in objects_of(share, w.n):
        w.first[i], w.doubt[i] = NEVER, 0.0
    for atom in range(len(w.signs)):
        s, signs, fitted = w.samples[:, atom * w.n :], w.signs[atom], 1.0 * (atom < w.smooth)
        for i in objects_of(share, w.n):
            a0, a1, a2, a3, a4, test, sign = s[0, i], s[1, i], s[2, i], s[3, i], s[4, i], s[5, i], signs[i]
            first = where(side(a3) != sign, 0.75, where(side(a4) != sign, 1.0, NEVER))
            first = where(side(a1) != sign, 0.25, where(side(test) != sign, 0.35, where(side(a2) != sign, 0.5, first)))
            miss = np.abs(test + 0.0416 * a0 - 0.5824 * a1 - 0.5824 * a2 + 0.1456 * a3 - 0.0224 * a4)
            b1 = sign * (48.0 * a1 - 13.0 * a0 - 36.0 * a2 + 16.0 * a3 - 3.0 * a4) / 12.0
            b2 = sign * (13.0 * (a0 + a4) - 64.0 * (a1 + a3) + 120.0 * a2) / 18.0
            b3 = sign * (48.0 * a3 - 13.0 * a4 - 36.0 * a2 + 16.0 * a1 - 3.0 * a0) / 12.0
            near = (np.minimum(b1, np.minimum(b2, b3)) < 20.0 * miss) & (sign != 0.0)
            returns = ((b1 < 0.0) & ((b2 > 0.0) | (b3 > 0.0))) | ((b2 < 0.0) & (b3 > 0.0))
            tangled = returns | (miss > 0.01 * (np.abs(a1 - a0) + np.abs(a2 - a0) + np.abs(a4 - a0)) + 1e-14)
            w.first[i] = np.minimum(w.first[i], first)
            w.doubt[i] += fitted * where(first < NEVER, 1.0 * tangled, 1.0 * near)


def verdict(w: Work) -> tuple[bool, bool]:
    """After `screen`: whether anyone has crossed, and whether anyone is in doubt."""
    crossed, doubts = 0.0, 0.0
    for i in each(w.n):
        crossed += total(NEVER - w.first[i])
        doubts += total(w.doubt[i])
    return crossed > 0.0, doubts > 0.0
