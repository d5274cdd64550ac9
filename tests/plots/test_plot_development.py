import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from picture_checks import AWKWARD, AWKWARD_MODEL, overlaps, painted, words
from PIL import Image, ImageChops

import devlang
from devlang.plots.development import OF_A_MODEL, OF_A_RUN
from devlang.plots.files import save_picture
from devlang.plots.saved import SavedRun
from devlang.plots.structure import Bound, circuit_diagram

SPACES = {
    "": "5 c", "space line": "5 c", "space ring": "5 c", "space line(0 .. 2)": "5 c", "space tree": "5 c",
    "space grid(3, 2)": "all c", "space grid(2, 2, 2)": "all c", "space hex(3, 2)": "all c",
    'space graph("edges.csv")': "all c", "space free(1)": "5 c within 2", "space free(2)": "5 c within 2",
    "space free(3)": "5 c within 2",
}  # fmt: skip


def in_space(space, folder):
    (folder / "edges.csv").write_text("from,to\n0,1\n1,2\n2,0\n2,3\n")
    text = f"""{space}
        type c {{ state a; decay = 1 }}
        start {{ {SPACES[space]} {{ a = 1 + index }} }}
        run {{ until = 1; record every 0.5 }}"""
    return devlang.loads(text, folder / "model.dvl")


@pytest.fixture(scope="module")
def blastoderm(examples):
    return devlang.load(examples / "blastoderm.dvl").simulate(backend="numpy")


@pytest.mark.parametrize("space", SPACES)
def test_a_tissue_in_every_space_has_a_shade_for_each_object(space, tmp_path):
    result = in_space(space, tmp_path).simulate(backend="numpy")
    canvas = painted(result, "tissue", frames=5)
    last = canvas.all_axes[0].collections[-1].get_facecolors()
    assert len(np.unique(last, axis=0)) == len(result.final.columns["id"])
    assert "time 1" in words(canvas) and not overlaps(canvas)
    canvas.film.show(0)
    assert "time 0" in words(canvas) and canvas.all_axes[0].collections[-1].get_facecolors().sum() < last.sum()


@pytest.mark.parametrize("kind", sorted({*OF_A_RUN, *OF_A_MODEL} - {"field"}))
def test_labels_do_not_overlap_and_given_axes_are_used(blastoderm, kind):
    canvas = painted(blastoderm, kind)
    assert not overlaps(canvas)
    assert canvas.all_axes[-1].get_xlabel() or not canvas.all_axes[-1].axison
    figure = Figure()
    ax, other = figure.subplots(2)
    assert blastoderm.plot(kind, ax=ax) is ax
    assert (ax.has_data() or ax.child_axes) and not other.has_data() and not figure.legends


def test_a_profile_is_the_trajectory_and_a_gene_keeps_its_colour(blastoderm):
    frame = blastoderm.at(60)
    every, [alone] = (painted(blastoderm, time=60, **options).all_axes[0].lines for options in ({}, {"show": "gt"}))
    assert np.array_equal(alone.get_xydata().T, [frame.columns["x"], frame.columns["gt"]])
    [course] = painted(blastoderm, "time", show="gt").all_axes[0].lines
    circuit = circuit_diagram(Bound(blastoderm.model, blastoderm.setup.p))
    colours = {
        *(to_hex(line.get_color()) for line in (every[2], alone, course)),
        circuit.colours[circuit.names.index("gt")],
    }
    assert len(colours) == 1 and len({line.get_color() for line in every}) == 4


def test_divisions_are_drawn_at_their_times(blastoderm):
    births = painted(blastoderm, "spacetime", show="hb").all_axes[0].lines[-1].get_ydata()
    assert set(births[~np.isnan(births)]) == {8, 17, 27, 39, 60}


