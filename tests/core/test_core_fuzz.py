"""Whatever `check` accepts runs on both targets and they agree, or ends in a clean `ModelError`."""

import random
import re
import warnings

import pandas as pd
import pytest
from core_support import THOROUGH, assert_tables_agree, seeds
from test_core_closed_forms import CASES
from test_core_files import SPACES

import devlang

CORPUS = [text for text, _, files, _ in CASES.values() if not files and "1200" not in text]
CORPUS += [text for name, text in SPACES.items() if name not in ("graph", "stiff")] * 8
OTHER_SPACES = [
    "", "line", "ring", "line(0 .. 3)", "tree", "grid(3, 2)", "grid(2, 2, periodic)", "grid(1, 1, 2, periodic)",
    "hex(2, 2, periodic)", "free(1)", "free(3)", "free(0 .. 5 periodic, 0 .. 2)",
]  # fmt: skip
# In these, N is a number, V a value, S a state, C a type, E an expression and B a condition.
NUMBERS = ["0", "1", "2", "3", "0.5", "0.37", "1.3", "-1", "20", "1e-3"]
VALUES = ["S", "S", "S", "N", "N", "time", "age", "generation", "index", "x", "y", "pi"]
EXPRESSIONS = [
    "V", "V", "(E + E)", "(E - E)", "E * E", "E / E", "-E", "V^N", "N^V", "(B)", "(if B then E else E)", "min(E, E)",
    "max(E, E, N)", "abs(E)", "floor(E)", "mod(E, N)", "step(E)", "sqrt(E)", "log(E)", "exp(-V)", "sin(E)", "tanh(E)",
    "atan2(E, E)", "hill(E, N, N)", "hill(V, V, V)", "logistic(E)", "sqrt_sigmoid(E)", "sum(C.S)", "mean(C.S * E)",
    "count(C)", "max(C.S - V)", "min(C.S via left)", "count(C.S > E)", "count(all C)", "mean(all C.S)",
    "max(all C.age)",
    "sum(distance * C.S)", "sum(C.S * mean(all C.S))", "uniform(N, E)", "normal(E, N)", "exponential(E)", "delay(S, N)",
]  # fmt: skip
CONDITIONS = ["E > E", "E <= N", "V > N", "V >= V", "N < V < E", "E == N", "V != V", "B and B", "B or B", "not B"]
IN_RULES = [
    "when B", "when B", "strength = E", "hazard = E", "at N", "every N", "during N .. N", "S' += E", "S' += E",
    "S := E",
    "S := E", "x' += E", "x := E", "age := E", "T[S, S] = N", "T[S, C.S] = N", "T[S, S*S] = N", "h[S] = N", "R = N",
    "U = N", "U[S] = N", "D = N", "g = binding", "g = step", "g = tanh", "let w = E", "gap = N", "axis = (E, E)",
]  # fmt: skip
IN_TYPES = ["let w = E", "input w = E", "state w = N", "decay = N", "tau[S] = N", "mobility = N"]
IN_RUNS = ["tick = N", "method = heun; step = 0.05", "method = euler; step = 0.1", "max_step = N", "stop when B"]
DECLARATIONS = [
    "rule R: C ~> C { S' += E }", "rule R: C with C ~> C { S' += E; when B }", "rule R: C -> C { every N; S := E }",
    "rule R: C -> C, C { hazard = N; when B }", "rule R: C -> nothing { when B }",
    "rule R: C with C -> C { at N; S := E }",
    "rule R: C -> C, [C] { at N }", "rule R: C ~> C { strength = E }", "type sub is C { state w = N }",
    "coupling contact = E within N", "coupling contact: C with C = C.S + V within N", "measure M = sum(C.S * C.age)",
    "measure M = E", "force R: C with C { push = E * distance; within N }",
    "force R: C with C { energy = hill(distance, N, N) * V; within N }",
    "variant v { clamp S = E where B }", "variant v { clamp S = N during N .. N }", "variant v { knockout S }",
]  # fmt: skip
MOST_PAUSES = 150


