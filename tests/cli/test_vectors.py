"""The commands on a Parquet file with a column of vectors."""

import numpy as np
import polars as pl
import pytest

import vecinos

X = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)
Y = np.where(X[:, 0] > 0, "up", "down")


@pytest.fixture(autouse=True)
def frame(shell):
    frame = pl.DataFrame({"size": X[:, 1] * 1e3, "kind": Y, "v": X})
    frame[:50].with_columns(pl.col("v").arr.to_list()).write_parquet("train.parquet")
    frame[50:].write_parquet("new.parquet")
    return frame


def test_the_vectors_alone_are_compared_by_cosine(shell, frame):
    expected = vecinos.KNeighborsClassifier(3, metric="cosine").fit(X[:50], Y[:50]).predict(X[50:])
    said = shell.ok("classify train.parquet new.parquet -k 3 --save model -o out.parquet").err
    assert "compared alone, without 'size'" in said
    assert pl.read_parquet("out.parquet").equals(frame[50:].with_columns(prediction=expected))
    assert "'v' are left out" in shell.ok("predict model new.parquet -o out.csv").err
    assert pl.read_csv("out.csv")["prediction"].to_list() == expected.tolist()
    model = vecinos.TableModel.load("model")
    assert model.predict(frame[50:].to_pandas()).tolist() == expected.tolist()
    assert model.estimator_._fit_X.dtype == np.float32


@pytest.mark.parametrize(
    "command",
    ["classify --folds 2", "regress -t size --folds 2", "select", "cluster -k 2-3 -t kind"],
)
def test_every_command_reports_on_them(shell, command):
    facts = shell.json(f"{command} train.parquet --report page.html -o out.parquet")
    assert (facts["features"], facts["metric"]) == (["v"], "cosine")
    assert pl.read_parquet("out.parquet").schema["v"] == pl.List(pl.Float32)


def test_other_columns_may_be_chosen_instead(shell):
    assert shell.json("classify train.parquet --features size --folds 0")["features"] == ["size"]
    for option in "--features size,v", "--keep size":
        assert "together with 'size'" in shell.refusal(f"classify train.parquet {option}")


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ([[1.0] * 5, None], "line 2, column 'v': the list is missing"),
        ([[1.0] * 5, [1.0]], "line 2, column 'v': the list has length 1"),
        ([[1.0] * 5, [np.nan] * 5], "line 2, column 'v': the list has a value that is not"),
        ([[1.0] * 4], "has length 4, where 5 is needed"),
    ],
)
def test_a_faulty_vector_is_named(shell, cells, fault):
    pl.DataFrame({"v": cells}).write_parquet("bad.parquet")
    assert fault in shell.refusal("classify train.parquet bad.parquet")


def rows(facts):
    return [[match["row"] for match in result["matches"]] for result in facts["results"]]


def test_search_filters_limits_and_leaves_each_row_out(shell):
    unit = X[:50] / np.linalg.norm(X[:50], axis=1, keepdims=True)
    distances = 1 - unit @ unit.T + 9 * np.eye(50) + 9 * (Y[:50] != "up")
    expected = [[at + 1 for at in row.argsort()[:3] if row[at] < 0.3] for row in distances]
    options = "--queries train.parquet --exclude-self --where kind=up --max-distance 0.3 -k 3"
    assert rows(shell.json(f"search train.parquet --vectors v {options} --save index")) == expected
    assert rows(shell.json(f"search index {options} --where kind=left")) == expected
    assert "COL=VALUE" in shell.refusal("search index --like 1 --where kind")
    assert "give --max-distance" in shell.refusal("search index --like 1 --min-score 0.5")


def test_a_query_tells_whether_words_or_vectors_are_searched(shell):
    cells = {"text": ["a red apple", "the blue sky"], "v": [[1.0, 0.0], [0.0, 1.0]]}
    pl.DataFrame(cells).write_parquet("both.parquet")
    pl.DataFrame(cells | {"v": [*map(str, cells["v"])]}).write_csv("both.csv")
    shell.write("words.csv", "text", [["sky"]])
    for question, feature in [
        ("both.parquet -q sky --min-score 0.1", "text"),
        ("both.parquet --queries words.csv", "text"),
        ("both.parquet -q 0.1,0.9", "v"),
        ("both.parquet --like 1", "v"),
        ("both.csv --vectors v -q '[0.1, 0.9]'", "v"),
    ]:
        facts = shell.json(f"search {question} -k 1")
        assert (facts["features"], rows(facts)) == ([feature], [[2]])
