"""Choosing an index."""

from vecinos.metrics.base import Metric, Rows
from vecinos.search.bits import BitIndex
from vecinos.search.columnwise import ColumnwiseIndex
from vecinos.search.dense.automatic import AutomaticIndex
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.index import Index
from vecinos.search.precomputed import GraphIndex
from vecinos.search.sparse.inverted import InvertedIndex

_INDEXES: list[type[Index]] = [
    AutomaticIndex,
    InvertedIndex,
    BitIndex,
    ColumnwiseIndex,
    GraphIndex,
    ExhaustiveIndex,
]


def build_index(metric: Metric, rows: Rows, algorithm: str = "auto") -> Index:
    """The fastest index for these prepared rows. `algorithm` is scikit-learn's hint.

    This call is cheap: an index does its work when first searched.
    """
    return next(kind for kind in _INDEXES if kind.serves(metric))(metric, rows, algorithm)
