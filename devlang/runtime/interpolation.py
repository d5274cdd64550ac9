"""Values within a step, for records and delays. Like `stepper`, it is written for both targets."""

from devlang.runtime.arrays import Floats
from devlang.runtime.functions import slack
from devlang.runtime.methods import DEGREE, STAGES, Method
from devlang.runtime.slices import combine, each, objects_of, share_out, shared
from devlang.runtime.work import RECORDED, Share, Work


def interpolate(out: Floats, w: Work, method: Method, h: float, theta: float) -> None:
    d, weights = method.dense, w.scratch
    for j in each(STAGES):
        weights[j] = theta * (d[0, j] + theta * (d[1, j] + theta * (d[2, j] + theta * (d[3, j] + theta * d[4, j]))))
    combine(out, w, h, weights, method.stages - (not method.adaptive))


def record(w: Work, method: Method, t: float, h: float, before: float, times: Floats, records: Floats) -> bool:
    """Interpolate the times that lie clearly before a moment; False if `records` has no room for them all."""
    done = int(w.clock[RECORDED])
    while done < min(len(times), len(records)) and times[done] < before - slack(before):
        interpolate(records[done], w, method, h, max(times[done] - t, 0.0) / h)
        done += 1
    w.clock[RECORDED] = done
    return done == len(times) or times[done] >= before - slack(before)


def remember(w: Work, method: Method, t: float, h: float) -> None:
    """Append the step's polynomial for each delayed state. `history.py` describes the arrays."""
    slot, times = w.history_used[0], w.history_times
    for lane in each(len(times)):
        times[lane, slot, 0], times[lane, slot, 1], times[lane, slot, 2] = t, h, 0.0
        w.history_used[lane] = slot + 1
    share_out(w, remembering(w, method, h, slot))


@shared
def remembering(share: Share, w: Work, method: Method, h: float, slot: int) -> None:
    columns = w.history_columns
    for number in range(len(w.delayed)):
        row = w.delayed[number] * w.n
        for power in range(DEGREE + 1):
            out, y = w.history_values[slot, power, number], w.y[row:]
            sums = w.spare if len(columns) else out
            for i in objects_of(share, w.n):
                sums[i] = 0.0 if power else y[i]
            for stage in range(method.stages - (not method.adaptive) if power else 0):
                weight, k = h * method.dense[power - 1, stage], w.k[stage, row:]
                for i in objects_of(share, w.n):
                    sums[i] += weight * k[i]
            if len(columns):
                for i in objects_of(share, w.n):
                    out[columns[i]] = sums[i]
