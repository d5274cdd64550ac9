"""Parse a file a declaration at a time, leaving out each statement that has a fault."""

import contextvars
import functools
import itertools
import re
import unicodedata
from importlib import resources
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lexer import Lexer
from lark.parsers.lalr_analysis import Shift

from devlang.cache import cache_folder
from devlang.diagnostics import Diagnostic, ModelError, Source, Span, fault
from devlang.syntax import tokens as layout
from devlang.syntax.messages import syntax_fault
from devlang.syntax.pasted import doubtful_numbers
from devlang.syntax.tree import RESERVED, Document, Node

MOST_BYTES = 20 * 10**6
MOST_FAULTS = 50

_KEPT = frozenset({"NAME", "NUMBER", "STRING", "ARROW", "COMPARE", "PLUS", "MINUS", "STAR", "SLASH"})
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!="}
# What follows a name, and never a keyword.
_AFTER_NAME = frozenset({"'", ":=", "=", "*=", "[", "."})

_source: contextvars.ContextVar[Source] = contextvars.ContextVar("source")


def grammar_text() -> str:
    return resources.files("devlang.grammars").joinpath("devlang.lark").read_text(encoding="utf-8")


def parse(source: Source) -> Document:
    """The tree of every statement that parses, and a fault for each of the others."""
    _source.set(source)
    lexed = lex(source.text)
    comments = tuple(span_of(token) for token in lexed if token.type == "COMMENT")
    nodes: list[Node] = []
    faults = [*itertools.islice(doubtful_numbers(source, lexed), MOST_FAULTS // 2)]
    lost: set[str] = set()
    for tokens in layout.declarations(lexed):
        while tokens and len(faults) < MOST_FAULTS:
            outcome = _parse_tokens(tokens, "start")
            if isinstance(outcome, Node):
                nodes.append(outcome)
                break
            position, expected = outcome
            problem = syntax_fault(source, tokens, position, expected)
            if not any(_covers(earlier, problem) for earlier in faults):
                faults.append(problem)
            begin, end = _statement_around(tokens, position)
            lost.update(token.strip("`") for token in tokens[begin:end])
            tokens = tokens[:begin] + tokens[end:]
    return Document(source, tuple(nodes), comments, tuple(faults), frozenset(lost))


def _covers(earlier: Diagnostic, later: Diagnostic) -> bool:
    first, second = earlier.place, later.place
    return isinstance(first, Span) and isinstance(second, Span) and first.start < second.start < first.end


def parse_expression(text: str, origin: str) -> Node:
    """An expression or address given outside a file; `origin` names where, as in `--set`."""
    source = Source(origin, text)
    _source.set(source)
    tokens = [token for group in layout.declarations(lex(text)) for token in group]
    if not tokens:
        raise fault(origin, "an expression is missing", "write a number, a name or a formula")
    for doubt in doubtful_numbers(source, tokens):
        raise ModelError(doubt)
    outcome = _parse_tokens(tokens, "expr")
    if isinstance(outcome, Node):
        return outcome
    problem = syntax_fault(source, tokens, *outcome)
    raise fault(problem.place, problem.message, problem.cure)


def lex(text: str) -> list[Token]:
    """Every token of a text, comments too. One pass of one pattern takes a third of the time of lark's lexer."""
    pattern, keywords = _terminals()
    tokens, line, line_start = [], 1, 0
    for match in pattern.finditer(text.translate(layout.TYPOGRAPHY)):
        kind = match.lastgroup or ""
        if kind != "SPACES":
            word, (start, end) = match[0], match.span()
            tokens.append(Token(keywords.get(word, kind), word, start, line, start - line_start + 1, end_pos=end))
            if kind == "NEWLINE":
                line, line_start = line + 1, end
    return tokens


@functools.cache
def _terminals() -> tuple[re.Pattern[str], dict[str, str]]:
    """The grammar's terminals as one pattern, the longest first; and the keywords, which it matches as names."""
    terminals = sorted(_lark().terminals, key=lambda terminal: (-terminal.priority, -terminal.pattern.max_width))
    keywords = {t.pattern.value: t.name for t in terminals if t.pattern.value.isalpha()}
    groups = [f"(?P<{t.name}>{t.pattern.to_regexp()})" for t in terminals if t.pattern.value not in keywords]
    return re.compile("|".join(groups)), keywords


def spelling_of(token: Token) -> str:
    """A number, keyword or mark in ASCII."""
    return _SPELLINGS.get(token, str(token))


def span_of(token: Token) -> Span:
    return Span(_source.get(), token.start_pos or 0, token.end_pos or 0)


class _NoLexer(Lexer):
    """Tokens come from `lex`, so lark need not spend a fifth of a first start on building and testing a lexer."""

    def __init__(self, settings: object) -> None:
        pass

    def lex(self, *state: Any) -> Any:
        raise NotImplementedError


@functools.cache
def _lark() -> Lark:
    return Lark(
        grammar_text(),
        parser="lalr",
        lexer=_NoLexer,
        start=["start", "expr"],
        keep_all_tokens=True,
        maybe_placeholders=False,
        transformer=_Builder(),
        cache=str(cache_folder() / "devlang.lark.cache"),
    )


class _Builder:
    """Makes a `Node` at each reduction."""

    def __default__(self, kind: str, children: list[Any], meta: object) -> Any:
        if kind.startswith("_"):
            return _Spliced(children)
        source = _source.get()
        nodes = [_leaf(child, source) if isinstance(child, Token) else child for child in children]
        kept = _cells(nodes) if kind == "row" else [n for n in nodes if n.kind.islower() or n.kind in _KEPT]
        return Node(str(kind), tuple(kept), "", source, nodes[0].start, nodes[-1].end)


class _Spliced:
    """The children of an underscored rule, which lark moves into the rule above."""

    def __init__(self, children: list[Any]) -> None:
        self.children = children


def _leaf(token: Token, source: Source) -> Node:
    start, end = token.start_pos or 0, token.end_pos or 0
    text = spelling_of(token)
    if token.type == "STRING":
        text = source.text[start + 1 : end - 1]
    elif token.type == "NAME":
        text = unicodedata.normalize("NFC", source.text[start:end].strip("`"))
    return Node(token.type, (), text, source, start, end)


def _cells(nodes: list[Node]) -> list[Node]:
    cells = []
    for before, node in itertools.pairwise(nodes):
        if node.kind != "BAR":
            cells.append(node)
        elif before.kind == "BAR":
            cells.append(Node("empty", (), "", node.source, before.end, node.start))
    return cells


def _parse_tokens(tokens: list[Token], start: str) -> Node | tuple[int, set[str]]:
    """The tree, or the position of the first token that does not fit, with what could stand there."""
    parser = _lark().parse_interactive("", start=start)
    state = parser.parser_state
    table = state.parse_conf.states
    stack = [*state.state_stack]
    for position, token in enumerate([*tokens, Token.new_borrow_pos("$END", "", tokens[-1])]):
        stack = [*state.state_stack] if len(state.state_stack) < 200 else state.state_stack
        if token.type != "NAME" and token.isalpha() and token not in RESERVED:
            following = tokens[position + 1] if position + 1 < len(tokens) else None
            if not _is_keyword(token, following, table, stack):
                token = Token.new_borrow_pos("NAME", token.value, token)
        try:
            result = parser.feed_token(token)
        except UnexpectedToken:
            kinds = (kind for kind in table[stack[-1]] if kind.isupper())
            return position, {_spelling(kind) for kind in kinds if _accepts(table, stack, kind)}
    return _leaf(result, _source.get()) if isinstance(result, Token) else result


def _is_keyword(token: Token, following: Token | None, table: Any, stack: list[Any]) -> bool:
    if not _accepts(table, stack, token.type):
        return False
    if not _accepts(table, stack, "NAME"):
        return True
    if token in ("from", "rule"):
        return following is not None and following.type in ("STRING", "NUMBER")
    return following not in _AFTER_NAME


def _accepts(table: Any, stack: list[Any], kind: str) -> bool:
    """Whether a terminal can be shifted. An LALR state alone lists too many, so play out its reductions."""
    states = stack[-200:]
    while kind in table[states[-1]]:
        action, rule = table[states[-1]][kind]
        if action is Shift or len(rule.expansion) >= len(states):
            return True
        del states[len(states) - len(rule.expansion) :]
        states.append(table[states[-1]][rule.origin.name][1])
        if kind == "$END" and len(states) == 2 and rule.origin.name in ("start", "expr"):
            return True
    return False


def _spelling(kind: str) -> str:
    """A keyword or mark as it is written; any other terminal by its name."""
    if kind.startswith(("_", "$")):
        return kind
    pattern = _lark().get_terminal(kind).pattern
    return pattern.value if pattern.type == "str" else re.sub(r"\W", "", kind)


def _statement_around(tokens: list[Token], position: int) -> tuple[int, int]:
    """The innermost statement that holds a token; the whole declaration if it is in no closed block."""
    opened: list[Token] = []
    begins = [0]
    for index, token in enumerate(tokens):
        in_block = bool(opened) and layout.opens_block(opened[-1])
        closes_block = token == "}" and next((o for o in reversed(opened) if o == "{"), token).type == "LBRACE"
        ends_statement = closes_block or (in_block and token.type == "_END")
        if index >= position and ends_statement and 0 < begins[-1] <= position and begins[-1] < index:
            return begins[-1], index
        if closes_block:
            begins.pop()
        elif ends_statement:
            begins[-1] = index + 1
        elif layout.opens_block(token):
            begins.append(index + 1)
        layout.track_brackets(opened, token)
    return 0, len(tokens)
