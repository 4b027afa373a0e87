"""A `TableIndex` that is filtered and changed, against a dict of rows searched exhaustively."""

import datetime
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import TableIndex
from vecinos.encoding.embeddings import EmbeddingEncoder, Prompts
from vecinos.search.corpus import Corpus
from vecinos.workflow.index.metadata import Metadata


def rows(ids, seed=0):
    rng, n = np.random.default_rng(seed), len(ids)
    return pl.DataFrame(
        {
            "id": ids,
            "lang": rng.choice(["es", "en", "NA"], n),
            "year": rng.integers(2000, 2005, n),
            "v": rng.normal(size=(n, 6)).astype(np.float32),
        }
    )


def exhaustive(frame, query, n):
    X, query = frame["v"].to_numpy().astype(float), np.asarray(query, float)
    distances = 1 - X @ query / np.linalg.norm(X, axis=1) / np.linalg.norm(query)
    return frame.drop("v").with_columns(distance=distances).sort("distance").head(n)


def assert_alike(found, expected):
    assert found.select(expected.columns[:-1]).equals(expected.drop("distance"))
    np.testing.assert_allclose(found["distance"], expected["distance"], atol=1e-12)


def reloaded(index, folder):
    vecinos.save(index, folder / "index")
    return TableIndex.load(folder / "index")


FILTERS = [
    (None, pl.lit(True)),
    ({"lang": "NA"}, pl.col("lang") == "NA"),
    (
        {"lang": ["es", "en"], "year": 2001},
        (pl.col("lang") != "NA") & (pl.col("year") == 2001),
    ),
    ({"year": []}, pl.lit(False)),
    (pl.col("year") > 2002, pl.col("year") > 2002),
]


@pytest.mark.parametrize("as_id", [int, str, lambda n: datetime.date.fromordinal(700_000 + n)])
def test_any_history_answers_as_its_remaining_rows(as_id, tmp_path):
    rng, index, held = np.random.default_rng(1), TableIndex(id="id"), rows([as_id(0)]).clear()
    for step in range(30):
        if step % 3 == 2:
            gone = held["id"].sample(fraction=rng.choice([0.05, 0.7]), seed=step)
            index.remove(gone if step % 2 else gone.to_list())
            held = held.filter(~pl.col("id").is_in(gone.implode()))
        else:
            ids = rng.choice(900, rng.choice([2, 20, 400]), replace=False)
            new = rows([*map(as_id, ids.tolist())], step)
            index.upsert(new.to_pandas() if step % 2 else new)
            held = pl.concat([held, new]).unique("id", keep="last", maintain_order=True)
        if step % 7 == 6:
            index = reloaded(index, tmp_path) if step % 2 else pickle.loads(pickle.dumps(index))
        assert index.n_rows_ == held.height
        query, (where, condition) = rng.normal(size=6), FILTERS[step % len(FILTERS)]
        passing, last = held.filter(condition), held[-1]
        assert_alike(index.search(query, 30, where=where), exhaustive(passing, query, 30))
        others = exhaustive(passing.filter(pl.col("id") != last["id"][0]), last["v"][0], 4)
        assert_alike(index.like(last["id"][0], 4, where=where), others)


def test_queries_come_in_any_form(tmp_path):
    frame = rows(range(50))
    index, two = TableIndex(id="id").fit(frame), frame[:2]
    X = two["v"].to_numpy()
    two.write_parquet(tmp_path / "two.parquet")
    np.save(tmp_path / "two.npy", X)
    expected = index.search(X, 3)
    assert expected.columns == ["query", "rank", "distance", "id", "lang", "year"]
    tables = two, two.to_pandas(), two.to_arrow(), *tmp_path.iterdir()
    for queries in *tables, two["v"], two.to_pandas()["v"], X.tolist(), [*X], two.to_dicts():
        assert index.search(queries, 3).equals(expected)
    for query in X[0], X[0].tolist(), two.row(0, named=True), str(X[0].tolist()):
        assert index.search(query, 3).drop("query").equals(expected[:3].drop("query"))


def test_an_index_starts_empty_and_may_end_so(tmp_path):
    index = TableIndex(id="id", vectors="v")
    for _ in range(2):
        for empty in index, reloaded(index, tmp_path), pickle.loads(pickle.dumps(index)):
            assert empty.upsert(rows([]).clear()).search([1.0] * 6).is_empty()
        assert index.upsert(rows([4, 5])).search([1.0] * 6)["rank"].to_list() == [1, 2]
        index.remove({4, 5})


