"""Gates's reduced nearest neighbour rule."""

from dataclasses import field
from functools import partial

import numpy as np

from vecinos.encoding.arguments import check_choice
from vecinos.runtime.arrays import Bools, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.search.index import Neighbors
from vecinos.selection.base import Selection, SequentialSelector
from vecinos.selection.condensing.associates import Associates
from vecinos.selection.condensing.duplicates import set_aside
from vecinos.selection.condensing.hart import condense
from vecinos.selection.condensing.removal_by_vote import by_vote
from vecinos.selection.condensing.schedule import schedule
from vecinos.selection.evidence import associates_in
from vecinos.selection.pool import Omit, Pool, enemy_distances
from vecinos.selection.training import TrainingSet


@parameters
class ReducedNN(SequentialSelector, kind="reduced"):
    """Remove kept rows, in row order, for as long as no row turns wrong (Gates, 1972).

    Each row holds a short list of its nearest kept rows, and searches again only when that runs
    low. A removal is checked against just the rows that have it as their nearest.

    Parameters
    ----------
    start : {"hart", "all"}, default="hart"
        "hart" starts from Hart's set. The result lies within it, is consistent, and has no row
        that could go. "all" starts from every row and judges each by its nearest kept row other
        than itself. That also sheds noise, and so is not consistent.
    n_neighbors : int, default=1
        How many kept rows vote on each row. More than one needs `start="all"`.

    Attributes
    ----------
    conflicts_ : ndarray
        The rows set aside because no kept set could get them right. Empty for "all".

    Examples
    --------
    >>> from vecinos import ReducedNN
    >>> X = [[x] for x in (-13, -16, -19, -6, -4, -2, 0, 2, 4, 6, 13, 16, 19)]
    >>> y = [1] * 3 + [2] * 7 + [1] * 3
    >>> ReducedNN().fit_resample(X, y)
    ([[-13], [-6], [4], [13]], [1, 2, 2, 1])
    """

    start: str = "hart"
    n_neighbors: int = field(default=1, kw_only=True)

    def _select(self, training: TrainingSet) -> Selection:
        check_choice("start", self.start, ("hart", "all"))
        everyone, from_hart = training.everyone, self.start == "hart"
        if from_hart and self.n_neighbors > 1:
            raise InputError(
                f"n_neighbors={self.n_neighbors} needs start='all': Hart's set is made for 1-NN."
            )
        self.conflicts_, usable = set_aside(training) if from_hart else (everyone[:0], everyone)
        order = self._in_order(usable)
        ordered = (training if from_hart else self._leaving_out(training)).subset(order)
        kept = ordered.mask(condense(ordered) if from_hart else None)
        _reduce(ordered, kept, min(self.n_neighbors, len(training)), from_hart)
        return Selection.of(training, order[kept])


def _reduce(training: TrainingSet, kept: Bools, k: int, from_hart: bool) -> None:
    """Clear rows of `kept`, in passes until none goes."""
    owners, visit = by_vote(training, k, on_balance=False, finds_itself=from_hart)
    search = partial(_enemies_first, training.labels) if k == 1 else Pool.nearest
    associates = Associates(training, kept, owners, k + 1 if from_hart else k + 2, search)
    evidence = partial(associates_in, n_watched=k)
    how = {"k": k, "in_turn": True, "enemies_first": k == 1, "finds_itself": from_hart}
    while True:
        before, order = kept.copy(), np.flatnonzero(kept & ~training.protected)
        if from_hart or not kept.all():  # so few rows are left that every list is needed early
            associates.run_on_all(visit, order)
        else:
            to_enemy = enemy_distances(training, training.everyone)
            associates.run(visit, order, schedule(training, owners, order, to_enemy, k))
        training.record("reduced", before, kept, order, evidence=evidence, **how)
        if kept[order].all():
            return


def _enemies_first(labels: Ints, pool: Pool, queries: Ints, k: int) -> Neighbors:
    """Lists in which enemies precede friends at the same distance, so the first row decides."""
    distances, rows = pool.nearest(queries, k + 1)
    tied = ((distances[:, 1:] == distances[:, :-1]) & (distances[:, 1:] < np.inf)).any(axis=1)
    if tied.any():
        queries = queries[tied]
        enemies = pool.nearest(queries, k + 1, Omit.FRIENDS, radius=distances[tied, -1])
        to_friends = np.where(labels[rows[tied]] == labels[queries, None], distances[tied], np.inf)
        merged = np.hstack([enemies.distances, to_friends])
        nearest = np.argsort(merged, axis=1, kind="stable")[:, : k + 1]
        rows[tied] = np.take_along_axis(np.hstack([enemies.rows, rows[tied]]), nearest, axis=1)
    return Neighbors(distances[:, :k], rows[:, :k])
