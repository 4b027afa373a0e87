"""Each row's nearest kept row, as the kept set grows."""

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.tiers import tiered
from vecinos.selection.condensing.duplicates import without_duplicates
from vecinos.selection.condensing.euclidean_pass import (
    EuclideanPass,
    euclidean_pass,
    keep_wrong_rows,
)
from vecinos.selection.condensing.sequential import in_batches
from vecinos.selection.condensing.voronoi import VoronoiCells, empty_cells, offer, offer_lists
from vecinos.selection.pool import Omit, Pool
from vecinos.selection.training import TrainingSet

_FEW_PAIRS = 1 << 15  # quicker to measure than to search


class NearestKept:
    """A growing kept set. A row is compared with each kept row about once."""

    def __init__(self, training: TrainingSet) -> None:
        n = len(training)
        self._training = training
        self.cells = empty_cells(training.labels)
        self.kept = np.zeros(n, bool)
        self._arrivals = np.empty(n, np.int64)  # the kept rows, in the order they were kept
        self._count = 0
        self._seen = np.zeros(n, np.int64)  # how many of the arrivals each row has seen
        self._euclidean: EuclideanPass | None = None

    def keep(self, rows: Ints) -> None:
        self.kept[rows] = True
        self._arrivals[self._count : self._count + len(rows)] = rows
        self._count += len(rows)

    def catch_up(self, block: slice) -> bool:
        """Bring a block's cells up to date, and say whether any of its rows should be kept."""
        fresh = np.sort(self._arrivals[self._seen[block].min() : self._count])
        self._seen[block] = self._count
        if len(fresh) * (block.stop - block.start) > _FEW_PAIRS:
            undecided = block.start + np.flatnonzero(~self.kept[block])
            self._search(undecided, fresh)
        elif len(fresh):
            rows = np.arange(block.start, block.stop)
            distances = self._training.pairwise(block, fresh)
            offer_lists(self.cells, rows, np.tile(fresh, (len(rows), 1)), distances)
        return bool(self._wanted(block).any())

    def run_pass(self, first_row: int = 0) -> bool:
        """Go through the rows once, keeping at once each wrong one. False if there was none."""
        before, n_rows = self._count, len(self._training)
        with self._training.progress("Condensing", n_rows - first_row) as advance:
            reached = self._run_euclidean_pass(first_row)
            advance(reached - first_row)
            if reached < n_rows:
                for block in in_batches(slice(reached, n_rows), self.catch_up, advance):
                    self._decide(block)
        return self._count > before

    def _run_euclidean_pass(self, first_row: int) -> int:
        """Go as far as is quick without searching, and return the next row."""
        if not self._count:
            self._euclidean = euclidean_pass(self._training)
        if self._euclidean is None:
            return first_row
        added = np.empty(len(self.kept), np.int64)
        reached, count = keep_wrong_rows(self._euclidean, self.cells, self.kept, first_row, added)
        self.keep(added[:count])
        self._seen[:] = self._count
        if reached < len(self.kept):
            self._euclidean = None
        return reached

    def _wanted(self, block: slice) -> Bools:
        return (self.cells.wrong[block] | self._training.protected[block]) & ~self.kept[block]

    def _search(self, rows: Ints, among: Ints) -> None:
        pool = Pool(self._training, among)
        distances, found = pool.nearest(rows, 2, radius=self.cells.distances[rows])
        offer_lists(self.cells, rows, found, distances)
        # Two friends at one distance may hide an enemy at that distance.
        hidden = (distances[:, 0] == distances[:, 1]) & (distances[:, 0] < np.inf)
        rows = rows[hidden & ~self.cells.wrong[rows]]
        if len(rows):
            pool = Pool(self._training, without_duplicates(self._training, among))
            distances, found = pool.nearest(rows, 1, Omit.FRIENDS, self.cells.distances[rows])
            offer_lists(self.cells, rows, found, distances)

    def _decide(self, block: slice) -> None:
        block = slice(block.start + int(self._wanted(block).argmax()), block.stop)
        among, protected = self._training.pairwise(block, block), self._training.protected
        added = np.empty(len(among), np.int64)
        count = _keep_wrong(self.cells, protected, self.kept, block.start, among, added)
        self.keep(added[:count])


@tiered(0.3, lambda *given: 4e-7 * len(given[-1]) ** 2)
def _keep_wrong(
    cells: VoronoiCells, protected: Bools, kept: Bools, first_row: int, among: Floats, added: Ints
) -> int:
    count = 0
    for i in range(len(among)):
        row = first_row + i
        for earlier in added[:count]:
            offer(cells, row, earlier, among[i, earlier - first_row])
        if (cells.wrong[row] or protected[row]) and not kept[row]:
            added[count] = row
            count += 1
    return count
