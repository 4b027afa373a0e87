"""The index that measures every pair, block by block. It serves any metric."""

import math

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import writable
from vecinos.runtime.threads import checkpoint, map_chunks
from vecinos.search.heap import NeighborHeap, fill_by_shares, offer_block
from vecinos.search.index import Index

_QUERIES_AT_ONCE = 128
_QUERIES_WORTH_A_THREAD = 4  # each thread that has its own converts every row
_PAIRS_AT_ONCE = 1 << 16
_CELLS_AT_ONCE = 1 << 18  # of a dense block of rows


class ExhaustiveIndex(Index):
    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        n_queries, n_rows = queries.shape[0], self.rows.shape[0]
        if n_queries * n_rows <= _PAIRS_AT_ONCE:
            threads = 1
        if threads > 1 and n_queries < _QUERIES_WORTH_A_THREAD * threads:
            share = math.ceil(n_rows / threads)

            def fill_share(part: int, own: NeighborHeap) -> None:
                rows = range(n_rows)[part * share : (part + 1) * share]
                self._measure(queries, slice(0, n_queries), rows, own)

            fill_by_shares(fill_share, threads, heap)
            return

        def fill_part(part: slice) -> None:
            self._measure(queries, part, range(n_rows), heap)

        step = min(_QUERIES_AT_ONCE, math.ceil(n_queries / threads))
        map_chunks(fill_part, n_queries, step, threads)

    def _block(self, queries: Rows, n_rows: int) -> Rows:
        """Some queries, after any work that they need once and not for every block of rows."""
        return queries

    def _measure(self, queries: Rows, part: slice, rows: range, heap: NeighborHeap) -> None:
        block = self._block(queries[part], len(rows))
        step = _PAIRS_AT_ONCE // block.shape[0]
        if isinstance(self.rows, np.ndarray):
            step = min(step, max(16, _CELLS_AT_ONCE // self.rows.shape[1]))
        for start in rows[::step]:
            checkpoint()
            distances = self.metric.pairwise(block, self.rows[start : min(start + step, rows.stop)])
            offer_block(heap, part.start, start, writable(distances, np.float64))
