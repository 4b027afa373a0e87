"""Finding the table in a grid, among empty rows and columns, titles, totals and footnotes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vecinos.runtime.errors import InputError, Message, see
from vecinos.tables.formats.grid import CellGrid
from vecinos.tables.layout.header import lacks_class_name, read_top
from vecinos.tables.layout.rows import Body, Row, is_blank, ragged_error, sample_rows, skipped
from vecinos.tables.layout.totals import total_rows
from vecinos.tables.options import ReadOptions
from vecinos.tables.wording import count

_EDGE_ROWS = 60  # at each end of the file, where anything but data may be
_FOOTNOTE = re.compile(r"(?i)[*†#]|\(\W+\)|(?:sources?|notes?|fuentes?|notas?)\s*(?::|$)")


def find_table(
    grid: CellGrid, options: ReadOptions, expected: Collection[str] | None
) -> tuple[CellGrid, list[str]]:
    """The grid's rows of data, with their header, and notes on what was set aside.

    `expected` holds the training table's column names if this is new data, whose rows are all
    wanted, however few cells they fill.
    """
    is_new = expected is not None
    is_empty = _empty_rows(grid.cells)
    filled = np.flatnonzero(~is_empty)
    if not len(filled):
        raise InputError("is empty")
    edge = _EDGE_ROWS if grid.cells.width < 1000 else _EDGE_ROWS // 5
    top, bottom = sample_rows(grid[filled[:edge]]), sample_rows(grid[filled[-edge:]])
    body = Body(top, options.missing, grid.dialect.delimiter)
    start, header, notes = read_top(top, body, options, expected)

    footer = _footer(bottom[start - len(filled) :], body) if start < len(filled) else []
    if footer:
        notes.append(skipped(footer, "below the table, as footnotes"))
    # Empty rows right under a header are within the table.
    first, last = filled[start - 1] + 1 if header else filled[start], filled[-1 - len(footer)]
    # New data has a row for each empty one, but a spreadsheet also pads its table with some.
    is_record = _has_all_fields(grid, body) if is_new else np.zeros_like(is_empty)
    if is_new and not (footer or start > 1 or _is_from_a_spreadsheet(grid)):
        may_end = is_record & (grid.cells[:, 0].is_not_null().to_numpy() | (body.width > 1))
        last = np.flatnonzero(may_end).max(initial=last)
    grid, unwanted = grid[first : last + 1], (is_empty & ~is_record)[first : last + 1]
    if unwanted.any():
        notes.append(f"skipped {count(unwanted.sum(), 'empty row')}")
        grid = grid[np.flatnonzero(~unwanted)]
    if grid.dialect.delimiter == "\t" and (closed := _without_doubled_tabs(grid, body)):
        grid = closed
        notes.append("tabs that are doubled, in lines that would be too long, count as one")
    grid = _checked(grid, body)
    may_have_totals = len(grid.lines) > 1 and options.skip_totals is not False
    if may_have_totals and len(totals := total_rows(grid, body, bool(options.skip_totals), is_new)):
        where = "of totals or averages"
        notes.append(Message(skipped(sample_rows(grid[totals]), where), see("skip_totals")))
        grid = grid[np.delete(np.arange(len(grid.lines)), totals)]
    if header and not header[0] and lacks_class_name(top[start - 1], body):
        grid = replace(grid, target="column_1")
        notes.append("the header has no name for the first column, which is taken for the class")
    if is_new and not header:
        return replace(grid, header=[]), notes
    return _without_unused_columns(grid, header), notes


def _has_all_fields(grid: CellGrid, body: Body) -> NDArray[np.bool_]:
    """In a table of one column a blank line is a row, unless it follows every other line."""
    is_double_spaced = body.width == 1 and 2 * grid.cells[:, 0].count() <= len(grid.lines) + 1 > 6
    return (grid.widths >= body.width) & (not is_double_spaced)


def _is_from_a_spreadsheet(grid: CellGrid) -> bool:
    return grid.dialect.byte_order_mark or grid.dialect.delimiter == ";"


def _footer(rows: Sequence[Row], body: Body) -> Sequence[Row]:
    """The last rows, if they are footnotes. The first of `rows` is never one."""
    end = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        row, label = rows[at], rows[at].filled[0]
        after_blank = row.line > rows[at - 1].line + 1 and len(body.used) > 2
        is_note = body.is_scant(row) and (_FOOTNOTE.match(label) or (after_blank and body.measured))
        if is_note and not any(label in other.cells for other in rows[:at]):
            end = at
        elif body.is_remark(row):
            # A lone cell may also be a sparse record, so something more must set it apart.
            if body.words(row) or not body.fits(row) or _FOOTNOTE.match(label) or after_blank:
                end = at
        elif not body.is_scant(row):
            break
    return rows[end:]


def _without_doubled_tabs(grid: CellGrid, body: Body) -> CellGrid | None:
    """Where tabs align the columns: some rows are too long, and all fill as many cells."""
    if all(is_blank(column).all() for column in grid.cells.get_columns()[body.width :]):
        return None
    cells = grid.cells.select(pl.concat_list(pl.all()).list.drop_nulls()).to_series()
    if (cells.list.len() != body.width).any():
        return None
    columns = {str(at): cells.list.get(at) for at in range(body.width)}
    return replace(grid, cells=pl.DataFrame(columns))


def _checked(grid: CellGrid, body: Body) -> CellGrid:
    """A field too few or too many shifts the cells after it, so neither is let through."""
    ragged = grid.widths <= body.used[-1]
    for column in grid.cells.get_columns()[body.width :]:
        ragged |= ~is_blank(column).to_numpy()
    if ragged.any():
        row = ragged.argmax()
        raise ragged_error(grid.lines[row], int(grid.widths[row]), body.width)
    return replace(grid, cells=grid.cells[:, : body.width])


def _empty_rows(cells: pl.DataFrame) -> NDArray[np.bool_]:
    first, *others = cells.get_columns()
    is_empty = is_blank(first).to_numpy(writable=True)
    for column in others:
        if not is_empty.any():
            break
        rows = np.flatnonzero(is_empty)
        is_empty[rows] = is_blank(column.gather(rows)).to_numpy()
    return is_empty


def _without_unused_columns(grid: CellGrid, header: Sequence[str]) -> CellGrid:
    """Drop the columns with neither a name nor a cell. Without a header, positions must hold."""
    columns = grid.cells.get_columns()
    if header:
        kept = [at for at, name in enumerate(header) if name or not is_blank(columns[at]).all()]
    else:
        filled = (at for at in reversed(range(len(columns))) if not is_blank(columns[at]).all())
        kept = list(range(next(filled, -1) + 1))
    names = [" ".join(header[at].split()) for at in kept if header]
    return replace(grid, cells=grid.cells[:, kept], header=names)
