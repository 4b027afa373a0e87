"""`fill`"""

from dataclasses import replace
from itertools import compress, filterfalse
from typing import Any

import numpy as np
import polars as pl

from vecinos.encoding.arguments import as_list
from vecinos.neighbors.imputer import KNNImputer
from vecinos.runtime.arrays import Bools, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import collecting, note, warn
from vecinos.tables import RawTable, Schema, TableLike, open_table
from vecinos.tables.layout.header import LABEL_NAMES
from vecinos.tables.values.missing import is_certain
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.checks.extreme_values import extreme_values
from vecinos.workflow.evaluation.result import Evaluation, OutputRows, source_of
from vecinos.workflow.evaluation.summary import Grid, Summary, amount, percent
from vecinos.workflow.model.options import Columns
from vecinos.workflow.model.specification import checked_seed
from vecinos.workflow.model.training_data import (
    TrainingData,
    column_of,
    find_all,
    find_target,
    unlabeled,
)

_HELD_OUT, _MOST_HELD_OUT = 0.1, 500  # of each column's cells
_FEWEST_TO_JUDGE = 10


def fill(
    table: TableLike,
    *,
    n_neighbors: int = 5,
    target: Any = None,
    features: Any = None,
    ignore: Any = (),
    keep: Any = (),
    random_state: int = 0,
    verbose: bool = False,
) -> Evaluation:
    """Fill a table's empty cells from the nearest rows, and test that on cells held out.

    A category gets its neighbours' vote. A number or a date gets the value of its column that is
    nearest to their mean, so it is written like the others.

    Parameters
    ----------
    table : path, Table, or pandas or Polars frame
    n_neighbors : int, default=5
    target : column, default=None
        What a model would learn. No other cell is filled from it, which would give it away. None is
        the last column, if it has a label's name or follows two others, unless it is in `keep`.
    features, ignore, keep : column or list of them
        As in `TableModel`. A column that is left out is neither compared nor filled.
    random_state : int, default=0
        Draws the cells that are held out.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    evaluation
        As from `evaluate`, with no model or predictions. `to_frame()` and `write(path)` give the
        filled table, with a column `filled` that names the cells filled in each row.

    Examples
    --------
    >>> import polars as pl
    >>> from vecinos import fill
    >>> pets = pl.DataFrame({"kg": [3, 4, None, 20, 22], "kind": ["cat"] * 3 + ["dog", None]})
    >>> fill(pets, n_neighbors=1).to_frame().rows()[2:]
    [(3, 'cat', 'kg'), (20, 'dog', None), (22, 'dog', 'kind')]
    """
    seed = checked_seed(random_state)
    with collecting(warnings_too=True) as notes:
        opened = open_table(table)
        ignored = [*as_list(ignore), *opened.vectors]
        data = unlabeled(opened, Columns(features=features, ignore=ignored, keep=keep))
        X = data.X
        _refuse_doubtful_codes(data.schema)
        target = _target(data, target, keep)
        weights = None if target is None else [float(name != target) for name in X.columns]
        imputer = KNNImputer(
            n_neighbors=n_neighbors, metric="heom", feature_weights=weights, verbose=bool(verbose)
        )
        missing = {name: column_of(X, name).is_null().to_numpy() for name in X.columns}
        empty = {name: mask for name, mask in missing.items() if mask.any() and not mask.all()}
        note(f"filling cells from the {n_neighbors} nearest rows that have them, by heom distance")
        if blank := np.all([*missing.values()], axis=0).sum():
            usual = "each column's median or commonest category"
            note(f"filling {count(blank, 'row')} with every feature missing from {usual}")
        rows = _filled_rows(opened, _sources(X, empty, imputer), empty)
        summary = _summary(data, empty, _test(X, [*empty], imputer, seed))
    evaluation = Evaluation("Filled cells", source_of(opened), summary)
    evaluation.rows["all"] = lambda: rows
    return evaluation._with_notes(notes)


def _target(data: TrainingData, target: Any, keep: Any) -> str | None:
    table, names = data.table, data.schema.names
    name = find_target(table, target)
    is_named = target is not None or name == table.declared_target or name.lower() in LABEL_NAMES
    is_likely = name not in find_all(table, keep) and (is_named or len(names) > 2)
    if name not in names or len(names) == 1 or not is_likely:
        return None
    unused = f"no cell is filled from {quote(name)}, in case a model is to learn it"
    note(unused, see("target", "keep"))
    return name


def _refuse_doubtful_codes(schema: Schema) -> None:
    """A model may pass over a number on a guess, but a cell is not written over on one."""
    for name, column_type in schema.types.items():
        for code in filterfalse(is_certain, column_type.missing):
            raise InputError(
                f"{code:.10g} in column {quote(name)} may mark a missing value; say so with ",
                Argument("missing", f"{code:.10g}"),
                ", or keep it as a number with ",
                Argument("keep", [name]),
            )


