"""Types: their hierarchy, states, inputs, lets and fields."""

from devlang.check.context import Context
from devlang.check.expressions import constant, resolve
from devlang.check.input_tables import input_table
from devlang.check.names import BUILTIN_VALUES
from devlang.check.scope import Scope
from devlang.check.values import entries, must_apply, per_state, settings, single
from devlang.ir.expressions import ONE, ZERO, Address, Name, Parameter, Role
from devlang.ir.model import Domain, Formula, InputTable, Type, families
from devlang.syntax.tree import Node, quoted

MOST_STATES = 5000
_TAKEN = (*BUILTIN_VALUES, "id", "type", "decay", "tau", "mobility")
_ROLES: dict[str, Role] = {"state": "state", "input": "input", "let": "let"}


def declare_types(context: Context) -> None:
    """Learn each type's ancestors and the names of its members, before any expression is read."""
    nodes = context.declared.of("type")
    parents = {
        name: parent.name
        for name, node in nodes.items()
        if (parent := node.find("parent")) and context.known(parent.children[0], "type")
    }
    for name, node in nodes.items():
        line = {name: None}
        while (parent_name := parents.get(next(reversed(line)))) and parent_name not in line:
            line[parent_name] = None
        if parent_name:
            message = f"`{parent_name}` is its own ancestor"
            context.report.error(nodes[parent_name].children[1], message, "remove one `is` from the circle")
            del parents[parent_name]
        if name == "nothing":
            context.report.error(node.children[0], "`nothing` is the output of a death", "choose another name")
    for name in nodes:
        chain = [name]
        while chain[-1] in parents:
            chain.append(parents[chain[-1]])
        context.ancestors[name] = tuple(chain[1:])
    context.families = families(context.ancestors)
    places: dict[tuple[str, str], Node] = {}
    for name in _parents_first(context):
        context.members[name] = members = dict(context.members.get(parents.get(name, ""), {}))
        for role, member in _member_nodes(nodes[name]):
            inherited = next(
                (places[k, member.text] for k in (name, *context.ancestors[name]) if (k, member.text) in places),
                None,
            )
            if inherited:
                if (name, member.text) in places:
                    context.report.twice(member, f"`{member.text}` of `{name}`", inherited)
                else:
                    cure = "to give it another value, set it in `start`, or with `:=` in the rule that makes this type"
                    cure = cure if role == "state" else "choose another name"
                    context.report.error(
                        member, f"`{name}` inherits `{member.text}`, from line {inherited.span.line}", cure
                    )
            elif is_free_name(context, member, f"{'an' if role == 'input' else 'a'} {role}"):
                places[name, member.text] = member
                members[member.text] = Name(role, member.text, "" if role == "state" else name)
    context.members = {name: context.members[name] for name in nodes}


def is_free_name(context: Context, name: Node, what: str) -> bool:
    """Whether a state, input or let may have this name; a fault if it may not."""
    if name.text in (*_TAKEN, *context.space.coordinates):
        context.report.error(name, f"`{name.text}` is built in, and cannot be {what}", "choose another name")
        return False
    for kind in ("param", "field"):
        if name.text in context.declared.of(kind):
            line = context.declared.of(kind)[name.text].span.line
            context.report.error(name, f"`{name.text}` is already a {kind}, on line {line}", "rename one of them")
            return False
    return True


def state_order(context: Context) -> tuple[str, ...]:
    nodes = context.declared.of("type").values()
    found = {member.text: member for node in nodes for role, member in _member_nodes(node) if role == "state"}
    if len(found) > MOST_STATES:
        context.report.error(found[list(found)[MOST_STATES]], f"a model has at most {MOST_STATES} states", "use fewer")
    return tuple(found)


def check_types(context: Context) -> dict[str, Type]:
    checked: dict[str, Type] = {}
    # The entries that a type hands down: its own, and those that one number gives to its subtypes' states.
    handed: dict[tuple[str, str], dict[str, Address]] = {}
    for name in _parents_first(context):
        parent = checked[context.ancestors[name][0]] if context.ancestors[name] else None
        checked[name] = _check_type(context, context.declared.of("type")[name], parent, handed)
    return {name: checked[name] for name in context.members}


