"""The `KMeans` estimator."""

import warnings
from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from vecinos.cluster.driver import Settings, Start, run_kmeans
from vecinos.cluster.lloyd import Clustering, absorb, lloyd
from vecinos.cluster.points import LocalPoints, Points
from vecinos.cluster.seeding import random_rows
from vecinos.cluster.subspace import spanning_axes
from vecinos.cluster.validation import checked_centers, checked_points
from vecinos.encoding.arguments import check_choice, check_count, check_random_state
from vecinos.encoding.containers import as_table, check_columns
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import thread_count
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require


@parameters
class KMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator, kind="kmeans"
):
    """k-means clustering, with a refinement that escapes poor local minima.

    Lloyd's algorithm (1982) from greedy k-means++ (Arthur & Vassilvitskii 2007), then breathing
    k-means (Fritzke 2020). Every assignment is the one that float64 distances give, and one seed
    gives the same bits on any number of threads. A step costs at most rows × clusters × columns.
    On large data, seeding and refinement look at an importance sample of the rows.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, \
default="k-means++"
        How to start. A callable is called as `init(X, n_clusters, random_state=...)`.
    n_init : "auto" or int, default="auto"
        Runs from different starts, of which the best is kept and refined. "auto" is 1, or, as in
        scikit-learn, 10 for a random or callable start.
    max_iter : int, default=300
        The most steps in a run. The short trial runs of refinement have a limit of their own.
    tol : float, default=1e-4
        A run stops when the centres' squared moves sum to less than this share of the mean
        variance of the columns.
    verbose : bool or int, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
    copy_x : bool, default=True
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Both are accepted for compatibility. X is never modified, and there is one algorithm.
    refine : "auto" or bool, default="auto"
        Whether to refine, which never raises the error. "auto" does unless `init` is an array.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", rows count by their direction, and centres have unit length.
    n_jobs : int, default=None
        Threads. None uses every core that the process may use.

    Attributes
    ----------
    cluster_centers_ : float64 ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        Equal to `predict(X)`.
    inertia_ : float
        The weighted sum of squared distances to the centres; for "cosine", of cosine distances.
    n_iter_ : int
        The steps of the run that gave the centres, and one for each later batch.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from vecinos import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 0.0001
    verbose: int = 0
    random_state: Any = None
    copy_x: bool = True
    algorithm: str = "lloyd"
    refine: bool | str = "auto"
    metric: str = "euclidean"
    n_jobs: int | None = None

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of X: an array, a memory map, a sparse matrix or a numeric frame."""
        settings = self._settings()
        table = as_table(X)
        points = self._points(table, sample_weight, settings.n_clusters)
        axes = spanning_axes(points.rows, self.n_clusters) if isinstance(self.init, str) else None
        if axes is None:
            self._fit_points(points, self._start(points), settings)
        else:
            inside = points.like(points.rows @ axes.T, points.weights())
            tol = settings.tol * inside.n_columns / points.n_columns
            self._fit_points(inside, self._start(inside), settings._replace(tol=tol))
            # The way back rounds, which would spoil a perfect fit but for one more step.
            found = lloyd(points, self.cluster_centers_ @ axes, int(not self.inertia_), 0.0)
            self.cluster_centers_: Floats = np.ascontiguousarray(found.centers)
            self.inertia_: float = points.inertia(found.error)
            if found.paths:
                paths = ([centers @ axes for centers in path] for path in self._paths)
                self._paths: tuple[list[Floats], ...] = tuple(paths)
                self._paths[-1][-1] = self.cluster_centers_
        check_columns(self, table, reset=True)
        self.labels_ = points.final_labels()
        return self

    @snapshot
    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; of equally near ones, the first."""
        points = self._new_points(X)
        points.label(self.cluster_centers_)
        return points.final_labels()

    @snapshot
    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        return self._new_points(X).metric_distances(self.cluster_centers_)

    @snapshot
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X."""
        points = self._new_points(X, sample_weight)
        points.label(self.cluster_centers_)
        return -points.inertia(points.errors().sum())

    @atomic
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @atomic
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """Fit, and return `transform(X)`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _fit_points(self, points: Points, start: Start | None, settings: Settings) -> None:
        if not points.weight:
            raise InputError("Every row of X is zero, so none has a direction for metric='cosine'.")
        if points.n_rows < settings.n_clusters:
            raise InputError(
                f"n_samples={points.n_rows} should be >= n_clusters={settings.n_clusters}."
            )
        if self.n_init not in ("auto", settings.n_init):
            message = f"init gives the centres, so there is one run, not n_init={self.n_init}."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        with progress("Clustering", None, bool(self.verbose)) as advance:
            found = run_kmeans(points, start, settings, rng, advance)
        _warn_of_empty_clusters(found)
        self.cluster_centers_ = found.centers
        self.n_iter_: int = found.n_iter
        if found.paths:
            self._paths = found.paths
        self.inertia_ = points.inertia(found.error)
        # Unit rows sum to a vector as long as their cosines with its direction.
        shortfall = found.errors / 2 if self._spherical else 0.0
        self._masses: Floats = np.maximum(found.weights - shortfall, 0)

    @atomic
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, by mini-batch k-means (Sculley 2010).

        On an unfitted model this is `fit`. After that, each centre moves to the mean of all the
        rows that it has been given. `labels_` and `inertia_` are those of the last batch.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        if not self._settings().n_clusters == len(self.cluster_centers_) == len(self._masses):
            raise InputError("The number of clusters has changed since the fit. Call fit again.")
        points = self._batch(X, sample_weight)
        self.cluster_centers_, self._masses = absorb(points, self.cluster_centers_, self._masses)
        points.label(self.cluster_centers_)
        self.labels_, self.n_iter_ = points.final_labels(), self.n_iter_ + 1
        self.inertia_ = points.inertia(points.errors().sum())
        return self

    @property
    def _spherical(self) -> bool:
        return bool(self.metric == "cosine")

    def _settings(self) -> Settings:
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        check_choice("refine", self.refine, ("auto", True, False))
        if not isinstance(self.tol, Real) or not 0 <= self.tol < np.inf:
            raise InputError(f"tol must be a number of at least 0, not {self.tol!r}.")
        named = isinstance(self.init, str)
        if named:
            check_choice("init", self.init, ("k-means++", "random"))
        given = not (named or callable(self.init))
        auto = 1 if given or (named and self.init == "k-means++") else 10
        n_init = auto if self.n_init == "auto" else check_count("n_init", self.n_init)
        return Settings(
            n_clusters=check_count("n_clusters", self.n_clusters),
            n_init=1 if given else n_init,
            max_iter=check_count("max_iter", self.max_iter),
            tol=float(self.tol),
            refine=not given if self.refine == "auto" else bool(self.refine),
        )

    def _start(self, points: LocalPoints) -> Start | None:
        if isinstance(self.init, str):
            if self.init == "random":
                return lambda rng: random_rows(points, self.n_clusters, rng)
            return None

        def start(rng: np.random.Generator) -> Floats:
            centers = self.init
            if callable(centers):
                state = check_random_state(int(rng.integers(2**31)))
                centers = centers(points.rows, self.n_clusters, random_state=state)
            return checked_centers(centers, self.n_clusters, points.n_columns, points.spherical)

        return start

    def _batch(self, X: Any, sample_weight: Any) -> Points:
        return self._new_points(X, sample_weight)

    def _new_points(self, X: Any, sample_weight: Any = None) -> LocalPoints:
        check_is_fitted(self)
        table = check_columns(self, X, reset=False)
        return self._points(table, sample_weight, len(self.cluster_centers_))

    def _points(self, table: Any, sample_weight: Any, n_clusters: int) -> LocalPoints:
        threads = thread_count(self.n_jobs)
        return checked_points(table, sample_weight, self._spherical, n_clusters, threads)

    def _write_state(self) -> Record:
        return {
            "centres": self.cluster_centers_,
            "labels": fields.narrowed(self.labels_),
            "inertia": float(self.inertia_),
            "n_iter": int(self.n_iter_),
            "masses": self._masses,
        }

    def _read_state(self, record: Record) -> None:
        self.cluster_centers_ = fields.floats(record, "centres", (None, self.n_features_in_))
        self.labels_ = fields.array(record, "labels", kinds="iu").astype(np.int32)
        self.inertia_, self.n_iter_ = float(record["inertia"]), fields.count(record, "n_iter")
        count = len(self.cluster_centers_)
        masses = fields.weights({"masses": None} | record, "masses", None)
        if masses is None:  # a file of the first release
            masses = np.histogram(self.labels_, np.arange(count + 1) - 0.5)[0].astype(np.float64)
        self._masses = masses

    def _check_loaded(self) -> None:
        self._settings()
        require(len(self.cluster_centers_), "there are no centres")
        require(len(self._masses) == len(self.cluster_centers_), "a centre has no mass")
        fields.positions({"labels": self.labels_}, "labels", len(self.cluster_centers_))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _warn_of_empty_clusters(found: Clustering) -> None:
    filled, wanted = np.count_nonzero(found.weights), len(found.centers)
    if filled < wanted:
        cause = f"X has only {filled} distinct rows" if not found.error else "max_iter is too low"
        warnings.warn(
            f"Number of distinct clusters ({filled}) found smaller than n_clusters ({wanted}): "
            f"{cause}.",
            ConvergenceWarning,
            stacklevel=5,
        )
