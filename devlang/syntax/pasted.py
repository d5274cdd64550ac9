"""Numbers that lose their meaning when they are pasted from print, and would pass for arithmetic."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from lark import Token

from devlang.diagnostics import Diagnostic, Source, Span

_GAP = r"[^\S\n]*"
_TIMES = "[×·⋅∗]"
_END = r"(?![\d^]|\.\d)"
_POWER = "write a power of ten as in `1.5e-3` or `1.5 * 10^3`; for arithmetic, type `*` and `-`"
_POINT = "write `.` for a decimal point, or `*` for a product"
# Each form starts at a number, and its first group is the character in doubt.
_FORMS = [
    (re.compile(rf"(?<!\d){form}"), doubt, cure)
    for form, doubt, cure in (
        (
            rf"[\d.]++{_GAP}({_TIMES}){_GAP}10({_GAP}[-−–‐‑+]{_GAP}\d+|[1-9]\d?){_END}",
            "may come before a power of ten that has lost its superscript",
            _POWER,
        ),
        (rf"10([−–‐‑])\d+{_END}", "may be the sign of an exponent that has lost its superscript", _POWER),
        (r"\d++([·⋅])(?!10\s*[\^⁰¹²³⁴-⁹⁻])\d++(?!\.\d)", "may be a decimal point or a product", _POINT),
        (rf"\d++{_GAP}([·⋅]){_GAP}0\d+", "may be a decimal point or a product", _POINT),
        (r"[\d.]++(–)\d+(\.\d+)?", "may mean a range or a difference", "write `..` for a range, or `-` to subtract"),
        (
            r"[\d.]++([,\u00a0\u2007\u2009\u200a\u202f\u200b])(?:(?<=,)0\d+|(?<!,)\d+)",
            "stands inside a number",
            "write a number with a decimal point and no other mark, as in `1000` or `0.05`",
        ),
    )
]


def doubtful_numbers(source: Source, tokens: Sequence[Token]) -> Iterator[Diagnostic]:
    """A fault for each such number among the tokens; comments, names and file names may hold anything."""
    text, end = source.text, 0
    if text.isascii() and ",0" not in text:
        return
    for start in (token.start_pos or 0 for token in tokens if token.type == "NUMBER"):
        for form, doubt, cure in _FORMS:
            if start >= end and (found := form.match(text, start)):
                mark, end = found[1], found.end()
                shown = f"`{mark}` " * mark.isprintable()
                named = f"the character {shown}(U+{ord(mark):04X}, {unicodedata.name(mark).lower()})"
                yield Diagnostic(Span(source, start, end), f"{named} {doubt}", cure)
