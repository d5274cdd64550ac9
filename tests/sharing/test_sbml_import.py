"""An imported model must give libRoadRunner's trajectory."""

import re
from pathlib import Path

import numpy as np
import pytest

import devlang
from devlang.diagnostics import Source
from devlang.formats.sbml_import import dvl_text
from devlang.syntax.formatter import is_formatted

libsbml = pytest.importorskip("libsbml")
roadrunner = pytest.importorskip("roadrunner")

SHIPPED = Path(roadrunner.__file__).parent / "tests"
REFUSED = {
    "Remove_Parameter2.rrtest": "a `func` cannot read `S1`",
    "Set_Kinetic_Law1.rrtest": "a missing kinetic law, in the Reaction `J2`",
    "normalDistrib.xml": "distrib",
    "uniformDistrib.xml": "distrib",
}


def shipped_models():
    """The distinct SBML documents among libRoadRunner's test files."""
    found = {}
    for path in sorted([*SHIPPED.rglob("*.xml"), *SHIPPED.rglob("*.rrtest")]):
        if document := re.search(r"<sbml.*</sbml>", path.read_text(encoding="utf-8", errors="replace"), re.DOTALL):
            found.setdefault(document[0], path.name)
    return [pytest.param(name, text, id=name) for text, name in found.items()]


@pytest.fixture
def imported(tmp_path):
    def read(text):
        (tmp_path / "model.xml").write_text(text, encoding="utf-8")
        return dvl_text(tmp_path / "model.xml")

    return read


def assert_same_trajectory(sbml, text, until=4.3):
    assert is_formatted(Source("model.dvl", text))
    model = devlang.loads(text)
    lets = [let.name for let in model.ir.types["cell"].lets]
    frame = model.simulate(backend="numpy", until=until, rtol=1e-10, atol=1e-12, columns=lets).to_pandas()[::10]
    source = libsbml.readSBMLFromString(sbml).getModel()
    selections = {s.getId(): s.getId() if s.getHasOnlySubstanceUnits() else f"[{s.getId()}]" for s in source.species}
    selections |= {p.getId(): p.getId() for p in source.parameters if {p.getId(), p.getId() + "_"} & set(frame)}
    if not selections:
        return
    runner = roadrunner.RoadRunner(sbml)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-12
    expected = runner.simulate(times=list(frame.time), selections=list(selections.values()))
    found = frame[[f"{id}_" if f"{id}_" in frame else id for id in selections]].to_numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(("name", "sbml"), shipped_models())
def test_the_models_that_ship_with_libroadrunner(imported, name, sbml):
    if name in REFUSED:
        with pytest.raises(devlang.ModelError, match=REFUSED[name]):
            imported(sbml)
    else:
        assert_same_trajectory(sbml, imported(sbml))


class Builder:
    """A Level 3 model with one compartment, `cell`, of size 2."""

    def __init__(self):
        self.document = libsbml.SBMLDocument(3, 2)
        self.model = self.document.createModel()
        self.cell = self.add("Compartment", Id="cell", Size=2, SpatialDimensions=3, Constant=True)

    def add(self, kind, math=None, to=None, **attributes):
        element = getattr(to or self.model, f"create{kind}")()
        for name, value in attributes.items():
            assert getattr(element, f"set{name}")(value) == 0
        if math:
            assert element.setMath(libsbml.parseL3Formula(math)) == 0
        return element

    def species(self, id, **attributes):
        plain = {"HasOnlySubstanceUnits": False, "BoundaryCondition": False, "Constant": False}
        return self.add("Species", Id=id, Compartment="cell", **(plain | attributes))

    def variable(self, id, value=0, rate=None, equals=None):
        self.add("Parameter", Id=id, Value=value, Constant=False)
        if rate or equals:
            self.add("RateRule" if rate else "AssignmentRule", rate or equals, Variable=id)

    def reaction(self, id, takes, makes, rate, **local):
        reaction = self.add("Reaction", Id=id, Reversible=False)
        for kind, side in (("Reactant", takes), ("Product", makes)):
            for species, count in side.items():
                self.add(kind, to=reaction, Species=species, Stoichiometry=count, Constant=True)
        law = self.add("KineticLaw", rate, to=reaction)
        for name, value in local.items():
            self.add("LocalParameter", to=law, Id=name, Value=value)

    def event(self, trigger, *, initially=True, **assignments):
        event = self.add("Event", UseValuesFromTriggerTime=True)
        self.add("Trigger", trigger, to=event, InitialValue=initially, Persistent=True)
        for variable, math in assignments.items():
            self.add("EventAssignment", math, to=event, Variable=variable)
        return event

    def text(self):
        return libsbml.writeSBMLToString(self.document)


