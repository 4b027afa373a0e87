"""Deciding what one column holds, and reading it as that."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from vecinos.encoding.vector_columns import VectorError, holds_vectors, vectors_of
from vecinos.runtime.errors import see
from vecinos.tables.values import dates
from vecinos.tables.values.missing import named_codes, without_codes
from vecinos.tables.values.numbers import ERRORS, MISSING_WORDS, bare_numbers, blank, read_numbers
from vecinos.tables.values.readings import ColumnReading, date_reading, number_reading
from vecinos.tables.values.types import CellError, ColumnContext, ColumnType, TypedColumn
from vecinos.tables.wording import name_key

_FEW_CELLS = 100
_FEW_LEVELS = 12
_CODE = re.compile(r"(?:code|codigo|version)$")
_OPEN_ENDED = r"(?i)^[<>≤≥]|\d ?(?:\+|or (?:more|less|over)|and over|o m[aá]s|o menos|y m[aá]s)$"


def read_column(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    """The column as a type that was learnt, or as the one that its cells suggest."""
    learnt = context.learnt
    if learnt and learnt.kind == "text":
        return TypedColumn(learnt, as_text(cells).str.strip_chars().replace("", None))
    if learnt.kind == "vector" if learnt else holds_vectors(cells):
        return _read_vectors(cells, learnt.width if learnt else None)
    declared = isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Boolean)
    if learnt.kind == "category" if learnt else declared:
        return _as_categories(cells, context)
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        column = _read_stored(cells, learnt)
        if learnt and learnt.kind != column.type.kind and column.values.count():
            raise CellError(column.values.is_not_null().arg_true()[0], f"is not a {learnt.kind}")
    else:
        column = _read_written(cells := as_text(cells), context)
    if column.type.kind != "number":
        return column
    named = named_codes(context.options.missing, column.type.decimal)
    values = without_codes(column.values, [*named, *(learnt.missing if learnt else ())])
    if "%" in (column.type.unit, learnt and learnt.unit):
        values = _on_one_scale(values, as_text(cells), context)
    return TypedColumn(column.type, values)


def is_plain(dtype: pl.DataType) -> bool:
    """Whether each cell is one number, date or text."""
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells
    if not is_plain(cells.dtype):
        raise CellError(0, "is not a single number, date or text", see("ignore"))
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def unguarded(text: pl.Series) -> pl.Series:
    """Without the apostrophe that `write_table` puts before a formula."""
    return text.str.replace(r"^' ?([-+=@])", "${1}")


def read_categories(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Each cell without what cannot be seen, with 1.0 as 1 and missing values as nulls."""
    cells = as_text(cells)
    if len(cells) <= _FEW_CELLS and all(_is_tidy(cell, missing) for cell in cells.to_list()):
        return cells
    distinct = cells.unique().drop_nulls()
    spaced = distinct.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ")
    text = unguarded(spaced.str.strip_chars())
    is_missing = text.is_in(["", "?", *missing]) | text.str.to_lowercase().is_in([*ERRORS])
    tidy = blank(text, is_missing).str.replace(r"^(-?\d+)[.,]0{1,2}$", "${1}")
    return cells if tidy.equals(distinct) else _spread(cells, distinct, tidy)


