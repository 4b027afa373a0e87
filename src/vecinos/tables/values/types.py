"""A column's type: what it holds, and how its cells are written."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

import polars as pl

from vecinos.runtime.errors import Argument, InputError
from vecinos.storage.fields import require
from vecinos.tables.options import DATE_ORDERS, Dialect, ReadOptions

Kind = Literal["number", "date", "category", "text", "vector"]


@dataclass(frozen=True)
class ColumnType:
    """It is learnt from one table and saved with its model. Later cells are read through it.

    Attributes
    ----------
    unit : str or None
        Of numbers. None takes whichever the cells show.
    decimal, has_thousands
        The decimal mark if that is known, and whether the other mark was seen between thousands.
    has_magnitudes : bool
        Whether 1.2K is 1,200.
    extent : (float, float) or None
        The least and the greatest number, which tell 1.234 from 1234 and 0.2 from 20%.
    missing : tuple of float
        The numbers that stand for a missing value.
    date_order, is_past, zone
        Of dates. In a column of the past, no year of two digits is after this one. The zone is a
        name, an offset such as -05:00, or "several".
    last_year : int or None
        The last that two digits stand for, if that is fixed.
    width : int or None
        Of vectors.
    """

    kind: Kind
    unit: str | None = ""
    decimal: str | None = None
    has_thousands: bool = False
    has_magnitudes: bool = False
    extent: tuple[float, float] | None = None
    missing: tuple[float, ...] = ()
    date_order: str | None = None
    is_past: bool = False
    last_year: int | None = None
    zone: str | None = None
    width: int | None = None

    @property
    def is_within_one(self) -> bool:
        return self.extent is not None and self.extent[0] >= -1 and self.extent[1] <= 1

    @classmethod
    def from_json(cls, content: Any) -> Self:
        """The reverse of `asdict`. Damage raises TypeError or ValueError."""
        fields = dict(content)
        fields["missing"] = tuple(map(float, fields.get("missing", ())))
        if fields.get("extent") is not None:
            low, high = map(float, fields["extent"])
            fields["extent"] = low, high
        found = cls(**fields)
        is_sound = (
            found.kind in get_args(Kind)
            and found.decimal in (None, ".", ",")
            and found.date_order in (None, *DATE_ORDERS)
            and isinstance(found.unit, str)
            and isinstance(found.zone, str | None)
            and isinstance(found.last_year, int | None)
        )
        require(is_sound, "a column's type is damaged")
        return found


@dataclass(frozen=True)
class TypedColumn:
    type: ColumnType
    values: pl.Series  # Float64, String for categories and text, or Array; missing ones are nulls


class ColumnContext(NamedTuple):
    """What bears on a column's cells, beside the cells."""

    name: str
    learnt: ColumnType | None  # the type to read them as, or None for the one that they suggest
    options: ReadOptions
    dialect: Dialect
    is_workbook: bool  # which stores 20% as 0.2
    has_types: bool  # so that text is text by the user's own choice


class CellError(InputError):
    """A cell that cannot be read. The table adds where it is."""

    def __init__(self, row: int, *problem: str | Argument) -> None:
        super().__init__(*problem)
        self.row = row
