"""Selectors that see each row once, and so can take the rows in chunks."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from vecinos.encoding.containers import check_columns, stack_rows
from vecinos.metrics.fitting import declared
from vecinos.neighbors.validation import check_same_kind, encode_labels, in_one_dtype
from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.runtime.errors import InputError
from vecinos.selection.base import Selection, SequentialSelector
from vecinos.selection.training import TrainingSet
from vecinos.storage import fields
from vecinos.storage.estimator import atomic
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import write_table

_UNSEEN = np.iinfo(np.int64).max


class StreamSelector(SequentialSelector):
    """Between chunks it holds only the stored rows and a few numbers for each class."""

    @abstractmethod
    def _absorb(self, training: TrainingSet, n_stored: int) -> tuple[Bools, Bools]:
        """Go on from a store, which is the first `n_stored` rows, through the other rows.

        Return the rows to carry over to the next chunk, and those that are the result so far.
        `_class_counts` counts the rows of earlier chunks.
        """

    def _select(self, training: TrainingSet) -> Selection:
        self._start()
        return self._take(training)

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Take more rows. `sample_indices_` counts positions from the first row ever given.

        Any split into chunks gives the result of `fit` on all the rows, except that a distance
        that learns from the rows does so from the first chunk alone, and `shuffle` works within
        each chunk. New classes may appear at any time, so `classes` is not needed.
        """
        if declared(self.metric).is_pairwise:
            raise InputError("partial_fit needs the rows themselves, not metric='precomputed'.")
        if self.__sklearn_is_fitted__():
            table = check_columns(self, X, reset=False)
            rows = self.metric_.prepare(table)
            labels = self._admit_classes(*encode_labels(y, table.shape[0]))
        else:
            table, labels = self._learn(X, y)
            rows = self.metric_.prepare(table)
            self._start()
        self._record(self._take(self._training_set(rows, labels)), self._first_rows)
        return self

    def _start(self) -> None:
        self._class_counts = np.zeros(len(self.classes_), np.int64)
        self._first_rows = np.full(len(self.classes_), _UNSEEN)
        self._stored_rows: Any = None
        self._stored_labels = self._stored_positions = np.zeros(0, np.int64)

    def _admit_classes(self, classes: Array, labels: Ints) -> Ints:
        """Widen `classes_` to hold a chunk's, and return its labels as positions there."""
        check_same_kind(classes, self.classes_)
        known, classes = in_one_dtype(self.classes_, classes)
        merged = np.union1d(known, classes)
        moved = np.searchsorted(merged, known)
        counts, first_rows = np.zeros(len(merged), np.int64), np.full(len(merged), _UNSEEN)
        counts[moved], first_rows[moved] = self._class_counts, self._first_rows
        self.classes_, self._class_counts, self._first_rows = merged, counts, first_rows
        self._stored_labels = moved[self._stored_labels]
        return np.asarray(np.searchsorted(merged, classes)[labels])

    def _take(self, chunk: TrainingSet) -> Selection:
        n_seen, n_stored = self._class_counts.sum(), len(self._stored_labels)
        order = self._in_order(chunk.everyone)
        training = chunk.subset(order)
        if n_stored:
            rows = stack_rows([self._stored_rows, training.rows])
            training = self._training_set(rows, np.append(self._stored_labels, training.labels))
        stored, kept = map(np.flatnonzero, self._absorb(training, n_stored))

        positions = np.append(self._stored_positions, n_seen + order)
        self._stored_labels, self._stored_positions = training.labels[stored], positions[stored]
        self._stored_rows = None if chunk.metric.is_pairwise else training.rows[stored]
        counts = np.bincount(chunk.labels, minlength=chunk.n_classes)
        self._class_counts, self._first_rows = self._class_counts + counts, self._first_rows.copy()
        np.minimum.at(self._first_rows, chunk.labels, n_seen + chunk.everyone)
        return Selection(positions[kept], training.labels[kept])

    def _write_state(self) -> Record:
        rows = self._stored_rows
        stream = {
            "class_counts": self._class_counts,
            "first_rows": self._first_rows,
            "rows": None if rows is None or not rows.shape[0] else write_table(rows),
            "labels": self._stored_labels,
            "positions": self._stored_positions,
        }
        return super()._write_state() | {"stream": stream}

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        stream, each_class = record["stream"], self.classes_.shape
        self._class_counts = fields.positions(stream, "class_counts", shape=each_class)
        n_seen = int(self._class_counts.sum())
        self._first_rows = fields.positions(stream, "first_rows", n_seen, each_class)
        self._stored_labels = labels = fields.positions(stream, "labels", len(self.classes_))
        self._stored_positions = fields.positions(stream, "positions", n_seen, labels.shape)
        self._stored_rows = None
        if len(labels) and not self.metric_.is_pairwise:
            self._stored_rows = rows = self.metric_.restore_rows(stream["rows"])
            require(rows.shape[0] == len(labels), "a stored row is missing")
