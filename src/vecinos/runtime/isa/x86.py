"""AVX2 and AVX-512, each with or without VNNI.

Six queries' scores fill 12 of AVX2's 16 registers, and 24 of AVX-512's 32. The others hold the
panel's word and a query's.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir

from vecinos.runtime.isa.portable import ByteOperation, InstructionSet
from vecinos.runtime.llvm import Emit, call


def instruction_set(features: set[str]) -> InstructionSet | None:
    """The widest that a CPU with these of LLVM's features can run, if any."""
    if {"avx512f", "avx512bw"} <= features:
        name, register_bytes, panel_registers, vnni = "avx512", 64, 4, "avx512vnni"
    elif {"avx2", "fma"} <= features:
        name, register_bytes, panel_registers, vnni = "avx2", 32, 2, "avxvnni"
    else:
        return None
    # Two products must fit in 16 bits, or their sum saturates: 2 × 180 × 90 < 2¹⁵.
    byte_products = ByteOperation(_byte_pairs, np.uint16, 90, 3.2, query_shift=90)
    if vnni in features:
        name += " vnni"
        byte_products = ByteOperation(_byte_quads, np.uint32, 127, 5.0, query_shift=127)
    return InstructionSet(
        name, register_bytes, panel_registers, 6, _short_pairs, byte_products, _BYTE_DIFFERENCES
    )


def _bits_in(register: Any) -> int:
    return int(register.type.count * register.type.element.width)


def _as_lanes(builder: Any, bits: int, registers: tuple[Any, ...]) -> list[Any]:
    lanes = ir.VectorType(ir.IntType(bits), _bits_in(registers[0]) // bits)
    return [builder.bitcast(register, lanes) for register in registers]


def _adding(operand_bits: int, on_avx2: str, on_avx512: str) -> Emit:
    """The operation that adds one instruction's results to the totals."""

    def emit(builder: Any, total: Any, *terms: Any) -> Any:
        name = f"avx2.{on_avx2}" if _bits_in(total) == 256 else f"avx512.{on_avx512}.512"
        operands = _as_lanes(builder, operand_bits, terms)
        return builder.add(total, call(builder, f"llvm.x86.{name}", total.type, operands))

    return emit


def _byte_quads(builder: Any, total: Any, *factors: Any) -> Any:
    bits = 8 if binding.llvm_version_info[0] >= 22 else 32  # the signature changed
    operands = [total, *_as_lanes(builder, bits, factors)]
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{_bits_in(total)}", total.type, operands)


_byte_pairs = _adding(8, "pmadd.ub.sw", "pmaddubs.w")
_short_pairs = _adding(16, "pmadd.wd", "pmaddw.d")
_BYTE_DIFFERENCES = ByteOperation(_adding(8, "psad.bw", "psad.bw"), np.uint64, 127, 3.0)
