"""The rows found so far for each query: the one place where neighbours are selected and ordered."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints, writable
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.threads import map_chunks, map_items
from vecinos.runtime.tiers import tiered

NO_ROW = np.iinfo(np.int64).max  # an empty slot, which sorts after every row
REMOVED = -1  # the tag of a row that no query finds
NO_TAGS = np.empty(0, np.int64)

_SORTED_UP_TO = 32  # shifting a short sorted list is quicker than sifting a heap
_SLOTS_AT_ONCE = 1 << 19


class Skip(NamedTuple):
    """Pairs to leave out: a query never finds a row that has its tag, or the tag `REMOVED`.

    Without `row_tags` a row's tag is its position, so `Skip(np.arange(n))` is leave-one-out.
    Groups as tags leave a whole group out; classes as tags find the nearest enemies.
    """

    query_tags: Ints = NO_TAGS
    row_tags: Ints = NO_TAGS

    def of(self, queries: slice | Ints) -> "Skip":
        """The same exclusions for some of the queries."""
        return self._replace(query_tags=self.query_tags[queries]) if len(self.query_tags) else self


class NeighborHeap(NamedTuple):
    """Each query's slots are a max-heap by (distance, row), unless `gather_all` is set.

    Empty slots sort last, so a long heap fills from its leaves up, which takes linear time.
    With `gather_all` the slots are a list of the rows within the limit, which stays as it is, and
    `counts` goes on counting when the list is full.
    """

    distances: Floats  # (queries, slots)
    rows: Ints  # (queries, slots)
    limits: Floats  # no farther row can enter
    counts: Ints  # of rows admitted; empty where the slots are a short sorted list
    gather_all: bool
    query_tags: Ints
    row_tags: Ints
    first_row: int  # added to each offered row, so that one index can serve a part of the data


def empty_heap(
    limits: Floats, slots: int, gather_all: bool, skip: Skip, threads: int = 1
) -> NeighborHeap:
    distances, rows = np.empty((len(limits), slots)), np.empty((len(limits), slots), np.int64)

    def clear(part: slice) -> None:
        distances[part], rows[part] = limits[part, None], NO_ROW

    map_chunks(clear, len(limits), 1 + _SLOTS_AT_ONCE // max(1, slots), threads)
    counts = np.zeros(len(limits) if gather_all or slots > _SORTED_UP_TO else 0, np.int64)
    query_tags, row_tags = (writable(tags, np.int64) for tags in skip)
    return NeighborHeap(distances, rows, limits.copy(), counts, gather_all, query_tags, row_tags, 0)


@inline
def offer(heap: NeighborHeap, query: int, row: int, distance: float) -> bool:
    """Consider a row. False means that no later row at this distance can enter either."""
    if distance > heap.limits[query]:
        return False
    return is_skipped(heap, query, row) or _admit(heap, query, heap.first_row + row, distance)


@inline
def is_skipped(heap: NeighborHeap, query: int, row: int) -> bool:
    tag = heap.first_row + row
    if len(heap.row_tags):
        tag = heap.row_tags[tag]
    return tag == REMOVED or (len(heap.query_tags) > 0 and tag == heap.query_tags[query])


@inline
def _precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance < other_distance or (distance == other_distance and row < other_row)


@inline
def _admit(heap: NeighborHeap, query: int, row: int, distance: float) -> bool:
    distances, rows = heap.distances[query], heap.rows[query]
    slots = len(rows)
    if heap.gather_all:
        at = heap.counts[query]
        heap.counts[query] += 1
        if at < slots:
            distances[at], rows[at] = distance, row
        return True
    if not _precedes(distance, row, distances[0], rows[0]):
        return False
    if slots > _SORTED_UP_TO:
        heap.counts[query] += 1
        _sift_down(distances, rows, max(0, slots - heap.counts[query]), slots, distance, row)
    else:  # a descending list is a max-heap too
        at = 1
        while at < slots and _precedes(distance, row, distances[at], rows[at]):
            distances[at - 1], rows[at - 1] = distances[at], rows[at]
            at += 1
        distances[at - 1], rows[at - 1] = distance, row
    heap.limits[query] = distances[0]
    return True


@subroutine
def _sift_down(
    distances: Floats, rows: Ints, at: int, size: int, distance: float, row: int
) -> None:
    """Put a row in the place `at` of a heap, or as far below it as it belongs."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        right = min(child + 1, size - 1)
        # Bitwise operators keep this unpredictable choice free of branches.
        child += (distances[child] < distances[right]) | (
            (distances[child] == distances[right]) & (rows[child] < rows[right])
        )
        if not _precedes(distance, row, distances[child], rows[child]):
            break
        distances[at], rows[at] = distances[child], rows[child]
        at = child
    distances[at], rows[at] = distance, row


def skipped(heap: NeighborHeap, queries: Ints, rows: Ints) -> Bools:
    """`is_skipped` for arrays that broadcast together."""
    tags = heap.first_row + rows
    if len(heap.row_tags):
        tags = heap.row_tags[tags]
    own = heap.query_tags[queries] if len(heap.query_tags) else np.full_like(queries, REMOVED)
    return np.asarray((tags == REMOVED) | (tags == own))


