"""Each item's nearest items, and the votes that it gives them."""

from typing import Any

import numpy as np
from scipy import sparse

from vecinos.metrics.fitting import Distance
from vecinos.runtime.arrays import Bools, Ints, chunks
from vecinos.runtime.progress import progress
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW, REMOVED, Skip
from vecinos.similarity.cosine import as_similarity

_ITEMS_AT_ONCE = 4096
# Far enough from 0 for the engine's screen to dismiss the many items that share no user.
_LEAST_SIMILARITY = 1e-3


def by_item(likes: Any) -> Corpus:
    vectors = likes.T.tocsr()
    vectors.eliminate_zeros()
    # That one person likes two things says less when that person likes thousands.
    n_likes = np.bincount(vectors.indices, minlength=vectors.shape[1])
    return Corpus(vectors, None, Distance("cosine", feature_weights=1 / np.sqrt(n_likes.clip(1))))


def nearest_items(
    corpus: Corpus, items: Ints, k: int, threads: int, allowed: Bools | None = None
) -> Any:
    """A CSR row for each item: its similarity to the k nearest that share a user, best first."""
    queries = corpus.rows[items]
    # Items that nobody likes are equal vectors, yet not similar: no distance is within -1.
    radius = np.where(np.diff(queries.indptr) > 0, 1 - _LEAST_SIMILARITY, -1.0)
    k = min(k, len(corpus))
    skip = Skip(items)
    if allowed is not None:
        skip = Skip(items, np.where(allowed, np.arange(len(corpus)), REMOVED))
    found = corpus.index.nearest(queries, k, threads=threads, skip=skip, radius=radius)
    filled = found.rows != NO_ROW
    starts = np.concatenate([[0], np.cumsum(filled.sum(axis=1))])
    entries = (as_similarity(found.distances[filled]), found.rows[filled], starts)
    return sparse.csr_array(entries, shape=(len(items), len(corpus)))


def votes_of(corpus: Corpus, k: int, threads: int, verbose: bool) -> Any:
    """How each item shares out its one vote."""
    blocks = []
    with progress("Comparing items", len(corpus), verbose) as advance:
        for part in chunks(len(corpus), _ITEMS_AT_ONCE):
            items = np.arange(part.start, part.stop)
            blocks.append(nearest_items(corpus, items, k, threads))
            advance(len(items))
    votes = sparse.vstack(blocks, format="csr").power(2)
    votes.data /= np.repeat(votes.sum(axis=1), np.diff(votes.indptr))
    return votes
