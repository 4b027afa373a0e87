"""Choosing the columns that describe a row, rather than name it."""

import re
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.tables.raw_table import RawTable
from vecinos.tables.schema import Schema
from vecinos.tables.values.missing import doubtful_code
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import listing, name_key, quote

# "id" must be a word of its own: userId and id_estacion, but neither humid nor ACID.
ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)(?:$|[\W_])|^c[oó]digo(?:$|[\W_])|^cod_)|[a-z]I[dD]$"
    r"|(?i:^(?:objectid|rowid|fid|index|idx|#|no\.?|n[º°]|row(?:[\W_]?(?:names?|num(?:ber)?))?"
    r"|fila|unnamed: \d+|__index_level_\d+__)$)"
)
_PROPER_NAME = re.compile(r"(?:^|[\W_])(?:name|nombre|surname|apellidos?|e-?mail)(?:$|[\W_])")
_PHONE_NAME = re.compile(  # whole, since "phone bill" is a measurement
    r"(?:(?:no|num|numero)\.?(?: de)? |home |work |cell |contact )?"
    r"(?:(?:tel|telf|tfno|tlf|telefono|(?:tele|cell)?phone|mobile|movil|celular|fax)\.? ?)+"
    r"(?:number|no\.?|fijo|\d)?"
)
_PHONE_DIGITS = 7
_GUID = r"^\{?[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\}?$"
_LONG_COLUMN = 50_000
_CODES_SAMPLED = 1000
_ROWS_OF_A_NAME = 4  # on average; with as many, names are categories
_FREE_TEXT = "it holds free text"
_NAMES_ROWS = "it has another name in each row"
_ENOUGH_ROWS = 10  # with fewer, any column may count up or never repeat by chance


def choose_features(
    table: RawTable,
    *,
    target: str | None = None,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
) -> Schema:
    """Every column but the target, those to `ignore`, and ids and free text not named in `keep`.

    Columns are given by their exact names, as `RawTable.find` returns them. Each one left out
    unasked gets a note. A column of vectors is a whole description, and leaves all others out.
    """
    unwanted, forced = {target, *ignore}, {*keep, *table.find_all(table.options.categorical)}
    candidates = [name for name in table.names if name not in unwanted]
    if vectors := [name for name in table.vectors if name not in unwanted]:
        name = _vector_column(vectors, candidates, keep)
        return schema_of(table, {name: table.column(name).type}, target)

    def judge(name: str) -> ColumnType | str:
        if name in forced:
            return table.learn(name, finds_codes=False)
        return _objection(table, name, is_alone=len(candidates) == 1) or table.learn(name)

    # Judging a column reads it, which Polars does on one thread.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        choices = [*(pool.map if len(table) > _LONG_COLUMN else map)(judge, candidates)]
    judged = dict(zip(candidates, choices, strict=True))
    if all(isinstance(choice, str) for choice in choices):  # as in an exercise of a few rows
        naming = [name for name, reason in judged.items() if reason == _NAMES_ROWS]
        judged |= dict.fromkeys(naming, ColumnType("category"))
    types = {name: found for name, found in judged.items() if isinstance(found, ColumnType)}
    reasons = {name: reason for name, reason in judged.items() if isinstance(reason, str)}
    left_out = [f"column {quote(name)} is left out: {reason}" for name, reason in reasons.items()]
    if len(reasons) == len(candidates):
        causes = "".join(f"; {line}" for line in left_out[:3])
        advice = ["keep", "text"] if _FREE_TEXT in reasons.values() else ["keep"]
        remedies = see(*advice) if reasons else see("delimiter", "ignore")
        raise InputError(f"{table.source} has no column to use as a feature{causes}", remedies)
    for line in left_out:
        note(f"{line} (", Argument("keep", ...), " brings it back)")
    for name, column_type in types.items():
        if column_type.kind == "category" and table.column(name).type.kind == "number":
            codes = f"column {quote(name)} holds codes, which are read as categories ("
            note(codes, Argument("keep", ...), " reads them as numbers)")
    _warn_of_missing_codes(table, {name: types[name] for name in types if name not in forced})
    return schema_of(table, types, target)


def schema_of(table: RawTable, types: dict[str, ColumnType], target: str | None) -> Schema:
    return Schema(types, target, table.names, table.has_header, list(table.options.missing))


def _vector_column(vectors: list[str], candidates: list[str], keep: Collection[str]) -> str:
    """The one column of vectors that describes the rows."""
    name = next((name for name in vectors if name in keep), vectors[0])
    others = [other for other in candidates if other != name]
    wanted = [other for other in others if other in keep] if name in keep else [*vectors, *keep]
    holds = f"column {quote(name)} holds vectors"
    if conflicts := [other for other in wanted if other in others]:
        together = f"{holds}, which cannot be compared together with {listing(conflicts)}"
        raise InputError(together, see("features", "ignore"))
    if others:
        note(f"{holds}, which are compared alone, without {listing(others, 5)}", see("features"))
    return name


