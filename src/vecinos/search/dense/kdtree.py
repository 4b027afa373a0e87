"""The kd-tree, for few dimensions: each query visits only the leaves that it can reach."""

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.runtime.arrays import Array, Ints, aligned_zeros, as_floats, sample_of
from vecinos.runtime.threads import checkpoint, map_chunks
from vecinos.search.bounds.projection import Projection
from vecinos.search.dense.kdtree_kernel import (
    LONGEST_RANKING,
    SHORTLIST_ROOM,
    Leaves,
    Walk,
    search_from,
)
from vecinos.search.dense.partition import by_home, partition
from vecinos.search.dense.verification import Source, new_candidates
from vecinos.search.duplicates import distinct_rows
from vecinos.search.heap import NeighborHeap
from vecinos.search.index import Index

_LARGEST_LEAF = 32
_QUERIES_AT_ONCE = 4096


class TreeIndex(Index):
    metric: DenseMetric

    def __init__(self, metric: DenseMetric, rows: Array, threads: int) -> None:
        rows = as_floats(rows)
        super().__init__(metric, rows)
        self._projection = projection = Projection.around(metric, sample_of(rows, 64), np.float64)
        distinct, next_copy = distinct_rows(rows, metric.formula.weights)
        tree = partition(projection.of_all(rows, threads), distinct, _LARGEST_LEAF, 8, threads)
        self._tree = tree

        size, n_leaves = tree.leaf_size, -(-len(distinct) // tree.leaf_size)
        columns = aligned_zeros((n_leaves, projection.width, size), np.float64)

        def fill(part: slice) -> None:
            positions = np.arange(part.start * size, part.stop * size)
            points = projection.of(rows, tree.order.take(positions, mode="clip"))
            columns[part] = points.reshape(-1, size, projection.width).transpose(0, 2, 1)

        map_chunks(fill, n_leaves, projection.block // size, threads)
        self._leaves = Leaves(int(projection.norm), columns, Source.of(metric, rows, next_copy))

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        queries = as_floats(queries)
        order = np.arange(len(queries))
        if len(queries) > 64:
            order = by_home(self._tree, self._projection, queries, threads)[0]

        leaves = self._leaves._replace(source=self._leaves.source.for_search(heap))
        k = heap.rows.shape[1]
        ranked = 0 if heap.gather_all or k > LONGEST_RANKING else k

        def search(part: slice) -> None:
            walk, done = self._walk(queries, order[part], ranked), 0
            while done < len(walk.ids):
                checkpoint()
                done = search_from(done, self._tree, leaves, walk, heap)

        chunk = min(_QUERIES_AT_ONCE, max(256, -(-len(queries) // threads)))
        map_chunks(search, len(queries), chunk, threads)

    def _walk(self, queries: Array, ids: Ints, ranked: int) -> Walk:
        gathered = as_floats(queries.take(ids, axis=0))
        return Walk(
            ids,
            new_candidates(self.metric.normalized(gathered), ids, SHORTLIST_ROOM),
            *self._projection.of_queries(gathered, np.arange(len(ids))),
            nodes=np.empty(64, np.int64),
            cut_scores=np.empty(64),
            scores=np.empty(self._tree.leaf_size),
            ranking=np.empty(ranked),
            listed_rows=np.empty(SHORTLIST_ROOM, np.int64),
            listed_scores=np.empty(SHORTLIST_ROOM),
        )
