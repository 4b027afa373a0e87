"""What the training rows are to predict: class labels or numeric values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container
from copy import copy
from typing import Any, Self

import numpy as np

from vecinos.encoding.arguments import check_sample_weight
from vecinos.neighbors.averaging import means_by_k, weighted_mean
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules.election import ClassStatistics, Voting, class_statistics
from vecinos.neighbors.rules.winners_by_k import winners_by_k
from vecinos.neighbors.tie_groups import ByClass, ByMean, Grouping
from vecinos.neighbors.validation import (
    check_labels,
    check_same_kind,
    check_values,
    in_one_dtype,
    without_classes,
)
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.search.growing_array import GrowingArray
from vecinos.search.index import Neighbors
from vecinos.storage import fields
from vecinos.storage.fields import Record, require


class Targets(ABC):
    """One or more outputs for each row, and its sample weight.

    Appending replaces attributes and alters none of their values, so a shallow copy is unaffected.
    """

    def __init__(self, n_outputs: int, dtype: type) -> None:
        self.n_outputs, self.total_weight = n_outputs, 0.0
        self._values = GrowingArray.of(np.empty((0, n_outputs), dtype))
        self._weights: GrowingArray | None = None

    @property
    def values(self) -> Array:
        """(rows, outputs)."""
        return self._values.values

    @property
    def sample_weights(self) -> Floats | None:
        """None while all are 1."""
        return None if self._weights is None else self._weights.values

    def root_k(self, n_rows: float) -> int:
        """What `n_neighbors="sqrt"` means for so many rows."""
        return max(1, round(math.sqrt(n_rows)))

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.sample_weights is None else self.sample_weights[rows]

    def costs(self, rows: Ints) -> Floats:
        """What an error on these rows costs. A row of cost 0 is never a neighbour."""
        return self.weights_of(rows)

    def gather(self, found: Neighbors) -> Neighborhoods:
        """Look up some neighbours' targets and sample weights. An empty slot gets any."""
        weights = self.sample_weights
        weights = None if weights is None else weights.take(found.rows, mode="clip")
        return Neighborhoods(*found, self.values.take(found.rows, axis=0, mode="clip"), weights)

    def _check_outputs(self, y: Array) -> Array:
        if y.shape[1] != self.n_outputs:
            raise InputError(f"y has {y.shape[1]} columns, but it had {self.n_outputs} before.")
        return y

    def _extend(self, values: Array, weights: Floats | None) -> Floats:
        """Append rows, and return their weights."""
        if weights is not None and self._weights is None:
            self._weights = GrowingArray.of(np.ones(len(self.values)))
        weights = np.ones(len(values)) if weights is None else weights
        with np.errstate(over="ignore"):
            self.total_weight += float(weights.sum())
        if self.total_weight == np.inf:
            raise InputError(Argument("sample_weight"), " adds up beyond float64. Rescale it.")
        if self.total_weight == 0:
            raise InputError("Every row has a weight of zero, so none can be a neighbour.")
        self._values = self._values.extended(values)
        self._weights = None if self._weights is None else self._weights.extended(weights)
        return weights

    @abstractmethod
    def check_added(self, y: Any, n_rows: int) -> Array:
        """A user's targets for more rows, as `append` takes them."""

    @abstractmethod
    def append(self, y: Array, weights: Floats | None) -> None: ...

    @abstractmethod
    def take(self, rows: Ints) -> "Targets": ...

    @abstractmethod
    def write(self) -> Record: ...

    @abstractmethod
    def grouping(self) -> tuple[Grouping, Array]:
        """How tied rows are summed, and the targets (rows, any) that it takes."""

    @abstractmethod
    def losses(self, rows: Ints, found: Neighborhoods, voting: Voting, sizes: Ints) -> Array:
        """The loss (sizes, rows) of predicting some training rows from their neighbours."""

    def as_errors(self, mean_losses: Floats) -> Floats:
        """Mean losses in the user's units."""
        return mean_losses


