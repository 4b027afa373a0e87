"""The commands that work on a table, and give an `Evaluation` of it."""

from pathlib import Path
from typing import Any

import vecinos
from vecinos.cli import commands, console, values
from vecinos.cli.options import Working, keywords
from vecinos.cli.outputs import check_outputs, deliver, destination
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import refuse_overwriting
from vecinos.tables.table import check_room
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.evaluation.result import Evaluation
from vecinos.workflow.model.table_model import TableModel


def classify(args: commands.ClassifyArgs) -> Evaluation:
    return _learn(_model(args, task="classify"), args)


def regress(args: commands.RegressArgs) -> Evaluation:
    return _learn(_model(args, task="regress"), args)


def cluster(args: commands.ClusterArgs) -> Evaluation:
    return _learn(_model(args, task="cluster", init=_start(args)), args)


def select(args: commands.SelectArgs) -> Evaluation:
    check_outputs(args, args.file)
    model, table = _model(args, task="select"), args.read(args.file)
    evaluation = evaluate(model, table, cv=0, plot=args.plot, worked=_is_worked(args))
    return deliver(evaluation, args, kept=args.output, dropped=args.dropped)


def compare(args: commands.CompareArgs) -> Evaluation:
    check_outputs(args, args.file)
    model, methods = _model(args), args.methods if any(args.methods or ()) else None
    comparison = model.compare(args.read(args.file), methods, **keywords(args, model.compare))
    return deliver(comparison, args)


def predict(args: commands.PredictArgs) -> Evaluation:
    check_outputs(args, args.file, args.test)
    model = TableModel.load(args.file).set_params(verbose=console.shows_progress())
    check_room(args.output, test := args.read(args.test))
    request: Any = keywords(args, evaluate) | {"test": test}
    evaluation = evaluate(model, None, **request)
    return deliver(evaluation, args, all=destination(evaluation, args, args.test))


def audit(args: commands.AuditArgs) -> Evaluation:
    check_outputs(args, args.file, args.against)
    against = None if args.against is None else args.read(args.against)
    options = keywords(args, vecinos.audit) | {"against": against}
    found = vecinos.audit(args.read(args.file), **options, verbose=console.shows_progress())
    return deliver(found, args, all=args.output)


def fill(args: commands.FillArgs) -> Evaluation:
    check_outputs(args, args.file)
    check_room(args.output, table := args.read(args.file))
    filled = vecinos.fill(table, **keywords(args, vecinos.fill), verbose=console.shows_progress())
    if args.output is None:
        console.note("the filled table is written only with -o")
    return deliver(filled, args, all=args.output)


def _model(args: Any, **decided: Any) -> TableModel:
    return TableModel(**keywords(args, TableModel) | decided, verbose=console.shows_progress())


def _is_worked(args: Working) -> bool:
    return args.worked or args.workbook is not None


def _learn(model: TableModel, args: Any) -> Evaluation:
    """Fit a model on TRAIN, and test it on NEW or by cross-validation."""
    request, new_sheet = keywords(args, evaluate), getattr(args, "new_sheet", None)
    request["worked"] = _is_worked(args)
    new = request.pop("test", None if new_sheet is None else args.file)
    if new is not None and args.cv:
        raise InputError("--folds is for testing on TRAIN alone, so it does not go with NEW")
    if "scheduler" in request:
        from vecinos.cli.scheduler import learn_on_dask

        return learn_on_dask(model, args, new, request)
    check_outputs(args, args.file, new)
    table = args.read(args.file)
    test = None if new is None else args.read(new, sheet=new_sheet or args.sheet)
    check_room(args.output, table if test is None else test)
    evaluation = evaluate(model, table, test=test, **request)
    return deliver(evaluation, args, all=destination(evaluation, args, new))


def _start(args: commands.ClusterArgs) -> Any:
    """The centres that were typed, a method's name, or else the frame of centres in that file."""
    if args.centers and args.init is not None:
        raise InputError("--centre and --init both say how to start, so give only one of them")
    if (name := args.init) is None:
        return [values.point(text, "--centre") for text in args.centers or ()] or None
    if name.lower() in ("k-means++", "random") or not (Path(name).suffix or Path(name).exists()):
        return name.lower()
    for path in filter(None, [args.output, args.save, args.report, args.workbook]):
        refuse_overwriting(Path(path), [name])
    return args.read(name).frame
