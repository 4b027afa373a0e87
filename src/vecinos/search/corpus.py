"""The fitted state of a neighbours model: its training table, its metric and its index."""

from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any

import numpy as np

from vecinos.encoding.arguments import check_choice
from vecinos.encoding.containers import Table, as_table, stack_rows, take_rows
from vecinos.encoding.copies import own_copy, protected
from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.fitting import Distance
from vecinos.runtime.arrays import Bools, Floats, Ints, is_memory_mapped
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import batches, progress
from vecinos.runtime.threads import allowing_threads
from vecinos.search.choice import build_index
from vecinos.search.composite import CELLS_IN_MEMORY, MaskedIndex, SegmentedIndex, SubsetIndex
from vecinos.search.growing_array import RowMask
from vecinos.search.heap import REMOVED, Skip
from vecinos.search.index import NO_SKIP, Balls, Index, Neighbors
from vecinos.storage.fields import Record
from vecinos.storage.parameters import read_parameter, write_distance
from vecinos.storage.tables import read_table, write_table

ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_QUERIES_PER_COPY = 300  # copying and indexing a row costs as much as scoring it for so many
_SMALLEST_SEGMENT = 256  # rows; copying so few costs less than searching them apart


class Corpus:
    """Training rows that can be searched, added to and hidden. A row is known by its position.

    The table is held by reference. Added rows go to segments whose sizes at least halve from one
    to the next, so a row is merged O(log n) times and a search visits O(log n) indexes. A metric
    that learns from the rows is fitted anew instead. A change replaces attributes and alters none
    of their values, so changing a shallow copy leaves the original, and its searches, undisturbed.
    """

    def __init__(self, X: Any, y: Any, distance: Distance, algorithm: str = "auto") -> None:
        check_choice("algorithm", algorithm, ALGORITHMS)
        self.distance, self.algorithm, self._mask = distance, algorithm, RowMask.empty()
        self._fit(as_table(X), y)

    @classmethod
    def private(
        cls, X: Any, y: Any, distance: Distance, algorithm: str, threads: int = 1
    ) -> "Corpus":
        """A corpus of a user's objects, which the user may go on to edit. See `protected`."""
        with allowing_threads(threads):
            return cls(protected(as_table(X), threads), y, _own_arguments(distance), algorithm)

    def _fit(self, table: Table, y: Any) -> None:
        metric = self.distance.fit(table, y)
        index = self._index_of(metric, table)
        self.metric, self._tables, self._indexes = metric, [table], [index]
        self._labels = np.array(y) if metric.needs_labels and y is not None else None
        self._n_rows: int = table.shape[0]

    def _index_of(self, metric: Metric, table: Table) -> Index:
        return build_index(metric, metric.prepare(table), self.algorithm)

    def __len__(self) -> int:
        return self._n_rows

    @property
    def width(self) -> int:
        return int(self._tables[0].shape[1])

    @property
    def dtype(self) -> Any:
        """That of the first rows, where they are an array."""
        return self._tables[0].dtype

    @property
    def table(self) -> Table:
        """All rows, in the user's container. After `add`, this makes a copy."""
        return stack_rows(self._tables)

    @property
    def rows(self) -> Rows:
        """All rows, prepared. After `add`, this makes a copy."""
        return stack_rows([index.rows for index in self._indexes])

    def rows_at(self, positions: Ints) -> Rows:
        """A copy of some prepared rows, at a cost that does not depend on the others."""
        if len(self._indexes) == 1:
            return self._indexes[0].rows[positions]
        ascending, start, parts = np.sort(positions), 0, []
        for index in self._indexes:
            stop = start + index.rows.shape[0]
            parts.append(index.rows[ascending[(start <= ascending) & (ascending < stop)] - start])
            start = stop
        rows = stack_rows(parts)
        return rows if (ascending == positions).all() else rows[ascending.searchsorted(positions)]

    @property
    def index(self) -> Index:
        """An index of all rows, which never finds the hidden ones."""
        if len(self._indexes) == 1 and self.n_visible == len(self):
            return self._indexes[0]
        return SegmentedIndex(self._indexes, self._mask)

    @property
    def n_visible(self) -> int:
        return len(self) - len(self._mask.log.values)

    def visible(self) -> Ints:
        """The positions of the rows that a search can find."""
        return np.delete(np.arange(len(self)), self._mask.log.values)

    def is_hidden(self, positions: Ints) -> Any:
        with self._mask.tags(len(self)) as tags:
            return tags[positions] == REMOVED

    def add(self, X: Any, y: Any = None) -> Ints:
        """Append a copy of some rows, and return their positions. Few metrics read `y`."""
        if self.metric.is_pairwise:
            raise InputError("Rows cannot be added under metric='precomputed'. Fit again instead.")
        table = own_copy(X)
        positions = np.arange(len(self), len(self) + table.shape[0])
        added = self._index_of(self.metric, table)
        if self.metric.learnt:
            self._fit(stack_rows([*self._tables, table]), self._labels_with(y))
        else:
            self._append(table, added)
        return positions

    def _labels_with(self, y: Any) -> Any:
        if self._labels is None or y is None:
            return None
        return np.concatenate([self._labels, np.asarray(y)])

    def _append(self, table: Table, index: Index) -> None:
        kept, size = len(self._tables), table.shape[0]
        while kept and not is_memory_mapped(table):
            previous = self._tables[kept - 1]
            if is_memory_mapped(previous) or previous.shape[0] >= max(2 * size, _SMALLEST_SEGMENT):
                break
            kept, size = kept - 1, size + previous.shape[0]
        self._n_rows += table.shape[0]
        if kept < len(self._tables):
            table = stack_rows([*self._tables[kept:], table])
            index = self._index_of(self.metric, table)
        self._tables, self._indexes = [*self._tables[:kept], table], [*self._indexes[:kept], index]

    def hide(self, positions: Ints) -> None:
        """Keep rows out of every answer. They hold their positions and their part in statistics."""
        if len(positions):
            self._mask = self._mask.extended(np.unique(positions[~self.is_hidden(positions)]))

    def is_worth_compacting(self) -> bool:
        """Whether hidden rows distort the metric's statistics, or take up most of the memory."""
        if self.n_visible in (0, len(self)) or self.metric.is_pairwise:
            return False
        in_memory = not any(map(is_memory_mapped, self._tables))
        return self.metric.learnt or (in_memory and len(self) > 2 * self.n_visible)

    def compacted(self) -> "Corpus":
        """A fresh fit on the visible rows."""
        kept = self.visible()
        labels = None if self._labels is None else self._labels[kept]
        return Corpus(take_rows(self.table, kept), labels, self.distance, self.algorithm)

    def with_weights(self, feature_weights: Any) -> "Corpus":
        """The same rows, under other feature weights."""
        corpus = copy(self)
        corpus.distance = self.distance._replace(feature_weights=feature_weights)
        corpus._fit(self.table, self._labels)
        return corpus

    def leaving_out(self, groups: Ints | None = None) -> tuple["Corpus", Rows, Skip]:
        """A corpus, queries and a skip to search each row as though it had not been fitted.

        With `groups`, neither had the rest of its group.
        """
        skip = Skip(np.arange(len(self))) if groups is None else Skip(groups, groups)
        rows = self.rows
        if self.metric is self.distance.metric:  # it came fitted, on other rows
            return self, rows, skip
        metric, queries = self.metric.leaving_out(rows, self._labels, groups)
        if metric is self.metric:
            return self, queries, skip
        corpus = copy(self)
        corpus.metric, corpus._indexes = metric, [build_index(metric, rows)]
        return corpus, queries, skip

    def nearest(
        self,
        queries: Rows,
        k: int,
        *,
        threads: int = 1,
        skip: Skip = NO_SKIP,
        where: Bools | None = None,
        verbose: bool = False,
    ) -> Neighbors:
        """`Index.nearest` for prepared queries, among the rows that the mask `where` keeps."""
        index, queries = self._among(where, queries).for_search(
            queries, k, threads=threads, skip=skip, verbose=verbose
        )
        if not verbose:
            return index.nearest(queries, k, threads=threads, skip=skip)
        found = [
            index.nearest(queries[part], k, threads=threads, skip=skip.of(part))
            for part in batches(queries.shape[0], queries.shape[0], verbose)
        ]
        return Neighbors(*map(np.concatenate, zip(*found, strict=True)))

    def within(
        self,
        queries: Rows,
        radius: float | Floats,
        *,
        threads: int = 1,
        skip: Skip = NO_SKIP,
        where: Bools | None = None,
        verbose: bool = False,
    ) -> Iterator[Balls]:
        """`Index.within` for prepared queries, among the rows that the mask `where` keeps."""
        index, queries = self._among(where, queries).for_search(
            queries, 0, threads=threads, skip=skip, radius=radius, verbose=verbose
        )
        with progress("Searching", queries.shape[0], verbose) as advance:
            for balls in index.within(queries, radius, threads=threads, skip=skip):
                yield balls
                advance(len(balls.queries))

    def _among(self, where: Bools | None, queries: Rows) -> Index:
        """A filter that keeps few rows, or has many queries to repay it, gets a copy of them."""
        if where is None:
            return self.index
        kept, n_queries = np.flatnonzero(where), queries.shape[0]
        is_quicker = len(kept) * (n_queries + _QUERIES_PER_COPY) < len(self) * (n_queries + 6)
        is_small = len(kept) * queries.shape[1] <= CELLS_IN_MEMORY
        fits = is_small or not (len(kept) > 0.6 * len(self) or is_memory_mapped(self._tables[0]))
        if not (is_quicker and fits):
            return MaskedIndex(self.index, where)
        kept = kept[~self.is_hidden(kept)]
        return SubsetIndex(build_index(self.metric, self.rows_at(kept), self.algorithm), kept)

    def write(self, rows: Ints | None = None) -> Record:
        """The record of all rows or of some, and of the distance that was fitted on them."""
        table, labels = self.table, self._labels
        if rows is not None and len(rows) < len(self):
            table, labels = take_rows(table, rows), None if labels is None else labels[rows]
        distance = write_distance(self.distance._asdict())
        return {"distance": distance, "table": write_table(table), "hvdm_labels": labels}

    @classmethod
    def read(cls, record: Record, algorithm: str) -> "Corpus":
        arguments = record["distance"].items()
        distance = Distance(**{name: read_parameter(name, value) for name, value in arguments})
        return cls(read_table(record["table"]), record["hvdm_labels"], distance, algorithm)


def _own_arguments(distance: Distance) -> Distance:
    """Copies of the containers. A callable's own arguments may be anything, and are shared."""
    duplicate = copy if callable(distance.metric) else deepcopy
    return Distance(distance.metric, *map(duplicate, list[Any](distance[1:])))
