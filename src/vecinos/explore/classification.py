"""A classifier's vote on the query, its regions and its errors."""

from typing import Any

import numpy as np

from vecinos.explore.questions import CLASSIFIERS, Answer, Job, Question, Unanswerable
from vecinos.explore.regions import decision_regions
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.confusion import Confusion
from vecinos.neighbors.tuning.n_neighbors import choose_n_neighbors
from vecinos.runtime.arrays import Floats

_LARGEST_K_TRIED = 25
_DIRECTIONS = np.linspace(0, 2 * np.pi, 120, endpoint=False)


def fitted(job: Job) -> Any:
    return job.estimator(*CLASSIFIERS).fit(job.points, job.y)


def vote(question: Question) -> Answer:
    model = fitted(question.job)
    explanation = model.explain([question.query])
    answer = {"neighbors": explanation.to_frame(), "totals": explanation.totals()}
    if not isinstance(model, KNeighborsClassifier):
        return answer | {"prototypes": model.prototypes_}
    if model.metric == "cosine" or model.rule == "class_mean_distance":
        return answer
    return answer | {"ball": _ball(model, question, explanation.distances.max())}


def _ball(model: KNeighborsClassifier, question: Question, radius: float) -> Floats:
    """The places at this distance from the query. A norm grows in proportion along each ray."""
    metric, query = model.corpus_.metric, np.array([question.query])
    rays = np.column_stack([np.cos(_DIRECTIONS), np.sin(_DIRECTIONS)]) * np.ptp(question.window, 0)
    lengths = metric.pairwise(metric.prepare(query), metric.prepare(query + rays)).T
    with np.errstate(all="ignore"):  # A column of weight 0 never ends it: stop out of sight.
        return np.asarray(query + rays * np.fmin(radius / lengths, 4))


def regions(question: Question) -> Answer:
    return {"regions": decision_regions(fitted(question.job), question.job.points, question)}


def scores(question: Question) -> Answer:
    """Of each point as the others classify it. Prototypes are scored on the points as they are."""
    X, y, model = question.job.points, np.array(question.job.y), fitted(question.job)
    if not isinstance(model, KNeighborsClassifier):
        return _confusion(model, y, model.predict(X))
    if model.n_neighbors_ == len(X):
        raise Unanswerable("no_point_to_spare", k=len(X))
    candidates = range(1, min(len(X), max(_LARGEST_K_TRIED, model.n_neighbors_) + 1))
    choice = choose_n_neighbors(model, X, y, candidates)
    return _confusion(model, y, model.predict(None)) | {"by_k": choice._asdict()}


def _confusion(model: Any, y: np.ndarray, predicted: np.ndarray) -> Answer:
    confusion = Confusion(model.classes_.tolist(), y, predicted)
    counts = confusion.matrix.toarray()
    return {"classes": model.classes_, "confusion": counts, "accuracy": confusion.accuracy}
