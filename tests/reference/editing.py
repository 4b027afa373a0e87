"""The editing rules, word for word, on a full matrix `D` of distances and class numbers `y`."""

from collections import Counter

import numpy as np


def neighbours(D, row, among, k):
    """The k nearest of `among` by (distance, row), without the row itself or the infinitely far."""
    among = np.array(among, int)
    among = among[(among != row) & (D[row, among] < np.inf)]
    return among[np.lexsort((among, D[row, among]))[:k]].tolist()


def elect(D, y, row, voters):
    """Most votes, then the smallest mean distance, then the lowest class. None without voters."""
    counts = Counter(y[voter] for voter in voters)
    tied = sorted(label for label in counts if counts[label] == max(counts.values()))
    if len(tied) == 1:
        return tied[0]
    means = [np.mean([D[row, v] for v in voters if y[v] == label]) for label in tied]
    best = (
        label
        for label, mean in zip(tied, means, strict=True)
        if mean <= min(means) + 1e-12 * abs(min(means))
    )
    return next(best, None)


def classify(D, y, row, among, k):
    label = elect(D, y, row, neighbours(D, row, among, k))
    return np.bincount(y[list(among)]).argmax() if label is None else label


def wilson(D, y, k=3, protect=(), rows=None):
    rows = range(len(y)) if rows is None else rows
    return [row for row in rows if y[row] in protect or classify(D, y, row, rows, k) == y[row]]


def repeated(D, y, k=3, protect=()):
    rows = list(range(len(y)))
    while (kept := wilson(D, y, k, protect, rows)) != rows:
        rows = kept
    return rows


def all_knn(D, y, k=3, protect=()):
    return sorted(set.intersection(*(set(wilson(D, y, i + 1, protect)) for i in range(k))))


def relabel(D, y, k=5, min_votes=3, protect=()):
    """A dictionary from each kept row to its label."""
    kept = {}
    for row in range(len(y)):
        group = [row, *neighbours(D, row, range(len(y)), k - 1)]
        label, count = Counter(y[group]).most_common(1)[0]
        if y[row] in protect:
            kept[row] = y[row]
        elif count >= min_votes:
            kept[row] = label
    return kept


def reject(D, y, k=5, min_votes=4, mark=None, protect=()):
    """A dictionary from each kept row to its label."""
    kept = {}
    for row in range(len(y)):
        counts = Counter(y[neighbours(D, row, range(len(y)), k)])
        if y[row] in protect or counts[y[row]] >= min_votes:
            kept[row] = y[row]
        elif mark is not None and max(counts.values(), default=0) < min_votes:
            kept[row] = mark
    return kept


def holdout(D, y, random, k=3, n_blocks=3, protect=(), rows=None):
    rows = np.arange(len(y)) if rows is None else np.array(rows)
    blocks = random.permutation(len(rows)) % n_blocks
    return [
        row
        for row, block in zip(rows.tolist(), blocks, strict=True)
        if y[row] in protect
        or classify(D, y, row, rows[blocks == (block + 1) % n_blocks], k) == y[row]
    ]


def multiedit(D, y, random, n_blocks=3, patience=5, protect=()):
    rows, quiet = list(range(len(y))), 0
    while quiet < patience and len(rows) >= 5 * n_blocks:
        kept = holdout(D, y, random, 1, n_blocks, protect, rows)
        rows, quiet = kept, quiet + 1 if kept == rows else 0
    return rows
