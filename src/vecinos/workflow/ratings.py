"""Reading a table of ratings, and one of titles."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note
from vecinos.tables import RawTable, Schema
from vecinos.tables.features import schema_of
from vecinos.tables.values.dates import looks_like_dates
from vecinos.tables.values.types import ColumnType, TypedColumn
from vecinos.tables.wording import count, either, listing, name_key, quote

_NAMES = {
    "user": "user|usuario|customer|cliente?|member|reader|lector",
    "item": "item|ítem|movie|film|pel[ií]cula|producto?|art[ií]culo|book|libro|isbn|"
    "song|canci[oó]n",
    "rating": "rating|rate|score|stars|estrellas|(?:valora|puntua|califica)ci[oó]n|nota|grade|"
    "liked?",
    "count": "plays|(?:play.?)?count|listens|clicks|views|purchases|quantity|qty|cantidad",
    "other": "id|price|precio|cost|age|edad|year|año|month|mes|week|(?:week)?day|d[ií]a|hour|hora",
    "title": "title|t[ií]tulo|name|nombre",
}
_YES_OR_NO = ["true", "false", "yes", "sí", "si", "no", "like", "dislike", "up", "down"]


class Ratings(NamedTuple):
    users: pl.Series
    items: pl.Series
    values: Floats | None
    are_counts: bool | None  # by their column's name, if that tells
    schema: Schema  # the first table's: users and items are its features, and ratings its target


def read_ratings(table: RawTable, columns: Any, schema: Schema | None = None) -> Ratings:
    """Users, items and any ratings, for the rows that name both a user and an item.

    With the `schema` of an earlier table, this one is read as more of its rows.
    """
    user, item, rating = (
        _find_columns(table, columns) if schema is None else _match_columns(table, columns, schema)
    )
    users, items = table.labels(user), table.labels(item)
    complete = users.is_not_null() & items.is_not_null()
    if not complete.any():
        raise InputError(f"{table.source} has no row with both {quote(user)} and {quote(item)}")
    column = None if rating is None else _read_values(table, rating, schema)
    ratings = None if column is None else column.values.filter(complete)
    if schema is None:
        schema = schema_of(table, dict.fromkeys([user, item], ColumnType("category")), rating)
        schema = replace(schema, target_type=column.type if column else None)

    rated = f"ratings in {quote(rating)}" if rating else "every row is a like"
    note(f"users are in {quote(user)}, items in {quote(item)}, and {rated}", see("columns"))
    if lacking := len(table) - int(complete.sum()):
        note(f"leaving out {count(lacking, 'row')} with no user or no item")
    if ratings is not None and ratings.has_nulls():
        note(f"{count(ratings.null_count(), 'row')} with no rating: seen, but not liked")
    values = None if ratings is None else np.asarray(ratings.fill_null(0))
    name = schema.target or ""
    role = next((role for role in ("count", "rating") if _is_named(name, role)), None)
    are_counts = None if role is None else role == "count"
    return Ratings(users.filter(complete), items.filter(complete), values, are_counts, schema)


def _read_values(table: RawTable, name: str, schema: Schema | None) -> TypedColumn:
    """True and false, as in a column `liked`, are 1 and 0."""
    try:
        if schema is not None:
            return TypedColumn(ColumnType("number"), schema.target_numbers(table, name))
        column_type = table.column(name, ColumnType("number", unit=None)).type
        return TypedColumn(column_type, table.use(name, column_type))
    except InputError:
        words = table.labels(name).str.to_lowercase()
        if not words.drop_nulls().is_in(["true", "false"]).all():
            raise
        return TypedColumn(ColumnType("number"), (words == "true").cast(pl.Float64))


def _match_columns(table: RawTable, columns: Any, schema: Schema) -> tuple[str, str, str | None]:
    """A later table's columns: by the first's names, or by position if it has no header."""
    if table.has_header and not schema.has_header:
        return _find_columns(table, columns)
    is_guess = not table.has_header and table.options.header is None
    first = [str(cell) for cell in table.cells.row(0)] if is_guess else []
    if all(any(_is_named(cell, role) for cell in first) for role in ("user", "item")):
        doubt = f"the first row of {table.source} may name its columns: give "
        raise InputError(doubt, either("header", True, False))
    places, (user, item), rating = schema.locate(table), schema.names, schema.target
    if absent := [name for name in (user, item, rating) if name and name not in places]:
        raise InputError(
            f"{table.source} lacks {count(len(absent), 'column')} of the earlier ratings: "
            f"{listing(absent)}; it has {listing(table.names)}"
        )
    if rating is None and not columns:  # ratings that are new must not pass for likes
        return places[user], places[item], _named(table, "rating") or _named(table, "count")
    return places[user], places[item], rating and places[rating]


def _find_columns(table: RawTable, columns: Any) -> tuple[str, str, str | None]:
    if names := table.find_all(columns):
        if len(names) not in (2, 3):
            raise InputError(
                Argument("columns"), f" takes USER,ITEM or USER,ITEM,RATING, not {listing(names)}"
            )
        return names[0], names[1], names[2] if len(names) == 3 else None
    user, item, rating = (_named(table, role) for role in ("user", "item", "rating"))
    rating = rating or _named(table, "count")
    rest = [name for name in table.names if name not in (user, item, rating)]
    if len(rest) < (user, item).count(None):
        raise InputError(
            f"{table.source} needs two columns, of users and of items, not {listing(table.names)}"
        )
    user, item = user or rest.pop(0), item or rest.pop(0)
    if rating is None and rest and rest[0] in table.unnamed and _could_be_ratings(table, rest[0]):
        rating = rest[0]
    for name in rest if rating is None else ():
        if _fits_a_scale(table, name) and not _is_named(name, "other"):
            raise InputError(
                f"column {quote(name)} of {table.source} may hold ratings; if it does, give ",
                Argument("columns", [user, item, name]),
                ", and if every row is a like, ",
                Argument("columns", [user, item]),
            )
    return user, item, rating


def _fits_a_scale(table: RawTable, name: str) -> bool:
    """Mostly numbers from -100 to 100, or words such as yes and no, and not all the same."""
    if name not in table.plain_names:
        return False
    cells = table.texts(name).str.strip_chars().str.to_lowercase()
    cells = cells.filter(cells != "")
    numbers = cells.str.extract(r"^(-?\d+)(?:[.,]\d+)?(?:\s*(?:%|/\d+|[a-z]+))?$").cast(pl.Float64)
    fits = (numbers.abs() <= 100).fill_null(False) | cells.is_in(_YES_OR_NO)
    return cells.n_unique() > 1 and 2 * fits.sum() > len(cells)


def _could_be_ratings(table: RawTable, name: str) -> bool:
    """Numbers, but not the seconds of a timestamp. An odd word matters only if they are used."""
    try:
        column = table.column(name)
    except InputError:
        return not looks_like_dates(table.texts(name))
    return column.type.kind == "number" and bool((column.values.abs() < 1e8).all())


def _named(table: RawTable, role: str) -> str | None:
    """The first column with a usual name for its part: userId, id_cliente or Book-Rating."""
    return next((name for name in table.names if _is_named(name, role)), None)


def _is_named(name: str, role: str) -> bool:
    pattern = rf"(?:.*[\W_])?(?:{_NAMES[role]})s?"
    if role in ("user", "item"):
        pattern = rf"(?:id.?)?(?:{_NAMES[role]})s?(?:.?id)?"
    return re.fullmatch(pattern, name_key(name)) is not None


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
