"""The outlines of the regions in which a classifier gives each answer."""

from typing import Any

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from vecinos.explore.questions import Answer, Question
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError

_COARSEST = 24  # cells along each side
_LEAST_BLUR = 0.55  # in cells: it rounds the steps, and a single cell survives it
# A query costs about as much as measuring its rows, and so many more for each of its neighbours.
_PAIRS_PER_NEIGHBOR = 25
# The most cells along each side, and the most pairs to measure.
_HURRIED, _QUICK, _SHARP = (48, 1_200_000), (96, 1_200_000), (384, 20_000_000)


def decision_regions(classifier: Any, points: Floats, question: Question) -> list[Answer]:
    """For each `label`, which is None for a rejection, the `rings` around its region.

    The cells of a coarse grid are halved again and again, for as long as the page can wait. Only
    those at a border, or under one of the classifier's `points`, are predicted anew.
    """
    low, high = np.array(question.window)
    if not (low < high).all():
        raise InputError("the window is empty")
    places = (points[((low <= points) & (points < high)).all(axis=1)] - low) / (high - low)
    coarse = _HURRIED if question.is_hurried else _QUICK
    finest, pairs = _SHARP if question.is_sharp else coarse
    k = getattr(classifier, "n_neighbors", 1)
    queries_left = pairs // (len(points) + _PAIRS_PER_NEIGHBOR * k)
    codes = np.zeros((_COARSEST, _COARSEST), np.int64)
    doubtful = np.ones(codes.shape, bool)
    while len(cells := np.argwhere(doubtful)):
        codes[doubtful] = _predict(classifier, low + (high - low) * (cells + 0.5) / len(codes))
        queries_left -= len(cells)
        doubtful = ndimage.morphological_gradient(codes, 3) > 0
        doubtful[*(places * len(codes)).astype(int).clip(max=len(codes) - 1).T] = True
        if len(codes) == finest or 4 * doubtful.sum() > queries_left:
            break
        codes, doubtful = (grid.repeat(2, 0).repeat(2, 1) for grid in (codes, doubtful))
    labels = [*classifier.classes_.tolist(), None]
    return [{"label": labels[code], "rings": _rings(codes == code)} for code in np.unique(codes)]


def _predict(classifier: Any, queries: Floats) -> Ints:
    """Positions in `classes_`, and one past them for a rejection."""
    is_class = classifier.predict(queries)[:, None] == classifier.classes_
    return np.where(is_class.any(axis=1), is_class.argmax(axis=1), len(classifier.classes_))


def _rings(inside: Bools) -> list[Floats]:
    """In shares of the window, for a mask that is indexed by x and y. They close out of sight."""
    blur = max(_LEAST_BLUR, len(inside) / _SHARP[0])
    heights = np.pad(ndimage.gaussian_filter(np.pad(inside * 1.0, 1, "edge"), blur), 1)
    centers = (np.arange(len(heights)) - 1.5) / len(inside)
    rings: Any = contour_generator(centers, centers, heights.T, line_type="Separate").lines(0.5)
    return [np.round(ring, 4) for ring in rings]
