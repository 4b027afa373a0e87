"""Exhaustive float64 search in plain NumPy."""

import numpy as np


def distances(queries, rows, metric, p=3.0, weights=None):
    """Every distance, from direct differences.

    NumPy adds up to 128 terms in eight running sums, the order that the package fixes, so on rows
    that narrow the polynomial metrics agree to the last bit. Euclidean does on any rows.
    """
    queries, rows = np.asarray(queries, np.float64), np.asarray(rows, np.float64)
    weights = np.ones(rows.shape[1]) if weights is None else weights
    if metric == "inner_product":
        return np.array([0.0 - (weights * (query * rows)).sum(axis=1) for query in queries])
    if metric == "correlation":
        queries, rows, metric = _centred(queries, weights), _centred(rows, weights), "cosine"
    if metric == "cosine":
        queries, rows = _unit(queries, weights), _unit(rows, weights)
    return np.array([_from_one(query, rows, metric, p, weights) for query in queries])


def _centred(rows, weights):
    offsets = rows - rows[:, :1]
    return offsets - (weights * offsets).sum(axis=1, keepdims=True) / weights.sum()


def _unit(rows, weights):
    lengths = np.sqrt((weights * rows**2).sum(axis=1, keepdims=True))
    return np.divide(rows, lengths, out=np.zeros_like(rows), where=(lengths > 0) & (weights > 0))


def _in_eight_sums(terms):
    """Each row's sum, in the package's order at any width."""
    whole = terms.shape[1] // 8 * 8
    if terms.shape[1] <= 128:
        return terms.sum(axis=1)
    sums = terms[:, :whole].reshape(len(terms), -1, 8).cumsum(axis=1)[:, -1]
    return np.column_stack([sums.sum(axis=1), terms[:, whole:]]).cumsum(axis=1)[:, -1]


def _from_one(query, rows, metric, p, weights):
    gaps = np.abs(rows - query)
    match metric:
        case "euclidean":
            return np.sqrt(_in_eight_sums(weights * gaps**2))
        case "sqeuclidean":
            return (weights * gaps**2).sum(axis=1)
        case "manhattan":
            return (weights * gaps).sum(axis=1)
        case "chebyshev":
            return (weights * gaps).max(axis=1)
        case "minkowski":
            return (weights * gaps**p).sum(axis=1) ** (1 / p)
        case "cosine":
            half_square = (weights * gaps**2).sum(axis=1) / 2
            return np.where(rows.any(axis=1) != query.any(), 1.0, half_square)
        case "haversine":
            halves = np.sin(gaps / 2) ** 2
            chord = halves[:, 0] + np.cos(query[0]) * np.cos(rows[:, 0]) * halves[:, 1]
            return 2 * np.arcsin(np.sqrt(np.clip(chord, 0, 1)))


def nearest(all_distances, k):
    """The k smallest of each row of distances and their columns, ordered by (distance, column)."""
    columns = np.argsort(all_distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(all_distances, columns, axis=1), columns
