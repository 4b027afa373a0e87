"""From ratings to likes."""

import math
from numbers import Real
from typing import Any

import numpy as np

from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError

_SHORT_SCALE, _LONGEST_SCALE = 10, 100
_FEWEST_TO_TELL = 20  # a long scale from counts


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


def least_like(ratings: Floats, min_rating: Any, are_counts: bool | None = None) -> float:
    """The lowest rating that is a like: any count of plays, or the upper half of a scale.

    `are_counts` is what the name of their column says, if anything.
    """
    highest = ratings.max()
    if min_rating == "auto":
        if highest <= 0:
            raise InputError(f"No rating is a like: the highest is {highest:g}.")
        floor = 0 if are_counts or not _is_scale(ratings, are_counts is False) else highest / 2
        return float(ratings[ratings > floor].min())
    if not isinstance(min_rating, Real) or not 0 < float(min_rating) < math.inf:
        raise InputError(f"min_rating must be 'auto' or a number above 0, not {min_rating!r}.")
    if min_rating > highest:
        raise InputError(f"No rating reaches {min_rating:g}: the highest is {highest:g}.")
    return float(min_rating)


def _is_scale(ratings: Floats, is_named_so: bool) -> bool:
    """Counts have a long tail, so few of them lie in the upper half of their range."""
    highest, positive = ratings.max(), ratings[ratings > 0]
    upper = positive[positive > highest / 2]
    if 4 * len(upper) >= len(positive):
        may_tell = highest <= _LONGEST_SCALE and len(positive) >= _FEWEST_TO_TELL
        return bool(is_named_so or may_tell or highest <= _SHORT_SCALE)
    if highest > (_LONGEST_SCALE if is_named_so else _SHORT_SCALE):
        return False
    could_be_counts = ratings.min() >= 0 and (ratings == ratings.round()).all()
    if highest <= _SHORT_SCALE and (is_named_so or not could_be_counts):
        return True
    raise InputError(
        f"Only {len(upper):,} of {len(ratings):,} ratings are over half of the highest, "
        f"{highest:g}, so they may be counts. If they are, give ",
        Argument("min_rating", 1),
        "; if not, give it the lowest rating that is a like.",
    )


def strengths_of(ratings: Floats, min_rating: float) -> Floats:
    """0 for a dislike. The logarithm keeps a thousand plays from drowning out everything else."""
    return np.log1p(np.where(ratings >= min_rating, ratings, 0)) / math.log(2)


def last_rows(users: Array, items: Array, n_items: int) -> Ints:
    """The last row of each pair, by user and then by item, which is the order of a CSR array."""
    pairs = users.astype(np.int64) * n_items + items
    return len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