@pytest.mark.parametrize("growing", [False, True])
def test_reactions_rules_and_events(imported, growing):
    b = Builder()
    b.add("FunctionDefinition", "lambda(s, all, s / (all + s))", Id="hill")
    b.add("Parameter", Id="k", Value=0.7, Constant=True, Name='a\nrule "name"')
    b.add("Parameter", Id="factor", Value=1.5, Constant=True)
    b.species("A", InitialAmount=6)
    b.species("x", InitialConcentration=0.5, HasOnlySubstanceUnits=True, ConversionFactor="factor")
    b.species("B", InitialConcentration=1, BoundaryCondition=True)
    b.species("C")
    b.variable("tau", equals="A + 2 * time + 1")
    b.add("InitialAssignment", "tau * k", Symbol="C")
    b.reaction("bind", {"A": 2, "B": 1}, {"x": 1}, "k * cell * A^2 * B", k=0.1)
    b.reaction("turn", {"C": 1}, {"C": 0.5, "A": 1}, "k * hill(C, tau) + 0.1 * bind")
    b.variable("clock", rate="1")
    b.variable("resets")
    b.variable("never")
    b.event("clock > 1.3", clock="0", resets="resets + 1", A="A + clock")
    b.event("k > 0", never="1")
    b.event("k > 0", initially=False, C="C + 1")
    b.event("time >= 2", B="3")
    if growing:
        b.cell.setConstant(False)
        b.add("RateRule", "0.3 * cell", Variable="cell")
    assert_same_trajectory(b.text(), imported(b.text()))


def test_every_function(imported):
    b, unary = Builder(), "abs exp ln log10 floor ceil sqrt sin cos tan sec csc cot sinh cosh tanh sech csch coth"
    unary += " arcsin arccos arctan arccot arcsinh arctanh arcsech arccsch"
    formulas = [f"{name}(u)" for name in unary.split()] + [
        f"arc{name}(1 / u)" for name in ("sec", "csc", "cosh", "coth")
    ]
    formulas += ["log(3, u)", "root(3, u)", "min(u, 0.5, 2)", "max(u, 0.5)", "-u^2", "(-u)^2", "2^-u", "u - (1 - u)"]
    formulas += ["1 / (2 / u) / 3", "pi * exponentiale", "avogadro / 1e23", "1.5e-3", "arcsinh(-1e4 * u)"]
    formulas += ["rem(-7 * u, 2)", "quotient(-7 * u, 2)", " + ".join(["u"] * 1500)]
    conditions = ["xor(u > 0.3, u > 0.6)", "implies(u > 0.3, u > 0.6)", "0.3 < u < 0.6", "!(u > 0.3) || u >= 0.7"]
    formulas += [f"piecewise(1, {condition}, 2, u > 0.5 && true, 3)" for condition in conditions]
    b.variable("u", 0.1234, rate="0.2")
    for number, formula in enumerate(formulas):
        b.variable(f"f{number}", equals=formula)
    assert_same_trajectory(b.text(), imported(b.text()))


def test_all_that_is_lacking_is_refused_by_name(imported):
    b = Builder()
    b.variable("a", rate="factorial(3)")
    b.variable("b", rate="rateOf(a) + missing")
    b.variable("c")
    b.add("AlgebraicRule", "c - a")
    b.add("Constraint", "a < 5")
    b.add("Delay", "2", to=b.event("a > 1", a="0"))
    for rank in "12":
        b.add("Priority", rank, to=b.event("a > 2", b=rank))
    with pytest.raises(devlang.ModelError) as raised:
        imported(b.text())
    for what in ("algebraic rule", "constraint", "the delay", "the priority", "`factorial`", "`rateOf`"):
        assert re.search(rf"model.xml:\d+:\d+: error: cannot carry over .*{what}", str(raised.value))


@pytest.mark.parametrize("text", ["", "time,a\n", "<html/>", Builder().text()[:200]])
def test_other_files_get_a_clear_fault(imported, text):
    with pytest.raises(devlang.ModelError, match="this is not a valid SBML model"):
        imported(text)


@pytest.mark.parametrize(("old", "new"), [("<sin/>", "<sine/>"), ("rateRule", "ratRule"), ('value="0"', 'value="a"')])
def test_what_libsbml_would_skip_is_a_fault(imported, old, new):
    b = Builder()
    b.variable("a", rate="sin(a)")
    with pytest.raises(devlang.ModelError, match=r"model.xml:\d+:\d+: error: this is not a valid SBML model"):
        imported(b.text().replace(old, new))


