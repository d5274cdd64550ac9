import contextlib
import random

import pytest
from lark import Lark
from sharing_samples import SAMPLES, mutated, source_of

import devlang
from devlang.diagnostics import Source
from devlang.syntax.formatter import format_source
from devlang.syntax.parser import grammar_text, lex, parse
from devlang.syntax.tokens import TYPOGRAPHY

SOURCES = [source_of(path) for path in SAMPLES]


def test_the_grammar_has_no_conflicts():
    """In strict mode lark raises on a shift/reduce conflict and on terminals that collide."""
    assert Lark(grammar_text(), parser="lalr", lexer="basic", start=["start", "expr"], strict=True).rules


def test_the_lexer_agrees_with_larks():
    lark = Lark(grammar_text(), parser="lalr", lexer="basic")
    chance, texts = random.Random(0), [source.text for source in SOURCES]
    text = "\n".join(mutated(text, texts, chance) for text in texts * 3)
    expected = [token for token in lark.lex(text.translate(TYPOGRAPHY), dont_ignore=True) if token.type != "SPACES"]
    found, wanted = ([(t.type, t.value, t.start_pos, t.line, t.column) for t in side] for side in (lex(text), expected))
    assert found == wanted


@pytest.mark.parametrize("seed", range(4))
def test_mutated_models_check_or_get_a_located_fault(seed):
    chance, accepted = random.Random(seed), 0
    for _ in range(150):
        source = chance.choice(SOURCES)
        text = mutated(source.text, [other.text for other in SOURCES], chance)
        try:
            model = devlang.loads(text, source.path)
        except devlang.ModelError as error:
            assert all(fault.place and fault.cure and str(fault) for fault in error.diagnostics), text
            continue
        accepted += 1
        assert devlang.loads(format_source(Source(source.path, text)), source.path).ir == model.ir, text
    assert 15 < accepted < 135


DEEP = {
    "brackets": "(" * 2000 + "a" + ")" * 2000,
    "signs": "-" * 2000 + "a",
    "powers": "a^" * 2000 + "a",
    "calls": "exp(" * 2000 + "a" + ")" * 2000,
    "conditions": "if a then a else " * 2000 + "a",
    "subscripts": "a[" * 2000 + "a" + "]" * 2000,
}


@pytest.mark.parametrize("formula", DEEP.values(), ids=DEEP)
@pytest.mark.parametrize(
    "place",
    ["rule r: c ~> c { a' += @ }", "rule r: c ~> c { T[a, @] = 1 }", "network n { node a = @ }", "expect @"],
)
def test_deep_nesting_gives_no_traceback(place, formula):
    text = "type c { state a }\n" + place.replace("@", formula)
    assert not parse(Source("model.dvl", text)).faults
    with contextlib.suppress(devlang.ModelError):
        devlang.loads(text)


def test_text_pasted_from_a_paper():
    assert devlang.loads("param\u00a0k = −2 × 3 · 4 ÷ 8").parameters() == {"k": -3}
    with pytest.raises(devlang.ModelError, match=r"U\+221A, square root"):
        devlang.loads("param k = √2")
    with pytest.raises(devlang.ModelError, match=r"U\+00B2, superscript two"):
        devlang.loads("param a = 3, k = 2 * a²")


BNET = "targets, factors\n# a comment\na, b & !(c | a)\nb, (a | 1) & d\nc, !b\n"


def test_mutated_logical_models_load_or_get_a_fault(tmp_path):
    chance, loaded = random.Random(0), 0
    for _ in range(400):
        (tmp_path / "m.bnet").write_text(mutated(BNET, [BNET, SOURCES[0].text], chance), encoding="utf-8")
        with contextlib.suppress(devlang.ModelError):
            devlang.load(tmp_path / "m.bnet").network()
            loaded += 1
    assert 40 < loaded < 360


def test_mutated_models_that_check_also_run():
    chance, texts, ran = random.Random(0), [source.text for source in SOURCES], 0
    while ran < 12:
        source = chance.choice(SOURCES)
        with contextlib.suppress(devlang.ModelError):
            model = devlang.loads(mutated(source.text, texts, chance), source.path)
            assert model.simulate(backend="numpy", until=0.2).times[-1] <= 0.2
            ran += 1
