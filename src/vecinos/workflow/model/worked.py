"""A fitted model's worked tables, with rows named as explanations name them: by id, or by line."""

import numpy as np
import polars as pl

from vecinos.cluster import steps as clustering
from vecinos.runtime.errors import Argument
from vecinos.runtime.notes import note
from vecinos.selection import steps as selecting
from vecinos.workflow.model.explanations import explain_encoded
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.predictions import NewRows
from vecinos.workflow.model.training_data import TrainingData


def clustering_tables(model: FittedModel, data: TrainingData) -> dict[str, pl.DataFrame]:
    """Of a fit that was recorded."""
    kmeans, X, vectorizer = model.estimator, model.encoding.apply(data.X), model.encoding.vectorizer
    columns = []
    if vectorizer is not None and not data.schema.vectors:
        for name, known in zip(model.encoding.columns, vectorizer.categories, strict=True):
            columns += [name] if known is None else [f"{name}={value}" for value in known]
    steps = clustering.steps_frame(kmeans, X, clustering.recorded_steps(kmeans, X), columns)
    return {"steps": _named(steps, _names(data), "row")}


def selection_tables(model: FittedModel, data: TrainingData) -> dict[str, pl.DataFrame]:
    """Of a fit that was recorded."""
    steps = selecting.steps_frame(model.estimator.selectors_, len(data))
    columns = "row", "neighbors", "associates", "needed_by", "misleads"
    return {"steps": _named(steps, _names(data), *columns)}


def vote_tables(model: FittedModel, data: TrainingData, new: NewRows) -> dict[str, pl.DataFrame]:
    told, names = explain_encoded(model, model.encoding.apply(new.X)), _names(data)
    voters, queries = told.to_frame(), pl.Series(new.table.lines)
    if hasattr(model.voter, "prototypes_"):
        voters = voters.drop("row")
    else:
        voters = _named(voters, names if model.kept is None else names.gather(model.kept), "row")
    tables = {"neighbors": voters, "totals": told.totals()}
    return {name: _named(table, queries, "query") for name, table in tables.items()}


def note_scaling(model: FittedModel) -> None:
    if (vectorizer := model.encoding.vectorizer) and np.any(np.not_equal(vectorizer.scales, 1)):
        scaled = "the worked tables are of standardised columns; for the table's own units, give "
        note(scaled, Argument("scale", False))


def _names(data: TrainingData) -> pl.Series:
    lines = data.table.lines[data.rows]
    if data.ids is None:
        return pl.Series(lines)
    return pl.Series([id.strip() or f"line {n}" for id, n in zip(data.ids, lines, strict=True)])


def _named(table: pl.DataFrame, names: pl.Series, *columns: str) -> pl.DataFrame:
    """With names for the positions in those of `columns` that the table has."""
    for column in {*columns} & {*table.columns}:
        if table[column].dtype == pl.List:
            name = pl.element().replace_strict(range(len(names)), names, return_dtype=names.dtype)
            named = table[column].list.eval(name)
        else:
            named = names.gather(table[column])
        table = table.with_columns(named.alias(column))
    return table
