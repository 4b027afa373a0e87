"""The condensing rules, word for word, on a full matrix `D` of distances and class numbers `y`."""

import math
from collections import Counter
from itertools import combinations

import numpy as np

from tests.reference.editing import elect, neighbours, wilson


def are_right(D, y, rows, kept, leave_out=False):
    """Whether each row is strictly nearer to a kept friend than to any kept enemy."""
    rows, kept = np.array(rows, int), np.array(kept, int)
    distances = D[np.ix_(rows, kept)]
    if leave_out:
        distances = np.where(rows[:, None] == kept, np.inf, distances)
    friends = y[rows, None] == y[kept]
    to_friend = distances.min(axis=1, where=friends, initial=np.inf)
    return to_friend < distances.min(axis=1, where=~friends, initial=np.inf)


def conflicts(X, D, y, protect=()):
    aside = set()
    for row in range(len(y)):
        copies = np.flatnonzero(((X[row] == X) | (np.isnan(X) & np.isnan(X[row]))).all(axis=1))
        counts = Counter(y[copies])  # in order of appearance, and max takes the first of equals
        stays = max(counts, key=lambda label: (label in protect, counts[label]))
        if y[row] != stays and y[row] not in protect:
            aside.add(row)
    rest = [row for row in range(len(y)) if row not in aside]
    aside |= {row for row in rest if ((y[rest] != y[row]) & (D[row, rest] <= D[row, row])).any()}
    return sorted(aside)


def hart(D, y, rows, protect=()):
    kept, before = list(rows[:1]), None
    while len(kept) != before:
        before = len(kept)
        for row in rows:
            if row not in kept and (y[row] in protect or not are_right(D, y, [row], kept)[0]):
                kept.append(row)
    return sorted(kept)


def reduced(D, y, rows, start="hart", protect=()):
    leave_out = start == "all"
    kept, before = list(rows) if leave_out else hart(D, y, rows, protect), None
    while len(kept) != before:
        before = len(kept)
        for member in [row for row in kept if y[row] not in protect]:
            rest = [row for row in kept if row != member]
            now, then = (are_right(D, y, rows, these, leave_out) for these in (kept, rest))
            if not (now & ~then).any():
                kept = rest
    return kept


def reduced_by_vote(D, y, k, protect=()):
    """From all the rows, each judged by its k nearest kept rows other than itself."""

    def right_under(kept):
        return {x for x in range(len(y)) if elect(D, y, x, neighbours(D, x, kept, k)) == y[x]}

    kept, before = list(range(len(y))), None
    while len(kept) != before:
        before, right = len(kept), right_under(kept)
        for member in [row for row in kept if y[row] not in protect]:
            rest = [row for row in kept if row != member]
            if right - {member} <= (right_then := right_under(rest)):
                kept, right = rest, right_then
    return kept


def is_selective(D, y, rows, kept):
    """Whether each row has a kept friend nearer than any enemy at all."""
    return all(
        any(
            y[friend] == y[row]
            and D[row, friend] < min((D[row, z] for z in rows if y[z] != y[row]), default=np.inf)
            for friend in kept
        )
        for row in rows
    )


def smallest_selective_size(D, y, rows):
    rows, total = np.array(rows, int), 0
    for label in set(y[rows]):
        own, enemies = rows[y[rows] == label], rows[y[rows] != label]
        reach = D[np.ix_(own, enemies)].min(axis=1, initial=np.inf)
        serves = D[np.ix_(own, own)] < reach[:, None]
        subsets = (c for size in range(len(own)) for c in combinations(range(len(own)), size + 1))
        total += next(len(subset) for subset in subsets if serves[:, subset].any(axis=1).all())
    return total


def ib2(D, y, k=1, protect=()):
    kept = []
    for row in range(len(y)):
        if k == 1:
            right = are_right(D, y, [row], kept)[0]
        else:
            right = elect(D, y, row, neighbours(D, row, kept, k)) == y[row]
        if y[row] in protect or not right:
            kept.append(row)
    return kept


def interval(successes, trials, z):
    if trials == 0:
        return 0.0, 1.0
    p = successes / trials
    middle = p + z * z / (2 * trials)
    half = z * math.sqrt(p * (1 - p) / trials + z * z / (4 * trials * trials))
    return (middle - half) / (1 + z * z / trials), (middle + half) / (1 + z * z / trials)


def ib3(D, y, draws, z_accept=0.9, z_drop=0.7, protect=()):
    """`draws[row]`, uniform in [0, 1), picks the stored row to use when none is acceptable."""
    records, seen = {}, Counter()  # a record is [successes, trials]

    def is_acceptable(row):
        frequency = interval(seen[y[row]], seen.total(), z_accept)
        return y[row] in protect or interval(*records[row], z_accept)[0] > frequency[1]

    def is_poor(row):
        frequency = interval(seen[y[row]], seen.total(), z_drop)
        return y[row] not in protect and interval(*records[row], z_drop)[1] < frequency[0]

    for row in range(len(y)):
        seen[y[row]] += 1
        earlier, judge = list(records), None
        if earlier:
            by_distance = sorted(earlier, key=lambda other: D[row, other])
            judge = next(
                filter(is_acceptable, by_distance), earlier[int(draws[row] * len(earlier))]
            )
        if judge is None or y[judge] != y[row] or y[row] in protect:
            records[row] = [0, 0]
        for other in earlier:
            if D[row, other] <= D[row, judge]:
                records[other][0] += int(y[other] == y[row])
                records[other][1] += 1
                if is_poor(other):
                    del records[other]
    return [row for row in records if is_acceptable(row)]


def fcnn(D, y, rows, seeds, protect=()):
    kept = sorted({*seeds, *(row for row in rows if y[row] in protect)})
    while True:
        cells = {}
        for row, right in zip(rows, are_right(D, y, rows, kept), strict=True):
            if not right and row not in kept:
                owner = kept[D[row, kept].argmin()] if D[row, kept].min() < np.inf else None
                cells.setdefault(owner, []).append((D[row, kept].min(), row))
        if not cells:
            return kept
        kept = sorted(kept + [min(cell)[1] for cell in cells.values()])


def drop3(D, y, k=3, protect=()):
    kept = wilson(D, y, k, protect)
    to_enemy = {p: min((D[p, z] for z in kept if y[z] != y[p]), default=np.inf) for p in kept}
    lists = [neighbours(D, row, kept, k + 1) for row in range(len(y))]
    for member in sorted(kept, key=lambda p: -to_enemy[p]):
        associates = [row for row in range(len(y)) if member in lists[row]]
        with_it = sum(elect(D, y, row, lists[row][:k]) == y[row] for row in associates)
        without = sum(
            elect(D, y, row, [z for z in lists[row] if z != member]) == y[row] for row in associates
        )
        if without >= with_it and y[member] not in protect:
            kept.remove(member)
            for row in associates:
                lists[row] = neighbours(D, row, kept, k + 1)
    return kept
