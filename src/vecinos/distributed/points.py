"""k-means' view of rows that stay on the workers.

Every task names the centres that it is about. A chunk that was last used at those centres answers
from its labels and bounds; one that has been recomputed, moved or spilled labels its rows first.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate, repeat
from threading import Lock
from typing import Any

import dask.array as da
import numpy as np

from vecinos.cluster.lloyd import Clustering
from vecinos.cluster.points import FarthestRows, LocalPoints, Points
from vecinos.cluster.sums import Sums, two_sum
from vecinos.cluster.validation import NO_WEIGHT, kmeans_rows, without_zero_rows
from vecinos.distributed.chunks import check_not_empty, each_chunk
from vecinos.distributed.held_rows import HeldRows
from vecinos.distributed.tasks import (
    Task,
    add,
    combined,
    compute,
    from_each,
    lanes_by_part,
    persist,
    shared,
    stacked,
    task,
    task_threads,
)
from vecinos.encoding.arguments import check_sample_weight
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import thread_count

_LABEL_BYTES_A_ROW = 8


@dataclass(frozen=True)
class Job:
    """What every chunk needs to know of the clustering."""

    spherical: bool
    n_clusters: int
    n_jobs: int | None
    share: float  # of the spare memory, for each chunk


class Chunk:
    """Checked rows and their weights. Under cosine, zero rows had `zero_weight` between them."""

    def __init__(
        self, rows: HeldRows, weights: Floats | None, zero_weight: float, job: Job
    ) -> None:
        self._rows, self._weights, self._zero_weight, self._job = rows, weights, zero_weight, job
        self._points: LocalPoints | None = None
        self._centers: Floats | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunk, (self._rows, self._weights, self._zero_weight, self._job)

    def __sizeof__(self) -> int:
        """For Dask. Bounds and codes may take as much again as rows in memory."""
        weights = 0 if self._weights is None else self._weights.nbytes
        return self._rows.__sizeof__() * 2 + weights + _LABEL_BYTES_A_ROW * len(self._rows)

    def totals(self) -> tuple[int, float, float]:
        count = len(self._rows)
        return count, count if self._weights is None else self._weights.sum(), self._zero_weight

    @contextmanager
    def _at(self, centers: Floats | None) -> Iterator[LocalPoints]:
        """The points, labelled by these centres unless None."""
        with self._lock, self._rows as rows:
            job, threads = self._job, task_threads(self._job.n_jobs)
            self._points = self._points or LocalPoints(
                rows, self._weights, job.spherical, job.n_clusters, threads, job.share
            )
            if centers is not None and not _same(centers, self._centers):
                self._points.label(centers)
                self._centers = centers
            yield self._points

    def assign(self, centers: Floats, previous: Floats | None) -> tuple[Sums, int]:
        with self._at(previous) as points:
            before = points.labels.copy()
            sums, _ = points.assign(centers)
            self._centers = centers
            n_moved = len(before) if previous is None else np.count_nonzero(before != points.labels)
            return deepcopy(sums), int(n_moved)

    def errors_and_weights(self, centers: Floats) -> Floats:
        with self._at(centers) as points:
            weights = np.bincount(points.labels, self._weights, len(centers))
            return np.array([points.errors(), weights])

    def farthest_rows(self, centers: Floats, first_row: int, count: int) -> FarthestRows:
        with self._at(centers) as points:
            distances, positions = points.farthest_rows(count)
            return FarthestRows(distances, first_row + positions)

    def sums_with(
        self, centers: Floats, first_row: int, positions: Ints, labels: Ints
    ) -> tuple[Sums, int]:
        own = (first_row <= positions) & (positions < first_row + len(self._rows))
        with self._at(centers) as points:
            return deepcopy(points.sums_with(positions[own] - first_row, labels[own])), 0

    def draw(
        self, centers: Floats, per_error: float, per_weight: Floats, seed: int
    ) -> tuple[Array, Floats]:
        with self._at(centers) as points:
            return points.drawn_rows(per_error, per_weight, seed)

    def labels(self, centers: Floats) -> Array:
        if not len(self._rows):
            return np.empty(0, np.int32)
        with self._at(centers) as points:
            return points.final_labels()


def _load_chunk(X: Array, sample_weight: Any, job: Job) -> Chunk:
    weights, zero_weight = check_sample_weight(sample_weight, len(X)), 0.0
    if len(X):
        X = kmeans_rows(X)
        if job.spherical:
            weights, zero_weight = without_zero_rows(X, weights, task_threads(job.n_jobs))
    return Chunk(HeldRows(X), weights, zero_weight, job)


class DaskPoints(Points):
    """Only sums by cluster and samples of a given size ever reach the client."""

    def __init__(self, X: da.Array, sample_weight: da.Array | None, job: Job) -> None:
        self._job, self._threads = job, thread_count(job.n_jobs)
        self._chunks = persist(each_chunk(_load_chunk, X, sample_weight, job=job))
        self._sizes, weights, zero_weights = zip(
            *from_each(self._chunks, Chunk.totals), strict=True
        )
        self._filled = {at: chunk for at, chunk in enumerate(self._chunks) if self._sizes[at]}
        self._first_rows = [*accumulate(filter(None, self._sizes), initial=0)]  # of those
        self.n_rows, self.n_columns, self.spherical = sum(self._sizes), X.shape[1], job.spherical
        self.weight, self.zero_weight = float(sum(weights)), float(sum(zero_weights))
        check_not_empty(self.n_rows)
        if not self.weight + self.zero_weight:
            raise InputError(NO_WEIGHT)
        self.centers: Floats | None = None  # those that the rows are assigned to
        self._measured: Clustering | None = None

    def _each(self, method: Callable[..., Any], *inputs: Iterable[Any]) -> list[Task]:
        """A task `method(chunk, centers, *items)` for each filled chunk, on its own worker."""
        centers, lane_of = shared(self.centers), lanes_by_part(self._filled)
        return [
            lane_of[at].task(method, self._chunks[at], centers, *items)
            for at, *items in zip(self._filled, *inputs, strict=False)
        ]

    def sums_with(self, positions: Ints, labels: Ints) -> Sums:
        changes = repeat(shared(positions)), repeat(shared(labels))
        parts = self._each(Chunk.sums_with, self._first_rows, *changes)
        sums: Sums = combined(_add_sums, parts).compute()[0]
        return sums

    def assign(self, centers: Floats) -> tuple[Sums, int]:
        previous, self.centers = self.centers, centers.copy()
        if previous is not None and len(previous) != len(centers):
            previous = None
        parts = self._each(Chunk.assign, repeat(shared(previous)))
        sums, n_moved = combined(_add_sums, parts).compute()
        return sums, n_moved

    def label(self, centers: Floats) -> None:
        self.centers = centers.copy()  # each chunk catches up at its next task

    def measure(self, centers: Floats) -> Clustering:
        """Assign the rows, and measure the clusters instead of summing them."""
        self.label(centers)
        if self._measured is None or not _same(centers, self._measured.centers):
            errors, weights = combined(add, self._each(Chunk.errors_and_weights)).compute()
            self._measured = Clustering(centers.copy(), errors, weights, 0)
        return self._measured

    def errors(self) -> Floats:
        assert self.centers is not None
        return self.measure(self.centers).errors

    def farthest_rows(self, count: int) -> FarthestRows:
        parts = self._each(Chunk.farthest_rows, self._first_rows, repeat(count))
        worst: FarthestRows = combined(_farthest, parts, count=count).compute()
        return worst

    def draw(self, per_error: float, per_weight: Floats, seed: int) -> LocalPoints:
        rows, weights = self.drawn_rows(per_error, per_weight, seed)
        return LocalPoints(rows, weights, self.spherical, self._job.n_clusters, self._threads)

    def drawn_rows(self, per_error: float, per_weight: Floats, seed: int) -> tuple[Array, Floats]:
        """The rows and weights of `draw`, which may be none."""
        seeds = np.random.default_rng(seed).integers(1 << 62, size=len(self._filled)).tolist()
        parts = self._each(Chunk.draw, repeat(per_error), repeat(shared(per_weight)), seeds)
        rows, weights = zip(*compute(parts), strict=True)
        return np.concatenate(rows), np.concatenate(weights)

    def final_labels(self) -> da.Array:
        """The labels, in the chunks of X and kept on the workers."""
        centers = shared(self.centers)
        parts = [task(Chunk.labels, chunk, centers) for chunk in self._chunks]
        return stacked(persist(parts), self._sizes, np.int32)


def _same(centers: Floats, others: Floats | None) -> bool:
    return others is not None and np.array_equal(centers, others)


def _add_sums(*parts: tuple[Sums, int]) -> tuple[Sums, int]:
    """Chunks' sums, added in order and without losing their extra precision."""
    (high, low, counts), n_moved = parts[0]
    for sums, moved in parts[1:]:
        high, lost = two_sum(high, sums.high)
        low, counts, n_moved = low + (lost + sums.low), counts + sums.counts, n_moved + moved
    return Sums(high, low, counts), n_moved


def _farthest(*parts: FarthestRows, count: int) -> FarthestRows:
    fields = [np.concatenate(field) for field in zip(*parts, strict=True)]
    worst = np.argsort(-fields[0], kind="stable")[:count]
    return FarthestRows(*(field[worst] for field in fields))
