"""Prints a program as a NumPy function over the whole population."""

from collections.abc import Iterator, Sequence

from devlang.codegen.printer import Printer, comment
from devlang.equations import primitives as fn
from devlang.equations.primitives import symbols_in
from devlang.equations.program import (
    Chance,
    Constant,
    Gather,
    Knot,
    Let,
    LinkWeight,
    Lookup,
    Other,
    OwnPast,
    Past,
    Product,
    Program,
    Put,
    Rows,
    Statement,
    Symbol,
    Time,
    Total,
    Trait,
    Variable,
    Zeros,
    reads,
)

_TOTALS = {"sum": "sum(", "min": "min(initial=np.inf, ", "max": "max(initial=-np.inf, "}


def numpy_function(program: Program, height: int, notes: Sequence[str] = ()) -> str:
    """`height` is the number of rows of the values; sensitivities follow them, one direction after another."""
    body = [f'"""{comment(program.purpose)}"""', *(f"# {comment(note)}".rstrip() for note in notes)]
    body += _Function(program, height).lines()
    return "\n    ".join([f"def {program.name}(t, v, tissue):", *body])


def index(rows: Sequence[int]) -> str:
    consecutive = list(rows) == list(range(rows[0], rows[0] + len(rows)))
    return f"{rows[0]}:{rows[-1] + 1}" if consecutive else str(list(rows))


class _Function:
    """A tangent has a leading axis of directions, and always an axis of rows, so that it broadcasts."""

    def __init__(self, program: Program, height: int) -> None:
        self.program, self.variables, self.height = program, program.variables, height
        self.printer = Printer(self.variables)
        self.loaded: set[Symbol] = set()

    def lines(self) -> Iterator[str]:
        program = self.program
        if any(isinstance(source, Constant) for source in program.sources()):
            yield "p = tissue.p"
        if program.slopes is not None:
            yield f"dv = v[{self.height}:].reshape(tissue.directions, {self.height}, tissue.n)"
        for statement in program.statements:
            yield from self.loads(reads(statement))
            yield from self.statement(statement)
        results = [program.result, *filter(None, [program.slopes])]
        yield from self.loads(results)
        yield (
            f"return {program.result}"
            if program.slopes is None
            else f"return tissue.with_slopes({program.result}, {program.slopes})"
        )

    def loads(self, symbols: Sequence[Symbol]) -> Iterator[str]:
        for symbol in symbols:
            variable = self.variables[symbol]
            if isinstance(variable.source, Other | Past):
                yield from self.loads(
                    [variable.source.symbol if isinstance(variable.source, Other) else variable.source.moment]
                )
            if variable.source and not variable.pair and symbol not in self.loaded:
                self.loaded.add(symbol)
                yield f"{symbol} = {self.source(variable)}"

    def source(self, variable: Variable) -> str:
        slope = variable.tangent
        match variable.source:
            case Rows(rows) if slope:
                return f"dv[:, {index(rows)}]"
            case Rows(rows):
                return f"v[{rows[0] if variable.width is None else index(rows)}]"
            case Constant(name, by):
                return f"{'tissue.dp' if slope else 'p'}[{name!r}]" + (f"[..., tissue.{by}]" if by else "")
            case Trait(name, row, dtype):
                text = f"tissue.{'d_' * slope}{name}" + (f"[{row}]" if row is not None else "") + "[:, None]" * slope
                return f"1.0 * {text}" if dtype == "int64" and name in ("index", "generation") else text
            case Lookup(name, number, part, is_array):
                return f"tissue.{name}[{number}].{part}" + ".ravel()" * is_array
            case Knot(row, moment, table):
                return f"tissue.profiles[{table}].values[int({moment}), {row}]"
            case Time():
                return "tissue.d_time[:, None]" if slope else "np.float64(t)"
            case Chance(distribution, site, counter):
                return f"tissue.draw({distribution!r}, {site!r}, {counter})"
            case Past(row, moment):
                own = isinstance(variable.source, OwnPast)
                times = f"_now := tissue.origin + t * tissue.past_pace, _now + {moment}" if own else f"t, {moment}"
                return f"tissue.history.recall({row}, tissue.column, {times})"
        raise AssertionError(variable)

    def statement(self, statement: Statement) -> Iterator[str]:
        printer = self.printer
        if isinstance(statement, Gather):
            yield from self.gather(statement)
            return
        target, variable = statement.target, self.variables[statement.target]
        match statement:
            case Let(_, value) if isinstance(value, fn.row_of):
                row = int(value.args[1])
                yield f"{target} = {value.args[0]}[{f':, {row}:{row + 1}' if variable.tangent else row}]"
            case Let(_, value) if (
                isinstance(value, fn.over) and not variable.tangent and self.constant_name(value.args[1])
            ):
                yield f"{target} = {printer.number(value.args[0])}"
                yield f"if not p.is_one({self.constant_name(value.args[1])!r}):"
                yield f"    {target} = {target} / {value.args[1]}"
            case Let(_, value):
                yield f"{target} = {printer.value(value, variable.truth)}"
            case Zeros():
                objects = "tissue.n" if not variable.uniform else "tissue.n or 1" if variable.tangent else "1"
                yield f"{target} = np.zeros(({'tissue.directions, ' * variable.tangent}{variable.width}, {objects}))"
            case Put(_, rows, value, adds, note):
                narrow = len(rows) == 1 and all(self.variables[s].width is None for s in symbols_in(value))
                place = f":, {index(rows)}" if variable.tangent else rows[0] if narrow else index(rows)
                yield f"{target}[{place}] {'+' * adds}= {printer.number(value)}" + f"  # {comment(note)}" * (
                    note not in ("", str(value))
                )
            case Product(_, matrix, vector):
                yield f"{target} = {matrix} @ {vector}"
            case Total(_, how, value):
                shape = "(tissue.directions, 1, tissue.n)" if variable.tangent else "tissue.n"
                yield f"{target} = np.broadcast_to({value}, {shape}).{_TOTALS[how]}axis=-1, keepdims=True)"

    def constant_name(self, symbol: Symbol) -> str | None:
        source = self.variables[symbol].source if symbol in self.variables else None
        return source.name if isinstance(source, Constant) else None

    def gather(self, gather: Gather) -> Iterator[str]:
        if gather.exchanges is not None:
            yield f"{gather.reductions[0][0]} = tissue.links({gather.links!r}).exchange({gather.exchanges})"
            return
        yield f"links = tissue.links({gather.links!r})"
        for symbol in reads(gather):
            variable = self.variables[symbol]
            if isinstance(variable.source, Other):
                yield f"{symbol} = links.other({variable.source.symbol})"
            elif isinstance(variable.source, LinkWeight):
                yield f"{symbol} = links.pair_weights"
            elif not variable.pair and not variable.uniform:
                self.printer.names[symbol] = f"_{symbol}"
                yield f"_{symbol} = links.own({symbol})"
        for let in gather.lets:
            yield f"{let.target} = {self.printer.value(let.value, self.variables[let.target].truth)}"
        for target, how, value in gather.reductions:
            yield f"{target} = links.{how}({self.printer.number(value)})"
        self.printer.names.clear()
