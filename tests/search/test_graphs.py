"""The graph transformers and functions, alone and beneath scikit-learn's users of a graph."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import vecinos
from tests.storage.examples import mixed
from vecinos import KNeighborsTransformer, RadiusNeighborsTransformer

X, BLOB = make_blobs(120, centers=[[0, 0, 0], [0, 5, 0], [5, 0, 0]], random_state=0)
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")


@parametrize_with_checks([KNeighborsTransformer(), RadiusNeighborsTransformer()])
def test_contract(estimator, check):
    check(estimator)


def assert_same_graph(ours, other):
    assert (type(ours), ours.shape) == (type(other), other.shape)
    assert_array_equal(ours.indptr, other.indptr)
    assert_array_equal(ours.indices, other.indices)
    assert_allclose(ours.data, other.data)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_transformers_agree_with_their_namesakes(name, mode):
    ours, other = getattr(vecinos, name)(mode=mode), getattr(theirs, name)(mode=mode)
    graphs = [(each.fit_transform(X), each.transform(X[:9] + 0.3)) for each in (ours, other)]
    for pair in zip(*graphs, strict=True):
        assert_same_graph(*(g if mode == "distance" else g.sorted_indices() for g in pair))
    assert_array_equal(ours.get_feature_names_out(), other.get_feature_names_out())
    assert other.get_params().items() <= ours.get_params().items()


@pytest.mark.parametrize("include_self", [True, False, "auto"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("name", ["kneighbors_graph", "radius_neighbors_graph"])
def test_functions_agree_with_their_namesakes(name, mode, include_self):
    options = {"mode": mode, "include_self": include_self, "p": 1}
    expected = getattr(theirs, name)(X, 2, **options).sorted_indices()
    for rows in X, vecinos.NearestNeighbors(p=1).fit(X), theirs.NearestNeighbors(p=1).fit(X):
        assert_same_graph(getattr(vecinos, name)(rows, 2, **options).sorted_indices(), expected)


def test_an_estimator_with_another_metric_is_refused():
    with pytest.raises(ValueError, match="Got 2 for p, while the estimator has 1"):
        vecinos.kneighbors_graph(vecinos.NearestNeighbors(p=1).fit(X), 2)


def test_labels_reach_a_metric_that_needs_them():
    table, y = mixed()
    expected = vecinos.NearestNeighbors(metric="hvdm").fit(table, y)
    graph = KNeighborsTransformer(metric="hvdm").fit_transform(table, y)
    assert_same_graph(graph, expected.kneighbors_graph(table, 6, "distance"))


def test_tsne():
    tsne = TSNE(metric="precomputed", perplexity=10, init="random", max_iter=300, random_state=0)
    embedding = make_pipeline(KNeighborsTransformer(n_neighbors=31), tsne).fit_transform(X)
    assert trustworthiness(X, embedding) > 0.9


def test_isomap():
    isomap = Isomap(n_neighbors=45, metric="precomputed", eigen_solver="dense")
    ours = make_pipeline(KNeighborsTransformer(n_neighbors=45), isomap)
    plain = Isomap(n_neighbors=45, eigen_solver="dense")
    assert_allclose(ours.fit_transform(X), plain.fit_transform(X), atol=1e-9)
    assert_allclose(ours.transform(X[:9] + 0.3), plain.transform(X[:9] + 0.3), atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.EfficiencyWarning")  # DBSCAN reorders it
def test_dbscan():
    ours = make_pipeline(RadiusNeighborsTransformer(radius=1.2), DBSCAN(1.2, metric="precomputed"))
    assert_array_equal(ours.fit_predict(X), DBSCAN(1.2).fit_predict(X))


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_spectral_clustering():
    spectral = SpectralClustering(3, affinity="precomputed_nearest_neighbors", random_state=0)
    labels = make_pipeline(KNeighborsTransformer(n_neighbors=10), spectral).fit_predict(X)
    assert adjusted_rand_score(labels, BLOB) > 0.9
