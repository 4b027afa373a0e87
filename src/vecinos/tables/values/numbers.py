"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, (20), −3, $5, 12 kg, 1.2K."""

import math

import polars as pl

# What a spreadsheet shows where a formula fails, in English and Spanish.
ERRORS = frozenset(
    ["#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!"]
) | {"#¡div/0!", "#n/d", "#¿nombre?", "#¡nulo!", "#¡num!", "#¡ref!", "#¡valor!", "#error!"}
# Missing values in a column of numbers or dates. Among categories they are values: NA is Namibia.
MISSING_WORDS = (
    ERRORS
    | {"", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "<null>", "none", "\\n"}
    | {"-", "--", "–", "—", ".", ".."}
)

SIGNS = "$€£¥₡₦₩₪₫₱₲₴₹₺₽฿"
_CODES = (
    "AED|ARS|AUD|BOB|BRL|CAD|CHF|CLP|CNY|COP|CRC|CZK|DKK|DOP|EUR|GBP|GTQ|HKD|HNL|HUF|IDR|ILS|INR|"
    "JPY|KRW|MXN|NIO|NOK|NZD|PAB|PEN|PLN|PYG|RUB|SEK|SGD|THB|TRY|USD|UYU|VES|ZAR"
)
# Other letters in front of a number make a code, as in INV 1001.
CURRENCY = rf"[A-Z]{{0,2}}\$|[{SIGNS}]|[SB]/\.?|(?:Bs|Gs|Rs)\.?|(?:{_CODES})\b"
_QUETZALES = r"(Q) ?[\d,]+\.\d\d\)?$"  # only with cents, since Q1 is a quarter
_SUFFIX = rf"[\d.,] ?([{SIGNS}%]|[°\p{{L}}][\p{{L}}/]{{0,7}}[23]?)\)?$"
_UNIT = rf"^[-+(]? ?(?:({CURRENCY})|{_QUETZALES})|{_SUFFIX}"
MAGNITUDES = {"k": 3, "K": 3, "mil": 3, "M": 6, "MM": 6, "mn": 6, "million": 6, "millones": 6}
MAGNITUDES |= {"B": 9, "bn": 9, "billion": 9}
_MAGNITUDE = rf"([0-9]) ?({'|'.join(MAGNITUDES)})( ?[{SIGNS}])?$"
# Its one mark may be decimal, or stand before thousands.
AMBIGUOUS = r"^\D*[1-9][0-9]{0,2}[.,][0-9]{3}\D*$"


def _pattern(decimal: str) -> str:
    thousands = "," if decimal == "." else "."
    fraction = rf"[{decimal}][0-9]"
    plain = rf"(?:[0-9]+(?:{fraction}*)?|{fraction}+)(?:[eE][-+]?[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+(?:{fraction}*)?"
    return f"^[-+]?(?:{plain}|{grouped})$"


def bare_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """The quick way: the finite numbers that have no other mark than this one, and nulls."""
    if decimal != "." and "." in cells.str.join().item():  # quicker than a look at each cell
        cells = blank(cells, cells.str.contains(".", literal=True))
    if decimal == ",":
        cells = cells.str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if math.isfinite(numbers.sum()) else blank(numbers, ~numbers.is_finite())


def blank(values: pl.Series, where: pl.Series) -> pl.Series:
    return values.set(where.fill_null(False), None) if where.any() else values


def units_of(cells: pl.Series) -> pl.Series:
    """The unit or currency written beside each number, or null."""
    found = _normalized(cells).str.extract_groups(_UNIT).struct.unnest()
    return found.select(pl.coalesce(pl.all())).to_series()


def common_unit(cells: pl.Series) -> str:
    """The unit or currency written beside most numbers, or ""."""
    units = units_of(cells).drop_nulls()
    signs = units.filter(units.str.contains(f"[{SIGNS}%]"))
    units = units if 2 * len(units) > cells.count() else signs
    return str(units.mode().sort()[0]) if len(units) else ""


