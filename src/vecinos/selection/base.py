"""What every selector shares as an estimator."""

import inspect
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import KW_ONLY, replace
from typing import Any, NamedTuple, Self

import numpy as np

from vecinos.encoding.arguments import check_count, check_flag, check_random_state
from vecinos.encoding.containers import Table
from vecinos.neighbors.tuning.labeled_metric import LabeledMetricEstimator
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.recording import is_recording
from vecinos.runtime.threads import thread_count
from vecinos.selection.resampling import kept_labels, kept_rows
from vecinos.selection.training import Pass, TrainingSet
from vecinos.storage import fields
from vecinos.storage.estimator import atomic
from vecinos.storage.fields import Record, require

METHODS: dict[str, type["Selector"]] = {}


def _with_shared_sections(own: str, shared: str) -> str:
    """A docstring whose Parameters and Attributes end with those of its base class."""
    (summary, *parts), (_, *more) = (
        re.split(r"\n\n(\w+\n-+)(?=\n)", inspect.cleandoc(doc)) for doc in (own, shared)
    )
    sections = dict.fromkeys(more[::2], "")
    for heading, text in zip((parts + more)[::2], (parts + more)[1::2], strict=True):
        sections[heading] = sections.get(heading, "") + text
    return "\n\n".join([summary, *map("".join, sections.items())])


class Selection(NamedTuple):
    """Kept rows, in any order, and the labels that they leave with."""

    rows: Ints
    labels: Ints

    @classmethod
    def of(cls, training: TrainingSet, rows: Ints) -> "Selection":
        return cls(rows, training.labels[rows])


