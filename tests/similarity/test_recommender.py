import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from benchmarks.applications import hit_rates
from tests.reference.similarity import Recommender
from vecinos import ItemRecommender
from vecinos.similarity import ranking

USERS = ["u1", "u1", "u2", "u2", "u2", "u3"]
ITEMS = ["tea", "milk", "tea", "milk", "honey", "tea"]


def random_rows(seed):
    """With repeated pairs, and ratings that are fractions so that few similarities tie."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(20, size=260), rng.integers(30, size=260), rng.uniform(1, 5, 260)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def fit_rows(rows, **options):
    return ItemRecommender(**options).fit(*zip(*rows, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_definition(seed):
    rows = random_rows(seed)
    model, truth = fit_rows(rows, n_neighbors=4, min_rating=2), Recommender(rows, 2, 4)
    for item in model.items_:
        items, scores = model.similar_items(item, 6)
        expected = truth.similar(item)[:6]
        assert items.tolist() == [other for other, _ in expected]
        assert scores == pytest.approx([score for _, score in expected])
    for user in model.users_:
        votes = truth.votes(user)
        items, scores = model.recommend(user, 5)
        totals = sorted((sum(vote.values()) for vote in votes.values()), reverse=True)
        assert scores == pytest.approx(totals[:5])
        suggestions = model.explain(user, 5)
        assert [(s.item, s.score) for s in suggestions] == list(zip(items, scores, strict=True))
        for item, _, because, contributions in suggestions:
            assert dict(zip(because, contributions, strict=True)) == pytest.approx(votes[item])
            assert (np.diff(contributions) <= 0).all()


def test_the_order_of_rows_and_the_threads_change_nothing():
    rows = sorted({(f"u{user}", f"i{item}") for user, item, _ in random_rows(0)})
    first, second = fit_rows(rows, n_neighbors=3, n_jobs=1), fit_rows(rows[::-1], n_neighbors=3)
    for user in first.users_:
        np.testing.assert_equal(first.recommend(user), second.recommend(user))


def test_a_dislike_is_neither_a_reason_nor_a_suggestion():
    rows = [(u, i, r) for u in "ab" for i, r in [("x", 5), ("y", 4), ("z", 5), ("bad", 1)]]
    model = fit_rows([*rows, ("c", "x", 5), ("c", "y", 1), ("d", "x", 2), ("d", "worse", 1)])
    assert [(s.item, s.because.tolist()) for s in model.explain("c")] == [("z", ["x"])]
    assert model.similar_items("x")[0].tolist() in (["y", "z"], ["z", "y"])
    assert model.similar_items("bad")[0].tolist() == []
    assert model.recommend("d")[0].tolist() == model.explain("d") == []


@pytest.mark.parametrize(
    ("ratings", "least"),
    [
        ([0.5, 2.5, 3, 5], 3),
        ([4, 5, 4, 5], 4),
        ([1, 5, 6, 10], 6),
        ([0, 1, 0, 1], 1),
        ([-1, 1, -1, 1], 1),
        ([True, False, True, True], 1),
        ([0, 1, 3, 900], 1),
    ],
)
def test_which_ratings_are_likes(ratings, least):
    assert ItemRecommender().fit(range(4), [7] * 4, ratings).min_rating_ == least


def test_small_counts_that_could_be_stars_are_refused():
    with pytest.raises(ValueError, match=r"Only 1 of 9.*min_rating=1"):
        ItemRecommender().fit(range(9), range(9), [1] * 8 + [6])


@pytest.mark.parametrize("top", [20, 100])
def test_a_long_scale_is_told_from_counts_by_its_spread(top):
    rng = np.random.default_rng(0)
    points, plays = rng.binomial(top, rng.beta(3, 2, 500)), rng.geometric(5 / top, 500).clip(1, top)
    points[:2] = top, top // 2 + 1
    assert ItemRecommender().fit(range(500), [7] * 500, points).min_rating_ == top // 2 + 1
    assert ItemRecommender().fit(range(500), [7] * 500, plays).min_rating_ == 1


@pytest.mark.parametrize(
    "column",
    [
        np.array,
        pd.Series,
        pd.Categorical,
        pl.Series,
        iter,
        lambda c: pl.Series(c, dtype=pl.Categorical),
    ],
)
def test_any_column_of_ids(column):
    model = ItemRecommender().fit(column(USERS), column(ITEMS))
    assert model.recommend("u3")[0].tolist() == ["milk", "honey"]


@pytest.mark.parametrize(
    "ids",
    [
        (2**62 + 1, 2**62, -5),
        (2**70, 1, 2),
        (1, "1", 1.5),
        (("a", 1), ("a", 2), ("b", 1)),
        tuple(datetime.date(2020, 1, day) for day in (1, 2, 3)),
    ],
)
def test_any_ids_come_back_as_given(ids):
    rename = dict(zip(["tea", "milk", "honey"], ids, strict=True))
    model = ItemRecommender().fit(USERS, [rename[item] for item in ITEMS])
    assert model.similar_items(ids[0])[0].tolist() == list(ids[1:])


def test_unknown_ids():
    model = ItemRecommender().fit([1, 2], ["a", "b"])
    with pytest.raises(ValueError, match=r"Unknown user 3: .*look like 1"):
        model.recommend(np.int64(3))
    with pytest.raises(ValueError, match=r"Unknown user '2': .*there is 2, of type int"):
        model.explain("2")
    with pytest.raises(ValueError, match=r"Unknown item \['a'\]"):
        model.similar_items(["a"])
    with pytest.raises(NotFittedError):
        clone(model).recommend(1)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        (([], []), {}, "0 users, 0 items"),
        (([1, 2], [1]), {}, "2 users, 1 items"),
        (([1, 2], [1, 2], [5]), {}, "1 ratings"),
        (([1, None], [1, 2]), {}, "user is missing at row 1"),
        (([1, 2], pl.Series([None, 2])), {}, "item is missing at row 0"),
        (([1, 2], pd.Series([1, None], dtype="Int64")), {}, "item is missing at row 1"),
        ((np.ones((2, 2)), [1, 2]), {}, "users must be a sequence or one column"),
        (([[1], [2]], [1, 2]), {}, "hashable"),
        (([1, 2], [1, 2], [5, np.nan]), {}, "rating at row 1"),
        (([1], [1], ["good"]), {}, "ratings must be numbers"),
        (([1], [1], [0]), {}, "No rating is a like"),
        (([1], [1], [3]), {"min_rating": 4}, "No rating reaches 4"),
        (([1], [1], [3]), {"min_rating": 0}, "above 0"),
        (([1], [1]), {"min_rating": 4}, "there are no ratings"),
        (([1], [1]), {"n_neighbors": 0}, "n_neighbors"),
    ],
)
def test_bad_input(columns, options, cause):
    with pytest.raises(ValueError, match=cause):
        ItemRecommender(**options).fit(*columns)


def test_pickling():
    model = ItemRecommender().fit(USERS, ITEMS)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_equal(copy.similar_items("tea"), model.similar_items("tea"))
    np.testing.assert_equal(copy.recommend("u3"), model.recommend("u3"))


def test_memory_is_far_below_items_squared():
    ItemRecommender().fit(USERS, ITEMS)  # compiles
    items = np.arange(30_000)
    tracemalloc.start()
    try:
        model = ItemRecommender().fit(items // 3, items)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.similar_items(29_999)[0].tolist() == [29_997, 29_998]
    assert peak < len(items) ** 2 / 20


@pytest.mark.usefixtures("data_dir")
def test_movielens_beats_popularity():
    rates = hit_rates(seed=0)
    assert rates["ItemRecommender"] > 1.4 * rates["popularity"]


@pytest.mark.parametrize("name", [int, "id {}".format])
@pytest.mark.parametrize(
    "column",
    [
        pa.array,
        lambda cells: pa.chunked_array([cells[:2], cells[2:]]),
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: list(pa.array(cells)),
    ],
)
def test_arrow_columns_and_scalars_act_as_lists(column, name):
    users, items = ([name(id) for id in ids] for ids in ([1, 1, 2, 2, 2, 3], [7, 8, 7, 8, 9, 7]))
    given = users, items, [5, 4, 5, 3, 4, 5]
    arrow, plain = ItemRecommender().fit(*map(column, given)), ItemRecommender().fit(*given)
    assert arrow.items_.dtype == plain.items_.dtype
    for ask in (name, lambda id: pa.scalar(name(id))):
        np.testing.assert_equal(arrow.recommend(ask(3)), plain.recommend(name(3)))
        np.testing.assert_equal(arrow.similar_items(ask(8)), plain.similar_items(name(8)))
    with pytest.raises(ValueError, match="user is missing at row 5"):
        ItemRecommender().fit(column([*users[:5], None]), items)


def test_a_new_user_gets_what_an_old_one_with_those_likes_gets():
    rows = [(user, item, 1) for user, item, _ in random_rows(0)]  # log₂(1 + 1) is 1
    model, truth = fit_rows(rows, n_neighbors=4, min_rating=1), Recommender(rows, 1, 4)
    items, scores = model.recommend_for([item for user, item, _ in rows if user == 3], 99)
    expected = {item: sum(votes.values()) for item, votes in truth.votes(3).items()}
    assert dict(zip(items.tolist(), scores, strict=True)) == pytest.approx(expected)


def test_with_no_likes_the_most_liked_are_suggested():
    model = ItemRecommender().fit(USERS, ITEMS, [5, 5, 5, 5, 1, 5])
    assert [values.tolist() for values in model.recommend_for([])] == [["tea", "milk"], [3, 2]]


@pytest.mark.parametrize("among", [None, range(0, 60, 3), []])
@pytest.mark.parametrize("at_once", [50, 10**6])
def test_all_users_get_their_own_answers(monkeypatch, among, at_once):
    monkeypatch.setattr(ranking, "_TOTALS_AT_ONCE", at_once)
    ties = [(20 + user, 30 + item, 3) for user in range(3) for item in range(7 if user else 1)]
    model = fit_rows([*random_rows(0), *ties, (30, 1, 1)], n_neighbors=6, min_rating=2)
    expected = []
    for user in model.users_.tolist():
        everything = zip(*model.recommend(user, 99), strict=True)
        best = [pair for pair in everything if among is None or pair[0] in among][:3]
        assert list(zip(*model.recommend(user, 3, among=among), strict=True)) == best
        assert [(s.item, s.score) for s in model.explain(user, 3, among=among)] == best
        expected += [(user, rank, *pair) for rank, pair in enumerate(best, 1)]
    assert model.recommend_all(n=3, among=among).rows() == expected
    some = [row for user in (7, 2) for row in expected if row[0] == user]
    assert model.recommend_all([7, 2], 3, among=among).rows() == some
    assert model.recommend_all([]).columns == ["user", "rank", "item", "score"]


def test_among_applies_before_ranking():
    model, among = fit_rows(random_rows(1)), {*range(0, 60, 4)}
    for ask, what in (
        (model.similar_items, 3),
        (model.recommend_for, [3, 4]),
        (model.recommend_for, []),
    ):
        expected = [pair for pair in zip(*ask(what, 99), strict=True) if pair[0] in among][:4]
        assert list(zip(*ask(what, 4, among=among), strict=True)) == expected != []
    with pytest.raises(ValueError, match="there is 4, of type int"):
        model.recommend(0, among=["4", "8"])
    with pytest.raises(ValueError, match="not a boolean mask"):
        model.recommend(0, among=model.items_ > 3)


@pytest.mark.parametrize(
    "ids", [["a", 1], [("a", 1), ("b", 2)], [0.5, 1.5], [b"a", b"b"], [1, 2**63], [-1, 2**200]]
)
def test_a_frame_keeps_the_ids(ids):
    model = ItemRecommender().fit([ids[0], ids[0], ids[1]], [*ids, ids[0]])
    assert model.recommend_all().rows() == [(ids[1], 1, ids[1], 1.0)]


def test_evaluation_hides_and_offers_only_the_allowed_items():
    # Only the items below 8 may be hidden, and no user has two of those, so the draw is known.
    rng = np.random.default_rng(0)
    wanted = rng.integers(8, size=60).tolist()
    rest = [
        (user, 8 + item + step, 4) for user, item in enumerate(wanted) for step in (0, user % 5)
    ]
    rest += [(60 + at, item, 4) for at, item in enumerate(rng.integers(8, size=30).tolist())]
    hidden = [(user, item, 4) for user, item in enumerate(wanted)]
    scores = fit_rows(rest + hidden).evaluate(3, among=range(8))
    popular = fit_rows(rest).recommend_for([], 3, among=range(8))[0]
    assert scores == {"scored": 60, "hit_rate": 0, "baseline": np.isin(wanted, popular).mean()}


def test_evaluation_agrees_with_its_definition():
    ratings = {(user, item): rating for user, item, rating in random_rows(2)}
    rows = sorted((*pair, rating) for pair, rating in ratings.items())
    likes = [row for row in rows if row[2] >= 2]
    likes = [row for row in likes if sum(other[0] == row[0] for other in likes) > 1]
    hidden = {}
    for at in np.random.RandomState(5).permutation(len(likes)):
        hidden.setdefault(likes[at][0], likes[at][1])
    rest = fit_rows([row for row in rows if hidden.get(row[0]) != row[1]], min_rating=2)
    popular, hits, baseline = rest.recommend_for([], 99)[0].tolist(), [], []
    for user, item in hidden.items():
        hits.append(item in rest.recommend(user, 8)[0])
        baseline.append(item in [i for i in popular if i == item or (user, i) not in ratings][:8])
    scores = fit_rows(rows, min_rating=2).evaluate(8, random_state=5)
    assert scores == {"scored": 19, "hit_rate": np.mean(hits), "baseline": np.mean(baseline)}
    with pytest.raises(ValueError, match="likes two items"):
        ItemRecommender().fit([1, 2], [1, 2]).evaluate()
