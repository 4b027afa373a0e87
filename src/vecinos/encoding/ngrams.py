"""Text as TF-IDF vectors of character n-grams."""

from array import array
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from vecinos.encoding.tokenisers import TOKENISERS, Tokeniser
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError

Columns = dict[str, int]


class NgramEncoder:
    """One column for each n-gram of the training texts. Other n-grams are passed over.

    A text that holds an n-gram c times gets (1 + ln c) × √idf there, so that the product of two
    texts counts the idf once. Rows are not normalised: the cosine does that.
    """

    def __init__(self, ngrams: Iterable[str], weights: Floats, tokeniser: int) -> None:
        self.columns = {ngram: column for column, ngram in enumerate(ngrams)}
        self.weights, self.tokeniser = weights, tokeniser

    @classmethod
    def learn(cls, texts: Sequence[str]) -> tuple[Self, Any]:
        """An encoder for these texts, and their vectors."""
        ngrams, counts = _count_ngrams(texts, TOKENISERS[max(TOKENISERS)])
        if not ngrams:
            raise InputError("Every text is empty.")
        encoder = cls(ngrams, _root_idf(np.bincount(counts.indices), len(texts)), max(TOKENISERS))
        return encoder, encoder._weigh(counts)

    def extended(self, texts: Sequence[str], n_earlier: int) -> Self:
        """With further columns for the new n-grams of more texts. The others keep their weights."""
        ngrams, counts = _count_ngrams(texts, TOKENISERS[self.tokeniser])
        new = {ngram: at for ngram, at in ngrams.items() if ngram not in self.columns}
        if not new:
            return self
        weights = _root_idf(np.bincount(counts.indices)[[*new.values()]], n_earlier + len(texts))
        encoder = copy(self)
        encoder.columns = self.columns | {
            ngram: at for at, ngram in enumerate(new, len(self.columns))
        }
        encoder.weights = np.append(self.weights, weights)
        return encoder

    def relearnt(self, vectors: Any) -> tuple[Self, Any]:
        """What `learn` gives for the texts that have these vectors."""
        holders = np.bincount(vectors.indices)
        if not len(used := np.flatnonzero(holders)):
            return self, vectors
        weights, ngrams = _root_idf(holders[used], vectors.shape[0]), [*self.columns]
        vectors = vectors[:, used]
        vectors.data *= (weights / self.weights[used])[vectors.indices]
        return type(self)((ngrams[at] for at in used), weights, self.tokeniser), vectors

    def encode(self, texts: Sequence[str]) -> Any:
        """A CSR array with a row for each text."""
        return self._weigh(_count_ngrams(texts, TOKENISERS[self.tokeniser], self.columns)[1])

    encode_queries = encode

    def _weigh(self, counts: Any) -> Any:
        counts.sort_indices()
        counts.data = (1 + np.log(counts.data)) * self.weights[counts.indices]
        return counts


def _root_idf(holders: Ints, n_texts: int) -> Floats:
    return np.asarray(np.sqrt(1 + np.log((1 + n_texts) / (1 + holders))))


def _count_ngrams(
    texts: Sequence[str], tokeniser: Tokeniser, known: Columns | None = None
) -> tuple[Columns, Any]:
    # (texts × words) @ (words × n-grams) cuts each word up once, however often it occurs.
    words, word_counts = _count(map(tokeniser.words, texts))
    ngrams, ngram_counts = _count(map(tokeniser.ngrams, words), known)
    return ngrams, word_counts @ ngram_counts


def _count(bags: Iterable[list[str]], known: Columns | None = None) -> tuple[Columns, Any]:
    """How often each term is in each bag: the `known` terms, or all in order of appearance."""
    columns = {} if known is None else known
    found, starts = array("i"), array("q", [0])
    for bag in bags:
        if known is None:
            found.extend([columns.setdefault(term, len(columns)) for term in bag])
        else:
            found.extend([columns[term] for term in bag if term in columns])
        starts.append(len(found))
    index_type = sparse.get_index_dtype(maxval=len(found))
    entries = (np.ones(len(found)), np.asarray(found), np.asarray(starts, index_type))
    return columns, sparse.csr_array(entries, shape=(len(starts) - 1, len(columns)))
