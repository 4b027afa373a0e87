"""The rows being clustered, as the k-means driver sees them wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.cluster.blocks import Block, Layout
from vecinos.cluster.dense import DenseLayout
from vecinos.cluster.sparse import SparseLayout
from vecinos.cluster.sums import NO_CLUSTER, Moves, Sums, zero_sums
from vecinos.encoding.containers import cells, stack_rows
from vecinos.runtime.arrays import Array, Floats, Ints, chunks, writable
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import allowing_threads, checkpoint, map_chunks, map_items

TOO_LARGE = "X's values or weights are too large: the error overflows float64."

_CELLS_WORTH_A_THREAD = 1 << 18
_TOO_NARROW_TO_SHARE = 32  # threads would contend for the cache lines of neighbouring sums
_BLOCKS_AT_ONCE = 256
_LEAST_ERROR = 1e-300
_TINY = 1e-130  # larger values that differ at all have a difference whose square is in range
_SHRINKAGE_THAT_LOSES_DIGITS = 2.0**-30


def zero_rows(rows: Any, threads: int) -> Array:
    def find(part: slice) -> Array:
        return np.ravel((rows[part] != 0).sum(axis=1) == 0)

    step = 1 << 16 if sparse.issparse(rows) else max(1, (1 << 20) // rows.shape[1])
    return np.concatenate(map_chunks(find, rows.shape[0], step, threads))


class FarthestRows(NamedTuple):
    """Rows far from their centres, the farthest first."""

    squared_distances: Floats
    positions: Ints


class Points(ABC):
    """Weighted rows, each with the label that the last call of `assign` gave it."""

    n_rows: int
    n_columns: int
    spherical: bool  # rows count by their direction alone, and centres have unit length
    weight: float  # of all the rows
    zero_weight = 0.0  # under cosine, what the zero rows weighed; they have none here

    def inertia(self, error: float) -> float:
        """A sum of squared distances in the user's metric. A zero row is at cosine distance 1."""
        return float(error / 2 + self.zero_weight if self.spherical else error)

    @abstractmethod
    def label(self, centers: Floats) -> None:
        """`assign` without the sums."""

    @abstractmethod
    def final_labels(self) -> Any:
        """Under cosine a zero row is equally far from every centre, so it takes the first."""

    @abstractmethod
    def assign(self, centers: Floats) -> tuple[Sums, int]:
        """Label each row with its nearest centre. Returns the sums, and how many labels changed.

        The sums are only valid until the next call.
        """

    @abstractmethod
    def sums_with(self, positions: Ints, labels: Ints) -> Sums:
        """The sums if some rows had other labels. They are only valid until the next `assign`."""

    @abstractmethod
    def errors(self) -> Floats:
        """Each cluster's weighted sum of squared distances."""

    @abstractmethod
    def farthest_rows(self, count: int) -> FarthestRows:
        """Up to `count` rows of positive weight that are farthest from their centres, not at 0."""

    @abstractmethod
    def draw(self, per_error: float, per_weight: Floats, seed: int) -> "LocalPoints":
        """A sample, reweighted to stand for the whole.

        A row's chance is its weight × (`per_error` × its squared distance + `per_weight[label]`).
        """


