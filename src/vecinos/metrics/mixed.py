"""Distances that go column by column, and so can take categories and missing values.

Gower (1971) is the mean of the columns' terms. HEOM and HVDM (Wilson and Martinez, 1997) are the
root of their summed squares. Terms are added in column order.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vecinos.encoding.columns import ColumnEncoder, as_numbers, fit_column_encoder, label_codes
from vecinos.encoding.containers import Table
from vecinos.metrics.base import Metric, Options
from vecinos.metrics.binary import Divisor, fit_flags, is_boolean, restore_flags
from vecinos.metrics.class_shares import ClassShares, SharesWithoutGroups, fit_shares, share_drifts
from vecinos.metrics.column_terms import (
    NAN_EUCLIDEAN,
    ColumnTerms,
    add_terms,
    joined,
    nan_euclidean,
)
from vecinos.metrics.deviation import deviation, deviations_without
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Floats, Ints, writable
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import batches
from vecinos.storage import fields
from vecinos.storage.fields import Record, require

_FARTHEST = 1e75  # in spans: the square of this, with any weight, still fits in float64
_FEW_CLASSES = 8
_TERMS_AT_ONCE = 1 << 21
_MOST_TABLED_LEVELS = 1 << 15


class ColumnwiseMetric(Metric):
    """A distance between rows that a `ColumnEncoder` has turned into float64."""

    takes_categories = takes_missing = is_symmetric = True
    takes_ranks: ClassVar[bool] = False  # an ordered category counts as a number
    squares: ClassVar[bool] = False
    missing_term: ClassVar[float] = 0.0

    def __init__(self, encoder: ColumnEncoder, weights: Floats, spans: Floats, shares: Floats):
        self.encoder = encoder
        sizes = [len(known or ()) if self.needs_labels else 0 for known in encoder.categories]
        self.terms = ColumnTerms(
            weights=np.array(weights),
            compared=encoder.categorical | (not self.measures_numbers),
            spans=np.array(spans),
            shares=writable(shares, np.float64),
            first_share=np.cumsum([0, *sizes]),
            squares=self.squares,
            missing_term=self.missing_term,
        )

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        encoder = cls._fit_encoder(table, options)
        rows = encoder.encode(table)
        weights = np.ones(table.shape[1]) if options.weights is None else options.weights
        shares = fit_shares(encoder, rows, options.y) if cls.needs_labels else np.empty((0, 0))
        return cls(encoder, weights, cls._spans(rows), shares)

    @classmethod
    def _fit_encoder(cls, table: Table, options: Options) -> ColumnEncoder:
        return fit_column_encoder(table, options.categorical_features, ranks=cls.takes_ranks)

    @classmethod
    def _spans(cls, rows: Floats) -> Floats:
        return np.array([cls._span(column[~np.isnan(column)]) for column in rows.T])

    @staticmethod
    def _span(values: Floats) -> float:
        """What divides a difference in a column of these values: infinity, if they are alike."""
        return (float(np.ptp(values)) if len(values) else 0.0) or math.inf

    def spans_without(self, values: Floats, groups: Ints, n_groups: int) -> Floats:
        """The `_span` of a column that is not constant, without each group in turn."""
        spans = np.full(n_groups, self._span(values))
        for group in groups[[values.argmin(), values.argmax()]]:
            spans[group] = self._span(values[groups != group])
        return spans

    def scales(self, sample: Floats) -> tuple[Floats, Floats]:
        """A unit about as long as each column's spread, and what a difference of one counts for."""
        terms = self.terms
        return terms.spans, np.sqrt(terms.weights) if terms.squares else terms.weights

    def leaving_out(self, rows: Floats, y: Any, groups: Ints | None) -> tuple[Metric, Floats]:
        if not self.learnt:
            return self, rows
        labels = label_codes(y, len(rows)) if self.needs_labels else None
        metric = LeaveOutMetric(self, rows, labels, groups)
        return metric, metric.queries

    def prepare(self, X: Any) -> Floats:
        rows, terms = self.encoder.without_unranked(self.encoder.encode(X)), self.terms
        largest = np.fmax(np.fmax.reduce(rows, initial=0), -np.fmin.reduce(rows, initial=0))
        too_far = (largest / _FARTHEST > terms.spans) & ~terms.compared
        if too_far.any():
            raise InputError(
                f"Column {too_far.argmax()} has a value so far beyond those of the training rows "
                "that its distances would overflow float64."
            )
        return rows

    def pairwise(self, queries: Floats, rows: Floats) -> Floats:
        return self.measure(self.with_tables, queries, rows)

    def with_tables(self, queries: Floats, n_rows: int) -> Floats:
        """Queries that are about to meet so many rows each, `joined` if that saves time."""
        return queries

    @cached_property
    def class_shares(self) -> dict[int, ClassShares]:
        """By column, for those that have any."""
        by_column = np.split(self.terms.shares, self.terms.first_share[1:-1])
        return {at: ClassShares(shares) for at, shares in enumerate(by_column) if len(shares)}

    def measure(
        self, with_tables: Callable[[Floats, int], Floats], queries: Floats, rows: Floats
    ) -> Floats:
        totals, shared = np.zeros((2, len(queries), len(rows)))
        columns, scratch = np.array(rows.T, order="C"), np.empty((2, len(rows)))
        terms, width = self.terms, len(columns)
        for part in batches(len(queries), 1 + _TERMS_AT_ONCE // (1 + len(terms.shares))):
            asked = writable(with_tables(queries[part], len(rows)), np.float64)
            if asked.shape[1] > width:
                terms = terms._replace(query_spans=asked[:, width : 2 * width].copy())
            if asked.shape[1] > 2 * width:
                terms = terms._replace(query_tables=asked)
            add_terms(terms, asked, columns, scratch, totals[part], shared[part])
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._combine(totals, shared)

    @abstractmethod
    def _combine(self, totals: Floats, shared: Floats) -> Floats:
        """Distances from the weighted sums of terms, and the weights of the shared columns."""

    def mean(self, rows: Floats) -> Floats | None:
        if self.terms.compared.any() or self.encoder.ranked:
            return None
        counts = np.count_nonzero(~np.isnan(rows), axis=0, keepdims=True)
        return np.asarray(np.nansum(rows, axis=0, keepdims=True) / np.where(counts, counts, np.nan))

    def state(self) -> Record:
        return {
            "name": self.name,
            "categories": self.encoder.categories,
            "ranked": self.encoder.ranked,
            "weights": self.terms.weights,
            "spans": self.terms.spans,
            "class_shares": self.terms.shares,
        }

    @classmethod
    def restore(cls, state: Record) -> Metric:
        categories = [
            None if known is None else fields.texts({"categories": known}, "categories")
            for known in state["categories"]
        ]
        each, n_shares = (len(categories),), sum(len(known or ()) for known in categories)
        spans = np.array(fields.array(state, "spans", each, "f"), np.float64)
        weights = fields.floats(state, "weights", each)
        require((spans > 0).all() and (weights >= 0).all(), "a span or a weight is out of range")
        shares = fields.floats(state, "class_shares", (n_shares if cls.needs_labels else 0, None))
        ranked = tuple(state.get("ranked", ()))
        scales = [at for at, known in enumerate(categories) if known is not None and at in ranked]
        require(not (scales and cls.needs_labels), "hvdm has no ranks")
        return cls(ColumnEncoder(categories, None, tuple(scales)), weights, spans, shares)

    def restore_rows(self, table: Record) -> Floats:
        sizes = [np.inf if known is None else len(known) for known in self.encoder.categories]
        values = fields.array(table, "values", (None, len(sizes)), "f")
        require(not (np.isinf(values) | (values >= sizes)).any(), "a row has no such category")
        return np.array(values, np.float64, order="C")


class LeaveOutMetric(Metric):
    """Gower, HEOM or HVDM from a training row, as though its group had not been fitted.

    Only the statistics depend on the training rows. So each query carries those that a new fit
    would find, and all are measured in one search, with the bits of that fit. Its `queries` are the
    training rows, each followed by its own spans and its group.
    """

    def __init__(
        self, fitted: ColumnwiseMetric, rows: Floats, labels: Ints | None, groups: Ints | None
    ) -> None:
        self.name, self.fitted, terms = fitted.name, fitted, fitted.terms
        tags = np.arange(len(rows)) if groups is None else groups
        spans = np.tile(terms.spans, (len(rows), 1))
        for at in np.flatnonzero(~terms.compared & (terms.spans < np.inf)).tolist():
            present = ~np.isnan(rows[:, at])
            spans[:, at] = fitted.spans_without(rows[present, at], tags[present], len(rows))[tags]
        self._widest_spans = spans.max(axis=0)
        self.may_be_screened = len(terms.shares) <= _MOST_TABLED_LEVELS

        self._shares: dict[int, SharesWithoutGroups] = {}
        if labels is not None and fitted.class_shares:
            for at, shares in fitted.class_shares.items():
                self._shares[at] = SharesWithoutGroups(shares, rows[:, at], labels, tags, len(rows))
            self._drifts = share_drifts(terms, rows, tags)
            # Copies of a row leave the same counts behind, and as equal queries share a search.
            tags = _first_duplicates(np.column_stack([rows, labels])) if groups is None else tags
        last = tags if self._shares else np.zeros(len(rows))
        self.queries: Floats = np.column_stack([rows, spans, last])

    def prepare(self, X: Any) -> Floats:
        return self.fitted.prepare(X)

    def pairwise(self, queries: Floats, rows: Floats) -> Floats:
        return self.fitted.measure(self.with_tables, queries, rows)

    def scales(self, sample: Floats) -> tuple[Floats, Floats]:
        """The fitted metric's, in units that overstate no query's terms."""
        return self._widest_spans, self.fitted.scales(sample)[1]

    def drift(self, queries: Floats) -> Floats | float:
        """By how much the fitted class shares may overstate each query's distances."""
        is_left_out = self._shares and queries.shape[1] == self.queries.shape[1]
        return self._drifts[queries[:, -1].astype(np.int64)] if is_left_out else 0.0

    def with_tables(self, queries: Floats, n_rows: int) -> Floats:
        """Some of its `queries`, `joined` unless they already are."""
        if queries.shape[1] != self.queries.shape[1]:
            return queries
        (values, spans), groups = np.hsplit(queries[:, :-1], 2), queries[:, -1].astype(np.int64)
        tables = [each.terms_from(values[:, at], groups) for at, each in self._shares.items()]
        return joined(values, spans, tables)


class Gower(ColumnwiseMetric):
    name = "gower"
    learnt = scales_columns = takes_ranks = True

    def _combine(self, totals: Floats, shared: Floats) -> Floats:
        return np.where(shared > 0, totals / shared, np.inf)


class HEOM(ColumnwiseMetric):
    name = "heom"
    learnt = scales_columns = squares = True
    missing_term = 1.0

    def _combine(self, totals: Floats, shared: Floats) -> Floats:
        return np.sqrt(totals)


class HVDM(HEOM):
    name = "hvdm"
    needs_labels = True

    @staticmethod
    def _span(values: Floats) -> float:
        """Four standard deviations."""
        extent = HEOM._span(values)
        return extent if extent == math.inf else 4 * deviation(values) or extent

    def spans_without(self, values: Floats, groups: Ints, n_groups: int) -> Floats:
        spans = 4 * deviations_without(values, groups, n_groups)
        for group in np.flatnonzero(~(spans > 0)):  # only a few can hold most of the scatter
            spans[group] = self._span(values[groups != group])
        return spans

    def with_tables(self, queries: Floats, n_rows: int) -> Floats:
        """Among many classes, a term takes far longer to work out than to look up."""
        terms, n_classes = self.terms, self.terms.shares.shape[1]
        if queries.shape[1] > len(terms.spans) or n_classes <= _FEW_CLASSES:
            return queries
        if not 0 < sum(each.size for each in self.class_shares.values()) < n_rows * n_classes:
            return queries
        tables = [each.terms_from(queries[:, at]) for at, each in self.class_shares.items()]
        return joined(queries, np.broadcast_to(terms.spans, queries.shape), tables)


class Hamming(ColumnwiseMetric):
    name, params = "hamming", ("packed",)
    divisor = Divisor(1.0, 0.0, 0.0)
    takes_missing = measures_numbers = may_scale = False

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        counts_bits = options.params.get("packed") or is_boolean(table)
        flags = fit_flags(cls.name, cls.divisor, table, options) if counts_bits else None
        return flags or super().fit(table, options)

    @classmethod
    def restore(cls, state: Record) -> Metric:
        return restore_flags(cls.divisor, state) if "packed" in state else super().restore(state)

    @classmethod
    def _spans(cls, rows: Floats) -> Floats:
        return np.ones(rows.shape[1])

    def prepare(self, X: Any) -> Floats:
        rows = self.encoder.encode(X, keep_integers_apart=True)
        if np.isnan(rows).any():
            raise InputError(
                "Input X contains NaN or other missing values. Fill them, or use metric='gower', "
                "which is the Hamming distance over the categories present in both rows."
            )
        return rows

    def _combine(self, totals: Floats, shared: Floats) -> Floats:
        return totals / shared


class NanEuclidean(ColumnwiseMetric):
    name = "nan_euclidean"
    takes_categories, squares = False, True

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        if options.weights is not None:  # which may take distances out of range
            Euclidean.fit(np.nan_to_num(as_numbers(table)), options)
        return super().fit(table, options)

    def prepare(self, X: Any) -> Floats:
        rows = super().prepare(X)
        if self.terms.weights.max() > 1:
            Euclidean(rows.shape[1], weights=self.terms.weights).prepare(np.nan_to_num(rows))
        return rows

    @classmethod
    def _fit_encoder(cls, table: Table, options: Options) -> ColumnEncoder:
        return ColumnEncoder([None] * table.shape[1])

    @classmethod
    def _spans(cls, rows: Floats) -> Floats:
        """One power of two, which keeps the squares in range and rounds nothing."""
        largest = float(np.fmax.reduce(np.abs(rows), axis=None, initial=0))
        unit = 1.0 if 1e-50 < largest < 1e50 else 2.0 ** math.frexp(largest)[1]
        return np.full(rows.shape[1], unit)

    def scales(self, sample: Floats) -> tuple[Floats, Floats]:
        units = np.zeros(sample.shape[1])
        for at, cells in enumerate(sample.T):
            if len(values := cells[~np.isnan(cells)]):
                units[at] = 2 * np.ptp(np.quantile(values, [0.1, 0.9])) or np.ptp(values)
        return units, np.sqrt(self.terms.weights) * units

    def pairwise(self, queries: Floats, rows: Floats) -> Floats:
        seconds = rows.shape[1] * (3e-5 + 6e-9 * len(queries) * len(rows))
        if self.terms.spans[0] == 1 and NAN_EUCLIDEAN.is_reached(seconds):
            return nan_euclidean(self.terms.weights, queries, rows)
        return super().pairwise(queries, rows)

    def _combine(self, totals: Floats, shared: Floats) -> Floats:
        scaled_up = totals * (self.terms.weights.cumsum()[-1] / shared)
        return np.where(shared > 0, np.sqrt(scaled_up) * self.terms.spans[0], np.inf)


def _first_duplicates(rows: Floats) -> Ints:
    """For each row, the position of the first that is identical to it."""
    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[copy_of]
