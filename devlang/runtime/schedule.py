"""The times that are known in advance: where the solver must stop, and which of them are moments of choice."""

import bisect
from typing import Any

import numpy as np

from devlang.runtime.arrays import Floats, varies
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.limits import MOST_RECORDS, MOST_STOPS
from devlang.runtime.parameters import Bound
from devlang.runtime.settings import Settings, following, multiples
from devlang.runtime.specification import Derived, RunSpec
from devlang.runtime.tissue import Tissue

_ECHOES = 5


class Schedule:
    def __init__(self, tissue: Tissue, settings: Settings) -> None:
        spec, p = tissue.spec, tissue.p
        named: list[float] = []
        if spec.stops:
            rows = spec.stops(0.0, tissue.v, tissue)[:, 0]
            named = rows[: len(rows) // (1 + tissue.directions)].tolist()
        for row, variant in enumerate(c.variant for c in spec.clamps for period in c.during for _ in period):
            if variant not in tissue.variants:
                named[row] = np.inf
        self.choices = sorted([*named[: spec.choosing_stops], np.inf])
        self.pauses = sorted([*named[spec.choosing_stops :], settings.until, np.inf])
        self.periods = list(
            {float(p[rule.every]) for rule in spec.rules if rule.every} | {settings.tick or np.inf} - {np.inf}
        )
        if any(settings.horizon / period > MOST_STOPS for period in self.periods):
            raise RunError(
                f"this run has over {MOST_STOPS:,} moments of choice, which is the limit", "lengthen `tick` or `every`"
            )
        if spec.laps and settings.horizon * _highest_frequency(spec.laps, tissue) > MOST_STOPS:
            message = f"`floor` or `mod` of the clock jumps over {MOST_STOPS:,} times in this run, which is the limit"
            raise RunError(message, "lengthen its period")
        # Kinks, which the stepper lands on by itself: an input table's times, and echoes of time 0 through the delays.
        kinks = [table.times[:-1] for table in tissue.tables if table.height > 1]
        kinks += [p[lag] * np.arange(1, _ECHOES) for lag in spec.lags]
        self.kinks = (
            np.empty(0)
            if not kinks or not settings.method.adaptive
            else kinks[0]
            if len(kinks) == 1
            else np.sort(np.concatenate(kinks))
        )

    def after(self, tissue: Tissue, t: Any) -> tuple[Any, Any]:
        """The next moment of choice, and the next stop of any kind: for everyone, or each object on its own clock."""
        late = t + slack(t)
        choice, pause = _next(self.choices, late), _next(self.pauses, late)
        for period in self.periods:
            choice = np.minimum(choice, following(period, t))
        spec = tissue.spec
        if spec.profiled:
            until, step = min(profile.until for profile in tissue.profiles), tissue.fixed_step
            pause = min(pause, t + step * np.ceil((until - t) / step) if step else until)
        if spec.alarms and tissue.n:
            alarms = spec.alarms(0.0, tissue.v, tissue)
            alarms = np.where(alarms > late, alarms, np.inf)[: len(alarms) // (1 + tissue.directions)]
            axis = 0 if varies(t) else None
            choice = np.minimum(choice, alarms[: spec.choosing_alarms].min(axis=axis, initial=np.inf))
            pause = np.minimum(pause, alarms[spec.choosing_alarms :].min(axis=axis, initial=np.inf))
        sooner = pause + 2 * slack(pause) < choice
        return choice, np.where(sooner, pause, choice) if varies(t) else pause if sooner else choice


def _highest_frequency(frequencies: Derived, tissue: Tissue) -> float:
    """A period of 0 can only stand in a branch that is not taken."""
    found = frequencies(0.0, tissue.v, tissue)
    return float(found[np.isfinite(found)].max(initial=0.0))


def _next(times: list[float], after: Any) -> Any:
    if not varies(after):
        return times[bisect.bisect(times, after)]
    table = np.array(times)
    return table[table.searchsorted(after, "right")]


def recorded_times(run: RunSpec, p: Bound, horizon: float) -> Floats:
    times = [p[time] for time in run.record_at if p[time] <= horizon + slack(horizon)]
    if run.record_every:
        period = float(p[run.record_every])
        if horizon / period > MOST_RECORDS:
            message = f"this run would record {horizon / period:.3g} times, and the limit is {MOST_RECORDS:,}"
            raise RunError(message, "record less often", ("address", run.record_every))
        return distinct_times(
            np.concatenate([times, multiples(np.arange(int(horizon / period) + 1), period), [horizon]])
        )
    if run.record_at:
        return distinct_times(np.array(times or [horizon]))
    return distinct_times(np.arange(101) * horizon / 100)


def distinct_times(times: Floats) -> Floats:
    """In order, with the last of any that are one instant."""
    if len(times) < 2:
        return times
    times = np.sort(times)
    return times[np.append(times[1:] - times[:-1] > slack(times[1:]), True)]  # type: ignore[no-any-return]
