"""The selective nearest neighbour rule."""

import time
from dataclasses import KW_ONLY
from numbers import Real
from typing import Any

import numpy as np

from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import map_chunks
from vecinos.selection.base import Selection, Selector
from vecinos.selection.condensing.bitsets import Bits, pack
from vecinos.selection.condensing.duplicates import set_aside, without_duplicates
from vecinos.selection.condensing.set_cover import CoverPiece, solve, split_cover
from vecinos.selection.evidence import cover_in
from vecinos.selection.pool import enemy_distances
from vecinos.selection.training import TrainingSet

LARGEST_CLASS = 20_000  # its cover takes 50 MB, and as much again transposed

_PAIRS_AT_ONCE = 1 << 18


@parameters
class SelectiveNN(Selector, kind="selective"):
    """The smallest set in which each row has a friend nearer than all its enemies, kept or not.

    Such a set is consistent (Ritter et al., 1975). Finding it is a set cover for each class, held
    at one bit a pair of rows, so a class may have at most 20,000 rows unless it is protected.
    Reductions shrink the cover and, in place of the paper's branching, an integer program solves
    what is left. A greedy cover stands in where that runs out of time.

    Parameters
    ----------
    time_limit : float, default=30.0
        Seconds for all the integer programs together. A result that it cuts short may differ from
        run to run.

    Attributes
    ----------
    conflicts_ : ndarray
        The rows set aside because no kept set could get them right.
    optimal_ : bool
        Whether no smaller set exists, as proved.

    Examples
    --------
    >>> from vecinos import SelectiveNN
    >>> X = [[x] for x in (-13, -16, -19, -6, -4, -2, 0, 2, 4, 6, 13, 16, 19)]
    >>> y = [1] * 3 + [2] * 7 + [1] * 3
    >>> SelectiveNN().fit_resample(X, y)
    ([[-13], [0], [13]], [1, 2, 1])
    """

    _: KW_ONLY
    time_limit: float = 30.0

    def _select(self, training: TrainingSet) -> Selection:
        if not (isinstance(self.time_limit, Real) and self.time_limit >= 0):
            raise InputError(f"time_limit must be 0 or more seconds, not {self.time_limit!r}.")
        sizes = np.bincount(training.labels[~training.protected], minlength=1)
        if sizes.max() > LARGEST_CLASS:
            raise InputError(
                f"SelectiveNN has a limit of {LARGEST_CLASS:,} rows a class, but class "
                f"{self.classes_.tolist()[sizes.argmax()]!r} has {sizes.max():,}. ReducedNN and "
                "FCNN also give consistent sets, at any size."
            )
        self.conflicts_, usable = set_aside(training)
        protected = np.flatnonzero(training.protected)
        distinct = np.union1d(without_duplicates(training, usable), protected)
        kept, self.optimal_ = _smallest_set(training.subset(distinct), self.time_limit)
        if training.log is not None:
            after, rows = np.isin(usable, distinct[kept]), np.arange(len(usable))
            how: Any = {"voters": after, "finds_itself": True, "evidence": cover_in}
            training.subset(usable).record("selective", np.zeros_like(after), after, rows, **how)
        return Selection.of(training, distinct[kept])


def _smallest_set(training: TrainingSet, seconds: float) -> tuple[Ints, bool]:
    to_enemy = enemy_distances(training, training.everyone)
    kept = [np.flatnonzero(training.protected)]
    pieces: list[CoverPiece] = []
    with training.progress("Reducing covers", int((~training.protected).sum())) as advance:
        for rows in training.by_class(np.flatnonzero(~training.protected)):
            forced, left = split_cover(_options(training.subset(rows), to_enemy[rows]), rows)
            kept.append(forced)
            pieces += left
            advance(len(rows))

    deadline, optimal = time.monotonic() + seconds, True
    with training.progress("Solving covers", len(pieces)) as advance:
        for piece in sorted(pieces, key=lambda piece: len(piece.names)):
            chosen, proved = solve(piece, deadline)
            kept.append(chosen)
            optimal &= proved
            advance(1)
    return np.concatenate(kept), optimal


def _options(friends: TrainingSet, to_enemy: Floats) -> Bits:
    """For each row of one class, the rows nearer to it than any enemy."""
    n = len(friends)

    def measure(part: slice) -> Bits:
        serves = friends.pairwise(part, slice(0, n)) < to_enemy[part, None]
        np.fill_diagonal(serves[:, part], True)  # even a row that is infinitely far from all
        return pack(serves)

    return np.vstack(map_chunks(measure, n, max(1, _PAIRS_AT_ONCE // n), friends.threads))
