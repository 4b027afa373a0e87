"""The third decremental reduction optimisation procedure."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from vecinos.neighbors.vote import Tally, new_tally, vote_one
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.tiers import tiered
from vecinos.selection.base import Selection, Selector
from vecinos.selection.condensing.associates import (
    END,
    WORK_PER_CALL,
    Associates,
    NeighbourLists,
    remove,
    retire,
)
from vecinos.selection.condensing.copies import first_copies
from vecinos.selection.condensing.schedule import start_turns
from vecinos.selection.editing.base import is_retained
from vecinos.selection.editing.wilson import leave_one_out
from vecinos.selection.pool import Pool, enemy_distances
from vecinos.selection.training import TrainingSet


@dataclass(eq=False, repr=False)
class DROP3(Selector, kind="drop3"):
    """Edit, then remove each row whose associates do as well without it (Wilson & Martinez, 2000).

    A row's associates are the training rows, kept or not, that have it among their k + 1 nearest
    kept rows. Rows are visited once, from the farthest from an enemy to the nearest. The result
    lies within Wilson's, and is meant for a classifier with the same k. The cost is that of a few
    searches of the rows among themselves, in which identical rows count once.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many rows vote.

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
        kept = is_retained(training, leave_one_out(training, k))
        to_enemy = enemy_distances(training, np.flatnonzero(kept))
        order = np.flatnonzero(kept & ~training.protected)
        order = order[np.argsort(-to_enemy[order], kind="stable")]

        owners, groups, sizes = np.unique(
            first_copies(training), return_inverse=True, return_counts=True
        )
        scratch = new_tally(training.n_classes), np.empty(k), np.empty(k, np.int64)
        labels, staying = training.labels, training.protected.copy()
        state = _State(labels, staying, groups, sizes, labels[owners], *scratch)
        starts = start_turns(training, owners, order, to_enemy, k)
        associates = Associates(training, kept, owners, k + 2, Pool.nearest)
        associates.run(partial(_visit, state), order, starts)
        return Selection.of(training, np.flatnonzero(kept))


class _State(NamedTuple):
    """A group of copies shares one list, which holds its own kept rows like any others."""

    labels: Ints
    staying: Bools  # protected, or visited and kept
    groups: Ints  # by row
    group_sizes: Ints
    group_labels: Ints
    tally: Tally  # from here on, room for one vote of k neighbours
    distances: Floats
    votes: Ints


@tiered(2.0, lambda state, lists, order: 1e-5 * len(order) * lists.watched**2)
def _visit(state: _State, lists: NeighbourLists, order: Ints) -> int:
    work = 0
    for turn, member in enumerate(order):
        link, benefit = lists.first_links[member], 0
        while link != END:
            benefit += _benefit(state, lists, link // lists.watched, member)
            link = lists.next_links[link]
            work += 1
        state.staying[member] = benefit > 0
        if not (benefit > 0 or remove(lists, member)) or work > WORK_PER_CALL:
            return turn + 1
    return len(order)


@inline
def _benefit(state: _State, lists: NeighbourLists, group: int, member: int) -> int:
    """How many more rows of a group are right with `member` than without it."""
    benefit, unlisted, is_settled, k = 0, state.group_sizes[group], True, len(state.votes)
    # Each listed copy votes without its own slot. The last round is for all the unlisted ones.
    for own in range(lists.watched + 1):
        count = unlisted
        if own < lists.watched:
            is_filled = lists.distances[group, own] < np.inf
            count = 1 if is_filled and state.groups[lists.rows[group, own]] == group else 0
            unlisted -= count
        if count:
            friends, staying = _gather_votes(state, lists, group, own, END)
            is_settled &= 2 * staying > k
            if 2 * max(staying, friends - 1) <= k:  # else a majority with it or without
                benefit += count * _is_right(state, group)
                _gather_votes(state, lists, group, own, member)
                benefit -= count * _is_right(state, group)
    if is_settled:
        retire(lists, group)
    return benefit


@inline
def _gather_votes(
    state: _State, lists: NeighbourLists, group: int, own_slot: int, without: int
) -> tuple[int, int]:
    """Copy the k voters into `state`. Count the friends among them, and those known to stay."""
    size = friends = staying = 0
    for slot, voter in enumerate(lists.rows[group, : lists.watched]):
        is_filled = lists.distances[group, slot] < np.inf
        if size < len(state.votes) and slot != own_slot and not (is_filled and voter == without):
            state.distances[size], state.votes[size] = (
                lists.distances[group, slot],
                state.labels[voter],
            )
            size += 1
            if is_filled and state.labels[voter] == state.group_labels[group]:
                friends += 1
                staying += state.staying[voter]
    return friends, staying


@subroutine
def _is_right(state: _State, group: int) -> bool:
    return bool(vote_one(state.tally, state.distances, state.votes) == state.group_labels[group])
