"""Text as TF-IDF vectors of character n-grams."""

from array import array
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import compress, count
from typing import Any, Self

import numpy as np
from scipy import sparse

from vecinos.encoding.tokenizers import TOKENIZERS, Tokenizer
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError

Columns = dict[str, int]


class NgramEncoder:
    """One column for each n-gram of the training texts. Other n-grams are passed over.

    A text that holds an n-gram c times gets (1 + ln c) × √idf there, so that the product of two
    texts counts the idf once. Rows are not normalised: the cosine does that. A column whose n-gram
    has been forgotten is named "", and stays empty.
    """

    def __init__(self, ngrams: Iterable[str], weights: Floats, tokenizer: int) -> None:
        self.ngrams, self.weights, self.tokeniser = list(ngrams), weights, tokenizer
        self.columns = {ngram: column for column, ngram in enumerate(self.ngrams) if ngram}

    @classmethod
    def learn(cls, texts: Sequence[str]) -> tuple[Self, Any]:
        """An encoder for these texts, and their vectors."""
        ngrams, counts = _count_ngrams(texts, TOKENIZERS[max(TOKENIZERS)])
        if not ngrams:
            raise InputError("Every text is empty.")
        encoder = cls(ngrams, _root_idf(holders_of(counts), len(texts)), max(TOKENIZERS))
        return encoder, encoder._weigh(counts)

    def extended(self, texts: Sequence[str], n_earlier: int) -> Self:
        """With further columns for the new n-grams of more texts. The others keep their weights."""
        ngrams, counts = _count_ngrams(texts, TOKENIZERS[self.tokeniser])
        new = {ngram: at for ngram, at in ngrams.items() if ngram not in self.columns}
        if not new:
            return self
        weights = _root_idf(holders_of(counts)[[*new.values()]], n_earlier + len(texts))
        encoder = copy(self)
        encoder.columns = self.columns | dict(zip(new, count(len(self.ngrams))))
        encoder.ngrams, encoder.weights = [*self.ngrams, *new], np.append(self.weights, weights)
        return encoder

    def forgetting(self, columns: Ints) -> Self:
        """Without the n-grams of these columns. The others keep their places."""
        if not (known := [at for at in columns.tolist() if self.ngrams[at]]):
            return self
        encoder = copy(self)
        encoder.ngrams, encoder.columns = self.ngrams.copy(), self.columns.copy()
        encoder.weights = self.weights.copy()
        for at in known:
            del encoder.columns[self.ngrams[at]]
            encoder.ngrams[at], encoder.weights[at] = "", 0
        return encoder

    def only(self, is_kept: Bools) -> Self:
        """With just these columns."""
        return type(self)(compress(self.ngrams, is_kept), self.weights[is_kept], self.tokeniser)

    def relearnt(self, vectors: Any) -> tuple[Self, Any]:
        """What `learn` gives for the texts that have these vectors."""
        holders = holders_of(vectors)
        if not len(used := np.flatnonzero(holders)):
            return self, vectors
        weights, vectors = _root_idf(holders[used], vectors.shape[0]), vectors[:, used]
        vectors.data *= (weights / self.weights[used])[vectors.indices]
        return type(self)((self.ngrams[at] for at in used), weights, self.tokeniser), vectors

    def encode(self, texts: Sequence[str]) -> Any:
        """A CSR array with a row for each text."""
        counts = _count_ngrams(texts, TOKENIZERS[self.tokeniser], self.columns, len(self.ngrams))[1]
        return self._weigh(counts)

    encode_queries = encode

    def joined(self, vectors: Any, members: Any) -> Any:
        """The vectors of longer texts, each made of those that a row of `members` marks."""
        counts = vectors.copy()
        counts.data = np.rint(np.exp(counts.data / self.weights[counts.indices] - 1))
        return self._weigh(members @ counts)

    def _weigh(self, counts: Any) -> Any:
        counts.sort_indices()
        np.log(counts.data, out=counts.data)  # in place, since a folder's counts are vast
        counts.data += 1
        counts.data *= self.weights[counts.indices]
        return counts


def holders_of(vectors: Any) -> Ints:
    """How many of these vectors hold each column's n-gram."""
    return np.bincount(vectors.indices, minlength=vectors.shape[1])


def _root_idf(holders: Ints, n_texts: int) -> Floats:
    return np.asarray(np.sqrt(1 + np.log((1 + n_texts) / (1 + holders))))


def _count_ngrams(
    texts: Sequence[str], tokenizer: Tokenizer, known: Columns | None = None, width: int = 0
) -> tuple[Columns, Any]:
    # (texts × words) @ (words × n-grams) cuts each word up once, however often it occurs.
    words, word_counts = _count(map(tokenizer.words, texts))
    ngrams, ngram_counts = _count(map(tokenizer.ngrams, words), known, width)
    return ngrams, word_counts @ ngram_counts


def _count(
    bags: Iterable[list[str]], known: Columns | None = None, width: int = 0
) -> tuple[Columns, Any]:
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
    return columns, sparse.csr_array(entries, shape=(len(starts) - 1, width or len(columns)))
