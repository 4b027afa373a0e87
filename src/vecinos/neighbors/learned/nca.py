"""The weights of a Manhattan distance, by neighbourhood components analysis.

Goldberger et al. (2004), with a weight for each view of a term and a penalty on their spread. The
weights are those under which a soft vote of each row's neighbours best predicts that row.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.tiers import tiered

_PENALTY = 4.0
_STEPS = 12
_BOUNDS = (-12.0, 6.0)  # of a weight's logarithm
_LEAST_VOTE = 0.01  # so that one row among another class cannot decide the weights


class Pairs(NamedTuple):
    """Some rows, each with its nearest others."""

    gaps: Array  # (views, rows, neighbours), float32: their distance in each view
    votes: Floats  # (rows, neighbours): 1 for the row's own class, or the neighbour's target
    targets: Floats | None  # of the rows, if those are numbers
    weights: Floats  # of the rows
    log_weights: Floats  # of the neighbours; -inf in an empty slot


def improved_weights(pairs: Pairs, weights: Floats) -> Floats:
    gaps, votes, targets, own, log_weights = pairs

    def loss(logs: Floats) -> tuple[float, Floats]:
        trial, distances = np.exp(logs).astype(np.float32), np.zeros(votes.shape, np.float32)
        _add_distances(gaps, trial, distances)
        shares = softmax(log_weights - distances, axis=1)
        means = np.einsum("rk,rk->r", shares, votes)
        if targets is None:
            value, slopes = -own @ np.log(means + _LEAST_VOTE), -own / (means + _LEAST_VOTE)
        else:  # the likelihood of errors that are normal, with a variance that is not known
            variance = np.average(np.square(means - targets), weights=own) + 1e-12
            value, slopes = own.sum() * np.log(variance) / 2, own * (means - targets) / variance
        by_distance = (slopes[:, None] * shares * (means[:, None] - votes)).astype(np.float32)
        by_weight = np.zeros((len(gaps), votes.shape[1]), np.float32)
        _add_slopes(gaps, by_distance, by_weight)
        spread = logs - logs.mean()
        gradient = trial * by_weight.sum(axis=1, dtype=np.float64) + _PENALTY * spread
        return (value + _PENALTY * spread @ spread / 2) / len(own), gradient / len(own)

    settings = {"bounds": [_BOUNDS] * len(weights), "options": {"maxiter": _STEPS}}
    return np.asarray(
        np.exp(minimize(loss, np.log(weights), jac=True, method="L-BFGS-B", **settings).x)
    )


def _add_distances_in_numpy(gaps: Array, weights: Array, distances: Array) -> None:
    for view, weight in zip(gaps, weights, strict=True):
        distances += weight * view


def _add_slopes_in_numpy(gaps: Array, slopes: Array, totals: Array) -> None:
    for view, total in zip(gaps, totals, strict=True):
        total += (slopes * view).sum(axis=0)  # row after row, as the kernel adds them


def _seconds(gaps: Array, *_: Array) -> float:
    return 5e-6 * len(gaps) + 6e-10 * int(gaps.size)


@tiered(0.4, _seconds, _add_distances_in_numpy)
def _add_distances(gaps: Array, weights: Array, distances: Array) -> None:
    for view in range(len(gaps)):
        weight = weights[view]
        for row in range(len(distances)):
            own, totals = gaps[view, row], distances[row]
            for slot in range(len(totals)):
                totals[slot] += weight * own[slot]


@tiered(0.4, _seconds, _add_slopes_in_numpy)
def _add_slopes(gaps: Array, slopes: Array, totals: Array) -> None:
    """A total for each view and slot, so that the lanes of a vector need no sum between them."""
    for view in range(len(gaps)):
        total = totals[view]
        for row in range(len(slopes)):
            own, slope = gaps[view, row], slopes[row]
            for slot in range(len(total)):
                total[slot] += slope[slot] * own[slot]
