"""Regression: the weighted mean of the neighbours' targets, however they were found."""

import numpy as np

from vecinos.neighbors.neighborhoods import Neighborhoods, last_of_equals
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.rules.weights import depends_on_k, weigh
from vecinos.runtime.arrays import Bools, Floats, Ints


def means_by_k(
    neighbors: Neighborhoods, voting: Voting, fallback: Floats, sizes: Ints
) -> tuple[Floats, Bools]:
    """The means (queries, sizes, outputs) for several ascending k, and which of them had a voter.

    The others are `fallback`.
    """
    if depends_on_k(voting.weights) and len(sizes) > 1:
        each = [means_by_k(neighbors, voting, fallback, k) for k in sizes[:, None]]
        means, answered = map(np.hstack, zip(*each, strict=True))
        return means, answered
    weights = weigh(neighbors, voting.weights, sizes[-1], voting.include_ties).weights
    # Scaled exactly to add up to less than 1, they keep the sums within the targets' range.
    weights = np.ldexp(weights, -np.frexp(weights.sum(axis=1, keepdims=True))[1])[:, :, None]
    ends = last_of_equals(neighbors.distances)[:, sizes - 1] if voting.include_ties else sizes - 1
    last_voters = np.arange(len(weights))[:, None], ends
    totals = weights.cumsum(axis=1)[last_voters]
    sums = (weights * neighbors.targets[:, : weights.shape[1]]).cumsum(axis=1)[last_voters]
    means = np.divide(sums, totals, out=np.full(sums.shape, fallback), where=totals > 0)
    return means, totals[:, :, 0] > 0


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """The mean of some rows, which no scale of values or weights can overflow. 0 if weightless."""
    weights = np.ldexp(weights, -np.frexp(weights.sum())[1])
    return np.asarray((weights[:, None] * values).sum(axis=0) / (weights.sum() or 1.0))
