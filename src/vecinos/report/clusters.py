"""Clusters on a plane, and the steps by which k-means reaches them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.spatial.distance import cdist
from sklearn.base import clone

from vecinos.cluster.kmeans import KMeans
from vecinos.cluster.steps import Step, kmeans_steps
from vecinos.encoding.containers import as_table
from vecinos.report import style
from vecinos.report.scene import (
    Scene,
    cells,
    dots,
    frame,
    name_centers,
    name_classes,
    rows_drawn,
    scene_of,
    stars,
)
from vecinos.runtime.errors import InputError

_PANELS = 6


def plot_clusters(
    X: Any,
    labels: Any,
    *,
    centers: Any = None,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows in the colour of their cluster, with a star and a name at each centre.

    If X has just two numeric columns and every row lies in its own centre's Voronoi cell, the cells
    are drawn too, on equal axes.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Such as `KMeans.labels_`.
    centers : array-like of shape (n_clusters, n_features), default=None
        Such as `KMeans.cluster_centers_`. With None, and where the plane is not X itself, each
        cluster's mean is marked.
    columns, scale, ax
        As in `plot_decision_regions`.
    """
    scene = scene_of(X, labels, columns, scale)
    plane, marked, has_cells = scene.plane, scene.means(), False
    if plane.is_whole_table and centers is not None:
        marked, numbers = np.asarray(centers, np.float64), scene.classes.tolist()
        if marked.shape[1:] != (2,) or not {*numbers} <= {*range(len(marked))}:
            raise InputError("centers must have a row of two numbers for each label, from 0.")
        marked = marked[scene.classes.astype(np.int64)]
    if plane.is_whole_table and 1 < len(marked) <= style.MOST_SHAPES:
        distances = cdist(plane.points / plane.units, marked / plane.units)
        own = np.take_along_axis(distances, scene.codes[:, None], axis=1).ravel()
        has_cells = np.allclose(own, distances.min(axis=1), rtol=1e-9, atol=0)

    ax = frame(ax, scene, marked, equal=has_cells)
    dots(ax, scene, rows_drawn(ax, scene))
    if has_cells:
        cells(ax, marked, scene.colors, plane.units)
    if style.fits_legend(len(marked)):
        stars(ax, marked, scene.colors)
        name_centers(ax, scene, marked + np.array([0, 0.07]) * np.ptp(ax.get_ylim()))
    name_classes(ax, scene)
    return ax


