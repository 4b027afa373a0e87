"""From an index to the lists that a rule needs, a bounded batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Rows
from vecinos.metrics.dense import DenseMetric
from vecinos.neighbors.poll import Crowds, Lists, Rim
from vecinos.runtime.arrays import Floats, Ints
from vecinos.search.choice import build_index
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW, REMOVED, Skip
from vecinos.search.index import Balls, Index, Neighbours

# Some queries' positions, and their lists.
Batch = tuple[Ints, Lists]


class NearestRows:
    """Finds each query's k nearest rows and, with `include_ties`, all as near as the k-th."""

    def __init__(self, index: Index, k: int, include_ties: bool, threads: int) -> None:
        self._index, self._include_ties, self._threads = index, include_ties, threads
        self.width = k

    def lists(self, queries: Rows, skip: Skip) -> Iterator[Batch]:
        """Each query is in exactly one batch, but batches follow no order."""
        k = self.width
        distances, rows = self._nearest(queries, k + 1 if self._include_ties else k, skip)
        if not self._include_ties:
            yield np.arange(len(rows)), Lists(distances, rows)
            return

        def lists_of(chosen: Ints, rim: Rim | None) -> Batch:
            return chosen, Lists(distances[chosen, :k], rows[chosen, :k], rim)

        overflows = (distances[:, k] == distances[:, k - 1]) & (distances[:, k] < np.inf)
        if not overflows.all():
            yield lists_of(np.flatnonzero(~overflows), None)
        if len(tied := np.flatnonzero(overflows)):
            for served, rim in self.rims(queries[tied], distances[tied, k], skip.of(tied)):
                yield lists_of(tied[served], rim)

    def _nearest(self, queries: Rows, k: int, skip: Skip) -> Neighbours:
        """`Index.nearest`, searching once for identical queries where each search is dear."""
        index, threads = self._index, self._threads
        if isinstance(index.metric, DenseMetric) or len(skip.row_tags):
            return index.nearest(queries, k, threads=threads, skip=skip)
        firsts, pattern_of = _patterns(_contents(queries))
        if len(firsts) == len(pattern_of):
            return index.nearest(queries, k, threads=threads, skip=skip)
        leaves_one_out = len(skip.query_tags) > 0
        found = index.nearest(queries[firsts], k + leaves_one_out, threads=threads)
        lists = Lists(found.distances[pattern_of], found.rows[pattern_of])
        if leaves_one_out:
            lists = without_own_rows(lists, skip.query_tags, index.rows.shape[0])
        return Neighbours(lists.distances[:, :k].copy(), lists.rows[:, :k].copy())

    def rims(self, queries: Rows, radii: Floats, skip: Skip) -> Iterator[tuple[Ints, Rim]]:
        """The rows at exactly each query's radius, sought once for identical queries."""
        firsts, pattern_of = _patterns(zip(_contents(queries), radii.tolist(), strict=True))
        shared_skip = skip
        if len(skip.query_tags):  # a search that serves several queries leaves nobody out
            tags = np.where(np.bincount(pattern_of) > 1, REMOVED, skip.query_tags[firsts])
            shared_skip = skip._replace(query_tags=tags)

        n_rows, radii = self._index.rows.shape[0], radii[firsts]
        found = self._index.within(queries[firsts], radii, threads=self._threads, skip=shared_skip)
        for balls in found:
            ball_of = np.full(len(firsts), -1)
            ball_of[balls.queries] = np.arange(len(balls.queries))
            served = np.flatnonzero(ball_of[pattern_of] >= 0)
            if len(served):
                everyone = Crowds(ball_of[pattern_of[served]], *_surfaces(balls, radii, n_rows))
                yield served, Rim(everyone, left_out(everyone, skip.of(served), n_rows))


def _patterns(keys: Iterable[object]) -> tuple[Ints, Ints]:
    """Where each distinct key first occurs, and which of them each key is."""
    seen: dict[object, int] = {}
    return np.unique([seen.setdefault(key, at) for at, key in enumerate(keys)], return_inverse=True)


