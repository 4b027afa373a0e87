"""How good some predictions are, in figures and in words."""

import math
from typing import Any, NamedTuple

import numpy as np

from vecinos.neighbors.confusion import Confusion
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.notes import warn
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.examples import class_sizes
from vecinos.workflow.fitted import FittedModel
from vecinos.workflow.summary import Grid, Summary, number, percent

_CLASSES_LISTED = 30
_CONFUSIONS_LISTED = 10
_WIDEST_MATRIX = 140  # characters
_MOST_CLASSES_IN_A_MATRIX = 1000


class Trial(NamedTuple):
    """Predictions beside the truth, and in words how they were come by."""

    truth: Array
    predicted: Array
    how: str
    counts: Ints | None = None  # the rows that each pair of classes stands for, if not one


def score(trial: Trial, model: FittedModel) -> Summary:
    return _score_classes(trial, model) if model.task == "classify" else _score_numbers(trial)


def _score_numbers(trial: Trial) -> Summary:
    errors, spread = trial.predicted - trial.truth, trial.truth - trial.truth.mean()
    mae, rmse, deviation = float(np.abs(errors).mean()), _rms(errors), _rms(spread)
    r2 = 1 - (rmse / deviation) * (rmse / deviation) if deviation else math.nan
    rows = [
        ["root mean squared error", number(rmse), number(deviation)],
        ["mean absolute error", number(mae), number(np.abs(spread).mean())],
    ]
    return Summary(
        {"scored": len(errors), "r2": r2, "rmse": rmse, "mae": mae},
        [
            f"R² {number(round(r2, 3))} on {count(len(errors), 'row')}, {trial.how}",
            Grid("Errors", ["", "model", "always the mean"], rows),
        ],
    )


def _rms(values: Floats) -> float:
    """Scaled first, since the squares of very large or small values leave the range of floats."""
    largest = float(np.abs(values).max())
    return largest * math.sqrt(np.square(values / largest).mean()) if largest else 0.0


def _score_classes(trial: Trial, model: FittedModel) -> Summary:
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
    if (class_weight := getattr(model.voter, "class_weight", None)) is not None:
        summary.extend(_cost(confusion, classes, class_weight, learnt))
    summary.extend(_by_class(confusion, classes))
    summary.extend(_confusions(confusion, classes))
    return summary


def _cost(
    confusion: Confusion, classes: list[str], class_weight: Any, learnt: dict[str, int]
) -> Summary:
    """Each row that is missed, or rejected, costs the weight of its class."""
    if isinstance(class_weight, str):
        even = sum(learnt.values()) / len(learnt)
        class_weight = {label: even / size for label, size in learnt.items()}
    weights = np.array([class_weight.get(label, 1.0) for label in classes])
    cost, stakes = float(weights @ (confusion.sizes - confusion.right)), weights * confusion.sizes
    line = (
        f"Cost {number(cost)} ({number(cost / confusion.total)} a row), against "
        f"{number(stakes.sum() - stakes.max())} by always answering "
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
