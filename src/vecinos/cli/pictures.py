"""What goes on the page of --report. Matplotlib is imported only once a page is begun."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from vecinos.cli import console
from vecinos.cli.console import Grid, Result, number, percent
from vecinos.cli.examples import Examples
from vecinos.cli.model import Model
from vecinos.cli.options import Outputs
from vecinos.cli.recipe import Recipe
from vecinos.cli.scores import Trial
from vecinos.cli.space import Space
from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import InputError
from vecinos.tables.wording import listing, quote

if TYPE_CHECKING:
    from vecinos.report.page import Page

Axes = list[str] | None  # two features, or None for principal components

_MOST_PANELS = 6
_CLASSES_IN_HALF_A_PAGE = 12
_TILES: dict[str, tuple[str, Any]] = {
    "accuracy": ("Accuracy", percent),
    "baseline": ("Baseline", percent),
    "answered": ("Answered", percent),
    "cost": ("Cost", number),
    "r2": ("R²", "{:.3f}".format),
    "rmse": ("RMS error", number),
    "kept": ("Rows kept", "{:,}".format),
    "n_neighbors": ("Neighbours", str),
    "n_clusters": ("Clusters", str),
    "silhouette": ("Silhouette", "{:.3f}".format),
    "inertia": ("Inertia", number),
    "rows": ("Rows", "{:,}".format),
}


def plot_columns(output: Outputs, examples: Examples) -> Axes:
    """The features that --plot names."""
    if not output.plot:
        return None
    names, schema = examples.table.find_all(output.plot), examples.schema
    numeric = [name for name in schema.names if name not in schema.categorical]
    if len(names) != 2 or not {*names} <= {*numeric}:
        raise InputError(f"--plot takes two of the numeric features: {listing(numeric) or 'none'}")
    return names


def report_supervised(
    path: str,
    result: Result,
    examples: Examples,
    recipe: Recipe,
    model: Model,
    choice: Any,
    trial: Trial | None,
    axes: Axes,
) -> None:
    from vecinos import report

    classifies = examples.has_classes
    title = f"{'Classifying' if classifies else 'Predicting'} {quote(examples.schema.target)}"
    with _page(path, title, result, examples) as page:
        if (curve := recipe.error_curve(examples, choice)) is not None:
            caption = "Training error flatters a small k, because each row votes for itself."
            with page.figure("Error against k", caption) as ax:
                label = "error" if classifies else "mean squared error"
                report.plot_error_by_k(curve, label=label, ax=ax)
        if trial is not None and classifies:
            wide = len(model.class_sizes) > _CLASSES_IN_HALF_A_PAGE
            with page.figure("Confusion matrix", f"Tested {trial.how}.", wide) as ax:
                report.plot_confusion(trial.truth, trial.predicted, ax=ax)
        elif trial is not None:
            with page.figure("Predicted against actual", f"Tested {trial.how}.") as ax:
                report.plot_predictions(trial.truth, trial.predicted, ax=ax)
        if classifies and recipe.space.metric != "precomputed" and model.encoding.text is None:
            _regions(page, examples, recipe, model, axes)
            if model.kept is not None:
                _kept_and_dropped(page, examples, recipe.space, model, axes)


def report_selection(
    path: str, result: Result, examples: Examples, recipe: Recipe, model: Model, axes: Axes
) -> None:
    with _page(path, "Selecting rows", result, examples) as page:
        if recipe.space.metric != "precomputed":
            _kept_and_dropped(page, examples, recipe.space, model, axes)
            _regions(page, examples, recipe, model, axes)


def report_comparison(path: str, result: Result, examples: Examples, scores: Any) -> None:
    from vecinos import report

    caption = "Up and to the left is better. The line joins the methods that none beats on both."
    with (
        _page(path, "Comparing selection methods", result, examples) as page,
        page.figure("Accuracy against storage", caption) as ax,
    ):
        report.plot_accuracy_by_storage(scores, ax=ax)


def report_clusters(
    path: str,
    result: Result,
    examples: Examples,
    labels: Ints,
    choice: Any,
    axes: Axes,
    space: Space,
) -> None:
    from vecinos import report

    with _page(path, "Clustering", result, examples) as page:
        if choice is not None:
            with page.figure("Error against K", "More clusters always fit better.") as ax:
                report.plot_inertia(choice, ax=ax)
            with page.figure("Silhouette against K", "Higher means better separated.") as ax:
                report.plot_silhouette(choice, ax=ax)
        with page.figure("Clusters", "Rows that overlap here may differ in other columns.") as ax:
            report.plot_clusters(examples.X, labels, columns=axes, scale=space.scale, ax=ax)


@contextmanager
def _page(path: str, title: str, result: Result, examples: Examples) -> Iterator["Page"]:
    """A page with the headline figures first, then the caller's pictures, then the printed text."""
    from vecinos.report.page import Page

    page = Page(title, examples.table.path.name if examples.table.path else examples.table.source)
    facts = result.facts
    page.summary({name: show(facts[key]) for key, (name, show) in _TILES.items() if key in facts})
    findings = [block for block in result.blocks if isinstance(block, str)]
    page.notes(findings + [f"Warning: {line}" for line in console.remarks("warning")])
    yield page
    for block in result.blocks:
        if isinstance(block, Grid):
            page.table(block.title, block.header, block.rows)
    page.heading("What was read and decided")
    page.notes(console.remarks("note"))
    page.write(path)
    console.note(f"wrote the report to {path!r}")


def _regions(page: "Page", examples: Examples, recipe: Recipe, model: Model, axes: Axes) -> None:
    from vecinos import report

    classifiers = [model.settings]
    if isinstance(recipe.k, list) and 1 < len(recipe.k) <= _MOST_PANELS:
        classifiers = [clone(model.settings).set_params(n_neighbors=k) for k in recipe.k]
    X, y, scale = examples.X, examples.y, recipe.space.scale
    rows = "rows" if model.kept is None else "kept rows"
    caption = f"The same rule, fitted on the {rows} in these two dimensions alone."
    with page.panels(len(classifiers), "Decision regions", caption) as panels:
        for ax, classifier in zip(panels, classifiers, strict=True):
            report.plot_decision_regions(
                classifier, X, y, kept=model.kept, columns=axes, scale=scale, ax=ax
            )


def _kept_and_dropped(
    page: "Page", examples: Examples, space: Space, model: Model, axes: Axes
) -> None:
    from vecinos import report

    with page.figure("Kept and dropped rows") as ax:
        report.plot_selection(
            examples.X, examples.y, model.kept, columns=axes, scale=space.scale, ax=ax
        )
