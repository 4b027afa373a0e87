"""What the k-NN classifier and regressor share: fitting, choosing k, and predicting."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin

from vecinos.encoding.arguments import check_sample_weight
from vecinos.encoding.containers import Table, check_columns, take_rows
from vecinos.encoding.copies import own_copy
from vecinos.metrics.precomputed import MatrixRows
from vecinos.neighbors.decisions import Decision
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.neighborhoods import Batch, Search
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.rules.weights import Weights
from vecinos.neighbors.rules.worked import Tables, Work, deferred, work_out
from vecinos.neighbors.source import ClassIndexes, NeighborSource, hide_weightless
from vecinos.neighbors.targets import Labels, Targets
from vecinos.neighbors.tuning.errors_by_k import best_k, default_candidates, leave_one_out_errors
from vecinos.neighbors.tuning.feature_weights import learns_levels, resolve_feature_weights
from vecinos.neighbors.validation import check_n_neighbors
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.search.estimator import NeighborsEstimator
from vecinos.storage import fields
from vecinos.storage.estimator import snapshot
from vecinos.storage.fields import Record

_FOLDS = 5

TargetsType = TypeVar("TargetsType", bound=Targets)


@parameters
class Predictor(MultiOutputMixin, NeighborsEstimator, ABC, Generic[TargetsType]):
    """As in scikit-learn, the parameters that nothing is learnt from may be changed after `fit`."""

    n_neighbors: int | str = 5
    _: KW_ONLY
    weights: Weights = "uniform"
    include_ties: bool = False

    # scikit-learn's estimators take sample weights in `score` alone, so routing passes over `fit`.
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    @abstractmethod
    def _decision(self, targets: TargetsType, k: int | None) -> Decision:
        """The decision that the parameters describe now. `k` is None until it is learnt."""

    @abstractmethod
    def _fit(self, table: Table, targets: TargetsType) -> None:
        """`_tune`, and check the parameters against the k that it learns."""

    @abstractmethod
    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> TargetsType: ...

    def _tune(self, table: Table, targets: TargetsType, y: Array | None = None) -> None:
        """Learn the feature weights and k. `y` is for a metric that reads labels."""
        k = check_n_neighbors(self.n_neighbors)
        voting, rows = self._decision(targets, k).voting, np.arange(table.shape[0])
        self._targets: TargetsType = targets
        if k is None and learns_levels(self):
            self._fit_corpus(table, y, None)
            self._admit(rows)  # for the k by which levels are judged
            k = self.n_neighbors_
        self._fit_corpus(table, y, resolve_feature_weights(self, table, targets, k or 1, voting))
        self._admit(rows)

    def _add(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Add a copy of some rows, and learn again whatever depends on them."""
        self._corpus, self._targets = copy(self._corpus), copy(self._targets)
        table = check_columns(self, X, reset=False)
        y = self._targets.check_added(y, table.shape[0])
        weights = check_sample_weight(sample_weight, len(y))
        rows = self._corpus.add(table, y[:, 0])
        self._targets.append(y, weights)
        self._decision(self._targets, None)  # which refuses a class that is the reject label
        if isinstance(self.feature_weights, str):
            self._fit(self._corpus.table, self._targets)
        else:
            self._admit(rows)

    def _admit(self, new_rows: Ints, k: int | None = None) -> None:
        """Mask the new rows of weight 0, and resolve `n_neighbors_` unless it is given."""
        hide_weightless(self._corpus, self._targets, new_rows)
        self._class_indexes: dict[int, ClassIndexes] = {}
        weights = self._corpus.distance.feature_weights
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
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

    @snapshot
    def predict(self, X: Any) -> Array:
        """For each row of X, its class or the reject label; or, in regression, its number.

        With None, each training row is predicted from the others.
        """
        decision, search = self._search(X)
        return cast(Array, decision.predict(search))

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

    def _explain(
        self, X: Any, groups: Ints | None = None, ids: Callable[[Ints], Ints] = np.asarray
    ) -> Explanation:
        """`ids` does what `_ids` does, without keeping the model alive in the explanation."""
        decision, search = self._search(X, groups)
        search = search.held()
        told: Explanation = decision.explain(search)
        n_listed = np.count_nonzero(told.indices >= 0, axis=1)
        n_unlisted = int((told.n_voters - n_listed).max(initial=0))
        if n_unlisted:
            model, queries = self._detached(), None if X is None else own_copy(X)
            tables = partial(model._tables_with_ties, decision.work, queries, groups, n_unlisted)
        else:
            tables = partial(work_out, search, decision.work, ids=ids)
        worked = deferred(tables, len(told), told.indices.shape[1] + n_unlisted)
        return replace(told, indices=ids(told.indices), _worked=worked)

    def _tables_with_ties(self, work: Work, X: Any, groups: Ints | None, n_spare: int) -> Tables:
        """Rows that tie with the k-th vote in groups, so it takes another search to list them."""
        _, search = self._search(X, groups, n_spare)
        return work_out(search, work, n_spare, self._ids)

    def _cross_fitted(self, voting: Voting, groups: Ints | None, n_spare: int) -> Iterator[Batch]:
        """Each training row's neighbours, under feature weights and a k learnt without it."""
        units = np.arange(len(self._corpus)) if groups is None else groups
        fold_of = (np.random.default_rng(0).permutation(units.max() + 1) % _FOLDS)[units]
        for fold in np.unique(fold_of):
            own, others = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            model, targets = self._detached(), self._targets.take(others)
            labels = targets.codes if isinstance(targets, Labels) else None
            model._tune(take_rows(self._corpus.table, others), cast(TargetsType, targets), labels)
            corpus = self._corpus.with_weights(model.feature_weights_)
            source = self._source(voting)._replace(corpus=corpus, class_indexes={})
            source, queries, skip = source.leaving_out(groups)
            k = min(model._default_k(), max(1, corpus.n_visible - 1))
            for places, found in source.neighborhoods(queries[own], skip.of(own), k + n_spare):
                yield own[places], found

    def _detached(self) -> Self:
        """The model as it is now, whatever either is given or learns later."""
        return self._with_attributes(vars(self).copy())

    def _with_enough_edges(self, k: int, batch: Batch) -> Batch:
        self._check_graph(batch[1].distances, k)
        return batch

    def _write_state(self) -> Record:
        targets = self._targets.write() | {"sample_weight": self._targets.sample_weights}
        return self._corpus.write() | targets | {"n_neighbors": int(self.n_neighbors_)}

    def _read_state(self, record: Record) -> None:
        """Neither k nor the feature weights are chosen again."""
        corpus = self._read_corpus(record)
        sample_weight = fields.weights(record, "sample_weight", len(corpus))
        self._targets = self._read_targets(record, len(corpus), sample_weight)
        self._admit(np.arange(len(corpus)), fields.count(record, "n_neighbors", least=1))
