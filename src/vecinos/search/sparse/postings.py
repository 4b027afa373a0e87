"""Sparse rows listed by column, for scoring one query against all of them in float32.

With columns scaled by the roots of their weights, ½|q − x|² = ½|q|² + (½|x|² − q·x). The bracket
is the row's *score*. It is lowered, and its threshold is raised, by more than rounding can move
either: docs/sparse.md has the proof. So a row that scores above the threshold is truly too far.
"""

import math
from operator import add, mul
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vecinos.metrics.formula import Formula
from vecinos.metrics.sparse import Compressed, SparseMetric
from vecinos.runtime.arrays import Array, Floats, Ints, aligned_zeros
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.llvm import each
from vecinos.runtime.simd import broadcast, load_panel, multiply_add, panel_lanes, store

LANES = panel_lanes("float32")
_TILE = 4 * LANES  # rows whose scores stay in registers while stripes are added
_PANELS = tuple(range(0, _TILE, LANES))  # where each begins in a tile

# A column that one row in six has is quicker to add as a dense stripe than row by row.
_STRIPE_DENSITY = 1 / 6
_STRIPE_BYTES = 1 << 26

# Within these limits nothing overflows float32, and all underflow is below `_UNDERFLOW`.
_TOP_EXPONENT = 30
_LARGEST_HALF_SQUARE = 2.0**98
_MOST_TERMS = 1 << 20
_UNDERFLOW = 2.0**-70


class Postings(NamedTuple):
    scale: float  # a power of two
    factor: float  # the metric reports factor × |q − x|^power
    power: int
    unit_rows: bool  # but for zero rows, which are at 1 from all others
    kept_columns: Array  # those with a list, if most are empty; otherwise each has one
    starts: Ints  # of each list, and of a last, empty one
    rows: Array  # uint32
    values: Array  # float32
    stripe_of: Ints  # each list's stripe, or -1
    stripes: Array  # float32 (tiles, common columns, rows of a tile)
    half_squares: Array  # float32, padded with NaN, which passes no threshold


class Entries(NamedTuple):
    """Entries of queries, one query after another."""

    starts: Ints
    targets: Ints  # lists or stripes
    factors: Array  # float32, the scaled values negated


class SparseQueries(NamedTuple):
    """Queries, by the lists and the stripes of some postings."""

    rare: Entries
    common: Entries
    shrinkages: Array  # float32 1 − 2ε, where ε bounds the relative error of the query's sums
    half_squares: Floats  # infinite for a query that must not be screened


def build_postings(metric: SparseMetric, rows: Compressed) -> Postings | None:
    """None if the distance is no function of dot products, or the values are too extreme."""
    formula, form = metric.formula, metric.dense.euclidean_form
    if form is None or formula.weights.max(initial=1) > 1e50:
        return None
    unit_rows = metric.dense.normalize_sparse is not None
    values = _weighted(formula, rows)
    largest = max(values.max(initial=0), -values.min(initial=0))
    if not 1e-100 < largest < 1e100:
        return None
    scale = 2.0 ** (_TOP_EXPONENT - math.frexp(largest)[1])
    values, half_squares = _scaled(rows.starts, values, scale)
    if unit_rows:  # a zero row is at 1, like a unit row that shares no column
        half_squares[half_squares == 0] = scale * scale / 2

    mostly_empty = rows.width > 4 * len(values) + (1 << 16)
    kept = np.unique(rows.columns) if mostly_empty else rows.columns[:0]
    shape = (len(half_squares), (len(kept) or rows.width) + 1)
    lists = sparse.csr_matrix(
        (values, _list_numbers(kept, rows.columns), rows.starts), shape
    ).tocsc()

    padded = aligned_zeros(_TILE * math.ceil(shape[0] / _TILE), np.float32)
    padded[: shape[0]], padded[shape[0] :] = half_squares, np.nan
    starts, members = lists.indptr.astype(np.int64), lists.indices.astype(np.uint32)
    stripe_of, stripes = _stripes(starts, members, lists.data, len(padded))
    by_column = kept, starts, members, lists.data, stripe_of, stripes
    return Postings(scale, *form, unit_rows, *by_column, padded)


