"""Rows as vectors of comparable numbers: complete, scaled, and with categories one-hot."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse

from vecinos.encoding.columns import ColumnEncoder, fit_column_encoder
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError

# Two different categories then lie 1 apart, as do two numbers that differ by a standard deviation.
_HOT = math.sqrt(0.5)
MAX_CELLS = 500_000_000
_MOST_DENSE_PLACES = 500
_LEAST_PLACES_A_COLUMN = 4  # with fewer, a sparse matrix saves little


@dataclass(frozen=True)
class Vectorizer:
    """What `fit_vectorizer` has learnt, a list item for each column of the table.

    A number x becomes (x − centre) / scale, with `fill` in place of a missing one, unless that is
    None. A category takes one place for each training value. A missing or unseen value sets none
    of them, so it is equally far from all. With `is_sparse`, the vectors come as a CSR array.
    """

    categories: list[list[str] | None]
    fills: list[float | None]
    centres: list[float]
    scales: list[float]
    is_sparse: bool = False

    @property
    def sources(self) -> Ints:
        """For each place in a vector, the column that it comes from."""
        return np.repeat(np.arange(len(self.categories)), self._widths)

    @property
    def _widths(self) -> list[int]:
        return [1 if known is None else len(known) for known in self.categories]

    def transform(self, X: Any) -> Any:
        coding = ColumnEncoder(self.categories)
        width, height = sum(self._widths), X.shape[0]
        if height * width > MAX_CELLS and not self.is_sparse:
            raise InputError(
                f"With a column for each category, {height:,} rows need {width:,} columns, which "
                f"is more than the limit of {MAX_CELLS:,} cells. Leave out the column that has "
                f"{max(self._widths):,} categories."
            )
        cells = coding.encode(X)
        np.copyto(cells, np.array(self.fills, np.float64), where=np.isnan(cells))
        cells -= self.centres
        cells /= self.scales
        if not coding.categorical.any():
            return cells
        is_set = np.where(coding.categorical, cells >= 0, cells != 0)
        codes = np.where(coding.categorical & is_set, cells, 0).astype(np.int64)
        places = (np.cumsum([0, *self._widths[:-1]]) + codes)[is_set]
        values = np.where(coding.categorical, _HOT, cells)[is_set]
        starts = np.append(0, is_set.sum(axis=1).cumsum())
        vectors = sparse.csr_array((values, places, starts), shape=(height, width))
        return vectors if self.is_sparse else vectors.toarray()

    def decode(self, vectors: Any) -> list[Array]:
        """Each column of some vectors: numbers, or names with None where no place is set."""
        by_column, columns = sparse.csc_array(vectors), []
        for at, known in enumerate(self.categories):
            places = by_column[:, np.flatnonzero(self.sources == at)]
            if known is None:
                columns.append(places.toarray()[:, 0] * self.scales[at] + self.centres[at])
            else:
                codes = (places != 0) @ np.arange(1, len(known) + 1)
                columns.append(np.array([None, *known])[codes])
        return columns

    def only_categories_of(self, vectors: Any) -> Self:
        """With no name for the places that none of these vectors sets. The others do not move."""
        is_set, sources = np.asarray((vectors != 0).sum(axis=0)).ravel() > 0, self.sources
        categories = [
            known and nameless(known, compress(known, is_set[sources == at]))
            for at, known in enumerate(self.categories)
        ]
        return replace(self, categories=categories)

    def sparse_if_wide(self) -> Self:
        """For an estimator that takes either, sparse where the vectors would be mostly zeros."""
        most = max(_MOST_DENSE_PLACES, _LEAST_PLACES_A_COLUMN * len(self.categories))
        return replace(self, is_sparse=sum(self._widths) > most)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not False}

    @classmethod
    def from_json(cls, content: Any) -> Self:
        with suppress(TypeError, ValueError, OverflowError):
            vectorizer = cls(**content)
            *lists, is_sparse = vars(vectorizer).values()
            columns = zip(*lists, strict=True)
            if isinstance(is_sparse, bool) and all(_is_sound(*column) for column in columns):
                return vectorizer
        raise InputError("the description of the columns' scaling is damaged")


def nameless(categories: list[str], but: Iterable[str]) -> list[str]:
    """Sorted categories, all `but` some with a name that no cell has. Each keeps its place."""
    names, spared = [""], {*but}
    for name in categories:
        # No cell has a NUL, and the names must stay in order.
        names.append(name if name in spared else names[-1] + "\0")
    return names[1:]


def fit_vectorizer(
    X: Any,
    categorical_features: Any = None,
    *,
    scale: bool = True,
    center: bool = True,
    fill: bool = True,
) -> Vectorizer:
    """Learn each column's categories, or its median, mean and standard deviation.

    The statistics are of the cells that are present. Only a scaled column is centred, and a
    constant one is not scaled.
    """
    coding = fit_column_encoder(X, categorical_features)
    fills: list[float | None] = []
    centers, scales = [], []
    for known, cells in zip(coding.categories, coding.encode(X).T, strict=True):
        is_number = known is None
        values = cells[~np.isnan(cells)]
        values = values if len(values) else np.zeros(1)
        mean, deviation = _moments(values) if is_number and scale else (0.0, 1.0)
        fills.append(float(np.median(values)) if is_number and fill else None)
        centers.append(mean if center else 0.0)
        scales.append(deviation)
    return Vectorizer(coding.categories, fills, centers, scales)


def _moments(values: Floats) -> tuple[float, float]:
    extent = float(np.ptp(values))
    if extent == 0:
        return float(values[0]), 1.0
    unit = 2.0 ** math.frexp(extent)[1]  # keeps the squares in range, and rounds nothing
    small = values / unit
    return unit * float(small.mean()), unit * float(small.std()) or 1.0


def _is_sound(known: Any, fill: Any, center: Any, scale: Any) -> bool:
    if known is None:
        fill_is_sound = fill is None or math.isfinite(fill)
        return fill_is_sound and math.isfinite(center) and 0 < scale < math.inf
    in_order = known == sorted({str(name) for name in known})
    return bool(in_order and (fill, center, scale) == (None, 0, 1))
