"""What comes and goes while the values go straight on, so that error control alone would step over it."""

import math

import numpy as np
import pytest
from scipy.special import i0e

import devlang
from devlang.runtime import stepper

BACKENDS = pytest.mark.parametrize("backend", ["numpy", "numba"])
# One object shares the clock, and nine take their own.
CLOCKS = pytest.mark.parametrize("count", [1, 9])

# Each condition, and how long it holds in 1,200 hours.
DAILY = {
    "mod(time, 24) > 22": 100,
    "mod(time, 24) < 2": 100,
    "mod(age + 5, day) > 23": 50,
    "hour >= 3 and hour < 3.5": 25,
    "late(time - 1)": 100,
    "mod(-time, day) < 1": 50,
    "mod(time, -24) > -1": 50,
    "mod(floor(time / day), 5) == 2": 240,
    "floor(10 - time / 7) == 3": 7,
    "mod(time + 1e6, 24) > 22": 100,
    "mod(mod(time, 24), 5) > 4": 200,
    "mod((day - 24) * time, day) < 1": 1200,
}


def hours(rules, count, backend):
    model = devlang.loads(f"""param day = 24
        func late(t) = mod(t, day) > 22
        type c {{ state s, {", ".join(f"a{k}" for k in range(len(rules)))}; let hour = mod(time, 24) }}
        rule clock: c ~> c {{ s' += 1 }}
        {"; ".join(f"rule r{k}: c ~> c {{ {rule.replace('@', f'a{k}')} }}" for k, rule in enumerate(rules))}
        start {{ {count} c }}
        run {{ until = 1200 }}""")
    found = model.simulate(backend=backend).final.columns
    return [found[f"a{k}"][-1] for k in range(len(rules))]


@BACKENDS
@CLOCKS
@pytest.mark.parametrize("form", ["when {}; @' += 1", "@' += ({})"])
def test_daily_windows(form, count, backend):
    found = hours([form.format(condition) for condition in DAILY], count, backend)
    assert dict(zip(DAILY, found, strict=True)) == pytest.approx(DAILY, rel=1e-8)


@CLOCKS
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        *DAILY.items(),
        ("mod(s, 24) > 23", 50),
        ("mod(if time < 60 then time else time + 24, 12) > 11.9", 10),
        ("mod(time / day, 1) > 0.9", 120),
        ("mod(time^2, 14400) > 14399", 0.0775),
    ],
)
def test_a_daily_window_alone(condition, expected, count):
    assert hours([f"when {condition}; @' += 1"], count, "numpy") == pytest.approx([expected], rel=1e-6, abs=1e-4)


