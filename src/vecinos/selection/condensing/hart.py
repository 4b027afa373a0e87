"""Hart's condensed nearest neighbour rule."""

import numpy as np

from vecinos.runtime.arrays import Ints
from vecinos.runtime.parameters import parameters
from vecinos.selection.base import Selection, SequentialSelector
from vecinos.selection.condensing.duplicates import set_aside
from vecinos.selection.condensing.nearest_kept import NearestKept
from vecinos.selection.training import TrainingSet


@parameters
class HartCondensing(SequentialSelector, kind="hart"):
    """Keep each row that the kept ones get wrong, in passes until none is (Hart, 1968).

    The result is consistent: every row but those in `conflicts_` is strictly nearer to a kept row
    of its class than to any kept row of another. Each row is compared with each kept row about
    once, however many passes it takes.

    Attributes
    ----------
    conflicts_ : ndarray
        The rows set aside because no kept set could get them right.

    Examples
    --------
    >>> from vecinos import HartCondensing
    >>> X = [[x] for x in (-13, -16, -19, -6, -4, -2, 0, 2, 4, 6, 13, 16, 19)]
    >>> y = [1] * 3 + [2] * 7 + [1] * 3
    >>> HartCondensing().fit_resample(X, y)
    ([[-13], [-6], [4], [13]], [1, 2, 2, 1])
    """

    def _select(self, training: TrainingSet) -> Selection:
        self.conflicts_, usable = set_aside(training)
        order = self._in_order(usable)
        return Selection.of(training, order[condense(training.subset(order))])


def condense(training: TrainingSet) -> Ints:
    nearest, has_grown = NearestKept(training), len(training) > 0
    while has_grown:
        before, has_grown = nearest.kept.copy(), nearest.run_pass()
        judged = np.flatnonzero(~before)
        training.record("hart", before, nearest.kept, judged, in_turn=True, enemies_first=True)
    return np.flatnonzero(nearest.kept)
