"""How often a hidden like is suggested. `likes` is users × items, with dislikes as 0."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.runtime.arrays import Bools, Ints
from vecinos.runtime.errors import InputError
from vecinos.similarity.ranking import most_liked, most_voted


class Holdout(NamedTuple):
    """The likes that are left, and each tested user's hidden item."""

    likes: Any
    users: Ints
    items: Ints


def hide_likes(likes: Any, allowed: Bools | None, rng: np.random.RandomState) -> Holdout:
    """Hide a random allowed like of each user who has two or more."""
    ratings = likes.tocoo()
    (users, items), is_like = ratings.coords, ratings.data > 0
    may_hide = is_like & (np.bincount(users, is_like)[users] > 1)
    may_hide = np.flatnonzero(may_hide if allowed is None else may_hide & allowed[items])
    if not len(may_hide):
        raise InputError("No like can be hidden: that needs a user who likes two items.")
    shuffled = rng.permutation(may_hide)
    tested, firsts = np.unique(users[shuffled], return_index=True)
    hidden = shuffled[firsts]
    strengths, *pairs = (np.delete(each, hidden) for each in (ratings.data, users, items))
    return Holdout(sparse.csr_array((strengths, pairs), likes.shape), tested, items[hidden])


def hit_rate(holdout: Holdout, votes: Any, n: int, allowed: Bools | None) -> float:
    """The share of users whose hidden item is among their n most voted."""
    found = most_voted(holdout.likes[holdout.users], votes, n, allowed)
    return int(np.count_nonzero(found.items == holdout.items[found.users])) / len(holdout.users)


def popular_hit_rate(holdout: Holdout, n: int, allowed: Bools | None) -> float:
    """The same for the n most liked items that each user has not rated."""
    likes, users, hidden = holdout
    best, places = most_liked(likes, allowed)[0], np.full(likes.shape[1], np.inf)
    places[best] = np.arange(len(best))
    rows, rated = likes[users].tocoo().coords
    passed_over = np.bincount(rows, places[rated] < places[hidden][rows], len(users))
    return float(np.mean(places[hidden] - passed_over < n))
