"""Collections of rows that are compared by their columns, or by a column of vectors."""

import os
import re
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from vecinos.encoding.arguments import as_list
from vecinos.encoding.containers import as_table
from vecinos.encoding.text import AnyTextEncoder
from vecinos.encoding.vector_columns import VectorError, spread_vectors
from vecinos.runtime.arrays import Array, Bools
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.search.corpus import Corpus
from vecinos.search.heap import Skip
from vecinos.search.index import NO_SKIP
from vecinos.storage.encoders import read_encoder, write_encoder
from vecinos.storage.fields import Record
from vecinos.tables import RawTable, ReadOptions, open_table
from vecinos.tables.options import Dialect
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.index.collection import Collection, Found, Names, Queries
from vecinos.workflow.index.documents import open_texts, query_texts
from vecinos.workflow.index.metadata import Metadata
from vecinos.workflow.model.fitted_model import FittedModel

_VECTOR = re.compile(r"\[?[\s,]*(?:[-+]?[\d.]++(?:[eE][-+]?\d++)?[\s,]*+){2,}\]?")


@dataclass(frozen=True)
class FeatureRows(Collection):
    corpus: Corpus
    model: FittedModel  # whose estimator is unfitted, since `corpus` has the rows

    @staticmethod
    def of(model: FittedModel, metadata: Metadata, encoder: AnyTextEncoder | None) -> Collection:
        """From a model with a fitted `NearestNeighbors`."""
        parts = model.estimator.corpus_, metadata, replace(model, estimator=clone(model.estimator))
        return Vectors(*parts, encoder) if model.schema.vectors else FeatureRows(*parts)

    @staticmethod
    def described(estimator: Any, metadata: Metadata, description: Record) -> Collection:
        encoder = description.get("query_encoder")
        encoder = encoder and read_encoder(encoder, estimator.n_features_in_)
        return FeatureRows.of(FittedModel.described(estimator, description), metadata, encoder)

    @property
    def features(self) -> list[str]:
        return self.model.schema.names

    @property
    def estimator(self) -> Any:
        return clone(self.model.estimator).fit(self.corpus.table)

    def _search(self, queries: Queries, n: int, where: Bools | None, threads: int) -> Found:
        corpus, (_, X, own) = self.corpus, queries
        rows = corpus.rows_at(np.asarray(own)) if X is None else corpus.metric.prepare(X)
        skip = NO_SKIP if own is None else Skip(own)
        found = corpus.nearest(rows, n, threads=threads, skip=skip, where=where)
        return found.rows, found.distances, None

    def _is_table(self, queries: Any) -> bool:
        if isinstance(queries, str):  # A row of many values is too long a name for `Path.is_file`.
            return os.path.isfile(queries)  # noqa: PTH113
        return super()._is_table(queries)

    def _open(self, source: Any) -> RawTable:
        return open_table(source, self.model.schema)

    def _encode(self, queries: Any) -> tuple[Names, Any]:
        if isinstance(queries, RawTable):
            return range(1, len(queries) + 1), self._features([queries])
        is_row = isinstance(queries, dict) and queries.keys() >= {*self.features}
        numbers = _as_numbers([queries[name] for name in self.features] if is_row else queries)
        vectorizer = self.model.encoding.vectorizer
        if numbers is not None and vectorizer is not None and self._takes(numbers):
            return range(1, len(numbers) + 1), vectorizer.transform(numbers)
        rows = _as_rows(queries)
        tables = [self._typed_rows([*run], mark) for mark, run in groupby(rows, _decimal_mark)]
        is_typed = all(isinstance(row, str) for row in rows)
        return rows if is_typed else range(1, len(rows) + 1), self._features(tables)

    def _takes(self, numbers: Array) -> bool:
        """Whether these need no reading, which would take far longer than a search."""
        schema = self.model.schema
        is_plain = all(its.kind == "number" and not its.missing for its in schema.types.values())
        return is_plain and not schema.missing and numbers.shape[1] == len(schema.types)

    def _with_rows(self, table: RawTable) -> Self:
        corpus = copy(self.corpus)
        corpus.add(self._features([table]))
        return replace(self, corpus=corpus)

    def _features(self, tables: list[RawTable]) -> Any:
        schema, encoding = self.model.schema, self.model.encoding
        return encoding.apply(encoding.match_categories(pl.concat(map(schema.features, tables))))

    def _typed_rows(self, rows: list[Any], decimal: str) -> RawTable:
        texts = [[None if cell is None else str(cell) for cell in self._values(r)] for r in rows]
        cells = pl.DataFrame(texts, dict.fromkeys(self.features, pl.String), orient="row")
        options = ReadOptions(missing=self.model.schema.missing, merge_spellings=False)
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

    def compacted(self) -> Self:
        whole = super().compacted()
        if whole is self or not self.model.encoding.categories:
            return whole
        encoding = self.model.encoding.only_categories_of(whole.corpus.table)
        return replace(whole, model=replace(self.model, encoding=encoding))

    def description(self) -> Record:
        numbered = replace(self.model, lines=np.arange(1, len(self) + 1))
        return super().description() | numbered.description()


