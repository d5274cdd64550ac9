"""The cost, against closed forms and published values."""

import json

import numpy as np
import pytest
from fitting_samples import DECAY, TIMES, csv, decay, saved

import devlang

LINE = """
space line(0 .. 4)
type cell { state a; let twice = 2 * a }
type plain
rule grow: cell ~> cell { a' += x }
rule split: cell -> cell, cell { at 1.5 }
measure total = sum(cell.a)
start { 2 cell }
run { until = 2 }
"""


@pytest.mark.parametrize(
    ("name", "residual", "penalty", "rms", "points"),
    [("gap_mrna", 93127.77, 1033.63, 21.4407, 1804), ("gap_protein", 108788.51, 0, 8.85408, 1976)],
)
def test_published_circuits(shared, name, residual, penalty, rms, points):
    score = devlang.load(shared / "models" / f"{name}.dvl").score(rtol=1e-10, atol=1e-10, backend="numpy")
    assert (score.residual, score.penalty) == pytest.approx((residual, penalty), abs=0.05)
    assert (score.rms, score.points) == (pytest.approx(rms, abs=1e-4), points)


def test_the_command_scores_b6(shared, cli):
    found = json.loads(cli("score", shared / "models" / "gap_mrna.dvl", "--json").stdout)
    assert list(found) == ["cost", "residual", "penalty", "rms", "points"]
    assert found["cost"] == pytest.approx(94161.4, abs=1)


def test_weights_sd_missing_values_variants_and_penalty(tmp_path, backend):
    text = f"""{DECAY}variant fast {{ rate *= 2 }}
    fit {{ data "one.csv" weights "w.csv"; data "two.csv" sd "sd.csv" in fast; penalty = 3 * sumsq(rate, first) }}"""
    model = saved(
        tmp_path, text, one=csv(time=[2, 1, 3], a=[1, 0, "NA"]), w=csv(time=[1, 2], a=[5, 7]),
        two=csv(time=1, a=1), sd=csv(time=1, a=0.5),
    )  # fmt: skip
    for first in (1, 0.5):
        misses = first * np.exp(-np.array([1, 2, 2])) - [0, 1, 1]
        score = model.score(backend=backend, set={"first": first})
        assert score.residual == pytest.approx(misses**2 @ [5, 7, 4], rel=1e-5)
        assert (score.penalty, score.points) == (3 * (first**2 + 1), 3)
        assert score.rms == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-5)
    assert score.residuals["variant"].tolist() == ["", "", "fast"]
    np.testing.assert_allclose(score.residuals["residual"], misses, rtol=1e-5)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (csv(time=[2, 1, 2], x=[3.4, 0.2, 0.6], a=0), [1, 6.25, 1.75]),
        (csv(time=[1, 2], index=[1, 1], a=0, twice=0), [3, 6, 2.25, 4.5]),
        (csv(time=[1, 2], lineage=["L1", "L1.0"], a=0), [3, 5.75]),
        (csv(time=[1, 2], a=0, twice=0, total=0), [2, 4, 4, 4, 8, 16]),
        (csv(time=1, x=3, a=0, total=0), [3, 4]),
    ],
    ids=["place", "index", "lineage", "means", "measure"],
)
def test_rows_find_their_objects(tmp_path, data, expected):
    model = saved(tmp_path, LINE + 'fit { data "data.csv" }', data=data)
    for _ in range(2):
        np.testing.assert_allclose(model.score(backend="numpy").residuals["model"], expected)


def test_matching_follows_a_change_of_the_population(tmp_path):
    model = saved(tmp_path, LINE + 'fit { data "data.csv" }', data=csv(time=1, x=3.4, a=0))
    found = [model.score(backend="numpy", set={"split.at": at}).residuals["model"][0] for at in (1.5, 0.5, 1.5)]
    np.testing.assert_allclose(found, [3, 3.25, 3])


@pytest.mark.parametrize("count", [3, 200])
def test_periodic_sides(tmp_path, count):
    text = f"""space free(0 .. {3 * count} periodic); type cell {{ state a }}
    rule drift: cell ~> cell {{ x' += 0.3 }}
    start {{ {count} cell {{ x = 3 * index; a = index }} }}; run {{ until = 1 }}; fit {{ data "a.csv"; data "x.csv" }}"""
    before = (3 * np.arange(count) - 0.2) % (3 * count)
    model = saved(tmp_path, text, a=csv(time=1, x=before, a=np.arange(count)), x=csv(time=1, index=0, x=before[0]))
    assert model.score(backend="numpy").cost == pytest.approx(0.5**2)


