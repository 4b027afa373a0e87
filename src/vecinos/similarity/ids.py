"""Users' own ids, and the positions that stand for them."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from vecinos.encoding.arguments import python_value, python_values
from vecinos.encoding.containers import is_frame, is_missing
from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.notes import warn


class Ids:
    """The distinct ids of users or of items, sorted so that the order of rows changes nothing."""

    def __init__(self, noun: str, values: Array) -> None:
        self.noun, self.values = noun, values

    @classmethod
    def learn(cls, noun: str, column: Any) -> tuple[Self, Array]:
        """The ids in a column, and the position of each of its cells among them."""
        column = _as_column(noun, column)
        if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
            values, positions = np.unique(column, return_inverse=True)
            return cls(noun, values), positions.astype(np.int32)
        try:
            distinct = [python_value(cell) for cell in set(column)]
        except TypeError as error:
            raise InputError(f"Each {noun} must be a hashable id: {error}.") from None
        if any(map(is_missing, distinct)):
            row = next(row for row, cell in enumerate(column) if is_missing(cell))
            raise InputError(f"The {noun} is missing at row {row}.")
        ids = cls(noun, _as_array(_sorted(distinct)))
        return ids, np.fromiter(map(ids._positions.__getitem__, column), np.int32, len(column))

    def joined(self, other: Self) -> tuple[Self, Array, Array]:
        """The ids of both, and the positions among them of these and of the other's."""
        ids, positions = self.learn(self.noun, self.values.tolist() + other.values.tolist())
        return ids, positions[: len(self)], positions[len(self) :]

    def __len__(self) -> int:
        return len(self.values)

    def position(self, id: Any) -> int:
        if isinstance(id := python_value(id), Hashable) and id in self._positions:
            return self._positions[id]
        namesake = next((known for known in self._positions if str(known) == str(id)), None)
        hint = f"ids look like {next(iter(self._positions))!r}"
        if namesake is not None:
            hint = f"there is {namesake!r}, of type {type(namesake).__name__}"
        raise InputError(f"Unknown {self.noun} {id!r}: it has no ratings ({hint}).")

    def positions(self, ids: Any) -> Ints:
        """Of one id, or of each of several."""
        return np.fromiter(map(self.position, python_values(ids)), np.int64)

    def known_positions(self, ids: Any) -> Ints:
        """Unknown ids are passed over with a warning, unless all are unknown."""
        positions = self._of_known(listed := python_values(ids))
        if unknown := [id for id in dict.fromkeys(listed) if id not in self._positions]:
            warn(f"Passing over the {self.noun}s that have no ratings: {reprlib.repr(unknown)}.")
        return positions

    def mask(self, ids: Any) -> Bools:
        """Which ids are among these. Unknown ones are passed over, unless all are unknown."""
        listed = python_values(ids)
        if {*map(type, listed)} == {bool} and not isinstance(self.values[0], bool):
            raise InputError(f"Expected the {self.noun}s' ids, not a boolean mask.")
        mask = np.zeros(len(self), bool)
        mask[self._of_known(listed)] = True
        return mask

    def column(self, positions: Ints) -> Any:
        """The ids at these positions as a Polars series: of objects, where it has no such type."""
        import polars as pl

        check_polars_works()
        if self.values.dtype != object:
            return pl.Series(self.values[positions])
        ids = self.values.tolist()
        kinds, dtype = {*map(type, ids)}, None
        if kinds == {int}:  # beyond int64, as hashes are
            dtype = pl.UInt64 if ids[0] >= 0 and ids[-1] < 2**64 else pl.Object
        elif len(kinds) > 1 or isinstance(ids[0], tuple):
            dtype = pl.Object
        return pl.Series(ids, dtype=dtype).gather(positions)

    def _of_known(self, ids: list[Any]) -> Ints:
        known = [id for id in ids if not isinstance(id, Hashable) or id in self._positions]
        return self.positions(known or ids[:1])

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {id: position for position, id in enumerate(self.values.tolist())}


def _as_column(noun: str, column: Any) -> Any:
    """Something with a length that can be gone through twice. Columns of text are not copied."""
    is_sequence = isinstance(column, Iterable) and not isinstance(column, str | bytes | Mapping)
    if not is_sequence or is_frame(column) or getattr(column, "ndim", 1) != 1:
        raise InputError(f"{noun}s must be a sequence or one column, with a cell for each rating.")
    kind = getattr(column, "dtype", getattr(column, "type", None))  # the latter is PyArrow's
    # Missing values turn integers into floats.
    if str(kind).lower().startswith(("int", "uint")) and np.asarray(column).dtype.kind in "iu":
        return np.asarray(column)
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    return column if hasattr(column, "dtype") else list(map(python_value, column))


def _sorted(ids: list[Any]) -> list[Any]:
    try:
        return sorted(ids)
    except TypeError:
        return sorted(ids, key=repr)


def _as_array(ids: list[Any]) -> Array:
    if all(type(id) is int and abs(id) < 2**63 for id in ids):
        return np.array(ids, np.int64)
    return np.fromiter(ids, object, len(ids))
