"""Holdout editing."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from vecinos.encoding.arguments import check_count, check_random_state
from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.selection.editing.base import (
    Edit,
    Editor,
    drop_misclassified,
    predict_rows,
    recorded,
)
from vecinos.selection.editing.predictions import Predictions, as_labeled
from vecinos.selection.pool import Pool
from vecinos.selection.training import TrainingSet


@parameters
class HoldoutEditing(Editor, kind="holdout"):
    """Drop the rows of each random block that the next block misclassifies.

    Unlike Wilson's, the voters are independent of the rows voted on (Devijver & Kittler,
    1982). The cost is that of Wilson's editing divided by `n_blocks`.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many rows vote.
    n_blocks : int, default=3
        At least 2.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the split.

    Examples
    --------
    >>> from vecinos import HoldoutEditing
    >>> X = [[x] for x in (*range(30), *range(100, 130))]
    >>> y = [0] * 30 + [1] * 30
    >>> y[7] = 1
    >>> HoldoutEditing(random_state=0).fit(X, y).suspects_.tolist()
    [(7, 0, 1.0)]
    """

    n_neighbors: int = 3
    _: KW_ONLY
    n_blocks: int = 3
    random_state: Any = None

    def _edit(self, training: TrainingSet) -> Edit:
        k = min(self.n_neighbors, len(training))
        if check_blocks(self.n_blocks) > len(training):
            raise InputError(
                f"n_blocks={self.n_blocks} needs as many rows, but n_samples={len(training)}."
            )
        blocks = draw_blocks(check_random_state(self.random_state), len(training), self.n_blocks)
        predictions = as_labeled(training.labels)
        with training.progress("Editing", self.n_blocks) as advance:
            for block in range(self.n_blocks):
                classify_block(training, np.flatnonzero(blocks == block), blocks, k, predictions)
                advance(1)
        edit = drop_misclassified(training, predictions)
        return recorded(training, "holdout", k, edit, columns={"block": blocks})


def check_blocks(n_blocks: Any) -> int:
    if check_count("n_blocks", n_blocks) < 2:
        raise InputError("n_blocks must be at least 2: one block classifies another.")
    return int(n_blocks)


def draw_blocks(random: np.random.RandomState, n_rows: int, n_blocks: int) -> Ints:
    """A block for each row. Their sizes differ by at most 1."""
    return random.permutation(n_rows) % n_blocks


def classify_block(
    training: TrainingSet, rows: Ints, blocks: Ints, k: int, out: Predictions
) -> None:
    """Classify some rows of one block by the next. Rows in no block are in a negative one."""
    voters = np.flatnonzero(blocks == (blocks[rows[0]] + 1) % (blocks.max() + 1))
    out.update(rows, predict_rows(training, Pool(training, voters).nearest(rows, k), voters))
