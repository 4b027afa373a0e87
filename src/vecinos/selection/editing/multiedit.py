"""Multiedit: holdout editing with 1-NN, repeated."""

import warnings
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from vecinos.encoding.arguments import check_count, check_random_state
from vecinos.runtime.arrays import Ints
from vecinos.runtime.parameters import parameters
from vecinos.search.index import Neighbors
from vecinos.selection.editing.base import Edit, Editor, drop_misclassified, is_retained
from vecinos.selection.editing.holdout import check_blocks, classify_block, draw_blocks
from vecinos.selection.editing.predictions import as_labeled
from vecinos.selection.pool import Omit, Pool, nearest_others
from vecinos.selection.training import TrainingSet

_SMALLEST_BLOCK = 5
_LISTED = 30  # neighbours; they all miss the next of three blocks 5 times in a million
_NO_BLOCK = -1


@parameters
class Multiedit(Editor, kind="multiedit"):
    """Repeat holdout editing with 1-NN, on a new split each pass (Devijver & Kittler, 1982).

    It leaves compact clusters of one class each, and needs many rows a class to leave any. It
    stops, with a warning, once a block would have fewer than 5 rows. The cost is about one search
    of the rows among themselves, because every pass reads the same lists of neighbours.

    Parameters
    ----------
    n_blocks : int, default=3
        At least 2.
    patience : int, default=5
        Stop after this many passes in a row that drop nothing.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the splits.

    Examples
    --------
    >>> from vecinos import Multiedit
    >>> X = [[x] for x in (*range(30), *range(100, 130))]
    >>> y = [0] * 30 + [1] * 30
    >>> y[7] = 1
    >>> 7 in Multiedit(random_state=0).fit(X, y).sample_indices_
    False
    """

    _: KW_ONLY
    n_blocks: int = 3
    patience: int = 5
    random_state: Any = None

    def _edit(self, training: TrainingSet) -> Edit:
        n_blocks, patience = check_blocks(self.n_blocks), check_count("patience", self.patience)
        random = check_random_state(self.random_state)
        passes = _Passes(training, n_blocks)
        quiet = 0
        with training.progress("Editing", None):
            while quiet < patience and len(passes.rows) >= _SMALLEST_BLOCK * n_blocks:
                dropped_some = passes.run(draw_blocks(random, len(passes.rows), n_blocks))
                quiet = 0 if dropped_some else quiet + 1
        if quiet < patience:
            warnings.warn(
                f"Multiedit stopped early with {len(passes.rows)} rows: {n_blocks} blocks need "
                f"{_SMALLEST_BLOCK} each. WilsonEditing suits small sets better.",
                stacklevel=5,
            )
        return drop_misclassified(training, passes.predictions)


class _Passes:
    """The rows still in, each with a list of neighbours that nearly always holds its voter.

    An empty slot of a list names the row itself, which is never in the next block.
    """

    def __init__(self, training: TrainingSet, n_blocks: int) -> None:
        self._training, self._n_blocks = training, n_blocks
        self.rows = training.everyone
        self._pool = Pool(training, self.rows)
        self._lists = _filled(self.rows, nearest_others(training, _LISTED, self._pool))
        self.predictions = as_labeled(training.labels)

    def run(self, drawn: Ints) -> bool:
        """Classify the rows, given their blocks, and say whether any went."""
        training, rows = self._training, self.rows
        blocks = np.full(len(training), _NO_BLOCK)
        blocks[rows] = drawn
        unclassified = self._classify_from_lists(rows, blocks)
        if len(unclassified):
            self._classify_by_search(unclassified, blocks)
        kept = is_retained(training, self.predictions)
        training.record("multiedit", blocks != _NO_BLOCK, kept, rows, columns={"block": blocks})
        self.rows = np.flatnonzero(kept)
        return len(self.rows) < len(rows)

    def _classify_by_search(self, rows: Ints, blocks: Ints) -> None:
        if len(self._depleted(rows, blocks)):
            depleted = self._depleted(self.rows, blocks)  # renew them all, before they fail too
            self._pool.restrict(blocks != _NO_BLOCK)
            found = self._pool.nearest(depleted, self._lists.shape[1], Omit.ITSELF)
            self._lists[depleted] = _filled(depleted, found)
            rows = self._classify_from_lists(rows, blocks)
        for block in np.unique(blocks[rows]):
            classify_block(self._training, rows[blocks[rows] == block], blocks, 1, self.predictions)

    def _depleted(self, rows: Ints, blocks: Ints) -> Ints:
        """The rows that have lost a fifth of their list."""
        lost: Ints = np.count_nonzero(blocks[self._lists[rows]] == _NO_BLOCK, axis=1)
        return rows[5 * lost >= _LISTED]

    def _classify_from_lists(self, rows: Ints, blocks: Ints) -> Ints:
        """Return the rows whose lists hold nobody of the next block."""
        wanted = (blocks[rows] + 1) % self._n_blocks
        for slot in self._lists.T:
            neighbors = slot[rows]
            self.predictions.labels[rows] = self._training.labels[neighbors]
            waiting = np.flatnonzero(blocks[neighbors] != wanted)
            rows, wanted = rows[waiting], wanted[waiting]
        return rows


def _filled(rows: Ints, found: Neighbors) -> Ints:
    np.copyto(found.rows, rows[:, None], where=found.distances == np.inf)
    return found.rows
