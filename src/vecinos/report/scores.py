"""How good the answers are: confusion, predicted against actual, accuracy against storage."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import PercentFormatter

from vecinos.report import style
from vecinos.report.scene import classes_of
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError

_MOST_CLASSES = 30
_MARKS = "oDs^vPX"


def plot_confusion(y_true: Any, y_pred: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix: right answers in blue, errors in red, shaded by share of the row.

    A predicted label that is never the true one, such as "rejected", gets a column but no row.
    Of more than 30 classes, those in the most errors are shown.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None

    Examples
    --------
    >>> ax = plot_confusion(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> [text.get_text() for text in ax.texts]
    ['1', '1', '1']
    """
    names, actual, predicted = _coded(*_paired(y_true, y_pred))
    wrong = actual != predicted
    errors = np.bincount(np.append(actual[wrong], predicted[wrong]), minlength=len(names))
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES])
    n_classes = actual.max() + 1
    n_rows = int((shown < n_classes).sum())

    place = np.full(len(names), len(shown))  # the last row and column gather all the others
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1,) * 2, np.int64)
    np.add.at(counts, (place[actual], place[predicted]), 1)
    labels = [style.plain(names[code], 20) for code in shown]

    ax = style.styled(ax, grid=False)
    if len(shown) < len(names):
        labels.append("(others)")
        style.add_footnote(ax, f"the {n_rows} of {n_classes:,} classes in the most errors")
    _draw_matrix(ax, counts[: max(n_rows, 1), : len(labels)], labels)
    return ax


def _paired(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    actual, predicted = np.ravel(y_true), np.ravel(y_pred)
    if len(actual) != len(predicted) or not len(actual):
        lengths = f"{len(actual)} and {len(predicted)}"
        raise InputError(f"y_true and y_pred must have one length, above 0, not {lengths}.")
    return actual, predicted


def _coded(actual: Array, predicted: Array) -> tuple[list[Any], Ints, Ints]:
    """The true classes in order, then the labels only ever predicted, and each cell's position."""
    classes, actual_codes = classes_of(actual)
    code_of = {name: code for code, name in enumerate(classes.tolist())}
    codes = [code_of.setdefault(name, len(code_of)) for name in predicted.tolist()]
    return list(code_of), actual_codes, np.array(codes)


def _draw_matrix(ax: Axes, counts: Ints, labels: list[str]) -> None:
    n_rows, n_columns = counts.shape
    # The root lets a rare error be seen beside a full diagonal.
    depth = np.sqrt(counts / np.maximum(1, counts.sum(axis=1, keepdims=True)))
    right = np.eye(n_rows, n_columns, dtype=bool)[..., None]
    colors = np.where(right, colormaps["Blues"](0.8 * depth), colormaps["Reds"](0.8 * depth))
    colors[counts == 0] = to_rgba("#f6f7f9")
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    ax.pcolormesh(*edges, colors, edgecolors="white", linewidth=0.8)

    width, height = 72 * style.inches(ax) / (n_columns, n_rows)  # of a cell, in points
    size = min(11, 0.8 * height, 1.4 * width / len(str(counts.max())))
    for row, column in np.argwhere(counts):
        color = "white" if depth[row, column] > 0.72 else style.INK
        count = str(counts[row, column])
        ax.text(column, row, count, ha="center", va="center", fontsize=size, color=color)

    size = min(9, height, width)
    slant: dict[str, Any] = {}
    if 0.65 * size * max(map(len, labels)) > width:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(n_columns), labels, fontsize=size, **slant)
    ax.set_yticks(range(n_rows), labels[:n_rows], fontsize=size)
    ax.set(xlabel="predicted", ylabel="actual", ylim=(n_rows - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def plot_predictions(y_true: Any, y_pred: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a regressor's predictions against the actual values, with the line of no error.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None
    """
    pairs = np.column_stack([values.astype(float) for values in _paired(y_true, y_pred)])
    drawn = pairs[style.sample(len(pairs))]
    ax, area = style.styled(ax), style.dot_area(len(drawn))
    style.scatter(ax, drawn, s=area, color=style.BLUE, alpha=0.55, linewidths=0)
    ends = [np.nanmin(drawn), np.nanmax(drawn)]
    (diagonal,) = ax.plot(ends, ends, color=style.INK, linewidth=1, linestyle="--")
    ax.set(xlabel="actual", ylabel="predicted")
    style.write_amounts(ax.xaxis, ax.yaxis)
    style.add_legend(ax, [(diagonal, "no error")])
    if len(drawn) < len(pairs):
        style.add_footnote(ax, f"{len(drawn):,} of {len(pairs):,} rows drawn")
    return ax


def plot_accuracy_by_storage(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Plot each selector's accuracy against the share of the rows that it keeps.

    A line joins the selectors that no other beats on both counts.

    Parameters
    ----------
    comparison : result of `compare_selectors`
    ax : matplotlib.axes.Axes, default=None
    """
    names = [score.name for score in comparison]
    points = np.array([(score.kept, score.accuracy) for score in comparison])
    ax = style.styled(ax)
    ax.plot(*points[_unbeaten(points)].T, color=style.MUTED, linewidth=1, linestyle="--")
    # A mark grows for each later one at its place, so that it shows from behind them.
    sizes = 9 + 4 * np.triu((points[:, None] == points).all(axis=2), 1).sum(axis=1)
    marks = []
    for point, size, color, marker in zip(points, sizes, style.palette(len(names)), cycle(_MARKS)):
        marks += ax.plot(*point, marker, color=color, markersize=size, markeredgecolor="white")
    ax.margins(y=0.1)
    ax.set(xlabel="rows kept", ylabel="accuracy", xlim=(-0.03, 1.03))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.add_legend(ax, list(zip(marks, names, strict=True)))
    return ax


def _unbeaten(points: Array) -> Ints:
    """From the fewest rows to the most, the points more accurate than all before them."""
    order = np.lexsort((-points[:, 1], points[:, 0]))
    best_before = np.maximum.accumulate(np.append(-np.inf, points[order, 1]))[:-1]
    return np.compress(points[order, 1] > best_before, order)
