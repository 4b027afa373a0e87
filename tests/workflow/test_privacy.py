"""What was ignored, removed or dropped is in no summary, report, model file or pickle."""

import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from vecinos import KMeans, KNeighborsClassifier, TableIndex, TableModel, load, save
from vecinos.workflow.tasks import classify

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def patients():
    rng = np.random.default_rng(0)
    side = np.arange(60) % 2
    frame = pl.DataFrame(
        {
            "passport": [f"hush{at}" for at in range(60)],
            "ward": np.take(["hush-east", "hush-west", "hush-north"], np.arange(60) % 3),
            "pulse": (rng.normal(70, 3, 60) + 25 * side).round(1),
            "kg": [9000, None, *rng.normal(70, 9, 58).round(1).tolist()],
            "y": side,
        },
        strict=False,
    )
    return pl.concat([frame, frame[5].with_columns(passport=pl.lit("hush60"))])


def stored(model, tmp_path):
    save(model, tmp_path / "model")
    return (tmp_path / "model").read_bytes() + pickle.dumps(model)


IGNORED, UNLISTED = "--ignore passport,2", "--features pulse,kg"


@pytest.mark.parametrize(
    ("command", "option"),
    [
        # These two quote cells of columns that are no features.
        *product(["cluster -k 2 --save m", "audit -t y --against t.csv"], [IGNORED, UNLISTED]),
        ("fill", IGNORED),
        ("classify -k 1 --folds 2 --save m", UNLISTED),
        ("regress -k 1 --folds 2 --save m", IGNORED),
        ("select --save m", IGNORED),
        ("compare -m hart --folds 2", UNLISTED),
    ],
)
def test_a_column_left_out_is_only_passed_through(shell, command, option):
    patients().write_csv("t.csv")
    table = "" if command.startswith("compare") else "-o out.csv"
    run = shell.ok(f"{command} t.csv {option} --report r.html {table}")
    assert "hush" not in run.out + run.err
    assert "passport" not in run.out
    assert not any(b"hush" in path.read_bytes() for path in Path().glob("[mr]*"))
    assert not table or "hush" in shell.read("out.csv")[0]["passport"]


def test_a_column_that_names_rows_is_shown_unless_it_is_ignored(shell):
    patients().write_csv("t.csv")
    assert "hush" in shell.ok("cluster t.csv -k 2 --ignore ward").out
    assert "but for 'passport'" in shell.ok("audit t.csv --ignore ward").out


def notes(*texts, start=0):
    return pl.DataFrame({"id": range(start, start + len(texts)), "text": texts})


ROUTINE = [f"routine visit number {at}" for at in range(40)]
CHANGES = {
    "removed": lambda index: index.remove(40),
    "replaced": lambda index: index.upsert(notes("a routine visit", start=40)),
    "removed later": lambda index: (
        index.remove(3).upsert(notes("qwxyz", start=50)).remove([40, 50])
    ),
    "all but an empty one": lambda index: index.upsert(notes("", start=50)).remove([*range(41)]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_index_forgets_the_words_of_documents_that_are_gone(change, tmp_path):
    index = TableIndex(id="id", text="text").fit(notes(*ROUTINE, "visit by qwxyz"))
    assert b"wxyz" in stored(index, tmp_path)
    content = stored(change(index), tmp_path)
    assert not any(part in content for part in (b"qwxy", b"wxyz", b"qwx", b"xyz"))
    again, query = load(tmp_path / "model"), "visit 7 by qwxyz"
    assert again.search(query).equals(index.search(query))
    for each in index, again:
        assert each.upsert(notes("qwxyz", start=60)).search("qwxyz")["id"].to_list() == [60]


def test_an_index_keeps_a_word_until_its_last_document_goes():
    index = TableIndex(id="id", text="text").fit(notes(*ROUTINE, "qwxyz", "qwxyz"))
    assert index.remove(40).search("qwxyz")["score"].to_list() == [pytest.approx(1)]


def test_clusters_of_documents_hold_no_word_of_a_single_one(tmp_path):
    table = notes(*["football report"] * 15, *["mortgage report"] * 16, "mortgage of qwxyz")
    model = TableModel(KMeans(2), text="text").fit(table)
    assert b"wxyz" not in stored(model, tmp_path)
    labels = load(tmp_path / "model").predict(table)
    assert (labels == labels[0]).tolist() == [True] * 15 + [False] * 17


TOWNS = {"id": range(6), "kg": [1.0, 2, 3, 4, 5, 6], "town": [*"aaabb", "the only town of qwxyz"]}
FRAMES = {
    "Polars": lambda: pl.DataFrame(TOWNS),
    "Enum": lambda: pl.DataFrame(TOWNS).cast({"town": pl.Enum(sorted({*TOWNS["town"]}))}),
    "Arrow": lambda: pa.table(TOWNS | {"town": pa.array(TOWNS["town"]).dictionary_encode()}),
    "pandas": lambda: pd.DataFrame(TOWNS).astype({"town": "category"}),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_row_that_was_removed_or_never_given_leaves_no_category(make, tmp_path):
    table, y = make(), [*"xxyyxy"]
    index = TableIndex(id="id", keep="town", text=False, metric="heom").fit(table)
    classifier = KNeighborsClassifier(1, metric="heom").fit(table, y)
    assert all(b"qwxyz" in stored(model, tmp_path) for model in (index, classifier))
    classifier.remove([5])
    for model in index.remove(5), classifier, clone(classifier).fit(table[:5], y[:5]):
        assert b"qwxyz" not in stored(model, tmp_path)
    again = pickle.loads(pickle.dumps(classifier)).partial_fit(table[5:], y[5:])
    assert again.predict(table).tolist() == y
    again, town = pickle.loads(pickle.dumps(index)), {"town": TOWNS["town"][5]}
    assert again.like(0, where=town).is_empty()
    assert again.upsert(table[5:]).like(0, where=town)["id"].to_list() == [5]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(TOWNS).set_index(["town", "id"]),
        FRAMES["pandas"]().set_index("town"),
        pa.table(TOWNS | {"town": pa.array(TOWNS["town"]).dictionary_encode()}),
    ],
    ids=["MultiIndex", "CategoricalIndex", "Arrow"],
)
def test_levels_of_rows_that_were_never_given_are_not_pickled(table, tmp_path):
    model = KNeighborsClassifier(1, metric="heom").fit(table[:5], [*"xxyyx"])
    assert b"qwxyz" not in stored(model, tmp_path)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["qwxyz", "a", "b"])])