class Labels(Targets):
    """Class labels. Their `values` are codes: positions in each output's sorted classes."""

    def __init__(
        self,
        y: Array,
        weights: Floats | None = None,
        class_weight: Any = None,
        sizes: Array | None = None,
    ) -> None:
        """`y` is as `check_labels` returns it. A row may stand for `sizes` rows held elsewhere."""
        super().__init__(y.shape[1], np.int64)
        self.class_weight, self.classes = class_weight, [y[:0, 0]] * self.n_outputs
        self._totals = [np.empty((2, 0))] * self.n_outputs  # of rows and of sample weights
        self.append(y, weights, sizes)

    def write(self) -> Record:
        outputs = [
            {"classes": classes, "labels": fields.narrowed(codes)}
            for classes, codes in zip(self.classes, self.values.T, strict=True)
        ]
        return {"outputs": outputs}

    @classmethod
    def read(
        cls, record: Record, n_rows: int, weights: Floats | None = None, class_weight: Any = None
    ) -> Self:
        classes = list(map(fields.classes, record["outputs"]))
        columns = [
            known[fields.positions(output, "labels", len(known), (n_rows,))]
            for known, output in zip(classes, record["outputs"], strict=True)
        ]
        labels = cls(np.column_stack(columns), weights, class_weight)
        labels._declare(classes[0])
        return labels

    @property
    def codes(self) -> Ints:
        """Of the first output."""
        return self.values[:, 0]

    def take(self, rows: Ints, forgotten: Container[Any] = ()) -> "Labels":
        """The labels of some rows. A class goes with its last row, but one that had none stays.

        The `forgotten` classes, whose rows are not among these, go too, and so do their weights.
        """
        columns = [
            known[codes] for known, codes in zip(self.classes, self.values[rows].T, strict=True)
        ]
        weights = None if self.sample_weights is None else self.sample_weights[rows]
        class_weight = without_classes(self.class_weight, forgotten)
        labels = Labels(np.column_stack(columns), weights, class_weight)
        declared = np.delete(self.classes[0], self.codes)
        labels._declare(declared[[label not in forgotten for label in declared.tolist()]])
        return labels

    def check_added(self, y: Any, n_rows: int) -> Array:
        labels = self._check_outputs(check_labels(y, n_rows))
        check_same_kind(labels[:, 0], self.classes[0])
        return labels

    def with_classes(self, classes: Any) -> "Labels":
        """A copy, with any classes that a user lists ahead of their rows."""
        labels = copy(self)
        if classes is not None:
            if self.n_outputs > 1:
                raise InputError("classes can be declared only where y has a single column.")
            labels._declare(self.check_added(classes, np.size(classes))[:, 0])
        return labels

    def _declare(self, classes: Array) -> None:
        """Add classes to the first output ahead of their rows."""
        self._admit(0, classes)
        self.statistics = list(map(self._statistics, self.classes, self._totals))

    def append(self, y: Array, weights: Floats | None, sizes: Array | None = None) -> None:
        codes = [self._admit(output, column) for output, column in enumerate(y.T)]
        weights = self._extend(np.column_stack(codes), weights)
        added = weights > 0 if sizes is None else sizes, weights
        self._totals = [
            totals + np.array([np.bincount(column, each, totals.shape[1]) for each in added])
            for totals, column in zip(self._totals, codes, strict=True)
        ]
        self.statistics = list(map(self._statistics, self.classes, self._totals))

    def _admit(self, output: int, labels: Array) -> Ints:
        """Make room among the classes for any of these labels that is new, and give their codes."""
        known, labels = in_one_dtype(self.classes[output], labels)
        distinct = np.unique(labels)
        places = np.searchsorted(known, distinct)
        is_new = places == np.searchsorted(known, distinct, side="right")
        if len(places := places[is_new]):
            self.classes, self._totals = list(self.classes), list(self._totals)
            self.classes[output] = np.insert(known, places, distinct[is_new])
            self._totals[output] = np.insert(self._totals[output], places, 0, axis=1)
            if places[0] < len(known):
                codes = self.values.copy()
                codes[:, output] = np.searchsorted(self.classes[output], known)[codes[:, output]]
                self._values = GrowingArray.of(codes)
        return np.searchsorted(*in_one_dtype(self.classes[output], labels))

    def _statistics(self, classes: Array, totals: Floats) -> ClassStatistics:
        sizes = totals[0].astype(np.int64)
        if self.class_weight is None:
            weights = np.ones(len(sizes))
        elif self.class_weight == "balanced":
            weights = sizes.sum() / (np.count_nonzero(sizes) * np.maximum(sizes, 1))
        else:
            weights = np.array([self.class_weight.get(c, 1) for c in classes.tolist()], float)
        return class_statistics(sizes, totals[1], weights)

    def root_k(self, n_rows: float) -> int:
        return super().root_k(n_rows / np.count_nonzero(self.statistics[0].priors))

    def costs(self, rows: Ints) -> Floats:
        return self.weights_of(rows) * self.statistics[0].weights[self.codes[rows]]

    def grouping(self) -> tuple[Grouping, Array]:
        if self.n_outputs == 1:
            return ByClass(np.arange(len(self.classes[0]))[:, None]), self.values
        combinations, codes = np.unique(self.values, axis=0, return_inverse=True)
        return ByClass(combinations), codes.reshape(-1, 1)

    def losses(self, rows: Ints, found: Neighborhoods, voting: Voting, sizes: Ints) -> Array:
        wrong = [
            winners_by_k(found, voting, statistics, output, sizes) != self.values[rows, output]
            for output, statistics in enumerate(self.statistics)
        ]
        return np.asarray(wrong[0] if self.n_outputs == 1 else np.mean(wrong, axis=0))


