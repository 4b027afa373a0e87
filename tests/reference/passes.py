"""The selection rules as a student works them: pass by pass, noting who decided each row.

Each rule takes a full matrix `D` of distances and class numbers `y`. It yields a pair for each
pass: the rows then kept, and a dictionary from each row judged, in turn, to what was noted of it.
"""

from collections import Counter

import numpy as np

from tests.reference import editing
from tests.reference.condensing import interval
from tests.reference.editing import classify, elect, neighbours


def nearest_kept(D, y, row, kept):
    """As a list. Of equally near rows, an enemy comes first."""
    finite = [other for other in kept if D[row, other] < np.inf]
    return sorted(finite, key=lambda other: (D[row, other], y[other] == y[row], other))[:1]


def is_right(D, y, row, voters):
    return elect(D, y, row, voters) == y[row]


def editing_pass(D, y, rows, k, voters_of):
    kept = [row for row in rows if classify(D, y, row, voters_of(row), k) == y[row]]
    return kept, {row: {"neighbors": neighbours(D, row, voters_of(row), k)} for row in rows}


def wilson(D, y, k=3, rows=None):
    rows = range(len(y)) if rows is None else rows
    yield editing_pass(D, y, rows, k, lambda _: rows)


def repeated(D, y, k=3):
    rows, kept = None, list(range(len(y)))
    while kept != rows:
        kept, notes = next(wilson(D, y, k, rows := kept))
        yield kept, notes


def all_knn(D, y, k=3):
    kept = range(len(y))
    for size in range(1, k + 1):
        right, notes = next(wilson(D, y, size))
        yield (kept := [row for row in kept if row in right]), notes


def relabel(D, y, k=5, min_votes=3):
    labels, (_, notes) = editing.relabel(D, y, k, min_votes), next(wilson(D, y, k - 1))
    yield [*labels], {row: notes[row] | {"label": labels.get(row, y[row])} for row in notes}


def reject(D, y, k=5, min_votes=4, mark=None):
    labels, (_, notes) = editing.reject(D, y, k, min_votes, mark), next(wilson(D, y, k))
    yield [*labels], {row: notes[row] | {"label": labels.get(row, y[row])} for row in notes}


def holdout(D, y, random, k=3, rows=None):
    rows = range(len(y)) if rows is None else rows
    block = dict(zip(rows, random.permutation(len(rows)) % 3, strict=True))

    def next_block(row):
        return [other for other in rows if block[other] == (block[row] + 1) % 3]

    kept, notes = editing_pass(D, y, rows, k, next_block)
    yield kept, {row: notes[row] | {"block": block[row]} for row in rows}


def multiedit(D, y, random):
    rows, quiet = list(range(len(y))), 0
    while quiet < 5 and len(rows) >= 15:
        kept, notes = next(holdout(D, y, random, 1, rows))
        rows, quiet = kept, quiet + 1 if kept == rows else 0
        yield kept, notes


def growing_pass(D, y, rows, kept, k=1):
    kept, notes = [*kept], {}
    for row in [row for row in rows if row not in kept]:
        voters = nearest_kept(D, y, row, kept) if k == 1 else neighbours(D, row, kept, k)
        notes[row] = {"neighbors": voters}
        if not is_right(D, y, row, voters):
            kept.append(row)
    return sorted(kept), notes


def ib2(D, y, k=1):
    yield growing_pass(D, y, range(len(y)), [], k)


def hart(D, y, rows):
    before, kept = None, []
    while kept != before:
        kept, notes = growing_pass(D, y, rows, before := kept)
        yield kept, notes


def fcnn(D, y, rows, seeds):
    before, kept = None, sorted(seeds)
    yield kept, {}
    while kept != before:
        before, cells = kept, {}
        notes = {r: {"neighbors": nearest_kept(D, y, r, kept)} for r in rows if r not in kept}
        for row, noted in notes.items():
            if not is_right(D, y, row, noted["neighbors"]):
                owner = (neighbours(D, row, kept, 1) or [None])[0]
                cells.setdefault(owner, []).append((D[row, kept].min(), row))
        yield (kept := sorted(kept + [min(cell)[1] for cell in cells.values()])), notes


