"""The engine's cosine distances as similarities."""

import numpy as np

from vecinos.runtime.arrays import Floats

# Rows with nothing in common are at distance 1 give or take this much rounding.
_ROUNDING = 1e-12


def as_similarity(distances: Floats) -> Floats:
    """The cosine, and exactly 0 for rows with nothing in common."""
    similarity = 1 - distances
    return np.where(np.abs(similarity) > _ROUNDING, similarity, 0.0)
