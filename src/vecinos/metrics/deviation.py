"""Standard deviations that no order of the rows can alter, of all rows or without a group.

Sums are exact and the rest is in twice float64's precision. So the result is rounded once, and
taking a group off the sums gives the bits of starting again without it.
"""

import math
from typing import Any

import numpy as np

from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.progress import batches

_VALUES_AT_ONCE = 1 << 13  # so that the many temporary arrays stay in the cache


def deviation(values: Floats) -> float:
    """The population's standard deviation of values that are not all alike."""
    origin, unit = _origin_and_unit(values)
    sums = sum(
        _terms(values[part], origin, unit, len(values)).sum(axis=2)
        for part in batches(len(values), _VALUES_AT_ONCE)
    )
    return unit * float(_from_sums(len(values), sums))


def deviations_without(values: Floats, groups: Ints, n_groups: int) -> Floats:
    """The `deviation` without each group, or NaN where that holds most of the scatter."""
    origin, unit = _origin_and_unit(values)
    terms = _terms(values, origin, unit, len(values))
    by_group = np.array([[np.bincount(groups, each, n_groups) for each in own] for own in terms])
    whole = by_group.sum(axis=2, keepdims=True)
    counts = len(values) - np.bincount(groups, minlength=n_groups).astype(np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        rest = _from_sums(counts, whole - by_group)
    # Subtracting most of the scatter would lose the rest.
    is_sound = counts * rest**2 > len(values) * _from_sums(len(values), whole) ** 2 / 4
    return np.where(is_sound, unit * rest, np.nan)


def _origin_and_unit(values: Floats) -> tuple[float, float]:
    """They take the values to between 0 and 1. The unit is a power of two, and rounds nothing."""
    return float(values.min()), 2.0 ** math.frexp(np.ptp(values))[1]


def _terms(values: Floats, origin: float, unit: float, count: int) -> Floats:
    """The values and their squares, each in three parts of which any `count` add up exactly."""
    high, low = _two_sum(values / unit, -origin / unit)
    square, error = _two_product(high, high)
    step = 2.0 ** (count.bit_length() - 51)
    terms = np.empty((2, 3, len(values)))
    for parts, first, second in (terms[0], high, low), (terms[1], square, error + 2 * high * low):
        parts[0] = _multiple_of(step, first)
        rest = (first - parts[0]) + second
        parts[1] = _multiple_of(step**2, rest)
        parts[2] = _multiple_of(step**3, rest - parts[1])
    return terms


def _multiple_of(step: float, values: Floats) -> Floats:
    shift = 1.5 * 2**52 * step  # beside this, float64 keeps nothing finer than the step
    return (values + shift) - shift


def _from_sums(count: Any, sums: Any) -> Any:
    """√(n·Σx² − (Σx)²) / n, from the sums of `_terms`."""
    (total, squares), (total_low, squares_low) = _two_sum(sums[:, 0], sums[:, 1])
    first, first_low = _two_product(count, squares)
    second, second_low = _two_product(total, total)
    first_low += count * (squares_low + sums[1, 2])
    second_low += 2 * total * (total_low + sums[0, 2])
    high, low = _two_sum(first, -second)
    low += first_low - second_low
    # One step of Newton's method corrects the rounding of the root and of the division.
    guess = np.sqrt(high + low) / count
    root, root_low = _two_product(guess, count)
    square, square_low = _two_product(root, root)
    residual = (high - square) + (low - square_low - 2 * root * root_low)
    return guess + residual / (2 * root * count)


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """A sum and its rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """A product and its rounding error (Dekker)."""
    product, (a_high, a_low), (b_high, b_low) = a * b, _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(a: Any) -> tuple[Any, Any]:
    scaled = (2.0**27 + 1) * a
    high = scaled - (scaled - a)
    return high, a - high
