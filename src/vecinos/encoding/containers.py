"""The tables that users hand over: arrays, lists, sparse matrices and frames.

What an estimator does at its boundary is written here, once.
"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from vecinos.encoding.vector_columns import spread_vectors
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.runtime.forks import check_polars_works

# A two-dimensional array of any dtype, a CSR matrix, or a frame of the user's own library.
Table = Any


def is_frame(X: object) -> bool:
    return not isinstance(X, np.ndarray) and bool(nw.dependencies.is_into_dataframe(X))


def as_table(X: Any) -> Table:
    """Check that X has rows and columns. Arrays, CSR matrices and frames are not copied.

    A column of vectors counts as a column for each of their places.
    """
    if is_frame(X) and nw.dependencies.is_polars_dataframe(X):
        check_polars_works()
    if hasattr(X, "iloc") and X.ndim == 2 and not X.columns.is_unique:  # which Narwhals refuses
        names = enumerate(zip(X.columns, X.columns.duplicated(), strict=True))
        distinct = [f"{name}.{at}" if again else str(name) for at, (name, again) in names]
        X = X.set_axis(distinct, axis=1)
    X = spread_vectors(X)
    if isinstance(X, np.ma.MaskedArray):
        gap: Any = np.nan if X.dtype.kind in "fiub" else None
        X = np.where(np.ma.getmaskarray(X), gap, X.data)
    if not (sparse.issparse(X) or is_frame(X)):
        X = _as_array(X)
        if X.dtype.kind == "c":
            raise InputError("Complex data not supported.")
    if len(X.shape) != 2:
        raise InputError(
            f"Expected 2D array, got {len(X.shape)}D array instead. Reshape your data with "
            "array.reshape(-1, 1) if it is a single column, or array.reshape(1, -1) if it is a "
            "single row."
        )
    if 0 in X.shape:
        lacking = "feature" if X.shape[0] else "sample"
        raise InputError(
            f"Found array with 0 {lacking}(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    return checked_csr(X) if sparse.issparse(X) else X


def checked_csr(matrix: Any) -> Any:
    """Any sparse matrix as CSR. Neither SciPy's conversions nor our kernels check positions."""
    try:
        if matrix.format in ("coo", "dia"):  # whose constructors check them
            places = matrix.coords if matrix.format == "coo" else matrix.offsets
            return type(matrix)((matrix.data, places), shape=matrix.shape).tocsr()
        if matrix.format == "lil":
            lengths = [list(map(len, lists)) for lists in (matrix.rows, matrix.data)]
            if lengths[0] != lengths[1] or len(matrix.rows) != matrix.shape[0]:
                raise ValueError("its lists of columns and of values differ in length")
        compressed = matrix.tocsr() if matrix.format in ("lil", "dok") else matrix
        _check_compressed(compressed)
    except (ValueError, OverflowError) as error:
        raise InputError(f"The sparse matrix is malformed: {error}.") from None
    rows = compressed.tocsr()
    if rows.dtype == bool and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()  # as floats, a True that is stored twice would add up to 2
    return rows


def _check_compressed(matrix: Any) -> None:
    shape = np.floor_divide(matrix.shape, getattr(matrix, "blocksize", 1))
    n_lines, width = shape[::-1] if matrix.format == "csc" else shape
    starts, places = matrix.indptr, matrix.indices
    if starts.shape != (n_lines + 1,) or starts[0] or (starts[:-1] > starts[1:]).any():
        raise ValueError("indptr must rise from 0, with an entry for each row and one more")
    if starts[-1] > min(len(places), len(matrix.data)):
        raise ValueError("indptr points past the end of the entries")
    used = places[: starts[-1]]
    if len(used) and not 0 <= used.min() <= used.max() < width:
        raise ValueError(f"it stores an entry outside its shape, {matrix.shape}")


def _as_array(X: Any) -> Array:
    array = np.asarray(X)
    if array.shape == () and array.dtype.kind == "O":
        advice = " Call its collect() first." if hasattr(X, "collect") else ""
        raise InputError(
            f"X must be an array, a sparse matrix or a frame, not {type(X).__name__}.{advice}"
        )
    # NumPy would turn the numbers in [[20, "red"]] into text.
    if array.dtype.kind in "US" and isinstance(X, list | tuple):
        return np.array(X, dtype=object)
    return array


def column_names(table: Table) -> list[str] | None:
    """A frame's column names, if they are text."""
    if not is_frame(table):
        return None
    names = list(table.column_names if nw.dependencies.is_pyarrow_table(table) else table.columns)
    return names if all(isinstance(name, str) for name in names) else None


