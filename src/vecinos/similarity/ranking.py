"""The best new items for many users at once. `likes` is users × items, with dislikes as 0."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.runtime.arrays import Bools, Floats, Ints

_TOTALS_AT_ONCE = 1 << 20


class Ranking(NamedTuple):
    """An entry for each suggestion, by user and then best first."""

    users: Ints  # rows of `likes`
    ranks: Ints  # from 1
    items: Ints
    scores: Floats


def most_voted(likes: Any, votes: Any, n: int, allowed: Bools | None) -> Ranking:
    """Each user's n unrated items with the most votes. Of equal ones, the first comes first."""
    n_rated = np.diff(likes.indptr).astype(np.int64)
    parts = []
    for users in _blocks(np.minimum(n_rated * np.diff(votes.indptr).max(), votes.shape[0])):
        own = likes[users]
        totals = own @ votes
        rated = sparse.csr_array((np.ones(own.nnz), own.indices, own.indptr), own.shape)
        if allowed is not None:
            totals.data *= allowed[totals.indices]
        rows, items, scores = _highest(totals - totals.multiply(rated), n)
        parts.append((users[rows], items, scores))
    users, items, scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(users, kind="stable")
    return Ranking(users[order], _ranks(users[order]), items[order], scores[order])


def _blocks(widths: Ints) -> list[Ints]:
    """Blocks of rows of bounded size, whose widths are within a factor of 2 to pad cheaply."""
    order = np.argsort(widths, kind="stable")
    block = np.cumsum(widths[order]) // _TOTALS_AT_ONCE + np.frexp(widths[order])[1]
    return np.split(order, np.flatnonzero(np.diff(block)) + 1)


def _highest(totals: Any, n: int) -> tuple[Ints, Ints, Floats]:
    """The rows, columns and values of the n highest entries of each row, in order."""
    sizes = np.diff(totals.indptr)
    least = np.zeros(len(sizes))
    if (width := sizes.max(initial=0)) > n:
        padded = np.zeros((len(sizes), width))
        padded[np.arange(width) < sizes[:, None]] = totals.data
        least = np.partition(padded, -n, axis=1)[:, -n]
    entries = np.flatnonzero(totals.data >= np.repeat(least, sizes))
    rows = np.searchsorted(totals.indptr, entries, side="right") - 1
    entries = entries[np.lexsort((totals.indices[entries], -totals.data[entries], rows))]
    kept = _ranks(rows) <= n
    return rows[kept], totals.indices[entries[kept]], totals.data[entries[kept]]


def _ranks(groups: Ints) -> Ints:
    """Each entry's place in its group, from 1. The groups ascend."""
    return np.arange(1, len(groups) + 1) - np.searchsorted(groups, groups)


def most_liked(likes: Any, allowed: Bools | None) -> tuple[Ints, Floats]:
    """The items that anyone likes, the most liked first, and their numbers of likes."""
    counts = np.bincount(likes.indices, likes.data > 0, likes.shape[1]).astype(np.float64)
    if allowed is not None:
        counts *= allowed
    best = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return best, counts[best]
