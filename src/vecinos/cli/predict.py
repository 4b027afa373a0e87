"""`vecinos predict`"""

from vecinos.cli import console
from vecinos.cli.commands import Predict
from vecinos.cli.console import Result
from vecinos.cli.outputs import check_outputs, check_room, deliver, destination, extras
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.model.table_model import TableModel


def run(args: Predict) -> Result:
    check_outputs(args.output, [args.model, args.new])
    model = TableModel.load(args.model).set_params(verbose=console.shows_progress())
    check_room(args.output.table, test := args.reading.table(args.new))
    evaluation = evaluate(model, None, test=test, **extras(args))
    return deliver(evaluation, args.output, all=destination(evaluation, args, args.new))
