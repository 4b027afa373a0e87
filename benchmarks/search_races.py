"""The search workloads, S1 to S9."""

import functools

import numpy as np
import polars as pl
from scipy import spatial
from sklearn import neighbors
from sklearn.feature_extraction.text import TfidfVectorizer

import vecinos
from benchmarks.datasets import data_file, fashion_mnist
from benchmarks.race import Race, installed
from vecinos.runtime.threads import thread_count

THREADS = thread_count(None)
CHECKED_QUERIES = 20


def gaussian(n_rows, n_queries, width):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((count, width), np.float32) for count in (n_rows, n_queries)]


def faiss_index(X, metric):
    import faiss

    kinds = {"manhattan": faiss.METRIC_L1, "cosine": faiss.METRIC_INNER_PRODUCT}
    index = faiss.IndexFlat(X.shape[1], kinds.get(metric, faiss.METRIC_L2))
    index.add(X)
    return index


def scan_peers(X, Q, k, metric):
    def faiss_flat():
        import faiss

        rows, queries = X, Q
        if metric == "cosine":
            rows, queries = X.copy(), Q.copy()
            faiss.normalize_L2(rows)
            faiss.normalize_L2(queries)
        return faiss_index(rows, metric).search(queries, k)

    def intelex():
        from sklearnex.neighbors import NearestNeighbors

        return (
            NearestNeighbors(n_neighbors=k, algorithm="brute", metric=metric).fit(X).kneighbors(Q)
        )

    def scikit_learn():
        model = neighbors.NearestNeighbors(n_neighbors=k, algorithm="brute", metric=metric)
        return model.fit(X).kneighbors(Q)

    return installed(faiss=faiss_flat, sklearnex=intelex, sklearn=scikit_learn)


def exact_on_a_sample(X, Q, metric):
    """Checks some queries against SciPy's exhaustive float64 distances."""

    def check(answer, _):
        some = np.linspace(0, len(Q) - 1, CHECKED_QUERIES).astype(int)
        if metric == "inner_product":
            truth = -(Q[some].astype(np.float64) @ X.T)
        else:
            truth = spatial.distance.cdist(Q[some], X, metric.replace("manhattan", "cityblock"))
        nearest = np.sort(truth, axis=1)[:, : answer[1].shape[1]]
        np.testing.assert_allclose(answer[0][some], nearest, rtol=1e-12, atol=1e-12)
        of_ours = np.take_along_axis(truth, answer[1][some].astype(int), axis=1)
        np.testing.assert_allclose(of_ours, nearest, rtol=1e-12, atol=1e-12)
        if metric in ("euclidean", "manhattan"):  # SciPy rounds the others' near ties its own way
            rows = np.argsort(truth, axis=1, kind="stable")[:, : nearest.shape[1]]
            np.testing.assert_array_equal(answer[1][some], rows)

    return check


def search_race(title, target, X, Q, k=10, metric="euclidean", peers=None):
    def ours():
        return vecinos.NearestNeighbors(n_neighbors=k, metric=metric).fit(X).kneighbors(Q)

    check = exact_on_a_sample(X, Q, metric)
    return Race(
        title, target, ours, peers or scan_peers(X, Q, k, metric), check, X.nbytes, not peers
    )


def s1():
    X, _, Q, _ = fashion_mnist()
    return search_race("Fashion-MNIST 60,000 × 784, 10,000 queries", 7, X, Q)


def s2():
    return search_race("Gaussian 200,000 × 128, 5,000 queries", 4, *gaussian(200_000, 5000, 128))


def s2_cosine():
    return search_race("S2 under cosine", 4, *gaussian(200_000, 5000, 128), metric="cosine")


def s3():
    return search_race("Gaussian 200,000 × 16, 20,000 queries", 5, *gaussian(200_000, 20_000, 16))


def s4():
    X, Q = np.random.default_rng(0).random((2, 1_000_000, 3))

    def nanoflann():
        import napf

        return napf.KDT(X, nthread=THREADS).knn_search(Q, 10, nthread=THREADS)

    def pykdtree():
        from pykdtree.kdtree import KDTree

        return KDTree(X).query(Q, 10)

    def scipy():
        return spatial.KDTree(X, balanced_tree=False).query(Q, 10, workers=THREADS)

    peers = installed(napf=nanoflann, pykdtree=pykdtree, scipy=scipy)
    return search_race("uniform float64 1,000,000 × 3, 1,000,000 queries", 5, X, Q, peers=peers)


