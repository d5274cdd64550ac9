"""Fits find values that are known, and say what can be believed of them."""

import json
import pickle

import numpy as np
import pytest
from fitting_samples import DECAY, TIMES, csv, decay, fitted, saved
from scipy import optimize

import devlang
from devlang.fitting.problem import Problem
from devlang.simulation.running import Options


def test_the_example_recovers_its_circuit(examples):
    model = devlang.load(examples / "stripes_fit.dvl")
    found, truth = fitted(model, starts=3), model.parameters(variant="truth")
    assert found.method == "sensitivities"
    assert found.rms == pytest.approx(0.02, rel=0.1)
    for estimate in found.fitted:
        assert abs(estimate.value - truth[estimate.address]) < 4 * estimate.error < 1
    assert (found.signs["agreement"] == 1).all()
    assert len(found.signs) == 9
    assert found.ensemble["cost"].is_monotonic_increasing


def test_b6_beats_its_record_from_nothing(shared):
    found = devlang.load(shared / "models" / "gap_mrna.dvl").fit(fresh=True, starts=40, target=94000, jobs=1)
    assert found.model.score(rtol=1e-10).cost < 94161


def test_values_and_errors_equal_curve_fit(tmp_path, backend):
    found = fitted(decay(tmp_path, noise=0.02), backend=backend)
    data = found.residuals["data"]
    values, covariance = optimize.curve_fit(lambda t, rate, first: first * np.exp(-rate * t), TIMES, data)
    np.testing.assert_allclose(found.estimates["value"], values, rtol=1e-4)
    np.testing.assert_allclose(found.estimates["error"], np.sqrt(covariance.diagonal()), rtol=1e-2)


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        ("sumsq(first)", lambda s: 2 * s / (s + 1)),
        ("0.5 * sumabs(first)", lambda s: 2 - 0.25 / s),
        ("9 * abs(first)", lambda s: 0),
        ("(first - 5)^2 - 100", lambda s: (2 * s + 5) / (s + 1)),
    ],
)
def test_penalties_give_ridge_and_lasso(tmp_path, penalty, expected):
    found = fitted(decay(tmp_path, f"free first; penalty = {penalty}"), set={"rate": 0.7})
    assert found.parameters["first"] == pytest.approx(expected(np.exp(-1.4 * TIMES).sum()), abs=1e-3)


def test_bounds_and_identifiability(tmp_path):
    text = DECAY.replace("a = first", "a = first * gain") + "param gain = 1, idle = 1\n"
    text += 'fit { data "data.csv"; free first, gain, idle in 0.1 .. 9; free rate in 0.8 .. 2 }'
    found = fitted(saved(tmp_path, text, data=csv(time=TIMES, a=2 * np.exp(-0.7 * TIMES)))).to_dict()
    assert "rate" in found["at_bound"]
    assert found["parameters"]["rate"] >= 0.8
    assert found["not_identifiable"] == ["first", "gain", "idle"]


def test_bootstrap_of_a_mean(tmp_path):
    data = np.random.default_rng(0).normal(3, 1, 100)
    model = saved(tmp_path, DECAY + 'fit { data "data.csv"; free first }', data=csv(time=0, a=data))
    [estimate] = fitted(model, starts=1, bootstrap=100).fitted
    assert estimate.interval == pytest.approx(data.mean() + np.array([-0.196, 0.196]) * data.std(), abs=0.06)


def test_fresh_ignores_the_files_values(tmp_path):
    text = decay(tmp_path, noise=0.1).text
    one, other = (saved(tmp_path, text.replace("rate = 1", f"rate = {rate}")) for rate in (0.2, 5))
    assert fitted(one, fresh=True).ensemble.equals(fitted(other, fresh=True).ensemble)


def test_failed_starts_are_counted(tmp_path):
    text = """param k = 3; type c { state a = 1 }; rule r: c ~> c { a' += k * a^2 }; start { 1 c }; run { until = 1 }
    fit { data "data.csv"; free k in RANGE }"""
    found = fitted(saved(tmp_path, text.replace("RANGE", "-1 .. 3"), data=csv(time=1, a=2)), starts=6)
    assert found.parameters["k"] == pytest.approx(0.5, abs=1e-5)
    assert 1 <= found.failed == 6 - len(found.ensemble)
    with pytest.raises(devlang.ModelError, match=r"every start failed.*without bound"):
        fitted(saved(tmp_path, text.replace("RANGE", "2 .. 3")))


