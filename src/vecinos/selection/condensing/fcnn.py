"""The fast condensed nearest neighbour rule."""

import numpy as np

from vecinos.neighbors.representatives import representative
from vecinos.runtime.arrays import Ints
from vecinos.runtime.parameters import parameters
from vecinos.selection.base import Selection, Selector
from vecinos.selection.condensing.duplicates import set_aside
from vecinos.selection.condensing.nearest_kept import NearestKept
from vecinos.selection.training import TrainingSet


@parameters
class FCNN(Selector, kind="fcnn"):
    """Grow a consistent set outwards from the centres of the classes (Angiulli, 2007).

    It starts with each class's row nearest its mean, or its medoid where the distance has no
    mean. In each round, every kept row that is the nearest to some misclassified rows adds the
    nearest of them. Row order matters only on ties. Each row is compared with each kept row once.

    Attributes
    ----------
    conflicts_ : ndarray
        The rows set aside because no kept set could get them right.

    Examples
    --------
    >>> from vecinos import FCNN
    >>> X = [[x] for x in (-13, -16, -19, -6, -4, -2, 0, 2, 4, 6, 13, 16, 19)]
    >>> y = [1] * 3 + [2] * 7 + [1] * 3
    >>> FCNN().fit_resample(X, y)
    ([[-13], [0], [13]], [1, 2, 1])
    """

    def _select(self, training: TrainingSet) -> Selection:
        self.conflicts_, usable = set_aside(training)
        return Selection.of(training, usable[_grow(training.subset(usable))])


def _grow(training: TrainingSet) -> Ints:
    nearest = NearestKept(training)
    starts = training.protected.copy()
    for rows in training.by_class(training.everyone):
        starts[rows[representative(training.metric, training.rows[rows], training.threads)]] = True
    added = np.flatnonzero(starts)
    training.record("fcnn", nearest.kept, starts, added[:0], enemies_first=True)
    with training.progress("Growing", None):
        while len(added):
            nearest.keep(added)
            nearest.catch_up(slice(0, len(training)))
            added, judged = _nominees(nearest), np.flatnonzero(~nearest.kept)
            grown = nearest.kept | training.mask(added)
            training.record("fcnn", nearest.kept, grown, judged, enemies_first=True)
    return np.flatnonzero(nearest.kept)


def _nominees(nearest: NearestKept) -> Ints:
    wrong = np.flatnonzero(nearest.cells.wrong & ~nearest.kept)
    wrong = wrong[np.argsort(nearest.cells.distances[wrong], kind="stable")]
    return wrong[np.unique(nearest.cells.owners[wrong], return_index=True)[1]]
