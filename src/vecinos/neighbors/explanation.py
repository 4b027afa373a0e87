"""What `explain` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.neighbors.neighbourhoods import Neighbourhoods
from vecinos.neighbors.rules.election import Election, Voting
from vecinos.neighbors.rules.weights import weigh
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.search.heap import NO_ROW


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why each query got its prediction.

    Every field has an entry for each query. `explanation[i]` is the explanation of one of them.

    Attributes
    ----------
    indices, distances, labels : ndarray of shape (n_queries, k)
        The neighbours, nearest first, with their classes or their targets.
    weights : ndarray of shape (n_queries, k)
        Each neighbour's share of the decision. They add up to 1, less the share of any tied rows
        beyond the k that are listed.
    n_voters : ndarray of shape (n_queries,)
        How many rows took part. With `include_ties` there may be more than k.
    scores : ndarray of shape (n_queries, n_classes)
        As `predict_proba` gives them. They take that much memory only once they are read. In
        regression there are no columns.
    share : ndarray of shape (n_queries,)
        The highest of the scores; NaN in regression.
    prediction : ndarray of shape (n_queries,)
        As `predict` gives it.
    rejected : ndarray of shape (n_queries,)
    reason : ndarray of shape (n_queries,)
        The first of "max_distance", "min_votes", "min_margin" and "min_share" that the query
        failed, or "" if it was not rejected.
    """

    indices: Any
    distances: Any
    labels: Any
    weights: Any
    n_voters: Any
    share: Any
    prediction: Any
    rejected: Any
    reason: Any
    _score_rows: Any = field(repr=False)  # each query's row of the next
    _sparse_scores: Any = field(repr=False)  # empty where nobody voted, and the priors stand
    _priors: Any = field(repr=False)

    @cached_property
    def scores(self) -> Any:
        scores = self._sparse_scores[np.ravel(self._score_rows)].toarray()
        scores[~scores.any(axis=1)] = self._priors
        return scores.reshape(*np.shape(self._score_rows), len(self._priors))

    def __len__(self) -> int:
        return len(self.rejected)

    def __getitem__(self, queries: Any) -> "Explanation":
        return replace(self, **{name: getattr(self, name)[queries] for name in _BY_QUERY})

    def __iter__(self) -> Iterator["Explanation"]:
        return (self[query] for query in range(len(self)))


_BY_QUERY = [own.name for own in fields(Explanation)[:-2]]


def explain_election(
    found: Neighbourhoods, election: Election, answers: Array, reasons: Array
) -> Explanation:
    """`answers` are the classes, and then any reject label."""
    queries, classes, shares = election.nonzero_shares()
    shape = len(reasons), len(election.priors)
    return Explanation(
        indices=np.where(found.rows == NO_ROW, -1, found.rows),
        distances=found.distances[:, : found.k],
        labels=answers[: shape[1]][found.targets[:, : found.k, 0]],
        weights=election.slot_shares()[:, : found.k],
        n_voters=election.tally.votes.counts.sum(axis=1),
        share=np.where(election.answered, election.shares.max(axis=1), election.priors.max()),
        prediction=answers[np.where(reasons == "", election.winners, -1)],
        rejected=reasons != "",
        reason=reasons,
        _score_rows=election.tally.queries,
        _sparse_scores=sparse.csr_array((shares, (queries, classes)), shape=shape),
        _priors=election.priors,
    )


def explain_mean(
    found: Neighbourhoods, voting: Voting, labels: Array, means: Floats
) -> Explanation:
    votes, count = weigh(found, voting.weights, found.k, voting.include_ties), len(means)
    totals = votes.weights.sum(axis=1, keepdims=True)
    return Explanation(
        indices=found.rows,
        distances=found.distances[:, : found.k],
        labels=labels,
        weights=votes.own_weights[:, : found.k] / np.where(totals, totals, np.inf),
        n_voters=votes.counts.sum(axis=1),
        share=np.full(count, np.nan),
        prediction=means,
        rejected=np.zeros(count, bool),
        reason=np.full(count, "", object),
        _score_rows=np.arange(count),
        _sparse_scores=sparse.csr_array((count, 0)),
        _priors=np.empty(0),
    )


def assemble(places: Sequence[Ints], parts: Sequence[Explanation]) -> Explanation:
    """One explanation from those of batches, and the places of their queries."""
    order = np.argsort(np.concatenate(places))
    joined = {name: np.concatenate([vars(p)[name] for p in parts])[order] for name in _BY_QUERY}
    scores = sparse.vstack([part._sparse_scores for part in parts], format="csr")
    return replace(parts[0], **joined | {"_score_rows": order, "_sparse_scores": scores})
