"""Choosing k (N1), instance selection (P1 to P3) and k-means (K1 to K7)."""

import shutil
import subprocess

import numpy as np
from sklearn import cluster, metrics, model_selection, neighbors

import vecinos
from benchmarks.datasets import MissingData, data_file, fashion_mnist, table, wordnet
from benchmarks.race import Race, SelfTimed, installed

BEST_KNOWN = {
    "s1": 8.91765e12,
    "s2": 1.327919e13,
    "s3": 1.688960e13,
    "s4": 1.570557e13,
    "a1": 1.214626e10,
    "a2": 2.028674e10,
    "a3": 2.893742e10,
    "unbalance": 2.144921e11,
}


def training_part(name, n_rows):
    X, y = table(name)
    return X[:n_rows], np.unique(y[:n_rows], return_inverse=True)[1]


def n1():
    X, y = training_part("letter.csv", 16_000)

    def grid_search():
        grid = {"n_neighbors": range(1, 31)}
        return model_selection.GridSearchCV(neighbors.KNeighborsClassifier(), grid).fit(X, y)

    def ours():
        return vecinos.choose_n_neighbors(vecinos.KNeighborsClassifier(), X, y, range(1, 31))

    def check(choice, _):
        wrong = vecinos.KNeighborsClassifier(7).fit(X, y).predict(None) != y
        np.testing.assert_allclose(choice.errors[6], wrong.mean())

    title = "leave-one-out choice of k in 1…30, letter (16,000 rows)"
    return Race(title, 100, ours, {"GridSearchCV": grid_search}, check, X.nbytes)


def p1():
    X, y = training_part("letter.csv", 16_000)

    def imbalanced_learn():
        from imblearn.under_sampling import EditedNearestNeighbours

        return EditedNearestNeighbours(kind_sel="mode", sampling_strategy="all").fit_resample(X, y)

    def check(kept, _):
        right = vecinos.KNeighborsClassifier(3).fit(X, y).predict(None) == y
        np.testing.assert_array_equal(kept[0], X[right])

    def ours():
        return vecinos.WilsonEditing().fit_resample(X, y)

    peers = installed(imblearn=imbalanced_learn)
    return Race("Wilson, letter (16,000 rows)", 15, ours, peers, check, X.nbytes)


def in_r(expression):
    """A peer from R's package `class`, on satimage's training rows."""
    if not shutil.which("Rscript"):
        raise MissingData("install R and its package class")
    script = (
        "library(class); d <- read.csv(commandArgs(TRUE)[1])[1:4435, ]; set.seed(0);"
        "x <- as.matrix(d[, -ncol(d)]); y <- factor(d[, ncol(d)]);"
        f"cat(system.time({expression})[['elapsed']])"
    )
    command = ["Rscript", "-e", script, data_file("satimage.csv")]
    return lambda: SelfTimed(float(subprocess.check_output(command).split()[-1]))


def satimage_race(title, selector, make_peers, consistent):
    X, y = training_part("satimage.csv", 4435)

    def check(kept, _):
        accuracy = neighbors.KNeighborsClassifier(1).fit(*kept).score(X, y)
        assert accuracy == 1 if consistent else accuracy > 0.75
        return f"keeps {len(kept[1])}"

    return Race(title, 100, lambda: selector.fit_resample(X, y), make_peers(X, y), check, X.nbytes)


def hart_peers(X, y):
    def imbalanced_learn():
        from imblearn.under_sampling import CondensedNearestNeighbour

        return CondensedNearestNeighbour(random_state=0).fit_resample(X, y)

    return installed(imblearn=imbalanced_learn)


def p2():
    race = satimage_race("Hart, satimage (4,435 rows)", vecinos.HartCondensing(), hart_peers, True)
    return race._replace(target=150)


def p3_reduced():
    peers = {"R": in_r("reduce.nn(x, condense(x, y, trace = FALSE), y)")}
    return satimage_race("reduced NN, satimage", vecinos.ReducedNN(), lambda X, y: peers, True)


def p3_multiedit():
    peers = {"R": in_r("multiedit(x, y, trace = FALSE)")}
    selector = vecinos.Multiedit(random_state=0)
    return satimage_race("Multiedit, satimage", selector, lambda X, y: peers, False)


def many_blobs(n_rows=10**6, width=16, n_blobs=200):
    rng = np.random.default_rng(0)
    centres = 3 * rng.standard_normal((n_blobs, width), np.float32)
    chosen = centres[rng.integers(0, n_blobs, n_rows)]
    return chosen + rng.standard_normal((n_rows, width), np.float32)


