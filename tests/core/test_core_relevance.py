"""A comparison stops the run only where the rest of its guard could hold; the events are those of the closed form."""

import numpy as np
import pytest

import devlang
from devlang.runtime import shared_clock

# a = (1 + index / 50) t, so it passes 1 at a different time in each cell. Exchanging `b` ties the cells together.
MODEL = """space line
type c {{ state a, b, done; let high = a > 1 }}
rule rise: c ~> c {{ a' += 1 + index / 50 }}
rule mix: c with c ~> c {{ D = {{b: 1}} }}
rule mark: c -> c {{ {guard}; done := time }}
start {{ 50 c }}
run {{ until = 2; record at 2 }}"""
INDEX = np.arange(50)
PASSES = 1 / (1 + INDEX / 50)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize(
    ("guard", "expected", "most_stops"),
    [
        ("when x < 3 and a > 1 and done == 0", PASSES * (INDEX < 3), 4),
        ("when a > 1 and done == 0; during 0.9 .. 2", np.maximum(PASSES, 0.9), 9),
        ("when time >= 0.9 and high and done == 0", np.maximum(PASSES, 0.9), 9),
        ("when x == 3 and max(c.high) > 0 and done == 0", PASSES[4] * (INDEX == 3), 51),
        ("when x == 3 and sum(all c.high) > 9.5 and done == 0", PASSES[40] * (INDEX == 3), 51),
        (
            "when (x < 3 or a > 1) and x > 1 and done == 0 and time >= 0.1",
            np.where(INDEX == 2, 0.1, PASSES) * (INDEX > 1),
            51,
        ),
    ],
)
def test_events_and_stops(guard, expected, most_stops, backend, monkeypatch):
    stops, arrive = [], shared_clock.SharedClock.arrive
    monkeypatch.setattr(shared_clock.SharedClock, "arrive", lambda *given: (stops.append(given), arrive(*given)))
    done = devlang.loads(MODEL.format(guard=guard)).simulate(backend=backend).final.columns["done"]
    np.testing.assert_allclose(done, expected, atol=1e-8)
    assert len(stops) <= most_stops


def test_a_strength_is_watched_although_a_guard_with_the_same_comparison_is_not():
    model = devlang.loads("""space line; type c { state a = -1, b, d }
        rule clock: c ~> c { a' += 1 / (1 + index) }
        rule talk: c with c ~> c { strength = a; b' += 1 }
        rule mark: c ~> c { during 8 .. 9; when a > 0; d' += 1 }
        start { 4 c }; run { until = 10; record at 10 }""")
    np.testing.assert_allclose(model.simulate().final.columns["b"], [9, 8, 7, 6])
