"""The third decremental reduction optimisation procedure."""

from dataclasses import replace
from functools import partial

import numpy as np

from vecinos.runtime.parameters import parameters
from vecinos.selection.base import Selection, Selector
from vecinos.selection.condensing.associates import Associates
from vecinos.selection.condensing.removal_by_vote import by_vote
from vecinos.selection.condensing.schedule import schedule
from vecinos.selection.editing.base import is_retained, predict_rows
from vecinos.selection.evidence import associates_in
from vecinos.selection.pool import Pool, enemy_distances, nearest_others
from vecinos.selection.training import TrainingSet


@parameters
class DROP3(Selector, kind="drop3"):
    """Edit, then remove each row whose associates do as well without it (Wilson & Martinez, 2000).

    A row's associates are the training rows, kept or not, that have it among their k + 1 nearest
    kept rows. Rows are visited once, from the farthest from an enemy to the nearest. The result
    lies within Wilson's, and is meant for a classifier with the same k. The cost is that of a few
    searches of the rows among themselves, in which identical rows count once.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many rows vote.

    Examples
    --------
    >>> from vecinos import DROP3
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> DROP3().fit(X, y).sample_indices_
    array([ 7,  8,  9, 11, 12, 13])
    """

    n_neighbors: int = 3

    def _select(self, training: TrainingSet) -> Selection:
        training, k = self._leaving_out(training), min(self.n_neighbors, len(training))
        predictions = predict_rows(training, nearest_others(training, k))
        kept = is_retained(training, predictions)
        before = kept.copy()
        training.record("wilson", training.mask(), before, training.everyone, k=k)
        # A mislabelled row's vote is as steady as any other, though for the class around it.
        edited = replace(training, labels=np.where(kept, training.labels, predictions.labels))
        to_enemy = enemy_distances(edited, np.flatnonzero(kept))
        order = np.flatnonzero(kept & ~training.protected)
        order = order[np.argsort(-to_enemy[order], kind="stable")]

        owners, visit = by_vote(training, k, on_balance=True)
        starts = schedule(edited, owners, order, to_enemy, k)
        Associates(training, kept, owners, k + 2, Pool.nearest).run(visit, order, starts)
        evidence = partial(associates_in, n_watched=k + 1)
        how = {"k": k, "in_turn": True, "columns": {"enemy_distance": to_enemy}}
        training.record("drop3", before, kept, order, evidence=evidence, **how)
        return Selection.of(training, np.flatnonzero(kept))
