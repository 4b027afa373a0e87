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
    "command", ["classify", "regress -t size", "select", "cluster", "cluster -k 2 -t kind"]
)
def test_every_command_reports_on_them(shell, command):
    facts = shell.json(f"{command} train.parquet --report page.html -o out.parquet")
    assert (facts["features"], facts["metric"]) == (["v"], "cosine")
    assert pl.read_parquet("out.parquet").schema["v"] == pl.List(pl.Float32)


def test_other_columns_may_be_chosen_instead(shell):
    assert shell.json("classify train.parquet --features size")["metric"] == "euclidean"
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
