"""Each row's neighbours as a sparse matrix, for the tools that take a precomputed graph."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from vecinos.encoding.arguments import check_choice, check_count
from vecinos.metrics.fitting import Distance
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.search.estimator import CorpusEstimator, NeighborsEstimator, check_mode
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.search.radius import RadiusEstimator, check_radius
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record


class GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CorpusEstimator, ABC):
    """A subclass has the parameters `mode` and `feature_weights` too."""

    @abstractmethod
    def _check_extent(self) -> None:
        """Check the parameter that says how far a neighbourhood goes."""

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Hold the rows of X. Only `metric="hvdm"` reads the labels `y`."""
        check_mode(self.mode)
        self._check_extent()
        self._fit_corpus(self._training_table(X), y, self.feature_weights)
        return self

    @atomic
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The graph among the rows of X, each of which is its own neighbour."""
        return self.fit(X, y).transform(X)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def _write_state(self) -> Record:
        return self._corpus.write()

    def _read_state(self, record: Record) -> None:
        self._read_corpus(record)


@parameters
class KNeighborsTransformer(GraphTransformer, NeighborsEstimator, kind="neighbors_transformer"):
    """Turn rows into the graph of their k nearest training rows.

    A drop-in for scikit-learn's class of the same name.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds its distance or 1.
    n_neighbors : int, default=5
        Under `mode="distance"` a row gets one more, since a training row finds itself.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, categorical_features, \
feature_weights, verbose
        As in `NearestNeighbors`, whose attributes it has too, except `ids_`.

    Examples
    --------
    >>> from vecinos import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    _: KW_ONLY
    mode: str = "distance"
    n_neighbors: int = 5

    def _check_extent(self) -> None:
        check_count("n_neighbors", self.n_neighbors)

    @snapshot
    def transform(self, X: Any) -> Any:
        """A CSR matrix (queries, n_samples_fit), with each row's edges nearest first."""
        self._check_extent()
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


@parameters
class RadiusNeighborsTransformer(GraphTransformer, RadiusEstimator, kind="radius_transformer"):
    """Turn rows into the graph of the training rows within a radius of them.

    A drop-in for scikit-learn's class of the same name. It has `radius` in the place of the
    `n_neighbors` of `KNeighborsTransformer`, and is otherwise the same.
    """

    _: KW_ONLY
    mode: str = "distance"
    radius: float = 1.0

    def _check_extent(self) -> None:
        check_radius(self.radius, self.metric)

    @snapshot
    def transform(self, X: Any) -> Any:
        """A CSR matrix (queries, n_samples_fit), with each row's edges nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    include_self: bool | str = False,
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    categorical_features: Any = None,
    feature_weights: Any = None,
    verbose: bool = False,
) -> Any:
    """The graph from each row of X to its k nearest, as a CSR matrix.

    A drop-in for scikit-learn's function of the same name. X may be a fitted estimator with the
    same metric. `include_self` says whether a row can be its own neighbour, and "auto" that it can
    under `mode="connectivity"`. For the other arguments, see `NearestNeighbors`.
    """
    distance = Distance(metric, p, metric_params, categorical_features, feature_weights)
    search = _fitted(X, distance, n_jobs, verbose)
    return search.kneighbors_graph(_queries(search, include_self, mode), n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    include_self: bool | str = False,
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    categorical_features: Any = None,
    feature_weights: Any = None,
    verbose: bool = False,
) -> Any:
    """As `kneighbors_graph`, to all the rows within a radius."""
    distance = Distance(metric, p, metric_params, categorical_features, feature_weights)
    search = _fitted(X, distance, n_jobs, verbose)
    return search.radius_neighbors_graph(_queries(search, include_self, mode), radius, mode)


def _fitted(X: Any, distance: Distance, n_jobs: int | None, verbose: bool) -> Any:
    if not (hasattr(type(X), "kneighbors_graph") or hasattr(type(X), "radius_neighbors_graph")):
        return NearestNeighbors(**distance._asdict(), n_jobs=n_jobs, verbose=verbose).fit(X)
    for name, given in distance._asdict().items():
        own: Any = getattr(X, name, None)
        if given is not own and not np.array_equal(given, own):
            raise InputError(f"Got {given} for {name}, while the estimator has {own}.")
    return X


def _queries(search: Any, include_self: bool | str, mode: str) -> Any:
    check_choice("include_self", include_self, (True, False, "auto"))
    is_included = mode == "connectivity" if include_self == "auto" else include_self
    return search._fit_X if is_included else None
