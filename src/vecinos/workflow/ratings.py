"""Reading a table of ratings, and one of titles."""

import re
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable
from vecinos.tables.values.dates import looks_like_dates
from vecinos.tables.wording import count, listing, name_key, quote

_NAMES = {
    "user": "user|usuario|customer|cliente?|member|reader|lector",
    "item": "item|ítem|movie|film|pel[ií]cula|producto?|art[ií]culo|book|libro|isbn|"
    "song|canci[oó]n",
    "rating": "rating|rate|score|stars|estrellas|(?:valora|puntua|califica)ci[oó]n|nota|plays|"
    "(?:play.?)?count|liked?",
    "title": "title|t[ií]tulo|name|nombre",
}


def read_ratings(table: RawTable, columns: Any) -> tuple[pl.Series, pl.Series, Floats | None]:
    """Users, items and any ratings, for the rows that name both a user and an item."""
    user, item, rating = _find_columns(table, columns)
    users, items = table.labels(user), table.labels(item)
    complete = users.is_not_null() & items.is_not_null()
    if not complete.any():
        raise InputError(f"{table.source} has no row with both {quote(user)} and {quote(item)}")
    ratings = None if rating is None else _read_values(table, rating).filter(complete)

    rated = f"ratings in {quote(rating)}" if rating else "every row is a like"
    note(f"users are in {quote(user)}, items in {quote(item)}, and {rated}", see("columns"))
    if lacking := len(table) - int(complete.sum()):
        warn(f"leaving out {count(lacking, 'row')} with no user or no item")
    if ratings is not None and ratings.has_nulls():
        note(f"{count(ratings.null_count(), 'row')} with no rating: seen, but not liked")
    values = None if ratings is None else np.asarray(ratings.fill_null(0))
    return users.filter(complete), items.filter(complete), values


def _read_values(table: RawTable, name: str) -> pl.Series:
    """True and false, as in a column `liked`, are 1 and 0."""
    try:
        return table.numbers(name)
    except InputError:
        words = table.labels(name).str.to_lowercase()
        if not words.drop_nulls().is_in(["true", "false"]).all():
            raise
        return (words == "true").cast(pl.Float64)


def _find_columns(table: RawTable, columns: Any) -> tuple[str, str, str | None]:
    if names := table.find_all(columns):
        if len(names) not in (2, 3):
            raise InputError(
                Argument("columns"), f" takes USER,ITEM or USER,ITEM,RATING, not {listing(names)}"
            )
        return names[0], names[1], names[2] if len(names) == 3 else None
    user, item, rating = (_named(table, role) for role in ("user", "item", "rating"))
    rest = [name for name in table.names if name not in (user, item, rating)]
    if len(rest) < (user, item).count(None):
        raise InputError(
            f"{table.source} needs two columns, of users and of items, not {listing(table.names)}"
        )
    user, item = user or rest.pop(0), item or rest.pop(0)
    if rating is None and rest and rest[0] in table.unnamed and _could_be_ratings(table, rest[0]):
        rating = rest[0]
    elif rating is None and (unused := [name for name in rest if _could_be_ratings(table, name)]):
        warn(f"{quote(unused[0])} is not used, but may hold ratings", see("columns"))
    return user, item, rating


def _could_be_ratings(table: RawTable, name: str) -> bool:
    """Numbers, but not the seconds of a timestamp. A stray word matters only if they are used."""
    try:
        column = table.column(name)
    except InputError:
        return not looks_like_dates(table.texts(name))
    return column.form.kind == "number" and bool((column.values.abs() < 1e8).all())


def _named(table: RawTable, role: str) -> str | None:
    """The first column with a usual name for its part: userId, id_cliente or Book-Rating."""
    pattern = rf"(?:id.?)?(?:{_NAMES[role]})s?(?:.?id)?"
    if role in ("rating", "title"):
        pattern = rf"(?:.*[\W_])?(?:{_NAMES[role]})s?"
    return next((name for name in table.names if re.fullmatch(pattern, name_key(name))), None)


def read_items(table: RawTable) -> list[str]:
    """The items of a table: those of a column with a usual name, or else of the first."""
    named = _named(table, "item") or table.match("id")
    items = table.labels(name := named or table.names[0]).drop_nulls().to_list()
    note(f"the items to choose among are in {quote(name)}")
    # In a bare list of words, the first may have passed for a header.
    return items if named or name in table.unnamed else [name, *items]


def read_titles(table: RawTable) -> dict[str, str]:
    """Each item's title. Without telling names, items are in the first column and titles next."""
    title = _named(table, "title")
    rest = [name for name in table.names if name != title]
    item = _named(table, "item") or table.match("id") or next(iter(rest), None)
    title = title or next((name for name in rest if name != item), None)
    if item is None or title is None:
        raise InputError(f"{table.source} needs a column of items and one of their titles")
    pairs = zip(table.labels(item), table.texts(title), strict=True)
    note(f"the titles of {quote(item)} are in {quote(title)}")
    return {item: title for item, title in pairs if item is not None and title}
