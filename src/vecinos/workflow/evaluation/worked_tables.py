"""The worked tables of a job, as frames, as text and as a workbook."""

import os
from collections.abc import Iterator
from typing import Any

import polars as pl

from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import note
from vecinos.tables.writing import write_sheets
from vecinos.workflow.evaluation.summary import Grid, Summary, number

_WIDEST = 200  # characters of a cell, which may list many rows


def worked_summary(tables: dict[str, pl.DataFrame]) -> Summary:
    """A grid for each step, and two for each query."""
    facts = {"worked": {name: table.to_dicts() for name, table in tables.items()}}
    grids = [*_step_grids(tables["steps"])] if "steps" in tables else []
    if "neighbors" in tables:
        totals = tables["totals"].partition_by("query", as_dict=True)
        for query, voters in tables["neighbors"].partition_by("query", as_dict=True).items():
            sums = totals[query]
            title = f"Query on line {query[0]}: {_spelled(sums['prediction'][0])}"
            if "reason" in sums and sums["reason"][0]:
                title += f" by {sums['reason'][0]}"
            grids.append(_grid(title, voters.drop("query")))
            grids.append(_grid("Totals", sums.drop("query", "prediction", "reason", strict=False)))
    return Summary(facts, ["Below, a row is named by its id, or else by its line.", *grids])


def write_worked(tables: dict[str, pl.DataFrame], path: StrPath) -> None:
    def flat(cells: pl.Series) -> pl.Series:
        is_nested = cells.dtype.is_nested()
        return pl.Series(cells.name, [*map(_spelled, cells.to_list())]) if is_nested else cells

    write_sheets({name: pl.DataFrame([*map(flat, table)]) for name, table in tables.items()}, path)
    note(f"wrote the worked tables to {os.fspath(path)!r}")


def _step_grids(steps: pl.DataFrame) -> Iterator[Grid | str]:
    for (step, stage), rows in steps.partition_by("step", "stage", as_dict=True).items():
        title = f"Step {step}: {stage}"
        if "kept" in rows:
            title += f", {rows['kept'].sum():,} of {len(rows):,} rows kept"
            took_part = pl.col("turn").is_not_null() | (pl.col("action") != "")
            rows = rows.filter(took_part).sort("turn", maintain_order=True).drop("turn")
        yield _grid(title, rows.drop("step", "stage")) if len(rows) else title


def _grid(title: str, table: pl.DataFrame) -> Grid:
    """Without the columns that are empty in it."""
    columns = {cells.name: [*map(_spelled, cells.to_list())] for cells in table}
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return Grid(title, [*filled], [*zip(*filled.values(), strict=True)], 0, _WIDEST)


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelled, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value)
    return "" if value is None else str(value)
