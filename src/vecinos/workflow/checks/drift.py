"""New rows unlike the training rows: columns that have gone empty, or left their range."""

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Floats
from vecinos.runtime.notes import warn
from vecinos.tables import RawTable, Schema
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.evaluation.summary import amount

_FEWEST_ROWS = 8  # to tell a column's range, or its share of anything
_EMPTIER = 0.5  # a share of the rows
_MOSTLY = 0.75
_FAR = 2  # times the width of the training range
_MOST_WARNINGS = 3


def extents_of(X: pl.DataFrame) -> Floats:
    """For each column, its share of empty cells, and its least and greatest number or else NaN."""
    extents = np.full((3, X.width), np.nan)
    extents[0] = np.divide(X.null_count().row(0), X.height)
    for at, column in enumerate(X):
        if column.dtype.is_numeric() and column.count() >= _FEWEST_ROWS:
            extents[1:, at] = column.min(), column.max()
    return extents


def warn_of_drift(extents: Floats | None, schema: Schema, table: RawTable, X: pl.DataFrame) -> None:
    """`extents` are of the training rows, if the model has kept them, and X is from `table`."""
    if extents is None or not X.height:
        return
    was_empty, lows, highs = extents
    names, empty = schema.names, np.divide(X.null_count().row(0), X.height)
    emptier = empty - was_empty > _EMPTIER
    if X.height < _FEWEST_ROWS:
        emptier &= (empty == 1) & (was_empty == 0)
    if emptier.any():
        how = "empty" if (empty[emptier] == 1).all() else "mostly empty"
        warn(
            f"{table.source} leaves {listing(np.compress(emptier, names).tolist(), 8)} {how}, "
            "unlike the training table, so its answers are less sure than any score says; fill "
            "in the cells, or train a model without those columns"
        )
    if not (numeric := np.flatnonzero(~np.isnan(lows)).tolist()):
        return
    values, lows, highs = X[:, numeric].to_numpy(), lows[numeric], highs[numeric]
    beyond, present = np.maximum(lows - values, values - highs), (~np.isnan(values)).sum(axis=0)
    is_far = (beyond / _FAR > highs - lows) & (highs > lows)
    # New rows are expected to be later than the old.
    is_date = np.array([schema.types[names[at]].kind == "date" for at in numeric])
    moved = ((beyond > 0).sum(axis=0) >= _MOSTLY * present) & (present >= _FEWEST_ROWS) & ~is_date
    drifted = np.flatnonzero(moved | is_far.any(axis=0))
    for at in drifted[:_MOST_WARNINGS]:
        name, rows = names[numeric[at]], beyond[:, at] > 0 if moved[at] else is_far[:, at]
        first, unit = int(rows.argmax()), schema.types[name].unit
        extent = f", {amount(lows[at], unit)} to {amount(highs[at], unit)},"
        example = "" if is_date[at] else f"{amount(values[first, at], unit)} on "
        warn(
            f"column {quote(name)} of {table.source} is outside the training range"
            f"{'' if is_date[at] else extent} in {count(int(rows.sum()), 'row')} of {X.height:,}, "
            f"such as {example}line {table.lines[first]}; check its units and its cells, or train "
            "on rows like these"
        )
    if others := [names[numeric[at]] for at in drifted[_MOST_WARNINGS:]]:
        warn(f"{table.source} is outside the training range in {listing(others, 5)} too")