def _as_categories(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    return TypedColumn(ColumnType("category"), read_categories(cells, context.options.missing))


def _is_tidy(cell: str | None, missing: Sequence[str]) -> bool:
    """A quick test, which spares a one-row query a dozen calls of Polars."""
    return cell is not None and cell.isascii() and cell.isalnum() and cell not in missing


def _read_stored(cells: pl.Series, learnt: ColumnType | None) -> TypedColumn:
    """A column that Parquet or NumPy stores as numbers or times."""
    if isinstance(cells.dtype, pl.Time | pl.Duration):
        spans = cells.cast(pl.Duration("us")) if cells.dtype == pl.Time else cells
        return TypedColumn(ColumnType("date"), spans.dt.total_microseconds() / 86_400e6)
    if cells.dtype.is_temporal():
        days, zone = cells.dt.epoch("ms") / 86_400e3, getattr(cells.dtype, "time_zone", None)
        if learnt and learnt.zone not in (None, dates.SEVERAL_ZONES) and zone is None:
            days = dates.in_zone(days, str(learnt.zone))
        return TypedColumn(ColumnType("date", zone=zone), days)
    numbers = cells.cast(pl.Float64)
    if np.isfinite(values := numbers.to_numpy()).all():
        return TypedColumn(ColumnType("number"), numbers)
    if (infinite := np.isinf(values)).any():
        raise CellError(int(infinite.argmax()), "is not a finite number", see("ignore"))
    return TypedColumn(ColumnType("number"), numbers.fill_nan(None))


def _read_vectors(cells: pl.Series, width: int | None) -> TypedColumn:
    """Lists of numbers, or text that spells them as JSON or NumPy does."""
    if cells.dtype == pl.String:
        words = cells.str.extract_all(r"[^\s,\[\]]+")
        cells = words.cast(pl.List(pl.Float64), strict=False)
    if not holds_vectors(cells):
        raise CellError(0, "is not a vector")
    try:
        vectors = vectors_of(cells)
    except VectorError as error:
        raise CellError(error.row, error.problem, see("ignore")) from None
    if width not in (None, found := vectors.shape[1]):
        raise CellError(0, f"has length {found:,}, where {width:,} is needed")
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        row = np.isfinite(vectors).all(axis=1).argmin()
        raise CellError(int(row), "has a value that is not a finite number")
    return TypedColumn(ColumnType("vector", width=found), pl.Series(vectors))


def _read_written(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    """Bare numbers and plain words are read quickly, and the rest with care."""
    dialect, learnt = context.dialect, context.learnt
    is_spelt_apart = learnt and learnt.has_thousands and learnt.decimal != dialect.likely_decimal
    if learnt and (learnt.kind == "date" or learnt.unit or is_spelt_apart):
        return _read_carefully(cells, context)
    is_padded = cells.tail(1).str.starts_with(" ").any()
    numbers = bare_numbers(cells.str.strip_chars() if is_padded else cells, dialect.likely_decimal)
    if numbers.null_count() > cells.null_count():
        others = _without_missing(cells.filter(numbers.is_null()).unique(), context.options.missing)
        if learnt is None and not numbers.count() and not others.str.contains(r"\d").any():
            return _as_categories(cells, context)
        if others.count():
            return _read_carefully(cells, context)
    return TypedColumn(ColumnType("number", decimal=dialect.decimal), numbers)


def _read_carefully(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    learnt, text = context.learnt, _without_missing(cells, context.options.missing)
    distinct = text.drop_nulls().unique(maintain_order=True)
    are_dates = learnt.kind == "date" if learnt else _are_dates(distinct, context.name)
    reading = (date_reading if are_dates else number_reading)(distinct, context)
    values = _spread(text, distinct, reading.values)
    if len(invalid := (text.is_not_null() & values.is_null()).arg_true()):
        if learnt is None and not _is_plainly_values(text, distinct, reading, context):
            return _as_categories(cells, context)
        what = reading.type.kind + (f" in {reading.type.unit}" if reading.type.unit else "")
        others = f" (the first of {len(invalid):,} such cells)" if len(invalid) > 1 else ""
        problem = f"is not a {what}{others}; correct it, or say how to read it"
        remedies = see("missing") if learnt else see("missing", "categorical", "ignore")
        raise CellError(invalid[0], problem, remedies)
    if reading.doubtful is not None and reading.doubtful.any():
        first = distinct.filter(reading.doubtful)[0]
        raise CellError((text == first).arg_true()[0], reading.doubt)
    return TypedColumn(reading.type, values)


def _are_dates(cells: pl.Series, name: str) -> bool:
    """A bank's sort code 20-11-45 is none."""
    return not _CODE.search(name_key(name)) and dates.looks_like_dates(cells.head(200))


def _without_missing(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    text = cells.str.strip_chars()
    return blank(text, text.str.to_lowercase().is_in([*MISSING_WORDS, *map(str.lower, missing)]))


def _is_plainly_values(
    text: pl.Series, distinct: pl.Series, reading: ColumnReading, context: ColumnContext
) -> bool:
    """Whether these are measurements with a few words, rather than categories or codes."""
    values, words = reading.values.drop_nulls(), distinct.filter(reading.values.is_null())
    n_invalid = int(text.is_in(words.implode()).sum())
    share, repeats = n_invalid / text.count(), n_invalid > len(words)
    if not len(values):
        return False
    if reading.type.kind == "number":
        unit = reading.type.unit or ""
        if any(read_numbers(words, mark, unit).count() == len(words) for mark in ".,"):
            return True  # 1.5 and 2,5 mixed are both numbers
        is_letter = len(unit) == 1 and unit.isalpha() and not text.str.contains(" ").any()  # 1A
        are_codes = context.has_types or (is_letter and share > 0.1)
        are_levels = not unit and values.n_unique() <= _FEW_LEVELS
        is_level = (repeats and share >= 0.05) or words.str.contains(_OPEN_ENDED).all()
        if (values == values.floor()).all() and (are_codes or (are_levels and is_level)):
            return False
    if len(words) > 20 and share > 0.2 and 2 * len(words) > n_invalid:
        # Ever-different words, as in ticket codes. But dates in two orders are both dates.
        return reading.type.kind == "date" and not words.str.contains(r"\p{L}").any()
    return share <= 0.5 or len(values) > 3 * len(words)


def _on_one_scale(values: pl.Series, cells: pl.Series, context: ColumnContext) -> pl.Series:
    """Percentages and bare numbers as percentages, or as fractions if they were learnt so."""
    learnt, has_sign = context.learnt, cells.str.contains("%", literal=True).fill_null(False)
    if learnt and learnt.unit == "":
        return (values / 100).round(15).zip_with(has_sign, values)
    bare = blank(values, has_sign | (values == 0)).abs()
    is_small = (bare <= 1).fill_null(False)
    if not is_small.any() or (learnt and learnt.is_within_one and not context.is_workbook):
        return values
    if (bare > 1).any() and not (context.is_workbook and has_sign.any()):
        return values
    if context.is_workbook and not (bare > 1).any():
        return (values * 100).round(12).zip_with(is_small, values)
    doubt = "may be a percentage or a fraction of 1; write it with its % sign"
    raise CellError(is_small.arg_true()[0], doubt)


def _spread(cells: pl.Series, distinct: pl.Series, readings: pl.Series) -> pl.Series:
    """From a reading of each distinct cell to a reading of every cell."""
    return cells.replace_strict(distinct, readings, default=None, return_dtype=readings.dtype)