def test_the_mean_over_seeds(tmp_path):
    text = """type cell { state a }; start { 1 cell { a = normal(0, 1) } }; run { until = 1; seed = 4 }
    fit { data "data.csv" over 6 seeds }"""
    model = saved(tmp_path, text, data=csv(time=1, a=0))
    draws = [model.simulate(seed=seed).final.columns["a"][0] for seed in range(4, 10)]
    assert model.score().residuals["model"][0] == pytest.approx(np.mean(draws))


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (LINE, csv(time=1, x=9, a=0), "nearest object to x = 9 is 6 away"),
        (LINE, csv(time=1, index=2, a=0), "no object has the index `2`"),
        (LINE, csv(time=2, lineage="L0", a=0), "no object has the lineage `L0`"),
        (LINE.replace("2 cell", "1 cell; 1 plain"), csv(time=1, x=3, a=0), "has no such value"),
        (LINE.replace("2 cell", "1 cell; 1 plain"), csv(time=1, x=3, twice=0), "has no such value"),
        (LINE.replace("until = 2", "until = 2; stop when total > 2"), csv(time=1, a=0), "ends at time 0.5"),
        (LINE, csv(time=3, a=0), "time 3"),
        (LINE, csv(time=-1, a=0), "time -1"),
        (LINE, csv(time=1, a="NA"), "no value"),
        (LINE.replace("2 * a", "log(-a)") + "measure m = mean(cell.twice)", csv(time=1, m=0), "not finite"),
        (LINE.replace("2 * a", "log(2 - a)"), csv(time=1, twice=0), "not finite"),
        ("space grid(2, 2); type c { state a }; start { all c }; run { until = 1 }", csv(time=1, x=0, a=0), "in `y`"),
    ],
)
def test_data_that_cannot_be_compared(tmp_path, text, data, message):
    with pytest.raises(devlang.ModelError, match=message):
        saved(tmp_path, text + '\nfit { data "data.csv" }', data=data).score(backend="numpy")


def test_no_fit_block():
    with pytest.raises(devlang.ModelError, match="no `fit` block"):
        devlang.loads(DECAY).score()


def test_residuals_are_written_but_not_over_the_data(tmp_path, cli):
    decay(tmp_path)
    assert "input" in cli("score", "model.dvl", "--residuals", "data.csv", status=1).stderr
    cli("score", "model.dvl", "--residuals", "r.csv", "--set", "rate=0.7")
    rows = np.genfromtxt(tmp_path / "r.csv", delimiter=",", names=True)
    np.testing.assert_allclose(rows["residual"], -np.exp(-0.7 * TIMES), rtol=1e-5)


TYPED = """
type stem { state a = 10; decay = 0.1 }
type late is stem { state b = 1 }
type neuron { state a = 4 }
measure total = sum(stem.a)
start { 1 stem; 1 late { a = 20 }; 3 neuron }
run { until = 3 }
"""


def scored(folder, clause="", **files):
    return saved(folder, f'{TYPED}fit {{ data "data.csv" {clause} }}', **files).score(backend="numpy", rtol=1e-9)


@pytest.mark.parametrize(
    ("other", "means"), [("neuron", [15 / np.e**0.1, 4]), ("late", np.array([10, 20]) / np.e**0.1)]
)
def test_a_type_column_selects_the_mean_and_its_weight(tmp_path, other, means):
    data, weights = csv(time=1, Type=["STEM", other], a=0), csv(time=1, type=[other, "stem"], a=[3, 2])
    table = scored(tmp_path, 'weights "w.csv"', data=data, w=weights).residuals
    np.testing.assert_allclose(table["model"], means)
    assert (table["type"].tolist(), table["weight"].tolist()) == (["stem", other], [2, 3])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"type": ["stem", "nueron"], "a": 1}, r"(?s)data.csv:3:2: .*no type `nueron`.*`neuron`"),
        ({"type": ["late", "neuron"], "b": 1}, "data.csv:3:3: .*`neuron` has no `b`"),
        ({"type": ["stem", "neuron"], "total": 1}, "data.csv:3:2: .*differ in `type`"),
        ({"cell_type": ["stem", "neuron"], "a": 1}, "name the column `type`"),
        ({"x": [0, 1], "a": 1}, "data.csv:3:2: .*differ in `x`"),
        ({"index": 0, "Genotype": ["wt", "ko"], "a": 1}, "in VARIANT"),
    ],
)
def test_different_things_are_not_pooled(tmp_path, columns, message):
    with pytest.raises(devlang.ModelError, match=message):
        scored(tmp_path, data=csv(time=1, **columns))


def test_columns_that_tell_no_rows_apart_are_passed_over(tmp_path):
    assert scored(tmp_path, data=csv(time=0, x=2, variant="wt", type="mRNA", a=[0, 0])).cost == pytest.approx(
        2 * 8.4**2
    )


def test_a_trajectory_serves_as_data(tmp_path):
    devlang.loads(TYPED).run(tmp_path / "data.csv", columns=["index"], backend="numpy", rtol=1e-9)
    assert scored(tmp_path).rms < 1e-6
