"""Cells with their place in the file, before or after the header is known."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vecinos.runtime.errors import InputError
from vecinos.tables.formats.sheets import Sheet
from vecinos.tables.options import Dialect

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class CellGrid:
    cells: pl.DataFrame
    lines: Integers  # where each row starts in the file, from 1
    widths: Integers  # how many fields each row had there
    description: str
    dialect: Dialect = field(default_factory=Dialect)
    # The header's cells: empty if the file has no header, None while that is not known.
    header: Sequence[str] | None = None
    target: str | None = None  # the column that the file itself calls its output
    weight: str | None = None  # and the one that it calls the rows' weights
    index: frozenset[str] = frozenset()  # the columns of a pandas index, or Orange's meta data
    categorical: Sequence[int] = ()  # the columns, from 1, of categories that are stored as numbers
    has_types: bool = False  # whether text is text by the user's own choice, as in a frame
    takes: Sequence[str] = ()  # the reading options that apply to this format but not to all
    sheet: Sheet | None = None  # `lines` and the names of `cells` are places in it

    @classmethod
    def whole(cls, cells: pl.DataFrame, description: str, header: Sequence[str] | None) -> Self:
        """The grid of a format that has no ragged rows and stores its numbers as numbers."""
        lines = np.arange(1, cells.height + 1)
        widths = np.full(cells.height, cells.width)
        return cls(cells, lines, widths, description, Dialect(decimal="."), header)

    def __getitem__(self, rows: slice | Integers) -> Self:
        return replace(
            self, cells=self.cells[rows], lines=self.lines[rows], widths=self.widths[rows]
        )


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an InputError."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError):
        raise
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"is not a readable {kind}: {cause!r}") from error


def text_frame(rows: Sequence[Sequence[str | None]]) -> pl.DataFrame:
    """A frame of strings, its short rows padded with nulls."""
    columns = enumerate(zip_longest(*rows))
    return pl.DataFrame([pl.Series(str(at), cells, dtype=pl.String) for at, cells in columns])
