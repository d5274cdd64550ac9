import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from net_naive import networks, successors_of

import devlang
from devlang.formats.convert import convert
from devlang.networks.backward import basin_sizes
from devlang.networks.dynamics import keys

RULES = {
    "a & !b | c": lambda a, b, c: (a and not b) or c,
    "a | b & c": lambda a, b, c: a or (b and c),
    "a && b || !!c": lambda a, b, c: (a and b) or c,
    "a AND not b Or c": lambda a, b, c: (a and not b) or c,
    "a ^ b xor c": lambda a, b, c: a ^ b ^ c,
    "a => b => c": lambda a, b, c: not a or not b or c,
    "a <=> b & c": lambda a, b, c: a == (b and c),
    "a & TRUE & 1 | false | 0 & b & c": lambda a, b, c: a,
    "all(a, b) | !any(b, c)": lambda a, b, c: (a and b) or not (b or c),
    "maj(a, b, !c, 1)": lambda a, b, c: a + b + (not c) + 1 > 2,
    "sumgt(a, b, c, 1)": lambda a, b, c: a + b + c > 1,
    "sumis(a, b, c, 2) | sumlt(a, b, 1)": lambda a, b, c: a + b + c == 2 or a + b < 1,
}


def bnet(folder, text):
    (folder / "model.bnet").write_text(text, encoding="utf-8")
    return devlang.load(folder / "model.bnet")


@pytest.mark.parametrize("rule", RULES)
def test_bnet_rules(rule, tmp_path):
    network = bnet(tmp_path, f"\ufeff# a model\r\nTargets,Functions\r\n\r\ny, {rule}  # why\r\n").network()
    assert network.names == ("y", "a", "b", "c") and network.inputs == ("a", "b", "c")
    expected = {s: f"{int(RULES[rule](*map(int, s[1:])))}{s[1:]}" for s in successors_of(network)}
    assert successors_of(network) == expected
    for suffix in (".dvl", ".sbml", ".bnet"):
        convert(tmp_path / "model.bnet", tmp_path / f"out{suffix}")
        assert successors_of(devlang.load(tmp_path / f"out{suffix}").network()) == expected


def test_names_survive_every_direction(tmp_path):
    names = (
        "4EBP1",
        "IL-2",
        "a",
        "A",
        "a.1",
        "not-ch",
        "Notch",
        "all",
        "if",
        "rule",
        "pi",
        "time",
        "Ca2+",
        "NFκB",
        "IL_2",
    )
    bnet(tmp_path, "".join(f"{name}, !{names[k - 1]}\n" for k, name in enumerate(names)))
    paths = [tmp_path / name for name in ("model.bnet", "1.dvl", "2.sbml", "3.bnet", "4.xml", "5.dvl", "6.bnet")]
    for k, path in enumerate(paths[1:]):
        convert(paths[k], path)
        network = devlang.load(path).network()
        assert network.wiring == {name: [names[k - 1]] for k, name in enumerate(names)} and network.names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a, b\nb, a\na, !b", "3:1: error: the rule of `a` is given twice"),
        ("targets, factors, probabilities\na, a, 0.4\na, !a, 0.6", "2:7: error: this rule has a probability"),
        ("a, a\nb, a[-2]", "2:5: error: this is a delay"),
        ("a, timegt(3)", "reads the time"),
        ("a, (a & b", "missing `\\)`"),
        ("a, a &", "ends too soon"),
        ("a, a b", "1:6: error: `b` cannot stand here"),
        ("a, a + b", "'\\+' means nothing"),
        ("a = b", "means nothing"),
        ("My model\na, a", "not a name, a comma and a rule"),
        ("a, sumgt(a, b)", "whole number last"),
        ("a, mean(a, b)", "no function `mean`"),
        ("1, a", "is a constant"),
        ("targets, factors\n", "no nodes"),
    ],
)
def test_bnet_faults(text, message, tmp_path):
    with pytest.raises(devlang.ModelError, match=message):
        bnet(tmp_path, text)


def test_the_output_says_what_is_an_input(cli, tmp_path):
    bnet(tmp_path, "a, a & u\n")
    done = cli("attractors", "model.bnet", "--json")
    assert "`u` has no rule" in done.stderr and json.loads(done.stdout)["inputs"] == ["u"]
    assert cli("attractors", "model.bnet", "--count", "--inputs", 0).stdout == "1\n"
    assert cli("attractors", "model.bnet", "--count", "--inputs", 0, "--set", "u=1").stdout == "2\n"
    assert "did you mean `u`" in cli("attractors", "model.bnet", "--set", "U=1", status=1).stderr


