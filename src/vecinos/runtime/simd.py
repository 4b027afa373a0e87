"""Vectors as Numba values, so that SIMD kernels read as plain Python.

A vector may span several registers; LLVM splits it. `+`, `-`, `*` and `abs` work lane by lane,
`len` counts lanes, integers wrap around, and floats are never fused or reordered unasked.
"""

import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from vecinos.runtime.arrays import CACHE_LINE, Array
from vecinos.runtime.jit import inline
from vecinos.runtime.llvm import I32, I64, Emit, call, calling, emitter, intrinsic, shuffle
from vecinos.runtime.target import TARGET

Lanes = Any  # a Vector, as kernels annotate it
HAS_FUSED = TARGET.name != "portable"  # or else `fused` may be a slow call
_PANEL_BYTES = TARGET.register_bytes * TARGET.panel_registers
_PREFETCHED_BYTES = 13 * CACHE_LINE


@cache
def panel_lanes(dtype: Any) -> int:
    """The lanes in a panel of `dtype`: never more than the bits of a mask."""
    return int(min(64, _PANEL_BYTES // np.dtype(str(dtype)).itemsize))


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


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return shuffle(builder, single, single, [0] * lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    """The address of `args[0].flat[args[1]]`, from which `lanes` items will be used."""
    assert signature.args[0].layout == "C"
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for index in (args[1], builder.add(args[1], I64(lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [args[1]])


def loader(array: Any, stored: Vector, loaded: Vector) -> Any:
    """The signature and the emitter of a load, which may widen each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, stored.lanes)
        value = builder.load(builder.bitcast(address, stored.llvm.as_pointer()), align=1)
        widen = builder.fpext if stored.is_float else builder.sext
        return value if stored == loaded else widen(value, loaded.llvm)

    return loaded(array, types.intp), emit


@intrinsic
def load_panel(_: Any, array: Any, at: Any) -> Any:
    """A panel's lanes from a flat position of a C-ordered array."""
    vector = Vector(array.dtype, panel_lanes(array.dtype))
    return loader(array, vector, vector)


@intrinsic
def load_eight(_: Any, array: Any, at: Any) -> Any:
    """Eight floats, widened to float64."""
    return loader(array, Vector(array.dtype, 8), Vector(types.float64, 8))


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
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, I32(0), I32(3), I32(1)])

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
    return Vector(types.float64, 8)(types.float64), emitter(partial(_repeat, lanes=8))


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


def _arithmetic(name: str, builder: Any, vector: Vector, a: Any, b: Any) -> Any:
    return getattr(builder, f"f{name}" if vector.is_float else name)(a, b)


_lanewise(operator.add, 2, partial(_arithmetic, "add"))
_lanewise(operator.sub, 2, partial(_arithmetic, "sub"))
_lanewise(operator.mul, 2, partial(_arithmetic, "mul"))
_lanewise(abs, 1, _absolute)


@extending.overload(len, strict=False)  # type: ignore[untyped-decorator]
def _lane_count(vector: Any) -> Any:
    if not isinstance(vector, Vector):
        return None
    lanes = vector.lanes
    return lambda vector: lanes


def _compare(builder: Any, relation: str, a: Any, b: Any) -> Any:
    if not isinstance(a.type.element, ir.IntType):
        return builder.fcmp_ordered(relation, a, b)
    # No score reaches the sign bit of 64, and AVX2 compares such lanes only as signed.
    compare = builder.icmp_signed if a.type.element.width == 64 else builder.icmp_unsigned
    return compare(relation, a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, ">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, "<", a, b), a, b)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), emitter(_larger)


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), emitter(_smaller)


@intrinsic
def smallest(_: Any, vectors: Any) -> Any:
    """`smaller` over a tuple."""

    def emit(builder: Any, members: Any) -> Any:
        return reduce(partial(_smaller, builder), cgutils.unpack_tuple(builder, members))

    return vectors.dtype(vectors), emitter(emit)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(_compare(builder, "<", a, b), then, otherwise)

    return then(a, a, then, then), emitter(emit)


@intrinsic
def add_capped(_: Any, a: Any, b: Any) -> Any:
    """a + b, where integers stop at their largest value instead of wrapping."""
    emit = emitter(ir.IRBuilder.fadd) if a.is_float else calling(f"llvm.uadd.sat.{a.suffix}")
    return a(a, a), emit


@intrinsic
def multiply_add(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a * b in floats, fused where the CPU can. For screens only."""
    name = f"llvm.fmuladd.{a.suffix}"
    return a(a, a, a), emitter(
        lambda builder, total, a, b: call(builder, name, a.type, [a, b, total])
    )


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c for single float64 values, rounded once on every CPU."""
    return types.float64(types.float64, types.float64, types.float64), calling("llvm.fma.f64")


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    """Add neighbouring float lanes, then neighbouring sums: ((0 + 1) + (2 + 3)) + …"""

    def emit(builder: Any, sums: Any) -> Any:
        while (count := sums.type.count) > 1:
            even, odd = (shuffle(builder, sums, sums, range(first, count, 2)) for first in (0, 1))
            sums = builder.fadd(even, odd)
        return builder.extract_element(sums, I32(0))

    return vector.dtype(vector), emitter(emit)


def _fold(pick: Emit, builder: Any, value: Any, lanes: int) -> Any:
    """Pick between the two halves of a vector until `lanes` remain."""
    while (half := value.type.count // 2) >= lanes:
        low, high = (shuffle(builder, value, value, range(at, at + half)) for at in (0, half))
        value = pick(builder, low, high)
    return value


def _extreme(pick: Emit, builder: Any, value: Any) -> Any:
    return builder.extract_element(_fold(pick, builder, value, 1), I32(0))


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), emitter(partial(_extreme, _larger))


@intrinsic
def lane_min(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), emitter(partial(_extreme, _smaller))


@intrinsic
def at_most(_: Any, values: Any, thresholds: Any) -> Any:
    """A bit for each lane that does not exceed its threshold. Integers compare as unsigned."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(_compare(builder, "<=", a, b), ir.IntType(values.lanes))
        return builder.zext(bits, I64)

    return types.int64(values, values), emitter(emit)


@inline
def panel_at_most(array: Array, at: int, threshold: Any) -> int:
    """`at_most` for the panel at a flat position, and one threshold."""
    panel = load_panel(array, at)
    return int(at_most(panel, filled(panel, threshold)))


@intrinsic
def any_at_most(_: Any, values: Any, thresholds: Any) -> Any:
    """Whether `at_most` would set a bit for any pair from two tuples, in fewer instructions."""
    per_register = TARGET.register_bytes * 8 // values.dtype.dtype.bitwidth

    def emit(builder: Any, *tuples: Any) -> Any:
        passed = ir.VectorType(ir.IntType(1), per_register)(None)
        members = [cgutils.unpack_tuple(builder, whole) for whole in tuples]
        for value, threshold in zip(*members, strict=True):
            least = _fold(_smaller, builder, value, per_register)
            threshold = shuffle(builder, threshold, threshold, range(per_register))
            passed = builder.or_(passed, _compare(builder, "<=", least, threshold))
        return cgutils.is_not_null(builder, builder.bitcast(passed, ir.IntType(per_register)))

    return types.boolean(values, thresholds), emitter(emit)


@intrinsic
def bit_count(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), emitter(ir.IRBuilder.ctpop)


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    emit = emitter(lambda builder, mask: builder.cttz(mask, cgutils.true_bit))
    return types.int64(types.int64), emit


@intrinsic
def without_lowest_bit(_: Any, mask: Any) -> Any:
    """Numba's own `mask - 1` is undefined where only bit 63 is set."""
    emit = emitter(lambda builder, mask: builder.and_(mask, builder.sub(mask, I64(1))))
    return types.int64(types.int64), emit
