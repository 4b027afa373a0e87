"""Numbers that stand for a missing value, such as -999."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np
import polars as pl

from vecinos.tables.values.numbers import blank

_NINES = (99, 999, 9999, 99_999, 999_999, 9_999_999, 99.9, 99.99, 999.9, 999.99, 9999.9)
_APART = 5  # times the size of any other number on its side of 0
_REPEATED = 3


def codes_in(numbers: pl.Series) -> tuple[float, ...]:
    """The least and the greatest number, where one is of nines or round, and stands far apart.

    Any such negative number stands apart from numbers that are never negative.
    """
    codes = []
    for code in _extremes(numbers):
        is_round = code <= -100 and code % 100 == 0
        if not (is_round or abs(code) in _NINES or code == -9):
            continue
        others = numbers.filter(numbers != code).to_numpy()
        times, reach = numbers.count() - len(others), (np.sign(code) * others).max(initial=0)
        is_telling = times >= _REPEATED or (code <= -99 and not is_round)
        if is_telling and abs(code) >= _APART * reach and len(np.unique(others[:1000])) > 1:
            codes.append(code)
    return tuple(codes)


def codes_beyond(numbers: pl.Series, extent: tuple[float, float]) -> tuple[float, ...]:
    """Those of new data, which its training column did not have. A lone 99 is a number."""
    codes = codes_in(pl.Series(extent, dtype=pl.Float64).append(numbers))
    return tuple(code for code in codes if not extent[0] <= code <= extent[1])


def doubtful_code(numbers: pl.Series) -> int | None:
    """A repeated number that stands apart, but not so far that it cannot be a real one."""
    lowest, highest = _extremes(numbers)
    if lowest <= -9 and lowest.is_integer():
        code, apart = lowest, numbers.filter(numbers < 0)
    elif highest.is_integer() and highest in _NINES:
        code, apart = highest, numbers.filter(numbers > highest / 2)
    else:
        return None
    is_repeated = _REPEATED <= len(apart) < numbers.count()
    return int(code) if is_repeated and (apart == code).all() else None


def _extremes(numbers: pl.Series) -> tuple[float, float]:
    """The farthest number on each side of 0."""
    low, high = cast(tuple[float, float], (numbers.min() or 0.0, numbers.max() or 0.0))
    return min(low, 0.0), max(high, 0.0)


def named_codes(words: Sequence[str], decimal: str | None) -> list[float]:
    """The numbers among the user's words. -200 is missing also where it is written -200,0."""
    codes = []
    for word in words:
        with suppress(ValueError):
            codes.append(float(word.replace(decimal or ".", ".")))
    return codes


def without_codes(numbers: pl.Series, codes: Sequence[float]) -> pl.Series:
    return blank(numbers, numbers.is_in([*codes])) if codes else numbers
