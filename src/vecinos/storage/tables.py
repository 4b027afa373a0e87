"""The record of a table: an array, a sparse matrix, or a frame column by column."""

from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.columns import Column, category_names, read_columns
from vecinos.encoding.containers import Table, as_table, is_frame, ordered_levels, with_levels
from vecinos.encoding.copies import without_other_rows
from vecinos.runtime.forks import check_polars_works
from vecinos.storage import fields
from vecinos.storage.fields import Record, require


def write_table(table: Table) -> Any:
    """A table in a record. A frame or a sparse matrix stays one, unless it goes to a file."""
    if not is_frame(table):
        return {"layout": "dense", "values": table} if isinstance(table, np.ndarray) else table
    frame, levels = without_other_rows(table), ordered_levels(table)
    return {"layout": "ordered", "frame": frame, "levels": levels} if levels else frame


def table_as_arrays(table: Table) -> Record:
    """A frame or a sparse matrix as a model file holds it."""
    if is_frame(table):
        frame = nw.from_native(table, eager_only=True)
        if frame.implementation.is_polars():
            check_polars_works()
        return {
            "layout": "frame",
            "library": "pandas" if frame.implementation.is_pandas_like() else "polars",
            "columns": list(map(_write_column, frame.iter_columns(), read_columns(table))),
        }
    rows = table.tocsr()
    return {
        "layout": "sparse",
        "interface": "array" if isinstance(table, sparse.sparray) else "matrix",
        "n_columns": int(rows.shape[1]),
        "starts": rows.indptr,
        "columns": rows.indices[: rows.nnz],
        "values": rows.data[: rows.nnz],
    }


def _write_column(series: nw.Series[Any], column: Column) -> Record:
    is_text = series.dtype == nw.String
    return {
        "name": series.name,
        "kind": "text" if is_text else "category" if column.declared_categorical else "plain",
        "time_zone": getattr(series.dtype, "time_zone", None),
        "present": None if column.present.all() else column.present,
        "values": column.values.astype(object) if is_text else column.values,
    }


def read_table(record: Any) -> Table:
    if is_frame(record) or sparse.issparse(record):
        return _unordered(as_table(record))
    match record["layout"]:
        case "dense":
            return fields.array(record, "values", (None, None))
        case "sparse":
            return _read_sparse(record)
        case "frame":
            return _read_frame(record)
        case "ordered":
            frame = read_table(record["frame"])
            require(hasattr(frame, "iloc"), "its ordered categories need pandas")
            return with_levels(frame, record["levels"])
    raise ValueError("a table has no known layout")


def _unordered(table: Table) -> Table:
    """Only the layout "ordered" gives an order, so that earlier pickles answer as they did."""
    for at in ordered_levels(table):
        table = table.copy(deep=False)
        table.isetitem(at, table.iloc[:, at].cat.as_unordered())
    return table


def _read_sparse(record: Record) -> Table:
    width = fields.count(record, "n_columns", least=1)
    values = fields.array(record, "values", kinds="biuf")
    columns = fields.positions(record, "columns", width, values.shape)
    starts = fields.positions(record, "starts", len(values) + 1)
    require(starts[-1] == len(values), "the rows of a sparse table are out of order")
    index = np.int32 if max(width, len(values), len(starts)) < 2**31 else np.int64
    build = sparse.csr_array if record["interface"] == "array" else sparse.csr_matrix
    parts = values, columns.astype(index, copy=False), starts.astype(index, copy=False)
    return as_table(build(parts, shape=(len(starts) - 1, width)))


def _read_frame(record: Record) -> Table:
    """In the library that it came from, so that more rows stack as they would have.

    Without pandas no pandas frame can follow, and Polars serves as well.
    """
    columns = list(map(_read_column, record["columns"]))
    require(len({len(column.present) for column in columns}) == 1, "columns differ in length")
    use_pandas = record["library"] == "pandas" and find_spec("pandas") is not None
    build = _pandas_series if use_pandas else _polars_series
    named = {}
    for stored, column in zip(record["columns"], columns, strict=True):
        series = nw.from_native(build(column, stored["kind"]), series_only=True)
        if stored["time_zone"] is not None:
            series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(stored["time_zone"])
        named[stored["name"] if use_pandas else str(stored["name"])] = series.to_native()
    return nw.get_native_namespace(series).DataFrame(named)


def _read_column(record: Record) -> Column:
    values = fields.array(record, "values")
    present = np.ones(len(values), bool)
    if record["present"] is not None:
        present = fields.array(record, "present", kinds="b")
    require(np.count_nonzero(present) == len(values), "a column's gaps do not match its values")
    return Column(str(record["name"]), values, present, record["kind"] != "plain")


def _pandas_series(column: Column, kind: str) -> Any:
    import pandas as pd

    values, present = column.values, column.present
    cells: Any = values
    if values.dtype.kind in "iub" and not present.all():
        cells = pd.array(values)  # which takes gaps without turning to floats
    dtype = object if kind == "plain" and values.dtype.kind == "O" else None
    series = pd.Series(cells, np.flatnonzero(present), dtype).reindex(range(len(present)))
    return series.astype("category") if kind == "category" and values.dtype.kind != "b" else series


def _polars_series(column: Column, kind: str) -> Any:
    import polars as pl

    check_polars_works()
    values = column.values
    # Polars has no categories but text, and no columns of mixed cells.
    if (names := category_names(column)) is not None and values.dtype.kind != "b":
        series = pl.Series(names, dtype=pl.String)
    elif values.dtype.kind == "O":
        series = pl.Series(values.tolist(), strict=False)
    elif values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "s":
        series = pl.Series(values.astype(f"{values.dtype.kind}8[ms]"))
    else:
        series = pl.Series(values)
    places = pl.Series(np.cumsum(column.present) - 1)
    return series.gather(places.set(pl.Series(~column.present), None))
