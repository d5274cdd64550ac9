"""Noise, fields and Voronoi neighbours, against closed forms."""

import itertools
import math

import numpy as np
import pytest
from scipy.spatial import Delaunay

import devlang
from devlang.runtime.workshop import Workshop


def final(text, backend="numpy", **options):
    return devlang.loads(text).simulate(backend=backend, **options).final


ORNSTEIN_UHLENBECK = """type c {{ state v; decay = 2 }}
rule r: c ~> c {{ noise = 0.6 }}
start {{ {count} c }}; run {{ until = 3; record at 3; method = {method}; step = 0.01 }}"""


@pytest.mark.parametrize("method", ["euler", "heun"])
def test_an_ornstein_uhlenbeck_state_has_its_variance(method, backend):
    v = final(ORNSTEIN_UHLENBECK.format(count=10_000, method=method), backend).columns["v"]
    assert v.var() == pytest.approx(0.6**2 / 4, rel=0.06)
    assert abs(v.mean()) < 4 * 0.3 / 100


def test_noise_is_itos():
    """dv = v dW keeps its mean at 1; read as Stratonovich's it would grow to e^(t/2)."""
    text = """type c { state v = 1 }; rule r: c ~> c { noise = v }
    start { 20000 c }; run { until = 0.5; record at 0.5; method = heun; step = 0.01 }"""
    assert final(text).columns["v"].mean() == pytest.approx(1, abs=0.025)


def test_events_that_cut_steps_short_take_no_noise_away(backend):
    text = """type c { state a, k }; rule r: c ~> c { noise = {a: 1} }; rule j: c -> c { hazard = 0.5; k := k + 1 }
    start { 2000 c }; run { until = 1; record at 1; method = euler; step = 0.02 }"""
    assert final(text, backend).columns["a"].var() == pytest.approx(1, rel=0.1)


# Hazards come so often that the cells take their own clocks. `echo` sums `a` half a unit of time later.
BUSY = """type c {{ state a, sum, echo }}
rule r: c ~> c {{ noise = {{a: 1}}; sum' += a * (time < 1); echo' += delay(a, 0.5) }}
rule split: c -> c, c {{ hazard = 0.5 }}; rule die: c -> nothing {{ hazard = 0.5 }}
start {{ {count} c }}; run {{ until = 1.5; record every {every}; step = 0.05 }}"""


def test_the_steps_of_noisy_independent_cells_do_not_grow_with_their_events(backend, monkeypatch):
    steps, work = [], Workshop.work
    monkeypatch.setattr(Workshop, "work", lambda *given: (steps.append(1), work(*given))[1])
    columns = final(BUSY.format(count=8000, every=0.5), backend).columns
    assert len(steps) < 500  # for 12,000 events
    assert len(columns["a"]) == pytest.approx(8000, rel=0.05)
    assert (columns["a"].var(), columns["echo"].var()) == pytest.approx((1.5, 1 / 3), rel=0.08)
    assert np.abs(columns["echo"] - columns["sum"]).mean() < 0.03


def test_noisy_cells_on_their_own_clocks_are_the_same_however_they_are_run(tmp_path):
    model, saved = devlang.loads(BUSY.format(count=400, every=0.5)), tmp_path / "run.ckpt"
    expected, module = model.simulate(backend="numpy").final.columns["a"], {"__name__": "emitted"}
    model.run(checkpoint=saved, until=0.1, backend="numpy")
    model.run(resume=saved, checkpoint=saved, until=0.93)
    exec(model.compile(), module)
    np.testing.assert_array_equal(model.run(resume=saved).final.columns["a"], expected)
    np.testing.assert_array_equal(final(BUSY.format(count=400, every=0.07)).columns["a"], expected)
    np.testing.assert_array_equal(module["simulate"]()["a"][-len(expected) :], expected)
    np.testing.assert_allclose(model.simulate(backend="numba").final.columns["a"], expected, atol=1e-6)


