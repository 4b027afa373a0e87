"""Rows drawn on a plane: decision regions, clusters, and the rows that a selector keeps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.base import clone

from vecinos.encoding.containers import as_table, take_rows
from vecinos.report import style
from vecinos.report.plane import Plane, plane_of
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError

_MOST_ROWS = 20_000  # projected, and given to a classifier
_MOST_CELLS = 20_000_000
_MOST_NAMES = 200
_GRID = (240, 320)
_REJECTED = "#d1d5db"
_PLANAR_METRICS = ("minkowski", "euclidean", "sqeuclidean", "manhattan", "chebyshev", "l1", "l2")
# Parameters that speak of the table's own columns or distances, and mean nothing on a plane.
_TIED_TO_COLUMNS = ("categorical_features", "feature_weights", "metric_params", "max_distance")

Entries = list[tuple[Artist, object]]


class _Scene(NamedTuple):
    plane: Plane
    rows: Ints  # which of the table's rows the plane holds
    classes: Array
    codes: Ints  # the class of each point
    colours: Floats  # of each class
    is_kept: Array  # for each of the table's rows

    @property
    def total(self) -> int:
        return len(self.is_kept)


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
    not of the Minkowski family becomes Euclidean.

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
    scene = _scene(X, y, columns, scale, kept)
    plane = scene.plane
    fitted = scene.is_kept[scene.rows]
    model = clone(classifier) if plane.is_whole_table and not scale else _planar(classifier)
    _cap_neighbors(model, int(fitted.sum()), int(scene.is_kept.sum()))
    model.fit(plane.points[fitted] / plane.units, scene.classes[scene.codes[fitted]])

    ax = _frame(ax, scene)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    across, up = np.meshgrid(_centres(left, right, _GRID[1]), _centres(bottom, top, _GRID[0]))
    predicted = model.predict(np.column_stack([across.ravel(), up.ravel()]) / plane.units)
    code_of = {name: code for code, name in enumerate(scene.classes.tolist())}
    regions = np.reshape([code_of.get(name, -1) for name in predicted.tolist()], _GRID)
    tints = np.vstack([1 - 0.25 * (1 - scene.colours), to_rgba(_REJECTED)])
    extent = (left, right, bottom, top)
    ax.imshow(tints[regions], extent=extent, origin="lower", aspect="auto", interpolation="none")

    drawn = _drawn(ax, scene)
    if kept is None:
        _dots(ax, scene, drawn)
    else:
        _dots(ax, scene, drawn[fitted[drawn]], edge=style.INK)
        _dots(ax, scene, drawn[~fitted[drawn]], "X", faint=True)
    if hasattr(model, "n_neighbors_"):
        ax.set_title(f"k = {model.n_neighbors_}", loc="left", fontsize=11)
    _name_classes(ax, scene, [(Patch(color=_REJECTED), "rejected")] if regions.min() < 0 else [])
    return ax


def plot_clusters(
    X: Any,
    labels: Any,
    *,
    columns: Sequence[Any] | None = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows in the colour of their cluster, with each cluster's name at its centre.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Such as `KMeans.labels_`.
    columns, scale, ax
        As in `plot_decision_regions`.
    """
    scene = _scene(X, labels, columns, scale)
    ax = _frame(ax, scene)
    _dots(ax, scene, _drawn(ax, scene))
    if style.fits_legend(len(scene.classes)):
        _name_centres(ax, scene)
    _name_classes(ax, scene, [])
    return ax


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
    scene = _scene(X, y, columns, scale, kept)
    n_kept = int(scene.is_kept.sum())
    mostly_kept = 2 * n_kept > scene.total

    ax = _frame(ax, scene)
    drawn = _drawn(ax, scene)
    shown_kept = scene.is_kept[scene.rows[drawn]]
    _dots(ax, scene, drawn[shown_kept], "o", faint=mostly_kept, edge=style.INK)
    _dots(ax, scene, drawn[~shown_kept], "X", faint=not mostly_kept, edge=style.INK)
    marks: Entries = [
        (_key(style.INK, "o"), f"{n_kept:,} kept"),
        (_key(style.INK, "X"), f"{scene.total - n_kept:,} dropped"),
    ]
    _name_classes(ax, scene, marks)
    return ax


