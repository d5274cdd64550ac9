"""An SBML document's meaning, in devlang's text.

What never changes becomes a param, what an assignment rule gives a `let`, and all else a state. A species is
what its identifier means in SBML's formulas: a concentration, unless it has only substance units.
"""

import contextlib
import textwrap
from collections.abc import Iterator
from typing import Any

import libsbml

from devlang.check.expressions import FUNCTION_NAMES
from devlang.check.names import BUILTIN_VALUES
from devlang.check.report import MOST_FAULTS
from devlang.diagnostics import Diagnostic, ModelError
from devlang.formats.sbml_import_events import Event, rules_of
from devlang.formats.sbml_import_math import INFINITY, Uncarried, chain, expression_of, number, over
from devlang.ir.expressions import ONE, ZERO, Call, Expression, Parameter
from devlang.syntax.formulas import FormulaWriter
from devlang.syntax.tree import quoted

_TYPE = "cell"
# The coordinates are kept free, so that the type fits in any space.
_TAKEN = frozenset({*BUILTIN_VALUES, _TYPE, "x", "y", "z"})
_TAKEN_FOR_MEMBERS = frozenset({"id", "type", "decay", "tau", "mobility"})
_PACKAGES_WITHOUT_DYNAMICS = frozenset({"core", "l3v2extendedmath", "layout", "render", "groups"})
_written = FormulaWriter().text


