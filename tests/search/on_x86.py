"""`make test-x86` runs this: each other instruction set's path, in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from vecinos.runtime.target import TARGET, target_for

ROOT = Path(__file__).parents[2]
SSE = "+64bit,+cmov,+cx16,+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt"
AVX2 = f"{SSE},+avx,+avx2,+fma,+bmi,+bmi2"
AVX512 = f"{AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
FEATURES = {
    "portable": SSE,
    "avx2": AVX2,
    "avx2 vnni": f"{AVX2},+avxvnni",
    "avx512": AVX512,
    "avx512 vnni": f"{AVX512},+avx512vnni",
}
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86 paths")


def run_python(arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def check_exactness(*options, **environment):
    pytest_ = ["-m", "pytest", "-qx", "-p", "no:cacheprovider"]
    files = "tests/search/edges.py", "tests/search/test_refinement.py"
    run_python([*pytest_, *options, *files], **environment)


def test_features_pick_the_path():
    assert [target_for(features, "x86_64").name for features in FEATURES.values()] == [*FEATURES]
    assert target_for("+neon,-avx2", "aarch64")[:3] == ("portable", 16, 4)
    assert target_for("+neon,+dotprod", "arm64").name == "neon dotprod"


@on_x86
@pytest.mark.parametrize("path", [path for path in FEATURES if path != TARGET.name])
def test_each_other_path_that_this_cpu_can_run(path):
    from llvmlite.binding import get_host_cpu_features

    host = get_host_cpu_features()
    if not all(host.get(feature[1:]) for feature in FEATURES[path].split(",")):
        pytest.skip(f"this CPU cannot run {path}")
    check_exactness(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=FEATURES[path])


@pytest.mark.skipif(TARGET.register_bytes == 64, reason="this CPU runs the real thing")
def test_the_widest_layout_by_emulation(tmp_path):
    # By its bare name, since an installed package may also be called `tests`.
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    check_exactness("-p", "emulated_avx512", PYTHONPATH=path, NUMBA_CACHE_DIR=str(tmp_path))


COMPILE_TILES = """
import numba, numpy as np
from vecinos.metrics.dense import Norm
from vecinos.search.bounds.tile import TILES, fill_scores

for tile in (*TILES[Norm.EUCLIDEAN][:2], TILES[Norm.MANHATTAN][0]):
    panels = tile.blank_panels(64, 16)
    words = np.zeros((1, 4), f"u{max(4, tile.lane_bytes)}")
    out = np.zeros((1, 64), tile.lane)
    signature = tuple(map(numba.typeof, (panels, words, out[0], np.arange(1), out)))
    fill_scores.compile(signature)
    print(fill_scores.inspect_asm(signature))
"""


@on_x86
@pytest.mark.parametrize(
    ("path", "instruction", "register", "count"),
    [
        ("avx2 vnni", "vpdpbusd", "ymm", 12),
        ("avx512", "vpmaddubsw", "zmm", 12),
        ("avx512 vnni", "vpdpbusd", "zmm", 24),
    ],
)
def test_tiles_compile_to_their_instruction(path, instruction, register, count, tmp_path):
    assembly = run_python(
        ["-c", COMPILE_TILES],
        NUMBA_CPU_NAME="x86-64",
        NUMBA_CPU_FEATURES=FEATURES[path],
        NUMBA_CACHE_DIR=str(tmp_path),
    )
    assert sum(instruction in line and register in line for line in assembly.splitlines()) >= count
    assert "vpsadbw" in assembly
