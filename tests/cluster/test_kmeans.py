import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, metrics
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.reference.lloyd import squared_distances
from vecinos import KMeans, choose_n_clusters
from vecinos.cluster.subspace import spanning_axes
from vecinos.runtime.notes import collecting

BEST_KNOWN = {
    "s1.csv": 8.91765e12,
    "s2.csv": 1.327919e13,
    "s3.csv": 1.688960e13,
    "s4.csv": 1.570557e13,
    "a1.csv": 1.214626e10,
    "a2.csv": 2.028674e10,
    "a3.csv": 2.893742e10,
    "unbalance.csv": 2.144921e11,
    "birch1.csv.gz": 9.277286e13,
    "birch2.csv.gz": 4.567245e11,
}
IRIS_OPTIMA = [
    152.347952,
    78.851441,
    57.228473,
    46.446182,
    39.039987,
    34.298230,
    29.988944,
    27.786092,
    25.834055,
]


def column(*values, dtype=float):
    return np.array(values, dtype)[:, None]


def blobs(n_rows, width, n_blobs=30):
    rng = np.random.default_rng(0)
    centers = 4 * rng.standard_normal((n_blobs, width))
    return centers[rng.integers(0, n_blobs, n_rows)] + rng.standard_normal((n_rows, width))


def read(path):
    frame = pd.read_csv(path)
    return frame.drop(columns="class").to_numpy(float), frame["class"].nunique()


