"""The vectors of some texts, and the encoder that makes more."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.encoding.containers import take_rows
from vecinos.encoding.ngrams import NgramEncoder, holders_of
from vecinos.encoding.text import AnyTextEncoder
from vecinos.metrics.base import Rows
from vecinos.metrics.fitting import Distance
from vecinos.runtime.arrays import Floats, Ints
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW
from vecinos.similarity.cosine import as_similarity
from vecinos.storage.encoders import write_encoder
from vecinos.storage.fields import Record
from vecinos.storage.tables import write_table

_STALE = 0.25  # the share of the documents that may change before n-grams are weighed again


class TextVectors(Corpus):
    """The vectors of some texts, which are compared by their cosine, and the encoder of more.

    Under n-grams, it may have spare columns for the words of documents to come.
    """

    def __init__(self, encoder: AnyTextEncoder, vectors: Any) -> None:
        super().__init__(vectors, None, Distance("cosine"))
        self.encoder = encoder
        self.n_changed = 0  # rows, since the n-grams were weighed

    def queries(self, texts: list[str]) -> Rows:
        """Prepared for a search."""
        return self.metric.prepare(_with_width(self.encoder.encode_queries(texts), self.width))

    def most_similar(self, queries: Rows, k: int, **options: Any) -> tuple[Ints, Floats]:
        """The rows of `nearest`, and their cosines. An unfilled place has -inf."""
        distances, rows = self.nearest(queries, k, **options)
        return rows, np.where(rows == NO_ROW, -np.inf, _cosines(distances, queries))

    def cosines(self, query: Rows, positions: Ints) -> Floats:
        """Those of some rows, as a search would give them."""
        return _cosines(self.metric.pairwise(query, self.rows_at(positions)), query).ravel()

    def add(self, X: Any, y: Any = None) -> Ints:
        """Append some texts. Their new words count at once."""
        if not isinstance(self.encoder, NgramEncoder):
            return super().add(self.encoder.encode(X))
        self.encoder = self.encoder.extended(X, self.n_visible)
        if len(self.encoder.ngrams) > self.width:
            self._fit(_with_width(self.table, 2 * len(self.encoder.ngrams)), None)
        vectors = _with_width(self.encoder.encode(X), self.width)
        earlier = np.pad(self._holders, (0, self.width - len(self._holders)))
        self._holders = earlier + holders_of(vectors)
        return super().add(vectors)

    def hide(self, positions: Ints) -> None:
        """Of distinct, visible rows. The n-grams that only they held are forgotten."""
        if isinstance(encoder := self.encoder, NgramEncoder):
            self._holders = self._holders - holders_of(self.rows_at(positions))
            is_unheld = self._holders[: len(encoder.ngrams)] == 0
            self.encoder = encoder.forgetting(np.flatnonzero(is_unheld & (encoder.weights > 0)))
        super().hide(positions)

    @cached_property
    def _holders(self) -> Ints:
        """How many visible rows hold each n-gram. Each change brings it up to date."""
        return holders_of(self.table)

    @property
    def _is_stale(self) -> bool:
        has_weights = isinstance(self.encoder, NgramEncoder)
        return has_weights and 0 < _STALE * self.n_visible < self.n_changed

    def is_worth_compacting(self) -> bool:
        return self._is_stale or super().is_worth_compacting()

    def compacted(self) -> "TextVectors":
        vectors = take_rows(self.table, self.visible())
        if self._is_stale and isinstance(self.encoder, NgramEncoder):
            return TextVectors(*self.encoder.relearnt(vectors))
        whole = TextVectors(self.encoder, vectors)
        whole.n_changed = self.n_changed
        return whole

    def joined(self, vectors: Any, starts: Ints) -> Any:
        """One vector for each run of these, as though their texts were one."""
        entries = np.ones(starts[-1], np.float32), np.arange(starts[-1]), starts
        members = sparse.csr_array(entries, (len(starts) - 1, starts[-1]))
        if isinstance(self.encoder, NgramEncoder):
            return self.encoder.joined(vectors, members)
        return members @ vectors

    def write_texts(self) -> Record:
        """The record of the vectors and their encoder. No row may be hidden."""
        width = len(self.encoder.ngrams) if isinstance(self.encoder, NgramEncoder) else self.width
        vectors = write_table(_with_width(self.table, width))
        return {"vectors": vectors, "width": width} | write_encoder(self.encoder)


def _cosines(distances: Floats, queries: Rows) -> Floats:
    """To the engine two zero vectors are identical, but as texts they share nothing."""
    cosines = as_similarity(distances)
    cosines[abs(queries).sum(axis=1) == 0] = 0
    return cosines


def _with_width(vectors: Any, width: int) -> Any:
    """Sparse vectors with more or fewer empty columns at their end."""
    if not sparse.issparse(vectors) or vectors.shape[1] == width:
        return vectors
    entries = vectors.data, vectors.indices, vectors.indptr
    return sparse.csr_array(entries, shape=(vectors.shape[0], width))
