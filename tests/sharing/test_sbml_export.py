"""libRoadRunner, on the exported file, must give devlang's trajectory."""

import numpy as np
import pytest
from sharing_samples import FOLDER

import devlang
from devlang.formats.sbml_export import sbml_text
from devlang.formats.sbml_import import dvl_text

libsbml = pytest.importorskip("libsbml")
roadrunner = pytest.importorskip("roadrunner")


def consistent(text):
    document = libsbml.readSBMLFromString(text)
    # A devlang model has no units, which these two categories would only warn of.
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_MODELING_PRACTICE, False)
    assert (document.getLevel(), document.checkConsistency()) == (3, 0), document.getErrorLog().toString()
    return text


def assert_same_trajectory(model, until=None, **changes):
    frame = model.simulate(backend="numpy", rtol=1e-10, atol=1e-12, until=until, **changes).to_pandas()
    runner = roadrunner.RoadRunner(consistent(sbml_text(model.ir, **changes)))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-12
    runner.integrator.maximum_num_steps = 10**6
    times, objects = np.unique(frame.time), frame.groupby("time").cumcount()
    moving = model.ir.space.coordinates if model.ir.space.kind == "free" else ()
    courses = {
        name + f"_{number}" * bool(objects.max()): rows[name].to_numpy()
        for number, rows in frame.groupby(objects)
        for name in (*model.ir.states, *moving)
        if rows[name].notna().any()
    }
    found = runner.simulate(times=[*np.union1d([0.0], times)], selections=list(courses))[-len(times) :]
    expected = np.array(list(courses.values())).T
    assert np.nanmax(np.abs(expected - expected[0])) > 1e-3 or np.isnan(expected[0]).any()
    np.testing.assert_allclose(np.where(np.isnan(expected), np.nan, found), expected, rtol=1e-5, atol=1e-7)


