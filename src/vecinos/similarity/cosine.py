"""The engine's cosine distances as similarities."""

from typing import Any

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.metrics.fitting import Distance
from vecinos.runtime.arrays import Floats
from vecinos.search.corpus import Corpus

# Rows with nothing in common are at distance 1 give or take this much rounding.
_ROUNDING = 1e-12


def cosine_corpus(vectors: Any, weights: Floats | None = None) -> Corpus:
    return Corpus(vectors, None, Distance("cosine", feature_weights=weights))


def as_similarity(distances: Floats) -> Floats:
    """The cosine, and exactly 0 for rows with nothing in common."""
    similarity = 1 - distances
    return np.where(np.abs(similarity) > _ROUNDING, similarity, 0.0)


def as_text_scores(distances: Floats, queries: Rows) -> Floats:
    """To the engine two zero vectors are identical, but as texts they share nothing."""
    scores = as_similarity(distances)
    scores[abs(queries).sum(axis=1) == 0] = 0
    return scores
