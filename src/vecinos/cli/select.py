"""`vecinos select`"""

from vecinos.cli.commands import Select
from vecinos.cli.console import Result
from vecinos.cli.keywords import model_keywords
from vecinos.cli.outputs import check_outputs, deliver
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.model.table_model import TableModel


def run(args: Select) -> Result:
    check_outputs(args.output, [args.file], args.dropped)
    keywords = model_keywords(args, args.wording, args.distance, args.selection)
    model = TableModel(args.method or None, task="select", n_neighbors=args.k, **keywords)
    evaluation = evaluate(model, args.reading.table(args.file), cv=0, plot=args.output.plot)
    return deliver(evaluation, args.output, kept=args.output.table, dropped=args.dropped)
