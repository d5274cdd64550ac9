"""Sets an expanded equation as plain text or as LaTeX. A model's names stay text in both."""

import unicodedata

import sympy

from devlang.equations import primitives as fn
from devlang.equations.expansion import reduction, term_parts
from devlang.equations.primitives import Expr

_SPECIAL = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "∞": r"\ensuremath{\infty}", "∇": r"\ensuremath{\nabla}",
    "²": r"\ensuremath{^2}",
}  # fmt: skip
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_LETTERS = {
    unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"
    ): name
    for name in f"{_GREEK} {_CAPITALS}".split()
}
_OPERATORS = {
    "more": (">", ">"), "at_least": (">=", r"\ge"),
    "less": ("<", "<"), "at_most": ("<=", r"\le"), "equal": ("==", "="), "unequal": ("!=", r"\ne"),
    "both": ("and", r"\wedge"), "either": ("or", r"\vee"),
}  # fmt: skip
_SPELT = {"minimum": "min", "maximum": "max", "arctan2": "atan2"}
_LOGIC, _TEST, _SUM, _PRODUCT, _POWER, _ATOM = range(6)


def latex_text(text: str) -> str:
    """Text that any LaTeX can set: what it has no letter for is given by its code point."""

    def safe(character: str) -> str:
        if character in _SPECIAL or character in _LETTERS:
            return _SPECIAL.get(character) or rf"\ensuremath{{\{_LETTERS[character]}}}"
        plain = character.isascii() or (character.isalpha() and ord(character) < 256 and character not in "ÐðÞþªºµ")
        return character if plain and character.isprintable() else f"[U+{ord(character):04X}]"

    return "".join(map(safe, text))


class Style:
    def __init__(self, latex: bool) -> None:
        self.latex = latex

    def words(self, text: str) -> str:
        if not self.latex or text in ("=", ":="):
            return text
        return rf"\text{{{latex_text(text)}}}" + r"\;" * (" " in text or text == "when")

    def formula(self, value: Expr, at_least: int = _LOGIC) -> str:
        text, binding = self._formula(sympy.S(value))
        return text if binding >= at_least else f"({text})"

    def _name(self, text: str) -> str:
        return rf"\text{{{latex_text(text)}}}" if self.latex else text

    def _symbol(self, symbol: Expr) -> str:
        name, of, other, rate = term_parts(symbol)
        if rate:
            return rf"\frac{{d\,{self._name(name)}}}{{dt}}" if self.latex else f"d {name}/dt"
        index = ", ".join(filter(None, [of, "j" * other]))
        if not index:
            return self._name(name)
        return f"{self._name(name)}_{{{self._name(index)}}}" if self.latex else f"{name}[{index}]"

    def _formula(self, value: Expr) -> tuple[str, int]:
        if value.is_Symbol:
            return self._symbol(value), _ATOM
        if value.is_Number:
            digits, _, exponent = f"{float(value):.10g}".partition("e")
            if exponent:
                return (rf"{digits} \times 10^{{{int(exponent)}}}" if self.latex else f"{digits}e{int(exponent)}"), _SUM
            return digits, _SUM if float(value) < 0 else _ATOM
        if value.is_Add:
            return self._sum(value), _SUM
        if value.is_Mul or (value.is_Pow and value.exp.is_negative):
            return self._product(value)
        if value.is_Pow or isinstance(value, fn.power):
            base, exponent = self.formula(value.args[0], _ATOM), value.args[1]
            return (
                f"{{{base}}}^{{{self.formula(exponent)}}}" if self.latex else f"{base}^{self.formula(exponent, _ATOM)}"
            ), _POWER
        return self._call(value)

    def _sum(self, value: Expr) -> str:
        def order(term: Expr) -> tuple[bool, bool, str]:
            """Synthesis first, decay after it, and constants last."""
            return term.is_Number, not term.atoms(sympy.Function), str(term.as_coeff_Mul()[1])

        first, *others = sorted(value.args, key=order)
        if len(others) == 1 and float(first.as_coeff_Mul()[0]) < 0 < float(others[0].as_coeff_Mul()[0]):
            first, others = others[0], [first]
        text = self.formula(first, _SUM)
        for term in others:
            negative = float(term.as_coeff_Mul()[0]) < 0
            text += f" {'-' if negative else '+'} {self.formula(-term if negative else term, _SUM)}"
        return text

    def _product(self, value: Expr) -> tuple[str, int]:
        coefficient, rest = value.as_coeff_Mul()
        coefficient, divisor = coefficient.as_numer_denom() if coefficient.is_Rational else (coefficient, 1)
        factors = sorted(sympy.Mul.make_args(rest), key=lambda factor: (not factor.is_Symbol, str(factor)))
        above = [abs(coefficient)] * (abs(float(coefficient)) != 1) + [
            f for f in factors if not (f.is_Pow and f.exp.is_negative)
        ]
        below = sympy.Mul(*(1 / f for f in factors if f.is_Pow and f.exp.is_negative))
        below = below * divisor if 1 in (below, divisor) else sympy.Mul(divisor, below, evaluate=False)
        times = r" \cdot " if self.latex else " * "
        text = times.join(self.formula(factor, _SUM if factor.is_Number else _PRODUCT) for factor in above) or "1"
        if below != 1 and self.latex:
            text = rf"\frac{{{text}}}{{{self.formula(below)}}}"
        elif below != 1:
            text += f" / {self.formula(below, _POWER)}"
        return (f"-{text}", _SUM) if float(coefficient) < 0 else (text, _PRODUCT)

    def _call(self, value: Expr) -> tuple[str, int]:
        name, arguments = type(value).__name__, value.args
        if name in _OPERATORS:
            if len(arguments) == 1:
                return self._formula(arguments[0])
            if name in ("less", "at_most") and arguments[0].is_Number:
                name, arguments = "more" if name == "less" else "at_least", arguments[::-1]
            binding = _LOGIC if name in ("both", "either") else _TEST
            return f" {_OPERATORS[name][self.latex]} ".join(
                self.formula(part, binding + 1) for part in arguments
            ), binding
        if name == "negation":
            return f"{self.words('not ')}{self.formula(arguments[0], _ATOM)}", _TEST
        if name == "where":
            words = (self.words(word) for word in ("if ", " then ", " else "))
            return "".join(
                word + self.formula(part, _TEST) for word, part in zip(words, arguments, strict=True)
            ), _LOGIC
        if isinstance(value, reduction):
            how, over = (term_parts(part)[0] for part in arguments[:2])
            head = (
                (r"\sum" if how == "Σ" else self._name(how)) + f"_{{{self._name(over)}}}"
                if self.latex
                else f"{how}[{over}]"
            )
            return head + f"({self.formula(arguments[2])})" * (arguments[2] != 1 or how != "count"), _ATOM
        if name == "sqrt" and self.latex:
            return rf"\sqrt{{{self.formula(arguments[0])}}}", _ATOM
        return f"{self._name(_SPELT.get(name, name))}({', '.join(map(self.formula, arguments))})", _ATOM


TEXT, LATEX = Style(latex=False), Style(latex=True)
