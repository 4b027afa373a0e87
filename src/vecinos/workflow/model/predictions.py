"""A model's answers for the rows of a new table, as columns to put beside them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.metrics.fitting import declared
from vecinos.runtime.arrays import Array, Bools
from vecinos.runtime.errors import Argument
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable, Schema, TableLike, open_table
from vecinos.tables.wording import count, listing
from vecinos.workflow.checks.drift import warn_of_drift
from vecinos.workflow.evaluation.summary import number
from vecinos.workflow.model.fitted_model import FittedModel

_PROTOTYPES_LISTED = 5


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
    return f"{count(len(lines), 'row')} (line{'s' * (len(lines) > 1)} {shown})"


def explanations(model: FittedModel, X: Any) -> dict[str, Array]:
    kept, votes = model.kept, bool(model.class_sizes)
    has_prototypes = hasattr(model.voter, "prototypes_")

    def name(row: int) -> str:
        if has_prototypes:
            return "prototype"
        row = row if kept is None else kept[row]
        return (model.ids and model.ids[row].strip()) or f"line {model.lines[row]}"

    if kept is not None and declared(model.settings.metric).is_pairwise:
        X = X[:, kept.tolist()]
    found = model.voter.explain(X)
    listed = np.s_[:, : _PROTOTYPES_LISTED if has_prototypes else None]
    fields = found.indices[listed], found.labels[listed], found.distances[listed]
    neighbors = [
        "; ".join(
            f"{name(row)}: {label if votes else number(label)} at {distance:.3g}"
            for row, label, distance in zip(*nearest, strict=True)
            if np.isfinite(distance)
        )
        for nearest in zip(*fields, strict=True)
    ]
    columns = {"support": found.share.round(4)} if votes else {}
    if model.may_reject:
        columns["rejected_by"] = found.reason
    return columns | {"neighbours": np.array(neighbors, object)}
