"""The vectors of some texts, and the encoder that makes more."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from vecinos.encoding.containers import take_rows
from vecinos.encoding.ngrams import NgramEncoder, holders_of
from vecinos.encoding.text import AnyTextEncoder
from vecinos.metrics.base import Rows
from vecinos.metrics.fitting import Distance
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.search.corpus import Corpus
from vecinos.similarity.cosine import as_similarity
from vecinos.storage.encoders import write_encoder
from vecinos.storage.fields import Record
from vecinos.storage.tables import write_table

_STALE = 0.25  # the share of the documents that may change before n-grams are weighed again


class Holders(NamedTuple):
    """How many documents hold each n-gram, and which rows of the corpus that counts."""

    counts: Ints
    is_counted: Bools


class TextVectors(Corpus):
    """The vectors of some texts, which are compared by their cosine, and the encoder of more.

    Under n-grams, it may have spare columns for the words of documents to come.
    """

    def __init__(self, encoder: AnyTextEncoder, vectors: Any) -> None:
        super().__init__(vectors, None, Distance("cosine"))
        self.encoder = encoder
        self.n_changed = 0  # documents, since the n-grams were weighed
        self._holders: Holders | None = None  # counted at the first change

    def queries(self, texts: list[str]) -> Rows:
        """Prepared for a search."""
        return self.metric.prepare(_with_width(self.encoder.encode_queries(texts), self.width))

    @staticmethod
    def scores(distances: Floats, queries: Rows) -> Floats:
        """To the engine two zero vectors are identical, but as texts they share nothing."""
        scores = as_similarity(distances)
        scores[abs(queries).sum(axis=1) == 0] = 0
        return scores

    def cosines(self, query: Rows, positions: Ints) -> Floats:
        """The scores of some rows, as a search would give them."""
        return self.scores(self.metric.pairwise(query, self.rows_at(positions)), query).ravel()

    def add(self, X: Any, y: Any = None) -> Ints:
        """Append some texts. Their new words count at once."""
        if isinstance(self.encoder, NgramEncoder):
            self.encoder = self.encoder.extended(X, self.n_visible)
            if len(self.encoder.ngrams) > self.width:
                self._fit(_with_width(self.table, 2 * len(self.encoder.ngrams)), None)
        return super().add(_with_width(self.encoder.encode(X), self.width))

    def after_changing(self, n_texts: int) -> Self:
        """Without the n-grams that no document holds any more. Only changed rows are read."""
        changed = copy(self)
        changed.n_changed += n_texts
        if not isinstance(self.encoder, NgramEncoder):
            return changed
        width, is_visible = len(self.encoder.ngrams), np.zeros(len(self), bool)
        is_visible[self.visible()] = True
        counts, was_counted = self._holders or self._all_holders()
        counts = np.pad(counts[:width], (0, max(0, width - len(counts))))
        was_counted = np.pad(was_counted, (0, len(is_visible) - len(was_counted)))
        for sign, rows in (1, is_visible & ~was_counted), (-1, was_counted & ~is_visible):
            if rows.any():
                counts += sign * holders_of(self.rows_at(np.flatnonzero(rows)))[:width]
        unheld = np.flatnonzero((counts == 0) & (self.encoder.weights > 0))
        changed.encoder = self.encoder.forgetting(unheld)
        changed._holders = Holders(counts, is_visible)
        return changed

    def _all_holders(self) -> Holders:
        counts = np.sum([holders_of(table) for table in self._tables], axis=0)
        return Holders(counts, np.ones(len(self), bool))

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


def _with_width(vectors: Any, width: int) -> Any:
    """Sparse vectors with more or fewer empty columns at their end."""
    if not sparse.issparse(vectors) or vectors.shape[1] == width:
        return vectors
    entries = vectors.data, vectors.indices, vectors.indptr
    return sparse.csr_array(entries, shape=(vectors.shape[0], width))