def _parents_first(context: Context) -> list[str]:
    return sorted(context.ancestors, key=lambda name: len(context.ancestors[name]))


def _member_nodes(node: Node) -> list[tuple[Role, Node]]:
    return [
        (_ROLES[statement.kind], item.children[0])
        for statement in node.statements
        if statement.kind in _ROLES
        for item in statement.find_all("binding") or [statement]
    ]


def _check_type(
    context: Context, node: Node, parent: Type | None, handed: dict[tuple[str, str], dict[str, Address]]
) -> Type:
    report, name, owner = context.report, node.name, quoted(node.name)
    states = dict(parent.states) if parent else {}
    inputs, tables, lets = [], [], []
    for statement in node.statements:
        bindings = statement.find_all("binding")
        if statement.kind == "state":
            for binding in bindings:
                address = f"{owner}.{quoted(binding.name)}"
                if len(binding.children) > 1:
                    states[binding.name] = constant(context, address, binding.children[1], "a state's default")
                else:
                    states[binding.name] = context.define(address, ZERO, binding, written=False, listed=False)
        elif statement.kind == "let":
            value = resolve(context, statement.children[1], Scope("a `let`", "object", name, any_neighbour=True))
            lets.append(Formula(statement.name, value, span=statement.span))
        elif statement.kind == "input":
            for binding in bindings:
                if len(binding.children) > 1:
                    value = resolve(context, binding.children[1], Scope("an input", "place", name))
                    inputs.append(Formula(binding.name, value, span=binding.span))
            tables += _tabled_inputs(context, statement)
    found = settings(report, node.statements, ("decay", "tau", "mobility"), "a type")
    fields: dict[str, dict[str, Address]] = {}
    specifications: tuple[tuple[str, float, Domain], ...] = (("decay", 0.0, "real"), ("tau", 1.0, "positive"))
    for field, default, domain in specifications:
        given = per_state(report, found, field, context.states(name), f"`{name}`")
        covered = context.family_states(name) if given.everyone else context.states(name)
        must_apply(report, given, covered, field, "declare a `state` in this type")
        inherited = handed[parent.name, field] if parent else {}
        own = entries(context, f"{owner}.{field}", given, covered, inherited, node.children[0], domain, default)
        handed[name, field] = inherited | own
        fields[field] = {state: own[state] for state in context.states(name)}
    mobility = _mobility(context, node, single(report, found, "mobility"), parent)
    return Type(
        name, context.ancestors[name], states, tuple(inputs), tuple(tables), tuple(lets),
        fields["decay"], fields["tau"], mobility, span=node.span,
    )  # fmt: skip


def _mobility(context: Context, node: Node, value: Node | None, parent: Type | None) -> Address | None:
    address = f"{quoted(node.name)}.mobility"
    if context.space.kind != "free":
        if value:
            context.report.absent(value, "objects move only in free space", "remove `mobility`, or use `space free(2)`")
        return None
    if value:
        return constant(context, address, value, "`mobility`", "nonnegative", listed=True)
    inherited = Parameter(parent.mobility) if parent and parent.mobility else ONE
    return context.define(address, inherited, node.children[0], "nonnegative", written=False)


def _tabled_inputs(context: Context, statement: Node) -> list[InputTable]:
    file = statement.find("file")
    bare = [binding for binding in statement.find_all("binding") if len(binding.children) == 1]
    if not file:
        for binding in bare:
            cure = f'give it a formula, `{binding.span.text} = 1`, or a table, `{binding.span.text} from "inputs.csv"`'
            context.report.error(binding, f"the input `{binding.name}` has no value", cure)
        return []
    if not bare:
        context.report.error(file, "every input here has a formula, so the table is not read", "keep one or the other")
        return []
    with context.report.catching():
        return [input_table(context, file, tuple(binding.name for binding in bare))]
    return []
