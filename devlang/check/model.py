"""The checker's driver: a file's text to a `Model`, or all its faults at once."""

from collections.abc import Callable
from dataclasses import replace

from devlang.check import definitions, experiments, grammar, space, types
from devlang.check.context import Context
from devlang.check.declarations import gather
from devlang.check.fit import check_fit
from devlang.check.network_generators import check_sizes
from devlang.check.networks import check_networks, node_names
from devlang.check.report import Report
from devlang.check.rules import check_rule
from devlang.check.start import check_start
from devlang.diagnostics import ModelError, Source
from devlang.ir.model import Model
from devlang.syntax.tree import Node


def check(source: Source) -> Model:
    report = Report()
    context = Context(gather(source, report), report)

    def each[Record](kind: str, check_one: Callable[[Context, Node], Record | None]) -> dict[str, Record]:
        checked = {name: check_one(context, node) for name, node in context.declared.of(kind).items()}
        # What a faulty declaration would have defined is not reported missing.
        report.lost.update(name for name, record in checked.items() if record is None)
        return {name: record for name, record in checked.items() if record is not None}

    context.space = space.check_space(context)
    types.declare_types(context)
    definitions.check_params(context)
    functions = definitions.check_functions(context)
    kinds = types.check_types(context)
    couplings = each("coupling", space.check_coupling)
    fields = each("field", space.check_field)
    rules = each("rule", check_rule)
    forces = each("force", space.check_force)
    grammar.check_regulation(context, rules)
    start, run = check_start(context), experiments.check_run(context)
    measures = each("measure", experiments.check_measure)
    networks = check_networks(context, rules)
    nodes = node_names(networks)
    variants = each("variant", lambda _, node: experiments.check_variant(context, node, rules, nodes))
    expectations = [experiments.check_expectation(context, n, k) for k, n in enumerate(context.declared.expectations)]
    fit = check_fit(context)
    constants, values = definitions.settle_constants(context, functions)
    model = Model(
        context.space, constants, functions, kinds, types.state_order(context), rules, couplings, forces, fields,
        start, run, measures, variants, tuple(expectations), networks, fit, tuple(context.declared.sources), (),
    )  # fmt: skip
    definitions.check_formulas(model, report)
    grammar.check_grammar(model, values, report)
    grammar.check_times(model, values, report)
    check_sizes(networks, values, report)
    if report.failed:
        raise ModelError(*report.in_order())
    return replace(model, warnings=tuple(report.in_order()))
