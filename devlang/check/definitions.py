"""Params and funcs, and the faults that need all definitions: circles, runaway size and bad values."""

import graphlib
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from devlang.check.constants import evaluate
from devlang.check.context import Context
from devlang.check.expressions import FUNCTION_NAMES, constant, resolve
from devlang.check.names import BUILTIN_VALUES, INVALID
from devlang.check.report import Report
from devlang.check.scope import Scope
from devlang.diagnostics import Span
from devlang.ir.dependencies import Dependencies, acting, choosing
from devlang.ir.expressions import Address, Aggregate, Apply, Expression, Name, Number, Parameter, walk
from devlang.ir.model import Definition, Function, Model
from devlang.runtime.addresses import unmet_demand
from devlang.syntax.tree import quoted

MOST_EXPANDED = 20_000
MOST_CHAINED = 200
MOST_NESTED_FUNCS = 20


def check_params(context: Context) -> None:
    for name, node in context.declared.of("param").items():
        if name in (*BUILTIN_VALUES, *context.space.coordinates, *context.declared.of("field")):
            context.report.error(node.children[0], f"`{name}` already names a value", "choose another name")
        if len(node.children) == 1:
            context.report.error(node, f"the param `{name}` has no value", f"write `param {quoted(name)} = 1`")
            context.define(quoted(name), INVALID, node)
        else:
            constant(context, quoted(name), node.children[1], "a param", listed=True)


def check_functions(context: Context) -> dict[str, Function]:
    """The funcs that can be evaluated: those without recursion, and of bounded size."""
    report, functions = context.report, {}
    for name, node in context.declared.of("func").items():
        _, *arguments, body = node.children
        names = tuple(argument.text for argument in arguments)
        if name in FUNCTION_NAMES or name == "binding":
            report.error(node.children[0], f"`{name}` is a built-in function", "choose another name")
        for position, argument in enumerate(arguments):
            if argument.text in names[:position]:
                report.twice(argument, f"the argument `{argument.text}`", arguments[names.index(argument.text)])
        value = resolve(context, body, Scope("a `func`", "constant", arguments=names))
        functions[name] = Function(name, names, value, span=node.span)
    calls = {name: [p.function for p in walk(f.body) if isinstance(p, Apply)] for name, f in functions.items()}
    places = {name: (name, function.span) for name, function in functions.items()}
    sizes: dict[str, tuple[int, int]] = {}
    for name in _in_order(report, calls, places, "a `func` has no recursion: write the formula out"):
        if all(called in sizes for called in calls[name]):
            size = sum(1 for _ in walk(functions[name].body)) + sum(sizes[called][0] for called in calls[name])
            depth = 1 + max((sizes[called][1] for called in calls[name]), default=0)
            if size > MOST_EXPANDED or depth > MOST_NESTED_FUNCS:
                limit = f"{MOST_EXPANDED:,} operations, or {MOST_NESTED_FUNCS} funcs deep"
                report.error(
                    functions[name].span,
                    f"written out, `{name}` is over the limit of {limit}",
                    "name repeated parts with `let`",
                )
            else:
                sizes[name] = size, depth
    return {name: function for name, function in functions.items() if name in sizes}


def settle_constants(
    context: Context, functions: Mapping[str, Function]
) -> tuple[dict[Address, Definition], dict[Address, float]]:
    """The definitions, each after those that it reads, and their values."""
    definitions = context.definitions
    reads = {
        address: [read for read in parameters_read(entry.expression, functions) if read in definitions]
        for address, entry in definitions.items()
        if not isinstance(entry.expression, Number)
    }
    places = {address: (address, definitions[address].span) for address in reads}
    ordered = _in_order(context.report, reads, places, "give one of them a number")
    order = [address for address in definitions if address not in reads] + [a for a in ordered if a in reads]
    values: dict[Address, float] = {}
    already_failed = context.report.failed or bool(context.report.lost)
    for address in order:
        entry = definitions[address]
        values[address] = value = evaluate(entry.expression, values, functions)
        follows_fault = (already_failed and math.isnan(value)) or (not entry.written and address in reads)
        if (demand := unmet_demand(entry.domain, value)) and not follows_fault:
            what = f"`{address}`" if entry.listed else context.descriptions.get(address, "this")
            cure = f"it must be {demand}" + "; a repressor goes in `T_off`" * (".T[" in address and value < 0)
            context.report.error(entry.span, f"{what} is {value:g}", cure)
            values[address], already_failed = math.nan, True
    return {address: definitions[address] for address in order}, values


