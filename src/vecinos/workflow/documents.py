"""The collection of documents, which are compared by the cosine of their vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from vecinos.encoding.arguments import python_value
from vecinos.encoding.ngrams import NgramEncoder
from vecinos.encoding.text import Vectoriser, as_texts
from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import note
from vecinos.similarity.cosine import as_text_scores, cosine_corpus
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.encoders import write_encoder
from vecinos.storage.fields import Record
from vecinos.storage.tables import write_table
from vecinos.tables import RawTable, open_table
from vecinos.tables.documents import is_prose, read_lines, wordiest_column
from vecinos.tables.options import as_list
from vecinos.tables.wording import quote
from vecinos.workflow.cells import Cells
from vecinos.workflow.collection import Collection, Names

_STALE = 0.25  # the share of the documents that may change before n-grams are weighed again


@dataclass(frozen=True)
class Documents(Collection):
    """Under n-grams, the corpus may have spare columns for the words of documents to come."""

    measure = "score"
    column: str
    encoder: Vectoriser
    n_changed: int = 0  # since the n-grams were weighed

    @classmethod
    def of(cls, index: TextIndex, cells: Cells, column: str, n_changed: int = 0) -> Self:
        return cls(index._corpus, cells, column, index._encoder._vectoriser, n_changed)

    @property
    def features(self) -> list[str]:
        return [self.column]

    @property
    def estimator(self) -> TextIndex:
        index, vectors = TextIndex(getattr(self.encoder, "model", None)), self.corpus.table
        if isinstance(self.encoder, NgramEncoder):
            vectors = _with_width(vectors, len(self.encoder.columns))
        record = {"vectors": write_table(vectors)} | write_encoder(self.encoder)
        index._read_fitted({"columns": None, "fitted": record})
        return index

    @property
    def _width(self) -> int:
        return int(self.corpus._tables[0].shape[1])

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
        if not texts:
            return texts, None
        return texts, _with_width(self.encoder.encode_queries(texts), self._width)

    def _measures(self, distances: Floats, queries: Rows) -> Floats:
        scores = as_text_scores(distances, queries)
        return np.where(scores > 0, scores, -np.inf)

    def _encode_new(self, table: RawTable) -> tuple[Self, Any]:
        texts = table.texts(table.find(self.column)).to_list()
        if not isinstance(self.encoder, NgramEncoder):
            return self, self.encoder.encode(texts)
        encoder, corpus, width = self.encoder.extended(texts, len(self)), self.corpus, self._width
        if len(encoder.columns) > width:
            width = 2 * len(encoder.columns)
            corpus = cosine_corpus(_with_width(corpus.table, width))
            corpus.hide(np.flatnonzero(self.corpus.is_hidden(np.arange(len(corpus)))))
        ready = replace(self, corpus=corpus, encoder=encoder)
        return ready, _with_width(encoder.encode(texts), width)

    def _tidied(self, n_changed: int) -> Self:
        n_changed += self.n_changed
        if not isinstance(self.encoder, NgramEncoder) or not 0 < _STALE * len(self) < n_changed:
            return replace(super()._tidied(n_changed), n_changed=n_changed)
        whole = self.compacted()
        encoder, vectors = self.encoder.relearnt(whole.corpus.table)
        return replace(whole, corpus=cosine_corpus(vectors), encoder=encoder, n_changed=0)

    def description(self) -> Record:
        return super().description() | {"column": self.column, "n_changed": self.n_changed}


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


def _with_width(vectors: Any, width: int) -> Any:
    """Sparse vectors with more or fewer empty columns at their end."""
    if not sparse.issparse(vectors) or vectors.shape[1] == width:
        return vectors
    entries = vectors.data, vectors.indices, vectors.indptr
    return sparse.csr_array(entries, shape=(vectors.shape[0], width))
