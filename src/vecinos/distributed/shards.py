"""What happens on a worker: one chunk of the training rows, searched."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from vecinos.distributed.held_rows import HeldRows
from vecinos.distributed.tasks import task_threads
from vecinos.encoding.arguments import check_sample_weight
from vecinos.metrics.base import Metric
from vecinos.neighbors.neighborhoods import Neighborhoods, overflowing
from vecinos.neighbors.tie_groups import Grouping, Totals, summing, tie_totals
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.search.choice import build_index
from vecinos.search.heap import NO_ROW, NO_TAGS, REMOVED, Skip
from vecinos.search.index import Index, Neighbors
from vecinos.search.radius import as_edges
from vecinos.storage.legacy.dask_pickles import current_metric

# From y and its length to checked targets (rows, outputs).
CheckTargets = Callable[[Any, int], Array]

_INDEX_BYTES_A_ROW = 32


class Visit(NamedTuple):
    """How a block of queries searches one shard."""

    start: int  # the number of the shard's first row
    is_own: bool  # whether the queries are the shard's rows, each left out of its own search
    n_jobs: int | None


@dataclass(eq=False)
class Shard:
    """Prepared rows with their targets (rows, outputs), indexed at the first search."""

    rows: HeldRows
    metric: Metric
    algorithm: str
    targets: Array
    sample_weights: Floats | None
    tags: Ints = field(default_factory=lambda: NO_TAGS)  # REMOVED where a row weighs nothing

    def __post_init__(self) -> None:
        self.metric = current_metric(self.metric)
        self._index: Index | None = None
        self._first_search = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, tuple(getattr(self, own.name) for own in fields(self))

    def __sizeof__(self) -> int:
        """For Dask, which spills and places by size. The index counts before it is built."""
        rows = self.rows.__sizeof__()
        index = 0 if self.rows.file else rows // 2 + _INDEX_BYTES_A_ROW * len(self)
        beside = (self.targets, self.sample_weights, self.tags)
        columns = sum(column.nbytes for column in beside if column is not None)
        return rows + index + columns

    def __len__(self) -> int:
        return len(self.rows)

    def weights(self) -> Floats:
        return np.ones(len(self)) if self.sample_weights is None else self.sample_weights

    def hiding(self, weightless: Bools) -> "Shard":
        if not weightless.any():
            return self
        return replace(self, tags=np.where(weightless, REMOVED, np.arange(len(self))))

    def search(self, work: Callable[[Index], Any]) -> Any:
        """`work(index)`. Rows in a file may exceed the memory, so their index is not kept."""
        if self.rows.file:
            with self.rows as rows:
                return work(build_index(self.metric, rows, self.algorithm))
        with self._first_search:  # which builds, while the others wait instead of building too
            if self._index is None:
                self._index = build_index(self.metric, self.rows.values, self.algorithm)
                return work(self._index)
        return work(self._index)

    def skip(self, visit: Visit) -> Skip:
        return Skip(np.arange(len(self)) if visit.is_own else NO_TAGS, self.tags)


def prepared(X: Array, metric: Metric) -> HeldRows:
    return HeldRows(metric.prepare(X) if len(X) else X)


def load_shard(
    X: Array, y: Any, sample_weight: Any, metric: Metric, algorithm: str, check: CheckTargets
) -> Shard:
    rows = prepared(X, metric)
    targets = np.empty((len(X), 0)) if y is None or not len(X) else check(y, len(X))
    weights = check_sample_weight(sample_weight, len(X))
    shard = Shard(rows, metric, algorithm, targets, weights)
    return shard if weights is None else shard.hiding(weights == 0)


def search_shard(
    shard: Shard, block: HeldRows, so_far: Neighborhoods | None, visit: Visit, k: int
) -> Neighborhoods:
    """Improve on what earlier shards gave."""
    radius = np.inf if so_far is None else so_far.distances[:, -1]
    skip, threads = shard.skip(visit), task_threads(visit.n_jobs)

    def search(index: Index) -> Neighbors:
        own = queries
        if visit.is_own:
            index, own = index.for_search(queries, k, threads=threads, skip=skip)
        return index.nearest(own, k, threads=threads, skip=skip, radius=radius)

    with block as queries:
        distances, rows = shard.search(search)
    found = Neighborhoods(
        distances,
        numbered_from(visit.start, rows),
        shard.targets.take(rows, axis=0, mode="clip"),
        None if shard.sample_weights is None else shard.sample_weights.take(rows, mode="clip"),
    )
    return found if so_far is None else merge(so_far, found)


def numbered_from(start: int, rows: Ints) -> Ints:
    """Positions in a shard as numbers among all the rows. Empty slots stay so."""
    return np.add(rows, start, out=rows.copy(), where=rows != NO_ROW)


def edges_in_shard(shard: Shard, block: HeldRows, visit: Visit, radius: Floats) -> Any:
    """The `as_edges` from a block of queries to the shard's rows within their radii."""
    skip, threads = shard.skip(visit), task_threads(visit.n_jobs)

    def search(index: Index) -> Any:
        index, own = index.for_search(queries, 0, threads=threads, skip=skip, radius=radius)
        return as_edges(index.within(own, radius, threads=threads, skip=skip), len(shard))

    with block as queries:
        return shard.search(search)


def merge(first: Neighborhoods, *others: Neighborhoods) -> Neighborhoods:
    """The nearest of the neighbours that the same queries have in different shards."""
    k = first.rows.shape[1]
    # Late shards have nothing to add for most queries.
    stale = np.flatnonzero(np.any([other.rows[:, 0] != NO_ROW for other in others], axis=0))
    by_field = zip(*(found.of(stale, k) for found in (first, *others)), strict=True)
    joined = Neighborhoods._make(
        None if slots[0] is None else np.hstack(slots) for slots in by_field
    )
    best = np.arange(len(stale))[:, None], np.lexsort((joined.rows, joined.distances))[:, :k]
    merged = Neighborhoods._make(None if slots is None else slots.copy() for slots in first)
    for slots, candidates in zip(merged, joined, strict=True):
        if slots is not None and candidates is not None:
            slots[stale] = candidates[best]
    return merged


def sum_ties(
    shard: Shard,
    block: HeldRows,
    found: Neighborhoods,
    so_far: Totals,
    visit: Visit,
    grouping: Grouping,
) -> Totals:
    """For each overflowing query, add the totals of this shard's rows at its last distance."""
    tied, weights = np.flatnonzero(overflowing(found.distances)), shard.weights()
    radii, skip = found.distances[tied, -1], shard.skip(visit).of(tied)
    threads = task_threads(visit.n_jobs)

    def totals_of(rows: Ints) -> Totals:
        return grouping.totals(shard.targets[rows], weights[rows])

    def add_up(index: Index) -> Totals:
        with block as queries:
            parts = tie_totals(index, queries[tied], radii, skip, totals_of, threads)
        return sum(summing(served, len(tied)) @ totals for served, totals in parts)

    total = shard.search(add_up) if len(tied) else 0
    return total if so_far is None else so_far + total
