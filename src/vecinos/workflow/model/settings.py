"""From a model's arguments to its examples and its trainer.

Each step takes the arguments that it uses out of one dict. What is left goes to the estimator,
which must have a parameter of that name, so none can be dropped silently.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

import vecinos
from vecinos.metrics.fitting import Distance
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.minimum_distance import MinimumDistanceClassifier
from vecinos.neighbors.regressor import KNeighborsRegressor
from vecinos.neighbors.rules import RULES
from vecinos.neighbors.rules.rejection import Rejection
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.selection.base import Selector
from vecinos.selection.classifier import SelectedClassifier
from vecinos.tables import RawTable
from vecinos.tables.layout.header import LABEL_NAMES
from vecinos.tables.options import as_list
from vecinos.tables.wording import quote
from vecinos.workflow.model import distances
from vecinos.workflow.model.fitted_model import task_of
from vecinos.workflow.model.initial_centers import checked_centres, gives_centres
from vecinos.workflow.model.selector_names import Method, links_of, resolve_methods
from vecinos.workflow.model.trainer import ERROR_RATES, LARGEST_K, Trainer
from vecinos.workflow.model.training_data import (
    Columns,
    Examples,
    has_measurements,
    labelled,
    one_of,
    unlabelled,
)

Settings = dict[str, Any]  # the arguments that the user has set

USUAL_SELECTION = ["wilson", "hart"]

# A rule that needs no neighbours has an estimator of its own.
_RULE_ESTIMATORS = {"minimum_distance": MinimumDistanceClassifier}
_LISTS = ("ignore", "keep", "categorical", "select", "protect")
_SELECTIONS = Selector, str, list, tuple
_ONLY_FOR_CLASSES = {*signature(KNeighborsClassifier).parameters, *ERROR_RATES} - {
    *signature(KNeighborsRegressor).parameters,
    "random_state",
} | {"select", "blank_label", "prototype"}
_COUNTS = ("n_neighbors", "n_clusters")


def given_arguments(estimator: Any) -> Settings:
    """The parameters of an estimator that differ from its defaults."""
    defaults = signature(type(estimator)).parameters

    def is_default(value: Any, default: Any) -> bool:
        return value is default or (type(value) is type(default) and value == default)

    arguments = estimator.get_params(deep=False).items()
    return {key: value for key, value in arguments if not is_default(value, defaults[key].default)}


def prepare(settings: Settings, table: RawTable) -> tuple[Examples, Trainer]:
    """Check a `TableModel`'s arguments against a table, and decide what they leave open."""
    settings = {name: value for name, value in settings.items() if not _is_unset(name, value)}
    if "features" in settings and not as_list(settings["features"]):
        raise InputError(Argument("features"), " is empty; give None for all the columns")
    usual = _usual_estimator(settings, table)
    estimator, links, only_selects = _parts(settings)
    settings = _merged(settings, estimator, links)
    kind = usual if estimator is None else type(estimator)
    if kind is KNeighborsClassifier and settings.get("rule") in _RULE_ESTIMATORS:
        kind = _RULE_ESTIMATORS[settings.pop("rule")]
    task, takes = task_of(kind()), signature(kind).parameters
    seed = checked_seed(settings.pop("random_state", None))
    verbose = bool(settings.pop("verbose", False))
    if "random_state" in takes:
        settings["random_state"] = seed

    columns = Columns(**_pick(settings, Columns._fields))
    examples, distance = _examples_and_distance(settings, table, task, verbose)
    if examples.weights is not None and not has_fit_parameter(kind(), "sample_weight"):
        raise InputError(f"a {kind.__name__} takes no ", Argument("sample_weight"))
    shared = _take(settings, ["protect", "shuffle", *["n_neighbors"] * only_selects])
    if shared and not links:
        raise InputError(Argument(min(shared)), " needs ", Argument("select", ...))
    if links and (task != "classify" or examples.weights is not None):
        other = Argument("sample_weight") if task == "classify" else f"a {kind.__name__}"
        raise InputError(Argument("select"), " does not go with ", other)
    shared |= _pick(settings, ["n_jobs"])
    methods = resolve_methods(links, examples, shared, seed) if links else []

    rates = _pick(settings, ERROR_RATES if "max_distance" in takes else [])
    allowed = {"random_state", "n_jobs"} if only_selects else {*takes}
    _refuse_others(settings, allowed | rates.keys(), kind)
    candidates, is_listed = None, any(np.ndim(settings.get(name, 0)) for name in _COUNTS)
    if task == "cluster":
        candidates = _settle_kmeans(settings, examples, distance)
    elif "n_neighbors" in takes:
        candidates = _settle_vote(settings, examples, distance, methods)
    _take(settings, rates)
    trainer = Trainer(distance, kind(**settings), candidates, seed, verbose, rates, methods)
    trainer = replace(trainer, only_selects=only_selects, has_own_candidates=is_listed)
    return examples, replace(trainer, columns=columns)


