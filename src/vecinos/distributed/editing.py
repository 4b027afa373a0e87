"""Wilson's editing over shards."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.distributed.chunks import aligned, as_rows, chunks_of, is_lazy
from vecinos.distributed.labels import coded, labeled_corpus
from vecinos.distributed.shards import Shard
from vecinos.distributed.tasks import compute, from_each, persist, stacked, task, task_threads
from vecinos.encoding.arguments import check_count
from vecinos.encoding.containers import take_rows
from vecinos.metrics.base import Rows
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.selection.base import Selection
from vecinos.selection.editing import wilson
from vecinos.selection.editing.doubt import N_NEAREST, Labeled, doubts_from, nearest_distances
from vecinos.selection.editing.predictions import (
    Predictions,
    predict_from,
    suspect_table,
    worst_first,
)
from vecinos.storage.estimator import atomic


class WilsonEditing(wilson.WilsonEditing):
    """`vecinos.WilsonEditing` on Dask arrays, keeping exactly the same rows.

    Every chunk is searched in every shard. The parameters are those of `vecinos.WilsonEditing`,
    except that `n_jobs` counts the threads within one task (None is 1). Metrics and feature
    weights that learn from the rows are refused.

    Attributes
    ----------
    sample_indices_ : Dask array
        The kept rows, ascending. A NumPy array if X was in memory.
    suspects_ : record array
        As on one machine. Reading it searches for the dropped rows again, and brings a record for
        each to the client.

    Examples
    --------
    >>> import dask.array as da
    >>> from vecinos.distributed import WilsonEditing
    >>> X = da.from_array([[0], [1], [2], [3], [4], [10], [11], [12]], chunks=3)
    >>> X_kept, y_kept = WilsonEditing().fit_resample(X, list("aabaabbb"))
    >>> X_kept.compute().ravel().tolist()
    [0, 1, 3, 4, 10, 11, 12]
    """

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Judge every row on the workers, and keep the outcomes there."""
        k = check_count("n_neighbors", self.n_neighbors)
        shards, classes = labeled_corpus(self, X, y)
        self.classes_, self.metric_, weights = classes.labels, shards.metric, self.feature_weights
        self.feature_weights_ = None if weights is None else np.array(weights, np.float64)
        self._check_protect()
        facts = {"sizes": classes.sizes.astype(np.int64), "protected": self._protected_classes()}
        shards.revise(coded, classes=classes.labels, can_vote=classes.sizes > 0)
        found = shards.nearest(shards.own_queries(self.n_jobs), min(k, len(shards)))
        searched = zip(shards.shards, found, shards.starts, strict=False)
        outcomes = persist([task(_edit, *inputs, **facts) for inputs in searched])

        remaining = np.unique(np.concatenate(from_each(outcomes, _Outcome.kept_classes)))
        # A row for each class that survives is enough for the plain estimator's warnings.
        self._record(Selection(classes.first_rows[remaining], remaining), classes.first_rows)
        if not len(remaining):
            outcomes = persist([task(_spare, part, rows=classes.first_rows) for part in outcomes])
        self._outcomes, self._sizes = outcomes, from_each(outcomes, _Outcome.n_kept)
        self._shards = shards.shards
        kept = stacked([task(_Outcome.kept_rows, part) for part in outcomes], self._sizes, np.int64)
        self.sample_indices_ = kept if is_lazy(X) else kept.compute()
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Choose rows, and return them with their labels: lazily, if X is a Dask array."""
        kept = self.fit(X, y).sample_indices_
        if not is_lazy(X):
            return take_rows(X, kept), take_rows(y, kept)
        X, y = aligned(as_rows(self, X, reset=False), y=y)
        return self._kept_part(X), self._kept_part(y)

    def _kept_part(self, array: Any) -> Any:
        pairs = zip(chunks_of(array), self._outcomes, strict=True)
        parts = [task(getitem, chunk, outcome.kept) for chunk, outcome in pairs]
        return stacked(parts, self._sizes, array.dtype, *array.shape[1:])

    @property
    def suspects_(self) -> Array:
        check_is_fitted(self)
        parts = from_each(self._outcomes, _Outcome.suspects)
        rows, own_labels, labels, shares = map(np.concatenate, zip(*parts, strict=True))
        # A released pickle has no rows to search.
        doubts = self._doubts() if hasattr(self, "_shards") else np.zeros(len(rows))
        order = worst_first(np.arange(len(rows)), own_labels, Predictions(labels, shares), doubts)
        return suspect_table(rows[order], self.classes_[labels[order]], shares[order])

    def _doubts(self) -> Floats:
        pairs, doubts = [*zip(self._shards, self._outcomes, strict=True)], []
        for home in pairs:
            suspects, distances = task(_dropped, *home), None
            for pair in pairs:
                distances = task(_search, *pair, suspects, distances, n_jobs=self.n_jobs)
            doubts.append(task(doubts_from, distances))
        return np.concatenate(compute(doubts))


@dataclass(eq=False)
class _Outcome:
    """What became of the rows of one shard, the first of which is row `start`."""

    start: int
    labels: Array
    predictions: Predictions
    kept: Bools

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.start, self.labels, self.predictions, self.kept = state.values()  # under any names

    def __sizeof__(self) -> int:
        return sum(column.nbytes for column in (self.labels, *self.predictions, self.kept))

    def n_kept(self) -> int:
        return int(np.count_nonzero(self.kept))

    def kept_rows(self) -> Ints:
        return self.start + np.flatnonzero(self.kept)

    def kept_classes(self) -> Array:
        return np.unique(self.labels[self.kept])

    def suspects(self) -> tuple[Ints, Array, Ints, Floats]:
        rows = np.flatnonzero(~self.kept)
        elected, shares = self.predictions
        return self.start + rows, self.labels[rows], elected[rows], shares[rows]


def _edit(
    shard: Shard, found: Neighborhoods, start: int, sizes: Ints, protected: Bools
) -> _Outcome:
    labels = shard.targets[:, 0]
    predictions = predict_from(found.distances, found.targets[:, :, 0], sizes)
    return _Outcome(start, labels, predictions, (predictions.labels == labels) | protected[labels])


def _labeled(rows: Rows, outcome: _Outcome) -> Labeled:
    return Labeled(rows, outcome.labels, outcome.start + np.arange(len(outcome.labels)))


def _dropped(shard: Shard, outcome: _Outcome) -> Labeled:
    with shard.rows as rows:
        return _labeled(rows, outcome).take(np.flatnonzero(~outcome.kept))


def _search(
    shard: Shard, outcome: _Outcome, suspects: Labeled, so_far: Floats | None, n_jobs: int | None
) -> Floats:
    """Improve on the `nearest_distances` that earlier shards gave."""
    with shard.rows as rows:
        among = _labeled(rows, outcome)
        found = nearest_distances(shard.metric, among, suspects, task_threads(n_jobs))
    return found if so_far is None else np.sort(np.dstack([so_far, found]))[:, :, :N_NEAREST]


def _spare(outcome: _Outcome, rows: Ints) -> _Outcome:
    return replace(outcome, kept=np.isin(outcome.start + np.arange(len(outcome.kept)), rows))
