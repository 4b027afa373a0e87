"""The winners for many values of k, from one list of neighbours and few elections."""

import numpy as np

from vecinos.neighbors.neighborhoods import Neighborhoods, first_of_equals, last_of_equals
from vecinos.neighbors.rules.election import NO_CLASS, ClassStatistics, Election, Voting
from vecinos.neighbors.rules.tally import lay_out
from vecinos.neighbors.rules.ties import TIE_BREAKS, TOLERANCE
from vecinos.neighbors.rules.weights import depends_on_k, is_uniform, weigh
from vecinos.runtime.arrays import Floats, Ints, writable
from vecinos.runtime.progress import batches
from vecinos.runtime.tiers import tiered

_BEYOND_DOUBT = 1 - 2 * TOLERANCE


def winners_by_k(
    neighbors: Neighborhoods, voting: Voting, classes: ClassStatistics, output: int, sizes: Ints
) -> Ints:
    """The winners (sizes, queries) for several ascending k, from the neighbours of the largest."""
    if voting.rule.is_per_class:
        ranks, listed = _ranks_within_class(neighbors.targets[:, :, output]), neighbors.distances
        cuts = (neighbors._replace(distances=np.where(ranks < k, listed, np.inf)) for k in sizes)
        return np.array([Election(cut, voting, classes, output).winners for cut in cuts])

    distances, is_steady = neighbors.distances, not depends_on_k(voting.weights)
    step, winners = neighbors.queries_per_task(), np.full((len(sizes), len(distances)), NO_CLASS)
    if voting.rule.is_additive and is_steady and len(sizes) > 1:
        for part in batches(len(distances), step):
            winners[:, part] = _clear_winners(neighbors.of(part), voting, classes, output, sizes)
    for at, k in enumerate(sizes):
        if at and voting.include_ties and is_steady and not voting.tie_break.is_random:
            same_voters = distances[:, k - 1] == distances[:, sizes[at - 1] - 1]
            winners[at, same_voters] = winners[at - 1, same_voters]
        undecided = np.flatnonzero(winners[at] == NO_CLASS)
        for part in batches(len(undecided), step):
            voters = neighbors.of(undecided[part], None if voting.include_ties else k)
            winners[at, undecided[part]] = Election(voters, voting, classes, output, k).winners
    return winners


def _clear_winners(
    neighbors: Neighborhoods, voting: Voting, classes: ClassStatistics, output: int, sizes: Ints
) -> Ints:
    """`winners_by_k` of an additive rule, with `NO_CLASS` where it takes an election to tell."""
    listed = neighbors.of(slice(None), sizes[-1])
    weights = weigh(listed, voting.weights, listed.k, voting.include_ties).weights
    if _breaks_ties_by_distance(listed, voting, classes):
        weights = weights * _discounts(listed.distances)
    labels = writable(listed.targets[:, :, output], np.int64)
    leaders = np.empty(labels.shape[::-1], np.int64)
    _fill_leaders(labels, weights, classes.weights, np.zeros(len(classes.sizes)), leaders)
    if neighbors.counts is not None:  # tie groups vote in place of the last slots
        leaders[-1] = NO_CLASS
    if voting.include_ties:
        return np.take_along_axis(leaders, last_of_equals(listed.distances).T[sizes - 1], axis=0)
    return leaders[sizes - 1]


def _breaks_ties_by_distance(
    neighbors: Neighborhoods, voting: Voting, classes: ClassStatistics
) -> bool:
    """Whether all votes are equal, and the nearer class takes a tie."""
    are_equal = is_uniform(voting.weights) and neighbors.sample_weights is None
    by_distance = voting.tie_break.cost is TIE_BREAKS["mean_distance"].cost
    return are_equal and by_distance and not np.ptp(classes.weights)


def _discounts(distances: Floats) -> Floats:
    """Factors just off 1: they never outweigh a vote, but put the nearer of tied classes ahead.

    Among many classes nearly every vote is tied, and would otherwise take an election.
    """
    finite = np.where(distances < np.inf, distances, 0.0)
    farthest = np.abs(finite).max(axis=1, keepdims=True)
    return np.asarray(1 - finite / np.where(farthest, farthest, 1.0) / (4 * distances.shape[1]))


def _fill_leaders_in_numpy(
    labels: Ints, weights: Floats, class_weights: Floats, _: Floats, out: Ints
) -> None:
    classes, all_cells = lay_out(labels, len(class_weights))
    totals, (top, second) = np.zeros(classes.shape[1] * len(labels)), np.zeros((2, len(labels)))
    leader = np.full(len(labels), NO_CLASS)
    for slot, (cells, label) in enumerate(zip(all_cells.T, labels.T, strict=True)):
        totals[cells] = total = totals[cells] + weights[:, slot] * class_weights[label]
        second = np.maximum(second, np.minimum(top, total) * (label != leader))
        leader, top = np.where(total > top, label, leader), np.maximum(top, total)
        out[slot] = np.where(second < top * _BEYOND_DOUBT, leader, NO_CLASS)


@tiered(0.3, lambda labels, *_: 3e-8 * labels.size + 2e-5 * labels.shape[1], _fill_leaders_in_numpy)
def _fill_leaders(
    labels: Ints, weights: Floats, class_weights: Floats, totals: Floats, out: Ints
) -> None:
    """After each slot, the class that is clearly ahead, if any. `totals` is zeroed scratch."""
    for query in range(len(labels)):
        leader, top, second = NO_CLASS, 0.0, 0.0
        for slot in range(len(out)):
            label = labels[query, slot]
            total = totals[label] + weights[query, slot] * class_weights[label]
            totals[label] = total
            second = max(second, min(top, total) * (label != leader))
            leader, top = label if total > top else leader, max(top, total)
            out[slot, query] = leader if second < top * _BEYOND_DOUBT else NO_CLASS
        for label in labels[query]:
            totals[label] = 0.0


def _ranks_within_class(labels: Ints) -> Ints:
    """For the labels 7, 3, 7, 7, the ranks 0, 0, 1, 2."""
    queries, order = np.arange(len(labels))[:, None], labels.argsort(axis=1, kind="stable")
    ranks = np.empty_like(order)
    ranks[queries, order] = np.arange(labels.shape[1]) - first_of_equals(labels[queries, order])
    return ranks
