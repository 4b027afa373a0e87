"""The one vote: a rule scores the classes, the highest score wins, and ties are broken.

It is plain NumPy, a batch of queries at a time, so no rule waits for a compiler.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vecinos.encoding.arguments import check_choice, check_flag
from vecinos.neighbors.neighbourhoods import Neighbourhoods, first_of_equals, last_of_equals
from vecinos.neighbors.rules.registry import RULES, Rule
from vecinos.neighbors.rules.tally import Tally
from vecinos.neighbors.rules.ties import TIE_BREAKS, TOLERANCE, TieBreak, break_ties, draw
from vecinos.neighbors.rules.weights import Weights, check_weights, depends_on_k, is_uniform, weigh
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError

NO_CLASS = -1


class ClassStatistics(NamedTuple):
    """What a rule needs to know of the training set, class by class."""

    sizes: Ints
    weights: Floats  # at most 1
    priors: Floats  # the answer to a query that has no voter


def class_statistics(sizes: Ints, totals: Floats, class_weights: Floats) -> ClassStatistics:
    """From each class's number of rows, their total sample weight and its own weight."""
    weights = np.ldexp(class_weights, -np.frexp(class_weights.max())[1])
    weighted = np.ldexp(totals, -np.frexp(totals.max())[1]) * weights
    if not weighted.any():
        raise InputError("Every row has a weight of zero, so none can be a neighbour.")
    return ClassStatistics(sizes, weights, weighted / weighted.sum())


class Voting(NamedTuple):
    """How neighbours decide. The defaults are the classifier's."""

    rule: Rule = RULES["vote"]
    weights: Weights = "uniform"
    tie_break: TieBreak = TIE_BREAKS["mean_distance"]
    include_ties: bool = False
    seed: int = 0

    def has_one_voter(self, k: int) -> bool:
        return k == 1 and not (self.include_ties or self.rule.is_per_class)


def check_voting(
    weights: Any, include_ties: Any, rule: Any = "vote", tie_break: Any = "first", seed: int = 0
) -> Voting:
    """The voting that an estimator's arguments describe."""
    check_choice("rule", rule, tuple(RULES))
    check_choice("tie_break", tie_break, tuple(TIE_BREAKS))
    weights, include_ties = check_weights(weights), check_flag("include_ties", include_ties)
    if not (RULES[rule].takes_weights or is_uniform(weights)):
        raise InputError(f"rule={rule!r} casts no votes, so weights must be 'uniform'.")
    if include_ties and not RULES[rule].takes_ties:
        raise InputError(
            f"rule={rule!r} takes no include_ties: a class's k smallest distances are the same "
            "whichever tied rows are taken."
        )
    return Voting(RULES[rule], weights, TIE_BREAKS[tie_break], include_ties, seed)


class Election:
    """The decision of each query's k nearest rows. All but the winners is worked out on demand."""

    def __init__(
        self,
        neighbours: Neighbourhoods,
        voting: Voting,
        statistics: ClassStatistics,
        output: int = 0,
        k: int | None = None,
    ) -> None:
        k = k or neighbours.k
        votes = weigh(neighbours, voting.weights, k, voting.include_ties)
        labels = neighbours.targets[:, : votes.counts.shape[1], output].astype(np.int64, copy=False)
        self.tally = tally = Tally(votes, labels, len(statistics.sizes))
        self.priors = statistics.priors
        self._scores = voting.rule.score(tally) * statistics.weights[tally.classes]

        top = self._scores.max(axis=1)
        leading = self._scores >= (top * (1 - TOLERANCE))[:, None]
        self.answered: Bools = top > 0  # elsewhere, the likeliest class a priori wins
        self._columns = leading.argmax(axis=1)
        if np.count_nonzero(leading) > len(top) and len(
            tied := np.flatnonzero((leading.sum(axis=1) > 1) & self.answered)
        ):
            rivals = tally.of(tied)
            best = break_ties(voting.tie_break, rivals, leading[tied], statistics.sizes)
            if voting.tie_break.is_random:
                listed = neighbours.rows[tied, :k], neighbours.distances[tied, :k] < np.inf
                self._columns[tied] = draw(rivals, best, voting.seed, *listed)
            else:
                self._columns[tied] = best.argmax(axis=1)
        self.winners = tally.class_at(self._columns)
        self.n_unanswered = len(top) - int(np.count_nonzero(top))
        if self.n_unanswered:
            self.winners = np.where(self.answered, self.winners, self.priors.argmax())

    def of_winner(self, by_column: Floats) -> Floats:
        return np.asarray(by_column[self.tally.queries, self._columns] * self.answered)

    def of_best_rival(self, by_column: Floats) -> Floats:
        is_rival = np.arange(by_column.shape[1]) != self._columns[:, None]
        return np.asarray((by_column * (is_rival | ~self.answered[:, None])).max(axis=1))

    @cached_property
    def shares(self) -> Floats:
        """Each column's share of the score. A tie's winner gets the last bit, to be the argmax."""
        totals = self._scores.cumsum(axis=1)[:, -1:]  # `sum` orders its terms by the batch's shape
        shares: Floats = self._scores / np.where(totals, totals, 1.0)
        beaten = np.flatnonzero(shares.argmax(axis=1) != self._columns)
        shares[beaten, self._columns[beaten]] = np.nextafter(shares[beaten].max(axis=1), 2.0)
        return shares

    def nonzero_shares(self) -> tuple[Ints, Ints, Floats]:
        """The query, the class and the value of each."""
        cells = np.nonzero(self.shares)
        classes = np.broadcast_to(self.tally.classes, self.shares.shape)
        return cells[0], classes[cells], self.shares[cells]

    def probabilities(self) -> Floats:
        """The shares (queries, classes)."""
        probabilities = self.shares
        if probabilities.shape[1] < len(self.priors):
            queries, classes, shares = self.nonzero_shares()
            probabilities = np.zeros((len(self.winners), len(self.priors)))
            probabilities[queries, classes] = shares
        if self.n_unanswered:
            return np.where(self.answered[:, None], probabilities, self.priors)
        return probabilities

    def slot_shares(self) -> Floats:
        """Each slot's part in the share of its class."""
        tally = self.tally
        weights = tally.by_slot(np.where(tally.weights, tally.weights, 1.0))
        return np.asarray(tally.by_slot(self.shares) * (tally.votes.own_weights / weights))