def error_of(X, centres):
    """The float64 error of some centres, by scikit-learn."""
    nearest = metrics.pairwise_distances_argmin_min(X.astype(float), centres.astype(float))[1]
    return float(nearest @ nearest)


def kmeans_race(title, target, X, n_clusters, more_peers=None, **options):
    def fit(kind, **own):
        return kind(n_clusters, random_state=0, **options, **own).fit(X).cluster_centers_

    def intelex():
        from sklearnex.cluster import KMeans

        return fit(KMeans)

    def check(centres, others):
        ratios = {name: error_of(X, found) / error_of(X, centres) for name, found in others.items()}
        if "init" in options:
            assert abs(ratios["sklearn"] - 1) < 1e-3
        return "peers' error: " + ", ".join(f"{n} {r - 1:+.2%}" for n, r in ratios.items())

    peers = installed(sklearn=lambda: fit(cluster.KMeans), sklearnex=intelex, **(more_peers or {}))
    return Race(
        title, target, lambda: fit(vecinos.KMeans), peers, check, X.nbytes, "init" in options
    )


def lloyd_race(data_name, target, X, n_clusters, steps=25):
    title = f"{steps} Lloyd steps, {data_name}, K={n_clusters:,}"
    start = X[np.random.default_rng(0).choice(len(X), n_clusters, replace=False)]

    def faiss_lloyd():
        import faiss

        model = faiss.Kmeans(X.shape[1], n_clusters, niter=steps, max_points_per_centroid=len(X))
        model.train(X, init_centroids=start)
        model.assign(X)
        return model.centroids

    def elkan():
        model = cluster.KMeans(n_clusters, init=start, max_iter=steps, tol=0, algorithm="elkan")
        return model.fit(X).cluster_centers_

    def approximate():
        """It cannot take the given centres, and draws its own."""
        from superkmeans import SuperKMeans

        everything = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        model = SuperKMeans(
            n_clusters, X.shape[1], False, iters=steps, early_termination=False, **everything
        )
        return model.train(X)

    peers = {"superkmeans": approximate, "faiss": faiss_lloyd, "sklearn__elkan": elkan}
    return kmeans_race(title, target, X, n_clusters, peers, init=start, max_iter=steps, tol=0)


def k4():
    sets = {name: table(f"clustering/{name}.csv", np.float64) for name in BEST_KNOWN}

    def excess_errors(kind, **options):
        return lambda: np.array(
            [
                kind(len(set(y)), random_state=seed, **options).fit(X).inertia_ / BEST_KNOWN[name]
                for name, (X, y) in sets.items()
                for seed in range(10)
            ]
        )

    def check(ours, others):
        theirs = others["sklearn n_init=10"]
        return f"best known error in {(ours < 1.001).sum()} of 80; peer {(theirs < 1.001).sum()}"

    peers = {"sklearn n_init=10": excess_errors(cluster.KMeans, n_init=10)}
    title = "default fit on eight clustering sets, 10 seeds each"
    return Race(title, 3, excess_errors(vecinos.KMeans), peers, check, sets["a3"][0].nbytes)


def k6():
    X = many_blobs()

    def in_batches(kind, **options):
        model = kind(100, random_state=0, **options)
        for batch in np.split(X, 100):
            model.partial_fit(batch)
        return model.cluster_centers_

    def check(centres, others):
        ratio = error_of(X, others["MiniBatchKMeans"]) / error_of(X, centres)
        assert ratio >= 1
        return f"peer's error: {ratio - 1:+.2%}"

    peers = {"MiniBatchKMeans": lambda: in_batches(cluster.MiniBatchKMeans, batch_size=10_000)}
    title = "`partial_fit` on K2's data, in batches of 10,000"
    return Race(title, 1.2, lambda: in_batches(vecinos.KMeans), peers, check, X.nbytes)


RACES = {
    "N1": n1,
    "P1": p1,
    "P2": p2,
    "P3-reduced": p3_reduced,
    "P3-multiedit": p3_multiedit,
    "K1": lambda: lloyd_race("Fashion-MNIST", 5, fashion_mnist()[0], 256),
    "K2": lambda: lloyd_race("1,000,000 × 16", 5, many_blobs(), 100),
    "K3-fashion": lambda: kmeans_race("default fit on K1's data", 3, fashion_mnist()[0], 256),
    "K3-blobs": lambda: kmeans_race("default fit on K2's data", 4, many_blobs(), 100),
    "K4": k4,
    "K5": lambda: lloyd_race("WordNet", 4, wordnet(), 1024, steps=10),
    "K6": k6,
    "K7": lambda: lloyd_race("300,000 × 48", 4, many_blobs(300_000, 48, 300), 150),
}
