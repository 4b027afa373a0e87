"""The figures of each job's report. Matplotlib is imported only once one is drawn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from vecinos import report
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.tables.wording import listing, quote
from vecinos.workflow.evaluation.scores import TENTHS, Trial, auc, gains
from vecinos.workflow.evaluation.summary import percent
from vecinos.workflow.model.distances import TableDistance, TextDistance
from vecinos.workflow.model.encoding import holds_dates
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.initial_centers import gives_centers
from vecinos.workflow.model.predictions import NewRows
from vecinos.workflow.model.training_data import TrainingData, find_all

if TYPE_CHECKING:
    from vecinos.report.page import Page


MOST_PANELS = 6
_MOST_PLANAR_ROWS = 2000
_CLASSES_IN_HALF_A_PAGE = 12
_DAY = 86_400  # seconds


def draw_error_by_k(model: FittedModel, curve: Any, label: str, page: "Page") -> None:
    caption = (
        "The ring marks the model's k on the leave-one-out curve, which only serves to compare "
        "values of k. Training error flatters a small k, because each row votes for itself."
    )
    if model.has_learnt_weights:
        caption += (
            " Neither curve is a test score: the feature weights were learnt from all the "
            "rows, the one left out included, so both errors are too low."
        )
    with page.figure("Error against k", caption) as ax:
        report.plot_error_by_k(curve, label=label, ax=ax)
        if model.class_sizes:
            ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def draw_predictions(model: FittedModel, trial: Trial, page: "Page") -> None:
    with page.figure("Predicted against actual", f"Tested {trial.how}.") as ax:
        report.plot_predictions(trial.truth, trial.predicted, ax=ax)


def draw_confusion(model: FittedModel, trial: Trial, page: "Page") -> None:
    from vecinos.report.curves import plot_gains

    wide = len(model.class_sizes) > _CLASSES_IN_HALF_A_PAGE
    with page.figure("Confusion matrix", f"Tested {trial.how}.", wide) as ax:
        report.plot_confusion(trial.truth, trial.predicted, ax=ax)
    if trial.confidence is not None:
        _draw_calibration(model, trial, page)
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


def _draw_calibration(model: FittedModel, trial: Trial, page: "Page") -> None:
    came_true, given, what = trial.truth == trial.predicted, trial.confidence, "the predicted class"
    if trial.shares is not None:
        came_true, what = trial.truth == model.rare_class, quote(model.rare_class)
        given = trial.shares
    caption = f"Rows by their probability of {what}. On the line, it means what it says."
    with page.figure("Calibration", caption) as ax:
        report.plot_calibration(came_true, given, ax=ax)


def draw_feature_weights(model: FittedModel, page: "Page") -> None:
    caption = "Each column's share of the distance between two rows, as the model has learnt it."
    with page.figure("Learnt weights", caption) as ax:
        report.plot_feature_weights(model.estimator.feature_weights_, model.schema.names, ax=ax)


def draw_comparison(scores: Any, page: "Page") -> None:
    caption = "Up and to the left is better. The line joins the methods that none beats on both."
    with page.figure("Accuracy against storage", caption) as ax:
        report.plot_accuracy_by_storage(scores, ax=ax)


@dataclass(frozen=True)
class Maps:
    """The figures that show the training rows on a plane."""

    data: TrainingData
    distance: TableDistance
    axes: list[str] | None = None  # two features, or None for principal components

    @classmethod
    def of(cls, data: TrainingData, distance: TableDistance, plot: Any) -> Self:
        """With the axes that the user has asked for, if any."""
        maps, features = cls(data, distance), data.schema.names
        if not (names := find_all(data.table, plot)):
            # Longitude across and latitude up, as on a map.
            return cls(data, distance, features[::-1]) if distance.kind.in_radians else maps
        types = data.schema.types
        numeric = [name for name in types if types[name].kind in ("number", "date")]
        if len(names) != 2 or not {*names} <= {*numeric}:
            choices = listing(numeric) or "none"
            raise InputError(Argument("plot"), f" takes two of the numeric features: {choices}")
        if not maps.exist:
            note(Argument("plot"), " has no effect: this report has no map of the rows")
        return maps if names == features and maps.are_planar else cls(data, distance, names)

    @property
    def exist(self) -> bool:
        """Only points are drawn, and only by their classes or clusters."""
        has_points = not (self.distance.kind.is_pairwise or isinstance(self.distance, TextDistance))
        return has_points and self.data.schema.target_type is None

    @property
    def are_planar(self) -> bool:
        """Whether a map shows all that the model sees, and legibly."""
        X = self.data.X
        if X.width != 2 or len(X) > _MOST_PLANAR_ROWS or self.data.weights is not None:
            return False
        is_complete = all(cells.dtype.is_numeric() and not cells.has_nulls() for cells in X)
        return is_complete and self.exist and not self.distance.kind.in_radians

    def draw_neighbors(self, model: FittedModel, new: NewRows, page: "Page") -> None:
        """The first new rows, in the model's own units so that even its ties are the same."""
        from vecinos.report.style import add_footnote

        queries = np.asarray(model.encoding.apply(new.X[:MOST_PANELS]), np.float64)
        drawn = np.flatnonzero(np.isfinite(queries).all(axis=1))
        if not (len(drawn) and isinstance(model.voter, KNeighborsClassifier)):
            return
        kept, vectorizer = np.s_[:] if model.kept is None else model.kept, model.encoding.vectorizer
        suffix = "" if vectorizer is None or {*vectorizer.scales} == {1} else ", scaled"
        names = [name + suffix for name in self.data.schema.names]
        X = pl.DataFrame(np.asarray(model.encoding.apply(self.data.X))[kept], names, orient="row")
        y = self._learnt_labels(model)[kept]
        caption = "The cross is a new row. Each class has its neighbours and its share of the vote."
        if len(new.X) > len(drawn):
            caption += f" Of {len(new.X):,} new rows, the first are shown."
        with self._panels(page, len(drawn), "New rows and their neighbours", caption) as panels:
            for ax, at in zip(panels, drawn, strict=True):
                report.plot_neighbors(model.voter, X, y, queries[at], ax=ax)
                add_footnote(ax, f"line {new.table.lines[at]}")

    def draw_regions(self, model: FittedModel, ks: list[int], page: "Page") -> None:
        """Any selection, and the decision regions of each of a few values of k."""
        rows = self.data.X, self._learnt_labels(model)
        view: dict[str, Any] = {"columns": self.axes, "scale": self.distance.scale}
        n_stages = len(getattr(model.estimator, "selectors_", ()))
        if n_stages > 1 or (rows[1] != self.data.y).any():
            with self._panels(page, 1 + n_stages, "Selection, stage by stage") as panels:
                given = self.data.X, self.data.y
                report.plot_selection_stages(model.estimator, *given, **view, axes=panels)
        elif model.kept is not None:
            with self._panels(page, 1, "Kept and dropped rows") as (ax,):
                report.plot_selection(*rows, model.kept, **view, ax=ax)
        classifiers = [model.settings]
        if 1 < len(ks) <= MOST_PANELS:
            classifiers = [clone(model.settings).set_params(n_neighbors=k) for k in ks]
        which = "rows" if model.kept is None else "kept rows"
        caption = f"The same rule, fitted on the {which} in these two dimensions alone."
        if self.axes is None and len(self.data.schema.names) > 2:
            caption += " They are the first two principal components."
        with self._panels(page, len(classifiers), "Decision regions", caption) as panels:
            for ax, classifier in zip(panels, classifiers, strict=True):
                report.plot_decision_regions(classifier, *rows, kept=model.kept, **view, ax=ax)
        facts = model.facts()
        is_euclidean = facts["metric"] == "euclidean" and model.settings.feature_weights is None
        if facts.get("n_neighbors") == 1 and is_euclidean and self.are_planar:
            caption = "Each holds the points nearest to its row."
            with self._panels(page, 1, "Voronoi cells", caption) as (ax,):
                report.plot_voronoi(*rows, kept=model.kept, **view, ax=ax)

    def draw_clusters(self, model: FittedModel, choice: Any, page: "Page") -> None:
        if choice is not None:
            with page.figure("Error against K", "More clusters always fit better.") as ax:
                report.plot_inertia(choice, ax=ax)
            with page.figure("Silhouette against K", "Higher means better separated.") as ax:
                report.plot_silhouette(choice, ax=ax)
        if not self.exist:
            return
        kmeans, X, centers = model.estimator, self.data.X, None
        view: dict[str, Any] = {"columns": self.axes, "scale": self.distance.scale}
        caption = "Stars are centres. Rows that overlap here may differ in other columns."
        is_planar = kmeans.metric == "euclidean" and self.are_planar
        order = [1, 0] if self.axes else [0, 1]  # on a plane, the only other choice is to swap them
        if is_planar and (vectorizer := model.encoding.vectorizer):
            centers = (kmeans.cluster_centers_ * vectorizer.scales + vectorizer.centres)[:, order]
            X, view["columns"], caption = X[:, order], None, "Stars are centres."
        with self._panels(page, 1, "Clusters", caption) as (ax,):
            report.plot_clusters(X, kmeans.labels_, centers=centers, **view, ax=ax)
        if is_planar and _is_one_plain_run(kmeans):
            if gives_centers(kmeans.init):
                kmeans = clone(kmeans).set_params(init=np.array(kmeans.init)[:, order])
            caption = "Rows join the nearest centre, which then moves to their mean."
            with self._panels(page, MOST_PANELS, "k-means, step by step", caption) as panels:
                report.plot_kmeans_steps(kmeans, X, **view, axes=panels)

    @contextmanager
    def _panels(self, page: "Page", count: int, title: str, caption: str = "") -> Iterator[Any]:
        """The page's, with dates on any axis that is named after a column that counts days."""
        from vecinos.report.style import AXIS_LETTERS, plain
        from vecinos.report.time_axes import write_times

        types = self.data.schema.types
        dated = {plain(name, AXIS_LETTERS): name for name in types if types[name].kind == "date"}
        with page.panels(count, title, caption) as panels:
            yield panels
            for axis in (axis for ax in panels for axis in (ax.xaxis, ax.yaxis)):
                if (name := dated.get(axis.get_label_text())) is not None:
                    write_times(axis, holds_dates(self.data.X[name]), unit=_DAY)

    def _learnt_labels(self, model: FittedModel) -> Array:
        """The rows' labels, with any that a selection changed."""
        labels = self.data.y.astype(object)
        if model.kept is not None:
            labels[model.kept] = model.estimator.selectors_[-1].kept_labels()
        return labels


def _is_one_plain_run(kmeans: Any) -> bool:
    """Only then is the run that is drawn on the plane the one that gave the clusters."""
    if gives_centers(kmeans.init):
        return kmeans.refine in ("auto", False)
    is_single = kmeans.n_init == 1 or (kmeans.n_init == "auto" and kmeans.init == "k-means++")
    return is_single and not kmeans.refine
