"""The k-NN classifier."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_random_state

from vecinos.encoding.arguments import check_flag, check_sample_weight
from vecinos.encoding.containers import Table, as_table, check_columns
from vecinos.encoding.copies import own_copy
from vecinos.metrics.base import Rows
from vecinos.neighbors.explanation import Explanation, assemble
from vecinos.neighbors.feature_weights import LEVELS, resolve_feature_weights
from vecinos.neighbors.poll import Lists
from vecinos.neighbors.predictor import Predictor, warn_of_no_voter
from vecinos.neighbors.rejection import Rejection, with_reject_label
from vecinos.neighbors.rule import Rule, Verdicts, decide
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.validation import (
    check_class_weight,
    check_labels,
    check_same_kind,
    check_weighted_classes,
)
from vecinos.neighbors.weights import Weights, check_weights
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.search.heap import NO_ROW, Skip
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record


class KNeighborsClassifier(ClassifierMixin, Predictor[Labels], kind="classifier"):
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
    feature_weights : array-like, "mutual_info" or "levels", default=None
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

    def _rule(self) -> Rule:
        include_ties = check_flag("include_ties", self.include_ties)
        weights = check_weights(self.weights)
        return Rule(self.rule, weights, self.tie_break, include_ties, self._seed).checked()

    def _rejection(self) -> Rejection:
        return Rejection(self.max_distance, self.min_votes, self.min_margin, self.min_share)

    def _least_k(self) -> int:
        return self._rejection().least_k

    def _rows_per_class(self) -> float:
        census = self._targets.censuses[0]
        return self._corpus.n_visible / int(np.count_nonzero(census.priors))

    def _check_options(self, k: int | None, n_outputs: int) -> None:
        """Refuse options that do not combine. `k` is None until it is learnt."""
        rule, rejection = self._rule(), self._rejection()
        self._check_ranks(rule, k)
        rejection.check(rule, k)
        single = {
            "Rejection": rejection.is_on,
            "class_weight": self.class_weight is not None,
            "rule='class_mean_distance'": rule.name == "class_mean_distance",
        }
        if n_outputs > 1 and any(single.values()):
            option = next(name for name, is_used in single.items() if is_used)
            raise InputError(f"{option} needs y to have a single column, not {n_outputs}.")

    def _answers(self, classes: Array) -> Array:
        """The classes and then, if queries can be rejected, the label for that."""
        return with_reject_label(classes, self.reject_label) if self._rejection().is_on else classes

    @property
    def classes_(self) -> Any:
        return self._targets.classes if self.outputs_2d_ else self._targets.classes[0]

    @property
    def outputs_2d_(self) -> bool:
        self._fitted_corpus()
        return self._targets.n_outputs > 1

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Hold the rows of X and their classes.

        `y` may have several columns. A row's `sample_weight` multiplies its vote, and a row of
        weight 0 is never a neighbour.
        """
        table = as_table(X)
        labels = self._start_labels(y, sample_weight, table.shape[0])
        check_weighted_classes(self.class_weight, labels.classes[0])
        self._fit(table, labels)
        return self

    def _start_labels(self, y: Any, sample_weight: Any, n_rows: int) -> Labels:
        y, masses = check_labels(y, n_rows), check_sample_weight(sample_weight, n_rows)
        self._check_options(self._check_n_neighbors(), y.shape[1])
        if self.tie_break == "random":
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return Labels(y, masses, check_class_weight(self.class_weight))

    def _fit(self, table: Table, labels: Labels) -> None:
        self._answers(labels.classes[0])
        # Codes shift when a class is added, so a metric that keeps labels gets the real ones.
        y = labels.decoded() if self.metric == "hvdm" and labels.n_outputs == 1 else None
        k = self._check_n_neighbors() or 1
        if isinstance(self.feature_weights, str) and isinstance(self.n_neighbors, str):
            k = self._k_under_equal_weights(table, y, labels)
        rule, levels = self._rule(), self.feature_levels
        self._learn(table, y, labels, resolve_feature_weights(self, table, labels, k, rule, levels))
        self._check_options(self.n_neighbors_, labels.n_outputs)

    def _k_under_equal_weights(self, table: Table, y: Array | None, labels: Labels) -> int:
        """The k by which levels are judged. Nothing else reads it."""
        if self.feature_weights != "levels":
            return 1
        plain: KNeighborsClassifier = clone(self)
        plain._seed = self._seed
        plain._learn(table, y, labels, None)
        return plain.n_neighbors_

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
            self._fit(table, labels)
            return self

        self._corpus, self._targets = copy(self._corpus), copy(self._targets)
        table, labels = check_columns(self, X, reset=False), self._targets
        y, masses = (
            check_labels(y, table.shape[0]),
            check_sample_weight(sample_weight, table.shape[0]),
        )
        self._check_additions(labels, y)
        declared = self._check_declared(labels, classes)
        rows = self._corpus.add(table, y[:, 0])
        labels.append(y, masses)
        labels.declare(declared)
        if isinstance(self.feature_weights, str):
            self._fit(self._corpus.table, labels)
        else:
            self._settle(rows)
        return self

    def _check_declared(self, labels: Labels, classes: Any) -> Array:
        if classes is None:
            return labels.classes[0][:0]
        if labels.n_outputs > 1:
            raise InputError("classes can be declared only where y has a single column.")
        declared = check_labels(classes, len(classes))
        self._check_additions(labels, declared)
        return declared[:, 0]

    def _check_additions(self, labels: Labels, y: Array) -> None:
        """Refuse labels that cannot join the classes, before anything is changed."""
        labels.check_outputs(y)
        check_same_kind(y[:, 0], labels.classes[0])
        self._answers(y[:, 0])

    @snapshot
    def predict(self, X: Any) -> Array:
        """The class of each row of X, or the reject label.

        With None, each training row is classified by the others.
        """
        queries, skip = self._queries(X)
        rejection, k = self._rejection(), self._default_k()
        answers = [self._answers(classes) for classes in self._targets.classes]
        codes = np.empty((len(answers), queries.shape[0]), np.int64)
        for output, places, _, verdicts in self._verdicts(queries, skip):
            codes[output, places] = verdicts.winners
            if rejection.is_on:
                codes[output, places[rejection.rejects(verdicts, k)]] = -1
        columns = [choices[chosen] for choices, chosen in zip(answers, codes, strict=True)]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]

    @snapshot
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the score: an array (queries, classes), or one for each output.

        Rejection plays no part. The winner of a tie is raised by the last bit, to be the argmax.
        """
        queries, skip = self._queries(X)
        shares = [np.zeros((queries.shape[0], len(classes))) for classes in self._targets.classes]
        for _ in self._verdicts(queries, skip, shares):
            pass
        return shares if len(shares) > 1 else shares[0]

    @snapshot
    def explain(self, X: Any) -> Explanation:
        """The rows behind each prediction, and why a query was rejected. See `Explanation`."""
        queries, skip = self._queries(X)
        if self.outputs_2d_:
            raise InputError("explain needs y to have had a single column.")
        batches = self._verdicts(queries, skip)
        explained = ((places, self._explain(lists)) for _, places, lists, _ in batches)
        return assemble(explained, queries.shape[0])

    @snapshot
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A rejection counts as an error, except where y holds the reject label."""
        if not self._rejection().is_on:
            return float(super().score(X, y, sample_weight))
        predicted, truth = self.predict(X), np.asarray(y, object).ravel()
        if len(truth) != len(predicted):
            raise InputError(f"X has {len(predicted)} rows, but y has {len(truth)} labels.")
        known = truth[truth != self._answers(self.classes_)[-1]]
        check_same_kind(np.array(known.tolist()), self.classes_)
        return float(np.average(predicted == truth, weights=sample_weight))

    def _verdicts(
        self, queries: Rows, skip: Skip, shares: list[Floats] | None = None
    ) -> Iterator[tuple[int, Ints, Lists, Verdicts]]:
        """Each output's verdicts on each batch. `shares` gets the probabilities."""
        voters, labels, unanswered = self._voters(), self._targets, 0
        if self._rejection().is_on:
            self._check_options(self._default_k(), labels.n_outputs)
        for places, lists in self._lists(voters, queries, skip):
            for output, census in enumerate(labels.censuses):
                verdicts = decide(
                    labels.poll(lists, output),
                    voters.rule,
                    census,
                    threads=voters.threads,
                    probabilities=shares[output] if shares else None,
                    places=places,
                )
                yield output, places, lists, verdicts
            unanswered += len(places) - int(np.count_nonzero(verdicts.answered))
        warn_of_no_voter(unanswered, "the class priors")

    def _explain(self, lists: Lists) -> Explanation:
        labels, poll = self._targets, self._targets.poll(lists)
        classes, census = labels.classes[0], labels.censuses[0]
        scores, shares = np.zeros((len(poll.rows), len(classes))), np.zeros(poll.rows.shape)
        verdicts = decide(poll, self._rule(), census, probabilities=scores, slot_shares=shares)
        reasons = self._rejection().reasons(verdicts, self._default_k())
        return Explanation(
            indices=np.where(poll.rows == NO_ROW, -1, poll.rows),
            distances=poll.distances,
            labels=classes[poll.labels],
            weights=shares,
            n_voters=verdicts.voters,
            scores=scores,
            prediction=self._answers(classes)[np.where(reasons == "", verdicts.winners, -1)],
            rejected=reasons != "",
            reason=reasons,
        )

    def _write_state(self) -> Record:
        labels = self._targets
        outputs = [
            {"classes": classes, "labels": fields.narrowed(labels.codes(output))}
            for output, classes in enumerate(labels.classes)
        ]
        learnt = {"outputs": outputs, "class_weight": labels.class_weight, "tie_seed": self._seed}
        return super()._write_state() | learnt

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> Labels:
        classes = list(map(fields.classes, record["outputs"]))
        columns = [
            known[fields.positions(output, "labels", len(known), (n_rows,))]
            for known, output in zip(classes, record["outputs"], strict=True)
        ]
        class_weight = check_class_weight(record["class_weight"])
        labels = Labels(np.column_stack(columns), weights, class_weight)
        labels.declare(classes[0])
        self._seed = fields.count(record, "tie_seed")
        return labels

    def _check_loaded(self) -> None:
        self._check_options(self._default_k(), self._targets.n_outputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
