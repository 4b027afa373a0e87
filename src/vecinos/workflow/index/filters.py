"""The `where` of an index: which rows pass it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Bools, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import warn
from vecinos.tables import RawTable
from vecinos.tables.values.conversion import as_scalars, converted
from vecinos.tables.values.spellings import folded
from vecinos.tables.wording import listing, quote
from vecinos.workflow.index.metadata import Metadata

IsHidden = Callable[[Ints], Bools]  # for the positions of rows

_WHERE = Argument("where")


def passing(metadata: Metadata, where: Any, is_hidden: IsHidden) -> Bools:
    """The rows that pass a filter. A condition on a missing value is not met."""
    if not isinstance(where, Mapping | pl.Expr):
        takes = " takes a dict of columns and values, or a Polars expression, not "
        raise InputError(_WHERE, takes + type(where).__name__)
    try:
        if isinstance(where, pl.Expr):
            return _evaluate(metadata.frame(), where)
        return _match(metadata, where, is_hidden)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(_WHERE, f" cannot be evaluated: {cause}") from None


def _evaluate(frame: pl.DataFrame, condition: pl.Expr) -> Bools:
    passes = frame.select(condition)
    if passes.dtypes != [pl.Boolean] or passes.height not in (1, frame.height):
        raise InputError(_WHERE, " must give True or False for each row")
    return np.broadcast_to(passes.to_series().fill_null(False).to_numpy(), frame.height).copy()


def _match(metadata: Metadata, where: Mapping[str, Any], is_hidden: IsHidden) -> Bools:
    frame = metadata.frame()
    mask = np.ones(frame.height, bool)
    for name, wanted in where.items():
        if name not in frame.columns:  # never a position, which would not count as the file's do
            name = metadata.table.match(str(name)) or name
        if name not in frame.columns:
            kept = f"which is none of the columns kept: {listing(frame.columns)}"
            raise InputError(_WHERE, f" names {quote(name)}, {kept}")
        column, given = frame.get_column(name), as_scalars(wanted)
        values = _as_its_type(given, column, metadata)
        if name in metadata.types and column.dtype == pl.String:
            _warn_of_other_spellings(column, values, metadata, is_hidden)
        mask &= _is_among(column.alias(""), values, or_missing=given.has_nulls())
    return mask


def _as_its_type(given: pl.Series, column: pl.Series, metadata: Metadata) -> pl.Series:
    """The values that a column could hold, read as its own cells were."""
    name, dtype = column.name, getattr(column.dtype, "inner", column.dtype)
    if dtype.is_nested():
        nested = f" cannot match the nested cells of {quote(name)}; use a Polars expression"
        raise InputError(_WHERE, nested)
    if given.dtype == pl.String and (dtype.is_numeric() or dtype.is_temporal()):
        try:
            given = metadata.read(RawTable(given.to_frame(name), "where"), name, dtype)
        except InputError as error:
            problem = str(error).partition(": ")[2].partition(";")[0]
            holds = f" cannot be met: column {quote(name)} holds {dtype}, and {problem}"
            raise InputError(_WHERE, holds) from None
    if dtype == pl.Float32 and given.dtype.is_numeric():
        return given.cast(dtype)  # as it is shown
    values = converted(given, dtype)
    is_of_another_kind = given.dtype.is_temporal() != dtype.is_temporal() or dtype == pl.Boolean
    if is_of_another_kind and column.count() and values.count() < given.count():
        value = given.filter(values.is_null()).drop_nulls()[0]
        raise InputError(_WHERE, f" has {quote(value)}, but column {quote(name)} holds {dtype}")
    return values


def _warn_of_other_spellings(
    column: pl.Series, wanted: pl.Series, metadata: Metadata, is_hidden: IsHidden
) -> None:
    """They are not matched unasked: Acme and ACME may be two customers."""
    alike = metadata.spellings(column.name).filter(pl.col("folded").is_in(folded(wanted).implode()))
    if not (others := {*alike["value"]} - {*wanted}):
        return
    rows = np.flatnonzero(column.is_in([*others]).fill_null(False))
    if held := sorted({*column.gather(rows[~is_hidden(rows)])}):
        passed_over = f" passes over {listing(held, 5)} in column {quote(column.name)}"
        warn(_WHERE, passed_over, ", since it matches as typed; list each spelling that is wanted")


def _is_among(column: pl.Series, values: pl.Series, or_missing: bool) -> Bools:
    """Whether each cell is one of the values. A list, as of tags, needs to hold one."""
    values = values.drop_nulls()
    if isinstance(column.dtype, pl.List | pl.Array):
        lists = column.cast(pl.List(values.dtype))
        passes = lists.list.eval(pl.element().is_in(values.implode())).list.any()
    else:
        passes = column == values[0] if len(values) == 1 else column.is_in(values.implode())
    is_missing = column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()
    return np.asarray((passes.fill_null(False) | (is_missing & or_missing)).to_numpy())
