"""Sweeps, against closed forms and single runs."""

import numpy as np
import pandas as pd
import pytest
from fitting_samples import DECAY, decay, saved

import devlang
from devlang import Range

MEASURED = DECAY.replace("until = 3", "until = 1; record at 1") + "measure m = mean(cell.a)\n"
GENES = """
type cell { state a, b, run, size; decay = 1 }
rule genes: cell ~> cell { R = {a: 2, b: 4, run: 6}; size' += 1 }
start { 1 cell }
run { until = 30; record at 30 }
"""


def swept(text, over=None, **options):
    return devlang.loads(text).sweep(over, **{"jobs": 1, "backend": "numpy"} | options)


def test_a_grid():
    sweep = swept(MEASURED, {"rate": Range(0.1, 10, 3, log=True), "first": Range(-0.1, 0.2, 4)})
    table = sweep.table
    assert list(table) == ["run", "rate", "first", "time", "m"]
    assert table["rate"].tolist() == [0.1] * 4 + [1] * 4 + [10] * 4
    assert table["first"].tolist() == [-0.1, 0, 0.1, 0.2] * 3
    np.testing.assert_allclose(table["m"], table["first"] * np.exp(-table["rate"]), atol=1e-6)
    assert (sweep.kind, sweep.swept, sweep.quantities) == ("measures", ["rate", "first"], ["m"])


def test_a_sample_is_a_latin_hypercube():
    over = {"rate": Range(0, 2), "first": Range(1, 2**10, log=True), "start.line1.count": Range(1, 10)}
    table = swept(MEASURED, over, sample=10).table
    assert sorted(np.floor(5 * table["rate"])) == sorted(np.floor(np.log2(table["first"]))) == [*range(10)]
    assert sorted(table["start.line1.count"]) == [*range(1, 11)]
    assert table.equals(swept(MEASURED, over, sample=10).table)
    assert not table.equals(swept(MEASURED, over, sample=10, seed=1).table)


def test_single_and_double_knockouts():
    sweep = swept(GENES, knockouts=2)
    table = sweep.table.set_index("knockout")
    assert list(table.index) == ["wild type", "a", "b", "run", "a+b", "a+run", "b+run"]
    for mutant, row in table.iterrows():
        expected = [level * (gene not in mutant.split("+")) for gene, level in (("a", 1), ("b", 2), ("run", 3))]
        assert row[["a", "b", "run"]].tolist() == pytest.approx(expected, abs=1e-4)
    assert sweep.labels == ["run_", "knockout"]
    assert "`size`" in sweep.notes[0]


@pytest.mark.parametrize(
    "space", ["", "line", "ring", "line(0 .. 4)", "tree", "grid(3, 3)", "hex(4, 4)", 'graph("edges.csv")', "free(2)"]
)
def test_every_space_equals_single_runs(tmp_path, space):
    text = f"{'space ' * bool(space)}{space}\n" + DECAY.replace("1 cell", "2 cell { a = uniform(1, 2) }")
    text += "rule split: cell -> cell, cell { at 2 }" * ("graph" not in space)
    model = saved(tmp_path, text, edges="from,to\n0,1\n")
    table = model.sweep({"rate": [0.5, 1]}, seeds=2, seed=3, jobs=1, backend="numpy").table
    assert table["run"].nunique() == 4
    for (rate, seed), rows in table.groupby(["rate", "seed"]):
        alone = model.simulate(set={"rate": rate}, seed=seed, backend="numpy").to_pandas()
        pd.testing.assert_frame_equal(rows[list(alone)].reset_index(drop=True), alone)


def test_network_ensembles():
    model = devlang.loads("network big = random(n = 6, k = 2, seed = 5)")
    table = model.sweep({"big.k": [1, 3]}, seeds=2, jobs=1).table
    assert table["seed"].tolist() == [5, 6, 5, 6]
    for _, row in table.iterrows():
        assert row["attractors"] == len(model.network(set={"big.k": row["big.k"], "big.seed": row["seed"]}).basins())
    by_address = model.sweep({"big.seed": Range(5, 6, 2)}, set={"big.k": 3}, jobs=1).table
    assert by_address["garden_of_eden"].tolist() == table["garden_of_eden"].tolist()[2:]


