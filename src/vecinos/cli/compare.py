"""`vecinos compare`"""

from vecinos.cli.commands import Compare
from vecinos.cli.console import Result
from vecinos.cli.keywords import model_keywords
from vecinos.cli.outputs import check_outputs, deliver
from vecinos.workflow.evaluation.folds import USUAL_FOLDS
from vecinos.workflow.model.table_model import TableModel


def run(args: Compare) -> Result:
    check_outputs(args.output, [args.file])
    model = TableModel(n_neighbors=args.k, **model_keywords(args, args.distance, args.selection))
    table, cv = args.reading.table(args.file), USUAL_FOLDS if args.folds is None else args.folds
    methods = args.method if any(args.method or ()) else None
    return deliver(model.compare(table, methods, cv=cv), args.output)
