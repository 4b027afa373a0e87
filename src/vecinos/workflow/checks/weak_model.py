"""Warnings for scores that do not justify using a model."""

import math

import numpy as np

from vecinos.neighbors.confusion import Confusion
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Argument, Message
from vecinos.runtime.notes import warn
from vecinos.tables.wording import quote
from vecinos.workflow.evaluation.summary import percent
from vecinos.workflow.model.fitted_model import FittedModel

_FEWEST_ROWS = 20
_STANDARD_ERRORS = 2  # by which a model must beat its baseline,
_CLEAR_KAPPA = 2.5  # unless its kappa is so many of its own above 0
_LEAST_R2 = 0.05
_FEWEST_RARE = 10
_HARDLY_EVER = 0.2


def warn_of_low_r2(r2: float, n_rows: int, model: FittedModel) -> None:
    if r2 < _LEAST_R2 and n_rows >= _FEWEST_ROWS:
        poor = f"the model is {'hardly' if r2 > 0 else 'no'} better than always answering the mean"
        warn(poor, _remedies(model))


def warn_of_weak_classifier(
    confusion: Confusion, classes: list[str], costs: Floats | None, model: FittedModel
) -> None:
    """Judge the rows that were answered, by `costs` for each class missed if there are any."""
    sizes, learnt = confusion.sizes - confusion.rejected, model.class_sizes
    if costs is None:
        weights, usual = np.ones(len(sizes)), classes.index(max(learnt, key=learnt.__getitem__))
    else:
        weights = costs / (costs.max() or 1)
        usual = int((weights * sizes).argmax())
    stakes = np.where(np.arange(len(sizes)) == usual, 0, weights)
    lost, baseline, n_rows = weights @ (sizes - confusion.right), stakes @ sizes, sizes.sum()
    if n_rows >= _FEWEST_ROWS and baseline:
        error = math.sqrt(max(0, np.square(stakes) @ sizes - baseline**2 / n_rows))
        is_informed = confusion.kappa * math.sqrt(n_rows) >= _CLEAR_KAPPA
        if baseline - lost <= (0 if is_informed else _STANDARD_ERRORS * error):
            how = "hardly" if lost < baseline else "no"
            always = f"its baseline, which always answers {quote(classes[usual])}"
            warn(f"the model is {how} better than {always}", _remedies(model))

    rare, *others = sorted(learnt, key=learnt.__getitem__)
    found, size = confusion.right[at := classes.index(rare)], sizes[at]
    is_rare = all(2 * learnt[rare] <= learnt[other] for other in others)
    if is_rare and size >= _FEWEST_RARE and found < _HARDLY_EVER * size:
        weigh = Argument("class_weight", "balanced" if costs is None else None)
        warn(
            f"the model hardly ever finds the rare class {quote(rare)}: {found:,} of its {size:,} "
            f"rows ({percent(found / size)}); {'try' if costs is None else 'raise it in'} ",
            weigh,
            ", or rank new rows by ",
            Argument("probabilities", True),
        )


def _remedies(model: FittedModel) -> Message:
    more = f"more rows, or columns that say more about {quote(model.schema.target)}"
    is_weighted = getattr(model.settings, "feature_weights", None) is not None
    if is_weighted or model.is_learned or len(model.schema.names) == 1:
        return Message(f"; it needs {more}")
    weigh = Argument("feature_weights", "mutual_info")
    return Message("; try ", weigh, f" to play down the columns that are noise, or add {more}")
