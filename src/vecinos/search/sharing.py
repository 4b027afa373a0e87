"""Threads over rows, for when queries are too few to share out."""

from collections.abc import Callable

from vecinos.runtime.threads import map_chunks
from vecinos.search.heap import NeighborHeap, absorb, blank_copy


def share_rows(
    fill_share: Callable[[int, NeighborHeap], None], shares: int, heap: NeighborHeap
) -> None:
    """Call `fill_share(share, own_heap)` on a thread for each share, and merge what they find."""
    found = [heap, *(blank_copy(heap) for _ in range(shares - 1))]
    map_chunks(lambda part: fill_share(part.start, found[part.start]), shares, 1, shares)
    for other in found[1:]:
        absorb(heap, other)
