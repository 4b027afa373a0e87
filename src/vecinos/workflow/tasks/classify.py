"""Predicting a class, from all the rows or from those that a selection keeps."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

import vecinos
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.learned.estimators import LearnedNeighborsClassifier
from vecinos.neighbors.minimum_distance import MinimumDistanceClassifier
from vecinos.neighbors.rules.registry import RULES
from vecinos.neighbors.rules.rejection import Rejection
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.selection.classifier import SelectedClassifier
from vecinos.tables.raw_table import RawTable
from vecinos.tables.values.spellings import as_in_training
from vecinos.tables.wording import listing, quote
from vecinos.workflow.evaluation.assessment import Assessment
from vecinos.workflow.evaluation.result import Evaluation, Request
from vecinos.workflow.evaluation.scores import Trial, auc, score_classes
from vecinos.workflow.model.distances import checked_weight
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.privacy import without_dropped_rows
from vecinos.workflow.model.selector_names import Method, resolve_methods
from vecinos.workflow.model.training_data import TrainingData, labeled, one_of
from vecinos.workflow.tasks.base import EncodedData
from vecinos.workflow.tasks.figures import draw_confusion
from vecinos.workflow.tasks.selected_rows import SelectedRows
from vecinos.workflow.tasks.supervised import Supervised

_SPARED = "so it has spared them; check that the features can tell them from the other classes"


class Classify(Supervised):
    name = "classify"
    estimator_type = "classifier"
    estimators = KNeighborsClassifier, LearnedNeighborsClassifier, MinimumDistanceClassifier
    learned_estimator = LearnedNeighborsClassifier
    verb = "Classifying"
    error_name = "error"
    score = staticmethod(score_classes)
    draw_trial = staticmethod(draw_confusion)

    @classmethod
    def takes(cls, estimator: Any) -> bool:
        if isinstance(estimator, SelectedClassifier):
            estimator = estimator.classifier or KNeighborsClassifier()
        return super().takes(estimator)

    def _estimator_class(self) -> type:
        """A rule that needs no neighbours has an estimator of its own."""
        if (kind := super()._estimator_class()) is not KNeighborsClassifier:
            return kind
        rule = self.spec.parameters.get("rule", "vote")
        one_of(rule, "rule", [*RULES, "minimum_distance"])
        return KNeighborsClassifier if rule in RULES else MinimumDistanceClassifier

    def _training_data(self, table: RawTable) -> TrainingData:
        return labeled(table, self.spec.options)

    def _selection_methods(self) -> list[Method]:
        if not self.spec.selectors or self.is_learned:
            return super()._selection_methods()
        return self._resolve(self.spec.selectors, "n_jobs")

    def _resolve(self, selectors: list[Any], *shared: str) -> list[Method]:
        """The selectors, with these parameters of the model's."""
        if self.data.weights is not None:
            raise InputError(Argument("select"), " does not go with ", Argument("sample_weight"))
        arguments = {name: value for name, value in self.spec.parameters.items() if name in shared}
        arguments |= self.spec.selecting
        return resolve_methods(selectors, self.data, arguments, self.spec.seed)

    def _unsuitable(self) -> list[str]:
        chose_the_class = self.spec.parameters.get("rule") == "minimum_distance"
        if self.data.weights is not None and not has_fit_parameter(self.kind(), "sample_weight"):
            return ["sample_weight"]
        return [name for name in super()._unsuitable() if not (name == "rule" and chose_the_class)]

    def _complete(self, parameters: dict[str, Any], fewest: int = 1) -> list[int] | None:
        if issubclass(self.kind, MinimumDistanceClassifier):
            parameters.pop("rule", None)
            return None
        if isinstance(costs := parameters.get("class_weight"), Mapping):
            # Only a dict that names every class may name one that a fold or a sample lacks.
            marks = filter(None, (method.mark for method in self.methods))
            parameters["class_weight"] = dict.fromkeys([*self.data.class_sizes, *marks], 1.0) | {
                self.data.label_of(label, "class_weight"): checked_weight(cost, "class_weight")
                for label, cost in costs.items()
            }
        self._check_rejection(parameters)
        # With fewer neighbours, a threshold on votes could not both pass and fail.
        if on_votes := parameters.keys() & {"min_votes", "min_margin", "min_share"}:
            counts = (parameters[name] for name in on_votes)
            fewest = max([3, *(int(n) for n in counts if isinstance(n, Integral))])
        return super()._complete(parameters, fewest)

    def _check_rejection(self, parameters: dict[str, Any]) -> None:
        on_distance = [*self.spec.error_rates, *parameters.keys() & {"max_distance"}]
        if len(on_distance) > 1:
            both = " both set the largest distance, so give only one of them"
            raise InputError(Argument(on_distance[0]), " and ", Argument(on_distance[1]), both)
        rejects = on_distance or parameters.keys() & Rejection._fields
        word = Argument("reject_label")
        if "reject_label" in parameters:
            parameters["reject_label"] = str(parameters["reject_label"])
            if not rejects:
                note(word, " has no effect without a threshold", see("min_share"))
        label = parameters.get("reject_label", "rejected")
        if rejects and label in self.data.class_sizes:
            raise InputError(f"{quote(label)} is a class, so give ", word, " another word")

    def fit(self) -> tuple[FittedModel, Any]:
        model, choice = super().fit()
        if self.methods:
            model = without_dropped_rows(model, self.data)
        return model, choice

    def evaluate(self, request: Request) -> tuple[Evaluation, FittedModel]:
        return Assessment(self, request).run()

    def _fit_estimator(self, estimator: Any, encoded: EncodedData, in_fold: bool) -> Any:
        data, X = encoded.data, encoded.X
        if rate := self.spec.error_rates:
            limit = vecinos.choose_max_distance(estimator, X, data.y, **rate)
            estimator.set_params(max_distance=limit)
        if not self.methods:
            return super()._fit_estimator(estimator, encoded, in_fold)
        verbose = self.spec.verbose and not in_fold
        selectors = [method.build(encoded.distance, data, verbose) for method in self.methods]
        return self._select(SelectedClassifier(selectors, estimator), X, data.y, in_fold)

    def _select(self, selected: Any, X: Any, y: Any, in_fold: bool) -> Any:
        """Fit a `SelectedClassifier`, protecting each class from a method that would erase it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\w+ keeps no row of")
            selected.fit(X, y)
            for at, method in enumerate(self.methods):
                if not (lost := _lost_classes(selected.selectors_[at], y)):
                    continue
                sparing = clone(selected)
                sparing.selector[at].protect = [*(selected.selector[at].protect or ()), *lost]
                # In a method that repeats, protected rows go on voting, and may outvote a class.
                if others := _lost_classes(sparing.fit(X, y).selectors_[at], y):
                    end = f"and sparing those would erase {listing(others, 5)}; try another method"
                else:
                    selected, end = sparing, _SPARED
                if not in_fold:
                    erases = f"{method.name} keeps no row of {listing(lost, 5)}"
                    warn(f"by its own rule {erases}, {end}")
        return selected

    def describe_fit(self, evaluation: Evaluation, model: FittedModel) -> None:
        super().describe_fit(evaluation, model)
        if self.methods:
            self._list_selected(evaluation, model)

    def _list_selected(self, evaluation: Evaluation, model: FittedModel) -> SelectedRows:
        selected = SelectedRows(self.data, self.methods, model.estimator)
        evaluation.rows |= {"kept": selected.kept_rows, "dropped": selected.dropped_rows}
        return selected

    @staticmethod
    def read_truth(table: RawTable, model: FittedModel, target: str) -> pl.Series:
        labels = table.labels(target)
        if model.schema.blank_label is not None:
            labels = labels.fill_null(model.schema.blank_label)
        return as_in_training(labels, str(model.schema.target), model.class_sizes)

    @staticmethod
    def measure(model: FittedModel, trials: list[Trial]) -> tuple[str, Array]:
        """Accuracy hardly moves where one of two classes is rare, and AUC does."""
        if not np.isnan(areas := np.array([auc(trial, model) for trial in trials])).any():
            return "AUC", areas
        return "accuracy", np.array([np.mean(trial.truth == trial.predicted) for trial in trials])


def _lost_classes(selector: Any, y: Any) -> list[str]:
    """Those that it was given and left no row of. An earlier method's reject label is no class."""
    lost = np.setdiff1d(selector.classes_, selector.kept_labels())
    return [str(label) for label in lost[np.isin(lost, y)]]
