"""The third decremental reduction optimisation procedure."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from vecinos.neighbors.vote import Tally, new_tally, vote_one
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.search.index import Neighbours
from vecinos.selection.base import Selection, Selector
from vecinos.selection.condensing.associates import (
    END,
    WORK_PER_CALL,
    Associates,
    Lists,
    remove,
    retire,
)
from vecinos.selection.condensing.waking import stages
from vecinos.selection.editing.base import upheld
from vecinos.selection.editing.wilson import leave_one_out
from vecinos.selection.pool import Omit, Pool, enemy_distances
from vecinos.selection.training import TrainingSet


@dataclass(eq=False, repr=False)
class DROP3(Selector, kind="drop3"):
    """Edit, then remove each row whose associates do as well without it (Wilson & Martinez, 2000).

    A row's associates are the training rows, kept or not, that have it among their k + 1 nearest
    kept rows. Rows are visited once, from the farthest from an enemy to the nearest. The result
    lies within Wilson's, and is meant for a classifier with the same k. The cost is that of a few
    searches of the rows among themselves.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many rows vote.
    metric, p, metric_params, categorical_features, feature_weights, protect, n_jobs, verbose
        As in every selector; see `vecinos.selection.base.Selector`.

    Attributes
    ----------
    sample_indices_ : ndarray
        The kept rows, ascending.

    Examples
    --------
    >>> from vecinos import DROP3
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> DROP3().fit(X, y).sample_indices_
    array([ 7,  8,  9, 11, 12, 13])
    """

    n_neighbors: int = 3

    def _select(self, training: TrainingSet) -> Selection:
        k = min(self.n_neighbors, len(training))
        kept = upheld(training, leave_one_out(training, k))
        to_enemy = enemy_distances(training, np.flatnonzero(kept))
        order = np.flatnonzero(kept & ~training.protected)
        order = order[np.argsort(-to_enemy[order], kind="stable")]

        ballot = _Ballot(new_tally(training.n_classes), np.empty(k), np.empty(k, np.int64))
        visit = partial(_visit, ballot, training.labels, training.protected.copy())
        Associates(training, kept, k + 1, _others, visit).visit(
            stages(training, order, to_enemy, k)
        )
        return Selection.of(training, np.flatnonzero(kept))


def _others(pool: Pool, queries: Ints, k: int) -> Neighbours:
    return pool.nearest(queries, k, Omit.ITSELF)


class _Ballot(NamedTuple):
    """Room for one vote of k neighbours."""

    tally: Tally
    distances: Floats
    labels: Ints


@kernel
def _visit(ballot: _Ballot, labels: Ints, staying: Bools, lists: Lists, order: Ints) -> int:
    work = 0
    for turn, member in enumerate(order):
        link, benefit = lists.first_links[member], 0
        while link != END:
            row = link // lists.watched
            friends, staying_friends = _count_friends(labels, staying, lists, row)
            if 2 * staying_friends > len(ballot.labels):
                retire(lists, row)
            elif 2 * (friends - 1) <= len(ballot.labels):  # else a majority with it or without
                benefit += _is_right(ballot, labels, lists, row, END)
                benefit -= _is_right(ballot, labels, lists, row, member)
            link = lists.next_links[link]
            work += 1
        staying[member] = benefit > 0
        if not (staying[member] or remove(lists, member)) or work > WORK_PER_CALL:
            return turn + 1
    return len(order)


@inline
def _count_friends(labels: Ints, staying: Bools, lists: Lists, row: int) -> tuple[int, int]:
    """Among the row's k voters, its friends, and those of them that are known to stay."""
    friends = staying_friends = 0
    for slot, voter in enumerate(lists.rows[row, : lists.watched - 1]):
        is_friend = lists.distances[row, slot] < np.inf and labels[voter] == labels[row]
        friends += is_friend
        staying_friends += is_friend and staying[voter]
    return friends, staying_friends


@subroutine
def _is_right(ballot: _Ballot, labels: Ints, lists: Lists, row: int, without: int) -> bool:
    slot = 0
    for voter in range(len(ballot.labels)):
        slot += lists.rows[row, slot] == without and slot == voter
        ballot.distances[voter] = lists.distances[row, slot]
        ballot.labels[voter] = labels[lists.rows[row, slot]]
        slot += 1
    return bool(vote_one(ballot.tally, ballot.distances, ballot.labels) == labels[row])
