"""What `vecinos search` searches: documents or rows, with the cells that show each to the user."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from vecinos.cli import console
from vecinos.cli.answers import match_categories
from vecinos.cli.documents import is_prose, read_lines, table_of, wordiest_column
from vecinos.cli.examples import read
from vecinos.cli.model import Model
from vecinos.cli.options import Reading, given
from vecinos.encoding.containers import take_rows
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.files import load_with_description, save_with_description
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.wording import count, listing, quote

Found = tuple[Ints, Floats]  # (queries, n) positions and measures; NaN marks no match


@dataclass(frozen=True)
class Collection(ABC):
    """`cells` has a row of strings for each thing that can be found."""

    measure: ClassVar[str]
    cells: pl.DataFrame
    dialect: Dialect

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The columns that are compared."""

    @abstractmethod
    def ask(self, query: str, n: int) -> Found: ...

    @abstractmethod
    def ask_file(self, path: str, reading: Reading, n: int) -> tuple[Sequence[str | int], Found]:
        """What to call each query of a file, and the answers."""

    @abstractmethod
    def like(self, position: int, n: int) -> Found: ...

    @abstractmethod
    def _contents(self) -> tuple[Any, dict[str, Any]]:
        """The estimator, and what `load_collection` needs to put this kind around it."""

    def save(self, path: str) -> None:
        estimator, description = self._contents()
        cells = [[column.name, column.to_list()] for column in self.cells]
        shown = {"cells": cells, "dialect": asdict(self.dialect)}
        save_with_description(estimator, path, description | shown)


@dataclass(frozen=True)
class Documents(Collection):
    measure = "score"
    index: TextIndex
    column: str

    def __len__(self) -> int:
        return self.index.n_texts_

    @property
    def features(self) -> list[str]:
        return [self.column]

    def ask(self, query: str, n: int) -> Found:
        if not query.strip():
            raise InputError("--query is empty")
        return _only_matches(*self.index.search([query], n))

    def ask_file(self, path: str, reading: Reading, n: int) -> tuple[Sequence[str | int], Found]:
        is_piped_text = path == "-" and given(reading).keys() <= {"encoding"}
        if is_piped_text or is_prose(path, reading):
            queries = [line for line in read_lines(path, reading.encoding).texts("text") if line]
        else:
            table = read(path, reading)
            if not (name := table.match(self.column) or wordiest_column(table, [])[0]):
                raise InputError(f"{table.source} has no column {quote(self.column)} of queries")
            console.note(f"the queries are in column {quote(name)}")
            queries = table.texts(name).to_list()
        return queries, _only_matches(*self.index.search(queries, n))

    def like(self, position: int, n: int) -> Found:
        ids, scores = self.index.similar_texts(position, n)
        return _only_matches(ids[None], scores[None])

    def _contents(self) -> tuple[Any, dict[str, Any]]:
        return self.index, {"column": self.column}


def _only_matches(ids: Ints, scores: Floats) -> Found:
    return ids, np.where(scores > 0, scores, np.nan)


@dataclass(frozen=True)
class Rows(Collection):
    measure = "distance"
    model: Model

    def __len__(self) -> int:
        return int(self.model.estimator.n_samples_fit_)

    @property
    def features(self) -> list[str]:
        return self.model.schema.names

    def ask(self, query: str, n: int) -> Found:
        values = split_values(query)
        if len(values) != len(self.features):
            raise InputError(
                f"--query has {count(len(values), 'value')}, but needs one for each of "
                f"{listing(self.features)} (--text searches a column for words)"
            )
        cells = pl.DataFrame([values], self.features, orient="row")
        dialect = Dialect(decimal="," if ";" in query and "," in query else ".")
        schema, table = self.model.schema, table_of(cells, "--query", dialect)
        table.options = ReadOptions(missing=schema.missing)
        features = schema.features(table)
        return self._nearest(features, n)

    def ask_file(self, path: str, reading: Reading, n: int) -> tuple[Sequence[str | int], Found]:
        table = read(path, reading, self.model.schema)
        features = self.model.schema.features(table)
        return range(1, len(table) + 1), self._nearest(features, n)

    def like(self, position: int, n: int) -> Found:
        row = take_rows(self.model.estimator._fitted_corpus().table, np.array([position]))
        ids, distances = self._nearest_encoded(row, n + 1)
        others = ids[0] != position
        return ids[:, others][:, :n], distances[:, others][:, :n]

    def _nearest(self, features: pl.DataFrame, n: int) -> Found:
        X = self.model.encoding.apply(match_categories(self.model, features))
        return self._nearest_encoded(X, n)

    def _nearest_encoded(self, X: Any, n: int) -> Found:
        distances, ids = self.model.estimator.kneighbors(X, min(n, len(self)))
        return ids, np.where(np.isfinite(distances), distances, np.nan)

    def _contents(self) -> tuple[Any, dict[str, Any]]:
        return self.model.estimator, self.model.description()


def split_values(query: str) -> list[str]:
    """A row as typed: between semicolons, which leave commas for decimals, commas or spaces."""
    separator = next((mark for mark in ";," if mark in query), r"\s+")
    return [value.strip() for value in re.split(separator, query.strip())]


def load_collection(path: str) -> Collection:
    estimator, description = load_with_description(path)
    if isinstance(estimator, TextIndex) and description is None:  # saved from Python
        return Documents(pl.DataFrame(), Dialect(), estimator, "text")
    if description is None or not isinstance(estimator, TextIndex | NearestNeighbors):
        kind = type(estimator).__name__
        raise InputError(f"{path!r} holds a {kind} that was not saved by vecinos search --save")
    try:
        return _described(estimator, description)
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path!r} has a damaged description of its table") from error


def _described(estimator: Any, description: dict[str, Any]) -> Collection:
    columns = [pl.Series(name, cells, pl.String) for name, cells in description["cells"]]
    cells, dialect = pl.DataFrame(columns), Dialect(**description["dialect"])
    if any(column.has_nulls() for column in columns) or not dialect.is_sound():
        raise InputError("a cell is missing, or the dialect is unknown")
    collection: Collection
    if isinstance(estimator, TextIndex):
        collection = Documents(cells, dialect, estimator, str(description["column"]))
    else:
        collection = Rows(cells, dialect, Model.described(estimator, description))
    if cells.width and cells.height != len(collection):
        raise InputError("the cells are not those of the rows")
    return collection
