"""Search under precomputed distances, in time that follows the edges of a sparse graph."""

import math

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Metric
from vecinos.metrics.precomputed import MatrixRows, Precomputed
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.jit import kernel
from vecinos.runtime.threads import map_chunks
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import NeighborHeap, offer

_QUERIES_AT_ONCE = 4096


class GraphIndex(ExhaustiveIndex):
    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, Precomputed)

    def fill(self, queries: MatrixRows, heap: NeighborHeap, threads: int) -> None:
        if not sparse.issparse(queries.matrix):
            super().fill(queries, heap, threads)
            return

        def fill_chunk(part: slice) -> None:
            edges = queries[part].edges_to(self.rows).sorted_indices()
            starts, rows = edges.indptr.astype(np.int64), edges.indices.astype(np.int64)
            _offer_edges(heap, part.start, starts, rows, edges.data, len(self.rows))

        chunk = max(_QUERIES_AT_ONCE, len(self.rows) // 64)  # picking columns costs O(rows)
        map_chunks(fill_chunk, len(queries), chunk, threads)


@kernel
def _offer_edges(
    heap: NeighborHeap, first: int, starts: Ints, rows: Ints, lengths: Floats, n_rows: int
) -> None:
    for i in range(len(starts) - 1):
        at, end = starts[i], starts[i + 1]
        for edge in range(at, end):
            offer(heap, first + i, rows[edge], lengths[edge])
        # Rows without an edge are infinitely far, and fill whatever slots are left.
        for row in range(n_rows):
            if at < end and rows[at] == row:
                at += 1
            elif not offer(heap, first + i, row, math.inf):
                break
