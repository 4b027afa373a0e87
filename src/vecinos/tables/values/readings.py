"""Reading written cells as numbers or dates, by the evidence for each way to read them."""

import re
from datetime import date
from typing import NamedTuple

import polars as pl

from vecinos.runtime.errors import Message
from vecinos.tables.options import DATE_ORDERS
from vecinos.tables.values import dates
from vecinos.tables.values.numbers import (
    AMBIGUOUS,
    CURRENCY,
    MAGNITUDES,
    blank,
    common_unit,
    has_magnitudes,
    read_numbers,
    units_of,
)
from vecinos.tables.values.types import ColumnContext, ColumnType
from vecinos.tables.wording import either, name_key

DECIMAL_DOUBT = Message(
    "may have decimals or thousands; give the decimal mark: ", either("decimal", ".", ",")
)
# A debit or a credit, a hemisphere, or a magnitude in another language.
_CHANGES_A_NUMBER = re.compile(r"(?i)dr|cr|°[nsewo]|tsd|mio|mrd|lakh|crore|тыс|млн|млрд|[万億亿]")
_BIRTH = re.compile(r"birth|\bborn\b|\bdob\b|naci[dm]")
_DWARFS = 100
_LEEWAY = 10  # times the training range, within which a new number is plausible
_YEARS_AHEAD, _YEARS_TOO_FAR = 10, 40  # a short year between these may be past or future


class ColumnReading(NamedTuple):
    """The best reading of some distinct cells, null where there is none."""

    type: ColumnType
    values: pl.Series
    doubtful: pl.Series | None = None  # the cells that another reading fits as well
    doubt: str = ""


def number_reading(cells: pl.Series, context: ColumnContext) -> ColumnReading:
    dialect, learnt = context.dialect, context.learnt
    magnitudes = has_magnitudes(cells) or bool(learnt and learnt.has_magnitudes)
    imposed = _imposed_unit(cells, context)
    unit = common_unit(cells) if imposed is None else imposed
    if unit in MAGNITUDES:
        magnitudes &= imposed is None
        unit = "" if magnitudes else unit
    marks = context.options.decimal or (",." if dialect.decimal == "," else ".,")
    readings = {mark: read_numbers(cells, mark, unit, magnitudes) for mark in marks}
    best, *others = sorted(readings, key=lambda mark: readings[mark].null_count())
    doubtful = None
    for other in others:
        fit_alike = readings[best].null_count() == readings[other].null_count()
        differs = (readings[best] != readings[other]).fill_null(False)
        if differs.any() and _is_alternative(other, best, fit_alike, cells, context):
            chosen = learnt and fit_alike and _as_learnt(learnt, readings, cells, differs)
            best, doubtful = (chosen, None) if chosen else (best, differs)
    values = readings[best]
    if unit and unit != "%" and not re.fullmatch(CURRENCY, unit):
        values = _without_doubtful_bare_numbers(values, units_of(cells).is_null(), unit)
    has_thousands = cells.str.contains(rf"[0-9][{'.,'.replace(best, '')}][0-9]{{3}}").any()
    shown = best if cells.str.contains("[0-9][.,][0-9]").any() else dialect.decimal
    column_type = ColumnType("number", unit, shown, bool(has_thousands), magnitudes)
    return ColumnReading(column_type, values, doubtful, DECIMAL_DOUBT)


def _imposed_unit(cells: pl.Series, context: ColumnContext) -> str | None:
    """The unit that was learnt, except that a column learnt as 0.2 may now be written as 20%."""
    if (learnt := context.learnt) is None:
        return None
    are_fractions = learnt.is_within_one or (learnt.extent is None and context.is_workbook)
    if learnt.unit == "" and are_fractions and cells.str.contains("%", literal=True).any():
        return "%"
    return learnt.unit


def _without_doubtful_bare_numbers(values: pl.Series, is_bare: pl.Series, unit: str) -> pl.Series:
    """A bare number is not in a unit that is a sign or a magnitude, or that it dwarfs."""
    if unit in MAGNITUDES or _CHANGES_A_NUMBER.fullmatch(unit):
        return blank(values, is_bare)
    largest = values.filter(~is_bare).abs().max()
    return blank(values, is_bare & (values.abs() / _DWARFS > largest)) if largest else values


