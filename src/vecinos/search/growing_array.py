"""Arrays that grow at amortised cost, while their earlier versions stay as they were."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array, Ints
from vecinos.search.heap import REMOVED


class GrowingArray(NamedTuple):
    """The start of a buffer that it shares with the longer arrays made from it."""

    values: Array
    buffer: Array
    n_used: list[int]  # one number: the length of the longest of them

    @classmethod
    def of(cls, values: Array) -> "GrowingArray":
        """It takes `values` over, without a copy."""
        return cls(values, values, [len(values)])

    def extended(self, more: Array) -> "GrowingArray":
        start, end = len(self.values), len(self.values) + len(more)
        buffer, n_used = self.buffer, self.n_used
        if end > len(buffer) or n_used[0] != start:
            buffer, n_used = np.empty((end + start, *buffer.shape[1:]), buffer.dtype), [start]
            buffer[:start] = self.values
        n_used[0] = end
        buffer[start:end] = more
        return GrowingArray(buffer[:end], buffer, n_used)


class RowMask(NamedTuple):
    """A set of masked rows, as a log of their positions.

    Kernels need a tag for every row. Copying those at each removal would take linear time, and
    changing them in place would disturb running searches. So a search borrows a spare array of
    tags, and applies the part of the log that it lacks.
    """

    log: GrowingArray
    spares: list[tuple[Ints, GrowingArray]]  # tags, each with the log that it reflects

    @classmethod
    def empty(cls) -> "RowMask":
        return cls(GrowingArray.of(np.empty(0, np.int64)), [])

    def extended(self, positions: Ints) -> "RowMask":
        return self._replace(log=self.log.extended(positions))

    @contextmanager
    def tags(self, n_rows: int) -> Iterator[Ints]:
        """Each row's position, or `REMOVED`. The array is the caller's until the block ends."""
        try:
            tags, applied = self.spares.pop()
        except IndexError:
            tags, applied = np.empty(0, np.int64), self.log
        n_applied = len(applied.values)
        is_earlier = applied.buffer is self.log.buffer and n_applied <= len(self.log.values)
        if len(tags) < n_rows or not is_earlier:
            tags, n_applied = np.arange(n_rows + n_rows // 4), 0
        tags[self.log.values[n_applied:]] = REMOVED
        yield tags[:n_rows]
        self.spares.append((tags, self.log))
