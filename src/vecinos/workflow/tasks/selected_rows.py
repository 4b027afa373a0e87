"""What a chain of selectors did to each row of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.notes import note
from vecinos.tables.wording import count, quote
from vecinos.workflow.evaluation.result import OutputRows
from vecinos.workflow.evaluation.summary import Grid, Summary, percent
from vecinos.workflow.model.selector_names import Method
from vecinos.workflow.model.training_data import TrainingData, class_sizes, column_of

_CLASSES_LISTED = 50
_SUSPECTS_LISTED = 5


class SelectedRows:
    """From a fitted `SelectedClassifier`. The arrays have an item for each row of the table."""

    def __init__(self, data: TrainingData, methods: list[Method], selected: Any) -> None:
        size, rows = len(data.table), data.rows
        self._data, self._kept = data, data.take(selected.sample_indices_)
        self._steps: list[str] = []
        self._labels = labels = np.full(size, None, object)  # after any relabelling
        self._dropped_by = np.full(size, None, object)
        self._reasons = reasons = np.full(size, "it has no class", object)
        self._suspects: dict[int, str] = {}  # the first doubt of each; each method's worst first
        labels[rows] = data.y
        # Each selector numbers the rows that it was given, so follow them along the chain.
        for method, selector in zip(methods, selected.selectors_, strict=True):
            kept = rows[selector.sample_indices_]
            dropped = np.setdiff1d(rows, kept)
            self._dropped_by[dropped], reasons[dropped] = method.name, "the kept rows do without it"
            copies = rows[getattr(selector, "conflicts_", [])]
            reasons[copies] = "a row of another class is its duplicate"
            if (found := getattr(selector, "suspects_", None)) is not None:
                doubted = rows[found["row"]]
                votes = zip(labels[doubted], found["label"], found["share"], strict=True)
                reasons[doubted] = [
                    f"{'only ' if label == own else ''}{share:.0%} of its neighbours are {label}"
                    for own, label, share in votes
                ]
                for row in doubted.tolist():
                    self._suspects.setdefault(row, reasons[row])
            labels[kept] = selector.kept_labels()
            self._steps.append(f"{len(kept):,} after {method.name}")
            rows = kept

    def kept_rows(self) -> OutputRows:
        """As typed, but for the labels that a method changed."""
        kept, target = self._kept, str(self._kept.schema.target)
        table, labels = kept.table.take(kept.rows), self._labels[kept.rows].astype(str)
        if not (changed := labels != kept.y).any():
            return OutputRows(table)
        note(f"{count(int(changed.sum()), 'label')} changed in {quote(target)}")
        cells = pl.Series(labels)
        if {*labels} <= self._data.class_sizes.keys():  # so the column can keep its type
            rows = np.where(changed, self._data.first_rows(labels), kept.rows)
            cells = column_of(kept.table.cells, target).gather(rows)
        return OutputRows(replace(table, cells=table.cells.with_columns(cells.alias(target))))

    def dropped_rows(self) -> OutputRows:
        table = self._data.table
        dropped = np.setdiff1d(np.arange(len(table)), self._kept.rows)
        added = {"dropped_by": self._dropped_by[dropped], "reason": self._reasons[dropped]}
        return OutputRows(table.take(dropped), added)

    def summary(self) -> Summary:
        data, kept = self._data, self._kept.rows
        total, before = len(data), data.class_sizes
        after = dict.fromkeys(before, 0) | class_sizes(self._labels[kept].astype(str))
        line = f"Kept {len(kept):,} of {count(total, 'row')} ({percent(len(kept) / total)})"
        rows = [[label, f"{before.get(label, 0):,}", f"{size:,}"] for label, size in after.items()]
        which = f" (the first {_CLASSES_LISTED})" if len(rows) > _CLASSES_LISTED else ""
        grid = Grid(f"By class{which}", ["class", "rows", "kept"], rows[:_CLASSES_LISTED])
        facts = {
            "kept_by_class": [after[label] for label in before],
            "kept_lines": data.table.lines[kept],
        }
        return Summary(facts, [f"{line}: {', '.join(self._steps)}", grid, *self._doubts()])

    def _doubts(self) -> list[Grid]:
        data, shown = self._data, [*self._suspects][:_SUSPECTS_LISTED]
        labels = data.y[np.searchsorted(data.rows, shown)]
        rows = [
            [str(data.table.lines[row]), label, self._suspects[row]]
            for row, label in zip(shown, labels, strict=True)
        ]
        title = f"Doubtful labels, worst first ({len(shown)} of {len(self._suspects):,})"
        return [Grid(title, ["line", "class", "doubt"], rows, labels=3)] if shown else []
