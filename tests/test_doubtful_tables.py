"""A table that could be read in two ways is refused, and one that only looks so is read."""

import pytest

import devlang

TYPE = "type c { state hb, Kr }; run { until = 1; record at 0 }\n"
START = TYPE + 'start { c from "t.csv" }\n'
DATA = TYPE + 'space line; start { 2 c }; fit { data "t.csv" %s }'
INPUT = 'space line; type c { state a; input b from "t.csv" }; start { 2 c }; run { until = 1 }'
EDGES = TYPE + 'space graph("t.csv"); start { all c }'
MATRIX = TYPE + 'rule r: c ~> c { T = from "t.csv" }; start { 1 c }'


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
