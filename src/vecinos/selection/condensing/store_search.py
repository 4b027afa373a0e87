"""The nearest stored rows of each row that a one-pass method has yet to reach."""

from collections.abc import Callable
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


class StoreSearch:
    """`stored` is the caller's mask. A row may be set on its turn, and cleared at any time."""

    def __init__(self, training: TrainingSet, stored: Bools, length: int) -> None:
        n = len(training)
        self._training, self._stored = training, stored
        distances, rows = np.full((n, length), np.inf), np.zeros((n, length), np.int64)
        self._lists = StoredNeighbors(distances, rows, np.full(n, np.inf))
        self._seen = np.zeros(n, np.int64)  # each row has seen the stored rows before this position

    def run_pass(self, first_row: int, decide: Callable[[slice, StoredNeighbors], None]) -> None:
        """Call `decide` on small blocks of the rows in order, each with its candidates."""

        def decide_block(block: slice) -> None:
            decide(block, self._candidates(block))

        n_rows = len(self._training)
        with self._training.progress("Condensing", n_rows - first_row) as advance:
            in_batches(slice(first_row, n_rows), self._catch_up, decide_block, advance)

    def _catch_up(self, block: slice) -> bool:
        since = self._seen[block.start]
        self._seen[block] = block.start
        fresh = since + np.flatnonzero(self._stored[since : block.start])
        if len(fresh):
            lists = self._lists.of(block)
            length = min(len(fresh), lists.rows.shape[1])
            queries = np.arange(block.start, block.stop)
            found = Pool(self._training, fresh).nearest(queries, length, radius=lists.radii)
            _merge(lists, self._stored, found)
        return True

    def _candidates(self, block: slice) -> StoredNeighbors:
        """The lists of a block that has caught up, then the block's own rows."""
        distances, rows, radii = self._lists.of(block)
        among = self._training.pairwise(block, block)
        own_rows = np.broadcast_to(np.arange(block.start, block.stop), among.shape)
        return StoredNeighbors(np.hstack([distances, among]), np.hstack([rows, own_rows]), radii)


def _merge_in_numpy(lists: StoredNeighbors, stored: Bools, found: Neighbors) -> None:
    distances = np.hstack([np.where(stored[lists.rows], lists.distances, np.inf), found.distances])
    nearest = np.argsort(distances, kind="stable")[:, : lists.rows.shape[1]]
    lists.rows[:] = np.take_along_axis(np.hstack([lists.rows, found.rows]), nearest, axis=1)
    lists.distances[:] = np.take_along_axis(distances, nearest, axis=1)
    np.minimum(lists.radii, lists.distances[:, -1], out=lists.radii)


@tiered(0.5, lambda lists, stored, found: 3e-6 * lists.rows.size, _merge_in_numpy)
def _merge(lists: StoredNeighbors, stored: Bools, found: Neighbors) -> None:
    for i in range(len(lists.rows)):
        compact(lists.distances, lists.rows, i, stored)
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
def compact(distances: Floats, rows: Ints, i: int, present: Bools) -> None:
    """Close up the i-th ascending list over the rows that are no longer present."""
    size = 0
    for at in range(rows.shape[1]):
        distance, distances[i, at] = distances[i, at], np.inf
        if distance == np.inf:
            break
        if present[rows[i, at]]:
            distances[i, size], rows[i, size] = distance, rows[i, at]
            size += 1
