"""The k-NN regressor over shards."""

from typing import Any, Self

import dask
import numpy as np
from sklearn.base import RegressorMixin

from vecinos.distributed.chunks import aligned, as_rows
from vecinos.distributed.corpus import ShardedCorpus
from vecinos.distributed.labels import check_has_targets
from vecinos.distributed.predictor import ShardedPredictor
from vecinos.distributed.shards import Shard
from vecinos.distributed.tasks import from_each
from vecinos.neighbors import regressor
from vecinos.neighbors.averaging import weighted_mean
from vecinos.neighbors.decisions import Regression
from vecinos.neighbors.targets import Values
from vecinos.runtime.arrays import Floats
from vecinos.storage.estimator import atomic, snapshot


class KNeighborsRegressor(RegressorMixin, ShardedPredictor):
    """`vecinos.KNeighborsRegressor` on Dask arrays, with its answers.

    Parameters, laziness and refusals are as in `vecinos.distributed.KNeighborsClassifier`, but y
    may have several columns. Under `include_ties`, tied targets are added shard by shard, so a
    mean may differ from one machine's in its last bits.

    Examples
    --------
    >>> import dask.array as da
    >>> from vecinos.distributed import KNeighborsRegressor
    >>> X = da.from_array([[0], [1], [2], [9]], chunks=2)
    >>> KNeighborsRegressor(n_neighbors=2).fit(X, 10 * X[:, 0]).predict([[1.4]])
    array([15.])
    """

    __init__ = regressor.KNeighborsRegressor.__init__

    def _decision(self) -> Regression:
        k = self._default_k()
        return Regression(self, self._targets, k, self._is_flat)

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Load and check each chunk on a worker, and keep it there."""
        self._check_n_neighbors()
        check_has_targets(y)
        X, y, sample_weight = aligned(as_rows(self, X, True), y=y, sample_weight=sample_weight)
        shards = ShardedCorpus(self, X, y, sample_weight)
        summaries = from_each(shards.filled.values(), _summary)
        counts, weights, means = map(np.array, zip(*summaries, strict=True))
        self._is_flat = y.ndim == 1
        self._hold_targets(shards, Values(means, weights), int(counts.sum()))
        self._decision()
        return self

    @snapshot
    def predict(self, X: Any) -> Any:
        """The prediction for each row of X; with None, for each training row from the others."""
        decision = self._decision()
        return self._answer(X, decision.voting, decision.predict)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as scikit-learn defines it, added up on the workers."""
        predicted, truth, weights = self._scored(X, y, sample_weight)
        mean = (weights * truth).sum(axis=0) / weights.sum()
        residual, total = dask.compute(
            *((weights * (truth - guess) ** 2).sum(axis=0) for guess in (predicted, mean))
        )
        unexplained = np.divide(residual, total, out=np.sign(residual), where=total > 0)
        return float(1 - unexplained.mean())


def _summary(shard: Shard) -> tuple[int, float, Floats]:
    """How many of its rows have a weight, their total weight, and their mean."""
    weights = shard.weights()
    return int(np.count_nonzero(weights)), weights.sum(), weighted_mean(shard.targets, weights)