class LocalPoints(Points):
    """Rows on this machine. They are cut into the same blocks for any number of threads.

    `share` is the part that they are of all the rows in this process; spare memory goes by it.
    """

    def __init__(
        self,
        rows: Any,
        weights: Floats | None,
        spherical: bool,
        n_clusters: int,
        threads: int,
        share: float = 1.0,
    ) -> None:
        self.rows, self.spherical, self.threads = rows, spherical, threads
        self.n_rows, self.n_columns = rows.shape
        self.weight = self.n_rows if weights is None else float(weights.sum())
        self.labels = np.full(self.n_rows, NO_CLUSTER, np.int32)
        self._n_clusters = n_clusters
        self._layout: Layout = (
            SparseLayout(rows, spherical)
            if sparse.issparse(rows)
            else DenseLayout(rows, spherical, n_clusters, share)
        )
        step = self._layout.rows_per_block
        ones = np.ones(min(step, self.n_rows))
        self.blocks: list[Block] = []
        for part in chunks(self.n_rows, step):
            own = ones[: part.stop - part.start] if weights is None else weights[part]
            self.blocks.append(self._layout.block(part, own, self.labels[part]))
        self._centers = np.empty((0, self.n_columns))
        self._ready: Any = None
        self._clear_sums()

    def _clear_sums(self) -> None:
        self._sums = zero_sums(len(self._centers), self.n_columns)
        self._peaks: Floats = np.zeros(len(self._centers))  # of each cluster's sums so far
        self._summed: Array = np.full_like(self.labels, NO_CLUSTER)  # the labels they reflect

    def label(self, centers: Floats) -> None:
        if np.array_equal(centers, self._centers):
            return
        previous = self._centers if len(centers) == len(self._centers) else None
        centers = self._checked(centers)
        with allowing_threads(self.threads):
            self._centers, self._ready = centers, self._layout.prepare(centers, previous)
        if previous is None:
            for block in self.blocks:
                block.forget()
            self._clear_sums()
        map_items(lambda block: block.assign(self._ready), self.blocks, self.threads)

    def final_labels(self) -> Array:
        if not self.spherical:
            return self.labels.copy()
        return np.where(zero_rows(self.rows, self.threads), np.int32(0), self.labels)

    def _checked(self, centers: Floats) -> Floats:
        if np.ndim(centers) != 2 or len(centers[0]) != self.n_columns:
            raise InputError(
                f"The centres have shape {np.shape(centers)}, but X has {self.n_columns} columns."
            )
        return writable(centers, np.float64)

    def assign(self, centers: Floats) -> tuple[Sums, int]:
        self.label(centers)
        n_moved = self._update_sums()
        return self._sums, n_moved

    def sums_with(self, positions: Ints, labels: Ints) -> Sums:
        own, self.labels[positions] = self.labels[positions], labels
        self._update_sums()
        self.labels[positions] = own
        return self._sums

    def _update_sums(self) -> int:
        changed = self.labels != self._summed
        n_moved, step = int(np.count_nonzero(changed)), self._layout.rows_per_block
        worth = max(1, n_moved * (self.n_columns - _TOO_NARROW_TO_SHARE) // _CELLS_WORTH_A_THREAD)
        shares = 1 << (min(self.threads, worth).bit_length() - 1)

        def move(share: int) -> None:
            for start, block in zip(range(0, self.n_rows, step), self.blocks, strict=True):
                checkpoint()
                moved = changed[start : start + step].nonzero()[0]
                if len(moved):
                    labels = self._summed[start:], block.labels
                    block.move(self._sums, Moves(moved, block.weights, *labels, share, shares))

        map_items(move, range(shares), shares)
        self._summed[:] = self.labels

        # Even doubled precision loses what was added beside a vast outlier that has now left.
        totals = self._sums.high[:, :-1]
        sizes = np.maximum(totals.max(axis=1), -totals.min(axis=1))
        self._peaks = np.maximum(self._peaks, sizes)
        if (sizes < self._peaks * _SHRINKAGE_THAT_LOSES_DIGITS).any():
            self._clear_sums()
            self._update_sums()
        return n_moved

    def squared_distances(self) -> Floats:
        """From each row to its centre."""
        return np.concatenate(map_items(self._own_distances, self.blocks, self.threads))

    def all_distances(self, centers: Floats) -> Floats:
        """From each row to each of these centres."""
        ready = self._layout.prepare(self._checked(centers), None)
        out, step = np.empty((self.n_rows, len(centers))), self._layout.rows_per_block

        def fill(part: slice) -> None:
            out[part] = self.blocks[part.start // step].all_distances(ready)

        map_chunks(fill, self.n_rows, step, self.threads)
        return out

    def metric_distances(self, centers: Floats) -> Floats:
        """`all_distances` in the user's metric. A zero row is at cosine distance 1."""
        distances = self.all_distances(centers)
        if self.spherical:
            distances **= 2
            distances /= 2
            distances[self.weights() == 0] = 1
        return distances

    def errors(self) -> Floats:
        errors = self._by_cluster(self._own_distances)
        if not np.isfinite(errors.sum()):
            raise InputError(TOO_LARGE)
        if errors.sum() < _LEAST_ERROR and not self._fits_exactly():
            raise InputError("X's values or weights are too small: the error underflows float64.")
        return errors

    def _fits_exactly(self) -> bool:
        """Whether each row of positive weight is at its centre, though squares may underflow."""
        counted, centers = self.weights() > 0, self._centers
        tiny = ((centers != 0) & (abs(centers) < _TINY)).any(axis=0) & (not self.spherical)
        return not self.squared_distances()[counted].any() and all(
            (cells(self.rows[:, [column]]).ravel() == centers[self.labels, column])[counted].all()
            for column in np.flatnonzero(tiny)
        )

    def utilities(self) -> Floats:
        """By how much the error would rise without each centre, the others staying put."""

        def rise(block: Block) -> Floats:
            second = block.squared_distances(self._ready, block.runners_up(self._ready))
            return second - self._own_distances(block)

        return self._by_cluster(rise)

    def farthest_rows(self, count: int) -> FarthestRows:
        distances = self.squared_distances()
        distances[self.weights() == 0] = 0
        threshold = np.partition(distances, -min(count, self.n_rows))[-min(count, self.n_rows)]
        worst = np.flatnonzero((distances >= threshold) & (distances > 0))
        worst = worst[np.argsort(-distances[worst], kind="stable")[:count]]
        return FarthestRows(distances[worst], worst)

    def draw(self, per_error: float, per_weight: Floats, seed: int) -> "LocalPoints":
        return self.like(*self.drawn_rows(per_error, per_weight, seed))

    def like(self, rows: Any, weights: Floats) -> "LocalPoints":
        """Other rows for the same job."""
        return LocalPoints(rows, weights, self.spherical, self._n_clusters, self.threads)

    def drawn_rows(self, per_error: float, per_weight: Floats, seed: int) -> tuple[Any, Floats]:
        """The rows and weights of `draw`."""

        def draw_from(number: int) -> tuple[Any, Floats]:
            block = self.blocks[number]
            rate = per_error * self._own_distances(block) + per_weight[block.labels]
            chance = np.minimum(block.weights * rate, 1.0)
            luck = np.random.default_rng([seed, number]).random(len(chance))
            drawn = np.flatnonzero(luck < chance)
            return block.take(drawn), block.weights[drawn] / chance[drawn]

        samples = map_items(draw_from, range(len(self.blocks)), self.threads)
        rows, weights = zip(*samples, strict=True)
        return stack_rows(rows), np.concatenate(weights)

    def weights(self) -> Floats:
        return np.concatenate([block.weights for block in self.blocks])

    def take(self, positions: Ints) -> Floats:
        """Some rows as dense float64, fit to be centres."""
        owners, places = np.divmod(positions, self._layout.rows_per_block)
        out = np.empty((len(positions), self.n_columns))
        for owner in np.unique(owners):
            out[owners == owner] = cells(self.blocks[owner].take(places[owners == owner]))
        return out

    def _own_distances(self, block: Block) -> Floats:
        return block.squared_distances(self._ready, block.labels)

    def _by_cluster(self, measure: Callable[[Block], Floats]) -> Floats:
        n_clusters = len(self._centers)

        def total(block: Block) -> Floats:
            totals: Array = np.bincount(block.labels, block.weights * measure(block), n_clusters)
            return totals

        sums = np.zeros(n_clusters)
        for some in chunks(len(self.blocks), _BLOCKS_AT_ONCE):
            sums += np.sum(map_items(total, self.blocks[some], self.threads), axis=0)
        return sums