def test_a_threshold_of_division(tmp_path):
    text = """param size = 2.3; type cell { state s = 1 }; rule grow: cell ~> cell { s' += 1 }
    rule divide: cell -> cell, cell { when s >= size; U = 0.5 }
    start { 1 cell }; run { until = 2 }; fit { data "data.csv"; free size in 2.1 .. 2.9 }"""
    found = fitted(saved(tmp_path, text, data=csv(time=2, s=3 - 2.6 / 2)))
    assert (found.method, found.parameters["size"]) == ("sensitivities", pytest.approx(2.6, abs=1e-5))


@pytest.mark.parametrize("free", ["cell.mobility", "stick.Q[c, cell.c]"])
def test_mechanics_from_positions(tmp_path, free):
    # The gap closes as d' = -2 η Q (1 - d / 2), so 2 - d = (2 - d₀) exp(η Q t).
    text = f"""space free(1); type cell {{ state c = 1 }}
    coupling contact = (1 - distance / 2)^2 within 2
    force stick: cell with cell {{ Q[c, cell.c] = 1 }}
    start {{ 1 cell; 1 cell {{ x = 1.5 }} }}; run {{ until = 3 }}
    fit {{ data "data.csv"; free {free} in 0.05 .. 0.4; free start.line2.x in 1.6 .. 1.9 }}"""
    gaps = 2 - 0.2 * np.exp(0.3 * TIMES)
    data = csv(time=np.tile(TIMES, 2), index=np.repeat([0, 1], 4), x=np.concatenate([1.8 - gaps, 1.8 + gaps]) / 2)
    found = fitted(saved(tmp_path, text, data=data), backend="numpy")
    assert (found.method, found.notes) == ("sensitivities", [])
    assert list(found.parameters.values()) == pytest.approx([0.3, 1.8], abs=1e-4)


def test_a_delay_by_differences(tmp_path):
    text = """param k = 0.2; type c { state v = 1 }; rule r: c ~> c { v' += -k * delay(v, 1) }
    start { 1 c }; run { until = 2 }; fit { data "data.csv"; free k in 0 .. 2 }"""
    found = fitted(saved(tmp_path, text, data=csv(time=[1, 2], v=[1 - 0.6, 1 - 1.2 + 0.18])), backend="numpy")
    assert (found.method, found.parameters["k"]) == ("differences", pytest.approx(0.6, abs=1e-4))
    assert "delays" in found.notes[0]


def test_a_field_by_differences(tmp_path):
    text = """space grid(3, 3); field f { D = 1; initial = 2; decay = 0.1 }; type c { let felt = f }
    start { 1 c }; run { until = 3 }; fit { data "data.csv"; free f.decay in 0 .. 2 }"""
    found = fitted(
        saved(tmp_path, text, data=csv(time=TIMES, felt=2 * np.exp(-0.7 * TIMES))), backend="numpy", starts=1
    )
    assert (found.method, found.parameters["f.decay"]) == ("differences", pytest.approx(0.7, rel=1e-2))


def test_an_exact_fit_ends_the_search(tmp_path):
    found = decay(tmp_path).fit(jobs=1)
    assert found.good == found.starts < 20
    assert pickle.loads(pickle.dumps(found)).residuals.equals(found.residuals)


def test_the_mean_of_a_noisy_model(tmp_path):
    text = DECAY.replace("until = 3", "until = 3; method = heun; step = 0.1") + "rule r: cell ~> cell { noise = 0.1 }\n"
    text += 'fit { data "data.csv" over 100 seeds; free rate in 0.1 .. 2 }'
    found = fitted(saved(tmp_path, text, data=csv(time=TIMES, a=np.exp(-0.7 * TIMES))), starts=1)
    assert (found.method, found.parameters["rate"]) == ("differences", pytest.approx(0.7, abs=0.04))
    assert "noise" in found.notes[0]


def test_random_start_values_keep_exact_gradients(tmp_path):
    text = """param top = 1; type c { state a; decay = 0.7 }; start { 5 c { a = uniform(0, top) } }
    run { until = 3 }; fit { data "data.csv"; free top in 0 .. 9 }"""
    model = saved(tmp_path, text, data=csv(time=TIMES, a=np.exp(-0.7 * TIMES)))
    drawn = model.simulate(until=0).final.columns["a"].mean()
    found = fitted(model, backend="numpy", starts=1)
    assert (found.method, found.parameters["top"]) == ("sensitivities", pytest.approx(1 / drawn, rel=1e-4))


