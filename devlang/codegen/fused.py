"""Prints a program as numba loops, as `loop_plan` arranges them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from devlang.codegen.loop_plan import Loop, LoopPlan
from devlang.codegen.printer import Printer
from devlang.equations import primitives as fn
from devlang.equations.builder import IDENTITIES
from devlang.equations.primitives import symbols_in
from devlang.equations.program import (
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
    Zeros,
    reads,
    targets,
)

_COMBINE = {"sum": "{} + {}", "min": "np.minimum({}, {})", "max": "np.maximum({}, {})"}
_POINTERS = {"float64": "floats", "int64": "integers", "int32": "indices", "bool": "flags"}
# The first entries of a kernel's context; the addresses of arrays follow.
_FIXED = ("n", "_directions", "_p", "_dp", "_numbers", "_work")
# The way from the tissue to a value: attributes, and the keys of lists and of `links`.
Path = tuple[str | int, ...]


@dataclass
class Interface:
    """What a module's kernels read, in the order in which the runtime must pack it."""

    blocks: Mapping[str, Any]
    constants: dict[str, int] = field(default_factory=dict)  # each one's offset
    size: int = 0
    numbers: dict[Path, int] = field(default_factory=dict)
    arrays: dict[tuple[Path, str], int] = field(default_factory=dict)  # with each one's dtype
    tables: dict[tuple[int, ...], str] = field(default_factory=dict)

    def columns(self, name: str) -> int:
        first = self.blocks.get(name, [name])[0]
        return len(first) if isinstance(first, list) else 1

    def constant(self, name: str) -> int:
        if name not in self.constants:
            self.constants[name] = self.size
            self.size += len(self.blocks.get(name, [name])) * self.columns(name)
        return self.constants[name]

    def row(self, rows: Sequence[int], position: str) -> str:
        """The row at a position, which is a number or the loop's `_a`."""
        if position.isdigit():
            return str(rows[int(position)])
        if list(rows) == list(range(rows[0], rows[0] + len(rows))):
            return f"({rows[0]} + {position})" if rows[0] else position
        return f"{self.tables.setdefault(tuple(rows), f'_ROWS_{len(self.tables)}')}[{position}]"


@dataclass(frozen=True)
class Kernel:
    name: str
    body: list[str]
    stages: int
    work_rows: int  # for each direction, and for the values themselves
    sums_lists: bool


