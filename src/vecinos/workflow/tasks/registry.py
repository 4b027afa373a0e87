"""The tasks by name, and which of them a model's arguments ask for."""

from inspect import signature
from typing import Any

from sklearn.utils import get_tags

from vecinos.neighbors.regressor import KNeighborsRegressor
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.tables.raw_table import RawTable
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import TableOptions
from vecinos.workflow.model.specification import Specification, specify
from vecinos.workflow.model.training_data import has_measurements, one_of
from vecinos.workflow.tasks.base import Task
from vecinos.workflow.tasks.classify import Classify
from vecinos.workflow.tasks.cluster import Cluster
from vecinos.workflow.tasks.regress import Regress
from vecinos.workflow.tasks.select import Select

_ALL: list[type[Task]] = [Classify, Regress, Select, Cluster]
TASKS = {task.name: task for task in _ALL}

_FOR_NUMBERS_TOO = {*signature(KNeighborsRegressor).parameters}


def _task_of(estimator: Any) -> type[Task]:
    for task in TASKS.values():
        if task.takes(estimator):
            return task
    raise InputError(
        Argument("estimator"),
        " must be one of vecinos' classifiers or selectors, its regressors or its "
        f"KMeans, not {estimator!r}",
    )


def task_of_fitted(model: FittedModel) -> type[Task]:
    """Once it is fitted, a selection is a classifier like any other."""
    kind = get_tags(model.estimator).estimator_type
    return next(task for task in TASKS.values() if task.estimator_type == kind)


def task_asked(model: TableOptions) -> type[Task] | None:
    """The task that a model's `task` and `estimator` ask for, unless both leave it open."""
    named = None if model.task is None else TASKS[one_of(model.task, "task", TASKS)]
    if model.estimator is None:
        return named
    own = _task_of(model.estimator)
    if named not in (None, own):
        clash = f" does not go with an estimator that would {own.name}"
        raise InputError(Argument("task", model.task), clash)
    return own


def task_for(model: TableOptions, table: RawTable, seed: int = 0, **changes: Any) -> Task:
    """The task of a model on a table. The other arguments are those of `specify`."""
    task, spec = task_asked(model), specify(model, seed, **changes)
    if task is None and not _needs_classes(spec) and has_measurements(table, spec.options):
        measured = "the target holds measurements, so the model predicts a number ("
        note(measured, Argument("task", "classify"), " takes them for classes)")
        task = Regress
    return (task or Classify)(spec, table)


def _needs_classes(spec: Specification) -> bool:
    votes = spec.parameters.keys() - _FOR_NUMBERS_TOO
    return bool(votes or spec.selectors or spec.error_rates or spec.options.blank_label)
