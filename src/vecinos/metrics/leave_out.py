"""Gower, HEOM and HVDM from a training row, as though its group had not been fitted.

Only the statistics depend on the training rows. So each query carries those that a new fit would
find, and all are measured in one search, with the bits of that fit.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Metric
from vecinos.metrics.column_terms import ColumnTerms
from vecinos.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from vecinos.metrics.mixed import ColumnwiseMetric

_MOST_TABLED_LEVELS = 1 << 12


class LeaveOutMetric(Metric):
    """Its `queries` are the training rows, each followed by its own spans and its group."""

    def __init__(
        self, fitted: "ColumnwiseMetric", rows: Floats, labels: Ints | None, groups: Ints | None
    ) -> None:
        self.name, self.fitted, terms = fitted.name, fitted, fitted.terms
        tags = np.arange(len(rows)) if groups is None else groups
        spans = np.tile(terms.spans, (len(rows), 1))
        for at in np.flatnonzero(~terms.compared & (terms.spans < np.inf)):
            present = ~np.isnan(rows[:, at])
            spans[:, at] = fitted.spans_without(rows[present, at], tags[present], len(rows))[tags]
        self._widest_spans = spans.max(axis=0)
        self.may_be_screened = len(terms.shares) <= _MOST_TABLED_LEVELS

        self._has_shares = labels is not None and len(terms.shares) > 0
        if labels is not None and self._has_shares:
            categories = self._categories(rows)
            members, columns = np.nonzero(categories < len(terms.shares))
            cells = categories[members, columns] * terms.shares.shape[1] + labels[members]
            entries = np.ones(len(cells)), (tags[members], cells)
            self._by_group = sparse.csr_array(entries, (len(rows), terms.shares.size))
            counts = np.bincount(cells, minlength=terms.shares.size).reshape(terms.shares.shape)
            self._counts = np.column_stack([counts.T, np.full(len(counts.T), np.nan)])
            self._drifts = _drifts(terms, tags[members], categories[members, columns], len(rows))
            # Copies of a row leave the same counts behind, and as equal queries share a search.
            tags = _first_copies(np.column_stack([rows, labels])) if groups is None else tags
        self.queries = np.column_stack([rows, spans, tags * self._has_shares])

    def prepare(self, X: Any) -> Floats:
        return self.fitted.prepare(X)

    def pairwise(self, queries: Floats, rows: Floats) -> Floats:
        values, spans, groups = np.hsplit(queries, [rows.shape[1], 2 * rows.shape[1]])
        terms = self.fitted.terms._replace(query_spans=spans.copy())
        if self._has_shares:
            categories = self._categories(np.vstack([values, rows]))
            used, positions = np.unique(categories, return_inverse=True)
            own, theirs = np.vsplit(positions.reshape(categories.shape), [len(values)])
            column_of = np.zeros(len(used), np.int64)
            column_of[theirs] = np.arange(theirs.shape[1])
            tables = self._value_differences(groups[:, 0].astype(np.int64), used, own, column_of)
            terms, rows = terms._replace(query_tables=tables), rows.copy()
            rows[:, terms.compared] = theirs
        return self.fitted.measure(terms, values, rows)

    def scales(self, sample: Floats) -> tuple[Floats, Floats]:
        """The fitted metric's, in units that overstate no query's terms."""
        return self._widest_spans, self.fitted.scales(sample)[1]

    def drift(self, queries: Floats) -> Floats | float:
        """By how much the fitted class shares may overstate each query's distances."""
        is_left_out = self._has_shares and queries.shape[1] == self.queries.shape[1]
        return self._drifts[queries[:, -1].astype(np.int64)] if is_left_out else 0.0

    def with_tables(self, queries: Floats) -> Floats:
        """As `pair_distance` takes them: with their spans, and their terms for every category."""
        if not self._has_shares:
            return np.array(queries[:, :-1], order="C")
        terms, groups = self.fitted.terms, queries[:, -1].astype(np.int64)
        sizes = np.diff(terms.first_share)[terms.compared]
        column_of = np.append(np.arange(len(sizes)).repeat(sizes), 0)
        own = self._categories(queries[:, : len(terms.spans)])
        tables = self._value_differences(groups, np.arange(len(column_of)), own, column_of)
        return np.ascontiguousarray(np.column_stack([queries[:, :-1], tables]))

    def _categories(self, rows: Floats) -> Ints:
        """Each category's row of the class shares. A missing value gets the row after the last."""
        terms = self.fitted.terms
        numbered = (rows + terms.first_share[:-1])[:, terms.compared]
        return np.asarray(np.fmin(numbered, len(terms.shares)), np.int64)

    def _value_differences(self, groups: Ints, used: Ints, own: Ints, column_of: Ints) -> Floats:
        """The terms (queries, used) between some categories and the query's `own` beside each."""
        distinct, group_of = np.unique(groups, return_inverse=True)
        left_out = self._by_group[distinct].tocoo()
        categories, labels = np.divmod(left_out.col, len(self._counts))
        positions = np.searchsorted(used, categories)
        is_used = used.take(positions, mode="clip") == categories
        # Only the categories of a group's own rows have other shares without it.
        cells = (left_out.row.astype(np.int64) * len(used) + positions)[is_used]
        changed, changed_of = np.unique(cells, return_inverse=True)
        counts = self._counts[:, used[changed % len(used)]]
        counts[labels[is_used], changed_of] -= left_out.data[is_used]

        table, shares = np.zeros((len(groups), len(used))), np.empty((len(distinct), len(used)))
        for usual, new in zip(_shares(self._counts[:, used]), _shares(counts), strict=True):
            shares[:] = usual
            shares.ravel()[changed] = new
            differences = shares[group_of[:, None], own].take(column_of, axis=1)
            differences -= shares.take(group_of, axis=0)
            table += np.square(differences, out=differences)
        return table


def _drifts(terms: ColumnTerms, groups: Ints, categories: Ints, n_groups: int) -> Floats:
    """Without m of a category's n rows, its shares move by at most √2·m / max(n − m, m)."""
    entries = np.ones(len(groups)), (groups, categories)
    moves = sparse.csr_array(entries, (n_groups, len(terms.shares)))
    moves.data /= np.maximum(np.bincount(categories)[moves.indices] - moves.data, moves.data)
    return np.asarray(
        2 * np.sqrt(moves.power(2) @ terms.weights.repeat(np.diff(terms.first_share)))
    )


def _shares(counts: Floats) -> Floats:
    """A category with no row left has no shares, like one that a fit has never seen."""
    return np.asarray(counts / np.maximum(counts.sum(axis=0), 1))


def _first_copies(rows: Floats) -> Ints:
    """For each row, the position of the first that is identical to it."""
    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[copy_of]
