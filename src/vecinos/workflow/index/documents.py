"""The collection of documents, which are compared by the cosine of their vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from vecinos.encoding.arguments import python_value
from vecinos.encoding.ngrams import NgramEncoder, holders_of
from vecinos.encoding.text import AnyTextEncoder, as_texts
from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Bools, Floats, Ints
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
from vecinos.workflow.index.collection import Collection, Names
from vecinos.workflow.index.metadata import Cells

_STALE = 0.25  # the share of the documents that may change before n-grams are weighed again


class Holders(NamedTuple):
    """How many documents hold each n-gram, and which rows of the corpus that counts."""

    counts: Ints
    is_counted: Bools


@dataclass(frozen=True)
class Documents(Collection):
    """Under n-grams, the corpus may have spare columns for the words of documents to come."""

    measure = "score"
    column: str
    encoder: AnyTextEncoder
    n_changed: int = 0  # since the n-grams were weighed
    holders: Holders | None = None  # counted at the first change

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
            vectors = _with_width(vectors, len(self.encoder.ngrams))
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
        if len(encoder.ngrams) > width:
            width = 2 * len(encoder.ngrams)
            corpus = cosine_corpus(_with_width(corpus.table, width))
            corpus.hide(np.flatnonzero(self.corpus.is_hidden(np.arange(len(corpus)))))
        ready = replace(self, corpus=corpus, encoder=encoder)
        return ready, _with_width(encoder.encode(texts), width)

    def _tidied(self, n_changed: int) -> Self:
        changed = replace(self._forgetting(), n_changed=self.n_changed + n_changed)
        is_stale = 0 < _STALE * len(self) < changed.n_changed
        if not (isinstance(changed.encoder, NgramEncoder) and is_stale):
            return super(Documents, changed)._tidied(n_changed)
        whole = changed.compacted()
        encoder, vectors = changed.encoder.relearnt(whole.corpus.table)
        corpus = cosine_corpus(vectors)
        return replace(whole, corpus=corpus, encoder=encoder, n_changed=0, holders=None)

    def _forgetting(self) -> Self:
        """Without the n-grams that no document holds any more. Only changed rows are read."""
        if not isinstance(self.encoder, NgramEncoder):
            return self
        width, is_visible = len(self.encoder.ngrams), np.zeros(len(self.corpus), bool)
        is_visible[self.corpus.visible()] = True
        counts, was_counted = self.holders or (np.zeros(0, np.int64), is_visible[:0])
        counts = np.pad(counts, (0, width - len(counts)))
        was_counted = np.pad(was_counted, (0, len(is_visible) - len(was_counted)))
        for sign, rows in (1, is_visible & ~was_counted), (-1, was_counted & ~is_visible):
            if rows.any():
                counts += sign * holders_of(self.corpus.rows_at(np.flatnonzero(rows)))[:width]
        encoder = self.encoder.forgetting(
            np.flatnonzero((counts == 0) & (self.encoder.weights > 0))
        )
        return replace(self, encoder=encoder, holders=Holders(counts, is_visible))

    def compacted(self) -> Self:
        whole = super().compacted()
        return self if whole is self else replace(whole, holders=None)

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
