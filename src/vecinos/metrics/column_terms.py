"""The sums of the mixed metrics' terms, compiled and in NumPy, with the same bits."""

import math
from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.simd import eight, larger, load_eight, store
from vecinos.runtime.tiers import BreakEven, tiered


class ColumnTerms(NamedTuple):
    """What each column's term needs."""

    weights: Floats
    compared: Bools  # rather than subtracted
    spans: Floats  # divides a numeric difference; infinite for a constant column
    shares: Floats  # HVDM: (categories of all columns, classes), each row summing to 1
    first_share: Ints  # where each column's categories begin in `shares`, and where the last end
    squares: bool
    missing_term: float
    # Statistics that differ from one query to the next, in place of `spans` and `shares`.
    query_spans: Floats = np.empty((0, 0))
    query_tables: Floats = np.empty((0, 0))  # the whole of the `joined` queries


def joined(queries: Floats, spans: Floats, tables: list[Floats]) -> Floats:
    """Queries, each followed by its own spans and by its term for every category, if any."""
    spare = np.zeros((len(queries), 1 if tables else 0))  # so that no table is one place wide
    return np.ascontiguousarray(np.hstack([queries, spans, *tables, spare]))


def _add_terms_in_numpy(
    terms: ColumnTerms, queries: Floats, columns: Floats, _: Floats, totals: Floats, shared: Floats
) -> None:
    for at in np.flatnonzero(terms.weights):
        values, cells, weight = queries[:, at], columns[at], terms.weights[at]
        term = np.abs(values[:, None] - cells)
        present = term == term
        if not terms.compared[at]:
            term /= terms.query_spans[:, at, None] if len(terms.query_spans) else terms.spans[at]
            term *= term if terms.squares else 1.0
        elif len(terms.query_tables) and not (cells < 0).any():
            places = 2 * len(columns) + terms.first_share[at] + np.fmax(cells, 0).astype(int)
            term = terms.query_tables[:, places]
        elif terms.shares.shape[1]:
            shares = terms.shares[terms.first_share[at] : terms.first_share[at + 1]]
            term = _value_differences(shares, values, cells)
        else:
            term = term > 0
        totals += np.where(present, weight * term, weight * terms.missing_term)
        shared += weight * present


def _value_differences(shares: Floats, values: Floats, cells: Floats) -> Floats:
    (a, a_of), (b, b_of) = (np.unique(codes, return_inverse=True) for codes in (values, cells))
    first, second = np.zeros((len(a), shares.shape[1])), np.zeros((len(b), shares.shape[1]))
    first[a >= 0], second[b >= 0] = shares[a[a >= 0].astype(int)], shares[b[b >= 0].astype(int)]
    table = np.zeros((len(a), len(b)))
    for ours, theirs in zip(first.T, second.T, strict=True):
        table += np.square(ours[:, None] - theirs)
    table[(a[:, None] < 0) & (b < 0) & (a[:, None] != b)] = 1.0
    return np.asarray(table[a_of][:, b_of])


def _numpy_seconds(terms: ColumnTerms, queries: Floats, columns: Floats, *_: Any) -> float:
    per_pair = 6e-9 + 1e-10 * terms.shares.shape[1]
    return float(len(columns) * (3e-5 + per_pair * len(queries) * columns.shape[1]))


@tiered(0.8, _numpy_seconds, _add_terms_in_numpy)
def add_terms(
    terms: ColumnTerms,
    queries: Floats,
    columns: Floats,
    scratch: Floats,
    totals: Floats,
    shared: Floats,
) -> None:
    """Add up each pair's weighted terms, and the weights of the columns that both rows have.

    The inner loops run down a column of the rows, where they vectorise.
    """
    table, found = scratch[0], scratch[1]
    for i in range(len(queries)):
        total, present = totals[i], shared[i]
        for at in range(len(columns)):
            weight = terms.weights[at]
            if weight:
                _fill_terms(terms, i, at, queries[i, at], columns[at], table, found)
                for_missing = weight * terms.missing_term
                for j in range(len(found)):
                    is_present = found[j] == found[j]
                    total[j] += weight * found[j] if is_present else for_missing
                    present[j] += weight if is_present else 0.0


