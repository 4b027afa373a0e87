"""Estimators as users pickle them: each kind, each family of metric, and inside pipelines."""

import warnings

import numpy as np
import pandas as pd
from scipy.spatial import distance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vecinos
from tests.storage.examples import EXAMPLES, mixed, numbers, thin


def frame(count=40, start=0):
    X, y = mixed(count, start)
    return pd.DataFrame(X.to_dict(as_series=False)), y


def positive(count=40, start=0):
    X, y = numbers(count, start)
    return np.abs(X) + 1, y


def coordinates(count=40, start=0):
    X, y = numbers(count, start)
    return X[:, :2] / 8, y


def distances(count=40, start=0):
    X, y = numbers(count, start)
    return distance.cdist(X, numbers()[0], "cityblock"), y


def _fitted(model, data):
    return lambda: model.fit(*data()), data


def _search_after_changes():
    model = vecinos.NearestNeighbors(n_neighbors=3, metric="manhattan").fit(numbers(600)[0])
    model.remove(np.arange(10, 330))  # most of them, so that ids are no longer positions
    model.add(numbers(5, 700)[0])
    model.remove([3, 602])
    return model


def _classifier_after_batches():
    model = vecinos.KNeighborsClassifier(3, class_weight="balanced")
    model.partial_fit(*numbers(300), classes=["aardvark"])
    return model.partial_fit(*numbers(7, 400), sample_weight=np.arange(7))


def _two_outputs():
    X, y = numbers()
    return vecinos.KNeighborsClassifier(3).fit(X, np.column_stack([y, y[::-1]]))


_METRICS = {
    "euclidean": (numbers, {"feature_weights": [1, 0.5, 0]}),
    "minkowski": (numbers, {"p": 3}),
    "cosine": (thin, {}),
    "haversine": (coordinates, {}),
    "seuclidean": (numbers, {}),
    "mahalanobis": (numbers, {}),
    "canberra": (numbers, {"feature_weights": [1, 2, 3]}),
    "jaccard": (numbers, {}),
    "jensenshannon": (positive, {}),
    "hamming": (numbers, {}),
    "nan_euclidean": (numbers, {}),
    "heom": (frame, {}),
    "gower": (frame, {}),
    "hvdm": (frame, {}),
}

# For each name: how to make one, and the data that it takes.
PICKLES = (
    EXAMPLES
    | {
        f"{role}-{metric}": _fitted(estimator(metric=metric, **options), data)
        for metric, (data, options) in _METRICS.items()
        for role, estimator in (
            ("classifier", vecinos.KNeighborsClassifier),
            ("prototypes", vecinos.MinimumDistanceClassifier),
        )
    }
    | {
        "prototypes-precomputed": _fitted(
            vecinos.MinimumDistanceClassifier(metric="precomputed"), distances
        ),
        "selected-precomputed": _fitted(
            vecinos.SelectedClassifier(vecinos.HartCondensing(metric="precomputed")), distances
        ),
        "classifier-callables": _fitted(
            vecinos.KNeighborsClassifier(metric=distance.cityblock, weights=np.exp), numbers
        ),
        "ib2-callable": _fitted(vecinos.IB2(metric=distance.chebyshev), numbers),
        "ib2-mahalanobis": _fitted(vecinos.IB2(metric="mahalanobis"), numbers),
        "kmeans-cosine": _fitted(vecinos.KMeans(3, metric="cosine", random_state=0), thin),
        "neighbors-changed": (_search_after_changes, numbers),
        "classifier-batches": (_classifier_after_batches, numbers),
        "classifier-outputs": (_two_outputs, None),
        "unfitted": (lambda: vecinos.KNeighborsClassifier(3, weights="rank"), None),
        "pipeline": _fitted(
            make_pipeline(
                StandardScaler(), vecinos.KMeans(4, random_state=0), vecinos.KNeighborsClassifier()
            ),
            numbers,
        ),
        "grid_search": _fitted(
            GridSearchCV(vecinos.KNeighborsClassifier(), {"n_neighbors": [1, 5]}, cv=2), numbers
        ),
    }
)


def make(name):
    with warnings.catch_warnings(action="ignore"):  # some editors lose a class of so few rows
        return PICKLES[name][0]()
