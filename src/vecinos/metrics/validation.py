"""Checks of numeric rows and of numbers given for each column."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import Table, as_table, column_names
from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Array, Floats, as_floats, as_stored, is_memory_mapped
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import allowed_threads, map_chunks

LARGEST = 1e300  # differences of such values, and their sums, still fit in float64
_CHECKED_AT_ONCE = 1 << 18
_CELLS_WORTH_A_THREAD = 1 << 21
_ADVICE = "Fill the missing values, or use the metric 'nan_euclidean', 'gower', 'heom' or 'hvdm'."


def numeric_rows(
    X: Any, advice: str = _ADVICE, largest: float = LARGEST, narrow: bool = False
) -> Array:
    """Check that X is a table of numbers within ±`largest`, in the layout that kernels take.

    A memory map is returned as it is, to be converted a block at a time. So, if `narrow` is set,
    are float16 and bytes.
    """
    if not _is_numeric_array(X) and not _is_numeric_array(X := as_numbers(X)):
        X = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    rows: Array = np.asarray(X) if is_memory_mapped(X) else as_stored(X) if narrow else as_floats(X)
    step = max(1, _CHECKED_AT_ONCE // rows.shape[1])
    threads = min(allowed_threads(), 1 + rows.size // _CELLS_WORTH_A_THREAD)
    are_within = map_chunks(lambda part: _is_within(rows[part], largest), len(rows), step, threads)
    if not all(are_within):
        start = are_within.index(False) * step
        block = rows[start : start + step]
        row, column = np.argwhere(~(np.abs(block.astype(np.float64)) <= largest))[0]
        raise _out_of_range(block[row, column], start + row, column, largest, advice)
    return rows


def sparse_rows(X: Any, largest: float = LARGEST) -> Rows:
    """A table of numbers within ±`largest` as a canonical CSR array. X is left as it is."""
    table = as_table(X)
    if not sparse.issparse(table):
        return sparse.csr_array(numeric_rows(table, largest=largest))
    rows = canonical(table)
    if rows.nnz and not _is_within(rows.data, largest):
        at = np.flatnonzero(~(np.abs(rows.data, dtype=np.float64) <= largest))[0]
        row = np.searchsorted(rows.indptr, at, side="right") - 1
        raise _out_of_range(rows.data[at], row, rows.indices[at], largest, "")
    return rows


def canonical(matrix: Table) -> Rows:
    """A sparse matrix as a CSR array of floats, sorted and without duplicates."""
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if matrix.shape[1] > np.iinfo(np.int32).max:
        raise InputError(f"X has {matrix.shape[1]} columns, but sparse input takes under 2**31.")
    rows = sparse.csr_array(matrix, dtype=np.float32 if matrix.dtype == np.float32 else np.float64)
    if not rows.has_canonical_format:
        # Two transpositions sort in linear time, unless most columns are empty.
        rows = rows.tocsc().tocsr() if rows.shape[1] <= rows.nnz else rows.copy()
        rows.sum_duplicates()
    return rows


def _is_numeric_array(X: Any) -> bool:
    return type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "fiub" and X.ndim == 2 and X.size


def _is_within(values: Array, largest: float) -> bool:
    if values.dtype == np.float16 and largest > 1 << 16:  # NumPy compares these slowly
        return bool((values.view(np.uint16) & 0x7FFF).max() < 0x7C00)
    return -largest <= float(values.min()) and float(values.max()) <= largest


def _out_of_range(value: float, row: int, column: int, largest: float, advice: str) -> InputError:
    where = f"at row {row}, column {column}"
    if np.isnan(value):
        return InputError(f"Input X contains NaN {where}. {advice}".rstrip())
    return InputError(
        f"Input X contains infinity, or a value beyond ±{largest:.0e}, {where}. Its distances "
        "would overflow float64."
    )


def per_column(name: str, given: Any, table: Table) -> Floats:
    """A copy of an argument that has a number, 0 or more, for each column of the table."""
    values = np.asarray(given)
    if values.dtype.kind not in "fiub" or values.shape != table.shape[1:]:
        found = f"shape {values.shape}" if values.dtype.kind in "fiub" else repr(given)
        raise InputError(
            f"{name} needs a number for each of {table.shape[1]} columns, not {found}."
        )
    names = column_names(table)
    labels = list(given.index) if hasattr(given, "iloc") else []  # of a pandas Series
    if names and any(isinstance(label, str) for label in labels) and labels != names:
        raise InputError(
            f"{name} is read by position, but its index is not the columns of X in their order. "
            "Reorder it with [X.columns]."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} must be finite and not negative.")
    return values.astype(np.float64)


def check_width(rows: Rows, n_columns: int) -> Rows:
    if rows.shape[1] != n_columns:
        raise InputError(f"X has {rows.shape[1]} columns, but {n_columns} are needed.")
    return rows
