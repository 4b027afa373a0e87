"""Calling `evaluate` for a command."""

from dataclasses import replace
from typing import Any

from vecinos.cli.console import Result
from vecinos.cli.options import Reading
from vecinos.cli.outputs import check_outputs, check_room, deliver, destination, extras
from vecinos.runtime.errors import InputError
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.evaluation.folds import USUAL_FOLDS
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
