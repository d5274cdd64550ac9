"""One version of an open file, and the answers about it. Nothing here knows the protocol."""

import re
from functools import cached_property
from pathlib import Path

from devlang.check.expressions import FUNCTION_NAMES
from devlang.check.model import check
from devlang.check.names import BUILTIN_VALUES
from devlang.diagnostics import Diagnostic, ModelError, Source, Span
from devlang.ir.model import RULE_CLASSES, Model
from devlang.lsp.symbols import Symbol, Symbols
from devlang.simulation.binding import parameters_of
from devlang.syntax.formulas import number_text
from devlang.syntax.tokens import DECLARATIONS
from devlang.syntax.tree import quoted
lazy from devlang.equations.display import state_equations

_MOST_ENTRIES = 12
_STATEMENTS = {
    "type": "state input let decay tau mobility",
    "rule": "when during at every let strength hazard T T_off h R g K m D U noise gap axis",
    "force": "Q energy push within let",
    "field": "D decay initial edge spacing",
    "population": "all",
    "run": "until record stop seed tick method step max_step rtol atol max_population",
    "variant": "knockout clamp",
    "fit": "data free penalty",
    "network": "node input",
}


class Analysis:
    """`model` is the last version that checked, so that hover goes on working while a line is half typed."""

    def __init__(self, source: Source, earlier: Model | None = None) -> None:
        self.source, self.model = source, earlier
        try:
            self.model = check(source)
            self.diagnostics = self.model.warnings
        except ModelError as error:
            self.diagnostics = error.diagnostics

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols(self.source)

    def place_of(self, diagnostic: Diagnostic) -> Span:
        """A fault in another file is shown where this one names that file, or else at the first import."""
        place = diagnostic.place
        if isinstance(place, Span) and place.source is self.source:
            return place
        document = self.symbols.document
        naming = [n for n in document.named_files if str(place).startswith(str(self.source.folder / n.text))]
        naming += [node for node in document.declarations if node.kind == "import"]
        return naming[0].span if naming else Span(self.source, 0, 0)

    def definition(self, offset: int) -> Span | None:
        trail = self.symbols.trail(offset)
        if trail and trail[-1].kind == "STRING":
            return Span(Source(str(Path(self.source.folder, trail[-1].text)), ""), 0, 0)
        symbol = self.symbols.meant(trail)
        return symbol.node.span if symbol else None

    def hover(self, offset: int) -> list[str]:
        """Paragraphs of plain text: a name's declaration and what follows from it, or an entry's address."""
        symbol = self.symbols.meant(self.symbols.trail(offset))
        if symbol:
            return [_declaration(symbol), *filter(None, ["\n".join(self._derived(symbol))])]
        if not self.model or self.model.sources[0] is not self.source:
            return []
        addresses = [
            entry.address
            for entry in self.model.definitions.values()
            if entry.written and entry.span.source is self.source and entry.span.start <= offset <= entry.span.end
        ]
        return ["\n".join(_values(self.model, addresses[:_MOST_ENTRIES]))] if addresses else []

    def _derived(self, symbol: Symbol) -> list[str]:
        model = self.model
        if model and symbol.kind == "state" and symbol.name in model.states:
            return state_equations(model, parameters_of(model).bind(), symbol.name)
        if model and symbol.kind == "param" and quoted(symbol.name) in model.definitions:
            return _values(model, [quoted(symbol.name)])
        if model and symbol.kind == "rule" and symbol.name in model.rules:
            return [f"# {RULE_CLASSES[model.rules[symbol.name].kind]}"]
        return []

    def completions(self, offset: int) -> dict[str, str]:
        """The words that may stand at a position, each with its kind."""
        symbols, text = self.symbols, self.source.text
        line, trail = text[text.rfind("\n", 0, offset) + 1 : offset], symbols.trail(offset)
        if "#" in line or line.count('"') % 2:
            return {}
        if qualifier := re.search(r"(`[^`]+`|\b[^\W\d]\w*)\.\w*$", line):
            found = symbols.members(symbols.type_named(qualifier[1].strip("`"), trail))
            return {quoted(symbol.name): symbol.kind for symbol in found} or self._fields(qualifier[1])
        in_block = any(node.kind == "block" for node in trail)
        if not in_block and re.fullmatch(r"\w*", line):
            return dict.fromkeys(DECLARATIONS, "keyword")
        words = dict.fromkeys(sorted(FUNCTION_NAMES), "func") | dict.fromkeys(BUILTIN_VALUES, "built-in")
        words |= {quoted(symbol.name): symbol.kind for symbol in symbols.visible(trail)}
        if in_block and re.search(r"(^|[{;])\s*\w*$", line):
            words |= dict.fromkeys(_STATEMENTS.get(trail[0].kind, "").split(), "keyword")
        return words

    def _fields(self, owner: str) -> dict[str, str]:
        """The addresses under a rule, force, field or network."""
        entries = self.model.definitions.values() if self.model else ()
        below = [e.address[len(owner) + 1 :] for e in entries if e.listed and e.address.startswith(f"{owner}.")]
        return {address.partition("[")[0]: "param" for address in below}


def _values(model: Model, addresses: list[str]) -> list[str]:
    values = parameters_of(model).bind()
    return [f"{address} = {number_text(values[address])}" for address in addresses]


def _declaration(symbol: Symbol) -> str:
    """The line that declares a name, with the comment lines above it."""
    lines, line = symbol.node.source.text.split("\n"), symbol.node.span.line
    first = line - 1
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return "\n".join(text.strip() for text in lines[first:line]).removesuffix("{").rstrip()