def _indented(lines: Iterator[str] | Sequence[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]


class KernelPrinter(LoopPlan):
    def __init__(self, program: Program, height: int, interface: Interface) -> None:
        super().__init__(program)
        self.height, self.interface = height, interface
        self.printer = Printer(self.variables, inverts=True)
        self.pointers: dict[str, str] = {}

    # Places

    def _array(self, path: Path, dtype: str) -> str:
        slot = self.interface.arrays.setdefault((path, dtype), len(self.interface.arrays))
        self.pointers[f"_{path[-1]}_{slot}"] = f"{_POINTERS[dtype]}(_context[{len(_FIXED) + slot}])"
        return f"_{path[-1]}_{slot}"

    def _number(self, path: Path) -> str:
        return f"_numbers[{self.interface.numbers.setdefault(path, len(self.interface.numbers))}]"

    def _place(self, symbol: Symbol, row: str, at: str = "i") -> str:
        """Where a row of a stored variable is, for the object `at`."""
        if symbol in self.stack:
            return f"_stack[({self.stack[symbol]} + {row}) * {self.block} + _k]"
        layer = f"(1 + _q) * {self.work_rows} + " * self.variables[symbol].tangent
        return f"_work[({layer}{self.work[symbol]} + {row}) * n + {at}]"

    def _read(self, symbol: Symbol, row: str = "_a", at: str = "i") -> str:
        variable, interface = self.variables[symbol], self.interface
        row = row if variable.width is not None else "0"
        match variable.source:
            case None:
                place = self._place(symbol, row, "0" if variable.uniform and variable.width is None else at)
                return f"{place} != 0.0" if variable.truth else place
            case Rows(rows):
                layer = f"(1 + _q) * {self.height} + " * variable.tangent
                return f"v[({layer}{interface.row(rows, row)}) * _stride + {at}]"
            case Constant(_, by):
                return self._entry(symbol, row, f"{self._array((by,), 'int64')}[{at}]" if by else "0")
            case Time():
                return "0.0" if variable.tangent else "t"
            case Trait(name, number) if variable.uniform:
                return self._number((name,) if number is None else (name, number))
            case Trait("index"):
                return f"float({at})"
            case Trait(name, number, dtype):
                line = "_q" if variable.tangent else number or 0
                text = f"{self._array(('d_' * variable.tangent + name,), dtype)}[{line} * n + {at}]"
                return {"bool": f"{text} != 0", "int64": f"float({text})"}.get(dtype, text)
            case Lookup(name, number, part, True):
                return self._array((name, number, part), "float64")
            case Lookup(name, number, part):
                return f"int({self._number((name, number, part))})"
            case Knot(number, moment, table, inputs):
                values = self._array(("profiles", table, "values"), "float64")
                return f"{values}[(int({moment}) * {inputs} + {number}) * n + {at}]"
            case Past(number, moment, in_order=in_order):
                values, sizes = self._array(("history", "values"), "float64"), self._history_sizes()
                column = at if in_order else f"{self._array(('column',), 'int64')}[{at}]"
                place = f"_place_{moment}"
                if isinstance(variable.source, OwnPast):
                    origin, pace = (self._array((name,), "float64") for name in ("origin", "past_pace"))
                    now = f"{origin}[{at}] + t * {pace}[{at}]"
                    place = self._history_place(column, now, f"{now} + {moment}")
                return f"recalled({values}, {sizes}, {number}, {column}, {place})"
        raise AssertionError(variable)

    def _history_sizes(self) -> str:
        return self._array(("history", "size_table"), "int64")

    def _history_place(self, lane: str, now: str, moment: str) -> str:
        times = self._array(("history", "times"), "float64")
        return f"history_place({times}, {self._history_sizes()}, {lane}, {now}, {moment})"

    def _entry(self, symbol: Symbol, row: str, column: str) -> str:
        variable = self.variables[symbol]
        assert isinstance(variable.source, Constant)
        name = variable.source.name
        offset = f"{self.interface.constant(name)} + {row} * {self.interface.columns(name)} + {column}"
        return f"_dp[_q * CONSTANTS_SIZE + {offset}]" if variable.tangent else f"_p[{offset}]"

    def _is_steady(self, symbol: Symbol) -> bool:
        """Whether a symbol is the same for every object, and is read or made outside the loops over them."""
        variable = self.variables[symbol]
        return variable.uniform and (variable.width is None or variable.source is not None)

    def _hoisted(self, symbols: Sequence[Symbol], done: set[Symbol]) -> Iterator[str]:
        """Define the narrow uniform symbols, each after those that it reads."""
        for symbol in symbols:
            variable = self.variables[symbol]
            if isinstance(variable.source, Knot | OwnPast):
                yield from self._hoisted([variable.source.moment], done)
            elif isinstance(variable.source, Past) and ("past", variable.source.moment) not in done:
                moment = variable.source.moment
                done.add(("past", moment))
                yield from self._hoisted([moment], done)
                yield f"_place_{moment} = {self._history_place('0', 't', str(moment))}"
            if symbol in done or not variable.uniform or variable.width is not None:
                continue
            done.add(symbol)
            if symbol in self.uniform:
                yield from self._hoisted(symbols_in(self.uniform[symbol].value), done)
                yield f"{symbol} = {self._value(self.uniform[symbol])}"
            else:
                yield f"{symbol} = {self._read(symbol)}"

    def _value(self, let: Let) -> str:
        if isinstance(let.value, fn.row_of):
            return self._read(let.value.args[0], str(let.value.args[1]))
        return self.printer.value(let.value, self.variables[let.target].truth)

    # Loops

    def _inputs(self, loop: Loop) -> list[Symbol]:
        """What a loop must read by name."""
        made = {target for statement in loop.statements for target in targets(statement)}
        by_name = [
            s
            for s in loop.statements
            if not isinstance(s, Product) and not isinstance(getattr(s, "value", None), fn.row_of)
        ]
        found = dict.fromkeys(symbol for statement in by_name for symbol in reads(statement))
        return [symbol for symbol in found if symbol not in made and not self.variables[symbol].pair]

    def _loop(self, loop: Loop) -> list[str]:
        inputs, first = self._inputs(loop), loop.statements[0]
        per_row = [
            f"{s} = {self._read(s)}" for s in inputs if self._is_steady(s) and self.variables[s].width is not None
        ]
        per_object = [f"{s} = {self._read(s)}" for s in inputs if not self._is_steady(s)]
        if isinstance(first, Product) and loop.alone:
            lines = self._wide_product(first)
        else:
            for statement in loop.statements:
                per_object += self._statement(statement, per_row)
            stencil = next((s for s in loop.statements if isinstance(s, Gather) and s.stencil), None)
            body = _indented(["i = _first + _k", *per_object])
            lines = per_row + (self._by_runs(stencil, body) if stencil else ["for _k in range(_m):", *body])
        return lines if loop.width is None else [f"for _a in range({loop.width}):", *_indented(lines)]

    def _statement(self, statement: Statement, per_row: list[str]) -> list[str]:
        match statement:
            case Zeros(target):
                return [f"{self._place(target, '_a')} = 0.0"]
            case Put(None, _, result):
                layer = f"(1 + _q) * {self.variables[result].width} + " * self.variables[result].tangent
                return [f"out[({layer}_a) * _stride + i] = {self.printer.number(result)}"]
            case Put(target, rows, value, adds, _):
                row = self.interface.row(rows, "0" if self.shape(statement)[0] is None else "_a")
                return [f"{self._place(target, row)} {'+' * adds}= {self.printer.number(value)}"]
            case Product(target, matrix, vector):
                columns = range(self.variables[vector].width or 0)
                per_row += [f"_{matrix}_{b} = {self._entry(matrix, '_a', str(b))}" for b in columns]
                return self._define(
                    target, " + ".join(f"_{matrix}_{b} * {self._read(vector, str(b))}" for b in columns)
                )
            case Gather():
                return self._reduction(statement)
            case Let(target, _):
                return self._define(target, self._value(statement))
        raise AssertionError(statement)

    def _define(self, target: Symbol, text: str) -> list[str]:
        return [f"{target} = {text}", *self._kept(target)]

    def _kept(self, target: Symbol) -> list[str]:
        if target not in self.stack and target not in self.work:
            return []
        row = "0" if self.variables[target].width is None else "_a"
        return [f"{self._place(target, row)} = {self.printer.number(target)}"]

    def _wide_product(self, product: Product) -> list[str]:
        place = self._place(product.target, "_a")
        each = ["for _k in range(_m):", "    i = _first + _k"]
        return [
            *each,
            f"    {place} = 0.0",
            f"for _b in range({self.variables[product.vector].width}):",
            f"    _entry = {self._entry(product.matrix, '_a', '_b')}",
            "    if _entry != 0.0:",
            *_indented([*each, f"    {place} += _entry * {self._read(product.vector, '_b')}"], 2),
        ]

    def _pair(self, gather: Gather, weight: str, present: str | None) -> Iterator[str]:
        for symbol in reads(gather):
            source = self.variables[symbol].source
            if isinstance(source, Other):
                yield f"{symbol} = {self._read(source.symbol, at='j')}"
            elif isinstance(source, LinkWeight):
                yield f"{symbol} = {self._array(('links', gather.links, 'weights'), 'float64')}[{weight}]"
        for let in gather.lets:
            yield f"{let.target} = {self._value(let)}"
        for target, how, value in gather.reductions:
            term = self.printer.number(value)
            term = f"where({present}, {term}, {self.printer.number(IDENTITIES[how])})" if present else f"({term})"
            yield f"{target} = {_COMBINE[how].format(target, term)}"

    def _reduction(self, gather: Gather) -> list[str]:
        lines = [f"{target} = {self.printer.number(IDENTITIES[how])}" for target, how, _ in gather.reductions]
        for s in range(gather.stencil):
            # An empty slot holds the object itself, with which it exchanges nothing.
            present = f"_shift_{s} != 0" if gather.exchanges is None else None
            lines += [f"j = i + _shift_{s}", *self._pair(gather, f"{s} * n + i", present)]
        if not gather.stencil:
            starts = self._array(("links", gather.links, "starts"), "int64")
            others = self._array(("links", gather.links, "others"), "int32")
            pair = [f"j = {others}[_e]", *self._pair(gather, "_e", None)]
            lines += [f"for _e in range({starts}[i], {starts}[i + 1]):", *_indented(pair)]
        return lines + [line for target in targets(gather) for line in self._kept(target)]

    def _by_runs(self, gather: Gather, body: list[str]) -> list[str]:
        """Along a run of objects each neighbour is a fixed number of places away, so reads are consecutive."""
        runs, width = self._array(("links", gather.links, "runs"), "int64"), gather.stencil + 1
        return [
            f"_run = {self._array(('links', gather.links, 'first_runs'), 'int64')}[_first >> 3] * {width}",
            f"while {runs}[_run] < _first + _m:",
            *(f"    _shift_{s} = {runs}[_run + {s + 1}]" for s in range(gather.stencil)),
            f"    for _k in range(max({runs}[_run] - _first, 0), min({runs}[_run + {width}] - _first, _m)):",
            *_indented(body),
            f"    _run += {width}",
        ]

    def _total(self, total: Total) -> list[str]:
        """One thread adds up everyone, so the order of the sum is always the same."""
        lines = [
            f"_total = {self.printer.number(IDENTITIES[total.how])}",
            "for i in range(n):",
            f"    _total = {_COMBINE[total.how].format('_total', self._place(total.value, '0'))}",
            f"{self._place(total.target, '0', '0')} = _total",
        ]
        if self.variables[total.target].tangent:
            lines = ["for _q in range(_directions):", *_indented(lines)]
        return ["if _low == 0:", *_indented(lines)]

    def _stage_lines(self, stage: int) -> list[str]:
        lines = [
            line for total in self.totals if self.stage_of[total.target] - 1 == stage for line in self._total(total)
        ]
        done: set[Symbol] = set()
        body: list[str] = []
        for tangent in (False, True):
            loops = [loop for loop in self.loops if (loop.stage, loop.tangent) == (stage, tangent)]
            inputs = [symbol for loop in loops for symbol in self._inputs(loop)]
            steady = self._closure(inputs)
            lines += self._hoisted([symbol for symbol in steady if not self.variables[symbol].tangent], done)
            part = [*self._hoisted(steady, done), *(line for loop in loops for line in self._loop(loop))]
            body += ["for _q in range(_directions):", *_indented(part)] if tangent and part else part
        if body:
            lines += [
                f"for _first in range(_low, _high, {self.block}):",
                f"    _m = min({self.block}, _high - _first)",
                *_indented(body),
            ]
        return lines

    def _closure(self, symbols: Sequence[Symbol]) -> list[Symbol]:
        found = dict.fromkeys(symbols)
        pending = list(found)
        while pending:
            let = self.uniform.get(pending.pop())
            fresh = [symbol for symbol in (symbols_in(let.value) if let else ()) if symbol not in found]
            found |= dict.fromkeys(fresh)
            pending += fresh
        return list(found)

    def kernel(self) -> Kernel:
        stages = self.loops[-1].stage + 1
        body: list[str] = []
        for stage in range(stages):
            if lines := self._stage_lines(stage):
                body += [f"if _stage == {stage}:", *_indented(lines)] if stages > 1 else lines
        head = [f"{name} = {f'_context[{k}]' if k < 2 else f'floats(_context[{k}])'}" for k, name in enumerate(_FIXED)]
        listed = any(isinstance(s, Gather) and not s.stencil for s in self.program.statements)
        head += [f"{name} = {text}" for name, text in self.pointers.items()]
        return Kernel(
            self.program.name, [*head, f"_stack = stack({self.stack_size})", *body], stages, self.work_rows, listed
        )
