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

_SHORT = rf"[0-9]{{1,2}}|{MONTH}"
_BETWEEN = r"(?:\.?[-/]|\.|\.?,? (?:de )?)"
_DAY = rf"(?<a>[0-9]{{4}}|{_SHORT}){_BETWEEN}(?<b>{_SHORT}){_BETWEEN}(?<c>[0-9]{{4}}|[0-9]{{1,2}})"
_TIME = (
    r"(?<hour>[01]?[0-9]|2[0-4]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?(?:(?<half>[ap])\.?\s?m\.?)?"
    r" ?(?:z|utc|(?<sign>[-+])(?<east>[0-9]{2}):?(?<east_minute>[0-9]{2})?)?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun|lun|mar|mi[eé]|jue|vie|s[aá]b|dom)[a-z]*\.?,? "
_MOMENT = rf"^(?:(?:{_WEEKDAY})??{_DAY}(?:t|,? |$))?(?:{_TIME})?$"
_DURATION = r"^(-?)([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?$"


def looks_like_dates(cells: pl.Series) -> bool:
    # Without its seconds, 45:30 may be a score.
    is_duration = cells.str.contains(_DURATION) & cells.str.contains(":.*:")
    is_moment = cells.str.to_lowercase().str.contains(_MOMENT)
    return 2 * (is_moment | is_duration).sum() >= max(cells.count(), 1)


def read_dates(cells: pl.Series, orders: tuple[str, ...]) -> dict[str, pl.Series]:
    """The cells' reading under each order, null where there is no such date.

    A four-digit year in front or a month's name decides the order for its cell. A time of day
    alone is a fraction of a day, and a duration such as 36:15:00 is a number of days.
    """
    parts = cells.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    readings = {}
    for order in orders:
        open_reading = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}[order]
        year, month, day = (
            pl.when(a.str.contains("^[0-9]{4}$"))
            .then(year_first)
            .when(a.str.contains("[a-z]"))
            .then(month_first)
            .when(b.str.contains("[a-z]"))
            .then(day_first)
            .otherwise(as_ordered)
            for year_first, month_first, day_first, as_ordered in zip(
                (a, b, c), (c, a, b), (c, b, a), open_reading, strict=True
            )
        )
        fields = parts.with_columns(year=year, month=month, day=day)
        days = pl.when(a.is_null() & pl.col("hour").is_not_null()).then(0).otherwise(_days(fields))
        readings[order] = fields.select(days + _seconds() / 86_400).to_series()
        if readings[order].null_count() > cells.null_count():
            readings[order] = readings[order].fill_null(_durations(cells))
    return readings


def _durations(cells: pl.Series) -> pl.Series:
    sign, *parts = cells.str.extract_groups(_DURATION).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    days = (60 * (60 * hours + minutes) + seconds.fill_null(0)) / 86_400
    return (-days).zip_with(sign == "-", days)


def _days(fields: pl.DataFrame) -> pl.Expr:
    year, month = pl.col("year"), pl.col("month")
    if fields["month"].str.contains("[a-z]").any():
        for number, names in enumerate(_MONTHS, 1):
            month = month.str.replace(f"^(?:{names})$", str(number))
    date = pl.concat_str(year, month, "day", separator="-")
    return (
        pl.when(year.str.len_bytes() == 4)
        .then(date.str.to_date("%Y-%m-%d", strict=False))
        .when(year.str.len_bytes() == 2)
        .then(date.str.to_date("%y-%m-%d", strict=False))
        .cast(pl.Float64)
    )


def _seconds() -> pl.Expr:
    hour, minute, second, east, east_minute = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "east", "east_minute")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = (60 * east + east_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return 60 * (60 * hour + minute - offset) + second
