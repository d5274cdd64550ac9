"""Fitted values go into the user's own text, wherever the model had them."""

import pytest
from fitting_samples import decay, fitted, saved
from hypothesis import given
from hypothesis import strategies as st

import devlang
from devlang.fitting.rewriting import rewritten

MODEL = """# kept
space free(1)
param k = 2   # why
type cell {
  state a, b = k, `c[1]`
  decay = 0.1  # for all
}
type stem is cell
rule genes: cell ~> cell { T = from "T.csv"
  h = -k }
rule mix: cell with cell ~> cell { D[a] = 1 }
coupling contact = 1 within 2
rule split: cell -> cell as one, cell as two { at 1; one { U[a] = 0.5 } }
rule turn: cell -> stem {
  at 2  # late
}
start { 1 cell { x = 1 } }
run { until = 3 }
"""
TABLE = ",a,b*a\na,1,\nb,2,3\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("rewriting"), MODEL, T=TABLE).ir


@pytest.mark.parametrize(
    ("values", "old", "new"),
    [
        ({"k": 2.5}, "k = 2 ", "k = 2.5 "),
        ({"k": 2.0}, "", ""),
        ({"cell.b": 2.0}, "b = k", "b = 2"),
        ({"cell.a": -1e-7}, "state a,", "state a = -1e-07,"),
        ({"genes.h[a]": 1.0, "genes.h[b]": 3.0}, "h = -k", "h = {a: 1, b: 3}"),
        ({"genes.R[b]": 4.0}, "h = -k", "h = -k; R[b] = 4"),
        ({"cell.decay[`c[1]`]": 0.3}, "# for all\n", "# for all\n  decay[`c[1]`] = 0.3\n"),
        ({"stem.mobility": 0.3}, "is cell", "is cell { mobility = 0.3 }"),
        ({"split.one.U[b]": 0.2}, "0.5 }", "0.5; U[b] = 0.2 }"),
        ({"split.two.U[b]": 0.2}, "0.5 } }", "0.5 }; two { U[b] = 0.2 } }"),
        ({"start.line1.x": 0.5}, "x = 1", "x = 0.5"),
    ],
)
def test_only_the_numbers_change(model, values, old, new):
    result, notes, _ = rewritten(model, values)
    assert (result.sources[0].text, notes) == (MODEL.replace(old, new), [])


@given(st.data())
def test_any_addresses_read_back(model, data):
    values = data.draw(st.dictionaries(st.sampled_from(list(model.definitions)), st.sampled_from([1.0, 2.0, 3.0])))
    result, _, variants = rewritten(model, values)
    assert not variants
    assert devlang.Model(result).parameters() == devlang.Model(model).parameters(set=values)
    assert all(comment in result.sources[0].text for comment in ("# kept", "# why", "# for all", "# late"))


def test_a_table_file_is_taken_in(model):
    result, [note], _ = rewritten(model, {"genes.T[b, b*a]": -7.0})
    assert "| b | 2 | -7  |" in result.sources[0].text
    assert "T.csv" in note
    assert (model.sources[0].folder / "T.csv").read_text() == TABLE


def test_imports_are_taken_in(tmp_path):
    (tmp_path / "parts").mkdir()
    files = {
        "parts/base.dvl": 'param k = 1 # mine\ntype c { state a; decay = k }\nstart { c from "s.csv" }\nrun { until = 1 }\n',
        "parts/more.dvl": 'import "base.dvl"\nparam j = 2 * k',
        "parts/s.csv": "a\n5\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    model = saved(tmp_path, 'import "parts/base.dvl"; import "parts/more.dvl"\nrun { until = 2 }\n')
    result, [note], variants = rewritten(model.ir, {"k": 0.0})
    assert ("imports" in note, variants, len(result.sources)) == (True, (), 1)
    assert "k = 0 # mine" in result.sources[0].text
    end = devlang.Model(result).simulate().final
    assert (end.time, end.columns["a"][0]) == (2, 5)
    assert all((tmp_path / name).read_text() == text for name, text in files.items())


def test_what_has_no_place_goes_into_a_variant():
    model = devlang.loads("type c { state a; decay = 1 }\ntype d is c { state b }\n")
    result, [note], variants = rewritten(model.ir, {"c.decay[b]": 4.0})
    assert "--variant fitted" in note
    assert devlang.Model(result).parameters(variant=variants) == model.parameters(set={"c.decay[b]": 4})


def test_constants_that_only_expectations_read_do_not_limit_a_fit(tmp_path):
    expectations = """
        param wait = sqrt(rate - 0.9), half = log(2) / rate
        expect mean(cell.a) > 0 at wait
        expect mean(cell.a) > 0 at 2.5 / rate
        expect mean(cell.a) > 0 at half
    """
    result = fitted(saved(tmp_path, decay(tmp_path).text + expectations), backend="numpy")
    values = result.model.parameters()
    assert values["rate"] == pytest.approx(0.7, rel=1e-4) and values["wait"] == pytest.approx(0.1**0.5)
    assert "half = log(2) / rate" in result.model.text and "at 2.5\n" in result.model.text
    assert any("`wait`" in note for note in result.notes)


def test_a_comment_inside_a_fitted_formula_stays():
    model = devlang.loads("param k = 0.1 * # per minute\n  2, j = 1 + # offset\n  2 # last\n").ir
    text = rewritten(model, {"k": 3.0, "j": 4.0})[0].sources[0].text
    assert text == "# per minute\n# offset\nparam k = 3, j = 4 # last\n"
