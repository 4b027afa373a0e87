"""The neighbour graph, G1 to G5, beside approximate tools, and the methods that stand on it."""

import numpy as np

import vecinos
from benchmarks.datasets import fashion_mnist, wordnet
from benchmarks.race import Race, installed
from benchmarks.search_races import THREADS, exact_on_a_sample, faiss_index

K = 15
JUDGED_ROWS = 2000


def sheets(n_rows):
    """40 clusters in 50 columns, each a noisy sheet of 10 dimensions."""
    rng, each = np.random.default_rng(0), n_rows // 40
    clusters = [
        5 * rng.standard_normal(50)
        + rng.standard_normal((each, 10)) @ rng.standard_normal((10, 50)) / 10**0.5
        + 0.1 * rng.standard_normal((each, 50))
        for _ in range(40)
    ]
    return rng.permutation(np.concatenate(clusters)).astype(np.float32)


def fashion_components(count=50):
    centred = (pixels := fashion_mnist()[0]) - pixels.mean(axis=0)
    return np.ascontiguousarray(
        centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -count - 1 : -1]
    )


def descent(X, metric, n_neighbors):
    import pynndescent

    options = {"n_neighbors": n_neighbors, "n_jobs": THREADS, "low_memory": False}
    return pynndescent.NNDescent(X, metric, **options).neighbor_graph[0][:, :K]


def hnsw(X, metric, links, building, searching):
    import faiss

    kind = faiss.METRIC_INNER_PRODUCT if metric == "cosine" else faiss.METRIC_L2
    index = faiss.IndexHNSWFlat(X.shape[1], links, kind)
    index.hnsw.efConstruction, index.hnsw.efSearch = building, searching
    index.add(X)
    return index.search(X, K)[1]


def recall(found, exact):
    some = np.linspace(0, len(exact) - 1, JUDGED_ROWS).astype(int)
    return np.mean([np.isin(exact[row], found[row]).mean() for row in some])


def graph_race(title, target, X, n_neighbors, hnsw_settings, metric="euclidean"):
    """The peers' settings are the cheapest found that reach about 98% recall."""

    def ours():
        return vecinos.NearestNeighbors(n_neighbors=K, metric=metric).fit(X).kneighbors(X)

    def check(answer, others):
        exact_on_a_sample(X, X, metric)(answer, others)
        recalls = (f"{name} {recall(found, answer[1]):.1%}" for name, found in others.items())
        return f"recall: {', '.join(recalls)}"

    peers = installed(
        pynndescent=lambda: descent(X, metric, n_neighbors),
        faiss__HNSW=lambda: hnsw(X, metric, *hnsw_settings),
    )
    if "pynndescent" in peers:
        descent(X[:5000].copy(), metric, n_neighbors)  # compiles
    return Race(title, target, ours, peers, check, X.nbytes, needs_byte_dot=True)


def g5(radius=0.05):
    X = wordnet()

    def ours():
        search = vecinos.NearestNeighbors(radius=radius, metric="cosine").fit(X)
        return search.radius_neighbors_graph(X).nnz

    def flat():
        return len(faiss_index(X, "cosine").range_search(X, 1 - radius)[2])

    def check(pairs, others):
        assert all(abs(pairs - theirs) <= pairs // 1000 for theirs in others.values())  # in float32
        return f"{pairs:,} pairs"

    title = f"all pairs of WordNet within cosine distance {radius}"
    return Race(title, 30, ours, installed(faiss=flat), check, X.nbytes, needs_byte_dot=True)


RACES = {
    "G1": lambda: graph_race("graph of Fashion-MNIST", 1.5, fashion_mnist()[0], 15, (16, 40, 24)),
    "G2": lambda: graph_race("graph of WordNet", 1.8, wordnet(), 30, (24, 60, 64), "cosine"),
    "G3": lambda: graph_race(
        "graph of 500,000 × 50 on sheets", 2, sheets(500_000), 15, (16, 40, 24)
    ),
    "G4": lambda: graph_race("G1 on 50 components", 6, fashion_components(), 15, (16, 40, 24)),
    "G5": g5,
}
