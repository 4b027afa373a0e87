"""Groups of identical rows."""

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Rows
from vecinos.metrics.precomputed import MatrixRows
from vecinos.neighbors.tie_groups import distinct, row_keys
from vecinos.runtime.arrays import Ints
from vecinos.selection.training import TrainingSet


def identity_codes(rows: Rows) -> Ints:
    """A number for each row, shared by identical rows."""
    if isinstance(rows, MatrixRows):
        rows = rows.matrix[rows.positions]
    if sparse.issparse(rows):
        rows = rows.sorted_indices()
        rows.eliminate_zeros()
        return distinct(row_keys(rows))[1]
    cells = np.ascontiguousarray(rows + 0)  # −0 becomes 0
    if cells.dtype.kind == "f":
        cells[np.isnan(cells)] = np.nan  # and every NaN the same one
    as_bytes = cells.view(np.dtype((np.void, cells[0].nbytes))).ravel()
    return np.unique(as_bytes, return_inverse=True)[1]


def first_copies(training: TrainingSet) -> Ints:
    """For each row, the first that has its label, and its distances both to and from any other."""
    if training.metric.is_pairwise:  # equal rows of a matrix may have unequal columns
        return training.everyone
    keys = identity_codes(training.rows) * training.n_classes + training.labels
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[groups]


def without_copies(training: TrainingSet, rows: Ints) -> Ints:
    """Some rows, ascending, less those that repeat an earlier one of them."""
    return rows[np.unique(first_copies(training.subset(rows)))] if len(rows) else rows


def last_copies(training: TrainingSet, count: int) -> Ints:
    """The rows, ascending, that have fewer than `count` copies after them."""
    groups = first_copies(training)
    order = np.argsort(groups, kind="stable")
    later = np.append(groups[order], np.full(count, -1))[count:]
    return np.sort(order[groups[order] != later])
