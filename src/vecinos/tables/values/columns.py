"""Deciding what one column holds, and reading it as that."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from vecinos.encoding.vector_columns import VectorError, holds_vectors, vectors_of
from vecinos.runtime.errors import Argument, InputError, Message, see
from vecinos.tables.options import DATE_ORDERS, Dialect, ReadOptions
from vecinos.tables.values.dates import looks_like_dates, read_dates
from vecinos.tables.values.numbers import (
    MISSING_WORDS,
    bare_numbers,
    blank,
    common_unit,
    read_numbers,
)

Kind = Literal["number", "date", "category", "text", "vector"]

_FEW_CELLS = 100


@dataclass(frozen=True)
class Form:
    """What a column holds and how it is written."""

    kind: Kind
    unit: str | None = ""  # None takes whichever the cells show
    date_order: str | None = None
    width: int | None = None  # of vectors


@dataclass(frozen=True)
class Column:
    form: Form
    values: pl.Series  # Float64, String for categories and text, or Array; missing ones are nulls


class CellError(InputError):
    """A cell that cannot be read. The table adds where it is."""

    def __init__(self, row: int, *problem: str | Argument) -> None:
        super().__init__(*problem)
        self.row = row


def read_column(
    cells: pl.Series, options: ReadOptions, dialect: Dialect, form: Form | None = None
) -> Column:
    """The column in the given form, or in the form that its cells suggest."""
    if form and form.kind == "text":
        return Column(form, as_text(cells).str.strip_chars().replace("", None))
    if form.kind == "vector" if form else holds_vectors(cells):
        return _read_vectors(cells, form.width if form else None)
    declared = isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Boolean)
    if form.kind == "category" if form else declared:
        return Column(Form("category"), read_categories(cells, options.missing))
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        column = _read_stored(cells)
        if form and form.kind != column.form.kind and column.values.count():
            raise CellError(column.values.is_not_null().arg_true()[0], f"is not a {form.kind}")
    else:
        column = _read_written(as_text(cells), options, dialect, form)
    if column.form.kind == "number" and options.missing:
        return Column(column.form, _without_codes(column.values, options.missing, dialect))
    return column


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


def as_typed(cells: pl.Series, column: Column) -> pl.Series:
    """The column in the type that a user expects, and as text where a number would lose digits."""
    values, is_missing = column.values, column.values.is_null()
    if cells.dtype != pl.String:
        has_more = values.null_count() > cells.null_count()
        return cells.clone().scatter(is_missing.arg_true(), None) if has_more else cells
    text = blank(cells.str.strip_chars(), is_missing)
    if column.form.kind == "date":
        moments = (values * 86_400e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        if text.str.contains(r"^-?\d+:").all():
            is_clock = values.is_between(0, 1, "left").all()
            return moments.dt.time() if is_clock else moments.cast(pl.Int64).cast(pl.Duration("ms"))
        return moments.dt.date() if (values == values.floor()).all() else moments
    if column.form.kind == "category":
        folded = values.str.to_lowercase()
        return folded == "true" if folded.is_in(["true", "false"]).all() else text
    if text.str.contains(r"^(?:0\d|-?\d{16,}$)").any():
        return text
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.Float64).equals(values) else values


def read_categories(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Each cell without what cannot be seen, with 1.0 as 1 and missing values as nulls."""
    cells = as_text(cells)
    if len(cells) <= _FEW_CELLS and all(_is_tidy(cell, missing) for cell in cells.to_list()):
        return cells
    distinct = cells.drop_nulls().unique()
    text = (
        distinct.str.normalize("NFC")
        .str.replace_all(r"[\s\x00]+", " ")
        .str.strip_chars()
        .str.replace(r"^' ?([-+=@])", "${1}")  # the guard that `write_table` puts on a formula
    )
    tidy = blank(text, text.is_in(["", "?", *missing])).str.replace(r"^(-?\d+)[.,]0{1,2}$", "${1}")
    return cells if tidy.equals(distinct) else _spread(cells, distinct, tidy)


def _is_tidy(cell: str | None, missing: Sequence[str]) -> bool:
    """A quick test, which spares a one-row query a dozen calls of Polars."""
    return cell is not None and cell.isascii() and cell.isalnum() and cell not in missing


def _read_stored(cells: pl.Series) -> Column:
    """A column that Parquet or NumPy stores as numbers or times."""
    if isinstance(cells.dtype, pl.Time | pl.Duration):
        spans = cells.cast(pl.Duration("us")) if cells.dtype == pl.Time else cells
        return Column(Form("date"), spans.dt.total_microseconds() / 86_400e6)
    if cells.dtype.is_temporal():
        return Column(Form("date"), cells.dt.epoch("ms") / 86_400e3)
    numbers = cells.cast(pl.Float64)
    if np.isfinite(values := numbers.to_numpy()).all():
        return Column(Form("number"), numbers)
    if (infinite := np.isinf(values)).any():
        raise CellError(int(infinite.argmax()), "is not a finite number", see("ignore"))
    return Column(Form("number"), numbers.fill_nan(None))


def _read_vectors(cells: pl.Series, width: int | None) -> Column:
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
    return Column(Form("vector", width=found), pl.Series(vectors))


