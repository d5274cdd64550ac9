"""Whether a step is so long that it could pass over a pulse. Like `stepper`, it is written for both targets."""

from typing import Any

import numpy as np

from devlang.runtime.arrays import Floats
from devlang.runtime.functions import where
from devlang.runtime.slices import each, evaluate, greatest, objects_of, pieces, share_out, shared
from devlang.runtime.work import GAUGES, Share, Work

STEPS_TO_A_CYCLE = 20.0


def gauge(system: Any, w: Work, t: float, end: float) -> float:
    """The step's length over the longest that the gauges allow. Each object's own ratio is left in `w.doubt`.

    A curve's argument may change by a few units near 0, and by a factor of 2.5 far from it. A parabola or a V with
    its tip inside the step changes by a factor of 3 or more between the step's ends and its middle.
    """
    share_out(w, averaging(w.spare, w.y, w.trial, w.n))
    evaluate(system, w, GAUGES, t, w.y, w.samples[0])
    evaluate(system, w, GAUGES, 0.5 * (t + end), w.spare, w.samples[1])
    evaluate(system, w, GAUGES, end, w.trial, w.samples[2])
    share_out(w, gauging(w))
    worst = 0.0
    for i in each(w.n):
        worst = max(worst, greatest(w.doubt[i]))
    return worst


@shared
def averaging(share: Share, out: Floats, y: Floats, trial: Floats, n: int) -> None:
    starts, length = pieces(share, n, 0, len(out))
    for start in starts:
        middle, before, after = out[start:], y[start:], trial[start:]
        for i in each(length):
            middle[i] = 0.5 * (before[i] + after[i])


@shared
def gauging(share: Share, w: Work) -> None:
    for i in objects_of(share, w.n):
        w.doubt[i] = 0.0
    for row in range(w.gauges[1]):
        s = w.samples[:, row * w.n :]
        near, far = (1.0 / STEPS_TO_A_CYCLE, 0.0) if row < w.gauges[0] else (6.0, 1.5)
        for i in objects_of(share, w.n):
            low = np.minimum(np.minimum(s[0, i], s[1, i]), s[2, i])
            high = np.maximum(np.maximum(s[0, i], s[1, i]), s[2, i])
            ratio = (high - low) / (near + far * np.maximum(np.maximum(low, -high), 0.0))
            w.doubt[i] = np.maximum(w.doubt[i], where(ratio < np.inf, ratio, 0.0))


def as_error(ratio: Any) -> Any:
    """The error from which the next step would be shortened by this ratio."""
    return np.minimum(ratio, 10.0) ** 5
