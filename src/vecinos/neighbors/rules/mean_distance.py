"""Among the k nearest rows, the class whose rows are nearest on average wins."""

import numpy as np

from vecinos.neighbors.rules.registry import register
from vecinos.neighbors.rules.tally import Tally
from vecinos.neighbors.rules.weights import inverse_distances, refuse_negative
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Argument


def unscaled_inverse(tally: Tally) -> Floats:
    return 1 / tally.mean_distances(tally.votes.weights)


@register("mean_distance", has_flat_shares=True, unscaled_score=unscaled_inverse)
def inverse_mean_distance(tally: Tally) -> Floats:
    """The inverse of each class's mean distance. A mean of 0 takes everything."""
    refuse_negative(tally.votes.distances, "A mean-distance rule", Argument("rule", "vote"))
    means = tally.mean_distances(tally.votes.weights)
    return np.where(means < np.inf, inverse_distances(means, means.min(axis=1, keepdims=True)), 0.0)
