"""The boundary: users' arrays as Dask arrays that are chunked by rows, and chunked alike."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from vecinos.distributed.held_rows import FileRows, HeldRows
from vecinos.distributed.tasks import Task, stacked, task
from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import check_columns
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError

_CHUNK_BYTES = 1 << 27


def is_lazy(X: Any) -> bool:
    return bool(dask.is_dask_collection(X))


def as_rows(estimator: Any, X: Any, reset: bool) -> da.Array:
    """X as a Dask array of numbers in whole rows. Its columns are recorded or compared."""
    if not is_lazy(X):
        return _chunked(as_numbers(check_columns(estimator, X, reset)))
    _check_is_array("X", X)
    if X.ndim != 2:
        raise InputError(f"Expected 2D array, got {X.ndim}D array instead.")
    if not isinstance(meta_from_array(X), np.ndarray):
        refuse("X with sparse or other chunks that are not NumPy arrays")
    if X.dtype.kind not in "fiub":
        raise InputError(f"A Dask array X must hold real numbers, not {X.dtype}.")
    if math.isnan(X.shape[1]):
        X = _sized(X)
    check_columns(estimator, np.empty((1, X.shape[1])), reset)
    return _whole_rows(X)


def _check_is_array(name: str, collection: Any) -> None:
    if not isinstance(collection, da.Array):
        raise InputError(
            f"{name} must be a Dask array, not a Dask {type(collection).__name__}. Convert a frame "
            "or a series with to_dask_array()."
        )


def _chunked(rows: Array) -> da.Array:
    """An array at hand. A memory map's chunks are `HeldRows`, which `each_chunk` opens."""
    step = max(1, _CHUNK_BYTES // rows[0].nbytes)
    pieces = [rows[start : start + step] for start in range(0, len(rows), step)]
    if None in (files := [FileRows.behind(piece) for piece in pieces]):
        return da.from_array(rows, chunks=(step, -1), name=False)  # which copies them
    parts = [task(HeldRows, rows=file) for file in files]
    return stacked(parts, [len(piece) for piece in pieces], rows.dtype, rows.shape[1])


def _whole_rows(array: da.Array) -> da.Array:
    return array.rechunk({1: -1}) if math.prod(array.numblocks[1:]) > 1 else array


def _sized(array: da.Array) -> da.Array:
    """The array with known chunk sizes, which may cost a pass over it."""
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def aligned(X: da.Array, **columns: Any) -> list[Any]:
    """X, and then each of the named columns (or None) cut into the same chunks.

    Chunks whose sizes are all unknown are paired as they come; the tasks compare their lengths.
    """
    given = {name: _as_column(name, X, c) for name, c in columns.items() if c is not None}
    if not all(_pairs_blindly(X, column) for column in given.values()):
        X = _sized(X)
        given = {name: _cut_like(X, name, _sized(column)) for name, column in given.items()}
    return [X, *map(given.get, columns)]


def _as_column(name: str, X: da.Array, column: Any) -> da.Array:
    if not is_lazy(column):
        values = np.asarray(column)
        if name == "sample_weight" and not values.ndim:
            return da.full_like(X[:, 0], values, dtype=values.dtype)
        column = da.from_array(values, chunks=-1, name=False)
    _check_is_array(name, column)
    if column.ndim not in (1, 2):
        raise InputError(f"{name} must have one or two dimensions, not {column.ndim}.")
    return _whole_rows(column)


def _pairs_blindly(X: da.Array, column: da.Array) -> bool:
    unknown = math.isnan(X.shape[0]) and math.isnan(column.shape[0])
    return unknown and X.numblocks[0] == column.numblocks[0]


def _cut_like(X: da.Array, name: str, column: da.Array) -> da.Array:
    if len(column) != len(X):
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: X has {len(X)} rows, "
            f"but {name} has {len(column)}."
        )
    return column.rechunk({0: X.chunks[0]})


def chunks_of(array: da.Array) -> list[Task]:
    # Unoptimised, arrays with a common source keep their common tasks.
    return list(array.to_delayed(optimize_graph=False).ravel())


def each_chunk(
    function: Callable[..., Any], X: da.Array, *beside: da.Array | None, **constants: Any
) -> list[Task]:
    """A task `function(*chunks, **constants)` for each chunk of X and the arrays aligned to it."""
    absent, work = [None] * X.numblocks[0], partial(function, **constants)
    columns = [absent if array is None else chunks_of(array) for array in (X, *beside)]
    return [
        task(_on_chunk, *chunks, work=work, number=number)
        for number, chunks in enumerate(zip(*columns, strict=True))
    ]


def _on_chunk(X: Any, *beside: Array | None, work: Callable[..., Any], number: int) -> Any:
    try:
        with X if isinstance(X, HeldRows) else HeldRows(X) as rows:
            if len(lengths := {len(chunk) for chunk in (rows, *beside) if chunk is not None}) > 1:
                raise InputError(
                    f"X and the arrays beside it have inconsistent numbers of samples, "
                    f"{sorted(lengths)}. Call compute_chunk_sizes() on each."
                )
            return work(rows, *beside)
    except ValueError as error:  # A row that it names is counted from the start of its chunk.
        raise InputError(f"In chunk {number}: {error}") from error


def check_not_empty(n_rows: int) -> None:
    if not n_rows:
        raise InputError("Found array with 0 sample(s) while a minimum of 1 is required.")


def refuse(option: str, advice: str = "") -> NoReturn:
    raise InputError(f"{option} cannot be distributed. {advice}".rstrip())
