"""Reads SBML with the Qualitative Models package (Chaouiya and others, 2013).

It is read with expat, which streams: tree builders recurse, and published formulas are nested thousands deep.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.parsers import expat

from devlang.diagnostics import ModelError, Source, Span, fault, suggestion
from devlang.ir.network import MOST_LEVELS, Node, Postfix, Step

QUAL = "http://www.sbml.org/sbml/level3/version1/qual/version1"
MATHML = "http://www.w3.org/1998/Math/MathML"

_COMPARISONS = {"eq": "==", "neq": "!=", "lt": "<", "leq": "<=", "gt": ">", "geq": ">="}
_CHAINS = {"and": "and", "or": "or", "xor": "xor", "plus": "+", "times": "*"}
_SKIPPED = ("notes", "annotation", "annotation-xml")
MOST_REPEATED = 100_000


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    column: int
    children: list[_Element] = field(default_factory=list)
    text: str = ""

    def within(self, *path: str) -> Iterator[_Element]:
        for child in self.children:
            if child.tag == path[0]:
                yield from child.within(*path[1:]) if path[1:] else [child]


def plain_id(name: str) -> str:
    """The nearest that an SBML id comes to a name."""
    return re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]", "_", name)


def is_qual(source: Source) -> bool:
    return bool(re.search(r"<(\w+:)?qualitativeSpecies\b", source.text))


def read_qual(source: Source) -> list[Node]:
    return _Reader(source).nodes()


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.repeated = source, 0
        self.model = next(self._parse().within("sbml", "model"), _Element("", {}, 1, 0))
        self.species: dict[str, _Element] = {}
        for element in self.model.within("listOfQualitativeSpecies", "qualitativeSpecies"):
            if self.species.setdefault(self.needed(element, "id"), element) is not element:
                raise self.fault(
                    element, f"the species `{element.attributes['id']}` is given twice", "keep one of them"
                )
        if not self.species:
            cure = "for a model of reactions, run `devlang convert` to make it a `.dvl` file"
            raise fault(source.path, "this is not an SBML-qual model: it has no qualitative species", cure)
        self.names = self._names()

    def _parse(self) -> _Element:
        parser, stack = expat.ParserCreate(namespace_separator=" "), [_Element("", {}, 1, 0)]

        def start(tag: str, attributes: dict[str, str]) -> None:
            plain = {name.rpartition(" ")[2]: value.strip() for name, value in attributes.items()}
            stack.append(_Element(tag.rpartition(" ")[2], plain, parser.CurrentLineNumber, parser.CurrentColumnNumber))

        def end(_: str) -> None:
            if (element := stack.pop()).tag not in _SKIPPED:
                stack[-1].children.append(element)

        def text(data: str) -> None:
            if stack[-1].tag in ("ci", "cn"):
                stack[-1].text += data

        def entity(*_: object) -> None:
            raise fault(
                f"{self.source.path}:{parser.CurrentLineNumber}:1", "SBML has no entity declarations", "remove it"
            )

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.EntityDeclHandler = text, entity
        try:
            parser.Parse(self.source.text, True)
        except expat.ExpatError as error:
            message = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
            raise self.fault(_Element("", {}, error.lineno, error.offset), message, "export the model again") from None
        return stack[0]

    def span(self, element: _Element) -> Span:
        starts = self.source.line_starts
        start = min(starts[min(element.line, len(starts)) - 1] + element.column, len(self.source.text))
        return Span(self.source, start, start + 1)

    def fault(self, element: _Element, message: str, cure: str) -> ModelError:
        return fault(self.span(element), message, cure)

    def needed(self, element: _Element, name: str) -> str:
        if not element.attributes.get(name):
            raise self.fault(element, f"this `{element.tag}` has no `{name}`", "add it")
        return element.attributes[name]

    def level(self, element: _Element, name: str) -> int:
        if self.needed(element, name) not in map(str, range(MOST_LEVELS)):
            raise self.fault(
                element, f"`{name}` is {element.attributes[name]}", f"a level is from 0 to {MOST_LEVELS - 1}"
            )
        return int(element.attributes[name])

    def referred(self, element: _Element, own_id: str) -> str:
        if own_id not in self.species:
            raise self.fault(element, f"there is no species `{own_id}`", suggestion(own_id, self.species, "declare it"))
        return own_id

    def _names(self) -> dict[str, str]:
        """The species' names, where each has one of its own; otherwise their ids."""
        names = {own_id: " ".join(e.attributes.get("name", "").split()) or own_id for own_id, e in self.species.items()}
        usable = len(set(names.values())) == len(names) and not any("`" in name for name in names.values())
        return names if usable else {own_id: own_id for own_id in names}

    def nodes(self) -> list[Node]:
        transitions: dict[str, _Element] = {}
        for transition in self.model.within("listOfTransitions", "transition"):
            for part in (*transition.within("listOfInputs", "input"), *transition.within("listOfOutputs", "output")):
                if part.attributes.get("transitionEffect") in ("consumption", "production"):
                    raise self.fault(
                        part, "this transition moves tokens, as in a Petri net", "only logical models can be read"
                    )
            # A transition without terms says who regulates a species, but not how.
            has_terms = any(terms.children for terms in transition.within("listOfFunctionTerms"))
            for output in transition.within("listOfOutputs", "output") if has_terms else ():
                target = self.referred(output, self.needed(output, "qualitativeSpecies"))
                if transitions.setdefault(target, transition) is not transition:
                    raise self.fault(output, f"the rule of `{target}` is given twice", "merge the two transitions")
        levels = {own_id: self._levels(element, transitions.get(own_id)) for own_id, element in self.species.items()}
        nodes = []
        for own_id, element in self.species.items():
            name = self.names[own_id]
            if own_id in transitions and element.attributes.get("constant") not in ("true", "1"):
                wiring, formula = self._rule(transitions[own_id], levels)
                nodes.append(Node(name, levels[own_id], wiring, formula, span=self.span(transitions[own_id])))
            else:
                nodes.append(Node(name, levels[own_id], (name,), None, span=self.span(element)))
        return nodes

    def _levels(self, species: _Element, transition: _Element | None) -> int:
        if "maxLevel" in species.attributes:
            return max(2, self.level(species, "maxLevel") + 1)
        terms = (
            [term for terms in transition.within("listOfFunctionTerms") for term in terms.children]
            if transition
            else []
        )
        return 1 + max([1, *(self.level(term, "resultLevel") for term in terms)])

    def _rule(self, transition: _Element, levels: Mapping[str, int]) -> tuple[tuple[str, ...], Postfix]:
        default = next(transition.within("listOfFunctionTerms", "defaultTerm"), None)
        if default is None:
            raise self.fault(transition, "this transition has no `defaultTerm`", "add the level for when no term holds")
        inputs = {part.attributes.get("id", ""): part for part in transition.within("listOfInputs", "input")}
        wiring: dict[str, int] = {}
        terms = [
            (self.level(term, "resultLevel"), self._formula(term, inputs, wiring, levels))
            for term in transition.within("listOfFunctionTerms", "functionTerm")
        ]
        otherwise = self.level(default, "resultLevel")
        if len(terms) == 1 and (terms[0][0], otherwise) == (1, 0) and terms[0][1][-1][0] not in ("+", "*"):
            steps = terms[0][1]
        else:
            steps = [step for level, condition in terms for step in (*condition, ("number", level))]
            steps += [("number", otherwise), *[("if", 3)] * len(terms)]
        return tuple(self.names[wire] for wire in wiring), Postfix(tuple(steps))

    def _formula(
        self, term: _Element, inputs: Mapping[str, _Element], wiring: dict[str, int], levels: Mapping[str, int]
    ) -> list[Step]:
        pending: list[_Element | Step] = [child for math in term.within("math") for child in math.children]
        if len(pending) != 1:
            raise self.fault(term, "this term needs one condition", "give it a `math` with one element")
        steps: list[Step] = []
        while pending:
            item = pending.pop()
            if not isinstance(item, _Element):
                steps.append(item)
            elif item.tag == "apply":
                pending += reversed(self._parts(item, levels))
            elif item.tag != "ci":
                steps.append(("number", self._number(item)))
            elif (name := item.text.strip()) in inputs and name not in self.species:
                steps.append(("number", self.level(inputs[name], "thresholdLevel")))
            else:
                steps.append(("wire", wiring.setdefault(self.referred(item, name), len(wiring))))
        return steps

    def _number(self, element: _Element) -> float:
        if element.tag in ("true", "false"):
            return float(element.tag == "true")
        if (
            element.tag != "cn"
            or element.children
            or not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]*)?", element.text.strip())
        ):
            raise self.fault(
                element, f"this `{element.tag}` is not a species, a plain number or a condition", "simplify the term"
            )
        return float(element.text)

    def _count_repeated(self, comparison: _Element, middle: list[_Element]) -> None:
        """`a < b < c` reads `b` twice, so nesting these grows exponentially."""
        while middle:
            inner = middle.pop().children
            self.repeated += len(inner)
            middle += inner
        if self.repeated > MOST_REPEATED:
            message = f"comparisons of three or more operands repeat over the limit of {MOST_REPEATED:,} elements"
            raise self.fault(comparison, message, "compare two operands at a time")

    def _parts(self, apply: _Element, levels: Mapping[str, int]) -> list[_Element | Step]:
        operator, *operands = apply.children or [apply]
        tag, count = operator.tag, len(operands)
        if (
            tag == "eq"
            and count == 2
            and levels.get(operands[0].text.strip()) == 2
            and operands[1].text.strip() in ("0", "1")
        ):
            return [operands[0], *[("not", 1)] * (operands[1].text.strip() == "0")]
        if tag in _CHAINS:
            return [*operands, (_CHAINS[tag], count)] if count else [("number", tag in ("and", "times"))]
        if tag in _COMPARISONS and count >= 2:
            self._count_repeated(apply, operands[1:-1])
            pairs = [part for k in range(count - 1) for part in (*operands[k : k + 2], (_COMPARISONS[tag], 2))]
            return [*pairs, *[("and", count - 1)] * (count > 2)]  # type: ignore[list-item]
        match tag, count:
            case "not", 1:
                return [*operands, ("not", 1)]
            case "implies", 2:
                return [operands[0], ("not", 1), operands[1], ("or", 2)]
            case "minus", 1 | 2:
                return [*operands, ("negative", 1), ("+", count)]
        raise self.fault(
            operator, f"`{tag}` with {count} operands cannot stand in a term", "use comparisons, `and`, `or` and `not`"
        )
