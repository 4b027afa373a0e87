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
_LEAST_SIDES = np.array([1.2, 0.6])  # the width as a share of the height, and the reverse

Entries = list[tuple[Artist, object]]


class Scene(NamedTuple):
    plane: Plane
    rows: Ints  # which of the table's rows the plane holds
    classes: Array
    codes: Ints  # the class of each point
    colours: Floats  # of each class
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


def key(colour: Any, marker: str = "o") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, markeredgewidth=0, markersize=7, ls="")


def name_classes(ax: Axes, scene: Scene, more: Entries) -> None:
    """A legend, or where there are too many colours to tell apart, names on the plot itself."""
    entries: Entries = []
    if style.fits_legend(len(scene.classes)):
        entries += zip(map(key, scene.colours), scene.classes, strict=True)
    else:
        name_centres(ax, scene, scene.means())
    if entries or more:
        style.add_legend(ax, entries + more)


def name_centres(ax: Axes, scene: Scene, centres: Floats) -> None:
    """Larger classes go first, and a name that would cover another is left out."""
    largest = np.argsort(-np.bincount(scene.codes), kind="stable")[:_MOST_NAMES]
    style.add_names(ax, centres[largest], scene.classes[largest])


def stars(ax: Axes, points: Floats, colours: Floats) -> None:
    """Mark centres or prototypes: the more, the smaller."""
    (across, up), area = points.T, np.clip(2800 / len(points), 30, 230)
    ax.scatter(across, up, s=area, c=colours, marker="*", edgecolors=style.INK, zorder=4)


def cells(ax: Axes, sites: Floats, colours: Floats, units: Floats) -> None:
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
    shapes = PolyCollection(polygons, facecolors=tints(colours[first]), edgecolors=style.MUTED)
    shapes.set(linewidth=0.5, zorder=0, rasterized=len(polygons) > style.MOST_SHAPES)
    ax.add_collection(shapes, autolim=False)


def tints(colours: Floats) -> Floats:
    return 1 - 0.25 * (1 - colours)
