"""The error of each number of neighbours or of clusters that was tried, as a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vecinos.workflow.evaluation.summary import Grid, Summary, number, percent
from vecinos.workflow.model.trainer import Trainer


def errors_by_k(choice: Any, trainer: Trainer) -> Summary:
    """Nothing unless the user listed the candidates: the usual ones would fill the screen."""
    if choice is None or not trainer.has_own_candidates:
        return Summary()
    say: Callable[[float], str] = number
    if trainer.task == "cluster":
        title, header = "Error by K", ["K", "inertia", "silhouette"]
        columns = {"inertia": choice.inertia, "silhouette": choice.silhouette}
    else:
        header = ["k", "leave-one-out", "training"]
        title = "Mean squared error by k"
        if trainer.task == "classify":
            title, say = "Error by k", percent
        columns = {"error": choice.errors, "train_error": choice.train_errors}
    rows = [*zip(map(int, choice.candidates), *columns.values(), strict=True)]
    cells = [[str(k), *("-" if np.isnan(x) else say(x) for x in scores)] for k, *scores in rows]
    facts = [dict(zip(["k", *columns], row, strict=True)) for row in rows]
    return Summary({"by_k": facts}, [Grid(title, header, cells, labels=0)])
