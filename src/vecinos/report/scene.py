"""Labelled rows on a plane, and the marks with which every map draws them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from scipy.spatial import Voronoi

from vecinos.encoding.containers import as_table, take_rows
from vecinos.report import style
from vecinos.report.plane import Plane, plane_of
from vecinos.report.time_axes import write_times
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError

_MOST_ROWS = 20_000  # projected, and given to an estimator
_MOST_CELLS = 20_000_000
_MOST_NAMES = 200
_FAINT = {"alpha": 0.3, "linewidths": 0, "zorder": 2}
_LEAST_SIDES = np.array([1.2, 0.6])  # the width as a share of the height, and the reverse

Entries = list[tuple[Artist, object]]


class Scene(NamedTuple):
    plane: Plane
    rows: Ints  # which of the table's rows the plane holds
    classes: Array
    codes: Ints  # the class of each point
    colors: Floats  # of each class
    is_kept: Array  # for each of the table's rows

    @property
    def total(self) -> int:
        return len(self.is_kept)

    def means(self) -> Floats:
        """Of each class's points."""
        sums = [np.bincount(self.codes, weights=axis) for axis in self.plane.points.T]
        return np.asarray(np.column_stack(sums) / np.bincount(self.codes).clip(1)[:, None])


def scene_of(X: Any, y: Any, columns: Sequence[Any] | None, scale: bool, kept: Any = None) -> Scene:
    table, labels = as_table(X), np.ravel(y)
    total, width = table.shape
    if len(labels) != total:
        raise InputError(f"X has {total} rows, but there are {len(labels)} labels.")
    cells_a_row = max(1, table.nnz // total) if hasattr(table, "nnz") else width
    most = int(np.clip(_MOST_CELLS // cells_a_row, 200, _MOST_ROWS))
    rows, is_kept = style.sample(total, most), np.full(total, kept is None)
    if kept is not None and len(kept):
        try:
            is_kept[np.asarray(kept)] = True
        except IndexError as error:
            raise InputError(f"kept must be positions or a mask of X's {total} rows.") from error
        if is_kept.sum() <= most:  # a sample of the table could miss a condensed set altogether
            rows = np.union1d(rows, np.flatnonzero(is_kept))
    classes, codes = classes_of(labels[rows])
    plane = plane_of(take_rows(table, rows), columns, scale)
    return Scene(plane, rows, classes, codes, style.palette(len(classes)), is_kept)


def classes_of(labels: Array) -> tuple[Array, Ints]:
    """The sorted classes, and each label's position among them."""
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise InputError(
            "The labels must be all text or all numbers, with none missing."
        ) from error


def frame(ax: Axes | None, scene: Scene, more: Any = (), equal: bool = False) -> Axes:
    """Axes around the points and `more`. On `equal` ones, a distance looks the same either way."""
    ax, units = style.styled(ax, grid=False), scene.plane.units
    points = np.vstack([scene.plane.points, *more])
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, 0.05 * (high - low), np.maximum(1, 1e-6 * abs(high)))
    if equal:  # widen the shorter side, so that the plot is never a sliver
        size = (high - low + 2 * margin) / units
        margin += (np.maximum(size, size[::-1] * _LEAST_SIDES) - size) * units / 2
        ax.set_aspect(units[0] / units[1])
    across, up = zip(low - margin, high + margin, strict=True)
    xlabel, ylabel = (style.plain(name, style.AXIS_LETTERS) for name in scene.plane.names)
    ax.set(xlim=across, ylim=up, xlabel=xlabel, ylabel=ylabel)
    for axis, kind in zip((ax.xaxis, ax.yaxis), scene.plane.times, strict=False):
        if kind:
            write_times(axis, are_dates=kind == "date")
    if not ylabel:
        ax.set_yticks([])
    return ax


def rows_drawn(ax: Axes, scene: Scene) -> Ints:
    """The points to draw, shuffled so that no class covers the others."""
    drawn = np.random.default_rng(0).permutation(style.sample(len(scene.rows)))
    if len(drawn) < scene.total:
        style.add_footnote(ax, f"{len(drawn):,} of {scene.total:,} rows drawn")
    return drawn


def dots(
    ax: Axes, scene: Scene, which: Ints, marker: str = "o", faint: bool = False, edge: str = "w"
) -> None:
    points, colors = scene.plane.points[which], scene.colors[scene.codes[which]]
    area = style.dot_area(len(which))
    size = 1.4 * area if marker == "X" else area
    look = _FAINT if faint else {"alpha": 1, "linewidths": area / 60, "zorder": 3}
    style.scatter(ax, points, s=size, c=colors, marker=marker, edgecolors=edge, **look)


def key(color: Any, marker: str = "o") -> Line2D:
    return Line2D([], [], color=color, marker=marker, markeredgewidth=0, markersize=7, ls="")


def name_classes(ax: Axes, scene: Scene, more: Sequence[tuple[Artist, object]] = ()) -> None:
    """A legend, or where there are too many colours to tell apart, names on the plot itself."""
    if style.fits_legend(len(scene.classes)):
        more = [*zip(map(key, scene.colors), scene.classes, strict=True), *more]
    else:
        name_centers(ax, scene, scene.means())
    if more:
        style.add_legend(ax, more)


def name_centers(ax: Axes, scene: Scene, centers: Floats) -> None:
    """Larger classes go first, and a name that would cover another is left out."""
    largest = np.argsort(-np.bincount(scene.codes), kind="stable")[:_MOST_NAMES]
    style.add_names(ax, centers[largest], scene.classes[largest])


def stars(ax: Axes, points: Floats, colors: Floats) -> None:
    """Mark centres or prototypes: the more, the smaller."""
    (across, up), area = points.T, np.clip(2800 / len(points), 30, 230)
    ax.scatter(across, up, s=area, c=colors, marker="*", edgecolors=style.INK, zorder=4)


def cells(ax: Axes, sites: Floats, colors: Floats, units: Floats) -> None:
    """Tint and outline the Voronoi cell of each site. Of equal sites, the first has the cell."""
    corners = np.column_stack([ax.get_xlim(), ax.get_ylim()]) / units
    middle, size = corners.mean(axis=0), np.ptp(corners, axis=0).max()
    distinct, first = np.unique((sites / units - middle) / size, axis=0, return_index=True)
    # Four sites too far away to be nearest to any point in view close every cell that is.
    diagram = Voronoi(np.vstack([distinct, [[-4, -4], [-4, 4], [4, -4], [4, 4]]]))
    polygons = []
    for site, region in zip(distinct, diagram.point_region, strict=False):
        vertices = diagram.vertices[diagram.regions[region]]  # in no promised order
        across, up = (vertices - site).T
        polygons.append((vertices[np.argsort(np.arctan2(up, across))] * size + middle) * units)
    shapes = PolyCollection(polygons, facecolors=tints(colors[first]), edgecolors=style.MUTED)
    shapes.set(linewidth=0.5, zorder=0, rasterized=len(polygons) > style.MOST_SHAPES)
    ax.add_collection(shapes, autolim=False)


def tints(colors: Floats) -> Floats:
    return 1 - 0.25 * (1 - colors)
