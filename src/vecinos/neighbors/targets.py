"""What the training rows are to predict: class labels or numeric values."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from vecinos.neighbors.averaging import means, take_sample, weighted_sums
from vecinos.neighbors.poll import Lists, Poll, take_poll
from vecinos.neighbors.rule import Census, Rule, take_census, winners_by_k
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.search.growing_array import GrowingArray


class Targets(ABC):
    """One or more outputs for each row, and its sample weight.

    Appending replaces attributes and alters none of their values, so a shallow copy is unaffected.
    """

    n_outputs: int

    def __init__(self) -> None:
        self._n_rows = 0
        self._masses: GrowingArray | None = None

    @property
    def masses(self) -> Floats | None:
        """None while all are 1."""
        return None if self._masses is None else self._masses.values

    def _append_masses(self, masses: Floats | None, count: int) -> Floats:
        if masses is not None and self._masses is None:
            self._masses = GrowingArray.of(np.ones(self._n_rows))
        masses = np.ones(count) if masses is None else masses
        if self._masses is not None:
            self._masses = self._masses.extended(masses)
        self._n_rows += count
        return masses

    def check_outputs(self, y: Array) -> None:
        if y.shape[1] != self.n_outputs:
            raise InputError(f"y has {y.shape[1]} columns, but it had {self.n_outputs} before.")

    def row_weights(self, rows: Ints) -> Floats:
        """What an error on these rows costs. A row of weight 0 is never a neighbour."""
        return np.ones(len(rows)) if self.masses is None else self.masses[rows]

    @abstractmethod
    def losses(self, rows: Ints, lists: Lists, rule: Rule, sizes: Ints, threads: int) -> Array:
        """The loss (rows, sizes) of predicting some training rows from their lists, for each k."""


class Labels(Targets):
    """Class labels, as positions in each output's sorted classes."""

    def __init__(self, y: Array, masses: Floats | None = None, class_weight: Any = None) -> None:
        """`y` is (rows, outputs), as `check_labels` returns it."""
        super().__init__()
        self.n_outputs, self.class_weight = y.shape[1], class_weight
        self.classes = [y[:0, 0]] * self.n_outputs
        self._codes = [GrowingArray.of(np.empty(0, np.int64)) for _ in self.classes]
        self._totals = [np.empty((2, 0)) for _ in self.classes]  # of rows and of masses
        self.append(y, masses)

    def codes(self, output: int = 0) -> Ints:
        return self._codes[output].values

    def decoded(self) -> Array:
        """The labels of the first output, as they were given."""
        return self.classes[0][self.codes()]

    def declare(self, classes: Array) -> None:
        """Add classes to the first output ahead of their rows."""
        if len(classes):
            self._unshare()
            self._admit(0, np.unique(classes))
            self.censuses = [self._census(output) for output in range(self.n_outputs)]

    def append(self, y: Array, masses: Floats | None) -> None:
        masses = self._append_masses(masses, len(y))
        self._unshare()
        for output, column in enumerate(y.T):
            self._admit(output, np.unique(column))
            codes = np.searchsorted(self.classes[output], column)
            self._codes[output] = self._codes[output].extended(codes)
            for totals, values in zip(self._totals[output], (masses > 0, masses), strict=True):
                totals += np.bincount(codes, values, len(totals))
        self.censuses = [self._census(output) for output in range(self.n_outputs)]

    def _unshare(self) -> None:
        self.classes, self._codes = list(self.classes), list(self._codes)
        self._totals = [totals.copy() for totals in self._totals]

    def _admit(self, output: int, labels: Array) -> None:
        """Make room among the classes for any of these sorted labels that is new."""
        known = self.classes[output]
        places = np.searchsorted(known, labels)
        is_new = places == np.searchsorted(known, labels, side="right")
        if not is_new.any():
            return
        places = places[is_new]
        widened = known.astype(np.result_type(known, labels))
        self.classes[output] = np.insert(widened, places, labels[is_new])
        self._totals[output] = np.insert(self._totals[output], places, 0, axis=1)
        if places[0] < len(known):
            moved = np.searchsorted(self.classes[output], known)
            self._codes[output] = GrowingArray.of(moved[self.codes(output)])

    def _census(self, output: int) -> Census:
        sizes, masses = self._totals[output]
        return weighted_census(self.classes[output], sizes, masses, self.class_weight)

    def row_weights(self, rows: Ints) -> Floats:
        return super().row_weights(rows) * self.censuses[0].weights[self.codes()[rows]]

    def poll(self, lists: Lists, output: int = 0) -> Poll:
        return take_poll(lists, self.codes(output), self.masses, len(self.classes[output]))

    def losses(self, rows: Ints, lists: Lists, rule: Rule, sizes: Ints, threads: int) -> Array:
        wrong: list[Bools] = [
            winners_by_k(self.poll(lists, output), rule, census, sizes, threads)
            != self.codes(output)[rows, None]
            for output, census in enumerate(self.censuses)
        ]
        return wrong[0] if self.n_outputs == 1 else np.mean(wrong, axis=0)


def weighted_census(classes: Array, sizes: Floats, masses: Floats, class_weight: Any) -> Census:
    """A census from each class's number of rows and their total mass, under `class_weight`."""
    if class_weight is None:
        weights = np.ones(len(sizes))
    elif class_weight == "balanced":
        weights = sizes.sum() / (np.count_nonzero(sizes) * np.maximum(sizes, 1))
    else:
        weights = np.array([class_weight.get(label, 1) for label in classes.tolist()], float)
    if not (weights * masses).any():
        raise InputError("Every row has a weight of zero, so none can be a neighbour.")
    return take_census(sizes.astype(np.int64), masses, weights)


class Values(Targets):
    """Numeric targets."""

    def __init__(self, y: Floats, masses: Floats | None = None) -> None:
        """`y` is (rows, outputs), as `check_values` returns it."""
        super().__init__()
        self.n_outputs = y.shape[1]
        self._values = GrowingArray.of(y[:0].copy())
        self._mass, self._sums = 0.0, np.zeros(self.n_outputs)
        self.append(y, masses)
        if not self._mass:
            raise InputError("Every row has a weight of zero, so none can be a neighbour.")

    @property
    def values(self) -> Floats:
        return self._values.values

    @property
    def mean(self) -> Floats:
        return self._sums / self._mass

    def append(self, y: Floats, masses: Floats | None) -> None:
        masses = self._append_masses(masses, len(y))
        self._values = self._values.extended(y)
        self._mass += masses.sum()
        self._sums = self._sums + (masses[:, None] * y).sum(axis=0)

    def sums(self, lists: Lists, rule: Rule, sizes: Ints) -> Floats:
        sample = take_sample(lists, self.values, self.masses)
        return weighted_sums(sample, rule.weights, rule.include_ties, sizes)

    def losses(self, rows: Ints, lists: Lists, rule: Rule, sizes: Ints, threads: int) -> Array:
        errors = means(self.sums(lists, rule, sizes), self.mean) - self.values[rows, None]
        return np.asarray(np.square(errors).mean(axis=2))