def test_thresholds_and_a_table_against_itself():
    frame = rows([*"abcdefgh"])
    frame = pl.concat([frame, frame[0].with_columns(id=pl.lit("twin"))])
    found = (
        TableIndex(id="id").fit(frame).search(frame.reverse(), exclude_self=True, max_distance=0)
    )
    assert found.select("query", "id").rows() == [("twin", "a"), ("a", "twin")]
    found = TableIndex().fit(frame).search(frame, exclude_self=True, max_distance=0)
    assert found.select("query", "row").rows() == [(1, 9), (9, 1)]


TEXTS = [f"the {a} {b} sleeps" for a in ("red", "old", "big", "shy") for b in ("cat", "dog", "owl")]


def test_an_upserted_text_is_found_by_its_new_words(tmp_path):
    index = TableIndex(id="id", text="text").fit(pl.DataFrame({"id": range(12), "text": TEXTS}))
    held = dict(enumerate(TEXTS))
    for id, text in (20, "ξύλο"), (0, "жук"), (21, "猫が好き"), (20, "שלום"):
        index.upsert(pl.DataFrame({"id": [id], "text": [text]}))
        held[id] = text
        for copy in index, reloaded(index, tmp_path):
            found = copy.search(text, min_score=0.01)
            assert found.select("id", "score").rows() == [(id, pytest.approx(1))]
            assert copy.search("red owl")["score"].equals(index.search("red owl")["score"])
    assert index.search("ξύλο").is_empty()
    # Four changes are over a quarter of the texts, so the weights are those of a fresh fit.
    fresh = TableIndex(text="text").fit(pl.DataFrame({"text": [*held.values()]}))
    np.testing.assert_allclose(*(each.search("old cat жук")["score"] for each in (index, fresh)))


@pytest.mark.parametrize("keep", [None, "lang"])
def test_rows_of_a_text_file_change_too(tmp_path, keep):
    (tmp_path / "a.csv").write_text("id;x;lang\n007;1,5;es\n7;4;en\n8;9;es\n")
    index = TableIndex(id="id", keep=keep).fit(tmp_path / "a.csv")
    index.upsert(pd.DataFrame({"ID": ["7", "9"], "x": [20, 2], "lang": "es", "new": [True, False]}))
    found = reloaded(index.remove("8"), tmp_path).like("007", where={"lang": "es"})
    assert found.select("id", "x", "new").rows() == [("9", 2.0, False), ("7", 20.0, True)]


@pytest.mark.parametrize(
    ("held", "cell", "value"), [("1000 2500 4000", "1,500", 1500), ("0.1 0.5 0.9", "20%", 0.2)]
)
def test_a_new_cell_is_shown_and_filtered_as_it_is_compared(held, cell, value, tmp_path):
    lines = [f"{id};{x}" for id, x in zip("abc", held.split(), strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["id;x", *lines]))
    (tmp_path / "b.csv").write_text(f"id;x\nd;{cell}\n")
    index = reloaded(TableIndex(id="id").fit(tmp_path / "a.csv"), tmp_path)
    found = index.upsert(tmp_path / "b.csv").search([value], where={"x": cell})
    assert found.select("id", "x", "distance").rows() == [("d", value, pytest.approx(0))]


def test_filters_on_lists_categories_dates_and_missing_values():
    day = datetime.date(2024, 5, 1)
    frame = rows([1, 2, 3]).with_columns(
        tags=pl.Series([["a", "b"], ["b"], None]),
        lang=pl.Series(["es", "en", None], dtype=pl.Categorical),
        day=pl.Series([day, None, day]),
        open=pl.Series([False, True, True]),
    )
    index = TableIndex(id="id").fit(frame[:2]).upsert(frame[2:])
    for where, ids in [
        ({"tags": "b"}, {1, 2}),
        ({"lang": ["es", "fr", None]}, {1, 3}),
        ({"day": "2024-05-01", "open": "True"}, {3}),
        ({"day": None}, {2}),
        ({"id": [1.5, 2.0]}, {2}),
    ]:
        assert {*index.search([1] * 6, where=where)["id"]} == ids


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda index: index.remove([1, 77]), "no row has '77' in 'id'"),
        (lambda index: index.remove(np.arange(9) > 6), "not a boolean mask"),
        (lambda index: index.remove(rows([1])), "single values, not DataFrame"),
        (lambda index: index.like([1, [2]]), "single values, not list"),
        (lambda index: index.like(1, where={"lang": {"$ne": "es"}}), "single values, not dict"),
        (lambda index: index.like(1, where={"lang": pl.col("id")}), "single values, not Expr"),
        (lambda index: index.like(1, where={"year": datetime.date.min}), "'year' holds Int64"),
        (lambda index: index.remove(1.5), "no row has '1.5'"),
        (lambda index: index.upsert(rows([1, 1])), "'1' more than once"),
        (lambda index: index.upsert(rows(["1", "x"])), "line 2, column 'id': 'x' is not of its"),
        (lambda index: index.upsert(rows([1]).drop("v")), "lacks the column 'v'"),
        (lambda index: index.upsert(rows([1]).with_columns(v=[1.0])), "length 1, where 6"),
        (lambda index: index.search([1.0, 2.0]), "has 2 values, but the vectors of 'v' have 6"),
        (lambda index: index.search([[1.0] * 6, [1.0] * 6, [2.0]]), "row 2 has length 1"),
        (lambda index: index.search([]), "the query is empty"),
        (lambda index: index.search("a cat"), "needs the model that made 'v'"),
        (lambda index: index.search([1] * 6, exclude_self=True), "with the column 'id'"),
        (lambda index: index.like(1, where={"lng": 1}), "names 'lng'"),
        (lambda index: index.like(1, where={"year": "20x"}), "'year' holds Int64"),
        (lambda index: index.like(1, where=pl.col("year")), "True or False"),
        (lambda index: index.like(1, where=pl.col("lng") > 1), "cannot be evaluated"),
        (lambda index: index.like(1, min_score=0.5), "give max_distance"),
        (lambda index: TableIndex().upsert(rows([1])), "needs an index with a key column"),
    ],
)
def test_a_refusal_changes_nothing(call, cause):
    index = TableIndex(id="id").fit(rows(range(9)))
    before = index.search([1] * 6)
    with pytest.raises(ValueError, match=cause):
        call(index)
    assert index.search([1] * 6).equals(before)


