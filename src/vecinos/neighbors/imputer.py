"""Filling missing values from the nearest rows that have them."""

from dataclasses import KW_ONLY
from numbers import Integral, Real
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_count, check_flag
from vecinos.encoding.columns import ColumnEncoder, fit_column_encoder, read_columns
from vecinos.encoding.containers import Table, column_names, is_frame
from vecinos.encoding.filling import ColumnFill, filled_array, filled_frame
from vecinos.metrics.external import CallableMetric
from vecinos.metrics.fitting import Distance, declared
from vecinos.metrics.mixed import Gower, NanEuclidean
from vecinos.metrics.registry import METRICS
from vecinos.metrics.validation import per_column
from vecinos.neighbors.averaging import means_by_k, weighted_mean
from vecinos.neighbors.donors import find_donors
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules.election import Election, Voting, check_voting, class_statistics
from vecinos.neighbors.rules.weights import Weights
from vecinos.neighbors.validation import check_dense
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.search.corpus import Corpus
from vecinos.search.index import Neighbors
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require

_FLAGS = ["0", "1"]  # as categories, so that a flag's code is its value


@parameters
class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Estimator, kind="imputer"):
    """Fill each missing cell from its donors: the k nearest training rows that have its column.

    A drop-in for scikit-learn's class of the same name. A number gets the donors' mean, a category
    their vote, and a date the training date nearest to their mean. A frame comes back as a frame
    with its own dtypes, unless one cannot hold what is filled in. A column of integers gets rounded
    means, if it held integers at `fit` too. A cell with no donor at a finite distance gets its
    column's mean, or its commonest category.

    Parameters
    ----------
    missing_values : number or str, default=nan
        A value that stands for a missing one. NaN, None and nulls always do.
    n_neighbors : int, default=5
    weights : str, sequence or callable, default="uniform"
        As in `KNeighborsClassifier`.
    metric : {"nan_euclidean", "gower", "heom", "hvdm"} or callable, default="nan_euclidean"
        "gower" takes the place of "nan_euclidean" where X has categories other than flags. A
        callable gets two rows, with categories as codes and NaN for what is missing.
    copy : bool, default=True
        With False, a writable array of floats is filled in place.
    add_indicator : bool, default=False
        Append a column of 0 and 1 for each column that had missing cells at `fit`.
    keep_empty_features : bool, default=False
        Whether a column that had no value at `fit` becomes zeros, rather than being dropped.
    categorical_features, feature_weights, n_jobs, verbose
        As in `NearestNeighbors`.

    Attributes
    ----------
    indicator_ : MissingIndicator or None
    n_features_in_, feature_names_in_, effective_metric_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from vecinos import KNNImputer
    >>> KNNImputer(n_neighbors=2).fit_transform([[1, "ant"], [2, None], [None, "bee"], [8, "bee"]])
    array([[1, 'ant'],
           [2, 'ant'],
           [4.5, 'bee'],
           [8, 'bee']], dtype=object)
    """

    _: KW_ONLY
    missing_values: Any = np.nan
    n_neighbors: int = 5
    weights: Weights = "uniform"
    metric: Any = "nan_euclidean"
    copy: bool = True
    add_indicator: bool = False
    keep_empty_features: bool = False
    categorical_features: Any = None
    feature_weights: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    def _voting(self) -> Voting:
        k = check_count("n_neighbors", self.n_neighbors)
        voting = check_voting(self.weights, include_ties=False, tie_break="mean_distance")
        voting.check_ranks(k, k)
        return voting

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Hold the rows of X as donors. Only `metric="hvdm"` reads the labels `y`."""
        self._voting()
        thread_count(self.n_jobs)
        for name in "copy", "add_indicator", "keep_empty_features":
            check_flag(name, getattr(self, name))
        if np.ndim(marker := self.missing_values):
            raise InputError(f"missing_values must be a single value, not {marker!r}.")
        table = check_dense(self, X, reset=True)
        ranks = declared(self.metric) in (Gower, NanEuclidean)
        learnt, _, ranked = fit_column_encoder(table, self.categorical_features, marker, ranks)
        categories = [_FLAGS if known and {*known} <= {*_FLAGS} else known for known in learnt]
        encoder = ColumnEncoder(categories, marker, ranked)
        cells = encoder.encode(table)
        self._originals: list[Array | None] = []
        self._integers: list[int] = []  # the columns whose means are rounded
        for at, column in enumerate(read_columns(table, marker)):
            is_number = categories[at] is None and _holds_numbers(column.values)
            firsts = None if is_number else np.unique(cells[column.present, at], True)[1]
            self._originals.append(None if is_number else column.values[firsts])
            if is_number and _holds_integers(column.values):
                self._integers.append(at)
            if not len(column.values):
                categories[at] = []  # so that anything may come in it later
        corpus = Corpus.private(cells, y, self._distance(encoder, table), "auto")
        self._hold(encoder, corpus, self.add_indicator)
        return self

    def _hold(self, encoder: ColumnEncoder, corpus: Corpus, add_indicator: bool) -> None:
        self._encoder, self._corpus = encoder, corpus
        self.effective_metric_ = getattr(corpus.metric, "function", corpus.metric.name)
        self._n_donors = np.count_nonzero(~np.isnan(corpus.table), axis=0)
        self.indicator_ = None
        if add_indicator:
            self.indicator_ = MissingIndicator(error_on_new=False).fit(corpus.table)
            self.indicator_.set_params(missing_values=encoder.marker)

    def _distance(self, encoder: ColumnEncoder, table: Table) -> Distance:
        """The distance between rows that the encoder has turned into numbers."""
        metric, kind, weights = self.metric, declared(self.metric), self.feature_weights
        if callable(metric):
            metric = CallableMetric(metric, {}, is_sparse=False, allows_nan=True)
        elif not kind.takes_missing:
            names = ", ".join(sorted(name for name, each in METRICS.items() if each.takes_missing))
            raise InputError(f"metric must be a callable or one of {names}; not {metric!r}.")
        if kind is NanEuclidean and any(known and known != _FLAGS for known in encoder.categories):
            metric, kind = Gower.name, Gower
        if weights is not None:
            weights = per_column("feature_weights", weights, table)
        categorical = encoder.categorical if kind.takes_categories else None
        return Distance(metric, categorical_features=categorical, feature_weights=weights)

    @atomic
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fill the rows of X from one another."""
        return self.fit(X, y).transform(X)

    @snapshot
    def transform(self, X: Any) -> Any:
        """X with no cell missing: a frame for a frame, and otherwise an array."""
        check_is_fitted(self)
        table, voting = check_dense(self, X, reset=False), self._voting()
        cells = self._encoder.encode(table)
        missing, filled = np.isnan(cells), cells.copy()
        wanted = missing & (self._n_donors > 0)
        k, threads = self.n_neighbors, thread_count(self.n_jobs)
        asked = self._encoder.without_unranked(cells)
        for rows, at, donors in find_donors(self._corpus, asked, wanted, k, threads, self.verbose):
            filled[rows, at] = self._decide(at, donors, voting)
        columns: dict[int, ColumnFill | Floats] = {
            at: self._fill(at, np.flatnonzero(wanted[:, at]), filled)
            if self._n_donors[at]
            else np.zeros(len(cells))
            for at in self._kept().tolist()
        }
        flags = missing[:, [] if self.indicator_ is None else self.indicator_.features_]
        if is_frame(table):
            names = self.get_feature_names_out()
            if len({*names}) < len(names):
                raise InputError("X has a column with the name of an indicator. Rename or drop it.")
            added = dict(zip(names[len(columns) :], flags.T * 1.0, strict=True))
            frame = nw.from_native(filled_frame(table, columns, added), eager_only=True)
            if not hasattr(self, "feature_names_in_") and (added or column_names(table)):
                frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
            return frame.to_native()
        if table.dtype.kind in "fiub":
            dtype = table.dtype if table.dtype.kind == "f" else np.float64
            table = table.astype(dtype, copy=self.copy or not table.flags.writeable)
        else:
            table = cells if all(own is None for own in self._originals) else table.astype(object)
        return filled_array(table, columns, flags)

    def _kept(self) -> Ints:
        return np.flatnonzero((self._n_donors > 0) | self.keep_empty_features)

    def _decide(self, at: int, donors: Neighbors, voting: Voting) -> Array:
        """The mean of each list of donors in a column, or the code that it elects."""
        column = self._corpus.table[:, at]
        found, known = Neighborhoods(*donors, column[donors.rows, None]), column[~np.isnan(column)]
        if self._encoder.categories[at] is None:
            mean = weighted_mean(known[:, None], np.ones(len(known)))
            return means_by_k(found, voting, mean, np.array([found.k]))[0].ravel()
        sizes = np.bincount(known.astype(np.int64))
        statistics = class_statistics(sizes, sizes.astype(np.float64), np.ones(len(sizes)))
        return Election(found, voting, statistics).winners

    def _fill(self, at: int, rows: Ints, filled: Floats) -> ColumnFill:
        """Numbers as they are, and otherwise the training values whose encodings are nearest."""
        if (originals := self._originals[at]) is None:
            return ColumnFill(rows, filled[rows, at], at in self._integers)
        levels = np.unique(self._corpus.table[:, at])[: len(originals)]  # NaN comes last
        nearest = np.searchsorted((levels[:-1] + levels[1:]) / 2, filled[rows, at])
        return ColumnFill(rows, originals[nearest])

    @snapshot
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that are kept, and then of the indicators."""
        names = super().get_feature_names_out(input_features)
        flags = [] if self.indicator_ is None else self.indicator_.get_feature_names_out(names)
        return np.array([*names[self._kept()], *flags], object)

    def _write_state(self) -> Record:
        return self._corpus.write() | {
            "categories": self._encoder.categories,
            "marker": self._encoder.marker,
            "ranked": self._encoder.ranked,
            "originals": self._originals,
            "integers": self._integers,
            "indicator": self.indicator_ is not None,
        }

    def _read_state(self, record: Record) -> None:
        corpus, categories = Corpus.read(record, "auto"), record["categories"]
        self._originals = record["originals"]
        require(corpus.table.shape[1] == self.n_features_in_, "the table has the wrong width")
        for cells, known, own in zip(corpus.table.T, categories, self._originals, strict=True):
            levels = np.unique(cells[~np.isnan(cells)])
            are_codes = known is None or np.isin(levels, range(len(known))).all()
            require(are_codes, "a row has no such category")
            require(own is None or np.shape(own) == levels.shape, "a value has no original")
        whole = np.flatnonzero(~(corpus.table % 1 > 0).any(axis=0)).tolist()
        self._integers = list(record.get("integers", whole))
        ranked = tuple(at for at in range(len(categories)) if at in record.get("ranked", ()))
        self._hold(ColumnEncoder(categories, record["marker"], ranked), corpus, record["indicator"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _holds_numbers(values: Array) -> bool:
    """Whether a column that is not categorical holds plain numbers, not dates or decimals."""
    if values.dtype.kind == "O":
        return all(isinstance(cell, Real) for cell in values.tolist())
    return values.dtype.kind not in "mM"


def _holds_integers(values: Array) -> bool:
    if values.dtype.kind == "O":
        return all(isinstance(cell, Integral) for cell in values.tolist())
    return values.dtype.kind in "iu"
