import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import cohen_kappa_score, recall_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedGroupKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from tests.selection.sets import case, column
from vecinos import (
    HartCondensing,
    KNeighborsClassifier,
    ReducedNN,
    RejectEditing,
    SelectedClassifier,
    WilsonEditing,
    compare_selectors,
)

X, y = case("smooth", 0, n=200)[:2]


@pytest.mark.filterwarnings("ignore:.*keeps? no row")
def test_passes_scikit_learns_checks():
    check_estimator(SelectedClassifier([WilsonEditing(), HartCondensing()]), on_skip=None)


def test_a_chain_applies_each_selector_to_what_the_last_kept():
    model = SelectedClassifier([WilsonEditing(), HartCondensing()]).fit(X, y)
    rows, labels = HartCondensing().fit_resample(*WilsonEditing().fit_resample(X, y))
    np.testing.assert_array_equal(X[model.sample_indices_], rows)
    np.testing.assert_array_equal(model.predict(X), labels[cdist(X, rows).argmin(axis=1)])


@pytest.mark.parametrize(
    "distance",
    [
        {"metric": "gower"},
        {"metric": "hvdm"},
        {"metric": "seuclidean"},
        {"metric": "mahalanobis"},
        {"feature_weights": "mutual_info"},
        {"feature_weights": [1, 9], "p": 1},
    ],
    ids=str,
)
def test_a_consistent_set_stays_consistent_under_a_learnt_distance(distance):
    skewed = X ** [1, 6]
    assert SelectedClassifier(ReducedNN(**distance)).fit(skewed, y).score(skewed, y) == 1
    spelt_out = SelectedClassifier(ReducedNN(**distance), KNeighborsClassifier(1, **distance))
    assert spelt_out.fit(skewed, y).score(skewed, y) == 1


def test_a_classifier_with_another_distance_keeps_it():
    model = SelectedClassifier(WilsonEditing(metric="gower"), KNeighborsClassifier(metric="cosine"))
    assert model.fit(X, y).classifier_.metric == "cosine"


def test_precomputed_distances_cross_validate_like_their_rows():
    def predictions(table, **distance):
        chain = [WilsonEditing(**distance), HartCondensing(**distance)]
        return cross_val_predict(SelectedClassifier(chain), table, y)

    np.testing.assert_array_equal(predictions(cdist(X, X), metric="precomputed"), predictions(X))


def test_works_in_pipelines_and_searches():
    pipeline = make_pipeline(StandardScaler(), SelectedClassifier(WilsonEditing()))
    grid = {"selectedclassifier__selector__n_neighbors": [1, 5]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="roc_auc_ovr").fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_score_ > 0.8


def test_a_lost_class_keeps_its_column_of_probabilities():
    with pytest.warns(UserWarning, match="no row of class 'b'"):
        model = SelectedClassifier(WilsonEditing()).fit(
            column([0, 1, 2, 3, 9, 10, 11]), list("abaaccc")
        )
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict_proba([[1], [9]]).tolist() == [[1, 0, 0], [0, 0, 1]]


def test_marked_rows_make_the_classifier_abstain():
    values, labels = column(range(18)), list("aaaaaabababa" + "b" * 6)
    model = SelectedClassifier([RejectEditing(4, rejected="mark"), HartCondensing()]).fit(
        values, labels
    )
    assert model.predict([[0], [8], [17]]).tolist() == ["a", "rejected", "b"]
    assert model.classes_[model.predict_proba([[8]]).argmax()] == "rejected"


def test_all_kept_rows_vote_where_they_are_fewer_than_k():
    model = SelectedClassifier(HartCondensing(), KNeighborsClassifier(3))
    with pytest.warns(UserWarning, match="kept 2 rows, fewer than n_neighbors=3"):
        model.fit([[0], [1], [2], [10], [11], [12]], list("aaabbb"))
    assert model.predict([[1], [11]]).tolist() == ["a", "b"]
    assert model.classifier.n_neighbors == 3


def test_any_classifier_will_do():
    model = SelectedClassifier(WilsonEditing(), LinearSVC()).fit(X, y)
    expected = LinearSVC().fit(*WilsonEditing().fit_resample(X, y)).predict(X)
    np.testing.assert_array_equal(model.predict(X), expected)
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("selector", [[], "wilson", WilsonEditing, [WilsonEditing(), None]])
def test_what_is_not_a_selector_is_refused(selector):
    with pytest.raises(ValueError, match="must be a selector"):
        SelectedClassifier(selector).fit(X, y)


def test_comparison_agrees_with_scikit_learns_figures_on_the_same_folds():
    chain, folds = [WilsonEditing(), HartCondensing()], KFold(4, shuffle=True, random_state=0)
    everything, chained = compare_selectors(X, y, [None, chain], cv=folds)
    plain = cross_val_score(KNeighborsClassifier(1), X, y, cv=folds).mean()
    assert (everything.name, everything.kept) == ("all rows", 1)
    assert everything.accuracy == pytest.approx(plain)

    model = SelectedClassifier(chain)
    predicted = cross_val_predict(model, X, y, cv=folds)
    sizes = [len(model.fit(X[train], y[train]).sample_indices_) for train, _ in folds.split(X)]
    assert chained.name == "WilsonEditing + HartCondensing"
    assert chained[1:5] == pytest.approx(
        (
            np.mean(predicted == y),
            cohen_kappa_score(y, predicted),
            recall_score(y, predicted, average=None).min(),
            np.mean(sizes) / 150,
        )
    )


def test_groups_stay_in_one_fold():
    copies, labels, groups = np.tile(X, (2, 1)), np.tile(y, 2), np.tile(np.arange(200), 2)
    (score,) = compare_selectors(copies, labels, [None], cv=4, groups=groups)
    folds = list(StratifiedGroupKFold(4).split(copies, labels, groups))
    predicted = cross_val_predict(KNeighborsClassifier(1), copies, labels, cv=folds)
    assert score.accuracy == pytest.approx(np.mean(predicted == labels))
    assert score.accuracy < compare_selectors(copies, labels, [None], cv=4)[0].accuracy


def test_keeping_all_rows_uses_the_selectors_distance():
    selectors = {"none": None, "hart": HartCondensing(metric="precomputed")}
    measured = compare_selectors(cdist(X, X), y, selectors, cv=3)
    plain = compare_selectors(X, y, {"none": None, "hart": HartCondensing()}, cv=3)
    assert [score[:5] for score in measured] == [score[:5] for score in plain]


def test_the_default_comparison_makes_a_table_and_repeated_names_are_numbered():
    table = pd.DataFrame(compare_selectors(X, y, cv=2))
    assert list(table) == ["name", "accuracy", "kappa", "worst_recall", "kept", "seconds"]
    assert len(table) == 10
    assert table.accuracy.min() > 0.5
    scores = compare_selectors(X, y, [WilsonEditing(1), WilsonEditing(3)], cv=2)
    assert [score.name for score in scores] == ["WilsonEditing", "WilsonEditing (2)"]


def test_numbers_held_as_objects_are_compared():
    X, y = [[x] for x in range(20)], np.repeat([0, 1], 10)
    plain, held = (
        compare_selectors(X, labels, [None], cv=2)[0] for labels in (y, y.astype(object))
    )
    assert plain[:5] == held[:5]
