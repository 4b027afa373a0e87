"""Searching among some of the training rows."""

import enum
import sys

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.progress import Advance, batches
from vecinos.search.choice import build_index
from vecinos.search.heap import REMOVED, Skip
from vecinos.search.index import NO_SKIP, Neighbors
from vecinos.selection.training import TrainingSet

ANY_FINITE = sys.float_info.max  # infinitely distant rows are nobody's neighbours

_QUERIES_AT_ONCE = 1 << 17
_FEW_ROWS = 1024  # too few for their friends to crowd a search


class Omit(enum.Enum):
    """The members that a row does not find."""

    NOBODY = enum.auto()
    ITSELF = enum.auto()
    FRIENDS = enum.auto()


class Pool:
    """Training rows, given by ascending positions, among which other training rows search."""

    def __init__(self, training: TrainingSet, members: Ints) -> None:
        self._training = training
        self._index_over(members)

    def _index_over(self, members: Ints) -> None:
        training = self._training
        rows = training.rows if len(members) == len(training) else training.rows[members]
        self._index = build_index(training.metric, rows) if len(members) else None
        self._members = members
        self._present: Bools | None = None

    def restrict(self, kept: Bools) -> None:
        """Let go of the members that `kept`, a mask over all the training rows, leaves out."""
        present = kept[self._members]
        if np.count_nonzero(present) < 0.75 * len(present):
            self._index_over(self._members[present])
        elif not present.all():
            self._present = present

    def nearest(
        self,
        queries: Ints,
        k: int,
        omit: Omit = Omit.NOBODY,
        radius: float | Floats = ANY_FINITE,
        advance: Advance | None = None,
    ) -> Neighbors:
        """Each query's k nearest members, as positions in the training set.

        An unfilled slot is infinitely far and names an arbitrary row.
        """
        shape = (len(queries), k)
        found = Neighbors(np.full(shape, np.inf), np.zeros(shape, np.int64))
        if self._index is None:
            return found
        radii = np.minimum(radius, np.full(len(queries), ANY_FINITE))
        skip = self._skip(queries, omit)
        index, rows, threads = self._index, self._training.queries, self._training.threads
        if len(queries) == len(self._members) == len(self._training):
            index, rows = index.for_search(rows, k, threads=threads, skip=skip)
        for part in batches(len(queries), _QUERIES_AT_ONCE):
            found.distances[part], local_rows = index.nearest(
                rows[queries[part]], k, threads=threads, skip=skip.of(part), radius=radii[part]
            )
            self._members.take(local_rows, mode="clip", out=found.rows[part])
            if advance:
                advance(len(local_rows))
        return found

    def _skip(self, queries: Ints, omit: Omit) -> Skip:
        labels = self._training.labels
        if omit is Omit.FRIENDS:
            skip = Skip(labels[queries], labels[self._members])
        elif omit is Omit.ITSELF and self._present is None and len(self._members) == len(labels):
            return Skip(queries)
        elif omit is Omit.ITSELF:
            skip = Skip(queries, self._members)
        elif self._present is not None:
            skip = Skip(row_tags=self._members)
        else:
            return NO_SKIP
        if self._present is None:
            return skip
        return skip._replace(row_tags=np.where(self._present, skip.row_tags, REMOVED))


def nearest_others(training: TrainingSet, k: int, pool: Pool | None = None) -> Neighbors:
    """Each row's k nearest other rows. A k beyond the number of rows is cut down.

    A caller that will search again passes its pool of all the rows, to index them once.
    """
    pool = pool or Pool(training, training.everyone)
    with training.progress("Finding neighbours", len(training)) as advance:
        return pool.nearest(training.everyone, min(k, len(training)), Omit.ITSELF, advance=advance)


def enemy_distances(training: TrainingSet, members: Ints) -> Floats:
    """The distance from every training row to the nearest of `members` in another class."""
    nearest = np.full(len(training), np.inf)
    is_member = training.mask(members)

    def search(queries: Ints, among: Ints, omit: Omit) -> None:
        pool = Pool(training, np.sort(among[is_member[among]]))
        found = pool.nearest(queries, 1, omit, nearest[queries]).distances[:, 0]
        nearest[queries] = np.minimum(nearest[queries], found)

    # Friends are the rows that an index can least rule out, so classes are searched half against
    # half, and a row never meets them.
    def resolve(classes: list[Ints]) -> None:
        if len(classes) < 2:
            return
        first, second = classes[: len(classes) // 2], classes[len(classes) // 2 :]
        left, right = np.concatenate(first), np.concatenate(second)
        if len(left) + len(right) <= _FEW_ROWS:
            both = np.concatenate([left, right])
            search(both, both, Omit.FRIENDS)
            return
        search(left, right, Omit.NOBODY)
        search(right, left, Omit.NOBODY)
        resolve(first)
        resolve(second)

    with training.progress("Finding enemies", None):
        resolve(training.by_class(training.everyone))
    return nearest
