"""What the ways to assign dense rows share. Which one is used affects only speed.

Hamerly's bounds (2010) prove for most rows that their nearest centre has not changed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from vecinos.cluster.blocks import NO_BAN
from vecinos.metrics.formula import euclidean, sum_of_squares
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.tiers import BreakEven

UNDERFLOW = 1e-140  # a distance below this may have lost digits when it was squared
Encoded = TypeVar("Encoded")


class Centers(NamedTuple):
    values: Floats
    unit_weights: Floats
    drift: Floats  # how far each has moved since the last assignment,
    others_drift: Floats  # and the farthest that any other has
    margin: float  # a little over 1: covers the rounding of a float64 distance


class Bounds(NamedTuple):
    labels: Array
    upper: Floats  # on the distance to the row's own centre
    lower: Floats  # on the distance to any other


class BlockRows(Protocol):
    """A block's rows, and what it keeps of them between steps while memory lasts."""

    lower_bounds: Any  # Elkan's, until the block forgets its labels

    def has_room_for_lower_bounds(self) -> bool: ...

    def load(self) -> Array: ...

    def load_some(self, positions: Ints) -> tuple[Array, Ints]:
        """Rows that include those wanted, and where these are among them."""

    def encoded(self, encode: Callable[["BlockRows"], Encoded]) -> Encoded:
        """`encode(self)`, which is called only once if the result can be kept."""


class Ready(NamedTuple):
    exact: Centers
    assigner: "Assigner | None" = None  # without one, NumPy assigns
    encoded: Any = None  # the centres as its kernels take them


class Assigner(ABC):
    """Finds each row's nearest centre in compiled code."""

    break_even: ClassVar[BreakEven]
    bytes_a_row = 44  # for Hamerly's bounds, and beside a row's codes
    elkan_bytes_a_row = 0  # beyond those

    def encode(self, centers: Floats) -> Any:
        return None

    def assign(self, rows: BlockRows, centers: Ready, bounds: Bounds) -> None:
        """Bring the labels and bounds up to date."""
        listed = np.empty(len(bounds.labels), np.int64)
        count = _list_undecided(centers.exact, bounds, listed)
        self.assign_listed(rows, centers, bounds, NO_BAN, listed[:count])

    @abstractmethod
    def assign_listed(
        self, rows: BlockRows, centers: Ready, bounds: Bounds, banned: Array, listed: Ints
    ) -> None:
        """Give the listed rows their nearest centre, other than `banned[row]` if there is a ban."""


@kernel
def _list_undecided(centers: Centers, bounds: Bounds, undecided: Ints) -> int:
    """Loosen the bounds by the centres' moves; list and count the rows they no longer decide."""
    count, shrink = 0, 2 - centers.margin
    for row in range(len(bounds.labels)):
        label = bounds.labels[row]
        upper = (bounds.upper[row] + centers.drift[label]) * centers.margin
        lower = (bounds.lower[row] - centers.others_drift[label]) * shrink
        bounds.upper[row], bounds.lower[row] = upper, lower
        undecided[count] = row
        count += not upper < lower
    return count


@kernel
def fill_drift(old: Floats, centers: Centers) -> None:
    farthest = second = 0.0
    for cluster in range(len(old)):
        square = sum_of_squares(centers.unit_weights, old[cluster], centers.values[cluster])
        centers.drift[cluster] = drift = math.sqrt(square) * centers.margin + UNDERFLOW
        farthest, second = max(farthest, drift), max(second, min(farthest, drift))
    for cluster in range(len(old)):
        centers.others_drift[cluster] = second if centers.drift[cluster] == farthest else farthest


@inline
def nearer(
    centers: Centers, values: Array, other: int, label: int, best: float, second: float
) -> tuple[int, float, float]:
    """A row's label and its two least distances, once another centre has been measured."""
    distance = euclidean(centers.unit_weights, centers.values[other], values)
    if distance < best or (distance == best and _wins_tie(centers, values, other, label)):
        return other, distance, min(second, best)
    return label, best, min(second, distance)


@subroutine
def _wins_tie(centers: Centers, values: Array, other: int, label: int) -> bool:
    """A square root can merge two sums; where the sums tie too, the first centre wins."""
    theirs = sum_of_squares(centers.unit_weights, centers.values[other], values)
    ours = sum_of_squares(centers.unit_weights, centers.values[label], values)
    return theirs < ours or (theirs == ours and other < label)
