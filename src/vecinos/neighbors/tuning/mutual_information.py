"""Feature weights from the mutual information between each column and the class."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse, special

from vecinos.encoding.columns import fit_column_encoder
from vecinos.encoding.containers import Table
from vecinos.metrics.validation import sparse_rows
from vecinos.runtime.arrays import Floats, Ints

_MOST_VALUES = 20
_MOST_BINS = 10
_MOST_REPEATED = 8  # values that are few in the smallest table, if they come twice on average
_SHUFFLES = 20
_NEGLIGIBLE = 1e-12  # nats; what rounding leaves of an independent column


def information_weights(
    table: Table, labels: Ints, weights: Floats | None, categorical_features: Any
) -> Floats:
    """Weights in proportion to I(column; class) that add up to 1; equal ones if all are 0.

    Counting finds information in any column that has too many values for the rows. So only a few
    are counted as they are. More numbers go into bins of equal frequency, and more categories are
    corrected for chance. A missing cell is a value of its own.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    counted = weights > 0
    n_rows, n_classes = int(counted.sum()), len(np.unique(labels[counted]))
    # Chance alone gives about values × classes / (2 × rows) nats.
    few = min(_MOST_VALUES, max(2, math.isqrt(n_rows * 4 // max(4, n_classes))))
    # So few rows would go into two or three bins, which hide what a column plainly tells.
    repeated = min(_MOST_REPEATED, n_rows // 2) if n_rows < _MOST_REPEATED**2 else 0
    information = np.zeros(table.shape[1])
    if sparse.issparse(table):
        for at, values, own_labels, own_weights in _sparse_columns(table, labels, weights):
            information[at] = _of_column(values, False, own_labels, own_weights, few, repeated)
    else:
        encoder = fit_column_encoder(table, categorical_features)
        labels, weights = labels[counted], weights[counted]
        for at, column in enumerate(encoder.encode(table).T):
            is_categorical = encoder.categories[at] is not None
            values = column[counted]
            own_repeated = min(repeated, int((values == values).sum()) // 2)
            information[at] = _of_column(values, is_categorical, labels, weights, few, own_repeated)
    information[information <= _NEGLIGIBLE] = 0
    if not information.any():
        information[:] = 1
    information /= information.sum()
    return information


def _sparse_columns(
    table: Table, labels: Ints, weights: Floats
) -> Iterator[tuple[int, Floats, Ints, Floats]]:
    """Each column's stored cells, and then one cell for all the zeros of each class."""
    columns = sparse_rows(table).tocsc()
    class_totals = np.bincount(labels, weights)
    classes = np.arange(len(class_totals))
    for at in np.flatnonzero(np.diff(columns.indptr)).tolist():
        span = slice(columns.indptr[at], columns.indptr[at + 1])
        rows = columns.indices[span]
        zeros = class_totals - np.bincount(labels[rows], weights[rows], len(classes))
        own_weights = np.append(weights[rows], zeros)
        counted = own_weights > 0
        values = np.append(columns.data[span], np.zeros(len(classes)))
        yield at, values[counted], np.append(labels[rows], classes)[counted], own_weights[counted]


def _of_column(
    values: Floats, is_categorical: bool, labels: Ints, weights: Floats, few: int, repeated: int
) -> float:
    distinct, codes = np.unique(values, return_inverse=True)  # NaN comes last, once
    n_known = np.count_nonzero(~np.isnan(distinct))
    if n_known <= max(few, repeated):
        return _information(codes, labels, weights)
    if is_categorical:
        return _beyond_chance(codes, labels, weights)
    # A value goes to the bin of its middle rank, so that equal cells are never parted.
    frequencies, n_bins = np.bincount(codes, weights)[:n_known], min(few, _MOST_BINS)
    middles = (np.cumsum(frequencies) - frequencies / 2) / frequencies.sum()
    bins = np.append((middles * n_bins).astype(np.int64), n_bins + 1)
    return _information(bins[codes], labels, weights)


def _beyond_chance(codes: Ints, labels: Ints, weights: Floats) -> float:
    """The information less that of the shuffled column, as in Vinh, Epps and Bailey (2010).

    It is stretched so that a column which decides the class gets its whole entropy, but at most
    to double, since rare categories leave little room above chance and much noise.
    """
    order, generator = np.lexsort((codes, weights, labels)), np.random.default_rng(0)
    codes, labels, weights = codes[order], labels[order], weights[order]
    shuffles = (generator.permutation(codes) for _ in range(_SHUFFLES))
    chance = sum(_information(shuffled, labels, weights) for shuffled in shuffles) / _SHUFFLES
    entropy = _entropy(labels, weights)
    room = max(1 - chance / entropy, 0.5) if entropy else 1.0
    return (_information(codes, labels, weights) - chance) / room


def _information(bins: Ints, labels: Ints, weights: Floats) -> float:
    pairs = np.unique(bins * (labels.max() + 1) + labels, return_inverse=True)[1]
    return _entropy(bins, weights) + _entropy(labels, weights) - _entropy(pairs, weights)


def _entropy(codes: Ints, weights: Floats) -> float:
    shares = np.bincount(codes, weights) / weights.sum()
    return float(-special.xlogy(shares, shares).sum())
