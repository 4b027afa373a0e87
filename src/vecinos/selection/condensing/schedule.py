"""When each row of a removal method first needs its list of neighbours.

Visiting rows in a spatial order, each removal changes the neighbours of nearly all the rows removed
before it, which takes quadratic time. But no removal can change a row's vote while a majority of
friends, nearer than all its enemies, are kept and not being visited. Until then it needs no list.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Floats, Ints, sample_of
from vecinos.runtime.threads import map_chunks
from vecinos.selection.training import TrainingSet, split_by

_PAIRS_AT_ONCE = 1 << 19
_STAGE = 2  # turns between two starts, over twice the root of the number left


class Start(NamedTuple):
    """Lists to fill before a turn, unless they are filled, or have `friends` that are all kept."""

    turn: int
    lists: Ints
    friends: Ints | None = None


def schedule(
    training: TrainingSet, owners: Ints, order: Ints, to_enemy: Floats, k: int
) -> list[Start]:
    """When votes of k need their lists. `owners` has, for each row, the one whose list it shares.

    Lists are numbered in the order of their owners.
    """
    rows = np.flatnonzero(owners == training.everyone)
    friends = _last_friends(training, rows, order, to_enemy, k // 2 + 2)  # over a majority
    turns = np.zeros(len(training) + 1, np.int64)  # the extra place is for missing friends
    turns[order] = np.arange(len(order))

    # A row that is none of its own last friends has one to spare, and can wait until that goes.
    starts, is_waiting = [], (friends[:, -1] >= 0) & (owners[friends] != rows[:, None]).all(axis=1)
    for lists in split_by(np.flatnonzero(is_waiting), friends):
        shared = friends[lists[0]]
        # Each start costs a search, so small groups are merged with those that start near them.
        if 16 * len(lists) ** 2 < len(rows):
            is_waiting[lists] = False
        else:
            starts += [Start(turns[friend], lists, shared) for friend in shared[:-1]]
    left = np.sqrt(len(order) - turns[friends[:, -1]])
    merged = np.maximum(len(order) - (np.ceil(left / _STAGE).astype(np.int64) * _STAGE) ** 2, 0)
    groups = split_by(np.flatnonzero(~is_waiting), merged[:, None])
    starts += [Start(merged[lists[0]], lists) for lists in groups]
    return sorted(starts, key=lambda start: start.turn)


def _last_friends(
    training: TrainingSet, rows: Ints, order: Ints, to_enemy: Floats, count: int
) -> Ints:
    """For each row, friends nearer than its enemies and late in `order`, last first, or −1.

    Rows that lie together have the same last friends. So a sample of each class finds its own, and
    the other rows look only among those.
    """
    found = np.empty((len(training), count), np.int64)
    members = {training.labels[own[0]]: own[::-1] for own in training.by_class(order)}
    for own in training.by_class(rows):
        friends = members.get(training.labels[own[0]], order[:0])
        sample = sample_of(own, math.isqrt(len(own)))
        late = friends[np.isin(friends, _first_within(training, sample, friends, to_enemy, count))]
        found[own] = _first_within(training, own, late, to_enemy, count)
    return found[rows]


def _first_within(
    training: TrainingSet, rows: Ints, among: Ints, radii: Floats, count: int
) -> Ints:
    """The first rows of `among` that are strictly within each row's radius, padded with −1."""
    found = np.full((len(rows), count), -1)
    if len(among) < count:
        return found
    others = training.rows[among]

    def search(part: slice) -> None:
        some = rows[part]
        within = training.metric.pairwise(training.queries[some], others) < radii[some, None]
        for column in found[part].T:
            first = np.arange(len(some)), within.argmax(axis=1)
            column[:] = np.where(within[first], among[first[1]], -1)
            within[first] = False

    map_chunks(search, len(rows), max(8, _PAIRS_AT_ONCE // len(among)), training.threads)
    return found
