"""A table seen in two dimensions: two of its columns, or its first two principal components."""

from collections.abc import Sequence
from datetime import date, timedelta
from numbers import Integral
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from vecinos.encoding.columns import Column, fit_column_encoder, read_columns
from vecinos.encoding.containers import Table, column_names, is_frame
from vecinos.report.style import sample
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError

_MOST_CATEGORIES = 30  # of one column; rarer ones barely move the leading components
_MOST_FITTED_CELLS = 2_000_000


class Plane(NamedTuple):
    points: Floats  # (rows, 2), as drawn
    names: tuple[str, str]  # of the axes
    units: Floats  # what to divide the points by before measuring distances between them
    is_whole_table: bool = False
    times: tuple[str, ...] = ()  # for each axis, "date" or "duration" if it counts seconds, or ""


def plane_of(table: Table, columns: Sequence[Any] | None, scale: bool) -> Plane:
    """Missing values take their column's median. The caller keeps the rows few enough."""
    names = column_names(table) or [f"column {at}" for at in range(table.shape[1])]
    if columns is not None:
        chosen = _positions(columns, column_names(table) or [], table.shape[1])
        pair = nw.from_native(table)[:, chosen].to_native() if is_frame(table) else table[:, chosen]
        return _two_columns(pair, [names[at] for at in chosen], scale)
    if sparse.issparse(table) and table.shape[1] > 2:
        rows = table[:, np.unique(table.indices)] if table.nnz > 2 else table[:, :3]
        rows = rows.astype(np.float64)
        return _components(StandardScaler(with_mean=False).fit_transform(rows) if scale else rows)
    coding = fit_column_encoder(table)
    if table.shape[1] <= 2 and not coding.categorical.any():
        return _two_columns(table, names, scale)._replace(is_whole_table=table.shape[1] == 2)
    values = coding.encode(table)
    numbers = _filled(values[:, ~coding.categorical])
    flags = [_one_hot(codes) for codes in values[:, coding.categorical].T]
    return _components(np.hstack([numbers / _spread(numbers) if scale else numbers, *flags]))


def _positions(columns: Sequence[Any], names: list[str], width: int) -> list[int]:
    if isinstance(columns, str) or len(columns) != 2:
        raise InputError(f"columns must be two names or positions, not {columns!r}.")
    chosen = []
    for column in columns:
        at = names.index(column) if column in names else column
        if not (isinstance(at, Integral) and -width <= int(at) < width):
            raise InputError(f"columns lists {column!r}, which is not a column of X.")
        chosen.append(int(at) % width)
    if chosen[0] == chosen[1]:
        raise InputError("columns must be two different columns.")
    return chosen


def _two_columns(table: Table, names: list[str], scale: bool) -> Plane:
    coding = fit_column_encoder(table)
    if coding.categorical.any():
        name = names[coding.categorical.argmax()]
        raise InputError(f"Column {name!r} holds categories, but an axis needs numbers.")
    points = _widened(_filled(coding.encode(table)))
    units, times = _spread(points) if scale else np.ones(2), map(_time_in, read_columns(table))
    return Plane(points, (names[0], [*names, ""][1]), units, times=tuple(times))


def _time_in(column: Column) -> str:
    first = next(iter(column.values), None)
    if isinstance(first, date | np.datetime64):
        return "date"
    return "duration" if isinstance(first, timedelta | np.timedelta64) else ""


def _filled(numbers: Floats) -> Floats:
    empty = np.isnan(numbers)
    medians = np.nanmedian(np.where(empty.all(axis=0), 0, numbers), axis=0) if empty.any() else 0
    return np.where(empty, medians, numbers)


def _spread(numbers: Floats) -> Floats:
    return np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1.0)


def _one_hot(codes: Floats) -> Floats:
    """Over √2, so that two different categories are 1 apart."""
    seen, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    commonest = seen[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
    return np.asarray((codes[:, None] == commonest) / np.sqrt(2))


def _widened(points: Floats) -> Floats:
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _components(rows: Any) -> Plane:
    fitted = rows
    if not sparse.issparse(rows):
        fitted = rows[sample(len(rows), max(200, _MOST_FITTED_CELLS // rows.shape[1]))]
    elif min(rows.shape) <= 2:  # too small for the sparse solver
        return _components(rows.toarray())
    if not (fitted.max(axis=0) - fitted.min(axis=0)).sum():
        return Plane(np.zeros((rows.shape[0], 2)), ("", ""), np.ones(2))
    pca = PCA(min(2, *fitted.shape), random_state=0).fit(fitted)
    first, second = (
        f"component {number} ({share:.0%} of the variance)"
        for number, share in zip((1, 2), [*pca.explained_variance_ratio_, 0.0], strict=False)
    )
    return Plane(_widened(pca.transform(rows)), (first, second), np.ones(2))
