"""A model in molar units is solved as well as the same one in units of order 1."""

import math

import pytest

import devlang


def final(text, **options):
    return {name: column[0] for name, column in devlang.loads(text).simulate(**options).final.columns.items()}


@pytest.mark.parametrize("beside", ["", "volume = 1, "])
def test_an_oscillator_keeps_its_invariant(beside):
    found = final(f"""type c {{ state {beside} a = 3e-9, b = 1e-9 }}
        rule r: c ~> c {{ a' += a * (1 - 1e9 * b); b' += b * (1e9 * a - 1) }}
        start {{ 1 c }}
        run {{ until = 100 }}""")
    a, b = 1e9 * found["a"], 1e9 * found["b"]
    assert a + b - math.log(a * b) == pytest.approx(4 - math.log(3), rel=1e-3)


@pytest.mark.parametrize(
    ("supply", "peak"),
    [("c -> c { at 1; a := 1e-8 }", 1), ("c ~> c { during 0.5 .. 1; a' += 1e-8 }", 1 - math.exp(-0.5))],
)
def test_a_late_dose(supply, peak):
    found = final(f"""type c {{ state volume = 1, a; decay = {{a: 1}} }}
        rule dose: {supply}
        start {{ 1 c }}
        run {{ until = 6 }}""")
    assert 1e8 * found["a"] == pytest.approx(peak * math.exp(-5), rel=1e-3)


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize(
    ("terms", "expected"),
    [("a' += sin(time) > 0.5", 2 * 2 * math.pi / 3), ("a' += u < 0.5; b' += log(a + 1e-15)", 10 - math.log(2))],
)
def test_a_tiny_value_does_not_stop_a_switch(terms, expected, count):
    found = final(f"""type c {{ state u = 1, unused = 1e-12, a, b; decay = {{u: 1}} }}
        rule r: c ~> c {{ {terms} }}
        start {{ {count} c }}
        run {{ until = 10 }}""")
    assert found["a"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "supply",
    [
        "rule dose: c -> c { at 1; a := molecules / per_molar }",
        "rule dose: c -> c { at 1; a := 10^-8 }",
        "rule dose: c -> c { at 1; a := volume * 1e-4 * 1e-4 }",
        "rule dose: c -> c { at 1; g = linear; T = | | volume |\n | a | 1e-8 |\n}",
    ],
)
def test_a_dose_that_no_one_constant_shows(supply):
    found = final(f"""param molecules = 6e3; param per_molar = 6e11
        type c {{ state volume = 1, a; decay = {{a: 1}} }}
        {supply}
        start {{ 1 c }}
        run {{ until = 6 }}""")
    assert 1e8 * found["a"] == pytest.approx(math.exp(-5), rel=1e-3)


def test_a_state_that_only_a_later_type_has():
    found = final("""type c { state volume = 1 }
        type d { state a = 1e-8; decay = {a: 1} }
        rule become: c -> d { at 1 }
        start { 1 c }
        run { until = 6 }""")
    assert 1e8 * found["a"] == pytest.approx(math.exp(-5), rel=1e-3)
