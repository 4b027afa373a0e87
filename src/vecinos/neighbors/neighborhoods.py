"""Queries' neighbours with their targets: all that a rule is given, on one machine or on many."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.progress import batches
from vecinos.runtime.threads import map_chunks

SLOTS_AT_ONCE = 1 << 21  # bounds the memory of a batch of queries
_SLOTS_PER_TASK = 1 << 17  # so that a vote works within the CPU's cache


class Neighborhoods(NamedTuple):
    """Arrays (queries, slots), ordered by (distance, row). A slot at infinity does not vote.

    Under `include_ties`, any number of rows may lie at the last distance. `tie_groups` then sums
    them in further slots, one for each class, which vote in place of the rows listed there.
    """

    distances: Floats
    rows: Ints  # of the listed slots alone, so (queries, k)
    targets: Array  # (queries, slots, outputs): class codes, or values
    sample_weights: Floats | None = None
    counts: Ints | None = None  # how many rows vote in each slot; None without tie groups

    @property
    def k(self) -> int:
        return int(self.rows.shape[1])

    def of(self, queries: Ints | slice, k: int | None = None) -> "Neighborhoods":
        """Those of some queries; if `k` is given, their first k slots."""
        return Neighborhoods._make(None if slots is None else slots[queries, :k] for slots in self)

    def queries_per_task(self, width: int = 0) -> int:
        """How many to decide at once, where an answer holds `width` numbers."""
        return 1 + _SLOTS_PER_TASK // max(int(self.distances.shape[1]), width)


Batch = tuple[Ints, Neighborhoods]  # some queries' positions, and their neighbourhoods


class Search(NamedTuple):
    """The neighbourhoods of some queries, as they are found. Batches follow no order."""

    n_queries: int
    batches: Iterable[Batch]
    threads: int = 1

    def answers(
        self, decide: Callable[[Neighborhoods], tuple[Array, int]], dtype: DTypeLike, *widths: int
    ) -> tuple[Array, int]:
        """An array (queries, *widths) of what `decide` gives, and the sum of its counts."""
        answers, total = np.empty((self.n_queries, *widths), dtype), 0

        def answer(places: Ints, found: Neighborhoods, part: slice) -> int:
            answers[places[part]], count = decide(found.of(part))
            return count

        for places, found in self.batches:
            step = found.queries_per_task(answers[:1].size)
            if 0 < len(places) <= step:
                answers[places], count = decide(found)
            else:
                task = partial(answer, places, found)
                count = sum(map_chunks(task, len(places), step, self.threads))
            total += count
        return answers, total

    def held(self) -> "Search":
        """The search with all its batches found, so that they can be read more than once."""
        return self._replace(batches=[*self.batches])

    def in_parts(self) -> Iterator[Batch]:
        """The batches, cut small enough to be decided within the CPU's cache."""
        for places, found in self.batches:
            for part in batches(len(places), found.queries_per_task()):
                yield places[part], found.of(part)


def overflowing(distances: Floats) -> Bools:
    """The queries whose last two slots tie, so that more rows may be as near as those are."""
    return np.asarray((distances[:, -1] == distances[:, -2]) & (distances[:, -1] < np.inf))


def first_of_equals(ordered: Array) -> Ints:
    """For a row 1, 2, 2, 5, the positions 0, 1, 1, 3."""
    positions = np.zeros(ordered.shape, np.int64)
    positions[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) * np.arange(1, ordered.shape[1])
    return np.maximum.accumulate(positions, axis=1)


def last_of_equals(ordered: Array) -> Ints:
    """For a row 1, 2, 2, 5, the positions 0, 2, 2, 3."""
    return np.asarray(ordered.shape[1] - 1 - first_of_equals(ordered[:, ::-1])[:, ::-1])
