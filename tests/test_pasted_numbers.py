"""A number pasted from print is read as it was meant, or refused."""

import pytest

import devlang


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("1.5 × 10−3", "multiplication sign"),
        ("1.5×10-3", "multiplication sign"),
        ("6.02 × 1023", "multiplication sign"),
        ("1.5·10−3", "middle dot"),
        ("1.5 * 10−3", "minus sign"),
        ("0·05", "middle dot"),
        ("0 · 05", "middle dot"),
        ("2⋅5", "dot operator"),
        ("10–20", "en dash"),
        ("1\u2009000", "thin space"),
        ("min(1,000)", "comma"),
        ("2×10⁻³", "superscript minus"),
    ],
)
def test_refused(text, named):
    with pytest.raises(devlang.ModelError) as caught:
        devlang.loads(f"param k = {text}")
    [fault] = caught.value.diagnostics
    assert named in fault.message


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.5 × 10^−3", 0.0015), ("2·10^3", 2000), ("1.5e−3", 0.0015), ("2 × 100", 200), ("2·0.5", 1), ("2 · 5", 10),
        ("a2·5", 15), ("10 − 3", 7), ("110−3", 107), ("2*10-3", 17), ("min(1,0.5)", 0.5), ("1 # 0·05", 1),
    ],
)  # fmt: skip
def test_read(text, value):
    assert devlang.loads(f"param a2 = 3, k = {text}").parameters()["k"] == pytest.approx(value)


def test_on_the_command_line(cli, tmp_path):
    (tmp_path / "m.dvl").write_text("param k = 1")
    assert "decimal" in cli("equations", "m.dvl", "--set", "k=0·05", status=2).stderr