def test_knockouts_of_nodes():
    table = swept("network toggle { node a = not b; node b = not a }", knockouts=1).table
    assert dict(zip(table["knockout"], table["attractors"], strict=True)) == {"wild type": 3, "a": 1, "b": 1}


def test_failed_runs_are_left_out():
    sweep = swept(MEASURED, {"cell.tau": [1, -1, 2]})
    assert (sweep.table["run"].tolist(), list(sweep.failures)) == ([0, 2], [1])
    assert "1 of the runs failed" in sweep.notes[0]


def test_an_interrupt_keeps_the_earlier_file(tmp_path):
    def interrupt(share, _):
        if share > 0.5:
            raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("earlier")
    assert swept(MEASURED, {"rate": [1, 2, 3, 4]}, output=tmp_path / "out.csv", progress=interrupt).interrupted
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert pd.read_csv(tmp_path / "out.partial.csv")["rate"].tolist() == [1, 2]


def test_names_stay_text(tmp_path):
    sweep = swept(GENES.replace("run,", "`=<b>`,").replace("run:", "`=<b>`:"), knockouts=1)
    sweep.save(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["knockout"].iloc[-1] == "'=<b>"
    assert "<b>" not in sweep._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "varies nothing"),
        ({"over": {"rat": [1]}}, "did you mean `rate`"),
        ({"over": {"rate": Range(0, 1)}}, "no number of values"),
        ({"over": {"rate": []}}, "no values"),
        ({"over": {"cell.tau": [-1]}}, "every run failed"),
        ({"over": {"rate": Range(0, 1, 10**4), "first": Range(0, 1, 10**4)}}, "limit"),
        ({"knockouts": 1}, "no gene"),
        ({"seeds": 2, "sample": 2}, "needs ranges"),
    ],
)
def test_wrong_sweeps(options, message):
    with pytest.raises(devlang.ModelError, match=message):
        swept(MEASURED, **options)


def test_the_command(tmp_path, cli):
    saved(tmp_path, MEASURED)
    cli("sweep", "model.dvl", "--over", "rate=0:1:x", "-o", "out.csv", status=2)
    cli("sweep", "model.dvl", "--over", "rate=log(2):log(4):2", "--over", "first=4,8", "--jobs", 1, "-o", "out.parquet")
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "out.parquet")["m"], [2, 4, 1, 2], rtol=1e-5)


def test_one_over_takes_several_addresses(tmp_path, cli):
    decay(tmp_path)
    cli("sweep", "--over", "rate=1:2:2", "first=1,2,3", "model.dvl", "--jobs", 1, "-o", "one.csv")
    cli("sweep", "model.dvl", "--over", "rate=1:2:2", "--over", "first=1,2,3", "--jobs", 1, "-o", "two.csv")
    assert (tmp_path / "one.csv").read_text() == (tmp_path / "two.csv").read_text()


@pytest.mark.parametrize("other", ["genes.R", "genes.R[ a ]"])
def test_an_entry_is_swept_once(other):
    with pytest.raises(devlang.ModelError, match=r"both .* vary `genes.R\[a\]`"):
        swept(GENES, {"genes.R[a]": [2, 4], other: [6]})


def test_a_knockout_beats_the_sweep_which_beats_set():
    table = swept(GENES, {"genes.R[a]": [8]}, set={"genes.R[a]": 1, "genes.R": 6}, knockouts=1).table
    np.testing.assert_allclose(table[["a", "b"]], [[4, 3], [0, 3], [4, 0], [4, 3]], atol=1e-5)


def test_names_that_need_quotes_may_come_late(tmp_path):
    names = ["a", "PI(4,5)P2", 'b"']
    nodes = "; ".join(f"node `{name}` = a" for name in names)
    swept(f"network n {{ {nodes} }}", knockouts=1, output=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["knockout"].tolist() == ["wild type", *names]
