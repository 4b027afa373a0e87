"""From a file or a frame to a grid, and from there to a table."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.charsets import to_utf8
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.files import InputFiles
from vecinos.runtime.notes import note
from vecinos.tables.formats.arff import ARFF_START, read_arff
from vecinos.tables.formats.delimited import read_delimited
from vecinos.tables.formats.grid import CellGrid
from vecinos.tables.formats.npy import array_grid, read_npy
from vecinos.tables.formats.sources import read_bytes
from vecinos.tables.formats.workbooks import XLS_START, ZIP_START, read_workbook
from vecinos.tables.layout.boundaries import find_table
from vecinos.tables.options import ReadOptions
from vecinos.tables.raw_table import RawTable
from vecinos.tables.schema import Schema
from vecinos.tables.values.numbers import decimal_shown, may_be_lists
from vecinos.tables.wording import count, listing, unique_names

_SAMPLE_CELLS = 100_000
_NPY_START = b"\x93NUMPY"
_MARKUP_START = re.compile(
    rb"(?i)\s*(?:<(?:!doctype|\?xml|!--|html|head|meta|style|body|table|div)\b|mime-version:)"
)
_LAYOUT_OPTIONS = ("header", "skip_rows", "skip_totals")
_FORMAT_OPTIONS = ("delimiter", "header", "skip_rows", "encoding", "sheet", "skip_totals")


def read_grid(source: Any, options: ReadOptions) -> CellGrid:
    """The cells of a file, of standard input for "-", or of a frame."""
    with naming(source):
        if isinstance(source, str | os.PathLike):
            return _parse(read_bytes(_path(source)), options)
        if isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "biufU":
            return array_grid(source)
        if isinstance(source, Mapping) or _is_records(source):
            source = _frame_of(source)
        if isinstance(source, pl.DataFrame):
            return replace(CellGrid.whole(source.clone(), "Polars", source.columns), has_types=True)
        if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
            from vecinos.tables.formats.arrow import read_pandas

            return read_pandas(source)
        if "pyarrow" in sys.modules and isinstance(source, sys.modules["pyarrow"].Table):
            from vecinos.tables.formats.arrow import arrow_grid

            return arrow_grid(source, "Arrow")
    kind = type(source).__name__
    tables = "a path, a Table, a pandas or Polars frame, a matrix, a dict or a list of dicts"
    raise InputError(f"a table is {tables}, not {kind}")


def _is_records(source: Any) -> bool:
    return isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source)


def _frame_of(source: Any) -> pl.DataFrame:
    """A dict is one record, unless each of its values is a column."""
    if isinstance(source, Mapping) and all(map(_is_column, source.values())):
        columns = source
    else:
        records = [source] if isinstance(source, Mapping) else source
        names = dict.fromkeys(name for record in records for name in record)
        columns = {name: [record.get(name) for record in records] for name in names}
    if len({*map(len, columns.values())}) > 1:
        raise InputError("has columns of different lengths")
    return pl.DataFrame({str(name): as_column(cells) for name, cells in columns.items()})


def as_column(cells: Any) -> pl.Series:
    """Single values, or a vector for each row."""
    from vecinos.tables.values.conversion import as_scalars  # which imports pandas

    has_vectors = isinstance(cells, list) and any(map(_is_column, cells))
    return pl.Series(cells, strict=False) if has_vectors else as_scalars(cells)


def _is_column(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def lay_out(origin: Any, grid: CellGrid, options: ReadOptions, schema: Schema | None) -> RawTable:
    """Find the header and the records in the grid that was read from `origin`.

    With the `schema` of a training table the grid is new data: what it is too short to show (its
    header) is taken from there, and so are the words for a missing value.
    """
    options = replace(options, categorical=(*options.categorical, *grid.categorical))
    if schema is not None:
        # Its spellings are matched to those of training, not to one another.
        missing = (*schema.missing, *options.missing)
        options = replace(options, missing=missing, merge_spellings=False)
    notes: list[str] = []
    with naming(origin) as source:
        if grid.header is None:
            grid, notes = find_table(grid, options, schema.named_columns if schema else None)
        if grid.cells.is_empty():
            raise InputError("has no rows of data", see("header") if "header" in grid.takes else "")

    dialect = replace(grid.dialect, decimal=options.decimal or grid.dialect.decimal)
    if dialect.decimal is None:
        decimal = decimal_shown(sample := _sample(grid.cells))
        is_weak = decimal == "," and may_be_lists(sample)
        dialect = replace(dialect, decimal=decimal, may_have_lists=is_weak)
    header = grid.header or [""] * grid.cells.width
    names = unique_names(name or f"column_{at}" for at, name in enumerate(header, 1))
    cells = grid.cells.clone()
    cells.columns = names

    size = f"{count(cells.height, 'row')} and {count(cells.width, 'column')}"
    mark = ", with decimal commas" if dialect.decimal == "," else ""
    files = InputFiles(filter(None, [_path(origin)]))
    note(f"read {size} from {source} (", grid.description, f"{mark})", files)
    for message in notes:
        note(message)
    pairs = list(zip(header, names, strict=True))
    if renamed := [name for given, name in pairs if given and given != name]:
        note(f"columns that repeat a name are called {listing(renamed, 5)}")
    for name in _FORMAT_OPTIONS:
        if name in options.given() and name not in grid.takes:
            note(Argument(name), f" does not apply to {source}, and has no effect on it")
    table = RawTable(
        cells,
        source,
        dialect,
        options,
        grid.lines,
        path=_path(origin),
        unnamed=frozenset(name for given, name in pairs if not given),
        index=grid.index,
        has_types=grid.has_types,
        declared_target=grid.target,
        declared_weight=grid.weight,
        sheet=grid.sheet,
        places=dict(zip(names, map(int, grid.cells.columns), strict=True)) if grid.sheet else {},
    )
    passed_over = {*grid.index, *table.vectors, *filter(table.lists_filled_cells, names)}
    if passed_over and not grid.target:
        table.declared_target = next((n for n in reversed(names) if n not in passed_over), None)
    return table


@contextmanager
def naming(source: Any) -> Iterator[str]:
    """Yield what notes call a source, and put that in front of any InputError.

    Notes go into model files and reports, so they leave the folder out.
    """
    name = "standard input" if isinstance(source, str | os.PathLike) else "the frame"
    path = _path(source)
    try:
        yield repr(path.name) if path else name
    except InputError as error:
        in_full = repr(str(path)) if path else name
        raise InputError(f"{in_full}: ", error.message) from error.__cause__


def _path(source: Any) -> Path | None:
    is_file = isinstance(source, str | os.PathLike) and os.fspath(source) != "-"
    return Path(source) if is_file else None


def is_binary_table(data: bytes) -> bool:
    return data.startswith((ZIP_START, XLS_START, _NPY_START)) or _is_parquet(data)


def _is_parquet(data: bytes) -> bool:
    is_binary = not data[4:5].decode("latin-1").isprintable()
    return data.startswith(b"PAR1") and (data.endswith(b"PAR1") or is_binary)


def _parse(data: bytes, options: ReadOptions) -> CellGrid:
    if not data:
        raise InputError("is empty")
    if data.startswith((ZIP_START, XLS_START)):
        return replace(read_workbook(data, options), takes=(*_LAYOUT_OPTIONS, "sheet"))
    if _is_parquet(data):
        from vecinos.tables.formats.arrow import read_parquet  # PyArrow is slow to import.

        return read_parquet(data)
    if data.startswith(_NPY_START):
        return read_npy(data)
    text, encoding = to_utf8(data, options.encoding)
    if _MARKUP_START.match(text):
        saving = "open it in a spreadsheet, and save it as xlsx or CSV"
        raise InputError(f"is an HTML or XML page, whatever its name; {saving}")
    if ARFF_START.match(text):
        return replace(read_arff(text.decode()), takes=("encoding",))
    takes = (*_LAYOUT_OPTIONS, "delimiter", "encoding")
    return replace(read_delimited(text, encoding, options), takes=takes)


def _sample(cells: pl.DataFrame) -> pl.Series:
    """Cells from all over the table, as one column."""
    step = 1 + cells.height * cells.width // _SAMPLE_CELLS
    return pl.concat(cells[::step].get_columns())
