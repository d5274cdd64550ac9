"""What devlang writes: tables, trees, checkpoints, emitted simulators and equations."""

import ast
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from core_grammars import chancy, text_of
from core_support import assert_columns, assert_tables_agree, read_csv, run_emitted, targets
from pyarrow import parquet

import devlang

LINEAGE = """space line(0 .. 1)
param k = 1
type stem { state size = 1 / 3; let twice = 2 * size; input light = time }
type neuron { state charge = 1e-300, size }
rule grow: stem ~> stem { size' += k }
rule divide: stem -> stem, neuron { at 1, 3 }
rule fire: neuron -> neuron { at 1.5; charge := 0.1 + 0.2 }
rule die: neuron -> nothing { when age >= 2.5 }
measure total = sum(stem.size)
variant fast { k = 2 }
start { 1 stem }
run { until = 4; record every 2; seed = 7 }
"""


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_tables_read_back_exactly(suffix, tmp_path):
    model, extras = devlang.loads(LINEAGE), ["twice", "light", "age", "generation", "lineage"]
    paths = [tmp_path / f"{name}.{suffix}" for name in ("out", "events", "measures")]
    model.run(paths[0], events=paths[1], measures=paths[2], columns=extras, backend="numpy")
    result = model.simulate(columns=extras, backend="numpy")
    for path, table in zip(paths, [result.to_pandas(), result.events, result.measures], strict=True):
        assert_tables_agree(read_csv(path) if suffix == "csv" else pd.read_parquet(path), table, 0)
    assert list(result.to_pandas().columns) == ["time", "id", "type", "x", "size", "charge", *extras]
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_the_run_command(cli, tmp_path):
    (tmp_path / "m.dvl").write_text(LINEAGE)
    files = ["-o", "out.csv", "--events", "ev.csv", "--lineage", "tree.nwk"]
    done = cli("run", "m.dvl", *files, "--with", "age", "twice", "--variant", "fast", "--set", "stem.tau[size]=4")
    assert done.stdout == ""
    assert (tmp_path / "ev.csv").read_text().splitlines() == [
        "time,rule,id,type,new_id,new_type,lineage",
        "1,divide,0,stem,1,stem,L0.0",
        "1,divide,0,stem,2,neuron,L0.1",
        "1.5,fire,2,neuron,2,neuron,L0.1",
        "3,divide,1,stem,3,stem,L0.0.0",
        "3,divide,1,stem,4,neuron,L0.0.1",
        "3.5,die,2,neuron,,,",
    ]
    assert (tmp_path / "tree.nwk").read_text() == "((L0.0.0:1,L0.0.1:1)L0.0:2,L0.1:2.5)L0:1;\n"
    last = read_csv(tmp_path / "out.csv").query("time == 4")
    assert_columns(last, {"size": [7 / 3, 11 / 6], "age": [1, 1], "twice": [14 / 3, np.nan], "x": [0.125, 0.375]})


def test_newick_for_several_roots_and_a_deep_lineage():
    text = "type s; type d\nrule r: s -> s, d { every 1 }\nrule q: d -> nothing { when age > 0.5 }\n"
    tree = devlang.loads(text + "start { 1 d; 1 s }\nrun { until = 1100.25; record at 0 }").simulate().newick()
    assert tree.startswith("(L0:0.5," + "(" * 1100 + "L1" + ".0" * 1100 + ":0.25,")
    assert tree.endswith(",L1.1:0.5)L1:1);\n")


def test_an_empty_run_still_has_headers(tmp_path):
    model = devlang.loads("type c { state a }\nrule r: c -> nothing { at 9 }\nstart { 0 c }\nrun { until = 1 }")
    model.run(tmp_path / "out.csv", events=tmp_path / "ev.parquet")
    assert (tmp_path / "out.csv").read_text() == "time,id,type,a\n"
    assert pd.read_parquet(tmp_path / "ev.parquet").shape == (0, 7)


def test_provenance(tmp_path):
    def about(text, **options):
        devlang.loads(text, tmp_path / "m.dvl").run(tmp_path / "out.parquet", **options)
        return json.loads(parquet.read_schema(tmp_path / "out.parquet").metadata[b"devlang"])

    found = about(LINEAGE, set={"k": 3}, variant="fast")
    digest = found.pop("model_hash")
    assert found == {"version": devlang.__version__, "seed": 7, "overrides": {"k": 3}, "variants": ["fast"]}
    assert about("# a note\n" + LINEAGE.replace(" = ", "  =  "))["model_hash"] == digest
    for change in [("k = 1", "k = 1.5"), ("at 1, 3", "at 1, 2"), ("k = 2", "k = 4"), ("1 stem", "2 stem")]:
        assert about(LINEAGE.replace(*change))["model_hash"] != digest, change


