"""The errors on the training rows for many values of k, from one search.

They are in the units of `Targets.losses`.
"""

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.neighbors.source import NeighborSource, without_own_rows
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.threads import map_chunks
from vecinos.search.heap import Skip
from vecinos.search.index import NO_SKIP

_LARGEST_CANDIDATE = 50
_ROWS_PER_TASK = 1 << 14


def default_candidates(n_rows: int, voting: Voting, least: int = 1) -> Ints:
    """1 to 50, or as far as the rows and any weights by rank go."""
    most = min(_LARGEST_CANDIDATE, n_rows - 1)
    if isinstance(voting.weights, np.ndarray):
        most = min(most, len(voting.weights))
    return np.arange(least, max(least, most) + 1)


def best_k(sizes: Ints, errors: Floats) -> int:
    """The smallest k with the lowest error."""
    return int(sizes[errors <= errors.min() * (1 + TOLERANCE)].min())


def leave_one_out_errors(
    source: NeighborSource, sizes: Ints, groups: Ints | None = None, rows: Ints | None = None
) -> Floats:
    """For each ascending k, the error on all the training rows, or on some."""
    return _errors(*source.leaving_out(groups), sizes, rows)


def both_errors(source: NeighborSource, sizes: Ints, groups: Ints | None) -> tuple[Floats, Floats]:
    """The errors with each row left out of its own vote, and with it."""
    others, queries, skip = source.leaving_out(groups)
    lists_k_rows = not (source.voting.include_ties or source.voting.rule.is_per_class)
    if others is not source or groups is not None or not lists_k_rows:
        left_out = _errors(others, queries, skip, sizes)
        return left_out, _errors(source, source.corpus.rows, NO_SKIP, sizes)
    costs, (left_out, included) = _costs(source), np.zeros((2, len(sizes)))
    for rows, found in source.neighborhoods(queries, NO_SKIP, sizes[-1] + 1):
        rest = source.targets.gather(without_own_rows(found.distances, found.rows, rows))
        left_out += _total_losses(source, rows, costs[rows], rest, sizes)
        included += _total_losses(source, rows, costs[rows], found, sizes)
    return left_out / costs.sum(), included / costs.sum()


def _errors(
    source: NeighborSource, queries: Rows, skip: Skip, sizes: Ints, rows: Ints | None = None
) -> Floats:
    queries, skip = (queries, skip) if rows is None else (queries[rows], skip.of(rows))
    rows = np.arange(queries.shape[0]) if rows is None else rows
    costs, total = _costs(source)[rows], np.zeros(len(sizes))
    for places, found in source.neighborhoods(queries, skip, sizes[-1]):
        total += _total_losses(source, rows[places], costs[places], found, sizes)
    return total / float(costs.sum())


def _costs(source: NeighborSource) -> Floats:
    """What an error on each row costs, in units that keep any total within range."""
    costs = source.targets.costs(np.arange(len(source.corpus)))
    return np.asarray(np.ldexp(costs, -np.frexp(costs.max())[1]))


def _total_losses(
    source: NeighborSource, rows: Ints, costs: Floats, found: Neighborhoods, sizes: Ints
) -> Floats:
    def total(part: slice) -> Floats:
        losses = source.targets.losses(rows[part], found.of(part), source.voting, sizes)
        return np.asarray(np.einsum("kr,r->k", losses, costs[part]))

    return np.asarray(sum(map_chunks(total, len(rows), _ROWS_PER_TASK, source.threads)))