def _offer_pairs_in_numpy(heap: NeighborHeap, queries: Ints, rows: Ints, distances: Floats) -> None:
    kept = (distances <= heap.limits[queries]) & ~skipped(heap, queries, rows)
    queries, rows, distances = queries[kept], heap.first_row + rows[kept], distances[kept]
    touched, counts = np.unique(queries, return_counts=True)
    slots = heap.rows.shape[1]
    if heap.gather_all:
        order = np.argsort(queries, kind="stable")
        at = np.arange(len(order)) + np.repeat(
            heap.counts[touched] + counts - counts.cumsum(), counts
        )
        fits, at = order[at < slots], at[at < slots]
        heap.distances[queries[fits], at] = distances[fits]
        heap.rows[queries[fits], at] = rows[fits]
        heap.counts[touched] += counts
        return
    rows = np.append(rows, heap.rows[touched])
    distances = np.append(distances, heap.distances[touched])
    order = np.lexsort((rows, distances, np.append(queries, touched.repeat(slots))))
    best = order[((counts + slots).cumsum() - counts - 1)[:, None] - np.arange(slots)]  # descending
    heap.distances[touched], heap.rows[touched] = distances[best], rows[best]
    heap.limits[touched] = distances[best[:, 0]]
    if len(heap.counts):
        heap.counts[touched] += counts


@tiered(0.5, lambda heap, queries, *_: 1e-4 + 5e-7 * len(queries), _offer_pairs_in_numpy)
def offer_pairs(heap: NeighborHeap, queries: Ints, rows: Ints, distances: Floats) -> None:
    for at in range(len(queries)):
        offer(heap, queries[at], rows[at], distances[at])


def _offer_block_in_numpy(heap: NeighborHeap, query: int, row: int, distances: Floats) -> None:
    (height, width), slots = distances.shape, heap.rows.shape[1]
    queries, rows = query + np.arange(height), row + np.arange(width)
    limits = heap.limits[queries, None]
    if not heap.gather_all and slots < width:
        eligible = np.where(skipped(heap, queries[:, None], rows), np.inf, distances)
        limits = np.minimum(limits, np.partition(eligible, slots - 1)[:, slots - 1, None])
    i, j = np.nonzero(distances <= limits)
    offer_pairs(heap, query + i, row + j, distances[i, j])


@tiered(0.5, lambda *args: 1.5e-4 + 1e-8 * args[-1].size, _offer_block_in_numpy)
def offer_block(heap: NeighborHeap, first_query: int, first_row: int, distances: Floats) -> None:
    """Offer a block of distances between consecutive queries and consecutive rows."""
    for i in range(distances.shape[0]):
        for j in range(distances.shape[1]):
            offer(heap, first_query + i, first_row + j, distances[i, j])


def fill_by_shares(
    fill_share: Callable[[int, NeighborHeap], None], shares: int, heap: NeighborHeap
) -> None:
    """Give each thread a share of the rows, for when the queries are too few to share out.

    Each calls `fill_share(share, own_heap)`, and what they find is merged into `heap`.
    """
    skip, slots = Skip(heap.query_tags, heap.row_tags), heap.rows.shape[1]
    blanks = (empty_heap(heap.limits, slots, heap.gather_all, skip) for _ in range(shares - 1))
    heaps = [heap, *(blank._replace(first_row=heap.first_row) for blank in blanks)]
    map_items(lambda share: fill_share(share, heaps[share]), range(shares), shares)
    for other in heaps[1:]:
        _absorb(heap, other)


def _absorb(heap: NeighborHeap, other: NeighborHeap) -> None:
    """Add what the same queries have found among other rows."""
    found: Any = np.nonzero(other.rows != NO_ROW)
    rows = other.rows[found] - heap.first_row
    offer_pairs(heap, found[0].copy(), rows, other.distances[found])
    if heap.gather_all:
        heap.counts[:] += np.maximum(0, other.counts - other.rows.shape[1])


def _sort_in_numpy(distances: Floats, rows: Ints) -> None:
    order = np.arange(len(rows))[:, None], np.lexsort((rows, distances))
    distances[:], rows[:] = np.where(rows == NO_ROW, np.inf, distances)[order], rows[order]


@tiered(0.4, lambda distances, rows: 3e-5 + 1e-7 * rows.size, _sort_in_numpy)
def sort_heaps(all_distances: Floats, all_rows: Ints) -> None:
    """Turn each heap into an ascending list, with its empty slots infinitely far."""
    slots = all_rows.shape[1]
    for query in range(len(all_rows)):
        distances, rows = all_distances[query], all_rows[query]
        if slots > _SORTED_UP_TO:
            for last in range(slots - 1, 0, -1):
                distance, row = distances[last], rows[last]
                distances[last], rows[last] = distances[0], rows[0]
                _sift_down(distances, rows, 0, last, distance, row)
        else:
            for at in range(slots // 2):
                mirror = slots - 1 - at
                distances[at], distances[mirror] = distances[mirror], distances[at]
                rows[at], rows[mirror] = rows[mirror], rows[at]
        for at in range(slots):
            if rows[at] == NO_ROW:
                distances[at] = np.inf
