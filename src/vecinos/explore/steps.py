"""One step of a selection or of k-means: its worked table, and its picture."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.cluster.steps import Step, kmeans_steps, steps_frame
from vecinos.explore.questions import Answer, Job, Question
from vecinos.explore.regions import decision_regions
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Message
from vecinos.runtime.notes import collecting
from vecinos.runtime.recording import recording
from vecinos.selection.methods import METHODS
from vecinos.selection.steps import one_pass
from vecinos.workflow.worked import trace


class Run(NamedTuple):
    estimator: Any
    table: pl.DataFrame
    notes: list[Message]
    kmeans_steps: list[Step]


@lru_cache(4)
def run(job: Job) -> Run:
    """One fit serves all the steps of a job."""
    estimator, X = job.estimator("kmeans", *METHODS), job.points
    with collecting(warnings_too=True) as notes:
        if job.method in METHODS:
            return Run(estimator, trace(estimator, X, job.y), notes, [])
        steps = kmeans_steps(estimator, X)
        return Run(estimator, steps_frame(estimator, X, steps), notes, steps)


def selection(question: Question) -> Answer:
    """The regions are those of 1-NN on the points that are kept so far."""
    job, regions = question.job, []
    selector = job.estimator(*METHODS)
    if question.is_hurried:
        with collecting(warnings_too=True) as notes, recording():
            table, n_steps = one_pass(selector.fit(job.points, job.y), len(job.X), question.step)
        answer: Answer = {"step": min(question.step, n_steps), "n_steps": n_steps, "table": table}
    else:
        selector, table, notes, _ = run(job)
        answer = _at_step(table, question.step)
    if len(kept := answer["table"].filter("kept")):
        points = job.points[kept["row"].to_numpy()]
        regions = _cells(points, kept["label"], selector.metric_, question)
    return answer | {"notes": notes, "regions": regions}


def clustering(question: Question) -> Answer:
    """`centers` has those of each step so far."""
    question.job.estimator("kmeans")
    _, table, notes, steps = run(question.job)
    answer = _at_step(table, question.step)
    centers = [step.centers for step in steps[: answer["step"]]]
    return answer | {
        "notes": notes,
        "centers": centers,
        "errors": [step.error for step in steps],
        "regions": _cells(centers[-1], np.arange(len(centers[-1])), "euclidean", question),
    }


def _cells(points: Floats, labels: Any, metric: Any, question: Question) -> list[Answer]:
    """The regions of 1-NN."""
    nearest = KNeighborsClassifier(1, metric=metric, n_jobs=1).fit(points, labels)
    return decision_regions(nearest, points, question)


def _at_step(table: pl.DataFrame, wanted: int) -> Answer:
    n_steps = table["step"][-1]
    step = min(wanted, n_steps)
    return {"step": step, "n_steps": n_steps, "table": table.filter(step=step).drop("step")}
