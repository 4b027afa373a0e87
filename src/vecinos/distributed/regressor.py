"""The k-NN regressor over shards."""

from functools import partial
from typing import Any, Self

import dask
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from vecinos.distributed.chunks import aligned, as_rows
from vecinos.distributed.corpus import ShardedCorpus
from vecinos.distributed.labels import check_has_targets
from vecinos.distributed.predictor import ShardedPredictor, batches
from vecinos.distributed.shards import Found, Shard
from vecinos.neighbors import regressor
from vecinos.neighbors.averaging import means, sample_of, weighted_sums
from vecinos.neighbors.predictor import warn_of_no_voter
from vecinos.neighbors.rule import Rule
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError


class KNeighborsRegressor(ShardedPredictor, regressor.KNeighborsRegressor):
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Load and check each chunk on a worker, and keep it there."""
        self._check_ranks(self._rule(), self._check_n_neighbors())
        check_has_targets(y)
        X, y, sample_weight = aligned(as_rows(self, X, True), y=y, sample_weight=sample_weight)
        shards = ShardedCorpus(self, X, y, sample_weight)
        n_visible, mass, *sums = np.sum(list(shards.survey(_totals).values()), axis=0)
        if not mass:
            raise InputError("Every row has a weight of zero, so none can be a neighbour.")
        self._mean, self._widths = np.array(sums) / mass, y.shape[1:]
        self._hold_voters(shards, int(n_visible))
        self._check_ranks(self._rule(), self.n_neighbors_)
        return self

    def predict(self, X: Any) -> Any:
        """The prediction for each row of X; with None, for each training row from the others."""
        check_is_fitted(self)
        average = partial(_average, fallback=self._mean, widths=self._widths)
        return self._apply(average, X, _terms, np.float64, *self._widths)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as scikit-learn defines it, added up on the workers."""
        predicted, truth, weights = self._scored(X, y, sample_weight)
        mean = (weights * truth).sum(axis=0) / weights.sum()
        residual, total = dask.compute(
            *((weights * (truth - guess) ** 2).sum(axis=0) for guess in (predicted, mean))
        )
        unexplained = np.divide(residual, total, out=np.sign(residual), where=total > 0)
        return float(1 - unexplained.mean())


def _totals(shard: Shard) -> Floats:
    masses = shard.weights()
    return np.array([np.count_nonzero(masses), masses.sum(), *masses @ shard.targets])


def _terms(targets: Floats, masses: Floats) -> Any:
    return sparse.csr_array(np.column_stack([masses, masses[:, None] * targets]))


def _average(
    found: Found, rims: Any, *, k: int, rule: Rule, fallback: Floats, widths: tuple[int, ...]
) -> Floats:
    predictions = np.empty((len(found.rows), len(fallback)))
    for places, lists, rim_terms in batches(found, rims, k):
        sample = sample_of(lists.distances, lists.targets, lists.masses)
        if rim_terms is not None:
            sample.replace_rim(rim_terms.toarray().T)
        sums = weighted_sums(sample, rule.weights, rule.include_ties, np.array([k]))
        warn_of_no_voter(int(np.count_nonzero(sums[0] == 0)), "the mean target")
        predictions[places] = means(sums, fallback)[:, 0]
    return predictions.reshape(len(predictions), *widths)
