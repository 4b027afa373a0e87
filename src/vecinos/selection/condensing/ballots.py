"""Removing each row that the votes of its associates can do without."""

from functools import partial
from typing import NamedTuple

import numpy as np

from vecinos.neighbors.vote import Counters, new_counters, vote_one
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.tiers import tiered
from vecinos.selection.condensing.associates import (
    END,
    WORK_PER_CALL,
    NeighbourLists,
    Visit,
    remove,
    retire,
)
from vecinos.selection.condensing.copies import first_copies
from vecinos.selection.training import TrainingSet


def by_vote(training: TrainingSet, k: int, on_balance: bool) -> tuple[Ints, Visit]:
    """The owner of each row's list, of which k + 2 are watched, and the rule that reads them.

    A row stays if an associate would turn wrong without it or, `on_balance`, if more would turn
    wrong than right.
    """
    owners, groups, sizes = np.unique(
        first_copies(training), return_inverse=True, return_counts=True
    )
    scratch = new_counters(training.n_classes), np.empty(k), np.empty(k, np.int64)
    labels = training.labels
    ballots = _Ballots(on_balance, labels, groups, sizes, labels[owners], *scratch)
    return owners[groups], partial(_visit, ballots)


class _Ballots(NamedTuple):
    """A group of copies shares one list, which holds its own kept rows like any others."""

    on_balance: bool
    labels: Ints
    groups: Ints  # by row
    group_sizes: Ints
    group_labels: Ints
    counters: Counters  # from here on, room for one vote of k neighbours
    distances: Floats
    votes: Ints


@tiered(2.0, lambda ballots, lists, order: 1e-5 * len(order) * lists.watched**2)
def _visit(ballots: _Ballots, lists: NeighbourLists, order: Ints) -> int:
    work = 0
    for turn, member in enumerate(order):
        link, benefit = lists.first_links[member], 0
        while link != END and (ballots.on_balance or not benefit):
            benefit += _benefit(ballots, lists, link // lists.watched, member)
            link = lists.next_links[link]
            work += 1
        lists.staying[member] = benefit > 0
        if not (benefit > 0 or remove(lists, member)) or work > WORK_PER_CALL:
            return turn + 1
    return len(order)


@inline
def _benefit(ballots: _Ballots, lists: NeighbourLists, group: int, member: int) -> int:
    """How many rows of a group need `member`; on balance, less those that it misleads."""
    benefit, unlisted, is_settled, k = 0, ballots.group_sizes[group], True, len(ballots.votes)
    # Each listed copy votes without its own slot. The last round is for all the unlisted ones.
    for own in range(lists.watched + 1):
        count = unlisted
        if own < lists.watched:
            is_filled = lists.distances[group, own] < np.inf
            count = 1 if is_filled and ballots.groups[lists.rows[group, own]] == group else 0
            unlisted -= count
        if count:
            friends, staying = _gather_votes(ballots, lists, group, own, END)
            is_settled &= 2 * staying > k
            if 2 * max(staying, friends - 1) <= k:  # else a majority with it or without
                was_right = _is_right(ballots, group)
                _gather_votes(ballots, lists, group, own, member)
                if was_right != _is_right(ballots, group) and (was_right or ballots.on_balance):
                    benefit += count if was_right else -count
    if is_settled:
        retire(lists, group)
    return benefit


@inline
def _gather_votes(
    ballots: _Ballots, lists: NeighbourLists, group: int, own_slot: int, without: int
) -> tuple[int, int]:
    """Copy the k voters into `ballots`. Count the friends among them, and those known to stay."""
    size = friends = staying = 0
    for slot, voter in enumerate(lists.rows[group, : lists.watched]):
        is_filled = lists.distances[group, slot] < np.inf
        if size < len(ballots.votes) and slot != own_slot and not (is_filled and voter == without):
            ballots.distances[size], ballots.votes[size] = (
                lists.distances[group, slot],
                ballots.labels[voter],
            )
            size += 1
            if is_filled and ballots.labels[voter] == ballots.group_labels[group]:
                friends += 1
                staying += lists.staying[voter]
    return friends, staying


@subroutine
def _is_right(ballots: _Ballots, group: int) -> bool:
    return bool(
        vote_one(ballots.counters, ballots.distances, ballots.votes) == ballots.group_labels[group]
    )
