"""Distances that are Euclidean once the columns are standardised, or decorrelated too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from vecinos.encoding.containers import Table
from vecinos.metrics.base import Metric, Options
from vecinos.metrics.norms import Euclidean
from vecinos.metrics.validation import numeric_rows, per_column, sparse_rows
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import batches
from vecinos.runtime.tiers import tiered
from vecinos.storage import fields
from vecinos.storage.fields import Record

_CELLS_AT_ONCE = 1 << 18
_SMALLEST_VARIANCE, _LARGEST_VARIANCE = 1e-280, 1e280


class StandardizedEuclidean(Euclidean):
    """Euclidean, weighted by the inverse variances. A constant column adds nothing."""

    name, params = "seuclidean", ("V",)

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        given = options.params.get("V")
        variances = _variances(table) if given is None else per_column("V", given, table)
        with np.errstate(over="ignore"):
            weights = _reciprocal(variances) * (1.0 if options.weights is None else options.weights)
        _check_variances(variances[variances > 0], weights[weights > 0])
        metric = Euclidean(table.shape[1], weights=weights)
        metric.learnt = given is None
        return metric.for_rows(table)


class Mahalanobis(Euclidean):
    """The Euclidean distance between rows that are centred, then multiplied by `axes`.

    Centring keeps the digits of rows that lie far from the origin. A direction in which the
    covariance is zero adds nothing, as with a pseudo-inverse. The prepared rows are a float64 copy.
    """

    name, params = "mahalanobis", ("V", "VI")
    takes_weights, takes_sparse, learnt = False, False, True

    def __init__(self, center: Floats, axes: Floats) -> None:
        super().__init__(len(center))
        self.centre = np.array(center, np.float64)
        self.axes = np.array(axes, np.float64, order="C")

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        rows = numeric_rows(table)
        center, inverse, covariance = _means(rows), *map(options.params.get, ("VI", "V"))
        if inverse is not None:
            if covariance is not None:
                raise InputError("Give either V or VI in metric_params, not both.")
            scales, values, vectors = _decompose(inverse, "VI", len(center))
            return cls(center, scales[:, None] * vectors * np.sqrt(values))
        if covariance is None:
            _variances(rows)
            covariance = sum(block.T @ block for block in _centered(rows)) / max(1, len(rows) - 1)
        scales, values, vectors = _decompose(covariance, "V", len(center))
        return cls(center, _reciprocal(scales)[:, None] * vectors * _reciprocal(np.sqrt(values)))

    def prepare(self, X: Any) -> Array:
        rows = super().prepare(X)
        out = np.zeros(rows.shape)
        for part in batches(len(rows), max(1, 64 * _CELLS_AT_ONCE // self.axes.size)):
            _add_product(np.subtract(rows[part], self.centre, order="C"), self.axes, out[part])
        if np.isnan(out).any():
            raise InputError("X has a row so far away that its distances would overflow float64.")
        return super().prepare(out)

    def state(self) -> Record:
        return {"name": self.name, "centre": self.centre, "axes": self.axes}

    @classmethod
    def restore(cls, state: Record) -> Metric:
        center = fields.floats(state, "centre")
        return cls(center, fields.floats(state, "axes", center.shape * 2))

    def restore_rows(self, table: Record) -> Array:
        return super().prepare(fields.floats(table, "values", (None, self.n_columns)))


def _add_product_in_numpy(rows: Floats, axes: Floats, out: Floats) -> None:
    for column, axis in zip(rows.T, axes, strict=True):
        out += column[:, None] * axis


@tiered(0.3, lambda rows, axes, out: 2e-9 * (out.size + 2000) * len(axes), _add_product_in_numpy)
def _add_product(rows: Floats, axes: Floats, out: Floats) -> None:
    """`rows @ axes` in one fixed order. BLAS's order would depend on the size of the batch."""
    for i in range(len(rows)):
        for column in range(len(axes)):
            value = rows[i, column]
            for axis in range(axes.shape[1]):
                out[i, axis] += value * axes[column, axis]


def _decompose(given: Any, name: str, width: int) -> tuple[Floats, Floats, Floats]:
    """Scale a matrix to a unit diagonal, so that units do not decide its rank, and factor it."""
    matrix = np.atleast_2d(np.asarray(given, np.float64))
    if matrix.shape != (width, width) or not np.isfinite(matrix).all():
        raise InputError(f"mahalanobis needs {name} to be a finite {width} × {width} matrix.")
    scales = np.sqrt(np.abs(np.diag(matrix)))
    shrink = np.where(scales > 0, _reciprocal(scales), 1.0)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 * shrink * shrink[:, None])
    if values[0] < -1e-6 * values[-1]:
        raise InputError(f"mahalanobis needs {name} to be positive semi-definite.")
    values[values < 8 * width * np.finfo(float).eps * values[-1]] = 0
    return scales, values, vectors


def _variances(table: Table) -> Floats:
    """Each column's sample variance, which is exactly 0 for a constant one."""
    count = table.shape[0]
    with np.errstate(all="ignore"):
        if sparse.issparse(table):
            rows = sparse_rows(table).astype(np.float64)
            lowest, highest = min_max_axis(rows, 0)
            squares = mean_variance_axis(rows, 0)[1] * count
        else:
            rows = numeric_rows(table)
            lowest, highest = rows.min(axis=0), rows.max(axis=0)
            squares = sum((block * block).sum(axis=0) for block in _centered(rows))
    variances = np.where(lowest < highest, squares / max(1, count - 1), 0)
    _check_variances(variances[lowest < highest])
    return variances


def _check_variances(*arrays: Floats) -> None:
    if not all(((a > _SMALLEST_VARIANCE) & (a < _LARGEST_VARIANCE)).all() for a in arrays):
        raise InputError("A column's variance is beyond the range of float64. Rescale the column.")


def _means(rows: Array) -> Floats:
    origin = rows[0].astype(np.float64)
    return np.asarray(origin + sum((b - origin).sum(axis=0) for b in _blocks(rows)) / len(rows))


def _centered(rows: Array) -> Iterator[Floats]:
    center = _means(rows)
    return (block - center for block in _blocks(rows))


def _blocks(rows: Array) -> Iterator[Array]:
    return (rows[part] for part in batches(len(rows), max(256, _CELLS_AT_ONCE // rows.shape[1])))


def _reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 for 0."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
