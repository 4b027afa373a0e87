"""Checks of the rows, weights and starting centres that k-means is given."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from vecinos.cluster.lloyd import directions
from vecinos.cluster.points import LocalPoints, zero_rows
from vecinos.encoding.arguments import check_sample_weight
from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import as_table
from vecinos.metrics.validation import numeric_rows
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import allowing_threads

NO_WEIGHT = "sample_weight must not be all zero weights."


def checked_points(
    table: Any, sample_weight: Any, spherical: bool, n_clusters: int, threads: int
) -> LocalPoints:
    with allowing_threads(threads):
        rows = kmeans_rows(table)
    weights, zero_weight = check_sample_weight(sample_weight, rows.shape[0]), 0.0
    if weights is not None and not weights.any():
        raise InputError(NO_WEIGHT)
    if spherical:
        weights, zero_weight = without_zero_rows(rows, weights, threads)
    points = LocalPoints(rows, weights, spherical, n_clusters, threads)
    points.zero_weight = zero_weight
    return points


def kmeans_rows(table: Any) -> Any:
    """A table as finite numbers, sparse if it came so."""
    if sparse.issparse(table):
        assert_all_finite(table.data, input_name="X")
        return table
    return numeric_rows(as_numbers(table), advice="Fill the missing values first.")


def without_zero_rows(
    rows: Any, weights: Floats | None, threads: int
) -> tuple[Floats | None, float]:
    """The weights under cosine, where zero rows get none; and the total that those had."""
    is_zero = zero_rows(rows, threads)
    if not is_zero.any():
        return weights, 0.0
    weights = np.ones(len(is_zero)) if weights is None else weights
    return weights * ~is_zero, float(weights[is_zero].sum())


def checked_centers(given: Any, n_clusters: int, n_columns: int, spherical: bool) -> Floats:
    given = as_table(given).toarray() if sparse.issparse(given) else given
    centers = np.array(numeric_rows(check_array(given, input_name="init")), np.float64)
    if centers.shape != (n_clusters, n_columns):
        raise InputError(
            f"The shape of the initial centers {centers.shape} does not match the number of "
            f"clusters {n_clusters} and of features {n_columns}."
        )
    if not spherical:
        return centers
    if not centers.any(axis=1).all():
        raise InputError("An initial centre is zero, so it has no direction for 'cosine'.")
    return directions(centers, centers)