def task_named(task: Any, estimator: Any) -> str | None:
    """The task that a model's `task` and `estimator` ask for, unless both leave it open."""
    if task is not None:
        one_of(task, "task", ["classify", "regress", "select", "cluster"])
    if estimator is None:
        return None if task is None else str(task)
    own = "select" if isinstance(estimator, _SELECTIONS) else task_of(estimator)
    if task not in (None, own):
        raise InputError(Argument("task", task), f" does not go with an estimator that would {own}")
    return own


def _usual_estimator(settings: Settings, table: RawTable) -> type:
    """The class of estimator for the task, whose usual arguments go into the settings."""
    task = settings.pop("task", None)
    if "estimator" in settings:
        if task is not None:
            task_named(task, settings["estimator"])
        return KNeighborsClassifier  # after a selection
    match task_named(task, None):
        case "select":
            settings["estimator"] = settings.pop("select", USUAL_SELECTION)
        case "cluster":
            settings.setdefault("n_clusters", "auto")
            return vecinos.KMeans
        case "regress":
            return KNeighborsRegressor
        case None if settings.keys().isdisjoint(_ONLY_FOR_CLASSES):
            if has_measurements(table, Columns(**_pick(settings, Columns._fields))):
                measured = "the target holds measurements, so the model predicts a number ("
                note(measured, Argument("task", "classify"), " takes them for classes)")
                return KNeighborsRegressor
    return KNeighborsClassifier


def _is_unset(name: str, value: Any) -> bool:
    return value is None or (name in _LISTS and not as_list(value))


def _take(settings: Settings, names: Iterable[str]) -> Settings:
    return {name: settings.pop(name) for name in names if name in settings}


def _pick(settings: Settings, names: Iterable[str]) -> Settings:
    return {name: settings[name] for name in names if name in settings}


def _parts(settings: Settings) -> tuple[Any, list[Any], bool]:
    """The estimator that answers, the selectors before it, and whether those are all there is."""
    estimator, links = settings.pop("estimator", None), links_of(settings.pop("select", None))
    if isinstance(estimator, _SELECTIONS):
        if not (links := links + links_of(estimator)):
            raise InputError("the list of selectors is empty")
        return None, links, True
    if isinstance(estimator, SelectedClassifier):
        estimator, links = estimator.classifier, links + links_of(estimator.selector)
    ours = KNeighborsClassifier | KNeighborsRegressor | MinimumDistanceClassifier | None
    if not isinstance(estimator, ours) and not isinstance(estimator, vecinos.KMeans):
        raise InputError(
            Argument("estimator"),
            " must be one of vecinos' classifiers or selectors, its KNeighborsRegressor or its "
            f"KMeans, not {estimator!r}",
        )
    return estimator, links, False


