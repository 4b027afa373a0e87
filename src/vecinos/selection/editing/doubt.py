"""How far a row lies from its own class, beside how near other rows are."""

from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Metric, Rows
from vecinos.runtime.arrays import Floats, Ints
from vecinos.search.choice import build_index
from vecinos.search.heap import Skip

N_NEAREST = 10


class Labeled(NamedTuple):
    """Prepared rows, with their classes and their numbers in the whole training set."""

    rows: Rows
    labels: Ints
    ids: Ints

    def take(self, positions: Ints) -> "Labeled":
        return Labeled(self.rows[positions], self.labels[positions], self.ids[positions])


def nearest_distances(metric: Metric, among: Labeled, queries: Labeled, threads: int) -> Floats:
    """From each query to its nearest other rows of its class, and of any: (2, queries, k)."""
    distances = np.full((2, len(queries.ids), N_NEAREST), np.inf)

    def search(some: Labeled, members: Labeled, radius: float | Floats = np.inf) -> Floats:
        index, skip = build_index(metric, members.rows), Skip(some.ids, members.ids)
        return index.nearest(some.rows, N_NEAREST, threads=threads, skip=skip, radius=radius)[0]

    classes = np.intersect1d(queries.labels, among.labels)
    for asking, members in zip(_of(classes, queries), _of(classes, among), strict=True):
        distances[0, asking] = search(queries.take(asking), among.take(members))
    if len(queries.ids) and len(among.ids):
        distances[1] = search(queries, among, distances[0, :, -1].copy())
    return distances


def _of(classes: Ints, rows: Labeled) -> list[Ints]:
    """The positions of each class's rows."""
    order = np.argsort(rows.labels, kind="stable")
    starts, ends = np.searchsorted(rows.labels[order], [classes, classes + 1])
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]


def doubts_from(distances: Floats) -> Floats:
    """1 - a/b, for the mean distances a to the nearest rows and b to those of the row's class.

    A class too small to fill the list is compared over as many rows as it has, so a rare class is
    not doubted for its size, and a row that is alone in its class gets 0.
    """
    own, nearest = np.where(np.isfinite(distances[0]), distances / N_NEAREST, 0).sum(axis=2)
    scale = np.maximum(abs(own), abs(nearest))  # an inner product's distances may be negative
    return np.asarray((own - nearest) / np.where(scale > 0, scale, 1))


def doubts_of(
    metric: Metric, rows: Rows, labels: Ints, suspects: Ints, threads: int, queries: Rows = None
) -> Floats:
    """The doubt of some of the rows, among them all. `queries` are from `Metric.leaving_out`."""
    everyone = Labeled(rows, labels, np.arange(len(labels)))
    asking = everyone if queries is None else everyone._replace(rows=queries)
    return doubts_from(nearest_distances(metric, everyone, asking.take(suspects), threads))
