"""What the sharded classifier and regressor share."""

from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from vecinos.distributed.chunks import aligned, is_lazy, refuse
from vecinos.distributed.corpus import ShardedCorpus
from vecinos.distributed.search import ShardedEstimator, refused
from vecinos.distributed.tasks import task
from vecinos.neighbors.neighbourhoods import Neighbourhoods
from vecinos.neighbors.predictor import Decide, Predictor, fill_answers, warn_of_no_voter
from vecinos.neighbors.targets import Targets
from vecinos.neighbors.tie_groups import Totals, with_tie_groups
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError


class ShardedPredictor(ShardedEstimator, Predictor[Any]):
    """The plain estimator's `predict`, with the shards as its source of neighbours.

    Its `_targets` only summarise theirs. Each block of queries is decided on a worker.
    """

    def _check_n_neighbors(self) -> int | None:
        if isinstance(self.n_neighbors, str) and self.n_neighbors == "loo":
            refuse("n_neighbors='loo'", "Choose k on a sample, with vecinos.choose_n_neighbors.")
        return super()._check_n_neighbors()

    def _hold_targets(self, shards: ShardedCorpus, summary: Targets, n_visible: int) -> None:
        self._targets, weights = summary, self.feature_weights
        self.n_neighbors_ = self._choose_k(n_visible)
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
        self._hold(shards, n_visible)

    def _answer(self, X: Any, decide: Decide, dtype: DTypeLike, *widths: int) -> Any:
        k, voting, fallback = self._default_k(), self._voting(), self._fallback
        self._check_ranks(voting, k)
        queries, grouping = self._blocks(X, k, len(self._shards)), self._targets.grouping()[0]
        k = max(1, min(k, self._n_visible - (X is None)))  # rows of weight 0 may leave fewer
        lists = self._shards.nearest(queries, k + voting.include_ties, self.n_jobs)
        totals = [None] * len(lists)
        if voting.include_ties:
            totals = self._shards.tie_totals(queries, lists, grouping, self.n_jobs)

        def answer(found: Neighbourhoods, totals: Totals) -> Array:
            def groups_of(tied: Ints) -> Any:
                return [(np.arange(len(tied)), grouping.groups(totals))]

            answers = np.empty((len(found.rows), *widths), dtype)
            whole = [(np.arange(len(answers)), found)]
            batches = with_tie_groups(found, groups_of) if voting.include_ties else whole
            warn_of_no_voter(fill_answers(answers, batches, decide, voting, 1), fallback)
            return answers

        parts = [task(answer, *inputs) for inputs in zip(lists, totals, strict=True)]
        return queries.answer(parts, dtype, *widths)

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

    partial_fit = refused("partial_fit")
    explain = refused("explain")


def _two_dimensional(column: da.Array) -> da.Array:
    return column[:, None] if column.ndim == 1 else column
