"""A column of vectors gives what the array of those vectors gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import vecinos
from vecinos.encoding.containers import as_table

X = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)
Y = (X[:, 0] > 0).astype(int)


def lists(rows):
    return pa.array([None if row is None else list(row) for row in rows], pa.list_(pa.float32()))


def fixed(rows):
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


RAGGED = {
    "pandas arrays": lambda rows: pd.Series(list(rows), index=range(7, 7 + len(rows))),
    "pandas frame": lambda rows: pd.DataFrame({"v": list(rows)}),
    "pandas objects": lambda rows: pd.Series(list(rows)).to_numpy(),
    "pandas arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(lists(rows))),
    "polars list": lambda rows: pl.Series(lists(rows)),
    "polars frame": lambda rows: pl.DataFrame({"v": lists(rows)}),
    "arrow list": lists,
    "arrow chunks": lambda rows: pa.chunked_array([lists(rows)[:2], lists(rows)[2:]]),
    "arrow table": lambda rows: pa.table({"v": lists(rows)}),
}
SHARING = {
    "polars array": pl.Series,
    "polars array frame": lambda rows: pl.DataFrame({"v": rows}),
    "arrow fixed": fixed,
    "arrow slice": lambda rows: fixed(rows)[0:],
    "arrow tensor": pa.FixedShapeTensorArray.from_numpy_ndarray,
}
FORMS = RAGGED | SHARING
ESTIMATORS = [
    (vecinos.NearestNeighbors(metric="cosine"), "kneighbors"),
    (vecinos.KNeighborsClassifier("loo"), "predict_proba"),
    (vecinos.KNeighborsRegressor(), "predict"),
    (vecinos.MinimumDistanceClassifier(), "predict"),
    (vecinos.KMeans(3, random_state=0), "transform"),
    (vecinos.SelectedClassifier(vecinos.WilsonEditing()), "predict"),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_estimator_takes_it(form):
    column = FORMS[form](X)
    assert as_table(column).dtype == np.float32
    for estimator, method in ESTIMATORS:
        expected = getattr(clone(estimator).fit(X, Y), method)(X[:9])
        found = getattr(clone(estimator).fit(column, Y), method)(FORMS[form](X[:9]))
        np.testing.assert_array_equal(found, expected)
    selector = vecinos.WilsonEditing()
    kept, _ = selector.fit_resample(column, Y)
    np.testing.assert_array_equal(as_table(kept), X[selector.sample_indices_])


@pytest.mark.parametrize("form", SHARING)
def test_arrow_memory_is_not_copied(form):
    column = SHARING[form](X)
    assert np.shares_memory(as_table(column), as_table(column))


def test_a_slice_is_its_own_rows():
    for column in lists(X), fixed(X), pl.Series(X), pl.Series(lists(X)):
        np.testing.assert_array_equal(as_table(column[3:9]), X[3:9])


@pytest.mark.parametrize("form", RAGGED)
@pytest.mark.parametrize(
    ("row", "cell", "fault"),
    [
        (0, None, "is missing"),
        (3, None, "is missing"),
        (0, [1.0], "has length 1, where others have 5"),
        (4, [1.0, None, 1.0, 1.0, 1.0], "has a value that is missing"),
    ],
)
def test_a_faulty_vector_is_named(form, row, cell, fault):
    rows = X.tolist()
    rows[row] = cell
    with pytest.raises(ValueError, match=f"^The vector in row {row} {fault}"):
        vecinos.NearestNeighbors().fit(RAGGED[form](rows))


def test_beside_other_columns_each_place_is_a_column():
    expected = vecinos.NearestNeighbors().fit(np.column_stack([Y, X])).kneighbors()
    frame = pd.DataFrame({"y": Y, "v": list(X)}).set_axis(range(60, 0, -1))
    for table in frame, pl.DataFrame({"y": Y, "v": X}), pa.table({"y": Y, "v": fixed(X)}):
        search = vecinos.NearestNeighbors().fit(table)
        assert search.feature_names_in_[:3].tolist() == ["y", "v[0]", "v[1]"]
        np.testing.assert_array_equal(search.kneighbors(), expected)
