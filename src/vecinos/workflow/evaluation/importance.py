"""Which columns matter: what a score on held-out rows loses when a column is shuffled."""

from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import note
from vecinos.workflow.evaluation.folds import USUAL_FOLDS, Fold, each_fold, first_folds, make_folds
from vecinos.workflow.evaluation.scores import Trial, join
from vecinos.workflow.evaluation.summary import Grid, Summary, percent, ratio
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.tasks.supervised import Supervised

_MOST_COLUMNS = 200
_COLUMNS_LISTED = 15
_QUERIES = 30_000  # about; shared out among the columns
_MOST_ROWS = 2000
_MOST_SHUFFLES = 5


def column_importance(
    task: Supervised, model: FittedModel, folds: list[Fold], seed: int
) -> Summary:
    """With the k of `model` in each fold. With no `folds`, `seed` draws the usual ones."""
    if task.distance.kind.is_pairwise or not 1 < task.data.X.width <= _MOST_COLUMNS:
        note(f"columns are ranked by importance only where there are 2 to {_MOST_COLUMNS} features")
        return Summary()
    task = task.among([model.settings.n_neighbors]) if task.chooses else task
    try:
        return _importance(task, model, folds or make_folds(task.data, USUAL_FOLDS, seed))
    except InputError as error:
        note("the columns are not ranked by importance: ", error.message)
        return Summary()


def _importance(task: Supervised, model: FittedModel, folds: list[Fold]) -> Summary:
    """Breiman's permutation importance.

    A held-out cell is swapped for one from anywhere in its column, so a fold may be of any size.
    """
    X, names, spec = task.data.X, task.data.schema.names, task.spec
    n_rows, generator = min(_MOST_ROWS, _QUERIES // len(names)), np.random.default_rng(spec.seed)
    folds = [
        (train, generator.permutation(test)[:n_rows]) for train, test in first_folds(folds, n_rows)
    ]
    n_tested = sum(len(test) for _, test in folds)
    n_shuffles = min(max(n_rows // n_tested, 1), _MOST_SHUFFLES)

    parts = []  # for each fold, a trial of its rows as they are, and then one for each column
    for train, test in each_fold(task.data, folds, spec.verbose):
        test = test.take(np.tile(np.arange(len(test)), n_shuffles))
        donors = X[generator.choice(len(X), len(test), replace=len(test) > len(X))]
        rows = pl.concat([test.X, *map(test.X.with_columns, donors)])
        found: Any = task.fit_fold(train).predict_ranked(rows, model.rare_class)
        trial = Trial(np.tile(test.y, len(names) + 1), **found)
        parts.append([trial.take(at) for at in np.arange(len(rows)).reshape(-1, len(test))])
    measure, scores = task.measure(model, [*map(join, zip(*parts, strict=True))])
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
