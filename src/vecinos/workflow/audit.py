"""`audit`"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import collecting, note
from vecinos.tables import RawTable, TableLike, open_table
from vecinos.tables.documents import wordiest_column
from vecinos.tables.wording import count, quote
from vecinos.workflow.audit_findings import Finding, Inspector
from vecinos.workflow.checks.leaks import leaking_columns
from vecinos.workflow.evaluation.result import Evaluation, OutputRows, source_of
from vecinos.workflow.evaluation.summary import Grid, Summary
from vecinos.workflow.model.distances import refuse_for_text
from vecinos.workflow.model.options import Columns
from vecinos.workflow.model.predictions import read_new
from vecinos.workflow.model.privacy import shown_columns
from vecinos.workflow.model.training_data import TrainingData, as_array, find_all, unlabeled

Findings = dict[str, list[Finding]]  # by the keys of `_KINDS`, for the checks that were made

# What one finding is called, and what to do about it.
_KINDS = {
    "leaks": ("leaking column", "Leave it out, unless it is known before the answer is."),
    "overlap": ("shared row", "A test on rows that were learnt looks better than it is."),
    "suspects": ("doubtful label", "These rows lie among another class; check their labels."),
    "outliers": ("outlier", "Check the cell: it may be mistyped, or true but rare."),
    "duplicates": ("duplicate row", "Each follows the row that it repeats, exactly or nearly."),
}
_ROWS_PRINTED, _ROWS_REPORTED, _CELLS_REPORTED = 6, 200, 10
_WORDS_IN_A_DOCUMENT = 4
_MOST_CLASSES = 20  # in a column of numbers


class Audit(Evaluation):
    """What `audit` returns. Its report lists more findings than its text, and their rows too."""

    def __init__(self, table: RawTable, shown: list[str], findings: Findings, facts: Any) -> None:
        self._table, self._shown, self._findings = table, shown, findings
        self._counts = {_KINDS[kind][0]: len(found) for kind, found in findings.items()}
        self._counts["duplicate row"] -= len(facts["duplicates"])  # a group's first repeats nothing
        counts = ", ".join(count(size, noun) for noun, size in self._counts.items())
        line = f"In {count(len(table), 'row')}: {counts}"
        summary = Summary(facts, [line, *_grids(table, findings, _ROWS_PRINTED, [])])
        super().__init__("Audit", source_of(table), summary)
        self.rows["all"] = partial(_rows, table, facts["findings"])

    def to_html(self, path: StrPath) -> None:
        table = self._table
        grids = _grids(table, self._findings, _ROWS_REPORTED, self._shown[:_CELLS_REPORTED])
        tiles = {f"{noun.capitalize()}s": f"{size:,}" for noun, size in self._counts.items()}
        source = f"{self.source}, {count(len(table), 'row')}"
        report = Evaluation("Audit", source, Summary({}, [*grids]))
        report.draw = lambda page: page.summary(tiles)
        report._with_notes(self.notes).to_html(path)


def audit(
    table: TableLike,
    *,
    target: Any = None,
    against: TableLike = None,
    features: Any = None,
    ignore: Any = (),
    keep: Any = (),
    text: Any = None,
    verbose: bool = False,
) -> Audit:
    """List a table's duplicates, outliers, doubtful labels and leaking columns.

    Parameters
    ----------
    table : path, Table, or pandas or Polars frame
    target : column, default=None
        What a model would learn. With none, labels and leaks are not checked.
    against : table, default=None
        A test table. The rows of `table` that it shares are listed too.
    features, ignore, keep, text
        As in `TableModel`. A column of documents that is the only feature needs no `text`. A column
        that is ignored, or outside `features`, is in neither the text nor the report.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    audit
        Like an evaluation, with no model or predictions. `to_dict()` has `duplicates` (groups of
        rows); `outliers`, `suspects` and `overlap` (rows, worst first); `leaks` (columns); and
        `findings`, with the reason for each. Rows count from 0. `to_frame()` and `write(path)` give
        a row for each finding, and `to_html(path)` a report.

    Examples
    --------
    >>> import polars as pl
    >>> from vecinos import audit
    >>> fees = pl.DataFrame({"fee": [20, 35, 42, 4500, 58, 61, 35, 75, 29, 50, 66, 24]})
    >>> found = audit(fees).to_dict()
    >>> found["duplicates"], found["outliers"]
    ([[1, 6]], [3])
    """
    with collecting(warnings_too=True) as notes:
        opened = open_table(table)
        if text is not None:
            given = {"features": features, "keep": keep}
            refuse_for_text({name: value for name, value in given.items() if value}, text)
        elif features is None and not keep:
            text = _lone_documents(opened, {*find_all(opened, ignore), *find_all(opened, target)})
        columns = Columns(target=target, features=features, ignore=ignore, keep=keep, text=text)
        data, shown = unlabeled(opened, columns), shown_columns(opened, columns)
        if len(data) < 2:
            raise InputError(
                f"{opened.source} has only one row, so there is none to compare it with"
            )
        other = None if against is None else read_new(against, data.schema)
        inspector = Inspector(data, bool(verbose))
        findings = _check_target(data, inspector)
        if other is not None:
            findings["overlap"] = inspector.overlap(other)
        findings["outliers"], groups = inspector.outliers(), inspector.duplicates(shown)
        findings["duplicates"] = [finding for group in groups for finding in group]
    facts: dict[str, Any] = {"rows": len(data), "features": data.schema.names}
    facts["duplicates"] = [[finding.row for finding in group] for group in groups]
    for kind in "outliers", "suspects", "overlap":
        facts[kind] = [finding.row for finding in findings.get(kind, [])]
    facts["leaks"] = [finding.column for finding in findings.get("leaks", [])]
    facts["findings"] = _records(opened, findings)
    return Audit(opened, shown, findings, facts)._with_notes(notes)


def _lone_documents(table: RawTable, unwanted: set[str]) -> str | None:
    if len(table.names) - len(unwanted) != 1:
        return None
    name, words = wordiest_column(table, [*unwanted])
    return name if words >= _WORDS_IN_A_DOCUMENT else None


def _check_target(data: TrainingData, inspector: Inspector) -> Findings:
    table, target = data.table, data.schema.target
    if target is None:
        note("labels and leaks are checked only with ", Argument("target", ...))
        return {}
    column = table.column(target)
    is_quantity = column.values.dtype.is_numeric() and column.values.n_unique() > _MOST_CLASSES
    values = column.values if is_quantity else table.categories(target)
    if values.drop_nulls().n_unique() < 2:
        raise InputError(
            f"column {quote(target)} has no two values that differ, so it is no target"
        )
    y, known = as_array(values), values.is_not_null().to_numpy()
    detail = f"it alone gives {quote(target)} away"
    leaks = leaking_columns(data.X.filter(known), y[known])
    findings = {"leaks": [Finding(None, name, detail) for name in leaks]}
    if not is_quantity:
        return findings | {"suspects": inspector.suspects(y)}
    classes = Message("; give it to ", Argument("categorical", ...), " if it holds classes")
    note(f"column {quote(target)} is taken as a quantity, so no label is doubted", classes)
    return findings


def _records(table: RawTable, findings: Findings) -> list[dict[str, Any]]:
    return [
        {"finding": _KINDS[kind][0], "line": None if row is None else int(table.lines[row])}
        | {"row": row, "column": column, "detail": detail}
        for kind, found in findings.items()
        for row, column, detail in found
    ]


def _rows(table: RawTable, records: list[dict[str, Any]]) -> OutputRows:
    """Each finding beside the cells of its row. A column's finding has none."""
    rows = pl.Series([record["row"] for record in records], dtype=pl.Int64)
    cells = pl.DataFrame({name: table.cells[name].alias("").gather(rows) for name in table.names})
    added = {
        key: np.array([record[key] for record in records], object)
        for key in ("finding", "line", "column", "detail")
    }
    marked = {name: added["column"] == name for name in table.names}
    lines = table.lines[rows.fill_null(0).to_numpy()]
    return OutputRows(replace(table, cells=cells, lines=lines), added, marked)


def _grids(table: RawTable, findings: Findings, most: int, names: list[str]) -> Iterator[Grid]:
    """The first findings of each kind, with their rows' cells in the columns of these `names`."""
    for kind, found in findings.items():
        if not (shown := found[:most]):
            continue
        columns: list[tuple[str, Any]] = [("finding", [finding.detail for finding in shown])]
        if shown[0].column is not None:
            columns.insert(0, ("column", [finding.column for finding in shown]))
        labels = len(columns) + 1
        if shown[0].row is not None:
            rows = table.take([finding.row or 0 for finding in shown])
            columns.insert(0, ("line", map(str, rows.lines)))
            columns += [(name, rows.texts(name)) for name in names]
        noun, advice = _KINDS[kind]
        title = f"{noun.capitalize()}s" + (f" (the first {most})" if len(found) > most else "")
        header, cells = zip(*columns, strict=True)
        yield Grid(title, header, [*zip(*cells, strict=True)], labels, 100, advice)
