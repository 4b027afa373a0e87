"""A columnwise metric as the scan takes it: rows as points whose distances never overstate its own.

Each column has a few coordinates, among which the distance between two cells is at most their term.
Where cells are missing or unseen, the others lie on a sphere and those at its centre, which is
equally far from all of them. docs/exactness.md gives the proofs.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.column_terms import ColumnTerms, pair_distance
from vecinos.metrics.dense import DenseMetric, LowerBound, Norm
from vecinos.metrics.mixed import ColumnwiseMetric, LeaveOutMetric
from vecinos.runtime.arrays import Array, Bools, Floats, Ints, sample_of

_SAMPLE = 256
_COORDINATES_FOR_LEVELS = 256  # of all columns together,
_FEWEST_PER_COLUMN, _MOST_PER_COLUMN = 4, 32  # within these limits
_COLUMN_COST = 100  # to measure one of the table's own columns, in float32 multiply-adds
_VERIFICATIONS = 512  # about how many rows a query is measured against
_FARTHEST = 1e3  # in a column's units
_ROUNDING = 1e-9  # more than float64 can move a column's point, in those units


# From cells (columns, rows) to points (coordinates, columns, rows), and those left at the origin.
Place = Callable[[Floats], tuple[Floats, Bools]]


class _ColumnGroup(NamedTuple):
    """Columns that are placed together."""

    at: Ints
    place: Place
    flagged: bool  # by one more coordinate, which makes a missing cell cost what an equal one does


class ColumnPoints(DenseMetric):
    """Serves any subset of `rows`, and queries that lack cells only in `incomplete` columns."""

    distance = staticmethod(pair_distance)

    def __init__(self, metric: ColumnwiseMetric | LeaveOutMetric, rows: Floats, incomplete: Bools):
        self.name, self._metric = metric.name, metric
        self._left_out = metric if isinstance(metric, LeaveOutMetric) else None
        fitted = metric.fitted if isinstance(metric, LeaveOutMetric) else metric
        self._terms = terms = fitted.terms
        self._power = 2.0 if terms.squares else 1.0
        sample = sample_of(rows, _SAMPLE)
        units, factors = metric.scales(sample)
        self._groups = [
            _ColumnGroup(at, place, bool(incomplete[at[0]]) and not terms.missing_term)
            for at, place in _places(terms, rows, sample, units, incomplete, factors > 0)
        ]
        self._flagged = factors[incomplete & (not terms.missing_term)].tolist()
        self._floor = math.hypot(*self._flagged) * math.sqrt(0.5) if terms.squares else 0.0
        largest = float(factors.max()) or 1.0
        self._halves = (factors / largest) ** self._power / 2
        of_groups = [
            np.tile(factors[at], len(place(np.zeros((len(at), 1)))[0]) + flagged)
            for at, place, flagged in self._groups
        ]
        # A screen clips what is far beyond the rows, so the queries' own part is spread thin.
        n_for_queries = 4 if terms.missing_term and incomplete.any() else 1
        self._factors = np.concatenate([*of_groups, np.full(1 + n_for_queries, largest)])
        super().__init__(len(self._factors))
        self.column_cost = _COLUMN_COST * rows.shape[1] // self.n_columns

    @cached_property
    def formula(self) -> Any:
        return self._terms

    @cached_property
    def lower_bound(self) -> LowerBound:
        terms, factors = self._terms, self._factors
        slack, weight = float(np.sum(_ROUNDING * factors)) + 1e-310, float(terms.weights.sum())
        if not terms.squares:
            return LowerBound(Norm.MANHATTAN, factors, weight, slack=slack)
        if not terms.missing_term:  # a difference may underflow beside the table's largest value
            slack += 1e-150 * math.sqrt(1 + weight) * float(terms.spans[0])
        return LowerBound(Norm.EUCLIDEAN, factors, slack=slack, floor=self._floor)

    def coordinates(self, rows: Array, positions: Ints) -> tuple[Array, Ints]:
        return self._points(rows.take(positions, axis=0), False), np.arange(len(positions))

    def query_coordinates(self, queries: Array, positions: Ints) -> tuple[Array, Ints, Any]:
        asked = queries.take(positions, axis=0)
        allowance = self._left_out.drift(asked) if self._left_out else 0.0
        allowance += 0.0 if self._terms.squares else sum(self._flagged) / 2
        return self._points(asked, True), np.arange(len(asked)), allowance

    def _points(self, rows: Floats, are_queries: bool) -> Floats:
        """The last coordinates hold the rest of the terms of the cells that are at an origin.

        The rows have one and the queries the others, so that neither part cancels the other.
        """
        points, first = np.zeros((self.n_columns, len(rows))), 0
        rest = np.zeros(len(rows))
        for at, place, flagged in self._groups:
            placed, at_origin = place(cells := rows.T[at])
            if flagged:
                flags = (np.isnan(cells) != are_queries) * 0.5 ** (1 / self._power)
                placed, at_origin = np.vstack([placed, flags[None]]), at_origin & ~np.isnan(cells)
            start, first = first, first + len(placed) * len(at)
            points[start:first] = placed.reshape(first - start, len(rows))
            if at_origin.any():
                rest += np.einsum("c,cr->r", self._halves[at], at_origin)
        own = points[first + 1 :] if are_queries else points[first : first + 1]
        own[:] = (rest / len(own)) ** (1 / self._power)
        return np.array(points.T, order="C")

    def normalized(self, rows: Array, positions: Ints | None = None) -> Floats:
        return self._metric.with_tables(super().normalized(rows, positions), _VERIFICATIONS)

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        return self._metric.pairwise(queries, rows)


def _places(
    terms: ColumnTerms,
    rows: Floats,
    sample: Floats,
    units: Floats,
    incomplete: Bools,
    counted: Bools,
) -> Iterator[tuple[Ints, Place]]:
    for has_missing in False, True:
        if len(at := np.flatnonzero(counted & ~terms.compared & (incomplete == has_missing))):
            shape = (_on_sphere if terms.squares else _on_diamond) if has_missing else np.asarray
            if terms.squares:  # the median of the cells that are present, which sort first
                middle = np.count_nonzero(~np.isnan(sample[:, at]), axis=0) // 2
                origins = np.sort(sample[:, at], axis=0)[middle, np.arange(len(at))]
            else:
                origins = np.fmin.reduce(rows, axis=0)[at]
            yield at, partial(_scaled, np.nan_to_num(origins)[:, None], units[at, None], shape)
    fair_share = _COORDINATES_FOR_LEVELS // max(1, int(terms.compared.sum()))
    room = min(max(fair_share, _FEWEST_PER_COLUMN), _MOST_PER_COLUMN)
    for column in np.flatnonzero(counted & terms.compared):
        if terms.shares.shape[1]:
            shares = terms.shares[terms.first_share[column] : terms.first_share[column + 1]]
            place = _by_shares(shares, sample[:, column], room, incomplete[column])
        else:
            place = _by_levels(rows[:, column], room, terms.squares)
        yield np.array([column]), place


def _scaled(
    origins: Floats, units: Floats, shape: Callable[[Floats], Floats], cells: Floats
) -> tuple[Floats, Bools]:
    with np.errstate(over="ignore"):
        points = shape(np.clip((cells[None] - origins) / units, -_FARTHEST, _FARTHEST))
    np.copyto(points, 0, where=(is_missing := np.isnan(cells)))
    return points, is_missing


def _on_sphere(points: Floats) -> Floats:
    """The inverse stereographic projection on a sphere of radius √½, which lengthens no step."""
    squares = np.square(points).sum(axis=0, keepdims=True) / 2
    return np.asarray(np.vstack([points, (1 - squares) * math.sqrt(0.5)]) / (1 + squares))


def _on_diamond(points: Floats) -> Floats:
    """From 0 to 1 along one side of the Manhattan norm's sphere of radius ½."""
    halves = points.clip(0, 1) / 2
    return np.vstack([halves, 0.5 - halves])