def test_data_are_drawn_over_the_profile_of_their_own_variant(tmp_path):
    (tmp_path / "wild.csv").write_text("time,x,a\n0.7,0.25,3\n0.7,0.75,4\n")
    (tmp_path / "mutant.csv").write_text("time,x,a\n1,0.25,9\n")
    text = """space line(0 .. 1); type c { state a = 1 }; start { 2 c }; run { until = 1; record every 0.5 }
        variant v { c.decay = 1 }; fit { data "wild.csv"; data "mutant.csv" in v; free c.decay in 0 .. 2 }"""
    model = devlang.loads(text, tmp_path / "m.dvl")
    wild, mutant = painted(model), painted(model, variant="v")
    assert wild.all_axes[0].lines[-1].get_xydata().tolist() == [[0.25, 3], [0.75, 4]]
    assert "time 0.5 (data at 0.7)" in words(wild)
    assert mutant.all_axes[0].lines[-1].get_xydata().tolist() == [[0.25, 9]]


def test_the_lineage_is_the_events():
    text = """type stem; type nerve; type glia
        rule divide: stem -> stem, nerve { at 1, 2 }
        rule turn: nerve -> glia { when age >= 0.5 }
        rule die: glia -> nothing { at 2.2 }
        start { 1 stem }; run { until = 3 }"""
    canvas = painted(devlang.loads(text), "lineage")
    assert {"L0.0.0", "L0.0.1", "L0.1", "stem", "nerve", "glia", "death"} <= set(words(canvas))
    assert canvas.graph().nodes["L0.1"] == {"type": "glia", "born": 1, "ended": 2.2}


def test_terms_have_the_signs_that_their_form_shows():
    text = """space line; param k = -2; func fall(u) = 1 / (1 + u^2)
        type c { state a, b, p, q; let low = 1 - hill(p, 1, 2) }
        rule r: c with c ~> c { a' += fall(b) + k * q + sum(c.low); b' += sin(a) + p * q; p' += exp(-a) * (q - 1) }"""
    model = devlang.loads(text)
    names, _, _, links = circuit_diagram(Bound(model.ir, model.parameters()))
    found = {f"{names[k.source]}{'*' * k.between_cells} {k.sign} {names[k.target]}" for k in links}
    assert found == {"b - a", "q - a", "p* - a", "a ? b", "p + b", "q + b", "a ? p", "q + p"}


@pytest.mark.parametrize("kind", ["time", "profile", "spacetime", "tissue", "circuit"])
def test_awkward_names_stay_text(kind, tmp_path):
    save_picture(devlang.loads(AWKWARD_MODEL), tmp_path / "p.svg", kind)
    svg = (tmp_path / "p.svg").read_text()
    assert all(f">{name.replace('<', '&lt;').replace('>', '&gt;')}</text>" in svg for name in AWKWARD)
    assert "<script" not in svg


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_field_is_drawn_where_it_is_secreted(dimensions):
    text = f"""space free({", ".join(["0 .. 8", "0 .. 4", "0 .. 4"][:dimensions])})
        field m {{ D = 0.1; spacing = 1 }}; type c; rule r: c ~> c {{ m' += 1 }}
        start {{ 1 c {{ {"; ".join(["x = 6", "y = 1", "z = 2"][:dimensions])} }} }}; run {{ until = 1; record at 1 }}"""
    ax = painted(devlang.loads(text), backend="numpy").all_axes[0]
    if dimensions == 1:
        assert ax.lines[0].get_xdata()[ax.lines[0].get_ydata().argmax()] == 6
    else:
        row, column = np.unravel_index(ax.collections[0].get_array().argmax(), ax.collections[0].get_array().shape)
        assert ax.collections[0].get_coordinates()[row : row + 2, column : column + 2].mean((0, 1)).tolist() == [6, 1]


@pytest.mark.parametrize("space", ["space line", "space hex(3, 2)", "space grid(3, 2)", "space free(2)"])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_saved_trajectory_draws_as_its_run_does(space, suffix, tmp_path):
    model = in_space(space, tmp_path)
    result = model.simulate(backend="numpy")
    result.save(tmp_path / f"run{suffix}")
    assert SavedRun(tmp_path / f"run{suffix}").recording.space == model.ir.space.kind
    save_picture(result, tmp_path / "a.png", dpi=40)
    save_picture(SavedRun(tmp_path / f"run{suffix}", model), tmp_path / "b.png", dpi=40)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_a_saved_trajectory_may_have_been_through_a_spreadsheet(tmp_path):
    (tmp_path / "run.csv").write_text("Run 3\nTime;ID;Type;remark;'-a;lineage\n1;0;c;late;2,5;L0\n0;0;c;;1,5;L0\n")
    run = SavedRun(tmp_path / "run.csv").recording
    assert run.states == ["-a"] and [run.snapshot(k).columns["-a"].tolist() for k in (0, 1)] == [[1.5], [2.5]]


