"""The rows that selectors keep, drop and relabel, on a plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from vecinos.report import style
from vecinos.report.scene import (
    Entries,
    Scene,
    dots,
    frame,
    key,
    name_classes,
    rows_drawn,
    scene_of,
)
from vecinos.runtime.arrays import Bools
from vecinos.runtime.errors import InputError
from vecinos.selection.classifier import SelectedClassifier


def plot_selection(
    X: Any,
    y: Any,
    kept: Any,
    *,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw kept rows as dots and dropped ones as crosses, with the fewer of the two in front.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    kept : array-like
        Positions, such as a selector's `sample_indices_`, or a mask.
    columns, scale, ax
        As in `plot_decision_regions`.
    """
    scene = scene_of(X, y, columns, scale, kept)
    ax = frame(ax, scene)
    name_classes(ax, scene, _draw_selection(ax, scene, np.full(scene.total, True)))
    return ax


def plot_selection_stages(
    model: Any,
    X: Any,
    y: Any,
    *,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw all the rows, and beside them what each selector of a chain did to those that it got.

    A relabelled row is a diamond in its new colour, with an edge in the old.

    Parameters
    ----------
    model : SelectedClassifier
        Fitted on X and y.
    X, y, columns, scale
        As in `plot_decision_regions`.
    axes : list of matplotlib.axes.Axes, default=None
        One more than there are selectors.
    """
    if not isinstance(model, SelectedClassifier):
        raise InputError(f"model must be a fitted SelectedClassifier, not {model!r}.")
    check_is_fitted(model, "selectors_")
    if model.selectors_[0].sample_indices_.max() >= len(y):
        raise InputError(f"The model was fitted on more than these {len(y)} rows.")
    scene = scene_of(X, y, columns, scale, model.sample_indices_)
    # A selector may mark rows with a label of its own.
    labels, rows = np.ravel(y).astype(object), np.arange(scene.total)
    answers = (label for one in model.selectors_ for label in one.output_classes().tolist())
    classes = dict.fromkeys([*scene.classes.tolist(), *answers])
    codes = {label: at for at, label in enumerate(classes)}
    scene = scene._replace(classes=np.array([*codes], object), colors=style.palette(len(codes)))

    first, *others = axes = style.panels(axes, 1 + len(model.selectors_))
    dots(frame(first, scene), scene, rows_drawn(first, scene))
    style.add_title(first, f"{scene.total:,} rows")
    name_classes(first, scene)
    for ax, selector in zip(others, model.selectors_, strict=True):
        given, rows = np.isin(np.arange(scene.total), rows), rows[selector.sample_indices_]
        changed = np.full(scene.total, False)
        changed[rows] = labels[rows] != (new := selector.kept_labels().astype(object))
        labels[rows], before = new, scene
        now = np.array([codes[label] for label in labels[scene.rows]])
        scene = scene._replace(codes=now, is_kept=np.isin(np.arange(scene.total), rows))
        marks = _draw_selection(frame(ax, scene), scene, given)
        if changed.any():
            at = np.flatnonzero(changed[scene.rows])
            old, new = scene.colors[before.codes[at]], scene.colors[scene.codes[at]]
            (across, up), area = scene.plane.points[at].T, 1.5 * style.dot_area(4 * len(at))
            ax.scatter(across, up, area, new, marker="D", edgecolors=[*old], lw=area / 34, zorder=4)
            marks.append((key(style.INK, "D"), f"{changed.sum():,} relabelled"))
        style.add_legend(ax, marks)
        style.add_title(ax, type(selector).__name__)
    return axes


def _draw_selection(ax: Axes, scene: Scene, given: Bools) -> Entries:
    """Draw the rows that a selector was given, and return the legend of the marks."""
    n_given, n_kept = int(given.sum()), int(scene.is_kept.sum())
    mostly_kept = 2 * n_kept > n_given
    drawn = rows_drawn(ax, scene)
    drawn = drawn[given[scene.rows[drawn]]]
    shown_kept = scene.is_kept[scene.rows[drawn]]
    dots(ax, scene, drawn[shown_kept], "o", faint=mostly_kept, edge=style.INK)
    dots(ax, scene, drawn[~shown_kept], "X", faint=not mostly_kept, edge=style.INK)
    return [
        (key(style.INK, "o"), f"{n_kept:,} kept"),
        (key(style.INK, "X"), f"{n_given - n_kept:,} dropped"),
    ]
