"""The matches of a search: as a frame, as a table to write, and as text."""

from dataclasses import replace
from pathlib import Path
from textwrap import wrap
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
    return _with_cells(columns, collection.metadata.take(found.rows), collection.places_of(found))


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
    passages = collection.places_of(found)
    places = passages.to_dicts() or [{}] * len(found.rows)
    parts = found.queries.tolist(), found.rows.tolist(), found.measures.tolist(), by_match, places
    for at, row, value, its, place in zip(*parts, strict=True):
        results[at]["matches"].append({"row": row + 1, measure: value, "cells": its, **place})
    summary = Summary({"results": results})
    if path is not None:
        _write(_columns(collection, pl.Series(queries), found), shown, passages, path)
        return summary

    for query, its_matches in (each.values() for each in results[:_QUERIES_LISTED]):
        name = quote(query) if isinstance(query, str) else f"query {query}"
        if not its_matches:
            summary.blocks.append(f"Nothing is like {name}")
        elif passages.width:
            summary.blocks.append(f"Most like {name}")
            for match in its_matches:
                summary.blocks += _quoted(match, collection.features[0])
            summary.blocks.append("")
        else:
            header, lines = ["row", measure, *cells.columns], [*map(_line, its_matches)]
            grid = Grid(f"Most like {name}", header, lines, len(header), _WIDEST_TEXT)
            summary.blocks.append(grid)
    if (more := len(queries) - _QUERIES_LISTED) > 0:
        summary.blocks.append(f"and {more:,} more queries; -o FILE writes them all")
    return summary


def _line(match: dict[str, Any]) -> list[str]:
    row, value, cells = match.values()
    return [str(row), number(value), *(" ".join(cell.split()) for cell in cells.values())]


def _quoted(match: dict[str, Any], column: str) -> list[str]:
    """A match and under it its passage, which is too long for a cell."""
    cells: list[Any] = [
        " ".join(cell.split()) for name, cell in match["cells"].items() if name != column
    ]
    cells += [match.get("attachment"), match.get("page") and f"page {match['page']}"]
    passage = " ".join((match["passage"] or match["cells"].get(column, "")).split())
    where = " · ".join(filter(None, cells)) or f"row {match['row']}"
    lines = (f"    {line}" for line in wrap(passage, _WIDEST_TEXT - 4))
    return ["", f"  {number(match['score'])}  {where}", *lines]


def _columns(collection: Collection, names: pl.Series, found: Matches) -> dict[str, Any]:
    columns = {"query": names[found.queries], "rank": found.ranks, "row": found.rows + 1}
    return columns | {collection.measure: found.measures}


def _write(columns: dict[str, Any], shown: RawTable, passages: pl.DataFrame, path: StrPath) -> None:
    cells = shown.cells
    if Path(path).suffix.lower() not in (".parquet", ".pq"):
        for name in (name for name in shown.names if name not in shown.plain_names):
            note(f"column {quote(name)} is left out; a .parquet file would keep it")
        cells = cells.select(cells[name] for name in shown.plain_names)
    rows = replace(shown, cells=_with_cells(columns, cells, passages), lines=np.empty(0, np.int64))
    OutputRows(rows).write(path)


def _with_cells(matches: dict[str, Any], *frames: pl.DataFrame) -> pl.DataFrame:
    """All side by side. A column of the user's that is called rank becomes rank_2."""
    cells = [column for frame in frames for column in frame]
    names = unique_names([*matches, *(column.name for column in cells)])
    return pl.DataFrame(dict(zip(names, [*matches.values(), *cells], strict=True)))