def _stripes(starts: Ints, members: Array, values: Array, length: int) -> tuple[Ints, Array]:
    sizes = np.diff(starts)
    common = np.flatnonzero(sizes >= _STRIPE_DENSITY * length)
    affordable = max(_STRIPE_BYTES, values.nbytes) // (values.itemsize * length)
    common = common[np.argsort(-sizes[common], kind="stable")[:affordable]]
    stripe_of = np.full(len(sizes), -1)
    stripe_of[common] = np.arange(len(common))
    stripes = aligned_zeros((length // _TILE, len(common), _TILE), np.float32)
    _fill_stripes(common, starts, members, values, stripes)
    return stripe_of, stripes


@kernel
def _fill_stripes(common: Ints, starts: Ints, members: Array, values: Array, out: Array) -> None:
    for stripe, number in enumerate(common):
        for at in range(starts[number], starts[number + 1]):
            out[members[at] // _TILE, stripe, members[at] % _TILE] = values[at]


def encode_queries(formula: Formula, postings: Postings, queries: Compressed) -> SparseQueries:
    factors, half_squares = _scaled(queries.starts, _weighted(formula, queries), -postings.scale)
    sizes = np.diff(queries.starts)
    unsafe = ~(half_squares < _LARGEST_HALF_SQUARE) | (sizes > _MOST_TERMS)
    if postings.unit_rows:  # a zero query is at 0 from a zero row, which no score tells
        unsafe |= half_squares == 0
    half_squares[unsafe] = np.inf
    lists = _list_numbers(postings.kept_columns, queries.columns)
    stripes = postings.stripe_of[lists]

    def terms(chosen: Ints, targets: Array) -> Entries:
        starts = np.searchsorted(chosen, queries.starts)
        return Entries(starts, targets[chosen].astype(np.int64), factors[chosen])

    rare = terms(np.flatnonzero(stripes < 0), lists)
    common = terms(np.flatnonzero(stripes >= 0), stripes)
    return SparseQueries(
        rare, common, (1 - (sizes + 8) * 2.0**-22).astype(np.float32), half_squares
    )


def _weighted(formula: Formula, rows: Compressed) -> Floats:
    if not len(formula.weights):
        return rows.values
    with np.errstate(over="ignore"):
        return np.asarray(rows.values * np.sqrt(formula.weights[rows.columns]))


def _list_numbers(kept: Array, columns: Array) -> Array:
    if not len(kept):
        return columns
    at = np.searchsorted(kept, columns)
    return np.where(kept.take(at, mode="clip") == columns, at, len(kept)).astype(np.int32)


def _scaled(starts: Ints, values: Floats, scale: float) -> tuple[Array, Floats]:
    narrow, half_squares = np.empty(len(values), np.float32), np.empty(len(starts) - 1)
    _fill_scaled(starts, values, scale, narrow, half_squares)
    return narrow, half_squares


@kernel
def _fill_scaled(
    starts: Ints, values: Floats, scale: float, narrow: Array, half_squares: Floats
) -> None:
    for row in range(len(half_squares)):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            narrow[at] = value = values[at] * scale
            total += value * value
        half_squares[row] = total / 2


@inline
def threshold_for(
    postings: Postings, encoded: SparseQueries, query: int, limit: float
) -> np.float32:
    """No row within `limit` of the query scores more than this."""
    scale = postings.scale
    scaled = limit / postings.factor * scale
    half_square = scaled * (scaled if postings.power == 1 else scale) / 2
    lowered: float = encoded.half_squares[query] * encoded.shrinkages[query]
    return np.float32(half_square * (1 + 2.0**-20) - lowered + _UNDERFLOW)


@subroutine
def start_scores(postings: Postings, encoded: SparseQueries, first: int, scores: Array) -> None:
    """Score consecutive queries on the common columns, reading each tile once for them all."""
    stripes, terms = postings.stripes, encoded.common
    for tile in range(len(stripes)):
        row = tile * _TILE
        block, halves = stripes[tile], postings.half_squares[row:]
        for i in range(len(scores)):
            query, begun = first + i, scores[i, row:]
            shrinkage = broadcast(encoded.shrinkages, query, load_panel(halves, 0))
            totals = each(mul, each(load_panel, halves, _PANELS), shrinkage)
            targets = terms.targets[terms.starts[query] : terms.starts[query + 1]]
            for term in range(len(targets)):
                factor = broadcast(terms.factors, terms.starts[query] + term, shrinkage)
                stripe = each(load_panel, block, each(add, _PANELS, targets[term] * _TILE))
                totals = each(multiply_add, totals, factor, stripe)
            each(store, begun, _PANELS, totals)


@inline
def finish_scores(postings: Postings, encoded: SparseQueries, query: int, scores: Array) -> None:
    """Add one query's rare columns."""
    terms = encoded.rare
    for term in range(terms.starts[query], terms.starts[query + 1]):
        number, factor = terms.targets[term], terms.factors[term]
        start, end = postings.starts[number], postings.starts[number + 1]
        rows, values = postings.rows[start:end], postings.values[start:end]
        for at in range(len(rows)):
            scores[rows[at]] += factor * values[at]
