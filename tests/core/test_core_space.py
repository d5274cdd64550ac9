"""Lattices, graphs and moving objects, against brute force and conservation laws."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from core_support import TIGHT, failure, seeds, simulate, targets
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import devlang
from devlang.runtime import stepper

ROW = math.sqrt(3) / 2
# Each space, with the period of each coordinate, or 0.
LATTICES = {
    "grid(4, 3)": (0, 0),
    "grid(1, 5)": (0, 0),
    "grid(4, 3, periodic)": (4, 3),
    "grid(3, 4, 2)": (0, 0, 0),
    "grid(3, 4, 5, periodic)": (3, 4, 5),
    "hex(4, 3)": (0, 0),
    "hex(1, 4)": (0, 0),
    "hex(3, 4, periodic)": (3, 4 * ROW),
    "hex(7, 6, periodic)": (7, 6 * ROW),
}
FREE = {
    "free(1)": (0,),
    "free(2)": (0, 0),
    "free(3)": (0, 0, 0),
    "free(0 .. 6 periodic)": (6,),
    "free(0 .. 3.1 periodic, 0 .. 6)": (3.1, 0),
    "free(-1 .. 6 periodic, 0 .. 4.6 periodic)": (7, 4.6),
    "free(0 .. 6, 0 .. 3.5 periodic, 0 .. 5 periodic)": (0, 3.5, 5),
}


def points(columns):
    return np.column_stack([columns[name] for name in "xyz" if name in columns])


def offsets(places, periods):
    """From each object to the nearest image of each other."""
    apart = places[None] - places[:, None]
    for axis, period in enumerate(periods):
        if period:
            apart[..., axis] -= period * np.round(apart[..., axis] / period)
    return apart


def distances(places, periods):
    """An object is infinitely far from itself."""
    return np.linalg.norm(offsets(places, periods), axis=2) + np.diag([np.inf] * len(places))


def scattered(dimensions, side=3):
    return "; ".join(f"{name} = uniform(0, {side})" for name in "xyz"[:dimensions])


@pytest.mark.parametrize(("space", "target"), targets(LATTICES, one_in=4))
@pytest.mark.parametrize("holes", [0, 0.3])
def test_lattice_neighbours_and_exchange(space, holes, target):
    text = f"""space {space}
    type c {{ state a, b, p; let n = count(c); let s = sum(c.b); let f = sum(c.b via far) }}
    coupling far = 1 / distance within 1.45
    rule r: c with c ~> c {{ D[a] = 0.7; p' += mean(c.b) }}
    rule d: c -> nothing {{ at 0; when uniform(0, 1) < {holes} }}
    start {{ all c {{ a = uniform(0, 1); b = uniform(0, 1) }} }}
    run {{ until = 1; record every 1 }}"""
    first, last = (frame.columns for frame in simulate(text, target, columns=["n", "s", "f"], **TIGHT).frames())
    apart = distances(points(first), LATTICES[space])
    near = 1.0 * (apart < 1.001)
    np.testing.assert_array_equal(last["n"], near.sum(axis=1))
    np.testing.assert_allclose(last["s"], near @ first["b"])
    np.testing.assert_allclose(last["f"], (apart <= 1.45) / apart @ first["b"])
    np.testing.assert_allclose(last["p"], last["s"] / np.maximum(last["n"], 1), atol=1e-9)
    np.testing.assert_allclose(last["a"], expm(0.7 * (near - np.diag(last["n"]))) @ first["a"], atol=1e-8)


@pytest.mark.parametrize("space", ["ring", "line", "line(0 .. 0.9)"])
def test_declared_couplings_on_filaments(space):
    """`within` is inclusive, and a ring has no ends."""
    reach = 0.2 if "0.9" in space else 2
    text = f"space {space}\ncoupling far = 1 within {reach}\ntype c {{ let n = count(c via far) }}\n"
    found = simulate(text + "start { 9 c }\nrun { until = 0 }", columns=["n"]).final.columns["n"]
    assert list(found) == ([4] * 9 if space == "ring" else [2, 3, 4, 4, 4, 4, 4, 3, 2])


@pytest.mark.parametrize("space", ["grid(7, 6)", "grid(4, 3, 3, periodic)", "hex(7, 6, periodic)"])
def test_births_on_a_lattice(space, backend):
    periods = LATTICES.get(space) or {"grid(7, 6)": (0, 0)}.get(space, (4, 3, 3))
    text = f"space {space}\ntype c {{ state a }}\nrule r: c -> c, c {{ every 1 }}\n"
    result = simulate(text + "start { all c where x == 0 and y == 0 }\nrun { until = 20; record every 1 }", backend)
    for before, after in itertools.pairwise(result.frames()):
        old, new = (dict(zip(f.columns["id"], points(f.columns), strict=True)) for f in (before, after))
        assert len({tuple(place) for place in new.values()}) == len(new)
        order = [tuple(place[::-1]) for place in new.values()]
        assert order == sorted(order)
        for parent, rows in result.events[result.events["time"] == after.time].groupby("id"):
            stays, leaves = (new[child] for child in rows["new_id"])
            assert list(stays) == list(old[parent])
            assert distances(np.array([stays, leaves]), periods)[0, 1] == pytest.approx(1)
    assert len(result.final.columns["id"]) == (36 if len(periods) == 3 else 42)


def test_a_daughter_takes_any_empty_site_with_equal_chance():
    text = "space grid(90, 90)\ntype c; type d\nrule r: c -> c, d { at 1 }\n"
    text += "start { all c where mod(x, 3) == 1 and mod(y, 3) == 1 }\nrun { until = 1; record at 1 }"
    rows = simulate(text).to_pandas().query("type == 'd'")
    counts = (rows["x"] % 3 + 3 * (rows["y"] % 3)).value_counts()
    assert sorted(counts.index) == [1, 3, 5, 7]
    assert stats.chisquare(counts).pvalue > 1e-4


def test_a_glider_crosses_a_torus(backend):
    glider = " or ".join(f"(x == {x} and y == {y})" for x, y in [(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)])
    text = f"""space grid(6, 6, periodic)
    coupling moore = 1 within sqrt(2)
    type c {{ state on }}
    rule life: c with c via moore -> c {{ every 1; let n = sum(c.on); on := n == 3 or (n == 2 and on == 1) }}
    start {{ all c {{ on = {glider} }} }}
    run {{ until = 24; record every 4 }}"""
    boards = simulate(text, backend).to_pandas()["on"].to_numpy().reshape(7, 6, 6)
    assert boards[0].sum() == 5
    np.testing.assert_array_equal(boards, [np.roll(boards[0], (n, n), (0, 1)) for n in range(7)])


def test_exchange_on_a_graph(tmp_path, backend):
    weights = np.triu(np.random.default_rng(0).uniform(-1, 1, (9, 9)).clip(0), 1)
    sources, sinks = weights.nonzero()
    pd.DataFrame({"from": sinks, "to": sources, "weight": weights[sources, sinks]}).to_csv(
        tmp_path / "e.csv", index=False
    )
    text = 'space graph("e.csv")\ntype c { state a }\nrule r: c with c ~> c { D = 1 }\n'
    result = simulate(text + "start { all c { a = index } }\nrun { until = 1 }", backend, tmp_path, **TIGHT)
    weights += weights.T
    np.testing.assert_allclose(result.final.columns["a"], expm(weights - np.diag(weights.sum(0))) @ np.arange(9))


@pytest.mark.parametrize(("seed", "target"), targets(seeds(3), one_in=3))
def test_exchange_conserves_the_amount_through_uneven_births(seed, target):
    text = """space line(0 .. 7)
    type c { state a, length = 1 }
    rule r: c with c ~> c { D[a] = 0.05 }
    rule two: c -> c, c { hazard = 0.3; U[length] = 1 / 2 }
    rule three: c -> c, c, c { hazard = 0.1; U[length] = 1 / 3 }
    measure amount = sum(c.a * c.length)
    start { 7 c { a = uniform(0, 1) } }
    run { until = 3 }"""
    result = simulate(text, target, seed=seed)
    assert len(result.events) > 2
    assert np.ptp(result.measures["amount"]) < 1e-9


@pytest.mark.parametrize(("space", "target"), targets(FREE, one_in=3))
def test_neighbours_of_moving_objects_equal_brute_force(space, target):
    drift = "; ".join(f"{name}' += 2 * sin({n + 1} * b)" for n, name in enumerate("xyz"[: len(FREE[space])]))
    text = f"""space {space}
    coupling contact = 2 - distance within 1.5
    type c {{ state b; let n = count(c); let s = sum(c.b) }}
    rule move: c ~> c {{ {drift} }}
    rule split: c -> c, c {{ at 1; when b < 2; b := uniform(0, 9) }}
    rule die: c -> nothing {{ at 2; when b > 7 }}
    start {{ 40 c {{ b = uniform(0, 9); {scattered(len(FREE[space]))} }} }}
    run {{ until = 3; record every 0.25 }}"""
    for frame in simulate(text, target, columns=["n", "s"]).frames():
        apart = distances(points(frame.columns), FREE[space])
        np.testing.assert_array_equal(frame.columns["n"], (apart <= 1.5).sum(axis=1))
        np.testing.assert_allclose(frame.columns["s"], np.where(apart <= 1.5, 2 - apart, 0) @ frame.columns["b"])


@pytest.mark.parametrize("space", FREE)
def test_neighbours_in_a_crowd_equal_brute_force(space, backend):
    text = f"""space {space}
    coupling contact = 1 within 1.5
    type c {{ state b; let s = sum(c.b) }}
    start {{ 900 c {{ b = uniform(0, 9); {scattered(len(FREE[space]))} }} }}
    run {{ until = 0 }}"""
    columns = simulate(text, backend, columns=["s"]).final.columns
    np.testing.assert_allclose(columns["s"], (distances(points(columns), FREE[space]) <= 1.5) @ columns["b"])


def test_neighbours_in_clusters_that_are_far_apart(backend):
    text = """space free(3)
    coupling contact = 1 within 1
    type c { state p }
    rule r: c with c ~> c { p' += count(c) }
    start { 90 c { x = 1e9 * mod(index, 3) + uniform(0, 2); y = -1e9 * mod(index, 2) + uniform(0, 2)
                   z = 1e9 * mod(index, 3) } }
    run { until = 1 }"""
    columns = simulate(text, backend).final.columns
    np.testing.assert_allclose(columns["p"], (distances(points(columns), ()) <= 1).sum(axis=1))


MECHANICS = """
type c {{ state cad }}
type big is c
coupling contact = (1 - distance / 1.5)^2 within 1.5
force adhesion: c with c {{ Q[cad, c.cad] = 0.4 }}
force core: c with c {{ energy = 3 * (1 - distance)^2; within 1 }}
force shove: big with c as other {{ push = (cad + 2 * other.cad) * (1.2 - distance); within 1.2 }}
start {{ 8 c {{ cad = uniform(0, 1); {0} }}; 4 big {{ cad = uniform(0, 1); {0} }} }}
run {{ until = 1; record every 0.05 }}
"""


@pytest.mark.parametrize(
    ("space", "target"), targets([space for space in FREE if "6," not in space and "6)" not in space], 2)
)
def test_forces_follow_brute_force_sum_to_zero_and_lose_energy(space, target):
    periods = FREE[space]
    frames = list(simulate(f"space {space}" + MECHANICS.format(scattered(len(periods))), target, **TIGHT).frames())
    cad, big = frames[0].columns["cad"], frames[0].columns["type"] == "big"
    shove = big[:, None] * (cad[:, None] + 2 * cad)
    shove = (shove + shove.T) / np.where(big[:, None] & big, 2, 1)

    def velocities(_, flat):
        places = flat.reshape(12, -1)
        d = distances(places, periods)
        push = -0.4 * np.outer(cad, cad) * 2 / 1.5 * (1 - d / 1.5).clip(0) + 6 * (1 - d).clip(0)
        push += shove * (1.2 - d).clip(0)
        return -(offsets(places, periods) * (push / d)[..., None]).sum(axis=1).ravel()

    def energy(places):
        d = distances(places, periods)
        adhesion = -0.4 * np.outer(cad, cad) * (1 - d / 1.5).clip(0) ** 2
        return (adhesion + 3 * (1 - d).clip(0) ** 2 + shove * (1.2 - d).clip(0) ** 2 / 2).sum() / 2

    first, last = points(frames[0].columns), points(frames[-1].columns)
    expected = solve_ivp(velocities, (0, 1), first.ravel(), rtol=1e-10, atol=1e-12).y[:, -1].reshape(12, -1)
    assert np.abs(np.diagonal(offsets(np.vstack([last, expected]), periods), 12)).max() < 1e-6
    assert np.abs(np.diagonal(offsets(np.vstack([first, last]), periods), 12).sum(axis=1)).max() < 1e-9
    assert np.diff([energy(points(frame.columns)) for frame in frames]).max() < 0


def test_walls_hold_a_crowd_and_its_daughters(backend):
    text = f"""space free(0 .. 2, 0 .. 2)
    type c
    force f: c with c {{ push = 5 * (1 - distance); within 1 }}
    rule r: c -> c, c {{ at 1; gap = 1 }}
    start {{ 12 c {{ {scattered(2, 2)} }} }}
    run {{ until = 2 }}"""
    places = points(simulate(text, backend).to_pandas())
    assert (places.min(), places.max()) == (0, 2)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_packed_start_fills_its_ball(dimensions):
    text = f"space free({dimensions})\ntype c\nstart {{ 300 c within 12 }}\nrun {{ until = 0 }}"
    places = points(simulate(text).final.columns)
    assert len(places) == 300
    assert 10 < np.linalg.norm(places, axis=1).max() <= 12 + 1e-9
    assert distances(places, ()).min() > 0.8 * 12 / 300 ** (1 / dimensions)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_outputs_without_an_axis_point_anywhere(dimensions):
    text = f"space free({dimensions})\ntype c\nrule r: c -> c, c {{ at 0; gap = 2 }}\n"
    text += "start { 3000 c }\nrun { until = 0 }"
    places = points(simulate(text).final.columns)
    np.testing.assert_allclose(places[::2], -places[1::2], atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(places, axis=1), 1)
    assert stats.kstest(np.arctan2(places[::2, 1], places[::2, 0]), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-4
    assert np.mean(places[::2, -1] ** 2) == pytest.approx(1 / dimensions, abs=0.03)


def test_an_axis_of_no_length_is_an_error():
    text = "space free(2)\ntype c { state a }\nrule split: c -> c, c { at 1; axis = (a, a) }\n"
    assert "axis" in failure(text + "start { 1 c }\nrun { until = 1 }")


def test_openvt_chain_widths(backend):
    text = """space free(1)
    type c
    force f: c with c { push = 250 / 3 * (1 - distance)^2; within 1 }
    measure width = max(c.x) - min(c.x)
    start { 11 c { x = 0.5 * index } }
    run { until = 5; record at 0.5, 1, 2, 5; method = euler; step = 0.001 }"""
    widths = simulate(text, backend).measures["width"]
    np.testing.assert_allclose(widths, [8.28782, 8.95162, 9.40938, 9.74428], atol=2e-5, rtol=0)


def test_a_wall_at_zero_costs_no_more_steps_than_one_elsewhere(monkeypatch):
    steps, try_step = [], stepper.try_step
    monkeypatch.setattr(stepper, "try_step", lambda *given: (steps.append(1), try_step(*given))[1])

    def run(low):
        steps.clear()
        text = f"""space free({low} .. {low + 12}, {low} .. {low + 12}); type c
        force f: c with c {{ push = 1.5 - distance; within 1.5 }}
        start {{ 150 c {{ x = {low} + uniform(0, 12); y = {low} + uniform(0, 12) }} }}; run {{ until = 1; record at 1 }}"""
        return devlang.loads(text).simulate(backend="numpy").final.columns["x"] - low, len(steps)

    (at_zero, count), (shifted, other_count) = run(0), run(5)
    np.testing.assert_allclose(at_zero, shifted, atol=3e-3)
    assert count < 1.6 * other_count


@pytest.mark.parametrize(
    ("rule", "tick", "expected"),
    [
        ("c -> c { every 1; q := q + near }", "", 2),
        ("c -> c { every 1; when near > 0; q := q + 1 }", "", 2),
        ("c with c -> c { every 1; q := q + 1 }", "", 2),
        ("c -> c { when near > 0 and q == 0; q := time }", "; tick = 0.5", 4.5),
    ],
)
def test_passing_objects_meet_though_no_rate_reads_neighbours(rule, tick, expected, backend):
    text = f"""space free(1); coupling contact = 1 within 1
    type c {{ state v, q; let near = count(c) }}
    rule move: c ~> c {{ x' += v }}; rule sense: {rule}
    start {{ 1 c {{ x = 0; v = 1 }}; 1 c {{ x = 5.2 }} }}; run {{ until = 7; record every 1{tick} }}"""
    table = simulate(text, backend, columns=["near"]).to_pandas()
    assert table["q"].tolist()[-2:] == [expected] * 2
    assert table["near"].tolist()[::2] == [0, 0, 0, 0, 0, 1, 1, 0]
