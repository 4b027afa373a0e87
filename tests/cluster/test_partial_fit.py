import pickle

import numpy as np
import pytest
from scipy import sparse

import vecinos
from tests.cluster.test_kmeans import blobs, column
from tests.reference.lloyd import squared_distances
from vecinos import KMeans
from vecinos.runtime.tiers import compiling


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_each_centre_is_the_mean_of_all_the_rows_that_it_was_given(metric, as_input):
    X, weights = blobs(900, 9), np.random.default_rng(1).integers(0, 4, 900) * 0.7
    weights[300] = 1
    scale = unit if metric == "cosine" else np.asarray
    model = KMeans(7, metric=metric, tol=0, random_state=0)
    given = model.partial_fit(as_input(X[:300]), sample_weight=weights[:300]).labels_
    for start, stop in [(300, 301), (301, 500), (500, 900)]:
        batch, seen = as_input(X[start:stop]), scale(X[:stop])
        given = np.append(given, squared_distances(seen[start:], model.cluster_centers_).argmin(1))
        model.partial_fit(batch, sample_weight=weights[start:stop])
        means = np.array([np.average(seen, 0, weights[:stop] * (given == c)) for c in range(7)])
        np.testing.assert_allclose(model.cluster_centers_, scale(means), atol=1e-12)
        np.testing.assert_array_equal(model.labels_, model.predict(batch))
        assert model.inertia_ == -model.score(batch, sample_weight=weights[start:stop])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_saved_model_goes_on_with_the_same_bits_compiled_or_not(metric, tmp_path):
    X = blobs(600, 9)
    model = KMeans(5, metric=metric, random_state=0).fit(X[:200], sample_weight=0.3)
    vecinos.save(model.partial_fit(X[200:400]), tmp_path / "model")
    copies = vecinos.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = model.partial_fit(X[400:]).cluster_centers_.tobytes()
    for copy, compiled in zip(copies, (True, False), strict=True):
        with compiling(always=compiled):
            assert copy.partial_fit(X[400:]).cluster_centers_.tobytes() == expected


def test_a_record_of_the_first_release_counts_its_labels():
    state = KMeans(2, init=column(0, 9)).fit(column(0, 0, 0, 9), sample_weight=5).__getstate__()
    del state["_vecinos_state"]["fitted"]["masses"]
    model = KMeans()
    model.__setstate__(state)
    assert model.partial_fit(column(4, 11)).cluster_centers_.ravel().tolist() == [1, 10]


def test_a_centre_that_never_had_a_row_takes_the_worst_fitted():
    with pytest.warns(UserWarning, match="only 1 distinct"):
        model = KMeans(2, random_state=0).partial_fit(column(1, 1))
    assert model.partial_fit(column(4, 50)).cluster_centers_.ravel().tolist() == [2, 50]


def test_a_refused_batch_changes_nothing():
    model = KMeans(2, random_state=0).partial_fit(column(0, 1, 10))
    before = pickle.dumps(model)
    for batch, cause in [([[1, 2]], "features"), ([[np.nan]], "NaN"), ([[1e200]], "too large")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(batch)
        assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="number of clusters has changed"):
        model.set_params(n_clusters=3).partial_fit(column(1))
