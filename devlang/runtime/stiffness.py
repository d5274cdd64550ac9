"""Two reasons for steps that stay short: a stiff system, which SciPy's BDF takes over, and a term that chatters."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from devlang.runtime.accuracy import scaled
from devlang.runtime.arrays import Floats
from devlang.runtime.errors import RunError
from devlang.runtime.events import Course
from devlang.runtime.methods import DEGREE, STAGES, Method
from devlang.runtime.screening import side
from devlang.runtime.settings import Settings
from devlang.runtime.stepper import stage_time
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import Work, stages_of

# BDF's dense output has degree 5 at most, so five points after the start give it exactly.
_NODES = (1 - np.cos(np.pi * np.arange(1, DEGREE + 1) / DEGREE)) / 2
IMPLICIT = Method(
    DEGREE, True, np.zeros(STAGES), np.zeros((STAGES, STAGES)), np.zeros(STAGES),
    np.pad(np.linalg.inv(_NODES[:, None] ** np.arange(1, DEGREE + 1)), ((0, 0), (0, STAGES - DEGREE))),
)  # fmt: skip


def stiffness(w: Work, method: Method, axis: int | None = None) -> Any:
    """Hairer's estimate of h times the largest eigenvalue, from the last two stages, which share their time."""
    apart = ((method.weights[-1] - method.weights[-2]) @ stages_of(w)).reshape(-1, w.n)
    return np.sqrt(
        ((stages_of(w)[-1] - stages_of(w)[-2]).reshape(-1, w.n) ** 2).sum(axis=axis) / (apart**2).sum(axis=axis)
    )


def implicit_seconds(tissue: Tissue) -> float:
    """What BDF is likely to cost. Factorising is dear where neighbours span more than one dimension."""
    size, rows = tissue.v.size, len(tissue.v)
    sheet = bool(tissue.spec.neighbourhoods) and tissue.spec.space.kind not in ("line", "ring", "stretch", "tree")
    return 0.2 + 300 * size * (1e-7 * max(1, rows / 4) + 1e-8 * np.sqrt(size) * sheet)  # type: ignore[no-any-return]


def implicit_steps(
    tissue: Tissue, w: Work, settings: Settings, t: float, end: float, gauge: Callable[[Work, float, float], float]
) -> Iterator[tuple[float, float]]:
    """BDF's steps as (start, reach). Each is put in `w` in the form of `IMPLICIT`, so that events and records
    are found as for any other. The steps end early if BDF fails."""
    from scipy.integrate import BDF

    shape, rates = tissue.v.shape, tissue.spec.rates
    latest = stage_time(w, IMPLICIT, IMPLICIT.stages - 1, t, end)
    solver = BDF(
        lambda time, y: np.nan_to_num(
            rates(min(time, latest), y.reshape(shape), tissue).ravel(), nan=1e150, posinf=1e150, neginf=-1e150
        ),
        t,
        w.y.copy(),
        end,
        settings.longest,
        max(settings.rtol, 3e-14),
        max(settings.atol, 1e-30),
        jac_sparsity=_sparsity(tissue) if tissue.v.size > 50 else None,
    )
    while solver.status == "running":
        w.y[:], start = solver.y, solver.t
        try:
            solver.step()
        except ValueError, RuntimeError:  # a singular or non-finite matrix
            return
        if solver.t == start:
            return
        h = solver.t - start
        stages_of(w)[:DEGREE] = (solver.dense_output()(start + _NODES * h).T - w.y) / h
        w.trial[:] = solver.y
        if w.gauges[1]:
            # A step cannot be made again, so the next is kept well within what this one's gauges allow.
            allowed = h / max(gauge(w, start, min(solver.t, latest)), 1e-9)
            solver.max_step = min(settings.longest, max(0.4 * allowed, settings.least_scan))
        yield start, solver.t


def restrict(w: Work, course: Course, begin: float, h: float) -> None:
    """Put the half of a step that starts at the fraction `begin` in `w`, as a step of its own."""
    w.y[:], w.trial[:] = course.at(begin).ravel(), course.at(begin + 0.5).ravel()
    stages_of(w)[:DEGREE] = [(course.at(begin + node / 2).ravel() - w.y) / h for node in _NODES]


def _sparsity(tissue: Tissue) -> Any:
    """Each value may depend on all of its own object and of its neighbours."""
    from scipy import sparse

    near = sparse.eye_array(tissue.n, format="csr")
    for name in tissue.spec.neighbourhoods:
        links = tissue.links(name)
        near = near + sparse.csr_array((np.ones(len(links.others)), links.others, links.starts), shape=near.shape)
    layers = np.eye(1 + tissue.directions)
    layers[:, 0] = 1
    rows = tissue.layers.shape[1]
    return sparse.kron(np.kron(layers, np.ones((rows, rows))), near, format="csc")


def refuse_sliding(tissue: Tissue, t: float, h: float) -> None:
    """End the run if a comparison in a term is driven back from both sides, so that no step can cross it."""
    spec = tissue.spec
    if spec.switches is None:
        return
    switches = spec.switches

    def ahead(values: Floats, span: float) -> Floats:
        return values + span * spec.rates(t, values, tissue)

    here, there = tissue.v, ahead(tissue.v, 20 * h)
    before = switches(t, here, tissue)
    crossing = np.argwhere(side(switches(t, there, tissue)) != side(before))
    for switch, who in crossing[:3]:
        near, far = here, there
        for _ in range(30):
            middle = (near + far) / 2
            near, far = (
                (middle, far)
                if side(switches(t, middle, tissue)[switch, who]) == side(before[switch, who])
                else (near, middle)
            )
        pulls = [(switches(t, ahead(v, h), tissue) - switches(t, v, tissue))[switch, who] for v in (here, near, far)]
        if pulls[1] * pulls[2] < 0 and min(abs(pulls[1]), abs(pulls[2])) > 1e-5 * abs(pulls[0]):
            name = spec.switch_owners[switch]
            when = f"for {tissue.describe(who)} at time {t:g}"
            message = f"a term of `{name}` chatters {when}: each side of its threshold drives it back"
            cure = "smooth the switch with `hill` or `logistic`, or use `method = euler` with a `step`"
            raise RunError(message, cure, ("rule", name))


def is_jump(tissue: Tissue, w: Work, settings: Settings, h: float) -> bool:
    """`w` holds a step h that is far longer than error control allows. If the error in the objects' places has
    grown only in proportion, and not with the fifth power, it is a jump in a force that holds the steps down."""
    errors = np.abs(scaled(h * settings.method.error @ stages_of(w), w.y, w.trial, settings.rtol, settings.atol))
    return bool(0.9 * errors.max() <= errors.reshape(tissue.v.shape)[tissue.moving_rows].max() < 3e4)


def jumping_force(tissue: Tissue, w: Work, t: float) -> RunError:
    jolts = np.ptp(stages_of(w), axis=0).reshape(tissue.v.shape)[tissue.moving_rows].max(axis=0)
    cure = "let a force fall to 0 at its `within`, and keep objects from being pulled into one point"
    return RunError(f"the forces on {tissue.describe(int(jolts.argmax()))} chatter at time {t:g}", cure, ("space", ""))