@pytest.mark.parametrize("operators", ["||", "&|"])
def test_80_inputs_nested_10000_deep(operators, tmp_path):
    random = np.random.default_rng(0)
    terms = random.integers(80, size=(10_000, 2)) if operators == "&|" else random.integers(80, size=(10_000, 14))
    signs = random.integers(2, size=terms.shape)
    texts = [
        " & ".join(f"{'!' * s}x{k:02}" for k, s in zip(*term, strict=True)) for term in zip(terms, signs, strict=True)
    ]
    rule = (
        "(" * 10_000
        + "0"
        + "".join(f" {operators[k % 2]} {'!' * (operators[k % 2] == '&')}({text}))" for k, text in enumerate(texts))
    )
    states = random.integers(2, size=(200, 81))
    expected = np.zeros(200, bool)
    for k, (term, sign) in enumerate(zip(terms, signs, strict=True)):
        holds = (states[:, 1 + term] != sign).all(axis=1)
        expected = expected | holds if operators[k % 2] == "|" else expected & ~holds
    assert 0 < expected.sum() < 200
    network = bnet(tmp_path, f"y, {rule}").network()
    states = states[:, [0, *(1 + int(name[1:]) for name in network.inputs)]]
    assert np.array_equal(network.step(states)[:, 0], expected)
    assert len(network.clamped(dict.fromkeys(network.inputs[2:], 0)).attractors()) == 4
    if operators == "&|":
        for suffix in (".sbml", ".bnet"):
            convert(tmp_path / "model.bnet", tmp_path / f"out{suffix}")
            assert np.array_equal(devlang.load(tmp_path / f"out{suffix}").network().step(states)[:, 0], expected)
        with pytest.raises(devlang.ModelError, match="keep this network as"):
            convert(tmp_path / "model.bnet", tmp_path / "out.dvl")


@given(networks())
def test_conversions_keep_the_dynamics(tmp_path_factory, naive):
    folder = tmp_path_factory.mktemp("convert")
    (folder / "in.dvl").write_text(naive.text())
    for source, target in (("in.dvl", "a.sbml"), ("a.sbml", "b.dvl"), ("b.dvl", "c.bnet")):
        convert(folder / source, folder / target)
    for name in ("a.sbml", "b.dvl"):
        assert successors_of(devlang.load(folder / name).network()) == naive.successor

    def bits(state):
        return "".join(("1" * int(d)).ljust(rule[0] - 1, "0") for d, rule in zip(state, naive.rules, strict=True))

    boolean = successors_of(devlang.load(folder / "c.bnet").network())
    assert all(boolean[bits(state)] == bits(after) for state, after in naive.successor.items())
    libsbml = pytest.importorskip("libsbml")
    document = libsbml.readSBMLFromFile(str(folder / "a.sbml"))
    document.checkConsistency()
    assert not document.getNumErrors(libsbml.LIBSBML_SEV_ERROR), document.getErrorLog().toString()


QUAL = """<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" xmlns:q="urn:qual"><model>
<q:listOfQualitativeSpecies>
  <q:qualitativeSpecies q:id="u" q:maxLevel="2" q:constant="true"/><q:qualitativeSpecies q:id="m" q:maxLevel="2"/>
</q:listOfQualitativeSpecies>
<q:listOfTransitions><q:transition>
  <q:listOfInputs><q:input q:id="theta" q:qualitativeSpecies="u" q:thresholdLevel="2"/></q:listOfInputs>
  <q:listOfOutputs><q:output q:qualitativeSpecies="m" q:transitionEffect="assignmentLevel"/></q:listOfOutputs>
  <q:listOfFunctionTerms><q:defaultTerm q:resultLevel="1"/>
    <q:functionTerm q:resultLevel="2"><math><apply><geq/><ci> u </ci><ci>theta</ci></apply></math></q:functionTerm>
    <q:functionTerm q:resultLevel="0"><math><apply><lt/><ci>u</ci><ci>m</ci><cn>2</cn></apply></math></q:functionTerm>
  </q:listOfFunctionTerms>
</q:transition></q:listOfTransitions></model></sbml>"""


def test_multivalued_sbml_with_thresholds(tmp_path):
    (tmp_path / "m.sbml").write_text(QUAL)
    found = successors_of(devlang.load(tmp_path / "m.sbml").network())
    assert found == {f"{u}{m}": f"{u}{2 if u == 2 else 0 if u < m < 2 else 1}" for u in range(3) for m in range(3)}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<ci>m</ci>", "<ci>mm</ci>", "10:.*no species `mm`"),
        ("assignmentLevel", "production", "Petri net"),
        ("</model>", "", "not well-formed"),
        ("<geq/>", "<sin/>", "`sin` with 2 operands"),
        ('q:id="m" q:maxLevel="2"', 'q:id="m" q:maxLevel="1"', "its rule gives 2"),
        ('q:maxLevel="2"/>', 'q:maxLevel="99"/>', "from 0 to 9"),
        ("<sbml", '<!DOCTYPE s [<!ENTITY a "b">]><sbml', "entity"),
        ("qualitativeSpecies q:id", "species q:id", "not an SBML-qual model"),
    ],
)
def test_sbml_faults(old, new, message, tmp_path):
    (tmp_path / "m.sbml").write_text(QUAL.replace(old, new))
    with pytest.raises(devlang.ModelError, match=message):
        devlang.load(tmp_path / "m.sbml").network()


