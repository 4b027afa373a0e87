"""The column-by-column distances, a cell at a time. Rows are lists, with None if missing."""

import math
import statistics


def _present(train, column):
    return [row[column] for row in train if row[column] is not None]


def _over_range(a, b, values):
    if isinstance(a, str | bool):
        return float(a != b)
    return abs(a - b) / (max(values) - min(values)) if max(values) > min(values) else 0.0


def gower(a, b, train, y, weights):
    shared = [j for j in range(len(a)) if a[j] is not None and b[j] is not None and weights[j]]
    if not shared:
        return math.inf
    total = sum(weights[j] * _over_range(a[j], b[j], _present(train, j)) for j in shared)
    return total / sum(weights[j] for j in shared)


def _root_of_squares(a, b, weights, term):
    terms = [1.0 if a[j] is None or b[j] is None else term(j) for j in range(len(a))]
    return math.sqrt(sum(weight * t * t for weight, t in zip(weights, terms, strict=True)))


def heom(a, b, train, y, weights):
    return _root_of_squares(a, b, weights, lambda j: _over_range(a[j], b[j], _present(train, j)))


def hvdm(a, b, train, y, weights):
    def class_shares(j, value):
        labels = [label for row, label in zip(train, y, strict=True) if row[j] == value]
        return [labels.count(label) / max(1, len(labels)) for label in sorted(set(y))]

    def term(j):
        if isinstance(a[j], str | bool):
            return math.dist(class_shares(j, a[j]), class_shares(j, b[j]))
        deviation = statistics.pstdev(_present(train, j))
        return abs(a[j] - b[j]) / (4 * deviation) if deviation else 0.0

    return _root_of_squares(a, b, weights, term)
