"""Editing by the k-NN rule with rejection."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from vecinos.encoding.arguments import check_choice, check_count
from vecinos.neighbors.rules.rejection import with_reject_label
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.selection.editing.base import DROPPED, Edit, Editor, count_votes, recorded
from vecinos.selection.training import TrainingSet


@parameters
class RejectEditing(Editor, kind="reject"):
    """Keep a row only if `min_votes` of its k nearest other rows share its label.

    Raising `min_votes` keeps a subset. The cost is one search of the rows among themselves.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote.
    min_votes : int, default=4
        How many of them must agree.
    rejected : {"drop", "mark"}, default="drop"
        With "mark", a row among whose neighbours no class reaches `min_votes` stays, under
        `reject_label`, so that a later 1-NN abstains around it.
    reject_label : object, default=None
        None means -1 for numeric classes and "rejected" for others.

    Examples
    --------
    >>> from vecinos import RejectEditing
    >>> X, y = [[x] for x in range(8)], list("aaaabbbb")
    >>> RejectEditing(2, min_votes=2, rejected="mark").fit_resample(X, y)[1]
    ['a', 'a', 'a', 'rejected', 'rejected', 'b', 'b', 'b']
    """

    n_neighbors: int = 5
    _: KW_ONLY
    min_votes: int = 4
    rejected: str = "drop"
    reject_label: Any = None

    def _edit(self, training: TrainingSet) -> Edit:
        k = self.n_neighbors
        if check_count("min_votes", self.min_votes) > k:
            raise InputError(f"min_votes={self.min_votes} is more than n_neighbors={k}.")
        check_choice("rejected", self.rejected, ("drop", "mark"))
        self.output_classes()  # a reject label that is also a class fails before the search

        predictions, for_own, for_winner = count_votes(training, k)
        confirmed = for_own >= self.min_votes
        marked = (for_winner < self.min_votes) & (self.rejected == "mark")
        labels = np.select([confirmed, marked], [training.labels, training.n_classes], DROPPED)
        return recorded(training, "reject", k, Edit(labels, predictions))

    def output_classes(self) -> Array:
        if self.rejected == "mark":
            return with_reject_label(self.classes_, self.reject_label)
        return super().output_classes()
