"""The public search estimator."""

from copy import copy
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from vecinos.encoding.arguments import check_count, check_ids
from vecinos.encoding.containers import check_columns
from vecinos.metrics.base import Rows
from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.search.estimator import NeighborsEstimator
from vecinos.search.growing_array import GrowingArray
from vecinos.search.heap import Skip
from vecinos.search.radius import RadiusEstimator, check_radius
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record


@parameters
class NearestNeighbors(NeighborsEstimator, RadiusEstimator, kind="neighbors"):
    """Exact nearest-neighbour search, on rows that can be added and removed.

    A drop-in for scikit-learn's class of the same name. Every answer is the one that an
    exhaustive float64 search gives, with equally distant rows in order of index.

    Parameters
    ----------
    n_neighbors : int, default=5
        The default for `kneighbors`.
    radius : float, default=1.0
        The default for `radius_neighbors`.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        A hint, which never changes an answer.
    leaf_size : int, default=30
        Accepted for compatibility. Each index sizes its own leaves.
    metric : str or callable, default="minkowski"
        Any of scikit-learn's or SciPy's, or "gower", "heom" or "hvdm" for mixed columns.
    p : float, default=2
        The power of the Minkowski distance.
    metric_params : dict, default=None
        Further arguments of the metric, such as `V` or `VI`.
    n_jobs : int, default=None
        The number of threads. None uses every core that the process may use.
    categorical_features : list of names, positions or flags, default=None
        Columns whose numbers stand for categories. Text, boolean and categorical columns need
        not be listed.
    feature_weights : array-like of shape (n_features,), default=None
        A weight for each column's term of the distance.
    verbose : bool, default=False
        Whether searches show a progress bar.

    Attributes
    ----------
    ids_ : ndarray of shape (n_samples_fit_,)
        The ids of the rows now held, ascending. `fit` numbers its rows from 0.
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names.
    effective_metric_ : str or callable
    effective_metric_params_ : dict

    Examples
    --------
    >>> from vecinos import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[10], [20], [30]])
    >>> search.kneighbors([[28]])
    (array([[2., 8.]]), array([[2, 1]]))
    >>> search.add([[27]])
    array([3])
    >>> search.remove([2])
    >>> search.kneighbors([[28]], return_distance=False)
    array([[3, 1]])
    """

    _: KW_ONLY
    n_neighbors: int | None = 5
    radius: float | None = 1.0

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Hold the rows of X. Only `metric="hvdm"` reads the labels `y`."""
        if self.n_neighbors is not None:
            check_count("n_neighbors", self.n_neighbors)
        if self.radius is not None:
            check_radius(self.radius, self.metric)
        self._next_id = len(self._fit_corpus(self._training_table(X), y, self.feature_weights))
        self._id_at: GrowingArray | None = None  # None while ids are positions
        return self

    @atomic
    def add(self, X: Any, y: Any = None) -> Ints:
        """Add a copy of some rows, and return their ids. An id is never given twice.

        A row costs amortised logarithmic time, unless the metric learns from the data: then it is
        fitted again. Only `metric="hvdm"` reads the labels `y`.
        """
        self._corpus = corpus = copy(self.corpus_)
        count = len(corpus.add(check_columns(self, X, reset=False), y))
        ids = np.arange(self._next_id, self._next_id + count)
        self._next_id += count
        if self._id_at is not None:
            self._id_at = self._id_at.extended(ids)
        self._compact_if_due()
        return ids

    @atomic
    def remove(self, ids: Any) -> None:
        """Remove the rows with these ids. The others keep theirs.

        If any id is unknown or already removed, this raises ValueError and removes nothing.
        """
        self._corpus = corpus = copy(self.corpus_)
        wanted = check_ids(ids)
        positions = wanted if self._id_at is None else np.searchsorted(self._id_at.values, wanted)
        positions = positions.clip(0, len(corpus) - 1)
        absent = (self._ids(positions) != wanted) | corpus.is_hidden(positions)
        if absent.any():
            raise InputError(f"No row has the id {wanted[absent][0]}: it is unknown or removed.")
        corpus.hide(positions)
        self._compact_if_due()

    def _compact_if_due(self) -> None:
        if self._corpus.is_worth_compacting():
            self._id_at, self._corpus = GrowingArray.of(self.ids_), self._corpus.compacted()

    @property
    @snapshot
    def ids_(self) -> Ints:
        return self._ids(self.corpus_.visible())

    @property
    def n_samples_fit_(self) -> int:
        return self.corpus_.n_visible

    def _ids(self, positions: Ints) -> Ints:
        return positions if self._id_at is None else self._id_at.values[positions]

    def _n_ids(self) -> int:
        return self._next_id

    def _queries(self, X: Any) -> tuple[Rows, Skip]:
        corpus = self.corpus_
        if X is None and corpus.n_visible < len(corpus):
            held = corpus.visible()
            return corpus.rows[held], Skip(held)
        return super()._queries(X)

    def _write_state(self) -> Record:
        """Removed rows are left out, unless their positions matter or no other row is left."""
        corpus = self._corpus
        rows = corpus.visible()
        if corpus.metric.is_pairwise or not len(rows):
            rows = np.arange(len(corpus))
        removed = np.flatnonzero(corpus.is_hidden(rows))
        ids = fields.narrowed(self._ids(rows))
        return corpus.write(rows) | {"ids": ids, "next_id": int(self._next_id), "removed": removed}

    def _read_state(self, record: Record) -> None:
        corpus = self._read_corpus(record)
        corpus.hide(fields.ascending(record, "removed", len(corpus)))
        self._next_id = fields.count(record, "next_id")
        ids = fields.ascending(record, "ids", self._next_id, (len(corpus),))
        self._id_at = None if self._next_id == len(ids) else GrowingArray.of(ids)
