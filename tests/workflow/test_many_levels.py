"""A category with thousands of levels costs memory by the row, and changes no answer."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

from vecinos import KMeans, KNeighborsRegressor, TableIndex, TableModel, evaluate, load, save
from vecinos.encoding import vectors

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def sales(n_rows, n_levels):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n_rows) + 9 * (np.arange(n_rows) % 2)
    shops = {name: [f"s{at}" for at in rng.integers(n_levels, size=n_rows)] for name in "ab"}
    return pl.DataFrame({"x": x, "z": rng.normal(size=n_rows)} | shops | {"y": x.round() % 2})


def predictions(estimator=None, **options):
    options = {"target": "y", "keep": ["a", "b"]} | options
    return lambda table: TableModel(estimator, **options).fit(table).predict(table[:200])


def matches(table):
    index = TableIndex(ignore="y", keep=["a", "b"], metric="euclidean").fit(table)
    return index.search(table[:20], n=3)["distance"].to_numpy()


JOBS = {
    "cluster": predictions(KMeans(2, refine=False)),
    "cosine clusters": predictions(KMeans(2, refine=False), metric="cosine"),
    "classify": predictions(scale=False, n_neighbors=[3, 5]),
    "regress": predictions(KNeighborsRegressor(3), metric="manhattan"),
    "select": predictions(select="wilson,hart", metric="euclidean"),
    "prototypes": predictions(rule="minimum_distance", metric="euclidean"),
    "weights": predictions(metric="cosine", feature_weights={"a": 2}, n_neighbors=3),
    "search": matches,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_the_answers_are_those_of_dense_columns(job, monkeypatch):
    monkeypatch.setattr(vectors, "_MOST_DENSE_PLACES", 20)
    found = job(sales(300, 40))
    monkeypatch.undo()
    assert found == pytest.approx(job(sales(300, 40)))


@pytest.mark.parametrize("name", ["cluster", "classify", "search"])
def test_memory_is_far_below_rows_times_levels(name):
    JOBS[name](sales(1000, 400))  # compiles
    table = sales(6000, 2000)
    tracemalloc.start()
    try:
        JOBS[name](table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6000 * 4000 * 8 / 4


def test_a_wide_model_chooses_its_clusters_reports_and_is_saved(tmp_path):
    table = sales(1200, 400)
    found = evaluate(TableModel(KMeans(), n_clusters=[2, 3], ignore="y"), table)
    found.to_html(tmp_path / "page.html")
    save(found.model, tmp_path / "model")
    assert load(tmp_path / "model").predict(table).tolist() == found.predictions.tolist()
