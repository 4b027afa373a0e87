"""The figures of each job's report. Matplotlib is imported only once one is drawn."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sklearn.base import clone

from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.tables.wording import listing, quote
from vecinos.workflow.evaluation.scores import TENTHS, Trial, auc, gains
from vecinos.workflow.evaluation.summary import percent
from vecinos.workflow.model.distances import TextDistance
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.initial_centers import gives_centres
from vecinos.workflow.model.predictions import NewRows
from vecinos.workflow.model.trainer import LARGEST_K, Trainer
from vecinos.workflow.model.training_data import Examples, column_of, find_all

if TYPE_CHECKING:
    from vecinos.report.page import Page

Axes = list[str] | None  # two features, or None for principal components

_MOST_PANELS = 6
_MOST_PLANAR_ROWS = 2000
_CLASSES_IN_HALF_A_PAGE = 12
_DAY = 86_400  # seconds
_LONGEST_DURATION = 100  # days; a column of dates all so near to 1970 holds times or durations


def plot_columns(plot: Any, examples: Examples, trainer: Trainer) -> Axes:
    if not (names := find_all(examples.table, plot)):
        # Longitude across and latitude up, as on a map.
        return examples.schema.names[::-1] if trainer.distance.kind.in_radians else None
    types = examples.schema.types
    numeric = [name for name in types if types[name].kind in ("number", "date")]
    if len(names) != 2 or not {*names} <= {*numeric}:
        choices = listing(numeric) or "none"
        raise InputError(Argument("plot"), f" takes two of the numeric features: {choices}")
    if not _has_maps(trainer):
        note(Argument("plot"), " has no effect: this report has no map of the rows")
    return None if names == examples.schema.names and _is_planar(examples, trainer) else names


def supervised(
    examples: Examples,
    trainer: Trainer,
    model: FittedModel,
    choice: Any,
    trial: Trial | None,
    axes: Axes,
    explained: NewRows | None,
    page: "Page",
) -> None:
    from vecinos import report

    if (curve := _error_curve(examples, trainer, model, choice)) is not None:
        caption = (
            "The ring marks the model's k on the leave-one-out curve, which only serves to compare "
            "values of k. Training error flatters a small k, because each row votes for itself."
        )
        if isinstance(trainer.distance.arguments.get("feature_weights"), str):
            caption += (
                " Neither curve is a test score: the feature weights were learnt from all the "
                "rows, the one left out included, so both errors are too low."
            )
        with page.figure("Error against k", caption) as ax:
            label = "error" if examples.has_classes else "mean squared error"
            report.plot_error_by_k(curve, label=label, ax=ax)
            if examples.has_classes:
                ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    if trial is not None:
        tested(model, trial, page)
    if explained is not None and _is_planar(examples, trainer):
        _neighbours(examples, model, explained, page)
    if _has_maps(trainer):
        _maps(examples, trainer, model, axes, page)


def _neighbours(examples: Examples, model: FittedModel, new: NewRows, page: "Page") -> None:
    """The first new rows, in the model's own units so that even its ties are the same."""
    from vecinos import report

    queries = np.asarray(model.encoding.apply(new.X[:_MOST_PANELS]), np.float64)
    drawn = np.flatnonzero(np.isfinite(queries).all(axis=1))
    if not (len(drawn) and isinstance(model.voter, KNeighborsClassifier)):
        return
    kept, vectorizer = np.s_[:] if model.kept is None else model.kept, model.encoding.vectorizer
    is_scaled = vectorizer is not None and {*vectorizer.scales} != {1}
    names = [name + ", scaled" * is_scaled for name in examples.schema.names]
    X = pl.DataFrame(np.asarray(model.encoding.apply(examples.X))[kept], names, orient="row")
    y = _learnt_labels(examples, model)[kept]
    caption = "The cross is a new row. Each class has its neighbours and its share of the vote."
    if len(new.X) > len(drawn):
        caption += f" Of {len(new.X):,} new rows, the first are shown."
    with page.panels(len(drawn), "New rows and their neighbours", caption) as panels:
        for ax, at in zip(panels, drawn, strict=True):
            report.plot_neighbors(model.voter, X, y, queries[at], ax=ax)
            report.style.add_footnote(ax, f"line {new.table.lines[at]}")
            _date_axes(ax, examples)


