"""IB2: one pass that keeps its mistakes."""

import numpy as np

from vecinos.encoding.arguments import check_count
from vecinos.neighbors.vote import Counters, new_counters, vote_one
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.parameters import parameters
from vecinos.runtime.tiers import tiered
from vecinos.selection.condensing.nearest_kept import NearestKept
from vecinos.selection.condensing.store_search import (
    StoredNeighbors,
    earlier_candidates,
    insert_nearer,
    search_store,
)
from vecinos.selection.condensing.stream import StreamSelector
from vecinos.selection.training import TrainingSet


@parameters
class IB2(StreamSelector, kind="ib2"):
    """In one pass, keep each row that those kept so far get wrong (Aha, Kibler & Albert, 1991).

    With one neighbour this is the first pass of Hart's rule, so the result need not be
    consistent. Each row is compared once with the rows kept before it. `partial_fit` takes the
    rows in chunks.

    Parameters
    ----------
    n_neighbors : int, default=1
        How many kept rows vote.

    Examples
    --------
    >>> from vecinos import IB2
    >>> X = [[x] for x in (-13, -16, -19, -6, -4, -2, 0, 2, 4, 6, 13, 16, 19)]
    >>> y = [1] * 3 + [2] * 7 + [1] * 3
    >>> IB2().partial_fit(X[:5], y[:5]).partial_fit(X[5:], y[5:]).sample_indices_
    array([ 0,  3, 10])
    """

    n_neighbors: int = 1

    def _absorb(self, training: TrainingSet, n_stored: int) -> tuple[Bools, Bools]:
        k, rows = check_count("n_neighbors", self.n_neighbors), training.everyone
        before, stored = rows < n_stored, _one_pass(training, n_stored, k)
        training.record("ib2", before, stored, rows, k=k, in_turn=True, enemies_first=k == 1)
        return stored, stored


def _one_pass(training: TrainingSet, n_stored: int, k: int) -> Bools:
    if k == 1:
        nearest = NearestKept(training)
        nearest.keep(np.arange(n_stored))
        nearest.run_pass(first_row=n_stored)
        return nearest.kept
    stored, k = training.everyone < n_stored, min(k, len(training))
    scratch = new_counters(training.n_classes), np.empty(k), np.empty(k, np.int64)
    for block, candidates in search_store(training, stored, n_stored, k):
        _store_wrong(scratch, training.labels, training.protected, stored, block.start, candidates)
    return stored


@tiered(1.5, lambda *given: 1e-6 * given[-1].rows.size)
def _store_wrong(
    scratch: tuple[Counters, Floats, Ints],
    labels: Ints,
    protected: Bools,
    stored: Bools,
    first_row: int,
    candidates: StoredNeighbors,
) -> None:
    counters, distances, votes = scratch
    for i in range(len(candidates.rows)):
        distances[:] = np.inf
        to_others, others = earlier_candidates(candidates, i)
        for at, other in enumerate(others):
            if stored[other]:
                insert_nearer(distances, votes, to_others[at], labels[other])
        row = first_row + i
        stored[row] = protected[row] or vote_one(counters, distances, votes) != labels[row]
