"""Keeping out of reports and models what the user left out, and what a selection dropped."""

from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.encoding.ngrams import NgramEncoder, holders_of
from vecinos.encoding.vectors import nameless
from vecinos.tables import RawTable
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import Columns
from vecinos.workflow.model.training_data import TrainingData, find_all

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


def without_dropped_rows(model: FittedModel, data: TrainingData) -> FittedModel:
    """A selection's model, less the ids, words and categories that only dropped rows had.

    Words and categories stay where a prediction could depend on them.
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
        model = _with_categories_of(kept, model)
    if model.ids is None:
        return model
    is_kept = np.isin(data.rows, kept.rows)
    return replace(model, ids=[id if it else "" for id, it in zip(model.ids, is_kept, strict=True)])


def _goes_by_order(voter: Any, weights: tuple[str, ...]) -> bool:
    """Whether a classifier counts votes with one of these weights, and limits no distance."""
    if getattr(voter, "rule", None) != "vote" or voter.max_distance is not None:
        return False
    return voter.n_neighbors_ == 1 or (isinstance(voter.weights, str) and voter.weights in weights)


def _with_categories_of(kept: TrainingData, model: FittedModel) -> FittedModel:
    """The names are in the encoding's vectorizer, or else in each selector's distance."""
    if not model.encoding.categories:
        return model
    X, selectors = model.encoding.apply(kept.X), model.estimator.selectors_
    encoding = model.encoding.only_categories_of(X)
    if encoding.vectorizer is None:
        for metric in (selector.metric_ for selector in selectors):
            columns = zip(encoding.columns, metric.encoder.categories, strict=True)
            names = [known and nameless(known, encoding.categories[n]) for n, known in columns]
            metric.encoder = metric.encoder._replace(categories=names)
        model.voter.fit(X, selectors[-1].kept_labels())
    return replace(model, encoding=encoding._replace(is_selected=True))
