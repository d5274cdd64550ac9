"""Where each thing of a model lives in the runtime's arrays."""

from collections.abc import Iterable
from functools import cached_property

from devlang.ir.dependencies import Dependencies, acting, choosing
from devlang.ir.expressions import Aggregate, Draw, Expression, Name
from devlang.ir.model import Clamp, Guards, Model, Rule

_STENCILS = {"line": 2, "ring": 2, "stretch": 2, "hex": 6}


def numbered(names: Iterable[str], first: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names), first)}


class Layout:
    def __init__(self, model: Model) -> None:
        self.model, self.dependencies = model, Dependencies(model)
        rules = model.rules.values()
        self.kinds = numbered(model.types)
        self.moving = model.space.coordinates if model.space.kind == "free" else ()
        self.rows = numbered([*model.states, *self.moving])
        self.clocks = numbered((rule.name for rule in rules if rule.guards.hazard), len(self.rows))
        self.amounts = numbered(
            (term.name for rule in rules for term in rule.sources), len(self.rows) + len(self.clocks)
        )
        self.height = len(self.rows) + len(self.clocks) + len(self.amounts)
        self.tables = [table for kind in model.types.values() for table in kind.tables]
        self.clamps: list[tuple[str, Clamp]] = [
            (name, clamp)
            for name, variant in model.variants.items()
            for clamp in variant.clamps
            if self.holders(clamp.name)
        ]
        self.held = numbered(clamp.name for _, clamp in self.clamps)
        self.flags = numbered(rule.name for rule in rules if self._needs_flag(rule))
        self.counters = numbered(
            rule.name for rule in rules if rule.guards.hazard or self.draws(*choosing(rule), *acting(rule))
        )
        self.candidacies: dict[str, int] = {}
        self.delayed: dict[str, int] = {}
        self.profiled = False
        self.sloped: set[str] = set()
        self.lags: dict[str, None] = {}

    def family(self, type_name: str) -> tuple[int, ...]:
        return tuple(sorted(self.kinds[name] for name in self.model.families[type_name]))

    def holders(self, name: str) -> tuple[int, ...]:
        """The types in which a name is a state or an input."""
        owners = [
            key.owner
            for key in (*self.dependencies.formulas, *self.dependencies.tables)
            if key.role == "input" and key.name == name
        ]
        return tuple(sorted({*self.having(name), *(kind for owner in owners for kind in self.family(owner))}))

    def having(self, state: str) -> tuple[int, ...]:
        return tuple(number for name, number in self.kinds.items() if state in self.model.types[name].states)

    def overlap(self, first: Rule, second: Rule) -> bool:
        return bool(set(self.family(first.subject)) & set(self.family(second.subject)))

    def rivals(self, rule: Rule) -> list[Rule]:
        """The continuous rules that compete for some of a rule's subjects."""
        return [
            other
            for other in self.model.rules.values()
            if other.competes and other is not rule and self.overlap(rule, other)
        ]

    def _needs_flag(self, rule: Rule) -> bool:
        if rule.discrete:
            return rule.guards.hazard is not None
        return rule.guards != Guards() or bool(self.rivals(rule) if rule.competes else rule.strength)

    def candidacy(self, rule: Rule) -> int:
        return self.candidacies.setdefault(rule.name, len(self.flags) + len(self.candidacies))

    def draws(self, *expressions: Expression) -> bool:
        return any(isinstance(part, Draw) for part in self.dependencies.reached(*expressions))

    @property
    def turnover(self) -> bool:
        return any(rule.kind in ("birth", "death") for rule in self.model.rules.values())

    def local(self, *expressions: Expression) -> bool:
        """Whether values depend on nothing but the object itself, its past and the time."""
        by_rank = self.model.space.kind in ("line", "ring")
        for part in self.dependencies.reached(*expressions):
            if isinstance(part, Aggregate):
                return False
            if isinstance(part, Name):
                table = self.dependencies.tables.get(part)
                reads_place = part.role == "coordinate" or (table is not None and table.by_x)
                if part.role in ("field", "gradient") or part == Name("builtin", "index") or (by_rank and reads_place):
                    return False
        return True

    @cached_property
    def reaches(self) -> dict[str, str]:
        """The lists of neighbours that are found by distance, with the address of each one's range."""
        declared = {name: coupling.within for name, coupling in self.model.couplings.items()}
        forces = self.model.forces.values()
        return declared | {
            f"force {force.name}": force.within for force in forces if force.within and not force.coupling
        }

    def stencil(self, coupling: str) -> int:
        space = self.model.space
        if coupling not in space.couplings or space.kind in ("tree", "graph"):
            return 0
        return 1 if coupling != "contact" else _STENCILS.get(space.kind, 2 * len(space.coordinates))
