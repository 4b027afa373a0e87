"""A score against the number of neighbours or of clusters, and gains against rank."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from vecinos.report.style import BLUE, INK, MUTED, ORANGE, add_legend, plain, styled, write_amounts
from vecinos.runtime.errors import InputError

_MOST_BARS = 20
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


def plot_calibration(came_true: Any, probabilities: Any, *, ax: Axes | None = None) -> Axes:
    """Plot how often something came true against the probability that it was given.

    Each point is a tenth of the rows, or at least 20 of them, in order of probability.

    Parameters
    ----------
    came_true : boolean array-like of shape (n_samples,)
    probabilities : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None
    """
    outcomes, given = np.asarray(came_true, float), np.asarray(probabilities, float)
    if given.ndim != 1 or not 0 < len(given) == len(outcomes):
        raise InputError("came_true and probabilities need one value each for the same rows.")
    ax, bins = styled(ax), np.array_split(np.argsort(given), np.clip(len(given) // 20, 1, 10))
    means = [[values[rows].mean() for rows in bins] for values in (given, outcomes)]
    (ideal,) = ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle="--")
    (model,) = ax.plot(*means, color=BLUE, marker="o", markersize=4, linewidth=1.8)
    ax.set(xlabel="probability given", ylabel="share that came true")
    add_legend(ax, [(model, "model"), (ideal, "perfect")])
    return ax


def plot_feature_weights(weights: Any, names: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the weights of the 20 heaviest columns, as bars.

    Parameters
    ----------
    weights : array-like of shape (n_features,)
        Shares, such as the `feature_weights_` of a learned estimator.
    names : sequence of str
    ax : matplotlib.axes.Axes, default=None
    """
    ax, heaviest = styled(ax), np.argsort(weights, kind="stable")[-_MOST_BARS:]
    ax.barh(range(len(heaviest)), np.take(weights, heaviest), color=BLUE)
    ax.set_yticks(range(len(heaviest)), [plain(names[at]) for at in heaviest])
    ax.set(xlabel="share of the distance")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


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
