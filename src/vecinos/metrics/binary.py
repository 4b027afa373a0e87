"""Distances between rows of flags, in which any value but 0 is true.

Without weights, Hamming, Jaccard and Dice count bits. The others are SciPy's.
"""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import Table, is_frame
from vecinos.metrics.base import Metric, Options, Rows
from vecinos.metrics.external import ScipyMetric
from vecinos.metrics.validation import check_width, numeric_rows, sparse_rows
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import batches
from vecinos.storage import fields
from vecinos.storage.fields import Record, require

_CELLS_AT_ONCE = 1 << 22


class Divisor(NamedTuple):
    """What divides the number of flags in which two rows differ, as a sum of three terms."""

    per_column: float
    per_flag_set: float  # in either row
    per_difference: float


class FlagMetric(Metric):
    """The number of differing flags over a `Divisor`, or 0 for 0/0."""

    measures_numbers = may_scale = False
    is_symmetric = True

    def __init__(self, name: str, divisor: Divisor, n_columns: int) -> None:
        self.name, self.divisor, self.n_columns = name, divisor, n_columns

    def _quotients(self, differing: Array, query_flags: Array, row_flags: Array) -> Floats:
        per_column, per_flag_set, per_difference = self.divisor
        divisors = per_flag_set * np.add.outer(query_flags, row_flags) + per_difference * differing
        return np.asarray(differing / np.maximum(divisors + per_column * self.n_columns, 0.5))


class BitMetric(FlagMetric):
    """On rows of bits, as `numpy.packbits` gives them. With `packed`, so are the user's."""

    def __init__(self, name: str, divisor: Divisor, n_columns: int, packed: bool) -> None:
        super().__init__(name, divisor, n_columns * (8 if packed else 1))
        self.packed = packed

    def prepare(self, X: Any) -> Array:
        rows = check_width(as_numbers(X), self.n_columns // 8 if self.packed else self.n_columns)
        if self.packed:
            if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() > 255:
                raise InputError(
                    "Packed bits must be bytes from 0 to 255, as numpy.packbits gives."
                )
            return np.asarray(rows, np.uint8)
        if rows.dtype.kind == "f":
            rows = numeric_rows(rows, narrow=True)
        parts = batches(len(rows), max(1, _CELLS_AT_ONCE // self.n_columns))
        return np.concatenate([np.packbits(self._flags(rows[part]), axis=1) for part in parts])

    def _flags(self, rows: Array) -> Array:
        flags = rows.astype(bool, copy=False)
        if self.divisor.per_column and flags is not rows and (flags != rows).any():
            raise InputError(f"{self.name} was fitted on booleans, so it takes only 0 and 1.")
        return flags

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        ours, theirs = as_words(queries), as_words(rows)
        differing = np.zeros((len(queries), len(rows)), np.int64)
        for a, b in zip(ours.T, theirs.T.copy(), strict=True):
            differing += np.bitwise_count(a[:, None] ^ b)
        return self._quotients(differing, flags_set(ours), flags_set(theirs))

    def state(self) -> Record:
        width = self.n_columns // 8 if self.packed else self.n_columns
        return {"name": self.name, "n_columns": width, "packed": self.packed}

    def restore_rows(self, table: Record) -> Array:
        return fields.array(table, "values", (None, -(-self.n_columns // 8)), "u").astype(np.uint8)


class SparseFlagMetric(FlagMetric):
    """On the entries of sparse rows that are not 0."""

    takes_sparse = True

    def prepare(self, X: Any) -> Rows:
        return (check_width(sparse_rows(X), self.n_columns) != 0).astype(np.float64)

    def pairwise(self, queries: Rows, rows: Rows) -> Floats:
        # Only the queries' own columns can be shared, however wide the rows are.
        used = np.unique(queries.indices)
        at = np.searchsorted(used, rows.indices)
        is_used = np.append(used, -1)[at] == rows.indices
        ours = queries.data, np.searchsorted(used, queries.indices), queries.indptr
        theirs = rows.data * is_used, at, rows.indptr
        first = sparse.csr_array(ours, (queries.shape[0], len(used) + 1))
        shared = (sparse.csr_array(theirs, (rows.shape[0], len(used) + 1)) @ first.T).toarray().T
        sizes = np.diff(queries.indptr), np.diff(rows.indptr)
        return self._quotients(np.add.outer(*sizes) - 2 * shared, *sizes)

    def state(self) -> Record:
        return {"name": self.name, "n_columns": int(self.n_columns), "packed": None}


def as_words(rows: Array) -> Array:
    """Rows of bytes as 64-bit words, padded with zeros."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))) if rows.shape[1] % 8 else rows
    return np.ascontiguousarray(padded).view(np.uint64)


def flags_set(words: Array) -> Floats:
    return np.asarray(np.bitwise_count(words).sum(axis=1, dtype=np.uint32), np.float64)


def is_boolean(table: Table) -> bool:
    if is_frame(table):
        return all(dtype == nw.Boolean for dtype in nw.from_native(table).schema.values())
    return bool(table.dtype == bool)


def fit_flags(name: str, divisor: Divisor, table: Table, options: Options) -> Metric | None:
    """The metric that counts bits, unless weights call for another."""
    packed, is_sparse = options.params.get("packed", False), sparse.issparse(table)
    if not isinstance(packed, bool | np.bool_) or (packed and is_sparse):
        raise InputError("packed must be True or False, and True only for dense rows.")
    if options.weights is not None:
        if packed or is_sparse:
            raise InputError(f"{name} takes no feature_weights on packed or sparse rows.")
        return None
    if is_sparse:
        return SparseFlagMetric(name, divisor, table.shape[1])
    return BitMetric(name, divisor, table.shape[1], bool(packed))


def restore_flags(divisor: Divisor, state: Record) -> Metric:
    name, width, packed = state["name"], fields.count(state, "n_columns", least=1), state["packed"]
    require(packed in (None, False, True), "packed is not a flag")
    if packed is None:
        return SparseFlagMetric(name, divisor, width)
    return BitMetric(name, divisor, width, packed)


class BinaryMetric(ScipyMetric):
    measures_numbers = False

    def _converted(self, rows: Array) -> Array:
        return rows.astype(bool)

    def mean(self, rows: Array) -> None:
        return None


class Dice(BinaryMetric):
    name, params, takes_sparse = "dice", ("packed",), True
    divisor = Divisor(0.0, 1.0, 0.0)

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        return fit_flags(cls.name, cls.divisor, table, options) or super().fit(table, options)

    @classmethod
    def restore(cls, state: Record) -> Metric:
        return restore_flags(cls.divisor, state) if "packed" in state else super().restore(state)


class Jaccard(Dice):
    name = "jaccard"
    divisor = Divisor(0.0, 0.5, 0.5)


class RogersTanimoto(BinaryMetric):
    name, aliases = "rogerstanimoto", ("sokalmichener",)


class RussellRao(BinaryMetric):
    name = "russellrao"


class SokalSneath(BinaryMetric):
    name = "sokalsneath"


class Yule(BinaryMetric):
    name = "yule"
