"""How a classifier decides on a plane: its regions, one query's vote, and Voronoi cells."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from sklearn.base import clone

from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.report import style
from vecinos.report.scene import (
    Entries,
    Scene,
    cells,
    dots,
    frame,
    key,
    name_classes,
    rows_drawn,
    scene_of,
    stars,
    tints,
)
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError

_GRID = (240, 320)
_REJECTED = "#d1d5db"
_MOST_VOTES_LISTED = 6
_REACHES_IN_VIEW = 8  # on each side of a query, so that its circle is never a speck
_MINKOWSKI_FAMILY = ("minkowski", "euclidean", "sqeuclidean", "manhattan", "chebyshev", "l1", "l2")
# Parameters that speak of the table's own columns or distances, and mean nothing on a plane.
_TIED_TO_COLUMNS = ("categorical_features", "feature_weights", "metric_params", "max_distance")


def plot_decision_regions(
    classifier: Any,
    X: Any,
    y: Any,
    *,
    kept: Any = None,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Colour a plane by the class that a copy of the classifier, fitted on that plane, predicts.

    Unless X has just two numeric columns, the copy sees less than the classifier would. It then
    goes without `feature_weights`, `metric_params` and `max_distance`, and any distance that is
    not of the Minkowski family becomes Euclidean. So does such a distance under `scale`. The
    prototypes of a `MinimumDistanceClassifier` are marked with stars.

    Parameters
    ----------
    classifier : estimator
        It is left as it is, and need not be fitted.
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
        Missing values take their column's median. Of a long table, a fixed sample is used.
    y : array-like of shape (n_samples,)
    kept : array-like, default=None
        The rows to fit on, as in `plot_selection`. The others are drawn faintly.
    columns : pair of names or positions, default=None
        The axes. None means the first two principal components, or X itself if it is planar.
    scale : bool, default=False
        Whether to standardise the numeric columns. Chosen columns are drawn in their own units.
    ax : matplotlib.axes.Axes, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from vecinos import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> plot_decision_regions(KNeighborsClassifier(15), X, y, columns=[0, 1]).get_title("left")
    'k = 15'
    """
    scene = scene_of(X, y, columns, scale, kept)
    plane, fitted = scene.plane, scene.is_kept[scene.rows]
    model = _fit_on_plane(classifier, scene, scale)
    has_prototypes = hasattr(model, "prototypes_")

    ax = frame(ax, scene, equal=has_prototypes and plane.is_whole_table)
    predicted = model.predict(_pixels(ax) / plane.units)
    code_of = {name: code for code, name in enumerate(scene.classes.tolist())}
    regions = np.reshape([code_of.get(name, -1) for name in predicted.tolist()], _GRID)
    image = np.vstack([tints(scene.colors), to_rgba(_REJECTED)])[regions]
    extent = (*ax.get_xlim(), *ax.get_ylim())
    ax.imshow(image, extent=extent, origin="lower", aspect=ax.get_aspect(), interpolation="none")

    drawn = rows_drawn(ax, scene)
    if kept is None:
        dots(ax, scene, drawn)
    else:
        dots(ax, scene, drawn[fitted[drawn]], edge=style.INK)
        dots(ax, scene, drawn[~fitted[drawn]], "X", faint=True)
    if hasattr(model, "n_neighbors_"):
        style.add_title(ax, f"k = {model.n_neighbors_}")
    marks: Entries = [(Patch(color=_REJECTED), "rejected")] if regions.min() < 0 else []
    if has_prototypes:
        colors = scene.colors[np.searchsorted(scene.classes, model.classes_)]
        stars(ax, model.prototypes_ * plane.units, colors)
        marks.append((key(style.INK, "*"), "prototype"))
    name_classes(ax, scene, marks)
    return ax


