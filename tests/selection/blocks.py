"""With tiny blocks and lists, a small set takes every path that a large one does."""

import pytest

from vecinos.selection import pool
from vecinos.selection.condensing import (
    associates,
    euclidean_pass,
    ib3,
    nearest_kept,
    schedule,
    sequential,
)
from vecinos.selection.editing import multiedit

TINY = [
    (pool, "_QUERIES_AT_ONCE", 50),
    (pool, "_FEW_ROWS", 10),
    (associates, "_SPARES", 2),
    (associates, "_ROWS_AT_ONCE", 70),
    (schedule, "_PAIRS_AT_ONCE", 1),
    (schedule, "_STAGE", 1),
    (sequential, "_SMALLEST", 7),
    (sequential, "_PARTS", 3),
    (euclidean_pass, "_BUDGET", 200_000),
    (nearest_kept, "_FEW_PAIRS", 20),
    (ib3, "_LISTED", 3),
    (ib3, "_PAIRS_AT_ONCE", 30),
    (multiedit, "_LISTED", 3),
]


def kept_in_any_blocks(selector, X, y):
    """The rows that a selector keeps, which are the same in tiny blocks as in the usual ones."""
    with pytest.MonkeyPatch.context() as patch:
        for module, name, value in TINY:
            patch.setattr(module, name, value)
        in_tiny_blocks = _outcome(selector.fit(X, y))
    assert _outcome(selector.fit(X, y)) == in_tiny_blocks
    return selector.sample_indices_.tolist()


def _outcome(selector):
    return selector.sample_indices_.tolist(), list(getattr(selector, "conflicts_", []))
