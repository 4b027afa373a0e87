"""What a job is asked for, and the `Evaluation` that holds and shows what it finds."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import is_regressor

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.runtime.files import (
    StrPath,
    atomic_write,
    inputs_of,
    picture_format,
    refuse_overwriting,
    refuse_replacing_a_workbook,
)
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.notes import Caution, note
from vecinos.runtime.series import as_series
from vecinos.tables import RawTable, write_table
from vecinos.tables.wording import count, quote, unique_names
from vecinos.workflow.evaluation.folds import USUAL_FOLDS
from vecinos.workflow.evaluation.summary import Grid, Summary, amount, number, percent, ratio
from vecinos.workflow.evaluation.worked_tables import worked_summary, write_worked

if TYPE_CHECKING:
    from vecinos.report.page import Page

_TILES: dict[str, tuple[str, Any]] = {
    "accuracy": ("Accuracy", percent),
    "baseline": ("Baseline", percent),
    "auc": ("AUC", ratio),
    "answered": ("Answered", percent),
    "cost": ("Cost", amount),
    "r2": ("R²", ratio),
    "rmse": ("RMS error", amount),
    "coverage": ("Coverage", percent),
    "kept": ("Rows kept", "{:,}".format),
    "n_neighbors": ("Neighbours", str),
    "n_clusters": ("Clusters", str),
    "silhouette": ("Silhouette", "{:.3f}".format),
    "inertia": ("Inertia", number),
    "rows": ("Rows", "{:,}".format),
}


class Request(NamedTuple):
    """The arguments of `evaluate`."""

    cv: Any = 0
    test: Any = None
    seed: int = 0
    explain: bool = False
    probabilities: bool = False
    plot: Any = None
    ranges: bool = False
    importance: bool = False
    worked: bool = False
    verbose: bool = False
    training_rows: pl.DataFrame | None = None  # their features, where they are at hand
    scores_all: bool = False  # even the rows that the model has learnt

    @property
    def has_own_folds(self) -> bool:
        return bool(self.cv) and self.cv != USUAL_FOLDS

    def check(self, estimator: Any) -> None:
        """Refuse the columns that an estimator cannot give."""
        kind = type(estimator).__name__
        if self.ranges and not is_regressor(estimator):
            raise InputError(Argument("ranges"), " needs a model that predicts a number")
        if self.explain and not hasattr(estimator, "explain"):
            lists = f" lists a vote's neighbours, and a {kind} has no vote"
            raise InputError(Argument("explain"), lists)
        if self.probabilities and not hasattr(estimator, "predict_proba"):
            needs = f" needs a classifier that has them, not a {kind}"
            raise InputError(Argument("probabilities"), needs)


@dataclass(frozen=True)
class OutputRows:
    """Rows of the user's table, and the columns that we put beside them."""

    table: RawTable
    added: Mapping[str, Any] = field(default_factory=dict)
    marked: Mapping[str, Any] = field(default_factory=dict)  # as in `write_table`

    def local(self) -> Self:
        return self

    def write(self, path: StrPath) -> None:
        write_table(self.table, path, self.added, self.marked)
        if os.fspath(path) != "-":
            note(f"wrote {count(len(self.table), 'row')} to {os.fspath(path)!r}")


def source_of(table: RawTable) -> str:
    return table.path.name if table.path else table.source


