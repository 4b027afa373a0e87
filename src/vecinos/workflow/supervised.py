"""Evaluating a classifier, a regressor or a selection: on new rows, or by cross-validation."""

from functools import partial

import numpy as np

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.tables.wording import quote
from vecinos.workflow import figures
from vecinos.workflow.encoding import as_in_training
from vecinos.workflow.examples import Examples, as_array
from vecinos.workflow.fitted import FittedModel
from vecinos.workflow.folds import Fold, describe_folds, each_fold, make_folds
from vecinos.workflow.outcome import Outcome, Request, Rows, source_of
from vecinos.workflow.predictions import NewRows, check_extras, predict_columns, read_new
from vecinos.workflow.scores import Trial, score
from vecinos.workflow.selection import Selection
from vecinos.workflow.summary import Grid, Summary, number, percent
from vecinos.workflow.training import Trainer

_WEIGHTS_LISTED = 15


def evaluate_supervised(examples: Examples, trainer: Trainer, request: Request) -> Outcome:
    check_extras(trainer.estimator, request.explain, request.probabilities)
    axes = figures.plot_columns(request.plot, examples, trainer)
    new, folds = None, []
    if request.test is not None:
        new = read_new(request.test, examples.schema, trainer.task)
        if new.truth is not None and new.table.cells.equals(examples.table.cells):
            leave = "the score is on the rows learnt from; leave "
            warn(leave, Argument("test"), " out to cross-validate")
    elif request.cv:
        folds = make_folds(examples, request.cv, request.seed)
    if not folds and examples.groups is not None and not trainer.chooses:
        note(Argument("group"), " has no effect but to leave its column out: there are no folds")
    if not folds and (request.seed or trainer.seed) and not trainer.is_random(examples):
        note(Argument("random_state"), " has no effect: nothing here is random")

    model, choice = trainer.fit(examples)
    summary, trial = Summary({"rows": len(examples)} | model.facts()), None
    verb = "Classifying" if examples.has_classes else "Predicting"
    title = "Selecting rows" if trainer.only_selects else f"{verb} {quote(model.schema.target)}"
    outcome = Outcome(title, source_of(examples.table), summary, model)
    if folds:
        predicted = _cross_validate(trainer, examples, folds)
        trial = Trial(examples.y, predicted, f"by {describe_folds(folds, examples)}")
        summary.facts["folds"] = len(folds)
        summary.extend(score(trial, model))
    outcome.rows["all"] = partial(_every_row, model, examples, trial, trainer.verbose)
    if new is not None:
        trial = answer(outcome, model, new, request, trainer.verbose)
    if trainer.methods:
        selection = Selection(examples, trainer.methods, model.estimator)
        outcome.rows |= {"kept": selection.kept_rows, "dropped": selection.dropped_rows}
    summary.extend(selection.summary() if trainer.only_selects else describe_model(model))
    outcome.draw = partial(figures.supervised, examples, trainer, model, choice, trial, axes)
    return outcome


def evaluate_fitted(model: FittedModel, request: Request, verbose: bool) -> Outcome:
    """Answer `request.test` with a model that is already fitted."""
    check_extras(model.voter, request.explain, request.probabilities)
    new = read_new(request.test, model.schema, model.task)
    summary = Summary({"rows": len(new.table)} | model.facts())
    outcome = Outcome("Predicting", source_of(new.table), summary, model)
    if (trial := answer(outcome, model, new, request, verbose)) is not None:
        outcome.draw = partial(figures.tested, model, trial)
    return outcome


def answer(
    outcome: Outcome, model: FittedModel, new: NewRows, request: Request, verbose: bool
) -> Trial | None:
    """Add the answers for new rows to an outcome, and their scores if the rows have labels."""
    columns = predict_columns(model, new, request.explain, request.probabilities, verbose)
    outcome.rows["all"] = partial(Rows, new.table, columns)
    (_, predicted), *others = columns.items()
    outcome.summary.facts |= {"predictions": predicted} | (
        {"columns": dict(others)} if others else {}
    )
    if (truth := new.truth) is None:
        return None
    if model.task == "classify":
        truth = as_in_training(truth, str(model.schema.target), model.class_sizes)
    known = truth.is_not_null().to_numpy()
    trial = Trial(as_array(truth)[known], predicted[known], f"in {new.table.source}")
    outcome.summary.extend(score(trial, model))
    return trial


def describe_model(model: FittedModel) -> Summary:
    facts = model.facts()
    if model.task == "cluster":
        parts = [f"K = {facts['n_clusters']}"]
    else:
        parts = [f"k = {facts['n_neighbors']}" if "n_neighbors" in facts else "a prototype a class"]
    parts.append(f"{facts['metric']} distance")
    if "max_distance" in facts:
        parts.append(f"answers within {number(facts['max_distance'])}")
    if "kept" in facts:
        kept, rows = facts["kept"], len(model.lines)
        parts.append(f"{kept:,} of {rows:,} rows kept ({percent(kept / rows)})")
    summary = Summary(blocks=[f"Model: {', '.join(parts)}"])
    if isinstance(getattr(model.settings, "feature_weights", None), str):
        summary.extend(_feature_weights(model))
    return summary


def _cross_validate(trainer: Trainer, examples: Examples, folds: list[Fold]) -> Array:
    """For each row, the prediction of a model that has learnt nothing from it."""
    try:
        parts = [
            trainer.fit(train, in_fold=True)[0].predict(test.X)
            for train, test in each_fold(examples, folds, trainer.verbose)
        ]
    except InputError as error:
        raise InputError("in a fold of the cross-validation: ", error.message, see("cv")) from error
    tested = np.concatenate([test for _, test in folds])
    return np.concatenate(parts)[np.argsort(tested)]


def _every_row(model: FittedModel, examples: Examples, trial: Trial | None, verbose: bool) -> Rows:
    """Cross-validated predictions where there are any, and the model's for the other rows."""
    table = examples.table
    tested = examples.rows if trial else examples.rows[:0]
    parts, others = [trial.predicted] if trial else [], np.setdiff1d(np.arange(len(table)), tested)
    if len(others):
        parts.append(model.predict(examples.schema.features(table)[others], verbose))
    order = np.argsort(np.concatenate([tested, others]))
    return Rows(table, {"prediction": np.concatenate(parts)[order]})


def _feature_weights(model: FittedModel) -> Summary:
    learner = model.estimator if model.kept is None else model.estimator.selectors_[-1]
    weights, vectorizer = learner.feature_weights_, model.encoding.vectorizer
    if vectorizer is not None:  # a category's weight is the mean of its values'
        sources, width = vectorizer.sources, len(vectorizer.scales)
        weights = np.bincount(sources, weights, width) / np.bincount(sources, None, width).clip(1)
    names, heaviest = model.schema.names, np.argsort(-weights, kind="stable")[:_WEIGHTS_LISTED]
    rows = [[names[at], f"{weights[at]:.3f}"] for at in heaviest]
    grid = Grid("Heaviest features", ["feature", "weight"], rows)
    return Summary({"feature_weights": weights}, [grid])