def parameters_read(expression: Expression, functions: Mapping[str, Function]) -> list[Address]:
    found: dict[Address, None] = {}
    pending = [expression]
    entered: set[str] = set()
    while pending:
        for part in walk(pending.pop()):
            if isinstance(part, Parameter):
                found[part.address] = None
            elif isinstance(part, Apply) and part.function in functions.keys() - entered:
                entered.add(part.function)
                pending.append(functions[part.function].body)
    return list(found)


def check_formulas(model: Model, report: Report) -> None:
    """Lets, measures and couplings must not be defined from themselves, through neighbours either."""
    dependencies = Dependencies(model)
    bodies: dict[Name | str, Expression] = {name: f.expression for name, f in dependencies.formulas.items()}
    bodies |= {name: coupling.weight for name, coupling in model.couplings.items()}
    places: dict[Name | str, tuple[str, Span]] = {name: (f.name, f.span) for name, f in dependencies.formulas.items()}
    places |= {name: (name, coupling.span) for name, coupling in model.couplings.items()}

    def read(part: Expression) -> Name | str | None:
        return (
            replace(part, other=False)
            if isinstance(part, Name)
            else part.coupling
            if isinstance(part, Aggregate)
            else None
        )

    reads = {
        name: [key for part in walk(body) if (key := read(part)) and key in bodies] for name, body in bodies.items()
    }
    depth: dict[Name | str, int] = {}
    for name in _in_order(report, reads, places, "break the circle; a value that feeds back on itself is a `state`"):
        depth[name] = 1 + max((depth.get(inner, 0) for inner in reads[name]), default=0)
        if depth[name] == MOST_CHAINED:
            report.error(
                places[name][1],
                f"this ends a chain of {MOST_CHAINED} lets, which is the limit",
                "merge some of them",
            )
    sizes: dict[str, int] = {}

    def size(expression: Expression) -> int:
        called = [p.function for p in walk(expression) if isinstance(p, Apply) and p.function in model.functions]
        for function in set(called) - sizes.keys():
            sizes[function] = sum(1 for _ in walk(model.functions[function].body)) + size(
                model.functions[function].body
            )
        return sum(sizes[function] for function in called)

    holders = [(place[1], [bodies[name]]) for name, place in places.items()]
    holders += [(rule.span, [*choosing(rule), *acting(rule)]) for rule in model.rules.values()]
    total = 0
    for span, expressions in holders if model.functions else ():
        total += sum(map(size, expressions))
        if total > 10 * MOST_EXPANDED:
            message = f"with its funcs written out, the model is over {10 * MOST_EXPANDED:,} operations"
            report.error(span, message, "name repeated calls with `let`")
            return


def _in_order[Key: Hashable](
    report: Report, reads: Mapping[Key, Iterable[Key]], places: Mapping[Key, tuple[str, Span]], cure: str
) -> list[Key]:
    """Each key after those that it reads. A circle is reported, and its members are left out."""
    graph = dict(reads)
    broken: set[Key] = set()
    while True:
        try:
            return [key for key in graphlib.TopologicalSorter(graph).static_order() if key not in broken]
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            names = " → ".join(places[key][0] for key in circle[:12])
            report.error(places[circle[0]][1], f"this is defined from itself: {names}", cure)
            broken.update(circle)
            graph |= dict.fromkeys(circle, ())