def test_molar_units(tmp_path):
    text = """param k = 1; type c { state volume = 1, a = 1e-9, b }; rule r: c ~> c { a' += -k * b; b' += k * a }
    start { 1 c }; run { until = 3 }; fit { data "data.csv"; free k in 0.5 .. 2 }"""
    found = fitted(saved(tmp_path, text, data=csv(time=TIMES, a=1e-9 * np.cos(1.3 * TIMES))), backend="numpy", starts=1)
    assert found.parameters["k"] == pytest.approx(1.3, rel=1e-5)


def test_a_death_rate_from_counts(tmp_path):
    text = """param k = 2; type c; rule die: c -> nothing { hazard = k }; measure n = count(c)
    start { 2000 c }; run { until = 3 }; fit { data "data.csv"; free k in 0.05 .. 5 log }"""
    found = fitted(
        saved(tmp_path, text, data=csv(time=TIMES, n=2000 * np.exp(-0.4 * TIMES))), backend="numpy", starts=1
    )
    assert (found.method, found.parameters["k"]) == ("derivative-free", pytest.approx(0.4, rel=0.1))
    assert "chance" in found.notes[0]


def test_a_free_count_stays_whole(tmp_path):
    text = """param n = 3; type c { state a = 2 }; measure total = sum(c.a); start { n c }; run { until = 1 }
    fit { data "data.csv"; free n in 1 .. 40 }"""
    assert fitted(saved(tmp_path, text, data=csv(time=1, total=34.2)), backend="numpy").parameters == {"n": 17}


@pytest.mark.parametrize(
    ("space", "extra", "method", "word"),
    [
        ("line", "measure m = sum(c.a) / count(c)", "sensitivities", ""),
        ("line", "measure m = count(c.a > 0.5)", "derivative-free", "`m` counts"),
        ("line", "measure m = mean(c.a > 0.5)", "derivative-free", "`m` counts"),
        ("line", "measure m = count(c); rule s: c -> c, c { when a > 2; U = 0.5 }", "derivative-free", "`m` counts"),
        ("line", "rule s: c ~> c { a' += a < 0.5 }", "differences", "jump"),
        ("line", "variant held { clamp a = k during 0 .. 0.5 }", "differences", "clamp"),
        ("grid(3, 3)", "field f { D = 1; initial = 1 }", "differences", "fields"),
        ("free(2)", "coupling contact = voronoi within 2", "derivative-free", "Voronoi"),
        ("free(0 .. 9, 0 .. 9)", "", "differences", "walls"),
        ("line", "rule s: c -> c { when a > 0.5; a := 0 }", "derivative-free", "tick"),
    ],
)
def test_the_fit_says_what_it_cannot_carry(tmp_path, space, extra, method, word):
    text = f"""space {space}; param k = 1; type c {{ state a }}; rule r: c ~> c {{ a' += k }}; {extra}
    start {{ 1 c }}; run {{ until = 1{"; tick = 0.1" * (word in ("tick", "Voronoi"))} }}
    fit {{ data "data.csv"{" in held" * ("held" in extra)}; free k }}"""
    model = saved(tmp_path, text, data=csv(time=1, **{"m" if "measure" in extra else "a": 1}))
    problem = Problem(model.compiler, Options(backend="numpy"), fresh=False)
    assert problem.method == method
    assert word in "".join(problem.notes)


def test_the_gradient_of_the_whole_cost(tmp_path):
    text = """space line(0 .. 4); param k = 0.7
    type cell { state a = k; let b = a^2 * k; decay = 0.3 }
    rule r: cell ~> cell { T[a, a] = -0.4; h = k * 0.5; a' += 0.1 * x }
    rule split: cell -> cell, cell { when age > k and generation == 0; U = 0.6 }
    measure m = max(cell.b) + k
    variant weak { r.R *= 0.5 }
    variant fixed { k = 0.9; r.T[a, a] = 0; r.R = 1 }
    start { 2 cell }; run { until = 2 }
    fit { data "one.csv"; data "two.csv" in weak; data "two.csv" in fixed
      free k in 0.1 .. 5 log; free r.T, r.R; penalty = exp(sumsq(r.T, r.h)) + sumabs(r.R) }"""
    model = saved(tmp_path, text, one=csv(time=[0.5, 2], x=[1, 3.4], a=1, b=0), two=csv(time=2, a=1, b=2, m=3))
    problem = Problem(model.compiler, Options(backend="numpy", rtol=1e-10, atol=1e-12), fresh=False)
    point, arguments = problem.box.own, (problem.tight, problem.cost.weights)
    steps = 1e-5 * np.diag(problem.box.scale)
    slopes = [(problem.value(point + s, *arguments) - problem.value(point - s, *arguments)) / 2e-5 for s in steps]
    np.testing.assert_allclose(2 * problem.quadratic(point, *arguments, np.ones(3, bool)).slope, slopes, rtol=1e-4)


