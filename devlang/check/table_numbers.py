"""Numbers as people type them in a table's cells, or paste them from print."""

import math
import re
from collections.abc import Sequence

MISSING = frozenset({"", "na", "nan", "n/a", "#n/a"})
SIGN = "[-+−–]?"
NUMBER_LIKE = re.compile(rf"{SIGN}[.,]?\d[\d.,·]*([eE]{SIGN}\d+)?")
_EITHER_MARK = re.compile(rf"{SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u2009\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_THIN_SPACE = re.compile(r"(?<=[.,]\d{3})(?:[\u2009\u202f]\d{3})*[\u2009\u202f]\d{1,3}$")
_SUPERSCRIPT = re.compile("[⁻⁺]?[⁰¹²³⁴-⁹]+$")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_ASCII = _FULL_WIDTH | dict.fromkeys(map(ord, "−–‐‑"), ord("-"))
_LOWERED = str.maketrans("⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹", "-+0123456789")
_POWER_OF_TEN = re.compile(r"(.+?)\s*[×xX*·⋅]\s*10(?:\^|(?=[-+]))([-+]?\d+)|([-+]?)10\^([-+]?\d+)")
# `2·103` may have been 2·10³.
_RAISED_POINT = re.compile(r"(?<=\d)[·⋅](?!10[1-9]$)(?=\d)")


def typed_number(text: str) -> float:
    """A missing value, or a number with any usual marks. Raises `ValueError` for anything else."""
    if text.lower() in MISSING:
        return math.nan
    if "_" in text:
        raise ValueError(text)
    plain = _SUPERSCRIPT.sub(lambda raised: "^" + raised[0].translate(_LOWERED), text.translate(_ASCII))
    exponent = ""
    if power := _POWER_OF_TEN.fullmatch(plain):
        plain, exponent = power[1] or f"{power[3]}1", f"e{power[2] or power[4]}"
    if (grouped := _GROUPED.fullmatch(plain)) and not _EITHER_MARK.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    plain = _THIN_SPACE.sub(lambda digits: "".join(digits[0].split()), _RAISED_POINT.sub(".", plain))
    return float(plain.replace(",", ".") + exponent)


def same_value(first: str, second: str) -> bool:
    """`1` is `1.0`."""
    try:
        return first == second or typed_number(first) == typed_number(second)
    except ValueError:
        return False


def doubtful_marks(columns: Sequence[str], used: Sequence[str], separator: str) -> str:
    """The marks that could mean thousands in `1,234` or `1.234`, going by the table's other numbers.

    Each column is one text, with a NUL before each cell.
    """
    if not any("," in column for column in columns):
        return ""
    comma, point = (
        re.compile(rf"\0 *(?!{_EITHER_MARK.pattern} *(\0|$)){number} *(\0|$)").search
        for number in (rf"{SIGN}[\d.]*,\d+([eE][-+]?\d+)?", rf"{SIGN}[\d,]*\.\d+([eE][-+]?\d+)?")
    )
    points = any(map(point, columns))
    # Between commas or in a workbook, a remark such as "1,2" says nothing of how numbers are written.
    commas = any(map(comma, used if separator in (",", "") else columns)) or (separator == ";" and not points)
    return "," * (points or not commas) + "." * commas
