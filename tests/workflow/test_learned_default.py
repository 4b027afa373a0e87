"""The learned estimators as the default of a table, and the rows behind their answers."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import vecinos
from vecinos import InputError, TableModel, evaluate


@pytest.fixture(scope="module")
def flats():
    rng = np.random.default_rng(0)
    area, zone = rng.integers(30, 150, 300), rng.choice(["north", "south", "east"], 300)
    built = [dt.date(1950, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(0, 25_000, 300)]
    price = 3.0 * area + 80 * (zone == "north") + 15 * rng.normal(size=300)
    columns = {"ref": [f"R{at}" for at in range(300)], "area": area, "zone": zone, "built": built}
    return pl.DataFrame(columns | {"price": price, "dear": np.where(price > 300, "yes", "no")})


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "LearnedNeighborsClassifier"),
        ({"class_weight": "balanced", "min_share": 0.8}, "LearnedNeighborsClassifier"),
        ({"target": "price"}, "LearnedNeighborsRegressor"),
        ({"n_neighbors": "loo"}, "KNeighborsClassifier"),
        ({"metric": "gower"}, "KNeighborsClassifier"),
        ({"weights": "uniform"}, "KNeighborsClassifier"),
        ({"scale": False}, "KNeighborsClassifier"),
        ({"max_distance": 3}, "KNeighborsClassifier"),
        ({"select": "wilson"}, "SelectedClassifier"),
    ],
    ids=str,
)
def test_any_classical_option_gives_the_classical_rule(flats, options, kind):
    model = TableModel(features=["area", "zone"], **options).fit(flats)
    assert type(model.estimator_).__name__ == kind


def test_a_learned_estimator_keeps_its_arguments_and_takes_no_distance(flats):
    given = vecinos.LearnedNeighborsClassifier(9, adjust=False)
    used = TableModel(given, features=["area"]).fit(flats).estimator_
    assert (used.n_neighbors, used.adjust) == (9, False)
    with pytest.raises(InputError, match="takes no metric"):
        TableModel(given, metric="gower").fit(flats)


@pytest.mark.parametrize(
    "options", [{}, {"n_neighbors": 4}, {"n_neighbors": 4, "metric": "l1"}], ids=str
)
def test_neighbours_are_rows_of_the_training_table(flats, options):
    table = flats.with_columns(pl.when(pl.col("area") > 40).then("price"))  # some are not learnt
    model = TableModel(target="price", id="ref", ignore="dear", **options).fit(table)
    found = model.neighbors(flats[:7].with_columns(pl.col("area") + 0.5))
    rows = table[found["index"]]
    assert found["id"].to_list() == rows["ref"].to_list()
    assert found["zone"].to_list() == rows["zone"].to_list()
    assert found["built"].dt.round("1d").dt.date().to_list() == rows["built"].to_list()
    assert_allclose(found.select("area", "price"), rows.select("area", "price"))
    assert found["query"].unique().to_list() == [*range(7)]


@pytest.mark.parametrize("target", ["price", "dear"])
def test_the_parts_of_an_answer_add_up(flats, target):
    model = TableModel(target=target, features=["area", "zone", "built"]).fit(flats[:250])
    found, new = model.neighbors(flats[250:]), flats[250:]
    vote = pl.col("price") if target == "price" else pl.col("dear") == pl.col("prediction")
    rest = pl.sum_horizontal("^adjustment_.*$", "prior")
    totals = found.group_by("query", maintain_order=True).agg(
        total=(pl.col("share") * (vote + rest)).sum()
    )
    expected = model.predict(new) if target == "price" else model.predict_proba(new).max(axis=1)
    assert_allclose(totals["total"], expected)
    assert_allclose(model.explain(new).select(pl.col("vote") + rest).to_series(), expected)


def test_ranges_importance_and_the_report(flats, tmp_path):
    features = ["area", "zone", "built"]
    found = evaluate(
        TableModel(target="price", features=features), flats, cv=3, ranges=True, importance=True
    )
    facts = found.to_dict()
    assert 0.82 < facts["coverage"] < 0.97
    assert [*sorted(facts["importance"], key=facts["importance"].get, reverse=True)] == features
    assert found.model.predict_interval(flats[:3]).columns == ["low", "high"]
    evaluate(TableModel(features=features), flats[:80], cv=2).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Learnt weights" in page
    assert "Calibration" in page


def test_a_saved_model_answers_and_explains_alike(flats, tmp_path):
    model = TableModel(target="price", id="ref", ignore="dear").fit(flats[:250])
    vecinos.save(model, tmp_path / "model")
    loaded = vecinos.load(tmp_path / "model")
    assert loaded.neighbors(flats[250:]).equals(model.neighbors(flats[250:]))
    assert loaded.predict_interval(flats[250:]).equals(model.predict_interval(flats[250:]))
