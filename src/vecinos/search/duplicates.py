"""Identical rows, indexed once. No bound can tell them apart, so each would be verified."""

import math
from collections import Counter

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Array, Floats, Ints, chunks, read_only, sampled_positions
from vecinos.runtime.jit import inline, kernel
from vecinos.search.heap import REMOVED, NeighborHeap, offer

_SAMPLE = 512
_SAMPLED_COLUMNS = 64  # a false alarm only costs time
_REPEATS_THAT_MATTER = 8
_QUERIES_WORTH_RELINKING = 16
_CELLS_AT_ONCE = 1 << 24


def distinct_rows(rows: Array, weights: Floats) -> tuple[Ints, Ints]:
    """The rows to index, and for each row its next copy or 0. Where copies are few, all rows.

    Columns of weight 0 tell no rows apart.
    """
    counted = np.flatnonzero(weights)
    if not _repeat_often(_sampled_contents(rows, counted)):
        return np.arange(len(rows)), np.empty(0, np.int64)
    return _firsts(_link(rows if len(counted) == len(weights) else rows.take(counted, axis=1)))


def share_of_copies(rows: Array, weights: Floats) -> float:
    """About what share of all pairs of rows are identical."""
    contents = _sampled_contents(rows, np.flatnonzero(weights))
    return sum(count * (count - 1) for count in Counter(contents).values()) / len(contents) ** 2


def _sampled_contents(rows: Array, columns: Ints) -> list[bytes]:
    sample = rows[_sample(len(rows))][:, columns[:: max(1, len(columns) // _SAMPLED_COLUMNS)]]
    return [row.tobytes() for row in sample]


def distinct_sparse_rows(rows: Rows) -> tuple[Ints, Ints]:
    """`distinct_rows` for a canonical CSR matrix."""
    n_rows, starts = rows.shape[0], rows.indptr

    def contents(chosen: Ints) -> list[bytes]:
        spans = map(slice, starts[chosen].tolist(), starts[chosen + 1].tolist())
        return [rows.indices[span].tobytes() + rows.data[span].tobytes() for span in spans]

    if not _repeat_often(contents(_sample(n_rows))):
        return np.arange(n_rows), np.empty(0, np.int64)
    next_copy, latest = np.zeros(n_rows, np.int64), dict[bytes, int]()
    for row, content in enumerate(contents(np.arange(n_rows))):
        if content in latest:
            next_copy[latest[content]] = row
        latest[content] = row
    return _firsts(next_copy)


def _sample(n_rows: int) -> Ints:
    """A random sample of this size shows repeats once rows have about 16 copies, in any order."""
    return sampled_positions(n_rows, max(_SAMPLE, math.isqrt(n_rows)))


def _repeat_often(contents: list[bytes]) -> bool:
    return len(contents) - len(set(contents)) >= _REPEATS_THAT_MATTER


def _firsts(next_copy: Ints) -> tuple[Ints, Ints]:
    is_first = np.ones(len(next_copy), bool)
    is_first[next_copy[next_copy > 0]] = False
    return np.flatnonzero(is_first), next_copy


@inline
def offer_copies(
    heap: NeighborHeap, query: int, row: int, distance: float, next_copy: Ints
) -> None:
    """Offer a row and then its copies, for as long as they can enter."""
    while offer(heap, query, row, distance) and len(next_copy) and next_copy[row]:
        row = next_copy[row]


def past_removed(next_copy: Ints, heap: NeighborHeap) -> Ints:
    """The same links, stepping over removed rows so that not every query has to."""
    if not len(next_copy) or not len(heap.row_tags) or len(heap.limits) < _QUERIES_WORTH_RELINKING:
        return next_copy
    relinked = next_copy.copy()
    _relink(relinked, heap.row_tags[heap.first_row :])
    return relinked


@kernel
def _relink(next_copy: Ints, tags: Ints) -> None:
    for row in range(len(next_copy) - 1, -1, -1):
        if next_copy[row] and tags[next_copy[row]] == REMOVED:
            next_copy[row] = next_copy[next_copy[row]]


def _link(rows: Array) -> Ints:
    bits = read_only(np.ascontiguousarray(rows).view(f"u{min(4, rows.itemsize)}"))
    latest = np.full(1 << (2 * len(bits) - 1).bit_length(), -1)
    next_copy = np.zeros(len(bits), np.int64)
    for part in chunks(len(bits), max(1, _CELLS_AT_ONCE // (bits.shape[1] + 16))):
        _link_through_table(bits, part.start, part.stop, latest, next_copy)
    return next_copy


@kernel
def _link_through_table(bits: Array, start: int, stop: int, latest: Ints, next_copy: Ints) -> None:
    """`latest` is an open-addressed hash table of the last row seen with each content."""
    mask = len(latest) - 1
    for row in range(start, stop):
        mixed = np.uint64(0)
        for word in bits[row]:
            mixed = (mixed ^ word) * np.uint64(0x2545F4914F6CDD1D)
            mixed ^= mixed >> np.uint64(32)
        slot = np.int64(mixed) & mask
        while latest[slot] >= 0 and not _same(bits[latest[slot]], bits[row]):
            slot = (slot + 1) & mask
        if latest[slot] >= 0:
            next_copy[latest[slot]] = row
        latest[slot] = row


@inline
def _same(a: Array, b: Array) -> bool:
    at = 0
    while at < len(a) and a[at] == b[at]:
        at += 1
    return at == len(a)
