"""Keeping out of reports and models what the user left out, and what a selection dropped."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.encoding.ngrams import NgramEncoder, holders_of
from vecinos.tables import RawTable
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import Columns
from vecinos.workflow.model.training_data import TrainingData, column_of, find_all

# A category that no kept row has is as far from each of them as an unseen one.
_ONLY_COMPARE_CATEGORIES = ("gower", "heom", "hamming")
# One-hot, it is farther than an unseen one, but by as much from each, so their order holds.
_ADD_UP_PLACES = ("euclidean", "sqeuclidean", "manhattan", "minkowski", "cosine")


def shown_columns(table: RawTable, columns: Columns) -> list[str]:
    """The columns that a report may quote: not those ignored, nor any outside `features`."""
    hidden = {*find_all(table, columns.ignore)}
    if features := find_all(table, columns.features):
        hidden |= {*table.names} - {*features, *find_all(table, columns.target)}
    return [name for name in table.plain_names if name not in hidden]


def without_dropped_rows(
    model: FittedModel, data: TrainingData, fit: Callable[[TrainingData], FittedModel]
) -> FittedModel:
    """A selection's model, less the ids, words and categories that only dropped rows had.

    Words and categories stay where a prediction could depend on them. `fit` made the model.
    """
    assert model.kept is not None
    kept, text, metric = data.take(model.kept), model.encoding.text, model.facts()["metric"]
    if isinstance(text, NgramEncoder):
        # Such words only lengthen a query, which divides all its cosines by one number.
        if _goes_by_order(model.voter, weights=("uniform", "dudani")):
            unused = np.flatnonzero(holders_of(model.encoding.apply(kept.X)) == 0)
            model = replace(model, encoding=model.encoding._replace(text=text.forgetting(unused)))
    elif metric in _ONLY_COMPARE_CATEGORIES or (
        metric in _ADD_UP_PLACES
        and getattr(model.settings, "p", None) != np.inf
        and _goes_by_order(model.voter, weights=("uniform",))
    ):
        model = _with_nameless_categories(model, data, kept, fit)
    if model.ids is None:
        return model
    is_kept = np.isin(data.rows, kept.rows)
    return replace(model, ids=[id if it else "" for id, it in zip(model.ids, is_kept, strict=True)])


def _goes_by_order(voter: Any, weights: tuple[str, ...]) -> bool:
    """Whether a classifier counts votes with one of these weights, and limits no distance."""
    if getattr(voter, "rule", None) != "vote" or voter.max_distance is not None:
        return False
    return voter.n_neighbors_ == 1 or (isinstance(voter.weights, str) and voter.weights in weights)


def _with_nameless_categories(
    model: FittedModel,
    data: TrainingData,
    kept: TrainingData,
    fit: Callable[[TrainingData], FittedModel],
) -> FittedModel:
    """Each selector's distance lists the categories too, so all are fitted again on other names."""
    categories, renamed = {}, []
    for name, known in model.encoding.categories.items():
        held = {*column_of(kept.X, name).unique()}
        categories[name] = [value for value in known if value in held]
        if gone := [value for value in known if value not in held]:
            blanks = [f"(dropped category {at})" for at in range(len(gone))]
            renamed.append(column_of(data.X, name).replace(gone, blanks).alias(name))
    if not renamed:
        return model
    again = fit(replace(data, X=data.X.with_columns(renamed)))
    if not np.array_equal(
        again.estimator.sample_indices_, model.estimator.sample_indices_
    ):  # one-hot places add up in another order
        return model
    return replace(again, encoding=again.encoding._replace(categories=categories, is_selected=True))
