"""When each row of a removal method first needs its list of neighbours.

Visiting rows in a spatial order, each removal changes the neighbours of nearly all the rows removed
before it, which takes quadratic time. But no removal can change a row's vote while a majority of
friends, nearer than all its enemies, are still to be visited. Until then it needs no list.
"""

import math

import numpy as np

from vecinos.runtime.arrays import Floats, Ints, sample_of
from vecinos.selection.training import TrainingSet

_PAIRS_AT_ONCE = 1 << 19
_STAGE = 2  # turns between two starts, over twice the root of the number left


def start_turns(training: TrainingSet, rows: Ints, order: Ints, to_enemy: Floats, k: int) -> Ints:
    """For each of `rows`, a position in `order` before which a vote of k needs no list.

    Rows that lie together have the same last friends. So a sample of each class finds its own, and
    the other rows look only among those.
    """
    starts, turns = np.zeros(len(training), np.int64), np.zeros(len(training), np.int64)
    turns[order] = np.arange(len(order))
    count = k // 2 + 2  # a majority, and the row itself may be among them
    members = {training.labels[own[0]]: own[::-1] for own in training.by_class(order)}
    for own in training.by_class(rows):
        friends = members.get(training.labels[own[0]], order[:0])
        sample = sample_of(own, math.isqrt(len(own)))
        found = _first_within(training, sample, friends, to_enemy, count)
        friends = friends[np.unique(found[found[:, -1] >= 0])]
        last = _first_within(training, own, friends, to_enemy, count)[:, -1]
        starts[own[last >= 0]] = turns[friends[last[last >= 0]]]
    # Each start costs a search, so near ones are merged.
    left = (np.ceil(np.sqrt(len(order) - starts[rows]) / _STAGE).astype(np.int64) * _STAGE) ** 2
    return np.asarray(np.maximum(len(order) - left, 0))


def _first_within(
    training: TrainingSet, rows: Ints, among: Ints, radii: Floats, count: int
) -> Ints:
    """The first positions in `among` that are strictly within each row's radius, padded with −1."""
    found = np.full((len(rows), count), -1)
    if len(among) < count:
        return found
    others, step = training.rows[among], max(8, _PAIRS_AT_ONCE // len(among))
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        within = training.metric.pairwise(training.rows[part], others) < radii[part, None]
        for column in found[start : start + step].T:
            first = np.arange(len(part)), within.argmax(axis=1)
            column[:] = np.where(within[first], first[1], -1)
            within[first] = False
    return found
