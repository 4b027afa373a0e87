"""What the k-NN classifier and regressor share: fitting, choosing k, and answering in batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from vecinos.encoding.arguments import check_count
from vecinos.encoding.containers import Table
from vecinos.metrics.precomputed import MatrixRows
from vecinos.neighbors.explanation import Explanation, assemble
from vecinos.neighbors.neighbourhoods import Batch, Neighbourhoods
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.source import ClassIndexes, NeighbourSource, hide_weightless
from vecinos.neighbors.targets import Targets
from vecinos.neighbors.tuning.errors_by_k import best_k, default_candidates, leave_one_out_errors
from vecinos.neighbors.tuning.feature_weights import LEVELS, learns_levels, resolve_feature_weights
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import warn
from vecinos.runtime.progress import batches
from vecinos.runtime.threads import map_chunks, thread_count
from vecinos.search.estimator import NeighborsEstimator
from vecinos.storage import fields
from vecinos.storage.fields import Record

# The answers of some queries, and how many of them had no voter.
Decide = Callable[[Neighbourhoods, Voting], tuple[Array, int]]

TargetsType = TypeVar("TargetsType", bound=Targets)


class Predictor(NeighborsEstimator, ABC, Generic[TargetsType]):
    """A subclass has the parameters `weights` and `include_ties` too.

    As in scikit-learn, the parameters that nothing is learnt from may be changed after `fit`.
    """

    # scikit-learn's estimators take sample weights in `score` alone, so routing passes over `fit`.
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    _targets: TargetsType
    _fallback: ClassVar[str]  # what a query without a voter gets

    @abstractmethod
    def _voting(self) -> Voting:
        """The voting that the parameters describe now, checked."""

    def _least_k(self) -> int:
        """The fewest neighbours with which the other parameters make sense."""
        return 1

    def _n_classes(self) -> int:
        return 1

    def _fit(self, table: Table, targets: TargetsType, y: Array | None = None) -> None:
        """Learn the feature weights and k. `y` is for a metric that reads labels."""
        k, levels = self._check_n_neighbors(), getattr(self, "feature_levels", LEVELS)
        if k is None and learns_levels(self):
            self._learn(table, y, targets, None)  # for the k by which levels are judged
            k = self.n_neighbors_
        weights = resolve_feature_weights(self, table, targets, k or 1, self._voting(), levels)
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
        if self.n_neighbors == "loo":
            sizes = default_candidates(n_rows, self._voting(), self._least_k())
            return best_k(sizes, leave_one_out_errors(self._source(), sizes))
        return self._check_n_neighbors() or max(1, round(math.sqrt(n_rows / self._n_classes())))

    def _check_n_neighbors(self) -> int | None:
        """The number of neighbours if it is given, and None if it is to be learnt."""
        if not isinstance(self.n_neighbors, str):
            return check_count("n_neighbors", self.n_neighbors)
        if self.n_neighbors not in ("sqrt", "loo"):
            raise InputError(
                f"n_neighbors must be an integer, 'sqrt' or 'loo', not {self.n_neighbors!r}."
            )
        return None

    def _default_k(self) -> int:
        return self._check_n_neighbors() or self.n_neighbors_

    def _check_ranks(self, voting: Voting, k: int | None) -> None:
        """Weights by rank must number k; where k is learnt, they may number more."""
        if k is None or not isinstance(voting.weights, np.ndarray):
            return
        count = len(voting.weights)
        if count < k or (count > k and not isinstance(self.n_neighbors, str)):
            raise InputError(f"weights has {count} numbers, but n_neighbors is {k}.")

    def _source(self) -> NeighbourSource:
        corpus, voting, threads = self.corpus_, self._voting(), thread_count(self.n_jobs)
        cache = self._class_indexes
        return NeighbourSource(corpus, self._targets, voting, cache, threads, self.verbose)

    def _neighbourhoods(self, source: NeighbourSource, X: Any) -> tuple[int, Iterator[Batch]]:
        """The number of queries, and their batches. None means leave-one-out."""
        source, queries, skip = source.leaving_out() if X is None else (source, *self._queries(X))
        k = self._default_k()
        self._check_ranks(source.voting, k)
        if k > (n_voters := self._corpus.n_visible - (X is None)):
            # Rows of weight 0, as bagging makes them, may leave fewer than k. Then all vote.
            self._check_k(k, len(self._corpus), queries, skip)
            k = max(1, n_voters)
        found = source.neighbourhoods(queries, skip, k)
        if isinstance(queries, MatrixRows) and sparse.issparse(queries.matrix):
            return len(queries), map(partial(self._with_enough_edges, k), found)
        return queries.shape[0], found

    def _with_enough_edges(self, k: int, batch: Batch) -> Batch:
        self._check_graph(batch[1].distances, k)
        return batch

    def _answer(self, X: Any, decide: Decide, dtype: DTypeLike, *widths: int) -> Any:
        """An array (queries, *widths) of what `decide` makes of each query's neighbours."""
        source = self._source()
        n_queries, found = self._neighbourhoods(source, X)
        answers = np.empty((n_queries, *widths), dtype)
        n_unanswered = fill_answers(answers, found, decide, source.voting, source.threads)
        warn_of_no_voter(n_unanswered, self._fallback)
        return answers

    def _explanation(
        self, X: Any, explain: Callable[[Neighbourhoods, Voting], tuple[Explanation, int]]
    ) -> Explanation:
        source = self._source()
        explained = [
            (places[part], *explain(found.of(part), source.voting))
            for places, found in self._neighbourhoods(source, X)[1]
            for part in batches(len(places), found.queries_per_task())
        ]
        places, parts, n_unanswered = zip(*explained, strict=True)
        warn_of_no_voter(sum(n_unanswered), self._fallback)
        return assemble(places, parts)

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


def fill_answers(
    answers: Array, searched: Iterable[Batch], decide: Decide, voting: Voting, threads: int
) -> int:
    """Put each query's answer in its place, and count the queries that had no voter."""

    def answer(places: Ints, found: Neighbourhoods, part: slice) -> int:
        answers[places[part]], count = decide(found.of(part), voting)
        return count

    n_unanswered = 0
    for places, found in searched:
        step = found.queries_per_task(answers[:1].size)
        if 0 < len(places) <= step:
            answers[places], count = decide(found, voting)
        else:
            count = sum(map_chunks(partial(answer, places, found), len(places), step, threads))
        n_unanswered += count
    return n_unanswered


def warn_of_no_voter(count: int, fallback: str) -> None:
    if count:
        warn(
            f"{count} of the queries had no neighbour with a finite distance and a weight above "
            f"0, and got {fallback}."
        )