def test_junit(cli, tmp_path):
    (tmp_path / "a.dvl").write_text(LINEAGE + "expect total > 1 at 2\nexpect total < 1 at 2\n")
    (tmp_path / "b.dvl").write_text("type c { state a = <&> }")
    cli("test", "a.dvl", "b.dvl", "--junit", "out.xml", status=1)
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[part.tag for part in case] for case in root.iter("testcase")] == [[], ["failure"], ["error"]]


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        (["run", "m.dvl", "--set", "kk=1"], 1, "`k`"),
        (["run", "m.dvl", "--set", "k"], 2, "ADDRESS"),
        (["run", "m.dvl", "--events", "m.dvl"], 1, "m.dvl"),
        (["run", "m.dvl", "-o", "nowhere/out.csv"], 1, "nowhere"),
        (["check", "absent.dvl", "m.dvl"], 1, "absent.dvl"),
    ],
)
def test_wrong_calls(arguments, status, word, cli, tmp_path):
    (tmp_path / "m.dvl").write_text(LINEAGE)
    assert word in cli(*arguments, status=status).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.dvl": LINEAGE}


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"variant": "fats"}, "`fast`"),
        ({"columns": ["twise"]}, "`twice`"),
        ({"set": {"k": float("nan")}}, "`k`"),
        ({"set": {"stem.tau[size]": 0}}, "tau"),
        ({"set": {"grow.T[size, size]": 1}}, "grow.T"),
        ({"until": -1}, "until"),
        ({"until": float("inf")}, "until"),
        ({"rtol": -1}, "rtol"),
        ({"atol": float("nan")}, "atol"),
        ({"backend": "fortran"}, "numba"),
    ],
    ids=str,
)
def test_wrong_options(options, word):
    with pytest.raises(devlang.ModelError, match=re.escape(word)):
        devlang.loads(LINEAGE).simulate(**options)


# Checkpoints.

LIFE = """type c { state a, b; decay = 0.2 }
rule grow: c ~> c { a' += 1 + sin(b) }
rule divide: c -> c, c { hazard = 0.5 * a; U = 0.5; b := uniform(0, 3) }
rule die: c -> nothing { when a > 1.9 }
rule kick: c -> c { every 0.7; b := b + normal(0, 0.1) }
measure total = sum(c.a)
"""
TOUCH = "rule exchange: c with c ~> c { D = 0.3 }\n"
FEW = "start { 6 c { a = uniform(0, 1) } }\n"
RUN = "run { until = 3; record every 0.25 }"
PUSH = "coupling contact = 1 within 1.2\nforce f: c with c { push = 1 - distance; within 1 }\n"
SPACES = {
    "none": LIFE + FEW + RUN,
    "own clocks": LIFE + FEW.replace("6", "30") + RUN,
    "own clocks on a line": "space line\n" + LIFE + FEW.replace("6", "30") + RUN,
    "default times": LIFE + FEW + "run { until = 3 }",
    "ring": "space ring\n" + LIFE + TOUCH + FEW + RUN,
    "stretch": "space line(0 .. 9)\n" + LIFE + TOUCH + FEW + RUN,
    "tree": "space tree\n" + LIFE.replace("-> c, c", "-> c, [c]") + TOUCH + FEW + RUN,
    "grid": "space grid(4, 4)\n" + LIFE + TOUCH + "start { all c where y == 0 }\n" + RUN,
    "hex": "space hex(4, 4, periodic)\n" + LIFE + TOUCH + "start { all c where y == 0 }\n" + RUN[:-1]
    + "; tick = 0.4 }",
    "graph": 'space graph("e.csv")\n' + LIFE.replace("-> c, c", "-> c") + TOUCH + "start { all c }\n" + RUN,
    "free": "space free(0 .. 4 periodic, -3 .. 3)\n" + LIFE + PUSH + "start { 6 c { x = uniform(0, 4) } }\n" + RUN,
    "fixed step": "space free(2)\n" + LIFE + PUSH + TOUCH + "start { 6 c within 1 }\n"
    + RUN[:-1] + "; tick = 0.2; method = heun; step = 0.04 }",
    "stiff": LIFE + "rule fast: c ~> c { b' += 1e7 * (a - b) }\nstart { 2 c }\n" + RUN,
}  # fmt: skip
ROLES = {"output": "csv", "events": "csv", "measures": "csv", "lineage": "nwk"}


