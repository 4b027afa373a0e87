"""One fit of k-means, step by step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.cluster.kmeans import KMeans
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.recording import check_worked_size, recording

MOST_ROWS = 10_000


class Step(NamedTuple):
    stage: str  # where the centres come from: "start", "lloyd" or "refinement"
    centers: Floats
    labels: Ints  # each row's nearest of those centres
    error: float


def check_size(kmeans: KMeans, n_rows: int, n_columns: int, n_steps: int = 1) -> None:
    check_worked_size(n_rows, MOST_ROWS, "rows")
    check_worked_size(n_steps * n_rows * (kmeans._settings().n_clusters + n_columns))


def kmeans_steps(kmeans: KMeans, X: Any) -> list[Step]:
    """Fit `kmeans`, and return its `recorded_steps`."""
    with recording():
        return recorded_steps(kmeans.fit(X), X)


def recorded_steps(kmeans: KMeans, X: Any) -> list[Step]:
    """The start of the best run of a recorded fit, and each later step that moved a centre."""
    points, steps = kmeans._new_points(X), list[Step]()
    for start, path in zip(("start", "refinement"), kmeans._paths, strict=False):
        for at, centers in enumerate(path):
            if not (steps and np.array_equal(centers, steps[-1].centers)):
                points.label(centers)
                error = points.inertia(points.errors().sum())
                steps.append(Step("lloyd" if at else start, centers, points.final_labels(), error))
    return steps


def steps_frame(
    kmeans: KMeans, X: Any, steps: list[Step], columns: Sequence[str] = ()
) -> pl.DataFrame:
    """What `trace` gives. `columns` names those of X, if `kmeans` does not know them."""
    check_polars_works()
    n_rows, (n_clusters, n_columns) = len(kmeans.labels_), kmeans.cluster_centers_.shape
    check_size(kmeans, n_rows, n_columns, len(steps))
    numbered = [f"x{at}" for at in range(n_columns)]
    names = [f"distance_{cluster}" for cluster in range(n_clusters)]
    names += [
        f"center_{name}" for name in columns or vars(kmeans).get("feature_names_in_", numbered)
    ]
    keys = {
        "step": np.repeat(np.arange(1, len(steps) + 1), n_rows),
        "row": np.tile(np.arange(n_rows), len(steps)),
        "stage": np.repeat([step.stage for step in steps], n_rows),
        "cluster": np.concatenate([step.labels for step in steps], dtype=np.int64),
    }
    measure = kmeans._new_points(X).metric_distances
    values = np.block([[measure(step.centers), step.centers[step.labels]] for step in steps])
    return pl.DataFrame(keys | dict(zip(names, values.T, strict=True)))