@inline
def _fill_terms(
    terms: ColumnTerms, query: int, at: int, value: float, cells: Floats, table: Floats, out: Floats
) -> None:
    """One column's term between a value and each cell, or NaN where either is missing."""
    if not terms.compared[at]:
        span = terms.query_spans[query, at] if len(terms.query_spans) else terms.spans[at]
        squares = terms.squares
        for j in range(len(cells)):
            difference = abs(value - cells[j]) / span
            out[j] = difference * difference if squares else difference
    elif not terms.shares.shape[1] or math.isnan(value):
        for j in range(len(cells)):
            difference = abs(value - cells[j])
            out[j] = 1.0 if difference > 0 else difference
    else:
        shares = terms.shares[terms.first_share[at] : terms.first_share[at + 1]]
        if len(terms.query_tables):
            first, tabled = 2 * len(terms.spans) + terms.first_share[at], len(shares)
            table = terms.query_tables[query, first:]
        else:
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
        ours = shares[int(a), label] if a >= 0 else 0.0
        theirs = shares[int(b), label] if b >= 0 else 0.0
        total += (ours - theirs) * (ours - theirs)
    return total


@inline
def pair_distance(terms: ColumnTerms, query: Floats, row: Floats) -> float:
    """The whole distance of one pair. The query may be `joined`."""
    width = len(row)
    total = shared = whole = 0.0
    for at in range(width):
        weight, term = terms.weights[at], abs(query[at] - row[at])
        is_present = term == term
        if not terms.compared[at]:
            term /= query[width + at] if len(query) > width else terms.spans[at]
            term *= term if terms.squares else 1.0
        elif not (terms.shares.shape[1] and is_present):
            term = 1.0 if term > 0 else 0.0
        elif len(query) > 2 * width and row[at] >= 0:
            term = query[2 * width + terms.first_share[at] + int(row[at])]
        else:
            term = _value_difference(terms.shares[terms.first_share[at] :], query[at], row[at])
        total += weight * (term if is_present else terms.missing_term) if weight else 0.0
        shared += weight if is_present else 0.0
        whole += weight
    if terms.missing_term:
        return math.sqrt(total)
    if not shared:
        return math.inf
    return math.sqrt(total * (whole / shared)) * terms.spans[0] if terms.squares else total / shared


def nan_euclidean(weights: Floats, queries: Floats, rows: Floats) -> Floats:
    """The whole of that distance, with the bits of `add_terms` under spans of 1, in less time."""
    padded = np.vstack([rows, np.zeros((-len(rows) % 8, len(weights)))])
    panels = np.array(padded.reshape(-1, 8, len(weights)).transpose(0, 2, 1), order="C")
    cell_weights = (panels == panels) * weights[:, None]
    sums, out = np.empty((2, len(padded))), np.empty((len(queries), len(rows)))
    _measure_panels(weights, np.array(queries, order="C"), panels, cell_weights, sums, out)
    return out


@kernel
def _measure_panels(
    weights: Floats,
    queries: Floats,
    panels: Floats,
    cell_weights: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    """A panel is (columns, 8 rows), whose sums stay in registers. A missing cell weighs 0."""
    totals, shared, whole = sums[0], sums[1], 0.0
    for weight in weights:
        whole += weight
    for i in range(len(queries)):
        query, distances = queries[i], out[i]
        for first in range(0, len(totals), 8):
            total = present = zero = eight(0.0)
            for at in range(len(query)):
                if query[at] == query[at]:
                    cell = first * len(query) + 8 * at
                    difference = eight(query[at]) - load_eight(panels, cell)
                    term = eight(weights[at]) * (difference * difference)
                    total = total + larger(term, zero)  # which is 0 for NaN
                    present = present + load_eight(cell_weights, cell)
            store(totals, first, total)
            store(shared, first, present)
        for j in range(len(distances)):
            distance = math.sqrt(totals[j] * (whole / shared[j]))
            distances[j] = distance if shared[j] > 0 else math.inf


NAN_EUCLIDEAN = BreakEven(_measure_panels, 0.5)
