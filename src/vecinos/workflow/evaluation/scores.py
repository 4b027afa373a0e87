"""How good some predictions are, in figures and in words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from vecinos.neighbors.confusion import Confusion
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.notes import warn
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.checks.weak_model import warn_of_low_r2, warn_of_weak_classifier
from vecinos.workflow.evaluation.intervals import score_ranges
from vecinos.workflow.evaluation.summary import Grid, Summary, amount, number, percent, ratio
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.training_data import class_sizes

TENTHS = np.arange(1, 11) / 10
_CLASSES_LISTED = 30
_CONFUSIONS_LISTED = 10
_WIDEST_MATRIX = 140  # characters
_MOST_CLASSES_IN_A_MATRIX = 1000


class Trial(NamedTuple):
    """Predictions beside the truth, and in words how they were come by."""

    truth: Array
    predicted: Array
    how: str = ""
    counts: Ints | None = None  # the rows that each pair of classes stands for, if not one
    shares: Floats | None = None  # each row's probability of the rare class, if there are two
    low: Floats | None = None  # the ends of each row's range, if they were asked for
    high: Floats | None = None
    unit: str = ""
    confidence: Floats | None = None  # the probability of each prediction, if it means as much

    def take(self, rows: Array) -> "Trial":
        return Trial._make(part[rows] if isinstance(part, np.ndarray) else part for part in self)


def join(trials: Sequence[Trial]) -> Trial:
    return Trial._make(
        np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0]
        for parts in zip(*trials, strict=True)
    )


def r_squared(trial: Trial) -> float:
    rmse, deviation = _rms(trial.predicted - trial.truth), _rms(trial.truth - trial.truth.mean())
    return 1 - (rmse / deviation) * (rmse / deviation) if deviation else math.nan


def auc(trial: Trial, model: FittedModel) -> float:
    """The area under the ROC curve, or NaN if the trial cannot give one."""
    is_rare = trial.truth == model.rare_class
    if trial.shares is None or is_rare.all() or not is_rare.any():
        return math.nan
    return float(roc_auc_score(is_rare, trial.shares))


def gains(trial: Trial, model: FittedModel) -> tuple[Floats, Floats]:
    """Shares of the rows, from the likeliest down, and the share of the rare class in each."""
    is_rare = trial.truth == model.rare_class
    others, found, _ = roc_curve(is_rare, trial.shares)
    return found * is_rare.mean() + others * (1 - is_rare.mean()), found


def score_numbers(trial: Trial, model: FittedModel) -> Summary:
    """The figures, with a warning where they do not justify using the model."""
    errors, spread = trial.predicted - trial.truth, trial.truth - trial.truth.mean()
    mae, rmse, r2, unit = float(np.abs(errors).mean()), _rms(errors), r_squared(trial), trial.unit
    summary = Summary(
        {"scored": len(errors), "r2": r2, "rmse": rmse, "mae": mae}
        | ({"unit": unit} if unit else {}),
        [f"R² {ratio(r2)} on {count(len(errors), 'row')}, {trial.how}"],
    )
    if trial.low is not None and trial.high is not None:
        summary.extend(score_ranges(trial.truth, trial.low, trial.high, unit))
    rows = [
        ["root mean squared error", amount(rmse, unit), amount(_rms(spread), unit)],
        ["mean absolute error", amount(mae, unit), amount(np.abs(spread).mean(), unit)],
    ]
    summary.blocks.append(Grid("Errors", ["", "model", "always the mean"], rows))
    warn_of_low_r2(r2, len(errors), model)
    return summary


def _rms(values: Floats) -> float:
    """Scaled first, since the squares of very large or small values leave the range of floats."""
    largest = float(np.abs(values).max())
    return largest * math.sqrt(np.square(values / largest).mean()) if largest else 0.0


def score_classes(trial: Trial, model: FittedModel) -> Summary:
    """The figures, with a warning where they do not justify using the model."""
    learnt = model.class_sizes
    classes = [*class_sizes(np.concatenate([[*learnt], np.unique(trial.truth)]))]
    predicted = trial.predicted
    if unknown := [label for label in classes if label not in learnt]:
        warn(f"the model has learnt no class {listing(unknown, 5)}, so it misses those rows")
        predicted = np.where(np.isin(predicted, unknown), "", predicted)  # the reject label
    confusion = Confusion(classes, trial.truth, predicted, trial.counts)
    total, right = confusion.total, int(confusion.right.sum())
    majority = max(learnt, key=learnt.__getitem__)
    baseline = float(confusion.sizes[classes.index(majority)] / total)
    summary = Summary(
        {"scored": total, "accuracy": confusion.accuracy, "baseline": baseline},
        [
            f"Accuracy {percent(right / total)} ({right:,} of {count(total, 'row')}), {trial.how}",
            f"Baseline {percent(baseline)}, by always answering {quote(majority)}",
        ],
    )
    if (answered := int(confusion.claimed.sum())) < total or model.may_reject:
        among = right / answered if answered else math.nan
        summary.facts |= {"answered": answered / total, "accuracy_answered": among}
        of_those = f", of which {percent(among)} are right" if answered else ""
        summary.blocks.append(f"Answered {percent(answered / total)}{of_those}")
    if (costs := _costs(model, classes)) is not None:
        summary.extend(_cost(confusion, classes, costs))
    if not math.isnan(area := auc(trial, model)):
        summary.extend(_ranking(area, trial, model))
    warn_of_weak_classifier(confusion, classes, costs, model)
    summary.extend(_by_class(confusion, classes))
    summary.extend(_confusions(confusion, classes))
    return summary


def _ranking(area: float, trial: Trial, model: FittedModel) -> Summary:
    found = np.interp(TENTHS, *gains(trial, model))
    line = (
        f"AUC {ratio(area)}: the fifth of the rows ranked likeliest to be "
        f"{quote(model.rare_class)} holds {percent(found[1])} of that class"
    )
    return Summary({"auc": area, "rare_class": model.rare_class, "gains": found}, [line])


def _costs(model: FittedModel, classes: list[str]) -> Floats | None:
    """Each row that is missed, or rejected, costs the weight of its class."""
    class_weight, learnt = getattr(model.voter, "class_weight", None), model.class_sizes
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        even = sum(learnt.values()) / len(learnt)
        class_weight = {label: even / size for label, size in learnt.items()}
    return np.array([class_weight.get(label, 1.0) for label in classes])


def _cost(confusion: Confusion, classes: list[str], weights: Floats) -> Summary:
    cost, stakes = float(weights @ (confusion.sizes - confusion.right)), weights * confusion.sizes
    line = (
        f"Cost {amount(cost)} ({number(cost / confusion.total)} a row), against "
        f"{amount(stakes.sum() - stakes.max())} by always answering "
        f"{quote(classes[stakes.argmax()])}"
    )
    return Summary({"cost": cost}, [line])


def _by_class(confusion: Confusion, classes: list[str]) -> Summary:
    sizes, precision, recall = confusion.sizes, confusion.precision, confusion.recall
    title, shown = "By class", np.arange(len(sizes))
    if len(sizes) > _CLASSES_LISTED:
        title = f"The {_CLASSES_LISTED} of {len(sizes):,} classes with the most rows missed"
        shown = np.argsort(confusion.right - sizes, kind="stable")[:_CLASSES_LISTED]
    rows = [
        [classes[at], f"{sizes[at]:,}", percent(precision[at]), percent(recall[at])] for at in shown
    ]
    return Summary(
        {"classes": classes, "support": sizes, "precision": precision, "recall": recall},
        [Grid(title, ["class", "rows", "precision", "recall"], rows)],
    )


def _confusions(confusion: Confusion, classes: list[str]) -> Summary:
    """The whole matrix if it is narrow enough to read, or else its largest errors."""
    names, is_small = [*classes, "(rejected)"], len(classes) <= _MOST_CLASSES_IN_A_MATRIX
    summary = Summary({"confusion": confusion.matrix.toarray()[:, :-1] if is_small else None})
    digits = len(str(confusion.sizes.max()))
    width = max(map(len, classes)) + sum(max(len(label), digits) + 2 for label in classes)
    if width <= _WIDEST_MATRIX:
        end = len(classes) + confusion.rejected.any()
        matrix = confusion.matrix.toarray()[:, :end]
        rows = [[label, *map(str, row)] for label, row in zip(classes, matrix, strict=True)]
        title = "Confusion: true classes down, predicted across"
        summary.blocks.append(Grid(title, ["", *names[:end]], rows))
    elif confusion.accuracy < 1:
        cells = confusion.matrix.tocoo()
        missed = np.flatnonzero(cells.row != cells.col)
        worst = missed[np.argsort(-cells.data[missed], kind="stable")[:_CONFUSIONS_LISTED]]
        rows = [[names[cells.row[at]], names[cells.col[at]], f"{cells.data[at]:,}"] for at in worst]
        summary.blocks.append(Grid("Commonest confusions", ["class", "predicted", "rows"], rows, 2))
    return summary
