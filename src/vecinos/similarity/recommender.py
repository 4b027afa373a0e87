"""Item-based recommendation."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_count
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import thread_count
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW, Skip
from vecinos.similarity.cosine import as_similarity, cosine_corpus
from vecinos.similarity.ids import Ids
from vecinos.similarity.likes import as_ratings, least_like, like_matrix, strengths_of
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table, write_table

_ITEMS_AT_ONCE = 4096
# Far enough from 0 for the engine's screen to dismiss the many items that share no user.
_LEAST_SIMILARITY = 1e-3


class Suggestion(NamedTuple):
    """An item for a user, and the user's own items that led to it, the weightiest first."""

    item: Any
    score: float
    because: Array
    contributions: Floats  # they add up to the score


class ItemRecommender(Estimator, kind="recommender"):
    """Suggest items that are liked by the same users as those that a user likes.

    Two items are as similar as the cosine of their likes, in which a user with m likes has weight
    1/√m. Each item that a user likes then shares out a vote among its nearest items, in proportion
    to their squared similarity.

    Parameters
    ----------
    n_neighbors : int, default=50
        How many similar items each item votes for.
    min_rating : float or "auto", default="auto"
        The lowest rating that is a like. "auto" takes those above half the highest rating, such as
        3 stars of 5; if the highest is over 10 they are counts, and any above 0 is a like. A like
        has strength log₂(1 + rating).
    n_jobs : int, default=None
        Threads to use. None means all that the process may use.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    users_, items_ : ndarray
        The distinct ids, sorted.
    min_rating_ : float or None
        The lowest rating that was a like, or None if `fit` had no ratings.

    Notes
    -----
    This is the item-based top-N method of Deshpande and Karypis (2004) with normalised
    similarities; the users' weights and the squaring depart from it. Neighbours are exact. Fitting
    takes time in items² plus the sum of m² over users, and memory in ratings plus
    items × `n_neighbors`.

    Examples
    --------
    >>> from vecinos import ItemRecommender
    >>> users = ["u1", "u1", "u2", "u2", "u2", "u3"]
    >>> items = ["tea", "milk", "tea", "milk", "honey", "tea"]
    >>> shop = ItemRecommender().fit(users, items)
    >>> shop.recommend("u3", n=2)[0].tolist()
    ['milk', 'honey']
    >>> shop.explain("u1", n=1)[0].because.tolist()
    ['milk', 'tea']
    """

    _users: Ids
    _items: Ids
    _likes: Any  # users × items; a dislike is a stored 0
    _votes: Any  # items × items, with at most n_neighbors in a row
    _corpus: Corpus | None  # the likes by item, made when first needed

    def __init__(
        self,
        n_neighbors: int = 50,
        *,
        min_rating: float | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.min_rating = min_rating
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, users: Any, items: Any, ratings: Any = None) -> Self:
        """Find each item's neighbours.

        Parameters
        ----------
        users, items : sequence or column of shape (n_ratings,)
            Ids of any hashable kind.
        ratings : array-like of shape (n_ratings,), default=None
            None makes every row a like. Where a user rates an item twice, the later row counts.
        """
        k = check_count("n_neighbors", self.n_neighbors)
        threads = thread_count(self.n_jobs)
        if ratings is None and self.min_rating != "auto":
            raise InputError(f"min_rating is {self.min_rating!r}, but there are no ratings.")
        user_ids, rows = Ids.learn("user", users)
        item_ids, columns = Ids.learn("item", items)
        values = np.ones(len(rows)) if ratings is None else as_ratings(ratings)
        if not 0 < len(rows) == len(columns) == len(values):
            raise InputError(
                f"Expected one or more rows, but there are {len(rows)} users, {len(columns)} items "
                f"and {'no' if ratings is None else len(values)} ratings."
            )
        least = least_like(values, self.min_rating)
        shape = (len(user_ids), len(item_ids))
        likes = like_matrix(rows, columns, strengths_of(values, least), shape)
        votes = _votes_of(_by_item(likes), k, threads, self.verbose)
        self._users, self._items, self._likes, self._votes = user_ids, item_ids, likes, votes
        self._corpus = None
        self.min_rating_ = None if ratings is None else least
        return self

    @property
    def users_(self) -> Array:
        return self._users.values

    @property
    def items_(self) -> Array:
        return self._items.values

    @snapshot
    def similar_items(self, item: Hashable, n: int = 10) -> tuple[Array, Floats]:
        """The n items most like this one, best first, and their similarities, from 0 to 1.

        There are fewer if fewer have a similarity of at least 0.001. `n` may exceed `n_neighbors`.
        """
        check_is_fitted(self)
        own = np.array([self._items.position(item)])
        if self._corpus is None:
            self._corpus = _by_item(self._likes)
        found = _neighbours(self._corpus, own, check_count("n", n), thread_count(self.n_jobs))
        return self.items_[found.indices], found.data

    @snapshot
    def recommend(self, user: Hashable, n: int = 10) -> tuple[Array, Floats]:
        """The n best items that the user has not rated, best first, and the votes that they got.

        There are fewer if fewer got any vote: none, for a user who likes nothing.
        """
        _, best, scores = self._rank(*self._likes_of(user), n)
        return self.items_[best], scores

    @snapshot
    def recommend_for(self, items: Iterable[Hashable], n: int = 10) -> tuple[Array, Floats]:
        """The answer of `recommend` for a new user who likes these items, all equally.

        With no items, it is the n most liked ones and their numbers of likes.
        """
        check_is_fitted(self)
        listed = [items] if isinstance(items, str) or not isinstance(items, Iterable) else items
        if len(liked := np.unique([self._items.position(item) for item in listed])):
            _, best, scores = self._rank(liked, np.ones(len(liked)), n)
            return self.items_[best], scores
        likes = np.bincount(self._likes.indices, self._likes.data > 0).astype(np.float64)
        best = np.argsort(-likes, kind="stable")[: min(check_count("n", n), (likes > 0).sum())]
        return self.items_[best], likes[best]

    @snapshot
    def explain(self, user: Hashable, n: int = 10) -> list[Suggestion]:
        """The answer of `recommend`, with the reasons.

        Returns
        -------
        suggestions : list of named tuples
            Each has `item`, `score`, the user's items that voted for it (`because`, the weightiest
            first) and their `contributions` to the score.
        """
        rated, strengths = self._likes_of(user)
        votes, best, scores = self._rank(rated, strengths, n)
        votes = votes[:, best].tocsc()
        suggestions = []
        for at, item in enumerate(self.items_[best].tolist()):
            span = slice(*votes.indptr[at : at + 2])
            voters, sizes = rated[votes.indices[span]], votes.data[span]
            order = np.lexsort((voters, -sizes))
            because = self.items_[voters[order]]
            suggestions.append(Suggestion(item, float(scores[at]), because, sizes[order]))
        return suggestions

    def _likes_of(self, user: Hashable) -> tuple[Ints, Floats]:
        """The items that a user has rated, and the strength of each like."""
        check_is_fitted(self)
        at = self._users.position(user)
        span = slice(*self._likes.indptr[at : at + 2])
        return self._likes.indices[span], self._likes.data[span]

    def _rank(self, rated: Ints, strengths: Floats, n: int) -> tuple[Any, Ints, Floats]:
        """The votes of each rated item, and the n winners with their totals."""
        n = check_count("n", n)
        votes = sparse.diags_array(strengths) @ self._votes[rated]
        candidates, which = np.unique(votes.indices, return_inverse=True)
        totals = np.bincount(which, votes.data).astype(np.float64)
        new = np.flatnonzero(~np.isin(candidates, rated))
        best = new[np.argsort(-totals[new], kind="stable")[:n]]
        return votes, candidates[best], totals[best]

    def _write_state(self) -> Record:
        return {
            "users": self.users_,
            "items": self.items_,
            "likes": write_table(self._likes),
            "votes": write_table(self._votes),
            "min_rating": self.min_rating_,
        }

    def _read_state(self, record: Record) -> None:
        self._users, self._items = _read_ids(record, "user"), _read_ids(record, "item")
        self._likes = _read_matrix(record, "likes", (len(self._users), len(self._items)))
        self._votes = _read_matrix(record, "votes", (len(self._items), len(self._items)))
        self._corpus = None
        self.min_rating_ = None if record["min_rating"] is None else float(record["min_rating"])


