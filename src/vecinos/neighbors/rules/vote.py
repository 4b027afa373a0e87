"""The k-NN vote (Fix and Hodges, 1951)."""

from vecinos.neighbors.rules.registry import register
from vecinos.neighbors.rules.tally import Tally
from vecinos.runtime.arrays import Floats


@register("vote", takes_weights=True, is_additive=True)
def total_weight(tally: Tally) -> Floats:
    """Each of the k nearest rows adds its weight to its class."""
    return tally.weights()
