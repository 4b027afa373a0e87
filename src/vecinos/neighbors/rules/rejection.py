"""Declining to answer when the neighbours' support is too weak."""

from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np

from vecinos.neighbors.rules.election import Election, Voting
from vecinos.neighbors.rules.registry import Rule
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.runtime.arrays import Array, Bools
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import warn


class Rejection(NamedTuple):
    """The thresholds that an answer must meet. None turns one off."""

    max_distance: float | None = None
    min_votes: int | str | None = None
    min_margin: int | None = None
    min_share: float | None = None

    @property
    def is_on(self) -> bool:
        return self.count(None) < len(self)

    @property
    def least_k(self) -> int:
        """With fewer neighbours, every query would be rejected."""
        counts: tuple[Any, ...] = (self.min_votes, self.min_margin, 1)
        return max(int(count) for count in counts if isinstance(count, Integral))

    def check(self, rule: Rule, k: int | None, may_be_negative: bool) -> None:
        """Refuse thresholds that make no sense, or that k neighbours can never meet."""
        votes = None if self.min_votes == "majority" else self.min_votes
        count = "an integer from 0 to n_neighbors" + (f", which is {k}" if k else "")
        lowest, distance = (-np.inf, "a number") if may_be_negative else (0, "a number, 0 or more")
        for name, value, kind, least, most, expected in (
            ("min_votes", votes, Integral, 0, k or np.inf, f"'majority' or {count}"),
            ("min_margin", self.min_margin, Integral, 0, k or np.inf, count),
            ("min_share", self.min_share, Real, 0, 1, "a number from 0 to 1"),
            ("max_distance", self.max_distance, Real, lowest, np.inf, distance),
        ):
            is_number = issubclass(type(value), kind) and not isinstance(value, bool)
            if value is not None and not (is_number and least <= cast(float, value) <= most):
                raise InputError(Argument(name), f" must be {expected}, not {value!r}.")
        if rule.is_per_class and (self.min_votes, self.min_margin) != (None, None):
            raise InputError(
                f"rule={rule.name!r} takes k neighbours from every class, so min_votes and "
                "min_margin have nothing to count. Use min_share or max_distance."
            )

    def warn_if_misleading(self, voting: Voting, k: int) -> None:
        if voting.has_one_voter(k):
            for name in "min_votes", "min_margin", "min_share":
                if getattr(self, name):
                    problem = " rejects nothing, because a single neighbour is unanimous. Raise "
                    warn(Argument(name), problem, Argument("n_neighbors"), ".")
        elif self.min_share and voting.rule.has_flat_shares:
            warn(
                Argument("min_share"),
                " may reject nearly every query under ",
                Argument("rule", voting.rule.name),
                ", which gives even a clear winner little more than an equal share.",
            )

    def failures(self, election: Election) -> dict[str, Bools]:
        """For each threshold that is on, the queries that miss it."""
        failed, counts, k = {}, election.tally.counts(), election.k
        votes, n_voters = election.of_winner(counts), counts.sum(axis=1)
        # Where ties bring in more than k voters, the thresholds on votes grow in proportion.
        at_least_k = np.maximum(n_voters, k)
        if self.max_distance is not None:
            failed["max_distance"] = election.tally.votes.distances[:, 0] > self.max_distance
        if self.min_votes == "majority":
            failed["min_votes"] = 2 * votes <= n_voters
        elif self.min_votes is not None:
            failed["min_votes"] = votes * k < int(self.min_votes) * at_least_k
        if self.min_margin is not None:
            lead = votes - election.of_runner_up(counts)
            failed["min_margin"] = lead * k < self.min_margin * at_least_k
        if self.min_share is not None:
            shares = election.of_winner(election.shares())
            failed["min_share"] = shares < self.min_share * (1 - TOLERANCE)
        return failed

    def rejects(self, election: Election) -> Bools:
        return np.asarray(np.any(list(self.failures(election).values()), axis=0))

    def reasons(self, election: Election) -> Array:
        """The name of the first threshold that each query misses, or "" if it meets them all."""
        reasons = np.full(len(election.winners), "", object)
        for name, failed in reversed(self.failures(election).items()):
            reasons[failed] = name
        return reasons


def with_reject_label(classes: Array, reject_label: Any = None) -> Array:
    """The classes and then the reject label, in a dtype that changes none of them.

    The label defaults to -1 beside numbers and to "rejected" beside anything else.
    """
    if reject_label is None:
        numeric = classes.dtype.kind in "biuf" or isinstance(classes[0], Real)
        reject_label = -1 if numeric else "rejected"
    if np.ndim(reject_label):
        raise InputError(f"reject_label must be a single value, not {reject_label!r}.")
    if reject_label in classes.tolist():
        raise InputError(
            f"The reject label {reject_label!r} is also a class. Pass another reject_label."
        )
    kinds = {classes.dtype.kind, np.asarray(reject_label).dtype.kind}
    if kinds == {"U"} or kinds <= set("biuf"):
        joined: Array = np.append(classes, reject_label)
        if joined[:-1].tolist() == classes.tolist():  # large integers may not survive as floats
            return joined
    return np.append(classes.astype(object), np.array([reject_label], object))