def _read_ids(record: Record, noun: str) -> Ids:
    values = fields.array(record, f"{noun}s")
    require(0 < len(values) == len(set(values.tolist())), f"the {noun}s are not distinct")
    return Ids(noun, values)


def _read_matrix(record: Record, name: str, shape: tuple[int, int]) -> Any:
    matrix = read_table(record[name])
    require(isinstance(matrix, sparse.csr_array), f"{name} is not a sparse array")
    require(matrix.shape == shape, f"{name} has the wrong shape, {matrix.shape}")
    require(((matrix.data >= 0) & (matrix.data < np.inf)).all(), f"{name} is out of range")
    return matrix


def _by_item(likes: Any) -> Corpus:
    vectors = likes.T.tocsr()
    vectors.eliminate_zeros()
    # That one person likes two things says less when that person likes thousands.
    n_likes = np.bincount(vectors.indices, minlength=vectors.shape[1])
    return cosine_corpus(vectors, 1 / np.sqrt(np.maximum(n_likes, 1)))


def _neighbours(corpus: Corpus, items: Ints, k: int, threads: int) -> Any:
    """A CSR row for each item: its similarity to the k nearest that share a user, best first."""
    queries = corpus.rows[items]
    # Items that nobody likes are equal vectors, yet not similar: no distance is within -1.
    radius = np.where(np.diff(queries.indptr) > 0, 1 - _LEAST_SIMILARITY, -1.0)
    k = min(k, len(corpus))
    found = corpus.index.nearest(queries, k, threads=threads, skip=Skip(items), radius=radius)
    filled = found.rows != NO_ROW
    starts = np.concatenate([[0], np.cumsum(filled.sum(axis=1))])
    entries = (as_similarity(found.distances[filled]), found.rows[filled], starts)
    return sparse.csr_array(entries, shape=(len(items), len(corpus)))


def _votes_of(corpus: Corpus, k: int, threads: int, verbose: bool) -> Any:
    """How each item shares out its one vote."""
    blocks = []
    with progress("Comparing items", len(corpus), verbose) as advance:
        for start in range(0, len(corpus), _ITEMS_AT_ONCE):
            items = np.arange(start, min(start + _ITEMS_AT_ONCE, len(corpus)))
            blocks.append(_neighbours(corpus, items, k, threads))
            advance(len(items))
    votes = sparse.vstack(blocks, format="csr").power(2)
    votes.data /= np.repeat(votes.sum(axis=1), np.diff(votes.indptr))
    return votes
