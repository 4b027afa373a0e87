import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.reference.rules import classify
from vecinos import KNeighborsClassifier
from vecinos.neighbors import neighborhoods, source
from vecinos.search import index

pytestmark = pytest.mark.filterwarnings("ignore:min_share may reject")


class Decay:
    """A callable weight. Unlike a function's, its name is the same in every test process."""

    def __call__(self, distances):
        return np.exp(-distances)

    def __repr__(self):
        return "Decay()"


RULES = [
    {},
    {"weights": "distance"},
    {"weights": "inverse_square", "class_weight": "balanced"},
    {"weights": "rank"},
    {"weights": "dudani"},
    {"weights": [5, 3, 3, 0]},
    {"weights": Decay()},
    {"tie_break": "nearest"},
    {"tie_break": "rarest"},
    {"tie_break": "first"},
    {"class_weight": {10: 0, 30: 2}},
    {"rule": "mean_distance"},
    {"rule": "mean_distance", "class_weight": {20: 1.5}, "tie_break": "rarest", "min_votes": 2},
    {"min_votes": 3},
    {"min_votes": "majority", "weights": "distance"},
    {"min_margin": 2},
    {"min_margin": 1, "weights": "rank"},
    {"min_share": 0.75},
    {"max_distance": 1},
]
BY_CLASS = [
    {"rule": "class_mean_distance"},
    {"rule": "class_mean_distance", "n_neighbors": 1, "tie_break": "rarest"},
    {"rule": "class_mean_distance", "n_neighbors": 31, "min_share": 0.3, "max_distance": 1},
]


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "options", [*RULES, *({**rule, "include_ties": True} for rule in RULES), *BY_CLASS], ids=str
)
def test_rules_equal_their_definitions(grid, options, weighted):
    options = {"n_neighbors": 4, **options}
    row_weights = grid.row_weights if weighted else None
    model = KNeighborsClassifier(**options).fit(grid.X, grid.y, row_weights)
    for X, distances, allowed in [
        (grid.queries, grid.to_rows, [True] * len(grid.queries)),
        (None, grid.between, grid.others),
    ]:
        expected = [
            classify(d, grid.y, allowed=mask, sample_weight=row_weights, **options)
            for d, mask in zip(distances, allowed, strict=True)
        ]
        predicted, shares = model.predict(X), model.predict_proba(X)
        assert predicted.tolist() == [label for label, _ in expected]
        assert_allclose(shares, [share for _, share in expected], atol=1e-13)
        answered = predicted != -1
        assert_array_equal(model.classes_[shares.argmax(axis=1)][answered], predicted[answered])


def test_a_tie_goes_to_the_nearer_class_and_is_the_argmax():
    model = KNeighborsClassifier(2).fit(column(1, 5), ["z", "a"])
    assert model.predict([[0]]) == ["z"]
    assert model.predict_proba([[0]]).tolist() == [[0.5, np.nextafter(0.5, 1)]]


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_tied_rows_all_vote(order):
    X, y = column(-1, 1)[order], np.array(["a", "b"])[order]
    model = KNeighborsClassifier(1, include_ties=True).fit(X, y)
    assert model.predict([[0]]) == ["a"]
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_any_number_of_tied_rows_votes_and_is_counted():
    model = KNeighborsClassifier(3, include_ties=True)
    model.fit(np.zeros((1200, 1)), ["b"] * 500 + ["a"] * 700)
    (explanation,) = model.explain([[0]])
    assert (explanation.prediction, explanation.n_voters) == ("a", 1200)
    assert explanation.indices.tolist() == [0, 1, 2]
    assert_allclose(explanation.scores, [7 / 12, 5 / 12])
    assert_allclose(model.predict_proba(None)[-1], [699 / 1199, 500 / 1199])


def test_a_sample_weight_multiplies_a_vote():
    model = KNeighborsClassifier(3).fit(column(0, 1, 2), list("abb"), sample_weight=[5, 1, 1])
    assert_allclose(model.predict_proba([[1]]), [[5 / 7, 2 / 7]])


@pytest.mark.parametrize(
    ("rule", "winner"), [("vote", "a"), ("mean_distance", "b"), ("class_mean_distance", "a")]
)
def test_the_three_rules_differ(rule, winner):
    model = KNeighborsClassifier(3, rule=rule).fit(column(1, 2, 6, 1.2, 10, 11), list("aaabbb"))
    assert model.predict([[0]]) == [winner]


@pytest.mark.parametrize("scale", [1e-310, 1e-170, 1e170, 1e299])
@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"weights": "distance"}, 4 / 7),
        ({"weights": "inverse_square"}, 16 / 21),
        ({"weights": "dudani"}, 3 / 5),
        ({"rule": "mean_distance"}, 3 / 4),
    ],
)
def test_the_scale_of_distances_changes_nothing(scale, options, share):
    model = KNeighborsClassifier(3, **options).fit(column(1, 2, 4) * scale, [0, 1, 1])
    assert_allclose(model.predict_proba([[0]]), [[share, 1 - share]])


