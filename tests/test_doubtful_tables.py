"""A table that could be read in two ways is refused, and one that only looks so is read."""

import datetime

import openpyxl
import pytest

import devlang

TYPE = "type c { state hb, Kr }; run { until = 1; record at 0 }\n"
START = TYPE + 'start { c from "t.csv" }\n'
DATA = TYPE + 'space line; start { 2 c }; fit { data "t.csv" %s }'
INPUT = 'space line; type c { state a; input b from "t.csv" }; start { 2 c }; run { until = 1 }'
EDGES = TYPE + 'space graph("t.csv"); start { all c }'
MATRIX = TYPE + 'rule r: c ~> c { T = from "t.csv" }; start { 1 c }'
GENES = 'type c { state Oct4, Sept7, N, Su; input dose = 1 }; run { until = 1 }; start { 1 c }; fit { data "t.csv" }'
TWO_TYPES = START + "type d { state hb }"


@pytest.fixture
def load(tmp_path):
    def loaded(model, table, weights=""):
        for name, text in (("m.dvl", model), ("t.csv", table), ("w.csv", weights)):
            (tmp_path / name).write_text(text)
        return devlang.load(tmp_path / "m.dvl")

    return loaded


@pytest.mark.parametrize(
    ("model", "table", "words"),
    [
        (DATA % "", "time,position,hb\n1,0,5\n", "`position` may be meant"),
        (DATA % "", "time,pos_x,hb\n1,0,5\n", "`pos_x` may be meant"),
        (INPUT, "t,x,b\n0,0,1\n1,1,2\n", "`t` may be meant"),
        (EDGES, "from,to,weights\n0,1,2\n", "`weights` may be meant"),
        (START + "space free(2)", "x,y,hb\n0,1,2\n3,,4\n", "`y` has no value in this row"),
        (START + "space free(2)", "x_um,y_um,hb\n0,1,2\n", "`x_um` may be meant"),
        (DATA % "", "time;x;hb\n1;0;5,5\n\nTreated\ntime;x;hb;Kr\n1;0;9;1\n", "another on line 5"),
        (MATRIX, "hb,Kr\nhb,1\nKr,3\n", "above the rows' names"),
        (START, "hb,Kr,\n1,5,2\n", "t.csv:2:3: error: this number has no header"),
        (GENES, "time,Oct4,,,Sept7\n1,1,2,3,4\n", "csv:2:3: .* may belong to `Oct4`"),
        (GENES, "time,Oct4,,,Sept7\n1,1,,3,4\n", "csv:2:4: .* may belong to `Oct4`"),
        (GENES, "time;Oct4;\n1;1;2,5\n", "csv:2:3: .* has no header"),
        (GENES, "time,Oct4,Oct4.1\n1,1,2\n", "csv:1:3: .* a second column `Oct4`"),
        (GENES, "time,Oct4,Oct4 (2)\n1,1,2\n", "csv:1:3: .* replicate of `Oct4`"),
        (GENES, "time,Su,Oct4_rep1,Oct4_rep2\n1,1,2,3\n", "csv:1:4: .* replicate of `Oct4`"),
        (GENES, "time,Su,Oct4...3,Oct4...4\n1,1,2,3\n", "csv:1:4: .* replicate of `Oct4`"),
        (GENES, "time,Oct4,,Time (h),Sept7\n1,1,,0.5,2\n", "csv:1:4: .* a second table"),
        (GENES, "time,Oct4,Time,OCT4\n1,1,0.5,2\n", "csv:1:3: .* a second table"),
        (GENES, "time,Oct4,treatment\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,Strain\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,Dose (uM)\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,dose\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,groups\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,DrugDose\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,cell line\n1,1,1\n1,2,2\n", "csv:3:3: .* the rows differ"),
        (GENES, "time,Oct4,drug,drug_dose\n1,1,a,1\n1,2,a,2\n", "differ in `drug_dose`"),
        (GENES, "time,Oct4,n\n1,1,12\n", "csv:1:3: .* could be `N`, or a count"),
        (GENES, "time,Oct4,Su(Hw)\n1,1,2\n", "csv:1:3: .* could be `Su`"),
        (GENES, "time,Oct4,Su(s)\n1,1,2\n", "csv:1:3: .* could be `Su`"),
        (GENES, "time,Oct4,Sept7 / Gapdh\n1,1,2\n", "csv:1:3: .* could be `Sept7`"),
        (GENES, "time,Oct4,07/09/2024\n1,1,2\n", "could be `Sept7`, which a spreadsheet turns"),
        (GENES, "time,Oct4,45542\n1,1,2\n", "could be `Sept7`, which a spreadsheet turns"),
        (START, "time,id,type,hb\n0,0,c,1\n1,0,c,2\n", "csv:3:1: .* differ in `time`"),
        (START, "time,hb\nmin,nM\n0,1\n", "units belong in the header"),
        (MATRIX, "hb,Kr\n1,2\n3,4\n", "csv:2:1: error: the rows have no names"),
        (START, "hpf,hb\n0,1\n1,2\n", "csv:3:1: .* differ in `hpf`"),
        (TWO_TYPES, "type,hb\nc,1\nD,2\n", "csv:3:1: .* has the type `d`"),
        (TWO_TYPES, "hb,cell_type\n1,d\n", "csv:2:2: .* has the type `d`"),
        (TWO_TYPES, "type,hb\nc,1\ndd,2\n", "csv:3:1: .* differ in `type`"),
        (EDGES, "from,to\n2,3\n2,1\n", "csv:3:2: .* start at 1"),
        (EDGES, "from,to\n0,0\n0,1\n", "joins a node to itself"),
        (INPUT, "hpf,x,b\n0,0,1\n1,1,2\n", "csv:1:1: .* `hpf` may be meant"),
        (INPUT, "x,b,when\n0,1,5\n1,2,5\n0.1,3,6\n0.9,4,6\n", "csv:1:3: .* `when` may be meant"),
    ],
)
def test_refused(model, table, words, load):
    with pytest.raises(devlang.ModelError, match=words):
        load(model, table)


