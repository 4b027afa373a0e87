"""x86's integer dot products and sums of absolute differences. Totals wrap around."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir

from vecinos.runtime.simd import call, intrinsic, shuffle
from vecinos.runtime.target import TARGET

_BITS = 8 * TARGET.register_bytes
_BYTES, _SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), _BITS // bits) for bits in (8, 16, 32))


@intrinsic
def add_byte_products(_: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Each lane adds the products of its bytes: four in a 32-bit lane, two in a 16-bit one.

    Two products that sum beyond 16 bits saturate, so their factors must be small enough.
    """
    return _by_register(total, _byte_quads if total.dtype.bitwidth == 32 else _byte_pairs)


@intrinsic
def add_short_products(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Each 32-bit lane adds the products of its two signed halves."""
    return _by_register(total, _short_pairs)


@intrinsic
def add_byte_differences(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Each 64-bit lane adds the absolute differences of its eight unsigned bytes."""
    return _by_register(total, _byte_differences)


def _byte_differences(builder: Any, total: Any, *terms: Any) -> Any:
    name = "llvm.x86.avx2.psad.bw" if _BITS == 256 else "llvm.x86.avx512.psad.bw.512"
    operands = [builder.bitcast(term, _BYTES) for term in terms]
    return builder.add(total, call(builder, name, total.type, operands))


def _byte_quads(builder: Any, total: Any, *factors: Any) -> Any:
    operand = _BYTES if binding.llvm_version_info[0] >= 22 else _INTS  # the signature changed
    operands = [builder.bitcast(factor, operand) for factor in factors]
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{_BITS}", _INTS, [total, *operands])


def _byte_pairs(builder: Any, total: Any, *factors: Any) -> Any:
    name = "llvm.x86.avx2.pmadd.ub.sw" if _BITS == 256 else "llvm.x86.avx512.pmaddubs.w.512"
    operands = [builder.bitcast(factor, _BYTES) for factor in factors]
    return builder.add(total, call(builder, name, _SHORTS, operands))


def _short_pairs(builder: Any, total: Any, *factors: Any) -> Any:
    name = "llvm.x86.avx2.pmadd.wd" if _BITS == 256 else "llvm.x86.avx512.pmaddw.d.512"
    operands = [builder.bitcast(factor, _SHORTS) for factor in factors]
    return builder.add(total, call(builder, name, _INTS, operands))


def _by_register(vector: Any, instruction: Callable[..., Any]) -> Any:
    """Apply a one-register instruction along vectors of several registers."""
    step = _BITS // vector.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = []
        for start in range(0, vector.lanes, step):
            registers = [shuffle(builder, arg, arg, range(start, start + step)) for arg in args]
            parts.append(instruction(builder, *registers))
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return parts[0]

    return vector(vector, vector, vector), emit
