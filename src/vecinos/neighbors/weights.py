"""How much each neighbour counts, given its distance and its rank."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError

NAMED_WEIGHTS = ("uniform", "distance", "inverse_square", "rank", "dudani")
Weights = str | Sequence[float] | Array | Callable[[Floats], Any] | None

EQUAL = np.empty((0, 0))  # stands for weights that are all 1


def check_weights(weights: Weights) -> Weights:
    """`weights` as a name, a callable or an array by rank."""
    if weights is None:
        return "uniform"
    if callable(weights) or (isinstance(weights, str) and weights in NAMED_WEIGHTS):
        return weights
    by_rank = np.asarray(weights)
    if by_rank.ndim != 1 or by_rank.dtype.kind not in "fiu":
        raise InputError(
            f"weights must be one of {NAMED_WEIGHTS}, a sequence of numbers by rank or a "
            f"callable, not {weights!r}."
        )
    if not (np.isfinite(by_rank).all() and (by_rank >= 0).all() and by_rank.any()):
        raise InputError(f"weights by rank must be finite, at least 0 and not all 0: {weights!r}.")
    return by_rank.astype(np.float64)


def is_uniform(weights: Weights) -> bool:
    return isinstance(weights, str) and weights == "uniform"


def depends_on_k(weights: Weights) -> bool:
    """Whether a neighbour's weight may change when the list grows longer."""
    return callable(weights) or (isinstance(weights, str) and weights in ("rank", "dudani"))


def neighbour_weights(weights: Weights, distances: Floats, include_ties: bool) -> Floats:
    """A weight for each slot of some ascending lists, or `EQUAL`.

    Only ratios within a list matter, so none exceeds 1 and no scale of distance can overflow.
    With `include_ties`, neighbours at one distance all get the weight of the first of them.
    """
    if is_uniform(weights):
        return EQUAL
    if isinstance(weights, str) and weights != "rank":
        return _by_distance(weights, distances)
    if isinstance(weights, str):
        raw = np.arange(distances.shape[1], 0.0, -1)
    elif callable(weights):
        raw = _called(weights, distances)
    else:
        raw = np.asarray(weights)[: distances.shape[1]]
    largest = raw.max(axis=-1, keepdims=True)
    scaled = np.broadcast_to(_relative(raw, np.where(largest, largest, 1.0)), distances.shape)
    if include_ties:
        return np.take_along_axis(scaled, first_of_equals(distances), axis=1)
    return scaled.copy()


def _by_distance(name: str, distances: Floats) -> Floats:
    nearest = distances[:, :1]
    if name != "dudani":
        inverse = _relative(nearest, distances)  # beside an exact match, all others get 0
        return inverse if name == "distance" else np.square(inverse, out=inverse)
    finite = np.where(distances < np.inf, distances, 0.0)
    farthest = finite.max(axis=1, keepdims=True)
    return _relative(farthest - finite, farthest - finite[:, :1])


def _relative(part: Array, whole: Array) -> Floats:
    """`part / whole`, at most 1, which 0/0 and ∞/∞ are too."""
    with np.errstate(all="ignore"):
        ratios: Floats = part / whole
    return np.fmin(ratios, 1.0, out=ratios)


def _called(function: Callable[[Floats], Any], distances: Floats) -> Floats:
    raw = np.asarray(function(distances.copy()), np.float64)
    if raw.shape != distances.shape:
        raise InputError(
            f"The weights function was given distances of shape {distances.shape} and must "
            f"return that shape, not {raw.shape}."
        )
    raw = np.where(distances < np.inf, raw, 0.0)
    if not (raw >= 0).all():
        raise InputError("The weights function returned a negative weight or NaN.")
    return raw


def first_of_equals(distances: Floats) -> Array:
    """For distances 1, 2, 2, 5, the positions 0, 1, 1, 3."""
    positions = np.zeros(distances.shape, np.intp)
    positions[:, 1:] = (distances[:, 1:] != distances[:, :-1]) * np.arange(1, distances.shape[1])
    return np.maximum.accumulate(positions, axis=1)
