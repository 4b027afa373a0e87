import datetime
import pickle
import threading
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import vecinos
from vecinos import (
    HartCondensing,
    KMeans,
    KNeighborsClassifier,
    KNeighborsRegressor,
    RejectEditing,
    SelectedClassifier,
    TableModel,
    WilsonEditing,
    evaluate,
)
from vecinos.runtime.errors import InputError

X = [0.5, 1.5, 2.5, 10.5, 11.5, 12.5]
NEW = pl.DataFrame({"x": [1, 12, 99]})


def labelled(low, high, frame=pl.DataFrame):
    return frame({"x": X, "y": [low] * 3 + [high] * 3})


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    "labels", [(10, 2), (True, False), (0.5, 2.0), ("10", "2"), (2**60 + 1, 7)]
)
def test_labels_keep_their_type(frame, labels, tmp_path):
    model = TableModel(n_neighbors=1).fit(labelled(*labels, frame))
    vecinos.save(model, tmp_path / "m")
    for copy in model, vecinos.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        found = copy.predict(NEW[:2]).tolist()
        assert (found, [*map(type, found)]) == ([*labels], [*map(type, labels)])
        assert copy.classes_.tolist() == sorted(labels)
        assert copy.classes_[copy.predict_proba(NEW[:2]).argmax(axis=1)].tolist() == [*labels]
    assert evaluate(model, labelled(*labels, frame), cv=3).predictions.tolist()[2:4] == [*labels]


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [((1, 2), None, -1), ((1, 2), 0, 0), ((-1, 1), None, "rejected")],
)
def test_a_rejection_beside_numbers(labels, given, expected):
    model = TableModel(max_distance=1, reject_label=given).fit(labelled(*labels))
    assert model.predict(NEW).tolist() == [*labels, expected]


def test_a_selectors_own_reject_label_keeps_its_type():
    table = pl.DataFrame({"x": [0, 1, 2, 5, 6, 9, 10, 11], "y": [1, 1, 1, 1, 2, 2, 2, 2]})
    marking = RejectEditing(2, min_votes=2, rejected="mark", reject_label=0)
    model = TableModel(marking).fit(table)
    assert model.predict(pl.DataFrame({"x": [0, 5, 11]})).tolist() == [1, 0, 2]
    assert model.classes_.tolist() == [0, 1, 2]


def test_relabelled_rows_keep_their_type():
    table = pl.DataFrame({"x": [0.5, 1, 2, 3, 4, 10, 11, 12], "y": [c == "b" for c in "aabaabbb"]})
    kept = evaluate(TableModel("relabel", n_neighbors=3), table, cv=0).to_frame("kept")
    assert kept["y"].to_list() == [False] * 5 + [True] * 3


def test_a_number_that_names_a_column_is_no_position():
    table = pd.DataFrame([[1.5, 2.5, 7.5, "a"], [2.5, 9.5, 3.5, "b"]])
    assert TableModel(target=3, ignore=1).fit(table).features_ == ["0", "2"]


def test_arguments_name_classes_in_the_frames_type():
    table = labelled(True, False)
    assert TableModel(n_neighbors=6, class_weight={True: 9}).fit(table).predict(NEW).all()
    assert evaluate(HartCondensing(protect=[True]), table, cv=0).to_dict()["kept_by_class"] == [
        1,
        3,
    ]


def test_an_estimators_settings_hold(penguins):
    given = KNeighborsClassifier(weights="rank")
    model = TableModel(given).fit(penguins)
    fitted = model.estimator_
    assert (fitted.n_neighbors, fitted.weights, fitted.metric) == (5, "rank", "euclidean")
    assert not hasattr(given, "n_features_in_")
    assert any("n_neighbors='loo'" in note for note in model.notes_)
    assert TableModel(KNeighborsRegressor(p=1), target="year").fit(penguins).estimator_.p == 1
    assert TableModel(KMeans(), target="class").fit(penguins).estimator_.n_clusters == 8
    codes = TableModel(KNeighborsClassifier(categorical_features=["year"])).fit(penguins)
    assert codes.estimator_.n_features_in_ == 3 + 4 + 2 + 3  # islands, sizes, sexes and years


def test_a_function_measures_the_standardised_rows(blobs):
    ours = TableModel(metric=lambda a, b: np.abs(a - b).sum(), n_neighbors=3).fit("train.csv")
    named = TableModel(metric="manhattan", n_neighbors=3).fit("train.csv")
    assert ours.predict("new.csv").tolist() == named.predict("new.csv").tolist()


def test_scikit_learn_can_clone_and_tune_it(penguins):
    model = TableModel(KNeighborsClassifier(), ignore=["year"])
    assert clone(model).get_params()["estimator__n_neighbors"] == 5
    shuffled = penguins.sample(fraction=1, shuffle=True, seed=0).to_pandas()
    search = GridSearchCV(model, {"estimator__n_neighbors": [3, 170]}, cv=2).fit(shuffled)
    assert search.best_params_ == {"estimator__n_neighbors": 3}


