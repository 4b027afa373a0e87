"""`trace`"""

from typing import Any

import polars as pl

from vecinos.cluster import steps as clustering
from vecinos.cluster.kmeans import KMeans
from vecinos.encoding.containers import as_table
from vecinos.runtime.errors import InputError
from vecinos.runtime.recording import check_worked_size, recording
from vecinos.selection import steps as selecting
from vecinos.selection.base import Selector
from vecinos.selection.classifier import SelectedClassifier, as_chain


def trace(estimator: Any, X: Any, y: Any = None) -> pl.DataFrame:
    """Fit an estimator, and return what each step of that fit did with each row.

    The estimator is fitted once and in place, so the last step equals it. k-means takes up to
    10,000 rows, and a selector up to 2,000.

    Parameters
    ----------
    estimator : KMeans, selector, list of selectors or SelectedClassifier
        A list is applied in turn, each to the rows that the one before kept.
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), default=None
        The classes, for a selector.

    Returns
    -------
    steps : polars.DataFrame
        A row for each `step`, from 1, and each `row` of X, from 0.

        For k-means, `stage` says where the step's centres come from: the "start" of the best run, a
        "lloyd" move to the means, or the "refinement". Then come the row's `cluster`, its distance
        to each centre in `distance_0` and so on, and its own centre in a `center_` for each column.

        For a selector a step is a pass, and `stage` names its rule. Then come the row's `label`,
        its `turn` if it was judged, the `neighbors` that voted with their `distances` and
        `neighbor_labels`, the class that they `predicted`, the `action` taken, and whether the row
        is now `kept`. Some methods add columns; see "Worked tables" in the manual.

    Examples
    --------
    >>> from vecinos import HartCondensing, KMeans, trace
    >>> X = [[0], [2], [3], [10]]
    >>> steps = trace(KMeans(2, init=[[0], [2]]), X)
    >>> steps.filter(row=1).head(3).select("step", "distance_0", "distance_1", "cluster").rows()
    [(1, 2.0, 0.0, 1), (2, 2.0, 3.0, 0), (3, 1.0, 4.5, 0)]
    >>> passes = trace(HartCondensing(), X, list("aabb"))
    >>> passes.filter(action="added").select("step", "row", "neighbors").rows()
    [(1, 0, []), (1, 2, [0]), (2, 1, [2])]
    """
    chain = as_chain(estimator)
    if any(type(link).__module__.startswith("vecinos.distributed") for link in chain):
        raise InputError("trace works on one machine, so it takes no estimator for Dask.")
    selects = bool(chain) and all(isinstance(link, Selector) for link in chain)
    if not (selects or isinstance(estimator, KMeans | SelectedClassifier)):
        raise InputError(
            f"trace takes a KMeans, a selector or a list of them, not {estimator!r}. For the "
            "worked table of a vote, call explain(X).to_frame()."
        )
    n_rows, n_columns = as_table(X).shape
    if isinstance(estimator, KMeans):
        clustering.check_size(estimator, n_rows, n_columns)
        return clustering.steps_frame(estimator, X, clustering.kmeans_steps(estimator, X))
    check_worked_size(n_rows, selecting.MOST_ROWS, "rows")
    if len({*map(id, chain)}) < len(chain):
        raise InputError("A selector can hold only one fit, so it cannot be twice in the list.")
    with recording():
        if selects:
            for selector in chain:
                X, y = selector.fit_resample(X, y)
        else:
            chain = estimator.fit(X, y).selectors_
    return selecting.steps_frame(chain, n_rows)
