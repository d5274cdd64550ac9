"""What people hand to the public functions and commands."""

import pandas as pd
import pytest

import devlang

DECAY = "param s = 1; type c { state a = 1; decay = s }; start { 1 c }; run { until = 1 }"
RING = "a, b\nb, !a\n"


@pytest.mark.parametrize("given", [{"s": "log(2)"}, pd.Series({"s": 0.6931471806})])
def test_set_takes_formulas_and_series(given):
    model = devlang.loads(DECAY + "; expect abs(mean(c.a) - 0.5) < 1e-5")
    assert model.simulate(set=given).final.columns["a"] == pytest.approx([0.5], rel=1e-5)
    assert model.test(set=given)[0].passed
    assert "0.693" in model.equations(set=given)


@pytest.mark.parametrize("given", [{"s": "fast"}, {"s": None}, {"s": [1, 2]}, "s=2", pd.Series([2.0])])
def test_set_refuses_what_is_no_number(given):
    with pytest.raises(devlang.ModelError, match="set"):
        devlang.loads(DECAY).parameters(set=given)


@pytest.mark.parametrize("suffix", [".dvl", ".bnet", ".sbml"])
def test_a_model_is_saved_in_the_format_of_its_suffix(suffix, tmp_path):
    (tmp_path / "x.bnet").write_text(RING)
    devlang.load(tmp_path / "x.bnet").save(tmp_path / f"copy{suffix}")
    devlang.load(tmp_path / f"copy{suffix}").save(tmp_path / "back.bnet")
    assert devlang.load(tmp_path / "back.bnet").network().trace("00", 3) == ["00", "01", "11", "10"]


@pytest.mark.parametrize("command", ["check", "test"])
def test_an_empty_file_is_no_model_and_a_library_is(command, cli, tmp_path):
    (tmp_path / "empty.dvl").write_text("# to do\n\n")
    (tmp_path / "library.dvl").write_text("# shared\nfunc twice(a) = 2 * a\n")
    assert "declares nothing" in cli(command, "empty.dvl", status=1).stderr
    cli(command, "library.dvl")


def test_a_picture_of_too_many_steps_is_refused_at_once(cli, tmp_path):
    (tmp_path / "x.bnet").write_text(RING)
    done = cli("plot", "x.bnet", "--kind", "spacetime", "--steps", 10**8, "-o", "x.png", status=1, timeout=60)
    assert "at most 100,000 steps" in done.stderr


def test_each_of_many_expectations_gets_its_own_verdict():
    lines = "".join(f"\nexpect mean(c.a) > 0.5 at {k / 100}" for k in range(0, 100, 3))
    lines += "".join(f"\nexpect 0 < mean(c.a) > 0.5 at {k / 100}" for k in range(50, 100))
    verdicts = devlang.loads(DECAY + lines).test()
    assert [verdict.passed for verdict in verdicts] == [k < 69.3 for k in (*range(0, 100, 3), *range(50, 100))]