@parametrize_with_checks(
    [KMeans(3, refine=False), KMeans(2), KMeans(2, metric="cosine", refine=False)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "random draws differ for repeated rows"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_defaults_reach_the_best_known_error(name, data_dir):
    X, n_clusters = read(data_dir / "clustering" / name)
    for seed in range(10):
        assert KMeans(n_clusters, random_state=seed).fit(X).inertia_ <= 1.001 * BEST_KNOWN[name]


@pytest.mark.parametrize(("n_clusters", "optimum"), list(enumerate(IRIS_OPTIMA, 2)))
def test_defaults_come_near_the_optimum_of_iris(n_clusters, optimum):
    X = load_iris().data
    for seed in range(10):
        assert KMeans(n_clusters, random_state=seed).fit(X).inertia_ <= 1.005 * optimum


@pytest.mark.parametrize("name", ["s1", "s2", "a1", "a2", "d31"])
def test_the_true_number_of_clusters_is_recommended(name, data_dir):
    X, n_clusters = read(data_dir / "clustering" / f"{name}.csv")
    assert choose_n_clusters(X).best == n_clusters


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_silhouette_equals_scikit_learns(metric):
    X = blobs(300, 4, 5)
    choice = choose_n_clusters(X, [7, 2, 1], metric=metric)
    assert choice.candidates.tolist() == [1, 2, 7]
    assert np.isnan(choice.silhouette[0])
    model = KMeans(7, metric=metric, random_state=0).fit(X)
    assert choice.inertia[2] == model.inertia_
    expected = metrics.silhouette_score(X, model.labels_, metric=metric)
    assert choice.silhouette[2] == pytest.approx(expected)
    if metric == "euclidean":
        expected = metrics.calinski_harabasz_score(X, model.labels_)
        assert choice.calinski_harabasz[2] == pytest.approx(expected, rel=1e-4)


def test_a_doubtful_choice_is_warned_of():
    X = blobs(300, 8, 5)
    with pytest.warns(UserWarning, match="best K, 4, is the largest"):
        choose_n_clusters(X, [2, 3, 4])
    with pytest.warns(UserWarning, match="Even the best silhouette, 0.0"):
        choose_n_clusters(blobs(300, 40, 1), [3])
    with collecting() as notes:
        choose_n_clusters(X, [4, 5, 6])
        choose_n_clusters(column(0, 0, 5, 5, 9, 9), [2, 3])
    assert not notes


def test_no_number_of_clusters_suits_identical_rows():
    with pytest.raises(ValueError, match="not all identical"), pytest.warns(ConvergenceWarning):
        choose_n_clusters(np.ones((20, 2)))


@pytest.mark.parametrize("width", [2, 16, 100])
def test_one_seed_gives_the_same_bits_on_any_threads(width, monkeypatch):
    monkeypatch.setattr("vecinos.cluster.dense._CELLS_PER_BLOCK", 1 << 16)
    monkeypatch.setattr("vecinos.cluster.points._CELLS_WORTH_A_THREAD", 1)
    X = blobs(9000, width)
    weights = np.random.default_rng(1).random(len(X))
    fits = [KMeans(12, random_state=3, n_jobs=n).fit(X, sample_weight=weights) for n in (1, 2, 5)]
    assert len({(fit.cluster_centers_.tobytes(), fit.inertia_) for fit in fits}) == 1


@pytest.mark.parametrize("n_rows", [200, 40_000])
@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_refinement_is_never_worse_and_the_result_is_consistent(n_rows, init):
    X = blobs(n_rows, 3)
    for seed in range(3):
        plain, refined = (
            KMeans(20, init=init, n_init=1, refine=refine, random_state=seed).fit(X)
            for refine in (False, True)
        )
        assert refined.inertia_ <= plain.inertia_
        squares = squared_distances(X, refined.cluster_centers_)
        np.testing.assert_array_equal(refined.labels_, squares.argmin(axis=1))
        np.testing.assert_array_equal(refined.labels_, refined.predict(X))
        np.testing.assert_allclose(refined.transform(X) ** 2, squares)
        assert refined.inertia_ == pytest.approx(squares.min(axis=1).sum())
        assert refined.score(X) == -refined.inertia_


def test_a_small_distant_group_is_found_in_large_data():
    X = blobs(300_000, 2, 5)
    X[[7, 200_000]] = 1e4
    labels = KMeans(60, random_state=0, refine=False, max_iter=1).fit_predict(X)
    assert np.flatnonzero(labels == labels[7]).tolist() == [7, 200_000]


@pytest.mark.parametrize("tol", [0, 1e-2])
def test_given_centres_give_scikit_learns_fit(tol):
    X = blobs(3000, 10)
    ours, theirs = (kind(9, init=X[:9], tol=tol).fit(X) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


def test_a_callable_start():
    def first_rows(X, n_clusters, random_state):
        return X[:n_clusters]

    model = KMeans(2, init=first_rows, refine=False).fit(column(10, 0, 1, 11))
    assert model.cluster_centers_.ravel().tolist() == [10.5, 0.5]


def test_float32_far_from_the_origin():
    X = column(20000, 20001, 20004, 20005, dtype=np.float32)
    model = KMeans(2, init=column(20000, 20005)).fit(X)
    assert model.labels_.tolist() == model.predict(X).tolist() == [0, 0, 1, 1]
    assert model.inertia_ == 1


def test_empty_clusters_are_refilled():
    model = KMeans(3, init=column(-4, 9, 11)).fit(column(0, 4, 1, 4))
    assert (len(set(model.labels_)), model.inertia_) == (3, 0)


@pytest.mark.parametrize("values", [(1, 1, 1, 7, 7), (0.1, 0.1, 0.1, 0.7, 0.7)])
@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_more_clusters_than_distinct_rows(values, init):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = KMeans(3, init=init, random_state=0).fit(column(*values))
    assert model.inertia_ == 0
    assert model.n_iter_ < 5


def test_a_cluster_for_each_row_and_a_constant_column():
    X = np.column_stack([blobs(30, 2), np.full(30, 0.1)])
    assert KMeans(30, random_state=0).fit(X).inertia_ == 0
    assert (KMeans(4, random_state=0).fit(X).cluster_centers_[:, 2] == 0.1).all()


def test_weights_count_in_the_inertia():
    assert KMeans(1).fit(column(0, 2), sample_weight=[3, 3]).inertia_ == 6


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
def test_cosine_groups_by_direction(as_input):
    X = as_input(np.array([[1.0, 0], [100, 0], [0, 1], [0, 100], [0, 0]]))
    model = KMeans(2, metric="cosine", random_state=0).fit(X)
    assert model.labels_[0] == model.labels_[1] != model.labels_[2] == model.labels_[3]
    assert model.inertia_ == 1  # the zero row is at 1 from everything
    np.testing.assert_allclose(np.sort(model.transform(X)), [[0, 1]] * 4 + [[1, 1]])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_wide_sparse_rows_are_clustered_on_fewer_columns_to_the_same_end(metric, monkeypatch):
    rng = np.random.default_rng(0)
    rare = sparse.random_array((200, 40_000), density=2e-4, rng=rng)
    X, weights = sparse.hstack([blobs(200, 3, 6), rare], "csr"), rng.random(200)
    assert spanning_axes(X, 6).shape[0] < 300
    assert KMeans(8, metric=metric, random_state=0).fit(X[:8]).inertia_ == 0
    model = KMeans(6, metric=metric, refine=False, random_state=0)
    narrow = clone(model).fit(X, sample_weight=weights)
    monkeypatch.setattr("vecinos.cluster.subspace._CELLS_WORTH_SAVING", np.inf)
    model.fit(X, sample_weight=weights)
    np.testing.assert_array_equal(narrow.labels_, model.labels_)
    np.testing.assert_allclose(narrow.cluster_centers_, model.cluster_centers_, rtol=1e-12)
    assert narrow.inertia_ == -narrow.score(X, sample_weight=weights)


def test_wide_sparse_rows_stay_sparse():
    rows = np.arange(2000)
    X = sparse.csr_array((np.ones(2000), (rows, rows % 2 * 99_999)), shape=(2000, 100_000))
    assert KMeans(2, random_state=0).fit(X).inertia_ == 0


@pytest.mark.parametrize(
    ("arguments", "X", "cause"),
    [
        ({"n_clusters": 4}, column(1, 2, 3), "n_samples=3 should be >= n_clusters=4"),
        ({"n_clusters": 1}, column(1, np.nan), "NaN at row 1, column 0"),
        ({"n_clusters": 1}, column(1e200, -1e200), "overflow"),
        ({"n_clusters": 2, "init": [[1, 2]]}, column(1, 2), "shape of the initial centers"),
        ({"n_clusters": 1, "metric": "manhattan"}, column(1, 2), "metric must be one of"),
        ({"n_clusters": 1, "metric": "cosine"}, column(0, 0), "Every row of X is zero"),
    ],
)
def test_bad_input_is_named(arguments, X, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(**arguments).fit(X)


def test_a_failed_refit_leaves_the_old_fit():
    model = KMeans(2, random_state=0).fit(column(0, 1, 10, 11))
    with pytest.raises(ValueError, match="n_samples=1"):
        model.fit(np.ones((1, 7)))
    assert model.predict(column(0, 11)).tolist() == model.labels_[[0, 3]].tolist()
    model.cluster_centers_ = np.ones((2, 3))
    for method in (model.predict, model.transform, model.score):
        with pytest.raises(ValueError, match=r"centres have shape \(2, 3\)"):
            method(column(0))


def test_a_near_tie_between_wide_centres_is_settled_for_sparse_rows():
    centers, row = np.zeros((2, 100_000)), np.zeros((1, 100_000))
    centers[0], centers[:, 0], row[0, 1] = 1e-8, [1, 1 + 1e-12], 1e-9
    model = KMeans(2, init=centers).fit(sparse.csr_array(centers))
    assert model.predict(sparse.csr_array(row)) == squared_distances(row, centers).argmin() == 1


@pytest.mark.parametrize("width", [2, 20])
@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("scale", "offset", "weight", "refusal"),
    [
        *[(scale, 1, 1, None) for scale in (1e-145, 1e-100, 1e100, 1e145)],
        *[(1, offset, 1, None) for offset in (1e15 + 0.25, 1.1e100)],
        *[(1, 1, weight, None) for weight in (1e-200, 1e200)],
        *[(scale, offset, 1, "too small") for scale in (1e-170, 1e-320) for offset in (0, 1)],
        (1e-130, 0, 1e-200, "too small"),
        (1e200, 0, 1, "too large"),
        (1e130, 0, 1e200, "too large"),
        (1, 0, 1e305, "too large"),
    ],
)
def test_every_scale_is_right_or_refused(width, as_input, scale, offset, weight, refusal):
    groups = np.arange(40) % 2
    varying = np.random.default_rng(0).random((40, width)) + 9 * groups[:, None]
    X = as_input(np.column_stack([scale * varying, np.tile([offset, -offset], (40, 1))]))
    if refusal:
        with pytest.raises(ValueError, match=refusal):
            KMeans(2, random_state=0).fit(X, sample_weight=weight)
        return
    model = KMeans(2, random_state=0).fit(X, sample_weight=weight)
    assert metrics.adjusted_rand_score(groups, model.labels_) == 1
    error = sum(20 * varying[groups == group].var(axis=0).sum() for group in (0, 1))
    assert model.inertia_ == pytest.approx(weight * scale**2 * error, rel=1e-12, abs=0)


@pytest.mark.parametrize("width", [1, 9])
def test_a_row_whose_squares_overflow_finds_its_centre(width):
    model = KMeans(2, init=[[0] * width, [1e150] * width]).fit([[0] * width, [1e150] * width])
    assert model.predict([[1e160] * width, [-1e160] * width]).tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_a_zero_row_takes_the_first_centre_under_cosine(seed):
    X = np.vstack([np.zeros(5), blobs(200, 5)])
    model = KMeans(6, metric="cosine", random_state=seed).fit(X)
    assert model.labels_[0] == model.predict(X[:1])[0] == 0


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rounding_is_not_taken_for_more_distinct_rows(metric, as_input):
    X = np.repeat(np.exp(4 * np.random.default_rng(0).standard_normal((10, 20))), 50, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 10 distinct rows"):
        model = KMeans(15, metric=metric, random_state=0).fit(as_input(X))
    assert model.inertia_ == 0
    assert model.n_iter_ < 5


def test_a_generator_seeds_it():
    X = blobs(200, 2)
    first, same, other = (
        KMeans(9, random_state=np.random.default_rng(seed)).fit_predict(X).tolist()
        for seed in (0, 0, 1)
    )
    assert first == same != other
    large = blobs(6000, 2, 3)
    assert choose_n_clusters(large, [2], random_state=np.random.default_rng(0)).best == 2
    with pytest.raises(ValueError, match="random_state cannot be used"):
        KMeans(2, random_state="0").fit(X)


def test_restarts_from_given_centres_are_not_dropped_silently():
    with pytest.warns(RuntimeWarning, match="one run, not n_init=5"):
        KMeans(2, init=column(0, 9), n_init=5).fit(column(0, 1, 9))