def winners_by_k(
    neighbours: Neighbourhoods, voting: Voting, classes: ClassStatistics, output: int, sizes: Ints
) -> Ints:
    """The winners (sizes, queries) for several ascending k, from the neighbours of the largest."""
    if voting.rule.is_per_class:
        ranks, listed = _ranks_within_class(neighbours.targets[:, :, output]), neighbours.distances
        cuts = (neighbours._replace(distances=np.where(ranks < k, listed, np.inf)) for k in sizes)
        return np.array([Election(cut, voting, classes, output).winners for cut in cuts])

    distances, is_steady = neighbours.distances, not depends_on_k(voting.weights)
    winners = np.full((len(sizes), len(distances)), NO_CLASS)
    if voting.rule.is_additive and is_steady and len(sizes) > 1:
        winners = _clear_winners(neighbours, voting, classes, output, sizes)
    for at, k in enumerate(sizes):
        if at and voting.include_ties and is_steady and not voting.tie_break.is_random:
            same_voters = distances[:, k - 1] == distances[:, sizes[at - 1] - 1]
            winners[at, same_voters] = winners[at - 1, same_voters]
        if len(undecided := np.flatnonzero(winners[at] == NO_CLASS)):
            voters = neighbours.of(undecided, None if voting.include_ties else k)
            winners[at, undecided] = Election(voters, voting, classes, output, k).winners
    return winners


def _clear_winners(
    neighbours: Neighbourhoods, voting: Voting, classes: ClassStatistics, output: int, sizes: Ints
) -> Ints:
    """`winners_by_k` from running totals, with `NO_CLASS` where it takes an election to tell."""
    listed = neighbours.of(slice(None), sizes[-1])
    votes = weigh(listed, voting.weights, listed.k, voting.include_ties)
    tally = Tally(votes, listed.targets[:, :, output], len(classes.sizes))
    by_slot = tally.cells, tally.labels, votes.weights * classes.weights[tally.labels]
    totals, (top, second) = np.zeros(tally.size), np.zeros((2, len(tally.queries)))
    leader, winners = np.full(len(top), NO_CLASS), np.empty((listed.k, len(top)), np.int64)
    for slot, (cells, labels, weights) in enumerate(
        zip(*(a.T.copy() for a in by_slot), strict=True)
    ):
        totals[cells] = total = totals[cells] + weights
        second = np.maximum(second, np.minimum(top, total) * (labels != leader))
        leader, top = np.where(total > top, labels, leader), np.maximum(top, total)
        winners[slot] = np.where(second < top * (1 - 2 * TOLERANCE), leader, NO_CLASS)
    if neighbours.counts is not None:  # tie groups vote in place of the last slots
        winners[-1] = NO_CLASS
    if voting.include_ties:
        return np.asarray(winners[last_of_equals(listed.distances).T[sizes - 1], tally.queries])
    return winners[sizes - 1]


def _ranks_within_class(labels: Ints) -> Ints:
    """For the labels 7, 3, 7, 7, the ranks 0, 0, 1, 2."""
    queries, order = np.arange(len(labels))[:, None], labels.argsort(axis=1, kind="stable")
    ranks = np.empty_like(order)
    ranks[queries, order] = np.arange(labels.shape[1]) - first_of_equals(labels[queries, order])
    return ranks
