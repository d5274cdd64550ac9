"""A division that comes out whole on paper does so in a run, or `floor` and `==` would be off by one."""

import math
from fractions import Fraction

import pytest

import devlang

FORMULAS = {
    "floor((index - 1) / 3)": lambda i: (i - 1) // 3,
    "floor((index - 5) / 49)": lambda i: (i - 5) // 49,
    "floor((seen - 2) / 6)": lambda i: (i - 2) // 6,
    "floor(third)": lambda i: (i - 4) // 3,
    "mod((index - 1) / 7, 1) == 0": lambda i: i % 7 == 1,
    "(index - 1) / 3 >= 1": lambda i: i >= 4,
    "floor(index / 24.5)": lambda i: math.floor(i / Fraction(49, 2)),
    "floor((index - 3) * 0.1)": lambda i: (i - 3) // 10 if i >= 3 else -1,
}


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_whole_quotients_are_whole(backend):
    names = [f"a{k}" for k in range(len(FORMULAS))]
    model = devlang.loads(f"""space line
        type c {{ state seen, {", ".join(names)}; let third = (index - 4) / 3 }}
        rule r: c ~> c {{ {"; ".join(f"{name}' += {formula}" for name, formula in zip(names, FORMULAS, strict=True))} }}
        start {{ 2000 c {{ seen = index }} }}
        run {{ until = 1; record at 1 }}""")
    found = model.simulate(backend=backend).final.columns
    wrong = {
        formula: [i for i in range(2000) if round(found[name][i]) != exact(i)][:3]
        for name, (formula, exact) in zip(names, FORMULAS.items(), strict=True)
    }
    assert not any(wrong.values()), wrong


def test_equations_show_a_quotient_as_it_is_computed():
    model = devlang.loads("type c { state a }\nrule r: c ~> c { a' += floor((a - 1) / 3) }")
    assert "d a/dt = floor((a - 1) / 3)" in model.equations()
