"""No command writes over what it reads, but for a model that it renews."""

import pytest

import devlang

MODEL = """# Results go to "out.csv".
import "lib.dvl"
type c { state a; decay = 1 }
start { c from "start.csv" }
run { until = 1 }
measure level = mean(c.a)
fit { data "data.csv"; free c.decay in 0 .. 2 }
"""
FILES = {
    "m.dvl": MODEL,
    "lib.dvl": "network pair { node p = q; node q = p }\n",
    "maps.csv": "from,to\n00,11\n",
    "net.bnet": "p, q\nq, p\n",
    "net.xml": "<sbml/>",
    "start.csv": "a\n1\n",
    "data.csv": "time,a\n1,0.5\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    "command",
    [
        "run m.dvl -o out.csv --events ./data.csv",
        "run m.dvl --measures start.csv",
        "score m.dvl --residuals data.csv",
        "fit m.dvl -o fitted.dvl --ensemble data.csv",
        "test m.dvl --junit m.dvl",
        "test net.xml --junit net.xml",
        "run m.dvl -o data.csv",
        "sweep m.dvl --seeds 2 -o data.csv",
        "fit m.dvl -o data.csv",
        "fit m.dvl -o lib.dvl",
        "fit m.dvl -o fitted.sbml",
        "compile m.dvl -o m.dvl",
        "compile m.dvl --target tables -o start.csv",
        "compile net.bnet -o net.bnet",
        "equations m.dvl -o m.dvl",
        "equations m.dvl -o lib.dvl",
        "convert m.dvl lib.dvl",
        "learn m.dvl --map 00:11 -o data.csv",
        "learn m.dvl --map 00:11 -o lib.dvl",
        "learn m.dvl --map 00:11 -o m.dvl",
        "learn net.bnet --from maps.csv -o maps.csv",
    ],
)
def test_an_input_is_not_an_output(command, cli, tmp_path):
    assert "error: " in cli(*command.split(), status=1).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == FILES


def test_a_comment_names_no_input_and_a_fit_may_replace_its_model(cli, tmp_path):
    cli("run", "m.dvl", "--events", "out.csv")
    cli("fit", "m.dvl", "-o", "m.dvl", "--starts", "1", "--jobs", "1", "--backend", "numpy")
    assert "decay = 0.693" in (tmp_path / "m.dvl").read_text()


def test_learning_may_replace_its_network(cli, tmp_path):
    cli("learn", "lib.dvl", "--from", "maps.csv", "-o", "lib.dvl")
    assert devlang.load("lib.dvl").network().trace("00", 1) == ["00", "11"]


def test_a_saved_model_replaces_no_table(tmp_path):
    with pytest.raises(devlang.ModelError, match="an input of the model"):
        devlang.load("m.dvl").save("data.csv")
