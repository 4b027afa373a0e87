"""What the page may ask, and why some questions have no answer."""

from inspect import signature
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, JsonValue, model_validator

from vecinos.cluster.kmeans import KMeans
from vecinos.encoding.arguments import check_choice
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.minimum_distance import MinimumDistanceClassifier
from vecinos.neighbors.rules import NAMED_WEIGHTS, RULES, TIE_BREAKS
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError
from vecinos.selection.base import Selector
from vecinos.selection.methods import METHODS

MOST_POINTS = 2000
MOST_CLASSES = 10  # or clusters: the page has so many shapes
LARGEST = 1e100
_LARGEST_COUNT = 15  # of a selector's neighbours, blocks or passes, which run uncompiled
_ONE_THREAD = {"n_jobs": 1}  # uncompiled, more threads would only wait for one another
LIMITS = {"points": MOST_POINTS, "classes": MOST_CLASSES, "coordinate": LARGEST}

CLASSIFIERS = {"knn": KNeighborsClassifier, "minimum_distance": MinimumDistanceClassifier}
ESTIMATORS: dict[str, Any] = CLASSIFIERS | METHODS | {"kmeans": KMeans}
# Those that mean something on a plane, and that run without compiled code.
METRICS = ("euclidean", "manhattan", "chebyshev", "seuclidean", "mahalanobis", "cosine")

Answer = dict[str, Any]
Coordinate = Annotated[float, Field(ge=-10 * LARGEST, le=10 * LARGEST)]  # a window has margins
Place = tuple[Coordinate, Coordinate]
Label = Annotated[str, Field(pattern=r"^[^\x00]+$")]  # NumPy drops a final NUL


def defaults(estimator: type) -> dict[str, Any]:
    return {name: its.default for name, its in signature(estimator).parameters.items()}


def _own_defaults(method: type[Selector]) -> dict[str, Any]:
    return {name: it for name, it in defaults(method).items() if name not in defaults(Selector)}


CHOICES = {
    "metrics": METRICS,
    "weights": NAMED_WEIGHTS,
    "tie_breaks": list(TIE_BREAKS),
    "rules": {
        name: {"takes_weights": rule.takes_weights, "is_per_class": rule.is_per_class}
        for name, rule in RULES.items()
    },
    "methods": {
        kind: {"family": method.__module__.split(".")[-2], "defaults": _own_defaults(method)}
        for kind, method in METHODS.items()
    },
}


class Unanswerable(InputError):
    """A common `problem`, which the page has words for in each language."""

    def __init__(self, problem: str, **values: object) -> None:
        super().__init__(problem)
        self.problem, self.values = problem, values


class Job(BaseModel):
    """Some points, and an estimator to fit on them. The estimator checks its parameters."""

    X: list[Place] = Field(max_length=MOST_POINTS)
    y: list[Label] = Field(max_length=MOST_POINTS)
    method: str
    parameters: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.X) != len(self.y):
            raise ValueError("each point needs one label")
        return self

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def points(self) -> Floats:
        return np.array(self.X).reshape(-1, 2)

    def estimator(self, *kinds: str) -> Any:
        """A new one, if it is of these kinds and the points are enough for it."""
        check_choice("method", self.method, kinds)
        check_choice("metric", self.parameters.get("metric", METRICS[0]), METRICS)
        for name in self.parameters:
            check_choice("a parameter", name, tuple(defaults(ESTIMATORS[self.method])))
        estimator = ESTIMATORS[self.method](**self.parameters | _ONE_THREAD)
        if not self.X:
            raise Unanswerable("no_points")
        if isinstance(estimator, KMeans):
            self._check_centers(estimator.n_clusters)
        else:
            self._check_classes(getattr(estimator, "n_neighbors", 1))
        counts = [value for value in self.parameters.values() if isinstance(value, int)]
        if isinstance(estimator, Selector) and max(counts, default=0) > _LARGEST_COUNT:
            raise Unanswerable("large_count", most=_LARGEST_COUNT)
        return estimator

    def _check_centers(self, k: object) -> None:
        if not k:
            raise Unanswerable("no_centers")
        if isinstance(k, int) and k > len(self.X):
            raise Unanswerable("many_centers", k=k, n=len(self.X))

    def _check_classes(self, k: object) -> None:
        if (n_classes := len(set(self.y))) == 1:
            raise Unanswerable("one_class")
        if n_classes > MOST_CLASSES:
            raise Unanswerable("many_classes", most=MOST_CLASSES)
        if isinstance(k, int) and k > len(self.X):
            raise Unanswerable("large_k", k=k, n=len(self.X))
        for votes in map(self.parameters.get, ["min_votes", "min_margin"]):
            if isinstance(k, int) and isinstance(votes, int) and votes > k:
                raise Unanswerable("large_threshold", votes=votes, k=k)


class Question(BaseModel):
    """A job, and what to show of it. Each answer reads the fields that it needs."""

    job: Job
    query: Place = (0, 0)
    step: int = Field(1, ge=1)  # any beyond the last is the last
    window: tuple[Place, Place] = ((0, 0), (1, 1))  # its low and high corners
    is_sharp: bool = False  # whether the regions may take longer than a drag can wait
    is_hurried: bool = False  # during a drag: coarser regions, and a table without the neighbours
    columns: tuple[str, str, str] = ("x", "y", "class")
