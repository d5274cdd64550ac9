"""However a population's work is divided, among threads, tiles or strips, the result is the same."""

import multiprocessing
import os
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest

import devlang
from devlang.runtime import strips

CIRCUIT = """space {space}
    type c {{ state a, b; decay = 0.3; input m = sin(x / 40 + time); let product = a * b; let around = sum(c.a) }}
    type d is c {{ tau = 2 }}
    rule r: c ~> c {{ T[a, b] = -2; T[b, a] = 1; T[a, m] = 3; b' += index / 1e4 }}
    rule q: c with c ~> c {{ D = 0.2 }}
    {more}
    start {{ {count} c {{ a = uniform(0, 1); b = uniform(0, 1) }} }}
    run {{ until = 3; record at 1.3, 3; {method} }}"""


def circuit(space, count, more="", method=""):
    return CIRCUIT.format(space=space, count=count, more=more, method=method)


CROWDS = {
    "a tile each": circuit("line", 2501, "rule s: c -> d { at 1; when a > 0.5 }"),
    "a tile each, with a divisor": circuit("line", 2501, "rule s: c ~> c { a' += -3 * b / (2 + b) }"),
    "a tile each, stiff": circuit("line", 2501, "rule s: c ~> c { b' += 400 * (a - b) }"),
    "many tiles": circuit("line(0 .. 30000)", 30001, "rule s: c -> nothing { at 1; when a > 0.5 }"),
    "tiles of a sheet": circuit("grid(9, 2000)", "all"),
    "sheet with a total": circuit("grid(160, 160)", "all", "rule s: c ~> c { a' += 0.1 * mean(all c.b) }"),
    "noise": circuit("ring", 13001, "rule s: c ~> c { noise = 0.2 }", "method = heun; step = 0.1"),
    "delay and events": circuit(
        "line",
        13001,
        "rule s: c ~> c { a' += delay(b, 0.7) }; rule t: c -> nothing { when index == 13000 and time + a > 2 }",
    ),
    "colony": """space free(2)
        type c { state a }
        force f: c with c { push = (1 - distance)^2; within 1 }
        rule r: c -> c, c { hazard = 0.3 }
        start { 25000 c within 70 }
        run { until = 0.1; record at 0.1; tick = 0.05 }""",
    "own clocks": """type c { state a, b; decay = 0.3 }
        rule r: c ~> c { a' += 1 + b }
        rule q: c -> c, c { when a > 1; a := 0; b := uniform(0, 1) }
        start { 25000 c { a = uniform(0, 1) } }
        run { until = 0.5; record at 0.5 }""",
}
THREADED = """
import sys, devlang
model = devlang.loads(sys.argv[1])
for threads in (1, 2, 3):
    model.run(f"{threads}.parquet", backend="numba", threads=threads)
model.run("numpy.parquet", backend="numpy")
"""


@pytest.mark.parametrize("name", CROWDS)
def test_results_do_not_depend_on_the_thread_count(name, tmp_path):
    environment = os.environ | {"NUMBA_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", THREADED, CROWDS[name]], cwd=tmp_path, env=environment, check=True)
    one, two, three, plain = (pd.read_parquet(tmp_path / f"{run}.parquet") for run in (1, 2, 3, "numpy"))
    assert len(one) >= 2500
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    pd.testing.assert_frame_equal(one, three, check_exact=True)
    pd.testing.assert_frame_equal(one, plain, rtol=1e-5, atol=1e-7)


STRIPED = {
    "line": circuit("line", 9001),
    "births": circuit("line(0 .. 9000)", 9001, "rule s: c -> c, d { at 1; when a > 0.5 }"),
    "sheet with holes": circuit("grid(40, 300)", 11000),
    "maximum": circuit("hex(40, 300)", "all", "rule s: c with c as o ~> c { a' += 0.1 * max(o.product) }"),
    "two apart": circuit("line", 9001, "rule s: c with c as o ~> c { a' += 0.1 * sum(o.around) }"),
    "noise": circuit("line", 9001, "rule s: c ~> c { noise = 0.2 }", "method = heun; step = 0.1"),
    "walls": """space free(0 .. 10, 0 .. 10)
        type c { state a }
        rule r: c ~> c { a' += x; x' += 1 }
        start { 4001 c { x = uniform(0, 10); y = 1 } }
        run { until = 0.1; record at 0.1 }""",
}


@pytest.mark.parametrize("name", STRIPED)
def test_strips_give_the_result_of_the_whole(name, monkeypatch):
    model = devlang.loads(STRIPED[name])
    whole = model.simulate(backend="numpy").to_pandas()
    monkeypatch.setattr(strips, "_STRIP_VALUES", 2000)
    one, three = (model.simulate(backend="numpy", threads=threads).to_pandas() for threads in (1, 3))
    pd.testing.assert_frame_equal(one, whole, rtol=1e-9)
    pd.testing.assert_frame_equal(one, three, check_exact=True)


def test_equal_objects_stay_equal_across_strips():
    model = devlang.loads("""space line
        type c { state a = 0.3, b = 0.7; decay = 0.3 }
        rule r: c ~> c { a' += 2 * b - a * b; b' += 1 / (1 + a * a) }
        rule q: c with c ~> c { D = 0.2 }
        start { 70003 c }
        run { until = 5; record at 5 }""")
    assert len(set(model.simulate(backend="numpy").final.columns["a"].tolist())) == 1


def total_of_a(model):
    return model.simulate(backend="numba").final.columns["a"].sum()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_can_fork_after_a_threaded_run():
    model = devlang.loads(CROWDS["many tiles"])
    expected = total_of_a(model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(total_of_a, [model]).get(120), expected)


def test_a_finished_run_frees_its_target_without_the_garbage_collector():
    backend = devlang.loads(CROWDS["a tile each"]).compiler().backend("numba")
    alive = weakref.ref(backend)
    del backend
    assert alive() is None


def test_a_large_population_may_have_no_values():
    model = devlang.loads("""space grid(60, 60); type c; coupling near = 1 within 2
        rule r: c -> nothing { when sin(time) > 0.5 and x < 30 }
        start { all c }; run { until = 1; record at 1 }""")
    assert len(model.simulate(backend="numba").final.columns["id"]) == 1800
