"""Dates and times as people write them, as days since 1970-01-01 UTC."""

import polars as pl

_MONTHS = [
    "jan(?:uary)?|ene(?:ro)?",
    "feb(?:ruary|rero)?",
    "mar(?:ch|zo)?",
    "apr(?:il)?|abr(?:il)?",
    "mayo?",
    "jun(?:e|io)?",
    "jul(?:y|io)?",
    "aug(?:ust)?|ago(?:sto)?",
    "sep(?:t|tember|tiembre)?",
    "oct(?:ober|ubre)?",
    "nov(?:ember|iembre)?",
    "dec(?:ember)?|dic(?:iembre)?",
]
MONTH = f"(?:{'|'.join(_MONTHS)})"
SEVERAL_ZONES = "several"

_SHORT = rf"[0-9]{{1,2}}|{MONTH}"
_BETWEEN = r"(?:\.?[-/]|\.|\.?,? (?:de )?)"
_DAY = rf"(?<a>[0-9]{{4}}|{_SHORT}){_BETWEEN}(?<b>{_SHORT}){_BETWEEN}(?<c>[0-9]{{4}}|[0-9]{{1,2}})"
_TIME = (
    r"(?<hour>[01]?[0-9]|2[0-4]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?(?:(?<half>[ap])\.?\s?m\.?)?"
    r" ?(?<zone>z|utc|(?<sign>[-+])(?<east>[0-9]{2}):?(?<east_minute>[0-9]{2})?)?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun|lun|mar|mi[eé]|jue|vie|s[aá]b|dom)[a-z]*\.?,? "
_MOMENT = rf"^(?:(?:{_WEEKDAY})??{_DAY}(?:t|,? |$))?(?:{_TIME})?$"
_DURATION = r"^(-?)([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?$"


def looks_like_dates(cells: pl.Series) -> bool:
    # Without its seconds, 45:30 may be a score.
    is_duration = cells.str.contains(_DURATION) & cells.str.contains(":.*:")
    is_moment = cells.str.to_lowercase().str.contains(_MOMENT)
    is_version = cells.str.contains(r"^[0-9]\.[0-9]{1,2}\.[0-9]{1,2}$")
    if is_version.all():
        return False
    return 2 * (is_moment | is_duration).sum() >= max(cells.count(), 1)


def may_be_minutes(cells: pl.Series) -> pl.Series:
    """Beside 1:02:11, the 58:30 of a race is not 58 hours."""
    is_short = cells.str.contains(r"^(?:2[5-9]|[3-5][0-9]):[0-5][0-9]$")
    return is_short & cells.str.contains(r"^[0-9]:[0-9]+:").any()


def parts_of(cells: pl.Series) -> pl.DataFrame:
    """Each cell's three fields of a date, `a`, `b` and `c`, and those of a time and a zone."""
    return cells.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()


def read_dates(cells: pl.Series, parts: pl.DataFrame, order: str, latest_year: int) -> pl.Series:
    """The cells' days in one order, null where there is no such date.

    A year of two digits is the last such year up to `latest_year`. A time of day alone is a
    fraction of a day, and a duration such as 36:15:00 is a number of days.
    """
    fields = _in_order(parts, order)
    is_time = pl.col("a").is_null() & pl.col("hour").is_not_null()
    days = pl.when(is_time).then(0).otherwise(_days(fields, latest_year))
    values = fields.select(days + _seconds() / 86_400).to_series()
    return values.fill_null(_durations(cells)) if values.has_nulls() else values


def short_years(parts: pl.DataFrame, order: str) -> pl.Series:
    """The years that have two digits, and nulls."""
    return _in_order(parts, order)["year"].str.extract("^([0-9]{2})$").cast(pl.Int64)


def may_be_year_first(parts: pl.DataFrame, this_year: int) -> bool:
    """Whether the first field varies less than the last, as years do, and is no future year."""
    first = parts["a"].cast(pl.Int64, strict=False)
    is_future = first.is_between(this_year % 100 + 2, 31).any()
    return not is_future and parts["a"].n_unique() < parts["c"].n_unique()


def zone_of(parts: pl.DataFrame) -> str | None:
    """The offset that the cells have, such as -05:00."""
    minutes = pl.col("east_minute").fill_null("00")
    offset = pl.concat_str("sign", "east", pl.lit(":"), minutes).fill_null("+00:00")
    offsets = parts.filter(pl.col("zone").is_not_null()).select(offset).to_series().unique()
    return SEVERAL_ZONES if len(offsets) > 1 else next(iter(offsets), None)


def lack_a_zone(parts: pl.DataFrame) -> pl.Series:
    return parts["a"].is_not_null() & parts["zone"].is_null()


def as_moments(days: pl.Series) -> pl.Series:
    return (days * 86_400e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))


def in_zone(days: pl.Series, zone: str) -> pl.Series:
    """From the clock of a zone to that of UTC. An hour that the clock skips keeps its value."""
    if zone[0] in "+-":
        return days - int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[4:])) / 1440
    local = as_moments(days).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return (local.dt.epoch("ms") / 86_400e3).fill_null(days)


def _in_order(parts: pl.DataFrame, order: str) -> pl.DataFrame:
    """A four-digit year in front or a month's name decides the order for its cell."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    given = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}[order]
    named_second = given if order == "ymd" else (c, b, a)
    places = zip((a, b, c), (c, a, b), named_second, given, strict=True)
    year, month, day = (
        pl.when(a.str.contains("^[0-9]{4}$"))
        .then(year_first)
        .when(a.str.contains("[a-z]"))
        .then(month_first)
        .when(b.str.contains("[a-z]"))
        .then(month_second)
        .otherwise(as_ordered)
        for year_first, month_first, month_second, as_ordered in places
    )
    return parts.with_columns(year=year, month=month, day=day)


def _durations(cells: pl.Series) -> pl.Series:
    sign, *parts = cells.str.extract_groups(_DURATION).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    days = (60 * (60 * hours + minutes) + seconds.fill_null(0)) / 86_400
    return (-days).zip_with(sign == "-", days)


def _days(fields: pl.DataFrame, latest_year: int) -> pl.Expr:
    month, digits = pl.col("month"), pl.col("year").str.len_bytes()
    if fields["month"].str.contains("[a-z]").any():
        for number, names in enumerate(_MONTHS, 1):
            month = month.str.replace(f"^(?:{names})$", str(number))
    year = pl.col("year").cast(pl.Int64, strict=False)
    in_century = (latest_year - (latest_year - year) % 100).cast(pl.String)
    full = pl.when(digits == 4).then(pl.col("year")).when(digits == 2).then(in_century)
    date = pl.concat_str(full, month, "day", separator="-")
    return date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)


def _seconds() -> pl.Expr:
    hour, minute, second, east, east_minute = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "east", "east_minute")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = (60 * east + east_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return 60 * (60 * hour + minute - offset) + second
