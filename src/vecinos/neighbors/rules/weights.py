"""How much each neighbour counts, given its distance and its rank."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vecinos.neighbors.neighborhoods import Neighborhoods, first_of_equals
from vecinos.neighbors.rules.tally import Votes
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import Argument, InputError

NAMED_WEIGHTS = ("uniform", "distance", "inverse_square", "rank", "dudani")
Weights = str | Sequence[float] | Array | Callable[[Floats], Any] | None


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


def weigh(
    neighbors: Neighborhoods, weights: Weights, k: int, include_ties: bool, scaled: bool = True
) -> Votes:
    """The votes of each query's k nearest rows and, with `include_ties`, of all as near.

    Only their ratios within a list matter, so they are `scaled` to where none can overflow.
    """
    distances, counts = neighbors.distances, neighbors.counts
    if not include_ties:
        distances = distances[:, :k]
    voting = distances < np.inf
    if include_ties:
        voting &= distances <= distances[:, k - 1, None]
    if neighbors.sample_weights is None:
        votes = voting.astype(np.float64)
    else:
        votes = np.where(voting, neighbors.sample_weights[:, : voting.shape[1]], 0.0)
        if scaled:  # small weights go up, exactly, so that their products do not underflow
            votes = np.ldexp(votes, -np.frexp(votes.max(axis=1, keepdims=True))[1].clip(max=0))
    if not is_uniform(weights):
        by_rank = _neighbor_weights(weights, distances[:, :k], include_ties, scaled)
        votes[:, :k] *= by_rank
        votes[:, k:] *= by_rank[:, -1:]  # a later slot votes only when tied with the k-th
    if counts is None:
        return Votes(distances, voting, votes, votes)
    return Votes(distances, counts * voting, np.where(counts, votes, 0.0), votes)


def _neighbor_weights(
    weights: Weights, distances: Floats, include_ties: bool, scaled: bool
) -> Floats:
    """A weight for each slot of some ascending lists. If they are `scaled`, none exceeds 1.

    With `include_ties`, neighbours at one distance all get the weight of the first of them.
    """
    if isinstance(weights, str) and weights != "rank":
        return _by_distance(weights, distances, scaled)
    if isinstance(weights, str):
        raw = np.arange(distances.shape[1], 0.0, -1)
    elif callable(weights):
        raw = _called(weights, distances)
    else:
        raw = np.asarray(weights)[: distances.shape[1]]
    if scaled:
        largest = raw.max(axis=-1, keepdims=True)
        raw = _ratio(raw, np.where(largest, largest, 1.0))
    by_slot = np.broadcast_to(raw, distances.shape)
    return np.take_along_axis(by_slot, first_of_equals(distances), 1) if include_ties else by_slot


def _by_distance(name: str, distances: Floats, scaled: bool) -> Floats:
    nearest = distances[:, :1]
    if name != "dudani":
        refuse_negative(nearest, f"weights={name!r}", Argument("weights", "dudani"))
        inverses = inverse_distances(distances, nearest)
        if not scaled:
            return np.where(nearest, 1 / distances ** (1 if name == "distance" else 2), inverses)
        return inverses if name == "distance" else np.square(inverses, out=inverses)
    finite = np.where(distances < np.inf, distances, np.where(nearest < np.inf, nearest, 0.0))
    finite *= np.where(nearest < -1, 0.5, 1.0)  # or a difference across 0 could overflow
    farthest = finite.max(axis=1, keepdims=True)
    return _ratio(farthest - finite, farthest - finite[:, :1])


def inverse_distances(distances: Floats, smallest: Floats) -> Floats:
    """1/d, in units of its largest value. Beside a distance of 0, all others get 0."""
    return _ratio(smallest, distances)


def refuse_negative(distances: Floats, subject: str, alternative: str | Argument) -> None:
    if distances.min() < 0:
        problem = f"divides by distances, but the metric gave a negative one, {distances.min():g}"
        raise InputError(f"{subject} {problem}. Use ", alternative, " instead.")


def _ratio(part: Array, whole: Array) -> Floats:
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
