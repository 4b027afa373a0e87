"""`vecinos regress`"""

from vecinos.cli.commands import Regress
from vecinos.cli.console import Result
from vecinos.cli.evaluations import learn
from vecinos.cli.keywords import model_keywords
from vecinos.workflow.model.table_model import TableModel


def run(args: Regress) -> Result:
    keywords = model_keywords(args, args.distance, args.neighbours)
    return learn(TableModel(task="regress", **keywords), args, args.train, args.new)
