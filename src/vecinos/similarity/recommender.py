"""Item-based recommendation."""

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_count, check_random_state
from vecinos.runtime.arrays import Array, Bools, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.search.corpus import Corpus
from vecinos.similarity.holdout import hide_likes, hit_rate, popular_hit_rate
from vecinos.similarity.ids import Ids
from vecinos.similarity.likes import as_ratings, last_rows, least_like, strengths_of
from vecinos.similarity.ranking import Ranking, most_liked, most_voted
from vecinos.similarity.votes import by_item, nearest_items, votes_of
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table, write_table

if TYPE_CHECKING:
    import polars as pl

Among = Iterable[Hashable] | None
Column = tuple[Ids, Array]  # the distinct ids, and each row's position among them


class Suggestion(NamedTuple):
    """An item for a user, and the user's own items that led to it, the weightiest first."""

    item: Any
    score: float
    because: Array
    contributions: Floats  # they add up to the score


@parameters
class ItemRecommender(Estimator, kind="recommender"):
    """Suggest items that are liked by the same users as those that a user likes.

    Two items are as similar as the cosine of their likes, in which a user with m likes has weight
    1/√m. Each item that a user likes then shares out a vote among its nearest items, in proportion
    to their squared similarity.

    Every question takes `among`, the only items that may be given, such as those in stock. It
    applies before ranking. Items in it that have no ratings are passed over, unless none has any.

    Parameters
    ----------
    n_neighbors : int, default=50
        How many similar items each item votes for.
    min_rating : float or "auto", default="auto"
        The lowest rating that is a like. "auto" takes the upper half of a scale, such as 3 stars
        of 5 or 51 points of 100, and any count of plays above 0. It tells the two by how the
        numbers are spread, and refuses where it cannot. A like has strength log₂(1 + rating).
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
    ratings_ : ndarray or None
        Every rating so far, even those that a later row replaced, in no stated order. None if
        there are none, or if the model is from release 0.1 or 0.2.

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

    n_neighbors: int = 50
    _: KW_ONLY
    min_rating: float | str = "auto"
    n_jobs: int | None = None
    verbose: bool = False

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
        self._learn(*_read_rows(users, items, ratings))
        return self

    @atomic
    def partial_fit(self, users: Any, items: Any, ratings: Any = None) -> Self:
        """Add rows, given as to `fit`. The answers are then those of a `fit` on all rows so far.

        That is also what it costs, so add many rows at a time. Users and items may be new, and
        `min_rating="auto"` is decided again. Either every call has ratings, or none has.
        """
        if not hasattr(self, "min_rating_"):
            return self.fit(users, items, ratings)
        if self.min_rating_ is not None and self.ratings_ is None:
            raise InputError(
                "This recommender is from an earlier release, which did not keep the ratings, so "
                "it cannot learn more. Fit it again on all the rows."
            )
        if (ratings is None) != (self.ratings_ is None):
            before, now = ("had", "have none") if ratings is None else ("had no", "have some")
            raise InputError(f"The earlier rows {before} ratings, but these {now}.")
        new_users, new_items, values = _read_rows(users, items, ratings)
        if self.ratings_ is not None and values is not None:
            values = np.append(self.ratings_, values)
        rows, columns = self._likes.tocoo().coords
        all_users = _joined((self._users, rows), new_users)
        self._learn(all_users, _joined((self._items, columns), new_items), values)
        return self

    def _learn(self, users: Column, items: Column, ratings: Floats | None) -> None:
        """The rows' ratings are the last. Any before them were replaced, yet tell of the scale."""
        if ratings is None and self.min_rating != "auto":
            raise InputError(f"min_rating is {self.min_rating!r}, but there are no ratings.")
        (self._users, rows), (self._items, columns) = users, items
        last = last_rows(rows, columns, len(self._items))
        self.min_rating_: float | None = None
        self.ratings_: Floats | None = None
        if ratings is None:
            strengths = np.ones(len(last))
        else:
            current = len(ratings) - len(rows) + last
            self.min_rating_ = least_like(ratings, self.min_rating)
            self.ratings_ = np.append(np.delete(ratings, current), ratings[current])
            strengths = strengths_of(ratings[current], self.min_rating_)
        # Users × items. A dislike is a stored 0, and the entries go with the last of `ratings_`.
        shape = (len(self._users), len(self._items))
        self._likes = sparse.csr_array((strengths, (rows[last], columns[last])), shape=shape)
        self._votes = self._votes_of(self._likes)
        self._corpus: Corpus | None = None  # the likes by item, made when first needed

    def _votes_of(self, likes: Any) -> Any:
        """Items × items, with at most `n_neighbors` in a row."""
        k = check_count("n_neighbors", self.n_neighbors)
        return votes_of(by_item(likes), k, thread_count(self.n_jobs), self.verbose)

    @property
    def users_(self) -> Array:
        return self._users.values

    @property
    def items_(self) -> Array:
        return self._items.values

    @snapshot
    def similar_items(
        self, item: Hashable, n: int = 10, *, among: Among = None
    ) -> tuple[Array, Floats]:
        """The n items most like this one, best first, and their similarities, from 0 to 1.

        There are fewer if fewer have a similarity of at least 0.001. `n` may exceed `n_neighbors`.
        """
        n, allowed = self._limits(n, among)
        own = np.array([self._items.position(item)])
        if self._corpus is None:
            self._corpus = by_item(self._likes)
        found = nearest_items(self._corpus, own, n, thread_count(self.n_jobs), allowed)
        return self.items_[found.indices], found.data

    @snapshot
    def recommend(
        self, user: Hashable, n: int = 10, *, among: Among = None
    ) -> tuple[Array, Floats]:
        """The n best items that the user has not rated, best first, and the votes that they got.

        There are fewer if fewer got any vote: none, for a user who likes nothing.
        """
        found = self._rank(self._likes_of(user), n, among)
        return self.items_[found.items], found.scores

    @snapshot
    def recommend_for(
        self, items: Iterable[Hashable], n: int = 10, *, among: Among = None
    ) -> tuple[Array, Floats]:
        """The answer of `recommend` for a new user who likes these items, all equally.

        With no items, it is the n most liked ones and their numbers of likes. Items that have no
        ratings are passed over with a warning that names them, unless none has any.
        """
        n, allowed = self._limits(n, among)
        if len(liked := np.unique(self._items.known_positions(items))):
            entries = np.ones(len(liked)), liked, [0, len(liked)]
            own = sparse.csr_array(entries, (1, len(self._items)))
            *_, best, scores = most_voted(own, self._votes, n, allowed)
        else:
            best, scores = most_liked(self._likes, allowed)
        return self.items_[best[:n]], scores[:n]

    @snapshot
    def recommend_all(
        self, users: Iterable[Hashable] | None = None, n: int = 10, *, among: Among = None
    ) -> "pl.DataFrame":
        """The answers of `recommend` for these users or for all, a bounded block at a time.

        Returns
        -------
        suggestions : polars.DataFrame
            `user`, `rank` from 1, `item` and `score`.
        """
        import polars as pl

        check_is_fitted(self)
        rows = np.arange(len(self._users)) if users is None else self._users.positions(users)
        found = self._rank(self._likes[rows], n, among)
        who, what = self._users.column(rows[found.users]), self._items.column(found.items)
        return pl.DataFrame({"user": who, "rank": found.ranks, "item": what, "score": found.scores})

    @snapshot
    def explain(self, user: Hashable, n: int = 10, *, among: Among = None) -> list[Suggestion]:
        """The answer of `recommend`, with the reasons.

        Returns
        -------
        suggestions : list of named tuples
            Each has `item`, `score`, the user's items that voted for it (`because`, the weightiest
            first) and their `contributions` to the score.
        """
        own = self._likes_of(user)
        rated, (*_, best, scores) = own.indices, self._rank(own, n, among)
        votes = (sparse.diags_array(own.data) @ self._votes[rated])[:, best].tocsc()
        suggestions = []
        for at, item in enumerate(self.items_[best].tolist()):
            span = slice(*votes.indptr[at : at + 2])
            voters, sizes = rated[votes.indices[span]], votes.data[span]
            order = np.lexsort((voters, -sizes))
            because = self.items_[voters[order]]
            suggestions.append(Suggestion(item, float(scores[at]), because, sizes[order]))
        return suggestions

    @snapshot
    def evaluate(
        self, n: int = 10, *, among: Among = None, random_state: Any = 0
    ) -> dict[str, Any]:
        """Hide a random like of each user who has two or more, and fit a copy on the rest.

        Returns
        -------
        scores : dict
            `scored` counts those users. `hit_rate` is the share who find the hidden item among
            their n suggestions, and `baseline` among the n most liked items that are new to them.
        """
        n, allowed = self._limits(n, among)
        holdout = hide_likes(self._likes, allowed, check_random_state(random_state))
        return {
            "scored": len(holdout.users),
            "hit_rate": hit_rate(holdout, self._votes_of(holdout.likes), n, allowed),
            "baseline": popular_hit_rate(holdout, n, allowed),
        }

    def _likes_of(self, user: Hashable) -> Any:
        check_is_fitted(self)
        return self._likes[[self._users.position(user)]]

    def _limits(self, n: int, among: Among) -> tuple[int, Bools | None]:
        check_is_fitted(self)
        return check_count("n", n), None if among is None else self._items.mask(among)

    def _rank(self, likes: Any, n: int, among: Among) -> Ranking:
        return most_voted(likes, self._votes, *self._limits(n, among))

    def _write_state(self) -> Record:
        return {
            "users": self.users_,
            "items": self.items_,
            "likes": write_table(self._likes),
            "votes": write_table(self._votes),
            "min_rating": self.min_rating_,
            "ratings": self.ratings_,
        }

    def _read_state(self, record: Record) -> None:
        self._users, self._items = _read_ids(record, "user"), _read_ids(record, "item")
        self._likes = _read_matrix(record, "likes", (len(self._users), len(self._items)))
        self._votes = _read_matrix(record, "votes", (len(self._items), len(self._items)))
        self._corpus = None
        self.min_rating_ = None if record["min_rating"] is None else float(record["min_rating"])
        self.ratings_ = None
        if record.get("ratings") is not None:
            self.ratings_ = fields.floats(record, "ratings")
            require(len(self.ratings_) >= self._likes.nnz, "a like has no rating")


def _read_rows(users: Any, items: Any, ratings: Any) -> tuple[Column, Column, Floats | None]:
    user_ids, rows = Ids.learn("user", users)
    item_ids, columns = Ids.learn("item", items)
    values = None if ratings is None else as_ratings(ratings)
    if not 0 < len(rows) == len(columns) == len(rows if values is None else values):
        raise InputError(
            f"Expected one or more rows, but there are {len(rows)} users, {len(columns)} items "
            f"and {'no' if values is None else len(values)} ratings."
        )
    return (user_ids, rows), (item_ids, columns), values


def _joined(earlier: Column, later: Column) -> Column:
    (old_ids, old_rows), (new_ids, new_rows) = earlier, later
    ids, old_positions, new_positions = old_ids.joined(new_ids)
    return ids, np.append(old_positions[old_rows], new_positions[new_rows])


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