def s5():
    X, _, Q, _ = fashion_mnist()
    race = search_race("S1 under Manhattan, 2,000 queries", 7, X, Q[:2000], metric="manhattan")
    race.peers.pop("sklearn")  # it takes three times as long as FAISS
    return race


def s6():
    X, Q = gaussian(200_000, 100, 128)
    ours, theirs = (
        kind(n_neighbors=10).fit(X)
        for kind in (vecinos.NearestNeighbors, neighbors.NearestNeighbors)
    )
    flat = functools.cache(lambda: faiss_index(X, "euclidean"))

    def one_by_one(search):
        return lambda: np.concatenate([search(query[None]) for query in Q], axis=1)

    peers = installed(
        faiss=one_by_one(lambda query: flat().search(query, 10)),
        sklearn=one_by_one(theirs.kneighbors),
    )
    check = exact_on_a_sample(X, Q, "euclidean")
    return Race(
        "one query on S2's built index, 100 times",
        6,
        one_by_one(ours.kneighbors),
        peers,
        check,
        X.nbytes,
    )


def s7():
    X, Q = gaussian(1000, 500, 10)

    def one_by_one(kind, **options):
        model = kind(n_neighbors=9, **options).fit(X, X[:, 0] > 0)
        return lambda: [model.predict(query[None])[0] for query in Q]

    def check(answer, others):
        assert answer == others["sklearn brute"]

    peers = {
        f"sklearn {algorithm}": one_by_one(neighbors.KNeighborsClassifier, algorithm=algorithm)
        for algorithm in ("brute", "kd_tree")
    }
    ours = one_by_one(vecinos.KNeighborsClassifier)
    return Race(
        "predict one row, 1,000 × 10 training rows, 500 times", 3, ours, peers, check, X.nbytes
    )


def sparse_race(title, **vectoriser):
    train, test = (
        pl.read_csv(data_file(f"text-banking77-{part}.csv"))[:, 0] for part in ("train", "test")
    )
    tfidf = TfidfVectorizer(**vectoriser)
    X, Q = tfidf.fit_transform(train), tfidf.transform(test)

    def search(kind, **options):
        return lambda: kind(n_neighbors=10, metric="cosine", **options).fit(X).kneighbors(Q)

    def check(answer, others):
        np.testing.assert_allclose(answer[0], others["sklearn"][0], atol=1e-12)

    peers = {
        "sklearn": search(neighbors.NearestNeighbors),
        "sklearn threads": search(neighbors.NearestNeighbors, n_jobs=THREADS),
    }
    return Race(title, 10, search(vecinos.NearestNeighbors), peers, check, 12 * X.nnz)


def hostile(title, change=lambda X, Q: (X, Q), k=10):
    return search_race(title, 3, *change(*gaussian(200_000, 5000, 128)), k=k)


def with_outlier(X, Q):
    X[1234, 5] = 1e6
    return X, Q


RACES = {
    "S1": s1,
    "S2": s2,
    "S2-cosine": s2_cosine,
    "S3": s3,
    "S4": s4,
    "S5": s5,
    "S6": s6,
    "S7": s7,
    "S8": lambda: sparse_race("sparse cosine, word TF-IDF of Banking77"),
    "S8-chars": lambda: sparse_race(
        "the same on character 3- to 5-grams", analyzer="char_wb", ngram_range=(3, 5)
    ),
    "S9-lognormal": lambda: hostile(
        "S2 with log-normal columns", lambda X, Q: (np.exp(X), np.exp(Q))
    ),
    "S9-outlier": lambda: hostile("S2 with one outlier of 1e6", with_outlier),
    "S9-duplicates": lambda: hostile(
        "S2 with half the rows duplicates", lambda X, Q: (np.tile(X[::2], (2, 1)), Q)
    ),
    "S9-k1000": lambda: hostile("S2 with k=1,000", k=1000),
}
