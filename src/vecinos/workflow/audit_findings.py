"""The rows that an audit lists: duplicates, outliers, doubtful labels and rows of another table."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.neighbors.duplicate_groups import find_duplicates
from vecinos.neighbors.outliers import LocalOutlierFactor
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.notes import warn
from vecinos.runtime.threads import thread_count
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.selection.editing.doubt import N_NEAREST, doubts_of
from vecinos.tables.wording import listing
from vecinos.workflow.checks.copies import radius_of_copies
from vecinos.workflow.checks.extreme_values import extreme_values, separate_batch
from vecinos.workflow.evaluation.result import source_of
from vecinos.workflow.model.distances import TableDistance, choose_distance, text_distance
from vecinos.workflow.model.options import DistanceOptions
from vecinos.workflow.model.predictions import NewRows
from vecinos.workflow.model.training_data import TrainingData, column_of
from vecinos.workflow.tasks.cluster_profiles import in_words

_MOST_PLACES = 200  # for categories one-hot
_COPIES_BY_CHANCE = 0.2  # for each row
_LEAST_FACTOR = 1.5
_LEAST_GAP = 2  # standard deviations
_LEAST_PRODUCT = 10  # of the two
_LEAST_DOUBT = 0.3


class Finding(NamedTuple):
    row: int | None  # a position in the table
    column: str | None
    detail: str


class Inspector:
    """A table's rows under one distance, with each row's nearest others."""

    def __init__(self, data: TrainingData, verbose: bool) -> None:
        self._data, self._extreme = data, _extreme_cells(data.X)
        self._ranges = {}
        for name in {name for _, name in self._extreme}:
            extreme = [row for row, column in self._extreme if column == name]
            ordinary = np.delete(column_of(data.X, name).to_numpy(), extreme)
            self._ranges[name] = np.nanmin(ordinary), np.nanmax(ordinary)
        numbers = (cells.name for cells in data.X if cells.dtype.is_numeric())
        self._medians = {name: column_of(data.X, name).median() or 0 for name in numbers}
        complete = replace(data, X=self._complete(data.X))
        self._encoding, distance = _distance_for(complete).fit(complete)
        self._search: dict[str, Any] = distance | {"verbose": verbose}
        self._X = self._encoding.apply(complete.X)
        k = min(N_NEAREST, len(data) - 1)
        self._index = NearestNeighbors(n_neighbors=k, **self._search).fit(self._X)
        distances, self._neighbors = self._index.kneighbors()
        self._radius = radius_of_copies(distances)

    def _tame(self, X: pl.DataFrame) -> pl.DataFrame:
        """Extreme values just beyond the ordinary ones, where they cannot flatten a scale."""
        return X.with_columns(
            column_of(X, name).clip(low - (high - low) / 4, high + (high - low) / 4).alias(name)
            for name, (low, high) in self._ranges.items()
        )

    def _complete(self, X: pl.DataFrame) -> pl.DataFrame:
        """With no missing cell, which would put a row far from all, and even from its copies."""
        X = self._tame(X)
        fills = self._medians | dict.fromkeys(self._data.schema.categorical, "")
        return X.with_columns(column_of(X, n).fill_null(its).alias(n) for n, its in fills.items())

    def _told_apart(self, group: list[int]) -> list[list[int]]:
        """Extreme values are alike once tamed, so their own values part a group of them."""
        X, parts = self._data.X, defaultdict(list)
        names = [
            name
            for name, (low, high) in self._ranges.items()
            if not X[name].alias("").gather(group).is_between(low, high).any()
        ]
        for row in group:
            parts[tuple(X[name][row] for name in names)].append(row)
        return [*parts.values()]

    def duplicates(self, shown: list[str]) -> list[list[Finding]]:
        """Groups, the largest first. Each row is told which `shown` cells set it apart."""
        table = self._data.table
        # As typed, so that an id or a label that differs is named too.
        cells = pl.DataFrame({name: table.texts(name) for name in table.plain_names})
        if self._encoding.text is None and _agree_by_chance(self._data.X):
            warn("the features are too few to tell rows apart, so only whole rows are duplicates")
            labels = find_duplicates(np.column_stack([c.alias("").rank("dense") for c in cells]))
        else:
            labels = find_duplicates(self._X, radius=self._radius, **self._search)
        rows = pl.DataFrame({"group": labels}).with_row_index().filter(pl.col("group") >= 0)
        groups = rows.group_by("group", maintain_order=True).agg("index")["index"].to_list()
        groups = [part for group in groups for part in self._told_apart(group) if len(part) > 1]
        groups.sort(key=len, reverse=True)
        firsts = [group[0] for group in groups for _ in group[1:]]
        copies = [row for group in groups for row in group[1:]]
        compared = {name: column_of(cells, name) for name in shown}
        compared |= {c.name: c for c in self._data.X if c.name not in compared}
        cells = pl.DataFrame(compared)
        details = iter(_differences(cells[copies], cells[firsts], table.lines[firsts]))
        return [
            [Finding(first, None, f"the first of {len(others) + 1:,} rows alike")]
            + [Finding(row, None, next(details)) for row in others]
            for first, *others in groups
        ]

    def outliers(self) -> list[Finding]:
        """Extreme values, then rows in a sparse place with a cell far from their neighbours'."""
        blamed: dict[int, str | None] = {}
        for row, column in self._extreme:
            blamed.setdefault(row, column)
        if len(self._data) > 2 * N_NEAREST:
            factors = -LocalOutlierFactor(**self._search).fit(self._X).negative_outlier_factor_
            rows = np.argsort(-factors, kind="stable")[: np.count_nonzero(factors > _LEAST_FACTOR)]
            for row, name in self._blame(rows, factors[rows]):
                blamed.setdefault(row, name)
        return [Finding(row, name, self._contrast(row, name)) for row, name in blamed.items()]

    def _blame(self, rows: Ints, factors: Floats) -> list[tuple[int, str | None]]:
        schema = self._data.schema
        if self._encoding.text is not None or schema.vectors:
            return [(row, None) for row in rows[factors * _LEAST_GAP >= _LEAST_PRODUCT].tolist()]
        X = self._tame(self._data.X)
        # A rare category, or the rare side of a flag, is no fault.
        names = [name for name in self._medians if column_of(X, name).drop_nulls().n_unique() > 2]
        gaps = np.zeros((len(names), len(rows)))
        for at, name in enumerate(names):
            cells = column_of(X, name)
            around = cells.fill_null(self._medians[name]).to_numpy()[self._neighbors[rows]]
            gaps[at] = abs(cells.to_numpy()[rows] - np.median(around, axis=1)) / (cells.std() or 1)
        return [
            (row, names[its.argmax()])
            for row, factor, its in zip(rows.tolist(), factors, np.nan_to_num(gaps).T, strict=True)
            if its.max(initial=0) >= max(_LEAST_GAP, _LEAST_PRODUCT / factor)
        ]

    def _contrast(self, row: int, name: str | None) -> str:
        if name is None:
            return "unlike any other row"
        cells, column_type = column_of(self._data.X, name), self._data.schema.types[name]
        typed = column_of(self._data.table.cells, name)[row]
        low, high = self._ranges.get(name, (-math.inf, math.inf))
        if not low <= cells[row] <= high:
            least, most = in_words(low, column_type), in_words(high, column_type)
            return f"{typed}, where the rest run from {least} to {most}"
        around = cells.gather(self._neighbors[row])
        usual: Any = (around if around.count() else cells).median()
        return f"{typed}, where similar rows have about {in_words(usual, column_type)}"

    def suspects(self, y: Array) -> list[Finding]:
        """Rows that lie among other classes and far from their own. `y` has "" for no label."""
        known = np.flatnonzero(y != "")
        classes, labels, sizes = np.unique(y[known], return_inverse=True, return_counts=True)
        index, neighbors = self._index, self._neighbors
        if len(known) < len(y):
            k = min(N_NEAREST, len(known) - 1)
            index = NearestNeighbors(n_neighbors=k, **self._search).fit(self._X[known])
            neighbors = index.kneighbors(return_distance=False)
        around = labels[neighbors]
        support = (around == labels[:, None]).sum(axis=1)
        possible = np.minimum(sizes[labels] - 1, neighbors.shape[1])
        # Where a class is scattered among the others, a lone row of it is nothing strange.
        is_compact = 2 * np.bincount(labels, 2 * support > possible) > sizes
        rows = np.flatnonzero(is_compact[labels] & (5 * support < possible))
        corpus = index.corpus_
        doubts = doubts_of(corpus.metric, corpus.rows, labels, rows, thread_count(None))
        order = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts >= _LEAST_DOUBT)]
        found = []
        for row in rows[order]:
            others, votes = np.unique(around[row][around[row] != labels[row]], return_counts=True)
            most = f"{votes.max()} of its {around.shape[1]} nearest rows"
            detail = f"{classes[labels[row]]}, but {most} are {classes[others[votes.argmax()]]}"
            found.append(Finding(int(known[row]), self._data.schema.target, detail))
        return found

    def overlap(self, other: NewRows) -> list[Finding]:
        """The rows that have a duplicate in another table, the nearest first."""
        X = self._encoding.match_categories(other.X)
        theirs = self._encoding.apply(self._complete(X))
        # With the fitted metric, both tables are on one scale.
        metric, verbose = self._index.corpus_.metric, self._index.verbose
        index = NearestNeighbors(n_neighbors=1, metric=metric, verbose=verbose).fit(theirs)
        distances, copies = (part[:, 0] for part in index.kneighbors(self._X))
        rows = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= self._radius)]
        lines, source = other.table.lines[copies[rows]], f" of {source_of(other.table)}"
        details = _differences(self._data.X[rows], X[copies[rows]], lines, source)
        return [Finding(row, None, text) for row, text in zip(rows.tolist(), details, strict=True)]


