"""The k-NN regressor."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from vecinos.encoding.containers import Table
from vecinos.encoding.copies import own_copy
from vecinos.neighbors.decisions import Regression
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.predictor import Predictor
from vecinos.neighbors.targets import Values
from vecinos.neighbors.validation import check_groups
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

    def _decision(self, targets: Values, k: int | None) -> Regression:
        return Regression(self, targets, k, targets.is_flat)

    @property
    def targets_(self) -> Floats:
        return self._targets.shaped_as_y(self._targets.values)

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Hold the rows of X and their targets.

        `y` may have several columns. A row's `sample_weight` multiplies its part in a mean, and a
        row of weight 0 is never a neighbour.
        """
        table = self._training_table(X)
        self._fit(table, Values.of(y, table.shape[0], sample_weight))
        return self

    def _fit(self, table: Table, targets: Values) -> None:
        self._tune(table, targets)
        self._decision(targets, self.n_neighbors_)  # which checks the weights against that k

    @atomic
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a copy of some rows. The answers are then those of one `fit` on all rows so far.

        A row costs amortised logarithmic time, unless `n_neighbors="loo"`, the feature weights or
        the metric learn from the data: those are learnt again.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(own_copy(X), y, sample_weight)
        self._add(X, y, sample_weight)
        return self

    @snapshot
    def explain(self, X: Any, *, groups: Any = None) -> Explanation:
        """The neighbours behind each prediction, and their shares in it. See `Explanation`.

        With None for X, each training row is left out, and so are the others of its `groups`.
        """
        tags = None if groups is None else check_groups(groups, self.n_samples_fit_)
        return self._explain(X, tags)

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> Values:
        return Values.read(record, n_rows, weights)