def has_magnitudes(cells: pl.Series) -> bool:
    """Whether K and M multiply: as in $5K, beside each other, or beside a bare 950.

    One suffix on every cell is a unit like any other, and 295 beside 300K may be in kelvins.
    """
    suffixes = cells.str.extract(_MAGNITUDE, 2)
    if not suffixes.count():
        return False
    if cells.filter(suffixes.is_not_null()).str.contains(CURRENCY).all():
        return True
    if units_of(cells).count() > suffixes.count():
        return False
    letters, has_bare = {*suffixes.drop_nulls()}, cells.str.contains(r"^-?[0-9.,]+$").any()
    if letters == {"K"}:
        return bool(has_bare and cells.str.contains(r"^[0-9]{1,2}(?:[.,][0-9]+)? ?K$").any())
    are_codes = letters <= {"B", "M"} or ("B" in letters and not has_bare)  # 12B, 4K
    are_codes &= not cells.str.contains("[.,]|[0-9]{3}[BKM]").any()
    return not are_codes and (len(letters) > 1 or has_bare)


def read_numbers(
    cells: pl.Series, decimal: str, unit: str = "", magnitudes: bool = False
) -> pl.Series:
    """Each cell's number under this decimal mark, or null if it has none."""
    cells, text, powers = _normalized(cells), pl.first(), None
    if magnitudes:
        powers = cells.str.extract(_MAGNITUDE, 2).replace_strict(MAGNITUDES, default=0)
        text = text.str.replace(_MAGNITUDE, "${1}${3}")
    if unit:
        sign = pl.escape_regex(unit)
        text = text.str.replace(rf"^([-+(]?) ?{sign} ?| ?{sign}(\)?)$", "${1}${2}")
        if unit[-1] in SIGNS:  # Excel's accounting format shows 0 as a dash.
            text = text.str.replace(r"^ *- *$", "0").str.strip_chars()
    text = text.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
    cleaned = cells.to_frame().select(text)
    digits = pl.first().str.replace_all(rf"[^-+\deE{decimal}]", "").str.replace(",", ".")
    if powers is not None:  # In binary, 1.1 × 1000 is not 1100.
        digits = pl.when(powers > 0).then(digits + "e" + powers.cast(pl.String)).otherwise(digits)
    number = digits.cast(pl.Float64, strict=False)
    valid = pl.first().str.contains(_pattern(decimal)) & number.is_finite()
    return cleaned.select(pl.when(valid).then(number)).to_series()


def _normalized(cells: pl.Series) -> pl.Series:
    """With plain digits, spaces and signs, and without the apostrophe that guards a sign."""
    text = cells.str.normalize("NFKC").str.replace("^'?[-−–] ?", "-")
    return text.str.replace(r"^'?\+ ?", "+")


def decimal_shown(cells: pl.Series) -> str | None:
    """The decimal mark that cells such as 1,5 or 1.234,5 give away, unless they disagree."""
    cells = cells.str.strip_chars(f" \xa0{SIGNS}%()")
    point, comma = (cells.str.contains(_pattern(decimal)) for decimal in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points > 10 * commas:
        return "."
    return "," if commas > 10 * points else None


def may_be_lists(cells: pl.Series) -> bool:
    """Whether each comma between numbers may part rising choices, as in the answer 1,3."""
    pairs = cells.str.extract_groups(r"^\s*([0-9]+),([0-9]+)\s*$").struct.unnest().drop_nulls()
    first, second = (part.cast(pl.Float64) for part in pairs)
    is_choice = (first > 0) & (first < second) & (second < 20) & ~pairs[:, 1].str.starts_with("0")
    others = cells.str.contains(r"[0-9]\.[0-9]{3},[0-9]|[0-9],[0-9]+\s*[^0-9,\s]|[^0-9,\s][0-9]+,")
    return bool(len(pairs) and is_choice.all() and not others.any())
