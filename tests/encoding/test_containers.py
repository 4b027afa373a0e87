import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from vecinos import KMeans, NearestNeighbors
from vecinos.encoding.columns import as_numbers, fit_column_encoder
from vecinos.encoding.containers import as_table, check_columns, stack_rows, take_rows

FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]
NAN = np.nan


@pytest.mark.parametrize(
    "build",
    [
        np.array,
        list,
        sparse.csc_matrix,
        sparse.coo_array,
        lambda rows: pd.DataFrame(rows, index=[9, 8, 7]),
        lambda rows: pl.DataFrame(rows, orient="row"),
    ],
)
def test_rows_are_taken_in_the_callers_container(build):
    X = build([[1, 2], [3, 4], [5, 6]])
    taken = take_rows(X, np.array([2, 0]))
    assert type(taken) is type(X)
    assert_array_equal(as_numbers(taken), [[5, 6], [1, 2]])


@pytest.mark.parametrize("build", [np.array, list, pd.Series, pl.Series])
def test_labels_are_taken_in_the_callers_container(build):
    y = build(["a", "b", "c"])
    taken = take_rows(y, np.array([2, 0]))
    assert type(taken) is type(y)
    assert list(taken) == ["c", "a"]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("second", [*FRAMES, lambda _: as_table([[0.5, None], [None, "c"]])])
def test_stacking_widens_dtypes(frame, second):
    first = frame({"size": [1, 2], "kind": ["a", "b"]})
    stacked = stack_rows([first, second({"size": [0.5, None], "kind": [None, "c"]})])
    assert type(stacked) is type(first)
    assert_array_equal(
        fit_column_encoder(stacked).encode(stacked), [[1, 0], [2, 1], [0.5, NAN], [NAN, 2]]
    )


def test_stacking_keeps_numbered_categories_categorical():
    parts = [pd.DataFrame({"zone": pd.Categorical(zones)}) for zones in ([1, 2], [3])]
    assert fit_column_encoder(stack_rows(parts)).categories == [["1", "2", "3"]]


@pytest.mark.parametrize("frame", FRAMES)
def test_columns_are_checked_by_name(frame):
    model = BaseEstimator()
    check_columns(model, frame({"a": [1], "b": [2]}), reset=True)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        check_columns(model, frame({"b": [1], "a": [2]}), reset=False)
    with pytest.raises(ValueError, match=r"(?s)unseen at fit time:\n- c.*missing:\n- b"):
        check_columns(model, frame({"a": [1], "c": [2]}), reset=False)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        check_columns(model, [[1, 2]], reset=False)
    check_columns(model, [[1]], reset=True)
    assert vars(model) == {"n_features_in_": 1}


@pytest.mark.parametrize(
    "X",
    [
        [[20, "red", True], [None, "blue", False], [40, None, None]],
        np.array([["20", "red", "yes"], ["nan", "blue", "no"], ["40", "", ""]]),
        pd.DataFrame(
            {
                "a": pd.array([20, None, 40], "Int64"),
                "b": pd.Categorical(["red", "blue", None]),
                "c": pd.array([True, False, None], "boolean"),
            }
        ),
        pl.DataFrame(
            {
                "a": [20.0, NAN, 40.0],
                "b": pl.Series(["red", "blue", None], dtype=pl.Enum(["red", "blue"])),
                "c": [True, False, None],
            }
        ),
    ],
)
def test_every_container_is_coded_alike(X):
    coding = fit_column_encoder(X)
    assert coding.categorical.tolist() == [False, True, True]
    assert_array_equal(coding.encode(X), [[20, 1, 1], [NAN, 0, 0], [40, NAN, NAN]])


def test_unseen_categories_differ_and_keep_their_codes():
    coding = fit_column_encoder([["a"], ["b"]])
    codes = coding.encode([["x"], ["y"], ["x"], ["b"]])[:, 0]
    assert codes[0] == codes[2] != codes[1]
    assert codes[:3].max() < 0
    assert coding.encode([["y"]])[0, 0] == codes[1]


