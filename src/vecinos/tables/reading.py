"""From a file to a table."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath
from vecinos.tables import formats
from vecinos.tables.delimited import read_delimited
from vecinos.tables.grid import Grid
from vecinos.tables.layout import find_table
from vecinos.tables.numbers import decimal_shown
from vecinos.tables.options import ReadOptions
from vecinos.tables.parquet import read_parquet
from vecinos.tables.schema import Schema
from vecinos.tables.sources import read_bytes, to_utf8
from vecinos.tables.table import Table
from vecinos.tables.wording import count, listing, quote, unique_names

_SAMPLE_CELLS = 100_000


def read_table(
    path: StrPath, options: ReadOptions | None = None, *, schema: Schema | None = None
) -> Table:
    """Read a file, or standard input for "-". Its content tells the format, not its name.

    With the `schema` of a training table the file is new data: what it is too short to show (a
    header, the decimal mark) is taken from there, and so are the words that mark a gap.
    """
    options = options or ReadOptions()
    if schema is not None:
        options = replace(options, missing=(*schema.missing, *options.missing))
    file = None if os.fspath(path) == "-" else Path(path)
    source = "standard input" if file is None else repr(str(file))
    try:
        grid = _read_grid(read_bytes(file), options)
        notes: list[str] = []
        if grid.header is None:
            grid, notes = find_table(grid, options, schema.named_columns if schema else None)
        if grid.cells.is_empty():
            raise InputError("has no rows of data (--no-header if its only row is one)")
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error

    decimal = options.decimal or grid.dialect.decimal or decimal_shown(_sample(grid.cells))
    warnings = []
    if decimal is None and schema is not None and schema.delimiter == grid.dialect.delimiter:
        decimal = schema.decimal
        if decimal and decimal != grid.dialect.likely_decimal:
            warnings = _doubts_of_mark(grid.cells, decimal, source)
    header = grid.header or [""] * grid.cells.width
    names = unique_names(name or f"column_{at}" for at, name in enumerate(header, 1))
    pairs = zip(header, names, strict=True)
    if renamed := [name for given, name in pairs if given and given != name]:
        notes.append(f"columns that repeat a name are called {listing(renamed, 5)}")
    cells = grid.cells
    cells.columns = names
    summary = f"{count(cells.height, 'row')} and {count(cells.width, 'column')}"
    spelling = grid.description + (", with decimal commas" if decimal == "," else "")
    return Table(
        source=source,
        path=file,
        cells=cells,
        lines=grid.lines,
        unnamed=frozenset(name for name, given in zip(names, header, strict=True) if not given),
        dialect=replace(grid.dialect, decimal=decimal),
        options=options,
        declared_target=grid.target,
        notes=[f"read {summary} from {source} ({spelling})", *notes],
        warnings=warnings,
    )


def _read_grid(data: bytes, options: ReadOptions) -> Grid:
    if not data:
        raise InputError("is empty")
    if data.startswith(b"PK\x03\x04"):
        return formats.read_xlsx(data, options)
    if data.startswith(b"PAR1") and (
        data.endswith(b"PAR1") or not data[4:5].decode("latin-1").isprintable()
    ):
        return read_parquet(data)
    if data.startswith(b"\x93NUMPY"):
        return formats.read_npy(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("is an .xls or password-protected workbook; save it as plain xlsx or CSV")
    text, encoding = to_utf8(data, options.encoding)
    if formats.ARFF_START.match(text):
        return formats.read_arff(text.decode())
    return read_delimited(text, encoding, options)


def _doubts_of_mark(cells: pl.DataFrame, decimal: str, source: str) -> list[str]:
    """New data may come from another program, so say where training's decimal mark decides."""
    sample = _sample(cells)
    doubtful = sample.filter(sample.str.contains(r"^\W*[1-9][0-9]{0,2}[.,][0-9]{3}\D*$"))
    return [
        f"{quote(cell)} in {source} may have decimals or thousands; the decimal mark is taken to "
        f"be {decimal!r}, as in training (see --decimal)"
        for cell in doubtful.head(1)
    ]


def _sample(cells: pl.DataFrame) -> pl.Series:
    """Cells from all over the table, as one column."""
    step = 1 + cells.height * cells.width // _SAMPLE_CELLS
    return pl.concat(cells[::step].get_columns())
