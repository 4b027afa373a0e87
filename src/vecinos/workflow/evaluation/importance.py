"""Which columns matter: what a score on held-out rows loses when a column is shuffled."""

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Array
from vecinos.runtime.notes import note
from vecinos.workflow.evaluation.folds import Fold, each_fold, first_folds
from vecinos.workflow.evaluation.scores import Trial, auc, join, r_squared
from vecinos.workflow.evaluation.summary import Grid, Summary, percent, ratio
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.trainer import Trainer
from vecinos.workflow.model.training_data import Examples

_MOST_COLUMNS = 200
_COLUMNS_LISTED = 15
_QUERIES = 30_000  # about; shared out among the columns
_MOST_ROWS = 2000
_MOST_SHUFFLES = 5


def column_importance(
    trainer: Trainer, examples: Examples, model: FittedModel, folds: list[Fold]
) -> Summary:
    """Breiman's permutation importance, with the k of `model` in each fold.

    A held-out cell is swapped for one from anywhere in its column, so a fold may be of any size.
    """
    X, names = examples.X, examples.schema.names
    if trainer.distance.kind.is_pairwise or not 1 < len(names) <= _MOST_COLUMNS:
        note(f"columns are ranked by importance only where there are 2 to {_MOST_COLUMNS} features")
        return Summary()
    trainer = trainer.with_k_of(model)
    n_rows, generator = min(_MOST_ROWS, _QUERIES // len(names)), np.random.default_rng(trainer.seed)
    folds = [
        (train, generator.permutation(test)[:n_rows]) for train, test in first_folds(folds, n_rows)
    ]
    n_tested = sum(len(test) for _, test in folds)
    n_shuffles = min(max(n_rows // n_tested, 1), _MOST_SHUFFLES)

    parts = []  # for each fold, a trial of its rows as they are, and then one for each column
    for train, test in each_fold(examples, folds, trainer.verbose):
        test = test.take(np.tile(np.arange(len(test)), n_shuffles))
        donors = X[generator.choice(len(X), len(test), replace=len(test) > len(X))]
        rows = pl.concat([test.X, *map(test.X.with_columns, donors)])
        fitted = trainer.fit(train, in_fold=True)[0]
        predicted, shares = fitted.predict_ranked(rows, model.rare_class)
        trial = Trial(np.tile(test.y, len(names) + 1), predicted, "", shares=shares)
        parts.append([trial.take(at) for at in np.arange(len(rows)).reshape(-1, len(test))])
    trials = [*map(join, zip(*parts, strict=True))]
    measure, scores = _scores(trials, model)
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


def _scores(trials: list[Trial], model: FittedModel) -> tuple[str, Array]:
    """Accuracy hardly moves where one of two classes is rare, and AUC does."""
    if model.task == "regress":
        return "R²", np.array([r_squared(trial) for trial in trials])
    if not np.isnan(areas := np.array([auc(trial, model) for trial in trials])).any():
        return "AUC", areas
    return "accuracy", np.array([np.mean(trial.truth == trial.predicted) for trial in trials])
