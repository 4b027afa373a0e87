"""The k-NN regressor."""

from copy import copy
from typing import Any, Self, cast

import numpy as np
from sklearn.base import RegressorMixin

from vecinos.encoding.arguments import check_sample_weight
from vecinos.encoding.containers import check_columns
from vecinos.encoding.copies import own_copy
from vecinos.neighbors.decisions import Regression
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.predictor import Predictor
from vecinos.neighbors.rules.weights import Weights
from vecinos.neighbors.targets import Values
from vecinos.neighbors.validation import check_groups, check_values
from vecinos.runtime.arrays import Floats
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record


class KNeighborsRegressor(RegressorMixin, Predictor[Values], kind="regressor"):
    """Predict the weighted mean of the targets of the k nearest rows.

    A drop-in for scikit-learn's class of the same name. A query with no neighbour at a finite
    distance gets the mean target, and a warning.

    Parameters
    ----------
    n_neighbors : int, "sqrt" or "loo", default=5
        "sqrt" is the rounded root of the number of rows. "loo" is the smallest k, up to 50, with
        the lowest leave-one-out squared error.
    weights, include_ties, feature_weights
        As in `KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, categorical_features, verbose
        As in `NearestNeighbors`.

    Attributes
    ----------
    n_neighbors_ : int
    targets_ : ndarray
        Those of the rows held.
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

    def _decision(self, targets: Values, k: int | None) -> Regression:
        return Regression(self, targets, k, self._is_flat)

    @property
    def targets_(self) -> Floats:
        return self._targets.values[:, 0] if self._is_flat else self._targets.values

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Hold the rows of X and their targets.

        `y` may have several columns. A row's `sample_weight` multiplies its part in a mean, and a
        row of weight 0 is never a neighbour.
        """
        table = self._training_table(X)
        values = check_values(y, table.shape[0])
        targets = Values(values, check_sample_weight(sample_weight, len(values)))
        self._is_flat = np.asarray(y).ndim == 1
        self._fit(table, targets)
        self._decision(targets, self.n_neighbors_)  # which checks the weights against that k
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a copy of some rows. The answers are then those of one `fit` on all rows so far.

        A row costs amortised logarithmic time, unless `n_neighbors="loo"`, the feature weights or
        the metric learn from the data: those are learnt again.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(own_copy(X), y, sample_weight)
        self._corpus, self._targets = copy(self._corpus), copy(self._targets)
        table = check_columns(self, X, reset=False)
        values = check_values(y, table.shape[0])
        weights = check_sample_weight(sample_weight, len(values))
        self._targets.check_outputs(values)
        rows = self._corpus.add(table)
        self._targets.append(values, weights)
        if isinstance(self.feature_weights, str):
            self._fit(self._corpus.table, self._targets)
        else:
            self._admit(rows)
        return self

    @snapshot
    def predict(self, X: Any) -> Floats:
        """The prediction for each row of X; with None, for each training row from the others."""
        decision, search = self._search(X)
        return cast(Floats, decision.predict(search))

    @snapshot
    def explain(self, X: Any, *, groups: Any = None) -> Explanation:
        """The neighbours behind each prediction, and their shares in it. See `Explanation`.

        With None for X, each training row is left out, and so are the others of its `groups`.
        """
        tags = None if groups is None else check_groups(groups, self.n_samples_fit_)
        return self._explain(X, tags)

    def _write_state(self) -> Record:
        return super()._write_state() | {"targets": self.targets_}

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> Values:
        self._is_flat = np.ndim(record["targets"]) == 1
        return Values.read(record, n_rows, weights)
