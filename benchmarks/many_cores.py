"""The most that 16 cores could gain over one, by replay on any machine.

A job is asked for 16 threads. The items of each parallel step run in turn and are timed, and those
times are scheduled on 16 cores. That leaves out the GIL, locks and memory, so it is an upper bound.

    python -m benchmarks.many_cores [WORKLOAD…]
"""

import heapq
import sys
import time
from contextlib import ExitStack
from unittest.mock import patch

from threadpoolctl import threadpool_limits

import vecinos
from benchmarks.__main__ import RACES
from benchmarks.learning_races import many_blobs
from vecinos.runtime import threads
from vecinos.runtime.tiers import compiling

CORES, ROUNDS = 16, 3
TARGETS = dict.fromkeys(["S1", "S2", "S4", "E1", "G1", "K1", "K5"], 11) | {"default-k-means": 8}


def job_of(name):
    if name in RACES:
        return RACES[name]().ours
    X = many_blobs(220_000)
    return lambda: vecinos.KMeans(50, random_state=0).fit(X)


def replay(job, cores):
    """The seconds that the job would take on so many cores, and those that it took on one."""
    saved, depth = 0.0, 0

    def in_turn(work, items, n_threads):
        nonlocal saved, depth
        results, free_at = [], [0.0] * n_threads
        depth += 1
        for item in items:
            start = time.perf_counter()
            results.append(work(item))
            heapq.heapreplace(free_at, free_at[0] + time.perf_counter() - start)
        depth -= 1
        saved += 0 if depth else sum(free_at) - max(free_at)
        return results

    stand_ins = {threads.map_items: in_turn, threads.thread_count: lambda n_jobs: cores}
    with ExitStack() as stack:
        for name, module in [*sys.modules.items()]:
            for real, stand_in in stand_ins.items() if name.startswith("vecinos.") else ():
                if vars(module).get(real.__name__) is real:
                    stack.enter_context(patch.object(module, real.__name__, stand_in))
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
    return seconds - saved, seconds


def main():
    print(f"| # | one thread, s | {CORES} cores, s | speed-up | target | CPU time |")
    print("| --- " * 6 + "|")
    for name in sys.argv[1:] or TARGETS:
        job = job_of(name)
        with compiling(always=True), threadpool_limits(1):
            job()
            one = min(replay(job, 1)[0] for _ in range(ROUNDS))
            many, total = min(replay(job, CORES) for _ in range(ROUNDS))
        target = TARGETS.get(name, 0)
        wanted = f"{target}" + ("" if one / many >= target else " missed")
        cells = name, f"{one:.3g}", f"{many:.3g}", f"{one / many:.1f}", wanted
        print(f"| {' | '.join(cells)} | {total / one - 1:+.0%} |", flush=True)


if __name__ == "__main__":
    main()
