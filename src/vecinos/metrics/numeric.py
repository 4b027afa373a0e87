"""Dense distances on any container, and those that are Euclidean after a change of axes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vecinos.encoding.columns import as_numbers
from vecinos.metrics.dense import DenseMetric
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import kernel

_CELLS_AT_ONCE = 1 << 18


class NumericMetric(DenseMetric):
    """A dense metric that also takes frames, lists and sparse queries."""

    def prepare(self, X: Any) -> Array:
        return super().prepare(as_numbers(X))


class Mahalanobis(NumericMetric):
    """The Euclidean distance between rows that are centred, then multiplied by `axes`.

    Centring keeps the digits of rows that lie far from the origin. The prepared rows are a
    float64 copy.
    """

    learnt = True

    def __init__(self, centre: Floats, axes: Floats) -> None:
        super().__init__("euclidean", len(centre))
        self.centre = np.array(centre, np.float64)
        self.axes = np.array(axes, np.float64, order="C")

    def prepare(self, X: Any) -> Array:
        rows = super().prepare(X)
        out = np.zeros(rows.shape)
        step = max(1, 64 * _CELLS_AT_ONCE // self.axes.size)
        for start in range(0, len(rows), step):
            centred = np.subtract(rows[start : start + step], self.centre, order="C")
            _add_product(centred, np.array(self.axes), out[start : start + step])
        return super().prepare(out)


@kernel
def _add_product(rows: Floats, axes: Floats, out: Floats) -> None:
    """`rows @ axes` in one fixed order. BLAS's order would depend on the size of the batch."""
    for i in range(len(rows)):
        for column in range(len(axes)):
            value = rows[i, column]
            for axis in range(axes.shape[1]):
                out[i, axis] += value * axes[column, axis]


def fit_mahalanobis(rows: Array, inverse: Any = None, covariance: Any = None) -> Mahalanobis:
    """Use the given inverse covariance, or the given covariance, or that of the rows.

    A direction in which the covariance is zero adds nothing, as with a pseudo-inverse.
    """
    centre = column_means(rows)
    if inverse is not None:
        scales, values, vectors = _decompose(inverse, "VI", len(centre))
        return Mahalanobis(centre, scales[:, None] * vectors * np.sqrt(values))
    if covariance is None:
        covariance = sum(block.T @ block for block in _centred(rows)) / max(1, len(rows) - 1)
    scales, values, vectors = _decompose(covariance, "V", len(centre))
    return Mahalanobis(centre, reciprocal(scales)[:, None] * vectors * reciprocal(np.sqrt(values)))


def _decompose(given: Any, name: str, width: int) -> tuple[Floats, Floats, Floats]:
    """Scale a matrix to a unit diagonal, so that units do not decide its rank, and factor it."""
    matrix = np.atleast_2d(np.asarray(given, np.float64))
    if matrix.shape != (width, width) or not np.isfinite(matrix).all():
        raise InputError(f"mahalanobis needs {name} to be a finite {width} × {width} matrix.")
    scales = np.sqrt(np.abs(np.diag(matrix)))
    shrink = np.where(scales > 0, reciprocal(scales), 1.0)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 * shrink * shrink[:, None])
    if values[0] < -1e-6 * values[-1]:
        raise InputError(f"mahalanobis needs {name} to be positive semi-definite.")
    values[values < 8 * width * np.finfo(float).eps * values[-1]] = 0
    return scales, values, vectors


def column_means(rows: Array) -> Floats:
    """Means that are exact for a constant column, whose variance is then exactly 0."""
    origin = rows[0].astype(np.float64)
    return np.asarray(origin + sum((b - origin).sum(axis=0) for b in _blocks(rows)) / len(rows))


def column_variances(rows: Array) -> Floats:
    squares = sum((block * block).sum(axis=0) for block in _centred(rows))
    return np.asarray(squares / max(1, len(rows) - 1))


def _centred(rows: Array) -> Iterator[Floats]:
    centre = column_means(rows)
    return (block - centre for block in _blocks(rows))


def _blocks(rows: Array) -> Iterator[Array]:
    step = max(256, _CELLS_AT_ONCE // rows.shape[1])
    return (rows[start : start + step] for start in range(0, len(rows), step))


def reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 for 0."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
