"""The nearest stored rows of each row that a one-pass method has yet to reach."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.tiers import tiered
from vecinos.search.index import Neighbors
from vecinos.selection.condensing.sequential import in_batches
from vecinos.selection.pool import Pool
from vecinos.selection.training import TrainingSet


class StoredNeighbors(NamedTuple):
    """For each row of a block, rows to look at. Only those stored when its turn comes count.

    As candidates, the lists end with the block's own rows.
    """

    distances: Floats
    rows: Ints
    radii: Floats  # every stored row nearer than this is among them

    def of(self, part: slice) -> "StoredNeighbors":
        return StoredNeighbors(self.distances[part], self.rows[part], self.radii[part])


def search_store(
    training: TrainingSet, stored: Bools, first_row: int, length: int
) -> Iterator[tuple[slice, StoredNeighbors]]:
    """Small blocks of the rows, in order, each with its candidates.

    `stored` is the caller's mask. A row may be set on its turn, and cleared at any time.
    """
    n = len(training)
    empty = np.full((n, length), np.inf), np.zeros((n, length), np.int64)
    all_lists = StoredNeighbors(*empty, np.full(n, np.inf))
    seen = np.zeros(n, np.int64)  # each row has seen the stored rows before this position

    def catch_up(block: slice) -> bool:
        since, seen[block] = seen[block.start], block.start
        fresh = since + np.flatnonzero(stored[since : block.start])
        if len(fresh):
            lists, queries = all_lists.of(block), np.arange(block.start, block.stop)
            pool, count = Pool(training, fresh), min(len(fresh), length)
            _merge(lists, stored, pool.nearest(queries, count, radius=lists.radii))
        return True

    with training.progress("Condensing", n - first_row) as advance:
        for block in in_batches(slice(first_row, n), catch_up, advance):
            distances, rows, radii = all_lists.of(block)
            among = training.pairwise(block, block)
            own_rows = np.broadcast_to(np.arange(block.start, block.stop), among.shape)
            distances, rows = np.hstack([distances, among]), np.hstack([rows, own_rows])
            yield block, StoredNeighbors(distances, rows, radii)


def _merge_in_numpy(lists: StoredNeighbors, stored: Bools, found: Neighbors) -> None:
    distances = np.hstack([np.where(stored[lists.rows], lists.distances, np.inf), found.distances])
    nearest = np.argsort(distances, kind="stable")[:, : lists.rows.shape[1]]
    lists.rows[:] = np.take_along_axis(np.hstack([lists.rows, found.rows]), nearest, axis=1)
    lists.distances[:] = np.take_along_axis(distances, nearest, axis=1)
    np.minimum(lists.radii, lists.distances[:, -1], out=lists.radii)


@tiered(0.5, lambda lists, stored, found: 3e-6 * lists.rows.size, _merge_in_numpy)
def _merge(lists: StoredNeighbors, stored: Bools, found: Neighbors) -> None:
    for i in range(len(lists.rows)):
        compact(lists.distances, lists.rows, i, stored, lists.rows.shape[1])
        distances, rows = lists.distances[i], lists.rows[i]
        for j in range(found.rows.shape[1]):
            insert_nearer(distances, rows, found.distances[i, j], found.rows[i, j])
        lists.radii[i] = min(lists.radii[i], distances[-1])


@inline
def earlier_candidates(candidates: StoredNeighbors, i: int) -> tuple[Floats, Ints]:
    """The i-th list, up to its own row."""
    end = candidates.rows.shape[1] - len(candidates.rows) + i
    return candidates.distances[i, :end], candidates.rows[i, :end]


@inline
def insert_nearer(distances: Floats, items: Ints, distance: float, item: int) -> None:
    """Put an item in an ascending list, after its equals, unless it falls off the end."""
    at = len(items) - 1
    if distance < distances[at]:
        while at and distance < distances[at - 1]:
            distances[at], items[at] = distances[at - 1], items[at - 1]
            at -= 1
        distances[at], items[at] = distance, item


@inline
def compact(distances: Floats, rows: Ints, i: int, present: Bools, count: int) -> None:
    """Move the first `count` present rows of list i to its front. Gaps are infinitely far."""
    size = 0
    for at in range(rows.shape[1]):
        distance = distances[i, at]
        if distance == inf:
            continue
        row, distances[i, at] = rows[i, at], inf
        if present[row]:
            distances[i, size], rows[i, size] = distance, row
            size += 1
            if size == count:
                return
