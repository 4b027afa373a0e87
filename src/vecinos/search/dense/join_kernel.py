"""The self-join's kernel: score a pair of rows once, and shortlist each for the other.

Everything here is indexed by a row's position in the tree, and no distance is measured in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.search.bounds.candidates import Listing, TileQueries, screen_panels
from vecinos.search.bounds.projection import RadiusBound, projected_radius
from vecinos.search.bounds.refinement import squared_distance
from vecinos.search.bounds.screen import EncodedQueries, PackedRows, threshold_of
from vecinos.search.bounds.tile import GROUP, TILE_PAIRS, Panels
from vecinos.search.dense.partition import Partition, measure_to_box, span_of

EMPTY = np.iinfo(np.int64).max
POSITION_BITS = 32
_HIGHEST_SCORE = (EMPTY >> POSITION_BITS) - 1
_CANDIDATES_AT_ONCE = 32
CANDIDATE_ROOM = _CANDIDATES_AT_ONCE + TILE_PAIRS
_EUCLIDEAN = int(Norm.EUCLIDEAN)


class JoinLists(NamedTuple):
    """For each row, the best-scoring rows of all those within its limit.

    A limit is a guess at the k-th distance, or a radius. It only ever falls.
    """

    entries: Ints  # (rows, slots), ascending: a fine score, above the bits of a position
    k: int  # 0 under a radius, where a row whose list overflows gives up
    limits: Floats
    fine: EncodedQueries
    fine_error: float
    headroom: float  # the factor by which a guess allows for rounding


class Thresholds(NamedTuple):
    """Each row's limit as each of the three tests takes it, and the means to work them out."""

    quick: Array
    fine: Ints
    box: Array
    encoded: EncodedQueries
    quick_error: float
    box_bound: RadiusBound


class Workspace(NamedTuple):
    """One thread's room."""

    active: Ints  # (2, leaf size): for each of two leaves, the rows that reach the other's box
    differences: Array
    listing: Listing
    nothing: Array  # thresholds of 0, for a leaf


@kernel
def set_thresholds(lists: JoinLists, thresholds: Thresholds) -> None:
    for row in range(len(lists.limits)):
        _set_limit(lists, thresholds, row, lists.limits[row])


@subroutine
def _set_limit(lists: JoinLists, thresholds: Thresholds, row: int, limit: float) -> None:
    lists.limits[row] = limit
    thresholds.quick[row] = threshold_of(thresholds.encoded, row, limit, thresholds.quick_error)
    thresholds.fine[row] = threshold_of(lists.fine, row, limit, lists.fine_error)
    radius = projected_radius(thresholds.box_bound, row, limit)
    thresholds.box[row] = radius * radius


@kernel
def join_leaves(
    tree: Partition,
    points: Array,
    packed: PackedRows,
    lists: JoinLists,
    thresholds: Thresholds,
    work: Workspace,
    pairs: Ints,
    most: int,
) -> tuple[int, int, int]:
    """Join some pairs of leaves, or as many as it takes to score `most` pairs of rows.

    `points` is (leaves, axes, leaf size). Returns the pairs of leaves that are done, the pairs of
    rows scored, and those refined.
    """
    scored = refined = 0
    for at in range(len(pairs)):
        leaves = pairs[at]
        spans = span_of(tree, tree.n_leaves + leaves[0]), span_of(tree, tree.n_leaves + leaves[1])
        if scored > most:
            return at, scored, refined
        if not _may_meet(tree, thresholds.box, leaves[0], leaves[1]):
            continue
        counts = (
            _reaching(tree, points, thresholds.box, leaves[0], leaves[1], work, 0),
            _reaching(tree, points, thresholds.box, leaves[1], leaves[0], work, 1),
        )
        # Where few rows reach the other leaf, two one-way passes score fewer pairs than one of all.
        sizes = spans[0][1] - spans[0][0], spans[1][1] - spans[1][0]
        both_ways = counts[0] * sizes[1] + counts[1] * sizes[0] >= sizes[0] * sizes[1]
        if both_ways:
            counts = sizes[0], 0
            for i in range(sizes[0]):
                work.active[0, i] = spans[0][0] + i
        for side in range(2):
            start, stop = span = spans[1 - side]
            active = work.active[side, : counts[side]]
            of_rows = thresholds.quick[start:] if both_ways else work.nothing
            scored += len(active) * (stop - start)
            refined += _scan(packed.panels, lists, thresholds, work, active, span, of_rows)
    return len(pairs), scored, refined


