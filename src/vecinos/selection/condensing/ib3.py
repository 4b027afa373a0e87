"""IB3: one pass that keeps its mistakes while their record is good."""

import math
from dataclasses import KW_ONLY
from numbers import Real
from typing import NamedTuple

import numpy as np

from vecinos.encoding.arguments import check_random_state
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.parameters import parameters
from vecinos.runtime.tiers import tiered
from vecinos.selection.condensing.store_search import (
    StoredNeighbors,
    earlier_candidates,
    search_store,
)
from vecinos.selection.condensing.stream import StreamSelector
from vecinos.selection.training import TrainingSet
from vecinos.storage import fields
from vecinos.storage.fields import Record, require

_LISTED = 16  # stored rows, among which an acceptable one nearly always is
_PAIRS_AT_ONCE = 1 << 13
_NOBODY = -1


@parameters
class IB3(StreamSelector, kind="ib3"):
    """IB2 that trusts only rows with a good record, and so resists noise (Aha et al., 1991).

    Each stored row counts how often it would have classified later rows correctly. It is
    *acceptable* when the confidence interval of that accuracy lies above the interval of its
    class's frequency, and is dropped when it lies below. A new row is stored if the nearest
    acceptable row gets it wrong. The result is the acceptable rows. Each row is compared about
    once with the rows stored before it. While none is acceptable, a random one stands in.
    `partial_fit` takes the rows in chunks.

    Parameters
    ----------
    z_accept, z_drop : float, default=0.9 and 0.7
        The half-widths of the intervals for accepting and for dropping, in standard errors.

    Examples
    --------
    >>> from vecinos import IB3
    >>> X, y = [[x % 7 + 10 * (x % 2)] for x in range(100)], [0, 1] * 50
    >>> len(IB3(random_state=0).fit(X, y).sample_indices_)
    10
    """

    _: KW_ONLY
    z_accept: float = 0.9
    z_drop: float = 0.7

    def _absorb(self, training: TrainingSet, n_stored: int) -> tuple[Bools, Bools]:
        for name, z in (("z_accept", self.z_accept), ("z_drop", self.z_drop)):
            if not (isinstance(z, Real) and 0 <= float(z) < math.inf):
                raise InputError(f"{name} must be a number, 0 or more, not {z!r}.")
        n_seen = int(self._class_counts.sum())
        if not n_seen:
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            self._records = np.zeros((2, 0), np.int64)
        # Each row of the stream has its own draw, so chunks change nothing.
        draws = np.zeros(len(training))
        random = np.random.Generator(np.random.PCG64(self._seed).advance(n_seen))
        random.random(out=draws[n_stored:])
        records = np.zeros((2, len(training)), np.int64)
        records[:, :n_stored] = self._records

        store = _Store(
            labels=training.labels,
            protected=training.protected,
            draws=draws,
            stored=training.everyone < n_stored,
            judges=np.full(len(training), _NOBODY),
            successes=records[0],
            trials=records[1],
            class_counts=self._class_counts.copy(),
            n_seen=np.array([n_seen]),
            z_accept=float(self.z_accept),
            z_drop=float(self.z_drop),
        )
        _one_pass(training, store, n_stored)
        acceptable = store.stored.copy()
        _clear_unacceptable(store, acceptable)
        self._records = records[:, store.stored]
        rows, columns = training.everyone, {"successes": store.successes, "trials": store.trials}
        before = rows < n_stored
        training.record("ib3", before, store.stored, rows, judges=store.judges, columns=columns)
        training.record("ib3", store.stored, acceptable, rows[:0], columns=columns)
        return store.stored, acceptable

    def _write_state(self) -> Record:
        record, (successes, trials) = super()._write_state(), self._records
        record["stream"] |= {"seed": self._seed, "successes": successes, "trials": trials}
        return record

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        stream, each_row = record["stream"], self._stored_labels.shape
        successes = fields.positions(stream, "successes", shape=each_row)
        trials = fields.positions(stream, "trials", shape=each_row)
        require((successes <= trials).all(), "a row has more successes than trials")
        self._seed, self._records = fields.count(stream, "seed"), np.array([successes, trials])


class _Store(NamedTuple):
    labels: Ints
    protected: Bools
    draws: Floats  # picks a stored row, should none be acceptable on this row's turn
    stored: Bools
    judges: Ints  # the stored row that classified each row
    successes: Ints
    trials: Ints
    class_counts: Ints
    n_seen: Ints  # one number
    z_accept: float
    z_drop: float