@pytest.mark.parametrize("count", [500, 8000])
def test_noise_that_crosses_a_threshold_is_caught_on_it(count):
    text = """type c { state a }; type caught { state a }; rule r: c ~> c { noise = 1 }
    rule catch: c -> caught { when a > 1 }
    start { N c }; run { until = 1; record at 1; method = euler; step = 0.002 }"""
    columns = final(text.replace("N", str(count))).columns
    caught = columns["a"][columns["type"] == "caught"]
    assert len(caught) / count == pytest.approx(math.erfc(0.5**0.5), abs=0.06)  # the reflection principle
    assert np.median(caught) == pytest.approx(1, abs=1e-9)


def test_an_object_that_a_rule_moves_senses_the_field_where_it_lands():
    text = """space free(0 .. 10); field o { D = 0; initial = 0; spacing = 1 }
    type cell { state s }; type moved { state s }; type done { state s }
    rule secrete: cell ~> cell { o' += 1 }
    rule jump: cell -> moved { at 1; x := 8 }
    rule read: moved -> done { when s == 0; s := o + 5 }
    start { 1 cell { x = 2 } }; run { until = 2 }"""
    assert final(text).columns["s"] == pytest.approx([5], abs=1e-9)


def test_free_cells_have_their_mean_square_displacement(backend):
    text = """space free(2); type c; rule r: c ~> c { noise = {x: 0.3, y: 0.3} }
    start { 10000 c }; run { until = 2; record at 2; method = euler; step = 0.05 }"""
    columns = final(text, backend).columns
    assert (columns["x"] ** 2 + columns["y"] ** 2).mean() == pytest.approx(2 * 0.09 * 2, rel=0.04)
    assert abs(np.corrcoef(columns["x"], columns["y"])[0, 1]) < 0.04


def test_noise_depends_on_the_seed_alone():
    text = ORNSTEIN_UHLENBECK.format(count=50_000, method="euler").replace("until = 3; record at 3", "until = 0.1")
    one, two = (final(text, "numba", threads=threads).columns["v"] for threads in (1, 2))
    assert np.array_equal(one, two)
    np.testing.assert_allclose(final(text).columns["v"], one, atol=1e-13)
    np.testing.assert_allclose(final(text.replace("50000", "7")).columns["v"], one[:7], atol=1e-13)
    assert not np.allclose(final(text, seed=1).columns["v"], one)


@pytest.mark.parametrize("until", [10, 10_000])
def test_a_fields_timing_does_not_depend_on_a_distant_end(until):
    text = f"""space grid(2, 2); field o {{ D = 1; decay = 1 }}; type c
    rule secrete: c ~> c {{ during {until / 2} .. {until}; o' += 1 }}
    start {{ all c }}; run {{ until = {until}; stop when mean(c.o) > 0.5 }}"""
    assert final(text).time == pytest.approx(until / 2 + math.log(2), abs=3e-4)


def test_a_uniform_hexagonal_sheet_makes_a_uniform_field():
    text = """space hex(20, 20, periodic); field o { D = 0.1; decay = 1 }; type c; rule r: c ~> c { o' += 1 }
    start { all c }; run { until = 20 }"""
    np.testing.assert_allclose(final(text, columns=["o"]).columns["o"], 2 / math.sqrt(3), rtol=1e-6)


def test_a_long_table_and_a_large_population_leave_fixed_steps_whole(tmp_path):
    levels = np.random.default_rng(0).random(150)
    (tmp_path / "b.csv").write_text(
        "time,x,b\n" + "".join(f"{k / 149},{x},{b}\n" for k, b in enumerate(levels) for x in (0, 9))
    )
    text = """space line; type c {{ state a, v; input b from "b.csv" }}; rule r: c ~> c {{ a' += b; noise = {{v: 1}} }}
    start {{ {} c }}; run {{ until = 1; record at 1; method = euler; step = 0.01 }}"""
    ends = []
    for count in (3, 30_000):
        (tmp_path / "m.dvl").write_text(text.format(count))
        ends.append(devlang.load(tmp_path / "m.dvl").simulate(backend="numpy").final.columns)
    assert ends[1]["a"][0] == pytest.approx(np.interp(np.arange(100) / 100, np.arange(150) / 149, levels).mean())
    assert ends[1]["v"][:3] == pytest.approx(ends[0]["v"])


