"""Search over a memory map too large to index at once."""

from collections.abc import Callable

from vecinos.metrics.base import Metric
from vecinos.runtime.arrays import Array
from vecinos.search.heap import NeighborHeap
from vecinos.search.index import Index

CELLS_IN_MEMORY = 1 << 24


class StreamedIndex(Index):
    """Indexes one block of rows at a time. Limits carry over, which speeds the later blocks."""

    def __init__(self, metric: Metric, rows: Array, index_block: Callable[[Array], Index]) -> None:
        super().__init__(metric, rows)
        self._index_block = index_block

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        step = max(1, CELLS_IN_MEMORY // (self.rows.shape[1] + 8))  # an index adds 8 cells a row
        for start in range(0, len(self.rows), step):
            shifted = heap._replace(first_row=heap.first_row + start)
            self._index_block(self.rows[start : start + step]).fill(queries, shifted, threads)
