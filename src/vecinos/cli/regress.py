"""`vecinos regress`"""

from vecinos.cli.commands import Regress
from vecinos.cli.console import Result
from vecinos.cli.evaluations import learn
from vecinos.cli.keywords import model_keywords
from vecinos.neighbors.regressor import KNeighborsRegressor
from vecinos.workflow.model.table_model import TableModel


def run(args: Regress) -> Result:
    keywords = model_keywords(args, args.distance, args.neighbours)
    weights = keywords.get("weights")
    keywords.setdefault("n_neighbors", len(weights) if isinstance(weights, list) else "loo")
    return learn(TableModel(KNeighborsRegressor(), **keywords), args, args.train, args.new)