def test_the_order_of_addition_does_not_decide():
    X, y = column(1, 1, 1), ["b", "b", "a"]
    model = KNeighborsClassifier(3).fit(X, y, sample_weight=[0.1, 0.2, 0.3])
    assert model.predict([[0]]) == ["a"]
    assert model.predict_proba([[0]]).argmax() == 0


def test_random_ties_are_fair_seeded_and_independent_of_the_batch():
    queries = np.arange(400.0)[:, None] * 10
    X, y = np.vstack([queries - 1, queries + 1]), np.repeat([0, 1], 400)

    def fit(seed):
        return KNeighborsClassifier(2, tie_break="random", random_state=seed).fit(X, y)

    drawn = fit(0).predict(queries)
    assert 0.4 < drawn.mean() < 0.6
    assert 0.4 < (drawn == fit(1).predict(queries)).mean() < 0.6
    assert_array_equal(fit(0).predict(queries[::-7]), drawn[::-7])
    assert_array_equal(fit(0).predict_proba(queries).argmax(axis=1), drawn)
    assert not fit(0).predict(queries - 0.1).any()


@pytest.mark.parametrize("include_ties", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_batches_threads_and_containers_change_nothing(grid, monkeypatch, container, include_ties):
    model = KNeighborsClassifier(5, weights="distance", include_ties=include_ties, n_jobs=1)
    expected = model.fit(grid.X, grid.y, grid.row_weights).predict_proba(None)
    monkeypatch.setattr(source, "SLOTS_AT_ONCE", 150)
    monkeypatch.setattr(neighborhoods, "_SLOTS_PER_TASK", 4)
    monkeypatch.setattr(index, "_SLOTS_AT_ONCE", 20)
    monkeypatch.setattr(index, "_FIRST_GUESS", 8)
    model.set_params(n_jobs=3, verbose=True).fit(container(grid.X), grid.y, grid.row_weights)
    assert_array_equal(model.predict_proba(None), expected)


def test_identical_queries_share_one_search_for_their_ties(monkeypatch):
    sought, within = [], index.Index.within

    def counting(self, queries, *args, **kwargs):
        sought.append(len(queries))
        return within(self, queries, *args, **kwargs)

    monkeypatch.setattr(index.Index, "within", counting)
    X = np.arange(3000)[:, None] % 3
    assert KNeighborsClassifier("loo", include_ties=True).fit(X, X[:, 0]).n_neighbors_ == 1
    assert sought == [3]


def test_few_patterns_cost_few_distances_under_an_exhaustive_search():
    measured = []

    def metric(a, b):
        measured.append(1)
        return abs(a[0] - b[0])

    X = np.arange(900)[:, None] % 3
    model = KNeighborsClassifier("loo", include_ties=True, metric=metric).fit(X, X[:, 0])
    assert model.n_neighbors_ == 1
    assert len(measured) <= 10 * len(X)


@pytest.mark.parametrize("n", [255, 256, 257, 70_000])
def test_a_class_for_each_row_takes_little_memory(n):
    X, y = np.arange(n)[:, None], np.arange(n)[::-1]
    model = KNeighborsClassifier(1).fit(X, y)
    model.predict(X)
    tracemalloc.start()
    predicted = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted, y)
    assert peak < 100e6


def test_infinitely_far_rows_do_not_vote():
    X = [[np.nan, 1, np.nan], [3, 9, np.nan], [np.nan, 2, np.nan]]
    model = KNeighborsClassifier(3, metric="nan_euclidean").fit(X, list("bab"))
    assert model.predict_proba([[0, np.nan, 0]]).tolist() == [[1, 0]]
    with pytest.warns(UserWarning, match="1 of the queries.*class priors"):
        (explanation,) = model.explain([[np.nan, np.nan, 0]])
    assert (explanation.prediction, explanation.n_voters) == ("b", 0)
    assert_allclose(explanation.scores, [1 / 3, 2 / 3])


