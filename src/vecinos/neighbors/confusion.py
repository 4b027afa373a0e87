"""Scores of predicted labels, from counts of (true, predicted) pairs.

scikit-learn's confusion matrix and kappa are dense in the classes, and its Rand index takes no
counts, so they would serve neither 50,000 classes nor totals that come from Dask's workers.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.runtime.arrays import Array, Floats, Ints


class Confusion:
    """How often each class got each answer. An answer that is no class is a rejection.

    Parameters
    ----------
    classes : sequence
        Every true label, and any other that can be predicted.
    truth, predicted : ndarray of shape (n,)
    counts : ndarray of shape (n,), default=None
        The rows that each pair stands for. None is one each.

    Attributes
    ----------
    matrix : sparse array of shape (n_classes, n_classes + 1)
        True classes down. The last column counts the rejections.
    sizes, right, rejected, claimed : ndarray of shape (n_classes,)
        The rows of each class, those of them right and rejected, and the rows predicted as it.
    """

    def __init__(
        self, classes: Sequence[Any], truth: Array, predicted: Array, counts: Ints | None = None
    ) -> None:
        places, size = {label: at for at, label in enumerate(classes)}, len(classes)

        def codes(labels: Array) -> Ints:
            return np.array([places.get(label, size) for label in labels.tolist()], np.int64)

        self.matrix = _count_pairs(codes(truth), codes(predicted), counts, (size, size + 1))
        self.sizes, self.right = self.matrix.sum(axis=1), self.matrix.diagonal()
        self.claimed = self.matrix.sum(axis=0)[:size]
        self.rejected = self.matrix[:, [size]].toarray().ravel()
        self.total = int(self.sizes.sum())

    @property
    def accuracy(self) -> float:
        return int(self.right.sum()) / self.total

    @property
    def precision(self) -> Floats:
        return _shares(self.right, self.claimed)

    @property
    def recall(self) -> Floats:
        return _shares(self.right, self.sizes)

    @property
    def kappa(self) -> float:
        """Cohen's."""
        chance = float((self.sizes / self.total) @ (self.claimed / self.total))
        return (self.accuracy - chance) / (1 - chance) if chance < 1 else math.nan


def adjusted_rand(first: Array, second: Array, counts: Ints | None = None) -> float:
    """Hubert and Arabie's index, in Python's integers: pairs of a billion rows overflow int64."""
    if not len(first):
        return math.nan
    rows, columns = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    table = _count_pairs(rows, columns, counts, None)
    both, by_first, by_second, everyone = (
        sum(math.comb(size, 2) for size in np.ravel(sizes).tolist())
        for sizes in (table.data, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = 2 * by_first * by_second
    best = (by_first + by_second) * everyone - chance
    return (2 * both * everyone - chance) / best if best else 1.0


def _shares(parts: Ints, wholes: Ints) -> Floats:
    return np.asarray(parts / np.where(wholes, wholes, np.nan))


def _count_pairs(rows: Ints, columns: Ints, counts: Ints | None, shape: Any) -> Any:
    counts = np.ones(len(rows), np.int64) if counts is None else counts
    return sparse.csr_array((counts, (rows, columns)), shape)
