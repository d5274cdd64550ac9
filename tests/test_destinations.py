"""Only `-o` writes over what a model reads."""

import pytest

MODEL = """# Results go to "out.csv".
type c { state a; decay = 1 }
start { c from "start.csv" }
run { until = 1 }
measure level = mean(c.a)
fit { data "data.csv"; free c.decay in 0 .. 2 }
"""
FILES = {"m.dvl": MODEL, "start.csv": "a\n1\n", "data.csv": "time,a\n1,0.5\n"}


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
    ],
)
def test_an_input_is_not_an_output(command, cli, tmp_path):
    assert "error: " in cli(*command.split(), status=1).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == FILES


def test_a_comment_names_no_input_and_a_fit_may_replace_its_model(cli, tmp_path):
    cli("run", "m.dvl", "--events", "out.csv")
    cli("fit", "m.dvl", "-o", "m.dvl", "--starts", "1", "--jobs", "1", "--backend", "numpy")
    assert "decay = 0.693" in (tmp_path / "m.dvl").read_text()