def test_time_and_interrupts_keep_the_best(tmp_path):
    model = decay(tmp_path)
    short = model.fit(time=1e-6, jobs=1)
    assert (short.ended, short.cost) == ("time", pytest.approx(model.score().cost))

    def interrupt(_, note):
        if note.startswith("2 starts"):
            raise KeyboardInterrupt

    stopped = model.fit(starts=10**6, jobs=1, progress=interrupt)
    assert stopped.ended == "interrupt"
    assert stopped.parameters == pytest.approx({"rate": 0.7, "first": 2}, rel=1e-2)


@pytest.mark.parametrize(
    ("free", "options", "message"),
    [
        ("", {}, "nothing free"),
        ("free rate", {"set": {"rate": 1}}, "nothing free"),
        ("free rate in 0 .. 1 log", {}, "`log` range"),
        ("free rate in 1 .. 1", {}, "range"),
        ("free rate", {"starts": 0}, "1 or more"),
        ("free rate", {"jobs": 0}, "1 or more"),
        ("free rate", {"variant": "none"}, "no variant"),
        ("free rate", {"backend": "c"}, "no backend"),
    ],
)
def test_wrong_fits(tmp_path, free, options, message):
    with pytest.raises(devlang.ModelError, match=message):
        fitted(decay(tmp_path, free), **options)


def test_the_command(tmp_path, cli):
    decay(tmp_path, noise=0.01)
    (tmp_path / "out").mkdir()
    assert "folder" in cli("fit", "model.dvl", "-o", "none/fitted.dvl", status=1).stderr
    arguments = ["--starts", 2, "--jobs", 1, "--ensemble", "all.csv", "--bootstrap", 3, "--plot", "fit.png", "--json"]
    found = json.loads(cli("fit", "model.dvl", "-o", "out/fitted.dvl", *arguments).stdout)
    written = devlang.load(tmp_path / "out" / "fitted.dvl")
    assert written.score().cost == pytest.approx(found["cost"])
    assert found["parameters"].items() <= written.parameters().items()
    assert found["intervals"].keys() == {"rate", "first"}
    assert (tmp_path / "all.csv").read_text().startswith("start,cost,good,rate,first\n")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("first", [5e6, 5e9])
def test_an_unbounded_value_is_found_far_from_its_start(tmp_path, first):
    data = csv(time=TIMES, a=first * np.exp(-0.3 * TIMES))
    found = fitted(saved(tmp_path, DECAY + 'fit { data "data.csv"; free rate, first }', data=data))
    assert found.parameters == pytest.approx({"rate": 0.3, "first": first}, rel=1e-4)
    assert not found.notes and all(estimate.identifiable for estimate in found.fitted)


def test_a_descent_that_runs_out_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("devlang.fitting.descent._MOST_LEGS", 1)
    monkeypatch.setattr("devlang.fitting.descent._STEPS_IN_A_LEG", 1)
    assert "still improving" in fitted(decay(tmp_path)).notes[0]


def test_with_no_point_to_spare_errors_come_from_sd_or_not_at_all(tmp_path):
    text = DECAY + 'fit { data "data.csv" sd "sd.csv"; free rate, first in 0 .. 9 }'
    files = {"data": csv(time=[0, 2], a=[4, 1]), "sd": csv(time=[0, 2], a=0.1)}
    # first = a(0), and rate = (log a(0) - log a(2)) / 2.
    expected = {"rate": np.hypot(0.1 / 4, 0.1 / 1) / 2, "first": 0.1}
    assert fitted(saved(tmp_path, text, **files)).to_dict()["errors"] == pytest.approx(expected, rel=1e-3)
    found = fitted(saved(tmp_path, text.replace(" sd ", " weights "))).to_dict()
    assert not found["errors"] and not found["not_identifiable"] and "`sd`" in found["notes"][0]


def test_a_small_value_that_the_data_fix_is_not_at_a_bound(tmp_path):
    data = csv(time=TIMES, a=5e-6 * np.exp(-0.3 * TIMES))
    found = fitted(saved(tmp_path, DECAY + 'fit { data "data.csv"; free rate, first in 0 .. 1 }', data=data))
    assert found.parameters["first"] == pytest.approx(5e-6, rel=1e-3)
    assert not found.to_dict()["at_bound"]
