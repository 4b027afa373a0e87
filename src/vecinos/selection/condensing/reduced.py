"""Gates's reduced nearest neighbour rule."""

from collections.abc import Iterator
from dataclasses import field
from functools import partial

import numpy as np

from vecinos.encoding.arguments import check_choice
from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import inline
from vecinos.runtime.parameters import parameters
from vecinos.runtime.tiers import tiered
from vecinos.search.index import Neighbors
from vecinos.selection.base import Selection, SequentialSelector
from vecinos.selection.condensing.associates import (
    END,
    WORK_PER_CALL,
    Associates,
    NeighborLists,
    remove,
)
from vecinos.selection.condensing.duplicates import last_duplicates, set_aside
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
        members = condense(ordered) if from_hart else everyone
        k = min(self.n_neighbors, len(training))
        if from_hart or k > 1:
            passes = _reduce(ordered, members, Omit.NOBODY if from_hart else Omit.ITSELF, k)
        else:
            # No row relies on one with two copies still to come, so a third stands for the rest.
            few = last_duplicates(ordered, 3)
            among_few = _reduce(ordered.subset(few), np.arange(len(few)), Omit.ITSELF)
            passes = (few[left] for left in among_few)
        evidence = partial(associates_in, n_watched=k)
        how = {"k": k, "in_turn": True, "enemies_first": k == 1, "finds_itself": from_hart}
        kept = ordered.mask(members)
        for left in passes:
            before, kept = kept, ordered.mask(left) | ordered.protected
            judged = np.flatnonzero(before & ~ordered.protected)
            ordered.record("reduced", before, kept, judged, evidence=evidence, **how)
        return Selection.of(training, order[kept])


def _reduce(training: TrainingSet, members: Ints, omit: Omit, k: int = 1) -> Iterator[Ints]:
    """The rows kept after each pass."""
    kept, order = training.mask(members), members[~training.protected[members]]
    if k > 1:
        owners, visit = by_vote(training, k, on_balance=False)
        associates = Associates(training, kept, owners, k + 2, Pool.nearest)
    else:
        owners, visit = training.everyone, partial(_visit, training.labels)
        search = partial(_enemies_first, training.labels, omit)
        associates = Associates(training, kept, owners, 2, search)
    if omit is Omit.ITSELF:
        starts = schedule(training, owners, order, enemy_distances(training, members), k)
        associates.run(visit, order, starts)
    else:  # Hart's set is so thin that every list is needed early
        associates.run_on_all(visit, order)
    yield np.flatnonzero(kept)
    while not kept[order].all():
        order = order[kept[order]]
        associates.run_on_all(visit, order)
        yield np.flatnonzero(kept)


def _enemies_first(labels: Ints, omit: Omit, pool: Pool, queries: Ints, k: int) -> Neighbors:
    """Lists in which enemies precede friends at the same distance, so the first row decides."""
    distances, rows = pool.nearest(queries, k + 1, omit)
    tied = ((distances[:, 1:] == distances[:, :-1]) & (distances[:, 1:] < np.inf)).any(axis=1)
    if tied.any():
        queries = queries[tied]
        enemies = pool.nearest(queries, k + 1, Omit.FRIENDS, radius=distances[tied, -1])
        to_friends = np.where(labels[rows[tied]] == labels[queries, None], distances[tied], np.inf)
        merged = np.hstack([enemies.distances, to_friends])
        nearest = np.argsort(merged, axis=1, kind="stable")[:, : k + 1]
        rows[tied] = np.take_along_axis(np.hstack([enemies.rows, rows[tied]]), nearest, axis=1)
    return Neighbors(distances[:, :k], rows[:, :k])


@tiered(0.8, lambda labels, lists, order: 2e-5 * len(labels))
def _visit(labels: Ints, lists: NeighborLists, order: Ints) -> int:
    work = 0
    for turn, member in enumerate(order):
        link = lists.first_links[member]
        while link != END and not _relies_on(lists, labels, link // lists.watched, member):
            link = lists.next_links[link]
            work += 1
        if (link == END and not remove(lists, member)) or work > WORK_PER_CALL:
            return turn + 1
    return len(order)


@inline
def _relies_on(lists: NeighborLists, labels: Ints, row: int, member: int) -> bool:
    """Whether the row is right, and would be wrong without `member`."""
    if lists.rows[row, 0] != member or labels[member] != labels[row]:
        return False
    return bool(lists.distances[row, 1] == np.inf or labels[lists.rows[row, 1]] != labels[row])