def _extreme_cells(X: pl.DataFrame) -> list[tuple[int, str]]:
    """The row and column of each extreme value, and then of each cell of a separate batch."""
    extreme = [(cell.row, cell.column) for cell in extreme_values(X)]
    batches = []
    for name in (cells.name for cells in X if cells.dtype.is_numeric()):
        values = column_of(X, name).to_numpy().astype(np.float64)
        values[[row for row, column in extreme if column == name]] = np.nan
        batches += [(row, name) for row in separate_batch(values).tolist()]
    return extreme + batches


def _distance_for(data: TrainingData) -> TableDistance:
    schema = data.schema
    if any(column_type.kind == "text" for column_type in schema.types.values()):
        return text_distance(data, None, False)
    places = sum(column_of(data.X, name).n_unique() for name in schema.categorical)
    metric = "euclidean" if places <= _MOST_PLACES else "heom"
    return choose_distance(data, DistanceOptions(metric=None if schema.vectors else metric))


def _agree_by_chance(X: pl.DataFrame) -> bool:
    """Whether many rows would have a copy even if each column were shuffled."""
    pairs = expected = len(X) * (len(X) - 1) / 2
    for cells in X:
        if cells.dtype.is_nested():
            return False
        sizes = cells.alias("").unique_counts().to_numpy().astype(np.float64)
        expected *= sizes @ (sizes - 1) / 2 / pairs
    return bool(expected > max(10, _COPIES_BY_CHANCE * len(X)))


def _differences(
    rows: pl.DataFrame, copies: pl.DataFrame, lines: Ints, source: str = ""
) -> list[str]:
    names = np.array(rows.columns)
    differs = [column_of(rows, name).ne_missing(column_of(copies, name)) for name in rows.columns]
    return [
        f"the same as line {line}{source}"
        + (f", but for {listing(names[its].tolist(), 3)}" if its.any() else "")
        for line, its in zip(lines, np.column_stack(differs), strict=False)
    ]
