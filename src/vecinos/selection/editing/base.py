"""What the editing methods share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.search.index import Neighbors
from vecinos.selection.base import Selection, Selector
from vecinos.selection.editing.doubt import doubts_of
from vecinos.selection.editing.predictions import (
    Predictions,
    predict_from,
    suspect_table,
    votes_for,
    worst_first,
)
from vecinos.selection.pool import nearest_others
from vecinos.selection.training import Positions, TrainingSet
from vecinos.storage import fields
from vecinos.storage.estimator import snapshot
from vecinos.storage.fields import Record

DROPPED = -1

_ALL = slice(None)
_MOST_CELLS_HELD = 1 << 23  # of training rows, copied so that their ranking can wait: 64 MiB


class Edit(NamedTuple):
    """Each row's label after editing, or `DROPPED`, and what its neighbours predicted."""

    labels: Ints
    predictions: Predictions


class _Suspects:
    """The record of the suspects, worst first. Ranking takes searches, so it waits to be read."""

    def __init__(self, source: Record | Callable[[], Record]) -> None:
        self._source = source

    def record(self) -> Record:
        if callable(source := self._source):
            self._source = source = source()  # which lets go of the training rows
        return source


def _ranked(training: TrainingSet, suspects: Ints, predictions: Predictions) -> Record:
    labeled = training.metric, training.rows, training.labels
    doubts = doubts_of(*labeled, suspects, training.threads, training.queries)
    rows = worst_first(suspects, training.labels, predictions, doubts)
    return {"rows": rows, "labels": predictions.labels[rows], "shares": predictions.shares[rows]}


class Editor(Selector):
    """A selector that says why each row was dropped or relabelled.

    Attributes
    ----------
    suspects_ : record array
        The rows dropped or relabelled, worst first: each `row`, with the `label` that its
        neighbours support and the `share` of them that do. Among equal votes, the first is the row
        whose own class is farthest away, relative to its nearest rows of any class.
    """

    @abstractmethod
    def _edit(self, training: TrainingSet) -> Edit:
        """Apply the rule. Protected rows are restored afterwards."""

    def _select(self, training: TrainingSet) -> Selection:
        training = self._leaving_out(training)
        labels, predictions = self._edit(training)
        labels = np.where(training.protected, training.labels, labels)
        suspects = np.flatnonzero(labels != training.labels)
        if (labels == DROPPED).all():
            suspects = np.setdiff1d(suspects, training.first_rows())  # which will be kept
        if training.metric.is_pairwise or training.rows.size > _MOST_CELLS_HELD:
            self._suspects = _Suspects(_ranked(training, suspects, predictions))
        else:
            copied = replace(training, rows=training.rows[training.everyone])
            self._suspects = _Suspects(partial(_ranked, copied, suspects, predictions))
        kept = np.flatnonzero(labels != DROPPED)
        return Selection(kept, labels[kept])

    def _write_state(self) -> Record:
        return super()._write_state() | {"suspects": self._suspects.record()}

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        rows = fields.positions(suspects := record["suspects"], "rows")
        labels = fields.positions(suspects, "labels", len(self.classes_), rows.shape)
        shares = fields.floats(suspects, "shares", rows.shape)
        self._suspects = _Suspects({"rows": rows, "labels": labels, "shares": shares})

    @property
    @snapshot
    def suspects_(self) -> Array:
        check_is_fitted(self)
        found = self._suspects.record()
        return suspect_table(found["rows"], self.classes_[found["labels"]], found["shares"])


def predict_rows(
    training: TrainingSet, found: Neighbors, voters: Positions | Bools = _ALL
) -> Predictions:
    """The predictions of neighbours that were found among `voters`, by default all the rows."""
    class_sizes = np.bincount(training.labels[voters], minlength=training.n_classes)
    return predict_from(found.distances, training.labels[found.rows], class_sizes)


def count_votes(training: TrainingSet, k: int) -> tuple[Predictions, Ints, Ints]:
    """What each row's k nearest others predict, with their votes for its label and for that."""
    found = nearest_others(training, k)
    predictions = predict_rows(training, found)
    lists = found.distances, training.labels[found.rows]
    return predictions, votes_for(training.labels, *lists), votes_for(predictions.labels, *lists)


def is_retained(training: TrainingSet, predictions: Predictions) -> Bools:
    """The rows that are classified as labelled, or protected."""
    return np.asarray((predictions.labels == training.labels) | training.protected)


def recorded(
    training: TrainingSet, stage: str, k: int, edit: Edit, before: Bools | None = None, **how: Any
) -> Edit:
    """Log a pass that judged all the rows kept `before` it at once; by default, all there are."""
    if training.log is not None:
        before = training.mask() if before is None else before
        kept = (edit.labels != DROPPED) | training.protected
        labels = np.where(kept & ~training.protected, edit.labels, training.labels)
        training.record(stage, before, kept, np.flatnonzero(before), k=k, labels=labels, **how)
    return edit


def drop_misclassified(training: TrainingSet, predictions: Predictions) -> Edit:
    return Edit(np.where(is_retained(training, predictions), training.labels, DROPPED), predictions)
