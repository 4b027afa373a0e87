"""The worked tables of a vote equal the rule worked literally."""

import pickle

import numpy as np
import polars as pl
import pytest

import vecinos
from tests.reference import rules
from vecinos import InputError, KNeighborsClassifier, KNeighborsRegressor
from vecinos.neighbors import neighborhoods, predictor
from vecinos.neighbors.rules import worked

K = 4
WEIGHTS = ["uniform", "distance", "inverse_square", "rank", "dudani", [9, 5, 5, 2], np.exp]
RULES = [{"weights": weights} for weights in WEIGHTS]
RULES += [{"rule": "mean_distance"}, {"rule": "class_mean_distance"}]


def literal_voters(distances, y, allowed, weights="uniform", rule="vote", include_ties=False):
    if rule == "class_mean_distance":
        each = (rules.neighbours(distances, K, False, allowed & (y == c)) for c in np.unique(y))
        rows = np.array(sorted(np.concatenate([*each]), key=lambda row: (distances[row], row)))
    else:
        rows = rules.neighbours(distances, K, include_ties, allowed)
    return rows, rules.neighbour_weights(weights, distances[rows], K, include_ties)


def check_voters(ours, rows, distances, y, weights):
    assert ours.columns == ["query", "rank", "row", "distance", "label", "weight"]
    assert ours.select("rank", "row").rows() == [*enumerate(rows, 1)]
    assert ours["label"].to_list() == y[rows].tolist()
    np.testing.assert_allclose(ours["distance"], distances[rows])
    np.testing.assert_allclose(ours["weight"], weights, atol=1e-15)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "rule", RULES + [rule | {"include_ties": True} for rule in RULES[:-1]], ids=str
)
def test_voters_and_totals_are_those_of_the_formulas(grid, rule, is_weighted):
    row_weights = grid.row_weights if is_weighted else np.ones(len(grid.y))
    costs = {10: 1, 20: 3, 30: 1, 40: 0.5} if is_weighted else dict.fromkeys(grid.y.tolist(), 1)
    model = KNeighborsClassifier(K, class_weight=costs, **rule).fit(grid.X, grid.y, row_weights)
    told = model.explain(grid.queries[:20])
    tables = (table.partition_by("query") for table in (told.to_frame(), told.totals()))
    for distances, voters, totals in zip(grid.to_rows[:20], *tables, strict=True):
        rows, weights = literal_voters(distances, grid.y, row_weights > 0, **rule)
        check_voters(voters, rows, distances, grid.y, weights := weights * row_weights[rows])
        winner, shares = rules.classify(
            distances, grid.y, K, sample_weight=row_weights, class_weight=costs, **rule
        )
        assert totals["label"].to_list() == sorted({*grid.y[rows]})
        assert totals.filter("winner").select("label", "prediction").rows() == [(winner, winner)]
        for ours in totals.to_dicts():
            own = grid.y[rows] == (label := ours["label"])
            mean = np.average(
                distances[rows][own], weights=weights[own] if "rule" in rule else None
            )
            score = weights[own].sum() if "weights" in rule else 1 / mean if mean else np.inf
            expected = [own.sum(), weights[own].sum(), mean, score * costs[label]]
            names = "votes", "weight", "mean_distance", "score"
            assert [ours[name] for name in names] == pytest.approx(expected)
            assert ours["share"] == pytest.approx(shares[label // 10 - 1])


@pytest.mark.parametrize("include_ties", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS, ids=str)
def test_a_mean_is_its_weighted_sum_over_its_weight(grid, weights, include_ties):
    y, rule = grid.values[:, 0], {"weights": weights, "include_ties": include_ties}
    told = KNeighborsRegressor(K, **rule).fit(grid.X, y).explain(None)
    voters, totals = told.to_frame().partition_by("query"), told.totals().rows()
    for query, distances in enumerate(grid.between[:20]):
        rows, votes = literal_voters(distances, y, grid.others[query], **rule)
        check_voters(voters[query], rows, distances, y, votes)
        total = votes @ y[rows]
        expected = query, len(rows), votes.sum(), total, total / votes.sum()
        assert totals[query] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tie_break", "compared", "winner"),
    [
        ("mean_distance", [3.5, 2.5, None], "b"),
        ("nearest", [1, 2, None], "a"),
        ("rarest", [3, 2, None], "b"),
        ("first", [0, 0, None], "a"),
    ],
)
def test_a_tie_shows_what_was_compared(tie_break, compared, winner):
    X, y = [[1], [2], [3], [4], [6], [9]], list("abbcaa")
    totals = KNeighborsClassifier(5, tie_break=tie_break).fit(X, y).explain([[0]]).totals()
    assert totals["tied"].to_list() == [True, True, False]
    assert totals["tie_break"].to_list() == compared
    assert totals.filter("winner")["label"].to_list() == [winner]


@pytest.mark.parametrize(
    "threshold", [{"max_distance": 0.5}, {"min_votes": 3}, {"min_margin": 2}, {"min_share": 0.7}]
)
def test_a_rejection_shows_its_reason_and_who_would_have_won(threshold):
    model = KNeighborsClassifier(3, reject_label="?", **threshold)
    totals = model.fit([[1], [2], [3]], [7, 7, 8]).explain([[0]]).totals()
    expected = [(7, 2, True, "?", *threshold), (8, 1, False, "?", *threshold)]
    assert totals.select("label", "votes", "winner", "prediction", "reason").rows() == expected


@pytest.mark.parametrize("weights", [None, "mutual_info"])
def test_the_tables_agree_with_the_answers_in_any_batches(grid, weights, monkeypatch):
    monkeypatch.setattr(neighborhoods, "_SLOTS_PER_TASK", 50)
    model = KNeighborsClassifier(
        2, include_ties=True, tie_break="random", random_state=0, feature_weights=weights
    )
    told = model.fit(grid.X, np.arange(70) % 35).explain(None)  # many classes, for a few voters
    assert told.totals().filter("winner")["label"].to_list() == model.predict(None).tolist()
    assert np.bincount(told.to_frame()["query"]).tolist() == told.n_voters.tolist()


def test_some_queries_are_numbered_afresh_and_rows_keep_their_ids():
    model = KNeighborsClassifier(1, weights=lambda d: 10 - d).fit([[0], [2], [5]], list("abc"))
    model.remove([0])
    told = pickle.loads(pickle.dumps(model.explain([[1], [9]])))
    assert told[::-1].to_frame().rows() == [(0, 1, 2, 4, "c", 6), (1, 1, 1, 1, "b", 9)]
    assert told[1].totals().select("query", "prediction").rows() == [(0, "c")]


@pytest.mark.filterwarnings("ignore:1 of the queries")
def test_infinitely_far_rows_are_not_listed():
    model = KNeighborsClassifier(2, weights="distance", metric="precomputed")
    told = model.fit(np.eye(2), list("ab")).explain([[np.inf, np.inf], [np.inf, 4]])
    assert told.to_frame().rows() == [(1, 1, 1, 4, "b", 0.25)]
    assert told[0].totals().is_empty()


def test_prototypes_weigh_the_inverse_of_their_distance():
    model = vecinos.MinimumDistanceClassifier("mean").fit([[0], [2], [8], [10]], list("aabb"))
    told = model.explain([[7]])
    assert told.to_frame().rows() == [(0, 1, 1, 2, "b", 1 / 2), (0, 2, 0, 6, "a", 1 / 6)]
    assert told.totals()["share"].to_list() == pytest.approx([0.25, 0.75])


def test_a_learned_model_lists_its_shares(grid):
    told = vecinos.LearnedNeighborsRegressor(5).fit(grid.X, grid.values[:, 0]).explain(grid.queries)
    votes = (
        told.to_frame().group_by("query", maintain_order=True).agg(pl.col("weight").dot("label"))
    )
    np.testing.assert_allclose(votes["weight"], told.vote)
    with pytest.raises(InputError, match="no totals"):
        told.totals()


def test_too_many_voters_are_explained_but_not_listed(grid, monkeypatch):
    monkeypatch.setattr(worked, "MOST_VOTERS", 100)
    told = KNeighborsClassifier(K).fit(grid.X, grid.y).explain(grid.queries)
    assert told[3].indices.shape == (K,)
    with pytest.raises(InputError, match="limit of"):
        told.to_frame()


@pytest.mark.parametrize("include_ties", [False, True])
def test_tables_are_made_once_and_only_when_asked_for(grid, include_ties, monkeypatch):
    made, work_out = [], predictor.work_out
    monkeypatch.setattr(predictor, "work_out", lambda *a, **k: made.append(1) or work_out(*a, **k))
    model = KNeighborsClassifier(K, include_ties=include_ties).fit(grid.X, grid.y)
    told = model.explain(grid.queries)
    assert not made
    assert told[2].to_frame().height == told.totals().filter(query=2)["votes"].sum()
    assert made == [1]


@pytest.mark.parametrize("leaves_out", [False, True])
@pytest.mark.parametrize("include_ties", [False, True])
def test_later_changes_do_not_reach_the_tables(grid, include_ties, leaves_out):
    model = KNeighborsClassifier(K, weights="rank", include_ties=include_ties).fit(grid.X, grid.y)
    model.remove([0, 5])
    queries = grid.queries.astype(float)
    at_once, later, pickled = (model.explain(None if leaves_out else queries) for _ in range(3))
    voters, totals = at_once.to_frame(), at_once.totals()
    queries += 3
    model.set_params(n_neighbors=1, weights="uniform").remove([1])
    model.fit(grid.queries, np.arange(50))
    for told in later, pickle.loads(pickle.dumps(pickled)):
        assert told.to_frame().equals(voters)
        assert told.totals().equals(totals)


def test_a_pickled_explanation_holds_no_training_row(grid):
    X = grid.X + np.pi
    told = KNeighborsClassifier(K, include_ties=True).fit(X, grid.y).explain(grid.queries)
    assert told.n_voters.max() > K
    content = pickle.dumps(told)
    assert not any(row.tobytes() in content for row in X)


def test_later_edits_of_the_weights_do_not_reach_the_tables(grid):
    weights = [9, 5, 5, 2]
    model = KNeighborsClassifier(K, weights=weights, include_ties=True).fit(grid.X, grid.y)
    voters, later = model.explain(grid.queries).to_frame(), model.explain(grid.queries)
    weights[0] = 20
    assert later.to_frame().equals(voters)
