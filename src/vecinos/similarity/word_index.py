"""Which passages hold each word, for a search by words and meaning together."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vecinos.encoding.tokenizers import terms_of
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.storage import fields
from vecinos.storage.fields import Record, require


@dataclass(frozen=True)
class WordIndex:
    """A pair for each word of each passage, sorted by the word's 64-bit hash."""

    words: Ints
    passages: Array

    @classmethod
    def of(cls, texts: Sequence[str], first: int = 0) -> "WordIndex":
        hash_of = cache(_hash)
        each = [np.fromiter(map(hash_of, terms_of(text)), np.int64) for text in texts]
        passages = np.arange(first, first + len(texts), dtype=np.int32).repeat([*map(len, each)])
        order = np.argsort(words := np.concatenate(each), kind="stable")
        return cls(words[order], passages[order])

    def merged(self, later: "WordIndex") -> "WordIndex":
        places = self.words.searchsorted(later.words, "right")
        return WordIndex(
            np.insert(self.words, places, later.words),
            np.insert(self.passages, places, later.passages),
        )

    def only(self, is_kept: Bools) -> "WordIndex":
        """With these passages, numbered anew."""
        kept, numbers = is_kept[self.passages], is_kept.cumsum(dtype=np.int32) - 1
        return WordIndex(self.words[kept], numbers[self.passages[kept]])

    def coverage(self, query: str, is_visible: Bools) -> Floats:
        """The share of the query's words that each passage holds, weighted by their squared idf."""
        held, total, n_visible = np.zeros(len(is_visible)), 0.0, np.count_nonzero(is_visible)
        for holders in self._holders(terms_of(query)):
            if n_visible < len(is_visible):
                holders = holders[is_visible[holders]]
            weight = np.log((n_visible + 1) / (len(holders) + 0.5)) ** 2  # BM25's idf
            np.add.at(held, holders, weight)
            total += weight
        return held / (total or 1)

    def _holders(self, terms: Iterable[str]) -> list[Array]:
        words = np.fromiter(map(_hash, sorted(terms)), np.int64)
        spans = map(slice, self.words.searchsorted(words), self.words.searchsorted(words, "right"))
        return [self.passages[span] for span in spans]

    def write(self) -> Record:
        return {"words": self.words, "holders": self.passages}

    @classmethod
    def read(cls, record: Record, n_passages: int) -> "WordIndex":
        words = fields.array(record, "words", kinds="i")
        require((words[:-1] <= words[1:]).all(), "the words are not in order")
        holders = fields.positions(record, "holders", n_passages, words.shape)
        return cls(words, holders.astype(np.int32))


def _hash(word: str) -> int:
    digest = hashlib.blake2b(word.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