def plot_neighbors(
    classifier: Any,
    X: Any,
    y: Any,
    query: Any,
    *,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a query, its neighbours and the circle that reaches the farthest, on equal axes.

    The circle is that of the classifier's distance: a diamond for Manhattan. The legend gives each
    class's neighbours and its share of the decision, and the title the answer. Of more than six
    classes, it gives those with the largest shares. The view leaves out rows that are far away.

    Parameters
    ----------
    classifier : KNeighborsClassifier
        A copy is fitted on the plane.
    query : pair of numbers
        A point of the plane, in the units of its axes.
    X, y, columns, scale, ax
        As in `plot_decision_regions`.

    Examples
    --------
    >>> from vecinos import KNeighborsClassifier
    >>> X, y = [[0, 0], [1, 2], [2, 1], [5, 5]], list("abba")
    >>> plot_neighbors(KNeighborsClassifier(3), X, y, [0.5, 0.5]).get_title("left")
    'k = 3 → b'
    """
    if not isinstance(classifier, KNeighborsClassifier):
        raise InputError(f"classifier must be a KNeighborsClassifier, not {classifier!r}.")
    query = np.ravel(query)
    if query.shape != (2,) or query.dtype.kind not in "iuf" or not np.isfinite(query).all():
        raise InputError(f"query must be a point of the plane, two numbers, not {query.tolist()}.")
    scene = scene_of(X, y, columns, scale)
    points, units = scene.plane.points, scene.plane.units
    model = _fit_on_plane(classifier, scene, scale)
    told, metric = model.explain([query / units])[0], model.corpus_.metric

    def distances_to(places: Floats) -> Floats:
        origin = metric.prepare(query[None] / units)
        return np.ravel(metric.pairwise(origin, metric.prepare(places / units)))

    distances, voters = distances_to(points), told.indices[told.indices >= 0]
    radius = distances[voters].max()
    if model.include_ties:
        voters = np.flatnonzero(distances <= radius)
    reach = 1.05 * np.hypot(*((points[voters] - query) / units).T).max() * units
    view = _REACHES_IN_VIEW * reach if reach.all() else np.inf
    nearby = scene.plane._replace(points=points.clip(query - view, query + view))
    ax = frame(ax, scene._replace(plane=nearby), [query - reach, query + reach], equal=True)
    # Where each class has neighbours of its own, no circle parts the voters from the other rows.
    if radius > 0 and not (np.delete(distances, voters) < radius).any():
        pixels = _pixels(ax)
        across, up = pixels.T.reshape(2, *_GRID)
        heights = distances_to(pixels).reshape(_GRID)
        ax.contour(across, up, heights, [radius], colors=style.MUTED, linestyles="--")
    spokes = [[query, point] for point in points[voters]]
    ax.add_collection(LineCollection(spokes, colors=scene.colors[scene.codes[voters]], lw=1))
    dots(ax, scene, np.setdiff1d(rows_drawn(ax, scene), voters), faint=True)
    dots(ax, scene, voters, edge=style.INK)
    ax.plot(*query, "P", color=style.INK, markeredgecolor="w", markersize=10, zorder=4)

    answer = f"rejected ({told.reason})" if told.rejected else style.plain(told.prediction, 18)
    style.add_title(ax, f"k = {model.n_neighbors_} → {answer}")
    counts = np.bincount(scene.codes[voters], minlength=len(scene.classes))
    listed = np.arange(len(counts))
    if len(counts) > _MOST_VOTES_LISTED:
        listed = np.argsort(-told.scores, kind="stable")[:_MOST_VOTES_LISTED]
        listed = listed[counts[listed] > 0]
    votes = [
        (key(scene.colors[at]), f"{scene.classes[at]}: {counts[at]} ({told.scores[at]:.0%})")
        for at in listed
    ]
    style.add_legend(ax, votes)
    return ax


def plot_voronoi(
    X: Any,
    y: Any,
    *,
    kept: Any = None,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's Voronoi cell in the colour of its class, on equal axes.

    The cells together are the decision regions of 1-NN under the Euclidean distance.

    Parameters
    ----------
    X, y, kept, columns, scale, ax
        As in `plot_decision_regions`.
    """
    scene = scene_of(X, y, columns, scale, kept)
    ax = frame(ax, scene, equal=True)
    drawn, is_site = rows_drawn(ax, scene), scene.is_kept[scene.rows]
    sites = np.flatnonzero(is_site)
    sites = sites[style.sample(len(sites))]
    dots(ax, scene, sites, edge=style.INK)
    dots(ax, scene, drawn[~is_site[drawn]], "X", faint=True)
    cells(ax, scene.plane.points[sites], scene.colors[scene.codes[sites]], scene.plane.units)
    name_classes(ax, scene)
    return ax


def _fit_on_plane(classifier: Any, scene: Scene, scale: bool) -> Any:
    plane, fitted, model = scene.plane, scene.is_kept[scene.rows], clone(classifier)
    for part in _parts(model):
        settings = part.get_params(deep=False)
        is_minkowski = settings.get("metric", "euclidean") in _MINKOWSKI_FAMILY
        if not plane.is_whole_table or (scale and not is_minkowski):
            part.set_params(**{name: None for name in _TIED_TO_COLUMNS if name in settings})
            if not is_minkowski:
                part.set_params(metric="euclidean")
        elif isinstance(weights := settings.get("feature_weights"), Mapping):
            part.set_params(feature_weights=[weights.get(name, 1) for name in plane.names])
    # A k that suits the whole table may be more than its sample holds.
    k, sampled = getattr(model, "n_neighbors", None), int(fitted.sum())
    if isinstance(k, int) and sampled < k <= scene.is_kept.sum():
        model.set_params(n_neighbors=sampled)
    return model.fit(plane.points[fitted] / plane.units, scene.classes[scene.codes[fitted]])


def _parts(value: Any) -> Iterator[Any]:
    """An estimator and those inside it, in lists too, where `get_params` does not look."""
    if hasattr(value, "get_params"):
        yield value
        value = list(value.get_params(deep=False).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)


def _pixels(ax: Axes) -> Floats:
    """The middle of each pixel of a picture that fills the axes, row by row from the bottom."""
    across, up = (
        low + (np.arange(count) + 0.5) * (high - low) / count
        for (low, high), count in zip((ax.get_xlim(), ax.get_ylim()), _GRID[::-1], strict=True)
    )
    return np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
