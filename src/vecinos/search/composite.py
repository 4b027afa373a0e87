"""Indexes made of other indexes: of segments, of a memory map's blocks, and of filtered rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Metric, Rows
from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.search.growing_array import RowMask
from vecinos.search.heap import NO_ROW, REMOVED, NeighborHeap
from vecinos.search.index import Index

CELLS_IN_MEMORY = 1 << 24


class _Extent(NamedTuple):
    """All that `Index` asks of rows that it does not search itself."""

    shape: tuple[int]


class SegmentedIndex(Index):
    """Indexes of consecutive stretches of rows, searched in turn into the same heap."""

    def __init__(self, segments: list[Index], mask: RowMask) -> None:
        super().__init__(segments[0].metric, _Extent((sum(s.rows.shape[0] for s in segments),)))
        self._segments, self._mask = segments, mask

    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        if not len(self._mask.log.values):
            return self._fill_segments(queries, heap, threads)
        with self._mask.tags(self.rows.shape[0]) as tags:
            if len(heap.row_tags):
                tags = np.where(tags == REMOVED, REMOVED, heap.row_tags)
            return self._fill_segments(queries, heap._replace(row_tags=tags), threads)

    def _fill_segments(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        for segment in self._segments:
            segment.fill(queries, heap, threads)
            heap = heap._replace(first_row=heap.first_row + segment.rows.shape[0])


class StreamedIndex(Index):
    """Indexes a large memory map a block at a time. Limits carry over, and speed later blocks."""

    def __init__(self, metric: Metric, rows: Array, index_block: Callable[[Array], Index]) -> None:
        super().__init__(metric, rows)
        self._index_block = index_block

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        step = max(1, CELLS_IN_MEMORY // (self.rows.shape[1] + 8))  # an index adds 8 cells a row
        for start in range(0, len(self.rows), step):
            shifted = heap._replace(first_row=heap.first_row + start)
            self._index_block(self.rows[start : start + step]).fill(queries, shifted, threads)


class MaskedIndex(Index):
    """An index that passes over all but some of its rows."""

    def __init__(self, index: Index, kept: Bools) -> None:
        super().__init__(index.metric, index.rows)
        self._index, self._kept = index, kept

    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        tags = heap.row_tags if len(heap.row_tags) else np.arange(len(self._kept))
        masked = heap._replace(row_tags=np.where(self._kept, tags, REMOVED))
        self._index.fill(queries, masked, threads)


class SubsetIndex(Index):
    """An index of a copy of some rows, which answers with their ascending `positions`."""

    def __init__(self, index: Index, positions: Ints) -> None:
        super().__init__(index.metric, index.rows)
        self._index, self._positions = index, positions

    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        """The heap must be empty."""
        if len(heap.row_tags):
            heap = heap._replace(row_tags=heap.row_tags[self._positions])
        elif len(heap.query_tags):
            heap = heap._replace(row_tags=self._positions)
        self._index.fill(queries, heap, threads)
        np.copyto(
            heap.rows, self._positions.take(heap.rows, mode="clip"), where=heap.rows != NO_ROW
        )
