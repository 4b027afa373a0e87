"""`TableModel` in scikit-learn's hands, and on tables that are no files or frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    PredefinedSplit,
    RepeatedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)

import vecinos
from vecinos import (
    Evaluation,
    InputError,
    KMeans,
    LearnedNeighborsClassifier,
    LearnedNeighborsRegressor,
    TableModel,
    evaluate,
)
from vecinos.cli.demo import PENGUINS

pytestmark = pytest.mark.filterwarnings("ignore:.*every feature missing")


@pytest.fixture(scope="module")
def penguins():
    table = pd.read_csv(PENGUINS).dropna().drop(columns=["year", "island"])
    return table.rename(columns={"class": "species"}).reset_index(drop=True)


@pytest.fixture
def birds(penguins):
    return penguins.drop(columns="species"), penguins["species"]


def test_y_is_as_a_target_column(penguins, birds):
    X, y = birds
    same = TableModel(target="species").fit(penguins[::2])
    shares, accuracy = same.predict_proba(X).tolist(), np.mean(same.predict(X) == y)
    assert same.score(penguins) == accuracy
    for as_given in pd.Series, np.asarray, list, pd.DataFrame:
        model = TableModel().fit(X[::2], as_given(y[::2]))
        assert (model.predict_proba(X).tolist(), model.score(X, as_given(y))) == (shares, accuracy)


def test_the_column_that_y_comes_from_is_no_feature(penguins):
    assert "species" not in TableModel().fit(penguins, penguins["species"]).features_
    next_mass = penguins["body_mass_g"].shift(-1)
    assert "body_mass_g" in TableModel().fit(penguins, next_mass).features_


def test_y_has_a_value_for_each_row(birds):
    with pytest.raises(InputError, match="y has 2 values, but the frame has 333 rows"):
        TableModel().fit(birds[0], ["a", "b"])


def test_cross_val_score_agrees_with_evaluate(penguins, birds):
    folds = StratifiedKFold(3)
    evaluation = evaluate(TableModel(target="species"), penguins, cv=folds)
    assert isinstance(evaluation, Evaluation)
    scores = cross_val_score(TableModel(), *birds, cv=3)
    assert scores.mean() == pytest.approx(evaluation.to_dict()["accuracy"])


def test_a_grid_search_and_a_calibration(birds):
    grid = {"n_neighbors": [3, 200]}
    search = GridSearchCV(TableModel(), grid, scoring="roc_auc_ovr", cv=3).fit(*birds)
    assert search.best_params_ == {"n_neighbors": 3}
    calibrated = CalibratedClassifierCV(TableModel(n_neighbors=3), cv=3).fit(*birds)
    assert calibrated.score(*birds) > 0.98


def test_a_matrix():
    X = np.random.default_rng(0).normal(size=(90, 2))
    assert cross_val_score(TableModel(), X, X[:, 0] > 0, cv=3).min() > 0.8
    assert cross_val_score(TableModel(), X, X.sum(axis=1), cv=3, scoring="r2").min() > 0.8


def test_records_and_columns_as_dicts(birds):
    X, y = birds
    model, some = TableModel().fit(X.to_dict("list"), y), X[::40]
    expected = TableModel().fit(X, y).predict(some).tolist()
    assert model.predict(some.to_dict("records")).tolist() == expected
    assert [model.predict(record).item() for record in some.to_dict("records")] == expected


@pytest.mark.parametrize(
    ("values", "regresses"),
    [
        (np.linspace(0, 1, 60), True),
        (3000 + 25 * np.arange(60) % 1100, True),
        (np.arange(60) % 3, False),
        (np.arange(60) % 4 / 2, False),
        (np.arange(60) % 30, False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*each taken as a class")
def test_the_target_tells_the_task(values, regresses):
    model = TableModel().fit({"x": np.sqrt(np.arange(60))}, values)
    assert (is_regressor(model), is_classifier(model)) == (regresses, not regresses)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("classify", TableModel(LearnedNeighborsClassifier(), target="species")),
        ("regress", TableModel(LearnedNeighborsRegressor(), target="body_mass_g")),
        ("select", TableModel(["wilson", "hart"], target="species")),
        ("cluster", TableModel(KMeans(), n_clusters="auto", target="species")),
    ],
)
def test_a_task_has_its_usual_estimator(penguins, task, model):
    table = penguins.drop(columns="sex")[::4]
    named = TableModel(task=task, target=model.target)
    assert named.fit(table).predict(table).tolist() == model.fit(table).predict(table).tolist()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (TableModel(task="guess"), "none of"),
        (TableModel(KMeans(), task="regress"), "would cluster"),
    ],
)
def test_a_task_that_cannot_be(penguins, model, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(penguins)


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(3), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)]
)
def test_a_splitter_may_skip_or_repeat_rows(penguins, cv):
    table, model = penguins.sample(frac=1, random_state=0), TableModel(target="body_mass_g")
    evaluation, first, errors = evaluate(model, table, cv=cv), {}, []
    for train, test in cv.split(table):
        predicted = model.fit(table.iloc[train]).predict(table.iloc[test])
        first = dict(zip(test, predicted, strict=True)) | first
        errors += [*abs(predicted - table["body_mass_g"].iloc[test])]
    assert evaluation.to_dict()["mae"] == pytest.approx(np.mean(errors))
    assert evaluation.predictions[[*first]] == pytest.approx([*first.values()])


def test_splits_made_beforehand_count_the_unlabelled_rows():
    table = {"x": [9.0, 0.1, 1.5, 5.2, 0.3, 1.2], "y": [None, "a", "b", "b", "a", "a"]}
    split = PredefinedSplit([-1, -1, -1, -1, 0, 0])
    facts = evaluate(TableModel(n_neighbors=1), table, cv=split).to_dict()
    assert (facts["scored"], facts["accuracy"]) == (2, 0.5)


def test_a_splitter_of_groups_needs_them(penguins):
    with pytest.raises(InputError, match="see group="):
        evaluate(TableModel(target="species"), penguins, cv=GroupKFold(2))
    by_sex = evaluate(TableModel(target="species", group="sex"), penguins, cv=GroupKFold(2))
    assert by_sex.to_dict()["folds"] == 2


@pytest.mark.parametrize(
    "estimator",
    [
        vecinos.KNeighborsClassifier(),
        vecinos.KNeighborsClassifier(4, algorithm="brute", leaf_size=7, tie_break="first"),
        vecinos.KNeighborsRegressor(),
        vecinos.KMeans(3, algorithm="elkan", random_state=4),
    ],
    ids=repr,
)
def test_every_argument_of_an_estimator_holds_even_at_its_default(estimator):
    rng = np.random.default_rng(0)
    x, codes = rng.integers(0, 4, 60), rng.integers(0, 3, 60)  # with many ties
    table = pl.DataFrame({"x": x, "kind": np.array([*"abc"])[codes], "y": rng.integers(0, 3, 60)})
    model = TableModel(estimator, target="y", keep="x").fit(table)
    used, given = model.estimator_.get_params(), estimator.get_params()
    assert used.pop("metric") == "euclidean"
    seed = given["random_state"] or 0 if "random_state" in given else None
    assert used.pop("random_state", None) == seed
    assert used == {name: given[name] for name in used}


def test_a_given_estimator_weighs_documents_as_it_says():
    texts = pl.DataFrame(
        {"text": ["lost card", "stolen card", "new pin", "old pin"], "y": [*"aabb"]}
    )
    given = TableModel(vecinos.KNeighborsClassifier(3), text="text").fit(texts).estimator_
    usual = TableModel(n_neighbors=3, text="text").fit(texts).estimator_
    assert (given.weights, usual.weights) == ("uniform", "dudani")


def test_a_task_and_an_option_of_k_means_need_no_estimator():
    table = pl.DataFrame({"kg": [1.0, 2, 10, 11], "cm": [5.0, 6, 50, 52]})
    model = TableModel(task="cluster", init=[[11, 52], [1, 5]], max_iter=3).fit(table)
    assert model.predict(table).tolist() == [1, 1, 0, 0]
    with pytest.raises(vecinos.InputError, match="takes no max_iter"):
        TableModel(task="regress", max_iter=3).fit(table)