def test_an_index_lists_no_category_of_a_removed_row(dtype, tmp_path):
    names = pl.Series(["qwxyz", "a", "b"], dtype=dtype)
    table = pl.DataFrame({"id": names, "kg": [1.0, 2, 3], "town": names})
    table = table.with_columns(tags=pl.concat_list("town"))
    index = TableIndex(id="id", features="kg").fit(table).remove("qwxyz")
    assert b"qwxyz" not in stored(index, tmp_path)
    found, expected = load(tmp_path / "model").search([1.0]), index.search([1.0])
    assert (found.rows(), found["town"].dtype) == (expected.rows(), pl.Categorical)
    assert "qwxyz" not in str(found.schema)


def unforgetting(model, table, monkeypatch):
    monkeypatch.setattr(classify, "without_dropped_rows", lambda model, *_: model)
    return TableModel(**model.get_params()).fit(table)


@pytest.mark.parametrize(
    ("select", "metric"),
    [("hart", "heom"), ("wilson,ib2", "gower"), ("hart", "hamming"), ("wilson,hart", "euclidean")],
)
def test_a_selection_forgets_the_ids_and_categories_of_dropped_rows(
    select, metric, tmp_path, monkeypatch
):
    towns = [f"a town with the long name {at // 2:02}" for at in range(61)]
    table = patients().with_columns(ward=pl.Series(towns), kg=pl.col("kg").clip(0, 99))
    table = table.drop("kg") if metric == "hamming" else table  # which takes no missing value
    model = TableModel(select=select, id="passport", keep="ward", metric=metric).fit(table)
    kept, content = table[model.estimator_.sample_indices_], stored(model, tmp_path)
    assert {town for town in towns if town.encode() in content} == {*kept["ward"]} != {*towns}
    assert (tmp_path / "model").read_bytes().count(b"hush") == len(kept)
    named = {text.partition(":")[0] for text in model.explain(table)["neighbours"]}
    assert named == {*kept["passport"]}
    new = table.with_columns(pl.col("pulse").shuffle(0))
    expected = unforgetting(model, table, monkeypatch).predict(new)
    assert load(tmp_path / "model").predict(new).tolist() == expected.tolist()


@pytest.mark.parametrize("options", [{}, {"n_neighbors": 2}, {"max_distance": 0.4}])
def test_a_selection_forgets_words_that_no_answer_needs(options, tmp_path, monkeypatch):
    texts = ["football match", "mortgage rates", "football qwxyz", "mortgage for qwxyz"]
    table = notes(*texts).with_columns(y=pl.Series([*"abab"]))
    model = TableModel(select="hart", text="text", **options).fit(table)
    assert (b"wxyz" in stored(model, tmp_path)) == ("max_distance" in options)
    expected = unforgetting(model, table, monkeypatch).predict_proba(table)
    assert load(tmp_path / "model").predict_proba(table) == pytest.approx(expected)
