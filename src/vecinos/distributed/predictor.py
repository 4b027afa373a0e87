"""What the sharded classifier and regressor share."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.distributed.chunks import aligned, is_lazy, refuse
from vecinos.distributed.corpus import ShardedCorpus
from vecinos.distributed.search import ShardedEstimator
from vecinos.distributed.tasks import task
from vecinos.neighbors.neighborhoods import Neighborhoods, Search
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.tie_groups import Totals, with_tie_groups
from vecinos.neighbors.validation import check_n_neighbors
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError


class ShardedPredictor(ShardedEstimator):
    """The plain estimator's decision, with the shards as its source of neighbours.

    Its `_targets` only summarise theirs. Each block of queries is decided on a worker.
    """

    def _check_n_neighbors(self) -> int | None:
        if isinstance(self.n_neighbors, str) and self.n_neighbors == "loo":
            refuse("n_neighbors='loo'", "Choose k on a sample, with vecinos.choose_n_neighbors.")
        return check_n_neighbors(self.n_neighbors)

    def _default_k(self) -> int:
        check_is_fitted(self)
        return self._check_n_neighbors() or self.n_neighbors_

    def _hold_targets(self, shards: ShardedCorpus, summary: Any, n_visible: int) -> None:
        self._targets, weights = summary, self.feature_weights
        self.n_neighbors_: int = self._check_n_neighbors() or summary.root_k(n_visible)
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
        self._hold(shards, n_visible)

    def _answer(self, X: Any, voting: Voting, decide: Callable[[Search], Array]) -> Any:
        k = self._default_k()
        queries, grouping = self._blocks(X, k, len(self._shards)), self._targets.grouping()[0]
        k = max(1, min(k, self._n_visible - (X is None)))  # rows of weight 0 may leave fewer
        lists = self._shards.nearest(queries, k + voting.include_ties)
        totals = [None] * len(lists)
        if voting.include_ties:
            totals = self._shards.tie_totals(queries, lists, grouping)

        def answer(found: Neighborhoods, totals: Totals) -> Array:
            def groups_of(tied: Ints) -> Any:
                return [(np.arange(len(tied)), grouping.groups(totals))]

            whole = [(np.arange(len(found.rows)), found)]
            batches = with_tie_groups(found, groups_of) if voting.include_ties else whole
            return decide(Search(len(found.rows), batches))

        parts = [task(answer, *inputs) for inputs in zip(lists, totals, strict=True)]
        nothing = decide(Search(0, []))
        return queries.answer(parts, nothing.dtype, *nothing.shape[1:])

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> list[da.Array]:
        """The predictions, the truth and the weights, as lazy columns (rows, outputs)."""
        predicted = self.predict(X)
        if not is_lazy(predicted):
            predicted = da.from_array(predicted, chunks=-1, name=False)
        weights = 1.0 if sample_weight is None else sample_weight
        columns = aligned(_two_dimensional(predicted), y=y, sample_weight=weights)
        predicted, truth, weights = map(_two_dimensional, columns)
        if truth.shape[1] != predicted.shape[1]:
            raise InputError(f"y has {truth.shape[1]} columns, not {predicted.shape[1]}.")
        return [predicted, truth, weights]


def _two_dimensional(column: da.Array) -> da.Array:
    return column[:, None] if column.ndim == 1 else column
