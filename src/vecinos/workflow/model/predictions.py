"""A model's answers for the rows of a new table, as columns to put beside them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.metrics.fitting import declared
from vecinos.runtime.arrays import Array, Bools, Floats
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable, Schema, TableLike, open_table
from vecinos.tables.wording import count, listing
from vecinos.workflow.checks.drift import warn_of_drift
from vecinos.workflow.evaluation.summary import number
from vecinos.workflow.model.fitted_model import FittedModel

_FAR = 1.5  # times the distance of the farthest training row
_PROTOTYPES_LISTED = 5
_DISTANCES_AT_ONCE = 1 << 22


class NewRows(NamedTuple):
    table: RawTable
    X: pl.DataFrame
    truth: pl.Series | None


def read_new(source: TableLike, schema: Schema, task: str | None = None) -> NewRows:
    """The table's features and, given a supervised `task`, any labels that it has."""
    table = open_table(source, schema=schema)
    X, truth = schema.features(table), None
    if task in ("classify", "regress") and (target := schema.find_target(table)):
        truth = table.labels(target) if task == "classify" else schema.target_numbers(table, target)
        truth = truth if schema.blank_label is None else truth.fill_null(schema.blank_label)
    codes = {*table.find_all(table.options.categorical)} - {*schema.categorical}
    if numbers := sorted(codes & {*schema.names}):
        note(Argument("categorical"), f" has no effect on {listing(numbers)}, learnt as numbers")
    nulls = (column.alias("").is_null().to_numpy() for column in X)
    if all(column.has_nulls() for column in X) and (empty := np.logical_and.reduce([*nulls])).any():
        warn(f"an answer is a mere guess for {_rows(table, empty)} with every feature missing")
    return NewRows(table, X, truth if truth is not None and truth.count() else None)


def against_training(new: NewRows, model: FittedModel) -> NewRows:
    """The rows with their categories spelt as in training, after warning of any unlike it."""
    warn_of_drift(model.extents, model.schema, new.table, new.X)
    return new._replace(X=model.encoding.match_categories(new.X))


def check_extras(estimator: Any, explain: bool, probabilities: bool) -> None:
    kind = type(estimator).__name__
    if explain and not hasattr(estimator, "explain"):
        lists = f" lists a vote's neighbours, and a {kind} has no vote"
        raise InputError(Argument("explain"), lists)
    if probabilities and not hasattr(estimator, "predict_proba"):
        needs = f" needs a classifier that has them, not a {kind}"
        raise InputError(Argument("probabilities"), needs)


def predict_columns(
    model: FittedModel,
    new: NewRows,
    explain: bool = False,
    probabilities: bool = False,
    verbose: bool = False,
) -> dict[str, Array]:
    """The predictions first, then any other columns."""
    parts = [_columns(model, X, explain, probabilities) for X in model.batches(new.X, verbose)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if model.task == "cluster" and (far := columns["distance"] > _FAR * model.radius).any():
        farthest = number(columns["distance"].max())
        warn(
            f"no cluster really fits {_rows(new.table, far)}, up to {farthest} from a centre; "
            f"the farthest training row was at {number(model.radius)}"
        )
    return columns


def _columns(model: FittedModel, X: Any, explain: bool, probabilities: bool) -> dict[str, Array]:
    estimator = model.estimator
    if model.task == "cluster":
        return {"cluster": estimator.predict(X), "distance": distances_to_centres(estimator, X)}
    columns = {"prediction": estimator.predict(X)}
    if probabilities:
        names = (f"probability_{label}" for label in estimator.classes_)
        columns |= dict(zip(names, estimator.predict_proba(X).T, strict=True))
    return columns | (_explanations(model, X) if explain else {})


def distances_to_centres(kmeans: Any, X: Any) -> Floats:
    """Each row's distance to the nearest centre."""
    step = max(1, _DISTANCES_AT_ONCE // len(kmeans.cluster_centers_))
    parts = (X[start : start + step] for start in range(0, X.shape[0], step))
    return np.concatenate([kmeans.transform(part).min(axis=1) for part in parts])


def _rows(table: RawTable, chosen: Bools) -> str:
    lines = table.lines[chosen]
    shown = ", ".join(map(str, lines[:5])) + (" and more" if len(lines) > 5 else "")
    return f"{count(len(lines), 'row')} (line{'s' * (len(lines) > 1)} {shown})"


def _explanations(model: FittedModel, X: Any) -> dict[str, Array]:
    kept, votes = model.kept, model.task == "classify"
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
    neighbours = [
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
    return columns | {"neighbours": np.array(neighbours, object)}
