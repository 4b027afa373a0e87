"""The classifier's default vote, for the selectors: on arrays, and from inside a kernel."""

import math
from typing import NamedTuple

import numpy as np

from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules.election import NO_CLASS as NO_CLASS
from vecinos.neighbors.rules.election import ClassStatistics, Election, Voting
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.progress import batches


def vote(distances: Array, labels: Array, n_classes: int) -> Ints:
    """The class that each list of neighbours elects, or `NO_CLASS` where nobody votes.

    Both arrays are (queries, k), in any order within a list. The commonest label wins; on a tie,
    the one nearest on average, then the lowest. A slot at infinite distance does not vote and its
    label is not read, so `codes.take(rows, mode="clip")` serves for lists with unfilled slots.
    """
    distances, winners = np.asarray(distances, np.float64), np.full(len(distances), NO_CLASS)
    labels, equal = np.where(distances < np.inf, labels, 0), np.ones(n_classes)
    neighbors = Neighborhoods(distances, labels, labels[:, :, None])
    classes = ClassStatistics(equal.astype(np.int64), equal, equal)
    for part in batches(len(winners), neighbors.queries_per_task()) if labels.size else ():
        election = Election(neighbors.of(part), Voting(), classes)
        np.copyto(winners[part], election.winners, where=election.answered)
    return winners


class Counters(NamedTuple):
    """One thread's scratch for `vote_one`, by class. It holds zeros between votes."""

    counts: Ints
    mean_distances: Floats


def new_counters(n_classes: int) -> Counters:
    return Counters(np.zeros(n_classes, np.int64), np.zeros(n_classes))


@inline
def vote_one(counters: Counters, distances: Floats, labels: Ints) -> int:
    """`vote` for one list, in O(k) however many classes there are."""
    counts, means = counters
    most, lowest, winner = 0, math.inf, NO_CLASS
    for at in range(len(distances)):
        if distances[at] < math.inf:
            counts[labels[at]] += 1
            most = max(most, counts[labels[at]])
    for at in range(len(distances)):
        if distances[at] < math.inf:
            means[labels[at]] += 1 / counts[labels[at]] * distances[at]
    for at in range(len(distances)):
        if distances[at] < math.inf and counts[labels[at]] == most:
            lowest = min(lowest, means[labels[at]])
    for at in range(len(distances)):
        if distances[at] < math.inf:
            label = labels[at]
            leads = counts[label] == most and means[label] - TOLERANCE * abs(lowest) <= lowest
            if leads and (winner == NO_CLASS or label < winner):
                winner = label
            counts[label], means[label] = 0, 0.0
    return winner