@parameters
class Selector(LabeledMetricEstimator, ABC):
    """An estimator that chooses some of its training rows.

    A method is a subclass with its parameters as fields, and `_select`. Its `kind` names it in
    model files and on the command line. Its docstring gains the sections below. It has no
    `transform`, so imbalanced-learn's `Pipeline` takes it for a sampler.

    Parameters
    ----------
    metric, p, metric_params, categorical_features, feature_weights
        The distance, as in `KNeighborsClassifier`. It is Euclidean by default.
    protect : list of classes, default=None
        Every row of these classes is kept, with its label.
    n_jobs : int, default=None
        Threads. None uses every core that the process may use.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    sample_indices_ : ndarray
        The positions of the kept rows, ascending.
    classes_ : ndarray
    metric_ : object
        The fitted distance, which other estimators accept as `metric`.
    feature_weights_ : ndarray or None
    n_features_in_, feature_names_in_
    """

    _: KW_ONLY
    protect: Any = None
    verbose: bool = False

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        if cls.__doc__ and not cls._kind:
            cls.__doc__ = _with_shared_sections(cls.__doc__, cls.__mro__[1].__doc__ or "")
        super().__init_subclass__(kind, **options)
        if kind:
            METHODS[kind] = cls

    @property
    def kind(self) -> str:
        """The method's short name, such as "wilson", or else the name of its class."""
        return self._kind or type(self).__name__

    @abstractmethod
    def _select(self, training: TrainingSet) -> Selection:
        """Check the method's own parameters, other than `n_neighbors`, and apply its rule."""

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Choose rows, and list them in `sample_indices_`.

        A warning names any class that loses all its rows. If no row would be left, the first of
        each class is kept.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        """
        table, labels = self._learn(X, y)
        self._check_protect()
        training = self._training_set(self.metric_.prepare(table), labels)
        if is_recording():
            training = replace(training, log=[], origins=training.everyone)
            self._recorded: Any = training
        self._record(self._select(training), training.first_rows())
        return self

    def _take_passes(self) -> tuple[TrainingSet, list[tuple[TrainingSet, Pass]]]:
        """The rows and the passes of a recorded fit, which the selector then lets go of."""
        training, self._recorded = self._recorded, None
        if not training.log or not training.log[-1][1].after.any():
            # There were too few rows for a pass, or no row was left and one of each class stays.
            before, labels = np.full(len(training), not training.log), training.labels.copy()
            labels[self.sample_indices_] = self._labels
            kept = training.mask(self.sample_indices_)
            training.record(self.kind, before, kept, training.everyone[:0], labels=labels)
        return training, training.log

    @atomic
    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Choose rows, and return them with their labels, in the containers that they came in.

        Of a precomputed matrix, the same columns are kept as rows.
        """
        kept, labels = self.fit(X, y).sample_indices_, self.kept_labels()
        return kept_rows(X, kept, self.metric_.is_pairwise), kept_labels(y, kept, labels)

    def _learn(self, X: Any, y: Any) -> tuple[Table, Ints]:
        """Learn the columns, the classes and the distance."""
        return self._fit_metric(X, y, check_count("n_neighbors", getattr(self, "n_neighbors", 1)))

    def _protected(self) -> list[Any]:
        if self.protect is None:
            return []
        is_listed = isinstance(self.protect, Collection) and not np.isscalar(self.protect)
        return list(self.protect) if is_listed else [self.protect]

    def _check_protect(self) -> None:
        if unknown := [label for label in self._protected() if label not in self.classes_.tolist()]:
            raise InputError(
                f"protect lists {unknown}, not among the classes {self.classes_.tolist()}."
            )

    def _protected_classes(self) -> Array:
        spared = self._protected()
        return np.array([label in spared for label in self.classes_.tolist()])

    def _training_set(self, rows: Any, labels: Ints) -> TrainingSet:
        protected = self._protected_classes()[labels]
        threads, verbose = thread_count(self.n_jobs), bool(self.verbose)
        n_classes = len(self.classes_)
        return TrainingSet(self.metric_, rows, labels, n_classes, protected, threads, verbose)

    def _leaving_out(self, training: TrainingSet) -> TrainingSet:
        """For judging each row by the others. A metric that came fitted is used as it is."""
        return training if self.metric_ is self.metric else training.leaving_out()

    def output_classes(self) -> Array:
        """The labels that a kept row can have: `classes_`, and any reject label."""
        return np.asarray(self.classes_)

    def kept_labels(self) -> Array:
        """The label of each of `sample_indices_`, after any relabelling."""
        return np.asarray(self.output_classes()[self._labels])

    def _record(self, selection: Selection, first_rows: Ints) -> None:
        name, all_classes = type(self).__name__, np.arange(len(self.classes_))
        if not len(selection.rows):
            warnings.warn(f"{name} would keep no row, so it keeps one of each class.", stacklevel=4)
            selection = Selection(first_rows, all_classes)
        if lost := self.classes_[~np.isin(all_classes, selection.labels)].tolist():
            warnings.warn(
                f"{name} keeps no row of {'class' if len(lost) == 1 else 'the classes'} "
                f"{', '.join(map(repr, lost))}. Use protect to keep a class whole.",
                stacklevel=4,
            )
        ascending = np.argsort(selection.rows, kind="stable")
        self.sample_indices_, self._labels = selection.rows[ascending], selection.labels[ascending]

    def _write_state(self) -> Record:
        return super()._write_state() | {
            "kept": self.sample_indices_,
            "conflicts": getattr(self, "conflicts_", None),
            "optimal": getattr(self, "optimal_", None),
            "labels": fields.narrowed(self._labels),
            "suspects": None,
            "stream": None,
        }

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        self.sample_indices_ = kept = fields.ascending(record, "kept")
        self._labels = fields.positions(record, "labels", len(self.classes_) + 1, kept.shape)
        if record["conflicts"] is not None:
            self.conflicts_ = fields.positions(record, "conflicts")
        if record["optimal"] is not None:
            self.optimal_ = bool(record["optimal"])

    def _check_loaded(self) -> None:
        require((self._labels < len(self.output_classes())).all(), "labels is out of range")

    def __sklearn_is_fitted__(self) -> bool:
        return "sample_indices_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@parameters
class SequentialSelector(Selector):
    """A selector whose result depends on the order of the rows.

    Parameters
    ----------
    shuffle : bool, default=False
        Take the rows in a random order instead of as given.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the shuffle, and any other draw.
    """

    _: KW_ONLY
    shuffle: bool = False
    random_state: Any = None

    def _in_order(self, rows: Ints) -> Ints:
        if not check_flag("shuffle", self.shuffle):
            return rows
        return np.asarray(check_random_state(self.random_state).permutation(rows))
