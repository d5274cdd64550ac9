"""Networks that are made, not listed: `random`, `automaton`, `threshold` and `logic`."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple, cast

from devlang.check.context import Context
from devlang.check.expressions import constant
from devlang.check.report import Report
from devlang.diagnostics import listing
from devlang.ir.expressions import ONE, Call, Expression, Number, Parameter
from devlang.ir.model import Domain, Rule
from devlang.ir.network import MOST_TABLE_ENTRIES, Generator, Network, table_size
from devlang.syntax.tree import Node, quoted


class _Argument(NamedTuple):
    domain: Domain
    default: float | None = None
    needed: bool = False


_ARGUMENTS: Mapping[str, Mapping[str, _Argument]] = {
    "random": {
        "n": _Argument("size", needed=True),
        "k": _Argument("count", needed=True),
        "seed": _Argument("count", 0),
        "levels": _Argument("size", 2),
        "bias": _Argument("nonnegative"),
        "zone": _Argument("count"),
        "quiescent": _Argument("count", 0),
    },
    "automaton": {
        "rule": _Argument("count", needed=True),
        "n": _Argument("size", needed=True),
        "radius": _Argument("count", 1),
        "levels": _Argument("size", 2),
    },
    "threshold": {"time": _Argument("nonnegative", 0), "index": _Argument("count")},
    "logic": {"levels": _Argument("size", 2)},
}
_EXAMPLES = {
    "random": "random(n = 24, k = 3, seed = 1)",
    "automaton": "automaton(rule = 30, n = 14)",
    "threshold": "threshold(interphase)",
    "logic": "logic(update)",
}


def check_generator(context: Context, network: Node, call: Node, rules: Mapping[str, Rule]) -> Network | None:
    report, kind = context.report, call.name
    if kind not in _ARGUMENTS:
        cure = f"choose {listing(_ARGUMENTS, 'or')}"
        report.unknown(call.children[0], kind, f"there is no generator `{kind}`", _ARGUMENTS, cure)
        return None
    options, rule = list(call.children[1:]), None
    if kind in ("threshold", "logic"):
        if not options or options[0].bare_name is None:
            report.error(call, f"`{kind}` needs the name of a rule", f"write it as in `{_EXAMPLES[kind]}`")
            return None
        rule = _rule(context, kind, options.pop(0), rules)
    given = _given(context, kind, options)
    if given is None or (rule is None and kind in ("threshold", "logic")):
        return None
    prefix, arguments = quoted(network.name), dict[str, str]()
    for name, argument in _ARGUMENTS[kind].items():
        address = f"{prefix}.{name}"
        if name in given and given[name].kind == "option":
            value = given[name].children[1]
            arguments[name] = constant(context, address, value, f"`{name}`", argument.domain, listed=True)
        elif name in given:
            arguments[name] = context.define(address, ONE, given[name], argument.domain)
        elif argument.needed:
            report.error(call, f"`{kind}` needs `{name}`", f"write it as in `{_EXAMPLES[kind]}`")
        elif default := _default(name, argument, prefix):
            arguments[name] = context.define(address, default, call, argument.domain, written=False)
    texts = {name: option.children[-1].text for name, option in given.items()}
    digits = {
        name: int(Decimal(text)) for name, text in texts.items() if text.isdigit() and len(text) < MOST_TABLE_ENTRIES
    }
    return Network(network.name, (), cast(Generator, kind), rule, arguments, digits, call.span, span=network.span)


def _default(name: str, argument: _Argument, prefix: str) -> Expression | None:
    if name == "bias":  # every value is as likely as any other
        return Call("+", (ONE, Call("negative", (Call("reciprocal", (Parameter(f"{prefix}.levels"),)),))))
    if name == "zone":
        return Parameter(f"{prefix}.n")
    return None if argument.default is None else Number(float(argument.default))


def _given(context: Context, kind: str, options: list[Node]) -> dict[str, Node] | None:
    """The options by name; None if one has a fault."""
    known, given = _ARGUMENTS[kind], dict[str, Node]()
    for option in options:
        if option.kind != "option" and option.bare_name != "quiescent":
            context.report.error(option, "this argument has no name", f"write it as in `{_EXAMPLES[kind]}`")
        elif option.name not in known:
            message = f"`{kind}` has no argument `{option.name}`"
            context.report.unknown(option.children[0], option.name, message, known, f"it has {listing(known)}")
        elif given.setdefault(option.name, option) is not option:
            context.report.twice(option, f"`{option.name}`", given[option.name])
    return given if len(given) == len(options) else None


def _rule(context: Context, kind: str, name: Node, rules: Mapping[str, Rule]) -> str | None:
    if not context.known(name.children[0], "rule") or name.name not in rules:
        return None
    rule = rules[name.name]
    if kind == "threshold":
        if rule.kind != "continuous" or not rule.synthesis.states:
            message = f"`{rule.name}` is not a one-object continuous rule that regulates a state"
            context.report.error(name, message, "name the rule that has the `T`; for a jump rule write `logic`")
        elif "binding" in rule.synthesis.g.values():
            message = f"`{rule.name}` has `g = binding`, which has no threshold at u = 0"
            context.report.error(name, message, "use a rule with `h` and a sigmoid, or write the nodes out")
    elif len(rule.outputs) != 1 or not rule.outputs[0].keeps_type or not rule.outputs[0].assignments:
        cure = "`logic` takes a rule such as `cell with cell -> cell { every 1; a := … }`"
        context.report.error(name, f"`{rule.name}` is not a jump rule with assignments", cure)
    elif rule.guards.hazard is not None or rule.outputs[0].synthesis.states:
        cure = "write the rule with `every` and `:=` alone"
        context.report.error(name, f"`{rule.name}` has a hazard or synthesis, which a network cannot hold", cure)
    return rule.name


def check_sizes(networks: Mapping[str, Network], values: Mapping[str, float], report: Report) -> None:
    for network in networks.values():
        given = {name: values.get(address, math.nan) for name, address in network.arguments.items()}
        if network.generator in ("random", "automaton") and not report.failed:
            inputs = given["k"] if network.generator == "random" else 2 * given["radius"] + 1
            with report.catching():
                table_size(round(given["n"]), round(inputs), round(given["levels"]), network.body)
