"""Wilson's editing, repeated."""

import numpy as np

from vecinos.runtime.parameters import parameters
from vecinos.selection.editing.base import (
    Edit,
    Editor,
    drop_misclassified,
    is_retained,
    predict_rows,
    recorded,
)
from vecinos.selection.pool import Omit, Pool, nearest_others
from vecinos.selection.training import TrainingSet


@parameters
class RepeatedEditing(Editor, kind="repeated"):
    """Apply Wilson's editing to its own output until nothing goes (Tomek, 1976).

    The result lies within Wilson's, and editing it again at the same distances changes nothing.
    After the first round only the rows that lost a neighbour search again.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many rows vote.

    Examples
    --------
    >>> from vecinos import RepeatedEditing
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], list("aabaabbb")
    >>> RepeatedEditing().fit(X, y).sample_indices_
    array([0, 1, 3, 4, 5, 6, 7])
    """

    n_neighbors: int = 3

    def _edit(self, training: TrainingSet) -> Edit:
        k, pool, kept = self.n_neighbors, Pool(training, training.everyone), training.mask()
        distances, neighbors = found = nearest_others(training, k, pool)
        predictions = predict_rows(training, found)
        with training.progress("Editing again", None):
            while True:
                edit = drop_misclassified(training, predictions)
                recorded(training, "repeated", k, edit, kept)
                before, kept = kept, is_retained(training, predictions)
                if not kept.any() or np.array_equal(kept, before):
                    return edit
                pool.restrict(kept)
                lost_one = (~kept[neighbors] & (distances < np.inf)).any(axis=1)
                isolated = distances[:, 0] == np.inf  # these follow the priors, which have moved
                rows = np.flatnonzero(kept & (lost_one | isolated))
                found = pool.nearest(rows, neighbors.shape[1], Omit.ITSELF)
                distances[rows], neighbors[rows] = found
                predictions.update(rows, predict_rows(training, found, kept))