def _is_alternative(
    mark: str, best: str, fit_alike: bool, cells: pl.Series, context: ColumnContext
) -> bool:
    """Whether the file leaves room for another decimal mark than the one that reads most cells."""
    dialect, learnt = context.dialect, context.learnt
    # One 2,5 must not turn a comma-separated file's 1.234 into thousands.
    if dialect.delimiter == best == "," or mark == dialect.decimal:
        return True
    if not fit_alike:
        return False
    has_commas = cells.str.contains(",", literal=True).any()
    if dialect.decimal is not None:
        # Programs that separate by semicolons put no commas between thousands.
        return dialect.may_have_lists or (dialect.delimiter == ";" and best == "." and has_commas)
    is_learnt = learnt is not None and learnt.decimal == mark and learnt.has_thousands
    return is_learnt or has_commas or not dialect.likely_decimal


def _as_learnt(
    learnt: ColumnType, readings: dict[str, pl.Series], cells: pl.Series, differs: pl.Series
) -> str | None:
    """The mark that puts new cells in the training range, or else that writes them alike."""
    if learnt.extent is not None:
        low, high = learnt.extent
        least, most = max(0, low, -high) / _LEEWAY, max(-low, high) * _LEEWAY
        plausible = [
            mark
            for mark, values in readings.items()
            if values.filter(differs).abs().is_between(least, most).all()
        ]
        if len(plausible) == 1:
            return plausible[0]
    ambiguous = cells.filter(differs & cells.str.contains(AMBIGUOUS))
    are_decimals = ambiguous.str.contains(learnt.decimal or "?", literal=True).all()
    return learnt.decimal if learnt.has_thousands or are_decimals else None


def date_reading(cells: pl.Series, context: ColumnContext) -> ColumnReading:
    """The training table's order breaks a tie."""
    options, learnt = context.options, context.learnt
    if (is_short := dates.may_be_minutes(cells)).any():
        doubt = "may be minutes and seconds, or hours and minutes; write all three"
        return ColumnReading(ColumnType("date"), cells.is_not_null().cast(float), is_short, doubt)
    parts = dates.parts_of(cells)
    trained = learnt.date_order if learnt else None
    orders = [options.date_order] if options.date_order else _orders(parts, trained)
    this_year = date.today().year
    last_year = learnt.last_year if learnt else None
    latest = last_year or this_year + _YEARS_AHEAD
    readings = {order: dates.read_dates(cells, parts, order, latest) for order in orders}
    fewest = min(reading.null_count() for reading in readings.values())
    best, *alternatives = (order for order in orders if readings[order].null_count() == fewest)
    if best == trained:
        alternatives = []
    if "ymd" in alternatives and not dates.may_be_year_first(parts, this_year):
        alternatives.remove("ymd")
    for other in alternatives:
        if (differs := readings[best] != readings[other]).any():
            first = "the year" if other == "ymd" else "the month"
            doubt = f"may have the day or {first} first; say which: "
            choice = Message(doubt, either("date_order", best, other))
            return ColumnReading(ColumnType("date"), readings[best], differs, choice)

    ahead = (dates.short_years(parts, best) - this_year) % 100
    is_between = ahead.is_between(_YEARS_AHEAD, _YEARS_TOO_FAR, "none")
    reaches_back = ahead.is_between(50, 99 - this_year % 100).any()
    is_known_past = _BIRTH.search(name_key(context.name)) or (learnt and learnt.is_past)
    is_past = last_year is None and bool(is_known_past or (is_between.any() and reaches_back))
    values = dates.read_dates(cells, parts, best, this_year) if is_past else readings[best]
    order = best if options.date_order or not alternatives else None
    column_type = ColumnType("date", date_order=order, is_past=is_past, zone=dates.zone_of(parts))
    if learnt and learnt.zone and (is_local := dates.lack_a_zone(parts)).any():
        if learnt.zone == dates.SEVERAL_ZONES:
            doubt = "has no time zone, and the training table's times have several; add its own"
            return ColumnReading(column_type, values, is_local, doubt)
        values = dates.in_zone(values, learnt.zone).zip_with(is_local, values)
    doubt = "may be of this century or of the last; write its year in full"
    return ColumnReading(column_type, values, None if is_past or last_year else is_between, doubt)


def _orders(parts: pl.DataFrame, trained: str | None) -> list[str]:
    """Only a date of three short numbers can begin with a short year."""
    fields = pl.select(pl.concat_str(parts["a"], parts["b"], parts["c"], separator="-"))
    is_short = fields.to_series().str.contains("^[0-9]{2}-[0-9]{1,2}-[0-9]{1,2}$")
    orders = DATE_ORDERS if is_short.count() and is_short.all() else DATE_ORDERS[:2]
    return [*dict.fromkeys([trained, *orders] if trained else orders)]
