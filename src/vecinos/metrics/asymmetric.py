"""A lower bound under which a row has other coordinates as a query than as a fitted row."""

from abc import abstractmethod

from vecinos.metrics.dense import DenseMetric
from vecinos.runtime.arrays import Array, Floats, Ints


class AsymmetricPoints(DenseMetric):
    floor = 0.0  # in `lower_bound`, √(d² + floor²) takes the place of d

    @abstractmethod
    def query_coordinates(self, queries: Array, positions: Ints) -> tuple[Array, Floats | float]:
        """The points of `queries[positions]`, and what to add to the bound's `slack` for each."""
