"""What the k-NN classifier and regressor share: fitting, growing, and settling on k."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from vecinos.encoding.arguments import check_count
from vecinos.encoding.containers import Table
from vecinos.metrics.base import Rows
from vecinos.neighbors.finding import Batch
from vecinos.neighbors.rule import Rule
from vecinos.neighbors.targets import Targets
from vecinos.neighbors.voters import Voters, best_k, hide_weightless
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import thread_count
from vecinos.search.estimator import NeighborsEstimator
from vecinos.search.heap import Skip
from vecinos.storage import fields
from vecinos.storage.fields import Record

_LARGEST_CANDIDATE = 50

TargetsType = TypeVar("TargetsType", bound=Targets)


class Predictor(NeighborsEstimator, ABC, Generic[TargetsType]):
    """A subclass has the parameters `weights`, `include_ties` and `feature_weights` too.

    As in scikit-learn, the parameters that nothing is learnt from may be changed after `fit`.
    """

    _targets: TargetsType

    @abstractmethod
    def _rule(self) -> Rule:
        """The rule that the parameters describe now, checked."""

    def _least_k(self) -> int:
        """The fewest neighbours with which the other parameters make sense."""
        return 1

    def _rows_per_class(self) -> float:
        return self._corpus.n_visible

    def _learn(self, table: Table, y: Array | None, targets: TargetsType, weights: Any) -> None:
        """Hold the rows and their targets. `y` is for a metric that reads labels."""
        corpus = self._fit_corpus(table, y, weights)
        self._targets = targets
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
        self._settle(np.arange(len(corpus)))

    def _settle(self, new_rows: Ints) -> None:
        """Take stock after rows have come in."""
        hide_weightless(self._corpus, self._targets, new_rows)
        if self.n_neighbors == "sqrt":
            self.n_neighbors_ = max(1, round(math.sqrt(self._rows_per_class())))
        elif self.n_neighbors == "loo":
            sizes = default_candidates(self._corpus.n_visible, self._rule(), self._least_k())
            self.n_neighbors_ = best_k(sizes, self._voters().leave_one_out_errors(sizes))
        else:
            self.n_neighbors_ = int(self.n_neighbors)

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

    def _check_ranks(self, rule: Rule, k: int | None) -> None:
        """Weights by rank must number k; where k is learnt, they may number more."""
        if k is None or not isinstance(rule.weights, np.ndarray):
            return
        count = len(rule.weights)
        if count < k or (count > k and not isinstance(self.n_neighbors, str)):
            raise InputError(f"weights has {count} numbers, but n_neighbors is {k}.")

    def _voters(self) -> Voters:
        corpus, threads = self._fitted_corpus(), thread_count(self.n_jobs)
        return Voters(corpus, self._targets, self._rule(), threads, self.verbose)

    def _lists(self, voters: Voters, queries: Rows, skip: Skip) -> Iterator[Batch]:
        k = self._default_k()
        self._check_ranks(voters.rule, k)
        self._check_k(k, queries, skip)
        for places, lists in voters.lists(queries, skip, k):
            self._check_graph(lists.distances, k)
            yield places, lists

    def _write_state(self) -> Record:
        learnt = {"sample_weight": self._targets.masses, "n_neighbors": int(self.n_neighbors_)}
        return self._corpus.write() | learnt

    def _read_state(self, record: Record) -> None:
        """Neither k nor the feature weights are chosen again."""
        corpus = self._read_corpus(record)
        sample_weight = fields.weights(record, "sample_weight", len(corpus))
        self._targets = self._read_targets(record, len(corpus), sample_weight)
        hide_weightless(corpus, self._targets, np.arange(len(corpus)))
        self.n_neighbors_ = fields.count(record, "n_neighbors", least=1)
        weights = corpus.distance.feature_weights
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)

    def _read_targets(self, record: Record, n_rows: int, weights: Floats | None) -> TargetsType:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def default_candidates(n_rows: int, rule: Rule, least: int = 1) -> Ints:
    """1 to 50, or as far as the rows and any weights by rank go."""
    most = min(_LARGEST_CANDIDATE, n_rows - 1)
    if isinstance(rule.weights, np.ndarray):
        most = min(most, len(rule.weights))
    return np.arange(least, max(least, most) + 1)


def warn_of_no_voter(count: int, answer: str) -> None:
    if count:
        warnings.warn(
            f"{count} of the queries had no neighbour with a finite distance and a weight above "
            f"0, and got {answer}.",
            stacklevel=3,
        )
