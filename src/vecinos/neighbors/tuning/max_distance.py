"""Choosing the distance beyond which a query is a stranger, from the enrolled rows alone."""

import math
from numbers import Real
from typing import Any

import numpy as np

from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.neighbors.source import NeighborSource
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.tuning.n_neighbors import fit_source
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import Argument, InputError

_USUAL_FALSE_ACCEPT_RATE = 0.01


def choose_max_distance(
    estimator: Any,
    X: Any,
    y: Any,
    false_accept_rate: float | None = None,
    *,
    false_reject_rate: float | None = None,
) -> float:
    """The `max_distance` that accepts a given share of strangers, or rejects one of the enrolled.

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
        The enrolled rows and their identities.
    false_accept_rate : float, default=None
        From 0 to 1. With neither rate, it is 0.01.
    false_reject_rate : float, default=None
        Aim at this instead. Each row whose identity has another plays a returning query, by its
        distance to the nearest other row, and no more than this share lie beyond the result.

    Examples
    --------
    >>> from vecinos import KNeighborsClassifier, choose_max_distance
    >>> X, y = [[0], [1], [5], [7], [20]], ["ana", "ana", "eva", "eva", "luz"]
    >>> choose_max_distance(KNeighborsClassifier(n_neighbors=1), X, y, false_accept_rate=0.4)
    4.5
    >>> choose_max_distance(KNeighborsClassifier(n_neighbors=1), X, y, false_reject_rate=0.5)
    1.5
    """
    if not isinstance(estimator, KNeighborsClassifier):
        raise InputError(
            "choose_max_distance takes vecinos' KNeighborsClassifier, not "
            f"{type(estimator).__name__}."
        )
    name = "false_accept_rate"
    rate = _USUAL_FALSE_ACCEPT_RATE if false_accept_rate is None else false_accept_rate
    if false_reject_rate is not None:
        if false_accept_rate is not None:
            raise InputError("Give only one of false_accept_rate and false_reject_rate.")
        name, rate = "false_reject_rate", false_reject_rate
    if not (isinstance(rate, Real) and 0 <= rate <= 1):
        raise InputError(f"{name} must be from 0 to 1, not {rate!r}.")
    source = fit_source(estimator, X, y)
    labels = source.targets
    assert isinstance(labels, Labels)
    if labels.n_outputs > 1 or (false_reject_rate is None and len(labels.classes[0]) < 2):
        raise InputError("y must be a single column with two or more identities.")
    if false_reject_rate is None:
        return _accepting_at_most(np.sort(_nearest_distances(source, labels.codes)), rate)
    may_return = labels.statistics[0].sizes[labels.codes] > 1
    if not may_return.any():
        raise InputError(Argument(name), " needs an identity with two or more rows.")
    return _rejecting_at_most(np.sort(_nearest_distances(source, None)[may_return]), rate)


def _nearest_distances(source: NeighborSource, groups: Ints | None) -> Floats:
    """From each row to the nearest other row, or to the nearest of another group."""
    corpus, queries, skip = source.corpus.leaving_out(groups)
    found = corpus.nearest(queries, 1, threads=source.threads, skip=skip, verbose=source.verbose)
    return found.distances[:, 0]


def _n_allowed(distances: Floats, rate: float) -> int:
    return math.floor(rate * len(distances) * (1 + TOLERANCE))


def _rejecting_at_most(distances: Floats, rate: float) -> float:
    """A distance that no more than a share `rate` of these ascending ones exceed."""
    last_accepted = distances[max(0, len(distances) - 1 - _n_allowed(distances, rate))]
    return _between(last_accepted, distances[distances > last_accepted].min(initial=np.inf))


def _accepting_at_most(distances: Floats, rate: float) -> float:
    """A distance that no more than a share `rate` of these ascending ones reach."""
    allowed = _n_allowed(distances, rate)
    first_refused = distances[allowed] if allowed < len(distances) else np.inf
    accepted = distances[distances < first_refused]
    if first_refused == 0 and not len(accepted):
        raise InputError(
            f"No distance gives false_accept_rate={rate}: {np.count_nonzero(distances == 0)} of "
            f"{len(distances)} rows are identical to a row of another identity."
        )
    if not len(accepted):
        return float(first_refused * (1 - 1e-9 * np.sign(first_refused)))
    return _between(accepted[-1], first_refused)


def _between(accepted: float, refused: float) -> float:
    halfway = accepted / 2 + refused / 2
    return float(halfway if accepted < halfway < refused else accepted)
