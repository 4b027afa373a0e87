"""Selection methods side by side, on the same folds of a table."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from vecinos.runtime.errors import Argument, InputError
from vecinos.selection.compare import USUAL_RIVALS, Fold, score_on_folds
from vecinos.tables import RawTable
from vecinos.tables.wording import unique_names
from vecinos.workflow.evaluation.folds import describe_folds, each_fold, make_folds
from vecinos.workflow.evaluation.result import Outcome, source_of
from vecinos.workflow.evaluation.summary import Grid, Summary, percent
from vecinos.workflow.model.selector_names import links_of, split_at
from vecinos.workflow.model.settings import Settings, prepare
from vecinos.workflow.model.training_data import Examples
from vecinos.workflow.tasks import figures


def compare_methods(settings: Settings, table: RawTable, methods: Any, cv: Any) -> Outcome:
    for name in "estimator", "task", "select":
        if name in settings:
            raise InputError(
                "a comparison tests 1-NN on each method, and takes no ", Argument(name)
            )
    methods = [*USUAL_RIVALS, "wilson+hart"] if methods is None else methods
    is_named = isinstance(methods, Mapping)
    chains = [*map(links_of, methods.values() if is_named else split_at(",", methods))]
    everyone = [link for chain in chains for link in chain]
    examples, trainer = prepare(settings | {"estimator": everyone}, table)
    folds = make_folds(examples, cv, trainer.seed)
    resolved = iter(trainer.methods)
    rivals = [[next(resolved) for _ in chain] for chain in chains]
    titles = ["+".join(method.name for method in rival) for rival in rivals]
    names = unique_names(["all rows", *map(str, methods if is_named else titles)])
    _, distance = trainer.distance.fit(examples)

    def selectors_for(rows: Examples) -> dict[str, Any]:
        built = ([method.build(distance, rows) for method in rival] for rival in rivals)
        return dict(zip(names, [None, *built], strict=True))

    def encoded_folds() -> Iterator[Fold]:
        for train, test in each_fold(examples, folds, trainer.verbose):
            encoding, _ = trainer.distance.fit(train)
            selectors.update(selectors_for(train))
            yield Fold(encoding.apply(train.X), train.y, encoding.apply(test.X), test.y)

    selectors = selectors_for(examples)
    scores = score_on_folds(selectors, encoded_folds())
    facts = {
        "rows": len(examples),
        "features": examples.schema.names,
        "classes": [*examples.class_sizes],
        "metric": trainer.distance.name,
        "folds": len(folds),
        "methods": [score._asdict() for score in scores],
    }
    title = f"1-NN on the rows that each method keeps, by {describe_folds(folds, examples)}"
    header = ["method", "accuracy", "kappa", "worst recall", "kept", "seconds"]
    rows = [
        [name, percent(accuracy), f"{kappa:.3f}", percent(recall), percent(kept), f"{seconds:.3f}"]
        for name, accuracy, kappa, recall, kept, seconds in scores
    ]
    summary, draw = Summary(facts, [Grid(title, header, rows)]), partial(figures.comparison, scores)
    return Outcome("Comparing selection methods", source_of(table), summary, draw=draw)
