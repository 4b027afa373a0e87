"""Choosing a model's k from the training rows alone."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from vecinos.encoding.arguments import check_count
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.predictor import Predictor
from vecinos.neighbors.rules.rejection import Rejection
from vecinos.neighbors.rules.weights import check_weights
from vecinos.neighbors.source import NeighborSource
from vecinos.neighbors.tuning.errors_by_k import best_k, both_errors, default_candidates
from vecinos.neighbors.tuning.feature_weights import learns_levels
from vecinos.neighbors.validation import check_groups
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError


class NeighborsChoice(NamedTuple):
    """The result of `choose_n_neighbors`."""

    best: int
    candidates: Ints
    errors: Floats
    train_errors: Floats


def choose_n_neighbors(
    estimator: Any,
    X: Any,
    y: Any,
    candidates: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
) -> NeighborsChoice:
    """Score every candidate k by its leave-one-out error, from one search.

    The error is the misclassified share, weighted by `class_weight` and `sample_weight` and with
    rejection off; in regression it is the mean squared error. Under "hvdm", "heom" and "gower",
    each row is measured with the statistics of the others. Feature weights, class weights and the
    variances of "seuclidean" and "mahalanobis" are learnt once, from all the rows; with
    "mutual_info" or "levels" that makes the errors optimistic.

    Parameters
    ----------
    estimator : KNeighborsClassifier or KNeighborsRegressor
        Gives the distance and the rule. It is left as it is.
    X, y
        As in the estimator's `fit`.
    candidates : iterable of int, default=None
        None is 1 to 50, or to one less than the number of rows.
    groups : array-like of shape (n_samples,), default=None
        A row's whole group is left out with it.
    sample_weight : array-like of shape (n_samples,), default=None
        Weighs both a row's vote and its error.

    Returns
    -------
    NeighborsChoice
        `best` is the smallest k with the lowest error. `errors` has one for each of `candidates`,
        and so has `train_errors`, where each row votes for itself too.

    Examples
    --------
    >>> from vecinos import KNeighborsClassifier, choose_n_neighbors
    >>> X, y = [[0], [1], [1.9], [3], [4], [10], [11], [12]], list("aabaabbb")
    >>> choice = choose_n_neighbors(KNeighborsClassifier(), X, y, [1, 3, 7])
    >>> choice.best, choice.errors.tolist()
    (3, [0.25, 0.125, 1.0])
    """
    if not isinstance(estimator, Predictor):
        raise InputError(
            "choose_n_neighbors takes vecinos' KNeighborsClassifier or KNeighborsRegressor, not "
            f"{type(estimator).__name__}."
        )
    source = fit_source(estimator, X, y, sample_weight)
    if candidates is None:
        candidates = default_candidates(source.corpus.n_visible, source.voting)
    candidates = _check_candidates(candidates, source)
    sizes, order = np.unique(candidates, return_inverse=True)
    tags = None if groups is None else check_groups(groups, len(source.corpus))
    losses = both_errors(source, sizes, tags)
    errors, train_errors = (source.targets.as_errors(each[order]) for each in losses)
    return NeighborsChoice(best_k(sizes, losses[0]), candidates, errors, train_errors)


def fit_source(
    estimator: Predictor[Any], X: Any, y: Any, sample_weight: Any = None
) -> NeighborSource:
    """Fit a copy that rejects nothing, and that chooses k only if its feature weights need it."""
    model: Predictor[Any] = clone(estimator)
    if isinstance(model, KNeighborsClassifier):
        model.set_params(**Rejection()._asdict())
    if not learns_levels(model):
        weights = check_weights(model.weights)
        model.set_params(n_neighbors=len(weights) if isinstance(weights, np.ndarray) else 2)
    model.fit(X, y, sample_weight)
    return model._source(model._decision(model._targets, None).voting)


def _check_candidates(candidates: Any, source: NeighborSource) -> Ints:
    if not np.iterable(candidates) or not (listed := list(candidates)):
        raise InputError(f"candidates must list one or more values of k, not {candidates!r}.")
    checked = np.array([check_count("Each candidate", k) for k in listed])
    largest, n_rows, weights = checked.max(), source.corpus.n_visible, source.voting.weights
    if largest >= n_rows:
        raise InputError(
            f"A candidate is {largest}, but leaving out one of {n_rows} rows leaves {n_rows - 1}."
        )
    if isinstance(weights, np.ndarray) and largest > len(weights):
        raise InputError(f"A candidate is {largest}, but weights has {len(weights)} numbers.")
    return checked
