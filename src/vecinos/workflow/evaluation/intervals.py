"""A range for each prediction of a number, and how often such ranges hold the truth."""

import math

import numpy as np
import polars as pl

from vecinos.neighbors.explanation import Explanation
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Argument, InputError
from vecinos.workflow.evaluation.summary import Summary, amount, percent
from vecinos.workflow.model.fitted_model import FittedModel

COVERAGE = 0.9


def predict_ranges(model: FittedModel, features: pl.DataFrame) -> dict[str, Floats]:
    """The columns `low` and `high`, which are wider where the neighbours disagree.

    This is the jackknife form of locally weighted conformal prediction (Lei et al. 2018). Each
    training row is predicted by the others, less those of its group, and its error divided by its
    neighbours' spread. The ranges are the multiple of that spread that holds nine in ten of them.
    """
    regressor, groups, truth = model.estimator, model.groups, model.estimator.targets_
    if regressor.n_neighbors_ > len(truth) - (1 if groups is None else np.bincount(groups).max()):
        outside = "" if groups is None else ", without those of any one group"
        raise InputError(Argument("ranges"), f" needs more training rows than neighbours{outside}")
    left_out = regressor.explain(None, groups=groups)
    errors, spreads = np.abs(left_out.prediction - truth), _spread(left_out)
    floor = errors.mean() or 1.0  # a few neighbours may agree by luck
    ratios = np.sort(errors / (floor + spreads))
    multiple = ratios[min(math.ceil(COVERAGE * (len(ratios) + 1)), len(ratios)) - 1]
    lows, highs = [], []
    for found in map(regressor.explain, model.batches(features)):
        margin = multiple * (floor + _spread(found))
        lows.append(found.prediction - margin)
        highs.append(found.prediction + margin)
    least = 0 if truth.min() >= 0 else -math.inf
    return {"low": np.concatenate(lows).clip(least), "high": np.concatenate(highs)}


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
