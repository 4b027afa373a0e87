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


@pytest.fixture(params=["usual blocks", "tiny blocks"])
def blocks(request, monkeypatch):
    """With tiny blocks and lists, a small set takes every path that a large one does."""
    if request.param == "tiny blocks":
        for module, name, value in [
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
        ]:
            monkeypatch.setattr(module, name, value)
