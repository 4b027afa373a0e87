"""What a rule declares, and the table of rules by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from vecinos.neighbors.rules.tally import Tally
from vecinos.runtime.arrays import Floats

# The scores (queries, columns) of a tally's classes: finite, and 0 for a class without weight.
Score = Callable[[Tally], Floats]


class Rule(NamedTuple):
    """A way to score classes. The highest score wins, after class weights have multiplied it."""

    name: str
    score: Score
    takes_weights: bool = False  # by distance or by rank
    is_additive: bool = False  # the score is `Tally.weights`, so one pass serves every k
    is_per_class: bool = False  # it takes the k nearest rows of every class
    has_flat_shares: bool = False  # even a clear winner may hold a small share of the score
    unscaled_score: Score | None = None  # for a worked table, if `score` is only in proportion

    @property
    def takes_ties(self) -> bool:
        return not self.is_per_class


RULES: dict[str, Rule] = {}


def register(name: str, **properties: Any) -> Callable[[Score], Score]:
    """Make a scoring function a rule, with these of `Rule`'s properties."""

    def decorate(score: Score) -> Score:
        RULES[name] = Rule(name, score, **properties)
        return score

    return decorate
