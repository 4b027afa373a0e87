"""A stretch of rows with its current labels: the unit of work for threads and for Dask."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from vecinos.cluster.sums import NO_CLUSTER, Moves, Sums
from vecinos.runtime.arrays import Array, Floats, Ints

NO_BAN = np.empty(0, np.int32)


def squared_rounding(n_terms: Any) -> Any:
    """Squared distances below this share of a centre's squared length are only rounding."""
    return ((n_terms + 16) * 2.0**-52) ** 2


class Block(ABC):
    """Rows as k-means sees them: under cosine, scaled to unit length.

    `centers` below is what the block's `Layout.prepare` made of an array of centres.
    """

    def __init__(self, weights: Floats, labels: Array) -> None:
        self.weights = weights
        self.labels = labels

    def forget(self) -> None:
        self.labels[:] = NO_CLUSTER

    @abstractmethod
    def assign(self, centers: Any) -> None:
        """Set `labels` to the nearest centres, the first of equals."""

    @abstractmethod
    def runners_up(self, centers: Any) -> Array:
        """Each row's nearest centre other than its own."""

    @abstractmethod
    def squared_distances(self, centers: Any, labels: Array) -> Floats:
        """From each row to the centre that `labels` names."""

    @abstractmethod
    def all_distances(self, centers: Any) -> Floats:
        """From each row to each centre."""

    @abstractmethod
    def move(self, sums: Sums, moves: Moves) -> None:
        """Take some rows from their old clusters' sums to their new ones'."""

    @abstractmethod
    def take(self, positions: Ints) -> Any:
        """A copy of some rows."""


class Layout(ABC):
    """How one kind of table is cut into blocks, and how centres are made ready for them."""

    rows_per_block: int

    @abstractmethod
    def block(self, part: slice, weights: Floats, labels: Array) -> Block: ...

    @abstractmethod
    def prepare(self, centers: Floats, previous: Floats | None) -> Any:
        """`previous` is where the same centres were at the last assignment."""
