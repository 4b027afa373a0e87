"""The interface of every index.

An index has one duty: to offer each query every row that could be among its neighbours, at the
metric's own distance. It may pass over a row only where a proven bound puts it beyond the query's
limit. `NeighborHeap` selects and orders, so no choice of index, threads or batch alters an answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Metric, Rows
from vecinos.runtime.arrays import Floats, Ints, chunks
from vecinos.runtime.threads import map_chunks
from vecinos.search.heap import NO_ROW, NeighborHeap, Skip, empty_heap, sort_heaps

NO_SKIP = Skip()
_SLOTS_AT_ONCE = 1 << 21  # bounds the memory of a radius search
_SLOTS_SORTED_AT_ONCE = 1 << 18
_FIRST_GUESS = 64  # slots for a query whose number of neighbours is not yet known


class Neighbors(NamedTuple):
    """Each query's nearest rows, ordered by (distance, row). Unfilled slots are (inf, NO_ROW)."""

    distances: Floats  # (queries, k)
    rows: Ints  # (queries, k)


class Balls(NamedTuple):
    """The rows within a radius of some queries, unordered: `counts[i]` of them for `queries[i]`."""

    queries: Ints
    counts: Ints
    distances: Floats  # flat, query after query
    rows: Ints


class Index(ABC):
    """Exact search among prepared rows. Safe to use from several threads at once."""

    def __init__(self, metric: Metric, rows: Rows, algorithm: str = "auto") -> None:
        self.metric, self.rows, self.algorithm = metric, rows, algorithm

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        """Whether it gives exact answers under this metric."""
        return True

    @abstractmethod
    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        """Offer each query every row that may be within its limit, once."""

    def for_search(
        self,
        queries: Rows,
        k: int,
        *,
        threads: int = 1,
        skip: Skip = NO_SKIP,
        radius: float | Floats = np.inf,
        verbose: bool = False,
    ) -> tuple["Index", Rows]:
        """The index for a whole search, and the queries as it takes them, in any batches.

        Where the queries are the rows themselves, that may be a self-join. k is 0 under a radius.
        """
        return self, queries

    def nearest(
        self,
        queries: Rows,
        k: int,
        *,
        threads: int = 1,
        skip: Skip = NO_SKIP,
        radius: float | Floats = np.inf,
    ) -> Neighbors:
        """The k nearest rows no farther than `radius`. A tight radius speeds the search."""
        radii = _per_query(radius, queries)
        guesses = self._likely_radii(queries, k, threads, skip)
        if guesses is None:
            return self._nearest(queries, k, threads, skip, radii)
        found = self._nearest(queries, k, threads, skip, np.minimum(guesses, radii))
        short = np.flatnonzero((found.rows[:, -1] == NO_ROW) & (guesses < radii))
        again = self._nearest(queries[short], k, threads, skip.of(short), radii[short])
        found.distances[short], found.rows[short] = again
        return found

    def _likely_radii(self, queries: Rows, k: int, threads: int, skip: Skip) -> Floats | None:
        """Radii that probably hold k rows. A query whose radius does not is searched again."""
        return None

    def _nearest(self, queries: Rows, k: int, threads: int, skip: Skip, radii: Floats) -> Neighbors:
        heap = empty_heap(radii, k, False, skip, threads)
        if heap.rows.size:
            if self.rows.shape[0]:
                self.fill(queries, heap, threads)

            def sort(part: slice) -> None:
                sort_heaps(heap.distances[part], heap.rows[part])

            map_chunks(sort, len(radii), max(1, _SLOTS_SORTED_AT_ONCE // k), threads)
        return Neighbors(heap.distances, heap.rows)

    def within(
        self, queries: Rows, radius: float | Floats, *, threads: int = 1, skip: Skip = NO_SKIP
    ) -> Iterator[Balls]:
        """All rows no farther than `radius`, in batches of bounded size.

        Each query is in exactly one batch, but batches follow no order.
        """
        radii = _per_query(radius, queries)

        def gather(batch: Ints, slots: int) -> tuple[Balls, Ints]:
            heap = empty_heap(radii[batch], slots, True, skip.of(batch))
            if self.rows.shape[0]:
                self.fill(queries[batch], heap, threads)
            fits = heap.counts <= slots
            used = (np.arange(slots) < heap.counts[:, None]) & fits[:, None]
            balls = Balls(batch[fits], heap.counts[fits], heap.distances[used], heap.rows[used])
            return balls, heap.counts

        guess = max(_FIRST_GUESS, self._likely_count(queries, radii))
        for part in chunks(len(radii), max(1, _SLOTS_AT_ONCE // guess)):
            batch = np.arange(part.start, part.stop)
            balls, counts = gather(batch, guess)
            yield balls
            # Queries that overflowed go again, the fullest first, now that their sizes are known.
            again = np.argsort(-counts, kind="stable")[: len(batch) - len(balls.queries)]
            while len(again):
                slots = int(counts[again[0]])
                taken = max(1, _SLOTS_AT_ONCE // slots)
                yield gather(batch[again[:taken]], slots)[0]
                again = again[taken:]

    def _likely_count(self, queries: Rows, radii: Floats) -> int:
        """A number of rows that most balls hold no more than, or 0 if it is not known."""
        return 0


def _per_query(radius: float | Floats, queries: Rows) -> Floats:
    return np.full(queries.shape[0], radius, np.float64)
