"""`vecinos classify --scheduler`"""

from dataclasses import replace
from pathlib import Path

import numpy as np

import vecinos.distributed
from vecinos.cli import answers, console, supervised, values
from vecinos.cli.commands import Classify
from vecinos.cli.console import Result
from vecinos.cli.examples import as_array, labelled
from vecinos.cli.model import Model
from vecinos.cli.recipe import classifying
from vecinos.cli.scheduler.connection import connected, refuse
from vecinos.cli.scheduler.folders import (
    check_fits_on_the_client,
    check_table_output,
    files_among,
    open_folder,
    write_rows,
)
from vecinos.cli.scheduler.tallies import score, take_census, tally
from vecinos.cli.scheduler.vectors import encoded, is_labelled, numeric, sample_rows, scaled_by_all
from vecinos.distributed.parquet import ParquetFolder
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable


def run(args: Classify) -> Result:
    refuse(
        {
            "--text": args.wording.text,
            "--model": args.wording.model,
            "--select": args.select,
            "--protect": args.selection.protect,
            "--group": args.columns.group,
            "--sample-weight": args.neighbours.sample_weight,
            "--rule minimum_distance": args.vote.rule == "minimum_distance",
            "--false-accept-rate": args.rejection.false_accept_rate is not None,
            "--folds": args.folds,
            "--explain": args.explain,
            "--save": args.output.save,
            "--report": args.output.report,
        }
    )
    train = open_folder(args.train, args.reading)
    new = open_folder(args.new, args.reading) if args.new and Path(args.new).is_dir() else None
    supervised.check_arguments(replace(args, output=files_among(args.output)))
    check_table_output(args.output, [train, new] if new else [train], new if args.new else train)

    with connected(args.scheduler):
        model = _fit_classifier(args, train)
        result = Result({"rows": sum(model.class_sizes.values())} | model.facts())
        if args.new is not None and new is None:
            rows = answers.read_new(args.new, args.reading, model.schema, "classify")
            answered, _ = answers.answer(model, rows, args)
        elif new is not None:
            answered = _answer_new(model, new, args)
        else:
            answered = _answer_own(model, train, args)
    result.extend(answered)
    result.blocks.append(
        f"Model: k = {model.estimator.n_neighbors_}, {model.estimator.metric} distance"
    )
    return replace(result, aside=answered.aside)


def _fit_classifier(args: Classify, train: ParquetFolder) -> Model:
    target = train.take(np.arange(1)).find(args.columns.target or len(train.names))
    rows = sample_rows(train, args.seed)
    census = take_census(train, target)
    # A row of each class, so that the options may name those too rare to be drawn.
    table = train.take(np.union1d(rows, census["first"].to_numpy().astype(np.int64)))
    sample = numeric(labelled(table, args.columns))
    recipe = classifying(args, sample)
    trial, choice = recipe.fit(sample)
    if choice is not None:
        among = values.spelt([*map(int, choice.candidates)])
        console.note(f"k = {choice.best} is the best of {among} by leave-one-out")

    counts = dict(census.select("label", "rows").iter_rows())
    sizes = {label: counts[label] for label in sample.class_sizes}
    # A row with no label is given any, and no weight. It is then predicted, but never a neighbour.
    labels = np.array([*sizes])
    parts = train.each_piece(_labels, [target], target=target, classes=labels)
    y, weights = train.array(parts, labels.dtype), None
    if sum(sizes.values()) < len(train):
        weights = train.array(train.each_piece(is_labelled, [target], target=target), bool)
    encoding = scaled_by_all(trial.encoding, recipe.space, sample, train)
    estimator = vecinos.distributed.KNeighborsClassifier(**trial.estimator.get_params())
    estimator.fit(encoded(train, sample.schema, encoding), y, weights)
    return Model(sample.schema, encoding, estimator, class_sizes=sizes)


def _labels(table: RawTable, target: str, classes: Array) -> Array:
    return as_array(table.labels(target).fill_null(str(classes[0]))).astype(classes.dtype)


def _answer_own(model: Model, train: ParquetFolder, args: Classify) -> Result:
    result, destination = Result(), args.output.table
    if args.folds == 0 and destination is None:
        return result
    predicted = model.estimator.predict(None).persist()
    if args.folds != 0:
        result = score(model, tally(train, model.schema.target, predicted), "by leave-one-out")
    if destination is not None:
        write_rows(train, destination, {"prediction": predicted})
    return replace(result, aside=destination == "-")


def _answer_new(model: Model, new: ParquetFolder, args: Classify) -> Result:
    X, destination = encoded(new, model.schema, model.encoding), args.output.table
    target = new.take(np.arange(1)).match(str(model.schema.target))
    if target is not None and take_census(new, target).is_empty():
        target = None
    if destination is None and (target is None or args.probabilities):
        if args.output.json:
            raise InputError("--json cannot hold a folder's predictions; write them with -o")
        check_fits_on_the_client(new)
        destination = "-"
    added = {"prediction": model.estimator.predict(X).persist()}
    result = Result()
    if target is not None:
        result = score(model, tally(new, target, added["prediction"]), f"in {args.new!r}")
    if args.probabilities:
        shares = model.estimator.predict_proba(X)
        for at, label in enumerate(model.estimator.classes_):
            added[f"probability_{label}"] = shares[:, at]
    if destination is not None:
        write_rows(new, destination, added)
    return replace(result, aside=destination == "-")
