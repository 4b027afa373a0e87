"""A table's columns as terms: a number on a line through some knots, or a category."""

from collections.abc import Callable
from datetime import date
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.encoding.columns import read_columns
from vecinos.encoding.containers import Table, is_frame
from vecinos.runtime.arrays import Array, Bools, Floats

_KNOTS = np.append(np.linspace(0, 1, 16), [0.01, 0.99])  # as quantiles
_MOST_PLACES = 64  # in a point, for the commonest levels of one category
_HOUR, _DAY = 3600, 86_400  # seconds

# The parts of a column that may be a term. Dates count in seconds.
PARTS: dict[str, Callable[[Floats], Array]] = {
    "number": lambda cells: cells,
    "category": lambda cells: np.nan_to_num(cells, nan=0.5),  # which is no level's code
    "missing": np.isnan,
    "hour": lambda seconds: np.nan_to_num(seconds // _HOUR % 24, nan=-1),
    "weekday": lambda seconds: np.nan_to_num(seconds // _DAY % 7, nan=-1),
    "month": lambda seconds: np.nan_to_num(_months(seconds) % 12, nan=-1),
}
# A part of a date says something new only if it comes round again.
_PERIODS = {"hour": _DAY, "weekday": 7 * _DAY, "month": 366 * _DAY}


class Term(NamedTuple):
    """One part of a column, with a value at each of its knots."""

    column: int
    part: str
    knots: Floats  # ascending: quantiles of a number, or the codes of a category's levels
    median: float = 0.0  # stands for a missing number

    @property
    def is_number(self) -> bool:
        return self.part == "number"

    def basis(self, cells: Floats) -> Any:
        """A sparse matrix (rows, knots), which interpolates between values at the knots.

        A number beyond the knots counts as the nearest. An unseen level has no knot.
        """
        values, knots, n_rows = PARTS[self.part](cells[:, self.column]), self.knots, len(cells)
        if self.is_number:
            values = np.nan_to_num(values, nan=self.median).clip(knots[0], knots[-1])
            left = np.searchsorted(knots[1:-1], values, side="right")
            share = (values - knots[left]) / (knots[left + 1] - knots[left])
            places, weights = np.column_stack([left, left + 1]), np.column_stack([1 - share, share])
        else:
            places = np.searchsorted(knots[:-1], values)[:, None]
            weights = 1.0 * (knots[places] == values[:, None])
        starts = np.arange(n_rows + 1) * places.shape[1]
        return sparse.csr_array((weights.ravel(), places.ravel(), starts), (n_rows, len(knots)))


def learn_terms(cells: Floats, is_categorical: Bools, is_date: Bools) -> list[Term]:
    """The terms that vary among these rows."""
    terms = []
    for column, values in enumerate(cells.T):
        parts, present = ["category"], values[~np.isnan(values)]
        if not is_categorical[column] and len(present):
            terms.append(_number(column, present))
            periods = _PERIODS.items() if is_date[column] else ()
            parts = ["missing", *(part for part, period in periods if np.ptp(present) > period)]
        terms += [Term(column, part, 1.0 * np.unique(PARTS[part](values))) for part in parts]
    return [term for term in terms if len(term.knots) > 1]


def date_columns(table: Table) -> Bools:
    if not is_frame(table) and table.dtype.kind not in "OM":
        return np.zeros(table.shape[1], bool)
    firsts = (column.values[:1] for column in read_columns(table))
    return np.array(
        [its.dtype.kind == "M" or isinstance(next(iter(its), 0), date) for its in firsts]
    )


def basis_of(terms: list[Term], cells: Floats) -> Any:
    """The bases of all the terms, side by side."""
    nothing = sparse.csr_array((len(cells), 0))
    return sparse.hstack([nothing, *(term.basis(cells) for term in terms)], format="csr")


def spans_of(terms: list[Term]) -> list[slice]:
    """Where each term's knots are among all of them."""
    starts = accumulate((len(term.knots) for term in terms), initial=0)
    return [slice(start, stop) for start, stop in pairwise(starts)]


def standardized(values: Floats, masses: Floats) -> Floats:
    """Values at some knots, with mean 0 and deviation 1 under the share of the rows at each."""
    values = values / (np.abs(values).max() or 1.0)
    values = values - np.average(values, weights=masses)
    return np.asarray(values / (np.sqrt(np.average(values**2, weights=masses)) or 1.0))


def ranks_at(masses: Floats) -> Floats:
    """The share of the rows below each knot, and half of those at it."""
    return np.asarray((masses.cumsum() - masses / 2) / masses.sum())


def level_points(masses: Floats) -> Any:
    """A sparse point for each level of a category, so that two levels are 1 apart.

    Levels too rare to have a place of their own are at the origin, as an unseen one is.
    """
    if len(masses) == 2:
        return sparse.csr_array([[-0.5], [0.5]])
    common = np.argsort(-masses, kind="stable")[:_MOST_PLACES]
    places = np.full(len(common), 0.5), (common, np.arange(len(common)))
    return sparse.csr_array(places, (len(masses), len(common)))


def _number(column: int, values: Floats) -> Term:
    knots = np.unique(values)
    if len(knots) > len(_KNOTS):
        knots = np.unique(np.quantile(values, _KNOTS, method="nearest"))
    return Term(column, "number", knots, float(np.median(values)))


def _months(seconds: Floats) -> Floats:
    dates = np.nan_to_num(seconds).clip(-1e15, 1e15).astype(np.int64).astype("M8[s]")
    return np.where(np.isnan(seconds), np.nan, dates.astype("M8[M]").astype(np.int64))