CIRCUIT = f"""
space line(0 .. 8)
param gain = 0.8, twice = 2 * gain
func saturate(u) = hill(u, 1.5, 2)
type nucleus {{
  state hb = 0.5, Kr, s = 1
  input bcd = 2 * exp(-x / 4)
  input cad from "{(FOLDER / "parts/inputs.csv").as_posix()}"
  let total = hb + Kr + mean(nucleus.hb via left)
  decay = {{hb: 0.1, Kr: log(2) / 6}}
  tau = {{Kr: 2}}
}}
type pole is nucleus {{ state germ = 3; decay = {{hb: 0.2, germ: 1}} }}
coupling far = exp(-distance / 3) within 4.5
rule interphase: nucleus ~> nucleus {{
  during 0 .. 4, 5 .. 12
  T = |    | hb    | Kr     | bcd | hb*Kr | cad |
      | hb | 0.3   | -twice | 1.1 |       | 0.2 |
      | Kr | -0.43 |        | 0.7 | 0.05  |     |
  h = -0.5
  R = {{hb: 1.5, Kr: 1.25}}
  g = {{Kr: saturate}}
}}
rule contact: nucleus with nucleus via far ~> nucleus {{
  T[hb, nucleus.Kr] = -0.15
  s' += 0.01 * sum(nucleus.hb) - 0.02 * total * s + max(nucleus.Kr) / count(all pole)
}}
rule exchange: nucleus with nucleus ~> nucleus {{ D = {{hb: 0.3}} }}
start {{ 3 nucleus {{ Kr = uniform(0, 1) }}; 1 pole }}
run {{ until = 8; record every 0.5 }}
variant no_Kr {{ knockout Kr; clamp bcd = 1 during 2 .. 3 }}
variant hot {{ gain *= 2; clamp hb = 2 during 1 .. 2 where x > 4; clamp hb = 1 during 1.5 .. 3 where x > 6 }}
"""
RUN = "run { until = 6; record every 0.25 }"
MODELS = {
    "functions": f"""
        type c {{ state a = 0.5, b, d, e, f }}
        rule r: c ~> c {{
          a' += atan2(sin(time), cos(time) - 0.3) * logistic(-a) - tanh(a)
          b' += mod(time - 3, 1.7) + floor(time / 2.3) + abs(a) - log10(2 + a^2) - sqrt(1 + b^2)
          d' += (a > 0.6) - step(b) + (if 1 < time <= 2 then min(a, b, 0.1) else -2^-a)
          e' += 1e-3 * index + age + tan(a / 9) - (a - b - d) / (2 / (3 + a) / 4)
        }}
        rule pulse: c ~> c {{ during 5.1 .. 5.101; f' += 1000 }}
        start {{ 2 c {{ age = 1 }} }}; {RUN}""",
    "competing rules": f"""
        type c {{ state a, b; decay = 0.2 }}; type s is c
        rule clock: c ~> c {{ b' += 1 }}
        rule low: c ~> c {{ R = {{a: 1}}; strength = 1 }}
        rule special: s ~> s {{ R = {{a: 5}}; strength = 1; when time < 1.1 }}
        rule high: c ~> c {{ g = binding; T[a, b] = 2; K = 3; strength = b - 1; when time < 4.4 }}
        start {{ 1 c; 1 s }}; {RUN}""",
    "jumps": f"""
        space ring
        type c {{ state v, n, m }}
        rule charge: c ~> c {{ v' += 1 + 0.13 * index }}
        rule spike: c -> c {{ when v >= 1.117; v := 0; n := n + 1 }}
        rule relay: c with c via left -> c {{ every 0.5; m := m + sum(c.n) }}
        rule halve: c -> c {{ at 1, 3.1; U = {{m: 0.5}}; T[n, v] = 1 }}
        start {{ 3 c }}; {RUN}""",
    "rounds": f"""
        space line
        type c {{ state lit, n }}
        rule light: c -> c {{ when time > 1.1 and index == 0 and lit == 0; lit := 1 }}
        rule spread: c with c -> c {{ when lit == 0 and max(c.lit) > 0; lit := max(c.lit) + 1 }}
        rule count: c -> c {{ every 0.1; when age >= 0.3; n := n + 1; age := 0 }}
        start {{ 4 c }}; {RUN}""",
    "type changes": f"""
        space grid(2, 2)
        type c {{ state a; decay = 0.1 }}; type p is c {{ state b = 2; decay = 1 }}; type q is c {{ state d = 1 }}
        rule rest: c ~> c {{ a' += 0.3 + 0.2 * x + 0.45 * y; strength = 1 }}
        rule use: q ~> q {{ d' += age }}
        rule one: c -> p {{ strength = a / 2; when y > 0; a := 0.1 }}
        rule two: c -> p {{ strength = a / 3; when y > 0; a := 0.2; b := 5 }}
        rule other: c with p -> q {{ at 4; strength = 2 * (y < 1) }}
        rule rival: c -> c {{ at 4; strength = 2 * x; a := 0 }}
        start {{ all c }}; {RUN}""",
    "ticks": """
        type c { state a, b }
        rule up: c ~> c { a' += 1 }
        rule late: c ~> c { when a > 0.45; b' += 1 }
        rule reset: c -> c { when a > 1; a := a - 0.3 }
        start { 1 c }; run { until = 5.6; record every 0.25; tick = 0.7 }""",
    "a second round at the end of a period": """
        type c { state a, b }
        rule make: c ~> c { during 0.3 .. 1.1; b' += 1 }
        rule mark: c -> c { at 1.1; a := 1 }
        start { 1 c }; run { until = 2; record every 0.25; tick = 0.5 }""",
    "forces": f"""
        space free(0 .. 9 periodic, 0 .. 9)
        type c {{ state cad = 1, seen; mobility = 0.5 }}
        coupling contact = (1 - distance / 2)^2 within 2
        force adhesion: c with c {{ Q[cad, c.cad] = 0.5 }}
        force core: c with c {{ energy = 4 * (1 - distance)^2; within 1 }}
        rule sense: c with c ~> c {{ seen' += sum(c.x) }}
        start {{ 3 c {{ x = 4 + 0.6 * index; y = 4 + 0.2 * index^2; cad = 1 + index }} }}; {RUN}""",
}


@pytest.mark.parametrize("text", MODELS.values(), ids=MODELS)
def test_trajectory(text):
    assert_same_trajectory(devlang.loads(text))


