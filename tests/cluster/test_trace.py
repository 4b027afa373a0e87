"""The worked table of k-means equals Lloyd's rule worked literally, and ends as its fit does."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from tests.reference.lloyd import lloyd
from vecinos import InputError, KMeans, trace
from vecinos.cluster import kmeans
from vecinos.cluster.steps import kmeans_steps

X = np.random.default_rng(0).integers(20, size=(60, 2)).astype(float)


def steps_of(frame):
    return frame.partition_by("step", maintain_order=True)


def columns(step, prefix):
    return step.select(f"^{prefix}_.*$").to_numpy()


@pytest.mark.parametrize("start", [X[:4], [[0, 0], [1, 1], [99, 99]]], ids=["rows", "one empty"])
def test_each_step_is_the_literal_one(start):
    steps = steps_of(trace(KMeans(len(start), init=start, tol=0), X))
    assert [step["stage"][0] for step in steps] == ["start"] + ["lloyd"] * (len(steps) - 1)
    for n_moves, step in enumerate(steps):
        centres, labels = lloyd(X, start, n_moves)
        assert step.select("step", "row").rows() == [(n_moves + 1, row) for row in range(60)]
        assert step["cluster"].to_list() == labels.tolist()
        np.testing.assert_allclose(columns(step, "distance"), cdist(X, centres))
        np.testing.assert_allclose(columns(step, "center"), centres[labels])
    assert steps[-1]["cluster"].equals(steps[-2]["cluster"])
    assert not steps[-2]["cluster"].equals(steps[-3]["cluster"])


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, X),
        ({"init": "random"}, X.astype(np.float32)),
        ({"n_init": 3, "max_iter": 1, "refine": False}, X),
        ({"metric": "cosine"}, X - 9),
        ({}, sparse.random_array((20, 30_000), density=1e-3, rng=0).tocsr()),
    ],
    ids=["default", "restarts", "cut short", "cosine", "in a subspace"],
)
def test_the_last_step_is_the_one_fit_and_equals_an_ordinary_one(settings, rows, monkeypatch):
    model, runs, run = KMeans(6, random_state=1, **settings), [], kmeans.run_kmeans
    ordinary = clone(model).fit(rows)
    monkeypatch.setattr(kmeans, "run_kmeans", lambda *given: runs.append(1) or run(*given))
    last = steps_of(trace(model, rows))[-1]
    assert (len(runs), model.inertia_, "_paths" in vars(ordinary)) == (1, ordinary.inertia_, False)
    assert last["cluster"].to_list() == ordinary.labels_.tolist()
    centres = ordinary.cluster_centers_[ordinary.labels_]
    np.testing.assert_array_equal(columns(last, "center"), centres)
    np.testing.assert_array_equal(columns(last, "distance"), ordinary.transform(rows))


def test_restarts_show_the_best_run_and_then_its_refinement():
    best = KMeans(7, init="random", n_init=3, random_state=0, refine=False)
    steps = kmeans_steps(clone(best).set_params(refine=True), X)
    jump = [step.stage for step in steps].index("refinement")
    np.testing.assert_array_equal(steps[jump - 1].centers, best.fit(X).cluster_centers_)
    np.testing.assert_allclose(lloyd(X, steps[0].centers, jump - 1)[0], best.cluster_centers_)
    assert steps[-1].error < best.inertia_


def test_a_frame_names_the_centres_and_the_output_setting_stays():
    frame, model = pl.DataFrame(X, ["cluster", "b"]), KMeans(2).set_output(transform="polars")
    last = steps_of(trace(model, frame))[-1]
    assert last.columns[3:] == ["cluster", "distance_0", "distance_1", "center_cluster", "center_b"]
    assert last["cluster"].to_list() == model.labels_.tolist()
    assert isinstance(model.transform(frame), pl.DataFrame)


@pytest.mark.parametrize(
    ("shape", "limit"), [((10_001, 1), "10,000 rows"), ((10_000, 2000), "20,000,000 cells")]
)
def test_a_large_table_is_refused_before_the_fit(shape, limit):
    with pytest.raises(InputError, match=f"limit of {limit}"):
        trace(model := KMeans(), np.broadcast_to(0.0, shape))
    assert not hasattr(model, "labels_")
