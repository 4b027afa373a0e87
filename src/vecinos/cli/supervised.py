"""What `classify` and `regress` have in common, which is nearly everything."""

from typing import Any

import numpy as np

from vecinos.cli import answers, console, outputs, values
from vecinos.cli.commands import Classify, Regress
from vecinos.cli.console import Grid, Result, number, percent
from vecinos.cli.evaluation import cross_validate, describe_folds, make_folds
from vecinos.cli.examples import Examples
from vecinos.cli.model import Model
from vecinos.cli.pictures import plot_columns, report_supervised
from vecinos.cli.recipe import CHOICE_ROWS, Recipe
from vecinos.cli.scores import Trial, score
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError

_WEIGHTS_LISTED = 15


def check_arguments(args: Classify | Regress) -> None:
    outputs.check_outputs(args.output, [args.train, args.new])
    if args.new is None and (args.explain or getattr(args, "probabilities", False)):
        raise InputError("--explain and --probabilities need NEW, a table to predict")
    if args.new is not None and args.folds:
        raise InputError("--folds is for testing on TRAIN alone, so it does not go with NEW")


def learn(args: Classify | Regress, examples: Examples, recipe: Recipe) -> Result:
    """Fit the recipe, test it on NEW or by cross-validation, and write what was asked for."""
    answers.check_extras(recipe.estimator, args)
    axes = plot_columns(args.output, examples)
    new, folds = None, []
    if args.new is not None:
        task = "classify" if examples.has_classes else "regress"
        new = answers.read_new(args.new, args.reading, examples.schema, task)
        if new.truth is not None and new.table.cells.equals(examples.table.cells):
            console.warn("the score is on the rows learnt from; leave NEW out to cross-validate")
    elif args.folds != 0:
        folds = make_folds(examples, args.folds, args.seed)

    model, choice = recipe.fit(examples, show=True)
    _say_how_k_was_chosen(choice, examples)
    result, trial = Result({"rows": len(examples)} | model.facts()), None
    if folds:
        predicted = cross_validate(recipe, examples, folds)
        trial = Trial(examples.y, predicted, f"by {describe_folds(folds, examples)}")
        result.extend(Result({"folds": len(folds)}))
        result.extend(score(trial, model))

    outputs.save(model, args.output.save)
    if new is not None:
        answered, trial = answers.answer(model, new, args)
        result.extend(answered)
        result.aside = answered.aside
    elif args.output.table is not None:
        column = {"prediction": _for_every_row(model, examples, trial)}
        outputs.write(examples.table, args.output.table, column)
        result.aside = args.output.table == "-"
    result.extend(_what_was_learnt(model))
    if args.output.report is not None:
        report_supervised(args.output.report, result, examples, recipe, model, choice, trial, axes)
    return result


def _say_how_k_was_chosen(choice: Any, examples: Examples) -> None:
    if choice is not None:
        unit = "one" if examples.groups is None else "one-group"
        sample = f" on a sample of {CHOICE_ROWS:,} rows" if len(examples) > CHOICE_ROWS else ""
        among = values.spelt([*map(int, choice.candidates)])
        console.note(f"k = {choice.best} is the best of {among} by leave-{unit}-out{sample}")


def _for_every_row(model: Model, examples: Examples, trial: Trial | None) -> Array:
    """Cross-validated predictions where there are any, and the model's for the other rows."""
    table = examples.table
    predictions = np.empty(len(table), object)
    untested = np.ones(len(table), bool)
    if trial is not None:
        predictions[examples.rows], untested[examples.rows] = trial.predicted, False
    if untested.any():
        features = examples.schema.features(table).filter(untested)
        predictions[untested] = model.predict(features, show=True)
    return predictions


def _what_was_learnt(model: Model) -> Result:
    facts, rows = model.facts(), len(model.lines)
    parts = [f"k = {facts['n_neighbors']}" if "n_neighbors" in facts else "a prototype a class"]
    parts.append(f"{facts['metric']} distance")
    if "max_distance" in facts:
        parts.append(f"answers within {number(facts['max_distance'])}")
    if "kept" in facts:
        parts.append(f"{facts['kept']:,} of {rows:,} rows kept ({percent(facts['kept'] / rows)})")
    result = Result(blocks=[f"Model: {', '.join(parts)}"])
    if isinstance(model.settings.feature_weights, str):
        result.extend(_feature_weights(model))
    return result


def _feature_weights(model: Model) -> Result:
    learner = model.estimator if model.kept is None else model.estimator.selectors_[-1]
    weights, vectorizer = learner.feature_weights_, model.encoding.vectorizer
    if vectorizer is not None:  # a category's weight is the mean of its values'
        sources, width = vectorizer.sources, len(vectorizer.scales)
        weights = np.bincount(sources, weights, width) / np.bincount(sources, None, width).clip(1)
    names, heaviest = model.schema.names, np.argsort(-weights, kind="stable")[:_WEIGHTS_LISTED]
    rows = [[names[at], f"{weights[at]:.3f}"] for at in heaviest]
    return Result(
        {"feature_weights": weights}, [Grid("Heaviest features", ["feature", "weight"], rows)]
    )
