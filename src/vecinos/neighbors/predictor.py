"""What the k-NN classifier and regressor share: fitting, choosing k, and searching."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
from scipy import sparse

from vecinos.encoding.containers import Table, take_rows
from vecinos.metrics.precomputed import MatrixRows
from vecinos.neighbors.decisions import Classification, Regression
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.neighborhoods import Batch, Search
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.rules.worked import MOST_VOTERS, work_out
from vecinos.neighbors.source import ClassIndexes, NeighborSource, hide_weightless
from vecinos.neighbors.targets import Labels, Targets
from vecinos.neighbors.tuning.errors_by_k import best_k, default_candidates, leave_one_out_errors
from vecinos.neighbors.tuning.feature_weights import LEVELS, learns_levels, resolve_feature_weights
from vecinos.neighbors.validation import check_n_neighbors
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.threads import thread_count
from vecinos.search.estimator import NeighborsEstimator
from vecinos.storage import fields
from vecinos.storage.fields import Record

_FOLDS = 5

TargetsType = TypeVar("TargetsType", bound=Targets)


class Predictor(NeighborsEstimator, ABC, Generic[TargetsType]):
    """A subclass has the parameters `weights` and `include_ties` too.

    As in scikit-learn, the parameters that nothing is learnt from may be changed after `fit`.
    """

    # scikit-learn's estimators take sample weights in `score` alone, so routing passes over `fit`.
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    _targets: TargetsType

    @abstractmethod
    def _decision(self, targets: TargetsType, k: int | None) -> Classification | Regression:
        """The decision that the parameters describe now. `k` is None until it is learnt."""

    def _fit(self, table: Table, targets: TargetsType, y: Array | None = None) -> None:
        """Learn the feature weights and k. `y` is for a metric that reads labels."""
        k, levels = check_n_neighbors(self.n_neighbors), getattr(self, "feature_levels", LEVELS)
        voting = self._decision(targets, k).voting
        if k is None and learns_levels(self):
            self._learn(table, y, targets, None)  # for the k by which levels are judged
            k = self.n_neighbors_
        weights = resolve_feature_weights(self, table, targets, k or 1, voting, levels)
        self._learn(table, y, targets, weights)

    def _learn(self, table: Table, y: Array | None, targets: TargetsType, weights: Any) -> None:
        corpus = self._fit_corpus(table, y, weights)
        self._targets = targets
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
        self._admit(np.arange(len(corpus)))

    def _admit(self, new_rows: Ints, k: int | None = None) -> None:
        """Mask the new rows of weight 0, and resolve `n_neighbors_` unless it is given."""
        hide_weightless(self._corpus, self._targets, new_rows)
        self._class_indexes: dict[int, ClassIndexes] = {}
        self.n_neighbors_ = k or self._choose_k(self._corpus.n_visible)

    def _choose_k(self, n_rows: int) -> int:
        if self.n_neighbors != "loo":
            return check_n_neighbors(self.n_neighbors) or self._targets.root_k(n_rows)
        decision = self._decision(self._targets, None)
        sizes = default_candidates(n_rows, decision.voting, decision.least_k)
        return best_k(sizes, leave_one_out_errors(self._source(decision.voting), sizes))

    def _default_k(self) -> int:
        return check_n_neighbors(self.n_neighbors) or self.n_neighbors_

    def _source(self, voting: Voting) -> NeighborSource:
        cache, threads = self._class_indexes, thread_count(self.n_jobs)
        return NeighborSource(self._corpus, self._targets, voting, cache, threads, self.verbose)

    def _search(self, X: Any, groups: Ints | None = None, n_spare: int = 0) -> tuple[Any, Search]:
        """The decision, and k + `n_spare` neighbours of X. None leaves each row or group out."""
        corpus, k = self.corpus_, self._default_k()
        decision = self._decision(self._targets, k)
        source = self._source(decision.voting)
        source, queries, skip = (
            source.leaving_out(groups) if X is None else (source, *self._queries(X))
        )
        if k > (n_voters := corpus.n_visible - (X is None)):
            # Rows of weight 0, as bagging makes them, may leave fewer than k. Then all vote.
            self._check_k(k, len(corpus), queries, skip)
            k = max(1, n_voters)
        if X is None and isinstance(self.feature_weights, str):
            found = self._cross_fitted(decision.voting, groups, n_spare)
        else:
            found = source.neighborhoods(queries, skip, k + n_spare)
        if isinstance(queries, MatrixRows) and sparse.issparse(queries.matrix):
            found = map(partial(self._with_enough_edges, k), found)
        return decision, Search(queries.shape[0], found, source.threads)

    def _explain(self, X: Any, groups: Ints | None = None) -> Explanation:
        decision, search = self._search(X, groups)
        search = search._replace(batches=[*search.batches])
        told: Explanation = decision.explain(search)
        n_unlisted = int(
            (told.n_voters - np.count_nonzero(told.indices >= 0, axis=1)).max(initial=0)
        )
        worked = None
        if len(told) * (told.indices.shape[1] + n_unlisted) <= MOST_VOTERS:
            if n_unlisted:  # rows that tie with the k-th have voted in groups
                search = self._search(X, groups, n_unlisted)[1]
            worked = work_out(search, decision.work, n_unlisted)
            worked.voters["row"] = self._ids(worked.voters["row"])
        return replace(told, indices=self._ids(told.indices), _worked=worked)

    def _cross_fitted(self, voting: Voting, groups: Ints | None, n_spare: int) -> Iterator[Batch]:
        """Each training row's neighbours, under feature weights and a k learnt without it."""
        units = np.arange(len(self._corpus)) if groups is None else groups
        fold_of = (np.random.default_rng(0).permutation(units.max() + 1) % _FOLDS)[units]
        for fold in np.unique(fold_of):
            own, others = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            model, targets = self._with_attributes(vars(self).copy()), self._targets.take(others)
            labels = targets.codes if isinstance(targets, Labels) else None
            model._fit(take_rows(self._corpus.table, others), cast(TargetsType, targets), labels)
            corpus = self._corpus.with_weights(model.feature_weights_)
            source = self._source(voting)._replace(corpus=corpus, class_indexes={})
            source, queries, skip = source.leaving_out(groups)
            k = min(model._default_k(), max(1, corpus.n_visible - 1))
            for places, found in source.neighborhoods(queries[own], skip.of(own), k + n_spare):
                yield own[places], found

    def _with_enough_edges(self, k: int, batch: Batch) -> Batch:
        self._check_graph(batch[1].distances, k)
        return batch

    def _write_state(self) -> Record:
        learnt = {
            "sample_weight": self._targets.sample_weights,
            "n_neighbors": int(self.n_neighbors_),
        }
        return self._corpus.write() | learnt

    def _read_state(self, record: Record) -> None:
        """Neither k nor the feature weights are chosen again."""
        corpus = self._read_corpus(record)
        sample_weight = fields.weights(record, "sample_weight", len(corpus))
        self._targets = self._read_targets(record, len(corpus), sample_weight)
        self._admit(np.arange(len(corpus)), fields.count(record, "n_neighbors", least=1))
        weights = corpus.distance.feature_weights
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> TargetsType:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
