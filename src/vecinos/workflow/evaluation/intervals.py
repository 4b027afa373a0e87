"""A range for each prediction of a number, and how often such ranges hold the truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.tuning.ranges import COVERAGE, Ranges
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.workflow.evaluation.summary import Summary, amount, percent
from vecinos.workflow.model.fitted_model import FittedModel


def predict_ranges(model: FittedModel, features: pl.DataFrame) -> dict[str, Floats]:
    """The columns `low` and `high`."""
    regressor = model.estimator
    around = getattr(regressor, "predict_interval", None) or _calibrated(regressor, model.groups)
    low, high = np.concatenate([*map(around, model.batches(features))]).T
    return {"low": low, "high": high}


def _calibrated(regressor: Any, groups: Ints | None) -> Callable[[Any], Floats]:
    """The ranges of a k-NN regressor, from each training row's error without it or its group."""
    truth = regressor.targets_
    if regressor.n_neighbors_ > len(truth) - (1 if groups is None else np.bincount(groups).max()):
        outside = "" if groups is None else ", without those of any one group"
        raise InputError(Argument("ranges"), f" needs more training rows than neighbours{outside}")
    left_out = regressor.explain(None, groups=groups)
    ranges = Ranges.holding(np.abs(left_out.prediction - truth), _spread(left_out), truth)

    def around(X: Any) -> Floats:
        found = regressor.explain(X)
        return ranges.around(found.prediction, _spread(found))

    return around


def _spread(found: Explanation) -> Floats:
    """How far the neighbours' targets lie from their prediction, on average."""
    is_real = np.isfinite(found.distances)
    deviations = np.where(is_real, np.abs(found.labels - found.prediction[:, None]), 0)
    return np.asarray(deviations.sum(axis=1) / is_real.sum(axis=1).clip(1))


def score_ranges(truth: Floats, low: Floats, high: Floats, unit: str) -> Summary:
    coverage, width = ((low <= truth) & (truth <= high)).mean(), np.median(high - low)
    line = (
        f"Coverage {percent(coverage)}, by ranges meant to hold {COVERAGE:.0%} of the true values "
        f"and typically {amount(width, unit)} wide"
    )
    return Summary({"coverage": float(coverage), "range_width": float(width)}, [line])
