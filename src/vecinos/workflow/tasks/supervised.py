"""What classifying and regressing share: a learned distance or a classical rule with its k."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from sklearn.base import is_regressor

import vecinos
from vecinos.neighbors.learned.estimators import LearnedNeighbors
from vecinos.neighbors.rules.registry import RULES
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, see
from vecinos.runtime.notes import note
from vecinos.tables.raw_table import RawTable
from vecinos.workflow.checks.copies import copy_groups, left_out_together, unseen_rows
from vecinos.workflow.evaluation.intervals import predict_ranges
from vecinos.workflow.evaluation.result import Evaluation, Request
from vecinos.workflow.evaluation.scores import Trial
from vecinos.workflow.evaluation.summary import Summary, number, percent
from vecinos.workflow.model.distances import LearnedDistance, TableDistance, TextDistance
from vecinos.workflow.model.explanations import describe_rule, explanations
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import DistanceOptions, given
from vecinos.workflow.model.predictions import NewRows, against_training
from vecinos.workflow.model.specification import Specification
from vecinos.workflow.model.training_data import as_array, one_of
from vecinos.workflow.tasks.base import EncodedData, Task, checked_counts, table_by_k

if TYPE_CHECKING:
    from vecinos.report.page import Page

LARGEST_K = 50
# Leave-one-out costs the square of the rows, in each fold. Beyond this many it takes a sample.
NEIGHBORS_SAMPLE = 20_000
_MOST_LEARNED_COLUMNS = 500  # more are pixels or the like, which gain little
_MOST_LEARNED_CLASSES = 100
_FOR_ANY_RULE = {"class_weight", "min_share", "reject_label", "n_jobs"}


class Supervised(Task):
    """A task with a target. An `Assessment` evaluates it."""

    count_name = "n_neighbors"
    describe = staticmethod(describe_rule)
    learned_estimator: ClassVar[type]
    verb: ClassVar[str]  # for the title
    error_name: ClassVar[str]  # of what leave-one-out measures

    @staticmethod
    @abstractmethod
    def read_truth(table: RawTable, model: FittedModel, target: str) -> pl.Series: ...

    @staticmethod
    @abstractmethod
    def score(trial: Trial, model: FittedModel) -> Summary: ...

    @staticmethod
    @abstractmethod
    def measure(model: FittedModel, trials: list[Trial]) -> tuple[str, Array]:
        """The name of the score by which columns are ranked, and its value in each trial."""

    @staticmethod
    @abstractmethod
    def draw_trial(model: FittedModel, trial: Trial, page: "Page") -> None: ...

    def __init__(self, spec: Specification, table: RawTable) -> None:
        super().__init__(spec, table)
        if self.is_learned:
            self.data = replace(self.data, copies=copy_groups(self.data))

    @property
    def is_learned(self) -> bool:
        return issubclass(self.kind, LearnedNeighbors)

    @property
    def is_random(self) -> bool:
        return (
            self.is_learned
            or getattr(self.estimator, "tie_break", None) == "random"
            or (self.chooses and self._needs_sample(self.data))
            or any(method.is_random for method in self.methods)
        )

    def _estimator_class(self) -> type:
        return self.learned_estimator if self._can_learn_distance() else super()._estimator_class()

    def _can_learn_distance(self) -> bool:
        """Whether the default estimator serves: no option asks for a classical rule."""
        spec, data = self.spec, self.data
        options = spec.parameters.keys() - _FOR_ANY_RULE, spec.error_rates, spec.selectors
        if spec.kind or any(options) or given(spec.options, DistanceOptions) or spec.on_dask:
            return False
        if spec.options.text is not None or data.schema.vectors:
            return False
        if data.X.width > _MOST_LEARNED_COLUMNS or len(data.class_sizes) > _MOST_LEARNED_CLASSES:
            most = f"{_MOST_LEARNED_COLUMNS} features and {_MOST_LEARNED_CLASSES} classes"
            note(f"the distance is not learnt, which is the default only up to {most}")
            return False
        return True

    def _unsuitable(self) -> list[str]:
        of_distance = [*given(self.spec.options, DistanceOptions), *self.spec.given & {"text"}]
        return (of_distance if self.is_learned else []) + super()._unsuitable()

    def _choose_distance(self) -> TableDistance:
        if not self.is_learned:
            return super()._choose_distance()
        classical = Argument("n_neighbors", "loo"), " gives the classical rule)"
        note("the distance is learnt from the rows (", *classical)
        return LearnedDistance()

    def _complete(self, parameters: dict[str, Any], fewest: int = 1) -> list[int] | None:
        if self.is_learned:
            return None
        rule = RULES[parameters.get("rule", "vote")]
        k, weights = parameters.pop("n_neighbors", None), parameters.get("weights")
        is_plain = bool(self.methods) and k is None  # condensing answers for plain 1-NN
        if self.spec.kind is None:
            parameters.setdefault("include_ties", not is_plain and rule.takes_ties)
            if isinstance(self.distance, TextDistance) and rule.takes_weights:
                parameters.setdefault("weights", "dudani")
        if isinstance(k, str) and one_of(k, "n_neighbors", ["sqrt", "loo"]) == "sqrt":
            parameters["n_neighbors"] = k
            return None
        if k is not None and not isinstance(k, str):
            candidates = checked_counts(k, "n_neighbors")
        elif isinstance(weights, list | tuple | np.ndarray) and (ranks := len(weights)):
            candidates = [ranks] if k is None else [*range(1, ranks + 1)]
        else:
            candidates = [fewest] if is_plain else [*range(fewest, max(fewest, LARGEST_K) + 1)]
        if candidates == [1] and weights is not None:
            note(Argument("weights"), " has no effect on a single neighbour", see("n_neighbors"))
        return candidates

    def _sample_size(self) -> int:
        return NEIGHBORS_SAMPLE

    def _choose(self, estimator: Any, encoded: EncodedData) -> Any:
        data, X = self._sample(encoded.data, encoded.X)
        groups = data.groups
        left_out = 1 if groups is None else np.unique(groups, return_counts=True)[1].max()
        if not (candidates := [k for k in self.candidates or () if k <= len(data) - left_out]):
            return None
        return vecinos.choose_n_neighbors(
            estimator, X, data.y, candidates, groups=groups, sample_weight=data.weights
        )

    def _announce(self, choice: Any) -> None:
        how = "leave-one-out" if self.data.groups is None else "leave-one-group-out"
        note(f"k = {self._describe_choice(choice, how)}")

    def _errors_by_k(self, choice: Any) -> Summary:
        title, header = f"{self.error_name.capitalize()} by k", ["k", "leave-one-out", "training"]
        errors = {"error": choice.errors, "train_error": choice.train_errors}
        say = percent if self.data.has_classes else number
        return table_by_k(title, header, choice.candidates, errors, say)

    def _learn(self, estimator: Any, encoded: EncodedData, in_fold: bool) -> FittedModel:
        data, estimator = encoded.data, self._fit_estimator(estimator, encoded, in_fold)
        lines = data.table.lines[data.rows]
        model = FittedModel(data.schema, encoded.encoding, estimator, lines, rows=data.rows)
        ids = None if hasattr(model.voter, "prototypes_") else data.ids  # for explanations
        if data.groups is not None and not data.has_classes:  # for ranges
            model = replace(model, groups=np.unique(data.groups, return_inverse=True)[1])
        return replace(model, ids=ids, class_sizes=data.class_sizes, class_values=data.class_values)

    def _fit_estimator(self, estimator: Any, encoded: EncodedData, in_fold: bool) -> Any:
        data = encoded.data
        options = {} if data.weights is None else {"sample_weight": data.weights}
        if not self.is_learned:
            return estimator.fit(encoded.X, data.y, **options)
        estimator.set_params(verbose=self.spec.verbose and not in_fold)
        estimator.fit(encoded.X, data.y, groups=left_out_together(data), **options)
        return estimator.set_params(verbose=False)

    def describe_fit(self, evaluation: Evaluation, model: FittedModel) -> None:
        evaluation.summary.extend(self.describe(model))

    @staticmethod
    def unit(model: FittedModel, table: RawTable) -> str:
        """That of the target, in which errors are stated."""
        return ""

    @classmethod
    def columns(cls, model: FittedModel, X: Any, request: Request) -> dict[str, Array]:
        estimator = model.estimator
        columns = {"prediction": estimator.predict(X)}
        if request.probabilities:
            names = (f"probability_{label}" for label in estimator.classes_)
            columns |= dict(zip(names, estimator.predict_proba(X).T, strict=True))
        return columns | (explanations(model, X) if request.explain else {})

    @classmethod
    def answer(
        cls, evaluation: Evaluation, model: FittedModel, new: NewRows, request: Request
    ) -> Trial | None:
        target = model.schema.find_target(new.table)
        truth = None if target is None else cls.read_truth(new.table, model, target)
        new = against_training(new, model)
        ranges = predict_ranges(model, new.X) if request.ranges else {}
        if truth is None or not truth.count():
            evaluation._add_answers(new.table, cls.predict(model, new, request) | ranges)
            if is_regressor(model.estimator) and not request.ranges:
                note(Argument("ranges", True), " adds a likely range for each true value")
            return None
        found: Any = model.predict_ranked(new.X, model.rare_class, request.verbose) | ranges
        columns = {"prediction": found["predicted"]}
        if request.explain or request.probabilities:
            columns = cls.predict(model, new, request)
        evaluation._add_answers(new.table, columns | ranges)
        is_scored = truth.is_not_null().to_numpy()
        if not request.scores_all:
            is_scored = is_scored & unseen_rows(model, new, request.training_rows)
        if not is_scored.any():
            return None
        how, unit = f"in {new.table.source}", cls.unit(model, new.table)
        trial = Trial(as_array(truth), how=how, unit=unit, **found).take(is_scored)
        evaluation.summary.extend(cls.score(trial, model))
        evaluation.draw = partial(cls.draw_trial, model, trial)
        return trial
