"""Evaluating a classifier, a regressor or a selection: on new rows, or by cross-validation."""

from functools import partial
from typing import Any

import numpy as np

from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable
from vecinos.tables.values.spellings import as_in_training
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import count, quote
from vecinos.workflow.evaluation.candidates import errors_by_k
from vecinos.workflow.evaluation.folds import (
    USUAL_FOLDS,
    Fold,
    describe_folds,
    each_fold,
    first_folds,
    make_folds,
    tested_by,
)
from vecinos.workflow.evaluation.importance import column_importance
from vecinos.workflow.evaluation.intervals import predict_ranges
from vecinos.workflow.evaluation.result import Outcome, Request, Rows, source_of
from vecinos.workflow.evaluation.scores import Trial, join, score
from vecinos.workflow.evaluation.summary import Grid, Summary, number, percent
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.predictions import (
    NewRows,
    against_training,
    check_extras,
    predict_columns,
    read_new,
)
from vecinos.workflow.model.trainer import Trainer
from vecinos.workflow.model.training_data import Examples, as_array
from vecinos.workflow.tasks import figures
from vecinos.workflow.tasks.selected_rows import Selection

_WEIGHTS_LISTED = 15
_STAND_IN_ROWS = 2000  # enough to know an accuracy to about a point
_CHEAP_CHOICE = 1_000_000  # cells compared; past it, choosing k in each fold slows a prediction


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
    has_folds = request.importance or (request.cv and (new is None or new.truth is None))
    uses_groups = has_folds or trainer.chooses or trainer.task == "regress"  # for its ranges
    if examples.groups is not None and not uses_groups:
        note(Argument("group"), " has no effect but to leave its column out: there are no folds")
    if not has_folds and (request.seed or trainer.seed) and not trainer.is_random(examples):
        note(Argument("random_state"), " has no effect: nothing here is random")

    model, choice = trainer.fit(examples)
    summary, trial = Summary({"rows": len(examples)} | model.facts()), None
    verb = "Classifying" if examples.has_classes else "Predicting"
    title = "Selecting rows" if trainer.only_selects else f"{verb} {quote(model.schema.target)}"
    outcome = Outcome(title, source_of(examples.table), summary, model)
    if folds:
        trial = _cross_validate(trainer, examples, model, folds, request)
        summary.facts["folds"] = len(folds)
        summary.extend(score(trial, model))
    outcome.rows["all"] = partial(_every_row, model, examples, trial, folds, request, trainer)
    if new is not None:
        trial = answer(outcome, model, new, request, trainer.verbose)
        if trial is None and request.cv:
            trial = _stand_in(summary, trainer, examples, model, request)
    if trainer.methods:
        selection = Selection(examples, trainer.methods, model.estimator)
        outcome.rows |= {"kept": selection.kept_rows, "dropped": selection.dropped_rows}
    summary.extend(selection.summary() if trainer.only_selects else describe_model(model))
    summary.extend(errors_by_k(choice, trainer))
    importance = partial(_importance, trainer, examples, model, folds, request.seed)
    if request.importance:
        summary.extend(importance())
    elif trial is not None and len(examples.schema.names) > 1:
        outcome.appendix = importance
    drawn = choice, trial, axes, new if request.explain else None
    outcome.draw = partial(figures.supervised, examples, trainer, model, *drawn)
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
    new, shares = against_training(new, model), None
    columns: dict[str, Any] = {}
    if new.truth is not None and model.rare_class is not None:
        columns["prediction"], shares = model.predict_ranked(new.X, model.rare_class, verbose)
    if not columns or request.explain or request.probabilities:
        columns = predict_columns(model, new, request.explain, request.probabilities, verbose)
    ranges = predict_ranges(model, new.X) if request.ranges else {}
    outcome.rows["all"] = partial(Rows, new.table, columns | ranges)
    (_, predicted), *others = (columns | ranges).items()
    outcome.summary.facts["predictions"] = predicted
    outcome.summary.facts |= {"columns": dict(others)} if others else {}
    if (truth := new.truth) is None:
        if model.task == "regress" and not request.ranges:
            note(Argument("ranges", True), " adds a likely range for each true value")
        return None
    if model.task == "classify":
        truth = as_in_training(truth, str(model.schema.target), model.class_sizes)
    how, unit = f"in {new.table.source}", _unit(model, new.table)
    trial = Trial(as_array(truth), predicted, how, None, shares, **ranges, unit=unit)
    trial = trial.take(truth.is_not_null().to_numpy())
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