def test_a_variant_that_is_not_in_force_leaves_the_steps_of_an_emitted_module_alone():
    text = (
        "type c { state a }; rule r: c ~> c { noise = 1 }; start { 1 c }; run { until = 1; method = euler; step = 0.1 }"
    )
    module = {"__name__": "emitted"}
    exec(devlang.loads(text + "; variant held { clamp a = 1 during 0.33 .. 0.55 }").compile(), module)
    assert module["simulate"]()["a"][-1] == pytest.approx(final(text).columns["a"][0])


def point_source_errors(axes, spacings, exact, probe):
    box = ", ".join(["-8 .. 8" if axes < 3 else "-5 .. 5"] * axes)
    for spacing in spacings:
        text = f"""space free({box}); field c {{ D = 4; decay = 4; spacing = {spacing} }}
        type source; type probe {{ let slope = gradient(c).x }}
        rule s: source ~> source {{ c' += 3 }}
        start {{ 1 source; 1 probe {{ x = {probe} }} }}; run {{ until = 5; record at 5; rtol = 1e-3 }}"""
        columns = final(text, columns=["c", "slope"]).columns
        yield np.abs(np.array([columns["c"][1], columns["slope"][1]]) - exact)


@pytest.mark.parametrize(
    ("axes", "exact"),
    [
        (1, 3 / 8 * math.exp(-2) * np.array([1, -1])),
        (2, 3 / (8 * math.pi) * np.array([0.11389387274953344, -0.13986588181652243])),  # K₀(2) and -K₁(2)
    ],
)
def test_a_point_source_converges_at_second_order(axes, exact):
    errors = list(point_source_errors(axes, (0.25, 0.125, 0.0625), exact, 2))
    for coarse, fine in itertools.pairwise(errors):
        np.testing.assert_allclose(coarse / fine, 4, rtol=0.2)
    assert (errors[-1] < 0.01 * np.abs(exact)).all()


def test_a_point_source_in_three_dimensions():
    exact = 3 / (16 * math.pi) * math.exp(-2) * np.array([1 / 2, -3 / 4])
    [errors] = point_source_errors(3, [0.25], exact, 2)
    assert (errors < 0.08 * np.abs(exact)).all()


@pytest.mark.parametrize("space", ["grid(12, 9)", "grid(12, 9, periodic)", "grid(4, 3, 9)"])
def test_a_closed_field_conserves_what_cells_exchange_with_it(space, backend):
    text = f"""space {space}; field c {{ D = 50; initial = 2 }}; type cell {{ state a = 1 }}
    rule s: cell ~> cell {{ let uptake = (if x < 2 then 4 * c / (1 + c) else 0) - 0.3 * a; c' += -uptake; a' += uptake }}
    measure total = sum(cell.a + cell.c); measure spread = max(cell.a) - min(cell.a)
    start {{ all cell }}; run {{ until = 5; record every 0.7 }}"""
    measures = devlang.loads(text).simulate(backend=backend).measures
    np.testing.assert_allclose(measures["total"], 3 * 108, rtol=1e-10)
    assert measures["spread"].iloc[-1] > 1


def test_moving_sources_add_exactly_what_they_secrete():
    text = """space free(0 .. 10 periodic, 0 .. 6 periodic); field c { D = 0.1; spacing = 0.5 }; type cell
    rule s: cell ~> cell { c' += 2; x' += 1.3; y' += 0.4 }
    rule d: cell -> cell, cell { at 1.5 }
    start { 1 cell { x = 9; y = 1 } }; run { until = 4 }"""
    assert final(text).fields["c"].sum() * 0.25 == pytest.approx(2 * 1.5 + 4 * 2.5, rel=1e-10)


