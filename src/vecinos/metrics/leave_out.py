"""Gower, HEOM and HVDM from a training row, as though its group had not been fitted.

Only the statistics depend on the training rows. So each query carries those that a new fit would
find, and all are measured in one search, with the bits of that fit.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Metric
from vecinos.metrics.class_shares import SharesWithoutGroups
from vecinos.metrics.column_terms import ColumnTerms, joined
from vecinos.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from vecinos.metrics.mixed import ColumnwiseMetric

_MOST_TABLED_LEVELS = 1 << 15


class LeaveOutMetric(Metric):
    """Its `queries` are the training rows, each followed by its own spans and its group."""

    def __init__(
        self, fitted: "ColumnwiseMetric", rows: Floats, labels: Ints | None, groups: Ints | None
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
            categories = (rows + terms.first_share[:-1])[:, terms.compared]
            cells = np.nonzero(categories == categories)
            members, numbers = tags[cells[0]], categories[cells].astype(np.int64)
            self._drifts = _drifts(terms, members, numbers, len(rows))
            # Copies of a row leave the same counts behind, and as equal queries share a search.
            tags = _first_copies(np.column_stack([rows, labels])) if groups is None else tags
        self.queries = np.column_stack([rows, spans, tags * bool(self._shares)])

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


def _drifts(terms: ColumnTerms, groups: Ints, categories: Ints, n_groups: int) -> Floats:
    """Without m of a category's n rows, its shares move by at most √2·m / max(n − m, m)."""
    entries = np.ones(len(groups)), (groups, categories)
    moves = sparse.csr_array(entries, (n_groups, len(terms.shares)))
    moves.data /= np.maximum(np.bincount(categories)[moves.indices] - moves.data, moves.data)
    return np.asarray(
        2 * np.sqrt(moves.power(2) @ terms.weights.repeat(np.diff(terms.first_share)))
    )


def _first_copies(rows: Floats) -> Ints:
    """For each row, the position of the first that is identical to it."""
    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[copy_of]