class Values(Targets):
    """Numeric targets."""

    is_flat = False  # whether the user's y had one dimension

    def __init__(self, y: Floats, weights: Floats | None = None) -> None:
        """`y` is (rows, outputs), as `check_values` returns it."""
        super().__init__(y.shape[1], np.float64)
        self.mean, self._largest = np.zeros(self.n_outputs), 0.0
        self.append(y, weights)

    @classmethod
    def of(cls, y: Any, n_rows: int, sample_weight: Any = None) -> Self:
        """From a user's arguments."""
        targets = cls(check_values(y, n_rows), check_sample_weight(sample_weight, n_rows))
        targets.is_flat = np.asarray(y).ndim == 1
        return targets

    def shaped_as_y(self, by_output: Floats) -> Floats:
        return by_output[:, 0] if self.is_flat else by_output

    def write(self) -> Record:
        return {"targets": self.shaped_as_y(self.values)}

    @classmethod
    def read(cls, record: Record, n_rows: int, weights: Floats | None = None) -> Self:
        shape = (n_rows,) if np.ndim(record["targets"]) == 1 else (n_rows, None)
        values = fields.floats(record, "targets", shape)
        require(values.size, "there are no targets")
        return cls.of(values, n_rows, weights)

    def check_added(self, y: Any, n_rows: int) -> Array:
        return self._check_outputs(check_values(y, n_rows))

    def take(self, rows: Ints) -> "Values":
        return Values(self.values[rows], None if self._weights is None else self.weights_of(rows))

    def append(self, y: Floats, weights: Floats | None) -> None:
        earlier = self.total_weight
        weights = np.append(earlier, self._extend(y, weights))
        self.mean = weighted_mean(np.vstack([self.mean, y]), weights)
        self._largest = max(self._largest, float(np.abs(y[weights[1:] > 0]).max(initial=0)))

    def grouping(self) -> tuple[Grouping, Array]:
        return ByMean(self.total_weight), self.values

    def losses(self, rows: Ints, found: Neighborhoods, voting: Voting, sizes: Ints) -> Array:
        """Squared errors, in units of a power of two near the largest target."""
        predicted = means_by_k(found, voting, self.mean, sizes)[0]
        truth = self.values[rows, None].clip(-self._largest, self._largest)  # if it costs nothing
        exponent = -np.frexp(self._largest)[1]
        errors = np.ldexp(predicted, exponent) - np.ldexp(truth, exponent)
        return np.asarray(np.square(errors).mean(axis=2).T)

    def as_errors(self, mean_losses: Floats) -> Floats:
        return np.asarray(np.ldexp(mean_losses, 2 * np.frexp(self._largest)[1]))
