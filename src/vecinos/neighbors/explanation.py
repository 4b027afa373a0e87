"""What `explain` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules.election import Election, Voting
from vecinos.neighbors.rules.weights import weigh
from vecinos.neighbors.rules.worked import MOST_VOTERS, WorkedVotes, list_voters
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.series import as_series
from vecinos.search.heap import NO_ROW

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why each query got its prediction.

    Every field has an entry for each query. `explanation[i]` is the explanation of one of them.
    `to_frame` and `totals` give the worked tables, which are made when first asked for.

    Attributes
    ----------
    indices, distances, labels : ndarray of shape (n_queries, k)
        The neighbours, nearest first, with their classes or their targets. Where too few rows are
        left to fill a list, the index is -1 and the distance infinite.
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
    _scores: Any = field(repr=False)  # anything that NumPy can index and convert
    _worked: Any = field(default=None, repr=False, kw_only=True)  # any `WorkedVotes`

    @cached_property
    def scores(self) -> Any:
        return np.asarray(self._scores)

    def to_frame(self) -> "pl.DataFrame":
        """A row for each query and each of its voters, with any that tie beyond the k-th.

        Returns
        -------
        voters : polars.DataFrame
            `query` from 0, `rank` from 1, the training `row`, its `distance` and `label`, and its
            `weight` by the rule's formula, such as 1/d², times any sample weight. Beside an exact
            match, 1/d and 1/d² are 1 for the matches and 0 for the other rows.
        """
        worked = self._worked_votes()
        return worked.frame(worked.tables()[0])

    def totals(self) -> "pl.DataFrame":
        """The sums of `to_frame`, and the decision that follows from them.

        Returns
        -------
        totals : polars.DataFrame
            For a classifier, a row for each `query` and each `label` among its voters: their number
            of `votes`, total `weight` and `mean_distance`; the rule's `score` times any class
            weight, and its `share`; whether it is `tied` for the top score, and then the number of
            which the lowest wins the `tie_break`; whether it is the `winner`; and the query's
            `prediction`, with the `reason` for a rejection. For a regressor, a row for each
            `query`: `votes`, `weight`, the `weighted_sum` of the targets, and their ratio, the
            `prediction`.
        """
        worked = self._worked_votes()
        _, columns = worked.tables()
        if not columns:
            raise InputError("A learned model has no totals: see its vote, adjustments and prior.")
        totals = worked.frame(columns).fill_nan(None)
        for name in ("prediction", "reason") if "winner" in totals else ("prediction",):
            by_query = self._of_each_query(name)
            totals = totals.with_columns(as_series(name, by_query).gather(totals["query"]))
        return totals

    def _of_each_query(self, name: str) -> Array:
        """A field, with an axis for the queries even in the explanation of one."""
        values = getattr(self, name)
        return np.asarray(values if np.ndim(self.rejected) else [values])

    def _worked_votes(self) -> WorkedVotes:
        worked: WorkedVotes | None = self._worked
        if worked is None:
            raise InputError(
                f"This explanation has no worked table: it is past the limit of {MOST_VOTERS:,} "
                "voters, or an older release made it. Explain fewer queries at a time."
            )
        return worked

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_scores" not in state:  # release 0.1
            share = np.fmax.reduce(state["scores"], axis=-1, initial=np.nan)
            state = state | {"_scores": state["scores"], "share": share}
        vars(self).update(state)

    def __len__(self) -> int:
        return len(self.rejected)

    def __getitem__(self, queries: Any) -> "Explanation":
        values = {own.name: getattr(self, own.name) for own in fields(self)}
        return type(self)(**{name: it[queries] for name, it in values.items() if it is not None})

    def __iter__(self) -> Iterator["Explanation"]:
        return (self[query] for query in range(len(self)))


@dataclass(frozen=True, eq=False)
class AdjustedExplanation(Explanation):
    """An `Explanation` of a learned estimator.

    `vote`, the sum of `adjustments` and `prior` add up to the predicted number, or to `share`.

    Attributes
    ----------
    vote : ndarray of shape (n_queries,)
        The mean of the neighbours' targets under their `weights`, or the weight of those that have
        the likeliest class.
    adjustments : ndarray of shape (n_queries, n_features)
        What is added for the query's difference from its neighbours in each column.
    prior : ndarray of shape (n_queries,)
        The rest: the pull of the average training row, and of any class weights.
    """

    vote: Any
    adjustments: Any
    prior: Any

    def _worked_votes(self) -> WorkedVotes:
        """The weights of a learned model add up to 1 by their formula."""
        rows, distances, labels, weights = map(
            self._of_each_query, ("indices", "distances", "labels", "weights")
        )
        voters = list_voters(rows, distances, labels, weights, rows >= 0)
        return WorkedVotes(lambda: (voters, {}), np.arange(len(rows)))


@dataclass(frozen=True, eq=False)
class SparseScores:
    """Some rows of a sparse matrix of scores. An empty row stands for the priors."""

    matrix: Any
    rows: Any
    priors: Floats

    def __getitem__(self, queries: Any) -> "SparseScores":
        return replace(self, rows=self.rows[queries])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        scores: Floats = self.matrix[np.ravel(self.rows)].toarray()
        scores[~scores.any(axis=1)] = self.priors
        return scores.reshape(*np.shape(self.rows), len(self.priors))


def explain_election(
    found: Neighborhoods, election: Election, answers: Array, reasons: Array
) -> Explanation:
    """`answers` are the classes, and then any reject label."""
    tally, shares = election.tally, election.shares()
    matrix = sparse.csr_array(election.nonzero(shares), (len(shares), len(election.priors)))
    class_weights = tally.by_slot(tally.weights())
    within_class = tally.votes.own_weights / np.where(class_weights, class_weights, np.inf)
    return Explanation(
        indices=np.where(found.rows == NO_ROW, -1, found.rows),
        distances=found.distances[:, : found.k],
        labels=answers[found.targets[:, : found.k, 0]],
        weights=(tally.by_slot(shares) * within_class)[:, : found.k],
        n_voters=tally.votes.counts.sum(axis=1),
        share=np.where(election.answered, shares.max(axis=1), election.priors.max()),
        prediction=answers[np.where(reasons == "", election.winners, -1)],
        rejected=reasons != "",
        reason=reasons,
        _scores=SparseScores(matrix, np.arange(len(shares)), election.priors),
    )


def explain_mean(found: Neighborhoods, voting: Voting, labels: Array, means: Floats) -> Explanation:
    votes, count = weigh(found, voting.weights, found.k, voting.include_ties), len(means)
    totals = votes.weights.sum(axis=1, keepdims=True)
    return Explanation(
        indices=np.where(found.rows == NO_ROW, -1, found.rows),
        distances=found.distances[:, : found.k],
        labels=labels,
        weights=votes.own_weights[:, : found.k] / np.where(totals, totals, np.inf),
        n_voters=votes.counts.sum(axis=1),
        share=np.full(count, np.nan),
        prediction=means,
        rejected=np.zeros(count, bool),
        reason=np.full(count, "", object),
        _scores=SparseScores(sparse.csr_array((count, 0)), np.arange(count), np.empty(0)),
    )


def assemble(places: Sequence[Ints], parts: Sequence[Explanation]) -> Explanation:
    """One explanation from those of batches, and the places of their queries."""
    order, k = np.argsort(np.concatenate(places)), max(part.indices.shape[1] for part in parts)
    parts = [_widened(part, k) for part in parts]
    names = [own.name for own in fields(Explanation) if not own.name.startswith("_")]
    joined = {name: np.concatenate([vars(part)[name] for part in parts])[order] for name in names}
    matrix = sparse.vstack([part._scores.matrix for part in parts], format="csr")
    return Explanation(**joined, _scores=SparseScores(matrix, order, parts[0]._scores.priors))


def _widened(part: Explanation, k: int) -> Explanation:
    """With empty slots up to k, where another batch has had more neighbours."""
    slots = np.arange(k).clip(max=part.indices.shape[1] - 1)
    empty = {"indices": -1, "distances": np.inf, "weights": 0.0}
    lists = {
        name: np.where(slots == range(k), vars(part)[name][:, slots], it)
        for name, it in empty.items()
    }
    return replace(part, labels=part.labels[:, slots], **lists)
