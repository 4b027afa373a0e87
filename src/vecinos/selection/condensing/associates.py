"""Each row's nearest kept rows, and each kept row's associates, as the kept set shrinks.

A vote of k neighbours needs one more, to see the result without any of them. A row *watches*
those: it has a link in the chain of each, so a kept row's chain lists its associates. Behind them
it holds spare neighbours. When a watched row goes, the link moves to the first spare; when a row
has none left, the kernel returns and every list that is running low is refilled in one search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.tiers import tiered
from vecinos.search.index import Neighbours
from vecinos.selection.pool import Pool
from vecinos.selection.training import TrainingSet

END = -1  # of a chain
WORK_PER_CALL = 1 << 21  # links that a kernel follows before it lets Ctrl-C be heard

_SPARES = 12
_MOST_COPIES = 32  # the fewer the distinct rows, the longer their lists can be, up to this factor
_LOW = 5  # spares
_ENDLESS = np.iinfo(np.int64).max  # the spares of a list that never needs a refill
_ROWS_AT_ONCE = 1 << 17


class NeighbourLists(NamedTuple):
    """Link number `i * watched + j` is the j-th link of list i."""

    watched: int
    distances: Floats  # (lists, watched + spares), ascending, infinite where unfilled
    rows: Ints
    spares: Ints  # at most this many, since some may have gone unnoticed
    kept: Bools
    first_links: Ints  # by kept row
    next_links: Ints  # by link
    loose_links: Ints  # by list: a link that waits for the refill


Search = Callable[[Pool, Ints, int], Neighbours]  # (kept rows, queries, length)
Visit = Callable[[NeighbourLists, Ints], int]  # decides rows in order, and counts those it reached


class Associates:
    """A list for each row of `owners`. `kept` is the caller's mask, cleared in place."""

    def __init__(
        self, training: TrainingSet, kept: Bools, owners: Ints, watched: int, search: Search
    ) -> None:
        n = len(owners)
        self._training, self._owners, self._search = training, owners, search
        self._pool = Pool(training, np.flatnonzero(kept))
        self._spares = _SPARES * min(len(training) // max(n, 1), _MOST_COPIES)
        self._lists = NeighbourLists(
            watched,
            distances=np.empty((n, watched + self._spares)),
            rows=np.empty((n, watched + self._spares), np.int64),
            spares=np.full(n, _ENDLESS),
            kept=kept,
            first_links=np.full(len(training), END),
            next_links=np.empty(n * watched, np.int64),
            loose_links=np.full(n, END),
        )

    def run(self, visit: Visit, order: Ints, starts: Ints) -> None:
        """Visit rows in order. List i is first filled on reaching position `starts[i]`."""
        by_turn = np.argsort(starts, kind="stable")
        turns, firsts = np.unique(starts[by_turn], return_index=True)
        stages = zip(np.split(by_turn, firsts), np.split(order, turns), strict=True)
        with self._training.progress("Removing", len(order)) as advance:
            for starting, left in stages:
                self._fill(starting)
                _watch_all(self._lists, starting)
                while len(left):
                    done = visit(self._lists, left)
                    left = left[done:]
                    advance(done)
                    if self._lists.spares.min() < 0:
                        low = np.flatnonzero(self._lists.spares <= _LOW)
                        self._fill(low)
                        _attach_loose_links(self._lists, low)

    def _fill(self, some: Ints) -> None:
        lists = self._lists
        self._pool.restrict(lists.kept)
        for start in range(0, len(some), _ROWS_AT_ONCE):
            part = some[start : start + _ROWS_AT_ONCE]
            found = self._search(self._pool, self._owners[part], lists.rows.shape[1])
            lists.distances[part], lists.rows[part] = found
            exhausted = found.distances[:, -1] == np.inf
            lists.spares[part] = np.where(exhausted, _ENDLESS, self._spares)


@inline
def remove(lists: NeighbourLists, leaving: int) -> bool:
    """Take a row out of the kept set. False means that lists need a refill before the next."""
    lists.kept[leaving] = False
    link, all_served = lists.first_links[leaving], True
    while link != END:
        following, row = lists.next_links[link], link // lists.watched
        _compact(lists, row)
        if lists.spares[row] < 0:
            lists.loose_links[row], all_served = link, False
        else:
            _watch(lists, link, row, lists.watched - 1)
        link = following
    return all_served


@inline
def retire(lists: NeighbourLists, row: int) -> None:
    """Never refill this row's list, because what is in it already settles the row's fate."""
    lists.spares[row] = _ENDLESS


@inline
def _compact(lists: NeighbourLists, row: int) -> None:
    distances, rows = lists.distances[row], lists.rows[row]
    size = 0
    for at in range(len(rows)):
        if distances[at] == np.inf:
            break
        distance, distances[at] = distances[at], np.inf
        if lists.kept[rows[at]]:
            distances[size], rows[size] = distance, rows[at]
            size += 1
        else:
            lists.spares[row] -= 1


@inline
def _watch(lists: NeighbourLists, link: int, row: int, slot: int) -> None:
    if lists.distances[row, slot] < np.inf:
        neighbour = lists.rows[row, slot]
        lists.next_links[link], lists.first_links[neighbour] = lists.first_links[neighbour], link


@tiered(0.3, lambda lists, rows: 1e-6 * len(rows) * lists.watched)
def _watch_all(lists: NeighbourLists, rows: Ints) -> None:
    for row in rows:
        for slot in range(lists.watched):
            _watch(lists, row * lists.watched + slot, row, slot)


@tiered(0.3, lambda lists, rows: 1e-6 * len(rows))
def _attach_loose_links(lists: NeighbourLists, rows: Ints) -> None:
    for row in rows:
        if lists.loose_links[row] != END:
            _watch(lists, lists.loose_links[row], row, lists.watched - 1)
            lists.loose_links[row] = END
