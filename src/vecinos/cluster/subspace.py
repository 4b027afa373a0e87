"""Fewer columns for wide sparse rows, with the same distances between all rows and means."""

from typing import Any

import numpy as np
from scipy import sparse

from vecinos.metrics.validation import canonical

_CELLS_WORTH_SAVING = 1 << 17  # of the centres
_SAFE_SIZE = 1e100


def spanning_axes(rows: Any, n_clusters: int) -> Any:
    """Orthonormal rows that span these, or None if they would not be far fewer than the columns.

    An empty column needs no axis, and all the columns that only one row fills need one between
    them. In texts, that is most columns.
    """
    if not sparse.issparse(rows) or n_clusters * rows.shape[1] < _CELLS_WORTH_SAVING:
        return None
    cells = canonical(rows).tocoo()
    is_filled = cells.data != 0
    row, column = cells.row[is_filled], cells.col[is_filled]
    value = cells.data[is_filled].astype(np.float64)
    if not ((abs(value) > 1 / _SAFE_SIZE) & (abs(value) < _SAFE_SIZE)).all():
        return None
    users = np.bincount(column, minlength=rows.shape[1])
    shared, is_own = np.flatnonzero(users > 1), users[column] == 1
    owners, owner = np.unique(row[is_own], return_inverse=True)
    if not 0 < (count := len(shared) + len(owners)) <= rows.shape[1] / 2:
        return None
    lengths = np.sqrt(np.bincount(owner, value[is_own] ** 2))
    values = np.append(np.ones(len(shared)), value[is_own] / lengths[owner])
    places = (
        np.append(np.arange(len(shared)), len(shared) + owner),
        np.append(shared, column[is_own]),
    )
    return sparse.csr_array((values, places), shape=(count, rows.shape[1]))