class Translation:
    def __init__(self, document: Any, path: str) -> None:
        self.document, self.path = document, path
        self.model = model = document.getModel()
        self.faults: dict[Diagnostic, None] = {}
        rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
        self.assigned = {rule.getVariable(): rule for rule in rules if rule.isAssignment()}
        self.rated = {rule.getVariable(): rule for rule in rules if rule.isRate()}
        self.initial = {a.getSymbol(): a for a in model.getListOfInitialAssignments() if a.isSetMath()}
        self.events = [e for e in model.getListOfEvents() if e.isSetTrigger() and e.getTrigger().isSetMath()]
        self.jumping = {a.getVariable() for event in self.events for a in _assignments(event)}
        self.species = {species.getId(): species for species in model.getListOfSpecies()}
        self.reactions = {reaction.getId(): reaction for reaction in model.getListOfReactions()}
        references = [r for reaction in self.reactions.values() for r, _ in _participants(reaction) if r.isSetId()]
        others = [*model.getListOfCompartments(), *model.getListOfParameters(), *references]
        self.symbols = self.species | {other.getId(): other for other in others} | self.reactions
        functions = [function.getId() for function in model.getListOfFunctionDefinitions()]
        self.used = {*self.symbols, *functions, *_TAKEN, *_TAKEN_FOR_MEMBERS}
        self.functions = {f: self.fresh(f"{f}_") if f in (*FUNCTION_NAMES, "binding") else f for f in functions}
        self.names = {
            id: self.fresh(f"{id}_") if id in _TAKEN or (id in _TAKEN_FOR_MEMBERS and self.varies(id)) else id
            for id in self.symbols
        }
        # Where a volume changes, it is the amount that reactions change and dilution leaves alone.
        self.amounts = {
            id: self.fresh(f"{id}_amount")
            for id in self.species
            if (size := self.size_of(id)) and self.varies(size) and id not in self.assigned and id not in self.rated
        }
        self.locals: dict[tuple[str, str], str] = {}
        self.starts: dict[str, str] = {}
        self.unset: dict[str, None] = {}
        self.params: list[str] = []
        self.members: list[str] = []

    def fresh(self, name: str) -> str:
        while name in self.used:
            name += "_"
        self.used.add(name)
        return name

    def varies(self, id: str) -> bool:
        return any(id in group for group in (self.species, self.reactions, self.assigned, self.rated, self.jumping))

    def size_of(self, id: str) -> str | None:
        """The compartment that divides a species' amount, if the species is a concentration."""
        if id not in self.species or self.species[id].getHasOnlySubstanceUnits():
            return None
        compartment = self.model.getCompartment(self.species[id].getCompartment())
        return str(compartment.getId()) if compartment and compartment.getSpatialDimensionsAsDouble() != 0 else None

    def refuse(self, element: Any, what: str, cure: str) -> None:
        place = f"{self.path}:{element.getLine()}:{element.getColumn() + 1}"
        self.faults[Diagnostic(place, f"cannot carry over {what}", cure)] = None

    @contextlib.contextmanager
    def reading(self, element: Any) -> Iterator[None]:
        try:
            yield
        except Uncarried as what:
            self.refuse(element, f"{what}, in {_described(element)}", what.cure)

    def text(self) -> str:
        self.refuse_what_has_no_counterpart()
        functions = self.function_lines()
        for reaction in self.reactions.values():
            self.declare_local_parameters(reaction)
        for id, element in self.symbols.items():
            with self.reading(element):
                self.declare(id)
        terms = self.terms()
        events = self.event_rules()
        if self.faults:
            raise ModelError(*list(self.faults)[:MOST_FAULTS])
        members = sorted(self.members, key=lambda line: not line.startswith("state"))
        sections = [
            self.params,
            functions,
            [f"type {_TYPE} {{", *members, "}"],
            [f"rule kinetics: {_TYPE} ~> {_TYPE} {{", *terms, "}"] if terms else [],
            *events,
            [f"start {{ 1 {_TYPE} }}", "run { until = 10 }  # SBML gives no end time"],
        ]
        body = "\n\n".join("\n".join(lines) for lines in sections)
        return "\n".join([*self.heading(body), "", body, ""])

    def heading(self, body: str) -> list[str]:
        title = self.model.getName() or self.model.getId() or "A model"
        renamed = [f"{old} is {new}" for old, new in (self.names | self.functions).items() if old != new]
        notes = [f"{title}, converted from SBML. Its units, notes and annotations stay in that file."]
        notes += [f"Where devlang has its own use for a name: {', '.join(renamed)}."] * bool(renamed)
        notes += [f"With no initial value given, these start at 0: {', '.join(self.unset)}."] * bool(self.unset)
        huge = _written(number(INFINITY))
        notes += [f"{huge} stands for SBML's INF."] * (huge in body)
        return [f"# {line}" for note in notes for line in textwrap.wrap(" ".join(note.split()), 110)]

    def refuse_what_has_no_counterpart(self) -> None:
        document, model = self.document, self.model
        extensions = [*document.getListOfAllElementsFromPlugins(), *model.getListOfAllElementsFromPlugins()]
        packages = {e.getPackageName() for e in extensions if e.getElementName() not in ("port", "listOfPorts")}
        packages |= {document.getUnknownPackagePrefix(k) for k in range(document.getNumUnknownPackages())}
        declared = [document.getPlugin(k).getPackageName() for k in range(document.getNumPlugins())]
        # Some tools mark `comp` as required in every file; it counts only where it is used.
        packages |= {name for name in declared if name != "comp" and document.getPackageRequired(name)}
        for package in sorted(packages - _PACKAGES_WITHOUT_DYNAMICS):
            self.refuse(document, f"the SBML package `{package}`", "export the model as flat, core SBML")
        for rule in model.getListOfRules():
            if rule.isAlgebraic():
                self.refuse(rule, "an algebraic rule", "solve it for one variable, as an assignment rule")
            elif rule.getVariable() not in self.symbols:
                self.refuse(rule, f"the rule for `{rule.getVariable()}`, which is not declared", "declare it")
        for constraint in model.getListOfConstraints():
            self.refuse(constraint, "a constraint", "remove it, and write it as an `expect` or `stop when`")
        for reaction in self.reactions.values():
            if reaction.isSetFast() and reaction.getFast():
                self.refuse(reaction, f"the fast reaction `{reaction.getId()}`", "give it finite, large rates")
        ranked = [event for event in self.events if event.isSetPriority()]
        for event in self.events:
            if event.isSetDelay() and event.getDelay().isSetMath() and event.getDelay().getMath().getValue() != 0:
                self.refuse(event, f"the delay of {_described(event)}", "use a clock that the trigger starts")
            if len(ranked) > 1 and event.isSetPriority():
                self.refuse(event, f"the priority of {_described(event)}", "merge the events that can coincide")

    def value(self, id: str) -> Expression:
        if id not in self.names:
            raise Uncarried(f"the name `{id}`, which is not declared")
        return _named(self.names[id])

    def function(self, id: str) -> str:
        if id not in self.functions:
            raise Uncarried(f"the function `{id}`, which is not defined")
        return self.functions[id]

    def formula(self, holder: Any, reaction: str = "", *, at_start: bool = False) -> Expression:
        def value(id: str) -> Expression:
            if (reaction, id) in self.locals:
                return _named(self.locals[reaction, id])
            return self.start_of(id) if at_start else self.value(id)

        if at_start:
            return expression_of(holder.getMath(), value, self.function, ZERO)
        return expression_of(holder.getMath(), value, self.function)

    def function_lines(self) -> list[str]:
        lines = []
        for function in self.model.getListOfFunctionDefinitions():
            with self.reading(function):
                if function.getBody() is None:
                    raise Uncarried("a missing formula")
                if "//sbml.org/annotations/" in function.getAnnotationString():
                    raise Uncarried("a meaning that is given by annotation")
                lines.append(self.function_line(function))
        return lines

    def function_line(self, function: Any) -> str:
        ids = [function.getArgument(k).getName() for k in range(function.getNumArguments())]
        self.used.update(ids)
        names = {id: self.fresh(f"{id}_") if id in BUILTIN_VALUES else id for id in ids}
        body = expression_of(
            function.getBody(), lambda id: _named(names[id]) if id in names else self.value(id), self.function
        )
        arguments = ", ".join(quoted(names[id]) for id in ids)
        return f"func {quoted(self.functions[function.getId()])}({arguments}) = {_written(body)}"

    def declare_local_parameters(self, reaction: Any) -> None:
        law = reaction.getKineticLaw()
        for parameter in (law.getParameter(k) for k in range(law.getNumParameters() if law else 0)):
            name = self.locals[reaction.getId(), parameter.getId()] = self.fresh(
                f"{reaction.getId()}_{parameter.getId()}"
            )
            with self.reading(parameter):
                self.params.append(f"param {quoted(name)} = {_written(_given(parameter))}{_remark(parameter)}")

    def declare(self, id: str) -> None:
        name, remark = quoted(self.names[id]), _remark(self.symbols[id])
        if id in self.reactions or id in self.assigned:
            self.members.append(f"let {name} = {_written(self.defining(id))}{remark}")
        elif not self.varies(id):
            self.params.append(f"param {name} = {_written(self.first_value(id))}{remark}")
        elif id in self.amounts:
            size = self.size_of(id) or ""
            amount = chain("*", self.first_value(id), self.start_of(size))
            self.members.append(f"state {quoted(self.amounts[id])} = {_written(amount)}")
            self.members.append(f"let {name} = {_written(over(_named(self.amounts[id]), self.value(size)))}{remark}")
        else:
            start = self.first_value(id)
            self.members.append(f"state {name}" + f" = {_written(start)}" * (start != ZERO) + remark)

    def defining(self, id: str, *, at_start: bool = False) -> Expression:
        """An assignment rule's formula, or a reaction's rate."""
        if id in self.assigned:
            return self.formula(self.assigned[id], at_start=at_start)
        law = self.reactions[id].getKineticLaw()
        if law is None or not law.isSetMath():
            raise Uncarried("a missing kinetic law")
        return self.formula(law, id, at_start=at_start)

    def first_value(self, id: str) -> Expression:
        """The value at time 0, from params alone."""
        if id in self.assigned or id in self.reactions:
            return self.defining(id, at_start=True)
        if id in self.initial:
            return self.formula(self.initial[id], at_start=True)
        if id not in self.species:
            return _given(self.symbols[id])
        species, size = self.species[id], self.size_of(id)
        if species.isSetInitialConcentration():
            concentration = number(species.getInitialConcentration())
            return concentration if size else chain("*", concentration, self.start_of(species.getCompartment()))
        if not species.isSetInitialAmount():
            self.unset[id] = None
            return ZERO
        amount = number(species.getInitialAmount())
        return over(amount, self.start_of(size)) if size and amount != ZERO else amount

    def start_of(self, id: str) -> Expression:
        """A param with the value at time 0, for other first values to read."""
        if not self.varies(id):
            return self.value(id)
        if id not in self.starts:
            self.starts[id] = self.fresh(f"{id}_at_start")
            self.params.append(f"param {quoted(self.starts[id])} = {_written(self.first_value(id))}")
        return _named(self.starts[id])

    def terms(self) -> list[str]:
        flows: dict[str, list[Expression]] = {}
        for id, reaction in self.reactions.items():
            for reference, made in _participants(reaction):
                with self.reading(reaction):
                    self.value(reference.getSpecies())
                    flow = chain("*", self.stoichiometry(reference), self.value(id))
                    flows.setdefault(reference.getSpecies(), []).append(flow if made else Call("negative", (flow,)))
        rates: dict[str, Expression] = {}
        for id, species in self.species.items():
            if id in flows and not (species.getBoundaryCondition() or species.getConstant()):
                factor, size = species.getConversionFactor() or self.model.getConversionFactor(), self.size_of(id)
                with self.reading(species):
                    if id in self.assigned or id in self.rated:
                        raise Uncarried("a rule on what reactions change too")
                    rate = chain("*", self.value(factor) if factor else ONE, chain("+", *flows[id]))
                    diluted = size and id not in self.amounts
                    rates[self.state_of(id)] = over(rate, self.value(size)) if size and diluted else rate
        for id in self.rated.keys() & self.symbols.keys():
            with self.reading(self.rated[id]):
                if self.size_of(id) in self.jumping:
                    raise Uncarried("a rate rule on a concentration whose volume jumps")
                rates[self.state_of(id)] = self.formula(self.rated[id])
        states = map(self.state_of, self.symbols)
        return [f"{quoted(state)}' += {_written(rates[state])}" for state in states if state in rates]

    def state_of(self, id: str) -> str:
        return self.amounts.get(id, self.names[id])

    def stoichiometry(self, reference: Any) -> Expression:
        if reference.isSetStoichiometryMath():
            return self.formula(reference.getStoichiometryMath())
        return self.value(reference.getId()) if reference.isSetId() else _given(reference)

    def jumps(self, event: Any) -> list[str]:
        targets, lines = {assignment.getVariable(): assignment for assignment in _assignments(event)}, []
        for target, assignment in targets.items():
            self.value(target)
            value, size = self.formula(assignment), self.size_of(target)
            if size in targets:
                raise Uncarried(f"a jump of `{target}` together with its volume")
            if size and target in self.amounts:
                value = chain("*", value, self.value(size))
            lines.append(f"{quoted(self.state_of(target))} := {_written(value)}")
        return lines

    def event_rules(self) -> list[list[str]]:
        events = []
        for position, event in enumerate(self.events, 1):
            with self.reading(event):
                trigger = event.getTrigger()
                events.append(
                    Event(
                        event.getId() or f"event{position}", _remark(event), self.formula(trigger), self.jumps(event),
                        armed_at_start=not trigger.getInitialValue(), persistent=trigger.getPersistent(),
                        takes_turn=len(self.events) > 1 and not event.getUseValuesFromTriggerTime(),
                    )
                )  # fmt: skip
        members, rules = rules_of(events, _TYPE, self.fresh)
        self.members += members
        return rules


