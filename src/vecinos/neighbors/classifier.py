"""The k-NN classifier."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self, cast

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_ids, check_sample_weight
from vecinos.encoding.containers import Table, check_columns, take_rows
from vecinos.encoding.copies import own_copy
from vecinos.metrics.fitting import declared
from vecinos.neighbors.classifier_mixins import NeighborsClassifier
from vecinos.neighbors.decisions import Classification, tie_seed
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.predictor import Predictor
from vecinos.neighbors.rules.weights import Weights
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.tuning.feature_weights import LEVELS
from vecinos.neighbors.validation import (
    check_class_weight,
    check_labels,
    check_same_kind,
    check_weighted_classes,
)
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record


class KNeighborsClassifier(NeighborsClassifier, Predictor[Labels], kind="classifier"):
    """Classify by the k nearest rows (Fix and Hodges, 1951), under any of the classical rules.

    A drop-in for scikit-learn's class of the same name, except that a tied vote goes to the
    nearer class. A query with no neighbour at a finite distance gets the class priors, and a
    warning.

    Parameters
    ----------
    n_neighbors : int, "sqrt" or "loo", default=5
        "sqrt" is the rounded root of the number of rows per class. "loo" is the smallest k, up to
        50 and no less than `min_votes` or `min_margin`, with the lowest leave-one-out error.
    weights : str, sequence of k numbers or callable, default="uniform"
        The vote of the i-th neighbour, at distance d. "uniform" is 1, "distance" 1/d and
        "inverse_square" 1/d²; under these two, exact matches alone vote. "rank" is k − i + 1.
        "dudani" falls linearly from 1 at the nearest to 0 at the k-th (Dudani, 1976). A sequence
        gives each rank's weight, and a callable maps distances (queries, k) to weights.
    rule : {"vote", "mean_distance", "class_mean_distance"}, default="vote"
        The class with the most weight wins; or the one whose rows among the k nearest are nearest
        on average; or the one whose own k nearest rows are.
    tie_break : {"mean_distance", "nearest", "rarest", "first", "random"}, default="mean_distance"
        Among tied classes: the nearest on average, the one with the nearest row, the one with the
        fewest training rows, or the first in `classes_`, which also takes any tie still left.
        "random" is "mean_distance", and then a draw that depends on the query's neighbours.
    random_state : int, RandomState or None, default=None
        Seeds `tie_break="random"`, at `fit`.
    include_ties : bool, default=False
        Whether every row as near as the k-th votes too, so that the order of the training rows
        cannot matter. Equally distant rows then get the weight of the best rank among them, and
        `min_votes` and `min_margin` grow in proportion to the voters.
    class_weight : dict or "balanced", default=None
        A factor on each class's score. "balanced" is inverse to the class's number of rows.
    min_votes : int or "majority", default=None
        Reject unless the winner has this many neighbours, or more than half of them.
    min_margin : int, default=None
        Reject unless the winner has this many neighbours more than any other class.
    min_share : float, default=None
        Reject unless the winner holds this share of the score.
    max_distance : float, default=None
        Reject unless the nearest row is within this distance. See `choose_max_distance`.
    reject_label : scalar, default=None
        The prediction for a rejected query. None is -1 for numeric classes, else "rejected".
    feature_weights : array-like, dict by column name, "mutual_info" or "levels", default=None
        A weight for each column's term of the distance: given, in proportion to the column's
        mutual information with the class, or chosen among `feature_levels` by local search on the
        leave-one-out error. That search costs a few neighbour searches for each column and
        level, and never ends worse than equal weights.
    feature_levels : sequence of float, default=(0, 0.5, 1)
    algorithm, leaf_size, p, metric, metric_params, n_jobs, categorical_features, verbose
        As in `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one for each output
    outputs_2d_ : bool
    n_neighbors_ : int
    feature_weights_ : ndarray of shape (n_features,) or None
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, effective_metric_params_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from vecinos import KNeighborsClassifier
    >>> X, y = [[0], [1], [2], [7], [8], [9]], ["a", "a", "a", "b", "b", "b"]
    >>> model = KNeighborsClassifier(n_neighbors=3, min_votes=3).fit(X, y)
    >>> model.predict([[1], [5], [8]]).tolist()
    ['a', 'rejected', 'b']
    >>> model.explain([[5]])[0].reason
    'min_votes'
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
        rule: str = "vote",
        tie_break: str = "mean_distance",
        random_state: Any = None,
        include_ties: bool = False,
        class_weight: Any = None,
        min_votes: int | str | None = None,
        min_margin: int | None = None,
        min_share: float | None = None,
        max_distance: float | None = None,
        reject_label: Any = None,
        categorical_features: Any = None,
        feature_weights: Any = None,
        feature_levels: Sequence[float] = LEVELS,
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
        self.rule = rule
        self.tie_break = tie_break
        self.random_state = random_state
        self.include_ties = include_ties
        self.class_weight = class_weight
        self.min_votes = min_votes
        self.min_margin = min_margin
        self.min_share = min_share
        self.max_distance = max_distance
        self.reject_label = reject_label
        self.categorical_features = categorical_features
        self.feature_weights = feature_weights
        self.feature_levels = feature_levels
        self.verbose = verbose

    _seed = 0
    _removed = np.empty(0, np.int64)  # ids, ascending

    def _decision(self, targets: Labels, k: int | None) -> Classification:
        return Classification(self, targets, k, self._seed)

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Hold the rows of X and their classes.

        `y` may have several columns. A row's `sample_weight` multiplies its vote, and a row of
        weight 0 is never a neighbour.
        """
        table = self._training_table(X)
        labels = self._start_labels(y, sample_weight, table.shape[0])
        check_weighted_classes(self.class_weight, labels.classes[0])
        self._fit_labels(table, labels)
        return self

    def _start_labels(self, y: Any, sample_weight: Any, n_rows: int) -> Labels:
        y, weights = check_labels(y, n_rows), check_sample_weight(sample_weight, n_rows)
        self._seed, self._removed = tie_seed(self), np.empty(0, np.int64)
        return Labels(y, weights, check_class_weight(self.class_weight))

    def _fit_labels(self, table: Table, labels: Labels) -> None:
        # Codes shift when a class is added, so a metric that keeps labels gets the real ones.
        reads_labels = declared(self.metric).needs_labels and labels.n_outputs == 1
        self._fit(table, labels, labels.classes[0][labels.codes] if reads_labels else None)
        self._decision(labels, self.n_neighbors_).warn_of_unused(self)

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a copy of some rows. The answers are then those of one `fit` on all rows so far.

        New classes may come at any time; `classes` only lists some in `classes_` ahead of their
        rows. A row costs amortised logarithmic time, unless `n_neighbors="loo"`, the feature
        weights or the metric learn from the data: those are learnt again.
        """
        if not self.__sklearn_is_fitted__():
            table = own_copy(X)
            labels = self._start_labels(y, sample_weight, table.shape[0])
            labels.declare(self._check_declared(labels, classes))
            self._fit_labels(table, labels)
            return self

        self._corpus, self._targets = copy(self._corpus), copy(self._targets)
        table, labels = check_columns(self, X, reset=False), self._targets
        y = check_labels(y, table.shape[0])
        weights = check_sample_weight(sample_weight, len(y))
        self._check_additions(labels, y)
        announced = self._check_declared(labels, classes)
        rows = self._corpus.add(table, y[:, 0])
        labels.append(y, weights)
        labels.declare(announced)
        self._decision(labels, None)  # which refuses a class that is the reject label
        if isinstance(self.feature_weights, str):
            self._fit_labels(self._corpus.table, labels)
        else:
            self._admit(rows)
        return self

    @atomic
    def remove(self, ids: Any) -> None:
        """Forget some rows. The answers are then those of a `fit` without them, which it costs.

        A row's id is its place, from 0, among all the rows given to `fit` and `partial_fit`. The
        others keep theirs, in `kneighbors` and `explain`. If any id is unknown or already removed,
        or no row would be left, this raises ValueError and removes nothing.
        """
        corpus, wanted = self.corpus_, check_ids(ids)
        if corpus.metric.is_pairwise:
            raise InputError(
                "Rows cannot be removed under metric='precomputed'. Fit again instead."
            )
        held = self._ids(np.arange(len(corpus)))
        if len(absent := wanted[~np.isin(wanted, held)]):
            raise InputError(f"No row has the id {absent[0]}: it is unknown or removed.")
        if not len(kept := np.flatnonzero(~np.isin(held, wanted))):
            raise InputError("A classifier needs a row, so its last ones cannot be removed.")
        if len(wanted):
            self._removed = np.union1d(self._removed, wanted)
            self._fit_labels(take_rows(corpus.table, kept), self._targets.take(kept))

    def _ids(self, positions: Ints) -> Ints:
        if not len(self._removed):
            return positions
        n_kept_before = self._removed - np.arange(len(self._removed))
        return positions + np.searchsorted(n_kept_before, positions, side="right")

    def _n_ids(self) -> int:
        return len(self._corpus) + len(self._removed)

    def _check_declared(self, labels: Labels, classes: Any) -> Array:
        if classes is None:
            return labels.classes[0][:0]
        if labels.n_outputs > 1:
            raise InputError("classes can be declared only where y has a single column.")
        listed = check_labels(classes, np.size(classes))
        self._check_additions(labels, listed)
        return listed[:, 0]

    def _check_additions(self, labels: Labels, y: Array) -> None:
        """Refuse labels that cannot join the classes."""
        labels.check_outputs(y)
        check_same_kind(y[:, 0], labels.classes[0])

    @snapshot
    def predict(self, X: Any) -> Array:
        """The class of each row of X, or the reject label.

        With None, each training row is classified by the others.
        """
        decision, search = self._search(X)
        return cast(Array, decision.predict(search))

    @snapshot
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the score: an array (queries, classes), or one for each output.

        Rejection plays no part. The winner of a tie is raised by the last bit, to be the argmax.
        """
        decision, search = self._search(X)
        return self._by_output(decision.shares(search))

    @snapshot
    def explain(self, X: Any) -> Explanation:
        """The rows behind each prediction, and why a query was rejected. See `Explanation`."""
        return self._explain(X)

    @snapshot
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A rejection counts as an error, except where y holds the reject label."""
        check_is_fitted(self)
        if not (decision := self._decision(self._targets, None)).rejection.is_on:
            return super().score(X, y, sample_weight)
        predicted, truth = self.predict(X), np.asarray(y, object).ravel()
        if len(truth) != len(predicted):
            raise InputError(f"X has {len(predicted)} rows, but y has {len(truth)} labels.")
        known = truth[truth != decision.answers[0][-1]]
        check_same_kind(np.array(known.tolist()), self.classes_)
        is_right = predicted == truth
        return float(accuracy_score(np.ones_like(is_right), is_right, sample_weight=sample_weight))

    def _write_state(self) -> Record:
        labels = self._targets
        learnt = {"outputs": labels.write(), "removed": self._removed, "tie_seed": self._seed}
        return super()._write_state() | learnt | {"class_weight": labels.class_weight}

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> Labels:
        self._seed = fields.count(record, "tie_seed")
        self._removed = np.empty(0, np.int64)
        if "removed" in record:
            self._removed = fields.ascending(record, "removed", n_rows + len(record["removed"]))
        class_weight = check_class_weight(record["class_weight"])
        return Labels.read(record["outputs"], n_rows, weights, class_weight)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._decision(self._targets, self._default_k())
