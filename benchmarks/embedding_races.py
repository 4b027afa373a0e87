"""The embedding workloads, E1 to E5, beside FAISS."""

import functools

import numpy as np

import vecinos
from benchmarks.datasets import wordnet
from benchmarks.race import Race, installed
from benchmarks.search_races import CHECKED_QUERIES, exact_on_a_sample, faiss_index, search_race

K, QUERIES = 10, 2000


def with_queries(X):
    return X, X[np.random.default_rng(0).choice(len(X), QUERIES, replace=False)]


def beside_faiss(title, target, X, Q, metric, prepared):
    """FAISS searches by inner product, among rows that it is handed `prepared` for that."""
    rows, queries = prepared(X), prepared(Q)
    peers = installed(faiss=lambda: faiss_index(rows, "cosine").search(queries, K))
    return search_race(title, target, X, Q, K, metric, peers)._replace(needs_byte_dot=True)


def centred_units(X):
    X = X - X.mean(axis=1, keepdims=True)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def e1():
    X, Q = with_queries(wordnet())
    return beside_faiss("WordNet, cosine, 2,000 queries", 4.5, X, Q, "cosine", np.asarray)


def e2():
    lengths = np.random.default_rng(0).lognormal(0, 0.3, (len(wordnet()), 1)).astype(np.float32)
    X, Q = with_queries(wordnet() * lengths)
    return beside_faiss(
        "E1 by inner product, log-normal lengths", 4, X, Q, "inner_product", np.asarray
    )


def e3_correlation():
    X, Q = with_queries(wordnet())
    return beside_faiss("E1 under correlation", 4, X, Q, "correlation", centred_units)


def e3_float16():
    X, Q = with_queries(wordnet().astype(np.float16))
    return beside_faiss("E1 from float16 rows", 4, X, Q, "cosine", lambda X: X.astype(np.float32))


def e4(share):
    X, Q = with_queries(wordnet())
    where = np.random.default_rng(0).random(len(X)) < share
    search = vecinos.NearestNeighbors(n_neighbors=K, metric="cosine").fit(X)
    search.kneighbors(Q)
    flat = functools.cache(lambda: faiss_index(X, "cosine"))

    def with_selector():
        import faiss

        bits = np.packbits(where, bitorder="little")
        params = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(len(X), faiss.swig_ptr(bits)))
        return flat().search(Q, K, params=params)

    def check(answer, others):
        positions = np.cumsum(where) - 1
        exact_on_a_sample(X[where], Q, "cosine")((answer[0], positions[answer[1]]), others)

    peers = installed(faiss__copy=lambda: faiss_index(X[where], "cosine").search(Q, K))
    if share < 0.1:  # with more rows, the selector takes ten times as long as the copy
        peers |= installed(faiss__selector=with_selector)
    title = f"E1 with a filter that keeps {share:.0%}"
    return Race(title, 1.2, lambda: search.kneighbors(Q, where=where), peers, check, X.nbytes)


def e5(metric):
    X, Q = (
        np.random.default_rng(n).integers(0, 256, (n, 128), np.uint8) for n in (200_000, QUERIES)
    )

    def ours():
        search = vecinos.NearestNeighbors(
            n_neighbors=K, metric=metric, metric_params={"packed": True}
        )
        return search.fit(X).kneighbors(Q)

    def binary_flat():
        import faiss

        index = faiss.IndexBinaryFlat(1024)
        index.add(X)
        return index.search(Q, K)

    def check(answer, _):
        for query, found in zip(Q[:CHECKED_QUERIES], answer[1], strict=False):
            differing, either = (
                np.bitwise_count(bits).sum(axis=1) for bits in (X ^ query, X | query)
            )
            truth = differing / (either if metric == "jaccard" else 1)
            np.testing.assert_array_equal(found, np.argsort(truth, kind="stable")[:K])

    title = f"{metric}, 200,000 × 1,024 bits, 2,000 queries"
    return Race(title, 2, ours, installed(faiss=binary_flat), check, X.nbytes, needs_byte_dot=True)


RACES = {
    "E1": e1,
    "E2": e2,
    "E3-correlation": e3_correlation,
    "E3-float16": e3_float16,
    "E4-few": lambda: e4(0.01),
    "E4-half": lambda: e4(0.5),
    "E5-hamming": lambda: e5("hamming"),
    "E5-jaccard": lambda: e5("jaccard"),
}