def mutated(text, chance):
    types = re.findall(r"type (\w+)", text)
    states = [name for name in ("a", "b", "p", "q", "w") if re.search(rf"\b{name}\b", text)] or ["a"]

    def fill(form, depth=0):
        choices = {
            "N": NUMBERS, "V": VALUES, "S": states, "C": types or ["c"],
            "E": EXPRESSIONS if depth < 2 else ["V"], "B": CONDITIONS if depth < 2 else ["V > N"],
        }  # fmt: skip
        return re.sub(r"\b[NVSCEB]\b", lambda hole: fill(chance.choice(choices[hole[0]]), depth + 1), form)

    def change(pattern, forms):
        found = list(re.finditer(pattern, text))
        if not found:
            return text
        match = chance.choice(found)
        return text[: match.start()] + fill(chance.choice(forms)).replace("@", match[0]) + text[match.end() :]

    def respaced():
        space = chance.choice(OTHER_SPACES)
        moved = f"space {space}\n" * bool(space) + re.sub(r"^space .*\n", "", text)
        if space.startswith(("grid", "hex")):
            return re.sub(r"start \{ \d+ ", "start { all ", moved)
        return moved + "\ncoupling contact = 1 within 1.1" * (space.startswith("free") and "coupling" not in text)

    return chance.choice(
        [
            lambda: change(r"(?<![\w.])\d+(\.\d+)?(?![\w.])", ["N", "E"]),
            lambda: change(r"(?<=\+= )\w+|(?<=:= )\w+", ["E", "E + @"]),
            lambda: change(r"rule [^{]*\{", [f"@ {form};" for form in IN_RULES]),
            lambda: change(r"rule [^{]*\{", [f"@ {form};" for form in IN_RULES]),
            lambda: change(r"type \w+ \{", [f"@ {form};" for form in IN_TYPES]),
            lambda: change(r"run \{", [f"@ {form};" for form in IN_RUNS]),
            lambda: change(r"(?<=start \{ )\d+", ["0", "2", "20", "20"]),
            lambda: change(r"(?<=[;{]) (?!until|max_pop|\d|all )[^;{}\n]+;|\nrule [^\n]+", [""]),
            lambda: text + "\n" + fill(chance.choice(DECLARATIONS).replace("R:", f"r{chance.randrange(999)}:")),
            lambda: text + "\n" + fill(chance.choice(DECLARATIONS).replace("R:", f"r{chance.randrange(999)}:")),
            respaced,
        ]
    )()


def accepted_mutant(seed):
    """Up to eight mutations, each kept if the checker accepts it."""
    chance = random.Random(seed)
    model = devlang.loads(chance.choice(CORPUS).replace("run {", "run { max_population = 300;"))
    for _ in range(chance.randint(1, 8)):
        for _ in range(10):
            try:
                model = devlang.loads(mutated(model.text, chance))
                break
            except devlang.ModelError as error:
                assert "__ANON" not in str(error)
    return model


class TooLong(Exception):
    pass


def outcome(model, backend):
    """The result, or the `ModelError`."""
    pauses = iter(range(MOST_PAUSES))

    def progress(*_):
        if next(pauses, None) is None:
            raise TooLong

    variant = "v" if "variant v" in model.text else None
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            return model.simulate(backend=backend, variant=variant, rtol=1e-9, atol=1e-11, progress=progress)
        except devlang.ModelError as error:
            assert all(diagnostic.cure for diagnostic in error.diagnostics), error
            return error


def assert_targets_agree(model, both):
    assert "Γ" in model.equations() or "rule" not in model.text
    assert "\\end{document}" in model.equations("latex")
    try:
        plain = outcome(model, "numpy")
        fast = outcome(model, "numba") if both else plain
    except TooLong:
        pytest.skip("the mutant is valid, but has too much to do")
    if isinstance(plain, Exception) or isinstance(fast, Exception):
        assert type(plain) is type(fast), (plain, fast)
        return
    compile(model.compile("numba"), "sim.py", "exec")
    assert_tables_agree(plain.events, fast.events, 1e-4)
    assert_tables_agree(plain.to_pandas(), fast.to_pandas(), 1e-4)
    assert_tables_agree(plain.measures, fast.measures, 1e-4)


@pytest.mark.parametrize("seed", seeds(24))
def test_accepted_mutants_run(seed):
    model = accepted_mutant(seed)
    print(model.text)
    assert_targets_agree(model, both=bool(THOROUGH) or seed % 4 == 0)


def assert_alike(first, second, tolerance):
    if isinstance(first, Exception) or isinstance(second, Exception):
        assert type(first) is type(second), (first, second)
    else:
        assert_tables_agree(first.events, second.events, tolerance)
        assert_tables_agree(*(pd.DataFrame(result.final.columns) for result in (first, second)), tolerance)


def assert_clocks_and_records_do_not_matter(model):
    """With twenty objects, which have their own clocks unless something couples them."""
    text = re.sub(r"(?<=start \{ )\d+", "20", re.sub(r"record every [\d.]+", "", model.text))
    kind = re.search(r"start \{ \w+ (\w+)", text)[1]
    idle = f"\nparam none = 0\nrule idle: {kind} -> nothing {{ when none * mean(all {kind}.age) > 1 }}"
    others = [text + idle, text.replace("run {", "run { record every 0.77;")]
    try:
        models = [devlang.loads(each) for each in (text, *others)]
        plain, coupled, sparse = (outcome(each, "numpy") for each in models)
    except devlang.ModelError, TooLong:
        pytest.skip("the mutant has no room for twenty objects, or too much to do")
    assert_alike(plain, sparse, 1e-9)
    assert_alike(plain, coupled, 1e-4)


@pytest.mark.parametrize("seed", seeds(12))
def test_mutants_do_not_depend_on_clocks_or_records(seed):
    model = accepted_mutant(50000 + seed)
    print(model.text)
    assert_clocks_and_records_do_not_matter(model)
