"""What the sharded classifier and regressor share."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted

from vecinos.distributed.chunks import aligned, is_lazy, refuse
from vecinos.distributed.corpus import ShardedCorpus
from vecinos.distributed.search import ShardedEstimator, refused
from vecinos.distributed.shards import Found, Terms
from vecinos.distributed.tasks import task
from vecinos.neighbors.predictor import Predictor
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError


class ShardedPredictor(ShardedEstimator, Predictor[Any]):
    """The rule is applied on the workers, to each block of queries once its lists are merged."""

    def _check_n_neighbors(self) -> int | None:
        if isinstance(self.n_neighbors, str) and self.n_neighbors == "loo":
            refuse("n_neighbors='loo'", "Choose k on a sample, with vecinos.choose_n_neighbors.")
        return super()._check_n_neighbors()

    def _hold_voters(self, shards: ShardedCorpus, n_visible: int, n_classes: int = 1) -> None:
        root = max(1, round(math.sqrt(n_visible / n_classes)))
        self.n_neighbors_ = self._check_n_neighbors() or root
        weights = self.feature_weights
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
        self._hold(shards, n_visible)

    def _apply(
        self, decide: Callable[..., Array], X: Any, terms: Terms, dtype: DTypeLike, *widths: int
    ) -> Any:
        """`decide(found, rims, k=, rule=)` on each block of X. `terms` is how ties add up."""
        k, rule = self._default_k(), self._rule()
        self._check_ranks(rule, k)
        queries = self._blocks(X, k)
        # One slot more shows whether the k-th distance is shared by rows beyond the list.
        found = self._shards.nearest(queries, k + rule.include_ties, self.n_jobs)
        rims = [None] * len(found)
        if rule.include_ties:
            rims = self._shards.rims(queries, found, terms, self.n_jobs)
        parts = [task(decide, *heard, k=k, rule=rule) for heard in zip(found, rims, strict=True)]
        return queries.answer(parts, dtype, *widths)

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> list[da.Array]:
        """The predictions, the truth and the weights, as lazy columns (rows, outputs)."""
        check_is_fitted(self)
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


def batches(found: Found, rims: Any, k: int) -> Iterator[tuple[Ints, Found, Any]]:
    """Some queries' positions, their k nearest rows, and their rims' sums if they overflow."""
    tied = np.zeros(len(found.rows), bool) if rims is None else found.overflowing()
    for chosen, sums in (~tied, None), (tied, rims):
        if len(places := np.flatnonzero(chosen)):
            yield places, found.of(places, k), sums
