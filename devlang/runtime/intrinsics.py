"""What compiled code needs and numba's Python has no word for: pointers, bits, atomics and calls by address."""

from typing import Any

from llvmlite import ir
from numba import types as nb
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

_FLOATS = nb.CPointer(nb.float64)
KERNEL_SIGNATURE = nb.void(nb.CPointer(nb.int64), nb.int64, nb.float64, _FLOATS, _FLOATS, *[nb.int64] * 3)
_WORD = ir.IntType(64)
_PAIR = ir.ArrayType(ir.DoubleType(), 2)
_JOB = ir.FunctionType(_PAIR, [_WORD] * 4)


def _pointer(kind: Any) -> Any:
    def typer(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return nb.CPointer(kind)(address), generate

    return intrinsic(typer)


def _same_bits(source: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return intrinsic(lambda _, value: (result(source), generate))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _stack(_: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.DoubleType(), size.literal_value)
        memory.align = 64
        return memory

    return (_FLOATS(size), generate) if isinstance(size, nb.IntegerLiteral) else None


@intrinsic  # type: ignore[untyped-decorator]
def _select(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """`where` without a branch, so that loops vectorise."""
    return nb.float64(nb.boolean, nb.float64, nb.float64), lambda _, builder, __, arguments: builder.select(*arguments)


@intrinsic  # type: ignore[untyped-decorator]
def _call(
    _: Any, function: Any, data: Any, stage: Any, t: Any, y: Any, out: Any, stride: Any, low: Any, high: Any
) -> Any:
    """Call a model's kernel by its address, so that the stepper is compiled once for all models."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = [context.get_value_type(kind) for kind in KERNEL_SIGNATURE.args]
        values = [
            builder.inttoptr(a, k) if isinstance(k, ir.PointerType) else a
            for a, k in zip(arguments[1:], kinds, strict=True)
        ]
        builder.call(builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), kinds).as_pointer()), values)

    return nb.void(*[nb.int64] * 3, nb.float64, *[nb.int64] * 5), generate


def job_of(function: Any) -> Any:
    """From a compiled function's arguments but the first, the addresses with which any thread can call it."""

    def typer(typing: Any, *arguments: Any) -> Any:
        called = typing.resolve_function_type(nb.Dispatcher(function), (nb.UniTuple(nb.int64, 3), *arguments), {})
        built = function.overloads[called.args]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kept = cgutils.alloca_once_value(builder, values[0])
            entry = ir.Function(builder.module, _JOB, builder.module.get_unique_name("job"))
            entry.linkage, inner = "internal", ir.IRBuilder(entry.append_basic_block())
            given = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(entry.args[0], kept.type)))
            _, sums = context.call_internal_no_propagate(
                inner, built.fndesc, called, [cgutils.pack_array(inner, entry.args[1:]), *given]
            )
            inner.ret(sums if sums.type == _PAIR else _PAIR(None))
            context.add_linking_libs([built.library])
            addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (entry, kept)]
            return context.make_tuple(builder, signature.return_type, addresses)

        return nb.UniTuple(nb.int64, 2)(nb.StarArgTuple.from_types(arguments)), generate

    return intrinsic(typer)


@intrinsic  # type: ignore[untyped-decorator]
def _run_job(_: Any, function: Any, arguments: Any, seat: Any, first: Any, last: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _JOB.as_pointer()), values[1:])

    return nb.UniTuple(nb.float64, 2)(*[nb.int64] * 5), generate


@intrinsic  # type: ignore[untyped-decorator]
def _peek(_: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(context.make_array(words)(context, builder, values[0]).data, "acquire", 8)

    return nb.int64(words), generate


@intrinsic  # type: ignore[untyped-decorator]
def _swap_if(_: Any, words: Any, expected: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(words)(context, builder, values[0]).data
        return builder.extract_value(builder.cmpxchg(first, *values[1:], "acq_rel", "acquire"), 1)

    return nb.boolean(words, nb.int64, nb.int64), generate


INTRINSICS = {
    "floats": _pointer(nb.float64),
    "integers": _pointer(nb.int64),
    "indices": _pointer(nb.uint32),
    "flags": _pointer(nb.uint8),
    "bits_of": _same_bits(nb.float64, nb.int64),
    "from_bits": _same_bits(nb.int64, nb.float64),
    "trailing_zeros": trailing_zeros,
    "where": _select,
    "stack": _stack,
    "call": _call,
    "run_job": _run_job,
    "peek": _peek,
    "swap_if": _swap_if,
}
