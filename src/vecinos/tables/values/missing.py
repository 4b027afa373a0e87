"""Numbers that stand for a missing value, such as -999."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Floats
from vecinos.tables.values.numbers import blank

# Nines with any last digit, as 97, 998 and 999.25 are, or eights or sevens.
_CODE = re.compile(r"9+[789](?:\.9+|\.25)?|88+|77+")
_APART = 5  # times the size of any other number on its side of 0
_REPEATED = 3
_FEW_LEVELS = 4
_MOST_CODES = 4  # on one side: refused, unknown, not asked


def codes_in(numbers: pl.Series) -> tuple[float, ...]:
    """The least and the greatest numbers, where they look like codes and stand far apart."""
    codes: list[float] = []
    for extreme in filter(_looks_like_a_code, _extremes(numbers)):
        rest, found = numbers.drop_nulls().to_numpy(), [extreme]
        side = np.sign(extreme)
        for _ in range(_MOST_CODES):
            rest = rest[rest != found[-1]]
            if _stands_apart(found, rest, numbers.count() - len(rest)):
                codes += found
                break
            found.append(float(side * (side * rest).max(initial=0)))
            if not _looks_like_a_code(found[-1]):
                break
    return tuple(codes)


def is_certain(code: float) -> bool:
    """Whether no such number is ever meant, as a price of 999 or a refund of 200 may be."""
    return code <= -999 and code % 100 != 0


def _looks_like_a_code(number: float) -> bool:
    is_round = number <= -200 and number % 100 == 0
    return is_round or number == -9 or _CODE.fullmatch(f"{abs(number):.10g}") is not None


def _stands_apart(codes: list[float], others: Floats, times: int) -> bool:
    """A negative code stands apart from numbers that are never negative, whatever their size."""
    code, levels = codes[-1], np.unique(others[:1000])
    if len(levels) < 2:
        return False
    on_its_side, largest = (np.sign(code) * others).max(initial=0), np.abs(others).max()
    is_repeated = times >= _REPEATED
    if is_certain(codes[0]):
        return bool(-code >= (2 if is_repeated else _APART) * on_its_side)
    # Beside prices of 5, 9 and 19, 99 is one more. Beside answers from 1 to 5, it is none.
    are_tiers = len(levels) <= _FEW_LEVELS and (np.diff(levels) != 1).any()
    if abs(code) < _APART * on_its_side or (0 < code < 100 and are_tiers):
        return False
    if code > 0:
        return is_repeated
    is_beyond_all = -code >= 2 * largest
    return (is_beyond_all or not on_its_side) if is_repeated else (is_beyond_all and code == -99)


def codes_beyond(numbers: pl.Series, extent: tuple[float, float]) -> tuple[float, ...]:
    """Those of new data, which its training column did not have. A lone 99 is a number."""
    codes = codes_in(pl.Series(extent, dtype=pl.Float64).append(numbers))
    return tuple(code for code in codes if not extent[0] <= code <= extent[1])


def doubtful_code(numbers: pl.Series) -> int | None:
    """A repeated number that stands apart, but not so far that it cannot be a real one."""
    lowest, highest = _extremes(numbers)
    if lowest <= -9 and lowest.is_integer():
        code, apart = lowest, numbers.filter(numbers < 0)
    elif highest.is_integer() and _looks_like_a_code(highest):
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
