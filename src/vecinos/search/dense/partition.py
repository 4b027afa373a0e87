"""Rows sorted into the equal leaves of a balanced tree, with a box around every node.

The tree is implicit: the root is node 1, and node i has children 2i and 2i + 1. With 4 leaves,
nodes 4 to 7 are leaves 0 to 3, and leaf j holds positions j × leaf_size onwards. The last leaves
may be short or empty.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.threads import map_chunks, map_items
from vecinos.runtime.tiers import tiered
from vecinos.search.bounds.projection import Projection

_ROWS_IN_CACHE = 1 << 14  # a subtree this small is finished in one go
_SPREAD_SAMPLE = 32


class Partition(NamedTuple):
    order: Ints  # the row at each position
    leaf_size: int
    n_leaves: int
    axis: Ints  # for each inner node: rows up to `cut` on this axis are in its first child
    cut: Array
    low: Array  # (nodes, axes)
    high: Array


def partition(points: Array, order: Ints, largest_leaf: int, unit: int, threads: int) -> Partition:
    """Split `points[order]` at the median of their widest axis, by rearranging `order`.

    Leaves hold a multiple of `unit`.
    """
    count, width = len(order), points.shape[1]
    depth = max(0, math.ceil(math.log2(count / largest_leaf)))
    n_leaves = 1 << depth
    leaf_size = math.ceil(count / (n_leaves * unit)) * unit
    low = np.full((2 * n_leaves, width), np.inf, points.dtype)
    axis, cut = np.zeros(n_leaves, np.int64), np.full(n_leaves, np.inf, points.dtype)
    tree = Partition(order, leaf_size, n_leaves, axis, cut, low, -low)
    if not width:
        return tree

    keys = np.empty(count, points.dtype)
    for level in range(depth + 1):
        first = 1 << level
        finish = level == depth or count >> level <= _ROWS_IN_CACHE
        map_items(partial(_grow, tree, points, keys, finish), range(first, 2 * first), threads)
        if finish:
            break
    for level in reversed(range(depth)):
        nodes, children = slice(1 << level, 2 << level), slice(2 << level, 4 << level)
        tree.low[nodes] = np.minimum(tree.low[children][::2], tree.low[children][1::2])
        tree.high[nodes] = np.maximum(tree.high[children][::2], tree.high[children][1::2])
    return tree


def by_home(
    tree: Partition, projection: Projection, queries: Array, threads: int
) -> tuple[Ints, Ints]:
    """The queries sorted by the leaf that each falls in, and those leaves, as nodes.

    Consecutive queries then meet the same rows, which stay in the cache.
    """
    homes = np.empty(len(queries), np.int64)

    def locate(part: slice) -> None:
        _descend(tree, projection.of(queries, np.arange(part.start, part.stop)), homes[part])

    map_chunks(locate, len(queries), projection.block, threads)
    coarse = (homes - tree.n_leaves) >> max(0, tree.n_leaves.bit_length() - 17)
    order = np.argsort(coarse.astype(np.uint16), kind="stable")  # a radix sort, for 16 bits
    return order, homes[order]


@inline
def span_of(tree: Partition, node: int) -> tuple[int, int]:
    """The positions under a node."""
    first, last = node, node + 1
    while first < tree.n_leaves:
        first, last = 2 * first, 2 * last
    count = len(tree.order)
    start, stop = (first - tree.n_leaves) * tree.leaf_size, (last - tree.n_leaves) * tree.leaf_size
    return min(start, count), min(stop, count)


@inline
def measure_to_box(low: Array, high: Array, points: Array, norm: int, differences: Array) -> None:
    """Each point's distance to a box; squared, in the Euclidean norm."""
    for query in range(len(differences)):
        differences[query] = 0
    for axis in range(len(points)):
        least, most, values = low[axis], high[axis], points[axis]
        for query in range(len(differences)):
            below, above = least - values[query], values[query] - most
            difference = below if below > above else above
            difference = difference if difference > 0 else np.float32(0)
            if norm == Norm.EUCLIDEAN:
                differences[query] += difference * difference
            elif norm == Norm.MANHATTAN:
                differences[query] += difference
            else:
                differences[query] = (
                    difference if difference > differences[query] else differences[query]
                )


def _descend_in_numpy(tree: Partition, points: Array, homes: Ints) -> None:
    homes[:] = 1
    for _ in range(tree.n_leaves.bit_length() - 1):
        homes += homes + (points[np.arange(len(homes)), tree.axis[homes]] > tree.cut[homes])