def _scene(X: Any, y: Any, columns: Sequence[Any] | None, scale: bool, kept: Any = None) -> _Scene:
    table, labels = as_table(X), np.ravel(y)
    total, width = table.shape
    if len(labels) != total:
        raise InputError(f"X has {total} rows, but there are {len(labels)} labels.")
    cells_a_row = max(1, table.nnz // total) if hasattr(table, "nnz") else width
    most = int(np.clip(_MOST_CELLS // cells_a_row, 200, _MOST_ROWS))
    rows, is_kept = style.sample(total, most), np.full(total, kept is None)
    if kept is not None and len(kept):
        is_kept[np.asarray(kept)] = True
        if is_kept.sum() <= most:  # a sample of the table could miss a condensed set altogether
            rows = np.union1d(rows, np.flatnonzero(is_kept))
    classes, codes = np.unique(labels[rows], return_inverse=True)
    plane = plane_of(take_rows(table, rows), columns, scale)
    return _Scene(plane, rows, classes, codes, style.palette(len(classes)), is_kept)


def _planar(classifier: Any) -> Any:
    """A copy of a classifier that can be fitted on two plain columns."""
    model = clone(classifier)
    for part in _parts(model):
        settings = part.get_params(deep=False)
        changes: dict[str, Any] = {name: None for name in _TIED_TO_COLUMNS if name in settings}
        if settings.get("metric", "euclidean") not in _PLANAR_METRICS:
            changes["metric"] = "euclidean"
        part.set_params(**changes)
    return model


def _parts(value: Any) -> Iterator[Any]:
    """An estimator and those inside it, in lists too, where `get_params` does not look."""
    if hasattr(value, "get_params"):
        yield value
        value = list(value.get_params(deep=False).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)


def _cap_neighbors(model: Any, sampled: int, total: int) -> None:
    """A k that suits the whole table may be more than its sample holds."""
    k = getattr(model, "n_neighbors", None)
    if isinstance(k, int) and sampled < k <= total:
        model.set_params(n_neighbors=sampled)


def _centres(low: float, high: float, count: int) -> Floats:
    return low + (np.arange(count) + 0.5) * (high - low) / count


def _frame(ax: Axes | None, scene: _Scene) -> Axes:
    ax = style.styled(ax, grid=False)
    low, high = scene.plane.points.min(axis=0), scene.plane.points.max(axis=0)
    margin = np.where(high > low, 0.05 * (high - low), np.maximum(1, 1e-6 * abs(high)))
    across, up = zip(low - margin, high + margin, strict=True)
    xlabel, ylabel = (style.plain(name, 40) for name in scene.plane.names)
    ax.set(xlim=across, ylim=up, xlabel=xlabel, ylabel=ylabel)
    if not ylabel:
        ax.set_yticks([])
    return ax


def _drawn(ax: Axes, scene: _Scene) -> Ints:
    """The points to draw, shuffled so that no class covers the others."""
    drawn = np.random.default_rng(0).permutation(style.sample(len(scene.rows)))
    if len(drawn) < scene.total:
        style.add_footnote(ax, f"{len(drawn):,} of {scene.total:,} rows drawn")
    return drawn


def _dots(
    ax: Axes, scene: _Scene, which: Ints, marker: str = "o", faint: bool = False, edge: str = "w"
) -> None:
    area = style.dot_area(len(which))
    across, up = scene.plane.points[which].T
    ax.scatter(
        across,
        up,
        s=area * (1.4 if marker == "X" else 1),
        c=scene.colours[scene.codes[which]],
        marker=marker,
        alpha=0.3 if faint else 1,
        edgecolors=edge,
        linewidths=0 if faint else area / 60,
        zorder=2 if faint else 3,
        rasterized=len(which) > style.MOST_SHAPES,
    )


def _key(colour: Any, marker: str = "o") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, markeredgewidth=0, markersize=7, ls="")


def _name_classes(ax: Axes, scene: _Scene, more: Entries) -> None:
    """A legend, or where there are too many colours to tell apart, names on the plot itself."""
    entries: Entries = []
    if style.fits_legend(len(scene.classes)):
        entries += zip(map(_key, scene.colours), scene.classes, strict=True)
    else:
        _name_centres(ax, scene)
    if entries or more:
        style.add_legend(ax, entries + more)


def _name_centres(ax: Axes, scene: _Scene) -> None:
    """Larger classes go first, and a name that would cover another is left out."""
    sizes = np.bincount(scene.codes)
    sums = [np.bincount(scene.codes, weights=axis) for axis in scene.plane.points.T]
    largest = np.argsort(-sizes, kind="stable")[:_MOST_NAMES]
    centres = (np.column_stack(sums) / sizes[:, None])[largest]
    style.add_names(ax, centres, scene.classes[largest])