def plot_kmeans(
    kmeans: Any,
    X: Any,
    *,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw where one run of k-means ends: its cells, its error, and the path of each centre.

    The run is that of a copy of `kmeans` on the plane, with `n_init=1` and `refine=False`. Its
    steps are those of `vecinos.trace`.

    Parameters
    ----------
    kmeans : KMeans
        Euclidean. Any centres in `init` are points of the plane, in the units of its axes.
    X, columns, scale, ax
        As in `plot_decision_regions`.

    Examples
    --------
    >>> from vecinos import KMeans
    >>> X = [[0, 0], [0, 1], [4, 0], [4, 1]]
    >>> plot_kmeans(KMeans(2, init=[[0, 0], [0, 1]]), X).get_title("left")
    'step 2: error 16'
    >>> plot_kmeans(KMeans(2, init=[[0, 0], [4, 1]]), X).get_title("left")
    'step 2: error 1'
    """
    scene, steps = _run(kmeans, X, columns, scale)
    return _draw_step(ax, scene, steps, len(steps) - 1)


def plot_kmeans_steps(
    kmeans: Any,
    X: Any,
    *,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw the run of `plot_kmeans` step by step, and last its falling error.

    Each panel has the rows assigned to that step's centres, and an arrow to where each moves next.

    Parameters
    ----------
    kmeans, X, columns, scale
        As in `plot_kmeans`.
    axes : list of matplotlib.axes.Axes, default=None
        Three or more; by default up to six. If they are too few for every step, the steps are
        spread from the first to the last. Any that are not needed are hidden.
    """
    scene, steps = _run(kmeans, X, columns, scale)
    count = min(len(steps) + 1, _PANELS) if axes is None else max(3, np.size(np.array(axes)))
    axes = style.panels(axes, count)
    shown = np.linspace(0, len(steps) - 1, min(len(steps), count - 1)).round().astype(int)
    for ax, at in zip(axes, shown, strict=False):
        _draw_step(ax, scene, steps, at)
    _draw_errors(axes[len(shown)], steps, len(steps) - 1)
    for ax in axes[len(shown) + 1 :]:
        ax.set_visible(False)
    return axes


def animate_kmeans(
    kmeans: Any, X: Any, *, columns: Sequence[Any] | None = None, scale: bool = False
) -> FuncAnimation:
    """Animate the run of `plot_kmeans`, whose arguments it takes, beside its falling error.

    Frames assign the rows and move the centres by turns. `save("run.gif")` writes the animation,
    and a notebook shows it once `rcParams["animation.html"]` is "jshtml".
    """
    from matplotlib import pyplot

    scene, steps = _run(kmeans, X, columns, scale)
    left, right = style.panels(None, 2)
    figure: Any = left.figure

    def draw(number: int) -> list[Axes]:
        left.clear()
        right.clear()
        _draw_step(left, scene, steps, number // 2, has_moved=number % 2 == 1)
        _draw_errors(right, steps, number // 2)
        return [left, right]

    # A layout that is made once neither shakes the frames nor slows them.
    draw(0)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pyplot.close(figure)  # or a notebook would show it beside the animation
    return FuncAnimation(figure, draw, 2 * len(steps) - 1, interval=900)


def _run(
    kmeans: Any, X: Any, columns: Sequence[Any] | None, scale: bool
) -> tuple[Scene, list[Step]]:
    """The plane, and the steps on it, with their centres in the units of its axes."""
    if not isinstance(kmeans, KMeans) or kmeans.metric != "euclidean":
        raise InputError(f"kmeans must be a KMeans with metric='euclidean', not {kmeans!r}.")
    scene = scene_of(X, np.zeros(as_table(X).shape[0]), columns, scale)
    units, kmeans = scene.plane.units, clone(kmeans).set_params(n_init=1, refine=False)
    if np.shape(kmeans.init)[1:] == (2,):
        kmeans.set_params(init=np.asarray(kmeans.init) / units)
    steps = kmeans_steps(kmeans, scene.plane.points / units)
    steps = [step._replace(centers=step.centers * units) for step in steps]
    return scene._replace(colors=style.palette(kmeans.n_clusters)), steps


def _draw_step(
    ax: Axes | None, scene: Scene, steps: list[Step], at: int, has_moved: bool = False
) -> Axes:
    step, paths = steps[at], np.array([step.centers for step in steps])
    ax = frame(ax, scene, paths[0], equal=True)
    dots(ax, scene._replace(codes=step.labels), rows_drawn(ax, scene))
    cells(ax, step.centers, scene.colors, scene.plane.units)
    stars(ax, paths[at + has_moved], scene.colors)
    across, up = paths[: at + 1].transpose(2, 0, 1)
    ax.plot(across, up, ".-", color=style.INK, linewidth=1, markersize=4, zorder=3.5)
    if at + 1 < len(steps):
        arrow = {"arrowstyle": "-|>", "color": style.INK, "shrinkA": 0, "shrinkB": 0}
        for start, end in zip(paths[at], paths[at + 1], strict=True):
            if (start != end).any():
                ax.annotate("", end, start, arrowprops=arrow, zorder=5)
    style.add_title(ax, f"step {at + 1}: error {step.error:,.6g}")
    return ax


def _draw_errors(ax: Axes, steps: list[Step], last: int) -> None:
    errors = [step.error for step in steps]
    curve = range(1, last + 2), errors[: last + 1]
    style.styled(ax).plot(*curve, "o-", color=style.BLUE, markersize=4, clip_on=False)
    ax.set(xlabel="step", ylabel="error (inertia)", xlim=(0.5, len(steps) + 0.5))
    ax.set_ylim(0, 1.05 * max(errors) or 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