def test_uptake_is_right_in_time():
    text = """space grid(3, 3, periodic); field c { D = 5; initial = 2 }; type cell { state a }
    rule s: cell ~> cell { c' += -0.7 * c; a' += c }; start { all cell }; run { until = 3 }"""
    for rtol, error in ((1e-6, 2e-4), (1e-8, 2e-6)):
        columns = final(text, columns=["c"], rtol=rtol).columns
        np.testing.assert_allclose(columns["c"], 2 * math.exp(-2.1), rtol=error)
        np.testing.assert_allclose(columns["a"], 2 / 0.7 * (1 - math.exp(-2.1)), rtol=error)


def test_a_held_edge_and_fast_sinks_give_the_cosh_profile_in_few_steps():
    from devlang.simulation.running import Options, look_at

    text = """space free(-10 .. 10); field c { D = 1e6; initial = 1; edge = 1; spacing = 0.1 }; type cell
    rule s: cell ~> cell { c' += -0.1 * 9e4 * c }
    start { 199 cell { x = -9.9 + 0.1 * index } }; run { until = 100 }"""
    columns = final(text, columns=["c"]).columns
    np.testing.assert_allclose(columns["c"], np.cosh(0.3 * columns["x"]) / np.cosh(3), rtol=2e-3)
    steps = []
    look_at(
        devlang.loads(text).compiler(),
        Options(),
        np.array([100.0]),
        lambda *_: None,
        progress=lambda *a: steps.append(a),
    )
    assert len(steps) < 400


def test_cells_climb_a_gradient():
    """Between held edges a source at the centre makes a tent, up which a cell moves at a steady speed."""
    text = """space free(-10 .. 10); field c { D = 1e4; edge = 0; spacing = 0.5 }; type source; type cell
    rule s: source ~> source { c' += 2e4 }
    rule climb: cell ~> cell { x' += 0.5 * gradient(c).x }
    start { 1 source; 1 cell { x = 8 } }; run { until = 10 }"""
    assert final(text).columns["x"][1] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("periodic", [False, True])
def test_voronoi_neighbours_are_delaunays(periodic):
    text = f"""space free(0 .. 8 {"periodic" * periodic}, 0 .. 8); type c {{ let around = sum(c.index + 1) }}
    coupling contact = voronoi within 1.8
    start {{ 70 c {{ x = uniform(0, 8); y = uniform(0, 8) }} }}; run {{ until = 0; tick = 1 }}"""
    columns = final(text, columns=["around"]).columns
    points = np.column_stack([columns["x"], columns["y"]])
    points = np.vstack([points + np.array([shift, 0]) for shift in ([0, -8, 8] if periodic else [0])])
    starts, others = Delaunay(points).vertex_neighbor_vertices
    near = [[j for j in others[starts[i] : starts[i + 1]] if math.dist(points[i], points[j]) <= 1.8] for i in range(70)]
    assert list(columns["around"]) == [sum(j % 70 + 1 for j in neighbours) for neighbours in near]


def test_a_force_through_voronoi_acts_only_between_neighbours(backend):
    """Within reach of each other, the ends of a row of three would pull it together."""
    text = """space free(2); type c; coupling contact = voronoi within 5
    force spring: c with c via contact { push = 1 - distance }
    start { 3 c { x = 0.6 * index } }; run { until = 20; tick = 1 }"""
    np.testing.assert_allclose(final(text, backend).columns["x"], [-0.4, 0.6, 1.6], atol=1e-5)


@pytest.mark.parametrize("name", ["noisy_sorting", "her1_clock", "hypoxic_spheroid", "crypt"])
def test_a_resumed_run_equals_an_unbroken_one(name, examples, tmp_path):
    model = devlang.load(examples / f"{name}.dvl")
    until = model.compiler.parameters.bind()["run.until"] / 5
    model.run(tmp_path / "whole.csv", until=until, backend="numpy", checkpoint=tmp_path / "unused")
    model.run(until=0.437 * until, checkpoint=tmp_path / "saved", backend="numpy")
    model.run(tmp_path / "resumed.csv", until=until, resume=tmp_path / "saved", checkpoint=tmp_path / "saved")
    assert (tmp_path / "resumed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
