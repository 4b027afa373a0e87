"""Vectors as Numba values, so that SIMD kernels read as plain Python.

A vector may span several registers; LLVM splits it. `+`, `-`, `*` and `abs` work lane by lane,
`len` counts lanes, integers wrap around, and floats are never fused or reordered unasked.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from vecinos.runtime.arrays import CACHE_LINE, Array
from vecinos.runtime.jit import inline
from vecinos.runtime.target import TARGET

Lanes = Any  # a Vector, as kernels annotate it
PANEL_BYTES = TARGET.register_bytes * TARGET.panel_registers
_PREFETCHED_BYTES = 13 * CACHE_LINE
_I32, _I64 = ir.IntType(32), ir.IntType(64)


@cache
def panel_lanes(dtype: Any) -> int:
    """The lanes in a panel of `dtype`: never more than the bits of a mask."""
    return int(min(64, PANEL_BYTES // np.dtype(str(dtype)).itemsize))


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        floats = {32: ir.FloatType(), 64: ir.DoubleType()}
        element = floats[dtype.bitwidth] if self.is_float else ir.IntType(dtype.bitwidth)
        self.llvm = ir.VectorType(element, lanes)
        self.suffix = f"v{lanes}{'f' if self.is_float else 'i'}{dtype.bitwidth}"
        super().__init__(f"Vector({dtype}, {lanes})")


extending.register_model(Vector)(
    lambda manager, vector: extending.models.PrimitiveModel(manager, vector, vector.llvm)
)


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function by LLVM instructions: `define` maps types to a signature and an emitter."""
    return cast(Callable[..., Any], extending.intrinsic(define))


def call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    picked = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(picked))(picked))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return shuffle(builder, single, single, [0] * lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    """The address of `args[0].flat[args[1]]`, from which `lanes` items will be used."""
    assert signature.args[0].layout == "C"
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for index in (args[1], builder.add(args[1], _I64(lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [args[1]])


def _loader(array: Any, stored: Vector, loaded: Vector) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, stored.lanes)
        value = builder.load(builder.bitcast(address, stored.llvm.as_pointer()), align=1)
        return value if stored == loaded else builder.fpext(value, loaded.llvm)

    return loaded(array, types.intp), emit


@intrinsic
def load_panel(_: Any, array: Any, at: Any) -> Any:
    """A panel's lanes from a flat position of a C-ordered array."""
    vector = Vector(array.dtype, panel_lanes(array.dtype))
    return _loader(array, vector, vector)


@intrinsic
def load_eight(_: Any, array: Any, at: Any) -> Any:
    """Eight floats, widened to float64."""
    return _loader(array, Vector(array.dtype, 8), Vector(types.float64, 8))


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    assert array.dtype == vector.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector.lanes)
        builder.store(args[2], builder.bitcast(address, vector.llvm.as_pointer()), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def _prefetch_byte(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [args[1]])
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.intp), emit


@inline
def prefetch(array: Array, at: int) -> None:
    """Start fetching a flat position into the cache. Any position is harmless."""
    _prefetch_byte(array, at * array.itemsize)


@inline
def prefetch_row(rows: Array, row: int) -> None:
    """Start fetching a row, or as much of it as sets the CPU's own prefetcher going."""
    size = rows.shape[1] * rows.itemsize
    for offset in range(0, min(size + CACHE_LINE - 1, _PREFETCHED_BYTES), CACHE_LINE):
        _prefetch_byte(rows, row * size + offset)


@intrinsic
def broadcast(_: Any, array: Any, at: Any, like: Any) -> Any:
    """A vector shaped as `like`, filled with the bits of one item, which may span two lanes."""
    copies = like.lanes * like.dtype.bitwidth // array.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = builder.load(_address(context, builder, signature, args, 1))
        return builder.bitcast(_repeat(builder, item, copies), like.llvm)

    return like(array, types.intp, like), emit


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """A vector shaped as `like`, with a number converted to its type in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, context.cast(builder, args[1], value, like.dtype), like.lanes)

    return like(like, value), emit


@intrinsic
def eight(_: Any, value: Any) -> Any:
    """Eight float64 lanes of one value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[0], 8)

    return Vector(types.float64, 8)(types.float64), emit


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach Numba a built-in function of vectors."""

    def unary(a: Any) -> Any:
        return a if isinstance(a, Vector) else None

    def binary(a: Any, b: Any) -> Any:
        return unary(a) if a == b else None

    extending.type_callable(function)(lambda context: unary if arity == 1 else binary)
    extending.lower_builtin(function, *[Vector] * arity)(
        lambda context, builder, signature, args: emit(builder, signature.return_type, *args)
    )


def _absolute(builder: Any, vector: Vector, a: Any) -> Any:
    if vector.is_float:
        return call(builder, f"llvm.fabs.{vector.suffix}", vector.llvm, [a])
    return call(builder, f"llvm.abs.{vector.suffix}", vector.llvm, [a, cgutils.false_bit])


_lanewise(
    operator.add, 2, lambda builder, v, a, b: (builder.fadd if v.is_float else builder.add)(a, b)
)
_lanewise(
    operator.sub, 2, lambda builder, v, a, b: (builder.fsub if v.is_float else builder.sub)(a, b)
)
_lanewise(
    operator.mul, 2, lambda builder, v, a, b: (builder.fmul if v.is_float else builder.mul)(a, b)
)
_lanewise(abs, 1, _absolute)


@extending.overload(len, strict=False)  # type: ignore[untyped-decorator]
def _lane_count(vector: Any) -> Any:
    if not isinstance(vector, Vector):
        return None
    lanes = vector.lanes
    return lambda vector: lanes


def _compare(builder: Any, vector: Vector, relation: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if vector.is_float else builder.icmp_unsigned)(relation, a, b)


def _pick(builder: Any, vector: Vector, relation: str, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, vector, relation, a, b), a, b)


def _picker(vector: Vector, relation: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _pick(builder, vector, relation, *args)

    return vector(vector, vector), emit


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _picker(a, ">")


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return _picker(a, "<")


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_compare(builder, a, "<", *args[:2]), *args[2:])

    return then(a, a, then, then), emit


@intrinsic
def add_capped(_: Any, a: Any, b: Any) -> Any:
    """a + b, where integers stop at their largest value instead of wrapping."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if a.is_float:
            return builder.fadd(*args)
        return call(builder, f"llvm.uadd.sat.{a.suffix}", a.llvm, list(args))

    return a(a, a), emit


