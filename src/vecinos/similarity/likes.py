"""From ratings to likes."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError

_LONGEST_SCALE = 10  # greater ratings are taken for counts, of plays or purchases


def as_ratings(ratings: Any) -> Floats:
    try:
        values = np.asarray(ratings, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"ratings must be numbers: {error}.") from None
    if values.ndim != 1:
        raise InputError(f"ratings must be one column, but have shape {values.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(f"The rating at row {bad[0]} is missing or infinite.")
    return values


def least_like(ratings: Floats, min_rating: Any) -> float:
    """The lowest rating that counts as a like."""
    highest = ratings.max()
    if min_rating == "auto":
        if highest <= 0:
            raise InputError(f"No rating is a like: the highest is {highest:g}.")
        likes = ratings[ratings > (highest / 2 if highest <= _LONGEST_SCALE else 0)]
        if 4 * len(likes) < np.count_nonzero(ratings > 0):
            warnings.warn(
                f"Only {len(likes):,} of {len(ratings):,} ratings are likes, being over half of "
                f"{highest:g}. If they are counts, set the minimum rating to 1.",
                stacklevel=4,
            )
        return float(likes.min())
    if not isinstance(min_rating, Real) or not 0 < float(min_rating) < math.inf:
        raise InputError(f"min_rating must be 'auto' or a number above 0, not {min_rating!r}.")
    if min_rating > highest:
        raise InputError(f"No rating reaches {min_rating:g}: the highest is {highest:g}.")
    return float(min_rating)


def strengths_of(ratings: Floats, min_rating: float) -> Floats:
    """0 for a dislike. The logarithm keeps a thousand plays from drowning out everything else."""
    return np.log1p(np.where(ratings >= min_rating, ratings, 0)) / math.log(2)


def like_matrix(users: Array, items: Array, strengths: Floats, shape: tuple[int, int]) -> Any:
    """A users × items CSR array, where a dislike is a stored 0 and a pair's last row counts."""
    pairs = users.astype(np.int64) * shape[1] + items
    # `unique` gives first occurrences, in the order that CSR wants.
    last = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
    return sparse.csr_array((strengths[last], (users[last], items[last])), shape=shape)
