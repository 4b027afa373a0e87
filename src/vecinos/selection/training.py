"""The labelled rows that a selection method works on."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vecinos.metrics.base import Metric, Rows
from vecinos.runtime.arrays import Array, Bools, Floats, Ints, writable
from vecinos.runtime.progress import Advance, progress

Positions = Ints | slice


@dataclass(frozen=True)
class Pass:
    """What one pass of a method did to a training set, for a worked table."""

    stage: str  # the name of its rule
    before: Bools  # the rows kept
    after: Bools
    judged: Ints  # in the order of their turns
    k: int = 1
    in_turn: bool = False  # each decision held for the rows after it
    enemies_first: bool = False  # an enemy as near as the nearest friend made a row wrong
    finds_itself: bool = False  # a kept row was its own neighbour
    voters: Bools | None = None  # where they were not the kept rows
    judges: Ints | None = None  # each row's one voter, where that was not the nearest
    labels: Ints | None = None  # after any relabelling
    columns: Mapping[str, Array] = field(default_factory=dict)  # more that is known of each row
    evidence: Callable[..., Any] | None = None  # a function of `selection.evidence`


@dataclass(frozen=True)
class TrainingSet:
    metric: Metric
    rows: Rows
    labels: Ints  # positions in `classes_`
    n_classes: int
    protected: Bools  # one for each row
    threads: int
    verbose: bool
    left_out: Rows | None = None  # the queries of `leaving_out`
    log: list[tuple["TrainingSet", Pass]] | None = None  # of a fit that is being recorded
    origins: Ints | None = None  # then, each row's position among those that `fit` was given

    def record(self, stage: str, before: Bools, after: Bools, judged: Ints, **how: Any) -> None:
        """Log a `Pass`, if the fit is being recorded."""
        if self.log is not None:
            self.log.append((self, Pass(stage, before.copy(), after.copy(), judged, **how)))

    def mask(self, rows: Ints | None = None) -> Bools:
        """True for these rows; by default, for all."""
        chosen = np.zeros(len(self), bool)
        chosen[slice(None) if rows is None else rows] = True
        return chosen

    @property
    def queries(self) -> Rows:
        """The rows in the form in which they search among `rows`."""
        return self.rows if self.left_out is None else self.left_out

    def leaving_out(self) -> "TrainingSet":
        """The set in which each row measures the others as a fit without it would."""
        metric, queries = self.metric.leaving_out(self.rows, self.labels, None)
        return self if metric is self.metric else replace(self, metric=metric, left_out=queries)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def everyone(self) -> Ints:
        return np.arange(len(self))

    def subset(self, positions: Ints) -> "TrainingSet":
        """Some of the rows, in the order given and numbered afresh."""
        if np.array_equal(positions, self.everyone):
            return self
        return replace(
            self,
            rows=self.rows[positions],
            labels=self.labels[positions],
            protected=self.protected[positions],
            left_out=None if self.left_out is None else self.left_out[positions],
            origins=None if self.origins is None else self.origins[positions],
        )

    def first_rows(self) -> Ints:
        """The first row of each class that is present."""
        return np.unique(self.labels, return_index=True)[1]

    def by_class(self, positions: Ints) -> list[Ints]:
        """Split `positions` by class, keeping their order. Absent classes get no entry."""
        return split_by(positions, self.labels[:, None])

    def pairwise(self, queries: Positions, others: Positions) -> Floats:
        """The distances between two small groups of rows."""
        distances = self.metric.pairwise(self.queries[queries], self.rows[others])
        return writable(distances, np.float64)

    def progress(self, description: str, total: int | None) -> AbstractContextManager[Advance]:
        return progress(description, total, self.verbose)


def split_by(positions: Ints, keys: Ints) -> list[Ints]:
    """Groups of the positions that have the same row of `keys`, each in the order given."""
    ordered = positions[np.lexsort(keys[positions].T)]
    ends = np.flatnonzero(np.diff(keys[ordered], axis=0).any(axis=1)) + 1
    return np.split(ordered, ends) if len(ordered) else []
