"""What happens on a worker: one chunk of the training rows, searched."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.distributed.holding import HeldRows
from vecinos.distributed.tasks import task_threads
from vecinos.encoding.arguments import check_sample_weight
from vecinos.metrics.base import Metric
from vecinos.neighbors.finding import NearestRows
from vecinos.neighbors.poll import Crowds
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.search.choice import build_index
from vecinos.search.heap import NO_ROW, NO_TAGS, REMOVED, Skip
from vecinos.search.index import Index

# From y and its length to checked targets (rows, outputs).
CheckTargets = Callable[[Any, int], Array]
# From some rows' targets and masses to what each adds to a vote or a mean, as a sparse matrix.
Terms = Callable[[Array, Floats], Any]

_INDEX_BYTES_A_ROW = 32


class Found(NamedTuple):
    """Each query's nearest rows so far, ordered by (distance, row), with all that rules need."""

    distances: Floats  # (queries, k)
    rows: Ints  # counted over all shards
    targets: Array  # (queries, k, outputs)
    masses: Floats | None

    def of(self, queries: Ints, k: int) -> "Found":
        return Found._make(None if slots is None else slots[queries, :k] for slots in self)

    def overflowing(self) -> Bools:
        """The queries whose last two slots tie, so that more rows may be as near as they are."""
        last = self.distances[:, -1]
        return np.asarray((last == self.distances[:, -2]) & (last < np.inf))


@dataclass(eq=False)
class Shard:
    """Prepared rows with their targets (rows, outputs), indexed at the first search."""

    rows: HeldRows
    metric: Metric
    algorithm: str
    targets: Array
    masses: Floats | None
    tags: Ints = field(default_factory=lambda: NO_TAGS)  # REMOVED where a row weighs nothing

    def __post_init__(self) -> None:
        self._index: Index | None = None
        self._first_search = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.rows, self.metric, self.algorithm, self.targets, self.masses, self.tags)

    def __sizeof__(self) -> int:
        """For Dask, which spills and places by size. The index counts before it is built."""
        rows = self.rows.__sizeof__()
        index = 0 if self.rows.file else rows // 2 + _INDEX_BYTES_A_ROW * len(self)
        beside = (self.targets, self.masses, self.tags)
        columns = sum(column.nbytes for column in beside if column is not None)
        return rows + index + columns

    def __len__(self) -> int:
        return len(self.rows)

    def weights(self) -> Floats:
        return np.ones(len(self)) if self.masses is None else self.masses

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

    def skip(self, own_rows: bool) -> Skip:
        return Skip(np.arange(len(self)) if own_rows else NO_TAGS, self.tags)


def prepared(X: Array, metric: Metric) -> HeldRows:
    return HeldRows(metric.prepare(X) if len(X) else X)


def load_shard(
    X: Array, y: Any, sample_weight: Any, metric: Metric, algorithm: str, check: CheckTargets
) -> Shard:
    rows = prepared(X, metric)
    targets = np.empty((len(X), 0)) if y is None or not len(X) else check(y, len(X))
    masses = check_sample_weight(sample_weight, len(X))
    shard = Shard(rows, metric, algorithm, targets, masses)
    return shard if masses is None else shard.hiding(masses == 0)


def search_shard(
    shard: Shard,
    block: HeldRows,
    so_far: Found | None,
    *,
    k: int,
    start: int,
    is_own: bool,
    n_jobs: int | None,
) -> Found:
    """Improve on what earlier shards gave. `start` is the number of this shard's first row."""
    radius = np.inf if so_far is None else so_far.distances[:, -1]
    skip, threads = shard.skip(is_own), task_threads(n_jobs)
    with block as queries:
        distances, rows = shard.search(
            lambda index: index.nearest(queries, k, threads=threads, skip=skip, radius=radius)
        )
    found = Found(
        distances,
        np.add(rows, start, out=rows.copy(), where=rows != NO_ROW),
        shard.targets.take(rows, axis=0, mode="clip"),
        None if shard.masses is None else shard.masses.take(rows, mode="clip"),
    )
    return found if so_far is None else merge(so_far, found)


def merge(first: Found, *others: Found) -> Found:
    """The nearest of the neighbours that the same queries have in different shards."""
    k = first.rows.shape[1]
    # Late shards have nothing to add for most queries.
    stale = np.flatnonzero(np.any([other.rows[:, 0] != NO_ROW for other in others], axis=0))
    fields = zip(*(found.of(stale, k) for found in (first, *others)), strict=True)
    joined = Found._make(None if slots[0] is None else np.hstack(slots) for slots in fields)
    best = np.arange(len(stale))[:, None], np.lexsort((joined.rows, joined.distances))[:, :k]
    merged = Found._make(None if slots is None else slots.copy() for slots in first)
    for slots, candidates in zip(merged, joined, strict=True):
        if slots is not None and candidates is not None:
            slots[stale] = candidates[best]
    return merged


def sum_rims(
    shard: Shard,
    block: HeldRows,
    found: Found,
    so_far: Any,
    *,
    terms: Terms,
    is_own: bool,
    n_jobs: int | None,
) -> Any:
    """For each overflowing query, add up the terms of this shard's rows at its last distance."""
    tied, masses = np.flatnonzero(found.overflowing()), shard.masses

    def terms_of(rows: Ints) -> Any:
        return terms(shard.targets[rows], np.ones(len(rows)) if masses is None else masses[rows])

    def sums_of(crowds: Crowds) -> Any:
        count = 1 + max(crowds.of_query.max(), crowds.owners.max(initial=0))
        return (_adding_into(crowds.owners, count) @ terms_of(crowds.rows))[crowds.of_query]

    def add_up(index: Index) -> Any:
        finder = NearestRows(index, 1, True, task_threads(n_jobs))
        with block as queries:
            radii, skip = found.distances[tied, -1], shard.skip(is_own).of(tied)
            rims = finder.rims(queries[tied], radii, skip)
        return sum(
            _adding_into(served, len(tied)) @ (sums_of(rim.everyone) - sums_of(rim.left_out))
            for served, rim in rims
        )

    total = shard.search(add_up) if len(tied) else terms_of(tied)
    return total if so_far is None else so_far + total


def _adding_into(places: Ints, count: int) -> Any:
    """The matrix that adds row i of another into row `places[i]` of `count` rows."""
    entries = np.ones(len(places)), (places, np.arange(len(places)))
    return sparse.csr_array(entries, shape=(count, len(places)))
