"""`TableIndex` and `TableRecommender` against the commands, and against plain arithmetic."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from tests.cli.test_recommend import RATINGS, TITLES
from vecinos import TableIndex, TableRecommender

VERSION1 = Path(__file__).parents[1] / "storage" / "version1"
FAQ = {
    "code": [30, 1, 40, 2],
    "question": ["I lost my card", "Change the PIN", "My card was lost", "A new PIN please"],
    "price": [1.5, None, 2.0, 3.0],
}


@pytest.fixture
def faq(shell):
    pl.DataFrame(FAQ).write_csv("faq.csv")
    return "faq.csv"


def test_documents_come_with_their_typed_cells(faq):
    ids, scores = vecinos.TextIndex().fit(FAQ["question"]).search("pin", 2)
    expected = pl.DataFrame({"query": "pin", "rank": [1, 2], "score": scores})
    expected = expected.hstack(pl.DataFrame(FAQ)[ids])
    for table in faq, vecinos.read_table(faq), pl.DataFrame(FAQ), pd.DataFrame(FAQ):
        index = TableIndex(id="code").fit(table)
        assert index.search("pin", 2).equals(expected)
        assert index.like([30, 2], 1).select("query", "code").rows() == [(30, 40), (2, 1)]
    assert index.search("xyz").schema == expected.schema
    assert index.features_ == ["question"]


def test_rows_are_asked_for_in_any_form(blobs):
    X, _, new, _ = blobs
    distances = np.linalg.norm((new[:2, None] - X) / X.std(axis=0), axis=2)
    index, frame = TableIndex().fit("train.csv"), pl.read_csv("new.csv")[:2]
    frame.write_csv("two.csv")
    forms = [frame, frame.to_pandas(), "two.csv", Path("two.csv"), new[:2], frame.to_dicts()]
    for queries in *forms, [",".join(map(str, row)) for row in new[:2]]:
        found = index.search(queries, 3)
        assert found["row"].to_list() == (distances.argsort()[:, :3] + 1).ravel().tolist()
        assert found["distance"].to_numpy() == pytest.approx(np.sort(distances)[:, :3].ravel())
    for query in new[0], new[0].tolist(), frame.row(0, named=True), frame.to_pandas().iloc[0, ::-1]:
        assert index.search(query, 1)["row"].to_list() == [distances[0].argmin() + 1]


@pytest.mark.parametrize(
    ("table", "keywords", "options"),
    [
        ("faq.csv", {"id": "code"}, "--id code"),
        ("penguins.csv", {"keep": "island"}, "--keep island"),
        ("penguins.csv", {"features": [2, 3], "p": 1}, "--features 2,3 -p 1"),
    ],
)
def test_one_file_serves_python_and_the_command(shell, faq, table, keywords, options):
    index = TableIndex(**keywords).fit(table)
    found, facts = index.like(2, 3), shell.json(f"search {table} {options} --like 2 -k 3 --save a")
    matches = facts["results"][0]["matches"]
    assert [match[found.columns[2]] for match in matches] == found[:, 2].to_list() != []

    vecinos.save(index, "b")
    assert shell.json("search b --like 2 -k 3") == facts
    copies = [*map(TableIndex.load, "ab"), vecinos.load("b"), pickle.loads(pickle.dumps(index))]
    for copy in copies:
        assert copy.like(2, 3).equals(found)
        assert (copy.id, copy.notes_) == (index.id, index.notes_)


@pytest.mark.parametrize("name", ["cli-rows", "cli-documents"])
def test_released_files_open(shell, name):
    path = VERSION1 / f"{name}.vecinos"
    matches = shell.json(f"search {path} --like 1 -k 2")["results"][0]["matches"]
    assert TableIndex.load(path).like(1, 2)["row"].to_list() == [m["row"] for m in matches] != []


@pytest.mark.parametrize("name", ["cli-rows", "cli-documents"])
def test_load_gives_the_whole_index_of_a_released_file(name):
    path = VERSION1 / f"{name}.vecinos"
    assert vecinos.load(path).like(1, 2).equals(TableIndex.load(path).like(1, 2))


def test_a_failed_fit_leaves_the_index_whole(faq):
    index = TableIndex(id="code")
    found = index.fit(faq).search("pin")
    with pytest.raises(ValueError, match="id names 'code', which has '1' more than once"):
        index.fit(pl.DataFrame(FAQ | {"code": [1, 1, 2, 3]}))
    assert index.search("pin").equals(found)


def test_true_is_a_like_and_false_is_only_seen(tmp_path):
    ratings = pl.DataFrame({"user": [*"aaabb"], "item": [1, 2, 3, 1, 3], "liked": [1, 1, 1, 1, 0]})
    expected = TableRecommender().fit(ratings).recommend_all()
    assert expected.select("user", "item").rows() == [("b", 2)]
    (ratings := ratings.cast({"liked": pl.Boolean})).write_csv(tmp_path / "ratings.csv")
    for table in ratings, tmp_path / "ratings.csv":
        assert TableRecommender().fit(table).recommend_all().equals(expected)


def test_a_number_is_only_the_id_that_it_equals():
    shop = TableRecommender().fit(pl.DataFrame({"user": [*"aaab"], "item": [1, 2, 3, 1]}))
    assert shop.recommend("b", among=[2.0, 3, 9])["item"].to_list() == [2, 3]
    with pytest.raises(ValueError, match="item '-1' has no ratings"):
        shop.recommend_for([-1])


def test_a_notebook_shows_the_notes_as_text():
    index = TableIndex().fit(pl.DataFrame({"<b>": FAQ["question"]}))
    assert "searching &#x27;&lt;b&gt;&#x27;" in index._repr_html_()


def test_suggestions_are_the_commands_and_share_its_files(shell):
    shell.write("ratings.csv", "user,item,rating", RATINGS)
    shell.write("titles.csv", "item,title", TITLES)
    facts = shell.json("recommend ratings.csv --titles titles.csv --user u3 --save a")
    expected = [
        ("u3", rank, e["item"], e["title"], e["score"], [own["item"] for own in e["because"]])
        for rank, e in enumerate(facts["results"], 1)
    ]
    model = TableRecommender().fit(
        pd.DataFrame(RATINGS, columns=["user", "item", "rating"]), titles="titles.csv"
    )
    vecinos.save(model, "b")
    assert shell.json("recommend b --user u3") == facts
    for copy in model, *map(TableRecommender.load, "ab"), pickle.loads(pickle.dumps(model)):
        assert copy.recommend(["u3", "u4"]).rows() == expected != []
    for items, options in ("alien", "--item 7"), (["7", "30"], "--item 7 --item 30"):
        results = shell.json(f"recommend a {options}")["results"]
        assert model.like(items).drop("rank").to_dicts() == results


def test_a_saved_index_takes_a_key_column(tmp_path):
    rows = pl.DataFrame({"code": ["a", "b", "c"], "x": [0.0, 1.0, 5.0], "y": [0.0, 1.0, 5.0]})
    vecinos.save(TableIndex().fit(rows), path := tmp_path / "index.vecinos")
    index = TableIndex.load(path, id="code")
    assert index.remove("b").like("a", n=1)["code"].to_list() == ["c"]


def test_a_saved_recommender_takes_titles(tmp_path):
    likes = pl.DataFrame({"user": [1, 1, 2, 2], "item": [10, 20, 10, 20]})
    vecinos.save(TableRecommender().fit(likes), path := tmp_path / "likes.vecinos")
    titles = pl.DataFrame({"item": [10, 20], "title": ["tea", "milk"]})
    model = TableRecommender.load(path, titles=titles)
    assert model.like("milk")["title"].to_list() == ["tea"]


def test_a_filter_names_the_other_spellings_that_it_passes_over(tmp_path, recwarn):
    rows = "A,Madrid,1.5\nB,Madrid,2.5\nC,madrid,3.5\nD,Lugo,4\nE,,5\n"
    (tmp_path / "shops.csv").write_text(f"id,city,x\n{rows}")
    index = TableIndex(id="id").fit(tmp_path / "shops.csv")

    def found(city):
        recwarn.clear()
        ids = index.like("A", where={"city": city})["id"].to_list()
        return ids, [str(each.message).partition(" in column")[0] for each in recwarn]

    assert found("Madrid") == (["B"], ["where passes over 'madrid'"])
    assert found("LUGO") == ([], ["where passes over 'Lugo'"])
    assert found(["Madrid", "madrid", None]) == (["B", "C", "E"], [])
    index.remove("C")
    assert found("Madrid") == (["B"], [])
