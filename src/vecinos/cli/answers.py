"""A model's answers for the rows of a table: for NEW in `classify`, `regress` and `predict`."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Classify, Predict, Regress
from vecinos.cli.console import Result, number
from vecinos.cli.examples import as_array, read
from vecinos.cli.model import Model
from vecinos.cli.options import Reading
from vecinos.cli.scores import Trial, score
from vecinos.cli.spelling import as_in_training
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable, Schema
from vecinos.tables.wording import count, listing, quote

_FAR = 1.5  # times the distance of the farthest training row
_DISTANCES_AT_ONCE = 1 << 22


class NewRows(NamedTuple):
    table: RawTable
    X: pl.DataFrame
    truth: pl.Series | None


def read_new(path: str, reading: Reading, schema: Schema, task: str) -> NewRows:
    table = read(path, reading, schema)
    X, truth = schema.features(table), None
    if task != "cluster" and (target := schema.find_target(table)):
        truth = table.labels(target) if task == "classify" else table.numbers(target)
    empty = X.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    if empty.any():
        console.warn(
            f"an answer is a mere guess for {_rows(table, empty)} with every feature missing"
        )
    return NewRows(table, X, truth if truth is not None and truth.count() else None)


def match_categories(model: Model, features: pl.DataFrame) -> pl.DataFrame:
    """The features with their categories spelt as in training, and a warning of any new ones."""
    columns = []
    for name, known in model.encoding.categories.items():
        columns.append(as_in_training(features.get_column(name), known))
        if unseen := sorted({*columns[-1].drop_nulls().unique()} - {*known}):
            console.warn(
                f"column {quote(name)} has values not seen in training: {listing(unseen, 5)}"
            )
    return features.with_columns(columns)


def answer(
    model: Model, new: NewRows, args: Classify | Regress | Predict
) -> tuple[Result, Trial | None]:
    """Predict the rows, write them out, and score those that have labels."""
    explain, probabilities = args.explain, getattr(args, "probabilities", False)
    X = match_categories(model, new.X)
    if model.task == "cluster":
        columns = assign(model, X)
        _warn_of_far_rows(new.table, columns["distance"], model.reach)
    else:
        columns = {"prediction": model.predict(X, show=True)}
    if probabilities:
        columns |= _probabilities(model, X)
    if explain:
        columns |= _explanations(model, X)

    predicted = next(iter(columns.values()))
    result, trial = Result({"predictions": predicted}), None
    if new.truth is not None:
        truth, known = new.truth, new.truth.is_not_null().to_numpy()
        if model.task == "classify":
            truth = as_in_training(truth, model.class_sizes)
        trial = Trial(as_array(truth)[known], predicted[known], f"in {new.table.source}")
        result.extend(score(trial, model))
    # With no score to show, or with columns that were asked for, the table is the result.
    destination = args.output.table
    if args.output.json:
        result.facts |= {"columns": dict([*columns.items()][1:])} if len(columns) > 1 else {}
    elif destination is None and (trial is None or explain or probabilities):
        destination = "-"
    if destination is not None:
        outputs.write(new.table, destination, columns)
    result.aside = destination == "-"
    return result, trial


def check_extras(estimator: Any, args: Classify | Regress | Predict) -> None:
    """Refuse --explain and --probabilities for an estimator that has neither."""
    kind = type(estimator).__name__
    if args.explain and not hasattr(estimator, "explain"):
        raise InputError(f"--explain lists a vote's neighbours, and a {kind} has no vote")
    if getattr(args, "probabilities", False) and not hasattr(estimator, "predict_proba"):
        raise InputError(f"--probabilities needs a classifier that has them, not a {kind}")


def assign(model: Model, features: pl.DataFrame) -> dict[str, Array]:
    """Each row's cluster, and its distance to that cluster's centre."""
    kmeans = model.estimator
    step = max(1, _DISTANCES_AT_ONCE // len(kmeans.cluster_centers_))

    def nearest(X: Floats) -> Floats:
        parts = (X[start : start + step] for start in range(0, len(X), step))
        return np.concatenate([kmeans.transform(part).min(axis=1) for part in parts])

    return {"cluster": model.predict(features), "distance": model.map(nearest, features, show=True)}


def _warn_of_far_rows(table: RawTable, distances: Floats, reach: float) -> None:
    if (far := distances > _FAR * reach).any():
        console.warn(
            f"no cluster really fits {_rows(table, far)}, up to {number(distances.max())} from a "
            f"centre; the farthest training row was at {number(reach)}"
        )


def _rows(table: RawTable, chosen: Array) -> str:
    lines = table.lines[chosen]
    shown = ", ".join(map(str, lines[:5])) + (" and more" if len(lines) > 5 else "")
    return f"{count(len(lines), 'row')} (line{'s' * (len(lines) > 1)} {shown})"


def _probabilities(model: Model, features: pl.DataFrame) -> dict[str, Array]:
    table = model.map(model.estimator.predict_proba, features, show=True)
    classes = model.estimator.classes_
    return {f"probability_{label}": table[:, at] for at, label in enumerate(classes)}


def _explanations(model: Model, features: pl.DataFrame) -> dict[str, Array]:
    lines = model.lines if model.kept is None else model.lines[model.kept]
    votes = model.task == "classify"

    def explain(X: Any) -> Array:
        found = model.explain(X)
        cells = np.full((X.shape[0], 3), None, object)
        for at, neighbours in enumerate(
            zip(found.indices, found.labels, found.distances, strict=True)
        ):
            cells[at, 0] = "; ".join(
                f"line {lines[row]}: {label if votes else number(label)} at {distance:.3g}"
                for row, label, distance in zip(*neighbours, strict=True)
                if np.isfinite(distance)
            )
        if votes:
            cells[:, 1] = found.scores.max(axis=1).round(4)
            cells[:, 2] = found.reason
        return cells

    neighbours, support, reasons = model.map(explain, features, show=True).T
    columns = {"support": support} if votes else {}
    if model.may_reject:
        columns["rejected_by"] = reasons
    return columns | {"neighbours": neighbours}
