"""What the editing methods share."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.search.index import Neighbours
from vecinos.selection.base import Selection, Selector
from vecinos.selection.editing.doubt import doubts_of
from vecinos.selection.editing.predictions import (
    Predictions,
    predict_from,
    suspect_table,
    worst_first,
)
from vecinos.selection.training import TrainingSet
from vecinos.storage import fields
from vecinos.storage.estimator import snapshot
from vecinos.storage.fields import Record

DROPPED = -1


class Edit(NamedTuple):
    """Each row's label after editing, or `DROPPED`, and what its neighbours predicted."""

    labels: Ints
    predictions: Predictions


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
        labels, predictions = self._edit(training)
        labels = np.where(training.protected, training.labels, labels)
        suspects = np.flatnonzero(labels != training.labels)
        if (labels == DROPPED).all():
            suspects = np.setdiff1d(suspects, training.first_rows())  # which will be kept
        metric, threads = training.metric, training.threads
        doubts = doubts_of(metric, training.rows, training.labels, suspects, threads)
        suspects = worst_first(suspects, training.labels, predictions, doubts)
        self._suspect_rows = suspects
        self._suspect_labels = predictions.labels[suspects]
        self._suspect_shares = predictions.shares[suspects]
        kept = np.flatnonzero(labels != DROPPED)
        return Selection(kept, labels[kept])

    def _write_state(self) -> Record:
        rows, labels, shares = self._suspect_rows, self._suspect_labels, self._suspect_shares
        suspects = {"rows": rows, "labels": labels, "shares": shares}
        return super()._write_state() | {"suspects": suspects}

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        suspects = record["suspects"]
        self._suspect_rows = rows = fields.positions(suspects, "rows")
        self._suspect_labels = fields.positions(suspects, "labels", len(self.classes_), rows.shape)
        self._suspect_shares = fields.floats(suspects, "shares", rows.shape)

    @property
    @snapshot
    def suspects_(self) -> Array:
        check_is_fitted(self)
        labels = self.classes_[self._suspect_labels]
        return suspect_table(self._suspect_rows, labels, self._suspect_shares)


def predict_rows(
    training: TrainingSet, neighbours: Neighbours, voters: Ints | Bools
) -> Predictions:
    """The predictions of neighbours that were found among `voters`."""
    class_sizes = np.bincount(training.labels[voters], minlength=training.n_classes)
    return predict_from(neighbours.distances, training.labels[neighbours.rows], class_sizes)


def is_retained(training: TrainingSet, predictions: Predictions) -> Bools:
    """The rows that are classified as labelled, or protected."""
    return np.asarray((predictions.labels == training.labels) | training.protected)


def drop_misclassified(training: TrainingSet, predictions: Predictions) -> Edit:
    return Edit(np.where(is_retained(training, predictions), training.labels, DROPPED), predictions)
