"""Groups of identical rows, and the rows in conflict, which no kept set could get right."""

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Rows
from vecinos.metrics.precomputed import MatrixRows
from vecinos.neighbors.tie_groups import distinct, row_keys
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.progress import batches
from vecinos.selection.pool import Omit, Pool
from vecinos.selection.training import TrainingSet

_BLOCK = 32


def _identity_codes(rows: Rows) -> Ints:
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


def first_duplicates(training: TrainingSet) -> Ints:
    """For each row, the first that has its label, and its distances both to and from any other."""
    if training.metric.is_pairwise:  # equal rows of a matrix may have unequal columns
        return training.everyone
    keys = _identity_codes(training.rows) * training.n_classes + training.labels
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[groups]


def without_duplicates(training: TrainingSet, rows: Ints) -> Ints:
    """Some rows, ascending, less those that repeat an earlier one of them."""
    return rows[np.unique(first_duplicates(training.subset(rows)))] if len(rows) else rows


def last_duplicates(training: TrainingSet, count: int) -> Ints:
    """The rows, ascending, that have fewer than `count` copies after them."""
    groups = first_duplicates(training)
    order = np.argsort(groups, kind="stable")
    later = np.append(groups[order], np.full(count, -1))[count:]
    return np.sort(order[groups[order] != later])


def set_aside(training: TrainingSet) -> tuple[Ints, Ints]:
    """The rows in conflict, and the rows to select from. Protected rows are in the latter always.

    First come the minority labels in each group of identical rows, then any row that still has an
    enemy no farther than the row is from itself.
    """
    everyone = training.everyone
    conflicting = np.zeros(len(training), bool)
    if training.metric.separates_rows and not training.protected.any():
        conflicting[_outvoted(training, everyone)] = True
    else:
        to_itself = _self_distances(training)
        suspects = everyone[_has_enemy_within(training, everyone, everyone, to_itself)]
        conflicting[_outvoted(training, suspects)] = True
        suspects, others = suspects[~conflicting[suspects]], everyone[~conflicting]
        conflicting[suspects] = _has_enemy_within(training, suspects, others, to_itself)
    return everyone[conflicting], everyone[~conflicting | training.protected]


def _self_distances(training: TrainingSet) -> Floats:
    blocks = batches(len(training), _BLOCK)
    return np.concatenate([training.pairwise(block, block).diagonal().copy() for block in blocks])


def _has_enemy_within(training: TrainingSet, rows: Ints, among: Ints, radii: Floats) -> Bools:
    pool = Pool(training, without_duplicates(training, among))
    found = pool.nearest(rows, 1, Omit.FRIENDS, radii[rows])
    # An infinite radius holds every enemy, though a search reports none that far away.
    labels = training.labels[among]
    holds_all = np.isinf(radii[rows]) & (labels != labels[0]).any()
    return np.asarray((found.distances[:, 0] < np.inf) | holds_all)


def _outvoted(training: TrainingSet, rows: Ints) -> Ints:
    """Those of `rows` whose label loses among their copies: by protection, count, then order."""
    if not len(rows):
        return rows
    groups = _identity_codes(training.subset(rows).rows)
    has_copies = np.bincount(groups)[groups] > 1
    rows, groups = rows[has_copies], groups[has_copies]
    labels, protected = training.labels[rows], training.protected[rows]
    _, kinds, sizes = np.unique(
        groups * training.n_classes + labels, return_inverse=True, return_counts=True
    )
    ranking = np.lexsort((rows, -sizes[kinds], ~protected, groups))
    winners = ranking[np.searchsorted(groups[ranking], groups)]
    return np.asarray(rows[(labels != labels[winners]) & ~protected])
