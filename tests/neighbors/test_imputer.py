import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import impute as theirs
from sklearn.utils import estimator_checks

import vecinos
from tests.reference.vote import vote
from tests.storage.test_round_trip import pandas_table, polars_table
from vecinos import KNNImputer
from vecinos.metrics.fitting import fit_metric


def with_holes(n_rows, seed):
    """One column is empty, one has few donors, and one has a value only in three rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 7))
    X[rng.random(X.shape) < [0.1, 0.1, 1, 0.3, 0.95, 0, 0]] = X[3:, 5] = X[-1] = np.nan
    return X


@estimator_checks.parametrize_with_checks([KNNImputer(), KNNImputer(add_indicator=True)])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_names_and_containers(check):
    getattr(estimator_checks, check)("KNNImputer", KNNImputer())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_neighbors": 1, "add_indicator": True},
        {"n_neighbors": 40, "keep_empty_features": True},
        {"weights": "distance", "missing_values": -9, "add_indicator": True},
        {"weights": lambda d: 1 / (1 + d)},
    ],
)
def test_it_agrees_with_its_namesake(options, monkeypatch):
    monkeypatch.setattr("vecinos.neighbors.donors.SLOTS_AT_ONCE", 9000)
    marker = options.get("missing_values", np.nan)
    X, new = (np.nan_to_num(with_holes(300, seed), nan=marker) for seed in (0, 1))
    ours, other = KNNImputer(**options), theirs.KNNImputer(**options)
    assert_allclose(ours.fit_transform(X), other.fit_transform(X), atol=1e-9)
    assert_allclose(ours.transform(new), other.transform(new), atol=1e-9)
    # scikit-learn leaves out the name of an empty column that it keeps.
    names = ["x2"] * ours.keep_empty_features
    assert sorted(ours.get_feature_names_out()) == sorted([*names, *other.get_feature_names_out()])
    assert other.get_params().keys() <= ours.get_params().keys()


@pytest.mark.parametrize("metric", ["gower", "heom", "hvdm"])
def test_donors_are_the_nearest_rows_that_have_the_column(metric):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 13, (250, 4)) * 1.0, rng.integers(0, 3, 250)
    X[rng.random(X.shape) < [0.2, 0.95, 0.2, 0]] = np.nan
    distance = {"metric": metric, "categorical_features": [0]}
    filled = KNNImputer(**distance).fit_transform(X, y)
    fitted = fit_metric(X, y, **distance)
    cells = fitted.prepare(X)
    distances = fitted.pairwise(cells, cells)
    for row, at in np.argwhere(np.isnan(X)):
        donors = [j for j in distances[row].argsort(kind="stable") if not np.isnan(X[j, at])][:5]
        if at:
            assert filled[row, at] == pytest.approx(X[donors, at].mean())
        else:
            code = vote(distances[row, donors], cells[donors, 0].astype(int))
            assert filled[row, 0] == X[cells[:, 0] == code, 0][0]


def test_a_callable_metric_sees_nan_and_is_pickled():
    X = np.array([[1, -9, 0], [2, 5, -9], [9, 7, 0.0]])
    model = KNNImputer(n_neighbors=1, metric=shared_manhattan, missing_values=-9).fit(X)
    assert pickle.loads(pickle.dumps(model)).transform(X)[0].tolist() == [1, 5, 0]


def shared_manhattan(a, b, *, missing_values=np.nan):
    return np.nansum(abs(a - b))


def test_a_pandas_frame_keeps_its_dtypes_index_and_cells(tmp_path):
    X = pandas_table()[0].drop(columns="empty").set_axis(np.arange(40) // 2)
    X["moment"] = X["moment"].mask(np.arange(40) == 5)
    model, before = KNNImputer(), X.copy()
    filled = model.fit_transform(X)
    assert model.effective_metric_ == "gower"
    pd.testing.assert_frame_equal(X, before)
    assert not filled.isna().any(axis=None)
    for name, column in X.items():
        pd.testing.assert_series_equal(filled[name][column.notna()], column.dropna())
    assert filled["moment"].iloc[5] in set(X["moment"])
    vecinos.save(model, tmp_path / "model")
    pd.testing.assert_frame_equal(vecinos.load(tmp_path / "model").transform(X), filled)


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_arrow])
def test_a_polars_or_arrow_frame_keeps_its_dtypes_and_cells(convert):
    table = polars_table()[0].drop("empty")
    table = table.with_columns(
        price=pl.col("size").cast(pl.Decimal(9, 3)), nans=pl.col("size").fill_null(np.nan)
    )
    filled = KNNImputer().fit_transform(X := convert(table))
    assert (type(filled), filled.schema) == (type(X), X.schema)
    for old, new in zip(table.fill_nan(None), pl.DataFrame(filled).fill_nan(None), strict=True):
        assert not new.has_nulls()
        assert new.filter(old.is_not_null()).to_list() == old.drop_nulls().to_list()


CELLS = {
    "x": [0.0, 1, 2, 50],
    "count": [1, 2, 2, 9],
    "colour": ["red", "blue", "blue", "red"],
    "flag": [True, False, True, False],
    "day": [date(2020, 1, day) for day in (1, 4, 5, 30)],
    "price": list(map(Decimal, ["1.5", "2.5", "3.5", "9.5"])),
}


@pytest.mark.parametrize("training", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_one_new_row_whose_columns_have_no_type(training, container):
    row = container(dict.fromkeys(CELLS, (None,)) | {"x": [1.0]})
    filled = KNNImputer(n_neighbors=3).fit(training(CELLS)).transform(row)
    found = [filled[name][0] for name in CELLS]
    found[4] = pd.Timestamp(found[4]).date()
    assert found == [1, pytest.approx(5 / 3), "blue", True, date(2020, 1, 4), Decimal("2.5")]


def test_integers_are_rounded_and_a_category_is_added_if_need_be():
    model = KNNImputer(n_neighbors=3).fit(pd.DataFrame(CELLS).iloc[:, :3])
    row = pd.DataFrame({"x": [1.0], "count": [None], "colour": [None]})
    row = row.astype({"count": "Int8", "colour": pd.CategoricalDtype(["red"])})
    assert model.transform(row).iloc[0].tolist() == [1, 2, "blue"]
    row = pl.DataFrame(
        [(1.0, None, None)], {"x": float, "count": int, "colour": pl.Enum(["red"])}, orient="row"
    )
    assert model.transform(row).rows() == [(1, 2, "blue")]


def test_flags_are_measured_as_scikit_learn_measures_them():
    X = pd.DataFrame(with_holes(61, 0)[:60]).assign(flag=np.arange(60) % 2 == 0).rename(columns=str)
    ours, other = KNNImputer(add_indicator=True), theirs.KNNImputer(add_indicator=True)
    filled = ours.fit_transform(X)
    assert_allclose(filled.astype(float), other.fit_transform(X), atol=1e-9)
    assert list(filled) == list(other.get_feature_names_out())


def test_a_marker_in_text():
    X = np.array([["1", "ant"], ["2", "?"], ["?", "bee"], ["9", "bee"]])
    filled = KNNImputer(n_neighbors=1, missing_values="?").fit_transform(X)
    assert (filled[1, 1], filled[2, 0]) == ("ant", 9)


@pytest.mark.parametrize("copy", [True, False])
def test_filling_in_place(copy):
    X = np.array([[1, np.nan], [2, 5]], np.float32)
    filled = KNNImputer(copy=copy).fit_transform(X)
    assert (filled.dtype, filled[0, 1], filled is X) == (np.float32, 5, not copy)


@pytest.mark.parametrize(
    "options",
    [{"metric": "cosine"}, {"weights": [2, 1]}, {"missing_values": [0, 1]}, {"n_neighbors": 0}],
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KNNImputer(**options).fit([[1, 2]])


def test_an_indicator_overwrites_no_column():
    X = pd.DataFrame({"a": [1, None], "missingindicator_a": [5, 6]})
    with pytest.raises(ValueError, match="name of an indicator"):
        KNNImputer(add_indicator=True).fit_transform(X)


@pytest.mark.parametrize(
    ("learnt", "cell", "polars", "pandas", "expected"),
    [
        ([1.0, 2.0, 9.0], 4, pl.Int64, "Int64", 1.5),
        ([300, 302, 9], 4, pl.Int8, "Int8", 301),
        ([-3, -5, 9], 4, pl.UInt32, "UInt32", -4),
        ([0.25, 0.5, 9.0], True, pl.Boolean, "boolean", 0.375),
        (
            [datetime(2020, 1, 1, 5, 0, 0, 7)] * 3,
            datetime(2020, 1, 2),
            pl.Datetime("ms"),
            "datetime64[s]",
            datetime(2020, 1, 1, 5, 0, 0, 7),
        ),
    ],
)
def test_a_batch_whose_dtype_is_too_coarse_is_widened(learnt, cell, polars, pandas, expected):
    model = KNNImputer(n_neighbors=2).fit(pl.DataFrame({"x": [1.0, 2, 9], "y": learnt}))
    batch = {"x": [1.0, 9.0], "y": [None, cell]}
    frames = pl.DataFrame(batch).cast({"y": polars}), pd.DataFrame(batch).astype({"y": pandas})
    for frame in frames:
        for each in model, pickle.loads(pickle.dumps(model)):
            assert list(each.transform(frame)["y"]) == [expected, cell]
