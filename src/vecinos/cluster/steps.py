"""One run of k-means, stopped after each step."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from vecinos.cluster.kmeans import KMeans
from vecinos.cluster.lloyd import lloyd
from vecinos.runtime.arrays import Floats, Ints


class Step(NamedTuple):
    centers: Floats
    labels: Ints  # each row's nearest of those centres
    error: float


def kmeans_steps(kmeans: KMeans, rows: Floats) -> list[Step]:
    """The start of the first run of `kmeans`, and each step of it that moves a centre."""
    model = clone(kmeans).set_params(n_init=1, refine=False, verbose=False)
    if model.random_state is None:  # the whole run and its steps must share a start
        model.set_params(random_state=int(np.random.default_rng().integers(2**31)))
    n_steps = clone(model).fit(rows).n_iter_
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a cluster may be empty on the way
        points = model._points(rows, None, model.n_clusters)
        model._fit_points(points, model._start(points), model._settings()._replace(max_iter=0))
    steps = [Step(model.cluster_centers_, points.final_labels(), model.inertia_)]
    for _ in range(n_steps):
        found = lloyd(points, steps[-1].centers, 1, 0.0)
        if not np.array_equal(found.centers, steps[-1].centers):
            steps.append(Step(found.centers, points.final_labels(), points.inertia(found.error)))
    return steps
