"""From the neighbours that a search has found to a k-NN estimator's answers.

A decision is made from an estimator's parameters, which it checks, and its targets. It does not
know where the neighbours come from, so it serves one machine and Dask alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vecinos.encoding.arguments import check_random_state
from vecinos.metrics.fitting import declared
from vecinos.neighbors.averaging import means_by_k
from vecinos.neighbors.explanation import Explanation, assemble, explain_election, explain_mean
from vecinos.neighbors.neighborhoods import Neighborhoods, Search
from vecinos.neighbors.rules.election import ClassStatistics, Election, Voting, check_voting
from vecinos.neighbors.rules.rejection import Rejection, with_reject_label
from vecinos.neighbors.rules.worked import Tables, work_election, work_mean
from vecinos.neighbors.targets import Labels, Values
from vecinos.neighbors.tuning.feature_weights import LEVELS, learns_levels
from vecinos.runtime.arrays import Array, Bools, Floats
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import warn


class Decision(ABC):
    """How the neighbours of a query become its answer and its explanation."""

    voting: Voting
    fallback: str  # what a query without a voter gets, in words
    least_k = 1

    @abstractmethod
    def predict(self, search: Search) -> Array: ...

    @abstractmethod
    def work(self, found: Neighborhoods, k: int) -> Tables:
        """The worked tables of each query's k nearest rows."""

    @abstractmethod
    def _explain(self, found: Neighborhoods) -> tuple[Explanation, int]:
        """That of one batch, and how many of its queries had no voter."""

    def explain(self, search: Search) -> Explanation:
        """An explanation that has no worked tables yet."""
        explained = ((places, *self._explain(found)) for places, found in search.in_parts())
        places, parts, n_unanswered = zip(*explained, strict=True)
        self.warn_of_no_voter(sum(n_unanswered))
        return assemble(places, parts)

    def warn_of_no_voter(self, count: int) -> None:
        if count:
            warn(
                f"{count} of the queries had no neighbour with a finite distance and a weight "
                f"above 0, and got {self.fallback}."
            )


class Classification(Decision):
    """The vote of a classifier, among k neighbours. `k` is None until it is learnt."""

    fallback = "the class priors"

    def __init__(self, model: Any, labels: Labels, k: int | None, seed: int = 0) -> None:
        self.voting = check_voting(
            model.weights, model.include_ties, model.rule, model.tie_break, seed
        )
        self.rejection = Rejection(
            model.max_distance, model.min_votes, model.min_margin, model.min_share
        )
        self.labels = labels
        self.answers = labels.classes  # each output's, and then any reject label
        self.voting.check_ranks(k, model.n_neighbors)
        if self.rejection.is_on:
            self.rejection.check(self.voting.rule, k, declared(model.metric).may_be_negative)
            self.least_k = self.rejection.least_k
            self.answers = [with_reject_label(labels.classes[0], model.reject_label)]
        if labels.n_outputs > 1:
            self._check_several_outputs(model)

    def _check_several_outputs(self, model: Any) -> None:
        needs_one = {
            "Rejection": self.rejection.is_on,
            "class_weight": model.class_weight is not None,
            f"rule={model.rule!r}": self.voting.rule.is_per_class,
        }
        for option in filter(needs_one.get, needs_one):
            n_outputs = self.labels.n_outputs
            raise InputError(f"{option} needs y to have a single column, not {n_outputs}.")

    def warn_of_unused(self, model: Any) -> None:
        """Of the parameters that have no effect on a fitted model."""
        weights = self.labels.statistics[0].weights
        self.rejection.warn_if_misleading(self.voting, model.n_neighbors_)
        if model.n_neighbors == 1 and self.voting.has_one_voter(1) and np.ptp(weights[weights > 0]):
            problem = " cannot change the vote of a single neighbour. Raise "
            warn(Argument("class_weight"), problem, Argument("n_neighbors"), ".")
        if not (learns_levels(model) or np.array_equal(model.feature_levels, LEVELS)):
            needed = Argument("feature_weights", "levels")
            warn(Argument("feature_levels"), " has no effect without ", needed, ".")

    def predict(self, search: Search) -> Array:
        rejects = self.rejection.rejects if self.rejection.is_on else None
        statistics = self.labels.statistics
        labels, n_unanswered = elect(search, self.voting, statistics, self.answers, rejects)
        self.warn_of_no_voter(n_unanswered)
        return labels

    def shares(self, search: Search) -> Floats:
        """Those of all the outputs' classes, side by side."""
        shares, n_unanswered = class_shares(search, self.voting, self.labels.statistics)
        self.warn_of_no_voter(n_unanswered)
        return shares

    def _explain(self, found: Neighborhoods) -> tuple[Explanation, int]:
        election = Election(found, self.voting, self.labels.statistics[0])
        reasons = self.rejection.reasons(election)
        return explain_election(found, election, self.answers[0], reasons), election.n_unanswered

    def work(self, found: Neighborhoods, k: int) -> Tables:
        labels = self.labels
        return work_election(self.voting, labels.statistics[0], labels.classes[0], found, k)


