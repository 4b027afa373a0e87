"""What every task does: from a specification and a table to a model, and from that to answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_regressor

from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.tables.options import as_list
from vecinos.tables.raw_table import RawTable
from vecinos.tables.wording import count
from vecinos.workflow.checks.drift import extents_of
from vecinos.workflow.checks.extreme_values import warn_of_extreme_values
from vecinos.workflow.checks.leaks import warn_of_leaks
from vecinos.workflow.evaluation.result import Evaluation, Request, source_of
from vecinos.workflow.evaluation.scores import Trial
from vecinos.workflow.evaluation.summary import Grid, Summary
from vecinos.workflow.model.distances import (
    TEXT_METRIC,
    TableDistance,
    choose_distance,
    refuse_for_text,
    text_distance,
)
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.predictions import NewRows, against_training, read_new
from vecinos.workflow.model.selector_names import Method
from vecinos.workflow.model.specification import Specification
from vecinos.workflow.model.training_data import TrainingData


class Task(ABC):
    """A specification, checked against a table, with all that it left open decided.

    A fit sees only the rows that it is given. Scaling, weights, k, thresholds and selection are all
    learnt there, which is what makes a cross-validation of it honest. The class methods need only
    a fitted model, which may have come from a file.

    Attributes
    ----------
    estimator
        Unfitted, and still without its distance.
    candidates : list of int or None
        The numbers of neighbours or clusters to choose from, ascending. Empty means the usual
        numbers of clusters, and None that the estimator needs no number.
    """

    name: ClassVar[str]
    estimator_type: ClassVar[str]  # as scikit-learn calls it
    count_name: ClassVar[str]  # the parameter that `candidates` are for

    def __init__(self, spec: Specification, table: RawTable) -> None:
        self.spec = spec
        if spec.columns.text is not None:
            self._check_for_text()
        elif spec.distance.text_model is not None:
            needs = " embeds a column of documents, so it needs "
            raise InputError(Argument("text_model"), needs, Argument("text", ...))
        self.data = self._training_data(table)
        self.kind = self._estimator_class(spec)
        self.methods = self._selection_methods()
        for name in self._unsuitable()[:1]:
            self._refuse(name)
        self.distance = self._choose_distance()
        parameters = dict(spec.parameters)
        if "random_state" in signature(self.kind).parameters:
            parameters.setdefault("random_state", spec.seed)
        self.candidates = self._complete(parameters)
        self.estimator = self.kind(**parameters)

    @staticmethod
    @abstractmethod
    def takes(estimator: Any) -> bool:
        """Whether this is the task of an estimator."""

    @abstractmethod
    def _estimator_class(self, spec: Specification) -> type: ...

    @abstractmethod
    def _training_data(self, table: RawTable) -> TrainingData: ...

    @abstractmethod
    def _complete(self, parameters: dict[str, Any]) -> list[int] | None:
        """Check and complete the estimator's parameters, and return the `candidates`."""

    @abstractmethod
    def _choose(self, estimator: Any, X: Any, data: TrainingData) -> Any:
        """The result of choosing among the `candidates`."""

    @abstractmethod
    def announce(self, choice: Any) -> None:
        """Say what was chosen, and how."""

    @abstractmethod
    def _errors_by_k(self, choice: Any) -> Summary:
        """What each of the candidates scored."""

    @abstractmethod
    def _fit(self, data: TrainingData, in_fold: bool) -> tuple[FittedModel, Any]: ...

    @abstractmethod
    def evaluate(self, request: Request) -> tuple[Evaluation, FittedModel]:
        """Fit on all the rows, and test or describe the model."""

    @classmethod
    @abstractmethod
    def columns(cls, model: FittedModel, X: Any, request: Request) -> dict[str, Array]:
        """The answers for a batch of encoded rows: the predictions first, then any others."""

    def _check_for_text(self) -> None:
        spec = self.spec
        is_cosine = spec.distance.metric == TEXT_METRIC
        refuse_for_text(spec.given - {"metric"} if is_cosine else spec.given, spec.columns.text)
        for name in sorted(spec.given & {"ignore", "scale"}):
            note(Argument(name), " has no effect on a column of documents")

    def _choose_distance(self) -> TableDistance:
        if self.spec.columns.text is None:
            return choose_distance(self.data, self.spec.distance)
        return text_distance(self.data, self.spec.distance.text_model, self.spec.verbose)

    def _selection_methods(self) -> list[Method]:
        if self.spec.selectors:
            raise InputError(Argument("select"), f" does not go with a {self.kind.__name__}")
        if self.spec.selecting:
            raise InputError(Argument(min(self.spec.selecting)), " needs ", Argument("select", ...))
        return []

    def _unsuitable(self) -> list[str]:
        """The options that were given, but that mean nothing to this task's estimator."""
        takes = {*signature(self.kind).parameters}
        if "max_distance" in takes:
            takes |= {*self.spec.error_rates}
        return sorted({*self.spec.parameters, *self.spec.error_rates} - takes)

    def _refuse(self, name: str) -> None:
        if name == "prototype":
            raise InputError(Argument(name), " needs ", Argument("rule", "minimum_distance"))
        raise InputError(f"a {self.kind.__name__} takes no ", Argument(name))

    @property
    def chooses(self) -> bool:
        return self.candidates is not None and len(self.candidates) != 1

    def listed_errors(self, choice: Any) -> Summary:
        """Nothing unless the user listed the candidates: the usual ones would fill the screen."""
        are_listed = np.ndim(self.spec.parameters.get(self.count_name, 0)) > 0
        return self._errors_by_k(choice) if choice is not None and are_listed else Summary()

    def among(self, candidates: list[int]) -> Self:
        """The same task, with other candidates."""
        task = copy(self)
        task.candidates = candidates
        return task

    def check_size(self, n_rows: int) -> None:
        if self.candidates and (k := self.candidates[0]) > n_rows:
            only = f"only {count(n_rows, 'row')}"
            raise InputError(f"k is {k:,}, but the model has {only} to learn from")

    def fit(self) -> tuple[FittedModel, Any]:
        """The model of all the rows, and the result of choosing among the candidates, if any."""
        self.check_size(len(self.data))
        extents = None
        if not self.distance.kind.is_pairwise:
            warn_of_extreme_values(self.data)
            warn_of_leaks(self.data.X, self.data.y, self.data.schema.target)
            extents = extents_of(self.data.X)
        model, choice = self._fit(self.data, in_fold=False)
        return replace(model, extents=extents), choice

    def fit_fold(self, data: TrainingData) -> FittedModel:
        """The model of some of the rows, with nothing said about it."""
        self.check_size(len(data))
        return self._fit(data, in_fold=True)[0]

    def configure(self, X: Any, data: TrainingData, distance: dict[str, Any]) -> tuple[Any, Any]:
        """An estimator that is ready to learn from rows like X, and any choice that was made."""
        estimator = clone(self.estimator).set_params(**distance)
        if self.candidates is None:
            return estimator, None
        choice = self._choose(estimator, X, data) if self.chooses else None
        best = choice.best if choice else self.candidates[0]
        return estimator.set_params(**{self.count_name: best}), choice

    def _samples(self, data: TrainingData, size: int) -> bool:
        return len(data) > size and not self.distance.kind.is_pairwise

    @classmethod
    def check_request(cls, estimator: Any, request: Request) -> None:
        kind = type(estimator).__name__
        if request.ranges and not is_regressor(estimator):
            raise InputError(Argument("ranges"), " needs a model that predicts a number")
        if request.explain and not hasattr(estimator, "explain"):
            lists = f" lists a vote's neighbours, and a {kind} has no vote"
            raise InputError(Argument("explain"), lists)
        if request.probabilities and not hasattr(estimator, "predict_proba"):
            needs = f" needs a classifier that has them, not a {kind}"
            raise InputError(Argument("probabilities"), needs)

    @classmethod
    def predict(
        cls, model: FittedModel, new: NewRows, request: Request, verbose: bool = False
    ) -> dict[str, Array]:
        """The `columns` of all the new rows."""
        parts = [cls.columns(model, X, request) for X in model.batches(new.X, verbose)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @classmethod
    def answer(
        cls,
        evaluation: Evaluation,
        model: FittedModel,
        new: NewRows,
        request: Request,
        verbose: bool,
    ) -> Trial | None:
        """Add the answers for new rows to an evaluation, and any scores."""
        columns = cls.predict(model, against_training(new, model), request, verbose)
        evaluation._add_answers(new.table, columns)
        return None

    @classmethod
    @abstractmethod
    def describe(cls, model: FittedModel) -> Summary: ...

    @classmethod
    def apply(cls, model: FittedModel, request: Request, verbose: bool) -> Evaluation:
        """Answer `request.test` with a model that is already fitted."""
        cls.check_request(model.voter, request)
        new = read_new(request.test, model.schema)
        summary = Summary({"rows": len(new.table)} | model.facts())
        evaluation = Evaluation("Predicting", source_of(new.table), summary)
        cls.answer(evaluation, model, new, request, verbose)
        return evaluation


def checked_counts(counts: Any, argument: str) -> list[int]:
    listed = as_list(counts)
    if not listed or not all(isinstance(n, Integral) and int(n) >= 1 for n in listed):
        takes = f" takes a whole number from 1, or several to choose from, not {counts!r}"
        raise InputError(Argument(argument), takes)
    return sorted({*map(int, listed)})


def describe_candidates(choice: Any) -> str:
    tried = [*map(int, choice.candidates)]
    if len(tried) > 2 and tried[-1] - tried[0] == len(tried) - 1:
        return f"{tried[0]} to {tried[-1]}"
    return ", ".join(map(str, tried))


def table_by_k(
    title: str, header: list[str], ks: Ints, scores: dict[str, Floats], say: Callable[[float], str]
) -> Summary:
    rows = [*zip(map(int, ks), *scores.values(), strict=True)]
    cells = [[str(k), *map(say, its)] for k, *its in rows]
    facts = [dict(zip(["k", *scores], row, strict=True)) for row in rows]
    return Summary({"by_k": facts}, [Grid(title, header, cells, labels=0)])
