"""A pytest plugin that runs the AVX-512 path's layout on any CPU.

LLVM splits the wide vectors by itself. The four x86 instructions are replaced by plain
instructions that do what Intel's manual says of them.
"""

import os

from llvmlite import ir

from vecinos.runtime import target

target.TARGET = target.Target("avx512", 64, 4, True, os.environ["EMULATED_VNNI"] == "1")

from vecinos.runtime import products, simd  # noqa: E402


def _ints(bits, count):
    return ir.VectorType(ir.IntType(bits), count)


def _summed_products(builder, a, b, bits, per_lane, a_is_signed):
    count = 512 // bits
    a, b = (builder.bitcast(factor, _ints(bits, count)) for factor in (a, b))
    wide_a = (builder.sext if a_is_signed else builder.zext)(a, _ints(32, count))
    terms = builder.mul(wide_a, builder.sext(b, _ints(32, count)))
    total = _ints(32, count // per_lane)(None)
    for first in range(per_lane):
        total = builder.add(
            total, simd.shuffle(builder, terms, terms, range(first, count, per_lane))
        )
    return total


def _vpmaddubsw(builder, total, a, b):
    sums = _summed_products(builder, a, b, 8, 2, a_is_signed=False)
    for name, limit in (("smin", 32767), ("smax", -32768)):
        sums = simd.call(builder, f"llvm.{name}.v32i32", sums.type, [sums, sums.type([limit] * 32)])
    return builder.add(total, builder.trunc(sums, total.type))


def _vpdpbusd(builder, total, a, b):
    return builder.add(total, _summed_products(builder, a, b, 8, 4, a_is_signed=False))


def _vpmaddwd(builder, total, a, b):
    return builder.add(total, _summed_products(builder, a, b, 16, 2, a_is_signed=True))


def _vpsadbw(builder, total, a, b):
    a, b = (builder.zext(builder.bitcast(term, _ints(8, 64)), _ints(64, 64)) for term in (a, b))
    differences = builder.select(
        builder.icmp_signed("<", a, b), builder.sub(b, a), builder.sub(a, b)
    )
    for first in range(8):
        total = builder.add(
            total, simd.shuffle(builder, differences, differences, range(first, 64, 8))
        )
    return total


products._byte_differences = _vpsadbw
products._byte_pairs, products._byte_quads, products._short_pairs = (
    _vpmaddubsw,
    _vpdpbusd,
    _vpmaddwd,
)
