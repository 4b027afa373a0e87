"""Groups of copies and near-copies, found without listing the pairs within a large group."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from vecinos.encoding.containers import Table, as_table, take_rows
from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.fitting import Distance
from vecinos.metrics.mixed import ColumnwiseMetric
from vecinos.neighbors.tie_groups import distinct, row_keys
from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import thread_count
from vecinos.search.choice import build_index
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW, Skip
from vecinos.search.radius import check_radius

_LARGE_BALL = 8  # times the root of the number of rows: its pairs cost more than a search of all
_SMALL_BALL = 64  # rows, whose pairs cost less than any search


def find_duplicates(
    X: Any,
    *,
    radius: float = 0,
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    categorical_features: Any = None,
    feature_weights: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Ints:
    """For each row of X, the number of its group of duplicates, or -1 if it has none.

    Two rows are linked if they are identical or within `radius` of each other, and a group is all
    the rows that a chain of links joins. Groups count from 0, in the order of their first rows.
    For the other arguments, see `NearestNeighbors`.

    Examples
    --------
    >>> from vecinos import find_duplicates
    >>> find_duplicates([[5], [1], [5], [9], [2]])
    array([ 0, -1,  0, -1, -1])
    >>> find_duplicates([[5], [1], [5], [9], [2]], radius=1)
    array([ 0,  1,  0, -1,  1])
    """
    table, limit, threads = as_table(X), check_radius(radius, None).item(), thread_count(n_jobs)
    fitted = Distance(metric, p, metric_params, categorical_features, feature_weights).fit(table)
    if fitted.may_be_negative and not callable(metric):
        raise InputError(f"Under metric={metric!r} copies are not at distance 0. Use 'cosine'.")
    rows = fitted.prepare(table)
    firsts, copy_of = _distinct(rows)
    groups = _Groups(len(firsts))
    if limit == 0 and isinstance(fitted, ColumnwiseMetric):
        _link_agreeing(groups, fitted, rows[firsts], threads)
    elif limit > 0 or not fitted.separates_rows:
        _link_near(groups, _corpus(table, firsts, fitted), limit, threads, verbose)
    _, group_of = distinct(groups.labels[copy_of].tolist())
    is_shared = np.bincount(group_of) > 1
    return np.where(is_shared, is_shared.cumsum() - 1, -1)[group_of]


def _distinct(rows: Rows) -> tuple[Ints, Ints]:
    return distinct(row_keys(rows + 0.0 if isinstance(rows, np.ndarray) else rows))  # -0.0 is 0.0


def _corpus(table: Table, rows: Ints, metric: Metric) -> Corpus:
    part = table if len(rows) == table.shape[0] else take_rows(table, rows)
    return Corpus(part, None, Distance(metric))


class _Groups:
    """A label for each row, which it shares with all that the links so far join it to."""

    def __init__(self, n_rows: int) -> None:
        self.labels = np.arange(n_rows)

    def link(self, first: Ints, second: Ints) -> None:
        first, second, n_rows = self.labels[first], self.labels[second], len(self.labels)
        if (is_new := first != second).any():
            links = is_new[is_new], (first[is_new], second[is_new])
            graph = sparse.coo_array(links, (n_rows, n_rows))
            self.labels = connected_components(graph, directed=False)[1][self.labels]


def _link_agreeing(groups: _Groups, metric: ColumnwiseMetric, rows: Rows, threads: int) -> None:
    """Link the rows at distance 0, which are equal in each column that counts and both have."""
    cells = rows[:, metric.terms.weights > 0]
    missing = np.isnan(cells)
    complete, (firsts, copy_of) = np.flatnonzero(~missing.any(axis=1)), _distinct(cells)
    groups.link(firsts[copy_of[complete]], complete)
    if missing.any() and not metric.missing_term:
        block_of = _distinct(cells[:, ~missing.any(axis=0)])[1]
        sharing = np.flatnonzero(np.bincount(block_of)[block_of] > 1)
        queries = sharing[missing[sharing].any(axis=1)]
        for balls in build_index(metric, rows[sharing]).within(rows[queries], 0, threads=threads):
            groups.link(queries[balls.queries].repeat(balls.counts), sharing[balls.rows])


def _link_near(groups: _Groups, corpus: Corpus, radius: float, threads: int, verbose: bool) -> None:
    left = np.arange(len(corpus))
    if corpus.metric.is_symmetric:
        left = _link_large_balls(groups, corpus, radius, threads)
    if len(left):
        if len(left) < len(corpus):
            corpus = _corpus(corpus.table, left, corpus.metric)
        skip = Skip(np.arange(len(left)))
        for balls in corpus.within(
            corpus.rows, radius, threads=threads, skip=skip, verbose=verbose
        ):
            groups.link(left[balls.queries].repeat(balls.counts), left[balls.rows])


def _link_large_balls(groups: _Groups, corpus: Corpus, radius: float, threads: int) -> Ints:
    """Make every link of the large balls around a sample of rows, and give the rows left.

    A ball is joined through its centre, so another row needs only its nearest member of it. Under
    a power of the Euclidean distance, only the rows up to two links from the centre can have one.
    """
    rows, is_left, root = corpus.rows, np.ones(len(corpus), bool), math.isqrt(len(corpus))
    form = corpus.metric.euclidean_form if isinstance(corpus.metric, DenseMetric) else None
    limit = radius * 2.01 ** form[1] if form else radius  # with room for rounding
    for center in np.random.default_rng(0).choice(len(corpus), (root, 1), replace=False):
        if not is_left[center]:
            continue
        found = next(balls for balls in corpus.within(rows[center], limit) if len(balls.queries))
        ball = found.rows[is_left[found.rows] & (found.distances <= radius)]
        around = found.rows[is_left[found.rows]] if form else np.flatnonzero(is_left)
        if len(ball) > min(_LARGE_BALL * root, max(len(around) - len(ball), _SMALL_BALL)):
            is_left[ball] = False
            others, index = around[is_left[around]], build_index(corpus.metric, rows[ball])
            nearest = index.nearest(rows[others], 1, threads=threads, radius=radius).rows[:, 0]
            joined = np.append(ball, others[nearest != NO_ROW])
            groups.link(center.repeat(len(joined)), joined)
    return np.flatnonzero(is_left)
