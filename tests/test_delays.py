"""Delays, against closed forms."""

import math
import runpy

import numpy as np
import pytest

import devlang
from devlang.runtime.own_clocks import OwnClocks
from devlang.simulation.running import Options, look_at


def final(text, backend="numpy", **options):
    return devlang.loads(text).simulate(backend=backend, **options).final


def test_a_delay_matches_the_method_of_steps(backend):
    text = "type c { state v = 1 }; rule r: c ~> c { v' += -delay(v, 1) }; start { 1 c }; run { until = 9; record every 0.3 }"
    frame = devlang.loads(text).simulate(backend=backend).to_pandas()
    exact = [sum((k - 1 - t) ** k / math.factorial(k) for k in range(int(t) + 2)) for t in frame["time"]]
    np.testing.assert_allclose(frame["v"], exact, atol=2e-6)


@pytest.mark.parametrize(("lag", "grows"), [(1.5, False), (1.65, True)])
def test_delayed_feedback_oscillates_past_a_quarter_period(lag, grows):
    """v' = -v(t - lag) loses its stability at lag = π/2."""
    text = f"type c {{ state v = 1 }}; rule r: c ~> c {{ v' += -delay(v, {lag}) }}; start {{ 1 c }}; run {{ until = 100; record every 0.1 }}"
    v = devlang.loads(text).simulate().to_pandas()["v"].abs().to_numpy()
    assert (v[-100:].max() > v[200:300].max()) == grows


def test_outputs_inherit_their_parents_history(backend):
    text = """type c { state a, b }
    rule r: c ~> c { a' += 1 + index; b' += delay(a, 2) }
    rule split: c -> c, c { at 1; a := 0 }
    start { 1 c }; run { until = 4 }"""
    # The parent's a was t until time 1; the outputs' are t - 1 and 2 (t - 1).
    np.testing.assert_allclose(final(text, backend).columns["b"], [0.5 + 0.5, 0.5 + 1], rtol=1e-4)


PULSE = """type c {{ state p, a }}; rule up: c -> c {{ at 1; p := 1 }}; rule down: c -> c {{ at 1.2; p := 0 }}
rule gather: c ~> c {{ a' += delay(p, {lag}) }}; start {{ 1 c }}; run {{ {run} }}"""


@pytest.mark.parametrize(
    ("lag", "run"),
    [
        (12, "until = 400"),
        (0.4, "until = 3; method = euler; step = 0.1"),
        (0.4, "until = 3; method = heun; step = 0.1"),
    ],
)
def test_a_short_pulse_comes_back_whole_through_a_delay(lag, run, backend):
    assert final(PULSE.format(lag=lag, run=run), backend).columns["a"] == pytest.approx([0.2], abs=1e-9)


def test_a_history_is_no_longer_than_its_delay():
    text = "type c { state v = 1 }; rule r: c ~> c { v' += -1.5 * delay(v, 1) }; start { 1 c }; run { until = 2000; max_step = 0.1 }"
    run = look_at(devlang.loads(text).compiler(), Options(backend="numba"), np.array([2000.0]), lambda *_: None)
    assert len(run.tissue.history.values) < 100


# `a` is a sawtooth that each line of descent resets at its own times. Of three outputs, one soon dies.
SAWTOOTH = """param n = {n}
type c {{ state first, s, a, sum, high, fast }}; type doomed {{ state a }}
rule grow: c ~> c {{ s' += 1; a' += 1; sum' += delay(a, 0.7) + delay(a, 1.3) {more} }}
rule watch: c ~> c {{ when delay(a, 0.7) > 0.4; high' += 1 }}
rule split: c -> c, c, doomed {{ when s >= 1; s := 0; a := 0 }}
rule die: doomed -> nothing {{ when age >= 0.2 }}
start {{ n c {{ s = (index + 0.37) / n; first = 1 - s }} }}; run {{ until = 4; record every 0.5 }}"""
TIES = {
    "apart": "",
    "coupled": "+ 1e-30 * mean(all c.s)",
    "stiff later": "; fast' += 1e6 * max(time - 3.8, 0) * (1 - fast)",
}


def teeth(first, end):
    """The lengths of the teeth up to a time."""
    return np.diff([0, *np.arange(first, end, 1), end])


@pytest.mark.parametrize(("ties", "n"), [("apart", 2), ("apart", 21), ("coupled", 9), ("stiff later", 8)])
def test_each_line_of_descent_has_its_own_past(ties, n, backend):
    frame = devlang.loads(SAWTOOTH.format(n=n, more=TIES[ties])).simulate(backend=backend).to_pandas()
    cells = frame[(frame["type"] == "c") & (frame["time"] == 4)]
    assert len(cells) == 16 * n
    sums = [sum((teeth(first, 4 - lag) ** 2).sum() / 2 for lag in (0.7, 1.3)) for first in cells["first"]]
    np.testing.assert_allclose(cells["sum"], sums, rtol=1e-4 if ties == "stiff later" else 1e-8)
    highs = [np.maximum(teeth(first, 3.3) - 0.4, 0).sum() for first in cells["first"]]
    np.testing.assert_allclose(cells["high"], highs, rtol=1e-8)


