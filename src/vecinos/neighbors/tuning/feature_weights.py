"""From a supervised estimator's distance arguments to a distance with numeric weights."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vecinos.encoding.containers import Table, column_names
from vecinos.metrics.base import Metric
from vecinos.metrics.fitting import Distance
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.neighbors.source import NeighborSource, hide_weightless
from vecinos.neighbors.targets import Labels, Targets
from vecinos.neighbors.tuning.errors_by_k import leave_one_out_errors
from vecinos.neighbors.tuning.mutual_information import information_weights
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import thread_count
from vecinos.search.corpus import Corpus

LEVELS = (0.0, 0.5, 1.0)
_JUDGES = 4000  # rows whose leave-one-out error guides the search for levels
_MOST_TARGET_BINS = 8
_PLAIN_VOTE = Voting()


def learns_levels(estimator: Any) -> bool:
    return isinstance(estimator.feature_weights, str) and estimator.feature_weights == "levels"


def fit_labeled_metric(
    estimator: Any, table: Table, labels: Ints, k: int = 1
) -> tuple[Metric, Floats | None]:
    """Fit the metric that an estimator's arguments describe, and give its `feature_weights_`.

    `labels` are class codes. Levels are judged by the default vote of k neighbours.
    """
    if (weights := estimator.feature_weights) is not None:
        weights = resolve_feature_weights(estimator, table, Labels(labels[:, None]), k)
    metric = Distance.of(estimator, weights).fit(table, labels)
    return metric, None if weights is None else np.array(weights, np.float64)


def resolve_feature_weights(
    estimator: Any, table: Table, targets: Targets, k: int, voting: Voting = _PLAIN_VOTE
) -> Any:
    """An estimator's `feature_weights`, with any that are named or to be learnt as an array."""
    wanted = estimator.feature_weights
    if isinstance(wanted, Mapping):
        return _by_name(wanted, table)
    if not isinstance(wanted, str):
        return wanted
    if wanted not in ("mutual_info", "levels"):
        raise InputError(
            f"feature_weights must be an array, a dict, 'mutual_info' or 'levels', not {wanted!r}."
        )
    if targets.n_outputs > 1:
        raise InputError(f"feature_weights={wanted!r} needs y to have a single column.")
    distance = Distance.of(estimator, np.ones(table.shape[1]))
    labels = targets.codes if isinstance(targets, Labels) else None
    distance.fit(table, labels)  # a metric that takes no weights is refused before the work
    classes = _as_classes(targets) if labels is None else labels
    informed = information_weights(
        table, classes, targets.sample_weights, estimator.categorical_features
    )
    if wanted == "mutual_info":
        return informed

    def error_of(weights: Floats, rows: Ints) -> float:
        corpus = Corpus(table, labels, distance._replace(feature_weights=weights))
        hide_weightless(corpus, targets, np.arange(len(corpus)))
        source = NeighborSource(corpus, targets, voting, {}, thread_count(estimator.n_jobs))
        return float(leave_one_out_errors(source, np.array([k]), rows=rows)[0])

    rows = np.flatnonzero(targets.costs(np.arange(table.shape[0])))
    levels = _check_levels(getattr(estimator, "feature_levels", LEVELS))
    return _search_levels(error_of, rows, informed, levels, getattr(estimator, "verbose", False))


def _by_name(weights: Mapping[Any, Any], table: Table) -> list[Any]:
    names = column_names(table) or []
    if unknown := [name for name in weights if name not in names]:
        raise InputError(f"feature_weights names {unknown[0]!r}, but X has no column of that name.")
    return [weights.get(name, 1) for name in names] or [1] * table.shape[1]


def _as_classes(targets: Targets) -> Ints:
    """Numbers in bins of equal frequency, few enough that each holds many rows."""
    values = targets.values[:, 0]
    counted = values[targets.costs(np.arange(len(values))) > 0]
    n_bins = min(max(2, math.isqrt(len(counted)) // 3), _MOST_TARGET_BINS)
    edges = np.quantile(counted, np.arange(1, n_bins) / n_bins, method="lower")
    # An edge ends its bin, so one at the very top would part nothing.
    edges = np.where(edges == counted.max(), np.nextafter(edges, -np.inf), edges)
    return np.searchsorted(edges, values)


def _check_levels(levels: Sequence[float]) -> Floats:
    values = np.asarray(levels)
    if values.ndim == 1 and values.dtype.kind in "fiu":
        values = np.unique(values).astype(np.float64)
        if len(values) > 1 and values[0] >= 0 and np.isfinite(values[-1]):
            return values
    raise InputError(f"feature_levels must be two or more numbers, none negative, not {levels!r}.")


def _search_levels(
    error_of: Callable[[Floats, Ints], float],
    rows: Ints,
    informed: Floats,
    levels: Floats,
    verbose: bool,
) -> Floats:
    """Change one column's level at a time, for as long as that lowers the error.

    The search starts from equal weights or, if better, from the levels nearest the `informed`
    ones. Each trial costs a search for at most `_JUDGES` rows, and the result must beat equal
    weights on all of them.
    """
    judges = rows
    if len(rows) > _JUDGES:
        judges = np.sort(np.random.default_rng(0).choice(rows, _JUDGES, replace=False))
    equal = np.full(len(informed), levels[-1])
    best, lowest = equal, error_of(equal, judges)

    def improves(weights: Floats) -> bool:
        nonlocal best, lowest
        error = error_of(weights, judges)
        if better := error < lowest * (1 - TOLERANCE):
            best, lowest = weights, error
        return better

    improves(levels[np.abs(informed[:, None] * (levels[-1] / informed.max()) - levels).argmin(1)])
    moves = [(column, level) for column in np.argsort(informed, kind="stable") for level in levels]
    tried = last_gain = 0
    with progress("Weighing features", None, verbose) as advance:
        while lowest > 0 and tried < last_gain + len(moves):
            column, level = moves[tried % len(moves)]
            tried += 1
            trial = np.where(np.arange(len(best)) == column, level, best)
            if level != best[column] and trial.any() and improves(trial):
                last_gain = tried
            advance(1)
    if judges is not rows and error_of(best, rows) > error_of(equal, rows):
        return equal
    return best
