"""The Voronoi cells of the kept rows: which of them is nearest to each row."""

from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.tiers import tiered


class VoronoiCells(NamedTuple):
    """How 1-NN on the kept rows treats each row that is not kept."""

    labels: Ints
    distances: Floats  # to the nearest kept row
    owners: Ints  # that row; the first of them on a tie
    wrong: Bools  # no kept friend is nearer than every kept enemy


def empty_cells(labels: Ints) -> VoronoiCells:
    n = len(labels)
    return VoronoiCells(labels, np.full(n, np.inf), np.full(n, n), np.ones(n, bool))


@inline
def offer(cells: VoronoiCells, row: int, kept_row: int, distance: float) -> None:
    """Account for one kept row. Offering it again changes nothing."""
    if distance < cells.distances[row]:
        cells.distances[row], cells.owners[row] = distance, kept_row
        cells.wrong[row] = cells.labels[kept_row] != cells.labels[row]
    elif distance == cells.distances[row] and distance < np.inf:
        cells.owners[row] = min(cells.owners[row], kept_row)
        cells.wrong[row] |= cells.labels[kept_row] != cells.labels[row]


def _offer_nearest(cells: VoronoiCells, rows: Ints, kept_rows: Ints, distances: Floats) -> None:
    """Without compiled code, NumPy first picks out the few offers that can change a cell."""
    limits = np.minimum(distances.min(axis=1), cells.distances[rows])
    for i, j in np.argwhere((distances == limits[:, None]) & (distances < np.inf)).tolist():
        offer(cells, rows[i], kept_rows[i, j], distances[i, j])


@tiered(0.3, lambda cells, rows, kept_rows, distances: 7e-7 * distances.size, _offer_nearest)
def offer_lists(cells: VoronoiCells, rows: Ints, kept_rows: Ints, distances: Floats) -> None:
    for i in range(len(rows)):
        for j in range(kept_rows.shape[1]):
            offer(cells, rows[i], kept_rows[i, j], distances[i, j])