@pytest.mark.parametrize("n", [3, 90])
def test_a_new_state_has_always_had_its_first_value(n, backend):
    text = f"""type young {{ state s }}; type old {{ state s, a, b }}
    rule wait: young ~> young {{ s' += 1 }}; rule mature: young -> old {{ when s >= 1; a := 2 }}
    rule read: old ~> old {{ a' += 1; b' += delay(a, 0.5) }}
    start {{ {n} young {{ s = index / {n} }} }}; run {{ until = 2 }}"""
    since = 1 + np.arange(n) / n
    np.testing.assert_allclose(final(text, backend).columns["b"], 2 * since + (since - 0.5) ** 2 / 2, rtol=1e-6)


def test_independent_objects_keep_no_step_for_the_events_of_others():
    def slots(n):
        model = devlang.loads(SAWTOOTH.format(n=n, more=""))
        return len(look_at(model.compiler(), Options(), np.array([4.0]), lambda *_: None).tissue.history.values)

    assert slots(200) < 1.5 * slots(20)


@pytest.mark.parametrize("ties", TIES)
def test_a_resumed_run_has_the_same_past(ties, tmp_path):
    model, saved = devlang.loads(SAWTOOTH.format(n=8, more=TIES[ties])), tmp_path / "run.ckpt"
    model.run(checkpoint=saved, until=1.13, backend="numpy")
    model.run(resume=saved, checkpoint=saved, until=3.9)
    resumed, whole = model.run(resume=saved, keep=True).to_pandas(), model.simulate(backend="numpy").to_pandas()
    np.testing.assert_allclose(resumed["sum"], whole["sum"], rtol=1e-6 if ties == "stiff later" else 0)


def test_a_past_that_events_cut_too_finely_is_refused(monkeypatch):
    monkeypatch.setattr("devlang.runtime.shared_clock.MOST_HISTORY", 10_000)
    with pytest.raises(devlang.ModelError, match="tick"):
        final(SAWTOOTH.format(n=9, more=TIES["coupled"]))


@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize("ties", ["apart", "coupled"])
def test_an_emitted_module_has_the_same_past(ties, target, tmp_path):
    model = devlang.loads(SAWTOOTH.format(n=9, more=TIES[ties]))
    (path := tmp_path / "emitted.py").write_text(model.compile(target), encoding="utf-8")
    found = runpy.run_path(str(path))["simulate"]()
    np.testing.assert_allclose(found["sum"], model.simulate(backend="numpy").to_pandas()["sum"], atol=1e-8)


def test_a_recorded_let_reads_each_objects_own_past(backend):
    text = SAWTOOTH.format(n=9, more="").replace("high, fast }", "high, fast; let echo = delay(a, 0.7) }")
    frame = devlang.loads(text).simulate(backend=backend, columns=["echo"]).to_pandas()
    cells = frame[(frame["type"] == "c") & (frame["time"] > 1)]
    expected = [teeth(first, time - 0.7)[-1] for first, time in zip(cells["first"], cells["time"], strict=True)]
    np.testing.assert_allclose(cells["echo"], expected, atol=1e-8)


def test_a_population_with_delays_may_die_out(backend):
    text = """type c { state a = 1 }; rule r: c ~> c { a' += -0.3 * delay(a, 2) }; rule d: c -> nothing { when age > 5 }
    start { 200 c { age = index / 100 } }; run { until = 20 }"""
    assert len(final(text, backend).columns["a"]) == 0


# Two bursts of events, with quiet times after each.
BURSTS = """type c {{ state s, k, sum, a }}
rule r: c ~> c {{ s' += 1; sum' += delay(k, 0.5) {noise} }}
rule count: c -> c {{ when s > 1 + 6 * k and k < 2; k := k + 1 }}
start {{ 300 c {{ s = (index + 0.5) / 300 }} }}; run {{ until = 12; record every 1.5 {step} }}"""


@pytest.mark.parametrize(("noise", "step", "within"), [("", "", 1e-8), ("; noise = {a: 1}", "; step = 0.02", 0.03)])
def test_objects_share_the_clock_between_bursts_of_events(noise, step, within, backend, tmp_path, monkeypatch):
    turns, rejoin = [], OwnClocks.rejoin
    monkeypatch.setattr(OwnClocks, "rejoin", lambda self: (turns.append(1), rejoin(self)))
    model, saved = devlang.loads(BURSTS.format(noise=noise, step=step)), tmp_path / "run.ckpt"
    columns = model.simulate(backend=backend).final.columns
    assert len(turns) == 2
    np.testing.assert_allclose(columns["sum"], 15 + 2 * (np.arange(300) + 0.5) / 300, atol=within)
    assert columns["a"].var() == pytest.approx(12 * bool(noise), rel=0.25)
    model.run(checkpoint=saved, until=0.6, backend=backend)
    for until in (1.3, 4, 6.5, 7.9):
        model.run(resume=saved, checkpoint=saved, until=until)
    resumed = model.run(resume=saved).final.columns
    np.testing.assert_array_equal([resumed["a"], resumed["sum"]], [columns["a"], columns["sum"]])