def test_a_sawtooth_is_recorded_and_integrated():
    result = devlang.loads("""type c { state a; let saw = mod(time, 0.3); let down = floor(3 - time / 0.3) }
        rule r: c ~> c { a' += saw }
        start { 1 c }
        run { until = 3; record every 0.1 }""").simulate(columns=["saw", "down"])
    table, tenths = result.to_pandas(), np.arange(31)
    np.testing.assert_allclose(table["saw"], tenths % 3 / 10, atol=1e-12)
    np.testing.assert_array_equal(table["down"], (9 - tenths) // 3)
    np.testing.assert_allclose(table["a"], tenths // 3 * 0.045 + (tenths % 3 / 10) ** 2 / 2, atol=1e-12)


def test_laps_past_the_limit_are_refused():
    model = devlang.loads(
        "type c { state a }; rule r: c ~> c { a' += mod(time, 1e-12) }; start { 1 c }; run { until = 1 }"
    )
    with pytest.raises(devlang.ModelError, match="jumps over 1,000,000,000 times"):
        model.simulate()


@BACKENDS
@CLOCKS
@pytest.mark.parametrize(("rule", "within"), [("when x > 9.5; a' += 1", 1e-8), ("a' += x > 9.5", 1e-2)])
def test_a_region_at_the_seam_of_a_periodic_space(rule, within, count, backend):
    model = devlang.loads(f"""space free(0 .. 10 periodic)
        type c {{ state a }}
        rule drift: c ~> c {{ x' += if mod(index, 2) == 0 then 1 else -1 }}
        rule r: c ~> c {{ {rule} }}
        start {{ {count} c {{ x = index }} }}
        run {{ until = 500 }}""")
    np.testing.assert_allclose(model.simulate(backend=backend).final.columns["a"], 25, rtol=within)


@CLOCKS
@pytest.mark.parametrize(
    ("term", "area"),
    [
        ("exp(-((s - 70) / 2)^2)", 2 * math.sqrt(math.pi)),
        ("logistic(5 * (s - 65)) * logistic(5 * (75 - s))", 10),
        ("above - logistic(5 * (s - 75))", 10),
        ("max(0, 1 - abs(s - 70) / 3)", 3),
        ("max(0, 1 - ((s - 70) / 3)^2)", 4),
        ("max(0, (s - 68) * (72 - s))", 32 / 3),
        ("logistic(40 - 10 * (s - 70)^2)", 3.99897),
    ],
)
def test_a_bump_in_a_term(term, area, count):
    model = devlang.loads(f"""type c {{ state s, a = 1; let above = logistic(5 * (s - 65)) }}
        rule r: c ~> c {{ s' += 1; a' += {term} }}
        rule late: c -> nothing {{ when s > 1000 }}
        start {{ {count} c }}
        run {{ until = 100 }}""")
    np.testing.assert_allclose(model.simulate().final.columns["a"], 1 + area, rtol=1e-3)


def test_a_bump_in_a_hazard():
    model = devlang.loads("""space free(1)
        type c { input signal = exp(-((x - 70) / 5)^2) }
        rule walk: c ~> c { x' += 1 }
        rule leave: c -> nothing { hazard = 0.1 * signal }
        start { 2000 c }
        run { until = 100 }""")
    assert len(model.simulate().final.columns["id"]) / 2000 == pytest.approx(math.exp(-0.5 * math.pi**0.5), abs=0.04)


@CLOCKS
@pytest.mark.parametrize("clock", ["s", "max(time - 24, 0) + 24", "if time < 50 then time else time + 24"])
def test_a_window_whose_wrap_is_at_a_stop(clock, count):
    found = hours([f"when mod({clock}, 24) > 23; @' += 1", "@' += hour < 12"], count, "numpy")
    assert found == pytest.approx([50 - ("max" in clock), 600], rel=1e-6)


@pytest.mark.parametrize(
    ("pulse", "area"),
    [("exp(-2 * (hour - 12)^2)", math.sqrt(math.pi / 2)), ("exp(60 * (cos(2 * pi * time / day) - 1))", 24 * i0e(60))],
)
def test_a_daily_pulse(pulse, area):
    assert hours([f"@' += {pulse}"], 1, "numpy") == pytest.approx([50 * area], rel=1e-3)


BELL = math.sqrt(math.pi / 2)
# Each pulse of the age, which is `s` too, and its area.
AGE_PULSES = {
    "exp(-(age - 10)^2 / 0.5)": BELL,
    "exp(-(s - 10) * (s - 10) * 5000)": BELL / 50,
    "exp(-abs(s - 10) * 40)": 0.05,
    "logistic(200 * (s - 10)) * logistic(200 * (10.25 - s))": 0.25,
    "tanh(50 * (age - 10)) - tanh(50 * (age - 10.25))": 0.5,
    "hill(age, 10, 400) - hill(age, 10.25, 400)": 0.25 * (math.pi / 400) / math.sin(math.pi / 400),
    "2^(-((age - 10) / 0.1)^2)": 0.1 * math.sqrt(math.pi / math.log(2)),
    "logistic(100 * (age - 10)); a' += -logistic(100 * (age - 10.5))": 0.5,
    "1 / (1 + ((age - 10) / 0.02)^4)": 0.02 * math.pi / math.sqrt(2),
    "1 / (1 + ((s - 10) / 0.1)^12)": 0.2 * (math.pi / 12) / math.sin(math.pi / 12),
}


@pytest.mark.parametrize(("run", "count"), [("", 1), ("", 9), ("; tick = 24; max_step = 100", 1)])
@pytest.mark.parametrize("pulse", AGE_PULSES)
def test_a_pulse_in_each_cell_cycle_of_a_long_run(pulse, run, count):
    model = devlang.loads(f"""type c {{ state s, a }}
        rule r: c ~> c {{ s' += 1; a' += {pulse} }}
        rule renew: c -> c {{ when age >= 24; s := 0; age := 0 }}
        start {{ {count} c {{ a = 1 }} }}
        run {{ until = 720{run} }}""")
    found = model.simulate(backend="numpy").final.columns["a"]
    np.testing.assert_allclose(found - 1, 30 * AGE_PULSES[pulse], rtol=1e-2)


@BACKENDS
@CLOCKS
@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        ("exp(400 * (cos(2 * pi * s / day) - 1))", 24 * i0e(400)),
        ("exp(-2 * (mod(time + s / 1e9, 24) - 12)^2)", BELL),
        ("exp(-50 * (time - 24 * floor(time / 24) - 12)^2)", BELL / 5),
        ("hill(sin(2 * pi * time / 24), 0.5, 2)", 12 * (1 - 0.5 / math.sqrt(1.25))),
        ("hill(-cos(2 * pi * s / day), 0.5, 2)", 12 * (1 - 0.5 / math.sqrt(1.25))),
        ("exp(400 * (cos(2 * pi * (time / day + floor(s / 500))) - 1))", 24 * i0e(400)),
        ("max(0, cos(2 * pi * s / day) - cos(0.3))", 24 / math.pi * (math.sin(0.3) - 0.3 * math.cos(0.3))),
    ],
)
def test_a_pulse_of_a_phase(pulse, area, count, backend):
    assert hours([f"@' += {pulse}"], count, backend) == pytest.approx([50 * area], rel=2e-3)