def test_weights_that_disagree_are_refused(load):
    with pytest.raises(devlang.ModelError, match="csv:3:3: error: line 2 has the same"):
        load(DATA % 'weights "w.csv"', "time,x,hb\n1,0,5\n", "time,x,hb\n1,0,1\n1,0,4\n")


@pytest.mark.parametrize(
    ("table", "hb", "kr", "warned"),
    [
        ("hb,Kr / nM\n1,2\n", 1, 2, False),
        ('hb,Kr,note\n5.125,2,"1,2"\n', 5.125, 2, False),
        ("Kr,hb mean,hb (sd)\n2,1,7\n", 0, 2, True),
    ],
)
def test_read(table, hb, kr, warned, load):
    model = load(START, table)
    columns = model.simulate().final.columns
    assert (columns["hb"][0], columns["Kr"][0], bool(model.warnings)) == (hb, kr, warned)


def observed(model):
    return {name: column.values.tolist() for name, column in model.ir.fit.data[0].values.items()}


@pytest.mark.parametrize(
    "extra",
    ["replicate", "embryo", "sample", "group size", "Time", "Sept7 (stderr)", "Sept7 (std. dev.)", "Sept7 [95% CI]",
     "Sept7 / Oct4", "Oct4 (raw)", "Oct4_sd", "Su-1", "8-Sep", "Gapdh"],
)  # fmt: skip
def test_extra_columns_stay_out_of_data(extra, load):
    assert observed(load(GENES, f"time,Oct4,{extra}\n1,5,1\n1,6,2\n")) == {"Oct4": [5, 6]}


@pytest.mark.parametrize(
    "table",
    [
        *(
            f"time,Oct4,{name}\n1,5,7\n"
            for name in ("7-Sep", "Sep-07", "07. Sep", "2024-09-07", "Sept7 (fold change)", "Sept7 (n = 3)")
        ),
        *(f"time (after induction);4-Okt;SEPT7{unit}\n1;5;7\n" for unit in ("(nM)", " / µg ml⁻¹", " [copies/cell]")),
        ",time,Oct4,,Sept7,strain\n0,1,5,faint,7,wt\n",
        "time,Oct4,Sept7,,\n1,5,7,,0.71\n",
        "time,Oct4,Time,Sept7\n1,5,1,7\n",
    ],
)
def test_headers_that_leave_no_doubt(table, load):
    assert observed(load(GENES, table)) == {"Oct4": [5], "Sept7": [7]}


def test_dates_in_a_matrix(load):
    model = load('type c { state Oct4, Sept7 }; rule r: c ~> c { T = from "t.csv" }', ",4-Oct,7-Sep\n7-Sep,2,\n")
    assert {a: value for a, value in model.parameters().items() if ".T[" in a} == {"r.T[Sept7, Oct4]": 2}


def test_a_workbook_with_dates_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()

    def with_sheet(title, *rows):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return observed(devlang.loads(GENES.replace("csv", "xlsx"), tmp_path / "m.dvl"))

    with_sheet("wild", ["time", datetime.date(2024, 10, 4), datetime.date(2007, 9, 1)], [1, 5, 7])
    with_sheet("legend", ["time", "hours"], ["Oct4", "a gene"])
    with_sheet("log", ["time", "temperature"], [1, 25])
    assert with_sheet("start", ["Oct4"], [1]) == {"Oct4": [5], "Sept7": [7]}
    with pytest.raises(devlang.ModelError, match="the sheets `wild` and `mutant` could each be"):
        with_sheet("mutant", ["time", "Oct4"], [1, 0])


@pytest.mark.parametrize("table", ["time,id,type,hb\n9,4,c,1\n9.0,7,C,2\n", "type,stage,hb\nfront,1,1\nback,2,2\n"])
def test_a_start_table_of_one_time_and_type(table, load):
    assert load(START, table).simulate().final.columns["hb"].tolist() == [1, 2]


def test_other_profiles_are_not_times(load):
    model = load(INPUT, "x,b,tll,stage,min,max\n0,1,0,14,0,2\n1,2,0,14,1,3\n2,3,5,14,2,4\n3,4,5,14,3,5\n")
    assert model.simulate(columns=["b"]).final.columns["b"].tolist() == [1, 2]


def test_node_0_may_be_said_to_stand_alone(load):
    model = load(EDGES + "; rule r: c with c ~> c { hb' += count(c) }", "from,to\n1,2\n0,0\n")
    final = devlang.loads(model.text.replace("record at 0", "record at 1"), model.path).simulate().final
    assert final.columns["hb"] == pytest.approx([0, 1, 1])


def test_a_start_table_that_counts_nodes_from_one_is_refused(load):
    with pytest.raises(devlang.ModelError, match=r"w.csv:3:1: .* runs from 1 to 2"):
        load(TYPE + 'space graph("t.csv"); start { c from "w.csv" }', "from,to\n0,1\n", "index,hb\n1,5\n2,6\n")
