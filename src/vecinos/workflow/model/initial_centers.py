"""Starting centres for k-means, which a user gives in the table's own units."""

from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from vecinos.encoding.containers import is_frame
from vecinos.runtime.errors import Argument, InputError
from vecinos.tables import Schema, open_table
from vecinos.tables.wording import count, listing
from vecinos.workflow.model.encoding import Encoding


def gives_centers(init: Any) -> bool:
    return not (isinstance(init, str) or callable(init))


def checked_centers(init: Any, schema: Schema, counts: list[int]) -> list[list[float]]:
    """A frame's columns are matched by name, and other centres follow the order of the features."""
    if schema.categorical:
        raise InputError(f"starting centres need numbers, not {listing(schema.categorical, 5)}")
    if is_frame(init):
        try:
            init = schema.features(open_table(init, schema=schema)).to_numpy()
        except InputError as error:
            raise InputError("in the starting centres: ", error.message) from error
    centers = [np.ravel(center).tolist() for center in init] if np.iterable(init) else []
    if not centers:
        raise InputError(Argument("init"), f" must be a method's name or some centres, not {init}")
    width = len(centers[0]) if schema.vectors else len(schema.names)
    for center in centers:
        if len(center) != width or not all(isinstance(x, Real) and isfinite(x) for x in center):
            each = f"one number for each of {listing(schema.names)}"
            raise InputError(f"a starting centre needs {each}, not {listing([*map(str, center)])}")
    if counts not in ([], [len(centers)]):
        given = f"with {count(len(centers), 'starting centre')}, give "
        raise InputError(given, Argument("n_clusters", len(centers)))
    return centers


def encoded_start(init: Any, encoding: Encoding) -> Any:
    """`init` for the rows that the estimator sees."""
    if not gives_centers(init) or (vectorizer := encoding.vectorizer) is None:
        return init
    return (np.array(init, np.float64) - vectorizer.centres) / vectorizer.scales
