"""Editing that corrects labels."""

from dataclasses import KW_ONLY

import numpy as np

from vecinos.encoding.arguments import check_count
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.selection.editing.base import DROPPED, Edit, Editor, count_votes, recorded
from vecinos.selection.training import TrainingSet


@parameters
class RelabelEditing(Editor, kind="relabel"):
    """Give each row the label of a clear majority around it, or drop it (Koplowitz & Brown, 1981).

    A row and its k − 1 nearest others form a group. A class with `min_votes` members of the group
    gives the row its label. All rows are decided from the original labels, in one search. With
    `min_votes` equal to k nothing is relabelled.

    Parameters
    ----------
    n_neighbors : int, default=5
        The size of the group, the row included.
    min_votes : int, default=3
        More than half of `n_neighbors`.

    Examples
    --------
    >>> from vecinos import RelabelEditing
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], list("aabaabbb")
    >>> RelabelEditing().fit_resample(X, y)[1]
    ['a', 'a', 'a', 'a', 'a', 'b', 'b', 'b']
    """

    n_neighbors: int = 5
    _: KW_ONLY
    min_votes: int = 3

    def _edit(self, training: TrainingSet) -> Edit:
        k = self.n_neighbors
        if not k / 2 < check_count("min_votes", self.min_votes) <= k:
            raise InputError(
                f"min_votes must be a majority of n_neighbors={k}, from {k // 2 + 1} to {k}, "
                f"not {self.min_votes}."
            )
        predictions, for_own, for_winner = count_votes(training, k - 1)
        confirmed, overruled = for_own + 1 >= self.min_votes, for_winner >= self.min_votes
        labels = np.select([confirmed, overruled], [training.labels, predictions.labels], DROPPED)
        return recorded(training, "relabel", k - 1, Edit(labels, predictions))
