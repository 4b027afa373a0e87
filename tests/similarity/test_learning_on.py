"""`partial_fit` of the recommenders against one fit, and baskets that hold unknown items."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.reference.similarity import Recommender
from tests.release.freeze import RELEASES
from tests.similarity.test_recommender import ITEMS, USERS, fit_rows, random_rows
from tests.storage.examples import plain
from tests.storage.fixtures import FOLDER
from vecinos import InputError, ItemRecommender, TableRecommender, load, read_table, save

COLUMNS = ["user", "item", "rating"]


def answers(model):
    estimator = getattr(model, "estimator_", model)
    learnt = estimator.users_, estimator.items_, estimator.min_rating_
    similar = [estimator.similar_items(item) for item in estimator.items_]
    return plain([learnt, similar, model.recommend_all(), model.recommend_for([])])


def add(model, rows):
    return model.partial_fit(*zip(*rows, strict=True))


def frame(rows, columns=COLUMNS):
    return pl.DataFrame(rows, columns, orient="row")


@pytest.fixture(params=["kept", "saved", "pickled"])
def reopen(request, tmp_path):
    def saved(model):
        save(model, tmp_path / "model")
        return load(tmp_path / "model")

    ways = {"saved": saved, "pickled": lambda model: pickle.loads(pickle.dumps(model))}
    return ways.get(request.param, lambda model: model)


@pytest.mark.parametrize("min_rating", ["auto", 2])
def test_after_each_batch_the_answers_are_one_fit_s(min_rating, reopen):
    rows, model = random_rows(0), ItemRecommender(4, min_rating=min_rating)
    for start, stop in (0, 30), (30, 31), (31, 200), (200, 260):
        model = reopen(add(model, rows[start:stop]))
        fresh = fit_rows(rows[:stop], n_neighbors=4, min_rating=min_rating)
        assert answers(model) == answers(fresh)
    assert sorted(model.ratings_) == sorted(rating for *_, rating in rows)
    truth = Recommender(rows, model.min_rating_, 4)
    expected = {item: sum(votes.values()) for item, votes in truth.votes(3).items()}
    assert dict(zip(*model.recommend(3, 99), strict=True)) == pytest.approx(expected)


def test_rows_with_no_ratings(reopen):
    model = reopen(ItemRecommender().fit(USERS[:3], ITEMS[:3])).partial_fit(USERS[2:], ITEMS[2:])
    assert answers(model) == answers(ItemRecommender().fit(USERS, ITEMS))


STARS = [(user, item, 1 + (user + 2 * item) % 5) for user in range(6) for item in range(user + 1)]


@pytest.mark.parametrize(
    ("batches", "least"),
    [
        ([[(9, item, 8 + item % 3) for item in range(12)]], 8),  # out of 10, so likes are lost
        ([[(9, 0, 900)]], 1),  # counts, so dislikes become likes
        ([[(9, 0, 900)], [(9, 0, 4)], [(9, 1, 4)]], 1),  # a replaced rating still tells
        ([[(0, 0, 1), (1, 0, 1)]], 3),  # no fit would take these alone as stars
    ],
)
def test_the_lowest_like_is_decided_again(batches, least, reopen):
    items, table = fit_rows(STARS), TableRecommender(columns=[1, 2, 3]).fit(frame(STARS, [*"abc"]))
    assert items.min_rating_ == table.estimator_.min_rating_ == 3
    for rows in batches:
        items, table = add(reopen(items), rows), reopen(table).partial_fit(frame(rows, [*"abc"]))
    rows = STARS + [row for rows in batches for row in rows]
    assert items.min_rating_ == table.estimator_.min_rating_ == least
    assert answers(items) == answers(fit_rows(rows))
    assert answers(table) == answers(TableRecommender(columns="1-3").fit(frame(rows, [*"abc"])))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (np.int8([3, 1, 2]), pl.Series([1, 300, -2])),
        (np.array([-1, 2**62 + 1, 5]), np.uint64([2**63, 2**62, 5])),
        (pd.Categorical(["b", "c", "d"]), pa.array(["a", "b", "d"])),
        (np.array(["b", "c", "d"]), ["longer", "b", "d"]),
        ([2, 10, 1], ["1", 2, 10.0]),
    ],
)
def test_ids_from_different_containers(first, later):
    model = ItemRecommender().fit(first, [7, 7, 8]).partial_fit(later, pd.Series([8, 8, 9]))
    users = [*np.array(first, object), *np.array(later, object)]
    assert answers(model) == answers(ItemRecommender().fit(users, [7, 7, 8, 8, 8, 9]))


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (([9], [9]), "had ratings, but these have none"),
        (([9, None], [9, 9], [5, 5]), "user is missing at row 1"),
        (([9], [9], [np.nan]), "rating at row 0"),
        (([9], [9, 8], [5]), "1 users, 2 items"),
        (([9], [9], [10]), "may be counts"),
    ],
)
def test_a_refused_batch_changes_nothing(batch, cause):
    model = fit_rows(STARS)
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=cause):
        model.partial_fit(*batch)
    assert pickle.dumps(model) == before


def test_ratings_cannot_follow_rows_that_had_none():
    with pytest.raises(InputError, match="had no ratings"):
        ItemRecommender().fit(USERS, ITEMS).partial_fit(["u4"], ["tea"], [1])
    likes = TableRecommender().fit({"user": USERS, "item": ITEMS})
    with pytest.raises(InputError, match="had no ratings"):
        likes.partial_fit(frame([("u4", "tea", 1)]))
    likes = TableRecommender(columns="user,item").partial_fit(frame(STARS[:5]))
    assert likes.partial_fit(frame(STARS[5:])).estimator_.min_rating_ is None


def test_models_of_earlier_releases_go_on_only_if_they_hold_enough():
    models = [*map(load, FOLDER.glob("version1/**/recommender.vecinos"))]
    for release in "f0d0bef", "0.2.0":
        models.append(joblib.load(RELEASES / release / "pickles/recommender.joblib"))
    assert len(models) > 2
    for model in models:
        with pytest.raises(InputError, match="earlier release, which did not keep the ratings"):
            pickle.loads(pickle.dumps(model)).partial_fit(["user 1"], [2], [5])
    table = load(FOLDER / "version1/cli-ratings.vecinos")
    with pytest.raises(InputError, match="does not know its table's columns"):
        table.partial_fit({"user": ["u1"], "item": [2]})
    rows = [(f"u{at % 11}", str(at * 7 % 13)) for at in range(50)]  # it had 40, and no ratings
    assert answers(add(table.estimator_, rows[40:])) == answers(fit_rows(rows))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("a,b,c\n{user},{item},{rating}", "C;when;b;a\n{comma};noon;{item};{user}"),
        ("item,rating,user\n{item},{rating},{user}", "\n{item},{rating},{user}"),
        ("\n{user},{item},{rating}", "\n{user},{item},{rating}"),
        ("\n{user},{item},{rating}", "rating,item,user\n{rating},{item},{user}"),
    ],
)
def test_a_later_table_in_another_layout(first, later, reopen, tmp_path):
    rows = [(f"u{user}", item, round(2 * rating) / 2) for user, item, rating in random_rows(1)]
    model = TableRecommender(columns=[1, 2, 3] if first.startswith("a") else None)
    for layout, batch in (first, rows[:200]), (later, rows[200:201]), (later, rows[201:]):
        header, line = layout.split("\n")
        lines = [
            line.format(user=user, item=item, rating=rating, comma=str(rating).replace(".", ","))
            for user, item, rating in batch
        ]
        (tmp_path / "new.csv").write_text("\n".join([header, *lines]).strip())
        model = reopen(model.partial_fit(tmp_path / "new.csv"))
    assert answers(model) == answers(TableRecommender().fit(frame(rows)))


def test_later_counts_are_read_as_the_first_were(tmp_path):
    (tmp_path / "first.csv").write_text("user;item;plays\nana;tea;1.200.000\nana;jam;2\n")
    (tmp_path / "later.csv").write_text("user;item;plays\neva;tea;1.500\n")
    first = read_table(tmp_path / "first.csv")
    model = TableRecommender().fit(first).partial_fit(tmp_path / "later.csv")
    assert sorted(model.estimator_.ratings_) == [2, 1500, 1_200_000]
    with pytest.raises(InputError, match="overwrite"):
        save(model, tmp_path / "first.csv")


def test_a_later_table_of_words_alone(tmp_path):
    model, later = TableRecommender().fit({"user": USERS, "item": ITEMS}), tmp_path / "later.csv"
    later.write_text("u4,jam\nu5,tea\n")
    assert model.partial_fit(later).estimator_.users_.tolist()[3:] == ["u4", "u5"]
    later.write_text("producto,cliente\njam,u6\n")
    with pytest.raises(InputError, match="header=True"):
        model.partial_fit(later)


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        ({"user": [9], "item": [9]}, "lacks 1 column of the earlier ratings: 'rating'"),
        ({"who": [9], "item": [9], "rating": [5]}, "lacks 1 column of the earlier ratings: 'user'"),
        ({"user": [9], "item": [9], "rating": ["good"]}, "is not a number"),
    ],
)
def test_a_refused_table_changes_nothing(batch, cause):
    model = TableRecommender().fit(frame(STARS))
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=cause):
        model.partial_fit(batch, titles={"item": [0], "title": ["tea"]})
    assert pickle.dumps(model) == before


def test_titles_wait_for_their_items(reopen):
    titles = {"item": range(5), "title": ["tea", "milk", "honey", "jam", "bread"]}
    model = reopen(TableRecommender().fit(frame(STARS[:6]), titles=titles))
    assert model.titles_ == {"0": "tea", "1": "milk", "2": "honey"}
    with pytest.raises(InputError, match="'jam' has no ratings"):
        model.like("jam")
    with pytest.warns(UserWarning, match="no title for 1 item: '5'"):
        model.partial_fit(frame(STARS[6:]))
    model.partial_fit(frame(STARS[:1]), titles={"item": [5, 0], "title": ["rice", "green tea"]})
    titles = {"item": range(6), "title": ["green tea", *titles["title"][1:], "rice"]}
    fresh = TableRecommender().fit(frame(STARS + STARS[:1]), titles=titles)
    assert (model.titles_, answers(model)) == (fresh.titles_, answers(fresh))
    assert model.like("jam").equals(fresh.like(3))


def test_a_basket_is_answered_from_its_known_items():
    model = ItemRecommender().fit(USERS, ITEMS)
    with pytest.warns(UserWarning, match=r"no ratings: \['jam', 7\]"):
        found = model.recommend_for(iter(["jam", "honey", 7, "jam"]))
    assert plain(found) == plain(model.recommend_for(["honey"]))
    for basket in ["jam", 7], "jam":
        with pytest.raises(InputError, match="Unknown item 'jam'"):
            model.recommend_for(basket)


@pytest.mark.parametrize("method", ["recommend_for", "like"])
@pytest.mark.parametrize("known", [["honey"], ["honey", "tea"], []])
def test_a_basket_of_a_table_s_items(method, known):
    ask = getattr(TableRecommender().fit({"user": USERS, "item": ITEMS}), method)
    warns = pytest.warns(UserWarning, match="passing over 2 items with no ratings: 'jam', '7'")
    refuses = pytest.raises(InputError, match="item 'jam' has no ratings")
    with warns if known else refuses:
        found = ask(["jam", *known, 7])
    assert not known or found.equals(ask(known))
