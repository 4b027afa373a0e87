"""Choosing the distance beyond which a query is a stranger, from the enrolled rows alone."""

import math
from numbers import Real
from typing import Any

import numpy as np

from vecinos.neighbors.choosing import fit_source
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.neighbors.targets import Labels
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError


def choose_max_distance(estimator: Any, X: Any, y: Any, false_accept_rate: float = 0.01) -> float:
    """The `max_distance` at which a given share of queries from strangers would be accepted.

    Each row plays a stranger, by its distance to the nearest row of another class. No more than
    the given share of these distances lie within the result, which is halfway between the last
    that does and the next. Under "hvdm", "heom" and "gower", a row is measured with the statistics
    of the other classes. It costs one search.

    The rate holds on average for strangers who resemble the enrolled, and it cannot be resolved
    below one in the number of rows. More enrolled rows let more strangers in, so choose again
    after enrolling many.

    Parameters
    ----------
    estimator : KNeighborsClassifier
        Gives the distance. It is left as it is.
    X, y
        The enrolled rows and their identities, of which there must be two or more.
    false_accept_rate : float, default=0.01
        From 0 to 1.

    Examples
    --------
    >>> from vecinos import KNeighborsClassifier, choose_max_distance
    >>> X, y = [[0], [1], [5], [7], [20]], ["ana", "ana", "eva", "eva", "luz"]
    >>> choose_max_distance(KNeighborsClassifier(n_neighbors=1), X, y, false_accept_rate=0.4)
    4.5
    """
    if not isinstance(estimator, KNeighborsClassifier):
        raise InputError(
            "choose_max_distance takes vecinos' KNeighborsClassifier, not "
            f"{type(estimator).__name__}."
        )
    if not (isinstance(false_accept_rate, Real) and 0 <= false_accept_rate <= 1):
        raise InputError(f"false_accept_rate must be from 0 to 1, not {false_accept_rate!r}.")
    source = fit_source(estimator, X, y)
    labels, threads, verbose = source.targets, source.threads, source.verbose
    assert isinstance(labels, Labels)
    if labels.n_outputs > 1 or len(labels.classes[0]) < 2:
        raise InputError("y must be a single column with two or more identities.")
    corpus, strangers, skip = source.corpus.leaving_out(labels.codes)
    found = corpus.nearest(strangers, 1, threads=threads, skip=skip, verbose=verbose)
    return _threshold(np.sort(found.distances[:, 0]), false_accept_rate)


def _threshold(distances: Floats, rate: float) -> float:
    """A distance that no more than a share `rate` of these ascending ones reach."""
    allowed = math.floor(rate * len(distances) * (1 + TOLERANCE))
    first_refused = distances[allowed] if allowed < len(distances) else np.inf
    accepted = distances[distances < first_refused]
    if first_refused == 0 and not len(accepted):
        raise InputError(
            f"No distance gives false_accept_rate={rate}: {np.count_nonzero(distances == 0)} of "
            f"{len(distances)} rows are identical to a row of another identity."
        )
    if not len(accepted):
        return float(first_refused * (1 - 1e-9 * np.sign(first_refused)))
    halfway = accepted[-1] / 2 + first_refused / 2
    return float(halfway if accepted[-1] < halfway < first_refused else accepted[-1])
