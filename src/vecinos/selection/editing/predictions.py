"""The class that a row's neighbours predict for it."""

from typing import NamedTuple

import numpy as np

from vecinos.neighbors.rules.election import NO_CLASS
from vecinos.neighbors.vote import vote
from vecinos.runtime.arrays import Array, Bools, Floats, Ints


class Predictions(NamedTuple):
    """For each row, the class that its neighbours elect and the share of them in that class."""

    labels: Ints
    shares: Floats

    def update(self, rows: Ints | Bools, newer: "Predictions") -> None:
        self.labels[rows], self.shares[rows] = newer


def as_labeled(labels: Ints) -> Predictions:
    """Predictions that agree with every label, to be updated."""
    return Predictions(labels.copy(), np.ones(len(labels)))


def predict_from(distances: Floats, neighbor_labels: Ints, class_sizes: Ints) -> Predictions:
    """Hold the default vote in each list of neighbours. Both lists are (rows, k).

    Infinitely distant slots do not vote. A row with no voter gets the largest class and its prior,
    as from a classifier.
    """
    winners = vote(distances, neighbor_labels, len(class_sizes))
    voters = np.count_nonzero(distances < np.inf, axis=1)
    shares = votes_for(winners, distances, neighbor_labels) / np.maximum(voters, 1)
    isolated = winners == NO_CLASS
    winners[isolated] = class_sizes.argmax()
    shares[isolated] = class_sizes.max() / class_sizes.sum()
    return Predictions(winners, shares)


def votes_for(labels: Ints, distances: Floats, neighbor_labels: Ints) -> Ints:
    """How many of each row's neighbours have the label given for that row."""
    agree = (neighbor_labels == labels[:, None]) & (distances < np.inf)
    return np.asarray(np.count_nonzero(agree, axis=1))


def worst_first(rows: Ints, own_labels: Ints, predictions: Predictions, doubts: Floats) -> Ints:
    """Order suspects from the most firmly contradicted, and equal votes by their `doubts`."""
    shares = predictions.shares[rows]
    support = np.where(predictions.labels[rows] == own_labels[rows], shares, -shares)
    return rows[np.lexsort((-doubts, support))]


def suspect_table(rows: Ints, labels: Array, shares: Floats) -> Array:
    """The records that `suspects_` shows."""
    fields = [("row", np.int64), ("label", labels.dtype), ("share", np.float64)]
    return np.rec.fromarrays([rows, labels, shares], dtype=np.dtype(fields))
