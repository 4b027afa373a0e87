"""Distances between dense numeric rows: the ones that the scan and the kd-tree accelerate."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_array

from vecinos.metrics import formula as kinds
from vecinos.metrics.base import Metric
from vecinos.metrics.formula import Formula, fill_pairwise, standardise
from vecinos.runtime.arrays import Array, Floats, as_floats, is_memory_mapped
from vecinos.runtime.errors import InputError

KINDS = {
    "euclidean": kinds.EUCLIDEAN,
    "sqeuclidean": kinds.SQEUCLIDEAN,
    "manhattan": kinds.MANHATTAN,
    "chebyshev": kinds.CHEBYSHEV,
    "minkowski": kinds.MINKOWSKI,
    "cosine": kinds.COSINE,
    "haversine": kinds.HAVERSINE,
}
NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
LARGEST = 1e300  # differences of such values, and their sums, still fit in float64
_CHECKED_AT_ONCE = 1 << 18
_GAP_ADVICE = "Fill the gaps, or use the metric 'nan_euclidean', 'gower', 'heom' or 'hvdm'."


class DenseMetric(Metric):
    """One of `KINDS`, with optional non-negative weights on the columns' terms."""

    def __init__(
        self, name: str, n_features: int, p: float = 2.0, weights: Array | None = None
    ) -> None:
        self.name = NAMED_POWERS.get(p, name) if name == "minkowski" else name
        weights = np.ones(n_features) if weights is None else weights
        self._kind, self._p = KINDS[self.name], float(p)
        self._weights = np.array(weights, np.float64)

    @property
    def formula(self) -> Formula:
        return Formula(self._kind, self._p, self._weights)

    def prepare(self, X: Any) -> Array:
        rows = numeric_rows(X)
        if rows.shape[1] != len(self._weights):
            raise InputError(f"X has {rows.shape[1]} columns, but {len(self._weights)} are needed.")
        if self.name == "haversine":
            _check_coordinates(rows)
        return rows

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        out = np.empty((len(queries), len(rows)))
        fill_pairwise(self.formula, self.standardised(queries), self.standardised(rows), out)
        return out

    def standardised(self, rows: Array) -> Floats:
        """A float64 copy in the form that `formula.distance` takes its queries."""
        if self.name != "cosine":
            return np.array(rows, np.float64, order="C")
        out = np.empty(rows.shape)
        standardise(self.formula, as_floats(rows), out)
        return out

    def mean(self, rows: Array) -> Floats | None:
        if self.name == "haversine":
            return None
        return np.asarray(rows.mean(axis=0, dtype=np.float64, keepdims=True))


def numeric_rows(X: Any, gap_advice: str = _GAP_ADVICE) -> Array:
    """Check that X is a table of finite numbers, and give it the layout that kernels take.

    A memory map is returned as it is, to be converted a block at a time.
    """
    ready = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "fiub"
    if not (ready and X.ndim == 2 and X.size):
        X = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    rows: Array = np.asarray(X) if is_memory_mapped(X) else as_floats(X)
    if rows.dtype.kind == "f":
        step = max(1, _CHECKED_AT_ONCE // rows.shape[1])
        for start in range(0, len(rows), step):
            _check_finite(rows[start : start + step], start, gap_advice)
    return rows


def _check_finite(block: Array, first_row: int, gap_advice: str) -> None:
    if float(block.min()) >= -LARGEST and float(block.max()) <= LARGEST:
        return
    row, column = np.argwhere(~(np.abs(block.astype(np.float64)) <= LARGEST))[0]
    where = f"at row {first_row + row}, column {column}"
    if np.isnan(block[row, column]):
        raise InputError(f"Input X contains NaN {where}. {gap_advice}")
    raise InputError(f"Input X contains infinity, or a value beyond ±{LARGEST:g}, {where}.")


def _check_coordinates(rows: Array) -> None:
    if rows.shape[1] != 2:
        raise InputError(f"haversine takes 2 columns, latitude and longitude, not {rows.shape[1]}.")
    latitude, longitude = np.abs(rows).max(axis=0)
    if latitude > math.pi / 2 + 1e-6 or longitude > 2 * math.pi + 1e-6:
        raise InputError(
            "haversine takes latitude, then longitude, in radians, but these values are out of "
            "range. Convert degrees with numpy.radians."
        )
