"""From a poll to a class. Nothing here knows how the neighbours were found."""

from typing import NamedTuple

import numpy as np

from vecinos.encoding.arguments import check_choice
from vecinos.neighbors.counting import Outcome, Terms, count_poll, rank_within_class
from vecinos.neighbors.poll import Poll
from vecinos.neighbors.vote import NO_CLASS, TIE_BREAKS, new_tally
from vecinos.neighbors.weights import Weights, depends_on_k, is_uniform, neighbour_weights
from vecinos.runtime.arrays import Array, Bools, Floats, Ints, writable
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import map_chunks

RULES = ("vote", "mean_distance", "class_mean_distance")

_SLOTS_PER_TASK = 1 << 17
_NOTHING = Outcome(
    winners=np.empty((0, 0), np.int64),
    votes=np.empty((0, 3), np.int64),
    shares=np.empty(0),
    probabilities=np.empty((0, 0)),
    places=np.empty(0, np.int64),
    slot_shares=np.empty((0, 0)),
)


class Rule(NamedTuple):
    """How neighbours decide, in the words of the classifier's arguments."""

    name: str = "vote"
    weights: Weights = "uniform"
    tie_break: str = "mean_distance"
    include_ties: bool = False
    seed: int = 0

    def checked(self) -> "Rule":
        check_choice("rule", self.name, RULES)
        check_choice("tie_break", self.tie_break, TIE_BREAKS)
        if self.name != "vote" and not is_uniform(self.weights):
            raise InputError(
                f"rule={self.name!r} compares distances and casts no votes, so weights must be "
                "'uniform'."
            )
        if self.name == "class_mean_distance" and self.include_ties:
            raise InputError(
                "rule='class_mean_distance' takes no include_ties: the mean of a class's k "
                "smallest distances is the same whichever tied rows are taken."
            )
        return self


class Census(NamedTuple):
    """What a rule needs to know of the training set, class by class."""

    sizes: Ints
    weights: Floats
    priors: Floats  # the answer to a query that has no voter


class Verdicts(NamedTuple):
    """For each query, the winning class and its support."""

    winners: Ints
    answered: Bools  # False where nobody voted, and the winner is the likeliest class a priori
    votes: Ints  # the winner's neighbours
    rival_votes: Ints  # the most that another class has
    voters: Ints
    shares: Floats  # the winner's share of the score
    nearest: Floats  # the distance to the nearest row


def take_census(sizes: Ints, masses: Floats, class_weights: Floats) -> Census:
    """A census from each class's number of rows, their total sample weight and its own weight."""
    totals = masses * class_weights
    return Census(sizes, class_weights, totals / totals.sum())


def decide(
    poll: Poll,
    rule: Rule,
    census: Census,
    *,
    threads: int = 1,
    probabilities: Floats | None = None,
    places: Ints | None = None,
    slot_shares: Floats | None = None,
) -> Verdicts:
    """Elect a class for each query. Every slot of the poll votes.

    Two zeroed arrays are filled if given: `probabilities` (queries, classes), at its rows `places`
    or else at all of them; and `slot_shares` (queries, k), with each neighbour's part in them.
    """
    n_queries, k = poll.distances.shape
    out = _NOTHING._replace(votes=np.empty((n_queries, 3), np.int64), shares=np.empty(n_queries))
    if probabilities is not None:
        places = np.arange(n_queries) if places is None else places
        out = out._replace(probabilities=probabilities, places=places)
    if slot_shares is not None:
        out = out._replace(slot_shares=slot_shares)

    winners = _count(poll, rule, census, np.array([k]), out, threads)[:, 0]
    answered = _fall_back_on_priors(winners, census)
    if probabilities is not None:
        probabilities[out.places[~answered]] = census.priors
    votes, rival_votes, voters = out.votes.T
    return Verdicts(winners, answered, votes, rival_votes, voters, out.shares, poll.distances[:, 0])


def winners_by_k(poll: Poll, rule: Rule, census: Census, sizes: Ints, threads: int = 1) -> Ints:
    """The winners (queries, sizes) for several ascending k, from a poll taken for the largest."""
    if rule.name == "class_mean_distance":
        winners = np.empty((len(poll.rows), len(sizes)), np.int64)
        for at in reversed(range(len(sizes))):  # each poll is cut from the one before
            poll = nearest_of_each_class(poll, sizes[at], len(census.sizes))
            winners[:, at] = decide(poll, rule, census, threads=threads).winners
        return winners
    rounds = np.split(sizes, len(sizes)) if depends_on_k(rule.weights) else [sizes]
    winners = np.hstack([_count(poll, rule, census, ks, _NOTHING, threads) for ks in rounds])
    _fall_back_on_priors(winners, census)
    return winners


def nearest_of_each_class(poll: Poll, k: int, n_classes: int) -> Poll:
    """Keep only the first k slots of each class, which is the poll of `class_mean_distance`."""
    ranks = np.full(poll.labels.shape, k)
    rank_within_class(poll.distances, poll.labels, np.zeros(n_classes, np.int64), ranks)
    dropped = ranks >= k
    width = max(1, int(np.count_nonzero(~dropped, axis=1).max()))
    kept = np.argsort(dropped, axis=1, kind="stable")[:, :width]
    slots: list[Array] = [
        np.where(dropped, np.inf, poll.distances),
        poll.rows,
        poll.labels,
        poll.masses,
    ]
    cut = [np.take_along_axis(array, kept, axis=1) if len(array) else array for array in slots]
    return Poll(cut[0], cut[1], cut[2], cut[3])


def _count(poll: Poll, rule: Rule, census: Census, sizes: Ints, out: Outcome, threads: int) -> Ints:
    n_queries, n_classes, k = len(poll.distances), len(census.sizes), int(sizes[-1])
    terms = Terms(
        sizes=sizes,
        weights=neighbour_weights(rule.weights, poll.distances[:, :k], rule.include_ties),
        class_weights=writable(census.weights, np.float64),
        by_mean_distance=rule.name != "vote",
        include_ties=bool(rule.include_ties),
        tie_break=TIE_BREAKS.index(rule.tie_break),
        seed=rule.seed,
    )
    out = out._replace(winners=np.empty((n_queries, len(sizes)), np.int64))
    class_sizes = writable(census.sizes, np.int64)

    def count_part(part: slice) -> None:
        tally = new_tally(n_classes, class_sizes)
        count_poll(poll, terms, tally, np.empty(n_classes), out, part.start, part.stop)

    map_chunks(count_part, n_queries, max(1, max(_SLOTS_PER_TASK, n_classes) // k), threads)
    return out.winners


def _fall_back_on_priors(winners: Ints, census: Census) -> Bools:
    answered: Bools = winners != NO_CLASS
    winners[~answered] = census.priors.argmax()
    return answered