class Regression(Decision):
    """The weighted mean of a regressor. `is_flat` says that y had one dimension."""

    fallback = "the mean target"

    def __init__(self, model: Any, targets: Values, k: int | None, is_flat: bool) -> None:
        self.voting = check_voting(model.weights, model.include_ties)
        self.voting.check_ranks(k, model.n_neighbors)
        self.mean, self.outputs = targets.mean, np.s_[..., 0] if is_flat else np.s_[...]

    def predict(self, search: Search) -> Floats:
        means, n_unanswered = weighted_means(search, self.voting, self.mean)
        self.warn_of_no_voter(n_unanswered)
        return means[self.outputs]

    def _explain(self, found: Neighborhoods) -> tuple[Explanation, int]:
        means, n_unanswered = _means(self.voting, self.mean, found)
        targets = found.targets[:, : found.k][self.outputs]
        return explain_mean(found, self.voting, targets, means[self.outputs]), n_unanswered

    def work(self, found: Neighborhoods, k: int) -> Tables:
        return work_mean(self.voting, self.outputs, found, k)


def elect(
    search: Search,
    voting: Voting,
    statistics: list[ClassStatistics],
    answers: list[Array],
    rejects: Callable[[Election], Bools] | None,
) -> tuple[Array, int]:
    """The winners, with a column for each of several outputs, and how many queries had no voter.

    A query that is rejected gets the last of its output's `answers`.
    """

    def winners(found: Neighborhoods) -> tuple[Array, int]:
        columns = []
        for output, choices in enumerate(answers):
            election = Election(found, voting, statistics[output], output)
            codes = election.winners
            if rejects is not None:
                codes = np.where(rejects(election), -1, codes)
            columns.append(choices[codes])
        return np.column_stack(columns) if columns[1:] else columns[0], election.n_unanswered

    widths = [len(answers)] if answers[1:] else []
    return search.answers(winners, np.result_type(*answers), *widths)


def class_shares(
    search: Search, voting: Voting, statistics: list[ClassStatistics]
) -> tuple[Floats, int]:
    """The shares of each output's classes, side by side, and how many queries had no voter."""

    def shares(found: Neighborhoods) -> tuple[Floats, int]:
        elections = [Election(found, voting, each, at) for at, each in enumerate(statistics)]
        return np.hstack([each.probabilities() for each in elections]), elections[0].n_unanswered

    return search.answers(shares, np.float64, sum(len(each.sizes) for each in statistics))


def weighted_means(search: Search, voting: Voting, fallback: Floats) -> tuple[Floats, int]:
    """The means (queries, outputs), and how many queries had no voter and got `fallback`."""
    return search.answers(partial(_means, voting, fallback), np.float64, len(fallback))


def _means(voting: Voting, fallback: Floats, found: Neighborhoods) -> tuple[Floats, int]:
    means, answered = means_by_k(found, voting, fallback, np.array([found.k]))
    return means[:, 0], len(means) - int(np.count_nonzero(answered))


def tie_seed(model: Any) -> int:
    """Drawn at `fit`, for a classifier that breaks ties at random."""
    is_random = isinstance(model.tie_break, str) and model.tie_break == "random"
    return int(check_random_state(model.random_state).randint(2**31 - 1)) if is_random else 0
