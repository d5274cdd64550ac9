"""Binds a declared network to the values of one run."""

from collections.abc import Callable, Mapping, Sequence

from devlang.check.constants import evaluate
from devlang.diagnostics import fault, listing, suggestion
from devlang.ir import network as ir
from devlang.ir.expressions import Expression, Name
from devlang.ir.model import Clamp, Model
from devlang.networks import generators
from devlang.networks.flattening import Expansion, flatten
from devlang.networks.network import Network, Origin
from devlang.networks.nodes import Node, input_node
from devlang.simulation.binding import Overrides, Variants, locating, parameters_of, variant_names
lazy from devlang.simulation.logic import logic_nodes
lazy from devlang.simulation.threshold import threshold_nodes


def network_of(model: Model, name: str | None, set: Overrides | None = None, variant: Variants = None) -> Network:
    """A network of a model. An override that names a node clamps it."""
    declared, variants = _declared(model, name), variant_names(variant)
    is_node = _node_test(model, declared)
    held = {key.strip("`"): value for key, value in (set or {}).items() if is_node(key.strip("`"))}
    overrides = {key: value for key, value in (set or {}).items() if key.strip("`") not in held}
    with locating(model):
        values = parameters_of(model).bind(variants, overrides)
    nodes, notes = _nodes(model, declared, values, overrides, variants)
    origin = Origin(model, declared, tuple(nodes), dict(set or {}), variants)
    clamps = clamps_of(model, variants)
    network = Network(nodes, declared.name, origin, notes)
    network = network.clamped(_clamped(model, declared, network, clamps, values) | held)
    _ = network.dynamics  # a rule that leaves its node's levels is a fault here, and not at the first use
    return network


def check_levels(model: Model) -> None:
    """Raise the fault of a formula that can leave its node's levels, which shows only once its network is built."""
    for name, declared in model.networks.items():
        computed = any(not isinstance(node.rule, ir.Table | ir.Postfix | None) for node in declared.nodes)
        if computed or declared.generator == "logic":
            network_of(model, name)


def clamps_of(model: Model, variants: Sequence[str]) -> list[Clamp]:
    return [clamp for variant in variants for clamp in model.variants[variant].clamps]


def _declared(model: Model, name: str | None) -> ir.Network:
    networks, path = model.networks, model.sources[0].path
    if not networks:
        raise fault(path, "this model has no network", "declare one, as in `network logic = threshold(RULE)`")
    if name is None and len(networks) > 1:
        raise fault(path, f"this model has the networks {listing(networks)}", "choose one with `--network NAME`")
    if name is not None and name not in networks:
        raise fault(path, f"there is no network `{name}`", suggestion(name, networks, f"it has {listing(networks)}"))
    return networks[name] if name is not None else next(iter(networks.values()))


def _node_test(model: Model, declared: ir.Network) -> Callable[[str], bool]:
    """Tells nodes from addresses. Where a file has no addresses, a misspelt name is taken for a node's."""
    names = {node.name for node in declared.nodes}
    guessed = declared.generator is not None or not model.definitions
    addresses = {address.strip("`") for address in model.definitions}
    return lambda key: key in names or (guessed and key not in addresses and not {".", "["} & {*key})


def _nodes(
    model: Model, declared: ir.Network, values: Mapping[str, float], overrides: Overrides, variants: Sequence[str]
) -> tuple[list[Node], list[str]]:
    """The nodes, and notes on what they leave out."""

    def whole(name: str) -> int:
        value, written = values[declared.arguments[name]], declared.digits.get(name)
        if written is not None and float(written) == value:
            return written
        if value > 2**53 and name in ("rule", "seed"):
            raise fault(declared.body, f"`{name}` is too large to be computed exactly", "write its digits in the file")
        return round(value)

    match declared.generator:
        case "random":
            n, k, seed, levels, zone, quiescent = map(whole, ("n", "k", "seed", "levels", "zone", "quiescent"))
            bias = values[declared.arguments["bias"]]
            return generators.random_nodes(n, k, seed, bias, levels, zone, bool(quiescent), declared.body), []
        case "automaton":
            rule, n, radius, levels = map(whole, ("rule", "n", "radius", "levels"))
            return generators.automaton_nodes(rule, n, radius, levels, declared.body), []
        case "threshold":
            return threshold_nodes(model, declared, values, overrides, variants)
        case "logic":
            return logic_nodes(model, declared, values, overrides, variants)
    positions = {node.name: position for position, node in enumerate(declared.nodes)}
    return [_listed(model, node, positions, values) for node in declared.nodes], []


def _listed(model: Model, node: ir.Node, positions: Mapping[str, int], values: Mapping[str, float]) -> Node:
    if node.rule is None:
        return input_node(node.name, node.levels, positions[node.name], node.span)
    if isinstance(node.rule, ir.Table | ir.Postfix):
        return Node(node.name, node.levels, tuple(positions[wire] for wire in node.wiring), node.rule, span=node.span)

    def wire(part: Expression, _: None) -> Expansion[None]:
        assert isinstance(part, Name)
        return Expansion([positions[part.name]])

    wiring, formula = flatten(node.rule, None, wire, values, model.functions, node.span)
    return Node(node.name, node.levels, wiring, formula, span=node.span)


def _clamped(
    model: Model, declared: ir.Network, network: Network, clamps: Sequence[Clamp], values: Mapping[str, float]
) -> dict[str, float]:
    """The values at which variants hold nodes. A clamp of a state has already shaped the nodes made from it."""
    held = {}
    for clamp in clamps:
        if clamp.name not in network.names:
            if len(model.networks) == 1 and not model.types:
                raise fault(
                    clamp.span, f"`{network.name}` has no node `{clamp.name}`", f"it has {listing(network.names)}"
                )
        elif not (declared.rule and clamp.name in model.states):
            if clamp.during or clamp.where:
                raise fault(clamp.span, "a network has no time or place to clamp by", "remove `during` and `where`")
            held[clamp.name] = evaluate(clamp.value, values, model.functions)
    return held
