import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import vecinos
from tests.distributed.data import N_ROWS, RAGGED, chunked, of_unknown_size, tied_rows
from vecinos.distributed import KMeans, points, tasks

X = tied_rows(values=5)
MASSES = np.random.default_rng(3).integers(4, size=N_ROWS) * (np.arange(N_ROWS) > 0) / 3
START = np.array([[1.0, 1, 1], [3, 1, 1], [1, 3, 3], [3, 3, 3], [90, 90, -90]])


def blobs(count, n_clusters, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-100, 100, (n_clusters, 4))
    return centres, centres[np.arange(count) * n_clusters // count] + rng.normal(size=(count, 4))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_chunks_of_no_one_and_three_rows(init):
    rows = chunked(np.array([[0], [1], [10], [11]]), (0, 1, 3))
    model = KMeans(2, init=init, random_state=0).fit(rows)
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5]
    assert model.labels_.chunks == ((0, 1, 3),)


@pytest.mark.parametrize("cut", [chunked, of_unknown_size])
@pytest.mark.parametrize("masses", [None, MASSES], ids=["plain", "weighted"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_one_start_leads_to_one_machines_clusters(metric, masses, cut):
    options = {"n_clusters": 5, "init": START, "metric": metric, "tol": 0}
    ours = KMeans(**options).fit(cut(X), sample_weight=masses)
    theirs = vecinos.KMeans(**options).fit(X, sample_weight=masses)
    assert_array_equal(ours.cluster_centers_, theirs.cluster_centers_)
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-13)
    assert ours.score(cut(X), sample_weight=masses) == pytest.approx(-theirs.inertia_, rel=1e-13)
    assert_array_equal(ours.predict(cut(X)).compute(), theirs.labels_)
    assert_array_equal(ours.transform(cut(X)).compute(), theirs.transform(X))
    assert_array_equal(ours.predict(X), theirs.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_batches_lead_to_one_machines_centres(metric):
    ours, theirs = (kind(5, init=START, metric=metric) for kind in (KMeans, vecinos.KMeans))
    for cut, batch in [(chunked, X), (of_unknown_size, X[::-1] - 1), (np.asarray, 2 * X)]:
        ours.partial_fit(cut(batch), sample_weight=MASSES)
        theirs.partial_fit(batch, sample_weight=MASSES)
        assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-13)
        assert_array_equal(ours.labels_, theirs.labels_)
        assert isinstance(ours.labels_, np.ndarray if cut is np.asarray else da.Array)
        assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-13)


def test_a_model_of_the_first_release_counts_its_labels():
    model = KMeans(2, init=[[0], [9]]).fit(da.from_array([[0], [0], [0], [9]]), sample_weight=5)
    del model._masses
    assert model.partial_fit([[4], [11]]).cluster_centers_.ravel().tolist() == [1, 10]


def test_sums_keep_their_precision_between_chunks():
    rows = da.from_array(np.array([[1e17], [3.0], [-1e17]]), chunks=1)
    assert KMeans(1, init=[[0.0]]).fit(rows).cluster_centers_.tolist() == [[1.0]]


def test_chunks_that_forget_their_state_at_every_task_give_the_same_fit(monkeypatch):
    expected = KMeans(5, random_state=0).fit(chunked(X))

    def forgetful(lane, method, chunk, *inputs, **constants):
        moved = tasks.task(lambda held: pickle.loads(pickle.dumps(held)), chunk)
        return tasks.task(method, moved, *inputs, **constants)

    monkeypatch.setattr(tasks.Lane, "task", forgetful)
    model = KMeans(5, random_state=0).fit(chunked(X))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert (model.n_iter_, model.inertia_) == (expected.n_iter_, expected.inertia_)


def test_seeding_finds_small_clusters_in_sorted_chunks_from_bounded_samples(monkeypatch):
    monkeypatch.setattr("vecinos.distributed.kmeans.seeding_size", lambda *args: 500)
    centres, rows = blobs(30_000, 12)
    rows[:5] += 1000
    sizes, drawn_rows = [], points.DaskPoints.drawn_rows

    def counted(*args):
        drawn = drawn_rows(*args)
        sizes.append(len(drawn[0]))
        return drawn

    monkeypatch.setattr(points.DaskPoints, "drawn_rows", counted)
    model = KMeans(13, refine=False, random_state=0).fit(da.from_array(rows, chunks=(4000, 4)))
    truth = np.vstack([centres, centres[0] + 1000])
    assert_allclose(np.sort(model.cluster_centers_[:, 0]), np.sort(truth[:, 0]), atol=1.5)
    assert sum(sizes) < 1000


def test_refinement_reaches_the_best_known_error_on_iris():
    from sklearn.datasets import load_iris

    model = KMeans(7, random_state=0).fit(da.from_array(load_iris().data, chunks=(40, 4)))
    assert model.inertia_ == pytest.approx(34.298230, rel=0.01)


def test_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match="2 distinct rows"):
        model = KMeans(3).fit(chunked(np.array([[1], [1], [1], [7], [7]]), (2, 3)))
    assert model.inertia_ == 0


@pytest.mark.parametrize(
    ("rows", "options", "masses", "message"),
    [
        (X, {"n_clusters": N_ROWS + 1}, None, "n_samples=300"),
        (X, {"init": START}, None, "shape of the initial centers"),
        (X, {}, np.zeros(N_ROWS), "all zero"),
        (X * 0, {"metric": "cosine"}, None, "Every row of X is zero"),
        (np.where(X == 4, np.inf, X), {}, None, "chunk.*infinity"),
    ],
)
def test_bad_input(rows, options, masses, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**options).fit(chunked(rows, RAGGED), sample_weight=masses)