def test_an_imported_type_goes_into_a_tissue(imported, tmp_path):
    b = Builder()
    b.species("A", InitialConcentration=1)
    b.species("x", InitialConcentration=0)
    b.reaction("decay", {"A": 1}, {"x": 1}, "cell * A")
    (tmp_path / "kinetics.dvl").write_text(imported(b.text()), encoding="utf-8")
    tissue = """import "kinetics.dvl"
        space ring
        rule exchange: cell with cell ~> cell { D = {A: 1} }
        start { 4 cell { A = index } }; run { until = 1 }
        expect abs(sum(cell.A) - 6 * exp(-1)) < 1e-5 and count(cell) == 4"""
    final = devlang.loads(tissue, tmp_path / "tissue.dvl").simulate(backend="numpy").final
    assert final.columns["A"].sum() == pytest.approx(6 * np.exp(-1), rel=1e-5)


def test_an_exported_model_with_discrete_rules_comes_back(tmp_path, cli):
    (tmp_path / "jumps.dvl").write_text("""
        type cell { state a = 1; decay = 1 }
        rule feed: cell -> cell { at 0.2, 1.5; a := a + 1 }
        rule spill: cell -> cell { when a > 1.6; a := 0.3 }
        rule leak: cell -> cell { strength = a - 1.1; a := 0.1 }
        start { 1 cell }
        run { until = 4; record every 0.25 }
    """)
    cli("convert", "jumps.dvl", "jumps.xml")
    cli("convert", "jumps.xml", "back.dvl")
    first, back = (devlang.load(tmp_path / name) for name in ("jumps.dvl", "back.dvl"))
    assert "1e300 stands for SBML's INF" in back.text
    ends = [model.simulate(until=4).to_pandas()["a"].iloc[-1] for model in (first, back)]
    assert ends[1] == pytest.approx(ends[0], rel=1e-4)


def first_rate(text):
    return devlang.loads(text).simulate(backend="numpy", until=1).final.columns["a"][0]


@pytest.mark.parametrize(("formula", "value"), [("root(3, -8)", -2), ("arcsinh(1e9)", np.arcsinh(1e9))])
def test_a_constant_is_not_refused_for_a_branch_that_it_does_not_take(imported, formula, value):
    b = Builder()
    b.variable("a", rate=formula)
    assert first_rate(imported(b.text())) == pytest.approx(value)


def test_an_argument_does_not_capture_a_built_in(imported):
    b = Builder()
    b.add("FunctionDefinition", "lambda(ARG, pi_, ARG * pi + pi_)", Id="f")
    b.variable("a", rate="f(2, 1)")
    assert first_rate(imported(b.text().replace("ARG", "pi"))) == pytest.approx(2 * np.pi + 1)
    b.add("FunctionDefinition", "lambda(ARG, ARG * time)", Id="g")
    with pytest.raises(devlang.ModelError, match="cannot read `time`"):
        imported(b.text().replace("ARG", "time"))


@pytest.mark.parametrize("nesting", ["arcsinh({})", "leq(0, {}, 1)"])
def test_a_formula_that_explodes_when_written_out_is_refused(imported, nesting):
    b, formula = Builder(), "a"
    for _ in range(30):
        formula = nesting.format(formula)
    b.variable("a", rate=formula)
    with pytest.raises(devlang.ModelError, match="over the limit of 20,000 operations"):
        imported(b.text())


@pytest.mark.parametrize("persistent", [True, False])
@pytest.mark.parametrize(
    "events",
    [
        [("time >= 2", "D + 10"), ("time >= 2", "D + 1")],
        [("time >= 1", "D + 10"), ("time >= 2", "2 * D"), ("time >= 3", "D + 1")],
        [("clock > 1.3", "D + 10"), ("clock > 1.3", "D + 10"), ("D > 15", "D + 1")],
        [("time >= 2 && D < 1", "D + 5"), ("time >= 2 && D < 1", "D + 5")],
    ],
)
def test_events_that_use_the_values_at_their_turn(imported, events, persistent):
    b = Builder()
    b.variable("D")
    b.variable("clock", rate="1")
    for trigger, value in events:
        event = b.event(trigger, D=value)
        event.setUseValuesFromTriggerTime(False)
        event.getTrigger().setPersistent(persistent)
    assert_same_trajectory(b.text(), imported(b.text()))


def test_an_event_at_its_turn_sees_one_that_used_the_values_at_the_trigger(imported):
    b = Builder()
    b.variable("D")
    b.event("time >= 2", D="D + 10")
    b.event("time >= 2", D="D + 1").setUseValuesFromTriggerTime(False)
    assert devlang.loads(imported(b.text())).simulate(backend="numpy").final.columns["D"] == [11]
