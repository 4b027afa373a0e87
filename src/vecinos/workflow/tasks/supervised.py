"""What classifying and regressing share: choosing k, and testing on new rows or on folds."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import is_regressor

import vecinos
from vecinos.encoding.containers import take_rows
from vecinos.neighbors.learned.estimators import LearnedNeighbors
from vecinos.neighbors.rules.registry import RULES
from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.runtime.recording import check_worked_size, recording
from vecinos.selection.steps import MOST_ROWS
from vecinos.tables.raw_table import RawTable
from vecinos.tables.wording import count, quote
from vecinos.workflow.checks.copies import copy_groups, exceeds_chance, merged_groups
from vecinos.workflow.evaluation.folds import (
    USUAL_FOLDS,
    Fold,
    describe_folds,
    each_fold,
    first_folds,
    make_folds,
    tested_by,
)
from vecinos.workflow.evaluation.importance import column_importance
from vecinos.workflow.evaluation.intervals import predict_ranges
from vecinos.workflow.evaluation.result import Evaluation, OutputRows, Request, source_of
from vecinos.workflow.evaluation.scores import Trial, join
from vecinos.workflow.evaluation.summary import Grid, Summary, number, percent
from vecinos.workflow.model.distances import LearnedDistance, TableDistance, TextDistance
from vecinos.workflow.model.explanations import explanations
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import given
from vecinos.workflow.model.predictions import NewRows, against_training, read_new
from vecinos.workflow.model.specification import Specification
from vecinos.workflow.model.training_data import TrainingData, as_array, one_of
from vecinos.workflow.model.worked import note_scaling, selection_tables, vote_tables
from vecinos.workflow.tasks.base import Task, checked_counts, describe_candidates, table_by_k
from vecinos.workflow.tasks.figures import MOST_PANELS, Maps, draw_error_by_k, draw_feature_weights

if TYPE_CHECKING:
    from vecinos.report.page import Page

LARGEST_K = 50
# Leave-one-out costs the square of the rows, in each fold. Beyond this many it takes a sample.
NEIGHBORS_SAMPLE = 20_000
_STAND_IN_ROWS = 2000  # enough to know an accuracy to about a point
_MOST_RANKED = 200  # columns
_MOST_LEARNED_COLUMNS = 500  # more are pixels or the like, which gain little
_MOST_LEARNED_CLASSES = 100
_FOR_ANY_RULE = {"class_weight", "min_share", "reject_label", "n_jobs"}
_STRETCHES = 20  # of time, each of which is left out whole while a distance is learnt
_WEIGHTS_LISTED = 15


class Supervised(Task):
    """A task with a target."""

    count_name = "n_neighbors"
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

    def _can_learn_distance(self) -> bool:
        """Whether the default estimator serves: no option asks for a classical rule."""
        spec, data = self.spec, self.data
        options = spec.parameters.keys() - _FOR_ANY_RULE, spec.error_rates, spec.selectors
        if spec.kind or any(options) or given(spec.distance) or spec.on_dask:
            return False
        if spec.columns.text is not None or data.schema.vectors:
            return False
        if data.X.width > _MOST_LEARNED_COLUMNS or len(data.class_sizes) > _MOST_LEARNED_CLASSES:
            most = f"{_MOST_LEARNED_COLUMNS} features and {_MOST_LEARNED_CLASSES} classes"
            note(f"the distance is not learnt, which is the default only up to {most}")
            return False
        return True

    def _unsuitable(self) -> list[str]:
        others = (
            [*given(self.spec.distance), *self.spec.given & {"text"}] if self.is_learned else []
        )
        return others + super()._unsuitable()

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

    def _choose(self, estimator: Any, X: Any, data: TrainingData) -> Any:
        if self._samples(data, NEIGHBORS_SAMPLE):
            sample = data.sample(NEIGHBORS_SAMPLE, self.spec.seed)
            X, data = take_rows(X, sample), data.take(sample)
        groups = data.groups
        left_out = 1 if groups is None else np.unique(groups, return_counts=True)[1].max()
        if not (candidates := [k for k in self.candidates or () if k <= len(data) - left_out]):
            return None
        return vecinos.choose_n_neighbors(
            estimator, X, data.y, candidates, groups=groups, sample_weight=data.weights
        )

    def announce(self, choice: Any) -> None:
        how = "leave-one-out" if self.data.groups is None else "leave-one-group-out"
        if self._samples(self.data, NEIGHBORS_SAMPLE):
            how += f" on a sample of {NEIGHBORS_SAMPLE:,} rows"
        note(f"k = {choice.best} is the best of {describe_candidates(choice)} by {how}")

    def _errors_by_k(self, choice: Any) -> Summary:
        title, header = f"{self.error_name.capitalize()} by k", ["k", "leave-one-out", "training"]
        errors = {"error": choice.errors, "train_error": choice.train_errors}
        say = percent if self.data.has_classes else number
        return table_by_k(title, header, choice.candidates, errors, say)

    def _fit(self, data: TrainingData, in_fold: bool) -> tuple[FittedModel, Any]:
        encoding, distance = self.distance.fit(data)
        X = encoding.apply(data.X)
        estimator, choice = self.configure(X, data, distance)
        if choice is not None and not in_fold:
            self.announce(choice)
        estimator = self._fit_estimator(estimator, X, data, distance, in_fold)
        lines = data.table.lines[data.rows]
        model = FittedModel(data.schema, encoding, estimator, lines, rows=data.rows)
        return self._remember(model, data), choice

    def _fit_estimator(
        self, estimator: Any, X: Any, data: TrainingData, distance: dict[str, Any], in_fold: bool
    ) -> Any:
        options = {} if data.weights is None else {"sample_weight": data.weights}
        if not self.is_learned:
            return estimator.fit(X, data.y, **options)
        estimator.set_params(verbose=self.spec.verbose and not in_fold)
        estimator.fit(X, data.y, groups=_left_out_together(data), **options)
        return estimator.set_params(verbose=False)

    @abstractmethod
    def _remember(self, model: FittedModel, data: TrainingData) -> FittedModel:
        """The model, with what it must know of its rows besides their features and targets."""

    def with_k_of(self, model: FittedModel) -> Self:
        return self.among([model.settings.n_neighbors]) if self.chooses else self

    def evaluate(self, request: Request) -> tuple[Evaluation, FittedModel]:
        self.check_request(self.estimator, request)
        data, new, folds, trial = self.data, None, [], None
        maps = Maps.of(data, self.distance, request.plot)
        if request.test is not None:
            new = read_new(request.test, data.schema)
        elif request.cv:
            folds = make_folds(data, request.cv, request.seed)

        if request.worked:
            self._check_worked(new)
        with recording(request.worked):
            model, choice = self.fit()
        summary = Summary({"rows": len(data)} | model.facts())
        title = f"{self.verb} {quote(data.schema.target)}"
        evaluation = Evaluation(title, source_of(data.table), summary)
        if request.worked:
            evaluation.worked = selection_tables(model, data) if self.methods else {}
            if new is not None:
                evaluation.worked |= vote_tables(model, data, against_training(new, model))
            note_scaling(model)
        if folds:
            trial = self._cross_validate(model, folds, request)
            summary.facts["folds"] = len(folds)
            summary.extend(self.score(trial, model))
        evaluation.rows["all"] = partial(self._every_row, model, trial, folds, request)
        if new is not None:
            asked = request._replace(training_rows=data.X)
            trial = self.answer(evaluation, model, new, asked, self.spec.verbose)
        if not (request.importance or folds or (request.cv and trial is None)):
            self._note_unused_without_folds(request)
        if trial is None and request.cv:
            trial = self._stand_in(summary, model, request)
            if new is not None and data.schema.find_target(new.table):  # all of it was learnt
                summary.facts |= summary.facts.get("cross_validation", {})
        self._describe_fit(evaluation, model)
        summary.extend(self.listed_errors(choice))
        importance = partial(self._importance, model, folds, request.seed)
        if request.importance:
            summary.extend(importance())
        elif trial is not None and len(data.schema.names) > 1:
            evaluation.appendix = importance
        explained = new if request.explain else None
        evaluation.draw = partial(self._draw, model, choice, trial, maps, explained)
        return evaluation, model

    def _check_worked(self, new: NewRows | None) -> None:
        worked = Argument("worked")
        if self.methods:
            check_worked_size(len(self.data), MOST_ROWS, "rows")
        elif new is None:
            raise InputError(worked, " needs ", Argument("test"), ", a table to predict")
        if self.is_learned:
            raise InputError(worked, " needs a classical rule: give ", Argument("n_neighbors", ...))

    def _describe_fit(self, evaluation: Evaluation, model: FittedModel) -> None:
        evaluation.summary.extend(self.describe(model))

    def _note_unused_without_folds(self, request: Request) -> None:
        if (
            self.data.groups is not None
            and self.data.has_classes
            and not (self.chooses or self.is_learned)
        ):
            no_folds = " has no effect but to leave its column out: there are no folds"
            note(Argument("group"), no_folds)
        is_random = (
            self.is_learned
            or getattr(self.estimator, "tie_break", None) == "random"
            or (self.chooses and self._samples(self.data, NEIGHBORS_SAMPLE))
            or any(method.is_random for method in self.methods)
        )
        if (request.seed or self.spec.seed) and not is_random:
            note(Argument("random_state"), " has no effect: nothing here is random")

    def _cross_validate(self, model: FittedModel, folds: list[Fold], request: Request) -> Trial:
        """For each row that the folds test, the answer of a model that has not learnt from it."""
        how, parts = f"by {describe_folds(folds, self.data)}", []
        unit = self.unit(model, self.data.table)
        try:
            for train, test in each_fold(self.data, folds, self.spec.verbose):
                fitted = self.fit_fold(train)
                found: Any = fitted.predict_ranked(test.X, model.rare_class)
                found |= predict_ranges(fitted, test.X) if request.ranges else {}
                parts.append(Trial(test.y, how=how, unit=unit, **found))
        except InputError as error:
            where = "in a fold of the cross-validation: "
            raise InputError(where, error.message, see("cv")) from error
        return join(parts).take(np.argsort(tested_by(folds), kind="stable"))

    def _stand_in(self, summary: Summary, model: FittedModel, request: Request) -> Trial | None:
        """Score on the training rows where the new ones have no labels, if that can be done.

        The facts go under a key of their own, since those at the top are about the new rows.
        """
        data = self.data
        try:
            folds = make_folds(data, request.cv, request.seed)
            some = first_folds(folds, _STAND_IN_ROWS)
            trial = self._cross_validate(model, some, request)
        except InputError as error:
            note("the model is not scored: ", error.message)
            return None
        part = f"{count(len(some), 'fold')} of " if len(some) < len(folds) else ""
        how = f"by {part}{describe_folds(folds, data)} of {data.table.source}"
        scores = self.score(trial := trial._replace(how=how), model)
        facts = {"cross_validation": {"folds": len(some)} | scores.facts}
        summary.extend(Summary(facts, scores.blocks))
        return trial

    def _importance(self, model: FittedModel, folds: list[Fold], seed: int) -> Summary:
        """With the k of `model` in each fold."""
        if self.distance.kind.is_pairwise or not 1 < self.data.X.width <= _MOST_RANKED:
            only = f"only where there are 2 to {_MOST_RANKED} features"
            note(f"columns are ranked by importance {only}")
            return Summary()
        fit, measure = self.with_k_of(model).fit_fold, partial(self.measure, model)
        try:
            folds = folds or make_folds(self.data, USUAL_FOLDS, seed)
            return column_importance(self.data, folds, fit, model.rare_class, measure, self.spec)
        except InputError as error:
            note("the columns are not ranked by importance: ", error.message)
            return Summary()

    def _every_row(
        self, model: FittedModel, trial: Trial | None, folds: list[Fold], request: Request
    ) -> OutputRows:
        """Cross-validated answers where there are any, and the model's for the other rows."""
        data, table = self.data, self.data.table
        parts: list[dict[str, Any]] = []
        tested, first = np.unique(data.rows[np.sort(tested_by(folds))], return_index=True)
        if trial:
            trial = trial.take(first)
            parts.append({"prediction": trial.predicted, "low": trial.low, "high": trial.high})
        if untested := len(data) - len(tested):
            learnt = f"the model has learnt from {count(untested, 'row')} that no fold tests"
            note(f"{learnt}, so their predictions are no test")
        if len(others := np.setdiff1d(np.arange(len(table)), tested)):
            X = data.schema.features(table)[others]
            ranges = predict_ranges(model, X) if request.ranges else {}
            parts.append({"prediction": model.predict(X, self.spec.verbose), **ranges})
        order = np.argsort(np.concatenate([tested, others]))
        names = ["prediction", "low", "high"] if request.ranges else ["prediction"]
        return OutputRows(table, {n: np.concatenate([p[n] for p in parts])[order] for n in names})

    def _draw(
        self,
        model: FittedModel,
        choice: Any,
        trial: Trial | None,
        maps: Maps,
        explained: NewRows | None,
        page: "Page",
    ) -> None:
        if (curve := self._error_curve(model, choice)) is not None:
            are_learnt = isinstance(self.distance.arguments.get("feature_weights"), str)
            draw_error_by_k(curve, self.error_name, self.data.has_classes, are_learnt, page)
        if self.is_learned:
            draw_feature_weights(model, page)
        if trial is not None:
            self.draw_trial(model, trial, page)
        if self.data.has_classes and maps.exist:
            if explained is not None and maps.are_planar:
                maps.draw_neighbors(model, explained, page)
            maps.draw_regions(model, self.candidates or [], page)

    def _error_curve(self, model: FittedModel, choice: Any) -> Any:
        """The errors to plot, with the model's k: those that chose it, or else some around it."""
        is_fixed = self.methods or not isinstance(getattr(self.estimator, "weights", None), str)
        if is_fixed or (choice is not None and len(choice.candidates) > MOST_PANELS):
            return choice
        k = model.voter.n_neighbors_
        task = self.among(sorted({*range(1, LARGEST_K + 1), *(self.candidates or ()), k}))
        encoding, distance = self.distance.fit(self.data)
        curve = task.configure(encoding.apply(self.data.X), self.data, distance)[1]
        return curve._replace(best=k) if curve is not None and k in curve.candidates else None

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
        cls,
        evaluation: Evaluation,
        model: FittedModel,
        new: NewRows,
        request: Request,
        verbose: bool,
    ) -> Trial | None:
        target = model.schema.find_target(new.table)
        truth = None if target is None else cls.read_truth(new.table, model, target)
        has_truth = truth is not None and truth.count() > 0
        new = against_training(new, model)
        found: dict[str, Any] = {}
        if has_truth:
            found = model.predict_ranked(new.X, model.rare_class, verbose)
        if not has_truth or request.explain or request.probabilities:
            columns = cls.predict(model, new, request, verbose)
        else:
            columns = {"prediction": found["predicted"]}
        ranges = predict_ranges(model, new.X) if request.ranges else {}
        evaluation._add_answers(new.table, columns | ranges)
        if truth is None or not has_truth:
            if is_regressor(model.estimator) and not request.ranges:
                note(Argument("ranges", True), " adds a likely range for each true value")
            return None
        if not (counts := truth.is_not_null().to_numpy() & _is_new(model, new, request)).any():
            return None
        how, unit = f"in {new.table.source}", cls.unit(model, new.table)
        found |= ranges
        trial = Trial(as_array(truth), how=how, unit=unit, **found).take(counts)
        evaluation.summary.extend(cls.score(trial, model))
        evaluation.draw = partial(cls.draw_trial, model, trial)
        return trial

    @classmethod
    def describe(cls, model: FittedModel) -> Summary:
        facts = model.facts()
        parts = [f"k = {facts['n_neighbors']}" if "n_neighbors" in facts else "a prototype a class"]
        parts.append(f"{facts['metric']} distance")
        if "max_distance" in facts:
            parts.append(f"answers within {number(facts['max_distance'])}")
        if "kept" in facts:
            kept, rows = facts["kept"], len(model.lines)
            parts.append(f"{kept:,} of {rows:,} rows kept ({percent(kept / rows)})")
        summary = Summary(blocks=[f"Model: {', '.join(parts)}"])
        if model.is_learned or isinstance(getattr(model.settings, "feature_weights", None), str):
            summary.extend(_feature_weights(model))
        return summary


