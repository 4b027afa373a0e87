"""What the CPU that Numba compiles for can do."""

import platform

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.codegen import get_host_cpu_features

from vecinos.runtime.isa import arm, portable, x86
from vecinos.runtime.isa.portable import InstructionSet

_USED = {
    *("64bit", "cmov", "cx8", "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"),
    *("avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "avxvnni"),
    *("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vnni", "evex512"),
    "avx512vpopcntdq",
}


def target_for(features: str, machine: str) -> InstructionSet:
    """The best instruction set for LLVM's feature list, such as "+avx2,+fma,-avx512f"."""
    present = _present(features)
    tuned = x86.instruction_set(present) or arm.instruction_set(present)
    return tuned or portable.instruction_set(machine)


def shared_features(features: str, known: str) -> str:
    """An x86 feature list with all that kernels do not use switched off, of those `known`.

    Code compiled for it runs on any CPU of the same family, so a cache can move between them.
    """
    used = _USED.intersection(_present(features))
    unused = {feature[1:] for feature in f"{features},{known}".split(",") if feature} - used
    # LLVM reads them in order, and switching one off also switches off all that build on it.
    return ",".join([*(f"-{name}" for name in sorted(unused)), *(f"+{n}" for n in sorted(used))])


def _present(features: str) -> set[str]:
    return {feature[1:] for feature in features.split(",") if feature.startswith("+")}


_HOST = ",".join(filter(None, [get_host_cpu_features(), *arm.host_features()]))
# NUMBA_CPU_FEATURES selects a narrower path on a wide machine.
FEATURES: str = _HOST if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
TARGET = target_for(FEATURES, platform.machine())
if "sse2" in _present(FEATURES):
    # Plain loops get whole registers too. LLVM's default spares Intel's clock, as the tile cannot.
    FEATURES = shared_features(FEATURES, _HOST) + ",-prefer-256-bit"
    CPU_FAMILY = sorted(_present(FEATURES))
else:  # LLVM infers features from the CPU's name
    CPU_FAMILY = [platform.machine(), numba.config.CPU_NAME or get_host_cpu_name(), FEATURES]
