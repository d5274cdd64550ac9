"""What to say when a token does not fit: the usual slips by name, and otherwise what could stand there."""

import unicodedata

from lark import Token

from devlang.diagnostics import Diagnostic, Source, Span, listing, suggestion
from devlang.syntax import tokens as layout
from devlang.syntax.tree import RESERVED

_DESCRIPTIONS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a file name in double quotes",
    "ARROW": "`->` or `~>`",
    "_END": "the end of the line",
    "$END": "the end of the line",
    "_KEYED": "`{`",
}
_STATEMENTS = (
    "state", "input", "let", "when", "during", "every", "record", "stop", "within", "knockout", "clamp",
    "data", "free", "node",
)  # fmt: skip
_OPERATORS = {"+", "-", "*", "/", "^", "COMPARE", "and", "or", "(", "[", "."}
_STRAY_CURES = {
    "&": "write `and`",
    "!": "write `not`, or `!=` for unequal",
    "%": "write `mod(a, b)`; a comment starts with `#`",
    '"': 'close the file name with `"` on the same line',
    "`": "close the name with a second backtick on the same line",
    **dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "write a power with `^`, as in `a^2` or `10^-3`"),
    "√": "write `sqrt(…)`",
    "→": "write `->`",
    "—": "write `-`",
    "∼": "a continuous rule's arrow is `~>`",
    "~": "a continuous rule's arrow is `~>`",
    "\\": "a statement goes on by itself after an operator or a comma, and inside brackets",
}


def syntax_fault(source: Source, tokens: list[Token], position: int, expected: set[str]) -> Diagnostic:
    """The fault at `tokens[position]`, which is one past the last where the declaration ended too soon."""
    token, message, cure = _explain(tokens, position, expected)
    return Diagnostic(Span(source, token.start_pos or 0, token.end_pos or 0), message, cure)


def _explain(tokens: list[Token], position: int, expected: set[str]) -> tuple[Token, str, str]:
    opened: list[Token] = []
    for earlier in tokens[:position]:
        layout.track_brackets(opened, earlier)
    last = tokens[position - 1] if position else None
    token = tokens[position] if position < len(tokens) else None
    if token is not None and token.type == "STRAY":
        name = unicodedata.name(token, "control character").lower()
        cure = _STRAY_CURES.get(token, "remove it, or put the name that holds it in backticks")
        shown = f"`{token}` " * token.isprintable()
        return token, f"the character {shown}(U+{ord(token):04X}, {name}) means nothing here", cure
    if opened and layout.CLOSERS[opened[-1]] in expected and _leaves_open(opened[-1], last, token):
        closer = layout.CLOSERS[opened[-1]]
        return opened[-1], f"this `{opened[-1]}` is never closed", f"add the `{closer}` that ends it"
    if token is None or token.type == "_END":
        return last or tokens[0], "the statement ends too soon", f"expected {_describe(expected)} after this"
    if last is None and "NUMBER" not in expected:
        cure = suggestion(token, layout.DECLARATIONS, f"one starts with {listing(layout.DECLARATIONS, 'or', 20)}")
        return token, f"`{token}` does not start a declaration", _line_start_cure(token) or cure
    leads = last is not None and last.type == "NAME" and (position == 1 or tokens[position - 2] in ("\n", ";", "{"))
    if last and leads and token.type in ("NAME", "NUMBER") and (cure := suggestion(last, _STATEMENTS)):
        return last, f"`{last}` does not start a statement", cure
    cure = _slip(last, token, expected) or f"expected {_describe(expected)}"
    return token, "unexpected " + ("table row" if token.type == "_ROW" else f"`{token}`"), cure


def _leaves_open(bracket: Token, last: Token | None, token: Token | None) -> bool:
    if token is None:
        return True
    if layout.opens_block(bracket):
        return False
    on_later_line = last is not None and token.line != last.line and bracket != "{"
    return token in ("}", ";") or on_later_line


def _line_start_cure(token: Token) -> str:
    if token in ("+", "-", "*", "and", "or"):
        return "to go on over a line break, end the line before with the operator"
    return "a comment starts with `#`" if token == "/" else ""


def _slip(last: Token | None, token: Token, expected: set[str]) -> str:
    touching = last is not None and last.end_pos == token.start_pos
    if last in ("\n", ";", "{") and (cure := _line_start_cure(token)):
        return cure
    if token in RESERVED and "NAME" in expected:
        if token == "if" and "NUMBER" in expected:
            return "put `if … then … else …` in parentheses"
        return f"`{token}` is a reserved word; as a name it needs backticks"
    if last is not None and last.type == "NUMBER":
        if token.type == "NUMBER" and len(token.partition(".")[0]) == 3:
            return "write a number with no space inside it, and a comma or an operator between two numbers"
        if token in ("x", "X") and "^" in expected:
            return "write `*` to multiply, and a power of ten as in `1.5e-3`"
        if token == "." and touching:
            return f"a number needs a digit after its point: write `{last}.0`"
        if (
            token.type == "NAME" and (touching or ("^" in expected and not suggestion(token, expected)))
        ) or token == "(":
            return "write `*` to multiply; a name that starts with a digit needs backticks"
    if (
        touching
        and last is not None
        and (
            (last == "," and token.type == "NUMBER") or (last.type == "NUMBER" and token == "," and "," not in expected)
        )
    ):
        return "a number has a decimal point, as in `0.5`"
    if last in ("when", "during", "at", "every", "let") and "[" in expected and token.type != "LPAR":
        return f"`{last}` belongs to the rule, not to one of its outputs"
    if last == "*" and token == "*":
        return "write `^` for a power"
    if last == "'":
        return "a term is added with `+=`, as in `a' += 1`"
    if token == "+=":
        return "write `a' += …` for a rate, or `a := a + …` for a jump"
    if token == "=" and "COMPARE" in expected:
        return "write `==` to compare"
    if token == "-" and touching and "*" not in expected:
        return "a name with a hyphen needs backticks"
    if token == "|":
        return "write `or`; a table starts right after `=`"
    if token == "'" and "STRING" in expected:
        return "a file name stands in double quotes"
    if token.type == "NAME":
        return suggestion(token, (word for word in expected if word.islower()))
    return ""


def _describe(expected: set[str]) -> str:
    if {"NUMBER", "("} <= expected:
        return "a value"
    words = expected - _OPERATORS if "*" in expected else expected
    described = sorted({_DESCRIPTIONS.get(word, f"`{word}`") for word in words - {"_ROW"} if not word.startswith("__")})
    described += ["an operator"] * ("*" in expected)
    return " or ".join(filter(None, [", ".join(described[:-1]), *described[-1:]]))
