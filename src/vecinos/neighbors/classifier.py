"""The k-NN classifier."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np

from vecinos.encoding.arguments import check_ids, check_sample_weight, python_values
from vecinos.encoding.containers import Table, take_rows
from vecinos.encoding.copies import own_copy
from vecinos.metrics.fitting import declared
from vecinos.neighbors.classifier_mixins import (
    NeighborsClassifier,
    accuracy,
    accuracy_with_rejections,
)
from vecinos.neighbors.decisions import Classification, tie_seed
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.predictor import Predictor
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.tuning.feature_weights import LEVELS
from vecinos.neighbors.validation import (
    check_class_weight,
    check_labels,
    check_weighted_classes,
    without_classes,
)
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record


@parameters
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

    _: KW_ONLY
    rule: str = "vote"
    tie_break: str = "mean_distance"
    random_state: Any = None
    class_weight: Any = None
    min_votes: int | str | None = None
    min_margin: int | None = None
    min_share: float | None = None
    max_distance: float | None = None
    reject_label: Any = None
    feature_levels: Sequence[float] = LEVELS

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
        self._fit(table, labels)
        return self

    def _start_labels(self, y: Any, sample_weight: Any, n_rows: int) -> Labels:
        y, weights = check_labels(y, n_rows), check_sample_weight(sample_weight, n_rows)
        self._seed, self._removed = tie_seed(self), np.empty(0, np.int64)
        return Labels(y, weights, check_class_weight(self.class_weight))

    def _fit(self, table: Table, targets: Labels) -> None:
        # Codes shift when a class is added, so a metric that keeps labels gets the real ones.
        reads_labels = declared(self.metric).needs_labels and targets.n_outputs == 1
        self._tune(table, targets, targets.classes[0][targets.codes] if reads_labels else None)
        self._decision(targets, self.n_neighbors_).warn_of_unused(self)

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a copy of some rows. The answers are then those of one `fit` on all rows so far.

        New classes may come at any time; `classes` only lists some in `classes_` ahead of their
        rows. A row costs amortised logarithmic time, unless `n_neighbors="loo"`, the feature
        weights or the metric learn from the data: those are learnt again.
        """
        if self.__sklearn_is_fitted__():
            self._targets = self._targets.with_classes(classes)
            self._add(X, y, sample_weight)
        else:
            table = own_copy(X)
            labels = self._start_labels(y, sample_weight, table.shape[0])
            self._fit(table, labels.with_classes(classes))
        return self

    @atomic
    def remove(self, ids: Any = None, *, label: Any = None) -> None:
        """Forget some rows, or whole classes. The answers are then those of a `fit` without them.

        That is also what it costs. If any id or label is unknown or already removed, or no row
        would be left, this raises ValueError and removes nothing.

        Parameters
        ----------
        ids : int or collection of int, default=None
            A row's id is its place, from 0, among all the rows given to `fit` and `partial_fit`.
            The others keep theirs, in `kneighbors` and `explain`.
        label : scalar or collection of them, default=None
            Classes to forget with all their rows. They leave `classes_` and `class_weight`.
        """
        corpus, labels = self.corpus_, self._targets
        if ids is None and label is None:
            raise InputError("Give the ids of the rows to remove, or their label.")
        if corpus.metric.is_pairwise:
            raise InputError(
                "Rows cannot be removed under metric='precomputed'. Fit again instead."
            )
        held, wanted = self._ids(np.arange(len(corpus))), check_ids([] if ids is None else ids)
        if len(absent := wanted[~np.isin(wanted, held)]):
            raise InputError(f"No row has the id {absent[0]}: it is unknown or removed.")
        forgotten = set() if label is None else self._check_known(python_values(label))
        is_forgotten = np.array([each in forgotten for each in labels.classes[0].tolist()])
        goes = np.isin(held, wanted) | is_forgotten[labels.codes]
        if not len(kept := np.flatnonzero(~goes)):
            raise InputError("A classifier needs a row, so its last ones cannot be removed.")
        if forgotten:
            self.class_weight = without_classes(self.class_weight, forgotten)
        if forgotten or len(wanted):
            self._removed = np.union1d(self._removed, held[goes])
            self._fit(take_rows(corpus.table, kept), labels.take(kept, forgotten))

    def _check_known(self, labels: list[Any]) -> set[Any]:
        """Refuse a label that neither the classes nor `class_weight` name."""
        if self.outputs_2d_:
            raise InputError("A label can be removed only where y has a single column.")
        weighted = self.class_weight if isinstance(self.class_weight, Mapping) else ()
        known = {*self.classes_.tolist(), *weighted}
        for label in labels:
            if not (isinstance(label, Hashable) and label in known):
                raise InputError(f"No class has the label {label!r}: it is unknown or removed.")
        return set(labels)

    def _ids(self, positions: Ints) -> Ints:
        return _ids_without(self._removed, positions)

    def _n_ids(self) -> int:
        return len(self._corpus) + len(self._removed)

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
        if self.outputs_2d_:
            raise InputError("explain needs y to have had a single column.")
        return self._explain(X, ids=partial(_ids_without, self._removed))

    @snapshot
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A rejection counts as an error, except where y holds the reject label."""
        predicted, decision = self.predict(X), self._decision(self._targets, None)
        if not decision.rejection.is_on:
            return accuracy(predicted, y, sample_weight)
        reject_label = decision.answers[0][-1]
        return accuracy_with_rejections(predicted, y, sample_weight, self.classes_, reject_label)

    def _write_state(self) -> Record:
        learnt = {"removed": self._removed, "tie_seed": self._seed}
        return super()._write_state() | learnt | {"class_weight": self._targets.class_weight}

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> Labels:
        self._seed = fields.count(record, "tie_seed")
        self._removed = np.empty(0, np.int64)
        if "removed" in record:
            self._removed = fields.ascending(record, "removed", n_rows + len(record["removed"]))
        class_weight = check_class_weight(record["class_weight"])
        return Labels.read(record, n_rows, weights, class_weight)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._decision(self._targets, self._default_k())


def _ids_without(removed: Ints, positions: Ints) -> Ints:
    """The ids of the rows at these positions, among the rows whose ids are not `removed`."""
    if not len(removed):
        return positions
    n_kept_before = removed - np.arange(len(removed))
    return positions + np.searchsorted(n_kept_before, positions, side="right")
