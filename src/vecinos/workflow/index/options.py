"""What a `TableIndex` is told to compare and to keep."""

from dataclasses import dataclass
from typing import Any

from vecinos.workflow.model.options import DistanceOptions


@dataclass(eq=False, repr=False, kw_only=True)
class IndexOptions(DistanceOptions):
    """Those of a `TableIndex`, which documents them."""

    id: str | int | None = None
    text: str | int | None = None
    vectors: str | int | None = None
    features: Any = None
    ignore: Any = None
    keep: Any = None
    hybrid: bool | None = None
    n_jobs: int | None = None
    verbose: bool = False
