"""Distances that go column by column, and so can take categories and gaps.

Gower (1971) is the mean of the columns' terms. HEOM and HVDM (Wilson and Martinez, 1997) are the
root of their summed squares. Terms are added in column order.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from vecinos.encoding.columns import Coding, fit_coding, label_codes
from vecinos.metrics.base import Metric
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import inline, kernel

GOWER, HEOM, HVDM, HAMMING, NAN_EUCLIDEAN = range(5)
KINDS = {
    "gower": GOWER,
    "heom": HEOM,
    "hvdm": HVDM,
    "hamming": HAMMING,
    "nan_euclidean": NAN_EUCLIDEAN,
}


class Terms(NamedTuple):
    """What each column's term needs."""

    kind: int
    weights: Floats
    categorical: Bools
    spans: Floats  # divides a numeric difference; infinite for a constant column
    shares: Floats  # HVDM: (categories of all columns, classes), each row summing to 1
    first_share: Ints  # where each column's categories begin in `shares`, and where the last end


class MixedMetric(Metric):
    """One of `KINDS`, on rows that `Coding` has turned into float64."""

    def __init__(self, name: str, coding: Coding, terms: Terms) -> None:
        self.name, self.coding, self.terms = name, coding, terms
        self.learnt = terms.kind in (GOWER, HEOM, HVDM)

    def prepare(self, X: Any) -> Floats:
        rows = self.coding.encode(X)
        if self.terms.kind == HAMMING and np.isnan(rows).any():
            raise InputError(
                "Input X contains NaN or other gaps. Fill them, or use metric='gower', which is "
                "the Hamming distance over the categories present in both rows."
            )
        return rows

    def pairwise(self, queries: Floats, rows: Floats) -> Floats:
        out = np.zeros((len(queries), len(rows)))
        columns = np.array(rows.T, order="C")
        scratch = np.empty((3, len(rows)))
        _fill_pairwise(self.terms, np.array(queries, order="C"), columns, scratch, out)
        return out

    def mean(self, rows: Floats) -> Floats | None:
        if self.terms.categorical.any():
            return None
        counts = np.count_nonzero(~np.isnan(rows), axis=0, keepdims=True)
        return np.asarray(np.nansum(rows, axis=0, keepdims=True) / np.where(counts, counts, np.nan))


def fit_mixed(name: str, X: Any, y: Any, categorical_features: Any, weights: Floats) -> MixedMetric:
    kind, width = KINDS[name], len(weights)
    coding = (
        Coding([None] * width) if kind == NAN_EUCLIDEAN else fit_coding(X, categorical_features)
    )
    categorical = coding.categorical | (kind == HAMMING)
    spans, shares, first_share = np.ones(width), np.empty((0, 0)), np.zeros(width + 1, np.int64)
    if kind in (GOWER, HEOM, HVDM):
        rows = coding.encode(X)
        spans = np.array([_span(kind, column[~np.isnan(column)]) for column in rows.T])
        if kind == HVDM:
            shares, first_share = _class_shares(coding, rows, y)
    return MixedMetric(name, coding, Terms(kind, weights, categorical, spans, shares, first_share))


def _span(kind: int, values: Floats) -> float:
    """The range, or for HVDM four standard deviations."""
    extent = float(np.ptp(values)) if len(values) else 0.0
    if extent == 0:
        return math.inf
    if kind != HVDM:
        return extent
    unit = 2.0 ** math.frexp(extent)[1]  # keeps the squares in range, and rounds nothing
    return 4 * unit * float(np.std(values / unit))


def _class_shares(coding: Coding, rows: Floats, y: Any) -> tuple[Floats, Ints]:
    if y is None:
        raise InputError("metric='hvdm' needs class labels: pass y, or use 'heom' or 'gower'.")
    classes = label_codes(y, len(rows))
    first_share = np.cumsum([0, *(len(known or ()) for known in coding.categories)])
    counts = np.zeros((first_share[-1], classes.max() + 1))
    for column in np.flatnonzero(coding.categorical):
        present = ~np.isnan(rows[:, column])
        categories = first_share[column] + rows[present, column].astype(np.int64)
        np.add.at(counts, (categories, classes[present]), 1)
    return counts / counts.sum(axis=1, keepdims=True), first_share


@kernel
def _fill_pairwise(
    terms: Terms, queries: Floats, columns: Floats, scratch: Floats, out: Floats
) -> None:
    """The inner loops run down a column of the rows, where they vectorise."""
    column_terms, shared, table = scratch[0], scratch[1], scratch[2]
    all_weight = 0.0
    for weight in terms.weights:
        all_weight += weight
    for i in range(len(queries)):
        totals = out[i]
        shared[:] = 0.0
        for at in range(len(columns)):
            weight = terms.weights[at]
            if weight:
                _fill_terms(terms, at, queries[i, at], columns[at], table, column_terms)
                _add_terms(terms.kind, weight, column_terms, totals, shared)
        _finish(terms.kind, all_weight, shared, totals)


@inline
def _fill_terms(
    terms: Terms, at: int, value: float, cells: Floats, table: Floats, out: Floats
) -> None:
    """One column's term between a value and each cell, squared if need be; NaN for a gap."""
    if not terms.categorical[at]:
        span, squared = terms.spans[at], terms.kind != GOWER
        for j in range(len(cells)):
            gap = abs(value - cells[j]) / span
            out[j] = gap * gap if squared else gap
    elif terms.kind != HVDM or math.isnan(value):
        for j in range(len(cells)):
            gap = abs(value - cells[j])
            out[j] = 1.0 if gap > 0 else gap
    else:
        shares = terms.shares[terms.first_share[at] : terms.first_share[at + 1]]
        tabled = len(shares) if len(shares) <= len(cells) else 0
        for code in range(tabled):
            table[code] = _value_difference(shares, value, code * 1.0)
        for j in range(len(cells)):
            cell = cells[j]
            in_table = 0 <= cell < tabled
            out[j] = table[int(cell)] if in_table else _value_difference(shares, value, cell)


@inline
def _value_difference(shares: Floats, a: float, b: float) -> float:
    """The squared distance between two categories' class shares, all 0 for an unseen one."""
    if math.isnan(b):
        return b
    if a < 0 and b < 0:
        return 0.0 if a == b else 1.0
    total = 0.0
    for label in range(shares.shape[1]):
        gap = (shares[int(a), label] if a >= 0 else 0.0) - (
            shares[int(b), label] if b >= 0 else 0.0
        )
        total += gap * gap
    return total


@inline
def _add_terms(kind: int, weight: float, terms: Array, totals: Floats, shared: Floats) -> None:
    for_gap = weight if kind in (HEOM, HVDM) else 0.0
    for j in range(len(terms)):
        present = terms[j] == terms[j]
        totals[j] += weight * terms[j] if present else for_gap
        shared[j] += weight if present else 0.0


@inline
def _finish(kind: int, all_weight: float, shared: Floats, totals: Floats) -> None:
    if kind in (HEOM, HVDM):
        for j in range(len(totals)):
            totals[j] = math.sqrt(totals[j])
    elif kind == NAN_EUCLIDEAN:
        for j in range(len(totals)):
            totals[j] = math.sqrt(totals[j] * (all_weight / shared[j])) if shared[j] else math.inf
    else:
        for j in range(len(totals)):
            totals[j] = totals[j] / shared[j] if shared[j] else math.inf