def _one_pass(training: TrainingSet, store: _Store, first_row: int) -> None:
    for block, candidates in search_store(training, store.stored, first_row, _LISTED):
        row = block.start
        while row < block.stop:
            row += _take_rows(store, row, candidates.of(slice(row - block.start, None)), False)
            if row < block.stop:
                row += _take_rows(store, row, _all_stored(training, store, row, block.stop), True)


def _all_stored(training: TrainingSet, store: _Store, start: int, stop: int) -> StoredNeighbors:
    """Complete lists, in row order, for a few rows from `start` on."""
    earlier = np.flatnonzero(store.stored[:start])
    rows = np.arange(start, min(stop, start + 1 + _PAIRS_AT_ONCE // (len(earlier) + 1)))
    others = np.concatenate([earlier, rows])
    radii = np.full(len(rows), np.inf)
    return StoredNeighbors(training.pairwise(rows, others), np.tile(others, (len(rows), 1)), radii)


@tiered(1.5, lambda store, first_row, candidates, _: 2e-6 * candidates.rows.size)
def _take_rows(store: _Store, first_row: int, candidates: StoredNeighbors, complete: bool) -> int:
    """Take rows in turn until a list proves too short, and return how many were taken."""
    for i in range(len(candidates.rows)):
        row, (distances, others) = first_row + i, earlier_candidates(candidates, i)
        _count(store, row, 1)
        nearest = _nearest_acceptable(store, distances, others)
        if not complete and (nearest == _NOBODY or distances[nearest] >= candidates.radii[i]):
            _count(store, row, -1)
            return i
        if nearest == _NOBODY:
            nearest = _random_stored(store, others, store.draws[row])
        store.judges[row] = judge = _NOBODY if nearest == _NOBODY else others[nearest]
        is_right = judge != _NOBODY and store.labels[judge] == store.labels[row]
        for at, other in enumerate(others):
            if store.stored[other] and distances[at] <= distances[nearest]:
                _record_trial(store, other, store.labels[row])
        store.stored[row] = store.protected[row] or not is_right
    return len(candidates.rows)


@inline
def _count(store: _Store, row: int, change: int) -> None:
    store.class_counts[store.labels[row]] += change
    store.n_seen[0] += change


@inline
def _nearest_acceptable(store: _Store, distances: Floats, others: Ints) -> int:
    best = _NOBODY
    for at, other in enumerate(others):
        may_judge = store.stored[other] and (best == _NOBODY or distances[at] < distances[best])
        if may_judge and _is_acceptable(store, other):
            best = at
    return best


@inline
def _random_stored(store: _Store, others: Ints, draw: float) -> int:
    count = 0
    for other in others:
        count += store.stored[other]
    to_pass = int(draw * count)
    for at, other in enumerate(others):
        to_pass -= store.stored[other]
        if to_pass < 0:
            return at
    return _NOBODY


@inline
def _record_trial(store: _Store, row: int, label: int) -> None:
    """Give a stored row a trial, and drop it if its record is now poor."""
    store.trials[row] += 1
    store.successes[row] += store.labels[row] == label
    _, at_best = _interval(store.successes[row], store.trials[row], store.z_drop)
    frequency, _ = _interval(store.class_counts[store.labels[row]], store.n_seen[0], store.z_drop)
    store.stored[row] = store.protected[row] or at_best >= frequency


@inline
def _is_acceptable(store: _Store, row: int) -> bool:
    at_worst, _ = _interval(store.successes[row], store.trials[row], store.z_accept)
    _, frequency = _interval(store.class_counts[store.labels[row]], store.n_seen[0], store.z_accept)
    return bool(store.protected[row] or at_worst > frequency)


@subroutine
def _interval(successes: int, trials: int, z: float) -> tuple[float, float]:
    """The score interval of a proportion."""
    if trials == 0:
        return 0.0, 1.0
    n = float(trials)  # uncompiled, Python's numbers are quicker than NumPy's
    p = float(successes) / n
    middle = p + z * z / (2 * n)
    half = z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return (middle - half) / scale, (middle + half) / scale


@tiered(0.4, lambda store, chosen: 2e-6 * len(chosen))
def _clear_unacceptable(store: _Store, chosen: Bools) -> None:
    for row in range(len(chosen)):
        chosen[row] = chosen[row] and _is_acceptable(store, row)
