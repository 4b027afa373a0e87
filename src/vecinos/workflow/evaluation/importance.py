"""Which columns matter: what a score on held-out rows loses when a column is shuffled."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Array
from vecinos.workflow.evaluation.folds import Fold, each_fold, first_folds
from vecinos.workflow.evaluation.scores import Trial, join
from vecinos.workflow.evaluation.summary import Grid, Summary, percent, ratio
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.specification import Specification
from vecinos.workflow.model.training_data import TrainingData

_COLUMNS_LISTED = 15
_QUERIES = 30_000  # about; shared out among the columns
_MOST_ROWS = 2000
_MOST_SHUFFLES = 5


def column_importance(
    data: TrainingData,
    folds: list[Fold],
    fit: Callable[[TrainingData], FittedModel],
    rare_class: str | None,
    measure_of: Callable[[list[Trial]], tuple[str, Array]],
    spec: Specification,
) -> Summary:
    """Breiman's permutation importance. `measure_of` names a score, and gives each trial's.

    A held-out cell is swapped for one from anywhere in its column, so a fold may be of any size.
    """
    X, names = data.X, data.schema.names
    n_rows, generator = min(_MOST_ROWS, _QUERIES // len(names)), np.random.default_rng(spec.seed)
    folds = [
        (train, generator.permutation(test)[:n_rows]) for train, test in first_folds(folds, n_rows)
    ]
    n_tested = sum(len(test) for _, test in folds)
    n_shuffles = min(max(n_rows // n_tested, 1), _MOST_SHUFFLES)

    parts = []  # for each fold, a trial of its rows as they are, and then one for each column
    for train, test in each_fold(data, folds, spec.verbose):
        test = test.take(np.tile(np.arange(len(test)), n_shuffles))
        donors = X[generator.choice(len(X), len(test), replace=len(test) > len(X))]
        rows = pl.concat([test.X, *map(test.X.with_columns, donors)])
        found: Any = fit(train).predict_ranked(rows, rare_class)
        trial = Trial(np.tile(test.y, len(names) + 1), **found)
        parts.append([trial.take(at) for at in np.arange(len(rows)).reshape(-1, len(test))])
    trials = [*map(join, zip(*parts, strict=True))]
    measure, scores = measure_of(trials)
    losses = scores[0] - scores[1:]
    say = percent if measure == "accuracy" else ratio
    ranked = np.argsort(-losses, kind="stable")[:_COLUMNS_LISTED]
    listed = [[names[at], say(losses[at])] for at in ranked]
    caption = (
        f"The {measure} that is lost on {n_tested:,} held-out rows when a column is shuffled. Near "
        "or below 0, the model does not need that column, perhaps because another says the same."
    )
    grid = Grid("Which columns matter", ["column", f"{measure} lost"], listed, caption=caption)
    return Summary({"importance": dict(zip(names, losses.tolist(), strict=True))}, [grid])
