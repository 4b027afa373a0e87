"""Writing a function of kernels in LLVM's own instructions."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

I32, I64 = ir.IntType(32), ir.IntType(64)
Emit = Callable[..., Any]  # takes LLVM's builder and some values, and returns a value


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function by LLVM instructions: `define` maps types to a signature and an emitter."""
    return cast(Callable[..., Any], extending.intrinsic(define))


def emitter(emit: Emit) -> Callable[..., Any]:
    """The emitter of a function that needs nothing of Numba's."""
    return lambda context, builder, signature, args: emit(builder, *args)


def call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def calling(name: str) -> Callable[..., Any]:
    """The emitter of one of LLVM's functions, whose result has the type of its arguments."""
    return emitter(lambda builder, *args: call(builder, name, args[0].type, list(args)))


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    picked = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(picked))(picked))


@intrinsic
def viewed_as(_: Any, row: Any, number: Any) -> Any:
    """A row of bytes as numbers. Numba's own `view` takes a fifth of a second to compile."""
    viewed, size = row.copy(dtype=number.dtype), I64(number.dtype.bitwidth // 8)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old = context.make_array(row)(context, builder, args[0])
        new = context.make_array(viewed)(context, builder)
        data, length = builder.bitcast(old.data, new.data.type), builder.udiv(old.nitems, size)
        context.populate_array(
            new, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
        )
        return new._getvalue()

    return viewed(row, number), emit


@intrinsic
def each(typing: Any, function: Any, *args: Any) -> Any:
    """The tuple of `function(*args)`, with each member in turn in the place of a plain tuple.

    A loop cannot build a tuple, and only a tuple of vectors stays in registers.
    """
    (count,) = {len(arg) for arg in args if isinstance(arg, types.UniTuple)}
    kinds = [arg.dtype if isinstance(arg, types.UniTuple) else arg for arg in args]
    one = typing.resolve_function_type(function, kinds, {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given, results = cgutils.unpack_tuple(builder, values[1]), []
        for member in range(count):
            operands = []
            for value, arg, kind, wanted in zip(given, args, kinds, one.args, strict=True):
                own = builder.extract_value(value, member) if arg is not kind else value
                operands.append(context.cast(builder, own, kind, wanted))
            result = context.get_function(function, one)(builder, operands)
            results.append(context.get_dummy_value() if result is None else result)
        return context.make_tuple(builder, signature.return_type, results)

    packed = types.StarArgTuple.from_types(args)
    return types.UniTuple(one.return_type, count)(function, packed), emit
