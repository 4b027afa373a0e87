"""Choosing among the classes that share the highest score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.neighbors.rules.tally import Tally
from vecinos.runtime.arrays import Array, Bools, Floats, Ints

# Sums this close, relatively, are tied, so that the order of addition decides nothing.
TOLERANCE = 1e-12


class TieBreak(NamedTuple):
    """The tied class with the lowest cost wins; of several, the first, or one drawn at random."""

    cost: Callable[[Tally, Ints], Array]  # from a tally and the classes' numbers of rows
    tolerance: float = 0.0
    is_random: bool = False


def _mean_distances(tally: Tally, sizes: Ints) -> Floats:
    return tally.mean_distances(tally.votes.counts)


TIE_BREAKS = {
    "mean_distance": TieBreak(_mean_distances, TOLERANCE),
    "nearest": TieBreak(lambda tally, sizes: tally.nearest_distances()),
    "rarest": TieBreak(lambda tally, sizes: tally.by_column(sizes)),
    "first": TieBreak(lambda tally, sizes: np.zeros(1)),
    "random": TieBreak(_mean_distances, TOLERANCE, is_random=True),
}


def break_ties(tie_break: TieBreak, tally: Tally, tied: Bools, sizes: Ints) -> Bools:
    """Those of the tied columns that have the lowest cost."""
    costs = np.where(tied, tie_break.cost(tally, sizes), np.inf)
    lowest = costs.min(axis=1, keepdims=True)
    return np.asarray(costs - tie_break.tolerance * np.abs(lowest) <= lowest)


def draw(tally: Tally, tied: Bools, seed: int, rows: Ints, are_listed: Bools) -> Ints:
    """One tied column for each query, from a hash of its neighbours: no batch can alter it."""
    state = np.full(len(rows), seed)
    for slot_rows, slot_is_listed in zip(rows.T, are_listed.T, strict=True):
        state = np.where(slot_is_listed, _mix(state, slot_rows), state)
    tickets = np.where(tied, _mix(state[:, None], tally.classes), np.iinfo(np.int64).max)
    return np.asarray(tickets.argmin(axis=1))


def _mix(state: Ints, values: Ints) -> Ints:
    """A 64-bit hash of each pair, with the constants of SplitMix64."""
    bits = (state ^ values).view(np.uint64) + 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31)).view(np.int64)
