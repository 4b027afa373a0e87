"""`include_ties`: the rows at a query's last distance, however many, summed into a few slots.

Each row has some totals: 1, its sample weight, and so on. These are a sparse matrix, which can be
added up by query and across shards. Identical queries share one search and one sum, and the rows
that one of them must leave out are then taken off again.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Rows
from vecinos.neighbors.neighborhoods import SLOTS_AT_ONCE, Batch, Neighborhoods, overflowing
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.progress import batches
from vecinos.search.heap import NO_TAGS, Skip
from vecinos.search.index import Index

Totals = Any  # a CSR array, with a row for each training row or each query

_BAND_BITS = 12


class TieGroups(NamedTuple):
    """Slots (queries, groups) that each stand for `counts` rows, of these total `weights`."""

    targets: Array
    weights: Floats
    counts: Ints


class ByClass(NamedTuple):
    """A tie group for each class. Its totals are a count and, further right, a weight."""

    classes: Ints  # (classes, outputs): the targets that each code stands for

    def totals(self, codes: Array, weights: Floats) -> Totals:
        columns = codes.astype(np.int64) + np.array([0, len(self.classes)])
        cells = np.column_stack([np.ones(len(weights)), weights])
        entries = cells.ravel(), columns.ravel(), np.arange(0, cells.size + 1, 2)
        return sparse.csr_array(entries, shape=(len(weights), 2 * len(self.classes)))

    def groups(self, totals: Totals) -> TieGroups:
        present = totals[:, : len(self.classes)].sorted_indices()
        present.eliminate_zeros()
        sizes = np.diff(present.indptr)
        filled = np.arange(max(1, sizes.max())) < sizes[:, None]
        (codes, counts), weights = np.zeros((2, *filled.shape), np.int64), np.zeros(filled.shape)
        codes[filled], counts[filled] = present.indices, present.data
        weights[filled] = totals[np.nonzero(filled)[0], len(self.classes) + codes[filled]]
        return TieGroups(self.classes[codes], weights, counts)


class ByMean(NamedTuple):
    """One tie group, at its mean. Its totals are a count, a weight and the weighted targets."""

    total_weight: float  # of the training set; in units near it, no sum leaves the range

    def totals(self, values: Array, weights: Floats) -> Totals:
        weighted = self._scaled(weights)[:, None] * values
        return sparse.csr_array(np.column_stack([np.ones(len(weights)), weights, weighted]))

    def groups(self, totals: Totals) -> TieGroups:
        counts, weights, sums = np.hsplit(totals.toarray(), [1, 2])
        means = sums / self._scaled(np.where(weights, weights, self.total_weight))
        return TieGroups(means[:, None], weights, counts.astype(np.int64))

    def _scaled(self, weights: Floats) -> Floats:
        return np.asarray(np.ldexp(weights, -np.frexp(self.total_weight)[1]))


Grouping = ByClass | ByMean


def with_tie_groups(
    found: Neighborhoods, groups_of: Callable[[Ints], Iterable[tuple[Ints, TieGroups]]]
) -> Iterator[Batch]:
    """From lists of k + 1 rows to lists of k, with tie groups wherever the last two tie.

    `groups_of` takes those queries' positions, and yields batches of positions among them.
    """
    overflows, k = overflowing(found.distances), found.k - 1
    if len(complete := np.flatnonzero(~overflows)):
        yield complete, found.of(complete, k)
    if len(tied := np.flatnonzero(overflows)):
        for served, groups in groups_of(tied):
            yield tied[served], _joined(found.of(tied[served], k), groups)


def _joined(listed: Neighborhoods, groups: TieGroups) -> Neighborhoods:
    distances, last = listed.distances, listed.distances[:, -1:]
    own = np.ones(distances.shape) if listed.sample_weights is None else listed.sample_weights
    return Neighborhoods(
        np.hstack([distances, np.broadcast_to(last, groups.counts.shape)]),
        listed.rows,
        np.hstack([listed.targets, groups.targets]),
        np.hstack([own, groups.weights]),
        np.hstack([distances < last, groups.counts]),
    )


def tie_totals(
    index: Index,
    queries: Rows,
    radii: Floats,
    skip: Skip,
    totals_of: Callable[[Ints], Totals],
    threads: int,
) -> Iterator[tuple[Ints, Totals]]:
    """Batches of queries, each with the summed totals of the rows at exactly its radius."""
    firsts, search_of = distinct(zip(row_keys(queries), radii.tolist(), strict=True))
    n_rows, radii, shared_skip = index.rows.shape[0], radii[firsts], Skip(NO_TAGS, skip.row_tags)
    for balls in index.within(queries[firsts], radii, threads=threads, skip=shared_skip):
        ball_of = np.full(len(firsts), -1)
        ball_of[balls.queries] = np.arange(len(balls.queries))
        served = np.flatnonzero(ball_of[search_of] >= 0)
        owners = np.repeat(np.arange(len(balls.queries)), balls.counts)
        is_tied = balls.distances == radii[balls.queries][owners]
        # Sorted, so that no index alters the order of a sum.
        owners, rows = np.divmod(np.sort(owners[is_tied] * n_rows + balls.rows[is_tied]), n_rows)
        own_balls = ball_of[search_of[served]]

        # A query leaves out the rows with its own (ball, tag). Without a tag, that pair is -1.
        tags = skip.row_tags[rows] if len(skip.row_tags) else rows
        pairs = np.full(len(served), -1)
        if len(skip.query_tags):
            pairs = own_balls * n_rows + skip.query_tags[served]
        pairs, pair_of = np.unique(np.append(pairs, owners * n_rows + tags), return_inverse=True)
        by_ball = summing(owners, len(balls.queries))
        by_pair = summing(pair_of[len(served) :], len(pairs))
        sums = [(by_ball @ band, by_pair @ band) for band in _bands(totals_of(rows))]

        widest = sum(int(np.diff(whole.indptr).max(initial=1)) for whole, _ in sums)
        for part in batches(len(served), 1 + SLOTS_AT_ONCE // widest):
            rests = [whole[own_balls[part]] - own[pair_of[part]] for whole, own in sums]
            yield served[part], sum(rests[1:], rests[0])


def _bands(totals: Totals) -> list[Totals]:
    """Parts that add up to a matrix, each with entries of like magnitude.

    Taking a huge row off a sum would otherwise take the small ones with it.
    """
    bands = (np.frexp(totals.data)[1] + _BAND_BITS // 2) // _BAND_BITS
    layout = totals.indices, totals.indptr
    parts = (np.where(bands == band, totals.data, 0.0) for band in np.union1d(bands, [0]))
    return [sparse.csr_array((part, *layout), shape=totals.shape) for part in parts]


def summing(places: Ints, count: int) -> Any:
    """The matrix that adds row i of another into row `places[i]` of `count` rows."""
    entries = np.ones(len(places)), (places, np.arange(len(places)))
    return sparse.csr_array(entries, shape=(count, len(places)))


def distinct(keys: Iterable[object]) -> tuple[Ints, Ints]:
    """Where each distinct key first occurs, and which of them each key is."""
    seen: dict[object, int] = {}
    return np.unique([seen.setdefault(key, at) for at, key in enumerate(keys)], return_inverse=True)


def row_keys(queries: Rows) -> list[object]:
    """Keys that are equal only for identical queries."""
    if sparse.issparse(queries):
        spans = (slice(start, end) for start, end in pairwise(queries.indptr.tolist()))
        return [(queries.indices[span].tobytes(), queries.data[span].tobytes()) for span in spans]
    if isinstance(queries, np.ndarray):
        return [query.tobytes() for query in queries]
    return list(range(queries.shape[0]))
