"""`vecinos classify`"""

from vecinos.cli.commands import Classify
from vecinos.cli.console import Result
from vecinos.cli.evaluations import learn
from vecinos.cli.keywords import model_keywords
from vecinos.workflow.model.table_model import TableModel


def run(args: Classify) -> Result:
    groups = args.wording, args.distance, args.neighbours, args.vote, args.rejection, args.selection
    model = TableModel(task="classify", select=args.select, **model_keywords(args, *groups))
    return learn(model, args, args.train, args.new)