def ordered_levels(table: Table) -> dict[int, Array]:
    """By position, the levels of pandas' ordered categorical columns, from the lowest."""
    dtypes = enumerate(table.dtypes.tolist() if hasattr(table, "iloc") else ())
    return {at: d.categories.to_numpy() for at, d in dtypes if getattr(d, "ordered", False)}


def with_levels(frame: Table, levels: dict[int, Array]) -> Table:
    """A pandas frame in which some columns are ordered, if they hold only the levels given."""
    frame, library = frame.copy(deep=False), nw.get_native_namespace(frame)
    for at, own in levels.items():
        if (column := frame.iloc[:, at].astype(object)).dropna().isin(own).all():
            frame.isetitem(at, column.astype(library.CategoricalDtype(own, ordered=True)))
    return frame


def check_columns(estimator: Any, X: Any, reset: bool) -> Table:
    """Record (`reset`) or compare `n_features_in_` and `feature_names_in_`; return the table."""
    table = as_table(X)
    has_no_names = isinstance(table, np.ndarray) and not hasattr(estimator, "feature_names_in_")
    if has_no_names and not reset and table.shape[1] == estimator.n_features_in_:
        return table  # scikit-learn's check would take longer than a one-row search
    try:
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise InputError(str(error)) from None
    return table


def take_rows(X: Any, positions: Array) -> Any:
    """A copy of some rows of a table or of a target, in the container that X came in."""
    if isinstance(X, list | tuple):
        return [X[position] for position in positions]
    if sparse.issparse(X):
        return X.tocsr()[positions].asformat(X.format)
    if hasattr(X, "iloc"):  # pandas, whose index goes along with the rows
        return X.take(positions)
    if is_frame(X) or nw.dependencies.is_into_series(X):
        return nw.from_native(X, allow_series=True)[np.asarray(positions)].to_native()
    return np.asarray(X)[positions]


def stack_rows(tables: Sequence[Table]) -> Table:
    """Tables with the same columns, one below another, in the container of the first."""
    first = tables[0]
    if len(tables) == 1:
        return first
    if sparse.issparse(first):
        parts = [part if sparse.issparse(part) else cells(part).astype(float) for part in tables]
        return sparse.vstack([type(first)(part) for part in parts], format="csr")
    if is_frame(first):
        return _stack_frames(first, [_frame_like(first, table) for table in tables[1:]])
    arrays = [cells(table) for table in tables]
    if len({array.dtype.kind in "US" for array in arrays}) > 1:
        arrays = [array.astype(object) for array in arrays]
    return np.concatenate(arrays)


def cells(table: Table) -> Array:
    """Any table as a dense array, of objects if need be."""
    return np.asarray(table.toarray() if sparse.issparse(table) else table)


def _frame_like(model: Table, table: Table) -> Table:
    """A table as a frame with the library and the column names of `model`."""
    names, library = nw.from_native(model).columns, nw.get_native_namespace(model)
    if nw.dependencies.is_polars_dataframe(model) and nw.dependencies.is_pyarrow_table(table):
        table = library.DataFrame(table)  # as a model file gives back the table that it was given
    if type(table) is type(model):
        frame = nw.from_native(table)
        return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
    columns = {
        name: [None if is_missing(cell) else cell for cell in column.tolist()]
        for name, column in zip(names, cells(table).T, strict=True)
    }
    if nw.dependencies.is_polars_dataframe(model):
        return library.DataFrame(columns, strict=False)
    return nw.from_dict(columns, backend=library).to_native()


def _stack_frames(first: Table, others: list[Table]) -> Table:
    """Narwhals wants equal dtypes, but whole numbers may be followed by fractions or by gaps."""
    library = nw.get_native_namespace(first)
    if nw.dependencies.is_polars_dataframe(first):
        coded = library.selectors.enum() | library.selectors.categorical()
        frames = [frame.with_columns(coded.cast(library.String)) for frame in (first, *others)]
        return library.concat(frames, how="vertical_relaxed")
    if nw.dependencies.is_pyarrow_table(first):
        return library.concat_tables([first, *others], promote_options="permissive")
    stacked = library.concat([first, *others], ignore_index=True).infer_objects()
    stacked = stacked.astype(dict.fromkeys(first.select_dtypes("category").columns, "category"))
    ordered = ordered_levels(first)
    for levels in map(ordered_levels, [*others, first] if ordered else []):
        # A later frame's levels serve where it brings a value that the first's lack.
        stacked = with_levels(stacked, {at: levels[at] for at in levels if at in ordered})
    return stacked


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True
