"""The nearest centre of dense rows in NumPy, for jobs too short to repay compiling.

BLAS scores each pair by |c|² − 2x·c, around the centres' mean. Over w columns, rounding moves a
score, or the float64 distance itself, by under (w + 16)·2⁻⁵¹·(|x|² + |c|²). A row whose two best
scores are within four times that is measured against every centre.
"""

import numpy as np

from vecinos.metrics.formula import SAFE_SUM
from vecinos.metrics.norms import Euclidean, SquaredEuclidean
from vecinos.runtime.arrays import Array, Floats, Ints, chunks
from vecinos.runtime.threads import serial_blas

_CELLS_AT_ONCE = 1 << 17


def seconds_to_assign(n_rows: int, width: int, n_clusters: int) -> float:
    return 2e-4 + 1e-9 * n_rows * (60 + 2 * width + n_clusters * (2 + width / 20))


def nearest_centers(rows: Array, centers: Floats, banned: Array) -> Ints:
    """Each row's nearest centre, other than `banned[row]` if there is a ban."""
    if len(centers) == 1:
        return np.zeros(len(rows), np.int64)
    parts = chunks(len(rows), max(64, _CELLS_AT_ONCE // max(centers.shape)))
    with serial_blas(), np.errstate(all="ignore"):
        return np.concatenate([_screen(rows[part], centers, banned[part]) for part in parts])


def _screen(rows: Array, centers: Floats, banned: Array) -> Ints:
    origin, everyone = centers.mean(axis=0), np.arange(len(rows))
    x, c = rows - origin, centers - origin
    squares = np.einsum("ij,ij->i", c, c)
    scores = x @ (-2 * c.T)
    scores += squares
    scores[everyone[: len(banned)], banned] = np.inf
    labels: Ints = scores.argmin(axis=1)
    best, scores[everyone, labels] = scores[everyone, labels], np.inf
    lead = scores[everyone, scores.argmin(axis=1)] - best
    error = (x.shape[1] + 16) * 2.0**-49 * (np.einsum("ij,ij->i", x, x) + squares.max())
    close = np.flatnonzero(~(lead > error + SAFE_SUM) | np.isinf(best))
    if len(close):
        labels[close] = _measure(rows[close], centers, banned[close] if len(banned) else banned)
    return labels


def _measure(rows: Array, centers: Floats, banned: Array) -> Ints:
    """The kernels' rule: the least distance, then the least sum of squares, then the first."""
    distances, squares = (
        metric(rows.shape[1]).pairwise(rows, centers) for metric in (Euclidean, SquaredEuclidean)
    )
    distances[np.arange(len(banned)), banned] = np.inf
    return np.lexsort((squares, distances))[:, 0]