@pytest.mark.parametrize(
    "changes", [{}, {"variant": "no_Kr", "set": {"twice": 1, "pole.tau[s]": 3}}, {"variant": "hot"}]
)
def test_a_gene_circuit(changes):
    assert_same_trajectory(devlang.loads(CIRCUIT), **changes)


@pytest.mark.parametrize("name", ["adhesion", "binding", "chain_relaxation", "induction", "robertson", "toggle"])
def test_published_models(shared, name):
    assert_same_trajectory(devlang.load(shared / "models" / f"{name}.dvl"))


def test_whole_quotients_stay_whole():
    assert_same_trajectory(
        devlang.loads("""space line
        type c { state a, b = 50 }
        rule r: c ~> c { a' += floor((index + 48) / 49) + floor((b - 1) / 49) }
        start { 3 c }
        run { until = 1 }""")
    )


def test_parameters_stay_parameters():
    runner = roadrunner.RoadRunner(sbml_text(devlang.loads(CIRCUIT).ir))
    runner["init(gain)"] = 3
    assert (runner["twice"], runner["interphase_T_hb_Kr"]) == (6, -6)


def test_any_name_stays_text():
    text = """param `<b>&\x07` = 2, inf = 3, Time = 4, α = 5
        type `a b` { state `NF-kB` = 1, NF_kB, hill, `1` }
        rule r: `a b` ~> `a b` { `NF-kB`' += `<b>&\x07`; NF_kB' += inf
          hill' += Time * hill(1 + hill, 0, 1); `1`' += α }
        start { 1 `a b` }; run { until = 1 }"""
    runner = roadrunner.RoadRunner(consistent(sbml_text(devlang.loads(text).ir)))
    np.testing.assert_allclose(runner.simulate(0, 1, 2)[-1, 1:], [3, 3, 4, 5], rtol=1e-6)


def test_a_delay_comes_back_through_import(tmp_path):
    text = "type c { state v = 1 }; rule r: c ~> c { v' += -delay(v, 1) }; start { 1 c }; run { until = 2 }"
    (tmp_path / "m.xml").write_text(consistent(sbml_text(devlang.loads(text).ir)), encoding="utf-8")
    back = devlang.loads(dvl_text(tmp_path / "m.xml")).simulate(backend="numpy", until=2).to_pandas()
    assert back.v.iloc[-1] == pytest.approx(-0.5, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "refused"),
    [
        ("filament", ["the birth `mitosis`", "the death `die`"]),
        ("tissue", ["the noise in `live`", "the birth `divide`", "the field `oxygen`", "the Voronoi coupling `near`"]),
    ],
)
def test_what_sbml_lacks_is_refused_by_name(name, refused):
    with pytest.raises(devlang.ModelError) as raised:
        sbml_text(devlang.load(FOLDER / f"{name}.dvl").ir)
    assert [found.message for found in raised.value.diagnostics] == [f"SBML cannot carry {what}" for what in refused]


@pytest.mark.parametrize(("rule", "what"), [("hazard = 1; a := 1", "hazard"), ("every 1; a := normal(0, 1)", "draw")])
def test_chance_is_refused(rule, what):
    with pytest.raises(devlang.ModelError, match=what):
        sbml_text(devlang.loads(f"type c {{ state a }}; rule r: c -> c {{ {rule} }}; start {{ 1 c }}").ir)


@pytest.mark.parametrize(("count", "limit"), [(300, "1,000,000 operations"), (30_000, "1 to 20,000")])
def test_the_limits(count, limit):
    text = f"space free(1); type c; force f: c with c {{ push = 1; within 1 }}; start {{ {count} c {{ x = index }} }}"
    with pytest.raises(devlang.ModelError, match=limit):
        sbml_text(devlang.loads(text).ir)


def test_convert_both_ways(cli, tmp_path):
    (tmp_path / "m.dvl").write_text("type c { state a = 1; decay = 0.5 }; start { 1 c }; run { until = 2 }")
    cli("convert", "m.dvl", "m.xml")
    cli("convert", "m.xml", "back.dvl")
    back = devlang.load(tmp_path / "back.dvl").simulate(backend="numpy", until=2).to_pandas()
    assert back.a.iloc[-1] == pytest.approx(np.exp(-1), rel=1e-5)
