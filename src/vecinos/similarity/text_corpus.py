"""Documents as a corpus: what `TextIndex` and a `TableIndex` of documents both search."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from vecinos.encoding.arguments import check_flag
from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.encoding.passages import passages_of
from vecinos.encoding.text import learn_text
from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Bools, Floats, Ints, chunks
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.files import StrPath
from vecinos.search.heap import NO_ROW, Skip
from vecinos.similarity.text_vectors import TextVectors
from vecinos.similarity.word_index import WordIndex
from vecinos.storage import fields
from vecinos.storage.encoders import read_encoder
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table

WORDS_SHARE = 0.5  # of a hybrid score; the rest is the cosine
_PASSAGES_A_DOCUMENT = 3  # a first guess of those to be found for each document wanted
_FOUND_AT_ONCE = 1 << 20

Passages = Sequence[Sequence[str]]  # one or more for each document


class Ranked(NamedTuple):
    """Each query's best documents, best first. An unfilled place is `NO_ROW`, and scores -inf."""

    documents: Ints
    scores: Floats
    passages: Ints | None = None  # the best of each, unless whole documents were compared


class TextCorpus:
    """Documents, each as the vectors of its passages and, for hybrid search, as their words.

    As in a `Corpus`, a document is known by its position, and changing a shallow copy leaves the
    original as it was.
    """

    def __init__(self, vectors: TextVectors, starts: Ints, words: WordIndex | None = None) -> None:
        self.vectors, self.words, self.n_visible = vectors, words, len(starts) - 1
        self.starts = starts  # each document's first passage, and last their number
        self._is_visible = np.ones(len(vectors), bool)  # for each passage
        self._wholes: TextVectors | None = None  # made when first needed

    @classmethod
    def learn(
        cls,
        passages: Passages,
        model: StrPath | None,
        hybrid: bool,
        n_jobs: int | None,
        verbose: bool,
    ) -> Self:
        if check_flag("hybrid", hybrid) and model is None:
            needs = " adds words to the meaning of documents, so it needs an embedding model"
            raise InputError(Argument("hybrid"), needs)
        texts = [*chain(*passages)]
        vectors = TextVectors(*learn_text(texts, model, n_jobs, verbose))
        return cls(vectors, _starts(passages), WordIndex.of(texts) if hybrid else None)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def visible(self) -> Ints:
        return np.flatnonzero(self._is_visible[self.starts[:-1]])

    def is_hidden(self, positions: Ints) -> Any:
        return ~self._is_visible[self.starts[positions]]

    def passages_in(self, positions: Ints) -> Ints:
        """The positions of these documents' passages."""
        sizes = self.starts[positions + 1] - self.starts[positions]
        shifts: Ints = self.starts[positions + 1] - sizes.cumsum()
        return np.arange(sizes.sum(), dtype=np.int64) + shifts.repeat(sizes)

    def working_with(self, n_jobs: int | None, verbose: bool) -> Self:
        """The same, with these threads and progress bars for the texts that a model will embed."""
        corpus = copy(self)
        if isinstance(encoder := copy(self.vectors.encoder), EmbeddingEncoder):
            encoder.n_jobs, encoder.verbose = n_jobs, verbose
            corpus.vectors = copy(self.vectors)
            corpus.vectors.encoder = encoder
        return corpus

    def add(self, passages: Passages) -> None:
        texts, first = [*chain(*passages)], len(self.vectors)
        self.vectors, self._wholes = copy(self.vectors), None
        self.vectors.add(texts)
        self.words = self.words and self.words.merged(WordIndex.of(texts, first))
        self.starts = np.append(self.starts[:-1], first + _starts(passages))
        self._is_visible = np.append(self._is_visible, np.ones(len(texts), bool))
        self.n_visible += len(passages)

    def hide(self, positions: Ints) -> None:
        """Of distinct, visible documents."""
        passages = self.passages_in(positions)
        self.vectors, self._wholes = copy(self.vectors), None
        self.vectors.hide(passages)
        self._is_visible = self._is_visible.copy()
        self._is_visible[passages] = False
        self.n_visible -= len(positions)

    def count_changes(self, n_documents: int) -> None:
        """Once enough have changed, the corpus is worth compacting, which weighs n-grams anew."""
        self.vectors = copy(self.vectors)
        self.vectors.n_changed += n_documents * len(self.vectors) // len(self)

    def is_worth_compacting(self) -> bool:
        return self.vectors.is_worth_compacting()

    def compacted(self) -> Self:
        starts = np.append(0, np.diff(self.starts)[self.visible()].cumsum())
        words = self.words and self.words.only(self._is_visible)
        return type(self)(self.vectors.compacted(), starts, words)

    def search(self, texts: list[str], n: int, where: Bools | None, **options: Any) -> Ranked:
        """The n documents with the best passage for each text, among those that `where` keeps."""
        queries = self.vectors.queries(texts)
        if len(self.vectors) == len(self) and self.words is None:
            documents, scores = self.vectors.most_similar(queries, n, where=where, **options)
            return Ranked(documents, scores, passages=documents)
        allowed = None if where is None else where.repeat(np.diff(self.starts))
        passages, scores = np.full((len(texts), n), NO_ROW), np.full((len(texts), n), -np.inf)
        asked, k = np.arange(len(texts)), _PASSAGES_A_DOCUMENT * n
        for at, near, own in self._nearest_passages(queries, asked, n, k, where=allowed, **options):
            near, own = near[near != NO_ROW], own[near != NO_ROW]
            if self.words is not None and len(near):
                coverage = self.words.coverage(texts[at], self._is_visible)
                coverage *= True if allowed is None else allowed
                near, own = self._hybrid(queries[[at]], coverage, near, own, n)
            best = self._best_of_each(near, n)
            passages[at, : len(best)], scores[at, : len(best)] = near[best], own[best]
        documents = np.where(passages == NO_ROW, NO_ROW, self._owners(passages))
        return Ranked(documents, scores, passages)

    def _nearest_passages(
        self, queries: Rows, asked: Ints, n: int, k: int, **options: Any
    ) -> Iterator[tuple[int, Ints, Floats]]:
        """Each `asked` query with its k nearest passages, or more until they lie in n documents."""
        k = min(k, len(self.vectors))
        for part in chunks(len(asked), 1 + _FOUND_AT_ONCE // k):
            near, cosines = self.vectors.most_similar(queries[asked[part]], k, **options)
            n_documents = 1 + np.count_nonzero(np.diff(np.sort(self._owners(near))), axis=1)
            is_enough = (n_documents >= n) | (near[:, -1] == NO_ROW) | (k == len(self.vectors))
            yield from zip(asked[part][is_enough], near[is_enough], cosines[is_enough], strict=True)
            yield from self._nearest_passages(queries, asked[part][~is_enough], n, 4 * k, **options)

    def _hybrid(
        self, query: Rows, coverage: Floats, near: Ints, cosines: Floats, n: int
    ) -> tuple[Ints, Floats]:
        """Passages by their hybrid score, with the best of each of the n best documents.

        No passage has a higher cosine than the last of the nearest, unless it is among them. So
        another is measured only if its words could lift that to the n-th document's score.
        """
        passages, scores = near, (1 - WORDS_SHARE) * cosines + WORDS_SHARE * coverage[near]
        coverage[near], step = 0, len(near)
        while True:
            order = np.lexsort((passages, -scores))
            passages, scores = passages[order], scores[order]
            needed = scores[self._best_of_each(passages, n)[-1]] - (1 - WORDS_SHARE) * cosines[-1]
            others = np.flatnonzero(coverage > max(0, needed / WORDS_SHARE - 1e-12))
            if not len(others):
                return passages, scores
            if len(others) > step:  # those with the most words may rule out the rest
                others = others[np.argpartition(-coverage[others], step)[:step]]
            own = (1 - WORDS_SHARE) * self.vectors.cosines(query, others)
            scores = np.append(scores, own + WORDS_SHARE * coverage[others])
            passages, coverage[others], step = np.append(passages, others), 0, min(4 * step, 4096)

    def _best_of_each(self, ranked: Ints, n: int) -> Ints:
        """The places, among some ranked passages, of the first of each of the first n documents."""
        return np.sort(np.unique(self._owners(ranked), return_index=True)[1])[:n]

    def _owners(self, passages: Ints) -> Ints:
        return self.starts.searchsorted(passages, "right") - 1

    def compare(
        self, texts: list[str] | None, own: Ints, n: int, where: Bools | None, **options: Any
    ) -> Ranked:
        """The n most like each text, or else like each `own` document, which is left out.

        Whole documents are compared, since a copy is more alike than a shared passage makes it.
        """
        wholes = self._whole_documents()
        if texts is None:
            queries = wholes.rows_at(own)
        else:
            passages = [*map(passages_of, texts)]
            queries = wholes.joined(wholes.queries([*chain(*passages)]), _starts(passages))
        queries = wholes.metric.prepare(queries)
        return Ranked(*wholes.most_similar(queries, n, skip=Skip(own), where=where, **options))

    def _whole_documents(self) -> TextVectors:
        if len(self.vectors) == len(self):
            return self.vectors
        if self._wholes is None:
            # A hidden document gets no passage, since its n-grams may be forgotten.
            starts = np.append(0, self._is_visible.cumsum())[self.starts]
            visible = self.vectors.rows_at(self.vectors.visible())
            wholes = TextVectors(self.vectors.encoder, self.vectors.joined(visible, starts))
            wholes.hide(np.flatnonzero(np.diff(starts) == 0))
            self._wholes = wholes
        return self._wholes

    def write(self) -> Record:
        """No document may be hidden."""
        record = self.vectors.write_texts() | (self.words.write() if self.words else {})
        return record | ({"starts": self.starts} if len(self.vectors) > len(self) else {})

    @classmethod
    def read(cls, record: Record, n_jobs: int | None, verbose: bool) -> Self:
        table = read_table(record["vectors"])
        n_passages, width = table.shape
        require(record.get("width", width) == width, "the width is not the vectors'")
        starts = fields.ascending({"starts": np.arange(n_passages + 1)} | record, "starts")
        require([*starts[:1], *starts[-1:]] == [0, n_passages], "the passages are not the vectors")
        vectors = TextVectors(read_encoder(record, width, n_jobs, verbose), table)
        words = WordIndex.read(record, n_passages) if "words" in record else None
        return cls(vectors, starts, words)


def _starts(passages: Passages) -> Ints:
    return np.cumsum([0, *map(len, passages)])
