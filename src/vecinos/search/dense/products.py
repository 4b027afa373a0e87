"""A screened search by BLAS's matrix products, which builds nothing and compiles nothing.

It suits a few queries, a process that has not compiled the scan, and very wide rows. Its screen is
the scan's float one, whose bound holds for any order of addition.
"""

import math

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.dense import DenseMetric, Norm
from vecinos.runtime.arrays import Array, Ints, as_stored
from vecinos.runtime.threads import checkpoint, map_chunks, serial_blas
from vecinos.search.bounds.projection import Projection
from vecinos.search.bounds.screen import Screen, thresholds_of
from vecinos.search.bounds.tile import FLOATS
from vecinos.search.heap import NeighborHeap, fill_by_shares, offer_pairs, skipped
from vecinos.search.index import Index

_QUERIES_AT_ONCE = 512
_QUERIES_WORTH_A_THREAD = 128  # each thread that has its own projects every row
_SCORES_AT_ONCE = 1 << 19
_CELLS_AT_ONCE = 1 << 18
_CELLS_WORTH_A_THREAD = 1 << 20
_FEWEST_AT_ONCE = 48  # queries, and rows: fewer leave BLAS waiting for memory
_QUERY_CELLS_AT_ONCE = 1 << 23
_ROWS_BEFORE_VERIFYING = 512
# Beyond it, float32's rounding bound is as large as the differences between distances.
WIDEST_IN_FLOAT32 = 1 << 14
_DOUBLES = FLOATS._replace(code=np.float64, lane=np.float64)


class ProductIndex(Index):
    metric: DenseMetric

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        bound = metric.lower_bound if isinstance(metric, DenseMetric) else None
        return bound is not None and bound.norm == Norm.EUCLIDEAN and not bound.on_directions

    def __init__(self, metric: DenseMetric, rows: Array, algorithm: str = "auto") -> None:
        super().__init__(metric, as_stored(rows), algorithm)

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        rows, queries = self.rows, as_stored(queries)
        tile = FLOATS if rows.shape[1] <= WIDEST_IN_FLOAT32 else _DOUBLES
        sample, everyone = rows[:: max(1, len(rows) // 16)], np.arange(len(queries))
        screen = Screen(Projection.around(self.metric, sample, tile.code), tile)
        most = min(_QUERIES_AT_ONCE, max(_FEWEST_AT_ONCE, _QUERY_CELLS_AT_ONCE // rows.shape[1]))

        def search_rows(share: int, own: NeighborHeap) -> None:
            start, stop = (len(rows) * edge // threads for edge in (share, share + 1))
            self._search(screen, queries, everyone, range(start, stop), own)

        def search_queries(part: slice) -> None:
            self._search(screen, queries, everyone[part], range(len(rows)), heap)

        with serial_blas():
            if len(queries) < min(most, _QUERIES_WORTH_A_THREAD * threads):
                threads = min(threads, math.ceil(rows.size / _CELLS_WORTH_A_THREAD))
                fill_by_shares(search_rows, threads, heap)
            else:
                parts = math.ceil(len(queries) / (most * threads)) * threads
                map_chunks(search_queries, len(queries), math.ceil(len(queries) / parts), threads)

    def _search(
        self, screen: Screen, queries: Array, ids: Ints, rows: range, heap: NeighborHeap
    ) -> None:
        encoded, slots = screen.encode_queries(queries, ids), heap.rows.shape[1]
        exact, negated = self.metric.normalized(queries[ids]), -encoded.words
        waiting: list[Ints] = []

        def shortlist(passed: Array, first_row: int) -> None:
            members, positions = np.divmod(np.flatnonzero(passed), passed.shape[1])
            waiting.append(np.column_stack([members, first_row + positions]))

        def verify() -> Array:
            """Offer the shortlisted pairs, and give the thresholds for the scores still to come."""
            if waiting:
                pairs = np.concatenate(waiting)
                waiting.clear()
                distances = self.metric.paired(exact, self.rows, pairs)
                offer_pairs(heap, ids[pairs[:, 0]], pairs[:, 1].copy(), distances)
            with np.errstate(over="ignore"):
                thresholds = thresholds_of(encoded, heap.limits[ids]) - encoded.bias
                return np.asarray(thresholds[:, None], negated.dtype)

        def scores_of(positions: Ints) -> Array:
            checkpoint()
            points = screen.projection.of(self.rows, positions)
            scores: Array = negated @ points.T
            scores += np.einsum("ij,ij->i", points, points) / 2
            return scores

        at_once = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // screen.projection.width)
        step = min(_SCORES_AT_ONCE // len(ids), max(at_once, _ROWS_BEFORE_VERIFYING))
        thresholds = verify()
        for start in rows[::step]:
            positions = np.arange(start, min(start + step, rows.stop))
            parts = [
                scores_of(positions[at:][:at_once]) for at in range(0, len(positions), at_once)
            ]
            scores = np.hstack(parts) if len(parts) > 1 else parts[0]
            if not heap.gather_all and slots < len(positions) and np.isinf(thresholds).any():
                # Verifying the best scores first gives a threshold for all the others.
                scores[skipped(heap, ids[:, None], positions)] = np.nan
                best = scores <= np.partition(scores, slots - 1)[:, slots - 1, None]
                shortlist(best, start)
                scores[best], thresholds = np.nan, verify()
            shortlist(scores <= thresholds, start)
            if 2 * sum(map(len, waiting)) >= len(ids) * slots:
                thresholds = verify()
        verify()
