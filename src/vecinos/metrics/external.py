"""Distances that other code computes: SciPy's, and a user's function. Both measure every pair."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from vecinos.encoding.containers import Table
from vecinos.metrics.base import Metric, Options, Rows
from vecinos.metrics.validation import numeric_rows, sparse_rows
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.storage import fields
from vecinos.storage.fields import Record


class ScipyMetric(Metric):
    """SciPy's distance of the same name. Its 0/0, which only like rows give, is 0."""

    may_scale = False  # most take counts, shares or flags
    is_symmetric = True

    def __init__(self, weights: Floats | None) -> None:
        self.weights = weights

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        return cls(options.weights)

    def prepare(self, X: Any) -> Array:
        return numeric_rows(X)

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        queries, rows = self._converted(queries), self._converted(rows)
        # Only the weights' ratios matter to most, and at this scale no sum overflows.
        weights = {} if self.weights is None else {"w": self.weights / self._unit}
        with np.errstate(all="ignore"):
            distances: Floats = cdist(queries, rows, self.name, **weights)
        return np.fmax(distances, 0.0, out=distances)

    def _converted(self, rows: Array) -> Array:
        return rows.astype(np.float64)

    @property
    def _unit(self) -> float:
        return 1.0 if self.weights is None else 2.0 ** math.frexp(self.weights.max())[1]

    def mean(self, rows: Array) -> Floats | None:
        return np.asarray(rows.mean(axis=0, dtype=np.float64, keepdims=True))

    def state(self) -> Record:
        return {"name": self.name, "weights": self.weights}

    @classmethod
    def restore(cls, state: Record) -> Metric:
        return cls(fields.weights(state, "weights", None))


class BrayCurtis(ScipyMetric):
    name = "braycurtis"


class Canberra(ScipyMetric):
    name = "canberra"

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        return super().pairwise(queries, rows) * self._unit


class JensenShannon(ScipyMetric):
    """A zero row is as far as can be from all others."""

    name = "jensenshannon"
    takes_weights = is_symmetric = False

    def prepare(self, X: Any) -> Array:
        rows = super().prepare(X)
        if rows.min() < 0:
            raise InputError("Negative values in data, but jensenshannon takes counts or shares.")
        return rows

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        not_zero = queries.any(axis=1, keepdims=True) * 1 + rows.any(axis=1)
        farthest = math.sqrt(math.log(2))
        return np.where(not_zero == 2, super().pairwise(queries, rows), farthest * not_zero)

    def _converted(self, rows: Array) -> Array:
        """Rows at a scale where no sum overflows, with nothing rounded."""
        rows = rows.astype(np.float64)
        return np.asarray(np.ldexp(rows, -np.frexp(rows.max(axis=1, keepdims=True))[1]))


class CallableMetric(Metric):
    """`function(query, row, **params)`, on float64 vectors or, after a sparse fit, CSR rows."""

    takes_weights, takes_sparse, may_be_negative = False, True, True

    def __init__(
        self,
        function: Callable[..., float],
        params: dict[str, Any],
        is_sparse: bool,
        allows_nan: bool = False,
    ) -> None:
        self.name = "callable"
        self.function, self.arguments, self.is_sparse = function, params, is_sparse
        self.allows_nan = allows_nan  # for the imputer, whose rows are already numbers

    def prepare(self, X: Any) -> Rows:
        return X if self.allows_nan else sparse_rows(X) if self.is_sparse else numeric_rows(X)

    def pairwise(self, queries: Rows, rows: Rows) -> Floats:
        out = np.empty((queries.shape[0], rows.shape[0]))
        singles = self._singles(rows)
        for i, query in enumerate(self._singles(queries)):
            for j, row in enumerate(singles):
                out[i, j] = self.function(query, row, **self.arguments)
        if (out == -np.inf).any():
            raise InputError("The metric returned -inf, which is no distance.")
        if (undefined := np.isnan(out)).any():
            warnings.warn("The metric returned NaN, which counts as infinitely far.", stacklevel=2)
            out[undefined] = np.inf
        return out

    def _singles(self, rows: Rows) -> list[Rows]:
        rows = rows.astype(np.float64)
        return list(sparse.csr_matrix(rows) if self.is_sparse else rows)

    def state(self) -> Record:
        """A pickle can hold the function. A model file refuses it."""
        return {
            "name": self.name,
            "sparse": self.is_sparse,
            "allows_nan": self.allows_nan,
            "function": self.function,
            "parameters": self.arguments,
        }