def _merged(settings: Settings, estimator: Any, links: list[Any]) -> Settings:
    """The settings, over those of the estimator and the distance of the selectors."""
    own: Settings = {}
    if estimator is not None:
        given = given_arguments(estimator)
        own = _pick(estimator.get_params(), _COUNTS) | given
        for name in own.keys() - given.keys() - settings.keys():
            choose = Argument(name, "loo" if name == "n_neighbors" else "auto")
            note(f"the estimator's {name} is {own[name]}; ", choose, " chooses it from the data")
        for name in sorted(given.keys() & settings.keys() - {"random_state", "verbose"}):
            note(Argument(name), " takes the place of the estimator's own")
    for link in links:
        given = given_arguments(link) if isinstance(link, Selector) else {}
        for name, value in _pick(given, Distance._fields).items():
            first: Any = own.setdefault(name, value)
            if name not in settings and not np.array_equal(first, value):
                raise InputError("a model has one distance, but its parts differ in ", name)
    if categorical := as_list(own.pop("categorical_features", None)):
        if not all(isinstance(name, str) for name in categorical):
            raise InputError("for a table, categorical_features must be columns' names")
        settings["categorical"] = as_list(settings.get("categorical")) + categorical
    return own | settings


def checked_seed(seed: Any) -> int:
    """None is 0, since a table's answers are the same on every run."""
    seed = 0 if seed is None else seed
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise InputError(Argument("random_state"), f" must be a whole number from 0, not {seed!r}")
    return int(seed)


def _examples_and_distance(
    settings: Settings, table: RawTable, task: str, verbose: bool
) -> tuple[Examples, distances.TableDistance]:
    weight, ignored = table.declared_weight, settings.get("ignore")
    if task == "cluster" and weight is not None and weight not in table.find_all(ignored):
        unused = f"{table.source} gives its rows weights, which clusters do not take; "
        raise InputError(unused, Argument("ignore", weight), " counts each row once")
    if "text" in settings:
        if settings.get("metric") == distances.TEXT_METRIC:
            del settings["metric"]
        distances.refuse_for_text(settings, settings["text"])
        for name in _take(settings, ["ignore", "scale"]):
            note(Argument(name), " has no effect on a column of documents")
        if task == "cluster":
            examples = unlabelled(table, Columns(**_take(settings, ["target", "text"])))
        else:
            examples = labelled(table, _columns(settings), numeric=task == "regress")
        distance = distances.text_distance(examples, settings.pop("text_model", None), verbose)
        return examples, replace(distance, only_shared=task == "cluster")
    if "text_model" in settings:
        needs = " embeds a column of documents, so it needs "
        raise InputError(Argument("text_model"), needs, Argument("text", ...))
    if task == "cluster":
        names = ["target", "features", "ignore", "keep", "categorical"]
        examples = unlabelled(table, Columns(**_take(settings, names)))
        for name in examples.schema.names:
            if name.lower() in LABEL_NAMES:
                shapes = f"column {quote(name)} shapes the clusters like any other"
                warn(f"{shapes}; if it holds known classes, give it to ", Argument("target", ...))
        usual = "cosine" if examples.schema.vectors else "euclidean"
        metric = one_of(settings.pop("metric", usual), "metric", ["euclidean", "cosine"])
        return examples, distances.choose_distance(examples, metric, **_take(settings, ["scale"]))
    examples = labelled(table, _columns(settings), numeric=task == "regress")
    arguments = _take(settings, [*Distance._fields, "scale"])
    return examples, distances.choose_distance(examples, **arguments)


def _columns(settings: Settings) -> Columns:
    return Columns(**_take(settings, Columns._fields))


def _refuse_others(settings: Settings, allowed: set[str], kind: type) -> None:
    for name in sorted(settings.keys() - allowed):
        if name == "prototype":
            raise InputError(Argument(name), " needs ", Argument("rule", "minimum_distance"))
        what = kind.__name__ if "metric" in allowed else "selection"
        raise InputError(f"a {what} takes no ", Argument(name))


