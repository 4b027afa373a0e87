"""A score against the number of neighbours or of clusters, and gains against rank."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from vecinos.report.style import BLUE, INK, MUTED, ORANGE, add_legend, plain, styled, write_amounts

_MOST_MARKERS = 40
_LOGARITHMIC_SPAN = 100


def plot_error_by_k(choice: Any, *, label: str = "error", ax: Axes | None = None) -> Axes:
    """Plot leave-one-out and training error against the number of neighbours.

    Parameters
    ----------
    choice : result of `choose_n_neighbors`
    label : str, default="error"
        What the vertical axis measures.
    ax : matplotlib.axes.Axes, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from vecinos import KNeighborsClassifier, choose_n_neighbors
    >>> choice = choose_n_neighbors(KNeighborsClassifier(), *load_iris(return_X_y=True))
    >>> ax = plot_error_by_k(choice)
    """
    ax = styled(ax)
    error = choice.errors[list(choice.candidates).index(choice.best)]
    is_best = np.isclose(error, min(choice.errors), atol=0)
    entries = [
        (_curve(ax, choice.candidates, choice.errors, BLUE), "leave-one-out"),
        (_curve(ax, choice.candidates, choice.train_errors, ORANGE), "training"),
        (_ring(ax, choice, choice.errors), f"{'best' if is_best else 'used'}: k = {choice.best}"),
    ]
    _label_axes(ax, choice.candidates, "number of neighbours, k", plain(label, 50))
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    add_legend(ax, entries)
    return ax


def plot_inertia(choice: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the error of k-means against the number of clusters.

    Parameters
    ----------
    choice : result of `choose_n_clusters`
    ax : matplotlib.axes.Axes, default=None
    """
    ax = _by_n_clusters(ax, choice, choice.inertia, "inertia (sum of squared distances)")
    ax.set_ylim(bottom=0)
    return ax


def plot_silhouette(choice: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the mean silhouette against the number of clusters.

    Parameters
    ----------
    choice : result of `choose_n_clusters`
    ax : matplotlib.axes.Axes, default=None
    """
    return _by_n_clusters(ax, choice, choice.silhouette, "mean silhouette")


def plot_gains(rows: Any, found: Any, label: object, ax: Axes) -> None:
    """The share of a class that is `found` in each share of the `rows`, taken by rank."""
    ax = styled(ax)
    (model,) = ax.plot(rows, found, color=BLUE, linewidth=1.8)
    (chance,) = ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle="--")
    ax.set(xlabel="rows, from the likeliest", ylabel=f"share of {plain(label)} found")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax, [(model, "model"), (chance, "at random")])


def _by_n_clusters(ax: Axes | None, choice: Any, scores: Any, label: str) -> Axes:
    ax = styled(ax)
    _curve(ax, choice.candidates, scores, BLUE)
    best = _ring(ax, choice, scores)
    _label_axes(ax, choice.candidates, "number of clusters, K", label)
    add_legend(ax, [(best, f"best silhouette: K = {choice.best}")])
    return ax


def _curve(ax: Axes, counts: Any, scores: Any, color: str) -> Line2D:
    order = np.argsort(counts)
    marker = "o" if len(order) <= _MOST_MARKERS else ""
    points = np.take(counts, order), np.take(scores, order)
    return ax.plot(*points, color=color, marker=marker, markersize=3.5, linewidth=1.8)[0]


def _ring(ax: Axes, choice: Any, scores: Any) -> Line2D:
    score = scores[list(choice.candidates).index(choice.best)]
    return ax.plot(choice.best, score, "o", markersize=11, fillstyle="none", color=INK)[0]


def _label_axes(ax: Axes, counts: Any, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    write_amounts(ax.yaxis)
    if max(counts) >= _LOGARITHMIC_SPAN * min(counts):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
