"""The collection of documents, which are compared by the cosine of their vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.encoding.arguments import python_value
from vecinos.encoding.text import as_texts
from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import note
from vecinos.similarity.text_corpus import TextCorpus
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.fields import Record
from vecinos.tables import RawTable, open_table
from vecinos.tables.documents import is_prose, read_lines, wordiest_column
from vecinos.tables.options import as_list
from vecinos.tables.wording import quote
from vecinos.workflow.index.collection import Collection, Names


@dataclass(frozen=True)
class Documents(Collection):
    measure = "score"
    corpus: TextCorpus
    column: str

    @property
    def features(self) -> list[str]:
        return [self.column]

    @property
    def estimator(self) -> TextIndex:
        return TextIndex(getattr(self.corpus.encoder, "model", None)).fit(self.corpus)

    def _open(self, source: Any) -> RawTable:
        return open_texts(source)

    def _encode(self, queries: Any) -> tuple[Names, Any]:
        if isinstance(queries, str) and not queries.strip():
            raise InputError("the query is empty")
        if isinstance(queries, RawTable):
            queries = query_texts(queries, self.column)
        elif isinstance(queries, Mapping):
            queries = [queries]
        rows = as_list(python_value(queries))
        texts = as_texts([r.get(self.column, r) if isinstance(r, Mapping) else r for r in rows])
        return texts, self.corpus.queries(texts) if texts else None

    def _measures(self, distances: Floats, queries: Rows) -> Floats:
        scores = self.corpus.scores(distances, queries)
        return np.where(scores > 0, scores, -np.inf)

    def _encode_new(self, table: RawTable) -> Any:
        return table.texts(table.find(self.column)).to_list()

    def _tidied(self, n_changed: int) -> Self:
        changed = replace(self, corpus=self.corpus.after_changing(n_changed))
        return super(Documents, changed)._tidied(n_changed)

    def description(self) -> Record:
        return super().description() | {"column": self.column, "n_changed": self.corpus.n_changed}


def open_texts(source: Any) -> RawTable:
    """A table of queries, or the lines of a file of prose that are not empty."""
    if not is_prose(source, piped=True):
        return open_table(source)
    lines = read_lines(source)
    return lines.take((lines.texts("text") != "").to_numpy())


def query_texts(table: RawTable, column: str | None) -> list[str]:
    """The texts of the index's own column, or else of the one with the most words."""
    name = table.names[0] if table.cells.dtypes == [pl.String] else None
    if not (name := name or (column and table.match(column)) or wordiest_column(table, [])[0]):
        raise InputError(f"{table.source} has no column {quote(column or 'text')} of queries")
    if len(table.names) > 1:
        note(f"the queries are in column {quote(name)}")
    return table.texts(name).to_list()
