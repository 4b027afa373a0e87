"""What every task does: from a specification and a table to a model, and from that to answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from vecinos.encoding.arguments import as_list
from vecinos.encoding.containers import take_rows
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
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
from vecinos.workflow.model.encoding import Encoding
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.predictions import NewRows, against_training, read_new
from vecinos.workflow.model.selector_names import Method
from vecinos.workflow.model.specification import Specification
from vecinos.workflow.model.training_data import TrainingData


class EncodedData(NamedTuple):
    """Some training rows as an estimator takes them."""

    data: TrainingData
    X: Any
    encoding: Encoding
    distance: dict[str, Any]  # the estimator's arguments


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
    estimators: ClassVar[tuple[type, ...]]  # those that ask for this task; the first is its own
    count_name: ClassVar[str]  # the parameter that `candidates` are for

    def __init__(self, spec: Specification, table: RawTable) -> None:
        self.spec = spec
        if spec.options.text is not None:
            self._check_for_text()
        elif spec.options.text_model is not None:
            needs = " embeds a column of documents, so it needs "
            raise InputError(Argument("text_model"), needs, Argument("text", ...))
        self.data = self._training_data(table)
        self.kind = self._estimator_class()
        self.methods = self._selection_methods()
        if unsuitable := self._unsuitable():
            self._refuse(unsuitable[0])
        self.distance = self._choose_distance()
        parameters = dict(spec.parameters)
        if "random_state" in signature(self.kind).parameters:
            parameters.setdefault("random_state", spec.seed)
        self.candidates = self._complete(parameters)
        self.estimator = self.kind(**parameters)

    @abstractmethod
    def _training_data(self, table: RawTable) -> TrainingData: ...

    @abstractmethod
    def _complete(self, parameters: dict[str, Any]) -> list[int] | None:
        """Check and complete the estimator's parameters, and return the `candidates`."""

    @abstractmethod
    def _sample_size(self) -> int:
        """The most rows on which to choose among the `candidates`."""

    @abstractmethod
    def _choose(self, estimator: Any, encoded: EncodedData) -> Any:
        """The result of choosing among the `candidates`."""

    @abstractmethod
    def _announce(self, choice: Any) -> None:
        """Say what was chosen, and how."""

    @abstractmethod
    def _errors_by_k(self, choice: Any) -> Summary:
        """What each of the candidates scored."""

    @abstractmethod
    def _learn(self, estimator: Any, encoded: EncodedData, in_fold: bool) -> FittedModel:
        """Fit an estimator that is ready for it."""

    @abstractmethod
    def evaluate(self, request: Request) -> tuple[Evaluation, FittedModel]:
        """Fit on all the rows, and test or describe the model."""

    @classmethod
    @abstractmethod
    def columns(cls, model: FittedModel, X: Any, request: Request) -> dict[str, Array]:
        """The answers for a batch of encoded rows: the predictions first, then any others."""

    @staticmethod
    @abstractmethod
    def describe(model: FittedModel) -> Summary: ...

    @classmethod
    def takes(cls, estimator: Any) -> bool:
        return isinstance(estimator, cls.estimators)

    def _estimator_class(self) -> type:
        return self.spec.kind or self.estimators[0]

    def _check_for_text(self) -> None:
        spec = self.spec
        is_cosine = spec.options.metric == TEXT_METRIC
        refuse_for_text(spec.given - {"metric"} if is_cosine else spec.given, spec.options.text)
        for name in sorted(spec.given & {"ignore", "scale"}):
            note(Argument(name), " has no effect on a column of documents")

    def _choose_distance(self) -> TableDistance:
        if self.spec.options.text is None:
            return choose_distance(self.data, self.spec.options)
        return text_distance(self.data, self.spec.options.text_model, self.spec.verbose)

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
        encoded = self.encode(self.data)
        estimator, choice = self.configure(encoded)
        return replace(self._learn(estimator, encoded, in_fold=False), extents=extents), choice

    def fit_fold(self, data: TrainingData) -> FittedModel:
        """The model of some of the rows, with nothing said about it."""
        self.check_size(len(data))
        encoded = self.encode(data)
        estimator, _ = self.configure(encoded, silent=True)
        return self._learn(estimator, encoded, in_fold=True)

    def encode(self, data: TrainingData) -> EncodedData:
        encoding, distance = self.distance.fit(data)
        return EncodedData(data, encoding.apply(data.X), encoding, distance)

    def configure(self, encoded: EncodedData, silent: bool = False) -> tuple[Any, Any]:
        """An estimator that is ready to learn from such rows, and any choice that was made."""
        estimator = clone(self.estimator).set_params(**encoded.distance)
        if self.candidates is None:
            return estimator, None
        choice = self._choose(estimator, encoded) if self.chooses else None
        if choice and not silent:
            self._announce(choice)
        best = choice.best if choice else self.candidates[0]
        return estimator.set_params(**{self.count_name: best}), choice

    def _needs_sample(self, data: TrainingData) -> bool:
        return len(data) > self._sample_size() and not self.distance.kind.is_pairwise

    def _sample(self, data: TrainingData, X: Any) -> tuple[TrainingData, Any]:
        """The rows on which to choose among the `candidates`."""
        if not self._needs_sample(data):
            return data, X
        rows = data.sample(self._sample_size(), self.spec.seed)
        return data.take(rows), take_rows(X, rows)

    def _describe_choice(self, choice: Any, how: str) -> str:
        tried = [*map(int, choice.candidates)]
        is_range = len(tried) > 2 and tried[-1] - tried[0] == len(tried) - 1
        listed = f"{tried[0]} to {tried[-1]}" if is_range else ", ".join(map(str, tried))
        if self._needs_sample(self.data):
            how += f" on a sample of {self._sample_size():,} rows"
        return f"{choice.best} is the best of {listed} by {how}"

    @classmethod
    def predict(cls, model: FittedModel, new: NewRows, request: Request) -> dict[str, Array]:
        """The `columns` of all the new rows."""
        parts = [cls.columns(model, X, request) for X in model.batches(new.X, request.verbose)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @classmethod
    def answer(
        cls, evaluation: Evaluation, model: FittedModel, new: NewRows, request: Request
    ) -> Trial | None:
        """Add the answers for new rows to an evaluation, and any scores."""
        columns = cls.predict(model, against_training(new, model), request)
        evaluation._add_answers(new.table, columns)
        return None

    @classmethod
    def apply(cls, model: FittedModel, request: Request) -> Evaluation:
        """Answer `request.test` with a model that is already fitted."""
        request.check(model.voter)
        new = read_new(request.test, model.schema)
        summary = Summary({"rows": len(new.table)} | model.facts())
        evaluation = Evaluation("Predicting", source_of(new.table), summary)
        cls.answer(evaluation, model, new, request)
        return evaluation


def checked_counts(counts: Any, argument: str) -> list[int]:
    listed = as_list(counts)
    if not listed or not all(isinstance(n, Integral) and int(n) >= 1 for n in listed):
        takes = f" takes a whole number from 1, or several to choose from, not {counts!r}"
        raise InputError(Argument(argument), takes)
    return sorted({*map(int, listed)})


def table_by_k(
    title: str, header: list[str], ks: Ints, scores: dict[str, Floats], say: Callable[[float], str]
) -> Summary:
    rows = [*zip(map(int, ks), *scores.values(), strict=True)]
    cells = [[str(k), *map(say, its)] for k, *its in rows]
    facts = [dict(zip(["k", *scores], row, strict=True)) for row in rows]
    return Summary({"by_k": facts}, [Grid(title, header, cells, labels=0)])