def _left_out_together(data: TrainingData) -> Ints | None:
    """Copies, a subject's rows and those of a stretch of time do not predict one another."""
    groups = data.copies
    if data.groups is not None and groups is not None:
        groups = merged_groups(groups, data.groups)
    elif data.times is not None:
        edges = np.quantile(data.times, np.arange(1, _STRETCHES) / _STRETCHES)
        groups = np.searchsorted(edges, data.times)
    return groups if groups is not None and np.ptp(groups) else None


def _is_new(model: FittedModel, new: NewRows, request: Request) -> Bools:
    """The rows that may count in a score, since the model has not learnt them."""
    if request.scores_all:
        return np.ones(len(new.X), bool)
    if (learnt := request.training_rows) is None:
        is_learnt = model.has_learnt(new.X)
    else:
        is_learnt = np.isin(new.X.hash_rows(), learnt.hash_rows())
    n_pairs, columns = len(new.X) * len(model.lines), new.X if learnt is None else learnt
    if not exceeds_chance(columns, int(is_learnt.sum()), n_pairs):
        return np.ones(len(new.X), bool)
    share = f"{count(is_learnt.sum(), 'row')} of {len(new.X):,} in {new.table.source}"
    warn(f"the model has learnt from {share}, so the score does not count those")
    return ~is_learnt


def _feature_weights(model: FittedModel) -> Summary:
    learner = model.estimator if model.kept is None else model.estimator.selectors_[-1]
    weights, vectorizer = learner.feature_weights_, model.encoding.vectorizer
    if vectorizer is not None:  # a category's weight is the mean of its values'
        sources, width = vectorizer.sources, len(vectorizer.scales)
        weights = np.bincount(sources, weights, width) / np.bincount(sources, None, width).clip(1)
    names, heaviest = model.schema.names, np.argsort(-weights, kind="stable")[:_WEIGHTS_LISTED]
    rows = [[names[at], f"{weights[at]:.3f}"] for at in heaviest]
    grid = Grid("Heaviest features", ["feature", "weight"], rows)
    return Summary({"feature_weights": weights}, [grid])