def _by_shares(shares: Floats, sample: Floats, room: int, has_missing: bool) -> Place:
    """Class shares along their leading axes. The last two places are for unseen and missing."""
    codes, counts = np.unique(np.append(sample[sample >= 0].astype(int), 0), return_counts=True)
    typical = shares[codes] if len(shares) else np.zeros((1, shares.shape[1]))
    mean = np.average(typical, axis=0, weights=counts)
    _, spreads, axes = np.linalg.svd((typical - mean) * np.sqrt(counts)[:, None], False)
    axes = axes[spreads > 1e-6][:room]
    table = np.pad(axes @ shares.T, ((0, 0), (0, 1))) - (axes @ mean)[:, None]
    table = np.pad(_on_sphere(table) if has_missing else table, ((0, 0), (0, 1)))

    def place(cells: Floats) -> tuple[Floats, Bools]:
        places = np.where(cells < 0, len(shares), np.fmin(cells, len(shares) + 1))
        return table.take(places.astype(int), axis=1), np.isnan(cells)

    return place


def _by_levels(column: Floats, room: int, squares: bool) -> Place:
    """One-hot points 1 apart, which rare levels share. A Manhattan axis has room for two."""
    levels, counts = np.unique(values := column[~np.isnan(column)], return_counts=True)
    width = min(room, len(levels) if squares else (len(levels) + 1) // 2)
    corners = np.eye(width) * math.sqrt(0.5) if squares else np.kron(np.eye(width), [0.5, -0.5])
    ranks, n_corners = np.argsort(np.argsort(-counts)), corners.shape[1]
    n_alone = int(np.count_nonzero(counts * n_corners > len(values)))
    shared = n_alone + (ranks - n_alone) % max(1, n_corners - n_alone)
    corner_of = np.append(np.where(ranks < n_alone, ranks, shared), n_corners)
    levels, corners = np.append(levels, np.nan), np.pad(corners, ((0, 0), (0, 1)))

    def place(cells: Floats) -> tuple[Floats, Bools]:
        places = np.searchsorted(levels, cells)
        is_absent = levels[places] != cells
        chosen = np.where(is_absent, n_corners, corner_of[places])
        return np.asarray(corners.take(chosen, axis=1), np.float64), is_absent

    return place
