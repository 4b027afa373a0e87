"""Wilson's editing."""

from vecinos.runtime.parameters import parameters
from vecinos.selection.editing.base import (
    Edit,
    Editor,
    drop_misclassified,
    predict_rows,
    recorded,
)
from vecinos.selection.pool import nearest_others
from vecinos.selection.training import TrainingSet


@parameters
class WilsonEditing(Editor, kind="wilson"):
    """Drop every row that its k nearest other rows misclassify (Wilson, 1972).

    The dropped rows are exactly the leave-one-out errors of the k-NN classifier. The cost is one
    search of the rows among themselves.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many rows vote.

    Examples
    --------
    >>> from vecinos import WilsonEditing
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], list("aabaabbb")
    >>> WilsonEditing().fit(X, y).suspects_.tolist()
    [(2, 'a', 1.0)]
    """

    n_neighbors: int = 3

    def _edit(self, training: TrainingSet) -> Edit:
        found = nearest_others(training, self.n_neighbors)
        edit = drop_misclassified(training, predict_rows(training, found))
        return recorded(training, "wilson", self.n_neighbors, edit)
