"""Calling `evaluate` for a command, and writing the files that its options ask for."""

from dataclasses import replace
from typing import Any

from vecinos.cli import console
from vecinos.cli.console import Result
from vecinos.cli.options import Printing, Reading
from vecinos.cli.outputs import check_outputs, check_room, save
from vecinos.runtime.errors import InputError
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.evaluation.folds import USUAL_FOLDS
from vecinos.workflow.evaluation.result import Evaluation
from vecinos.workflow.model.table_model import TableModel


def learn(model: TableModel, args: Any, train: str, new: str | None = None) -> Result:
    """Fit a model on TRAIN, and test it on NEW or by cross-validation."""
    folds, new_sheet = getattr(args, "folds", 0), getattr(args, "new_sheet", None)
    new = train if new is None and new_sheet is not None else new
    if new is not None and folds:
        raise InputError("--folds is for testing on TRAIN alone, so it does not go with NEW")
    request = extras(args)
    request.update(cv=USUAL_FOLDS if folds is None else folds)
    request.update(importance=getattr(args, "importance", False))
    request.update(random_state=args.seed, plot=args.output.plot)
    if getattr(args, "scheduler", None) is not None:
        from vecinos.cli.scheduler import learn_on_dask

        return learn_on_dask(model, args, train, new, request)
    check_outputs(args.output, [train, new])
    reading: Reading = args.reading
    table = reading.table(train)
    test = None if new is None else replace(reading, sheet=new_sheet or reading.sheet).table(new)
    check_room(args.output.table, table if test is None else test)
    evaluation = evaluate(model, table, test=test, **request)
    return deliver(evaluation, args.output, all=destination(evaluation, args, new))


def extras(args: Any) -> dict[str, Any]:
    return {name: getattr(args, name, False) for name in ("explain", "probabilities", "ranges")}


def destination(evaluation: Evaluation, args: Any, new: str | None) -> str | None:
    """With no score for NEW, or with columns that were asked for, the table is the result."""
    facts = evaluation._outcome.summary.facts
    path: str | None = args.output.table
    if path is not None or new is None or (args.output.json and "predictions" in facts):
        return path
    if "scored" in facts and not any(extras(args).values()):
        return None
    if args.output.json:
        raise InputError("--json cannot hold a folder's predictions; write them with -o")
    return "-"


def deliver(evaluation: Evaluation, output: Printing, **tables: str | None) -> Result:
    """`tables` says where each kind of rows goes, if anywhere."""
    save(evaluation.model, getattr(output, "save", None))
    refusals = []  # which must not cost the other files
    for rows, path in tables.items():
        try:
            if path is not None:
                evaluation.write(path, rows)
        except InputError as error:
            refusals += ["; ", error.message]
    if (path := getattr(output, "report", None)) is not None:
        evaluation.notes = [type(n)(console.spelt(n.shared())) for n in evaluation.notes]
        evaluation.to_html(path)
    if (path := getattr(output, "figures", None)) is not None:
        evaluation.write_figures(path)
    if refusals:
        raise InputError(*refusals[1:])
    summary = evaluation._outcome.summary
    return Result(summary.facts, summary.blocks, aside="-" in tables.values())