def test_a_weights_function_may_return_infinity_or_only_zeros():
    X, y = column(0, 1, 2), [0, 1, 1]
    model = KNeighborsClassifier(3, weights=lambda d: np.where(d, d < 9, np.inf)).fit(X, y)
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]
    with pytest.warns(UserWarning, match="class priors"):
        assert_allclose(model.predict_proba([[50]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("options", [*RULES, *BY_CLASS], ids=str)
def test_explanations_add_up_to_the_prediction(grid, options):
    model = KNeighborsClassifier(**{"n_neighbors": 4, **options}).fit(
        grid.X, grid.y, grid.row_weights
    )
    told = model.explain(grid.queries)
    assert_array_equal(told.prediction, model.predict(grid.queries))
    assert_array_equal(told.rejected, told.prediction == -1)
    assert_array_equal(told.scores, model.predict_proba(grid.queries))
    assert_array_equal(told.labels, grid.y[told.indices])
    assert_array_equal(told.distances, np.take_along_axis(grid.to_rows, told.indices, axis=1))
    by_class = [(told.weights * (told.labels == label)).sum(axis=1) for label in model.classes_]
    assert_allclose(np.transpose(by_class), told.scores, atol=1e-13)


def test_explanations_name_the_threshold_that_failed():
    model = KNeighborsClassifier(3, min_votes=3, max_distance=2)
    model.fit(column(0, 1, 2, 3, 4, 5), list("aaabbb"))
    assert [one.reason for one in model.explain(column(0, 2, 9))] == [
        "",
        "min_votes",
        "max_distance",
    ]


@pytest.mark.parametrize(
    ("y", "reject_label", "expected"),
    [
        (["a", "b"], None, ["a", "rejected"]),
        (pd.Series(["a", "b"], dtype="category"), None, ["a", "rejected"]),
        (["a", "b"], -1, ["a", -1]),
        (np.array([255, 1], np.uint8), None, [255, -1]),
        (np.array([2**63 + 1, 1], np.uint64), None, [2**63 + 1, -1]),
        ([True, False], None, [True, -1]),
        ([1, 2], "unknown", [1, "unknown"]),
    ],
)
def test_the_reject_label_changes_no_class(y, reject_label, expected):
    model = KNeighborsClassifier(1, max_distance=1, reject_label=reject_label).fit(column(0, 1), y)
    assert model.predict(column(0, 9)).tolist() == expected
    assert model.score(column(0, 9), y) == 0.5


def test_the_reject_label_may_be_a_class_only_while_nothing_is_rejected():
    X, y = column(0, 1), [-1, 1]
    assert KNeighborsClassifier(1).fit(X, y).predict(X).tolist() == y
    with pytest.raises(ValueError, match="-1 is also a class"):
        KNeighborsClassifier(1, max_distance=1).fit(X, y)


def test_parameters_may_change_after_fit():
    model = KNeighborsClassifier(1).fit(column(0, 1, 2), list("abb"))
    assert model.set_params(n_neighbors=3).predict([[0]]) == ["b"]
    assert model.set_params(max_distance=1).predict([[9]]) == ["rejected"]


def test_a_score_with_rejection_refuses_labels_of_another_kind():
    model = KNeighborsClassifier(1, max_distance=2, reject_label="?").fit(column(0, 9), [0, 1])
    assert model.score(column(0, 5, 9), np.array([0, "?", 0], object)) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="'0' do not go with classes such as 0"):
        model.score(column(0, 9), ["0", "1"])


def test_too_few_rows_are_refused_with_both_numbers():
    model = KNeighborsClassifier(5).fit(column(0, 1, 2), [0, 1, 1])
    with pytest.raises(ValueError, match=r"5.*3"):
        model.predict([[0]])
    with pytest.raises(ValueError, match="n_neighbors = 3"):
        model.set_params(n_neighbors=3).predict(None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"n_neighbors": 2.0}, "n_neighbors"),
        ({"n_neighbors": "auto"}, "'sqrt' or 'loo'"),
        ({"weights": "inverse"}, "weights must be one of"),
        ({"weights": [2, 1]}, "2 numbers, but n_neighbors is 5"),
        ({"weights": [1, 1, 1, 1, -1]}, "at least 0"),
        ({"rule": "mean"}, "rule must be"),
        ({"tie_break": "last"}, "tie_break must be"),
        ({"include_ties": "no"}, "True or False"),
        ({"rule": "mean_distance", "weights": "rank"}, "casts no votes"),
        ({"rule": "class_mean_distance", "include_ties": True}, "no include_ties"),
        ({"rule": "class_mean_distance", "min_votes": 2}, "nothing to count"),
        ({"min_votes": 6}, "min_votes.*5"),
        ({"min_votes": 6, "n_neighbors": "sqrt"}, "min_votes.*4"),
        ({"min_votes": "all"}, "min_votes"),
        ({"min_margin": 0.5}, "min_margin"),
        ({"min_share": 80}, "min_share"),
        ({"max_distance": np.nan}, "max_distance"),
        ({"class_weight": "equal"}, "class_weight must be"),
        ({"class_weight": {10: -1}}, "class_weight must be"),
        ({"class_weight": {"10": 2}}, "does not hold"),
        ({"class_weight": dict.fromkeys([10, 20, 30, 40], 0)}, "weight of zero"),
        ({"feature_weights": "relief"}, "feature_weights must be"),
        ({"feature_weights": "levels", "feature_levels": [1]}, "feature_levels"),
        ({"feature_weights": "mutual_info", "metric": "mahalanobis"}, "no feature_weights"),
    ],
)
def test_bad_options_are_refused_at_fit(grid, options, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**options).fit(grid.X, grid.y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None], "missing value"),
        (["a", np.nan], "missing value"),
        (pd.array([1, None], "Int64"), "NaN"),
        ([0.5, 1], "continuous"),
        (["a", 1], "int and str"),
        ([1, 2, 3], "2 rows, but y has 3"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(1).fit(column(0, 1), y)


def test_a_score_with_rejection_checks_its_weights():
    X, y = [[0], [1], [9]], [0, 0, 1]
    model = KNeighborsClassifier(1, max_distance=2).fit(X, y)
    assert model.score(None, y, sample_weight=[1, 2, 1]) == 0.75
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.score(X, y, sample_weight=[1, 2])
