"""What lies behind a model's answers: its rule, and each answer's rows as columns or a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from vecinos.encoding.containers import take_rows
from vecinos.metrics.fitting import declared
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.series import as_series
from vecinos.tables.wording import unique_names
from vecinos.workflow.evaluation.summary import Grid, Summary, number, percent
from vecinos.workflow.model.encoding import as_dates, holds_dates
from vecinos.workflow.model.fitted_model import FittedModel

_DAY = 86_400  # seconds
_LISTED = 5  # of a model's prototypes, or of a learned model's many neighbours
_WEIGHTS_LISTED = 15


def describe_rule(model: FittedModel) -> Summary:
    facts = model.facts()
    parts = [f"k = {facts['n_neighbors']}" if "n_neighbors" in facts else "a prototype a class"]
    parts.append(f"{facts['metric']} distance")
    if "max_distance" in facts:
        parts.append(f"answers within {number(facts['max_distance'])}")
    if "kept" in facts:
        kept, rows = facts["kept"], len(model.lines)
        parts.append(f"{kept:,} of {rows:,} rows kept ({percent(kept / rows)})")
    summary = Summary(blocks=[f"Model: {', '.join(parts)}"])
    if model.has_learnt_weights:
        summary.extend(_feature_weights(model))
    return summary


def _feature_weights(model: FittedModel) -> Summary:
    learner = model.estimator if model.kept is None else model.estimator.selectors_[-1]
    weights, vectorizer = learner.feature_weights_, model.encoding.vectorizer
    if vectorizer is not None:  # a category's weight is the mean of its values'
        sources, width = vectorizer.sources, len(vectorizer.scales)
        weights = np.bincount(sources, weights, width) / np.bincount(sources, None, width).clip(1)
    names, heaviest = model.schema.names, np.argsort(-weights, kind="stable")[:_WEIGHTS_LISTED]
    rows = [[names[at], f"{weights[at]:.3f}"] for at in heaviest]
    header = ["feature", "share of the distance" if model.is_learned else "weight"]
    grid = Grid("Heaviest features", header, rows)
    return Summary({"feature_weights": weights}, [grid])


def explanations(model: FittedModel, X: Any) -> dict[str, Array]:
    """The columns that go beside the predictions for some encoded rows."""
    found, has_classes = explain_encoded(model, X), bool(model.class_sizes)
    has_prototypes = hasattr(model.voter, "prototypes_")
    listed = _LISTED if has_prototypes or model.is_learned else None

    def describe(row: int, label: Any, distance: float, share: float) -> str:
        name = "prototype" if has_prototypes else _name(model, row)
        text = f"{name}: {label if has_classes else number(label)} at {distance:.3g}"
        return f"{text} ({percent(share)})" if model.is_learned else text

    neighbors = []
    for nearest in zip(found.indices, found.labels, found.distances, found.weights, strict=True):
        slots = zip(*(field[:listed] for field in nearest), strict=True)
        parts = [describe(*slot) for slot in slots if np.isfinite(slot[2])]
        if model.is_learned and len(rest := nearest[-1][listed:]):
            parts.append(f"{len(rest)} more ({percent(rest.sum())})")
        neighbors.append("; ".join(parts))
    columns = {}
    if has_classes:
        columns["support"] = found.share if model.is_learned else found.share.round(4)
    if model.may_reject:
        columns["rejected_by"] = found.reason
    columns["neighbours"] = np.array(neighbors, object)
    return columns | _adjustments(model, found)


def neighbor_table(
    model: FittedModel, features: pl.DataFrame, typed: Callable[..., Array]
) -> pl.DataFrame:
    """What `TableModel.neighbors` gives. `typed` gives labels the type of the table's column."""
    if hasattr(model.voter, "prototypes_") or not hasattr(model.voter, "explain"):
        raise InputError(f"a {type(model.voter).__name__} does not answer from training rows")
    parts, n_done = [], 0
    for X in model.batches(features):
        found = explain_encoded(model, X)
        slots = queries, ranks = np.nonzero(found.indices >= 0)
        held = found.indices[slots]
        rows = held if model.kept is None else model.kept[held]
        columns = {"query": n_done + queries, "rank": ranks + 1}
        columns["index"] = rows if model.rows is None else model.rows[rows]
        if model.ids is not None:
            columns["id"] = np.array(model.ids)[rows]
        columns |= {"distance": found.distances[slots], "share": found.weights[slots]}
        target = as_series(str(model.schema.target), typed(found.labels[slots], rejects=False))
        answers = {"prediction": typed(found.prediction)}
        if model.class_sizes:
            answers["support"] = found.share
        answers |= _adjustments(model, found)
        first = [*map(as_series, columns, columns.values())]
        last = [as_series(name, values[queries]) for name, values in answers.items()]
        cells = [target, *_cells(model, held)]
        # A column of the user's that is called rank becomes rank_2.
        names = unique_names(column.name for column in first + last + cells)[-len(cells) :]
        parts.append(pl.DataFrame([*first, *map(pl.Series.alias, cells, names), *last]))
        n_done += len(found)
    return pl.concat(parts, how="vertical_relaxed")


def explain_encoded(model: FittedModel, X: Any) -> Any:
    if model.kept is not None and declared(model.settings.metric).is_pairwise:
        X = X[:, model.kept.tolist()]
    return model.voter.explain(X)


def _name(model: FittedModel, row: int) -> str:
    row = row if model.kept is None else model.kept[row]
    return (model.ids and model.ids[row].strip()) or f"line {model.lines[row]}"


def _adjustments(model: FittedModel, found: Any) -> dict[str, Array]:
    """They add up to the predicted number, or to the probability of the likeliest class."""
    if not model.is_learned:
        return {}
    names = (f"adjustment_{name}" for name in model.schema.names)
    by_column = dict(zip(names, found.adjustments.T, strict=True))
    return {"vote": found.vote} | by_column | {"prior": found.prior}


def _cells(model: FittedModel, rows: Ints) -> list[pl.Series]:
    """The features of some rows, as the model holds them. Vectors and documents are left out."""
    encoding, schema = model.encoding, model.schema
    if model.is_learned:
        cells = model.voter.training_rows(rows)
    elif encoding.text is not None or schema.vectors or model.voter.corpus_.metric.is_pairwise:
        return []
    else:
        held = take_rows(model.voter.corpus_.table, rows)
        vectorizer = encoding.vectorizer
        cells = [c.to_numpy() for c in held] if vectorizer is None else vectorizer.decode(held)
    columns = []
    for name, values in zip(schema.names, cells, strict=True):
        if schema.types[name].kind == "category":
            columns.append(pl.Series(name, values.tolist(), pl.String))
            continue
        numbers = pl.Series(
            name, values / _DAY if name in encoding.dates else values, nan_to_null=True
        )
        is_date = schema.types[name].kind == "date" and holds_dates(numbers)
        columns.append(as_dates(numbers) if is_date else numbers)
    return columns
