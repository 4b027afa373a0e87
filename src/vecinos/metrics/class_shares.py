"""HVDM's class shares, and its terms from a query's category to every category of a column.

A term has the bits of a sum over all the classes in order, but skips those that both categories
lack.
"""

from typing import Any

import numpy as np
from scipy import sparse

from vecinos.encoding.columns import ColumnEncoder, label_codes
from vecinos.metrics.column_terms import ColumnTerms
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import batches
from vecinos.runtime.tiers import tiered

_SHARES_AT_ONCE = 1 << 18
_FEW_CATEGORIES = 128  # for so few, skipping a class costs more than adding its zeros


def fit_shares(encoder: ColumnEncoder, rows: Floats, y: Any) -> Floats:
    """For each category of each column in turn, the share of its rows that each class has."""
    if y is None:
        raise InputError("metric='hvdm' needs class labels: pass y, or use 'heom' or 'gower'.")
    classes = label_codes(y, len(rows))
    first_share = np.cumsum([0, *(len(known or ()) for known in encoder.categories)])
    counts = np.zeros((first_share[-1], classes.max() + 1))
    for column in np.flatnonzero(encoder.categorical):
        present = ~np.isnan(rows[:, column])
        categories = first_share[column] + rows[present, column].astype(np.int64)
        np.add.at(counts.ravel(), categories * counts.shape[1] + classes[present], 1.0)
    counts /= counts.sum(axis=1, keepdims=True)
    return counts


def share_drifts(terms: ColumnTerms, rows: Floats, groups: Ints) -> Floats:
    """For each group, by how much the fitted shares may overstate distances without it.

    Without m of a category's n rows, its shares move by at most √2·m / max(n − m, m).
    """
    cells = (rows + terms.first_share[:-1])[:, terms.compared]
    present = np.nonzero(cells == cells)
    categories = cells[present].astype(np.int64)
    entries = np.ones(len(categories)), (groups[present[0]], categories)
    moves = sparse.csr_array(entries, (len(rows), len(terms.shares)))
    moves.data /= np.maximum(np.bincount(categories)[moves.indices] - moves.data, moves.data)
    weights = terms.weights.repeat(np.diff(terms.first_share))
    return np.asarray(2 * np.sqrt(moves.power(2) @ weights))


class ClassShares:
    """One column's shares (categories, classes), and a list for each class of those above 0."""

    def __init__(self, shares: Floats) -> None:
        by_class = sparse.csc_array(shares)
        # Unsigned positions spare the kernel a test for negative ones.
        starts, categories = by_class.indptr.astype(np.uint64), by_class.indices.astype(np.uint32)
        self.shares, self.size = shares, by_class.nnz
        self._lists = starts, categories, by_class.data
        self.queries_at_once = 1 + _SHARES_AT_ONCE // shares.shape[1]

    def terms_from(self, codes: Floats) -> Floats:
        """The terms (codes, categories). An unseen or missing value has no shares."""
        distinct, which = np.unique(np.fmax(codes, -1).astype(np.int64), return_inverse=True)
        tables = [
            self.terms_from_shares(self.shares[distinct[part]] * (distinct[part, None] >= 0))
            for part in batches(len(distinct), self.queries_at_once)
        ]
        return np.concatenate(tables)[which]

    def terms_from_shares(self, own: Floats) -> Floats:
        """The terms (queries, categories), from the queries' own shares."""
        if len(self.shares) <= _FEW_CATEGORIES:
            table = np.zeros((len(self.shares), len(own)))
            _add_all_squares(self.shares, own, np.empty(len(own)), table)
            return table.T
        table = np.zeros((len(own), len(self.shares)))
        _add_squares(*self._lists, own, np.zeros(len(self.shares)), table)
        return table