def test_convert_refuses_what_would_lose_something(cli, tmp_path):
    (tmp_path / "m.dvl").write_text("network n { node `Su(H)` = not `Su(H)` }")
    assert "cannot be a name" in cli("convert", "m.dvl", "m.bnet", status=1).stderr
    assert "overwrite" in cli("convert", "m.dvl", "m.dvl", status=1).stderr
    assert "no format" in cli("convert", "m.dvl", "m.txt", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.dvl"]


def test_the_shared_dialects(shared):
    refused = {"delay": ":2:", "duplicate": ":3:", "prob": ":2:"}
    for path in (shared / "data/bnet-dialects").glob("*.bnet"):
        if path.stem in refused:
            with pytest.raises(devlang.ModelError, match=refused[path.stem]):
                devlang.load(path)
            continue
        successor = successors_of(devlang.load(path).network())
        if path.stem.startswith(("bom", "case", "comment", "crlf", "dash", "digit", "dot", "header", "no_", "plain")):
            assert successor == {"00": "01", "01": "11", "10": "00", "11": "10"}, path


def published(shared):
    """Each model and SBML twin, with its inputs as the peers had them, and the peers' answers."""
    folder = shared / "data/logical"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        for path in folder.glob(name.replace(".bnet", ".*")):
            network = devlang.load(path).network()
            assert (len(network.nodes), sorted(network.inputs)) == (expected["nodes"], expected["inputs"])
            for key, value in (("inputs_free", None), ("inputs_0", 0), ("inputs_1", 1)):
                if key in expected:
                    yield network.clamped({} if value is None else dict.fromkeys(network.inputs, value)), expected[key]


def test_published_attractors_and_basins(shared):
    for network, expected in published(shared):
        assert network.count_fixed_points() == len(network.attractors(fixed_points=True)) == expected["fixed_points"]
        if "periods" in expected:
            found = network.attractors()
            assert found.complete and {str(period): n for period, n in found.periods.items()} == expected["periods"]
        if "period_and_basin_size" in expected:
            assert sorted([b.period, b.size] for b in network.basins()) == expected["period_and_basin_size"]
            cycles = [keys(network.space.parse(*attractor.attractor)) for attractor in found]
            sizes = basin_sizes(network.dynamics, network.space.bits, cycles)
            assert sorted(map(list, zip(map(len, cycles), sizes, strict=True))) == expected["period_and_basin_size"]


def test_published_asynchronous_attractors(shared):
    pytest.importorskip("biodivine_aeon")
    for network, expected in published(shared):
        if "async_attractors" in expected:
            assert len(network.attractors("async")) == expected["async_attractors"], network


def test_aeon_reads_what_is_written(examples, tmp_path):
    aeon = pytest.importorskip("biodivine_aeon")
    network = devlang.load(examples / "wuensche.dvl").network()
    for name in ("out.bnet", "out.sbml"):
        convert(examples / "wuensche.dvl", tmp_path / name)
        read = aeon.BooleanNetwork.from_file(str(tmp_path / name)).infer_valid_graph()
        found = aeon.FixedPoints.symbolic(aeon.AsynchronousGraph(read)).vertices()
        states = sorted("".join(str(int(vertex[node])) for node in network.names) for vertex in found)
        assert states == [attractor.attractor[0] for attractor in network.attractors(fixed_points=True)] != []


@pytest.mark.parametrize(("name", "reader"), [("out.bnet", "loadNetwork"), ("out.sbml", "loadSBML")])
def test_boolnet_reads_what_is_written(name, reader, examples, tmp_path):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(BoolNet)"], capture_output=True).returncode
    ):
        pytest.skip("needs R with BoolNet")
    convert(examples / "wuensche.dvl", tmp_path / name)
    script = f'library(BoolNet); cat(sapply(getAttractors({reader}("{name}"))$attractors, function(a) a$basinSize))'
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    sizes = [basin.size for basin in devlang.load(examples / "wuensche.dvl").network().basins()]
    assert sorted(map(int, done.stdout.split()), reverse=True) == sizes, done.stderr


def test_nested_comparisons_of_three_are_read_up_to_a_limit(tmp_path):
    def network(depth):
        condition = "<apply><leq/><cn>1</cn>" * depth + "<ci>a</ci>" + "<cn>1</cn></apply>" * depth
        (tmp_path / "deep.sbml").write_text(f"""<sbml><model>
            <listOfQualitativeSpecies><qualitativeSpecies id="a" maxLevel="1"/></listOfQualitativeSpecies>
            <listOfTransitions><transition><listOfOutputs><output qualitativeSpecies="a"/></listOfOutputs>
            <listOfFunctionTerms><defaultTerm resultLevel="0"/>
            <functionTerm resultLevel="1"><math>{condition}</math></functionTerm>
            </listOfFunctionTerms></transition></listOfTransitions></model></sbml>""")
        return devlang.load(tmp_path / "deep.sbml").network()

    assert [network(5).trace(state, 1)[1] for state in "01"] == ["0", "1"]
    with pytest.raises(devlang.ModelError, match=r"deep.sbml:5:\d+: .*limit of 100,000"):
        network(30)
