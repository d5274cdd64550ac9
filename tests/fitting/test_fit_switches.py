"""Fitting the times at which a term switches."""

import numpy as np
import pytest
from fitting_samples import csv, saved

TIMES = np.array([5.0, 17, 23, 29, 41, 47])


@pytest.mark.parametrize(
    ("lit", "method"),
    [
        ("mod(time, day) < light", "sensitivities"),
        ("mod(age, day) < light", "sensitivities"),
        ("cos(2 * pi * (time - light / 2) / day) > cos(pi * light / day)", "differences"),
    ],
)
def test_a_light_cycle(tmp_path, lit, method):
    text = f"""param day = 23; param light = 11; type c {{ state a }}; rule r: c ~> c {{ a' += ({lit}) }}
    start {{ 1 c }}; run {{ until = 48 }}; fit {{ data "data.csv"; free day in 22 .. 26; free light in 8 .. 14 }}"""
    hours = TIMES // 24 * 12 + np.minimum(TIMES % 24, 12)
    found = saved(tmp_path, text, data=csv(time=TIMES, a=hours)).fit(starts=1, jobs=1, backend="numpy")
    assert (found.method, found.parameters) == (method, pytest.approx({"day": 24, "light": 12}, abs=1e-2))


def test_a_threshold_that_chooses_start_sites(tmp_path):
    text = """param edge = 2.5; space grid(20, 1); type c; measure n = count(c); start { all c where x < edge }
    run { until = 1 }; fit { data "data.csv"; free edge in 1 .. 19 }"""
    found = saved(tmp_path, text, data=csv(time=1, n=12)).fit(jobs=1, backend="numpy")
    assert found.method == "derivative-free"
    assert 11 < found.parameters["edge"] <= 12


def test_a_threshold_on_a_draw(tmp_path):
    text = """param k = 0.2; type c { state s }; start { 2000 c { s = uniform(0, 1) < k } }
    run { until = 1 }; fit { data "data.csv"; free k in 0 .. 1 }"""
    found = saved(tmp_path, text, data=csv(time=1, s=0.7)).fit(starts=1, jobs=1, backend="numpy")
    assert (found.method, found.parameters["k"]) == ("derivative-free", pytest.approx(0.7, abs=0.04))
