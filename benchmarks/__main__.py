"""Run speed workloads beside the peers, check our answers, and print a Markdown table."""

import argparse
import os
from importlib import metadata

from llvmlite import binding

# OpenBLAS takes some recent CPUs for old ones, and must be told before NumPy or FAISS loads it.

if (features := binding.get_host_cpu_features()).get("avx2"):
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if features.get("avx512bw") else "Haswell"
    os.environ.pop("OPENBLAS_L2_SIZE", None)

import threadpoolctl

from benchmarks import (
    awkward_races,
    embedding_races,
    estimator_races,
    first_run,
    graph_races,
    learning_races,
    mixed_races,
    release,
    search_races,
)
from benchmarks.datasets import MissingData
from benchmarks.race import run, time_alone
from vecinos.runtime.target import TARGET
from vecinos.runtime.tiers import compiling

RACES = (
    search_races.RACES
    | learning_races.RACES
    | estimator_races.RACES
    | graph_races.RACES
    | embedding_races.RACES
    | mixed_races.RACES
    | awkward_races.RACES
    | first_run.WORKLOADS
    | first_run.LARGE
)
# The targets on a CPU with no int8 dot product, where they are not half of the others.
WITHOUT_BYTE_DOT = {
    "S1": 8,
    "S2": 2.9,
    "S3": 5,
    "S9-lognormal": 2.2,
    "E1": 3.2,
    "G1": 1.5,
    "G2": 1.1,
    "K5": 2.8,
    "K7": 3,
}
NOISE = 1.15
PEERS = {
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "napf",
    "pynndescent",
    "pykdtree",
    "scipy",
    "imbalanced-learn",
    "superkmeans",
    "numba",
}


def report(name):
    if name in first_run.WORKLOADS:
        return first_run.report(name)
    try:
        if name in first_run.LARGE:
            return first_run.report_large(name)
        race = RACES[name]()
    except MissingData as missing:
        return f"| {name} | skipped: {missing} |"
    if not race.peers:
        return f"| {name} | skipped: no peer is installed |"
    with compiling(always=True):  # as after `vecinos warmup`
        result = run(race)
    peers = sorted(result["peers"].items(), key=lambda peer: peer[1])
    ratio, target = peers[0][1] / result["ours"], race.target
    if race.needs_byte_dot and not TARGET.name.endswith(("vnni", "dotprod")):
        target = WITHOUT_BYTE_DOT.get(name, target / 2)
    released = release.seconds(name)
    has_fallen = released and result["ours"] > NOISE * released
    cells = [
        name,
        race.title,
        f"{result['ours']:.3g}",
        ", ".join(f"{peer} {seconds:.3g}" for peer, seconds in peers),
        f"**{ratio:.1f}×**",
        f"{target:g}×" + ("" if ratio >= target else " missed"),
        f"{result['peak'] / 1e6:.0f} / {race.data_bytes / 1e6:.0f}",
        result["remark"] or "",
        f"{released:.3g}" + (", **quicker than now**" if has_fallen else "") if released else "",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"all by default; S9 means S9-…: {', '.join(RACES)}"
    )
    parser.add_argument("--alone", metavar="NAME", help="print only our seconds, with no peer")
    args = parser.parse_args()
    if args.alone:
        with compiling(always=True):
            print(time_alone(RACES[args.alone]()))
        return
    wanted = args.names or list(RACES)
    families = {name.partition("-")[0] for name in RACES}
    if unknown := set(wanted) - set(RACES) - families:
        parser.error(f"no such workload: {', '.join(unknown)}")

    print("| # | workload | ours, s | peers, s | ratio | target | peak / data, MB | | release, s |")
    print("| --- " * 9 + "|")
    for name in RACES:
        if name in wanted or name.partition("-")[0] in set(wanted) - set(RACES):
            print(report(name), flush=True)

    print(f"\n{binding.get_host_cpu_name()}, {TARGET.name}, {search_races.THREADS} threads")
    print(", ".join(f"{d.name} {d.version}" for d in metadata.distributions() if d.name in PEERS))
    for pool in threadpoolctl.threadpool_info():
        print(*(pool.get(key) for key in ("prefix", "version", "architecture", "num_threads")))


if __name__ == "__main__":
    main()
