"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, (20), −3, $5, 12 kg."""

import math

import polars as pl

# Missing values in a column of numbers or dates. Among categories they are values: NA is Namibia.
MISSING_WORDS = frozenset(
    ["", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "<null>", "none", "\\n"]
) | {"-", "--", "–", "—", ".", ".."}

# Other letters in front of a number make a code, as in INV 1001.
CURRENCY = r"[A-Z]{0,2}\$|[€£¥]|(?:ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|EUR|GBP|INR|JPY|MXN|USD)\b"
_UNIT = rf"^[-+(]?({CURRENCY})|[\d.,] ?([$€£¥%]|[°\p{{L}}][\p{{L}}/]{{0,7}}[23]?)\)?$"


def _pattern(decimal: str) -> str:
    thousands = "," if decimal == "." else "."
    fraction = rf"[{decimal}][0-9]"
    plain = rf"(?:[0-9]+(?:{fraction}*)?|{fraction}+)(?:[eE][-+]?[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+(?:{fraction}*)?"
    return f"^[-+]?(?:{plain}|{grouped})$"


def bare_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """The quick way: the finite numbers that have no other mark than this one, and nulls."""
    if decimal != ".":
        cells = blank(cells, cells.str.contains(".", literal=True))
    if decimal == ",":
        cells = cells.str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if math.isfinite(numbers.sum()) else blank(numbers, ~numbers.is_finite())


def blank(values: pl.Series, where: pl.Series) -> pl.Series:
    return values.set(where.fill_null(False), None) if where.any() else values


def common_unit(cells: pl.Series) -> str:
    """The unit or currency written beside most numbers, or ""."""
    found = cells.str.normalize("NFKC").str.extract_groups(_UNIT).struct.unnest()
    units = found[:, 0].fill_null(found[:, 1]).drop_nulls()
    signs = units.filter(units.str.contains("[$€£¥%]"))
    units = units if 2 * len(units) > cells.count() else signs
    return str(units.mode().sort()[0]) if len(units) else ""


def read_numbers(cells: pl.Series, decimal: str, unit: str = "") -> pl.Series:
    """Each cell's number under this decimal mark, or null if it has none."""
    # NFKC turns full-width digits and no-break spaces into plain ones.
    text = pl.first().str.normalize("NFKC").str.replace("^[−–]", "-")
    if unit:
        sign = pl.escape_regex(unit)
        text = text.str.replace(rf"^([-+(]?){sign} ?| ?{sign}(\)?)$", "${1}${2}")
        if unit[-1] in "$€£¥":  # Excel's accounting format shows 0 as a dash.
            text = text.str.replace(r"^ *- *$", "0").str.strip_chars()
    text = text.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
    cleaned = cells.to_frame().select(text)
    digits = pl.first().str.replace_all(rf"[^-+\deE{decimal}]", "").str.replace(",", ".")
    number = digits.cast(pl.Float64, strict=False)
    valid = pl.first().str.contains(_pattern(decimal)) & number.is_finite()
    return cleaned.select(pl.when(valid).then(number)).to_series()


def decimal_shown(cells: pl.Series) -> str | None:
    """The decimal mark that cells such as 1,5 or 1.234,5 give away, unless they disagree."""
    cells = cells.str.strip_chars(" \xa0$€£¥%()")
    point, comma = (cells.str.contains(_pattern(decimal)) for decimal in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points > 10 * commas:
        return "."
    return "," if commas > 10 * points else None