def _maps(
    examples: Examples, trainer: Trainer, model: FittedModel, axes: Axes, page: "Page"
) -> None:
    from vecinos import report

    rows = examples.X, _learnt_labels(examples, model)
    view: dict[str, Any] = {"columns": axes, "scale": trainer.distance.scale}
    if len(trainer.methods) > 1 or (rows[1] != examples.y).any():
        with page.panels(1 + len(trainer.methods), "Selection, stage by stage") as panels:
            given = examples.X, examples.y
            report.plot_selection_stages(model.estimator, *given, **view, axes=panels)
            _date_axes(panels, examples)
    elif model.kept is not None:
        with page.figure("Kept and dropped rows") as ax:
            report.plot_selection(*rows, model.kept, **view, ax=ax)
            _date_axes(ax, examples)
    classifiers, ks = [model.settings], trainer.candidates or []
    if 1 < len(ks) <= _MOST_PANELS:
        classifiers = [clone(model.settings).set_params(n_neighbors=k) for k in ks]
    which = "rows" if model.kept is None else "kept rows"
    caption = f"The same rule, fitted on the {which} in these two dimensions alone."
    if axes is None and len(examples.schema.names) > 2:
        caption += " They are the first two principal components."
    with page.panels(len(classifiers), "Decision regions", caption) as panels:
        for ax, classifier in zip(panels, classifiers, strict=True):
            report.plot_decision_regions(classifier, *rows, kept=model.kept, **view, ax=ax)
        _date_axes(panels, examples)
    facts = model.facts()
    is_euclidean = facts["metric"] == "euclidean" and model.settings.feature_weights is None
    if facts.get("n_neighbors") == 1 and is_euclidean and _is_planar(examples, trainer):
        with page.figure("Voronoi cells", "Each holds the points nearest to its row.") as ax:
            report.plot_voronoi(*rows, kept=model.kept, **view, ax=ax)
            _date_axes(ax, examples)


def tested(model: FittedModel, trial: Trial, page: "Page") -> None:
    from vecinos import report
    from vecinos.report.curves import plot_gains

    title, plot = "Predicted against actual", report.plot_predictions
    if model.task == "classify":
        title, plot = "Confusion matrix", report.plot_confusion
    wide = len(model.class_sizes) > _CLASSES_IN_HALF_A_PAGE
    with page.figure(title, f"Tested {trial.how}.", wide) as ax:
        plot(trial.truth, trial.predicted, ax=ax)
    if math.isnan(auc(trial, model)):
        return
    rows, found = gains(trial, model)
    rare = quote(model.rare_class)
    caption = f"Going down the rows from the likeliest to be {rare}: how much of it is found."
    with page.figure("Gains by rank", caption) as ax:
        plot_gains(rows, found, model.rare_class, ax)
    cells = [
        [f"{top:.0%}", percent(share), f"{share / top:.1f}"]
        for top, share in zip(TENTHS, np.interp(TENTHS, rows, found), strict=True)
    ]
    caption = "Lift is how many times more they hold than as many rows picked at random."
    page.table("Gains in figures", ["top rows", f"share of {rare}", "lift"], cells, caption)


def comparison(scores: Any, page: "Page") -> None:
    from vecinos import report

    caption = "Up and to the left is better. The line joins the methods that none beats on both."
    with page.figure("Accuracy against storage", caption) as ax:
        report.plot_accuracy_by_storage(scores, ax=ax)


