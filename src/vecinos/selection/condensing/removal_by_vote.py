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
    NeighborLists,
    Visit,
    remove,
    retire,
)
from vecinos.selection.condensing.duplicates import first_duplicates
from vecinos.selection.training import TrainingSet


def by_vote(training: TrainingSet, k: int, on_balance: bool) -> tuple[Ints, Visit]:
    """The owner of each row's list, of which k + 2 are watched, and the rule that reads them.

    A row stays if an associate would turn wrong without it or, `on_balance`, if more would turn
    wrong than right.
    """
    firsts, labels = first_duplicates(training), training.labels
    owners, groups, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
    scratch = new_counters(training.n_classes), np.empty(k), np.empty(k, np.int64)
    rule = _VoteRule(on_balance, labels, groups, sizes, labels[owners], *scratch)
    return firsts, partial(_visit, rule)


class _VoteRule(NamedTuple):
    """A group of copies shares one list, which holds its own kept rows like any others."""

    on_balance: bool
    labels: Ints
    groups: Ints  # by row
    group_sizes: Ints
    group_labels: Ints
    counters: Counters  # from here on, room for one vote of k neighbours
    distances: Floats
    votes: Ints


@tiered(2.0, lambda rule, lists, order: 1e-5 * len(order) * lists.watched**2)
def _visit(rule: _VoteRule, lists: NeighborLists, order: Ints) -> int:
    work = 0
    for turn, member in enumerate(order):
        link, benefit = lists.first_links[member], 0
        while link != END and (rule.on_balance or not benefit):
            benefit += _benefit(rule, lists, link // lists.watched, member)
            link = lists.next_links[link]
            work += 1
        lists.staying[member] = benefit > 0
        if not (benefit > 0 or remove(lists, member)) or work > WORK_PER_CALL:
            return turn + 1
    return len(order)


@inline
def _benefit(rule: _VoteRule, lists: NeighborLists, group: int, member: int) -> int:
    """How many rows of a group need `member`; on balance, less those that it misleads."""
    benefit, unlisted, is_decided, k = 0, rule.group_sizes[group], True, len(rule.votes)
    # Each listed copy votes without its own slot. The last round is for all the unlisted ones.
    for own in range(lists.watched + 1):
        count = unlisted
        if own < lists.watched:
            is_filled = lists.distances[group, own] < np.inf
            count = 1 if is_filled and rule.groups[lists.rows[group, own]] == group else 0
            unlisted -= count
        if count:
            friends, staying = _gather_votes(rule, lists, group, own, END)
            is_decided &= 2 * staying > k
            if 2 * max(staying, friends - 1) <= k:  # else a majority with it or without
                was_right = _is_right(rule, group)
                _gather_votes(rule, lists, group, own, member)
                if was_right != _is_right(rule, group) and (was_right or rule.on_balance):
                    benefit += count if was_right else -count
    if is_decided:
        retire(lists, group)
    return benefit


@inline
def _gather_votes(
    rule: _VoteRule, lists: NeighborLists, group: int, own_slot: int, without: int
) -> tuple[int, int]:
    """Copy the k voters into `rule`. Count the friends among them, and those known to stay."""
    size = friends = staying = 0
    for slot, voter in enumerate(lists.rows[group, : lists.watched]):
        is_filled = lists.distances[group, slot] < np.inf
        if size < len(rule.votes) and slot != own_slot and not (is_filled and voter == without):
            rule.distances[size] = lists.distances[group, slot]
            rule.votes[size] = rule.labels[voter]
            size += 1
            if is_filled and rule.labels[voter] == rule.group_labels[group]:
                friends += 1
                staying += lists.staying[voter]
    return friends, staying


@subroutine
def _is_right(rule: _VoteRule, group: int) -> bool:
    winner = vote_one(rule.counters, rule.distances, rule.votes)
    return bool(winner == rule.group_labels[group])
