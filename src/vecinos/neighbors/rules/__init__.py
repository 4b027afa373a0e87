"""From a query's neighbours to its class. Nothing here knows how they were found.

A rule is a file with one function, which scores the classes of a `Tally` and is decorated with
`register`, and a line below that imports it. Weights, ties and rejection are common to all rules.
"""

from vecinos.neighbors.rules import class_mean_distance, mean_distance, vote  # noqa: F401
from vecinos.neighbors.rules.registry import RULES, Rule, register
from vecinos.neighbors.rules.tally import Tally
from vecinos.neighbors.rules.ties import TIE_BREAKS
from vecinos.neighbors.rules.weights import NAMED_WEIGHTS

__all__ = ["NAMED_WEIGHTS", "RULES", "TIE_BREAKS", "Rule", "Tally", "register"]
