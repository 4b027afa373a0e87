"""The k-NN classifier over shards."""

from typing import Any, Self

from vecinos.distributed.chunks import refuse
from vecinos.distributed.labels import coded, labeled_corpus
from vecinos.distributed.predictor import ShardedPredictor
from vecinos.neighbors import classifier
from vecinos.neighbors.classifier_mixins import NeighborsClassifier
from vecinos.neighbors.decisions import Classification, tie_seed
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.validation import check_class_weight, check_weighted_classes
from vecinos.storage.estimator import atomic, snapshot


class KNeighborsClassifier(NeighborsClassifier, ShardedPredictor):
    """`vecinos.KNeighborsClassifier` on Dask arrays, with its answers.

    Rows, labels and weights stay on the workers. Predictions are NumPy arrays for queries in
    memory, and lazy for a Dask array or None (leave-one-out). `include_ties` costs a second search
    for the queries whose k-th distance is shared.

    The parameters are those of `vecinos.KNeighborsClassifier`, except that `n_jobs` counts the
    threads within one task (None is 1). These are refused: metrics and feature weights that learn
    from the rows, `n_neighbors="loo"`, `rule="class_mean_distance"` and a y with several columns.
    It has no `partial_fit`, `remove` or `explain`.

    Examples
    --------
    >>> import dask.array as da
    >>> from vecinos.distributed import KNeighborsClassifier
    >>> X = da.from_array([[0], [1], [2], [7], [8], [9]], chunks=2)
    >>> model = KNeighborsClassifier(n_neighbors=3).fit(X, list("aaabbb"))
    >>> model.predict(X + 3).compute().tolist()
    ['a', 'a', 'b', 'b', 'b', 'b']
    """

    __init__ = classifier.KNeighborsClassifier.__init__
    _seed = 0

    def _decision(self, k: int | None) -> Classification:
        decision = Classification(self, self._targets, k, self._seed)
        if decision.voting.rule.is_per_class:
            refuse(f"rule={self.rule!r}")
        return decision

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Load and check each chunk on a worker, keep it there, and count the classes."""
        self._check_n_neighbors()
        class_weight = check_class_weight(self.class_weight)
        shards, classes = labeled_corpus(self, X, y, sample_weight)
        check_weighted_classes(class_weight, classes.labels)
        summary = Labels(classes.labels[:, None], classes.weights, class_weight, classes.sizes)
        can_vote = summary.statistics[0].priors > 0
        shards.revise(coded, classes=classes.labels, can_vote=can_vote)
        self._seed = tie_seed(self)
        self._hold_targets(shards, summary, int(classes.sizes[can_vote].sum()))
        self._decision(self.n_neighbors_).warn_of_unused(self)
        return self

    @snapshot
    def predict(self, X: Any) -> Any:
        """The class of each row of X, or the reject label."""
        decision = self._decision(self._default_k())
        return self._answer(X, decision.voting, decision.predict)

    @snapshot
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the score."""
        decision = self._decision(self._default_k())
        return self._answer(X, decision.voting, decision.shares)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, added up on the workers. A rejection counts as an error."""
        predicted, truth, weights = self._scored(X, y, sample_weight)
        return float(((predicted == truth) * weights).sum() / weights.sum())