def _sources(X: pl.DataFrame, wanted: dict[str, Bools], imputer: KNNImputer) -> dict[str, Ints]:
    """For each `wanted` cell, a row that holds the value to put there."""
    unknown = {name: mask.copy() for name, mask in wanted.items()}
    # An extreme value would flatten its column's scale, and spoil the means.
    for cell in extreme_values(X):
        unknown.setdefault(cell.column, np.zeros(len(X), bool))[cell.row] = True
    known = X.with_columns(
        column_of(X, name).scatter(np.flatnonzero(mask), None).alias(name)
        for name, mask in unknown.items()
    )
    filled = imputer.fit_transform(known)
    # A row with no cell is equally far from all, and would be filled from the table's first rows.
    compared = compress(known, imputer.feature_weights or [1] * known.width)
    blank = np.flatnonzero(np.all([c.alias("").is_null().to_numpy() for c in compared], axis=0))
    sources = {}
    for name, mask in wanted.items():
        cells, values = column_of(known, name), column_of(filled, name)
        if len(blank):
            values = values.scatter(blank, _usual(cells))
        sources[name] = _holders(cells, values.filter(mask))
    return sources


def _usual(cells: pl.Series) -> Any:
    """The commonest category, or the median."""
    return cells.drop_nulls().mode().sort()[0] if cells.dtype == pl.String else cells.median()


def _holders(cells: pl.Series, values: pl.Series) -> Ints:
    """For each value, a row whose cell equals it, or else is the nearest number."""
    held = pl.DataFrame({"value": cells}).with_row_index().drop_nulls()
    levels, rows = held.unique("value", keep="first").sort("value").select("value", "index")
    if cells.dtype == pl.String:
        return rows.gather(levels.search_sorted(values)).to_numpy()
    halves = levels.to_numpy() / 2
    return rows.to_numpy()[np.searchsorted(halves[:-1] + halves[1:], values.to_numpy())]


def _filled_rows(table: RawTable, sources: dict[str, Ints], empty: dict[str, Bools]) -> OutputRows:
    columns, marks = [], np.full(len(table), "", object)
    for name, mask in empty.items():
        rows = np.arange(len(table))
        rows[mask] = sources[name]
        columns.append(column_of(table.cells, name).gather(rows).alias(name))
        marks[mask] += f", {name}"
    added = {"filled": np.array([mark[2:] or None for mark in marks], object)}
    return OutputRows(replace(table, cells=table.cells.with_columns(columns)), added, empty)


def _test(
    X: pl.DataFrame, names: list[str], imputer: KNNImputer, seed: int
) -> dict[str, dict[str, Any]]:
    """Hide some cells of each column, and fill them from neighbours and with one plain value."""
    rng, hidden = np.random.default_rng(seed), {}
    scores: dict[str, dict[str, Any]] = {name: {"held_out": 0} for name in names}
    for name in names:
        present = np.flatnonzero(column_of(X, name).is_not_null())
        if size := min(int(_HELD_OUT * len(present)), _MOST_HELD_OUT):
            hidden[name] = np.isin(np.arange(len(X)), rng.choice(present, size, replace=False))
    for name, rows in _sources(X, hidden, imputer).items():
        cells = column_of(X, name)
        truth, plain = cells.filter(hidden[name]), _usual(cells.filter(~hidden[name]))
        guesses = cells.gather(rows)
        if cells.dtype == pl.String:
            score = {"accuracy": (guesses == truth).mean(), "baseline": (truth == plain).mean()}
        else:
            errors = (guesses - truth).abs(), (truth - plain).abs()
            score = {"mae": errors[0].mean(), "baseline": errors[1].mean()}
        scores[name] = {"held_out": len(truth)} | score
    return scores


def _summary(
    data: TrainingData, empty: dict[str, Bools], scores: dict[str, dict[str, Any]]
) -> Summary:
    columns = {name: {"filled": int(empty[name].sum())} | its for name, its in scores.items()}
    total = sum(its["filled"] for its in columns.values())
    filled = {name: np.flatnonzero(mask) for name, mask in empty.items()}
    facts = {"rows": len(data), "features": data.schema.names, "filled": filled}
    facts["columns"] = columns
    if not total:
        return Summary(facts, ["No cell to fill"])
    judged = {name: its for name, its in scores.items() if its["held_out"] >= _FEWEST_TO_JUDGE}
    if poor := [name for name, its in judged.items() if not _beats_baseline(its)]:
        warn(f"neighbours fill {listing(poor, 5)} no better than one value for all rows would")
    types = data.schema.types
    rows = [
        [name, f"{its['filled']:,}", f"{its['held_out']:,}", *_scores(its, types[name])]
        for name, its in columns.items()
    ]
    lines = [
        f"Filled {count(total, 'cell')} in {count(len(columns), 'column')}",
        "Known cells were held out, and filled both from neighbours and with one value for all: "
        "the median, or the commonest category",
    ]
    header = ["column", "filled", "held out", "from neighbours", "with one value"]
    return Summary(facts, [*lines, Grid("By column", header, rows)])


def _beats_baseline(score: dict[str, Any]) -> bool:
    if "mae" in score:
        return bool(score["mae"] < score["baseline"] or score["mae"] == 0)
    return bool(score["accuracy"] > score["baseline"] or score["accuracy"] == 1)


def _scores(score: dict[str, Any], column_type: ColumnType) -> list[str]:
    if "accuracy" in score:
        return [f"{percent(score[key])} right" for key in ("accuracy", "baseline")]
    if "mae" not in score:
        return ["-", "-"]
    unit = "days" if column_type.kind == "date" else column_type.unit
    return [f"{amount(score[key], unit)} off on average" for key in ("mae", "baseline")]
