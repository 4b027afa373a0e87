"""What a metric declares, and what the engine asks of it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from vecinos.encoding.containers import Table
from vecinos.runtime.arrays import Floats, Ints
from vecinos.storage.fields import Record
from vecinos.storage.tables import read_table

# Prepared rows: an array, a CSR matrix, or anything else with `shape` that a slice or an array of
# positions can index.
Rows = Any

METRICS: dict[str, type["Metric"]] = {}


class Options(NamedTuple):
    """An estimator's distance arguments, checked as far as all metrics agree."""

    y: Any = None
    p: Any = 2
    params: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    weights: Floats | None = None
    categorical_features: Any = None


class Metric(ABC):
    """A distance, with whatever it has learnt from the training rows.

    A subclass that sets `name` is registered under it.
    """

    name: str
    aliases: ClassVar[tuple[str, ...]] = ()
    params: ClassVar[tuple[str, ...]] = ()  # the keys of `metric_params` that it reads

    takes_weights: ClassVar[bool] = True
    takes_sparse: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = False
    takes_categories: ClassVar[bool] = False
    measures_numbers: ClassVar[bool] = True  # rather than only comparing cells
    needs_labels: ClassVar[bool] = False
    may_be_negative: ClassVar[bool] = False
    is_symmetric: ClassVar[bool] = False  # to the last bit
    is_pairwise: ClassVar[bool] = False  # X holds the distances themselves

    # What may be done to a table's columns before it sees them.
    may_scale: ClassVar[bool] = True
    may_center: ClassVar[bool] = True
    scales_columns: ClassVar[bool] = False  # by itself
    in_radians: ClassVar[bool] = False

    # Whether it holds statistics of the training rows, so that changing them calls for a new fit.
    learnt = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            METRICS[cls.name] = cls

    @classmethod
    def fit(cls, table: Table, options: Options) -> "Metric":
        """Learn whatever the distance needs from the training rows."""
        return cls()

    @abstractmethod
    def prepare(self, X: Any) -> Rows:
        """Validate a user's table and put it in the form that `pairwise` takes."""

    @abstractmethod
    def pairwise(self, queries: Rows, rows: Rows) -> Floats:
        """The distance from each query to each row, never NaN.

        A value depends on its two rows alone, not on the rest of the block. Callers keep blocks
        small and may call from several threads.
        """

    def mean(self, rows: Rows) -> Rows | None:
        """The mean of some prepared rows as one such row, or None where there is no such thing."""
        return None

    def leaving_out(self, rows: Rows, y: Any, groups: Ints | None) -> tuple["Metric", Rows]:
        """A metric and queries that measure each training row as a fit without it would.

        With `groups`, codes below the number of rows, that fit lacks the row's whole group. A
        metric that cannot forget a row keeps this default, and its statistics of all the rows.
        """
        return self, rows

    @property
    def separates_rows(self) -> bool:
        """Whether exactly the identical rows are at distance 0."""
        return False

    def state(self) -> Record:
        """What a model file holds of it, with the `name` of the class that restores it."""
        return {"name": self.name}

    @classmethod
    def restore(cls, state: Record) -> "Metric":
        """The metric of a `state`, which may be damaged."""
        return cls()

    def restore_rows(self, table: Record) -> Rows:
        """Prepared rows that were saved as a table."""
        return self.prepare(read_table(table))
