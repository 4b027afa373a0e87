"""When each row of a removal method first needs its list of neighbours.

Visiting rows in a spatial order, each removal changes the neighbours of nearly all the rows removed
before it, which takes quadratic time. But no removal can make a row wrong while k friends, nearer
than all its enemies, are still to be visited. Until then it needs no list.
"""

import numpy as np

from vecinos.runtime.arrays import Floats, Ints
from vecinos.selection.pool import Pool
from vecinos.selection.training import TrainingSet

_SHORTEST_TAIL = 64
_GROWTH = 4


def start_turns(training: TrainingSet, rows: Ints, order: Ints, to_enemy: Floats, k: int) -> Ints:
    """For each of `rows`, a position in `order` before which it needs no list.

    Ever longer tails of each class's part of the order are tried, until one holds a row's friends.
    """
    starts, turns = np.zeros(len(training), np.int64), np.full(len(training), -1)
    turns[order] = np.arange(len(order))
    members = {training.labels[own[0]]: own for own in training.by_class(order)}
    for left in training.by_class(rows):
        own, length = members.get(training.labels[left[0]], order[:0]), _SHORTEST_TAIL
        while len(left) and 2 * length <= len(own):
            # One more than k, since the row itself may be among them.
            found = Pool(training, np.sort(own[-length:])).nearest(
                left, k + 1, radius=to_enemy[left]
            )
            is_safe = found.distances[:, -1] < to_enemy[left]
            starts[left[is_safe]] = turns[own[-length]]
            left, length = left[~is_safe], length * _GROWTH
    return starts[rows]