@tiered(0.2, lambda tree, points, homes: 2e-4 + 2e-7 * len(homes), _descend_in_numpy)
def _descend(tree: Partition, points: Array, homes: Ints) -> None:
    # Level by level, so that the descents of many points overlap.
    for i in range(len(points)):
        homes[i] = 1
    level = 1
    while level < tree.n_leaves:
        for i in range(len(points)):
            node = homes[i]
            homes[i] = 2 * node + (points[i, tree.axis[node]] > tree.cut[node])
        level *= 2


def _grow_in_numpy(tree: Partition, points: Array, keys: Array, finish: bool, node: int) -> None:
    start, stop = span_of(tree, node)
    rows = tree.order[start:stop]
    if node >= tree.n_leaves:
        tree.low[node] = points[rows].min(axis=0, initial=np.inf)
        tree.high[node] = points[rows].max(axis=0, initial=-np.inf)
        return
    if (rank := span_of(tree, 2 * node)[1] - start) < len(rows):
        axis = points[rows[:: 1 + len(rows) // _SPREAD_SAMPLE]].var(axis=0).argmax()
        rows[:] = rows[points[rows, axis].argpartition(rank)]
        tree.axis[node], tree.cut[node] = axis, points[rows[rank], axis]
    for child in (2 * node, 2 * node + 1) if finish else ():
        _grow_in_numpy(tree, points, keys, finish, child)


def _seconds_to_grow(tree: Partition, points: Array, keys: Array, finish: bool, root: int) -> float:
    leaves = tree.n_leaves >> (root.bit_length() - 1)
    return leaves * (3e-8 * tree.leaf_size + finish * (1e-4 + 2e-7 * tree.leaf_size))


@tiered(1.0, _seconds_to_grow, _grow_in_numpy)
def _grow(tree: Partition, points: Array, keys: Array, finish: bool, root: int) -> None:
    """Split one node or, to `finish`, all the way down, and then draw the leaves' boxes."""
    first, count = root, 1
    while first < tree.n_leaves:
        for node in range(first, first + count):
            _split(tree, points, keys, node)
        if not finish:
            return
        first, count = 2 * first, 2 * count
    for leaf in range(first, first + count):
        start, stop = span_of(tree, leaf)
        low, high = tree.low[leaf], tree.high[leaf]
        for row in tree.order[start:stop]:
            for axis in range(len(low)):
                low[axis] = min(low[axis], points[row, axis])
                high[axis] = max(high[axis], points[row, axis])


@inline
def _split(tree: Partition, points: Array, keys: Array, node: int) -> None:
    start, stop = span_of(tree, node)
    middle = span_of(tree, 2 * node)[1]
    if middle == stop:
        return
    rows, own_keys = tree.order[start:stop], keys[start:stop]
    axis = _widest_axis(points, rows)
    for at in range(len(rows)):
        own_keys[at] = points[rows[at], axis]
    select(own_keys, rows, middle - start)
    tree.axis[node], tree.cut[node] = axis, keys[middle]


@inline
def _widest_axis(points: Array, rows: Ints) -> int:
    step = max(3, len(rows) // _SPREAD_SAMPLE)
    widest, most = 0, -1.0
    for axis in range(points.shape[1]):
        total = squares = count = 0.0
        for at in range(0, len(rows), step):
            offset = points[rows[at], axis] - points[rows[-1], axis]
            total, squares, count = total + offset, squares + offset * offset, count + 1
        spread = squares - total * total / (count + 1)
        if spread > most:
            widest, most = axis, spread
    return widest


@subroutine
def select(keys: Array, rows: Ints, rank: int) -> None:
    """Quickselect: put the key of this rank in its place, with none larger before it."""
    low, high, draw = 0, len(keys), len(keys)
    while high - low > 1:
        # Pseudo-random pivots make sorted input as quick as any other.
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        size = high - low
        first = (draw * size) >> 31
        a, b, c = keys[low + first], keys[low + (first >> 1)], keys[low + ((first + size) >> 1)]
        pivot = max(min(a, b), min(max(a, b), c))
        edge = low + _move_forward(keys[low:high], rows[low:high], pivot, False)
        if edge == low:  # the pivot is the smallest key: set aside all its copies
            edge += _move_forward(keys[low:high], rows[low:high], pivot, True)
            if rank < edge:
                return
        if rank < edge:
            high = edge
        else:
            low = edge


@inline
def _move_forward(keys: Array, rows: Ints, pivot: float, equal_too: bool) -> int:
    """Move the keys below the pivot to the front and count them, without a branch."""
    count = np.uint64(0)
    for at in range(len(keys)):
        key, row = keys[at], rows[at]
        keys[at], rows[at] = keys[count], rows[count]
        keys[count], rows[count] = key, row
        count += np.uint64(key <= pivot if equal_too else key < pivot)
    return int(np.int64(count))