def _read_written(
    cells: pl.Series, options: ReadOptions, dialect: Dialect, form: Form | None
) -> Column:
    """Bare numbers and plain words are settled quickly, and the rest with care."""
    if form and form.kind == "date":
        return _read_carefully(cells, options, dialect, form)
    is_padded = cells.tail(1).str.starts_with(" ").any()
    numbers = bare_numbers(cells.str.strip_chars() if is_padded else cells, dialect.likely_decimal)
    if numbers.null_count() > cells.null_count():
        others = _without_missing(cells.filter(numbers.is_null()).unique(), options.missing)
        if form is None and not numbers.count() and not others.str.contains(r"\d").any():
            return Column(Form("category"), read_categories(cells, options.missing))
        if others.count():
            return _read_carefully(cells, options, dialect, form)
    return Column(Form("number"), numbers)


def _read_carefully(
    cells: pl.Series, options: ReadOptions, dialect: Dialect, form: Form | None
) -> Column:
    text = _without_missing(cells, options.missing)
    distinct = text.drop_nulls().unique(maintain_order=True)
    if form.kind == "date" if form else looks_like_dates(distinct.head(200)):
        found, (reading, *rivals) = _date_readings(distinct, options, form)
    else:
        found, (reading, *rivals) = _number_readings(distinct, options, dialect, form)
    values = _spread(text, distinct, reading)
    strays = text.is_not_null() & values.is_null()
    if form is None and not _mostly_values(text, distinct, reading, strays):
        return Column(Form("category"), read_categories(cells, options.missing))
    if strays.any():
        raise CellError(strays.arg_true()[0], _stray_advice(found, int(strays.sum()), form))
    for rival in rivals:
        if (differs := reading != rival).any():
            row = (text == distinct.filter(differs)[0]).arg_true()[0]
            problem, name, one, other = _AMBIGUOUS[found.kind]
            raise CellError(row, problem, Argument(name, one), " or ", Argument(name, other))
    return Column(found, values)


def _without_missing(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    text = cells.str.strip_chars()
    return blank(text, text.str.to_lowercase().is_in([*MISSING_WORDS, *map(str.lower, missing)]))


_AMBIGUOUS = {
    "number": ("may have decimals or thousands; give the decimal mark: ", "decimal", ".", ","),
    "date": ("may have the day or the month first; say which: ", "date_order", "dmy", "mdy"),
}


def _number_readings(
    cells: pl.Series, options: ReadOptions, dialect: Dialect, form: Form | None
) -> tuple[Form, list[pl.Series]]:
    """The best reading of the cells, followed by any that the evidence does not rule out."""
    unit = common_unit(cells) if form is None or form.unit is None else form.unit
    marks = options.decimal or (",." if dialect.decimal == "," else ".,")
    readings = {mark: read_numbers(cells, mark, unit) for mark in marks}
    best, *others = sorted(readings, key=lambda mark: readings[mark].null_count())
    if dialect.delimiter == best == ",":
        rivals = others  # A stray 2,5 must not turn a comma-separated file's 1.234 into thousands.
    elif dialect.decimal is not None:
        rivals = [mark for mark in others if mark == dialect.decimal]
    elif dialect.likely_decimal and not cells.str.contains(",", literal=True).any():
        rivals = []
    else:
        rivals = [m for m in others if readings[m].null_count() == readings[best].null_count()]
    return Form("number", unit), [readings[mark] for mark in (best, *rivals)]


def _date_readings(
    cells: pl.Series, options: ReadOptions, form: Form | None
) -> tuple[Form, list[pl.Series]]:
    """As for numbers. The training table's order breaks a tie."""
    trained = form.date_order if form else None
    orders = (options.date_order,) if options.date_order else DATE_ORDERS[:2]
    readings = read_dates(
        cells, (trained, *orders) if trained and not options.date_order else orders
    )
    fewest = min(reading.null_count() for reading in readings.values())
    tied = [order for order, reading in readings.items() if reading.null_count() == fewest]
    if trained in tied:
        tied = tied[:1]
    order = tied[0] if len(tied) == 1 else None
    return Form("date", date_order=order), [readings[order] for order in tied]


def _mostly_values(
    text: pl.Series, distinct: pl.Series, reading: pl.Series, strays: pl.Series
) -> bool:
    """Whether these are measurements with some stray words, rather than categories or codes."""
    words, stray_share = reading.null_count(), strays.sum() / max(text.count(), 1)
    if words > 20 and stray_share > 0.2 and 2 * words > strays.sum():
        # Ever-different words, as in ticket codes. But 1.5 and 2,5 mixed are both numbers.
        return not distinct.filter(reading.is_null()).str.contains(r"\p{L}").any()
    return stray_share <= 0.5 or reading.count() > 3 * words


def _stray_advice(found: Form, strays: int, imposed: Form | None) -> Message:
    what = f"a {found.kind}" + (f" in {found.unit}" if found.unit else "")
    others = f" (the first of {strays:,} such cells)" if strays > 1 else ""
    remedies = see("missing") if imposed else see("missing", "categorical", "ignore")
    return Message(f"is not {what}{others}; correct it, or say how to read it", remedies)


def _without_codes(numbers: pl.Series, missing: Sequence[str], dialect: Dialect) -> pl.Series:
    """A code such as -200 is a missing value also where it is written -200,0."""
    for word in missing:
        with suppress(ValueError):
            numbers = blank(numbers, numbers == float(word.replace(dialect.decimal or ".", ".")))
    return numbers


def _spread(cells: pl.Series, distinct: pl.Series, readings: pl.Series) -> pl.Series:
    """From a reading of each distinct cell to a reading of every cell."""
    return cells.replace_strict(distinct, readings, default=None, return_dtype=readings.dtype)