def test_a_gap_that_turns_whole_numbers_into_floats_keeps_their_category():
    coding = fit_column_encoder(pd.DataFrame({"zone": [7, 8]}), ["zone"])
    assert_array_equal(coding.encode(pd.DataFrame({"zone": [8, None]})), [[1], [NAN]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_dates_count_in_seconds(frame):
    X = frame({"day": np.array(["1970-01-02", "NaT"], "M8[us]")})
    assert_array_equal(fit_column_encoder(X).encode(X), [[86400], [NAN]])


def test_masked_cells_are_gaps():
    assert_array_equal(as_numbers(np.ma.array([[1, 2]], mask=[[0, 1]])), [[1, NAN]])


def test_what_is_no_table_is_named():
    with pytest.raises(ValueError, match=r"not LazyFrame. Call its collect\(\)"):
        as_table(pl.LazyFrame({"a": [1]}))


def spoilt(layout, change):
    matrix = sparse.csr_array(np.arange(1.0, 13).reshape(4, 3)).asformat(layout)
    change(matrix)
    return matrix


MALFORMED = [
    *(
        spoilt(layout, change)
        for layout in ("csr", "csc", "bsr")
        for change in (
            lambda matrix: matrix.indices.put(-1, 900_000_000),
            lambda matrix: matrix.indices.put(0, -1),
            lambda matrix: matrix.indptr.put(1, 900_000_000),
            lambda matrix: matrix.indptr.put(-1, 13),
            lambda matrix: setattr(matrix, "indptr", matrix.indptr[:-1]),
            lambda matrix: setattr(matrix, "data", matrix.data[:0]),
        )
    ),
    spoilt("csr", lambda matrix: matrix.indices.put(0, 3)),
    spoilt("coo", lambda matrix: matrix.row.put(0, 900_000_000)),
    spoilt("coo", lambda matrix: matrix.col.put(0, -1)),
    spoilt("dia", lambda matrix: setattr(matrix, "offsets", matrix.offsets[:1])),
    spoilt("lil", lambda matrix: matrix.rows[0].__setitem__(2, 900_000_000)),
    spoilt("lil", lambda matrix: matrix.data[0].extend([1.0] * 1000)),
    spoilt("dok", lambda matrix: matrix._dict.update({(9, 9): 1})),
]


@pytest.mark.parametrize("matrix", MALFORMED, ids=lambda matrix: matrix.format)
def test_a_malformed_sparse_matrix_is_refused(matrix):
    search = NearestNeighbors(n_neighbors=1).fit(sparse.eye_array(3))
    for call in search.fit, search.add, search.kneighbors, KMeans(2).fit:
        with pytest.raises(ValueError, match="sparse matrix is malformed"):
            call(matrix)


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr", "coo", "dia", "lil", "dok"])
def test_a_sound_sparse_matrix_is_taken_in_every_format(layout):
    for dense in np.triu(np.arange(24.0).reshape(4, 6)), np.zeros((2, 3)):
        assert_array_equal(as_table(sparse.coo_array(dense).asformat(layout)).toarray(), dense)


def test_a_frame_whose_columns_share_a_name():
    X = pd.DataFrame([[0, 1], [5, 6]], columns=["a", "a"])
    assert NearestNeighbors(n_neighbors=1).fit(X).kneighbors(X)[1].tolist() == [[0], [1]]


LEVELS = ["b", "", "á", "A", "a b"]


@pytest.mark.parametrize(
    "frame_of",
    [
        lambda cells: pl.DataFrame({"^c$": cells}),
        lambda cells: pl.DataFrame({"c": cells}, {"c": pl.Categorical}),
        lambda cells: pl.DataFrame({"c": cells}, {"c": pl.Enum(["unused", *LEVELS])}),
        lambda cells: pd.DataFrame({"c": cells}, np.arange(len(cells))[::-1], dtype="string"),
        lambda cells: pd.DataFrame({"c": cells}, dtype=object),
        lambda cells: pd.DataFrame({"c": pd.Categorical(cells, ["unused", *LEVELS])}),
    ],
)
@pytest.mark.parametrize("marker", [None, "b"])
def test_a_long_column_of_categories_gets_the_codes_of_its_sorted_names(frame_of, marker):
    cells = [[*LEVELS, None][at] for at in np.random.default_rng(0).integers(6, size=1500)]
    names = sorted({*LEVELS} - {marker})
    encoder = fit_column_encoder(frame := frame_of(cells), marker=marker)
    assert encoder.categories == [names]
    expected = [names.index(cell) if cell in names else NAN for cell in cells]
    np.testing.assert_array_equal(encoder.encode(frame)[:, 0], expected)
