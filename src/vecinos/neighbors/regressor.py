"""The k-NN regressor."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from vecinos.encoding.arguments import check_flag, check_sample_weight
from vecinos.encoding.containers import as_table, check_columns
from vecinos.encoding.copies import own_copy
from vecinos.metrics.base import Rows
from vecinos.neighbors.averaging import means
from vecinos.neighbors.explanation import Explanation, assemble
from vecinos.neighbors.poll import Lists
from vecinos.neighbors.predictor import Predictor, warn_of_no_voter
from vecinos.neighbors.rule import Rule
from vecinos.neighbors.targets import Values
from vecinos.neighbors.validation import check_values
from vecinos.neighbors.weights import Weights, check_weights, neighbour_weights
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.search.heap import Skip
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record, require


class KNeighborsRegressor(RegressorMixin, Predictor[Values], kind="regressor"):
    """Predict the weighted mean of the targets of the k nearest rows.

    A drop-in for scikit-learn's class of the same name. A query with no neighbour at a finite
    distance gets the mean target, and a warning.

    Parameters
    ----------
    n_neighbors : int, "sqrt" or "loo", default=5
        "sqrt" is the rounded root of the number of rows. "loo" is the smallest k, up to 50, with
        the lowest leave-one-out squared error.
    weights, include_ties
        As in `KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, categorical_features, \
feature_weights, verbose
        As in `NearestNeighbors`.

    Attributes
    ----------
    n_neighbors_ : int
    feature_weights_ : ndarray of shape (n_features,) or None
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, effective_metric_params_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from vecinos import KNeighborsRegressor
    >>> model = KNeighborsRegressor(n_neighbors=2).fit([[0], [1], [2], [9]], [0, 10, 20, 90])
    >>> model.predict([[1.4]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        include_ties: bool = False,
        categorical_features: Any = None,
        feature_weights: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.include_ties = include_ties
        self.categorical_features = categorical_features
        self.feature_weights = feature_weights
        self.verbose = verbose

    def _rule(self) -> Rule:
        include_ties = check_flag("include_ties", self.include_ties)
        return Rule(weights=check_weights(self.weights), include_ties=include_ties)

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Hold the rows of X and their targets.

        `y` may have several columns. A row's `sample_weight` multiplies its part in a mean, and a
        row of weight 0 is never a neighbour.
        """
        self._check_ranks(self._rule(), self._check_n_neighbors())
        if isinstance(self.feature_weights, str):
            raise InputError(
                f"feature_weights={self.feature_weights!r} needs classes. A regressor takes an "
                "array of weights."
            )
        table = as_table(X)
        values = check_values(y, table.shape[0])
        targets = Values(values, check_sample_weight(sample_weight, len(values)))
        self._learn(table, None, targets, self.feature_weights)
        self._is_flat = np.asarray(y).ndim == 1
        self._check_ranks(self._rule(), self.n_neighbors_)
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a copy of some rows. The answers are then those of one `fit` on all rows so far.

        A row costs amortised logarithmic time, unless `n_neighbors="loo"` or the metric learns
        from the data: those are learnt again.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(own_copy(X), y, sample_weight)
        self._corpus, self._targets = copy(self._corpus), copy(self._targets)
        table = check_columns(self, X, reset=False)
        values = check_values(y, table.shape[0])
        masses = check_sample_weight(sample_weight, len(values))
        self._targets.check_outputs(values)
        rows = self._corpus.add(table)
        self._targets.append(values, masses)
        self._settle(rows)
        return self

    @snapshot
    def predict(self, X: Any) -> Floats:
        """The prediction for each row of X; with None, for each training row from the others."""
        queries, skip = self._queries(X)
        predictions = np.empty((queries.shape[0], self._targets.n_outputs))
        for places, _, sums in self._sums(queries, skip):
            predictions[places] = means(sums, self._targets.mean)[:, 0]
        return self._shaped(predictions)

    @snapshot
    def explain(self, X: Any) -> Explanation:
        """The neighbours behind each prediction, and their shares in it. See `Explanation`."""
        queries, skip = self._queries(X)
        batches = self._sums(queries, skip)
        explained = ((places, self._explain(lists, sums)) for places, lists, sums in batches)
        return assemble(explained, queries.shape[0])

    def _sums(self, queries: Rows, skip: Skip) -> Iterator[tuple[Ints, Lists, Floats]]:
        voters, unanswered = self._voters(), 0
        for places, lists in self._lists(voters, queries, skip):
            sums = self._targets.sums(lists, voters.rule, np.array([lists.rows.shape[1]]))
            unanswered += int(np.count_nonzero(sums[0] == 0))
            yield places, lists, sums
        warn_of_no_voter(unanswered, "the mean target")

    def _explain(self, lists: Lists, sums: Floats) -> Explanation:
        targets, rule, count = self._targets, self._rule(), len(lists.rows)
        shares = (lists.distances < np.inf) / np.where(sums[0], sums[0], np.inf)
        by_slot = neighbour_weights(rule.weights, lists.distances, rule.include_ties)
        if len(by_slot):
            shares *= by_slot
        if targets.masses is not None:
            shares *= lists.gather(targets.masses)
        return Explanation(
            indices=lists.rows,
            distances=lists.distances,
            labels=self._shaped(lists.gather(targets.values)),
            weights=shares,
            n_voters=lists.count_voters(),
            scores=np.empty((count, 0)),
            prediction=self._shaped(means(sums, targets.mean)[:, 0]),
            rejected=np.zeros(count, bool),
            reason=np.full(count, "", object),
        )

    def _write_state(self) -> Record:
        return super()._write_state() | {"targets": self._shaped(self._targets.values)}

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> Values:
        self._is_flat = np.ndim(record["targets"]) == 1
        values = fields.floats(record, "targets", (n_rows,) if self._is_flat else (n_rows, None))
        require(values.size, "there are no targets")
        return Values(values.reshape(n_rows, -1), weights)

    def _shaped(self, by_output: Array) -> Array:
        return by_output[..., 0] if self._is_flat else by_output
