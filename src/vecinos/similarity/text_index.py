"""Finding the documents most like a query."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_count, check_mask, python_value
from vecinos.encoding.passages import passages_of
from vecinos.encoding.text import as_texts
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.similarity.text_corpus import TextCorpus
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record


@parameters
class TextIndex(Estimator, kind="text_index"):
    """Exact search among documents, by the cosine of their vectors.

    A text of over 1,000 characters scores as its best passage does.

    Parameters
    ----------
    model : str or path, default=None
        None is TF-IDF on words and their stretches of 2 to 4 characters, blind to case and
        accents; it needs no download. Otherwise a sentence-embedding model in ONNX form, which
        needs the `embeddings` extra: a Hugging Face name, a folder, or "default" for
        sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2.
    hybrid : bool, default=False
        Whether a passage also scores for the query's own words that it holds. That finds names
        and numbers, which a model blurs. It needs a `model`.
    n_jobs : int, default=None
        Threads to use. None means all that the process may use.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_texts_ : int
        The number of documents. A document's id is its position in `fit`, from 0.

    Examples
    --------
    >>> from vecinos import TextIndex
    >>> index = TextIndex().fit(["Perdí mi tarjeta", "¿Cuál es la comisión?", "Cambiar el PIN"])
    >>> ids, scores = index.search(["COMISIONES", "tarjeta perdida"], n=1)
    >>> ids.tolist()
    [[1], [0]]
    """

    model: StrPath | None = None
    _: KW_ONLY
    hybrid: bool = False
    n_jobs: int | None = None
    verbose: bool = False

    @atomic
    def fit(self, texts: Iterable[str] | TextCorpus, y: Any = None) -> Self:
        """Index some documents.

        Parameters
        ----------
        texts : sequence or column of str
            The documents. An empty or missing one keeps its id, and scores 0 for every query.
        y : ignored
        """
        if not isinstance(texts, TextCorpus):
            thread_count(self.n_jobs)
            passages = [*map(passages_of, as_texts(texts))]
            texts = TextCorpus.learn(passages, self.model, self.hybrid, self.n_jobs, self.verbose)
        self.corpus_, self.n_texts_ = texts, len(texts)
        return self

    @snapshot
    def search(
        self, queries: str | Iterable[str], n: int = 10, *, where: Any = None
    ) -> tuple[Ints, Floats]:
        """Find the documents most like each query, best first.

        Parameters
        ----------
        queries : str, or sequence or column of str
            A single string gives one-dimensional results.
        n : int, default=10
            How many to find for each query, if there are so many.
        where : boolean array-like of shape (n_texts_,), default=None
            Only the documents where it is true can be found.

        Returns
        -------
        ids : ndarray of shape (n_queries, n)
        scores : ndarray of shape (n_queries, n)
            1 for the same short text, and 0 for one with nothing in common.
        """
        if isinstance(queries := python_value(queries), str):
            ids, scores = self.search([queries], n, where=where)
            return ids[0], scores[0]
        check_is_fitted(self)
        n, mask = self._limits(n, where)
        if not ((texts := as_texts(queries)) and n):
            return np.empty((len(texts), n), np.int64), np.empty((len(texts), n))
        threads = thread_count(self.n_jobs)
        return self.corpus_.search(texts, n, mask, threads=threads, verbose=self.verbose)[:2]

    @snapshot
    def similar_texts(self, id: int, n: int = 10, *, where: Any = None) -> tuple[Ints, Floats]:
        """Find the other documents most like one of the index, each taken as a whole."""
        check_is_fitted(self)
        id = cast(int, python_value(id))
        if isinstance(id, bool) or not isinstance(id, Integral) or not 0 <= id < self.n_texts_:
            raise InputError(f"id must be an integer from 0 to {self.n_texts_ - 1}, not {id!r}.")
        own, (n, mask) = np.array([id], np.int64), self._limits(n, where, left_out=id)
        if not n:
            return np.empty(0, np.int64), np.empty(0)
        found = self.corpus_.compare(None, own, n, mask, threads=thread_count(self.n_jobs))
        return found.documents[0], found.scores[0]

    def _write_state(self) -> Record:
        return self.corpus_.write()

    def _read_state(self, record: Record) -> None:
        self.corpus_ = TextCorpus.read(record, self.n_jobs, self.verbose)
        self.n_texts_ = len(self.corpus_)

    def _limits(self, n: int, where: Any, left_out: int | None = None) -> tuple[int, Bools | None]:
        """How many documents a query will get, and the checked mask."""
        mask = None if where is None else check_mask(where, self.n_texts_)
        n_allowed = self.n_texts_ if mask is None else np.count_nonzero(mask)
        n_own = left_out is not None and bool(mask is None or mask[left_out])
        return min(check_count("n", n), int(n_allowed) - n_own), mask
