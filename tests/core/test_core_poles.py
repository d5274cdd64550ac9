"""Saturated decay empties a state and stops, although its rate is the same again beyond the pole at −K."""

import pytest

import devlang


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("own_clocks", [False, True])
@pytest.mark.parametrize(("k", "start", "rtol"), [(1e-3, 1000, 1e-6), (1e-6, 1, 1e-6), (1e-3, 1, 1e-3)])
def test_a_step_does_not_jump_the_pole(k, start, rtol, own_clocks, backend):
    model = devlang.loads(f"""type c {{ state a = {start} }}
        rule r: c ~> c {{ a' += -5 * a / ({k} + a) }}
        {"rule d: c -> nothing { when a > 2000 }" * own_clocks}
        start {{ 10 c }}; run {{ until = {start / 4}; record at {start / 10}, {start / 4}; rtol = {rtol} }}""")
    halfway, end = model.simulate(backend=backend).to_pandas().groupby("time")["a"].min()
    assert halfway == pytest.approx(start / 2, rel=0.01)
    assert abs(end) < 1e-7


def test_a_divisor_may_still_change_sign():
    text = "type c { state a = 1, b }; rule r: c ~> c { a' += -1; b' += 1 / (3 + a) }; start { 1 c }; run { until = 3 }"
    assert devlang.loads(text).simulate().final.columns["b"] == pytest.approx([1.3862943611], rel=1e-6)  # log 4