def run_into(folder, model, **options):
    folder.mkdir(exist_ok=True)
    paths = {role: folder / f"{role}.{suffix}" for role, suffix in ROLES.items()}
    model.run(**paths, **options)
    return {role: path.read_bytes() for role, path in paths.items()}


@pytest.mark.parametrize(("space", "target"), targets(SPACES, one_in=4))
def test_a_resumed_run_equals_an_unbroken_one(space, target, tmp_path):
    (tmp_path / "e.csv").write_text("from,to\n0,1\n1,2\n2,0\n2,3\n")
    model, saved = devlang.loads(SPACES[space], tmp_path / "m.dvl"), tmp_path / "run.ckpt"
    options = {"backend": target, "seed": 3, "columns": ["age", "lineage"]}
    whole = run_into(tmp_path / "whole", model, **options)
    assert whole["events"].count(b"\n") > 4
    model.run(checkpoint=saved, until=1.13, **options)
    model.run(resume=saved, checkpoint=saved, until=1.4)
    resumed = run_into(tmp_path / "resumed", model, resume=saved)
    assert [role for role in ROLES if resumed[role] != whole[role]] == []


def test_checkpoints_hold_no_pickle_and_refuse_what_does_not_match(tmp_path):
    model, saved = devlang.loads(SPACES["none"]), tmp_path / "run.ckpt"
    model.run(checkpoint=saved, until=1)
    with zipfile.ZipFile(saved) as archive:
        assert "format" in json.loads(archive.read("checkpoint.json"))
        assert not [name for name in archive.namelist() if b"'descr': '|O'" in archive.read(name)]
    with pytest.raises(devlang.ModelError, match="model"):
        devlang.loads(SPACES["none"].replace("0.2", "0.3")).run(resume=saved)
    with pytest.raises(devlang.ModelError, match="seed"):
        model.run(resume=saved, seed=9)
    with pytest.raises(devlang.ModelError, match="until"):
        model.run(resume=saved, until=0.5)
    whole, expected = saved.read_bytes(), run_into(tmp_path / "whole", model, resume=saved)
    for cut in (0, 10, len(whole) // 2):
        saved.write_bytes(whole[:cut])
        with pytest.raises(devlang.ModelError, match="checkpoint"):
            model.run(resume=saved)
    for place in range(0, len(whole), len(whole) // 23):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert run_into(tmp_path / "damaged", model, resume=saved) == expected
        except devlang.ModelError as error:
            assert "checkpoint" in str(error)


# Names.

HOSTILE = [
    "lambda", "E", "np", '`a"; import os`', "`=cmd()`", "lambda_", "x0", "t", "p", "I", "S", "N", "gamma", "run", "h",
    "T", "D", "self", "None", "def", "__import__", "_", "out", "range", "where", "math", "`Su(H)`", "`Su H`", "Su_H_",
    "`'''`", '`"""\\`', "`{{ 7 }}{% x %}`", "`}$%&#_^~\\input{a}`", "`a,b`", "`1`", "β", "µ", "μ", "ﬁ", "fi", "細胞",
    "`coding: utf-7`", "`a\u2028b`",
]  # fmt: skip


def hostile_model(names=HOSTILE):
    """Each gene makes the next, so gene n ends at 1 / n!."""
    kind, rule, change = '`=T"; import os #`', '`r"""; raise SystemExit #\\`', "`@x\\end{document}`"
    terms = "\n".join(f"{gene}' += {before}" for before, gene in itertools.pairwise(names))
    return devlang.loads(f"""# \"\"\" ''' \\ raise SystemExit
    param `k'\\` = 1
    func `f"`(`import os`) = `import os` * `k'\\`
    type {kind} {{ state {names[0]} = 1, {", ".join(names[1:])}, made; let `w"` = {names[0]} }}
    rule {rule}: {kind} ~> {kind} {{ {terms}
      g = `f"`; T[made, {names[1]}] = 2; T[made, `w"`] = 1 }}
    rule {change}: {kind} -> {kind} as `o"`, {kind} {{ at 1; `o"` {{ U[made] = 3 }} }}
    measure `+m"` = count({kind})
    variant `v"'` {{ `k'\\` = 2 }}
    start {{ 1 {kind} }}
    run {{ until = 1; record at 1 }}""")


HOSTILE_VALUES = {name.strip("`"): [1 / np.prod(np.arange(1.0, n + 1))] * 2 for n, name in enumerate(HOSTILE)}


def test_hostile_names_are_just_names(backend):
    columns = hostile_model().simulate(backend=backend, variant="v\"'", rtol=1e-9).final.columns
    assert_columns(columns, HOSTILE_VALUES | {"made": [12, 4]})


def test_hostile_names_in_the_emitted_file_and_in_a_spreadsheet(backend, tmp_path):
    model = hostile_model()
    rows, events = run_emitted(model, tmp_path, "--set", "k'\\=2", "--rtol", 1e-9, target=backend)
    model.run(tmp_path / "own.csv", events=tmp_path / "own_events.csv", set={"k'\\": 2}, rtol=1e-9)
    assert_tables_agree(rows, read_csv(tmp_path / "own.csv"))
    assert_tables_agree(events, read_csv(tmp_path / "own_events.csv"))
    assert_columns(rows.rename(columns={"'=cmd()": "=cmd()"}), HOSTILE_VALUES | {"made": [12, 4]})
    assert not [text for text in [*rows.columns, *rows["type"], *events["rule"]] if text[0] in "=+-@"]
    tree = ast.parse((tmp_path / "sim.py").read_text(encoding="utf-8"))
    assert not [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "SystemExit"]


def test_a_gene_may_have_any_name_that_the_emitted_file_uses(tmp_path):
    def accepted(name):
        try:
            return devlang.loads(f"type c {{ state `{name}` }}\nrule r: c ~> c {{ `{name}`' += `{name}` }}")
        except devlang.ModelError:
            return None

    source = hostile_model(["a", "b"]).compile()
    ours = [node for node in ast.parse(source).body if re.search(r"\bmade\b", ast.unparse(node))]
    used = {node.id for part in ours for node in ast.walk(part) if isinstance(node, ast.Name)}
    names = [f"`{name}`" for name in sorted(used - {"made"})[:150] if accepted(name)]
    assert len(names) > 10
    rows, _ = run_emitted(hostile_model(names), tmp_path)
    assert_columns(rows, {names[1].strip("`"): [1, 1], "made": [6, 2]}, 1e-5)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("name", ["hostile", "free", "tree"])
def test_latex_compiles(name, tmp_path):
    model = hostile_model() if name == "hostile" else devlang.loads(SPACES[name])
    (tmp_path / "m.tex").write_text(model.equations("latex"), encoding="utf-8")
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "m.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]


def test_equations_name_each_rule_and_its_class():
    text = """space line
    type c { state a }; type d
    rule one: c ~> c { a' += 1 }; rule two: c with c ~> c { D = 1 }; rule three: c -> c, d { at 1 }
    rule four: c -> nothing { at 2 }; rule five: c -> d { at 3 }; rule six: c with d -> d { at 4 }"""
    classes = r"one.*one object.*two.*two objects.*three.*birth.*four.*death.*five.*type change.*six.*induction"
    equations = devlang.loads(text).equations()
    assert re.search(classes, equations, re.DOTALL | re.IGNORECASE)
    assert "Γ" in equations


WRITE_ALL = """
import hashlib, pathlib, sys, devlang
for path in sorted(pathlib.Path.cwd().glob("*.dvl")):
    model = devlang.load(path)
    for text in (model.compile("numpy"), model.compile("numba"), model.equations(), model.equations("latex")):
        assert str(path.parent) not in text and devlang.__path__[0] not in text
        print(hashlib.sha256(text.encode()).hexdigest())
"""


def test_compiling_twice_gives_the_same_bytes_and_no_path(tmp_path):
    def digests(number):
        folder = tmp_path / f"copy{number}"
        folder.mkdir()
        (folder / "e.csv").write_text("from,to\n0,1\n")
        for name, text in enumerate([SPACES["fixed step"], SPACES["graph"], text_of(chancy(2))]):
            (folder / f"{name}.dvl").write_text(text)
        environment = os.environ | {"PYTHONHASHSEED": str(number), "DEVLANG_CACHE": str(folder / "cache")}
        return subprocess.check_output([sys.executable, "-c", WRITE_ALL], cwd=folder, env=environment).split()

    first = digests(1)
    assert len(first) == 12
    assert digests(2) == first


@pytest.mark.parametrize(
    ("options", "fault"), [("-o o.csv --events ./o.csv", "the same file"), ("-o o.parquet", "writes only CSV")]
)
def test_an_emitted_simulator_refuses_outputs_that_it_would_spoil(options, fault, tmp_path):
    model = devlang.loads("type c { state a }; start { 1 c }; run { until = 1 }")
    (tmp_path / "sim.py").write_text(model.compile(), encoding="utf-8")
    done = subprocess.run([sys.executable, "sim.py", *options.split()], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, fault in done.stderr, list(tmp_path.glob("o.*"))) == (2, True, [])
