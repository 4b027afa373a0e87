"""An array that grows at the end, at amortised cost."""

import numpy as np

from vecinos.runtime.arrays import Array


class GrowingArray:
    def __init__(self, values: Array) -> None:
        self._store = np.array(values)
        self._size = len(values)

    @property
    def values(self) -> Array:
        """A writable view, good until the next `extend`."""
        return self._store[: self._size]

    def extend(self, more: Array) -> None:
        end = self._size + len(more)
        if end > len(self._store):
            store = np.empty((2 * end, *self._store.shape[1:]), self._store.dtype)
            store[: self._size] = self.values
            self._store = store
        self._store[self._size : end] = more
        self._size = end
