"""One row to stand for many."""

import numpy as np

from vecinos.metrics.base import Metric, Rows
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.runtime.arrays import Floats
from vecinos.runtime.threads import map_chunks

_QUERIES_AT_ONCE = 64
_ROWS_AT_ONCE = 1024


def representative(metric: Metric, rows: Rows, threads: int = 1) -> int:
    """The position of the row nearest the mean or, where no mean exists, of the medoid.

    The first of equally near rows is taken.
    """
    mean = metric.mean(rows)
    if mean is None:
        return medoid(metric, rows, threads)
    blocks = map_chunks(
        lambda part: metric.pairwise(mean, rows[part])[0], rows.shape[0], _ROWS_AT_ONCE, 1
    )
    return int(np.concatenate(blocks).argmin())


def medoid(metric: Metric, rows: Rows, threads: int = 1) -> int:
    """The position of the first row with the least total distance to all of them. Quadratic time.

    Where distances are infinite, only the rows with the fewest such are candidates.
    """

    def totals(part: slice) -> Floats:
        queries = rows[part]
        sums = np.zeros((2, queries.shape[0]))
        for start in range(0, rows.shape[0], _ROWS_AT_ONCE):
            distances = metric.pairwise(queries, rows[start : start + _ROWS_AT_ONCE])
            finite = distances < np.inf
            parts = np.where(finite, distances, 0) / rows.shape[0]  # a mean cannot overflow
            sums += (~finite).sum(axis=1), parts.sum(axis=1)
        return sums

    unreachable, sums = np.hstack(map_chunks(totals, rows.shape[0], _QUERIES_AT_ONCE, threads))
    sums[unreachable > unreachable.min()] = np.inf
    return int(np.argmax(sums <= sums.min() + TOLERANCE * abs(sums.min())))
