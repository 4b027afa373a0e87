"""Testing a model that has a target: on new rows, or on folds of the rows that it learns from."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note
from vecinos.runtime.recording import check_worked_size, recording
from vecinos.selection.steps import MOST_ROWS
from vecinos.tables.wording import count, quote
from vecinos.workflow.evaluation.folds import (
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
from vecinos.workflow.evaluation.summary import Summary
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.predictions import against_training, read_new
from vecinos.workflow.model.worked import note_scaling, selection_tables, vote_tables
from vecinos.workflow.tasks.figures import MOST_PANELS, Maps, draw_error_by_k, draw_feature_weights
from vecinos.workflow.tasks.supervised import LARGEST_K, Supervised

if TYPE_CHECKING:
    from vecinos.report.page import Page

_STAND_IN_ROWS = 2000  # enough to know an accuracy to about a point


class Assessment:
    """A task's model of all its rows, and the tests that a request asks of it."""

    def __init__(self, task: Supervised, request: Request) -> None:
        """Whatever may refuse the request comes before the fit."""
        data, test = task.data, request.test
        self.task, self.data, self.request = task, data, request
        self.maps = Maps.of(data, task.distance, request.plot)
        self.new = None if test is None else read_new(test, data.schema)
        has_folds = test is None and request.cv
        self.folds = make_folds(data, request.cv, request.seed) if has_folds else []
        if request.worked:
            self._check_worked()
        with recording(request.worked):
            self.model, self.choice = task.fit()

    def run(self) -> tuple[Evaluation, FittedModel]:
        task, data, request, model, new = self.task, self.data, self.request, self.model, self.new
        summary, trial = Summary({"rows": len(data)} | model.facts()), None
        title = f"{task.verb} {quote(data.schema.target)}"
        evaluation = Evaluation(title, source_of(data.table), summary)
        if request.worked:
            evaluation.worked = selection_tables(model, data) if task.methods else {}
            if new is not None:
                evaluation.worked |= vote_tables(model, data, against_training(new, model))
            note_scaling(model)
        if self.folds:
            trial = self._cross_validate(self.folds)
            summary.facts["folds"] = len(self.folds)
            summary.extend(task.score(trial, model))
        evaluation.rows["all"] = partial(self._every_row, trial)
        if new is not None:
            trial = task.answer(evaluation, model, new, request._replace(training_rows=data.X))
        if trial is None and request.cv:
            trial = self._stand_in(summary)
            if new is not None and data.schema.find_target(new.table):  # all of it was learnt
                summary.facts |= summary.facts.get("cross_validation", {})
        elif not (request.importance or self.folds):
            self._note_unused_without_folds()
        task.describe_fit(evaluation, model)
        summary.extend(task.listed_errors(self.choice))
        importance = partial(column_importance, task, model, self.folds, request.seed)
        if request.importance:
            summary.extend(importance())
        elif trial is not None and len(data.schema.names) > 1:
            evaluation.appendix = importance
        evaluation.draw = partial(self._draw, trial)
        return evaluation, model

    def _check_worked(self) -> None:
        worked = Argument("worked")
        if self.task.methods:
            check_worked_size(len(self.data), MOST_ROWS, "rows")
        elif self.new is None:
            raise InputError(worked, " needs ", Argument("test"), ", a table to predict")
        if self.task.is_learned:
            raise InputError(worked, " needs a classical rule: give ", Argument("n_neighbors", ...))

    def _note_unused_without_folds(self) -> None:
        task, data = self.task, self.data
        if data.groups is not None and data.has_classes and not (task.chooses or task.is_learned):
            no_folds = " has no effect but to leave its column out: there are no folds"
            note(Argument("group"), no_folds)
        if (self.request.seed or task.spec.seed) and not task.is_random:
            note(Argument("random_state"), " has no effect: nothing here is random")

    def _cross_validate(self, folds: list[Fold]) -> Trial:
        """For each row that the folds test, the answer of a model that has not learnt from it."""
        how, parts = f"by {describe_folds(folds, self.data)}", []
        unit = self.task.unit(self.model, self.data.table)
        try:
            for train, test in each_fold(self.data, folds, self.request.verbose):
                fitted = self.task.fit_fold(train)
                found: Any = fitted.predict_ranked(test.X, self.model.rare_class)
                found |= predict_ranges(fitted, test.X) if self.request.ranges else {}
                parts.append(Trial(test.y, how=how, unit=unit, **found))
        except InputError as error:
            where = "in a fold of the cross-validation: "
            raise InputError(where, error.message, see("cv")) from error
        return join(parts).take(np.argsort(tested_by(folds), kind="stable"))

    def _stand_in(self, summary: Summary) -> Trial | None:
        """Score on the training rows where the new ones have no labels, if that can be done.

        The facts go under a key of their own, since those at the top are about the new rows.
        """
        try:
            folds = make_folds(self.data, self.request.cv, self.request.seed)
            some = first_folds(folds, _STAND_IN_ROWS)
            trial = self._cross_validate(some)
        except InputError as error:
            note("the model is not scored: ", error.message)
            return None
        part = f"{count(len(some), 'fold')} of " if len(some) < len(folds) else ""
        how = f"by {part}{describe_folds(folds, self.data)} of {self.data.table.source}"
        scores = self.task.score(trial := trial._replace(how=how), self.model)
        facts = {"cross_validation": {"folds": len(some)} | scores.facts}
        summary.extend(Summary(facts, scores.blocks))
        return trial

    def _every_row(self, trial: Trial | None) -> OutputRows:
        """Cross-validated answers where there are any, and the model's for the other rows."""
        data, table, has_ranges = self.data, self.data.table, self.request.ranges
        parts: list[dict[str, Any]] = []
        tested, first = np.unique(data.rows[np.sort(tested_by(self.folds))], return_index=True)
        if trial:
            trial = trial.take(first)
            parts.append({"prediction": trial.predicted, "low": trial.low, "high": trial.high})
        if untested := len(data) - len(tested):
            learnt = f"the model has learnt from {count(untested, 'row')} that no fold tests"
            note(f"{learnt}, so their predictions are no test")
        if len(others := np.setdiff1d(np.arange(len(table)), tested)):
            X = data.schema.features(table)[others]
            ranges = predict_ranges(self.model, X) if has_ranges else {}
            parts.append({"prediction": self.model.predict(X, self.request.verbose), **ranges})
        order = np.argsort(np.concatenate([tested, others]))
        names = ["prediction", "low", "high"] if has_ranges else ["prediction"]
        return OutputRows(table, {n: np.concatenate([p[n] for p in parts])[order] for n in names})

    def _draw(self, trial: Trial | None, page: "Page") -> None:
        task, model, maps = self.task, self.model, self.maps
        if (curve := self._error_curve()) is not None:
            draw_error_by_k(model, curve, task.error_name, page)
        if task.is_learned:
            draw_feature_weights(model, page)
        if trial is not None:
            task.draw_trial(model, trial, page)
        if maps.exist:
            if self.request.explain and self.new is not None and maps.are_planar:
                maps.draw_neighbors(model, self.new, page)
            maps.draw_regions(model, task.candidates or [], page)

    def _error_curve(self) -> Any:
        """The errors to plot, with the model's k: those that chose it, or else some around it."""
        task, choice = self.task, self.choice
        is_fixed = task.methods or not isinstance(getattr(task.estimator, "weights", None), str)
        if is_fixed or (choice is not None and len(choice.candidates) > MOST_PANELS):
            return choice
        k = self.model.voter.n_neighbors_
        wider = task.among(sorted({*range(1, LARGEST_K + 1), *(task.candidates or ()), k}))
        curve = wider.configure(task.encode(self.data), silent=True)[1]
        return curve._replace(best=k) if curve is not None and k in curve.candidates else None