def clusters(
    examples: Examples, trainer: Trainer, model: FittedModel, choice: Any, axes: Axes, page: "Page"
) -> None:
    from vecinos import report

    if choice is not None:
        with page.figure("Error against K", "More clusters always fit better.") as ax:
            report.plot_inertia(choice, ax=ax)
        with page.figure("Silhouette against K", "Higher means better separated.") as ax:
            report.plot_silhouette(choice, ax=ax)
    if not _has_maps(trainer):
        return
    kmeans, X, centres = model.estimator, examples.X, None
    view: dict[str, Any] = {"columns": axes, "scale": trainer.distance.scale}
    caption = "Stars are centres. Rows that overlap here may differ in other columns."
    is_planar = kmeans.metric == "euclidean" and _is_planar(examples, trainer)
    order = [1, 0] if axes else [0, 1]  # on a plane, the only other choice is to swap them
    if is_planar and (vectorizer := model.encoding.vectorizer):
        centres = (kmeans.cluster_centers_ * vectorizer.scales + vectorizer.centres)[:, order]
        X, view["columns"], caption = X[:, order], None, "Stars are centres."
    with page.figure("Clusters", caption) as ax:
        report.plot_clusters(X, kmeans.labels_, centers=centres, **view, ax=ax)
        _date_axes(ax, examples)
    # Only a single plain run on the plane is the run that gave these clusters.
    if is_planar and not kmeans.refine and kmeans._settings().n_init == 1:
        if gives_centres(kmeans.init):
            kmeans = clone(kmeans).set_params(init=np.array(kmeans.init)[:, order])
        caption = "Rows join the nearest centre, which then moves to their mean."
        with page.panels(_MOST_PANELS, "k-means, step by step", caption) as panels:
            report.plot_kmeans_steps(kmeans, X, **view, axes=panels)
            _date_axes(panels, examples)


def _date_axes(panels: Any, examples: Examples) -> None:
    """Write dates on the axes that are named after a column of them, and so count days."""
    from vecinos.report.style import AXIS_LETTERS, plain
    from vecinos.report.time_axes import write_times

    dated = (
        name for name, column_type in examples.schema.types.items() if column_type.kind == "date"
    )
    names = {plain(name, AXIS_LETTERS): name for name in dated}
    for axis in (axis for ax in np.ravel(panels) for axis in (ax.xaxis, ax.yaxis)):
        if (name := names.get(axis.get_label_text())) is not None:
            are_dates = (column_of(examples.X, name).abs() > _LONGEST_DURATION).any()
            write_times(axis, are_dates, unit=_DAY)


def _is_planar(examples: Examples, trainer: Trainer) -> bool:
    """Whether a map shows all that the model sees, and legibly."""
    X = examples.X
    if X.width != 2 or len(X) > _MOST_PLANAR_ROWS or examples.weights is not None:
        return False
    is_complete = all(cells.dtype.is_numeric() and not cells.has_nulls() for cells in X)
    return is_complete and _has_maps(trainer) and not trainer.distance.kind.in_radians


def _learnt_labels(examples: Examples, model: FittedModel) -> Array:
    """The rows' labels, with any that a selection changed."""
    labels = examples.y.astype(object)
    if model.kept is not None:
        labels[model.kept] = model.estimator.selectors_[-1].kept_labels()
    return labels


def _has_maps(trainer: Trainer) -> bool:
    distance = trainer.distance
    has_points = not (distance.kind.is_pairwise or isinstance(distance, TextDistance))
    return has_points and trainer.task != "regress"


def _error_curve(examples: Examples, trainer: Trainer, model: FittedModel, choice: Any) -> Any:
    """The errors to plot, with the model's k: those that chose it, or else some around it."""
    is_fixed = trainer.methods or not isinstance(getattr(trainer.estimator, "weights", None), str)
    if is_fixed or (choice is not None and len(choice.candidates) > _MOST_PANELS):
        return choice
    k = model.voter.n_neighbors_
    ks = sorted({*range(1, LARGEST_K + 1), *(trainer.candidates or ()), k})
    encoding, distance = trainer.distance.fit(examples)
    X = encoding.apply(examples.X)
    curve = replace(trainer, candidates=ks).configure(X, examples, distance)[1]
    return curve._replace(best=k) if curve is not None and k in curve.candidates else None
