"""What a `TableIndex` searches: documents or rows, with the cells that show each to the user."""

import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from vecinos.encoding.containers import is_frame, take_rows
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.fields import Record, require
from vecinos.tables import RawTable, ReadOptions, Table, open_table
from vecinos.tables.columns import is_plain, read_categories
from vecinos.tables.documents import is_prose, read_lines, wordiest_column
from vecinos.tables.options import Dialect, as_list
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.fitted import FittedModel

Found = tuple[Ints, Floats]  # (queries, n) positions and measures; NaN marks no match
Names = Sequence[str | int]  # what to call each query


@dataclass(frozen=True)
class Collection(ABC):
    """`table` has the cells of each thing that can be found, and `id` may name its key."""

    measure: ClassVar[str]
    estimator: Any
    table: RawTable
    id: str | None

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The columns that are compared."""

    @abstractmethod
    def search(self, queries: Any, n: int) -> tuple[Names, Found]: ...

    @abstractmethod
    def like(self, position: int, n: int) -> Found: ...

    @cached_property
    def frame(self) -> pl.DataFrame:
        return self.table.typed(quiet=True)

    @cached_property
    def plain_columns(self) -> list[str]:
        return [name for name, dtype in self.table.cells.schema.items() if is_plain(dtype)]

    @cached_property
    def ids(self) -> pl.Series:
        return read_ids(self.table, str(self.id))

    def locate(self, like: str) -> tuple[int, bool]:
        """The position of a row, and whether `like` was taken for its number from 1.

        With no key column, a row is also found by a cell that it alone has.
        """
        if self.id is not None:
            rows = (self.ids == read_categories(pl.Series([like]), ())[0]).arg_true()
            if not len(rows):
                raise InputError(f"no row has {quote(like)} in {quote(self.id)}")
            return int(rows[0]), False
        is_number = re.fullmatch(r"[0-9]{1,18}", like) is not None
        holders = self._holders(like, only_keys=is_number)
        if is_number and 1 <= int(like) <= len(self):
            if others := [(row, name) for row, name in holders.items() if row + 1 != int(like)]:
                row, name = others[0]
                taken = f"{like} is taken for a row's number, not for the {quote(name)} of row"
                warn(f"{taken} {row + 1:,}; for that, give ", Argument("id", name))
            return int(like) - 1, True
        if len(holders) != 1:
            raise InputError(
                f"give a row's number from 1 to {len(self):,}, or a cell that one row has, such as "
                f"an id or a file's name; {count(len(holders), 'row')} have {quote(like)}",
                see("id"),
            )
        row, name = holders.popitem()
        note(f"{quote(like)} is taken for the {quote(name)} of row {row + 1:,}", see("id"))
        return row, False

    def _holders(self, cell: str, only_keys: bool) -> dict[int, str]:
        """The rows that have this cell, each with the column."""
        holders: dict[int, str] = {}
        for name in reversed(self.plain_columns):
            if not (only_keys and name in self.features):
                cells = self.table.texts(name)
                rows = (cells == cell).arg_true()
                if len(rows) and not (only_keys and cells.is_duplicated().any()):
                    holders |= dict.fromkeys(rows, name)
        return holders

    def description(self) -> Record:
        content, table = io.BytesIO(), self.table
        table.cells.write_parquet(content)
        return {
            "cells": np.frombuffer(content.getvalue(), np.uint8) if table.names else [],
            "dialect": asdict(table.dialect),
            "reading": table.options.given(),
            "id": self.id,
        }


@dataclass(frozen=True)
class Documents(Collection):
    measure = "score"
    column: str

    def __len__(self) -> int:
        return int(self.estimator.n_texts_)

    @property
    def features(self) -> list[str]:
        return [self.column]

    def search(self, queries: Any, n: int) -> tuple[Names, Found]:
        if not _is_table(queries):
            texts = as_list(queries)
            if isinstance(queries, str) and not queries.strip():
                raise InputError("the query is empty")
        elif is_prose(queries, piped=True):
            texts = [line for line in read_lines(queries).texts("text") if line]
        else:
            table = open_table(queries)
            if not (name := table.match(self.column) or wordiest_column(table, [])[0]):
                raise InputError(f"{table.source} has no column {quote(self.column)} of queries")
            note(f"the queries are in column {quote(name)}")
            texts = table.texts(name).to_list()
        ids, scores = self.estimator.search(texts, n)
        names = [text if isinstance(text, str) else "" for text in texts]
        return names, (ids, np.where(scores > 0, scores, np.nan))

    def like(self, position: int, n: int) -> Found:
        ids, scores = self.estimator.similar_texts(position, n)
        return ids[None], np.where(scores > 0, scores, np.nan)[None]

    def description(self) -> Record:
        return super().description() | {"column": self.column}


@dataclass(frozen=True)
class Records(Collection):
    measure = "distance"
    model: FittedModel

    def __len__(self) -> int:
        return int(self.estimator.n_samples_fit_)

    @property
    def features(self) -> list[str]:
        return self.model.schema.names

    def search(self, queries: Any, n: int) -> tuple[Names, Found]:
        schema, encoding = self.model.schema, self.model.encoding
        rows: list[Any] = []
        if _is_table(queries) or _names_a_file(queries):
            tables = [open_table(queries, schema)]
        else:
            rows = _as_rows(queries)
            tables = [self._typed_rows([*run], mark) for mark, run in groupby(rows, _decimal_mark)]
        features = encoding.match_categories(pl.concat(map(schema.features, tables)))
        is_typed = rows and all(isinstance(row, str) for row in rows)
        names = rows if is_typed else range(1, features.height + 1)
        return names, self._nearest(encoding.apply(features), n)

    def like(self, position: int, n: int) -> Found:
        row = take_rows(self.estimator._fitted_corpus().table, np.array([position]))
        ids, distances = self._nearest(row, n + 1)
        others = ids[0] != position
        return ids[:, others][:, :n], distances[:, others][:, :n]

    def _typed_rows(self, rows: list[Any], decimal: str) -> RawTable:
        texts = [[None if cell is None else str(cell) for cell in self._values(r)] for r in rows]
        cells = pl.DataFrame(texts, dict.fromkeys(self.features, pl.String), orient="row")
        options = ReadOptions(missing=self.model.schema.missing)
        return RawTable(cells, "the query", Dialect(decimal=decimal), options)

    def _values(self, row: Any) -> list[Any]:
        """A value for each feature, from a row that has them by name, in order or in a string."""
        values = split_values(row) if isinstance(row, str) else as_list(row)
        if _has_names(row):
            named = {str(name): value for name, value in row.items()}
            values = [named[name] for name in self.features if name in named]
        if len(values) != len(self.features):
            need = f"needs one for each of {listing(self.features)}"
            advice = Argument("text", ...), " searches a column for words)"
            raise InputError(f"a query has {count(len(values), 'value')}, but {need} (", *advice)
        return values

    def _nearest(self, X: Any, n: int) -> Found:
        distances, ids = self.estimator.kneighbors(X, min(n, len(self)))
        return ids, np.where(np.isfinite(distances), distances, np.nan)

    def description(self) -> Record:
        return super().description() | self.model.description()


def read_ids(table: RawTable, name: str) -> pl.Series:
    """A key column as text. It must tell every row from the others."""
    ids = read_categories(table.texts(name), ())
    if (faulty := ids.is_null() | ids.is_duplicated()).any():
        first = ids.filter(faulty)[0]
        fault = "a row with no id" if first is None else f"{quote(first)} more than once"
        raise InputError(Argument("id"), f" names {quote(name)}, which has {fault}")
    return ids


def split_values(query: str) -> list[str]:
    """A row as typed: between semicolons, which leave commas for decimals, commas or spaces."""
    separator = next((mark for mark in ";," if mark in query), r"\s+")
    return [value.strip() for value in re.split(separator, query.strip())]


def read_collection(estimator: Any, description: Record) -> Collection:
    """The reverse of `description`."""
    if not description:
        if not isinstance(estimator, TextIndex):
            raise InputError("a plain NearestNeighbors does not say how to read a query")
        return Documents(estimator, RawTable(pl.DataFrame(), "the index"), None, "text")
    if isinstance(stored := description["cells"], np.ndarray):
        from vecinos.tables.arrow import read_parquet

        grid = read_parquet(stored.tobytes())
        cells = grid.cells
        cells.columns = list(grid.header or ())
    else:  # as release 0.1 wrote them
        cells = pl.DataFrame({name: pl.Series(texts, dtype=pl.String) for name, texts in stored})
        require(not any(column.has_nulls() for column in cells), "a cell is missing")
    dialect, options = Dialect(**description["dialect"]), description.get("reading", {})
    table, id = RawTable(cells, "the index", dialect, ReadOptions(**options)), description.get("id")
    collection: Collection
    if isinstance(estimator, TextIndex):
        collection = Documents(estimator, table, id, str(description["column"]))
    else:
        collection = Records(estimator, table, id, FittedModel.described(estimator, description))
    require(dialect.is_sound() and id in (None, *table.names), "the table is not well described")
    require(not cells.width or cells.height == len(collection), "the cells are not the rows'")
    return collection


def _as_rows(queries: Any) -> list[Any]:
    """One row or several, as a list of rows."""
    rows = as_list(queries.tolist() if isinstance(queries, np.ndarray) else queries)
    if _has_names(queries) or not rows or any(isinstance(value, Real) for value in rows):
        return [queries if _has_names(queries) else rows]
    return rows


def _has_names(row: Any) -> bool:
    """Whether this is a dict, or a row of a pandas frame."""
    return hasattr(row, "items") and any(isinstance(name, str) for name, _ in row.items())


def _decimal_mark(row: Any) -> str:
    return "," if isinstance(row, str) and ";" in row and "," in row else "."


def _is_table(queries: Any) -> bool:
    return isinstance(queries, os.PathLike | Table) or is_frame(queries)


def _names_a_file(queries: Any) -> bool:
    with suppress(OSError):  # A row of many values is too long for a file's name.
        return isinstance(queries, str) and Path(queries).is_file()
    return False
