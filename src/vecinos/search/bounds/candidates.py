"""The one loop around the tile: it lists the pairs that pass, for the scan, the join and bits."""

from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array, Ints, read_only
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.llvm import each
from vecinos.runtime.simd import (
    any_at_most,
    at_most,
    larger,
    load_panel,
    lowest_bit,
    prefetch_row,
    smallest,
    without_lowest_bit,
)
from vecinos.search.bounds.tile import (
    GROUP,
    PLACES,
    TILE_PAIRS,
    Panels,
    group_of,
    score_panel,
    spread,
    store_scores,
)

_NO_ROWS = np.empty((0, 0), np.int8)


class TileQueries(NamedTuple):
    words: Array
    bias: Array
    thresholds: Array


class Listing(NamedTuple):
    """Room for the pairs that pass. Either their scores are kept, or their rows are prefetched."""

    pairs: Ints  # (room, 2): a query and a row
    scores: Array  # (room,), or empty
    tile: Array  # (GROUP, 64): the scores of one tile
    prefetched: Array  # the bytes of each row that a candidate needs first


def new_listing(pairs: Ints, lane: Any, prefetched: Array | None) -> Listing:
    """`pairs` has room for the candidates wanted at once, and for `TILE_PAIRS` more."""
    scores = np.empty(len(pairs) if prefetched is None else 0, lane)
    rows = _NO_ROWS if prefetched is None else prefetched.view(np.int8)
    return Listing(pairs, scores, np.empty((GROUP, 64), lane), read_only(rows))


@subroutine
def screen_panels(
    panels: Panels,
    queries: TileQueries,
    members: Ints,
    start: int,
    stop: int,
    listing: Listing,
    found: int,
    order: Ints | None,
    row_thresholds: Array | None,
) -> tuple[int, int]:
    """Score a group against the panels from `start`, and list what passes, until enough have.

    A row is listed by its position, or as `order[position]`. With `row_thresholds`, which begin at
    `start`, a pair also passes under its row's. Numba compiles neither where it is None. Returns
    the next position, and the length of the list, which was `found`.
    """
    group, row = group_of(members, 0), start
    bias, limits = spread(panels, queries.bias, group), spread(panels, queries.thresholds, group)
    while row < stop and found < len(listing.pairs) - TILE_PAIRS:
        scores = score_panel(panels, row, queries.words, bias, group)
        passes, highest = any_at_most(scores, limits), limits
        if row_thresholds is not None:
            theirs = load_panel(row_thresholds, row - start)
            passes |= at_most(smallest(scores), theirs) != 0
            highest = each(larger, limits, theirs)
        if passes:
            masks = each(at_most, scores, highest)
            if len(listing.scores):
                store_scores(listing.tile, PLACES, 0, scores)
            found = _list_pairs(masks, members, row, stop, listing, found, order)
        row += panels.words.shape[2]
    return row, found


@inline
def _list_pairs(
    masks: tuple[int, ...],
    members: Ints,
    start: int,
    stop: int,
    listing: Listing,
    found: int,
    order: Ints | None,
) -> int:
    pending = 0
    for member in range(GROUP):
        pending |= (masks[member] != 0) << member
    pending &= (1 << len(members)) - 1
    while pending:
        member = lowest_bit(pending)
        mask, pending = masks[member], without_lowest_bit(pending)
        while mask and start + lowest_bit(mask) < stop:
            row = start + lowest_bit(mask)
            if order is not None:
                row = order[row]
            listing.pairs[found, 0], listing.pairs[found, 1] = members[member], row
            if len(listing.scores):
                listing.scores[found] = listing.tile[member, lowest_bit(mask)]
            else:
                prefetch_row(listing.prefetched, row)
            mask, found = without_lowest_bit(mask), found + 1
    return found