def removing_pass(D, y, rows, kept, order, voters_of, associates_of, stays):
    notes = {}
    for member in order:
        rest = [row for row in kept if row != member]
        associates = [row for row in rows if member in associates_of(row, kept)]
        now, then = (
            {row for row in associates if is_right(D, y, row, voters_of(row, these))}
            for these in (kept, rest)
        )
        notes[member] = {
            "neighbors": voters_of(member, rest),
            "associates": associates,
            "needed_by": sorted(now - then),
            "misleads": sorted(then - now),
        }
        kept = kept if stays(now, then) else rest
    return kept, notes


def reduced(D, y, rows, start="hart", k=1):
    def voters_of(row, kept):
        if k > 1:
            return neighbours(D, row, kept, k)
        return nearest_kept(D, y, row, [z for z in kept if z != row or start == "hart"])

    before, kept = None, [*rows]
    if start == "hart":
        yield from (passes := [*hart(D, y, rows)])
        kept = passes[-1][0]
    while kept != before:
        before = kept
        kept, notes = removing_pass(D, y, rows, kept, kept, voters_of, voters_of, set.difference)
        yield kept, notes


def drop3(D, y, k=3):
    kept, notes = next(wilson(D, y, k))
    yield kept, notes
    to_enemy = {p: min((D[p, z] for z in kept if y[z] != y[p]), default=np.inf) for p in kept}
    kept, notes = removing_pass(
        D,
        y,
        range(len(y)),
        kept,
        sorted(kept, key=lambda p: -to_enemy[p]),
        lambda row, among: neighbours(D, row, among, k),
        lambda row, among: neighbours(D, row, among, k + 1),
        lambda now, then: len(now) > len(then),
    )
    yield kept, {row: notes[row] | {"enemy_distance": to_enemy[row]} for row in notes}


def selective(D, y, rows, kept):
    """Several sets may be the smallest, so the one to explain is given."""
    to_enemy = {r: min((D[r, z] for z in rows if y[z] != y[r]), default=np.inf) for r in rows}
    servers = {row: [z for z in kept if D[row, z] < to_enemy[row]] for row in rows}
    notes = {
        row: {
            "neighbors": nearest_kept(D, y, row, servers[row]),
            "needed_by": [other for other in rows if servers[other] == [row]],
            "enemy_distance": to_enemy[row],
        }
        for row in rows
    }
    yield kept, notes


def ib3(D, y, draws, z_accept=0.9, z_drop=0.7):
    stored, seen, notes = [], Counter(), {}

    def bounds(row, z):
        """Of the row's accuracy, and of its class's frequency."""
        own = interval(notes[row]["successes"], notes[row]["trials"], z)
        return own, interval(seen[y[row]], seen.total(), z)

    def is_acceptable(row):
        (at_worst, _), (_, frequency) = bounds(row, z_accept)
        return at_worst > frequency

    for row in range(len(y)):
        seen[y[row]] += 1
        earlier = [*stored]
        acceptable = sorted(filter(is_acceptable, earlier), key=lambda other: D[row, other])
        judges = acceptable[:1] or earlier[int(draws[row] * len(earlier)) :][:1]
        notes[row] = {"neighbors": judges, "successes": 0, "trials": 0}
        if not judges or y[judges[0]] != y[row]:
            stored.append(row)
        for other in earlier:
            if D[row, other] <= D[row, judges[0]]:
                notes[other]["successes"] += int(y[other] == y[row])
                notes[other]["trials"] += 1
                (_, at_best), (frequency, _) = bounds(other, z_drop)
                if at_best < frequency:
                    stored.remove(other)
    yield stored, notes
    yield [*filter(is_acceptable, stored)], {}
