"""Selecting rows, and comparing the methods that do. The model is 1-NN on what is kept."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.runtime.errors import Argument, InputError
from vecinos.selection.compare import USUAL_METHODS, Fold, Score, score_on_folds
from vecinos.tables.raw_table import RawTable
from vecinos.tables.wording import unique_names
from vecinos.workflow.evaluation.folds import describe_folds, each_fold, make_folds
from vecinos.workflow.evaluation.result import Evaluation, source_of
from vecinos.workflow.evaluation.summary import Grid, Summary, percent
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import TableOptions, given
from vecinos.workflow.model.selector_names import Method, links_of, split_at
from vecinos.workflow.model.specification import SELECTIONS, specify
from vecinos.workflow.model.training_data import TrainingData
from vecinos.workflow.tasks.classify import Classify
from vecinos.workflow.tasks.figures import draw_comparison

_USUAL_SELECTION = ["wilson", "hart"]


class Select(Classify):
    name = "select"

    @classmethod
    def takes(cls, estimator: Any) -> bool:
        return isinstance(estimator, SELECTIONS)

    def _estimator_class(self) -> type:
        return KNeighborsClassifier

    def _selection_methods(self) -> list[Method]:
        return self._resolve(self.spec.selectors or _USUAL_SELECTION, "n_jobs", "n_neighbors")

    def _unsuitable(self) -> list[str]:
        return sorted({*self.spec.parameters, *self.spec.error_rates} - {"n_jobs", "n_neighbors"})

    def _refuse(self, name: str) -> None:
        raise InputError("a selection takes no ", Argument(name))

    def _complete(self, parameters: dict[str, Any], fewest: int = 1) -> list[int] | None:
        parameters.pop("n_neighbors", None)  # it is the selectors'
        return super()._complete(parameters)

    def describe_fit(self, evaluation: Evaluation, model: FittedModel) -> None:
        evaluation.title = "Selecting rows"
        evaluation.summary.extend(self._list_selected(evaluation, model).summary())

    def compare(self, chains: list[list[Any]], titles: list[str] | None, cv: Any) -> Evaluation:
        """Cross-validate each of some chains, whose links are together this task's selectors."""
        data = self.data
        folds = make_folds(data, cv, self.spec.seed)
        resolved = iter(self.methods)
        alternatives = [[next(resolved) for _ in chain] for chain in chains]
        titles = titles or ["+".join(method.name for method in chain) for chain in alternatives]
        names = unique_names(["all rows", *titles])
        _, distance = self.distance.fit(data)

        def selectors_for(rows: TrainingData) -> dict[str, Any]:
            built = ([method.build(distance, rows) for method in chain] for chain in alternatives)
            return dict(zip(names, [None, *built], strict=True))

        def encoded_folds() -> Iterator[Fold]:
            for train, test in each_fold(data, folds, self.spec.verbose):
                encoded = self.encode(train)
                selectors.update(selectors_for(train))
                yield Fold(encoded.X, train.y, encoded.encoding.apply(test.X), test.y)

        selectors = selectors_for(data)
        scores = score_on_folds(selectors, encoded_folds())
        facts = {
            "rows": len(data),
            "features": data.schema.names,
            "classes": [*data.class_sizes],
            "metric": self.distance.name,
            "folds": len(folds),
            "methods": [score._asdict() for score in scores],
        }
        title = f"1-NN on the rows that each method keeps, by {describe_folds(folds, data)}"
        header = ["method", "accuracy", "kappa", "worst recall", "kept", "seconds"]
        summary = Summary(facts, [Grid(title, header, [*map(_cells, scores)])])
        evaluation = Evaluation("Comparing selection methods", source_of(data.table), summary)
        evaluation.draw = partial(draw_comparison, scores)
        return evaluation


def _cells(score: Score) -> list[str]:
    accuracy, recall, kept = map(percent, (score.accuracy, score.worst_recall, score.kept))
    return [score.name, accuracy, f"{score.kappa:.3f}", recall, kept, f"{score.seconds:.3f}"]


def compare_methods(model: TableOptions, table: RawTable, methods: Any, cv: Any) -> Evaluation:
    for name in sorted(given(model, TableOptions).keys() & {"estimator", "task", "select"}):
        raise InputError("a comparison tests 1-NN on each method, and takes no ", Argument(name))
    methods = [*USUAL_METHODS, "wilson+hart"] if methods is None else methods
    titles = [*map(str, methods)] if isinstance(methods, Mapping) else None
    chains = [*map(links_of, split_at(",", methods) if titles is None else methods.values())]
    if not (links := [link for chain in chains for link in chain]):
        raise InputError("the list of selectors is empty")
    return Select(specify(model, select=links), table).compare(chains, titles, cv)