def _cross_validate(
    trainer: Trainer, examples: Examples, model: FittedModel, folds: list[Fold], request: Request
) -> Trial:
    """For each row that the folds test, the answer of a model that has learnt nothing from it."""
    how, unit, parts = f"by {describe_folds(folds, examples)}", _unit(model, examples.table), []
    try:
        for train, test in each_fold(examples, folds, trainer.verbose):
            fitted = trainer.fit(train, in_fold=True)[0]
            predicted, shares = fitted.predict_ranked(test.X, model.rare_class)
            ranges = predict_ranges(fitted, test.X) if request.ranges else {}
            parts.append(Trial(test.y, predicted, how, None, shares, **ranges, unit=unit))
    except InputError as error:
        raise InputError("in a fold of the cross-validation: ", error.message, see("cv")) from error
    return join(parts).take(np.argsort(tested_by(folds), kind="stable"))


def _stand_in(
    summary: Summary, trainer: Trainer, examples: Examples, model: FittedModel, request: Request
) -> Trial | None:
    """Score on the training rows where the new ones have no labels, if that can be done.

    The facts go under a key of their own, since those at the top are about the new rows.
    """
    keeps_k = trainer.chooses and len(examples) ** 2 * examples.X.width > _CHEAP_CHOICE
    trainer = trainer.with_k_of(model) if keeps_k else trainer
    try:
        folds = make_folds(examples, request.cv, request.seed)
        some = first_folds(folds, _STAND_IN_ROWS)
        trial = _cross_validate(trainer, examples, model, some, request)
    except InputError as error:
        note("the model is not scored: ", error.message)
        return None
    part = f"{count(len(some), 'fold')} of " if len(some) < len(folds) else ""
    how = f"by {part}{describe_folds(folds, examples)} of {examples.table.source}"
    how += ", with the k that was chosen on all its rows" * keeps_k
    scores = score(trial := trial._replace(how=how), model)
    summary.extend(
        Summary({"cross_validation": {"folds": len(some)} | scores.facts}, scores.blocks)
    )
    return trial


def _importance(
    trainer: Trainer, examples: Examples, model: FittedModel, folds: list[Fold], seed: int
) -> Summary:
    try:
        folds = folds or make_folds(examples, USUAL_FOLDS, seed)
        return column_importance(trainer, examples, model, folds)
    except InputError as error:
        note("the columns are not ranked by importance: ", error.message)
        return Summary()


def _unit(model: FittedModel, table: RawTable) -> str:
    name = model.schema.find_target(table) if model.task == "regress" else None
    shown = (
        "" if name is None else table.column(name, ColumnType("number", unit=None)).type.unit or ""
    )
    learnt = model.schema.target_unit
    # Percentages are scored as fractions by a model that learnt fractions.
    return "" if (learnt, shown) == ("", "%") else learnt or shown


def _every_row(
    model: FittedModel,
    examples: Examples,
    trial: Trial | None,
    folds: list[Fold],
    request: Request,
    trainer: Trainer,
) -> Rows:
    """Cross-validated answers where there are any, and the model's for the other rows."""
    table = examples.table
    parts: list[dict[str, Any]] = []
    tested, first = np.unique(examples.rows[np.sort(tested_by(folds))], return_index=True)
    if trial:
        trial = trial.take(first)
        parts.append({"prediction": trial.predicted, "low": trial.low, "high": trial.high})
    if untested := len(examples) - len(tested):
        learnt = f"the model has learnt from {count(untested, 'row')} that no fold tests"
        note(f"{learnt}, so their predictions are no test")
    if len(others := np.setdiff1d(np.arange(len(table)), tested)):
        X = examples.schema.features(table)[others]
        ranges = predict_ranges(model, X) if request.ranges else {}
        parts.append({"prediction": model.predict(X, trainer.verbose), **ranges})
    order = np.argsort(np.concatenate([tested, others]))
    names = ["prediction", *["low", "high"] * request.ranges]
    return Rows(table, {name: np.concatenate([p[name] for p in parts])[order] for name in names})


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
