"""Removing each row that the votes of its associates can do without."""

from functools import partial
from math import inf
from typing import Any, NamedTuple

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
    scratch = new_counters(training.n_classes), np.empty(k + 1), np.empty(k + 1, np.int64)
    rule = _VoteRule(k, on_balance, labels, groups, sizes, labels[owners], *scratch)
    return firsts, partial(_tiered_visit, rule)


class _VoteRule(NamedTuple):
    """A group of copies shares one list, which holds its own kept rows like any others."""

    k: int
    on_balance: bool
    labels: Ints
    groups: Ints  # by row
    group_sizes: Ints
    group_labels: Ints
    counters: Counters  # from here on, room for k voters and the next in line
    distances: Floats
    votes: Ints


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


def _as_memoryviews(value: Any) -> Any:
    """Uncompiled, these give Python's numbers, which are several times quicker than NumPy's."""
    if isinstance(value, tuple):
        return type(value)(*map(_as_memoryviews, value))
    return value.data if isinstance(value, np.ndarray) else value


_tiered_visit = tiered(
    2.0,
    lambda rule, lists, order: 1e-5 * len(order) * lists.watched**2,
    lambda *arguments: _visit(*map(_as_memoryviews, arguments)),
)(_visit)


@inline
def _benefit(rule: _VoteRule, lists: NeighborLists, group: int, member: int) -> int:
    """How many rows of a group need `member`; on balance, less those that it misleads."""
    benefit, unlisted, is_decided, k = 0, rule.group_sizes[group], True, rule.k
    # Each listed copy votes without its own slot. The last round is for all the unlisted ones.
    for own in range(lists.watched + 1):
        count = unlisted
        if own < lists.watched:
            is_copy = rule.groups[lists.rows[group, own]] == group
            count = 1 if is_copy and lists.distances[group, own] < inf else 0
            unlisted -= count
        if count:
            place, friends, staying = _gather_votes(rule, lists, group, own, member)
            is_decided &= 2 * staying > k
            if place < k and 2 * max(staying, friends - 1) <= k:  # else a majority without it too
                was_right = 2 * friends > k or (friends > 0 and _is_right(rule, group, k))
                rule.distances[place] = inf
                if (was_right or rule.on_balance) and was_right != _is_right(rule, group, k + 1):
                    benefit += count if was_right else -count
    if is_decided:
        retire(lists, group)
    return benefit


@inline
def _gather_votes(
    rule: _VoteRule, lists: NeighborLists, group: int, own_slot: int, member: int
) -> tuple[int, int, int]:
    """Copy the k voters and the next in line into `rule`.

    Return the place of `member` among the voters, or k; how many are friends; and how many of those
    are known to stay.
    """
    k, label = rule.k, rule.group_labels[group]
    place, friends, staying = k, 0, 0
    for at in range(k + 1):
        slot = at if at < own_slot else at + 1
        voter = lists.rows[group, slot]
        rule.distances[at] = distance = lists.distances[group, slot]
        rule.votes[at] = vote = rule.labels[voter]
        if at < k and distance < inf:
            if voter == member:
                place = at
            if vote == label:
                friends += 1
                staying += lists.staying[voter]
    return place, friends, staying


@subroutine
def _is_right(rule: _VoteRule, group: int, n_voters: int) -> bool:
    winner = vote_one(rule.counters, rule.distances[:n_voters], rule.votes[:n_voters])
    return bool(winner == rule.group_labels[group])
