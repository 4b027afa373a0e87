"""The rows that no kept set could get right, which consistent methods set aside."""

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.selection.condensing.copies import identity_codes, without_copies
from vecinos.selection.pool import Omit, Pool
from vecinos.selection.training import TrainingSet

_BLOCK = 32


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
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(training), _BLOCK))
    return np.concatenate([training.pairwise(block, block).diagonal().copy() for block in blocks])


def _has_enemy_within(training: TrainingSet, rows: Ints, among: Ints, radii: Floats) -> Bools:
    found = Pool(training, without_copies(training, among)).nearest(
        rows, 1, Omit.FRIENDS, radii[rows]
    )
    # An infinite radius holds every enemy, though a search reports none that far away.
    labels = training.labels[among]
    holds_all = np.isinf(radii[rows]) & (labels != labels[0]).any()
    return np.asarray((found.distances[:, 0] < np.inf) | holds_all)


def _outvoted(training: TrainingSet, rows: Ints) -> Ints:
    """Those of `rows` whose label loses among their copies: by protection, count, then order."""
    if not len(rows):
        return rows
    groups = identity_codes(training.subset(rows).rows)
    has_copies = np.bincount(groups)[groups] > 1
    rows, groups = rows[has_copies], groups[has_copies]
    labels, protected = training.labels[rows], training.protected[rows]
    _, kinds, sizes = np.unique(
        groups * training.n_classes + labels, return_inverse=True, return_counts=True
    )
    ranking = np.lexsort((rows, -sizes[kinds], ~protected, groups))
    winners = ranking[np.searchsorted(groups[ranking], groups)]
    return np.asarray(rows[(labels != labels[winners]) & ~protected])