@intrinsic
def multiply_add(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a * b in floats, fused where the CPU can. For screens only."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, f"llvm.fmuladd.{a.suffix}", a.llvm, [args[1], args[2], args[0]])

    return a(a, a, a), emit


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c for single float64 values, rounded once on every CPU."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, "llvm.fma.f64", ir.DoubleType(), list(args))

    return types.float64(types.float64, types.float64, types.float64), emit


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    """Add neighbouring float lanes, then neighbouring sums: ((0 + 1) + (2 + 3)) + …"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while (count := sums.type.count) > 1:
            even, odd = (shuffle(builder, sums, sums, range(first, count, 2)) for first in (0, 1))
            sums = builder.fadd(even, odd)
        return builder.extract_element(sums, _I32(0))

    return vector.dtype(vector), emit


def _fold(builder: Any, vector: Vector, relation: str, value: Any, lanes: int) -> Any:
    """Pick between the two halves of a vector until `lanes` remain."""
    while (half := value.type.count // 2) >= lanes:
        low, high = (shuffle(builder, value, value, range(at, at + half)) for at in (0, half))
        value = _pick(builder, vector, relation, low, high)
    return value


def _extreme(vector: Vector, relation: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_fold(builder, vector, relation, args[0], 1), _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    return _extreme(vector, ">")


@intrinsic
def lane_min(_: Any, vector: Any) -> Any:
    return _extreme(vector, "<")


@intrinsic
def at_most(_: Any, values: Any, thresholds: Any) -> Any:
    """A bit for each lane that does not exceed its threshold. Integers compare as unsigned."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(_compare(builder, values, "<=", *args), ir.IntType(values.lanes))
        return builder.zext(bits, _I64)

    return types.int64(values, values), emit


@intrinsic
def any_at_most(_: Any, values: Any, thresholds: Any) -> Any:
    """Whether `at_most` would set a bit for any pair from two tuples, in fewer instructions."""
    vector = values.dtype
    per_register = TARGET.register_bytes * 8 // vector.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        passed = ir.VectorType(ir.IntType(1), per_register)(None)
        for value, threshold in zip(
            *(cgutils.unpack_tuple(builder, arg) for arg in args), strict=True
        ):
            least = _fold(builder, vector, "<", value, per_register)
            threshold = shuffle(builder, threshold, threshold, range(per_register))
            passed = builder.or_(passed, _compare(builder, vector, "<=", least, threshold))
        return cgutils.is_not_null(builder, builder.bitcast(passed, ir.IntType(per_register)))

    return types.boolean(values, thresholds), emit


@intrinsic
def different_bits(_: Any, a: Any, b: Any) -> Any:
    """In each lane, the number of bits in which two integers differ."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, f"llvm.ctpop.{a.suffix}", a.llvm, [builder.xor(*args)])

    return a(a, a), emit


@intrinsic
def bit_count(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def without_lowest_bit(_: Any, mask: Any) -> Any:
    """Numba's own `mask - 1` is undefined where only bit 63 is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(args[0], builder.sub(args[0], _I64(1)))

    return types.int64(types.int64), emit
