"""The neighbours that decided each row of a recorded pass.

A fit records only who was kept before and after each pass, and in what order the rows came. That
fixes who could vote on each row's turn, so the neighbours are looked up afterwards.
"""

import numpy as np

from vecinos.neighbors.vote import vote
from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.selection.training import Pass, TrainingSet

NOBODY = -1

Evidence = dict[str, list[Ints] | Array]  # columns: some rows, or a number, for each judged row


class Ranking:
    """Every row's distance to every other, and their order from each: by distance, then by row.

    With `enemies_first`, a row of another class comes before a friend at the same distance.
    """

    def __init__(self, training: TrainingSet, enemies_first: bool) -> None:
        self.training, labels, n = training, training.labels, len(training)
        self.distances = training.pairwise(slice(0, n), slice(0, n))
        order = np.lexsort(((labels[:, None] == labels) & enemies_first, self.distances))
        self._ranks = np.empty((n, n), np.min_scalar_type(n))
        np.put_along_axis(self._ranks, order, training.everyone[None], axis=1)
        self._ranks[self.distances == np.inf] = n
        self._order = np.column_stack([order, np.full(n, NOBODY)])

    def queues(self, may_vote: Bools) -> Array:
        """The ranks of each row's voters, for `pop`. `may_vote` is (rows, rows)."""
        return np.where(may_vote, self._ranks, len(self.training))

    def pop(self, queues: Array, rows: Ints, count: int) -> Ints:
        """Take the nearest voters off some rows' queues: (rows, count), padded with `NOBODY`."""
        lists = np.empty((len(rows), count), np.int64)
        for slot in lists.T:
            slot[:] = self._order[rows, queues[rows].min(axis=1)]
            queues[rows, slot] = len(self.training)
        return lists

    def elect(self, rows: Ints, lists: Ints) -> Ints:
        """The class that each row's list votes for, or `NO_CLASS`."""
        distances = np.where(lists == NOBODY, np.inf, self.distances[rows[:, None], lists])
        return vote(distances, self.training.labels[lists], self.training.n_classes)


def neighbors_in(done: Pass, ranking: Ranking) -> Ints:
    """The voters of each row that the pass judged, nearest first."""
    if done.judges is not None:
        return done.judges[done.judged, None]
    n = len(done.after)
    may_vote = ~np.eye(n, dtype=bool)
    if done.in_turn:
        turns = np.full(n, n)
        turns[done.judged] = np.arange(len(done.judged))
        may_vote &= np.where(turns < turns[:, None], done.after, done.before)
    else:
        voters = done.before if done.voters is None else done.voters
        may_vote = (may_vote | done.finds_itself) & voters
    if (blocks := done.columns.get("block")) is not None:
        may_vote &= blocks == (blocks[:, None] + 1) % (blocks.max() + 1)
    return ranking.pop(ranking.queues(may_vote), done.judged, min(done.k, n))


def associates_in(done: Pass, ranking: Ranking, n_watched: int) -> Evidence:
    """For each row on its turn to be removed, the rows that have it among their nearest.

    It is `needed_by` those that would turn wrong without it, and `misleads` those that would turn
    right.
    """
    training, k = ranking.training, done.k
    queues = ranking.queues(done.before & (done.finds_itself | ~np.eye(len(training), dtype=bool)))
    lists = ranking.pop(queues, training.everyone, k + 1)
    associates, with_it, without_it = [], [], []
    for member in done.judged:
        rows, slots = np.nonzero(lists == member)
        others = lists[rows][lists[rows] != member].reshape(-1, k)
        watching = slots < n_watched
        associates.append(rows[watching])
        with_it.append(lists[rows[watching], :k])
        without_it.append(others[watching])
        if not done.after[member]:
            queues[:, member] = len(training)
            lists[rows] = np.hstack([others, ranking.pop(queues, rows, 1)])

    rows, ends = np.concatenate(associates), np.cumsum([*map(len, associates)])[:-1]
    was_right, is_right = (
        ranking.elect(rows, np.vstack(voters)) == training.labels[rows]
        for voters in (with_it, without_it)
    )

    def by_member(chosen: Bools) -> list[Ints]:
        return [own[its] for own, its in zip(associates, np.split(chosen, ends), strict=True)]

    return {
        "associates": associates,
        "needed_by": by_member(was_right & ~is_right),
        "misleads": by_member(is_right & ~was_right),
    }


def cover_in(done: Pass, ranking: Ranking) -> Evidence:
    """Each kept row is `needed_by` the rows that have no other one nearer than their enemies."""
    labels, distances = ranking.training.labels, ranking.distances
    to_enemy = distances.min(axis=1, where=labels[:, None] != labels, initial=np.inf)
    serves = (distances < to_enemy[:, None]) & done.after
    serves &= np.count_nonzero(serves, axis=1, keepdims=True) == 1
    return {"needed_by": [*map(np.flatnonzero, serves.T)], "enemy_distance": to_enemy}