def _settle_kmeans(
    settings: Settings, examples: Examples, distance: distances.TableDistance
) -> list[int]:
    """Complete the arguments of k-means, and return its candidates for K."""
    counts, has_centres = settings.pop("n_clusters"), gives_centres(settings.get("init", ""))
    is_open = isinstance(counts, str) and counts == "auto"
    counts = [] if is_open else _counts(counts, "n_clusters")
    if has_centres:
        if isinstance(distance, distances.TextDistance):
            raise InputError("starting centres do not go with ", Argument("text"))
        settings["init"] = checked_centres(settings["init"], examples.schema, counts)
        counts = [len(settings["init"])]
    if settings.setdefault("refine", not has_centres) and "max_iter" in settings:
        more = " limits each run, and refinement adds more runs; for none, give "
        note(Argument("max_iter"), more, Argument("refine", False))
    return list(counts)


def _settle_vote(
    settings: Settings, examples: Examples, distance: distances.TableDistance, methods: list[Method]
) -> list[int] | None:
    """Complete the arguments of a k-NN estimator, and return its candidates for k."""
    rule = RULES[one_of(settings.get("rule", "vote"), "rule", [*RULES, *_RULE_ESTIMATORS])]
    k, weights = settings.pop("n_neighbors", None), settings.get("weights")
    if isinstance(distance, distances.TextDistance) and rule.takes_weights:
        settings.setdefault("weights", "dudani")
    # Condensing answers for plain 1-NN.
    is_plain = bool(methods) and k is None
    settings.setdefault("include_ties", not is_plain and rule.takes_ties)
    if isinstance(costs := settings.get("class_weight"), Mapping):
        # Only a dict that names every class may name one that a fold or a sample lacks.
        classes = [*examples.class_sizes, *filter(None, (method.mark for method in methods))]
        settings["class_weight"] = dict.fromkeys(classes, 1.0) | {
            examples.label_of(label, "class_weight"): distances.checked_weight(cost, "class_weight")
            for label, cost in costs.items()
        }
    fewest = _settle_rejection(settings, examples)

    ranks = len(weights) if isinstance(weights, list | tuple | np.ndarray) else 0
    if isinstance(k, str) and one_of(k, "n_neighbors", ["sqrt", "loo"]) == "sqrt":
        settings["n_neighbors"] = k
        return None
    if k is not None and not isinstance(k, str):
        candidates = _counts(k, "n_neighbors")
    elif ranks:
        candidates = [ranks] if k is None else [*range(1, ranks + 1)]
    else:
        candidates = [fewest] if is_plain else [*range(fewest, max(fewest, LARGEST_K) + 1)]
    if candidates == [1] and weights is not None:
        note(Argument("weights"), " has no effect on a single neighbour", see("n_neighbors"))
    return candidates


def _settle_rejection(settings: Settings, examples: Examples) -> int:
    """Check the thresholds. Return the smallest k that lets those on votes both pass and fail."""
    thresholds = _pick(settings, [*Rejection._fields, *ERROR_RATES])
    if len(rivals := [*map(Argument, _pick(settings, [*ERROR_RATES, "max_distance"]))]) > 1:
        both = " both set the largest distance, so give only one of them"
        raise InputError(rivals[0], " and ", rivals[1], both)
    if "reject_label" in settings:
        settings["reject_label"] = str(settings["reject_label"])
        if not thresholds:
            note(Argument("reject_label"), " has no effect without a threshold", see("min_share"))
    if thresholds and (label := settings.get("reject_label", "rejected")) in examples.class_sizes:
        word = Argument("reject_label")
        raise InputError(f"{quote(label)} is a class, so give ", word, " another word")
    on_votes = _pick(settings, ["min_votes", "min_margin", "min_share"]).values()
    return max([3, *(int(n) for n in on_votes if isinstance(n, Integral))]) if on_votes else 1


def _counts(counts: Any, argument: str) -> list[int]:
    listed = as_list(counts)
    if not listed or not all(isinstance(n, Integral) and int(n) >= 1 for n in listed):
        takes = f" takes a whole number from 1, or several to choose from, not {counts!r}"
        raise InputError(Argument(argument), takes)
    return sorted({*map(int, listed)})
