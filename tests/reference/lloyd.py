"""Lloyd's algorithm, literally."""

import math

import numpy as np


def squared_distances(X, centres):
    return np.array([((X - centre) ** 2).sum(axis=1) for centre in centres]).T


def mean(values):
    rough = math.fsum(values) / len(values)
    return rough + math.fsum(values + [-rough] * len(values)) / len(values)


def lloyd(X, centres, steps, weights=None):
    """The centres and labels after some steps. An empty cluster takes the worst-fitted row."""
    X, centres = np.asarray(X, np.float64), np.array(centres, np.float64)
    weights = np.ones(len(X)) if weights is None else weights
    copies = weights.astype(int)  # whole numbers, so that the sums are exact
    for _ in range(steps):
        squares = squared_distances(X, centres)
        labels, errors = squares.argmin(axis=1), squares.min(axis=1) * (weights > 0)
        empty = [c for c in range(len(centres)) if not weights[labels == c].any()]
        for cluster, row in zip(empty, np.argsort(-errors, kind="stable"), strict=False):
            if errors[row] > 0:
                labels[row] = cluster
        for cluster in range(len(centres)):
            own = labels == cluster
            if weights[own].any():
                columns = np.repeat(X[own], copies[own], axis=0).T.tolist()
                centres[cluster] = [mean(column) for column in columns]
    return centres, squared_distances(X, centres).argmin(axis=1)