def test_ids_may_come_from_a_generator():
    index = TableIndex(id="id").fit(rows(range(9)))
    assert index.like(iter([3, 4])).equals(index.like([3, 4]))
    assert index.remove(id for id in range(7)).like(8)["id"].to_list() == [7]


def test_a_change_copies_few_rows(monkeypatch):
    index, copied = TableIndex(id="id").fit(rows(range(20_000))), []

    def counted(method, rows_at):
        return lambda *given: copied.append(len(given[rows_at])) or method(*given)

    monkeypatch.setattr(Corpus, "_index_of", counted(Corpus._index_of, 2))
    monkeypatch.setattr(Metadata, "extended", counted(Metadata.extended, 1))
    for id in range(20):
        index.upsert(rows([id])).remove(100 + id).like(id)
    assert 0 < sum(copied) < 500


def test_a_search_sees_each_change_whole():
    def version(number):
        return rows(range(5), number).with_columns(year=pl.lit(number, pl.Int64))

    index = TableIndex(id="id").fit(version(0))

    def write(number):
        index.upsert(version(number)).upsert(rows([100 + number]))

    def read(_):
        found = index.search([1] * 6, 99, where={"id": range(5)})
        assert_alike(found, exhaustive(version(found["year"][0]), [1] * 6, 5))

    with ThreadPoolExecutor(4) as pool:
        for job in [pool.submit(task, at) for at in range(1, 25) for task in (write, read, read)]:
            job.result()
    assert index.n_rows_ == 29


def test_the_example(tmp_path):
    documents, changes = rows(range(200)), rows(range(150, 300), seed=1)
    paths = [tmp_path / name for name in ("documents.parquet", "changes.parquet", "index")]
    for frame, path in zip([documents, changes], paths, strict=False):
        frame.rename({"v": "embedding"}).write_parquet(path)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "semantic_search.py"))
    held = pl.concat([documents[1:150], changes]).filter(lang="es")
    assert_alike(example["main"](*paths), exhaustive(held, documents["v"][0], 3))


def test_words_are_embedded_by_the_model_that_made_the_vectors(monkeypatch, tmp_path):
    def embed(self, passages):
        return np.float32([[text.count(letter) for letter in "abcdef"] for text in passages])

    monkeypatch.setattr(EmbeddingEncoder, "_embed", embed)
    monkeypatch.setattr(EmbeddingEncoder, "prompts", Prompts(query="f "))
    frame = rows(range(30))
    index = reloaded(TableIndex(id="id", vectors="v", text_model="a/b").fit(frame), tmp_path)
    for query in "a cab", pl.DataFrame({"question": ["a cab"]}):
        assert_alike(index.search(query, 5), exhaustive(frame, [2, 1, 1, 0, 0, 1], 5))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_new_vectors_take_the_type_of_the_index(dtype):
    index = TableIndex(id="id").fit(pl.DataFrame({"id": [1, 2], "v": np.eye(2, dtype=dtype)}))
    index.upsert(pd.DataFrame({"id": [3, 4], "v": [[1.0, 1.0], np.float32([3, 4])]}))
    assert index._content.corpus.table.dtype == dtype
    assert index.like(3, 1)["id"].to_list() == [4]