def test_a_failed_fit_and_an_evaluation_leave_the_model_as_it_was():
    model = TableModel(target="y")
    evaluate(model, labelled(1, 2))
    with pytest.raises(NotFittedError):
        model.predict(NEW)
    model.fit(labelled(1, 2))
    with pytest.raises(InputError, match="only one class"):
        model.fit(labelled("a", "a"))
    assert model.predict(NEW).tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (TableModel(LogisticRegression()), "one of vecinos'"),
        (TableModel(KNeighborsRegressor(), target="x", min_share=0.5), "takes no min_share"),
        (TableModel(KNeighborsRegressor()), r"estimator=KNeighborsClassifier\(\)"),
        (TableModel(KMeans(2), group="y"), "takes no group"),
        (TableModel(KMeans(2), select="hart"), "select does not go with a KMeans"),
        (TableModel(KMeans(2, init=[[0], [9], [5]]), target="y"), "n_clusters=3"),
        (TableModel(n_clusters=3), "takes no n_clusters"),
        (TableModel(WilsonEditing(), weights="rank"), "selection takes no weights"),
        (TableModel(n_neighbors=2.5), "whole number"),
        (TableModel(feature_weights={"z": 1}), "none of 'x'"),
        (TableModel(features=[]), "features is empty"),
        (TableModel(scale="no"), "True or False"),
        (TableModel(select=[KMeans()]), "not a selector"),
        (TableModel(SelectedClassifier(WilsonEditing(p=1), KNeighborsClassifier(p=3))), "differ"),
    ],
)
def test_a_refusal_names_arguments_and_no_flag(model, cause):
    with pytest.raises(InputError, match=cause) as raised:
        model.fit(labelled("a", "b"))
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"cv": "ten"}, "takes a number of folds"), ({"random_state": -1}, "whole number")],
)
def test_evaluate_names_a_bad_argument(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(TableModel(random_state=1), labelled("a", "b"), **arguments)


def test_no_seed_is_the_seed_0(customers):
    model = TableModel(n_neighbors=1, target="plan")
    first, second = (evaluate(model, customers, cv=2, random_state=seed) for seed in (0, None))
    assert first.predictions.tolist() == second.predictions.tolist()


def test_a_series_of_weights_is_read_by_its_names(customers):
    def weights(series):
        model = TableModel(target="plan", features=["age", "fee"], feature_weights=series)
        return model.set_params(n_neighbors=1).fit(customers).estimator_.feature_weights_.tolist()

    assert weights(pd.Series({"fee": 3, "age": 1})) == weights(pd.Series([1, 3])) == [1, 3]


def test_one_long_label_in_new_rows_does_not_widen_them_all():
    new = pl.DataFrame({"x": [1] * 1000, "y": ["a"] * 999 + ["a" * 20_000]})
    model = TableModel(n_neighbors=1).fit(labelled("a", "b"))
    model.predict(new)
    tracemalloc.start()
    with pytest.warns(UserWarning, match="learnt no class"):
        accuracy = model.score(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy == 0.999
    assert peak < 1000 * 20_000


def test_an_evaluation_keeps_no_warning_of_another_thread():
    other = threading.Thread(target=warnings.warn, args=["from elsewhere"])

    def metric(a, b):
        if other.ident is None:
            other.start()
            other.join()
        return abs(a - b).sum()

    with pytest.warns(UserWarning, match="from elsewhere"):
        found = evaluate(TableModel(metric=metric, n_jobs=1), labelled("a", "b"), cv=2)
    assert "from elsewhere" not in found.notes


def test_a_notebook_shows_users_text_as_text(capsys):
    table = labelled("<script>a", "b").rename({"x": "<b>x"})
    evaluation = evaluate(TableModel(features="<b>x"), table)
    for shown in evaluation, evaluation.model, TableModel(target="<b>x"):
        html = shown._repr_html_()
        assert ("&lt;b&gt;x" in html, "<b>" in html, "<script" in html) == (True, False, False)
    assert evaluation.model._repr_mimebundle_()["text/html"] == evaluation.model._repr_html_()
    assert capsys.readouterr() == ("", "")


def test_a_warning_is_raised_and_kept():
    with pytest.warns(UserWarning, match="give the answer away"):
        model = TableModel().fit(labelled("a", "b").rename({"x": "prediction"}))
    assert any("give the answer away" in note for note in model.notes_)


def test_a_report_has_the_estimators_warnings_once(tmp_path):
    table = pl.DataFrame({"x": [*np.arange(20) / 2, 3.1, 7.1], "y": [*"a" * 20, *"bb"]})
    with pytest.warns(UserWarning, match="keeps no row"):
        evaluate(TableModel(select="wilson"), table, cv=2).to_html(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("keeps no row") == 1


@pytest.mark.parametrize("weights", [None, "mutual_info"])
def test_a_report_says_when_leave_one_out_is_no_test(blobs, weights):
    model = TableModel(task="regress", target="x", n_neighbors=3, feature_weights=weights)
    evaluate(model, "train.csv", cv=0).to_html("r.html")
    assert ("Neither curve is a test score" in Path("r.html").read_text()) == bool(weights)


def test_explaining_takes_no_memory_for_each_query_and_class():
    table = pl.DataFrame({"x": np.arange(10_000) / 3, "y": [f"c{at // 2}" for at in range(10_000)]})
    model = TableModel(n_neighbors=2).fit(table)
    model.explain(table[:4000])
    tracemalloc.start()
    frame = model.explain(table[:4000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(frame) == 4000
    assert peak < 4000 * 5000 * 8 / 20


def test_dates_and_pandas_categories_keep_their_type(tmp_path):
    days = [datetime.date(2024, 1, 31), datetime.date(2023, 5, 1)]
    vecinos.save(TableModel().fit(labelled(*days)), tmp_path / "m")
    assert vecinos.load(tmp_path / "m").predict(NEW[:2]).tolist() == days
    coded = labelled(10, 2, pd.DataFrame).astype({"y": "category"})
    assert TableModel().fit(coded).predict(NEW[:2]).tolist() == [10, 2]
