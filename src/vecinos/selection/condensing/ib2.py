"""IB2: one pass that keeps its mistakes."""

import numpy as np

from vecinos.encoding.arguments import check_count
from vecinos.neighbors.vote import Counters, new_counters, vote_one
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.parameters import parameters
from vecinos.runtime.tiers import tiered
from vecinos.selection.condensing.batches import in_batches
from vecinos.selection.condensing.nearest_kept import NearestKept
from vecinos.selection.condensing.shortlists import Candidates, Shortlists, insert_nearer
from vecinos.selection.condensing.stream import Outcome, StreamSelector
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

    def _absorb(self, training: TrainingSet, n_stored: int) -> Outcome:
        k = check_count("n_neighbors", self.n_neighbors)
        if k == 1:
            nearest = NearestKept(training)
            nearest.keep(np.arange(n_stored))
            nearest.run_pass(first_row=n_stored)
            return Outcome(nearest.kept, nearest.kept)
        stored = _pass_with_votes(training, n_stored, min(k, len(training)))
        return Outcome(stored, stored)


def _pass_with_votes(training: TrainingSet, n_stored: int, k: int) -> Bools:
    stored = training.everyone < n_stored
    shortlists = Shortlists(training, stored, k)
    scratch = new_counters(training.n_classes), np.empty(k), np.empty(k, np.int64)

    def decide(block: slice) -> None:
        candidates = shortlists.candidates(block)
        _store_wrong(*scratch, training.labels, training.protected, stored, block.start, candidates)

    with training.progress("Condensing", len(training) - n_stored) as advance:
        in_batches(slice(n_stored, len(training)), shortlists.catch_up, decide, advance)
    return stored


@tiered(1.5, lambda *given: 1e-6 * given[-1].rows.size)
def _store_wrong(
    counters: Counters,
    distances: Floats,
    votes: Ints,
    labels: Ints,
    protected: Bools,
    stored: Bools,
    first_row: int,
    candidates: Candidates,
) -> None:
    for i in range(len(candidates.rows)):
        distances[:] = np.inf
        for j, other in enumerate(candidates.rows[i]):
            if stored[other]:
                insert_nearer(distances, votes, candidates.distances[i, j], labels[other])
        row = first_row + i
        stored[row] = protected[row] or vote_one(counters, distances, votes) != labels[row]
