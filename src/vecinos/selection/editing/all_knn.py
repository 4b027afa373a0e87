"""All-kNN editing."""

from vecinos.runtime.parameters import parameters
from vecinos.search.index import Neighbors
from vecinos.selection.editing.base import (
    Edit,
    Editor,
    drop_misclassified,
    is_retained,
    predict_rows,
)
from vecinos.selection.editing.predictions import Predictions, as_labeled
from vecinos.selection.pool import nearest_others
from vecinos.selection.training import TrainingSet


@parameters
class AllKNN(Editor, kind="allknn"):
    """Drop every row that any of 1-NN, 2-NN, …, k-NN misclassifies (Tomek, 1976).

    Each rule searches the original rows, so the result is the intersection of Wilson's for 1 to k.
    One search serves them all.

    Parameters
    ----------
    n_neighbors : int, default=3
        The largest k.

    Examples
    --------
    >>> from vecinos import AllKNN
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], list("aabaabbb")
    >>> AllKNN().fit(X, y).sample_indices_
    array([0, 1, 4, 5, 6, 7])
    """

    n_neighbors: int = 3

    def _edit(self, training: TrainingSet) -> Edit:
        distances, rows = nearest_others(training, self.n_neighbors)
        predictions, kept = as_labeled(training.labels), training.mask()
        # A suspect is reported with the prediction of the largest k that misclassifies it.
        for k in range(1, rows.shape[1] + 1):
            labels, shares = predict_rows(training, Neighbors(distances[:, :k], rows[:, :k]))
            wrong = labels != training.labels
            predictions.update(wrong, Predictions(labels[wrong], shares[wrong]))
            before, kept = kept, is_retained(training, predictions)
            training.record("allknn", before, kept, training.everyone, k=k, voters=training.mask())
        return drop_misclassified(training, predictions)
