"""Puts the unrolled model into libSBML's document: a compartment for each object, and a species for each state."""

import json
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import libsbml

from devlang.equations import flows
from devlang.equations.jumps import Frame
from devlang.equations.layout import Layout
from devlang.formats import sbml_export_math as sb
from devlang.formats.sbml_export_choices import Choices
from devlang.formats.sbml_export_values import Place, TableLowering, Values
from devlang.ir.expressions import ZERO, Expression, Name
from devlang.ir.model import Model
from devlang.simulation.binding import Overrides
from devlang.simulation.provenance import provenance
from devlang.simulation.snapshot import Snapshot


def document_text(model: Model, start: Snapshot, overrides: Overrides) -> str:
    document = libsbml.SBMLDocument(3, 2)
    writer = _Writer(document.createModel(), start)
    writer.sbml.setName(_printable(Path(model.sources[0].path).stem))
    origin = provenance(model, model.run.seed, overrides, start.tissue.variants)
    types = ", ".join(f"{number} is {name}" for number, name in enumerate(model.types))
    notes = [
        f"Written by devlang from a model of {start.tissue.n} objects: {json.dumps(origin)}",
        "A number at the end of a name is the index of an object. Run settings, expectations, other variants,"
        " fits and discrete networks stay in the devlang model.",
        f"Types: {types}.",
    ]
    paragraphs = "".join(f"<p>{escape(_printable(note))}</p>" for note in notes)
    writer.sbml.setNotes(f'<body xmlns="http://www.w3.org/1999/xhtml">{paragraphs}</body>')
    writer.write()
    return str(libsbml.writeSBMLToString(document))


def _printable(text: str) -> str:
    """XML cannot hold every character that a quoted name can."""
    return "".join(filter(str.isprintable, text))


class _Writer:
    def __init__(self, sbml: Any, start: Snapshot) -> None:
        self.sbml, self.start, self.model, self.sheet = sbml, start, start.model, sb.Sheet()
        self.lowering = TableLowering(Layout(self.model), own_clocks=False)
        self.values = Values(self.lowering, start, self.sheet)
        self.choices = Choices(self.values)
        self.math: list[tuple[Any, Expression, bool]] = []  # each element, its formula, and whether it is a condition

    def write(self) -> None:
        self.objects()
        rates = flows.rates(self.lowering)
        for (row, number), id in self.values.rows.items():
            if (rate := self.values.of(rates, Place(number, row))) != ZERO:
                self.rule(self.sbml.createRateRule(), id.address, rate)
        self.observables()
        self.events()
        for id, first in self.choices.variables.items():
            self.parameter(id.address, first)
        for name, (value, formula) in self.values.constants.items():
            self.parameter(name, value, constant=True)
            if formula:
                assignment = self.sbml.createInitialAssignment()
                assignment.setSymbol(name)
                self.math.append((assignment, formula, False))
        self.sheet.settle(formula for _, formula, _ in self.math)
        for name, formula in self.sheet.formulas.items():
            if name in self.sheet.kept:
                self.parameter(name, None)
                self.rule(self.sbml.createAssignmentRule(), name, formula)
        for element, formula, condition in self.math:
            _set_math(element, self.sheet.text(formula, condition=condition))
        for name in sorted(self.sheet.functions):
            function = self.sbml.createFunctionDefinition()
            function.setId(name)
            _set_math(function, sb.FUNCTIONS[name])

    def objects(self) -> None:
        tissue, layout, named = self.start.tissue, self.lowering.layout, self.values.named
        for number, kind in enumerate(self.start.types):
            having = {s for name in self.choices.possible_types(number) for s in self.model.types[name].states}
            rows = {row: name for name, row in layout.rows.items() if name in having or name in layout.moving}
            self.values.rows |= {
                (row, number): self.sheet.identifier(named(name, number)) for row, name in rows.items()
            }
            compartment = self.named(self.sbml.createCompartment(), self.sheet.identifier(named(kind, number)).address)
            compartment.setSpatialDimensions(3)
            compartment.setSize(1)
            compartment.setConstant(True)
            for row, name in rows.items():
                id, first = self.values.rows[row, number].address, float(tissue.v[row, number])
                if name in layout.moving:
                    self.parameter(id, first)
                    continue
                species = self.named(self.sbml.createSpecies(), id)
                species.setCompartment(compartment.getId())
                species.setInitialConcentration(first)
                species.setHasOnlySubstanceUnits(False)
                species.setBoundaryCondition(False)
                species.setConstant(False)

    def observables(self) -> None:
        """Params, inputs, lets and measures are written whether or not a rate reads them."""
        dependencies, families = self.lowering.layout.dependencies, self.model.families
        for address, entry in self.model.definitions.items():
            if entry.written and entry.listed and "." not in address:
                self.values.constant(address)
        for name in (*dependencies.tables, *dependencies.formulas):
            for number in range(self.start.tissue.n) if name.role in ("input", "let") else ():
                if set(families[name.owner]).intersection(self.choices.possible_types(number)):
                    self.values.of(self.lowering.own(name, Frame()), Place(number))
        for measure in self.model.measures:
            self.values.of(self.lowering.own(Name("measure", measure), Frame()), Place(0))
        if self.model.run.stop:
            stops = self.values.of(self.lowering.condition(self.model.run.stop, Frame()), Place(0))
            self.math.append((self.sbml.createConstraint(), sb.call("not", stops), True))

    def events(self) -> None:
        for name, condition, assignments in self.choices.events():
            event = self.named(self.sbml.createEvent(), self.sheet.identifier(name).address)
            event.setUseValuesFromTriggerTime(True)
            trigger = event.createTrigger()
            trigger.setInitialValue(False)
            trigger.setPersistent(True)
            self.math.append((trigger, condition, True))
            for id, value in assignments.items():
                self.rule(event.createEventAssignment(), id.address, value)

    def named(self, element: Any, id: str) -> Any:
        element.setId(id)
        if self.sheet.names[id] != id:
            element.setName(_printable(self.sheet.names[id]))
        return element

    def parameter(self, id: str, value: float | None, *, constant: bool = False) -> None:
        parameter = self.named(self.sbml.createParameter(), id)
        parameter.setConstant(constant)
        if value is not None:
            parameter.setValue(value)

    def rule(self, element: Any, variable: str, formula: Expression) -> None:
        element.setVariable(variable)
        self.math.append((element, formula, False))


def _set_math(element: Any, formula: str) -> None:
    status = element.setMath(libsbml.parseL3Formula(formula))
    assert status == libsbml.LIBSBML_OPERATION_SUCCESS and element.isSetMath(), libsbml.getLastParseL3Error()