def _objection(table: RawTable, name: str, is_alone: bool) -> ColumnType | str | None:
    """Why to leave a column out, or its type if it holds codes. None leaves it as it reads."""
    if name in table.index:
        return "it is the index of a pandas frame" if table.has_types else "the file says so"
    if table.lists_filled_cells(name):
        return "it names the cells that were filled"
    if _PHONE_NAME.fullmatch(name_key(name)):
        digits = table.texts(name).str.count_matches(r"\d")
        if 2 * (digits >= _PHONE_DIGITS).sum() > (digits > 0).sum():
            return "it holds phone numbers"
    try:
        column = table.column(name)
    except InputError:
        # An id such as 12b among plain ones is no fault, since the column will not be used.
        if not (ID_NAME.search(name) and _rarely_repeat(table.texts(name))):
            raise
        return "it holds ids"
    values = column.values
    if values.null_count() == len(values):
        return "it is empty"
    if column.type.kind == "category":
        return _why_not_categories(name, values.drop_nulls(), name == table.names[0])
    if column.type.kind == "date" or column.type.unit:
        return None
    if looks_like_codes(table, name):
        return "it holds ids" if _rarely_repeat(values) else ColumnType("category")
    if is_alone or values.has_nulls():
        return None
    if name in table.unnamed and name == table.names[0] and _is_unnamed_id(table, values):
        return "it holds row numbers or ids"
    first = values[0]
    counts_rows = first in (0, 1) and values[-1] == first + len(values) - 1 >= _ENOUGH_ROWS
    if counts_rows and name == table.names[0] and (np.diff(values.to_numpy()) == 1).all():
        return "it holds row numbers"
    return None


def _why_not_categories(name: str, values: pl.Series, is_first: bool) -> str | None:
    distinct = values.n_unique()
    is_name = _PROPER_NAME.search(name_key(name))
    # People share names, so these may repeat more often than ids.
    if (_ROWS_OF_A_NAME if is_name and distinct > 30 else 2) * distinct <= len(values):
        return None
    sample = values.head(200)
    if sample.str.contains(_GUID).all():
        return "it holds ids"
    if distinct > 3 and 2 * (sample.str.count_matches(" ") >= 4).sum() > len(sample):
        return _FREE_TEXT
    named_so = is_name or ID_NAME.search(name)
    if distinct > 30 or (_rarely_repeat(values) and (named_so or distinct >= _ENOUGH_ROWS)):
        return "it holds names or ids, which seldom repeat"
    are_numbered = sample.str.replace(r"[0-9]+$", "").n_unique() == 1
    if distinct == len(values) > 2 and (is_first or are_numbered):
        return _NAMES_ROWS
    return None


def looks_like_codes(table: RawTable, name: str) -> bool:
    """By its name, or by a leading zero as in the postcode 08001. A month 08 is not one."""
    column, cells = table.column(name), table.cells_of(name).head(_CODES_SAMPLED)
    if column.type.kind != "number" or column.type.unit:
        return False
    is_padded = cells.dtype == pl.String and cells.str.contains(r"^\s*0[0-9]{2,}\s*$").any()
    return bool(is_padded or ID_NAME.search(name)) and _are_whole(column.values)


def _is_unnamed_id(table: RawTable, values: pl.Series) -> bool:
    """For a first column with no name, where only the numbers can tell."""
    if not (_are_whole(values) and _rarely_repeat(values)):
        return False
    if table.has_header:
        return True  # the index that pandas or R wrote
    numbers = values.to_numpy()
    # Measurements that lay this close together would repeat. Years lie far from 1.
    dense = values.is_unique().all() and 0 <= numbers.min() <= numbers.max() <= 2 * len(numbers)
    if dense or len(numbers) < _ENOUGH_ROWS:
        return bool(dense) and len(numbers) >= _ENOUGH_ROWS
    # Serial numbers are long and come in batches: mostly rising, which a sorted column always is.
    rising = (np.diff(numbers) >= 0).mean()
    return bool(len(numbers) >= 100 and numbers.min() >= 10_000 and 0.75 < rising < 0.99)


def _warn_of_missing_codes(table: RawTable, types: dict[str, ColumnType]) -> None:
    holders = defaultdict(list)
    for name, column_type in types.items():
        values = table.column(name, column_type).values
        if column_type.kind == "number" and (code := doubtful_code(values)):
            holders[code].append(name)
    for code, columns in holders.items():
        doubt = f"{code} stands apart from the other numbers of {listing(columns, 3)}"
        warn(f"{doubt}; if it marks a missing value, give ", Argument("missing", code))


def _are_whole(values: pl.Series) -> bool:
    return bool((values == values.floor()).all())


def _rarely_repeat(values: pl.Series) -> bool:
    return values.drop_nulls().n_unique() >= 0.9 * values.count()