@dataclass(frozen=True)
class Vectors(FeatureRows):
    encoder: AnyTextEncoder | None  # the model that made the vectors, for queries in words

    def _open(self, source: Any) -> RawTable:
        return open_table(source) if self.encoder is None else open_texts(source)

    def _encode(self, queries: Any) -> tuple[Names, Any]:
        name, width = self.features[0], self.model.schema.types[self.features[0]].width
        if isinstance(queries, RawTable):
            if column := queries.match(name) or next(iter(queries.vectors), None):
                queries = queries.column(column, self.model.schema.types[name]).values
            elif not queries.has_header and len(queries.names) == width:  # as in a .npy file
                queries = np.column_stack([queries.numbers(place) for place in queries.names])
            elif self.encoder is None:
                raise InputError(f"{queries.source} has no column {quote(name)} of vectors")
            else:
                queries = query_texts(queries, None)
        names: Names | None = None
        if (vectors := _as_numbers(queries)) is None:
            rows = [self._vector_in(row) for row in _as_rows(queries)]
            if len(rows) == 1 and not as_list(rows[0]):
                raise InputError("the query is empty")
            if all(isinstance(row, str) for row in rows):
                names, vectors = rows, self._from_texts(rows)
            else:
                vectors = as_table(np.fromiter(map(as_list, rows), object, len(rows)))
        if vectors.shape[1] != width:
            has = f"a query has {count(vectors.shape[1], 'value')}"
            raise InputError(f"{has}, but the vectors of {quote(name)} have {width:,}")
        return names or range(1, len(vectors) + 1), vectors

    def _vector_in(self, row: Any) -> Any:
        if _has_names(row) and self.features[0] not in row:
            raise InputError(f"a query has no {quote(self.features[0])}")
        return row[self.features[0]] if _has_names(row) else row

    def _from_texts(self, texts: list[str]) -> Any:
        if all(map(spells_vector, texts)):
            table = RawTable(pl.DataFrame({"query": texts}), "the queries")
            return as_table(table.column("query", ColumnType("vector")).values)
        if self.encoder is None:
            needs = f"a query in words needs the model that made {quote(self.features[0])}"
            raise InputError(needs, see("text_model", "text"))
        return self.encoder.encode_queries(texts)

    def _features(self, tables: list[RawTable]) -> Any:
        """New vectors take the type of those held, so that a list cannot double their memory."""
        vectors, dtype = super()._features(tables), self.corpus.dtype
        with np.errstate(all="ignore"):
            narrow = vectors.astype(dtype, copy=False)
        return narrow if dtype.kind == "f" or (narrow == vectors).all() else vectors

    def description(self) -> Record:
        encoder = self.encoder and write_encoder(self.encoder)
        return super().description() | {"query_encoder": encoder}


def split_values(query: str) -> list[str]:
    """A row as typed: between semicolons, which leave commas for decimals, commas or spaces."""
    separator = next((mark for mark in ";," if mark in query), r"\s+")
    return [value.strip() for value in re.split(separator, query.strip())]


def spells_vector(query: str) -> bool:
    return _VECTOR.fullmatch(query) is not None


def _as_numbers(queries: Any) -> Array | None:
    """One row or several as an array, if they are numbers in order."""
    if isinstance(queries, str) or _has_names(queries):
        return None
    try:
        numbers = np.atleast_2d(spread_vectors(queries))
    except VectorError:
        raise
    except ValueError:  # rows of unequal length
        return None
    return numbers if numbers.ndim == 2 and numbers.size and numbers.dtype.kind in "fiu" else None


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
