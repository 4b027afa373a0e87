"""Other sizes, widths, k and dtypes: the automatic index beside every other, and scikit-learn."""

import argparse
import time

import numpy as np
from sklearn import neighbors

import vecinos
from vecinos.metrics.registry import METRICS
from vecinos.runtime.threads import thread_count
from vecinos.search.bounds.planner import candidate_plans, planning_sample
from vecinos.search.dense.kdtree import TreeIndex
from vecinos.search.dense.scan import ScanIndex

# (kind, rows, queries, columns, k, dtype)
SHAPES = [
    ("gaussian", 100, 100, 4, 5, "float64"),
    ("gaussian", 1000, 200, 30, 5, "float64"),
    ("gaussian", 3000, 1000, 100, 5, "float64"),
    ("gaussian", 1000, 100, 1536, 5, "float32"),
    ("gaussian", 200_000, 1, 128, 10, "float32"),
    ("gaussian", 200_000, 10, 128, 10, "float32"),
    ("gaussian", 1_000_000, 10, 16, 10, "float32"),
    ("gaussian", 200_000, 30, 128, 10, "float32"),
    ("gaussian", 200_000, 30, 3, 10, "float64"),
    ("gaussian", 100_000, 50_000, 2, 1, "float64"),
    ("gaussian", 100_000, 1000, 2, 1000, "float64"),
    ("gaussian", 100_000, 5000, 6, 10, "float64"),
    ("clustered", 100_000, 5000, 8, 10, "float64"),
    ("clustered", 100_000, 2000, 32, 1, "float32"),
    ("clustered", 100_000, 2000, 32, 100, "float64"),
    ("gaussian", 5000, 1000, 32, 1000, "float64"),
    ("gaussian", 100_000, 500, 64, 1000, "float32"),
    ("decaying", 50_000, 1000, 300, 10, "float64"),
    ("gaussian", 20_000, 1000, 768, 10, "float32"),
    ("decaying", 20_000, 500, 1536, 10, "float32"),
    ("gaussian", 20_000, 500, 1536, 100, "float32"),
]


def make(kind, n_rows, n_queries, width, dtype):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((n_rows + n_queries, width), dtype)
    if kind == "clustered":
        data += 4 * rng.standard_normal((50, width), dtype)[rng.integers(0, 50, len(data))]
    if kind == "decaying":  # as the spectra of embeddings and images do
        data /= np.arange(1, width + 1) ** 0.6
    return data[:n_rows], data[n_rows:]


def best_time(work, *args, rounds=3):
    times = []
    for _ in range(rounds):
        time.sleep(0.15)  # lets the last runner's threads stop spinning
        start = time.perf_counter()
        work(*args)
        times.append(time.perf_counter() - start)
    return min(times)


def best_index(X, Q, k, metric_name):
    """The time of the quickest index that is nearly plausible by the planner's estimate."""
    metric, threads = METRICS[metric_name](X.shape[1]), thread_count(None)
    plans = sorted(candidate_plans(metric, planning_sample(X), len(X), k), key=lambda p: p[0])
    builders = [
        lambda plan=plan: ScanIndex(metric, X, plan, threads)
        for cost, plan in plans
        if cost < 3 * plans[0][0]
    ]
    if X.shape[1] <= 32:
        builders.append(lambda: TreeIndex(metric, X, threads))

    def search(build):
        build().nearest(metric.prepare(Q), k, threads=threads)

    return min(best_time(search, build, rounds=2) for build in builders)


def report(title, X, Q, k, every_index, metric="euclidean"):
    def search(kind):
        kind(n_neighbors=k, metric=metric, n_jobs=-1).fit(X).kneighbors(Q)

    ours, theirs = (best_time(search, kind.NearestNeighbors) for kind in (vecinos, neighbors))
    regret = f"{ours / best_index(X, Q, k, metric):.1f}" if every_index else ""
    shape = f"{len(X):,} × {X.shape[1]:,} {X.dtype} | {len(Q):,} | {k:,}"
    print(f"| {title} | {shape} | {ours:.3g} | {theirs / ours:.1f}× | {regret} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("--every-index", action="store_true", help="also time the other indexes")
    parser.add_argument("--embeddings", nargs=2, metavar=("ROWS.npy", "QUERIES.npy"))
    options = parser.parse_args()
    print("| data | rows | queries | k | ours, s | against scikit-learn | ours / best index |")
    print("| --- " * 7 + "|")
    for kind, n_rows, n_queries, width, k, dtype in SHAPES:
        report(kind, *make(kind, n_rows, n_queries, width, dtype), k, options.every_index)
    if options.embeddings:
        X, Q = map(np.load, options.embeddings)
        report("embeddings, cosine", X, Q, 10, options.every_index, "cosine")


if __name__ == "__main__":
    main()
