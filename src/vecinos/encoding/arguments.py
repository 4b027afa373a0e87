"""Checks of the arguments that estimators of every kind take."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, cast

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError


def check_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < 1:
        raise InputError(f"{name} must be an integer of at least 1, not {value!r}.")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: tuple[str | bool, ...]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise InputError(f"{name} must be one of {choices}, not {value!r}.")


def check_random_state(random_state: Any) -> np.random.RandomState:
    """A `RandomState` from None, a seed, itself or a `Generator`, whose draws it then shares."""
    from sklearn import utils  # which reading a table does without

    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    try:
        return cast(np.random.RandomState, utils.check_random_state(random_state))
    except ValueError as error:
        raise InputError(f"random_state cannot be used: {error}.") from None


def python_value(cell: Any) -> Any:
    """A scalar of NumPy or PyArrow as Python's own."""
    if isinstance(cell, np.number | np.str_ | np.bool_):
        return cell.item()
    return cell.as_py() if hasattr(cell, "as_py") else cell


def as_list(values: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [] if values is None else [values]


def python_values(values: Any) -> list[Any]:
    """`as_list` for data, where None is a value, and NumPy's scalars become Python's own."""
    return [None] if values is None else [*map(python_value, as_list(values))]


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats | None:
    """Sample weights as an array of their own, one for each row. All may be 0."""
    if sample_weight is None:
        return None
    masses = np.array(sample_weight, np.float64)
    if masses.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight has shape {masses.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(masses) & (masses >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    return np.full(n_rows, masses)


def check_ids(ids: Any) -> Ints:
    """One row's id, or any collection of them."""
    listed = np.ravel(list(ids) if isinstance(ids, set | frozenset) else ids)
    if listed.size and listed.dtype.kind not in "iu":
        raise InputError(f"ids must be integers, not {listed.dtype}.")
    return listed.astype(np.int64)


def check_mask(where: Any, n_ids: int) -> Bools:
    """A filter as an array of its own."""
    mask = np.array(where)
    if mask.dtype != bool or mask.shape != (n_ids,):
        raise InputError(
            f"where needs True or False for each of the {n_ids} ids given so far, but it has the "
            f"shape {mask.shape} and the dtype {mask.dtype}."
        )
    return mask
