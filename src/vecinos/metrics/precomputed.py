"""Distances that the user has already measured."""

from typing import Any

import numpy as np
from scipy import sparse

from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import Table, as_table
from vecinos.metrics.base import Metric, Options
from vecinos.metrics.validation import canonical
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.storage import fields
from vecinos.storage.fields import Record

_NO_DISTANCE = "Use inf for a pair that has no distance."
_ROUNDING = 1e-6  # of the largest distance: as far below 0 as float32 arithmetic may leave a 0


class MatrixRows:
    """Some rows of a matrix of distances. A training row's position is also its column."""

    def __init__(self, matrix: Table, positions: Ints) -> None:
        self.matrix, self.positions = matrix, positions

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.positions), self.matrix.shape[1]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: Any) -> "MatrixRows":
        return MatrixRows(self.matrix, self.positions[chosen])

    def edges_to(self, rows: "MatrixRows") -> Table:
        """The part of a sparse matrix that leads from these rows to those."""
        edges = self.matrix[self.positions][:, rows.positions].astype(np.float64)
        edges.data = np.maximum(edges.data, 0)
        return edges


class Precomputed(Metric):
    """X[i, j] is the distance from query i to training row j.

    In a sparse matrix a stored 0 is a distance, and a pair that is not stored is infinitely far.
    """

    name = "precomputed"
    is_pairwise, takes_sparse, takes_weights, may_scale = True, True, False, False

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        return cls(table.shape[0])

    def prepare(self, X: Any) -> MatrixRows:
        table = as_table(X)
        matrix = canonical(table) if sparse.issparse(table) else as_numbers(table)
        values: Any = matrix.data if sparse.issparse(matrix) else matrix
        if np.isnan(least := float(values.min(initial=0))):
            raise InputError(f"Input X contains NaN. {_NO_DISTANCE}")
        if matrix.shape[1] != self.n_rows:
            raise InputError(
                "A precomputed matrix must have a column for each training row, so at fit it must "
                f"be square. Expected {self.n_rows} columns, but its shape is {matrix.shape}. "
                + _NO_DISTANCE
            )
        if least < 0 and -least > _ROUNDING * (values.max(initial=0, where=values < np.inf) or 1):
            raise InputError("Negative values in data passed as precomputed distances.")
        return MatrixRows(matrix, np.arange(matrix.shape[0]))

    def state(self) -> Record:
        return {"name": self.name, "n_columns": int(self.n_rows)}

    @classmethod
    def restore(cls, state: Record) -> Metric:
        return cls(fields.count(state, "n_columns", least=1))

    def pairwise(self, queries: MatrixRows, rows: MatrixRows) -> Floats:
        if not sparse.issparse(queries.matrix):
            block = queries.matrix[np.ix_(queries.positions, rows.positions)]
            return np.asarray(np.maximum(block, 0, dtype=np.float64))
        edges = queries.edges_to(rows).tocoo()
        out = np.full(edges.shape, np.inf)
        out[edges.coords] = edges.data
        return out
