"""The matches of a search: as a frame, as a table to write, and as text."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import note
from vecinos.tables.raw_table import RawTable
from vecinos.tables.wording import quote, unique_names
from vecinos.workflow.evaluation.result import OutputRows
from vecinos.workflow.evaluation.summary import Grid, Summary, number
from vecinos.workflow.index.collection import Collection, Matches, Names

_QUERIES_LISTED = 20
_WIDEST_TEXT = 100


def frame_of_matches(collection: Collection, names: Names, found: Matches) -> pl.DataFrame:
    """With the rows' cells in their natural types."""
    columns = _columns(collection, pl.Series(names, strict=False), found)
    if collection.metadata.id is not None:
        del columns["row"]
    return _with_cells(columns, collection.metadata.take(found.rows))


def report_matches(
    collection: Collection, names: Names, found: Matches, path: StrPath | None
) -> Summary:
    """With the cells as they were typed. Matches that are written to a file are not listed."""
    table, measure = collection.metadata.table, collection.measure
    shown = table.take(found.rows) if table.names else table
    cells = pl.DataFrame({name: shown.texts(name) for name in table.plain_names})
    queries = [name if isinstance(name, int) else str(name) for name in names]
    results: list[dict[str, Any]] = [{"query": query, "matches": []} for query in queries]
    by_match = cells.to_dicts() or [{}] * len(found.rows)
    for at, _, row, value, its in zip(*(part.tolist() for part in found), by_match, strict=True):
        results[at]["matches"].append({"row": row + 1, measure: value, "cells": its})
    summary = Summary({"results": results})
    if path is not None:
        _write(_columns(collection, pl.Series(queries), found), shown, path)
        return summary

    header = ["row", measure, *cells.columns]
    for query, its_matches in (each.values() for each in results[:_QUERIES_LISTED]):
        name = quote(query) if isinstance(query, str) else f"query {query}"
        lines = [
            [str(row), number(value), *(" ".join(cell.split()) for cell in its.values())]
            for row, value, its in (match.values() for match in its_matches)
        ]
        grid = Grid(f"Most like {name}", header, lines, len(header), _WIDEST_TEXT)
        summary.blocks.append(grid if lines else f"Nothing is like {name}")
    if (more := len(queries) - _QUERIES_LISTED) > 0:
        summary.blocks.append(f"and {more:,} more queries; -o FILE writes them all")
    return summary


def _columns(collection: Collection, names: pl.Series, found: Matches) -> dict[str, Any]:
    columns = {"query": names.gather(found.queries), "rank": found.ranks, "row": found.rows + 1}
    return columns | {collection.measure: found.measures}


def _write(columns: dict[str, Any], shown: RawTable, path: StrPath) -> None:
    cells = shown.cells
    if Path(path).suffix.lower() not in (".parquet", ".pq"):
        for name in (name for name in shown.names if name not in shown.plain_names):
            note(f"column {quote(name)} is left out; a .parquet file would keep it")
        cells = cells.select(cells[name] for name in shown.plain_names)
    rows = replace(shown, cells=_with_cells(columns, cells), lines=np.empty(0, np.int64))
    OutputRows(rows).write(path)


def _with_cells(matches: dict[str, Any], cells: pl.DataFrame) -> pl.DataFrame:
    """The two side by side. A column of the user's that is called rank becomes rank_2."""
    names = unique_names([*matches, *cells.columns])
    return pl.DataFrame(dict(zip(names, [*matches.values(), *cells], strict=True)))
