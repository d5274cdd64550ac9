"""Says why no step could be made."""

from typing import Any

import numpy as np

from devlang.runtime.accuracy import scaled
from devlang.runtime.choice import time_of
from devlang.runtime.errors import RunError
from devlang.runtime.settings import Settings
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import Work, stages_of


def breakdown(tissue: Tissue, w: Work, settings: Settings, t: Any, who: int | None = None) -> RunError:
    """Why no step could be made: the value that is not finite, or else the one with the worst error."""
    shape, k = tissue.v.shape, stages_of(w)
    rates = k[0].reshape(shape)
    worst = np.abs(scaled(settings.method.error @ k, w.y, w.trial, settings.rtol, settings.atol)).reshape(shape)
    for stage in range(settings.method.stages - 1 - (not settings.method.adaptive), -1, -1):
        if not np.isfinite(k[stage]).all():
            worst = ~np.isfinite(k[stage]).reshape(shape)
    if not settings.method.adaptive and np.isfinite(rates).all():
        worst = ~np.isfinite(w.trial).reshape(shape)
    row, who = np.unravel_index(worst.argmax(), shape) if who is None else (worst[:, who].argmax(), who)
    subject = f"`{tissue.row_name(int(row))}` of {tissue.describe(int(who))}"
    time, about = time_of(t, int(who)), ("type", tissue.spec.types[tissue.kind[who]])
    if rule := next((rule for rule in tissue.spec.rules if rule.clock == row), None):
        message = f"the hazard of `{rule.name}` is not finite for {tissue.describe(int(who))} at time {time:g}"
        return RunError(message, "keep its divisor from 0, as in `age + 1e-9`", ("rule", rule.name))
    if not settings.method.adaptive:
        return RunError(
            f"{subject} stops being finite at time {time:g}",
            "shorten `step`, or look for a term that grows without bound",
            about,
        )
    if abs(rates[row, who]) * max(time, 1e-9) > 1e6 * (abs(tissue.v[row, who]) + 1) or abs(tissue.v[row, who]) > 1e100:
        return RunError(
            f"{subject} grows without bound at time {time:g}",
            "make the terms that raise it saturate, or give it a decay",
            about,
        )
    cure = "look for a division by 0, or the root or log of a negative value; `max(v, 0)` guards one"
    return RunError(f"the rate of {subject} stops being finite at time {time:g}", cure, about)
