"""What a `TableModel` is asked to do, with its options and its estimator's reconciled."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np

from vecinos.encoding.arguments import as_list
from vecinos.metrics.fitting import Distance
from vecinos.neighbors.learned.estimators import LearnedNeighbors
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.selection.base import Selector
from vecinos.selection.classifier import SelectedClassifier
from vecinos.workflow.model.options import ErrorRates, EstimatorOptions, TableOptions, given
from vecinos.workflow.model.selector_names import links_of

SELECTIONS = Selector, str, list, tuple  # what may stand for an estimator, to ask for a selection


@dataclass(frozen=True)
class Specification:
    """A model's arguments, resolved once. They have met no table yet.

    Attributes
    ----------
    kind : type or None
        The class of the estimator that was given, if one was.
    options : TableOptions
        All of them, with the estimator's own arguments where the model has none.
    parameters : mapping
        For the estimator, but for its distance.
    selectors : list
        Selectors, or their names, to apply before it.
    selecting : mapping
        `protect` and `shuffle`, for the selectors that take them.
    given : set of str
        The names of all the arguments that the user has set.
    """

    kind: type | None
    options: TableOptions
    parameters: Mapping[str, Any]
    selectors: list[Any]
    selecting: Mapping[str, Any]
    error_rates: Mapping[str, float]
    seed: int
    verbose: bool
    given: frozenset[str]
    on_dask: bool


def specify(
    model: TableOptions, seed: int = 0, on_dask: bool = False, **changes: Any
) -> Specification:
    """A model's options, with some `changes`. `seed` serves if it has none of its own."""
    keywords = given(model, TableOptions) | changes
    if "features" in keywords and not as_list(keywords["features"]):
        raise InputError(Argument("features"), " is empty; give None for all the columns")
    estimator, selectors = _parts(keywords.get("estimator"), links_of(keywords.get("select")))
    own = _own_arguments(estimator, selectors, keywords)
    categorical = as_list(own.pop("categorical_features", None))
    if not all(isinstance(name, str) for name in categorical):
        raise InputError("for a table, categorical_features must be columns' names")
    declared = signature(TableOptions).parameters
    options = TableOptions(**{name: v for name, v in (own | keywords).items() if name in declared})
    options.categorical = as_list(options.categorical) + categorical
    if _has_a_distance(options.estimator) and options.text is None and options.p is None:
        options.metric = options.metric or "euclidean"  # the default of every estimator

    parameters = {name: value for name, value in own.items() if name not in declared}
    if "random_state" in keywords or isinstance(options.random_state, Integral):
        seed = checked_seed(options.random_state)
    elif options.random_state is not None:  # the estimator's own generator
        parameters["random_state"] = options.random_state
    selecting = {"protect": as_list(options.protect), "shuffle": options.shuffle}
    return Specification(
        kind=None if estimator is None else type(estimator),
        options=options,
        parameters=parameters | given(options, EstimatorOptions),
        selectors=selectors,
        selecting={name: value for name, value in selecting.items() if value},
        error_rates=given(options, ErrorRates),
        seed=seed,
        verbose=bool(options.verbose),
        given=frozenset(own | keywords),
        on_dask=on_dask,
    )


def _parts(estimator: Any, selectors: list[Any]) -> tuple[Any, list[Any]]:
    """The estimator that answers, if one is given, and all the selectors before it."""
    if isinstance(estimator, SelectedClassifier):
        return estimator.classifier, selectors + links_of(estimator.selector)
    if not isinstance(estimator, SELECTIONS):
        return estimator, selectors
    if not (selectors := selectors + links_of(estimator)):
        raise InputError("the list of selectors is empty")
    return None, selectors


def _has_a_distance(estimator: Any) -> bool:
    """A selector that is given by name has none, and a learned estimator finds its own."""
    return any(not isinstance(part, str | LearnedNeighbors) for part in as_list(estimator))


def _own_arguments(
    estimator: Any, selectors: list[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of the estimator, and the distance of the selectors."""
    own = {} if estimator is None else given(estimator)
    for name in sorted(own.keys() & keywords.keys() - {"random_state", "verbose"}):
        note(Argument(name), " takes the place of the estimator's own")
    for name, best in ("n_neighbors", "loo"), ("n_clusters", "auto"):
        is_default = hasattr(estimator, name) and name not in own.keys() | keywords.keys()
        if is_default and not isinstance(estimator, LearnedNeighbors):
            own[name], choose = getattr(estimator, name), Argument(name, best)
            note(f"the estimator's {name} is {own[name]}; ", choose, " chooses it from the data")
    for selector in selectors:
        arguments = given(selector) if isinstance(selector, Selector) else {}
        for name in sorted(arguments.keys() & Distance._fields):
            first = own.setdefault(name, arguments[name])
            if name not in keywords and not np.array_equal(first, arguments[name]):
                raise InputError("a model has one distance, but its parts differ in ", name)
    return own


def checked_seed(seed: Any) -> int:
    """None is 0, since a table's answers are the same on every run."""
    seed = 0 if seed is None else seed
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise InputError(Argument("random_state"), f" must be a whole number from 0, not {seed!r}")
    return int(seed)
