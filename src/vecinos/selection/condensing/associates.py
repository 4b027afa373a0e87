"""Each row's nearest kept rows, and each kept row's associates, as the kept set shrinks.

A vote of k neighbours needs one more, to see the result without any of them. A row *watches*
those: it has a link in the chain of each, so a kept row's chain lists its associates. Behind them
it holds spare neighbours. When a watched row goes, the link moves to the first spare; when a row
has none left, the kernel returns and every list that is running low is refilled in one search.
The order of the visits is known, and with it the earliest turn on which each list can run out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.progress import batches
from vecinos.runtime.tiers import tiered
from vecinos.search.index import Neighbors
from vecinos.selection.condensing.schedule import Start
from vecinos.selection.condensing.store_search import compact
from vecinos.selection.pool import Pool
from vecinos.selection.training import TrainingSet

END = -1  # of a chain
WORK_PER_CALL = 1 << 21  # links that a kernel follows before it lets Ctrl-C be heard

_SPARES = 12
_MOST_COPIES = 32  # the fewer the distinct rows, the longer their lists can be, up to this factor
_ROWS_AT_ONCE = 1 << 17


class NeighborLists(NamedTuple):
    """Link number `i * watched + j` is the j-th link of list i."""

    watched: int
    distances: Floats  # (lists, watched + spares), ascending, with infinite gaps among the spares
    rows: Ints
    is_final: Bools  # by list: it needs no refill
    kept: Bools
    staying: Bools  # kept, and not to be visited in the rest of this sweep
    first_links: Ints  # by kept row
    next_links: Ints  # by link
    loose_links: Ints  # by list: a link that waits for the refill


Search = Callable[[Pool, Ints, int], Neighbors]  # (kept rows, queries, length)
Visit = Callable[[NeighborLists, Ints], int]  # decides rows in order, and counts those it reached


class Associates:
    """A row has the list of its row in `owners`. `kept` is the caller's mask, cleared in place."""

    def __init__(
        self, training: TrainingSet, kept: Bools, owners: Ints, watched: int, search: Search
    ) -> None:
        owners = np.flatnonzero(owners == training.everyone)
        n = len(owners)
        self._training, self._owners, self._search = training, owners, search
        self._pool = Pool(training, np.flatnonzero(kept))
        self._filled_on, self._due_on = np.zeros((2, n), np.int64)  # turns, by list
        length = watched + _SPARES * min(len(training) // max(n, 1), _MOST_COPIES)
        self._lists = NeighborLists(
            watched,
            distances=np.full((n, length), np.inf),
            rows=np.empty((n, length), np.int64),
            is_final=np.ones(n, bool),
            kept=kept,
            staying=kept.copy(),
            first_links=np.full(len(training), END),
            next_links=np.empty(n * watched, np.int64),
            loose_links=np.full(n, END),
        )

    def run(self, visit: Visit, order: Ints, starts: list[Start]) -> None:
        """Visit rows in order, and fill each list first when its start comes."""
        lists, turn, is_started = self._lists, 0, np.zeros(len(self._owners), bool)
        kept_until = np.where(lists.kept, len(order), -1)  # at least
        kept_until[order], lists.staying[order] = np.arange(len(order)), False
        self._filled_on[:] = self._due_on[:] = 0
        with self._training.progress("Removing", len(order)) as advance:
            for stop, starting, friends in [*starts, Start(len(order), order[:0])]:
                while turn < stop:
                    visited = order[turn : turn + visit(lists, order[turn:stop])]
                    kept_until[visited[lists.kept[visited]]] = len(order)
                    turn += len(visited)
                    advance(len(visited))
                    if lists.loose_links.max() != END:
                        low = self._running_low(kept_until, turn, len(order))
                        self._fill(low, turn)
                        _attach_loose_links(lists, low)
                is_needed = friends is None or not lists.kept[friends].all()
                if is_needed and not is_started[starting].all():
                    is_started[starting] = True
                    self._fill(starting, turn)
                    _watch_all(lists, starting)

    def run_on_all(self, visit: Visit, order: Ints) -> None:
        """Visit rows in order with every list in use, even if it was retired or never started."""
        lists = self._lists
        lists.is_final[:], lists.first_links[:] = False, END
        self._fill(np.flatnonzero(lists.distances[:, lists.watched - 1] == np.inf), 0)
        _watch_all(lists, np.arange(len(self._owners)))
        self.run(visit, order, [])

    def _running_low(self, kept_until: Ints, turn: int, n_turns: int) -> Ints:
        """The lists that have run out, or that the next few turns could empty."""
        lists = self._lists
        suspects = np.flatnonzero((self._due_on <= turn) & ~lists.is_final)
        for batch in batches(len(suspects), _ROWS_AT_ONCE):
            part = suspects[batch]
            until = np.where(lists.distances[part] < np.inf, kept_until[lists.rows[part]], -1)
            expiry = np.sort(until)[:, -lists.watched]
            notice = np.minimum((expiry - self._filled_on[part]) // 3, (n_turns - expiry) // 4)
            self._due_on[part] = expiry - np.maximum(notice, 0)
        return suspects[self._due_on[suspects] <= turn]

    def _fill(self, some: Ints, turn: int) -> None:
        lists = self._lists
        self._pool.restrict(lists.kept)
        self._filled_on[some] = self._due_on[some] = turn
        for batch in batches(len(some), _ROWS_AT_ONCE):
            part = some[batch]
            found = self._search(self._pool, self._owners[part], lists.rows.shape[1])
            lists.distances[part], lists.rows[part] = found
            lists.is_final[part] = found.distances[:, -1] == np.inf


@inline
def remove(lists: NeighborLists, leaving: int) -> bool:
    """Take a row out of the kept set. False means that lists need a refill before the next."""
    lists.kept[leaving] = False
    link, all_served = lists.first_links[leaving], True
    while link != END:
        following, row = lists.next_links[link], link // lists.watched
        compact(lists.distances, lists.rows, row, lists.kept, lists.watched)
        if lists.distances[row, lists.watched - 1] == np.inf and not lists.is_final[row]:
            lists.loose_links[row], all_served = link, False
        else:
            _watch(lists, link, row, lists.watched - 1)
        link = following
    return all_served


@inline
def retire(lists: NeighborLists, row: int) -> None:
    """Refill this row's list no more in this sweep, because what is in it decides the vote."""
    lists.is_final[row] = True


@inline
def _watch(lists: NeighborLists, link: int, row: int, slot: int) -> None:
    if lists.distances[row, slot] < np.inf:
        neighbor = lists.rows[row, slot]
        lists.next_links[link], lists.first_links[neighbor] = lists.first_links[neighbor], link


@tiered(0.3, lambda lists, rows: 1e-6 * len(rows) * lists.watched)
def _watch_all(lists: NeighborLists, rows: Ints) -> None:
    for row in rows:
        for slot in range(lists.watched):
            _watch(lists, row * lists.watched + slot, row, slot)


@tiered(0.3, lambda lists, rows: 1e-6 * len(rows))
def _attach_loose_links(lists: NeighborLists, rows: Ints) -> None:
    for row in rows:
        if lists.loose_links[row] != END:
            _watch(lists, lists.loose_links[row], row, lists.watched - 1)
            lists.loose_links[row] = END
