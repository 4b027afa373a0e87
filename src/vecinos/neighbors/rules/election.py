"""The one vote: a rule scores the classes, the highest score wins, and ties are broken.

It is plain NumPy, a batch of queries at a time, so no rule waits for a compiler.
"""

from typing import Any, NamedTuple

import numpy as np

from vecinos.encoding.arguments import check_choice, check_flag
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules.registry import RULES, Rule
from vecinos.neighbors.rules.tally import Tally
from vecinos.neighbors.rules.ties import TIE_BREAKS, TOLERANCE, TieBreak, break_ties, draw
from vecinos.neighbors.rules.weights import Weights, check_weights, is_uniform, weigh
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError

NO_CLASS = -1


class ClassStatistics(NamedTuple):
    """What a rule needs to know of the training set, class by class."""

    sizes: Ints
    weights: Floats  # at most 1
    priors: Floats  # the answer to a query that has no voter
    weight_exponent: int = 0  # the class weights as given are `weights` times 2 to this power


def class_statistics(sizes: Ints, totals: Floats, class_weights: Floats) -> ClassStatistics:
    """From each class's number of rows, their total sample weight and its own weight."""
    exponent = int(np.frexp(class_weights.max())[1])
    weights = np.ldexp(class_weights, -exponent)
    weighted = np.ldexp(totals, -np.frexp(totals.max())[1]) * weights
    if not weighted.any():
        raise InputError("Every row has a weight of zero, so none can be a neighbour.")
    return ClassStatistics(sizes, weights, weighted / weighted.sum(), exponent)


class Voting(NamedTuple):
    """How neighbours decide. The defaults are the classifier's."""

    rule: Rule = RULES["vote"]
    weights: Weights = "uniform"
    tie_break: TieBreak = TIE_BREAKS["mean_distance"]
    include_ties: bool = False
    seed: int = 0

    def has_one_voter(self, k: int) -> bool:
        return k == 1 and not (self.include_ties or self.rule.is_per_class)

    def check_ranks(self, k: int | None, n_neighbors: Any) -> None:
        """Weights by rank must number k; where k is learnt, they may number more."""
        if k is None or not isinstance(self.weights, np.ndarray):
            return
        count = len(self.weights)
        if count < k or (count > k and not isinstance(n_neighbors, str)):
            raise InputError(f"weights has {count} numbers, but n_neighbors is {k}.")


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
        neighbors: Neighborhoods,
        voting: Voting,
        statistics: ClassStatistics,
        output: int = 0,
        k: int | None = None,
    ) -> None:
        self.k = k = k or neighbors.k
        votes = weigh(neighbors, voting.weights, k, voting.include_ties)
        labels = neighbors.targets[:, : votes.counts.shape[1], output].astype(np.int64, copy=False)
        self.tally = tally = Tally(votes, labels, len(statistics.sizes))
        self.priors = statistics.priors
        self._scores = voting.rule.score(tally) * tally.by_column(statistics.weights)

        self._top = top = np.maximum.reduce(self._scores, axis=1, keepdims=True)
        self.leading = leading = self._scores >= top * (1 - TOLERANCE)
        self._columns = leading.argmax(axis=1)
        if np.count_nonzero(leading) > len(top):
            tied = np.flatnonzero((leading.sum(axis=1) > 1) & self.answered)
            contested = tally.of(tied)
            best = break_ties(voting.tie_break, contested, leading[tied], statistics.sizes)
            if voting.tie_break.is_random:
                listed = neighbors.rows[tied, :k], neighbors.distances[tied, :k] < np.inf
                self._columns[tied] = draw(contested, best, voting.seed, *listed)
            else:
                self._columns[tied] = best.argmax(axis=1)
        self.winners = tally.class_at(self._columns)
        self.n_unanswered = len(top) - int(np.count_nonzero(top))
        if self.n_unanswered:
            self.winners = np.where(self.answered, self.winners, self.priors.argmax())

    @property
    def answered(self) -> Bools:
        """False where nobody voted, and the likeliest class a priori wins."""
        return np.asarray(self._top[:, 0] > 0)

    def of_winner(self, by_column: Floats) -> Floats:
        return np.asarray(by_column[np.arange(len(by_column)), self._columns] * self.answered)

    def of_runner_up(self, by_column: Floats) -> Floats:
        is_other = np.arange(by_column.shape[1]) != self._columns[:, None]
        return np.asarray((by_column * (is_other | ~self.answered[:, None])).max(axis=1))

    def shares(self) -> Floats:
        """Each column's share of the score. A tie's winner gets the last bit, to be the argmax."""
        totals = self._scores.cumsum(axis=1)[:, -1:]  # `sum` orders its terms by the batch's shape
        shares: Floats = self._scores / np.where(totals, totals, 1.0)
        beaten = np.flatnonzero(shares.argmax(axis=1) != self._columns)
        shares[beaten, self._columns[beaten]] = np.nextafter(shares[beaten].max(axis=1), 2.0)
        return shares

    def nonzero(self, by_column: Floats) -> tuple[Floats, tuple[Ints, Ints]]:
        """The entries that are not 0, and the query and the class of each."""
        cells = np.nonzero(by_column)
        classes = np.broadcast_to(self.tally.classes, by_column.shape)
        return by_column[cells], (cells[0], classes[cells])

    def probabilities(self) -> Floats:
        """The shares (queries, classes)."""
        probabilities = self.shares()
        if probabilities.shape[1] < len(self.priors):
            shares, cells = self.nonzero(probabilities)
            probabilities = np.zeros((len(self.winners), len(self.priors)))
            probabilities[cells] = shares
        probabilities[~self.answered] = self.priors
        return probabilities
