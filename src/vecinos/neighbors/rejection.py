"""Declining to answer when the neighbours' support is too weak."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from vecinos.neighbors.rule import Rule, Verdicts
from vecinos.neighbors.vote import TOLERANCE
from vecinos.runtime.arrays import Array, Bools
from vecinos.runtime.errors import InputError


class Rejection(NamedTuple):
    """The thresholds that an answer must meet. None turns one off."""

    max_distance: float | None = None
    min_votes: int | str | None = None
    min_margin: int | None = None
    min_share: float | None = None

    @property
    def is_on(self) -> bool:
        return any(threshold is not None for threshold in self)

    @property
    def least_k(self) -> int:
        """With fewer neighbours, every query would be rejected."""
        counts: tuple[Any, ...] = (self.min_votes, self.min_margin, 1)
        return max(int(count) for count in counts if isinstance(count, Integral))

    def check(self, rule: Rule, k: int | None) -> None:
        """Refuse thresholds that make no sense, or that k neighbours can never meet."""
        votes = None if self.min_votes == "majority" else self.min_votes
        count = "an integer from 0 to n_neighbors" + (f", which is {k}" if k else "")
        _check_range("min_votes", votes, Integral, k or np.inf, f"'majority' or {count}")
        _check_range("min_margin", self.min_margin, Integral, k or np.inf, count)
        _check_range("min_share", self.min_share, Real, 1, "a number from 0 to 1")
        _check_range("max_distance", self.max_distance, Real, np.inf, "a number, 0 or more")
        if rule.name == "class_mean_distance" and (self.min_votes, self.min_margin) != (None, None):
            raise InputError(
                "rule='class_mean_distance' takes k neighbours from every class, so min_votes and "
                "min_margin have nothing to count. Use min_share or max_distance."
            )

    def failures(self, verdicts: Verdicts, k: int) -> dict[str, Bools]:
        """For each threshold that is on, the queries that miss it."""
        # Where ties bring in more than k voters, the thresholds on votes grow in proportion.
        voters = np.maximum(verdicts.voters, k)
        failed = {}
        if self.max_distance is not None:
            failed["max_distance"] = verdicts.nearest > self.max_distance
        if self.min_votes == "majority":
            failed["min_votes"] = 2 * verdicts.votes <= verdicts.voters
        elif self.min_votes is not None:
            failed["min_votes"] = verdicts.votes * k < int(self.min_votes) * voters
        if self.min_margin is not None:
            lead = verdicts.votes - verdicts.rival_votes
            failed["min_margin"] = lead * k < self.min_margin * voters
        if self.min_share is not None:
            failed["min_share"] = verdicts.shares < self.min_share * (1 - TOLERANCE)
        return failed

    def rejects(self, verdicts: Verdicts, k: int) -> Bools:
        rejected = np.zeros(len(verdicts.winners), bool)
        for failed in self.failures(verdicts, k).values():
            rejected |= failed
        return rejected

    def reasons(self, verdicts: Verdicts, k: int) -> Array:
        """The name of the first threshold that each query misses, or "" if it meets them all."""
        reasons = np.full(len(verdicts.winners), "", object)
        for name, failed in reversed(self.failures(verdicts, k).items()):
            reasons[failed] = name
        return reasons


def _check_range(name: str, value: Any, kind: type, most: float, expected: str) -> None:
    if value is None:
        return
    if isinstance(value, bool) or not (issubclass(type(value), kind) and 0 <= value <= most):
        raise InputError(f"{name} must be {expected}, not {value!r}.")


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
