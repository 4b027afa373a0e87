"""The tables that users hand over: arrays, lists, sparse matrices and frames.

What an estimator does at its boundary is written here, once.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError

# A two-dimensional array of any dtype, a CSR matrix, or a frame of the user's own library.
Table = Any

_NAMES_SHOWN = 5


def is_frame(X: object) -> bool:
    return not isinstance(X, np.ndarray) and bool(nw.dependencies.is_into_dataframe(X))


def as_table(X: Any) -> Table:
    """Check that X has rows and columns. Arrays, CSR matrices and frames are not copied."""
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
    return X.tocsr() if sparse.issparse(X) else X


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
    names = list(table.column_names if _is_arrow(table) else table.columns)
    textual = sum(isinstance(name, str) for name in names)
    if 0 < textual < len(names):
        raise TypeError(
            "Feature names are only supported if all input features have string names. Convert "
            "them with X.columns = X.columns.astype(str)."
        )
    return names if textual else None


def _is_arrow(table: Table) -> bool:
    return nw.dependencies.is_pyarrow_table(table)


def check_columns(estimator: Any, X: Any, reset: bool) -> Table:
    """Record (`reset`) or compare `n_features_in_` and `feature_names_in_`; return `as_table(X)`.

    The messages are scikit-learn's, because its checks and its users look for them.
    """
    table = as_table(X)
    names = column_names(table)
    if reset:
        estimator.n_features_in_ = table.shape[1]
        if names is None:
            vars(estimator).pop("feature_names_in_", None)
        else:
            estimator.feature_names_in_ = np.array(names, dtype=object)
        return table

    owner = type(estimator).__name__
    fitted_names = getattr(estimator, "feature_names_in_", None)
    if names is not None and fitted_names is not None:
        _compare_names(names, fitted_names.tolist())
    elif names is not None:
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, stacklevel=3)
    elif fitted_names is not None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, stacklevel=3)
    if table.shape[1] != estimator.n_features_in_:
        raise InputError(
            f"X has {table.shape[1]} features, but {owner} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return table


def _compare_names(names: list[str], fitted: list[str]) -> None:
    if names == fitted:
        return
    lines = []
    for heading, odd in (
        ("Feature names unseen at fit time:", sorted({*names} - {*fitted})),
        ("Feature names seen at fit time, yet now missing:", sorted({*fitted} - {*names})),
    ):
        if odd:
            shown = odd if len(odd) <= _NAMES_SHOWN else [*odd[:_NAMES_SHOWN], "..."]
            lines += [heading, *(f"- {name}" for name in shown)]
    details = "\n".join(lines) or "Feature names must be in the same order as they were in fit."
    raise InputError(
        f"The feature names should match those that were passed during fit.\n{details}\n"
    )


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
    if sparse.issparse(table):
        table = table.toarray()
    return np.asarray(table)


def _frame_like(model: Table, table: Table) -> Table:
    """A table as a frame with the library and the column names of `model`."""
    names = nw.from_native(model).columns
    if type(table) is type(model):
        frame = nw.from_native(table)
        return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
    columns = {
        name: [None if is_missing(cell) else cell for cell in column.tolist()]
        for name, column in zip(names, cells(table).T, strict=True)
    }
    library = nw.get_native_namespace(model)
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
    if _is_arrow(first):
        return library.concat_tables([first, *others], promote_options="permissive")
    stacked = library.concat([first, *others], ignore_index=True).infer_objects()
    return stacked.astype(dict.fromkeys(first.select_dtypes("category").columns, "category"))


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True
