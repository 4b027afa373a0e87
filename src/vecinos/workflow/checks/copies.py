"""Rows that repeat others, exactly or nearly. A row is easy to predict from its own copy."""

import math

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from vecinos.neighbors.duplicate_groups import find_duplicates
from vecinos.neighbors.source import without_own_rows
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.notes import warn
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.selection.editing.doubt import N_NEAREST
from vecinos.tables.wording import count
from vecinos.workflow.model.distances import TableDistance
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.predictions import NewRows
from vecinos.workflow.model.training_data import TrainingData

_CHANCE_PAIRS = 0.2  # in a whole table
_NEAR = 0.1  # of the usual distance to the nearest row, at most
_CHANCE_GAP = 1e-4
_LEAST_STEP = 1.5  # from one distance to the next, to be a gap
_MANY_COPIES = 0.25  # of the rows; by chance, a ninth at most seem to have one
_FEWEST_COPIES = 10
_FEW_COPIES = 0.01  # as a share of the rows; so few flatter no score
_ROWS_SAMPLED = 1000
_SAME_TARGET = 0.95  # the share of near copies that must have it
_FEWEST_GROUPS = 3  # in a class; fewer are just what the class looks like
_LARGEST_GROUP = 0.1  # as a share of the rows; a larger one is a cluster
_STRETCHES = 20  # of time, each of which is left out whole while a distance is learnt


def copy_groups(data: TrainingData) -> Ints:
    """A number for each row, which it shares with its copies unless they may be mere chance."""
    groups = np.unique(data.X.hash_rows().to_numpy(), return_inverse=True)[1]
    n_rows, n_copies = len(data), len(data) - groups.max() - 1
    if n_copies <= _FEW_COPIES * n_rows or not _exceeds_chance(data.X, n_copies, n_rows**2 / 2):
        groups = np.arange(n_rows)
    near = _near_copies(data)
    groups = groups if near is None else merged_groups(groups, near)
    are_classes = groups.max() + 1 < _FEWEST_GROUPS * len(data.class_sizes)
    return np.arange(n_rows) if are_classes else groups


def left_out_together(data: TrainingData) -> Ints | None:
    """Copies, a subject's rows and those of a stretch of time do not predict one another."""
    groups = data.copies
    if data.groups is not None and groups is not None:
        groups = merged_groups(groups, data.groups)
    elif data.times is not None:
        edges = np.quantile(data.times, np.arange(1, _STRETCHES) / _STRETCHES)
        groups = np.searchsorted(edges, data.times)
    return groups if groups is not None and np.ptp(groups) else None


def unseen_rows(model: FittedModel, new: NewRows, learnt: pl.DataFrame | None) -> Bools:
    """The new rows that may count in a score. `learnt` has the training rows, if they are known."""
    if learnt is None:
        is_learnt = model.has_learnt(new.X)
    else:
        is_learnt = np.isin(new.X.hash_rows(), learnt.hash_rows())
    n_pairs, columns = len(new.X) * len(model.lines), new.X if learnt is None else learnt
    if not _exceeds_chance(columns, int(is_learnt.sum()), n_pairs):
        return np.ones(len(new.X), bool)
    share = f"{count(is_learnt.sum(), 'row')} of {len(new.X):,} in {new.table.source}"
    warn(f"the model has learnt from {share}, so the score does not count those")
    return ~is_learnt


def _exceeds_chance(X: pl.DataFrame, n_found: int, n_pairs: float) -> bool:
    """Whether so many of some pairs of rows are alike that it is not for want of values.

    Where the columns have few, rows coincide by chance, and so will new ones.
    """
    shares = (column.alias("").hash().unique_counts().to_numpy() / len(X) for column in X)
    return bool(n_found > 3 * n_pairs * np.prod([share @ share for share in shares]))


def merged_groups(first: Ints, second: Ints) -> Ints:
    """The groups that are left when those of two kinds that share a row are joined."""
    first, second = (np.unique(groups, return_inverse=True)[1] for groups in (first, second))
    size = 2 * len(first)
    links = sparse.coo_array((np.ones(len(first)), (first, len(first) + second)), (size, size))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]


def _near_copies(data: TrainingData) -> Ints | None:
    """Groups of rows that lie far nearer than chance has it, and have the same target."""
    kinds = [column_type.kind for column_type in data.schema.types.values()]
    if len(data) < 2 * N_NEAREST or not (kinds.count("number") > 1 or data.schema.vectors):
        return None
    X = TableDistance({"metric": "euclidean"}, True).fit(data)[0].apply(data.X)
    rows = data.sample(min(len(data), _ROWS_SAMPLED), 0)
    found = NearestNeighbors(n_neighbors=N_NEAREST + 1).fit(X).kneighbors(X[rows])
    distances, nearest = without_own_rows(found[0], found[1], rows)
    radius = radius_of_copies(distances)
    is_near = (distances[:, 0] > 0) & (distances[:, 0] <= radius)
    if is_near.mean() <= 2 * _FEW_COPIES:
        return None
    if np.mean(data.y[rows[is_near]] == data.y[nearest[is_near, 0]]) < _SAME_TARGET:
        return None
    groups = find_duplicates(X, radius=radius)
    if np.bincount(groups[groups >= 0]).max() > max(N_NEAREST, _LARGEST_GROUP * len(data)):
        return None
    return np.where(groups < 0, -1 - np.arange(len(groups)), groups)


def radius_of_copies(distances: Floats) -> float:
    """The distance within which rows are near copies, from some rows' nearest distances."""
    return max(_near_radius(distances), _radius_of_many_copies(distances))


def _near_radius(distances: Floats) -> float:
    """A distance within which hardly any two rows would lie by chance.

    In d dimensions, a share of about r^d of the rows have a neighbour within r times the usual
    distance. d is estimated from the two nearest distances (Facco et al., 2017). The radius
    reaches farther if an empty gap parts the nearest pairs from the rest: k pairs lie within r
    times the next distance with a chance of r^(dk).
    """
    first, second = distances[distances[:, 0] > 0][:, [0, min(1, distances.shape[1] - 1)]].T
    if not len(first):
        return 0.0
    inverse_dimension = np.median(np.log(second / first)) / math.log(2)
    share = min(_NEAR, (_CHANCE_PAIRS / len(distances)) ** inverse_dimension)
    usual = np.median(first)
    # Equal distances count once, as between the steps of a scale.
    logs = np.unique(np.log(first / usual).round(6))
    gaps, nearer = np.diff(logs), logs[:-1]
    is_unlikely = np.arange(1, len(logs)) * gaps > -math.log(_CHANCE_GAP) * inverse_dimension
    apart = nearer[is_unlikely & (gaps > math.log(_LEAST_STEP)) & (nearer <= math.log(_NEAR))]
    return float(usual * np.exp(apart + 1e-6).max(initial=share))


def _radius_of_many_copies(distances: Floats) -> float:
    """Where many rows have near copies, those pass for the usual neighbours in `_near_radius`.

    They show as a tenfold step in a row's distances, and the usual neighbours lie beyond it.
    """
    inner, outer = distances[:, :-1], distances[:, 1:]
    is_step = (inner > 0) & (inner < _NEAR * outer)
    rows = is_step.any(axis=1)
    if rows.sum() < max(_FEWEST_COPIES, _MANY_COPIES * len(distances)):
        return 0.0
    copies, others = ((side * is_step)[rows].max(axis=1) for side in (inner, outer))
    return float(min(2 * np.quantile(copies, 0.9), _NEAR * np.median(others)))
