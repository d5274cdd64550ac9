"""Plans a program as loops: the stage of each statement, which statements share a loop, and where values are kept.

A kernel works on a range of objects, a block at a time. What one loop hands to the next stays in a buffer on
the stack: it fits the cache, and the compiler can see that it overlaps nothing, so the loops vectorise. What
neighbours read must be finished for everyone first, so it goes to `work`, and its readers to a later stage.
"""

from dataclasses import dataclass

from devlang.equations.primitives import symbols_in
from devlang.equations.program import (
    Gather,
    Let,
    Other,
    Product,
    Program,
    Put,
    Statement,
    Symbol,
    Total,
    Zeros,
    reads,
    targets,
)

_STACK_VALUES = 8192
_WIDEST_UNROLLED = 16
_LONGEST_LOOP = 60


def _is_apart(statement: Statement) -> bool:
    """Along a filament all but the ends are one run, so a sum over neighbours can share the others' loop."""
    return isinstance(statement, Zeros) or (isinstance(statement, Gather) and not 0 < statement.stencil <= 2)


@dataclass
class Loop:
    stage: int
    tangent: bool
    width: int | None
    statements: list[Statement]
    alone: bool = False


class LoopPlan:
    def __init__(self, program: Program) -> None:
        self.program, self.variables = program, program.variables
        self.stage_of: dict[Symbol, int] = {}
        self.uniform: dict[Symbol, Let] = {}
        self.totals: list[Total] = []
        self.results = [program.result, *filter(None, [program.slopes])]
        self.loops = self._schedule()
        self.work: dict[Symbol, int] = {}
        self.stack: dict[Symbol, int] = {}
        self.work_rows, stack_rows = self._allocate()
        self.block = max(8, min(256, _STACK_VALUES // max(stack_rows, 1) // 8 * 8))
        self.stack_size = self.block * max(stack_rows, 1)

    def _schedule(self) -> list[Loop]:
        """Give each statement its stage, and fuse runs of statements that have the same shape."""
        statements = list(self.program.statements)
        own = [self._stage(statement) for statement in statements]
        loops: list[Loop] = []
        keyed: list[tuple[int, bool, Statement]] = []
        replaced: dict[Symbol, set[int]] = {}
        added = {s.target for s in statements if isinstance(s, Put) and s.adds}
        for statement in statements:
            if isinstance(statement, Put) and statement.target not in added:
                replaced.setdefault(statement.target, set()).update(statement.rows)
        for statement, stage in zip(statements, own, strict=True):
            variable = self.variables[targets(statement)[0]]
            if isinstance(statement, Zeros) and 0 < len(replaced.get(statement.target, ())) == variable.width:
                continue  # every row is written before anything is added to it
            if isinstance(statement, Total):
                self.totals.append(statement)
            elif isinstance(statement, Let) and variable.uniform and variable.width is None:
                self.uniform[statement.target] = statement
            else:
                stage = self.stage_of[statement.target] if isinstance(statement, Put | Zeros) else stage
                keyed.append((stage, variable.tangent, statement))
        last = max(self.stage_of.values(), default=0)
        keyed += [(last, self.variables[result].tangent, Put(None, (), result)) for result in self.results]
        for stage, tangent, statement in self._ordered(keyed):
            width, alone = self.shape(statement)
            loop = loops[-1] if loops else None
            if (
                loop
                and (loop.stage, loop.tangent, loop.width) == (stage, tangent, width)
                and not alone
                and self._joins(loop, statement)
            ):
                loop.statements.append(statement)
            else:
                loops.append(Loop(stage, tangent, width, [statement], alone))
        return loops

    def _ordered(self, keyed: list[tuple[int, bool, Statement]]) -> list[tuple[int, bool, Statement]]:
        """In as few loops as may be: sums over neighbours, then narrow statements, then wide ones, and round
        again only for what needs it."""
        turns: dict[Symbol, tuple[int, bool, int, int]] = {}
        keys = []
        for stage, tangent, statement in keyed:
            rank = 0 if _is_apart(statement) else 1 if self.shape(statement)[0] is None else 2
            before = [
                turns[s]
                for s in (*reads(statement), *targets(statement))
                if turns.get(s, (-1, False))[:2] == (stage, tangent)
            ]
            keys.append((stage, tangent, max((turn + (rank < other) for _, _, turn, other in before), default=0), rank))
            turns |= dict.fromkeys(targets(statement), keys[-1])
        return [item for _, item in sorted(zip(keys, keyed, strict=True), key=lambda pair: pair[0])]

    def _stage(self, statement: Statement) -> int:
        stage = 0
        for symbol in reads(statement):
            source = self.variables[symbol].source
            shared = source.symbol if isinstance(source, Other) else None
            stage = max(stage, self.stage_of.get(symbol, 0), self.stage_of.get(shared, -1) + 1)
        # A total takes a stage of its own, between those of its terms and its readers.
        stage += 2 * isinstance(statement, Total)
        for target in targets(statement):
            self.stage_of[target] = max(stage, self.stage_of.get(target, 0))
        return stage

    def shape(self, statement: Statement) -> tuple[int | None, bool]:
        """A statement's width, and whether it needs a loop of its own."""
        if isinstance(statement, Put):
            narrow = len(statement.rows) == 1 and all(
                self.variables[s].width is None for s in symbols_in(statement.value)
            )
            return (None if narrow else len(statement.rows) or self.variables[statement.value].width), False
        width = self.variables[targets(statement)[0]].width
        wide_product = (
            isinstance(statement, Product) and (self.variables[statement.vector].width or 0) > _WIDEST_UNROLLED
        )
        return width, wide_product or _is_apart(statement)

    def _joins(self, loop: Loop, statement: Statement) -> bool:
        """Rows that a loop is still filling cannot be read in it, except each by its own turn."""
        filled = {s.target for s in loop.statements if isinstance(s, Put)}
        made = {target for s in loop.statements for target in targets(s)}
        whole = statement.vector if isinstance(statement, Product) else None
        rewrites = isinstance(statement, Put) and statement.target in filled and loop.width is not None
        clashes = rewrites or not filled.isdisjoint(reads(statement)) or (whole is not None and whole in made)
        clashes |= len({s.links for s in (*loop.statements, statement) if isinstance(s, Gather)}) > 1
        return not loop.alone and not clashes and len(loop.statements) < _LONGEST_LOOP

    def _allocate(self) -> tuple[int, int]:
        home = {target: loop for loop in self.loops for s in loop.statements for target in targets(s)}
        shared = [symbol for total in self.totals for symbol in (total.target, total.value)]
        handed = []
        for loop in self.loops:
            for statement in loop.statements:
                if (loop.alone and not isinstance(statement, Gather)) or (
                    isinstance(statement, Put) and statement.rows
                ):
                    handed += targets(statement)
                for symbol in reads(statement):
                    source = self.variables[symbol].source
                    if isinstance(source, Other) and source.symbol in home:
                        shared.append(source.symbol)
                    elif symbol in home and home[symbol] is not loop:
                        (shared if home[symbol].stage != loop.stage else handed).append(symbol)
        sizes = []
        for table, symbols in ((self.work, shared), (self.stack, [s for s in handed if s not in shared])):
            size = 0
            for symbol in dict.fromkeys(symbols):
                table[symbol], size = size, size + (self.variables[symbol].width or 1)
            sizes.append(size)
        return sizes[0], sizes[1]