@inline
def _may_meet(tree: Partition, limits: Array, leaf: int, other: int) -> bool:
    """Whether two leaves' boxes are within some row's limit of each other."""
    a, b, size = tree.n_leaves + leaf, tree.n_leaves + other, tree.leaf_size
    square, within = np.float32(0), 0
    for axis in range(tree.low.shape[1]):
        below, above = (
            tree.low[a, axis] - tree.high[b, axis],
            tree.low[b, axis] - tree.high[a, axis],
        )
        gap = max(max(below, above), np.float32(0))
        square += gap * gap
    ours, theirs = limits[leaf * size :], limits[other * size :]
    for at in range(size):
        within |= (square <= ours[at]) | (square <= theirs[at])
    return within != 0


@subroutine
def _reaching(
    tree: Partition, points: Array, limits: Array, leaf: int, other: int, work: Workspace, side: int
) -> int:
    """List the rows of a leaf that may have a neighbour in another's box, and count them."""
    node, (start, stop) = tree.n_leaves + other, span_of(tree, tree.n_leaves + leaf)
    measure_to_box(tree.low[node], tree.high[node], points[leaf], _EUCLIDEAN, work.differences)
    count = 0
    for row in range(start, stop):
        work.active[side, count] = row
        count += work.differences[row - start] <= limits[row]
    return count


@inline
def _scan(
    panels: Panels,
    lists: JoinLists,
    thresholds: Thresholds,
    work: Workspace,
    active: Ints,
    span: tuple[int, int],
    of_rows: Array,
) -> int:
    """Score the active rows against a leaf, and count the candidates."""
    queries = TileQueries(thresholds.encoded.words, thresholds.encoded.bias, thresholds.quick)
    (start, stop), listing = span, work.listing
    found = refined = 0
    for at in range(0, len(active), GROUP):
        members = active[at : at + GROUP]
        # Within one leaf, a row meets those before it when they are the queries.
        row = start + ((members[0] - start) & -64) * (start <= members[0] < stop)
        while row < stop:
            row, found = screen_panels(
                panels, queries, members, row, stop, listing, found, None, of_rows[row - start :]
            )
            if found >= _CANDIDATES_AT_ONCE or (row >= stop and at + GROUP >= len(active)):
                _refine(lists, thresholds, listing.pairs[:found])
                refined, found = refined + found, 0
    return refined


@subroutine
def _refine(lists: JoinLists, thresholds: Thresholds, candidates: Ints) -> None:
    """Score the candidates on all columns, and shortlist each of a pair for the other."""
    codes, limits = lists.fine.words, thresholds.fine
    for at in range(len(candidates)):
        a, b = candidates[at, 0], candidates[at, 1]
        score = min(squared_distance(codes[a], codes[b]), _HIGHEST_SCORE)
        if score <= limits[a]:
            _shortlist(lists, thresholds, a, score << POSITION_BITS | b)
        if score <= limits[b]:
            _shortlist(lists, thresholds, b, score << POSITION_BITS | a)


@subroutine
def _shortlist(lists: JoinLists, thresholds: Thresholds, row: int, entry: int) -> None:
    entries, k = lists.entries[row], lists.k
    place = repeats = 0
    for other in entries:
        place, repeats = place + (other < entry), repeats + (other == entry)
    if repeats or place == len(entries):
        return
    for at in range(len(entries) - 1, place, -1):
        entries[at] = entries[at - 1]
    entries[place] = entry
    if place < k and entries[k - 1] != EMPTY:
        bound = lists.fine.bound
        length = (math.sqrt(entries[k - 1] >> POSITION_BITS) + 3) * lists.headroom / bound.gain
        guess = length * length if bound.from_square else length
        _set_limit(lists, thresholds, row, min(guess, lists.limits[row]))
    elif not k and entries[-1] != EMPTY:
        _set_limit(lists, thresholds, row, 0.0)


@inline
def is_complete(lists: JoinLists, row: int, distance: float) -> bool:
    """Whether a row's shortlist holds every row within a distance of it."""
    threshold = threshold_of(lists.fine, row, distance, lists.fine_error)
    highest = lists.entries[row, -1] >> POSITION_BITS
    return bool(distance <= lists.limits[row] and threshold < highest)