@pytest.mark.parametrize("kind", ["time", "counts", "profile", "spacetime", "tissue", "lineage"])
def test_a_population_that_dies_out(kind):
    text = """space line; type c { state a }; rule die: c -> nothing { at 1 }
        start { 2 c }; run { until = 2; record every 1 }"""
    assert any("time" in word for word in words(painted(devlang.loads(text), kind)))


@pytest.mark.parametrize(
    ("name", "kind", "options", "said"),
    [
        ("p.png", "tisue", {}, "did you mean `tissue`"),
        ("p.png", None, {"show": "hbb"}, "did you mean `hb`"),
        ("p.png", None, {"time": 500}, "from 0 to 110"),
        ("p.png", "counts", {"time": 5}, "no option `time`"),
        ("p.png", "tissue", {"section": 1}, "three dimensions"),
        ("p.png", "field", {}, "no diffusing field"),
        ("p.png", "counts", {"dpi": 1e6}, "dots per inch"),
        ("p.gif", "counts", {}, "does not move"),
        ("p.dot", "counts", {}, "not of a graph"),
        ("p.bmp", None, {}, "end it with"),
    ],
)
def test_a_wrong_call_names_the_cure_and_writes_nothing(blastoderm, tmp_path, name, kind, options, said):
    with pytest.raises(devlang.ModelError, match=said):
        save_picture(blastoderm, tmp_path / name, kind, **options)
    assert not list(tmp_path.iterdir())


def test_the_commands(cli, tmp_path):
    (tmp_path / "m.dvl").write_text(in_space("space hex(3, 2)", tmp_path).text)
    cli("run", "m.dvl", "-o", "run.csv", "--plot", "run.pdf")
    assert (tmp_path / "run.pdf").read_bytes().startswith(b"%PDF")
    cli("plot", "run.csv", "-o", "run.gif")
    with Image.open(tmp_path / "run.gif") as film:
        first = film.convert("RGB")
        film.seek(2)
        assert film.n_frames == 3 and ImageChops.difference(first, film.convert("RGB")).getbbox()
    cli("report", "m.dvl", "-o", "m.html")
    assert 'type="range"' in (tmp_path / "m.html").read_text(encoding="utf-8")
    (tmp_path / "bad.csv").write_text("time,id,type,a\n0,0,c,1\n1,0,c,one\n")
    assert "bad.csv:3:4: error" in cli("plot", "bad.csv", "-o", "p.png", status=1).stderr


def test_a_periodic_axis_is_painted_between_its_ends_and_around_them():
    text = "space free(0 .. 4 periodic)\ntype c { state a }\nstart { 1 c { x = 0.25 } }\nrun { until = 1 }"
    ax = painted(devlang.loads(text).simulate(backend="numpy"), "spacetime").all_axes[0]
    assert ax.get_xlim() == (0, 4)
    row = ax.images[0].get_array()[0]
    places = (np.arange(len(row)) + 0.5) * 4 / len(row)
    np.testing.assert_array_equal((row != 255).any(axis=1), (places < 0.75) | (places > 3.75))


def test_a_negative_rate_turns_a_connection_round():
    model = devlang.loads("""space line
        type c { state s, a, b, both }
        rule early: c ~> c { during 0 .. 1; T[a, s] = 1; R = {a: -1, b: -1, both: -1} }
        rule late: c ~> c { during 1 .. 2; R = {both: 1} }
        rule sense: c with c ~> c { T[b, c.s] = -1; T[both, c.s] = 1 }""")
    diagram = circuit_diagram(Bound(model.ir, model.parameters()))
    assert {diagram.names[link.target]: link.sign for link in diagram.links} == {"a": "-", "b": "+", "both": "?"}
