"""Distances that the user has already measured."""

from typing import Any

import numpy as np
from scipy import sparse

from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import Table, as_table
from vecinos.metrics.base import Metric
from vecinos.metrics.dense import numeric_rows
from vecinos.metrics.sparse import sparse_rows
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError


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


class Precomputed(Metric):
    """X[i, j] is the distance from query i to training row j.

    In a sparse matrix a stored 0 is a distance, and a pair that is not stored is infinitely far.
    """

    name = "precomputed"

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows

    def prepare(self, X: Any) -> MatrixRows:
        table = as_table(X)
        matrix = sparse_rows(table) if sparse.issparse(table) else numeric_rows(as_numbers(table))
        if matrix.shape[1] != self.n_rows:
            raise InputError(
                "A precomputed matrix must have a column for each training row, so at fit it must "
                f"be square. Expected {self.n_rows} columns, but its shape is {matrix.shape}."
            )
        if matrix.min() < 0:
            raise InputError("Negative values in data passed as precomputed distances.")
        return MatrixRows(matrix, np.arange(matrix.shape[0]))

    def pairwise(self, queries: MatrixRows, rows: MatrixRows) -> Floats:
        if not sparse.issparse(queries.matrix):
            return np.asarray(queries.matrix[np.ix_(queries.positions, rows.positions)], np.float64)
        edges = queries.matrix[queries.positions][:, rows.positions].tocoo()
        out = np.full(edges.shape, np.inf)
        out[edges.coords] = edges.data
        return out
