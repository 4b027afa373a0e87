"""The kd-tree's kernel: walk the tree for one query at a time, and verify candidates in float64.

Measuring and ranking every row that briefly looks good is what makes a tree slow. So a first walk
only shortlists rows by their scores, without a branch, and those alone are verified. That is a
guess, and it is checked: if the final limit reaches past the shortlist's threshold, a second walk
offers the rows in between.
"""

import math
from typing import NamedTuple

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.simd import (
    at_most,
    eight,
    larger,
    load_eight,
    lowest_bit,
    prefetch,
    store,
    without_lowest_bit,
)
from vecinos.search.bounds.projection import RadiusBound, projected_radius
from vecinos.search.dense.partition import Partition
from vecinos.search.dense.verification import CandidatePairs, Source, verify
from vecinos.search.heap import NeighborHeap, is_skipped

SHORTLIST_ROOM = 512
LONGEST_RANKING = 64
_LEAVES_PER_CALL = 1 << 17
_HEADROOM = 1 + 1e-4  # so that rounding, or an arc's excess over its chord, seldom fails the check
_NOTHING = -1.0  # a threshold below every score


class Leaves(NamedTuple):
    """The rows in their leaves: projected in float64 to screen, and as given to verify."""

    norm: int
    columns: Floats  # (leaves, axes, leaf_size)
    source: Source


class Walk(NamedTuple):
    """A batch of queries and its working space."""

    ids: Ints
    candidates: CandidatePairs
    points: Floats
    bound: RadiusBound
    nodes: Ints  # a stack of far children,
    cut_scores: Floats  # and the least score beyond the cut that hides each
    scores: Floats  # of one leaf
    ranking: Floats  # the k lowest scores so far, ascending; empty where there is no first walk
    listed_rows: Ints
    listed_scores: Floats


