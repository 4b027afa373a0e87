"""Neighbours' votes, added up by class for a batch of queries."""

from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array, Floats, Ints

_CLASSES_PER_SLOT = 6  # up to here, a column for every class costs less than sorting the labels


class Votes(NamedTuple):
    """Arrays (queries, slots). A slot stands for `counts` neighbours, which may be none."""

    distances: Floats
    counts: Array
    weights: Floats  # of all the slot's neighbours together
    own_weights: Floats  # as `weights`, but a listed row keeps its own though a tie group votes


class Tally:
    """Totals by class, as arrays (queries, columns), added in the order of the slots.

    Each class has a column. Among many classes, a query has columns only for those of its own
    slots, still in ascending order, so a tally takes O(k) memory a query.
    """

    def __init__(self, votes: Votes, labels: Ints, n_classes: int) -> None:
        self.votes, self.labels, self.n_classes = votes, labels, n_classes
        self.classes, self.cells = lay_out(labels, n_classes)
        self.size = self.classes.shape[1] * len(labels)

    def of(self, queries: Ints) -> "Tally":
        """The tally of some queries, with the same columns."""
        votes = Votes._make(slots[queries] for slots in self.votes)
        return Tally(votes, self.labels[queries], self.n_classes)

    def total(self, values: Array) -> Floats:
        """The sum of a value for each slot."""
        return self._by_query(np.bincount(self.cells.ravel(), values.ravel(), self.size))

    def by_slot(self, totals: Array) -> Array:
        """For each slot, the entry of its class."""
        return np.asarray(totals.ravel("F")[self.cells])

    def by_column(self, by_class: Array) -> Array:
        """For each column, the entry of its class."""
        return by_class if self.classes.shape[1] == self.n_classes else by_class[self.classes]

    def class_at(self, columns: Ints) -> Ints:
        """The class of one column for each query."""
        if self.classes.shape[1] == self.n_classes:
            return columns
        return np.asarray(self.classes[np.arange(len(columns)), columns])

    def counts(self) -> Floats:
        return self.total(self.votes.counts)

    def weights(self) -> Floats:
        return self.total(self.votes.weights)

    def nearest_distances(self) -> Floats:
        """Infinite for a class that has no neighbour."""
        nearest, voting = np.full(self.size, np.inf), self.votes.counts > 0
        np.minimum.at(nearest, self.cells[voting], self.votes.distances[voting])
        return self._by_query(nearest)

    def mean_distances(self, weights: Array) -> Floats:
        """The mean under a weight for each slot; infinite for a class that has no weight."""
        totals = self.total(weights)
        # Dividing first keeps the sum within the range of the distances.
        fractions = weights / self.by_slot(np.where(totals, totals, 1.0))
        means = self.total(fractions * np.where(weights, self.votes.distances, 0.0))
        return np.where(totals, means, np.inf)

    def _by_query(self, cells: Array) -> Floats:
        return cells.reshape(self.classes.shape[1], len(self.labels)).T


def lay_out(labels: Ints, n_classes: int) -> tuple[Ints, Ints]:
    """The class of each column, and each slot's cell in the flattened totals.

    Totals are column-major, so that comparing a query's classes vectorises across the queries.
    Among many classes, the labels 9, 4, 9 get the columns 1, 0, 1, whose classes are 4, 9, (any).
    """
    count = len(labels)
    if n_classes <= _CLASSES_PER_SLOT * labels.shape[1]:
        columns, classes = labels, np.arange(n_classes)[None]
    else:
        queries, order = np.arange(count)[:, None], labels.argsort(axis=1)
        ordered = labels[queries, order]
        ranks = np.cumsum(np.diff(ordered, axis=1, prepend=ordered[:, :1]) > 0, axis=1)
        columns, classes = np.zeros((2, *labels.shape), np.int64)
        columns[queries, order], classes[queries, ranks] = ranks, ordered
    return classes, columns if count == 1 else columns * count + np.arange(count)[:, None]
