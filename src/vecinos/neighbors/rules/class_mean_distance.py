"""The class whose own k nearest rows are nearest on average wins."""

from vecinos.neighbors.rules.mean_distance import inverse_mean_distance, unscaled_inverse
from vecinos.neighbors.rules.registry import register

register(
    "class_mean_distance", is_per_class=True, has_flat_shares=True, unscaled_score=unscaled_inverse
)(inverse_mean_distance)
