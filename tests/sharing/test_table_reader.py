import numpy as np
import openpyxl
import pytest

import devlang
from devlang.check import table_files
from devlang.check.tables import read_table

CLEAN = "time,hb,Kr\n0,1.5,-2\n10.5,,1234.25\n"
EXPECTED = {"time": [0, 10.5], "hb": [1.5, np.nan], "Kr": [-2, 1234.25]}
ROWS = [["time", "hb", "Kr"], [0, 1.5, -2], [10.5, None, 1234.25]]


def read(path, wanted=("time", "hb", "Kr")):
    table = read_table(path, wanted)
    return {name: table.numbers(name).tolist() for name in table.columns}


@pytest.fixture
def file(tmp_path):
    def written(text):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "t.csv"

    return written


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """A large file is first tried with pyarrow, and must read as a small one does."""
    if request.param == "large":
        monkeypatch.setattr(table_files, "_LARGE", 0)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("time,hb,Kr", " Time ,HB,kr\u00a0"),
        CLEAN.replace("time,hb,Kr", "time (min),hb [a.u.],`Kr`"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("-", "−").replace(",,", ",NA,").rstrip(),
        CLEAN.replace("1234.25", '"1,234.25"'),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        "Levels of hb and Kr by time \n\n" + CLEAN,
        "sep=,\n# time,hb,Kr\n" + CLEAN + "# the end\n",
        "# " + CLEAN,
        CLEAN.replace("1.5", "１．５"),
        "embryo,time,hb,Kr\n#1,0,1.5,-2\n#a,5,5,5\n#2,10.5,,1234.25\n",
        "embryo,time,hb,Kr\n1,0,1.5,-2\n#2,5,5,5\n3,10.5,,1234.25\n",
        ",,,,\n,,time,hb,Kr\n,,0,1.5,-2\n,,10.5,,1234.25\n",
        ',Kr,note,time,hb\n0,-2,"a, b\nc",0,1.5\n1,1234.25,,10.5\n',
        "time  hb   Kr\n0     1.5  -2\n10.5  NA   1234.25 \n",
        "```\n| time | hb | Kr |\n|---|---|---|\n| 0 | 1.5 | -2 |\n| 10.5 | | 1234.25 |\n```\n",
    ],
)
def test_a_table_as_people_save_it(file, text):
    np.testing.assert_equal(read(file(text)), EXPECTED)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("time,hb\n0,1\n#DIV/0!,2\n", r"t.csv:3:1: error: `#DIV/0!` in column `time` is not a number"),
        ("Title\n\ntime,hb\n0,1\n1,about 2\n", r"t.csv:5:2: error: `about 2`"),
        (",time,hb\n,0,1\n,1,inf\n", r"t.csv:3:3: error: `inf` is not a finite"),
        ('time,hb\n0,"1,234"\n', r"t.csv:2:2: error: .* thousands or decimals"),
        ("time;hb\n0.5;1,234\n", r"t.csv:2:2: error: .* thousands or decimals"),
        ("time;hb\n0,5;7\n1;1.234\n", r"t.csv:3:2: error: .* thousands or decimals"),
        ("time,hb\n0,1,5\n", r"t.csv:2:3: error: this row has more cells"),
        ("time hb Kr\n0 1 \n", r"t.csv:2:1: error: this row has fewer cells"),
        ('time,hb,note\n0,1,"oops\n1,2,\n', r"t.csv:2:3: error: the quote"),
        ("time,hb,hb\n0,1,2\n", r"t.csv:1:3: error: the column `hb` is given twice"),
        ("time,hb\nmin,a.u.\n0,1\n", r"t.csv:2:1: (.|\n)*units belong in the header"),
        ("time,hb\n0,1.5 × 103\n", r"t.csv:2:2: (.|\n)*as in `1.5e-3`"),
        ("time,hb\n0,10−3\n", r"t.csv:2:2: (.|\n)*as in `1.5e-3`"),
        ("time,hb\n0,1_2\n", r"t.csv:2:2: error: `1_2`"),
        ("time,hb,,Kr\n0,1,2,3\n", r"t.csv:2:3: error: this number has no header"),
        ("time,hb\n", "no rows"),
        ("\n", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_what_is_doubtful_is_reported_at_its_cell(file, text, fault):
    with pytest.raises(devlang.ModelError, match=fault):
        read(file(text))


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        ("hb\n1,5\n2\n", ["hb"], {"hb": [1.5, 2]}),
        ("time\thb\n0,5\t1,234\n", ["hb"], {"hb": [1.234]}),
        (
            "hb\n0·05\n1.5 × 10−3\n2×10⁻²\n3 x 10^2\n10³\n0.000\u20095\n",
            ["hb"],
            {"hb": [0.05, 0.0015, 0.02, 300, 1000, 0.0005]},
        ),
        ("a,A\n1,2\n", ["A", "a"], {"a": [1], "A": [2]}),
        ("hb (sd),hb\n1,2\n", ["hb"], {"hb": [2]}),
        ("Su(H),Su\n1,2\n", ["Su", "Su(H)"], {"Su(H)": [1], "Su": [2]}),
    ],
)
def test_close_calls(file, text, wanted, expected):
    assert read(file(text), wanted) == expected


