"""Predicting a number."""

import numpy as np
import polars as pl

from vecinos.neighbors.learned.estimators import LearnedNeighborsRegressor
from vecinos.neighbors.regressor import KNeighborsRegressor
from vecinos.runtime.arrays import Array
from vecinos.tables.raw_table import RawTable
from vecinos.tables.values.types import ColumnType
from vecinos.workflow.evaluation.assessment import Assessment
from vecinos.workflow.evaluation.result import Evaluation, Request
from vecinos.workflow.evaluation.scores import Trial, r_squared, score_numbers
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.training_data import TrainingData, labeled
from vecinos.workflow.tasks.figures import draw_predictions
from vecinos.workflow.tasks.supervised import Supervised


class Regress(Supervised):
    name = "regress"
    estimator_type = "regressor"
    estimators = KNeighborsRegressor, LearnedNeighborsRegressor
    learned_estimator = LearnedNeighborsRegressor
    verb = "Predicting"
    error_name = "mean squared error"
    score = staticmethod(score_numbers)
    draw_trial = staticmethod(draw_predictions)

    def _training_data(self, table: RawTable) -> TrainingData:
        return labeled(table, self.spec.options, numeric=True)

    def evaluate(self, request: Request) -> tuple[Evaluation, FittedModel]:
        return Assessment(self, request).run()

    @staticmethod
    def read_truth(table: RawTable, model: FittedModel, target: str) -> pl.Series:
        return model.schema.target_numbers(table, target)

    @staticmethod
    def measure(model: FittedModel, trials: list[Trial]) -> tuple[str, Array]:
        return "R²", np.array([*map(r_squared, trials)])

    @staticmethod
    def unit(model: FittedModel, table: RawTable) -> str:
        name, learnt = model.schema.find_target(table), model.schema.target_unit
        shown = name and table.column(name, ColumnType("number", unit=None)).type.unit
        # Percentages are scored as fractions by a model that learnt fractions.
        return "" if (learnt, shown) == ("", "%") else learnt or shown or ""