@kernel
def search_from(first: int, tree: Partition, leaves: Leaves, walk: Walk, heap: NeighborHeap) -> int:
    """Answer queries until it is time to listen for Ctrl-C, and return the next one."""
    visited, slots, guess = 0, heap.rows.shape[1], math.inf
    for query in range(first, len(walk.ids)):
        if visited > _LEAVES_PER_CALL:
            return query
        soon = walk.ids[min(query + 2, len(walk.ids) - 1)]
        prefetch(heap.limits, soon)
        for slot in (0, slots // 2, slots - 1):
            prefetch(heap.rows, soon * slots + slot)
            prefetch(heap.distances, soon * slots + slot)

        covered = _NOTHING
        for shortlisting in (len(walk.ranking) > 0, False):
            threshold = _threshold(query, leaves.norm, walk, heap)
            if covered < threshold:
                threshold = min(threshold, guess) if shortlisting else threshold
                covered, count = _walk(
                    query, covered, threshold, shortlisting, tree, leaves, walk, heap
                )
                visited += count
        guess = covered * (1 + 2 / math.sqrt(slots))  # the next query lies close by
    return len(walk.ids)


@inline
def _threshold(query: int, norm: int, walk: Walk, heap: NeighborHeap) -> float:
    """The highest score that a row within the query's limit can have."""
    return _score_at(projected_radius(walk.bound, query, heap.limits[walk.ids[query]]), norm)


@inline
def _score_at(length: float, norm: int) -> float:
    return length * length if norm == Norm.EUCLIDEAN else abs(length)


@inline
def _walk(
    query: int,
    covered: float,
    threshold: float,
    shortlisting: bool,
    tree: Partition,
    leaves: Leaves,
    walk: Walk,
    heap: NeighborHeap,
) -> tuple[float, int]:
    """Offer the rows that score from `covered` to a threshold. Returns it, and leaves seen."""
    point, norm, place = walk.points[query], leaves.norm, walk.ids[query]
    underflow = _score_at(walk.bound.slack[query] * 1e6, norm)
    for at in range(len(walk.ranking)):
        walk.ranking[at] = math.inf
    walk.nodes[0], walk.cut_scores[0] = 1, 0.0
    size, listed, visited = 1, 0, 0
    while size:
        size -= 1
        node = walk.nodes[size]
        if _box_score(tree.low[node], tree.high[node], point, norm) > threshold:
            continue
        while node < tree.n_leaves:
            difference = point[tree.axis[node]] - tree.cut[node]
            node = 2 * node + (difference > 0)
            walk.nodes[size], walk.cut_scores[size] = node ^ 1, _score_at(difference, norm)
            size += walk.cut_scores[size] <= threshold
        leaf = node - tree.n_leaves
        if leaf >= len(leaves.columns):
            continue
        visited += 1

        order = tree.order[leaf * tree.leaf_size : (leaf + 1) * tree.leaf_size]
        mask = _score_leaf(leaves.columns[leaf], point, norm, threshold, walk.scores)
        mask &= (1 << len(order)) - 1
        while mask:
            row, score = order[lowest_bit(mask)], walk.scores[lowest_bit(mask)]
            mask = without_lowest_bit(mask)
            walk.listed_rows[listed], walk.listed_scores[listed] = row, score
            listed += score > covered
            prefetch(leaves.source.stored.rows, row * leaves.source.stored.rows.shape[1])
            if shortlisting and not is_skipped(heap, place, row):
                _rank(walk.ranking, score)
        if not shortlisting:
            _verify(query, listed, threshold, leaves, walk, heap)
            threshold, listed = _threshold(query, norm, walk, heap), 0
        elif listed > SHORTLIST_ROOM - tree.leaf_size:  # ties, or rows that are left out
            return _NOTHING, visited
        else:
            threshold = min(threshold, walk.ranking[-1] * _HEADROOM + underflow)
        if visited == 1:
            size = _keep_at_most(walk.nodes, walk.cut_scores, size, threshold)
    _verify(query, listed, threshold, leaves, walk, heap)
    return threshold, visited


@inline
def _box_score(low: Floats, high: Floats, point: Floats, norm: int) -> float:
    total = 0.0
    for axis in range(len(point)):
        below, above = low[axis] - point[axis], point[axis] - high[axis]
        difference = below if below > above else above
        difference = difference if difference > 0 else 0.0
        if norm == Norm.EUCLIDEAN:
            total += difference * difference
        else:
            total = total + difference if norm == Norm.MANHATTAN else max(total, difference)
    return total


@inline
def _score_leaf(columns: Floats, point: Floats, norm: int, threshold: float, out: Floats) -> int:
    """Score a leaf's rows, and return a bit for each that does not exceed the threshold."""
    mask, size = 0, columns.shape[1]
    for at in range(0, size, 8):
        scores = eight(0.0)
        for axis in range(len(point)):
            differences = load_eight(columns, axis * size + at) - eight(point[axis])
            if norm == Norm.EUCLIDEAN:
                scores = scores + differences * differences
            elif norm == Norm.MANHATTAN:
                scores = scores + abs(differences)
            else:
                scores = larger(scores, abs(differences))
        store(out, at, scores)
        mask |= at_most(scores, eight(threshold)) << at
    return mask


@inline
def _rank(ranking: Floats, score: float) -> None:
    """Insert a score into an ascending list, whose last one drops out."""
    before = score
    for at in range(len(ranking)):
        old = ranking[at]
        ranking[at] = old if old < before else before
        before = old if old > score else score


@inline
def _keep_at_most(items: Ints, scores: Floats, count: int, threshold: float) -> int:
    """Close a list up over the items that score above the threshold, and count those left."""
    kept = 0
    for at in range(count):
        items[kept], scores[kept] = items[at], scores[at]
        kept += scores[at] <= threshold
    return kept


@inline
def _verify(
    query: int, listed: int, threshold: float, leaves: Leaves, walk: Walk, heap: NeighborHeap
) -> None:
    pairs, kept = walk.candidates.pairs, 0
    for at in range(listed):
        pairs[kept, 0], pairs[kept, 1] = query, walk.listed_rows[at]
        kept += walk.listed_scores[at] <= threshold
    verify(leaves.source, walk.candidates, kept, heap)
