"""Finds what a name in an expression means, and whether it may be read there."""

import math
import unicodedata
from dataclasses import replace

from devlang.check.context import Context
from devlang.check.scope import LetUse, Over, Scope
from devlang.diagnostics import listing
from devlang.ir.expressions import DISTANCE, ONE, Expression, Name, Number, Parameter
from devlang.syntax.tree import Node, quoted

INVALID = Number(math.nan)
OBJECT_BUILTINS = ("age", "generation", "index")
BUILTIN_VALUES = ("time", "pi", "distance", *OBJECT_BUILTINS)
_CONSTANT_WORDS = {"pi": math.pi, "true": 1.0, "false": 0.0}
_REACH_CURES = {
    "constant": "only numbers, params and funcs may stand here",
    "place": "only time, position and params may stand here; for more, use a `let`",
    "start": "a start value may read params, the object's place, and the values set before it",
    "population": "there is no subject here: aggregate over a type, as in `mean(cell.a)`",
}


class Names:
    def __init__(self, context: Context, scope: Scope, use: LetUse) -> None:
        self.context, self.scope, self.use, self.report = context, scope, use, context.report

    def fail(self, node: Node, message: str, cure: str) -> Expression:
        self.report.error(node, message, cure)
        return INVALID

    def reach_cure(self) -> str:
        if self.scope.arguments:
            return "a `func` sees only its arguments and params: pass this value in"
        return _REACH_CURES.get(self.scope.reach, "give the coupling a signature: `coupling c: cell with cell = …`")

    def path(self, node: Node, over: Over | None) -> Expression:
        if node.bare_name is not None:
            return self.bare(node, node.name, over)
        if self.scope.addresses:
            found = self.context.addresses(node)
            if len(found) > 1:
                return self.fail(
                    node, f"this address means {len(found)} entries", "name one, or use `sumsq` or `sumabs`"
                )
            return Parameter(found[0]) if found else INVALID
        if (
            len(node.children) > 2
            or node.find("subscript")
            or node.name
            in self.context.declared.of("rule").keys()
            - {
                *self.context.members,
                self.scope.alias,
            }
        ):
            return self.fail(
                node,
                f"{self.scope.what} cannot read an address",
                "give the value a `param`, and use that in both places",
            )
        return self.neighbours_value(node, over)

    def bare(self, node: Node, name: str, over: Over | None) -> Expression:
        scope, declared = self.scope, self.context.declared
        if name in scope.arguments:
            return Name("argument", name)
        if name in declared.of("param"):
            return Parameter(quoted(name))
        if name in scope.lets:
            needs = scope.lets[name]
            allowed = all(self.may_read(node, kind) for kind in sorted(needs.neighbours))
            return (
                Name("local", name, scope.owner) if allowed and (not needs.chance or self.may_draw(node)) else INVALID
            )
        if name == "time" and scope.reach != "constant":
            return Name("builtin", name)
        if name == "distance":
            return self.distance(node, over)
        if scope.reach == "population" and name in declared.of("measure"):
            return Name("measure", name)
        value = self.value_of(scope.subject, name) if scope.subject else None
        if value and self.within_reach(value):
            return value
        if name in _CONSTANT_WORDS and not value:
            return Number(_CONSTANT_WORDS[name])
        if over and (kind := self.type_named(name)):
            over.types.append(kind)
            return ONE
        return self.unreadable(node, name, bool(value))

    def value_of(self, type_name: str, name: str) -> Name | None:
        if name in OBJECT_BUILTINS:
            return Name("builtin", name)
        if name in self.context.space.coordinates:
            return Name("coordinate", name)
        if name in self.context.declared.of("field"):
            return Name("field", name)
        return self.context.members[type_name].get(name)

    def within_reach(self, value: Name) -> bool:
        if self.scope.reach == "place":
            return value.role in ("builtin", "coordinate")
        if self.scope.reach == "start":
            return value.role in ("builtin", "coordinate", "state", "input")
        return self.scope.reach == "object"

    def type_named(self, name: str) -> str | None:
        if name == self.scope.alias:
            return self.scope.partner
        return name if name in self.context.members else None

    def unreadable(self, node: Node, name: str, out_of_reach: bool) -> Expression:
        scope, context = self.scope, self.context
        holders = [kind for kind in context.members if self.value_of(kind, name)]
        if out_of_reach or name == "time" or (holders and not scope.subject):
            cure = self.reach_cure().replace("cell.a", f"{next(iter(holders), 'cell')}.{name}")
            if scope.reach == "constant" and scope.what.strip("`") in ("R", "h", "D", "decay", "tau", "an entry of `T"):
                cure += "; for a rate that varies, write a `+=` term"
            return self.fail(node, f"{scope.what} cannot read `{name}`", cure)
        if name in context.declared.of("func"):
            return self.fail(node, f"`{name}` is a function, not a value", f"call it, as in `{name}(…)`")
        if holders:
            cure = f"it belongs to `{holders[0]}`; a neighbour's is read as `sum({holders[0]}.{name})`"
            return self.fail(node, f"`{scope.subject}` has no `{name}`", cure)
        if name in ("x", "y", "z") and name not in self.report.lost:
            return self.fail(
                node, f"the space has no coordinate `{name}`", "declare a `space` that has it, or use `index`"
            )
        if self.type_named(name):
            return self.fail(node, f"`{name}` is a type, not a value", f"to count its objects, write `count({name})`")
        if name in context.declared.of("measure"):
            return self.fail(
                node,
                f"{scope.what} cannot read a measure",
                "write the aggregate with `all`, as in `count(all cell)`",
            )
        known = [*scope.arguments, *context.declared.of("param"), *scope.lets]
        if scope.reach != "constant":
            known += [
                *context.members.get(scope.subject or "", ()),
                *BUILTIN_VALUES,
                *context.declared.of("field"),
            ]
        if scope.reach == "population":
            known += [*context.members, *context.declared.of("measure")]
        slip = _usual_slip(name, known)
        declare = f"declare it, as in `param {quoted(name)} = 1`"
        self.report.unknown(node, name, f"there is no value named `{name}`", () if slip else known, slip or declare)
        return INVALID

    def distance(self, node: Node, over: Over | None) -> Expression:
        if not (self.scope.pair or (over and self.scope.subject)):
            return self.fail(
                node, "`distance` needs a pair of objects", "use it in an aggregate, a coupling or a force"
            )
        if not self.context.space.coordinates:
            return self.fail(
                node, "this space has no coordinates, so no `distance`", "use a line, a lattice or free space"
            )
        return DISTANCE

    def neighbours_value(self, node: Node, over: Over | None) -> Expression:
        qualifier, member = node.children
        kind = self.type_named(qualifier.text)
        if kind is None:
            self.context.known(qualifier, "type", [*self.context.members, *filter(None, [self.scope.alias])])
            return INVALID
        value = self.value_of(kind, member.text)
        if value is None:
            known = [*self.context.members[kind], *OBJECT_BUILTINS, *self.context.space.coordinates]
            message = f"`{kind}` has no `{member.text}`"
            self.report.unknown(member, member.text, message, known, f"it has {listing(known)}")
            return INVALID
        if over:
            over.types.append(kind)
        elif self.scope.reach not in ("object", "population") or (self.scope.pair and not self.scope.partner):
            return self.fail(node, f"{self.scope.what} cannot read other objects", self.reach_cure())
        elif not self.scope.pair:
            cure = f"write `sum({node.span.text})`, or `mean`, `min` or `max`"
            cure += f"; the object's own is plain `{member.text}`" * bool(self.scope.subject)
            return self.fail(node, f"`{node.span.text}` stands for many objects", cure)
        elif kind != self.scope.partner:
            return self.fail(qualifier, f"the partner here is `{self.scope.partner}`, not `{kind}`", "name the partner")
        return replace(value, other=True)

    def may_read(self, node: Node, kind: str) -> bool:
        """Whether neighbours of this type may be read here: only the partner, outside guards and strengths."""
        self.use.neighbours.add(kind)
        partner = self.scope.partner
        if self.scope.any_neighbour or (partner and kind in self.context.families[partner]):
            return True
        cure = f"write the signature as `{self.scope.subject} with {kind}`; guards and strengths may read any neighbour"
        self.fail(node, f"{self.scope.what} reads `{kind}`, which is not this rule's partner", cure)
        return False

    def may_draw(self, node: Node) -> bool:
        self.use.chance = True
        if not self.scope.chance:
            cure = (
                "draw in `start`, in a discrete rule's assignment or `let`, or in the `when` or `strength` of a "
                "rule with `at` or `every`; for chance in time use `hazard` or `noise`"
            )
            self.fail(node, f"{self.scope.what} cannot hold a random draw", cure)
        return self.scope.chance


def _usual_slip(name: str, known: list[str]) -> str | None:
    """The cure for a name as a paper would write it."""
    plain = unicodedata.normalize("NFKC", name)
    if len(name) > 1 and unicodedata.decomposition(name[-1]).startswith("<super>"):
        return f"write a power with `^`, as in `{name[:-1]}^{plain[-1]}`"
    if twin := next(
        (other for other in known if other != name and unicodedata.normalize("NFKC", other) == plain), None
    ):
        own, other = next(pair for pair in zip(name, twin, strict=False) if pair[0] != pair[1])
        return f"`{twin}` looks the same, but has U+{ord(other):04X} where this has U+{ord(own):04X}"
    return {"t": "write `time`", "π": "write `pi`", "e": "write `exp(x)` for e^x, or declare a `param e`"}.get(name)