def _named(name: str) -> Expression:
    return Parameter(quoted(name))


def _assignments(event: Any) -> list[Any]:
    return [assignment for assignment in event.getListOfEventAssignments() if assignment.isSetMath()]


def _participants(reaction: Any) -> list[tuple[Any, bool]]:
    """Each reactant and product, and whether the reaction makes it."""
    return [(r, False) for r in reaction.getListOfReactants()] + [(p, True) for p in reaction.getListOfProducts()]


def _given(element: Any) -> Expression:
    """The number that a parameter, compartment or species reference gives. An unset size or stoichiometry is 1."""
    if isinstance(element, libsbml.Compartment):
        return number(element.getSize()) if element.isSetSize() else ONE
    if isinstance(element, libsbml.SpeciesReference):
        return number(element.getStoichiometry() / element.getDenominator()) if element.isSetStoichiometry() else ONE
    if not element.isSetValue():
        raise Uncarried("a missing value")
    return number(element.getValue())


def _described(element: Any) -> str:
    kind = libsbml.SBMLTypeCode_toString(element.getTypeCode(), "core")
    return f"the {kind} `{element.getId()}`" if element.getId() else f"an unnamed {kind}"


def _remark(element: Any) -> str:
    """An element's readable name, as a comment on one line."""
    name = " ".join(element.getName().split())
    return f"  # {name}" if name and name != element.getId() else ""