class SharesWithoutGroups:
    """One column's terms from a training row, with the shares of a fit that lacks its group."""

    def __init__(
        self, fitted: ClassShares, codes: Floats, labels: Ints, groups: Ints, n_groups: int
    ) -> None:
        present = codes == codes
        categories = codes[present].astype(np.int64)
        self._fitted, self._sizes = fitted, np.bincount(categories)
        cells = categories * fitted.shares.shape[1] + labels[present]
        entries = np.ones(len(cells)), (groups[present], cells)
        self._by_group = sparse.csr_array(entries, (n_groups, fitted.shares.size))

    def terms_from(self, codes: Floats, groups: Ints) -> Floats:
        """The terms (codes, categories)."""
        table, present = np.zeros((len(codes), len(self._sizes))), np.flatnonzero(codes == codes)
        for part in batches(len(present), self._fitted.queries_at_once):
            some = present[part]
            table[some] = self._terms_from(codes[some].astype(np.int64), groups[some])
        return table

    def _terms_from(self, categories: Ints, groups: Ints) -> Floats:
        n_categories, n_classes = self._fitted.shares.shape
        distinct, group_of = np.unique(groups, return_inverse=True)
        left_out = self._by_group[distinct].tocoo()
        # Only the categories of a group's own rows have other shares without it.
        left_categories, labels = np.divmod(left_out.col, n_classes)
        keys = left_out.row.astype(np.int64) * n_categories + left_categories
        keys, key_of = np.unique(keys, return_inverse=True)
        owners, changed = np.divmod(keys, n_categories)
        shares = self._fitted.shares[changed]
        shares *= self._sizes[changed, None]
        np.rint(shares, out=shares)  # the counts
        shares[key_of, labels] -= left_out.data
        # A category with no row left has no shares, like one that a fit has never seen.
        shares /= np.maximum(self._sizes[changed] - np.bincount(key_of, left_out.data), 1)[:, None]

        own = np.searchsorted(keys, group_of * n_categories + categories)
        own, own_of = np.unique(own, return_inverse=True)
        table = self._fitted.terms_from_shares(shares[own])
        table[np.arange(len(own)), changed[own]] = 0.0
        if len(keys) > len(distinct):
            members = sparse.csr_array((np.ones(len(keys)), (owners, np.arange(len(keys)))))
            queries, others = members[owners[own]].nonzero()
            ours, terms = own[queries], np.zeros(len(queries))
            for by_key in shares.T:
                terms += np.square(by_key[ours] - by_key[others])
            table[queries, changed[others]] = terms
        return table[own_of]


def _add_all_squares_in_numpy(shares: Floats, own: Floats, _: Floats, table: Floats) -> None:
    for theirs, ours in zip(shares.T, own.T, strict=True):
        table += np.square(ours - theirs[:, None])


@tiered(0.3, lambda shares, *rest: _numpy_seconds(shares.T, *rest), _add_all_squares_in_numpy)
def _add_all_squares(shares: Floats, own: Floats, ours: Floats, table: Floats) -> None:
    """The table is (categories, queries), so that the inner loop vectorises. `ours` is scratch."""
    for label in range(own.shape[1]):
        for query in range(len(own)):
            ours[query] = own[query, label]
        for category in range(len(shares)):
            terms, theirs = table[category], shares[category, label]
            for query in range(len(own)):
                terms[query] += (ours[query] - theirs) * (ours[query] - theirs)


def _add_squares_in_numpy(
    starts: Ints, categories: Ints, shares: Floats, own: Floats, theirs: Floats, table: Floats
) -> None:
    for label, ours in enumerate(own.T):
        listed = slice(starts[label], starts[label + 1])
        theirs[categories[listed]] = shares[listed]
        table += np.square(ours[:, None] - theirs)
        theirs.fill(0.0)


def _numpy_seconds(by_class: Array, *others: Floats) -> float:
    return len(by_class) * (5e-6 + 3e-9 * others[-1].size)


@tiered(0.4, _numpy_seconds, _add_squares_in_numpy)
def _add_squares(
    starts: Ints, categories: Ints, shares: Floats, own: Floats, theirs: Floats, table: Floats
) -> None:
    """`theirs` is zeroed scratch, with a place for each category."""
    for query in range(len(own)):
        terms = table[query]
        for label in range(own.shape[1]):
            ours = own[query, label]
            if not ours:
                for at in range(starts[label], starts[label + 1]):
                    terms[categories[at]] += shares[at] * shares[at]
                continue
            for at in range(starts[label], starts[label + 1]):
                theirs[categories[at]] = shares[at]
            for category in range(len(terms)):
                difference = ours - theirs[category]
                terms[category] += difference * difference
                theirs[category] = 0.0
