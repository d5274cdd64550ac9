"""Eq. 10 with six genes, on a line and on a sheet, beside diffrax, libRoadRunner and hand-vectorised SciPy.

    python benchmarks/gene_circuit.py [58 1000 100000 512x512]

The peers run at rtol 1e-6. devlang's error control is stricter, so it is shown at 1e-6 and at the loosest
tolerance whose largest error, against DOP853 at 1e-10, is no more than that of the peer it is compared with.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp
from timing import best, process, show

import devlang

GENES, UNTIL, RTOL, ATOL = 6, 70.0, 1e-6, 1e-9
RANDOM = np.random.default_rng(1991)
T, R = RANDOM.uniform(-0.1, 0.1, (GENES, GENES)), RANDOM.uniform(10, 30, GENES)
D, DECAY, H = RANDOM.uniform(0, 0.3, GENES), RANDOM.uniform(0.05, 0.15, GENES), -2.5
NAMES = [f"g{k}" for k in range(GENES)]


def write_model(folder, start):
    def keyed(values):
        return "{" + ", ".join(f"{name}: {value!r}" for name, value in zip(NAMES, values.tolist(), strict=True)) + "}"

    entries = "; ".join(f"T[g{a}, g{b}] = {T[a, b].item()!r}" for a in range(GENES) for b in range(GENES))
    np.savetxt(folder / "start.csv", start.reshape(GENES, -1).T, delimiter=",", header=",".join(NAMES), comments="")
    (folder / "circuit.dvl").write_text(f"""
        space {"line" if start.ndim == 2 else f"grid({start.shape[2]}, {start.shape[1]})"}
        type cell {{ state {", ".join(NAMES)}; decay = {keyed(DECAY)} }}
        rule genes: cell ~> cell {{ {entries}; h = {H}; R = {keyed(R)} }}
        rule exchange: cell with cell ~> cell {{ D = {keyed(D)} }}
        start {{ cell from "start.csv" }}
        run {{ until = {UNTIL}; record at {UNTIL} }}""")
    return folder / "circuit.dvl"


def with_scipy(start, method="RK45", rtol=RTOL, atol=ATOL):
    r, d, decay = (vector.reshape(-1, *[1] * (start.ndim - 1)) for vector in (R, D, DECAY))

    def rates(_, y):
        v = y.reshape(start.shape)
        u = (T @ y.reshape(GENES, -1)).reshape(start.shape) + H
        change = r * 0.5 * (1 + u / np.sqrt(1 + u * u)) - decay * v
        flux = d * (v[:, 1:] - v[:, :-1])
        change[:, :-1] += flux
        change[:, 1:] -= flux
        if v.ndim == 3:
            flux = d * (v[:, :, 1:] - v[:, :, :-1])
            change[:, :, :-1] += flux
            change[:, :, 1:] -= flux
        return change.ravel()

    return lambda: solve_ivp(rates, (0, UNTIL), start.ravel(), method, [UNTIL], rtol=rtol, atol=atol).y[:, 0]


def with_diffrax(start):
    import jax

    jax.config.update("jax_enable_x64", True)
    import diffrax
    import jax.numpy as jnp

    r, d, decay = (jnp.asarray(vector).reshape(-1, *[1] * (start.ndim - 1)) for vector in (R, D, DECAY))

    def rates(_, v, __):
        u = jnp.tensordot(T, v, 1) + H
        wide = jnp.pad(v, [(0, 0)] + [(1, 1)] * (v.ndim - 1), "edge")
        if v.ndim == 2:
            exchange = wide[:, 2:] + wide[:, :-2] - 2 * v
        else:
            exchange = wide[:, 2:, 1:-1] + wide[:, :-2, 1:-1] + wide[:, 1:-1, 2:] + wide[:, 1:-1, :-2] - 4 * v
        return r * 0.5 * (1 + u / jnp.sqrt(1 + u * u)) - decay * v + d * exchange

    @jax.jit
    def solve(v):
        controller = diffrax.PIDController(RTOL, ATOL)
        term = diffrax.ODETerm(rates)
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0.0, UNTIL, None, v, stepsize_controller=controller).ys

    values = jnp.asarray(start)
    return lambda: solve(values).block_until_ready()


def with_roadrunner(model, cells):
    import roadrunner

    from devlang.formats.sbml_export import sbml_text

    runner = roadrunner.RoadRunner(sbml_text(model.ir))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance, runner.integrator.stiff = (
        RTOL,
        ATOL,
        False,
    )
    runner.timeCourseSelections = [f"{name}_{cell}" for name in NAMES for cell in range(cells)]

    def solve():
        runner.reset()
        return runner.simulate(0, UNTIL, 2)[-1]

    return solve


def compare(size, folder):
    shape = tuple(map(int, size.split("x")))
    start = np.random.default_rng(1).uniform(0, 50, (GENES, *shape))
    path = write_model(folder, start)
    model, exact = devlang.load(path), with_scipy(start, "DOP853", 1e-10, 1e-10)()

    def error(values):
        return np.abs(np.ravel(values) - exact).max()

    def ours(backend, rtol):
        return lambda: model.simulate(backend=backend, rtol=rtol).blocks[0].states

    def measured(name, function, peer=None):
        seconds, values = best(function, least=1 if start.size > 1e5 and not peer else 3)
        show(name, seconds, f"error {error(values):.1e}" + (f"  {peer[1] / seconds:.1f}× {peer[0]}" if peer else ""))
        return name, seconds, error(values)

    print(f"{size} cells")
    scipy, diffrax = measured("SciPy", with_scipy(start)), measured("diffrax", with_diffrax(start))
    if start.size <= 6000:
        measured("RoadRunner", with_roadrunner(model, shape[0]))
    for backend, peer in (("numba", diffrax), ("numpy", scipy)):
        measured(f"{backend}, rtol 1e-6", ours(backend, RTOL), peer)
        ladder = RTOL * 2.0 ** np.arange(6, -7, -0.25)
        equal = next(rtol for rtol in ladder if error(ours("numba", rtol)()) <= peer[2])
        measured(f"{backend}, equal error ({equal:.2g})", ours(backend, equal), peer)
    script = f"import devlang; devlang.load({str(path)!r}).simulate(backend='numba')"
    print(f"  a process that loads and simulates on numba peaks at {process('-c', script)[1]:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in sys.argv[1:] or ["58", "1000", "100000", "512x512"]:
            compare(size, Path(scratch))