class Evaluation:
    """What `evaluate` returns. Print it, or let a notebook show it.

    Attributes
    ----------
    model : TableModel or None
        Fitted on all the rows. A comparison has none.
    predictions : ndarray of shape (n_rows,)
        One for each row of `test`. With no `test`, one for each row of the table: by the
        cross-validation where that tested the row, and otherwise by `model`.
    notes : list of str
        What was read and decided, and any warnings.
    worked : dict of polars.DataFrame
        With `worked=True`: the "steps" of a clustering or a selection, as from `trace`, and the
        "neighbors" and "totals" of each row of `test`, as from `explain`. A row is named by its
        `id`, or else by its line in the file; in a frame, its position from 1.
    """

    def __init__(self, title: str, source: str, summary: Summary) -> None:
        self.title, self.source, self.summary = title, source, summary
        self.model: Any = None
        self.notes: list[Message] = []
        self.worked: dict[str, pl.DataFrame] = {}
        # Rows and figures are worked out only if they are asked for.
        self.rows: dict[str, Callable[[], Any]] = {}
        self.draw: Callable[[Page], None] = lambda page: None
        self.appendix: Callable[[], Summary] = Summary  # findings too slow for any but a report

    def _with_notes(self, notes: list[Message]) -> Self:
        self.notes = notes
        self._inputs = inputs_of([*notes, *getattr(self.model, "notes_", ())])
        return self

    def _add_answers(self, table: RawTable, columns: Mapping[str, Array]) -> None:
        """The predictions for some new rows, and then any other columns."""
        self.rows["all"] = partial(OutputRows, table, columns)
        (_, self.summary.facts["predictions"]), *others = columns.items()
        if others:
            self.summary.facts["columns"] = dict(others)

    @property
    def predictions(self) -> Array:
        if self.model is None:
            raise InputError("this evaluation has no model, and so no predictions")
        first, *_ = self._rows("all").local().added.values()
        return np.asarray(self.model._typed(first))

    def to_dict(self) -> dict[str, Any]:
        """The findings, under the keys and in the types of the command's JSON."""
        return self.summary.to_dict()

    def to_frame(self, rows: str = "all") -> pl.DataFrame:
        """The rows that were answered, with the answers beside them.

        Parameters
        ----------
        rows : {"all", "kept", "dropped"}, default="all"
            The last two are the training rows that a selection kept, with any label that it
            changed, and the others, with `dropped_by` and `reason`.
        """
        chosen: OutputRows = self._rows(rows).local()
        added = {name: np.asarray(values) for name, values in chosen.added.items()}
        if "prediction" in added:
            added["prediction"] = self.model._typed(added["prediction"])
        names = unique_names([*chosen.table.names, *added])[len(chosen.table.names) :]
        return chosen.table.typed().hstack([*map(as_series, names, added.values())])

    def write(self, path: StrPath, rows: str = "all") -> None:
        """Write the rows of `to_frame` as typed, to a .csv, .tsv, .xlsx or .parquet file."""
        refuse_overwriting(path, self._inputs)
        self._rows(rows).write(path)

    def worked_summary(self) -> Summary:
        """The `worked` tables, to print as the commands do."""
        return worked_summary(self._worked_tables())

    def write_worked(self, path: StrPath) -> None:
        """Write the `worked` tables to an .xlsx file, with a sheet for each."""
        refuse_overwriting(path, self._inputs)
        write_worked(self._worked_tables(), path)

    def to_html(self, path: StrPath) -> None:
        """Write a self-contained page with the findings, their figures and the notes."""
        from vecinos.report.page import Page

        check_polars_works()
        refuse_overwriting(path, self._inputs)
        refuse_replacing_a_workbook(path)
        notes = [note.shared() for note in self.notes]
        facts = self.summary.facts | self.summary.facts.get("cross_validation", {})
        tiles = _TILES | {"rmse": ("RMS error", partial(amount, unit=facts.get("unit")))}
        page, blocks = Page(self.title, self.source), self.summary.blocks
        page.summary({name: say(facts[key]) for key, (name, say) in tiles.items() if key in facts})
        page.notes((f"Warning: {line}" for line in notes if isinstance(line, Caution)), True)
        page.notes(block for block in blocks if isinstance(block, str))
        self.draw(page)
        for block in blocks + self.appendix().blocks:
            if isinstance(block, Grid):
                page.table(block.title, block.header, block.rows, block.caption)
        page.heading("What was read and decided")
        page.notes(line for line in notes if not isinstance(line, Caution))
        page.write(path)
        note(f"wrote the report to {os.fspath(path)!r}")

    def write_figures(self, path: StrPath) -> list[Path]:
        """Write each figure of `to_html` to a PNG or SVG file, and return the files.

        They are named after `path` and the figure: "run.png" gives "run-confusion-matrix.png".
        """
        from vecinos.report.page import Page

        check_polars_works()
        path, files = Path(path), []
        page = Page(self.title, format=picture_format(path))
        self.draw(page)
        for title, picture in page.pictures.items():
            files.append(path.with_stem("-".join([path.stem, *re.findall(r"\w+", title.lower())])))
            refuse_overwriting(files[-1], self._inputs)
            with atomic_write(files[-1]) as stream:
                stream.write(picture)
        note(f"wrote {', '.join(repr(str(file)) for file in files) or 'no figure: there is none'}")
        return files

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return self.summary.html(self.notes)

    def _worked_tables(self) -> dict[str, pl.DataFrame]:
        check_polars_works()
        if not self.worked:
            raise InputError("this evaluation was made without ", Argument("worked", True))
        return self.worked

    def _rows(self, which: str) -> Any:
        check_polars_works()
        if which not in (known := self.rows):
            has = " or ".join(map(repr, known)) or "none"
            raise InputError(Argument("rows"), f" is {quote(which)}, but this evaluation has {has}")
        return known[which]()
