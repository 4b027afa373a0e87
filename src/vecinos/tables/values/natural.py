"""A column in the type that a user expects of a frame, where that type loses nothing."""

import polars as pl

from vecinos.tables.values.columns import unguarded
from vecinos.tables.values.dates import as_moments
from vecinos.tables.values.numbers import blank
from vecinos.tables.values.types import TypedColumn

# A leading zero, more digits than a float holds, or letters that pass for an exponent.
_CODE = r"^[-+]?0[0-9]|^-?[0-9]{16,}$|[1-9][0-9]{17}|^[0-9]+[eE][0-9]+$"
# Phone numbers, and the marks of footnotes.
_ALL_CODES = r"^\+[0-9][0-9 ]{7,}$|^[0-9]{3}(?:[ .][0-9]{3}){2}$|^\([0-9]{1,2}\)$"


def as_natural(cells: pl.Series, column: TypedColumn) -> pl.Series:
    """Numbers, dates and booleans as such, and anything else as it was typed."""
    values, is_missing = column.values, column.values.is_null()
    if cells.dtype != pl.String:
        has_more = values.null_count() > cells.null_count()
        return cells.clone().scatter(is_missing.arg_true(), None) if has_more else cells
    text = blank(unguarded(cells.str.strip_chars()), is_missing)
    if column.type.kind == "date":
        moments = as_moments(values)
        if text.str.contains(r"^-?\d+:").all():
            is_clock = values.is_between(0, 1, "left").all()
            return moments.dt.time() if is_clock else moments.cast(pl.Int64).cast(pl.Duration("ms"))
        return moments.dt.date() if (values == values.floor()).all() else moments
    if column.type.kind == "category":
        folded = values.str.to_lowercase()
        are_flags = folded.count() and folded.is_in(["true", "false"]).all()
        return folded == "true" if are_flags else text
    if _are_codes(text):
        return text
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.Float64).equals(values) else values


def _are_codes(text: pl.Series) -> bool:
    """Whether these numerals say more than their values: 08001, +34600111222, or section 1.10."""
    if not text.count():
        return False
    if text.str.contains(_CODE).any() or text.str.contains(_ALL_CODES).all():
        return True
    if text.str.starts_with("+").any() and not text.str.contains(r"^[-−–(]|^0*[.,]?0*$").any():
        return True
    # Sections go from 1.9 to 1.10, and have no 1.05. Measurements pad all their numbers or none.
    minor = text.str.extract(r"^[0-9]+\.([0-9]+)$")
    is_uneven = (minor.str.len_bytes() == 1).any() and minor.str.contains("^[1-9]+0$").any()
    return bool(is_uneven and not minor.str.contains("^0.").any())