@BACKENDS
def test_circling_through_a_source(backend):
    model = devlang.loads("""space free(0 .. 24 periodic)
        type c { state a }
        rule r: c ~> c { x' += 1; a' += exp(-2 * (x - 12)^2) }
        start { 3 c { x = index } }
        run { until = 2400 }""")
    np.testing.assert_allclose(model.simulate(backend=backend).final.columns["a"], 100 * BELL, rtol=1e-3)


def test_a_daily_pulse_within_an_aggregate(backend):
    model = devlang.loads("""space ring; type c { state a, u = 1 }
        rule r: c with c as o ~> c { a' += mean(o.u * exp(200 * (cos(2 * pi * time / 24) - 1))) }
        start { 3 c }
        run { until = 1200 }""")
    np.testing.assert_allclose(model.simulate(backend=backend).final.columns["a"], 1200 * i0e(200), rtol=1e-3)


def test_a_hazard_that_peaks_in_each_cell_cycle():
    model = devlang.loads("""type c { state hits }
        rule hit: c -> c { hazard = exp(-(age - 10)^2 / 0.5); hits := hits + 1 }
        rule renew: c -> c { when age >= 24; age := 0 }
        start { 100 c }
        run { until = 1440 }""")
    assert model.simulate().final.columns["hits"].mean() == pytest.approx(60 * BELL, abs=3)


def test_a_stiff_state_follows_a_narrow_pulse():
    model = devlang.loads("""type c { state phase, fast, a }
        rule r: c ~> c { phase' += 1; fast' += 1e5 * (exp(400 * (cos(phase) - 1)) - fast); a' += fast }
        start { 1 c { phase = pi } }
        run { until = 60 * pi }""")
    assert model.simulate(backend="numpy").final.columns["a"] == pytest.approx([60 * math.pi * i0e(400)], rel=1e-3)


def test_a_period_of_zero_in_a_branch_that_is_not_taken():
    assert hours(["@' += if day > 24 then mod(time, day - 24) < 1 else 1"], 1, "numpy") == pytest.approx([1200])


@pytest.mark.parametrize("guard", ["during 3 .. 4", "when mod(time, 4) >= 3", "when age >= 3 and age < 4"])
def test_a_hazard_in_the_last_tick_of_its_window(guard):
    model = devlang.loads(f"""type c
        rule kill: c -> nothing {{ hazard = 0.5; {guard} }}
        start {{ 4000 c }}
        run {{ until = 6; tick = 1; record at 6 }}""")
    assert len(model.simulate().final.columns["id"]) / 4000 == pytest.approx(math.exp(-0.5), abs=0.03)


@pytest.mark.parametrize("rate", [5e4, 1e5, 3e5])
@pytest.mark.parametrize(("condition", "expected"), [("mod(s, 3) < 1", 4), ("s > 1 and s < 4", 3)])
def test_a_stiff_state_follows_a_window(condition, expected, rate):
    found = (
        devlang.loads(f"""type c {{ state s, fast, a }}
        rule r: c ~> c {{ s' += 1; fast' += {rate} * (({condition}) - fast); a' += fast }}
        start {{ 1 c }}
        run {{ until = 10.5 }}""")
        .simulate(backend="numpy")
        .final.columns
    )
    assert (found["s"][0], found["a"][0]) == pytest.approx((10.5, expected), rel=1e-4)


def test_an_induction_in_the_last_tick_of_its_window():
    model = devlang.loads("""space line; type c { state a }
        rule mark: c with c -> c { hazard = 0.5; during 0 .. 1; a := 1 }
        start { 4000 c }
        run { until = 2; tick = 1; record at 2 }""")
    assert model.simulate().final.columns["a"].mean() == pytest.approx(1 - math.exp(-0.5), abs=0.03)


@CLOCKS
def test_a_pulse_within_a_period_bounds_the_steps_only_there(count, monkeypatch):
    steps, make_stage = [], stepper.make_stage
    monkeypatch.setattr(stepper, "make_stage", lambda *given: (steps.append(1), make_stage(*given)))
    found = hours(["during 600 .. 602; @' += exp(-5000 * (mod(time, 1) - 0.5)^2)"], count, "numpy")
    assert found == pytest.approx([2 * math.sqrt(math.pi / 5000)], rel=1e-3)
    assert len(steps) < 7 * 3000


def test_a_hazard_whose_pole_lies_between_two_ticks():
    """1 / (14 − age) makes all lifetimes up to 14 equally likely."""
    model = devlang.loads("""type c; measure n = count(c)
        rule die: c -> nothing { hazard = 1 / (14 - age) }
        start { 400 c { age = uniform(0, 0.5) } }
        run { until = 20; tick = 1; record at 7, 14 }""")
    assert list(model.simulate().measures["n"]) == [pytest.approx(196, abs=35), 0]