def _contents(queries: Rows) -> list[object]:
    """Keys that are equal only for identical queries."""
    if sparse.issparse(queries):
        spans = (slice(start, end) for start, end in pairwise(queries.indptr.tolist()))
        return [(queries.indices[span].tobytes(), queries.data[span].tobytes()) for span in spans]
    if isinstance(queries, np.ndarray):
        return [query.tobytes() for query in queries]
    return list(range(queries.shape[0]))


def _surfaces(balls: Balls, radii: Floats, n_rows: int) -> tuple[Ints, Ints]:
    """The (ball, row) pairs at the full radius, sorted so that their sums have one order."""
    owners = np.repeat(np.arange(len(balls.queries)), balls.counts)
    on_surface = balls.distances == radii[balls.queries][owners]
    return np.divmod(np.sort(owners[on_surface] * n_rows + balls.rows[on_surface]), n_rows)


def left_out(everyone: Crowds, skip: Skip, n_rows: int) -> Crowds:
    """The members of each query's crowd that have its tag. Tags must be below `n_rows`."""
    if not len(skip.query_tags):
        return Crowds(everyone.of_query, everyone.owners[:0], everyone.rows[:0])
    pairs, of_query = np.unique(everyone.of_query * n_rows + skip.query_tags, return_inverse=True)
    tags = skip.row_tags[everyone.rows] if len(skip.row_tags) else everyone.rows
    member_pairs = everyone.owners * n_rows + tags
    owners = np.searchsorted(pairs, member_pairs)
    members = np.flatnonzero(pairs.take(owners, mode="clip") == member_pairs)
    members = members[np.argsort(owners[members], kind="stable")]
    return Crowds(of_query, owners[members], everyone.rows[members])


def without_own_rows(lists: Lists, own_rows: Ints, n_rows: int) -> Lists:
    """Take each training row out of its own list, which is then good for one neighbour fewer."""
    own_slots = lists.rows == own_rows[:, None]
    moves_up = np.logical_or.accumulate(own_slots, axis=1)
    distances, rows = lists.distances.copy(), lists.rows.copy()
    np.copyto(distances[:, :-1], lists.distances[:, 1:], where=moves_up[:, :-1])
    np.copyto(rows[:, :-1], lists.rows[:, 1:], where=moves_up[:, :-1])
    if lists.rim is None:
        distances[moves_up[:, -1], -1], rows[moves_up[:, -1], -1] = np.inf, NO_ROW
        return Lists(distances, rows)
    everyone = lists.rim.everyone
    return Lists(distances, rows, Rim(everyone, left_out(everyone, Skip(own_rows), n_rows)))


class NearestRowsByClass:
    """Finds the k nearest rows of every class, as one list for each query."""

    def __init__(self, corpus: Corpus, labels: Ints, k: int, threads: int) -> None:
        visible = corpus.visible()
        sizes = np.bincount(labels[visible])
        by_class = visible[np.argsort(labels[visible], kind="stable")]
        is_small = sizes[labels[by_class]] <= k
        # Every row of a small class is listed, so one search serves all such classes.
        large = np.split(by_class[~is_small], np.cumsum(sizes[sizes > k])[:-1])
        groups = [*((members, k) for members in large), (by_class[is_small], is_small.sum())]
        rows = corpus.rows
        self._searches = [
            (members, int(count), build_index(corpus.metric, rows[members], corpus.algorithm))
            for members, count in groups
            if len(members)
        ]
        self._threads = threads
        self.width = int(np.minimum(sizes, k).sum())

    def lists(self, queries: Rows, skip: Skip) -> Iterator[Batch]:
        all_distances, all_rows = [], []
        for members, count, index in self._searches:
            own_skip = Skip(
                skip.query_tags, skip.row_tags[members] if len(skip.row_tags) else members
            )
            distances, rows = index.nearest(queries, count, threads=self._threads, skip=own_skip)
            all_distances.append(distances)
            all_rows.append(np.where(rows == NO_ROW, NO_ROW, members.take(rows, mode="clip")))
        distances, rows = np.hstack(all_distances), np.hstack(all_rows)
        order = np.arange(len(rows))[:, None], np.lexsort((rows, distances))
        yield np.arange(len(rows)), Lists(distances[order], rows[order])
