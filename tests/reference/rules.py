"""The k-NN rules as they are defined, one query at a time, from its distances to all rows."""

import numpy as np

from tests.reference.vote import largest


def neighbours(distances, k, include_ties=False, allowed=None):
    """The voters' positions, nearest first."""
    allowed = np.isfinite(distances) & (True if allowed is None else allowed)
    order = np.flatnonzero(allowed)[np.argsort(distances[allowed], kind="stable")]
    if include_ties and len(order) > k:
        return order[distances[order] <= distances[order[k - 1]]]
    return order[:k]


def neighbour_weights(weights, d, k, include_ties):
    ranks = np.searchsorted(d, d) if include_ties else np.arange(len(d))
    if callable(weights):
        return weights(d[None])[0]
    if not isinstance(weights, str):
        return np.asarray(weights, float)[ranks]
    if weights == "uniform":
        return np.ones(len(d))
    if weights == "rank":
        return k - ranks.astype(float)
    if weights == "dudani":
        return np.ones(len(d)) if d[-1] == d[0] else (d[-1] - d) / (d[-1] - d[0])
    return (d == 0) * 1.0 if d[0] == 0 else 1 / d ** {"distance": 1, "inverse_square": 2}[weights]


def class_weights(y, row_weights, class_weight):
    classes = np.unique(y).tolist()
    if class_weight != "balanced":
        return {c: (class_weight or {}).get(c, 1) for c in classes}
    counted = y[row_weights > 0]
    share = len(counted) / len(set(counted))
    return {c: share / max(1, np.sum(counted == c)) for c in classes}


def classify(
    distances,
    y,
    n_neighbors,
    *,
    allowed=True,
    sample_weight=None,
    weights="uniform",
    rule="vote",
    tie_break="mean_distance",
    include_ties=False,
    class_weight=None,
    min_votes=None,
    min_margin=None,
    min_share=None,
    max_distance=None,
):
    """The prediction (-1 if rejected) and the share of each class."""
    k, classes = n_neighbors, np.unique(y).tolist()
    row_weights = np.ones(len(y)) if sample_weight is None else sample_weight
    factor = class_weights(y, row_weights, class_weight)
    allowed = allowed & (row_weights > 0) & np.array([factor[c] > 0 for c in y])
    if rule == "class_mean_distance":
        rows = np.concatenate(
            [neighbours(distances, k, False, allowed & (y == c)) for c in classes]
        )
    else:
        rows = neighbours(distances, k, include_ties, allowed)
    d, labels = distances[rows], y[rows]
    own = {c: labels == c for c in classes if c in labels}

    if rule == "vote":
        votes = neighbour_weights(weights, d, k, include_ties) * row_weights[rows]
        scores = {c: votes[mine].sum() * factor[c] for c, mine in own.items()}
    else:
        means = {c: np.average(d[mine], weights=row_weights[rows][mine]) for c, mine in own.items()}
        exact = min(means.values()) == 0
        scores = {c: factor[c] * (mean == 0 if exact else 1 / mean) for c, mean in means.items()}
    cost = {
        "mean_distance": lambda c: d[own[c]].mean(),
        "nearest": lambda c: d[own[c]].min(),
        "rarest": lambda c: np.sum((y == c) & (row_weights > 0)),
        "first": lambda c: 0,
    }[tie_break]
    winner = min(largest({c: -cost(c) for c in largest(scores)}))
    shares = np.array([scores.get(c, 0) for c in classes]) / sum(scores.values())

    count, voters = own[winner].sum(), len(rows)
    rival = max([mine.sum() for c, mine in own.items() if c != winner], default=0)
    if min_votes == "majority":
        enough = count > voters / 2
    else:
        enough = min_votes is None or count >= min_votes * voters / k
    accepted = (
        enough
        and (min_margin is None or count - rival >= min_margin * voters / k)
        and (min_share is None or shares.max() >= min_share - 1e-13)
        and (max_distance is None or d.min() <= max_distance)
    )
    return winner if accepted else -1, shares


def regress(
    distances, y, n_neighbors, *, allowed=True, sample_weight=None, weights="uniform", **ties
):
    row_weights = np.ones(len(y)) if sample_weight is None else sample_weight
    include_ties = ties.get("include_ties", False)
    rows = neighbours(distances, n_neighbors, include_ties, allowed & (row_weights > 0))
    votes = neighbour_weights(weights, distances[rows], n_neighbors, include_ties)
    return np.average(y[rows], axis=0, weights=votes * row_weights[rows])