@pytest.mark.parametrize("blank_row", ["", "\n"])
def test_a_large_table_reads_back_exactly(file, blank_row):
    values = np.random.default_rng(0).normal(size=(40_000, 3))
    text = "time,hb,Kr\n" + blank_row + "".join(f"{a!r},{b!r},{c!r}\n" for a, b, c in values.tolist())
    table = read_table(file(text), ["time", "hb", "Kr"])
    assert bool(table.plain) != bool(blank_row)
    assert np.array_equal([table.numbers(name) for name in table.columns], values.T)
    assert (table.lines[-1], table.texts("Kr")[-1]) == (text.count("\n"), repr(values[-1, 2].item()))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def test_workbooks(tmp_path):
    np.testing.assert_equal(read(workbook(tmp_path, notes=[["About"]], data=[["Title"], [], *ROWS])), EXPECTED)
    with pytest.raises(devlang.ModelError, match="the sheets `one` and `two` could each be"):
        read(workbook(tmp_path, one=ROWS, two=ROWS))
    with pytest.raises(devlang.ModelError, match=r"t.xlsx:4:2: (.|\n)*formulas are calculated"):
        read(workbook(tmp_path, data=[*ROWS, [11, "=B2*2", 0]]))
    (tmp_path / "t.xlsx").write_bytes((tmp_path / "t.xlsx").read_bytes()[:500])
    with pytest.raises(devlang.ModelError, match="not a whole Excel workbook"):
        read(tmp_path / "t.xlsx")


def connections(path):
    model = devlang.loads(f'type c {{ state hb, Kr }}\nrule r: c ~> c {{ T = from "{path.as_posix()}" }}')
    return {address: value for address, value in model.parameters().items() if ".T[" in address}


@pytest.mark.parametrize(
    "text",
    [
        ",hb,Kr\nhb,1.5,\nKr,-2,3\n",
        "Weights\n\nTarget;KR;HB\nkr;3;-2\nhb;;1,5\n",
        "hb,Kr,target,remarks\n1.5,,hb,checked\n-2,3,Kr,\n",
        ",target,hb,Kr\n0,hb,1.5,\n1,Kr,-2,3\n",
        ",,,\n,,hb,Kr\n,hb,1.5,\n,Kr,-2,3\n",
    ],
)
def test_matrix_forms(file, text):
    assert connections(file(text)) == {"r.T[hb, hb]": 1.5, "r.T[Kr, hb]": -2, "r.T[Kr, Kr]": 3}


def test_matrix_with_products_and_faults(file):
    assert connections(file(",hb*Kr\nhb,2\n")) == {"r.T[hb, hb*Kr]": 2}
    with pytest.raises(devlang.ModelError, match=r"t.csv:3:1: error: 'Total' is not a target"):
        connections(file(",hb\nhb,1\nTotal,1\n"))
    with pytest.raises(devlang.ModelError, match="did you mean `Kr`"):
        connections(file(",hb,Krr\nhb,1,2\n"))
