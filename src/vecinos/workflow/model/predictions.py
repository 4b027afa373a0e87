"""A model's answers for the rows of a new table, as columns to put beside them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Bools
from vecinos.runtime.errors import Argument
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable, Schema, TableLike, open_table
from vecinos.tables.wording import count, listing
from vecinos.workflow.checks.drift import warn_of_drift
from vecinos.workflow.model.fitted_model import FittedModel


class NewRows(NamedTuple):
    table: RawTable
    X: pl.DataFrame


def read_new(source: TableLike, schema: Schema) -> NewRows:
    table = open_table(source, schema=schema)
    X = schema.features(table)
    codes = {*table.find_all(table.options.categorical)} - {*schema.categorical}
    if numbers := sorted(codes & {*schema.names}):
        note(Argument("categorical"), f" has no effect on {listing(numbers)}, learnt as numbers")
    nulls = (column.alias("").is_null().to_numpy() for column in X)
    if all(column.has_nulls() for column in X) and (empty := np.logical_and.reduce([*nulls])).any():
        rows = describe_rows(table, empty)
        warn(f"an answer is a mere guess for {rows} with every feature missing")
    return NewRows(table, X)


def against_training(new: NewRows, model: FittedModel) -> NewRows:
    """The rows with their categories spelt as in training, after warning of any unlike it."""
    warn_of_drift(model.extents, model.schema, new.table, new.X)
    return new._replace(X=model.encoding.match_categories(new.X))


def describe_rows(table: RawTable, chosen: Bools) -> str:
    lines = table.lines[chosen]
    shown = ", ".join(map(str, lines[:5])) + (" and more" if len(lines) > 5 else "")
    return f"{count(len(lines), 'row')} ({'lines' if len(lines) > 1 else 'line'} {shown})"
